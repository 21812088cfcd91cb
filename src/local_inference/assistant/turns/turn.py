"""One turn, from the request that starts it to its outcome."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from local_inference.assistant.checks.consent import read_answer
from local_inference.assistant.checks.facts import Facts
from local_inference.assistant.checks.intent import confirms_with_a_reason
from local_inference.assistant.checks.tool_kinds import verbs_of
from local_inference.assistant.conversation import call_steps, loose_ends
from local_inference.assistant.conversation.editor import ConversationEditor
from local_inference.assistant.conversation.events import Failure, Outcome, Rejection, TurnFailed
from local_inference.assistant.conversation.items import Action, Question
from local_inference.assistant.conversation.redo import Edit, Regenerate, Retake, retake_for
from local_inference.assistant.conversation.shortening import joined
from local_inference.assistant.conversation.snapshot import CallStep
from local_inference.assistant.tools.results import ToolResult
from local_inference.assistant.turns.binding import Unfit, bind
from local_inference.assistant.turns.calls import CallHandler, SettledCall
from local_inference.assistant.turns.doubts import same_call
from local_inference.assistant.turns.drafter import TurnSetup
from local_inference.assistant.turns.model_step import ModelStep
from local_inference.assistant.turns.opening import ExchangeOpener
from local_inference.assistant.turns.replies import ReplyKeeper
from local_inference.assistant.turns.seeing import ImagePolicy
from local_inference.assistant.turns.services import TurnServices
from local_inference.assistant.turns.window import ContextWindow
from local_inference.assistant.turns.wording import spell
from local_inference.chat.messages import ToolCall
from local_inference.chat.options import ToolChoice
from local_inference.chat.result import ChatResult
from local_inference.core.errors import LocalInferenceError
from local_inference.core.image import Image


@dataclass(frozen=True)
class TypedMessage:
    """What the user wrote. It may answer the question that was open when it was sent."""

    text: str
    question_id: str | None
    tool_choice: ToolChoice = "auto"
    images: tuple[Image, ...] = ()


@dataclass(frozen=True)
class HostCall:
    """A call from the app's own screens. It needs no model, and leaves an open question open."""

    call: ToolCall
    confirmed: bool


TurnRequest = TypedMessage | Action | HostCall | Edit | Regenerate


