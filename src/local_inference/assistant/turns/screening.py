"""Applies the checks of arguments to the calls of one reply."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from local_inference.assistant.checks import intent
from local_inference.assistant.checks.arguments import describe_missing, review_arguments
from local_inference.assistant.checks.calibration import Calibration
from local_inference.assistant.checks.confidence import WrittenCall, written_calls
from local_inference.assistant.checks.consent import is_refusal, read_answer
from local_inference.assistant.checks.facts import Facts
from local_inference.assistant.checks.lookups import lookups_for
from local_inference.assistant.checks.options import Checks
from local_inference.assistant.checks.results import is_qualified
from local_inference.assistant.checks.review import Review
from local_inference.assistant.checks.tool_kinds import changes
from local_inference.assistant.conversation.editor import ConversationEditor
from local_inference.assistant.conversation.snapshot import CallStep
from local_inference.assistant.language.plain_words import words
from local_inference.assistant.turns import suspicions
from local_inference.assistant.turns.accounts import account_of
from local_inference.assistant.turns.drafts import Draft
from local_inference.assistant.turns.extras import is_one_too_many, without_twins
from local_inference.assistant.turns.wording import spell, visible
from local_inference.chat.errors import ToolArgumentsError
from local_inference.chat.json_values import json_text
from local_inference.chat.messages import ToolCall
from local_inference.chat.tools import Tool


class WaitingCall(NamedTuple):
    """A call of `tool`, to be written again once its id is found.

    It is no surer then than its first `confidence`, and keeps the values that the user has `said`.
    """

    tool: str
    confidence: float | None
    said: dict[str, Any]


@dataclass
class Screened:
    """A reply whose `steps` may go ahead. The calls that are `lacking` a value or were `refused` by the user may not.

    Nor may its `twins`, which equal a step now that their values are mended, or those that are `unwanted` after a no.
    `confidence` is that of its first call, and `reviews` has one for each call. `lookups` are the tools that may
    find what is lacking. If the steps have such a lookup, the call that is `waiting` for its result follows.
    With the `hint`, the model may write a doubted call better. It will read `remembered` in place of a fixed text.
    """

    draft: Draft
    confidence: float | None = None
    reviews: list[Review] = field(default_factory=list)
    steps: list[CallStep] = field(default_factory=list)
    lacking: list[Review] = field(default_factory=list)
    refused: list[ToolCall] = field(default_factory=list)
    twins: list[ToolCall] = field(default_factory=list)
    unwanted: list[ToolCall] = field(default_factory=list)
    lookups: list[str] = field(default_factory=list)
    waiting: WaitingCall | None = None
    hint: str = ""
    remembered: str = ""

    @property
    def is_unmeant(self) -> bool:
        """Whether the message only speaks of the first call, and does not ask for it or put a value right."""
        return any(review.standing.is_unmeant and not review.unused for review in self.reviews[:1])

    def tool(self, facts: Facts) -> Tool:
        """That of the first call."""
        return facts.tool_of(self.draft.calls[0])


class CallScreen:
    def __init__(self, editor: ConversationEditor, facts: Facts, checks: Checks, calibration: Calibration) -> None:
        self._calibration = calibration
        self._editor = editor
        self._facts = facts
        self._checks = checks
        self._texts = editor.texts

    def sort(self, draft: Draft, confidences: list[float | None], *, trusts: bool = False) -> Screened:
        """Sort the draft's calls. Unless it `trusts` them, an unsure change waits for a yes. Nothing is recorded."""
        if self._checks.arguments and (call := self._call_with_made_up_misfits(draft)):
            draft.replace_call(call)
        screened = Screened(draft, next(iter(confidences), None))
        confidence_of = dict(zip((call.id for call in draft.calls), confidences, strict=False))
        if not draft.result.tool_calls:
            screened.steps = [CallStep(call, "model") for call in draft.calls]
        for written in written_calls(draft.result, self._facts.toolset.tools):
            call = written.call
            others = [other for other in draft.calls if other is not call]
            review = Review(call, written.values, others, self._facts)
            screened.reviews.append(review)
            if self._checks.arguments:
                review_arguments(review, self._editor.work.message)
            if review.unused:
                parameters = ", ".join(review.unset)
                screened.hint = self._texts.number_hint.format(number=review.unused, parameters=parameters)
            kept = replace(written, values=[value for value in written.values if value not in review.dropped])
            if self._was_refused(kept):
                screened.refused.append(call)
            elif review.missing:
                screened.lacking.append(review)
            elif self._has_become_a_twin(review, screened):
                screened.twins.append(review.call)
            else:
                confidence = confidence_of.get(call.id)
                doubts = self._doubts(kept, review, None if trusts else confidence, screened)
                if review.unused:
                    doubts += (self._texts.unused_number.format(number=visible(review.unused)),)
                screened.steps.append(CallStep(review.call, "model", confidence=confidence, doubts=doubts))
        if screened.refused and self._facts.only_declines and not self._facts.named_tools:
            screened.unwanted = [step.call for step in screened.steps] + [review.call for review in screened.lacking]
            screened.steps, screened.lacking = [], []
        for review in screened.lacking[:1]:
            screened.lookups = [tool.name for tool in lookups_for(review.missing, review.tool, self._facts)]
        return screened

    def record(self, screened: Screened) -> None:
        """Tell the user and the app what was changed or left undone. With no call left, that is the reply."""
        editor = self._editor
        sentences = []
        for review in screened.reviews:
            if any(step.call is review.call for step in screened.steps):
                self._record_amendments(review)
        for step in screened.steps:
            if step.doubts:
                check = "calls" if step.doubts[0] in (self._texts.unsure, self._texts.only_now) else "arguments"
                editor.note_check(check, "doubted", spell(step.call))
        for call in screened.twins:
            editor.note_check("calls", "twin_dropped", spell(call))
        for call in screened.unwanted:
            editor.note_check("calls", "held_back", spell(call))
        for call in screened.refused:
            editor.leave_out(CallStep(call, "model"), "declined", self._texts.result_declined)
            editor.note_check("answers", "not_asked_again", spell(call))
            sentences.append(self._texts.declined)
        for review in screened.lacking:
            tool = review.tool
            names = visible(", ".join(describe_missing(review, self._texts)))
            reason = self._texts.result_unsaid.format(parameters=names)
            editor.leave_out(CallStep(review.sound_call, "model"), "missing_value", reason)
            editor.note_check("arguments", "asked", spell(review.call))
            if any(value.kind == "id" for value in review.missing):
                sentences.append(self._texts.which_one)
            sentences.append(self._texts.missing_value.format(tool=" ".join(words(tool.name)), parameters=names))
        if screened.steps:
            for sentence in sentences:
                editor.remark(sentence)
        elif sentences:
            done = [
                account_of([item], self._texts)
                if is_qualified(item)
                else self._texts.ran_before.format(call=spell(item.call))
                for item in self._facts.deeds(self._facts.own_calls)
            ]
            text = " ".join(filter(None, [screened.draft.shown, *done, *dict.fromkeys(sentences)]))
            screened.draft.result = replace(screened.draft.result, text=text, tool_calls=())
            if screened.lacking and not done:
                # A model that reads our formula goes on to write it, in place of calls.
                names = ", ".join(describe_missing(screened.lacking[0], self._texts))
                screened.remembered = self._texts.asked_for.format(parameters=names)

    def _has_become_a_twin(self, review: Review, screened: Screened) -> bool:
        if not self._checks.calls:
            return False
        calls = [*(step.call for step in screened.steps), review.call]
        return len(without_twins(calls, self._facts)) < len(calls)

    def _call_with_made_up_misfits(self, draft: Draft) -> ToolCall | None:
        """The call, if it was refused only for values that are the model's own, and so to be asked for or mended."""
        error = draft.result.error
        if not isinstance(error, ToolArgumentsError) or not error.misfits or len(draft.calls) != 1:
            return None
        (call,) = draft.calls
        # A null is the model's word for a value that it does not have.
        required = self._facts.toolset.by_name[call.name].parameters.get("required", ())
        blanks = {misfit.path for misfit in error.misfits if misfit.wanted is None and misfit.path in required}
        call = replace(call, arguments={name: value for name, value in call.arguments.items() if name not in blanks})
        (written,) = written_calls(replace(draft.result, tool_calls=(call,)), self._facts.toolset.tools)
        review = Review(call, written.values, [], self._facts)
        review_arguments(review, self._editor.work.message)
        # A text may be the user's wish in other words, and then the rule is what they need to hear.
        unsaid = [value for value in review.missing if not isinstance(value.value, str) and not self._facts.numbers]
        settled = blanks | {value.name for value in (*unsaid, *review.mended)}
        return call if all(misfit.path in settled for misfit in error.misfits) else None

    def _record_amendments(self, review: Review) -> None:
        tool = review.tool
        for value in review.mended:
            self._editor.note_check("arguments", "mended", f"{tool.name}: {value.name}={json_text(value.value)}")
        for value in review.dropped:
            self._editor.note_check("arguments", "dropped", f"{tool.name}: {value.name}={json_text(value.value)}")
            # The user may have said it in words that we cannot read. Nobody misses today's date.
            if changes(tool) and value.value != self._facts.now.date().isoformat():
                self._editor.remark(self._texts.left_out.format(parameter=visible(value.name)))

    def _was_refused(self, written: WrittenCall) -> bool:
        """Whether the user has just said no to this tool, and has given nothing new for it."""
        facts = self._facts
        for item in facts.previous_calls if self._checks.answers else ():
            if item.status == "declined" and facts.is_call_of(facts.tool_of(written.call), item.call):
                answer = read_answer(facts.request, item.call, self._texts)
                is_no = answer == "no_and_more" or is_refusal(facts.request)
                return is_no and not intent.has_news(written.values, item.call, facts, in_prose=False)
        return False

    def _doubts(
        self, written: WrittenCall, review: Review, confidence: float | None, screened: Screened
    ) -> tuple[str, ...]:
        if not review.changes:
            return ()
        is_judged = self._checks.calls and not screened.draft.is_chosen
        reasons = [self._texts.only_now] if is_judged and review.standing.is_for_later else []
        if self._checks.arguments:
            doubts = suspicions.doubts_about_values(review, self._texts)
            screened.hint = doubts.hint or screened.hint
            reasons += doubts.reasons
        if reasons or not self._checks.calls:
            return tuple(reasons)
        if is_judged and review.standing.is_doubtful:
            return (self._texts.unsure,)
        calibration = self._calibration
        is_unprompted = suspicions.is_unprompted(written, screened.draft, self._facts, calibration)
        is_unsure = confidence is not None and suspicions.is_unsure(written, confidence, self._facts, calibration)
        return (self._texts.unsure,) if is_unprompted or is_unsure or is_one_too_many(review) else ()
