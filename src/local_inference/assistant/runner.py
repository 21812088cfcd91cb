"""Starts turns, in the caller's thread or in their own, and makes the changes that fall between turns."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from local_inference.assistant.driver import Driver, report
from local_inference.assistant.effects import Logic, TurnFailed
from local_inference.assistant.errors import AssistantBusyError, AssistantClosedError
from local_inference.assistant.gate import Gate, Ticket, TurnFeed
from local_inference.assistant.ledger import Ledger
from local_inference.assistant.parts import Parts
from local_inference.assistant.state import Event, Outcome, Phase, PhaseChanged, Rejection, TurnEnded
from local_inference.assistant.turn import Turn
from local_inference.assistant.workers import running_loop
from local_inference.core.stream import Stream


class Job(NamedTuple):
    """How a turn starts. A job `by_host` needs no model."""

    start: Callable[[Turn], Logic[None]]
    by_host: bool = False


class Runner:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._gate = Gate(parts.board.lock)
        self._unrecorded: deque[str] = deque()

    def run(self, job: Job | Rejection) -> Outcome:
        feed = TurnFeed()
        if admitted := self._admit(job, feed):
            self._play(*admitted)
        return feed.outcome()

    def stream(self, job: Job | Rejection, *, events: bool = True) -> Stream[Event, Outcome]:
        feed = TurnFeed("streamed" if events else "awaited")
        if admitted := self._admit(job, feed):
            self._parts.workers.start_turn(partial(self._play, *admitted))
        return Stream(feed)

    def stop(self) -> None:
        self._gate.stop()

    @contextmanager
    def between_turns(self) -> Iterator[Ledger]:
        """Hold off turns. What is written in the ledger is published."""
        ticket = self._gate.take_briefly()
        if ticket == "closed":
            raise AssistantClosedError("The assistant is closed.")
        if not isinstance(ticket, Ticket):
            raise AssistantBusyError("A turn is running. Wait for it, or call stop() first.")
        with self._holding(ticket) as ledger:
            yield ledger
        self._write_records()

    def record(self, action: str) -> None:
        self._unrecorded.append(action)
        self._write_records()

    def close(self) -> None:
        ticket = self._gate.close()
        if ticket is None:
            return

        def finish() -> None:
            with self._holding(ticket, "closed") as ledger:
                self._record_waiting(ledger)
                self.retry_save(ledger)
                self._parts.slot.clear()
                self._parts.workers.close()

        # A turn cannot end while its own tool, or the event loop that runs the tool, waits for it.
        if ticket.behind and (ticket.behind.is_around_caller or running_loop()):
            threading.Thread(target=finish).start()
        else:
            finish()

    def _admit(self, job: Job | Rejection, feed: TurnFeed) -> tuple[Job, Ticket] | None:
        ticket = self._gate.take(feed) if isinstance(job, Job) else job
        if isinstance(job, Job) and isinstance(ticket, Ticket):
            return job, ticket
        assert isinstance(ticket, str)
        feed.finish(Outcome(rejected=ticket))
        return None

    def _play(self, job: Job, ticket: Ticket) -> None:
        board, feed = self._parts.board, ticket.feed
        outcome: Outcome | None = None

        def leave() -> None:
            ended: list[Event] = [TurnEnded(outcome)] if outcome and not outcome.rejected else []
            for event in self._rest() + ended:
                board.change(event, draft="", reasoning="", status=None)
                feed.put(event)

        try:
            with self._gate.passing(ticket, leave):
                with board.lock:  # A load that ends now sets the model and its window together.
                    driver = Driver(self._parts, feed) if board.state.model or job.by_host else None
                outcome = driver.run(job.start, by_host=job.by_host) if driver else Outcome(rejected="no_model")
            board.deliver()
            self._write_records()
        except BaseException as error:
            board.deliver()
            feed.fail(error)
        else:
            feed.finish(outcome)

    def _rest(self, phase: Phase | None = None) -> list[Event]:
        phase = phase or self._parts.slot.resting_phase()
        return [] if phase == self._parts.board.state.phase else [PhaseChanged(phase)]

    @contextmanager
    def _holding(self, ticket: Ticket, then: Phase | None = None) -> Iterator[Ledger]:
        parts = self._parts

        def leave() -> None:
            for event in self._rest(then):
                parts.board.change(event)

        try:
            with self._gate.passing(ticket, leave):
                ledger = Ledger(parts.board.state.snapshot, parts.settings)
                yield ledger
                parts.publish(ledger)
        finally:
            parts.board.deliver()

    def _write_records(self) -> None:
        """Records that arrive during a turn wait for its end."""
        while self._unrecorded and isinstance(ticket := self._gate.take_briefly(), Ticket):
            with self._holding(ticket) as ledger:
                self._record_waiting(ledger)

    def _record_waiting(self, ledger: Ledger) -> None:
        if self._unrecorded:
            while self._unrecorded:
                ledger.record(self._unrecorded.popleft())
            self.save(ledger)

    def save(self, ledger: Ledger) -> None:
        """Save between turns, where no outcome could carry an error. The next turn tries again."""
        try:
            self._parts.keeper.save(ledger)
        except TurnFailed as failed:
            report(ledger, failed)

    def retry_save(self, ledger: Ledger) -> None:
        """The last chance of a conversation that is being left."""
        if self._parts.keeper.behind:
            self.save(ledger)
