"""Fits the weights of the clues by which an assistant guesses a message's tool. No model runs.

The messages are those of the tuning apps and of BFCL's tuning split. The table is cross-validated: each app is
scored with weights that were fitted without it.
"""

import argparse
import json
import random
from datetime import datetime
from itertools import pairwise
from pathlib import Path

import numpy as np
from app_examples import TUNING_APPS, run_example, wanted_tools
from choice_model import Choice, fit
from single_requests import load_split

from local_inference import Message, Tool
from local_inference.assistant.checks import clues
from local_inference.assistant.checks.request import RequestFacts
from local_inference.assistant.checks.tool_kinds import changes
from local_inference.assistant.tools.toolkit import Toolset
from local_inference.testing.conversations.app import load_app
from local_inference.testing.conversations.labels import read_conversations
from local_inference.testing.conversations.play import start_app

WEIGHTS = Path(clues.__file__).with_name("clue_weights.json")
BFCL = "BFCL"
RIDGE = 1.5
FOLDS = 6
# Each message is also shown a few of its app's tools, since apps come in all sizes.
FEW_TOOLS = 4
FEW_TOOLS_WEIGHT = 0.3


def example(source, request, earlier, tools, wanted, weight=1.0) -> Choice:
    found = clues.ClueFinder(RequestFacts(request, datetime.now()), clues.Setting(tools, earlier)).all()
    right = [tool.name in wanted for tool in tools]
    return Choice(source, found, [*right, not any(right)], weight)


def app_examples(path):
    """An answer to the assistant's own question is left out, since it goes to the tool that has asked."""
    make_app = load_app(path.with_suffix(".py"))
    seeded = random.Random(0)
    for conversation in read_conversations(path):
        app = start_app(make_app, conversation)
        tools = Toolset(app.tools).tools
        earlier = []
        is_answer = False
        for label, following in pairwise([*conversation.turns.values(), None]):
            names = wanted_tools(label, following)
            deeds = [tool.name for tool in tools if tool.name in names and changes(tool)]
            wanted = {*deeds, *names[-1:], *(label.reads or "").split("|")}
            if not is_answer and (names or not label.asks):
                yield example(path.stem, label.user, earlier, tools, wanted)
                few = seeded.sample(tools, seeded.randint(1, FEW_TOOLS))
                yield example(path.stem, label.user, earlier, few, wanted, FEW_TOOLS_WEIGHT)
            earlier = [*earlier, Message.user(label.user)]
            for item in run_example(app, label):
                earlier += [Message("assistant", tool_calls=(item.call,)), Message.tool(item.call, item.result)]
            is_answer = bool(label.confirms or (label.asks and following and following.follows))


def bfcl_examples():
    for case in [*load_split("live_simple", "tuning"), *load_split("irrelevance", "tuning")]:
        tools = [Tool.from_dict(declaration) for declaration in case.tools]
        yield example(BFCL, case.messages[-1]["content"], [], tools, {name for call in case.expected for name in call})


def cross_validate(examples):
    apps = sorted({each.source for each in examples} - {BFCL})
    ranks, calls_or_not = [], []
    for fold in range(FOLDS):
        unseen = apps[fold::FOLDS]
        weights = fit([each for each in examples if each.source not in unseen], RIDGE)
        for each in examples:
            if each.source in unseen and each.weight == 1:
                *shares, of_none = np.exp(each.scores(weights))
                calls_or_not.append((of_none > sum(shares)) == each.right[-1])
                if not each.right[-1]:
                    ranks.append(np.array(each.right)[np.argsort(shares)[::-1]].argmax())
    first, first_two = (np.mean(np.array(ranks) < most) for most in (1, 2))
    print(f"Of {len(ranks)} messages for a tool, it is first for {first:.1%}, and first or second for {first_two:.1%}.")
    print(f"Whether any tool is wanted is told right for {np.mean(calls_or_not):.1%} of {len(calls_or_not)} messages.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--save", action="store_true", help=f"write the package's {WEIGHTS.name}")
    arguments = parser.parse_args()
    examples = [each for path in sorted(TUNING_APPS.glob("*.jsonl")) for each in app_examples(path)]
    examples += bfcl_examples()
    cross_validate(examples)
    if arguments.save:
        weights = {name: round(weight, 2) for name, weight in fit(examples, RIDGE).items()}
        WEIGHTS.write_text(json.dumps(weights, indent=2) + "\n")


if __name__ == "__main__":
    main()
