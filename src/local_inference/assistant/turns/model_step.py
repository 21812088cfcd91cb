"""The model's part of a turn: its reply closes the exchange, or its calls become the next round."""

from collections.abc import Sequence
from dataclasses import replace

from local_inference.assistant.conversation.editor import ConversationEditor
from local_inference.assistant.conversation.events import TurnFailed
from local_inference.assistant.conversation.shortening import joined
from local_inference.assistant.conversation.snapshot import CallStep
from local_inference.assistant.settings import Evidence
from local_inference.assistant.turns.author import Author
from local_inference.assistant.turns.binding import misfits_of
from local_inference.assistant.turns.calls import CallHandler
from local_inference.assistant.turns.doubts import repeats, skip_repeat
from local_inference.assistant.turns.drafter import TurnSetup
from local_inference.assistant.turns.recall import recalled_text
from local_inference.assistant.turns.replies import ReplyKeeper
from local_inference.assistant.turns.screening import Screened, WaitingCall
from local_inference.assistant.turns.services import TurnServices
from local_inference.assistant.turns.window import ContextWindow
from local_inference.assistant.turns.wording import spell
from local_inference.chat.errors import Misfit, ToolArgumentsError
from local_inference.chat.messages import Message
from local_inference.chat.options import ToolChoice
from local_inference.chat.result import ChatResult
from local_inference.core.result import Stats


class ModelStep:
    """`choice` is the tool choice for the next reply, and `stats` has an entry for each of the model's drafts."""

    def __init__(
        self,
        editor: ConversationEditor,
        services: TurnServices,
        setup: TurnSetup,
        window: ContextWindow,
        calls: CallHandler,
        replies: ReplyKeeper,
    ) -> None:
        self.choice: ToolChoice = "auto"
        self.stats: list[Stats] = []
        self._waiting: WaitingCall | None = None
        self._editor = editor
        self._services = services
        self._setup = setup
        self._settings = setup.settings
        self._toolset = setup.toolset
        self._texts = setup.settings.texts
        self._window = window
        self._calls = calls
        self._replies = replies

    def take(self) -> None:
        """Have the model write. Its answer closes the exchange, and its calls become the next round."""
        self._fit_history()
        messages = self._window.messages(self._editor.now.history)
        author = Author(self._editor, self._services, self._setup, messages)
        try:
            written = self._write(author)
        finally:
            self.stats += author.drafter.stats
        self._waiting = written.waiting
        if self.choice != "none":
            self.choice = "auto"
        result = written.draft.result
        if result.stats.prompt_tokens and not written.draft.is_alone:
            self._window.remember_length(messages, result.stats.prompt_tokens)
        remembered, text = self._check_answer(result.text, messages)
        if written.remembered and remembered == result.text:
            remembered = written.remembered
        result = replace(result, text=remembered)
        if written.steps:
            self._take_calls(result, written.steps, text, written.draft.shown)
            return
        for name in self._editor.tools_read_in_part():
            self._editor.remark(self._texts.read_in_part.format(tool=name))
        self._replies.finish(result, text, written.draft.shown)
        if result.cut_off:
            raise TurnFailed("stopped" if self._services.is_stopped() else "cut_off")

    def _write(self, author: Author) -> Screened:
        # After the last round it may still write calls, so that the user can hear what was left undone.
        if self._editor.work.rounds > self._settings.max_rounds:
            return author.write("none")
        return author.write(self.choice, self._waiting)

    def _fit_history(self) -> None:
        """Fit the history to the context, and put the list items that the message may mean beside it."""
        editor = self._editor
        editor.set_fitted_history(self._window.fit(editor.now.history))
        for listing in editor.now.lists:
            if self._toolset.numbers_of(listing.collection):
                recalled = recalled_text(listing, editor.work.said, editor.now.history, self._texts)
                if recalled not in editor.work.context:
                    editor.set_context(joined(editor.work.context, recalled))
                    editor.set_fitted_history(self._window.fit(editor.now.history))

    def _check_answer(self, text: str, messages: list[Message]) -> tuple[str, str]:
        """The model's text as it will remember it, and as the user gets it."""
        if not text:
            return text, text
        evidence = Evidence(tuple(messages), self._texts)
        for guard in self._settings.guards:
            replacement = self._services.run_hook("guards", guard, text, evidence, returns=str | None)
            if replacement is not None:
                return replacement, replacement
        if rewrite := self._settings.rewrite:
            return text, self._services.run_hook("rewrite", rewrite, text, returns=str)
        return text, text

    def _take_calls(self, result: ChatResult, steps: list[CallStep], text: str, shown: str) -> None:
        if text or result.reasoning:
            # Words on the way to a call are not the turn's reply.
            self._editor.say(text, shown=shown, reasoning=result.reasoning, in_outcome=False)
        if isinstance(result.error, ToolArgumentsError) and result.error.misfits:
            # A rejected call may be valid, if the model itself has bent the user's value to the rule.
            self._start_round(result, steps, result.error.misfits)
        elif runnable := self._runnable(steps):
            self._start_round(result, runnable)
        else:
            self._editor.update_work(rounds=self._settings.max_rounds + 1)

    def _runnable(self, steps: list[CallStep]) -> list[CallStep]:
        """The calls that are neither repeats nor past the last round. The others are skipped, and the reply says so."""
        repeated = {call.id for call in repeats([step.call for step in steps], self._editor, self._toolset)}
        runnable = []
        for step in steps:
            call = step.call
            if call.id in repeated:
                skip_repeat(call, self._editor, self._toolset)
            elif self._editor.work.rounds >= self._settings.max_rounds:
                aside = self._texts.result_not_run.format(call=spell(call))
                self._editor.leave_out(step, "max_rounds", self._texts.result_out_of_rounds, aside)
                self._editor.remark(self._texts.out_of_rounds.format(call=spell(call)))
            else:
                runnable.append(step)
        return runnable

    def _start_round(self, result: ChatResult, steps: list[CallStep], misfits: Sequence[Misfit] = ()) -> None:
        """Queue the model's calls. If a value of any does not fit, none of them runs."""
        self._replies.queue(steps, result.text, result.reasoning)
        self._editor.update_work(rounds=self._editor.work.rounds + 1, read=self._editor.now.lists)
        # A call that stands alone is checked as it starts.
        if not misfits and len(steps) > 1:
            misfits = [misfit for step in steps for misfit in misfits_of(step, self._editor, self._toolset)]
        if misfits:
            self._replies.take_result(self._calls.refuse_round(misfits))
