"""What shapes an assistant's prompts besides the conversation, and having the engine read it ahead."""

import logging
import threading
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, time

from local_inference.assistant.checks.calibration import CAUTIOUS, calibration_for
from local_inference.assistant.checks.options import NO_CHECKS
from local_inference.assistant.conversation.events import TurnFailed
from local_inference.assistant.conversation.snapshot import Snapshot
from local_inference.assistant.runtime.state import StatePublisher
from local_inference.assistant.runtime.tool_view import ToolView
from local_inference.assistant.settings import Settings
from local_inference.assistant.tools.toolkit import Toolset
from local_inference.assistant.turns.drafter import TurnSetup
from local_inference.assistant.turns.window import ContextWindow
from local_inference.chat.messages import Message
from local_inference.chat.model import ChatModel
from local_inference.chat.options import ChatOptions
from local_inference.core.errors import LocalInferenceError

_POLL_SECONDS = 0.05
_log = logging.getLogger(__name__)


class PromptSetup:
    """The `settings` and `toolset` in force, and what follows from them: the context `window` and the prefix."""

    def __init__(self, publisher: StatePublisher, settings: Settings, toolset: Toolset) -> None:
        self.settings = settings
        self.toolset = toolset
        self.shown = toolset.tools
        self.window = ContextWindow(settings, 0, self._count_tokens)
        self._publisher = publisher
        self._preparing: threading.Thread | None = None
        self._view: ToolView | None = None
        self._calibration = CAUTIOUS

    @property
    def model(self) -> ChatModel:
        model = self._publisher.state.model
        assert model
        return model

    def options(self) -> ChatOptions:
        """What shapes a prompt besides its messages. A template's clock stands at the conversation's first day."""
        day = datetime.combine(self._publisher.state.snapshot.started.date(), time())
        options: ChatOptions = {"tools": self.shown, "thinking": self.settings.thinking, "now": day}
        if self._view and self._view.is_shortlisted:
            # A list that changes with the messages would push the states that last out of the store.
            options["store_prefix"] = False
        return options

    def for_turn(self) -> TurnSetup:
        model = self._publisher.state.model
        checks = self.settings.checks_for(model.engine.info) if model else NO_CHECKS
        return TurnSetup(self.settings, self.toolset, checks, self._calibration)

    def fit(self, model: ChatModel) -> ToolView:
        """How `model` would see the tools. Raises if it has no room for them."""
        return ToolView(model, self.settings, self.toolset)

    def adopt(self, view: ToolView | None) -> None:
        """Take the view of a new model or new settings, or None when the model goes."""
        if self._view:
            self._view.close()
        self._view = view

    def choose_tools(self, snapshot: Snapshot, message: str, forced: str | None) -> tuple[str, ...]:
        assert self._view
        names = self._view.choose(snapshot, message, forced)
        shown = self._view.shown(replace(snapshot, shown_tools=names))
        if shown != self.shown:
            self.shown = shown
            self.window.forget_length()
        return names

    def change(self, settings: Settings, toolset: Toolset) -> None:
        """Take other settings and tools, between turns. `refresh` must follow."""
        if model := self._publisher.state.model:
            self.adopt(ToolView(model, settings, toolset))
        self.settings = settings
        self.toolset = toolset

    def refresh(self) -> None:
        """Get ready for a turn, after the model, the settings, the tools or the conversation have changed."""
        state = self._publisher.state
        if state.model and self._view:
            self.shown = self._view.shown(state.snapshot)
            info = state.model.engine.info
            self._calibration = calibration_for(info)
            # Otherwise the turn that first needs the projector fetches it, where that is shown and can be stopped.
            shows_images = info.capabilities.images and bool(state.snapshot.images)
            self.window = ContextWindow(
                self.settings, info.context_tokens, self._count_tokens, shows_images=shows_images
            )
            messages = self.window.messages(state.snapshot.history)
            arguments = (self._preparing, self._view, state.model, messages, self.options())
            self._preparing = threading.Thread(target=_prepare, args=arguments, name="assistant-prefix", daemon=True)
            self._preparing.start()

    def wait_for_prefix(self, stopped: Callable[[], bool]) -> None:
        # A prefix that reached the engine after a turn's prompt would push that out of the context.
        while self._preparing and self._preparing.is_alive() and not stopped():
            self._preparing.join(_POLL_SECONDS)

    def _count_tokens(self, messages: list[Message]) -> int:
        try:
            return self.model.count_tokens(messages, **self.options())
        except LocalInferenceError as error:
            raise TurnFailed.by_model(error) from None


def _prepare(
    earlier: threading.Thread | None, view: ToolView, model: ChatModel, messages: list[Message], options: ChatOptions
) -> None:
    """Index the tools if they are many. Have the engine read the prefix, and then any history."""
    if earlier:
        earlier.join()
    try:
        view.prepare()
        if view.is_shortlisted and not options["tools"]:
            return
        model.prepare_prefix(messages, **options)
        if messages and messages[-1].role == "assistant":
            model.anticipate(messages, **options)
    except LocalInferenceError as error:
        _log.debug("The prefix was not prepared, and the next turn will say why: %s", error)
