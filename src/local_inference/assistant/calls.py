"""The one path from a call to its function, whoever made the call: checks, policy, question, run, record."""

from __future__ import annotations

import json
import string
from collections import defaultdict
from copy import deepcopy
from dataclasses import replace
from typing import Any, NamedTuple

import regex

from local_inference.assistant.effects import Claim, Hook, Logic, Raised, RunTool, Save, Stopped, TurnFailed, Unknown
from local_inference.assistant.items import Action, CallItem, Listing, Pick, Question, describe, new_id
from local_inference.assistant.ledger import Ledger
from local_inference.assistant.results import Reply, ToolContext, ToolResult, as_reply, json_text
from local_inference.assistant.settings import Settings
from local_inference.assistant.snapshot import Step
from local_inference.assistant.state import QuestionAsked
from local_inference.assistant.toolkit import Toolset
from local_inference.chat.errors import ToolArgumentsError
from local_inference.chat.messages import ToolCall
from local_inference.chat.tools import Tool

_UNSEEN = regex.compile(r"(?![\t\n])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]")


class Settled(NamedTuple):
    item: CallItem
    result: ToolResult


class Unfit(Exception):
    """A call must not reach its function."""

    def __init__(self, code: str, message: str) -> None:
        self.code, self.message = code, message


def spell(call: ToolCall, picks: tuple[Pick, ...] = ()) -> str:
    """A call in full, for people, with the item beside each item number."""

    def argument(name: str, value: Any) -> str:
        items = "; ".join(describe(pick.row) for pick in picks if pick.parameter == name)
        return f"{name}={json_text(value)}" + (f" [{items}]" if items else "")

    return _visible(f"{call.name}({', '.join(argument(name, value) for name, value in call.arguments.items())})")


def _visible(text: str) -> str:
    """Spell out what cannot be seen, so that the user confirms the call that will run."""
    return str(_UNSEEN.sub(lambda unseen: json.dumps(unseen[0])[1:-1], text))


