"""The services of one turn: it runs the model, the tools and the hooks, and keeps the app informed meanwhile."""

from __future__ import annotations

import inspect
import logging
import time
from collections.abc import Callable, Iterator, ValuesView
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any

from local_inference.assistant.conversation.editor import ConversationEditor
from local_inference.assistant.conversation.events import (
    Event,
    LoadProgress,
    Phase,
    PhaseChanged,
    ToolStatus,
    TurnFailed,
)
from local_inference.assistant.errors import OutcomeUnknownError
from local_inference.assistant.runtime import thread_errors
from local_inference.assistant.runtime.autosave import ConversationSaver
from local_inference.assistant.runtime.model_holder import ProgressRelay
from local_inference.assistant.runtime.prompt_setup import PromptSetup
from local_inference.assistant.runtime.state import StatePublisher
from local_inference.assistant.runtime.turn_queue import TurnFeed
from local_inference.assistant.runtime.workers import Workers, caught
from local_inference.assistant.tools.results import ToolContext
from local_inference.assistant.turns.drafts import Draft
from local_inference.assistant.turns.services import Raised
from local_inference.chat.json_values import encodable
from local_inference.chat.messages import Message
from local_inference.chat.options import ChatOptions
from local_inference.chat.result import ChatStream
from local_inference.chat.syntax.types import CallDelta, ReasoningDelta, TextDelta
from local_inference.chat.tools import Tool
from local_inference.core.errors import LocalInferenceError, ModelLoadError
from local_inference.core.image import Image
from local_inference.core.prompt import Prompt
from local_inference.core.sampling import Sampling
from local_inference.engine.contract import EngineInfo
from local_inference.system.progress import Progress

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

MAX_YIELDED_ITEMS = 1_000_000
_POLL_SECONDS = 0.1
_VARIED: dict[str, Any] = {"temperature": 0.7, "min_p": 0.05}
_VARIED_WITHOUT_MIN_P: dict[str, Any] = {"temperature": 0.7, "top_p": 0.9}
_log = logging.getLogger(__name__)


