"""Checks on a call of the model's that is valid, but suspect: it repeats one, replaces one, or guesses an item."""

import json
from collections.abc import Sequence
from decimal import Decimal

from local_inference.assistant.checks.facts import Facts
from local_inference.assistant.checks.origins import Value, is_written
from local_inference.assistant.checks.purposes import use_in
from local_inference.assistant.checks.results import has_failed
from local_inference.assistant.checks.tool_kinds import changes, key_parameters, parameter_kind
from local_inference.assistant.conversation.editor import ConversationEditor
from local_inference.assistant.conversation.items import CallItem, Pick, describe
from local_inference.assistant.conversation.snapshot import CallStep
from local_inference.assistant.conversation.texts import Texts
from local_inference.assistant.tools.toolkit import Toolset
from local_inference.assistant.turns.recall import is_doubtful
from local_inference.assistant.turns.wording import show_record, spell, visible
from local_inference.chat.messages import ToolCall
from local_inference.core import exact_json
from local_inference.schema.paths import parts

_SHOWN_RECORDS = 10


def same_call(one: ToolCall, other: ToolCall) -> bool:
    """Like `==`, but for numbers that differ only in digits that a float lacks."""
    return one == other and _exact_arguments(one) == _exact_arguments(other)


def repeats(calls: Sequence[ToolCall], editor: ConversationEditor, toolset: Toolset) -> list[ToolCall]:
    """Those of a reply's `calls` that have run already for this message, and must not run again.

    Small models write a call again in place of an answer, and would add the same note or order twice. A tool
    without side effects may be called again once something else has happened.
    """
    rounds = editor.rounds()
    if rounds and all(_is_done(call, rounds[-1]) for call in calls):
        return list(calls)
    acts = [item for round_ in rounds for item in round_ if toolset.has_side_effect(item.call.name)]
    return [call for call in calls if _is_done(call, acts)]


def skip_repeat(call: ToolCall, editor: ConversationEditor, toolset: Toolset) -> None:
    """Leave out a repeated call, and tell the model and the user how often it did run."""
    step = CallStep(call, "model")
    tool = toolset.by_name.get(call.name)
    runs = [item for round_ in editor.rounds() for item in round_ if _is_done(call, [item])]
    count = len([item for item in runs if not has_failed(item)])
    # Nobody counts how often a thing was read, or has failed.
    if not count or (tool and not changes(use_in(tool, call.arguments))):
        editor.leave_out(step, "repeated", editor.texts.result_ran_already)
        return
    aside = editor.texts.result_run_count.format(tool=call.name, count=count)
    editor.leave_out(step, "repeated", editor.texts.result_ran_already, aside)
    remark = editor.texts.ran_once if count == 1 else editor.texts.ran_times
    editor.remark(remark.format(call=spell(call), count=count))


def doubts_about(step: CallStep, editor: ConversationEditor, toolset: Toolset) -> list[str]:
    """The reasons, worded for the user, why they must see this call before it runs, whatever the policy says."""
    if step.origin != "model":
        return []
    doubts = [*step.doubts]
    doubts += [
        editor.texts.doubtful_item.format(collection=pick.collection, item=visible(describe(pick.row)))
        for pick in step.picks or ()
        if _may_be_wrong_item(pick, step.call, editor)
    ]
    if replaced := _replaced_call(step.call, editor, toolset):
        doubts.append(editor.texts.replaced_call.format(call=spell(replaced)))
    return doubts


def records_behind(call: ToolCall, facts: Facts, texts: Texts) -> list[str]:
    """The records of the call's ids that the user has not typed, since nobody can agree to a bare id."""
    tool = facts.toolset.by_name[call.name]
    keys = key_parameters(tool, facts.toolset.tools)
    values = [Value(path, part) for path, part in parts(call.arguments) if path and isinstance(part, str | int)]
    ids = [value for value in values if value.name in keys or parameter_kind(value.name) == "id"]
    untyped = [value for value in ids if not is_written(str(value.value), facts.request)]
    rows = [row for value in untyped[:_SHOWN_RECORDS] for row in facts.records_keyed(value.name, value.value)[-1:]]
    return list(dict.fromkeys(show_record(row, texts) for row in rows))


def _replaced_call(call: ToolCall, editor: ConversationEditor, toolset: Toolset) -> ToolCall | None:
    """The call that did not go through, if the model now tries its side effect with other values."""
    if not toolset.has_side_effect(call.name):
        return None
    for round_ in editor.rounds()[:-1]:
        for item in round_:
            if item.call.name == call.name and _was_stopped(item, toolset) and not same_call(item.call, call):
                return item.call
    return None


def _may_be_wrong_item(pick: Pick, call: ToolCall, editor: ConversationEditor) -> bool:
    listing = editor.listing(pick.collection)
    assert listing
    # "Give the second note 5 stars" points neither to the fifth nor to one whose title has "note" in it.
    values = [value for name, value in call.arguments.items() if name != pick.parameter]
    explained = f"{call.name} {pick.collection} {exact_json.dumps(values)}"
    return is_doubtful(listing, pick.number, editor.work.said, explained, editor.now.history, editor.texts)


def _is_done(call: ToolCall, items: Sequence[CallItem]) -> bool:
    return any(item.status == "done" and same_call(item.call, call) for item in items)


def _was_stopped(item: CallItem, toolset: Toolset) -> bool:
    """Whether its values were the obstacle. A malformed call is the model's to mend, unless it named an item."""
    if item.code == "missing_data":
        return bool(toolset.numbers[item.call.name])
    return item.status in ("skipped", "error")


def _exact_arguments(call: ToolCall) -> object:
    return json.loads(exact_json.dumps(call.arguments), parse_float=Decimal)
