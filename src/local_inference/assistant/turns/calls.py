"""The one path from a call to its function, whoever made the call: checks, policy, question, run, record."""

import logging
from collections.abc import Sequence
from copy import deepcopy
from datetime import datetime
from typing import Any, NamedTuple

from local_inference.assistant.checks.facts import Facts
from local_inference.assistant.conversation import call_steps
from local_inference.assistant.conversation.editor import ConversationEditor
from local_inference.assistant.conversation.events import TurnFailed
from local_inference.assistant.conversation.items import Action, CallItem, CallStatus, Listing, Question, new_id
from local_inference.assistant.conversation.shortening import joined
from local_inference.assistant.conversation.snapshot import CallStep
from local_inference.assistant.errors import OutcomeUnknownError
from local_inference.assistant.tools.result_images import ResultImages
from local_inference.assistant.tools.results import ToolContext, ToolResult
from local_inference.assistant.turns.binding import Unfit, bind
from local_inference.assistant.turns.doubts import doubts_about, records_behind, same_call
from local_inference.assistant.turns.drafter import TurnSetup
from local_inference.assistant.turns.services import Raised, TurnServices
from local_inference.assistant.turns.wording import fill_question, spell, visible
from local_inference.chat.errors import Misfit, ToolDefinitionError
from local_inference.chat.json_values import json_text
from local_inference.chat.tools import Tool
from local_inference.core import exact_json

_log = logging.getLogger(__name__)


class SettledCall(NamedTuple):
    item: CallItem
    result: ToolResult


