"""Plays the `example` of a labelled turn, which holds the calls and the reply that its author had in mind."""

import json
from datetime import date
from pathlib import Path

from plain_loop import run_call

from local_inference import ToolCall
from local_inference.assistant import CallItem
from local_inference.assistant.tools.toolkit import Toolset
from local_inference.core.exact_json import map_scalars
from local_inference.testing.conversations.patterns import spellings

TUNING_APPS = Path(__file__).parent / "apps/tuning"


def concrete(arguments):
    """The arguments with real dates in place of labels such as `{today+1}`."""

    def spell(value):
        return spellings(value, date.today())[0].replace("*", "") if isinstance(value, str) else value

    return map_scalars(spell, json.loads(json.dumps(arguments)))


def run_example(app, label) -> tuple[CallItem, ...]:
    tools = Toolset(app.tools).by_name
    calls = [ToolCall(line["name"], concrete(line["arguments"])) for line in label.example[:-1]]
    return tuple(CallItem(0, call, "model", *run_call(tools[call.name], call)) for call in calls)


def wanted_tools(label, following=None) -> list[str]:
    """The tools that the turn calls, in order. One that asks for a value is about those of the `following` turn."""
    names = [line["name"] for line in label.example[:-1]]
    if label.confirms:
        names.append(label.confirms.name)
    if label.asks and not names and following:
        return wanted_tools(following)
    return names