@dataclass(eq=False)
class TurnDriver:
    """Provides the `TurnServices`. Before it waits for the model or the app, it publishes what the turn has written.

    The first Ctrl-C acts as `stop()`, and is raised once the turn is on record. The second does not wait.
    """

    _editor: ConversationEditor
    _feed: TurnFeed
    _publisher: StatePublisher
    _setup: PromptSetup
    _saver: ConversationSaver
    _workers: Workers
    _projector_progress: ProgressRelay
    _varies: bool
    _interrupt: KeyboardInterrupt | None = None

    @contextmanager
    def serving(self) -> Iterator[None]:
        """Surround the turn, so that what it did is saved and published even if an exception ends it."""
        try:
            yield
        except BaseException:
            self._feed.cancel()
            with suppress(TurnFailed):
                self.save()
            raise
        finally:
            self._publish()
        for item in self._editor.calls.values():
            if item.code != "exception" and thread_errors.has_symptom(item.result):  # The tool caught the error itself.
                _log.warning("%s", thread_errors.advice(item.call.name))
        if self._interrupt:
            raise self._interrupt

    def is_stopped(self) -> bool:
        self._publish()  # A listener may stop the turn because of what it hears.
        return self._feed.cancelled

    def choose_tools(self, message: str, forced: str | None) -> None:
        try:
            self._editor.show_tools(self._setup.choose_tools(self._editor.now, message, forced))
        except LocalInferenceError as error:
            raise TurnFailed.by_model(error) from None

    def shown_tools(self) -> tuple[Tool, ...]:
        return self._setup.shown

    def model_info(self) -> EngineInfo:
        return self._setup.model.engine.info

    def prepare_to_see(self, image: Image) -> None:
        self._enter("writing")
        self._projector_progress.listener = self._show_progress
        try:
            self._setup.model.engine.tokenize(Prompt.of(image))
        except (LocalInferenceError, OSError) as error:
            raise TurnFailed("stopped") if self._feed.cancelled else TurnFailed("no_projector", error) from None
        finally:
            self._projector_progress.listener = None
            if self._publisher.state.progress:
                self._publisher.change(progress=None)
                self._emit(PhaseChanged("writing"))

    def generate(self, messages: list[Message], draft: Draft) -> None:
        self._enter("writing")
        self._setup.wait_for_prefix(lambda: self._feed.cancelled)
        if self._feed.cancelled:
            raise TurnFailed("stopped")
        options: ChatOptions = {
            **draft.options,
            "max_tokens": self._setup.settings.max_tokens,
            "sampling": self._sampling(),
            "explain": False,
            "anticipate": False,
        }
        if not self._setup.model.engine.info.capabilities.forks:
            options["call_odds"] = None
        if not self._setup.model.engine.info.capabilities.grammars:
            # Only a grammar can stop a draft after its first calls.
            options["max_calls"] = None
        try:
            self._read(self._setup.model.stream(messages, **self._setup.options() | options), draft)
        except LocalInferenceError as error:
            raise TurnFailed.by_model(error) from None

    def anticipate(self, messages: list[Message]) -> None:
        self._setup.model.anticipate(messages, **self._setup.options())

    def run_tool(self, tool: Tool, context: ToolContext, arguments: dict[str, Any]) -> Any:
        self._enter("running")
        value = None

        def is_cancelled() -> bool:
            return self._feed.cancelled or (isinstance(value, Raised) and isinstance(value.error, OutcomeUnknownError))

        context = replace(context, _cancelled=is_cancelled)
        arguments = arguments | dict.fromkeys(tool.injected, context)
        value = self._call(tool, lambda: _whole(tool(**arguments)))
        if isinstance(value, Raised) and not isinstance(value.error, OutcomeUnknownError):
            return Raised(thread_errors.explained(tool.name, value.error))
        return value

    def run_hook(self, name: str, function: Callable[..., Any], *arguments: object, returns: Any) -> Any:
        self._publish()
        value = caught(partial(function, *arguments))
        if inspect.isawaitable(value):
            with self._feed.lent_loop() as loop:
                future = self._workers.start_async(value, loop)
                while not wait([future], _POLL_SECONDS).done and not future.cancelled():
                    if self._feed.cancelled or (loop and loop.is_closed()):
                        future.cancel()
            if future.cancelled():
                raise TurnFailed("stopped")
            value = future.result()
        if isinstance(value, Raised):
            raise TurnFailed("hook_error", thread_errors.explained(name, value.error))
        if not isinstance(value, returns):
            raise TurnFailed("hook_error", TypeError(f"{name} must return {returns}, not {value!r:.60}."))
        return encodable(value) if isinstance(value, str) else value

    def claim(self, question_id: str) -> bool:
        return self._saver.claim(question_id)

    def save(self) -> None:
        self._saver.save(self._editor)

    def _sampling(self) -> Sampling | None:
        """The app's own, unless another reply is wanted and that would give the same one."""
        sampling = self._setup.settings.sampling
        if not self._varies:
            return sampling
        if sampling and sampling.temperature:
            return replace(sampling, seed=None)
        has_min_p = "min_p" in self._setup.model.engine.info.capabilities.sampling
        varied = _VARIED if has_min_p else _VARIED_WITHOUT_MIN_P
        return replace(sampling or Sampling(), **varied, seed=None)

    def _publish(self) -> None:
        self._publisher.publish(self._editor, self._feed)

    def _emit(self, event: Event) -> None:
        self._publisher.change(event)
        self._feed.put(event)
        self._publisher.deliver()

    def _enter(self, phase: Phase) -> None:
        self._publish()
        if self._publisher.state.phase != phase:
            self._emit(PhaseChanged(phase))

    def _show_progress(self, progress: Progress) -> None:
        if self._feed.cancelled:
            raise ModelLoadError("The load was given up.")
        self._publisher.change(progress=progress)
        self._emit(LoadProgress(progress))

    def _on_interrupt(self, interrupt: KeyboardInterrupt) -> None:
        if self._interrupt:
            raise interrupt
        self._interrupt = interrupt
        self._feed.cancel()

    def _read(self, stream: ChatStream, draft: Draft) -> None:
        self._feed.pass_cancel_to(stream.cancel)
        while True:
            try:
                for event in stream:
                    if isinstance(event, CallDelta):
                        draft.began_call = True
                    elif isinstance(event, ReasoningDelta) and draft.streamed:
                        self._emit(event)
                    elif isinstance(event, TextDelta) and (text := draft.take_text(event.text)):
                        self._emit(TextDelta(text))
                    if draft.is_hopeless:
                        stream.cancel()
                draft.finish(stream.result())
                return
            except KeyboardInterrupt as interrupt:
                self._on_interrupt(interrupt)

    def _call(self, tool: Tool, function: Callable[[], Any]) -> Any:
        """Run a tool's function in the thread or on the event loop where it belongs."""
        started = time.monotonic()
        timeout = self._setup.settings.tool_timeout if tool.timeout is None else tool.timeout
        if tool.is_async or (timeout is None and self._feed.mode == "blocking"):
            value = caught(function)
        else:
            future = self._workers.call_tool(function)
            try:
                value = self._wait_for_tool(future, tool, started, timeout)
            finally:
                if not future.done():
                    self._workers.abandon_tool_thread()
        if not inspect.isawaitable(value):
            return value
        with self._feed.lent_loop() as loop:
            task = self._workers.start_async(value, loop)
            try:
                return caught(partial(_whole, self._wait_for_tool(task, tool, started, timeout, loop)))
            finally:
                task.cancel()

    def _wait_for_tool(
        self,
        future: Future[Any],
        tool: Tool,
        started: float,
        timeout: float | None,
        loop: AbstractEventLoop | None = None,
    ) -> Any:
        settings = self._setup.settings
        while not future.done() and not (loop and loop.is_closed()):
            waited = time.monotonic() - started
            if waited >= settings.status_delay and self._publisher.state.status is None:
                self._emit(ToolStatus(tool.status or settings.texts.status.format(tool=tool.name)))
            if timeout is not None and waited >= timeout:
                return Raised(thread_errors.timed_out(tool.name, timeout))
            moments = (settings.status_delay, timeout or 0, waited + _POLL_SECONDS)
            try:
                wait([future], min(moment for moment in moments if moment > waited) - waited)
            except KeyboardInterrupt as interrupt:
                self._on_interrupt(interrupt)
        if future.done() and not future.cancelled():
            return future.result()
        return Raised(OutcomeUnknownError(f"{tool.name} was cancelled, or its event loop was closed."))


def _whole(value: Any) -> Any:
    """Read a generator or a cursor to its end. It does its work as it is read, so that is part of the tool's run."""
    if not isinstance(value, Iterator | ValuesView):
        return value
    items = list(islice(value, MAX_YIELDED_ITEMS + 1))
    if len(items) > MAX_YIELDED_ITEMS:
        raise ValueError(f"The tool yielded more than {MAX_YIELDED_ITEMS:,} items.")
    return items
