"""Gets the model's next reply, and has it written again or replaced where a check stops it."""

from dataclasses import replace
from datetime import datetime

from local_inference.assistant.checks import intent
from local_inference.assistant.checks.attribution import ReadRecords
from local_inference.assistant.checks.confidence import written_calls
from local_inference.assistant.checks.consent import read_answer
from local_inference.assistant.checks.facts import Facts
from local_inference.assistant.checks.moods import (
    asks_for_knowledge,
    asks_for_words,
    is_order,
    is_question,
    is_remark,
)
from local_inference.assistant.checks.results import has_failed, has_found_nothing
from local_inference.assistant.checks.rewrites import said_values, wider_search
from local_inference.assistant.checks.talk import is_surely_chat
from local_inference.assistant.checks.tool_kinds import changes
from local_inference.assistant.conversation.editor import ConversationEditor
from local_inference.assistant.conversation.snapshot import CallStep
from local_inference.assistant.turns.answers import Answerer
from local_inference.assistant.turns.doubts import same_call
from local_inference.assistant.turns.drafter import Drafter, TurnSetup
from local_inference.assistant.turns.drafts import Draft
from local_inference.assistant.turns.screening import CallScreen, Screened, WaitingCall
from local_inference.assistant.turns.second_opinion import SecondOpinion
from local_inference.assistant.turns.services import TurnServices
from local_inference.assistant.turns.thresholds import (
    NEEDED,
    NEEDED_AFTER_A_CLAIM,
    NEEDED_FOR_A_FACT,
    needed_confidence,
)
from local_inference.assistant.turns.wording import spell
from local_inference.chat.json_values import json_text
from local_inference.chat.messages import Message, ToolCall
from local_inference.chat.options import ToolChoice
from local_inference.chat.result import ChatResult
from local_inference.chat.values.numerals import read_amount

_NEEDED_FOR_A_PART = 0.5
_OUT_OF_THE_QUESTION = 0.05


