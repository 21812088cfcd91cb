"""Makes a reply in words true and whole: what the model left out is added, and what was stopped is replaced."""

from local_inference.assistant.checks import intent
from local_inference.assistant.checks.deeds import denies
from local_inference.assistant.checks.facts import Facts
from local_inference.assistant.checks.moods import (
    asks_for_abilities,
    is_question,
    ordered_verbs,
    orders_a_deed,
    parts_of,
)
from local_inference.assistant.checks.options import Checks
from local_inference.assistant.checks.pairs import left_of_a_pair
from local_inference.assistant.checks.recaps import calls_asked_about, calls_in_question
from local_inference.assistant.checks.results import has_failed
from local_inference.assistant.checks.routing import Part
from local_inference.assistant.checks.talk import is_only_a_remark
from local_inference.assistant.checks.tool_kinds import is_a_reading_verb
from local_inference.assistant.conversation.editor import ConversationEditor
from local_inference.assistant.conversation.items import CallItem
from local_inference.assistant.turns.accounts import (
    abilities_if_untold,
    account_of,
    is_untold,
    results_of,
)
from local_inference.assistant.turns.drafter import Drafter
from local_inference.assistant.turns.drafts import Draft
from local_inference.assistant.turns.screening import Screened
from local_inference.assistant.turns.wording import spell, visible
from local_inference.chat.result import ChatResult


class Answerer:
    def __init__(self, editor: ConversationEditor, facts: Facts, drafter: Drafter, checks: Checks) -> None:
        self._editor = editor
        self._facts = facts
        self._drafter = drafter
        self._checks = checks
        self._texts = editor.texts

    def answer(self, draft: Draft) -> Screened:
        """The draft, and what it fails to tell. A faulty one gives way to our own words."""
        own_calls = self._facts.own_calls
        if draft.is_faulty:
            self._drafter.retire(draft)
            if asks_for_abilities(self._facts.request) and not own_calls:
                return _fixed(abilities_if_untold(self._drafter.tools, "", self._texts))
            if not own_calls and self._waits_for_no_answer():
                return self.pass_over()
            return self.account()
        done = self._facts.deeds(own_calls)
        if draft.gate and done and any(item.status != "skipped" and has_failed(item) for item in own_calls):
            # A model that tells of a failure tends to forget what did go through.
            self._editor.remark(account_of(done, self._texts))
        for item in [*self._passed_readings(), *own_calls[-1:]] if draft.gate else ():
            if is_untold(item, draft.result.text, self._facts):
                self._editor.note_check("reports", "result_added", spell(item.call))
                self._editor.remark(account_of([item], self._texts))
        if draft.gate and not denies(draft.result.text):
            self._tell_of_open_parts()
        if draft.gate and asks_for_abilities(self._facts.request):
            self._editor.remark(abilities_if_untold(self._drafter.tools, draft.result.text, self._texts))
        return Screened(draft)

    def _waits_for_no_answer(self) -> bool:
        facts = self._facts
        return facts.only_declines or (self._checks.calls and is_only_a_remark(facts, self._drafter.route))

    def _passed_readings(self) -> list[CallItem]:
        """Those that a question's words speak for, from which the model has gone on to another tool."""
        facts = self._facts
        if not is_question(facts.request):
            return []
        earlier = [item for item in facts.own_calls if item.call.name != facts.own_calls[-1].call.name]
        shown = [tool.name for tool in self._drafter.tools]
        read = [item for item in earlier if item.call.name in shown and not (has_failed(item) or facts.deeds([item]))]
        return [item for item in read if self._drafter.route.favours(facts.toolset.by_name[item.call.name])]

    def _tell_of_open_parts(self) -> None:
        """After one deed, or a mere reading, the user would take all that they ordered to be done."""
        if self._has_only_read_for_an_order():
            self._editor.note_check("reports", "part_left", self._facts.request)
            self._editor.remark(self._texts.only_read)
        for name in left_of_a_pair(self._facts) if self._checks.calls else ():
            self._tell_as_left(name)
        for part in self.open_parts() if self._facts.deeds(self._facts.own_calls) else ():
            if orders_a_deed(part.text):
                self._tell_as_left(part.text)

    def _tell_as_left(self, order: str) -> None:
        self._editor.note_check("reports", "part_left", order)
        self._editor.remark(self._texts.part_left.format(part=visible(order.strip(" .!?"))))

    def account(self) -> Screened:
        """The deeds, the failures and the last round. A lookup on the way to them is of no interest."""
        self._tell_of_open_parts()
        calls = self._facts.own_calls
        last_round = self._editor.rounds()[-1] if calls else []
        wanted = [*self._passed_readings(), *last_round]
        told = [item for item in calls if item in wanted or has_failed(item) or self._facts.deeds([item])]
        return self._tell_of(told or calls_in_question(self._facts))

    def _tell_of(self, calls: list[CallItem]) -> Screened:
        # A model that reads our spelling of calls goes on to write calls that way.
        return _fixed(account_of(calls, self._texts), remembered=results_of(calls, self._texts))

    def pass_over(self) -> Screened:
        """For a remark that has the words of a change. A model would go along with it, or say that it cannot."""
        return _fixed(self._texts.declined if self._facts.only_declines else self._texts.no_request)

    def recap(self) -> Screened | None:
        """The answer to a question about the assistant's own deeds, if the request is one."""
        calls = calls_asked_about(self._facts) if self._checks.reports else []
        if not calls:
            return None
        self._editor.note_check("reports", "recapped", ", ".join(spell(item.call) for item in calls))
        return self._tell_of(calls)

    def _has_only_read_for_an_order(self) -> bool:
        """Whether a deed was ordered, and all the calls were readings."""
        facts = self._facts
        calls = facts.own_calls
        if not calls or any(map(has_failed, calls)) or not orders_a_deed(facts.request):
            return False
        asks_too = any(map(is_question, facts.request.split(", ")))
        if asks_too or any(map(is_a_reading_verb, ordered_verbs(facts.request))):
            return False
        return all(item.call.name in facts.toolset.by_name and not facts.is_change(item.call) for item in calls)

    def open_parts(self) -> list[Part]:
        """Those of the request that no call has taken up, once some call has run."""
        if not self._checks.calls or not self._facts.own_calls or any(map(has_failed, self._facts.own_calls)):
            return []
        if not parts_of(self._facts.request):
            return []
        calls = [item.call for item in (*self._facts.own_calls, *self._editor.calls.values())]
        return [part for part in self._drafter.route.parts() if intent.is_passed_over(part, calls)]


def _fixed(text: str, remembered: str = "") -> Screened:
    return Screened(Draft(result=ChatResult(text=text)), remembered=remembered)