class CallHandler:
    def __init__(self, editor: ConversationEditor, services: TurnServices, setup: TurnSetup) -> None:
        self._editor = editor
        self._services = services
        self._settings = setup.settings
        self._toolset = setup.toolset
        self._checks = setup.checks
        self._texts = setup.settings.texts

    def attempt(self, step: CallStep, *, confirmed: bool = False, claim: str | None = None) -> SettledCall | None:
        """Run the step, skip it, or open a question and return None. A `claim` lets it run only once."""
        try:
            step, arguments = bind(step, self._editor, self._toolset)
            tool = self._toolset.by_name[step.call.name]
            self._consult_hook(step)
            if not confirmed:
                doubts = doubts_about(step, self._editor, self._toolset)
                if doubts or step.asks or self._policy_asks(tool, step):
                    self._ask(tool, step, doubts)
                    return None
        except Unfit as unfit:
            if unfit.misfits and step.origin == "model":
                return self.refuse_round(unfit.misfits)
            item = call_steps.skip(self._editor, step, unfit.code, unfit.message)
            return SettledCall(item, ToolResult.error(unfit.code, unfit.message))
        if self._services.is_stopped():
            raise TurnFailed("stopped")
        if claim and not self._services.claim(claim):
            call_steps.settle_unknown(self._editor, step, "already_run")
            raise TurnFailed("already_run", tool=tool.name)
        return self._run(tool, step, arguments, save_around=confirmed or tool.side_effect != "none")

    def refuse_round(self, misfits: Sequence[Misfit]) -> SettledCall:
        """Skip all open steps because of `misfits`, with a reply that says so.

        The model is not asked again: it would try a value that fits, or report success.
        """
        sentences = [
            visible(self._texts.misfit.format(tool=each.tool, parameter=each.path, value=each.shown, rule=each.rule))
            for each in misfits
        ]
        steps = self._editor.work.steps
        if len(steps) > 1:
            sentences.append(self._texts.none_ran.format(calls=", ".join(spell(step.call) for step in steps)))
        for earlier in (item for round_ in self._editor.rounds() for item in round_):
            if earlier.status == "done":
                sentences.append(self._texts.ran_before.format(call=spell(earlier.call)))
            elif earlier.status == "error":
                sentences.append(self._texts.tool_error.format(tool=earlier.call.name))
        for step in steps:
            problems = [str(misfit) for misfit in misfits if misfit.tool == step.call.name]
            item = call_steps.skip(self._editor, step, "misfit", "; ".join(problems) or self._texts.result_other_misfit)
        self._editor.update_work(needs_answer=False, rounds=self._settings.max_rounds + 1)
        return SettledCall(item, ToolResult.error("misfit", item.result, reply=" ".join(dict.fromkeys(sentences))))

    def would_ask(self, step: CallStep) -> bool:
        """What the policy says of the call as it would run. One that cannot run asks nothing."""
        try:
            step, _ = bind(step, self._editor, self._toolset)
        except Unfit:
            return False
        return self._policy_asks(self._toolset.by_name[step.call.name], step)

    def question(self, text: str, step: CallStep) -> Question:
        name = new_id()
        actions = Action(name, True, self._texts.yes), Action(name, False, self._texts.no)
        return Question(name, text, deepcopy(step.call), actions, step.picks or ())

    def _policy_asks(self, tool: Tool, step: CallStep) -> bool:
        if step.origin == "model" and self._editor.work.asks_first and tool.side_effect != "none":
            return True
        if callable(self._settings.ask):
            return bool(self._services.run_hook("ask", self._settings.ask, tool, deepcopy(step.call), returns=bool))
        return tool.side_effect in self._settings.ask

    def _context(self, step: CallStep) -> ToolContext:
        return ToolContext(deepcopy(step.call), self._editor.now.id, step.picks or ())

    def _consult_hook(self, step: CallStep) -> None:
        if hook := self._settings.before_tool:
            refusal = self._services.run_hook("before_tool", hook, self._context(step), returns=str | None)
            if refusal is not None:
                raise Unfit("refused", refusal)

    def _ask(self, tool: Tool, step: CallStep, doubts: list[str]) -> None:
        # Small models repeat a call that has its result, and users confirm what they have just confirmed.
        if any(same_call(asked.call, step.call) and asked.picks == step.picks for asked in self._editor.work.asked):
            raise Unfit("repeated", self._texts.result_repeated)
        if tool.question is None:
            asked = self._texts.question.format(call=spell(step.call, step.picks or ()))
            text = joined(*self._about(step, doubts), asked)
        elif callable(tool.question):
            text = self._services.run_hook("question", tool.question, self._context(step), returns=str)
        else:
            text = self._services.run_hook("question", fill_question, tool, self._context(step), returns=str)
        if self._services.is_stopped():
            raise TurnFailed("stopped")
        step = call_steps.begin(self._editor, step, "asking")
        self._editor.ask(self.question(joined(*doubts, text), step))

    def _about(self, step: CallStep, doubts: list[str]) -> list[str]:
        """A line for each record that a call of the model's is about, unless the `doubts` show it already."""
        if step.origin != "model" or step.picks or not self._checks.arguments:
            return []
        facts = Facts(self._editor.work.said, datetime.now(), self._editor.now, self._toolset, self._settings.system)
        records = records_behind(step.call, facts, self._texts)
        return [self._texts.about_record.format(item=shown) for shown in records if shown not in "".join(doubts)]

    def _run(self, tool: Tool, step: CallStep, arguments: dict[str, Any], *, save_around: bool) -> SettledCall:
        if save_around:
            self._editor.bar_going_back()
        step = call_steps.begin(self._editor, step, "running")
        if save_around:
            try:
                self._services.save()
            except TurnFailed:
                call_steps.skip(self._editor, step, "not_saved", self._texts.not_saved)
                raise
        value = self._services.run_tool(tool, self._context(step), arguments)
        if tool.side_effect != "none":
            self._editor.outdate_screens()
        if isinstance(value, Raised):
            value = self._result_for_error(tool, step, value.error)
        result = value if isinstance(value, ToolResult) else ToolResult(value)
        item = self._record(tool, step, result)
        if save_around:
            self._services.save()
        return SettledCall(item, result)

    def _result_for_error(self, tool: Tool, step: CallStep, error: BaseException) -> ToolResult:
        """What the model is told of a tool's exception. If it is not to be told, the turn fails."""
        if isinstance(error, OutcomeUnknownError):
            call_steps.settle_unknown(self._editor, step, "timeout")
            raise TurnFailed("timeout", error, tool.name)
        if self._settings.on_tool_error == "fail" or isinstance(error, ToolDefinitionError):
            # An exception's text may hold a secret, and a result is shown, saved and read by the model.
            self._record(tool, step, ToolResult.error("exception", self._texts.result_failed))
            raise TurnFailed("tool_error", error, tool.name)
        _log.warning("%s raised an exception, and the model is told.", tool.name, exc_info=error)
        return ToolResult.error("exception", f"{type(error).__name__}: {error}")

    def _record(self, tool: Tool, step: CallStep, result: ToolResult) -> CallItem:
        found = ResultImages(tool.name, result, self._texts)
        listing = None
        if result.code is not None:
            text = self._texts.result_error.format(code=result.code, message=result.message)
        elif found.value is None or isinstance(found.value, str):
            text = found.value or self._texts.result_done
        else:
            text = json_text(found.value)
            # An array or a set is a list too. Left unnumbered, it would be mistaken for the collection's last.
            if (collection := result.collection or tool.collection) and text.startswith("["):
                listing, text = self._keep_list(collection, exact_json.loads(text))
        status: CallStatus = "done" if result.code is None else "error"
        text = joined(text, found.remark)
        return call_steps.settle(self._editor, step, status, text, result.code, listing, found.images)

    def _keep_list(self, collection: str, items: list[Any]) -> tuple[Listing, str]:
        """Make the items their collection's last list, and give that with its text for the model."""
        rows = tuple(map(exact_json.dumps, items))
        listing = Listing(collection, rows, self._toolset.count_numbered(collection, len(rows)))
        self._editor.keep_list(listing)
        text = "\n".join(listing.lines) or self._texts.result_empty
        if len(text) > self._settings.result_characters:
            text = f"{self._texts.result_long_list.format(count=len(rows))}\n{text}"
        return listing, text
