"""Fits and saves the weights of how a message's wording goes with a tool's. No model runs. Run fit_clues.py next.

The messages are the model-labelled ones in `phrasing/`, of apps that are neither tuned nor reported on. There, a
blank line ends an app. Its lines have "tool", a name and a description, or else a label and a message. A label is a
tool's name, "chat", "unfit" for what no tool does, or "follow" for what goes on from the turn before.
"""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime
from itertools import product
from pathlib import Path

import choice_model

from local_inference import Tool
from local_inference.assistant.checks import clues, phrasing
from local_inference.assistant.checks.request import RequestFacts

MESSAGES = Path(__file__).with_name("phrasing")
WEIGHTS = Path(phrasing.__file__).with_name("phrasing_weights.json")
FOR_NO_TOOL = ("chat", "unfit")
APPS_OF_A_PAIR = 3
APPS_OF_A_COMMON_MARK = 8
RIDGE = 3.0
CHAT_RIDGE = 1.0
# The other clues are few and well known, so the ridge holds them less.
CLUE_SCALE = 3
LEAST_HUNDREDTHS = 10


@dataclass(frozen=True)
class App:
    tools: list[Tool]
    labelled: list[list[str]]


def read_apps():
    for path in sorted(MESSAGES.glob("*.tsv")):
        for block in path.read_text(encoding="utf-8").strip().split("\n\n"):
            lines = [line.split("\t") for line in block.splitlines()]
            tools = [Tool(*fields) for label, *fields in lines if label == "tool"]
            yield App(tools, [line for line in lines if line[0] != "tool"])


def pairs_of(said, tool):
    if tool is None:
        return set(product([phrasing.NO_TOOL], said.marks))
    return {*product(phrasing.deed_traits(tool), said.marks), *product(phrasing.subject_traits(tool), said.words)}


def common_pairs(apps):
    """Those that were right in several apps, so that no weight is one app's. A common mark may speak against, too."""
    pairs, marks = Counter(), Counter()
    for app in apps:
        tools = {tool.name: tool for tool in app.tools}
        said = [(label, phrasing.Phrasing(message)) for label, message in app.labelled]
        pairs.update({pair for label, each in said if label != "follow" for pair in pairs_of(each, tools.get(label))})
        marks.update({mark for _, each in said for mark in each.marks})
    common = [mark for mark, count in marks.items() if count >= APPS_OF_A_COMMON_MARK]
    kept = {pair for pair, count in pairs.items() if count >= APPS_OF_A_PAIR}
    return kept.union(product(["change", "reading", phrasing.NO_TOOL], common))


def choices_in(app, kept):
    """With the other clues too, so that the pairs learn only what those do not tell."""
    setting = clues.Setting(app.tools, [])
    for label, message in app.labelled:
        said = RequestFacts(message, datetime.now())
        others = clues.ClueFinder(said, setting).without_phrasing()
        features = [
            {name: CLUE_SCALE * strength for name, strength in found.items()}
            | dict.fromkeys(map("\t".join, pairs_of(said.phrasing, tool) & kept), 1)
            for tool, found in zip([*app.tools, None], others, strict=True)
        ]
        right = [label in (tool.name, "follow") for tool in app.tools]
        yield choice_model.Choice("", features, [*right, label in FOR_NO_TOOL])


def chats_or_not(app, kept):
    for label, message in app.labelled:
        if label in FOR_NO_TOOL:
            marks = [mark for mark in phrasing.Phrasing(message).marks if (phrasing.NO_TOOL, mark) in kept]
            features = {f"{phrasing.CHAT}\t{mark}": 1 for mark in marks}
            yield choice_model.Choice("", [features, {}], [label == "chat", label == "unfit"])


def main() -> None:
    apps = list(read_apps())
    kept = common_pairs(apps)
    fitted = choice_model.fit((choice for app in apps for choice in choices_in(app, kept)), RIDGE)
    fitted |= choice_model.fit((choice for app in apps for choice in chats_or_not(app, kept)), CHAT_RIDGE)
    rows = defaultdict(dict)
    for name, weight in fitted.items():
        trait, _, mark = name.partition("\t")
        if mark and abs(hundredths := round(weight * 100)) >= LEAST_HUNDREDTHS:
            rows[trait][mark] = hundredths
    lines = [f"{json.dumps(trait)}:{json.dumps(row, separators=(',', ':'))}" for trait, row in rows.items()]
    WEIGHTS.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    messages = sum(len(app.labelled) for app in apps)
    print(f"{sum(map(len, rows.values()))} weights, from {messages} messages to {len(apps)} apps.")


if __name__ == "__main__":
    main()