class Calls:
    def __init__(self, ledger: Ledger, settings: Settings, toolset: Toolset) -> None:
        self._ledger, self._settings, self._toolset, self._texts = ledger, settings, toolset, settings.texts

    def attempt(self, step: Step, *, confirmed: bool = False, claim: str | None = None) -> Logic[Settled | None]:
        """Run the step, skip it, or open a question and return None. A `claim` lets it run only once."""
        try:
            step, arguments = self.bind(step)
            tool = self._toolset.by_name[step.call.name]
            yield from self._consult_hook(step)
            if not confirmed and (yield from self._needs_question(tool, step)):
                yield from self._ask(tool, step)
                return None
        except Unfit as unfit:
            return self._skip(step, unfit)
        if (yield Stopped()):
            raise TurnFailed("stopped")
        if claim and not (yield Claim(claim)):
            self._ledger.settle_unknown(step, "already_run")
            raise TurnFailed("already_run", tool=tool.name)
        return (yield from self._run(tool, step, arguments, record_first=confirmed or tool.side_effect != "none"))

    def bind(self, step: Step) -> tuple[Step, dict[str, Any]]:
        """The step, valid and with the items that its numbers stand for, and its Python arguments. Raises `Unfit`."""
        tool = self._toolset.by_name.get(step.call.name)
        if tool is None:
            raise Unfit("no_tool", self._texts.result_no_tool.format(tool=step.call.name))
        try:
            call = replace(step.call, arguments=tool.validate(step.call.arguments))
            plain = deepcopy(call.arguments)
            arguments = tool.signature.convert(plain) if tool.signature else plain
        except ToolArgumentsError as error:
            raise Unfit("missing_data", "; ".join(error.problems)) from None
        picks = self._pick(tool, call, step) if step.picks is None else step.picks
        for pick in picks:
            listing = self._ledger.listing(pick.collection)
            if not listing or listing.row(pick.number) != pick.row:
                raise Unfit("list_changed", self._texts.result_list_changed.format(collection=pick.collection))
        return replace(step, call=call, picks=picks), arguments

    def would_ask(self, step: Step) -> Logic[bool]:
        """What the policy says of the call as it would run. One that cannot run asks nothing."""
        try:
            step = self.bind(step)[0]
        except Unfit:
            return False
        return (yield from self._needs_question(self._toolset.by_name[step.call.name], step))

    def _needs_question(self, tool: Tool, step: Step) -> Logic[bool]:
        policy = self._settings.ask
        if callable(policy):
            return bool((yield Hook("ask", policy, (tool, deepcopy(step.call)), bool)))
        return tool.side_effect in policy

    def question(self, text: str, step: Step) -> Question:
        name = new_id()
        actions = Action(name, True, self._texts.yes), Action(name, False, self._texts.no)
        return Question(name, text, deepcopy(step.call), actions, step.picks or ())

    def _pick(self, tool: Tool, call: ToolCall, step: Step) -> tuple[Pick, ...]:
        lists = self._ledger.work.read if step.origin == "model" else self._ledger.now.lists
        if step.origin == "model" and tool.side_effect != "none":
            # "The second one" means the list that the user had, even if the model has asked for another since.
            lists = (*lists, *self._ledger.work.seen)
        listings = {listing.collection: listing for listing in lists}
        picks = []
        for parameter, kind in self._toolset.numbers[tool.name].items():
            listing = listings.get(kind.collection)
            value = call.arguments.get(parameter, tool.parameters["properties"][parameter].get("default"))
            for number in value if isinstance(value, list) else [] if value is None else [value]:
                if not listing or (row := listing.row(number)) is None:
                    message = self._texts.result_no_item.format(collection=kind.collection, number=number)
                    raise Unfit("missing_data", message)
                picks.append(Pick(parameter, kind.collection, number, row))
        return tuple(picks)

    def _context(self, step: Step) -> ToolContext:
        return ToolContext(deepcopy(step.call), self._ledger.now.id, step.picks or ())

    def _consult_hook(self, step: Step) -> Logic[None]:
        if hook := self._settings.before_tool:
            refusal = yield Hook("before_tool", hook, (self._context(step),), str | None)
            if refusal is not None:
                raise Unfit("refused", refusal)

    def _skip(self, step: Step, unfit: Unfit) -> Settled:
        return Settled(self._ledger.skip(step, unfit.code, unfit.message), ToolResult.error(unfit.code, unfit.message))

    def _ask(self, tool: Tool, step: Step) -> Logic[None]:
        ledger = self._ledger
        # Small models repeat a call that has its result, and users confirm what they have just confirmed.
        if any((earlier.call, earlier.picks) == (step.call, step.picks) for earlier in ledger.work.asked):
            raise Unfit("repeated", self._texts.result_repeated)
        if tool.question is None:
            text = self._texts.question.format(call=spell(step.call, step.picks or ()))
        elif callable(tool.question):
            text = yield Hook("question", tool.question, (self._context(step),), str)
        else:
            text = yield Hook("question", _fill_question, (tool, self._context(step)), str)
        if (yield Stopped()):
            raise TurnFailed("stopped")
        question = self.question(text, ledger.begin(step, "asking"))
        ledger.say(text)
        ledger.update(QuestionAsked(question), question=question)

    def _run(self, tool: Tool, step: Step, arguments: dict[str, Any], *, record_first: bool) -> Logic[Settled]:
        ledger = self._ledger
        step = ledger.begin(step, "running")
        if record_first:
            try:
                yield Save()
            except TurnFailed:
                ledger.skip(step, "not_saved", self._texts.not_saved)
                raise
        value = yield RunTool(tool, deepcopy(step.call), arguments, step.picks or ())
        ledger.outdated_screens |= tool.side_effect != "none"
        if isinstance(value, Unknown):
            ledger.settle_unknown(step, "timeout")
            raise TurnFailed("timeout", value.cause, tool.name)
        if isinstance(value, Raised):
            result = ToolResult.error("exception", f"{type(value.error).__name__}: {value.error}")
        else:
            result = value if isinstance(value, ToolResult) else ToolResult(value)
        item = self._record(tool, step, result)
        if isinstance(value, Raised) and not value.tell:
            raise TurnFailed("tool_error", value.error, tool.name)
        if record_first:
            yield Save()
        return Settled(item, result)

    def _record(self, tool: Tool, step: Step, result: ToolResult) -> CallItem:
        ledger, value = self._ledger, result.value
        if result.code is not None:
            text = self._texts.result_error.format(code=result.code, message=result.message)
            return ledger.settle(step, "error", text, result.code)
        if (collection := result.collection or tool.collection) and isinstance(value, list | tuple):
            rows = tuple(map(json_text, value))
            listing = Listing(collection, rows, min(len(rows), self._toolset.last_number(collection) or len(rows)))
            ledger.keep_list(listing)
            return ledger.settle(step, "done", "\n".join(listing.lines) or self._texts.result_empty, listing=listing)
        text = value if isinstance(value, str) else "" if value is None else json_text(value)
        return ledger.settle(step, "done", text or self._texts.result_done)

    def reply_to(self, settled: Settled) -> Logic[Reply]:
        """What the app says about a call: the tool's own reply, or else that of the `replies` function."""
        reply = settled.result.reply
        if reply is None and (hook := self._settings.replies):
            reply = yield Hook("replies", hook, tuple(settled), Reply | str | None)
        return as_reply(reply)


def _fill_question(tool: Tool, context: ToolContext) -> str:
    properties = tool.parameters.get("properties", {})
    values: dict[str, Any] = defaultdict(str)
    values |= {name: schema["default"] for name, schema in properties.items() if "default" in schema}
    if rows := [pick.row for pick in context.picks]:
        values["item"] = _Shown(json.loads(rows[0])) if _one_object(rows) else "; ".join(map(describe, rows))
    return _Question().vformat(str(tool.question), (), values | context.call.arguments)


class _Question(string.Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        return _visible(format(value, format_spec))


def _one_object(rows: list[str]) -> bool:
    return len(rows) == 1 and rows[0].startswith("{")


class _Shown(dict[str, Any]):
    """Lets a question use `{item}` as well as `{item[name]}`."""

    def __str__(self) -> str:
        return describe(json_text(self))
