"""Has the model write drafts of one reply, and tells how sure it was of their calls."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from local_inference.assistant.checks.calibration import Calibration
from local_inference.assistant.checks.confidence import Signals, WrittenCall, written_calls
from local_inference.assistant.checks.facts import Facts
from local_inference.assistant.checks.intent import awaited_tools
from local_inference.assistant.checks.moments import with_days_spelled_out
from local_inference.assistant.checks.moods import (
    asks_for_knowledge,
    asks_for_words,
    asks_to_repeat,
    has_several_parts,
    is_question,
    is_remark,
)
from local_inference.assistant.checks.options import Checks
from local_inference.assistant.checks.purposes import as_meant
from local_inference.assistant.checks.reports import Due, ReportGate
from local_inference.assistant.checks.rewrites import aimed_lookup, with_said_values
from local_inference.assistant.checks.routing import Part, Route
from local_inference.assistant.checks.talk import is_mere_talk, is_not_worth_a_push, wants_a_deed
from local_inference.assistant.conversation.editor import ConversationEditor
from local_inference.assistant.conversation.events import TurnFailed
from local_inference.assistant.conversation.shortening import joined
from local_inference.assistant.settings import Settings
from local_inference.assistant.tools.toolkit import Toolset
from local_inference.assistant.turns import extras
from local_inference.assistant.turns.drafts import Draft
from local_inference.assistant.turns.services import TurnServices
from local_inference.assistant.turns.wording import spell
from local_inference.chat.arguments import find_problems
from local_inference.chat.errors import ToolArgumentsError
from local_inference.chat.messages import Message
from local_inference.chat.options import ChatOptions, ToolChoice
from local_inference.core.result import Stats

# A model that is made to call may write calls without end. A draft that has this many is finished once it is wanted.
_FIRST_CALLS = 4


@dataclass(frozen=True)
class TurnSetup:
    """What is in force for a turn. `checks` and `calibration` are those for its model."""

    settings: Settings
    toolset: Toolset
    checks: Checks
    calibration: Calibration


class Drafter:
    """For one set of `messages`. `stats` has an entry for each draft."""

    def __init__(
        self,
        editor: ConversationEditor,
        services: TurnServices,
        setup: TurnSetup,
        messages: list[Message],
        facts: Facts,
    ) -> None:
        self.stats: list[Stats] = []
        self.tools = services.shown_tools()
        self._editor = editor
        self._services = services
        self._setup = setup
        self._messages = messages
        self._facts = facts

    @cached_property
    def route(self) -> Route:
        """Found on demand, since it indexes the tools, and with the checks off nothing asks."""
        return Route(self._facts.request, self._messages, self.tools, self._facts.now)

    def write(self, choice: ToolChoice, hint: str = "") -> Draft:
        options: ChatOptions = {"tool_choice": choice}
        if self._setup.checks.calls and choice != "none":
            options["call_odds"] = self._least_odds()
            options["max_calls"] = _FIRST_CALLS
        may_be_talk = self._setup.checks.calls and choice == "auto" and not self._facts.own_calls
        is_talk = may_be_talk and is_mere_talk(self._facts, self.route)
        return self._write(Draft(options, hint), due="talk" if is_talk else "anything")

    def write_rival(self, names: list[str], first: Draft) -> Draft:
        """A call of one of other tools than that of the `first` draft. It gets the chance that the first has left."""
        rival = self._write_again(names, first, alone=False)
        rival.name_chance = 1 - self._written(first)[0].name_chance
        rival.is_rival = True
        return rival

    def write_alone(self, first: Draft) -> Draft:
        """The `first` draft's call again, without the earlier turns."""
        again = self._write_again([first.calls[0].name], first, alone=True)
        return replace(again, name_chance=self._written(first)[0].name_chance, is_rival=first.is_rival)

    def write_part(self, part: Part) -> Draft:
        """A call for one part of the request."""
        options: ChatOptions = {"tool_choice": [part.tool.name], "call_odds": -math.inf, "max_calls": 1}
        return self._write(Draft(options, name_chance=part.chance), may_be_lost=True)

    def rewrite(self, name: str, said: dict[str, Any], hint: str = "") -> Draft:
        """A call of the same tool as before, which keeps the values that the user has `said`."""
        draft = self.write([name], hint)
        if len(draft.result.tool_calls) == 1:
            draft.replace_call(with_said_values(draft.calls[0], said, self._facts))
        return draft

    def write_lookup(self, names: list[str], said: dict[str, Any], count: int) -> Draft:
        """Readings for `count` calls that lack an id, the first of which has the `said` values."""
        options: ChatOptions = {"tool_choice": names, "max_calls": count}
        if self._setup.checks.calls:
            options["call_odds"] = self._least_odds()
        draft = self._write(Draft(options))
        calls = [aimed_lookup(call, said, self._facts) for call in draft.result.tool_calls]
        draft.result = replace(draft.result, tool_calls=tuple(extras.without_twins(calls, self._facts)))
        return draft

    def write_whole(self, capped: Draft) -> Draft:
        self.retire(capped)
        whole = self._write(Draft({**capped.options, "max_calls": None}, capped.hint, is_alone=capped.is_alone))
        return replace(whole, is_chosen=capped.is_chosen, name_chance=capped.name_chance, is_rival=capped.is_rival)

    def write_in_words(self, *, needs_a_reading: bool = False) -> Draft:
        """A model that may not call tends to refuse, or else to go along, so it is told which of the two is due."""
        texts = self._setup.settings.texts
        if self._facts.own_calls:
            return self.write("none")
        if briefed := self._facts.briefed_answer:
            # With tools before it, a small model looks among them for the answer.
            hint = texts.briefed_hint.format(sentence=briefed)
            return self._write(Draft({"tool_choice": "none", "tools": ()}, hint, is_alone=True), due="reading")
        request = self._facts.request
        hint = texts.question_hint if is_question(request) else texts.order_hint
        names_a_tool = any(self.route.favours(tool) for tool in self._facts.named_tools)
        due: Due = "answer"
        if is_remark(request) or is_mere_talk(self._facts, self.route):
            wants_an_answer = asks_for_knowledge(request) or asks_for_words(request) or is_question(request)
            hint = texts.question_hint if wants_an_answer else texts.remark_hint
            due = "talk"
        elif wants_a_deed(self._facts, self.route) and not names_a_tool:
            due = "refusal"
        elif is_question(request) and (needs_a_reading or self.route.is_surely_for_a_tool):
            due = "new_reading" if needs_a_reading else "reading"
        draft = self._write(Draft({"tool_choice": "none"}, hint), due=due)
        is_worth_a_try = draft.fault in ("babble", "needless_refusal") or (draft.is_faulty and self._facts.is_chat)
        if not is_worth_a_try or draft.shown:
            return draft
        # One refusal in the history brings on the next, and so does a list of tools, which mere talk has no use for.
        self.retire(draft)
        if due != "talk":
            return self._write(Draft({"tool_choice": "none"}, hint, is_alone=True), due=due)
        # With no system message, a template may put in its own, whose words on safety bring on refusals too.
        return self._write(Draft({"tool_choice": "none", "tools": ()}, is_alone=True), instruction=hint)

    def retire(self, draft: Draft) -> None:
        """Give up a draft. What the user has seen of it has passed the checks, and stays as a reply of its own."""
        if draft.is_faulty:
            assert draft.gate and draft.fault
            self._editor.note_check("reports", draft.fault, draft.gate.culprit)
        if draft.shown:
            self._editor.say(draft.shown, shown=draft.shown, in_outcome=False)
        draft.shown = ""
        draft.result = replace(draft.result, text="")

    def confidences(self, draft: Draft, odds: float | None = None, earlier: str = "") -> list[float | None]:
        """Those of the draft's calls, for a request that may have begun with an `earlier` message.

        `odds` stand in for the draft's own, which say nothing if it had to call.
        """
        certainty = draft.result.certainty
        if certainty is None:
            return [None] * len(draft.calls)
        signals = self.signals(draft, certainty.odds if odds is None else odds, earlier)
        return [each.confidence(self._setup.calibration.weights) for each in signals]

    def signals(self, draft: Draft, odds: float, earlier: str) -> list[Signals]:
        route = self.route
        if earlier:
            route = Route(f"{earlier} {self._facts.request}", self._messages, self.tools, self._facts.now)
        return [call.signals(odds, route, self._messages) for call in self._written(draft)]

    def _written(self, draft: Draft) -> list[WrittenCall]:
        calls = written_calls(replace(draft.result, tool_calls=draft.calls), self._setup.toolset.tools)
        if draft.name_chance is not None:
            calls = [replace(call, name_chance=draft.name_chance) for call in calls]
        return [replace(call, is_rival=draft.is_rival, is_misfit=bool(draft.result.error)) for call in calls]

    def _write_again(self, names: list[str], first: Draft, *, alone: bool) -> Draft:
        """The model has no choice but to call, so its odds for that are those of the `first` draft."""
        options: ChatOptions = {"tool_choice": names, "call_odds": -math.inf, "max_calls": self._calls_of_a_try()}
        draft = self._write(Draft(options, is_alone=alone), may_be_lost=True)
        if draft.result.certainty and first.result.certainty:
            certainty = replace(draft.result.certainty, odds=first.result.certainty.odds)
            draft.result = replace(draft.result, certainty=certainty)
        return draft

    def _write(self, draft: Draft, *, may_be_lost: bool = False, due: Due = "anything", instruction: str = "") -> Draft:
        settings = self._setup.settings
        draft.streamed = not settings.guards and not settings.rewrite and not may_be_lost
        if self._setup.checks.reports and self._setup.toolset.tools:
            draft.gate = ReportGate(self._facts, may_call=draft.options["tool_choice"] != "none", due=due)
        *earlier, last = self._open_exchange_alone(instruction) if draft.is_alone else self._messages
        self._services.generate([*earlier, replace(last, content=joined(last.content, draft.hint))], draft)
        self.stats.append(draft.result.stats)
        self._raise_if_broken(draft, may_be_lost or draft.options["tool_choice"] == "auto")
        if self._setup.checks.dates and self._setup.checks.arguments:
            self._spell_out_days(draft)
        if self._setup.checks.calls and self._setup.checks.arguments:
            self._settle_the_use(draft)
        if self._setup.checks.calls:
            self._drop_extras(draft)
        return draft

    def _open_exchange_alone(self, instruction: str) -> list[Message]:
        """The `instruction` is added to the system message."""
        text = joined(*(message.content for message in self._messages if message.role == "system"), instruction)
        system = [Message("system", text)] if text else []
        return [*system, *self._editor.now.history[-1].messages]

    def _calls_of_a_try(self) -> int:
        request = self._facts.request
        return _FIRST_CALLS if has_several_parts(request) or asks_to_repeat(request) else 1

    def _least_odds(self) -> float:
        """The odds from which the model must try a call. It always must if the words speak for one."""
        if self._editor.work.rounds:
            return -math.inf if any(self.route.favours(tool) for tool in awaited_tools(self._facts)) else math.inf
        if not self.route.is_idle:
            return -math.inf
        return math.inf if is_not_worth_a_push(self._facts, self.route) else self._setup.calibration.least_odds

    def _raise_if_broken(self, draft: Draft, may_be_lost: bool) -> None:
        result = draft.result
        stopped = self._services.is_stopped()
        if draft.is_faulty and not stopped:
            return
        if result.cut_off and draft.began_call and not stopped and draft.was_pushed and may_be_lost:
            self._editor.note_check("calls", "held_back", "a call without end")
            draft.is_lost = True
            return
        if (result.cut_off or stopped) and (draft.began_call or draft.calls or draft.is_faulty or not result.text):
            raise TurnFailed("stopped" if stopped else "cut_off")
        if result.error and not draft.calls:
            raise TurnFailed("model_error", result.error)
        draft.result = replace(result, cut_off=result.cut_off or stopped)

    def _spell_out_days(self, draft: Draft) -> None:
        """Give a call that was refused only for a date such as "Monday" the day that it stands for."""
        result = draft.result
        if isinstance(result.error, ToolArgumentsError) and len(result.rejected_calls) == 1:
            paths = [misfit.path for misfit in result.error.misfits]
            if call := with_days_spelled_out(result.rejected_calls[0], paths, self._facts):
                self._editor.note_check("dates", "worked_out", spell(call))
                draft.replace_call(call)

    def _settle_the_use(self, draft: Draft) -> None:
        """Have the one call of a tool that does several things do what the request spells out."""
        if len(draft.calls) != 1 or self._facts.own_calls or draft.calls[0].name not in self._setup.toolset.by_name:
            return
        (call,) = draft.calls
        tool = self._setup.toolset.by_name[call.name]
        meant = replace(call, arguments=as_meant(tool, call.arguments, self._facts.request))
        if meant != call and not find_problems(meant.arguments, tool.parameters):
            self._editor.note_check("arguments", "mended", spell(meant))
            draft.replace_call(meant)

    def _drop_extras(self, draft: Draft) -> None:
        calls = list(draft.result.tool_calls)
        kept = extras.without_strays(calls, self._facts)
        unique = extras.without_twins(kept, self._facts)
        for call in calls:
            if not any(call is other for other in unique):
                action = "twin_dropped" if any(call is other for other in kept) else "held_back"
                self._editor.note_check("calls", action, spell(call))
        draft.result = replace(draft.result, tool_calls=tuple(unique))
