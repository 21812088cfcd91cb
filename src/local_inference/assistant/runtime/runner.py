"""Starts turns, in the caller's thread or in their own, and holds them off during a change between turns."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import copy_context

from local_inference.assistant.conversation.editor import ConversationEditor
from local_inference.assistant.conversation.events import Event, Outcome, Phase, PhaseChanged, Rejection, TurnEnded
from local_inference.assistant.conversation.redo import Regenerate
from local_inference.assistant.errors import AssistantBusyError, AssistantClosedError
from local_inference.assistant.runtime.autosave import ConversationSaver
from local_inference.assistant.runtime.driver import TurnDriver
from local_inference.assistant.runtime.model_holder import ModelHolder
from local_inference.assistant.runtime.prompt_setup import PromptSetup
from local_inference.assistant.runtime.state import StatePublisher
from local_inference.assistant.runtime.turn_queue import Ticket, TurnFeed, TurnMode, TurnQueue
from local_inference.assistant.runtime.workers import Workers, running_loop
from local_inference.assistant.turns.turn import HostCall, Turn, TurnRequest
from local_inference.core.stream import Stream

DeferredRequest = Callable[[], TurnRequest]
"""Makes a request in the turn's own thread, since reading its images would hold up the caller's event loop."""


class TurnRunner:
    def __init__(
        self, publisher: StatePublisher, setup: PromptSetup, model: ModelHolder, saver: ConversationSaver
    ) -> None:
        self._publisher = publisher
        self._setup = setup
        self._model = model
        self._saver = saver
        self._queue = TurnQueue(publisher.lock)
        self._workers = Workers()
        self._unrecorded: deque[str] = deque()

    def start(self, request: TurnRequest | DeferredRequest | Rejection, mode: TurnMode) -> Stream[Event, Outcome]:
        """Start a turn, or reject it. A `blocking` one has ended when this returns."""
        feed = TurnFeed(mode)
        if isinstance(request, str):
            feed.finish(Outcome(rejected=request))
        elif isinstance(ticket := self._queue.join(feed), str):
            feed.finish(Outcome(rejected=ticket))
        elif mode == "blocking":
            self._run(request, ticket)
        else:
            arguments = (self._run, request, ticket)
            threading.Thread(target=copy_context().run, args=arguments, name="assistant-turn", daemon=True).start()
        return Stream(feed)

    def stop(self) -> None:
        self._queue.stop()

    @contextmanager
    def between_turns(self) -> Iterator[ConversationEditor]:
        """Hold off turns. What is written with the editor is published."""
        ticket = self._queue.join_briefly()
        if ticket == "closed":
            raise AssistantClosedError("The assistant is closed.")
        if not isinstance(ticket, Ticket):
            raise AssistantBusyError("A turn is running. Wait for it, or call stop() first.")
        with self._editing(ticket) as editor:
            yield editor
        self._write_records()

    def record(self, action: str) -> None:
        self._unrecorded.append(action)
        self._write_records()

    def close(self) -> None:
        ticket = self._queue.close()
        if ticket is None:
            return

        def finish() -> None:
            with self._editing(ticket, "closed") as editor:
                self._record_waiting(editor)
                self._saver.retry(editor)
                self._model.clear()
                self._workers.close()

        # A turn cannot end while its own tool, or the event loop that runs the tool, waits for it.
        if ticket.waits_for and (ticket.waits_for.is_around_caller() or running_loop()):
            threading.Thread(target=finish).start()
        else:
            finish()

    def _run(self, request: TurnRequest | DeferredRequest, ticket: Ticket) -> None:
        """Play the turn once its ticket is the first, and give its feed the outcome or the exception."""
        outcome: Outcome | None = None
        try:
            with self._queue.at_front(ticket, lambda: self._come_to_rest(ticket, outcome=outcome)):
                outcome = self._play(request() if callable(request) else request, ticket.feed)
            self._publisher.deliver()
            self._write_records()
        except BaseException as error:
            self._publisher.deliver()
            ticket.feed.fail(error)
        else:
            ticket.feed.finish(outcome)

    def _play(self, request: TurnRequest, feed: TurnFeed) -> Outcome:
        with self._publisher.lock:  # A load that ends now sets the model and its window together.
            if self._publisher.state.model is None and not isinstance(request, HostCall):
                return Outcome(rejected="no_model")
            editor = self._new_editor()
            varies = isinstance(request, Regenerate)
            progress = self._model.projector_progress
            driver = TurnDriver(
                editor, feed, self._publisher, self._setup, self._saver, self._workers, progress, varies
            )
            turn = Turn(editor, driver, self._setup.for_turn(), self._setup.window)
        with driver.serving():
            return turn.play(request)

    def _new_editor(self) -> ConversationEditor:
        settings = self._setup.settings
        return ConversationEditor(self._publisher.state.snapshot, settings.texts, settings.result_characters)

    def _come_to_rest(self, ticket: Ticket, phase: Phase | None = None, outcome: Outcome | None = None) -> None:
        """Enter `phase`, or else the phase between turns, and announce the `outcome` of a turn that took place."""
        phase = phase or self._model.resting_phase()
        events: list[Event] = [] if phase == self._publisher.state.phase else [PhaseChanged(phase)]
        if outcome and not outcome.rejected:
            events.append(TurnEnded(outcome))
        for event in events:
            self._publisher.change(event, draft="", reasoning="", status=None)
            ticket.feed.put(event)

    @contextmanager
    def _editing(self, ticket: Ticket, then: Phase | None = None) -> Iterator[ConversationEditor]:
        try:
            with self._queue.at_front(ticket, lambda: self._come_to_rest(ticket, then)):
                editor = self._new_editor()
                yield editor
                self._publisher.publish(editor)
        finally:
            self._publisher.deliver()

    def _write_records(self) -> None:
        # Records that arrive during a turn wait for its end.
        while self._unrecorded and isinstance(ticket := self._queue.join_briefly(), Ticket):
            with self._editing(ticket) as editor:
                self._record_waiting(editor)

    def _record_waiting(self, editor: ConversationEditor) -> None:
        if self._unrecorded:
            while self._unrecorded:
                editor.record(self._unrecorded.popleft())
            self._saver.save_or_report(editor)
