"""Opens an exchange with the user's message, as the model will read it."""

from datetime import date, datetime

from local_inference.assistant.checks.glosses import asks_about_the_clock, with_glosses
from local_inference.assistant.conversation.editor import ConversationEditor
from local_inference.assistant.conversation.items import as_reply
from local_inference.assistant.conversation.shortening import joined
from local_inference.assistant.settings import BeforeModel
from local_inference.assistant.turns.drafter import TurnSetup
from local_inference.assistant.turns.replies import ReplyKeeper
from local_inference.assistant.turns.services import TurnServices
from local_inference.assistant.turns.window import ContextWindow, context_line_in
from local_inference.chat.json_values import encodable
from local_inference.chat.options import ToolChoice
from local_inference.core.image import Image


class ExchangeOpener:
    def __init__(
        self,
        editor: ConversationEditor,
        services: TurnServices,
        setup: TurnSetup,
        window: ContextWindow,
        replies: ReplyKeeper,
    ) -> None:
        self._editor = editor
        self._services = services
        self._settings = setup.settings
        self._toolset = setup.toolset
        self._checks = setup.checks
        self._texts = setup.settings.texts
        self._window = window
        self._replies = replies

    def open_for_model(self, text: str, choice: ToolChoice, preface: str = "", images: tuple[Image, ...] = ()) -> None:
        """Open an exchange that the model will answer, unless the app's `before_model` hook does."""
        decision = BeforeModel()
        if hook := self._settings.before_model:
            decision = self._services.run_hook("before_model", hook, text, returns=BeforeModel | None) or decision
        self._editor.set_history(self._window.limit(self._editor.now.history))
        message = encodable(text if decision.message is None else decision.message)
        glossed = with_glosses(message, datetime.now()) if self._checks.dates and self._toolset.tools else message
        forced = choice[0] if isinstance(choice, list) else None
        self._services.choose_tools(message, forced)
        self.open_exchange(glossed, self._context_line(message), preface, encodable(decision.context), images)
        if glossed != message:
            self._editor.update_work(unglossed=message)
            self._editor.note_check("dates", "worked_out", glossed)
        if decision.reply is not None:
            self._editor.update_work(needs_answer=False)
            self._replies.hold(as_reply(decision.reply))

    def open_exchange(
        self, message: str, context_line: str = "", preface: str = "", context: str = "", images: tuple[Image, ...] = ()
    ) -> None:
        notes = self._window.fit_notes(self._editor.now.notes, joined(context_line, preface, context, message), images)
        self._editor.open_exchange((*notes, preface), message, context_line, images)
        self._editor.set_context(context)

    def _context_line(self, message: str) -> str:
        source = self._settings.context_line
        if callable(source):
            line: str = self._services.run_hook("context_line", source, returns=str | None) or ""
        elif not source:
            line = ""
        elif not self._checks.dates:
            line = self._texts.date_line(date.today())
        elif asks_about_the_clock(message):
            line = f"{self._texts.date_line(date.today())} {self._texts.clock.format(time=f'{datetime.now():%H:%M}')}"
        else:
            # A small model acts on a date that it is shown, so it reads only those that the message is about.
            line = "" if self._toolset.tools else self._texts.date_line(date.today())
        # A line that the model can still read is not paid for again.
        return "" if line == context_line_in(self._editor.now.history) else line
