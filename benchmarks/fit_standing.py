"""Fits the weights by which an assistant tells whether a message wants a change made now. No model runs.

The messages are the model-labelled ones in `standing/`, and the changes of the tuning apps, which are all wanted.
A line of those files has a label, a message, a tool and its arguments, as of 2027-01-04. Each file has other apps
and another voice. The table is cross-validated: each file and app is scored with weights fitted without it.
"""

import argparse
import json
from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import numpy as np
from app_examples import TUNING_APPS, concrete
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

from local_inference import Tool
from local_inference.assistant.checks import standing
from local_inference.assistant.checks.outline import Outline
from local_inference.assistant.checks.request import RequestFacts
from local_inference.assistant.checks.tool_kinds import changes
from local_inference.assistant.tools.toolkit import Toolset
from local_inference.testing.conversations.app import load_app
from local_inference.testing.conversations.labels import read_conversations
from local_inference.testing.conversations.play import start_app

MESSAGES = Path(__file__).with_name("standing")
WEIGHTS = Path(standing.__file__).with_name("standing_weights.json")
WRITTEN_AT = datetime(2027, 1, 4, 9)
FOLDS = 6
# The written messages are hard on purpose, and the apps' are as people mostly write.
APP_WEIGHT = 3
SOURCES_OF_A_COMMON_WORD = 4
LEAST_USES = 5
LEAST_WEIGHT = 0.1
LOOSENESS = 0.3


@dataclass(frozen=True)
class Example:
    source: Path
    label: str
    outline: Outline

    @property
    def is_of_an_app(self) -> bool:
        return self.source.parent == TUNING_APPS


def written_examples(path):
    for line in path.read_text(encoding="utf-8").splitlines():
        label, message, tool, arguments = line.split("\t")
        yield Example(path, label, Outline(RequestFacts(message, WRITTEN_AT), Tool(tool), json.loads(arguments)))


def app_examples(path):
    make_app = load_app(path.with_suffix(".py"))
    for conversation in read_conversations(path):
        tools = Toolset(start_app(make_app, conversation).tools).by_name
        is_answer = False
        for label in conversation.turns.values():
            calls = [line for line in label.example[:-1] if changes(tools[line["name"]])]
            if calls and label.change and not is_answer:
                taken = [concrete(call["arguments"]) for call in calls]
                said = RequestFacts(label.user, datetime.now())
                yield Example(path, "now", Outline(said, tools[calls[0]["name"]], taken))
            is_answer = bool(label.confirms or label.asks)


def fit(examples):
    """Each trait's weights for "later" and "unmeant", as against "now"."""
    spread = Counter(piece for _, piece in {(each.source, piece) for each in examples for piece in each.outline.pieces})
    common = {piece for piece, sources in spread.items() if sources >= SOURCES_OF_A_COMMON_WORD}
    traits = [each.outline.traits(common) for each in examples]
    uses = Counter(trait for own in traits for trait in own)
    table = DictVectorizer()
    rows = table.fit_transform([{trait: 1 for trait in own if uses[trait] >= LEAST_USES} for own in traits])
    # Every outline has "^", which serves as the intercept.
    model = LogisticRegression(C=LOOSENESS, fit_intercept=False, max_iter=1000)
    model.fit(rows, [each.label for each in examples], [APP_WEIGHT if each.is_of_an_app else 1 for each in examples])
    of_label = dict(zip(model.classes_, model.coef_, strict=True))
    pairs = np.stack([of_label["later"] - of_label["now"], of_label["unmeant"] - of_label["now"]], 1).round(2)
    weights = dict(zip(table.feature_names_, pairs.tolist(), strict=True))
    # The package takes the words that have a weight for the common ones.
    return {trait: pair for trait, pair in weights.items() if trait in common or max(map(abs, pair)) >= LEAST_WEIGHT}


def cross_validate(examples):
    sources = sorted({each.source for each in examples})
    found = {}
    for fold in range(FOLDS):
        unseen = sources[fold::FOLDS]
        weights = fit([each for each in examples if each.source not in unseen])
        for each in examples:
            if each.source in unseen:
                kind = "now, in an app" if each.is_of_an_app else each.label
                found.setdefault(kind, []).append(standing.weigh(each.outline, weights))
    for kind, standings in sorted(found.items()):
        stopped = np.mean([each.is_doubtful for each in standings])
        held_back = np.mean([each.is_unmeant for each in standings])
        print(f"{kind}: of {len(standings)}, {stopped:.1%} do not run unasked, and {held_back:.1%} are held back.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--save", action="store_true", help=f"write the package's {WEIGHTS.name}")
    arguments = parser.parse_args()
    examples = [each for path in sorted(MESSAGES.glob("*.tsv")) for each in written_examples(path)]
    examples += [each for path in sorted(TUNING_APPS.glob("*.jsonl")) for each in app_examples(path)]
    cross_validate(examples)
    if arguments.save:
        lines = [f"{json.dumps(trait)}: {json.dumps(pair)}" for trait, pair in fit(examples).items()]
        WEIGHTS.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
