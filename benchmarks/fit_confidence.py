"""Fits the weights of a call's confidence for the catalog's models, on the tuning apps and BFCL's tuning split.

`collect` has a model play them, and appends to a file the signals of each first call and of its rivals. `fit` takes
such files, fits all the models together, and then each one near that.
"""

import argparse
import json
import random
from collections import defaultdict
from contextlib import contextmanager
from dataclasses import asdict, replace
from itertools import pairwise
from pathlib import Path
from unittest.mock import patch

from app_examples import TUNING_APPS, wanted_tools
from bfcl import Case
from single_requests import ask, load_split

from local_inference import ChatModel
from local_inference.assistant.checks import calibration
from local_inference.assistant.checks.confidence import Signals
from local_inference.assistant.tools.toolkit import Toolset
from local_inference.assistant.turns.drafter import Drafter
from local_inference.testing.conversations.app import load_app
from local_inference.testing.conversations.labels import read_conversations
from local_inference.testing.conversations.play import play, start_app

CATALOG = Path(calibration.__file__).with_name("calibrations.json")
POOLED_RIDGE = 2.0
OWN_RIDGE = 8.0


@contextmanager
def recording():
    """Gives, for each request, the tool and the signals of the calls that were weighed before any had run."""
    weighed = defaultdict(list)
    find_signals = Drafter.signals

    def record(drafter, draft, odds, earlier):
        signals = find_signals(drafter, draft, odds, earlier)
        is_free = draft.is_rival or draft.options["tool_choice"] in ("auto", "required")
        if signals and is_free and not draft.is_alone and not drafter._facts.own_calls:
            weighed[drafter._facts.request].append((draft.calls[0].name, signals[0]))
        return signals

    with patch.object(Drafter, "signals", record):
        yield weighed


def app_trials(model, path):
    for conversation in read_conversations(path):
        with recording() as weighed:
            play(model, load_app(path.with_suffix(".py")), conversation)
        for label, following in pairwise([*conversation.turns.values(), None]):
            wanted = [*wanted_tools(label, following), *(label.reads or "").split("|")]
            yield from (calibration.Trial(name in wanted, signals) for name, signals in weighed.pop(label.user, ()))


def small_app_cases() -> list[Case]:
    """Each conversation's first message with one or two of its tools, mostly with the right one.

    BFCL's irrelevant requests are nearly all questions for a tool that calculates, unlike those to a small app.
    """
    seeded = random.Random(0)
    cases = []
    for path in sorted(TUNING_APPS.glob("*.jsonl")):
        for conversation in read_conversations(path):
            tools = Toolset(start_app(load_app(path.with_suffix(".py")), conversation).tools).tools
            first, second, *_ = [*conversation.turns.values(), None]
            wanted = {*wanted_tools(first, second), *(first.reads or "").split("|")}
            right = [tool for tool in tools if tool.name in wanted][-1:] if seeded.randrange(3) else []
            others = seeded.sample([tool for tool in tools if tool.name not in wanted], seeded.choice([1, 1, 2]))
            declarations = [tool.to_dict() for tool in [*right, *others][: len(others)]]
            messages = [{"role": "user", "content": first.user}]
            cases.append(Case(conversation.name, messages, declarations, [{tool.name: {}} for tool in right]))
    seeded.shuffle(cases)
    return cases


def single_trials(model):
    for case in [*load_split("live_simple", "tuning"), *load_split("irrelevance", "tuning"), *small_app_cases()]:
        with recording() as weighed:
            ask(model, case, case.tools, {"max_tokens": 128})
        for (name, signals), *_ in weighed.values():
            yield calibration.Trial(any(name in call for call in case.expected), signals)


def collect(arguments) -> None:
    sources = arguments.only or [*(path.stem for path in sorted(TUNING_APPS.glob("*.jsonl"))), "single"]
    with ChatModel(arguments.model, threads=arguments.threads) as model, arguments.file.open("a") as file:
        for source in sources:
            trials = single_trials(model) if source == "single" else app_trials(model, TUNING_APPS / f"{source}.jsonl")
            for trial in trials:
                print(json.dumps({"model": model.engine.info.name, **asdict(trial)}), file=file, flush=True)


def fit(arguments) -> None:
    trials = defaultdict(list)
    for path in arguments.files:
        for row in map(json.loads, path.read_text().splitlines()):
            trials[row["model"]].append(calibration.Trial(row["is_right"], Signals(**row["signals"]), row["weight"]))
    everyones = [trial for own in trials.values() for trial in own]
    pooled = calibration.regress(everyones, calibration.CAUTIOUS.weights, POOLED_RIDGE)
    catalog = json.loads(CATALOG.read_text())
    for name, own in trials.items():
        fitted = replace(calibration.fit(own), weights=calibration.regress(own, pooled, OWN_RIDGE))
        # The odds of a model that has an entry stay, since it has written these calls under them.
        catalog[name] = asdict(fitted) | catalog.get(name, {}) | {"weights": asdict(fitted.weights)}
        print(f"{name}: {len(own)} calls")
    CATALOG.write_text(json.dumps(catalog, indent=2) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    collecting = commands.add_parser("collect")
    collecting.add_argument("model")
    collecting.add_argument("file", type=Path)
    collecting.add_argument("--only", nargs="+", metavar="APP", help="tuning apps, or `single` for requests")
    collecting.add_argument("--threads", type=int)
    collecting.set_defaults(run=collect)
    fitting = commands.add_parser("fit", help=f"write the package's {CATALOG.name}")
    fitting.add_argument("files", type=Path, nargs="+")
    fitting.set_defaults(run=fit)
    arguments = parser.parse_args()
    arguments.run(arguments)


if __name__ == "__main__":
    main()