class Turn:
    """Decides what happens next, and writes what came of it in the conversation."""

    def __init__(
        self, editor: ConversationEditor, services: TurnServices, setup: TurnSetup, window: ContextWindow
    ) -> None:
        self._editor = editor
        self._services = services
        self._settings = setup.settings
        self._toolset = setup.toolset
        self._checks = setup.checks
        self._window = window
        self._texts = setup.settings.texts
        self._calls = CallHandler(editor, services, setup)
        self._replies = ReplyKeeper(editor, services, setup, self._calls)
        self._opener = ExchangeOpener(editor, services, setup, window, self._replies)
        self._model_step = ModelStep(editor, services, setup, window, self._calls, self._replies)
        self._images = ImagePolicy(editor, services, window)
        self._host_value: object = None

    def play(self, request: TurnRequest) -> Outcome:
        """Take the turn, which ends with a reply, a question or a failure, and save the conversation."""
        failure = None
        try:
            if rejection := self._begin(request):
                return Outcome(self._images.refusal() if rejection == "cannot_see" else "", rejected=rejection)
            self._proceed()
        except TurnFailed as failed:
            failure = self._fail(failed, request)
        except BaseException as error:
            self._fail(TurnFailed("model_error" if isinstance(error, Exception) else "stopped"), request)
            raise
        if not isinstance(request, HostCall) and not self._editor.now.work:
            self._prepare_next_turn()
        try:
            self._services.save()
        except TurnFailed as failed:
            failure = failure or self._editor.report(failed)
        return Outcome(
            reply="\n\n".join(self._editor.said) or (failure.message if failure else ""),
            calls=tuple(self._editor.calls.values()),
            question=self._editor.now.question,
            offer=self._editor.now.offer,
            screen=self._editor.now.screen,
            error=failure,
            stats=tuple(self._model_step.stats),
            value=self._host_value,
            checks=tuple(self._editor.check_notes),
        )

    def _proceed(self) -> None:
        """Work on the open exchange until it is closed, or waits for the user's answer."""
        while (work := self._editor.now.work) and not self._editor.now.question:
            if self._services.is_stopped():
                raise TurnFailed("stopped")
            if work.steps:
                self._replies.take_result(self._calls.attempt(work.steps[0]))
            elif leading := [held for held in work.held if held.reply.follow_up]:
                self._replies.follow_up(leading)
            elif work.needs_answer:
                self._images.before_reply()
                self._model_step.take()
            else:
                self._replies.finish(ChatResult(), "")

    def _begin(self, request: TurnRequest) -> Rejection | None:
        match request:
            case TypedMessage(text, question_id, tool_choice, images):
                if self._images.refuses(images):
                    return "cannot_see"
                self._model_step.choice = tool_choice
                self._hear(text, question_id, images)
            case Action(question_id, yes):
                if not self._is_open(question_id):
                    return "stale"
                self._answer(self._texts.yes if yes else self._texts.no, yes)
            case HostCall(call, confirmed):
                step = CallStep(call, "host")
                if not confirmed and self._calls.would_ask(step):
                    return "unconfirmed"
                self._run_for_host(step)
            case Edit() | Regenerate():
                if not (retake := retake_for(request, self._editor.now)):
                    return "too_late"
                if self._images.refuses(retake.images):
                    return "cannot_see"
                self._take_again(retake)
        return None

    def _take_again(self, retake: Retake) -> None:
        self._editor.go_back(retake.snapshot)
        self._model_step.choice = "auto" if retake.may_call else "none"
        if retake.message is not None:
            self._hear(retake.message, None, retake.images)
            self._editor.update_work(asks_first=retake.asks_first)
        else:
            self._editor.set_context(retake.context)
            self._editor.update_work(rounds=self._settings.max_rounds + 1)

    def _hear(self, text: str, question_id: str | None, images: tuple[Image, ...]) -> None:
        # An image may change what a yes is meant for, as "yes, but..." does.
        yes = self._answer_in(text) if self._is_open(question_id) and not images else None
        if yes is None:
            loose_ends.decline_all(self._editor)
            self._editor.add_editable_message(text, images, may_call=self._model_step.choice != "none")
            self._images.require(images)
            self._opener.open_for_model(text, self._model_step.choice, images=images)
        else:
            if self._model_step.choice != "none":  # The call that the answer is about stands for the chosen one.
                self._model_step.choice = "auto"
            self._answer(text, yes)

    def _answer_in(self, text: str) -> bool | None:
        """True or False if the message is a yes or a no to the open question, and nothing more."""
        plain = self._texts.answer_in(text)
        waiting = self._editor.now.question or self._editor.now.offer
        if plain is not None or not (self._checks.answers and waiting):
            return plain
        request = self._editor.now.work.said if self._editor.now.work else ""
        tool = self._toolset.by_name.get(waiting.call.name)
        verbs = " ".join(verbs_of(tool.description)) if tool else ""
        answer = read_answer(text, waiting.call, self._texts, f"{request} {waiting.text} {verbs}")
        facts = Facts(text, datetime.now(), self._editor.now, self._toolset, self._settings.system)
        if answer != "no" and confirms_with_a_reason(waiting.call, facts):
            answer = "yes"
        if answer not in ("yes", "no"):
            return None
        self._editor.note_check("answers", answer, text)
        return answer == "yes"

    def _run_for_host(self, step: CallStep) -> None:
        self._editor.bar_going_back()
        try:
            settled = self._calls.attempt(step, confirmed=True)
            self._host_value = settled and settled.result.value
        finally:
            for item in self._editor.calls.values():
                if item.status not in ("skipped", "running"):
                    result = joined(item.result, self._texts.image_hidden) if item.images else item.result
                    self._editor.note_for_model(self._texts.host_call.format(call=spell(item.call), result=result))

    def _is_open(self, question_id: str | None) -> bool:
        waiting = self._editor.now.question or self._editor.now.offer
        return waiting is not None and waiting.id == question_id

    def _answer(self, text: str, yes: bool) -> None:
        self._editor.add_user_message(text)
        if offer := self._editor.now.offer:
            self._answer_offer(offer, text, yes)
        elif question := self._editor.now.question:
            self._answer_question(question, yes)

    def _answer_question(self, question: Question, yes: bool) -> None:
        step = self._editor.work.steps[0]
        if yes:
            settled = self._calls.attempt(step, confirmed=True, claim=question.id)
            assert settled
        else:
            declined = call_steps.decline(self._editor, step)
            settled = SettledCall(declined, ToolResult.error("declined", self._texts.result_declined))
        # Twins among parallel calls are meant, and each gets its question.
        if not any(same_call(other.call, step.call) for other in self._editor.work.steps):
            self._editor.update_work(asked=(*self._editor.work.asked, step))
        fixed = {"declined": self._texts.declined, "list_changed": self._texts.list_changed}
        unrun = settled.item.status in ("declined", "skipped")
        self._replies.take_result(settled, fixed.get(settled.item.code or "", "") if unrun else "")

    def _answer_offer(self, offer: Question, text: str, yes: bool) -> None:
        self._editor.set_offer(None)
        if not yes:
            self._opener.open_exchange(text)
            self._replies.finish(ChatResult(), self._texts.declined)
            return
        step = CallStep(offer.call, "offer", offer.picks)
        try:
            bind(step, self._editor, self._toolset)
        except Unfit as unfit:
            self._opener.open_for_model(
                text, "auto", self._texts.result_skipped.format(code=unfit.code, message=unfit.message)
            )
            return
        self._opener.open_exchange(text)
        self._replies.queue([step])
        self._replies.take_result(self._calls.attempt(step, claim=offer.id))

    def _fail(self, failed: TurnFailed, request: TurnRequest) -> Failure:
        loose_ends.abandon_host_call(self._editor)
        if not isinstance(request, HostCall):
            loose_ends.abandon_exchange(self._editor, failed.message_in(self._texts))
        return self._editor.report(failed)

    def _prepare_next_turn(self) -> None:
        """Trim the history now, and let the engine read the next prompt's start while the user reads the reply."""
        with suppress(TurnFailed, LocalInferenceError):
            self._editor.set_history(self._window.limit(self._editor.now.history))
            self._editor.set_fitted_history(self._window.trim(self._editor.now.history))
            if self._editor.now.history:
                self._services.anticipate(self._window.messages(self._editor.now.history))