class Author:
    """Writes the one reply that follows `messages`."""

    def __init__(
        self, editor: ConversationEditor, services: TurnServices, setup: TurnSetup, messages: list[Message]
    ) -> None:
        self._editor = editor
        self._setup = setup
        self._texts = setup.settings.texts
        sees = services.model_info().capabilities.images
        self._facts = Facts(editor.work.said, datetime.now(), editor.now, setup.toolset, setup.settings.system, sees)
        self._screen = CallScreen(editor, self._facts, setup.checks, setup.calibration)
        self.drafter = Drafter(editor, services, setup, messages, self._facts)
        self._answerer = Answerer(editor, self._facts, self.drafter, setup.checks)

    def write(self, choice: ToolChoice, waiting: WaitingCall | None = None) -> Screened:
        """A reply with calls that may go ahead, or else with a text. A call may be `waiting` for the last round."""
        if choice == "none" or not self.drafter.tools:
            return self._answerer.answer(self.drafter.write("none"))
        if self._has_run_a_later_deed():
            # The model would say that it has scheduled it.
            return self._answerer.account()
        if choice != "auto":
            return self._go_ahead(self._sort_forced(replace(self.drafter.write(choice), is_chosen=True)))
        if recapped := self._answerer.recap():
            return recapped
        if due := self._write_waiting(waiting) or self._widen() or self._write_sequel() or self._write_next_part():
            return due
        # A model that was not measured may know better than the words.
        is_judged = self._setup.checks.calls and self._setup.calibration.is_measured and not self._facts.own_calls
        if is_judged and is_surely_chat(self._facts, self.drafter.route):
            return self._answerer.answer(self.drafter.write_in_words())
        draft = self.drafter.write("auto")
        if draft.is_lost:
            self.drafter.retire(draft)
            return self._answerer.answer(self.drafter.write_in_words())
        if draft.calls:
            screened = self._best_of(draft)
            return self._if_fitting(screened, NEEDED) or self._answer_without(screened)
        if draft.fault in ("babble", "needless_refusal") and not self._facts.own_calls:
            self.drafter.retire(draft)
            return self._answerer.answer(self.drafter.write_in_words())
        if draft.fault == "false_reading" and (hint := self._hint_at_the_record()):
            self.drafter.retire(draft)
            return self._answerer.answer(self.drafter.write("none", hint))
        tells_of_a_call = draft.fault not in (None, "babble", "beside_the_point", "hidden_failure")
        if tells_of_a_call and not any(map(has_failed, self._facts.own_calls)):
            return self._call_instead(draft)
        return self._answerer.answer(draft)

    def _has_run_a_later_deed(self) -> bool:
        """Whether the user has agreed to have done now what they had asked for at another time."""
        facts = self._facts
        asked = [step for step in self._editor.work.asked if self._texts.only_now in step.doubts]
        return any(same_call(step.call, item.call) for step in asked for item in facts.deeds(facts.own_calls[-1:]))

    def _hint_at_the_record(self) -> str:
        """For a question that names one record of the list that was read."""
        facts = self._facts
        named = ReadRecords(facts).named_in(facts.request)
        if len(named) != 1 or not is_question(facts.request) or not facts.is_weighed:
            return ""
        return self._texts.record_hint.format(item=json_text(named[0]))

    def _write_waiting(self, waiting: WaitingCall | None) -> Screened | None:
        """The call whose id has just been looked up, unless nothing was found."""
        if waiting is None:
            return None
        last_round = self._editor.rounds()[-1]
        lookups = [item for item in last_round if not self._facts.is_change(item.call)]
        if all(map(has_found_nothing, lookups or last_round)):
            return None
        draft = self.drafter.rewrite(waiting.tool, waiting.said)
        return self._go_ahead(self._screen.sort(draft, [waiting.confidence] * len(draft.calls)))

    def _widen(self) -> Screened | None:
        """The last search again, if a filter of the model's own may have hidden what the user asked for."""
        facts = self._facts
        has_a_round = self._editor.work.rounds < self._setup.settings.max_rounds
        if not (self._setup.checks.arguments and facts.is_weighed and has_a_round):
            return None
        last = facts.own_calls[-1]
        if (call := wider_search(last, facts)) is None:
            return None
        self._editor.note_check("arguments", "widened", spell(call))
        draft = Draft(result=ChatResult(tool_calls=(call,)))
        return Screened(draft, last.confidence, steps=[CallStep(call, "model", confidence=last.confidence)])

    def _write_sequel(self) -> Screened | None:
        """The call that the conversation is in the middle of, if the model's try at it has something of the message."""
        facts = self._facts
        sequel = intent.find_sequel(facts) if self._setup.checks.calls and not self._editor.work.rounds else None
        if sequel is None or sequel.tool not in (tool.name for tool in self.drafter.tools):
            return None
        amends = sequel.earlier.status == "declined"
        if sequel.earlier.code == "missing_value" and self._is_for_another_tool(sequel):
            return None
        draft = self.drafter.write([sequel.tool], self._texts.amend_hint if amends else "")
        values = [value for call in written_calls(draft.result, self.drafter.tools) for value in call.values]
        in_prose = amends or intent.awaits_a_text(sequel, facts)
        is_a_number = not amends and read_amount(facts.request) is not None
        if draft.result.error or is_a_number or intent.has_news(values, sequel.earlier.call, facts, in_prose=in_prose):
            if sequel.earlier.code == "missing_value" and len(draft.result.tool_calls) == 1:
                whole = intent.completed(draft.calls[0], values, sequel.earlier.call, facts)
                draft.replace_call(whole)
            confidences = self.drafter.confidences(draft, self._setup.calibration.usual_odds, facts.previous_request)
            screened = self._screen.sort(draft, confidences, trusts=sequel.earlier.code != "missing_value")
            screened.steps = [replace(step, asks=amends) for step in screened.steps]
            return self._go_ahead(screened)
        if amends and read_answer(facts.request, sequel.earlier.call, self._texts) == "yes_and_more":
            self._editor.note_check("answers", "not_amended", facts.request)
            as_before = ToolCall(sequel.tool, sequel.earlier.call.arguments)
            draft.result = replace(draft.result, tool_calls=(as_before,))
            screened = self._sort_forced(draft)
            screened.steps = [replace(step, doubts=(self._texts.not_amended,)) for step in screened.steps]
            return self._go_ahead(screened)
        self.drafter.retire(draft)
        return None

    def _is_for_another_tool(self, sequel: intent.Sequel) -> bool:
        """Whether the message is no answer to the question about a tool's values, but an order for some other."""
        facts = self._facts
        route = self.drafter.route
        if not (is_order(facts.request) or is_question(facts.request)) or intent.awaits_a_text(sequel, facts):
            return False
        return route.is_surely_for_a_tool and route.chance_of(facts.toolset.by_name[sequel.tool]) < _OUT_OF_THE_QUESTION

    def _write_next_part(self) -> Screened | None:
        """The call for a part of the request that the calls so far have passed over. Small models do only the first."""
        for part in self._answerer.open_parts() if self._facts.is_weighed else ():
            if part.chance >= _NEEDED_FOR_A_PART:
                draft = self.drafter.write_part(part)
                if draft.is_lost or not draft.calls:
                    return None
                confidences = self.drafter.confidences(draft, self._setup.calibration.usual_odds)
                return self._if_fitting(self._screen.sort(draft, confidences), NEEDED)
        return None

    def _best_of(self, draft: Draft, odds: float | None = None) -> Screened:
        screened = self._screen.sort(draft, self.drafter.confidences(draft, odds))
        if not self._setup.checks.calls:
            return screened
        is_measured = self._setup.calibration.is_measured
        opinion = SecondOpinion(self._editor, self._facts, self.drafter, self._screen, is_measured=is_measured)
        return opinion.best(screened)

    def _if_fitting(self, screened: Screened, needed: float) -> Screened | None:
        """The calls, if the model is sure enough of the first."""
        confidence = screened.confidence
        is_judged = self._setup.checks.calls and confidence is not None and not screened.refused
        if not is_judged or self._is_sure_enough(screened, needed):
            return self._go_ahead(screened)
        first = spell(screened.draft.calls[0])
        self._editor.note_check("calls", "held_back", f"{first}, with a confidence of {confidence:.2f}")
        self.drafter.retire(screened.draft)
        return None

    def _is_sure_enough(self, screened: Screened, usual: float) -> bool:
        return (screened.confidence or 0) >= needed_confidence(screened, self._facts, usual)

    def _sort_forced(self, draft: Draft) -> Screened:
        confidences = self.drafter.confidences(draft, self._setup.calibration.usual_odds)
        return self._screen.sort(draft, confidences, trusts=True)

    def _sort_again(self, draft: Draft, first: Screened) -> Screened:
        """A call that the model had to write again is no surer than it was at `first`."""
        return self._screen.sort(draft, [first.confidence] * len(draft.calls), trusts=draft.is_chosen)

    def _go_ahead(self, screened: Screened) -> Screened:
        """The calls go ahead, or what they lack is looked up, or the user is asked for it."""
        if screened.draft.is_capped and screened.steps:
            whole = self.drafter.write_whole(screened.draft)
            screened = self._sort_again(whole, screened)
        screened = self._write_with_hint(screened) or self._look_up(screened) or screened
        self._screen.record(screened)
        return screened

    def _write_with_hint(self, screened: Screened) -> Screened | None:
        """The call again, written with a hint at what it has missed, if that settles the doubt."""
        names = list({call.name for call in screened.draft.calls})
        if not screened.hint or len(names) > 1:
            return None
        self.drafter.retire(screened.draft)
        said = said_values(screened.reviews[0]) if len(screened.reviews) == 1 else {}
        draft = replace(self.drafter.rewrite(names[0], said, screened.hint), is_chosen=screened.draft.is_chosen)
        again = self._sort_again(draft, screened)
        doubts = {doubt for step in again.steps for doubt in step.doubts} - {self._texts.unsure}
        if not again.steps or again.draft.result.error or doubts:
            return None
        self._editor.note_check("arguments", "pointed", screened.hint)
        return again

    def _look_up(self, screened: Screened) -> Screened | None:
        offered = [tool.name for tool in self.drafter.tools if tool.name in screened.lookups]
        if not offered or self._editor.work.rounds + 1 >= self._setup.settings.max_rounds:
            return None
        self.drafter.retire(screened.draft)
        lacking = screened.lacking[0]
        said = said_values(lacking)
        lookup = self._sort_forced(self.drafter.write_lookup(offered, said, len(screened.lacking)))
        if not lookup.steps or lookup.draft.result.error:
            return None
        self._editor.note_check("arguments", "looked_up", spell(lookup.steps[0].call))
        tool = lacking.tool
        lookup.steps = [*screened.steps, *lookup.steps]
        lookup.reviews += screened.reviews
        lookup.lacking += [review for review in screened.lacking if screened.steps and review.tool.name != tool.name]
        # What a question needs is what was looked up, and not the change that the model had in mind.
        is_answered = is_question(self._facts.request) and changes(tool)
        if not is_answered and any(value.kind in ("id", "address", "name") for value in lacking.missing):
            lookup.waiting = WaitingCall(tool.name, screened.confidence, said)
        return lookup

    def _call_instead(self, draft: Draft) -> Screened:
        """The model told of a call that it did not make, so it must make one, if one fits."""
        self.drafter.retire(draft)
        # Its words show that a call was due, whatever its odds for one were.
        usual = self._setup.calibration.usual_odds
        odds = (draft.result.certainty.odds + usual) / 2 if draft.result.certainty else None
        forced = self.drafter.write("required")
        own_calls = self._facts.own_calls
        is_new = forced.calls and not any(same_call(forced.calls[0], item.call) for item in own_calls)
        if is_new and (screened := self._if_fitting(self._best_of(forced, odds), NEEDED_AFTER_A_CLAIM)):
            return screened
        return self._answerer.account() if own_calls else self._answerer.answer(self.drafter.write_in_words())

    def _answer_without(self, held_back: Screened) -> Screened:
        """The answer in words. If the model cannot give a true one without its call, that gets a second chance."""
        facts = self._facts
        wants_words = "?" in facts.request or is_question(facts.request) or asks_for_words(facts.request)
        had_its_words = held_back.is_unmeant and (held_back.confidence or 0) >= NEEDED
        # A model would chat along with "she is starting on it now", as if the app had taken note.
        may_be_news = is_remark(facts.request) and self.drafter.route.is_surely_for_a_tool
        is_passed_over = had_its_words or (may_be_news and changes(held_back.tool(facts)))
        if is_passed_over and not (facts.own_calls or wants_words):
            return self._answerer.pass_over()
        is_a_reading = not changes(held_back.tool(facts)) and not asks_for_knowledge(facts.request)
        may_answer = is_a_reading and is_question(facts.request) and self.drafter.route.has_many_tools
        needs_a_reading = may_answer and self._is_sure_enough(held_back, NEEDED_FOR_A_FACT)
        draft = self.drafter.write_in_words(needs_a_reading=needs_a_reading)
        has_made_up = draft.fault not in (None, "babble", "going_along", "needless_refusal")
        if not has_made_up or not (needs_a_reading or self._is_sure_enough(held_back, NEEDED_AFTER_A_CLAIM)):
            return self._answerer.answer(draft)
        self.drafter.retire(draft)
        return self._go_ahead(held_back)
