"""The worker thread that owns the context."""

import atexit
import logging
import queue
import threading
import weakref
from collections import deque
from collections.abc import Callable
from functools import partial

from local_inference._native.backend import release_threads
from local_inference._native.context import EVALUATED, NO_ROOM
from local_inference.core.errors import EngineClosedError, GenerationError
from local_inference.core.waiters import wake_all
from local_inference.engine.llama.cache.parking import Parking
from local_inference.engine.llama.cache.slot import Slot
from local_inference.engine.llama.cache.slots import Slots
from local_inference.engine.llama.cache.states import States
from local_inference.engine.llama.decode.image_step import ImageStep
from local_inference.engine.llama.decode.jobs import Job
from local_inference.engine.llama.decode.step import DecodeStep
from local_inference.engine.llama.drafts.small_model import DraftModel
from local_inference.engine.llama.loading.load import Loaded
from local_inference.engine.llama.tokenizer import common_length
from local_inference.engine.llama.vision.sight import Sight

# A request that follows at once, as after a quick tool, is cheaper in one batch than in two.
_IDLE_DELAY_SECONDS = 0.02
_IDLE_BATCH_TOKENS = 64
_MAX_IDLE_TOKENS = 4096
_WORTH_WAITING_TOKENS = 32

logger = logging.getLogger("local_inference")
_running: "weakref.WeakSet[Scheduler]" = weakref.WeakSet()


@atexit.register
def _stop_all() -> None:
    for scheduler in list(_running):
        scheduler.stop(wait=True)


class Scheduler:
    """Other threads reach it through a SimpleQueue and flags alone, so finalizers and signal handlers may too."""

    def __init__(
        self, loaded: Loaded, states: States, parking: Parking, draft_model: DraftModel | None, sight: Sight
    ) -> None:
        self._sight = sight
        self._last_step_was_image = False
        self._contexts = [loaded.context, draft_model.context] if draft_model else [loaded.context]
        self._spare_cores = loaded.spare_cores
        self._loaded = loaded
        self._context = loaded.context
        self._states = states
        self._slots = Slots(loaded, states, parking)
        self._inbox: queue.SimpleQueue[tuple[Job, bool] | None] = queue.SimpleQueue()
        self._waiting: deque[Job] = deque()
        self._hints: deque[Job] = deque(maxlen=loaded.info.slots)
        self._busy = self._slots.busy
        self._idle_job: Job | None = None
        self._abortable: tuple[Job, ...] = ()
        self._idle_reach: list[int] = []
        self._crowded = self._stopping = False
        self._thread = threading.Thread(target=self._run, name="local-inference", daemon=True)
        self._thread.start()
        _running.add(self)

    @property
    def alive(self) -> bool:
        """False also in a forked child, which has no copy of the thread."""
        return not self._stopping and self._thread.is_alive()

    def submit(self, job: Job, *, idle: bool = False) -> None:
        job.feed.on_cancel = self._on_cancel
        self._inbox.put((job, idle))
        if self._stopping:  # The worker may have made its last round of the inbox.
            self._thread.join()
            self._end_all()
        idle_job = self._idle_job
        reach = self._idle_reach
        if idle_job is not None and not idle and job.prompt.tokens[: len(reach)] != reach:
            idle_job.feed.cancel()

    def stop(self, *, wait: bool) -> None:
        self._stopping = True
        self._on_cancel()
        if wait and threading.current_thread() is not self._thread:
            self._thread.join()

    def _on_cancel(self) -> None:
        self._abort_if_unwanted()
        self._inbox.put(None)

    def _abort_if_unwanted(self) -> None:
        jobs = self._abortable
        if self._stopping or (jobs and all(job.feed.cancelled for job in jobs)):
            self._set_abort(True)

    def _set_abort(self, aborting: bool) -> None:
        self._sight.set_abort(aborting)
        for context in self._contexts:
            context.set_abort(aborting)

    def _run(self) -> None:
        try:
            while not self._stopping:
                self._receive()
                self._admit()
                if self._busy and not self._stopping:
                    self._step()
        finally:
            self._stopping = True
            self._end_all()
            self._states.flush()
            for context in self._contexts:
                context.close()
            self._sight.close()
            self._slots.close()

    def _receive(self) -> None:
        if not self._busy and not self._waiting:
            try:
                self._take(self._inbox.get(timeout=_IDLE_DELAY_SECONDS))
            except queue.Empty:
                if self._hints:
                    self._start_idle(self._hints.pop())
                else:
                    release_threads()
                    self._take(self._inbox.get())
        while not self._inbox.empty():
            self._take(self._inbox.get())
        for job in [job for job in (*self._waiting, *self._busy.values()) if job.feed.cancelled]:
            job.end_cancelled()
        self._sweep()

    def _take(self, message: tuple[Job, bool] | None) -> None:
        if message is None:
            return
        job, idle = message
        if self._idle_job is not None:
            self._idle_job.feed.cancel()
        if idle:
            self._hints.append(job)
        else:
            # Hints from before a request are stale, and acting on one could undo that request's context.
            self._hints.clear()
            self._waiting.append(job)

    def _sweep(self) -> None:
        if any(job.feed.done for job in self._waiting):
            self._waiting = deque(job for job in self._waiting if not job.feed.done)
        for slot in [slot for slot, job in self._busy.items() if job.feed.done]:
            if self._busy.pop(slot) is self._idle_job:
                self._idle_job = None
            self._crowded = False

    def _start_idle(self, job: Job) -> None:
        if not any(slot.tokens[: len(job.tokens)] == job.tokens for slot in self._slots.all):
            self._idle_job = job
            self._idle_reach = []
            self._waiting.append(job)

    def _admit(self) -> None:
        while self._waiting and not self._crowded and self._slots.free() and not self._should_wait():
            job = self._waiting.popleft()
            try:
                slot = self._slots.prepare(job)
            except Exception as error:
                self._fail(self._slots.free(), [job], error)
                continue
            if slot is None:
                self._postpone(job)
                return
            self._busy[slot] = job
            if job is self._idle_job:
                del job.tokens[len(slot.tokens) + _MAX_IDLE_TOKENS :]
            if len(slot.tokens) >= len(job.tokens):
                self._guarded(slot, partial(job.advance, slot, {}))
                self._sweep()

    def _should_wait(self) -> bool:
        """Whether a busy slot is about to evaluate a start that the next job could share."""
        tokens = self._waiting[0].tokens
        return any(
            common_length(job.prompt.tokens, tokens) - len(slot.tokens) > _WORTH_WAITING_TOKENS
            for slot, job in self._busy.items()
        )

    def _step(self) -> None:
        self._set_abort(False)
        for context in self._contexts:
            if self._spare_cores:
                # Threads wait for each other hundreds of times in a pass, so one that must share its core stalls all.
                context.set_threads(self._spare_cores.count())
        served = self._slots_to_serve()
        try:
            step = self._plan(served)
            status = self._evaluate(step)
            if status == NO_ROOM:
                self._make_room()
        except Exception as error:
            self._fail(list(served), list(served.values()), error)
        else:
            first_row = 0
            for run in step.runs if status == EVALUATED else ():
                self._guarded(run.slot, partial(step.apply, run, first_row))
                first_row += len(run.tokens)
            # Readers that were woken sooner would take the GIL from the other runs. Now they work during the next pass.
            wake_all(run.job.feed.readers for run in step.runs if run.job.feed.items)
        self._sweep()

    def _slots_to_serve(self) -> dict[Slot, Job]:
        """The first slot that has come to an image, or all that have not. Where there are both, they take turns."""
        with_text = {slot: job for slot, job in self._busy.items() if len(slot.tokens) not in job.spans}
        at_image = next((slot for slot in self._busy if slot not in with_text), None)
        if at_image is None or (with_text and self._last_step_was_image):
            return with_text
        return {at_image: self._busy[at_image]}

    def _plan(self, served: dict[Slot, Job]) -> DecodeStep | ImageStep:
        slot, job = next(iter(served.items()))
        span = job.spans.get(len(slot.tokens))
        self._last_step_was_image = span is not None
        if span is not None:
            return ImageStep(self._sight, slot, job, span)
        size = self._context.batch_tokens if self._idle_job is None else _IDLE_BATCH_TOKENS
        return DecodeStep(self._loaded, self._states, served, min(size, self._context.batch_tokens))

    def _evaluate(self, step: DecodeStep | ImageStep) -> int:
        if self._idle_job is not None:
            self._idle_reach = step.runs[0].slot.tokens + step.runs[0].tokens
        if step.is_long:
            self._abortable = tuple(run.job for run in step.runs)
        self._abort_if_unwanted()
        try:
            return step.evaluate()
        finally:
            self._abortable = ()

    def _make_room(self) -> None:
        """The slots share one cache. Empty an idle slot, or else have the newest job go on later."""
        if self._slots.evict():
            return
        if len(self._busy) == 1:
            raise GenerationError("llama.cpp found no room in the context for the next tokens.")
        slot, job = self._busy.popitem()
        self._slots.vacate(slot)
        self._postpone(job)

    def _postpone(self, job: Job) -> None:
        """Let no job start until one has ended, and then this one first."""
        self._waiting.appendleft(job)
        self._crowded = True

    def _guarded(self, slot: Slot, work: Callable[[], None]) -> None:
        try:
            work()
        except Exception as error:
            self._fail([], [self._busy[slot]], error)

    def _fail(self, spoiled: list[Slot], jobs: list[Job], error: Exception) -> None:
        logger.debug("A job failed.", exc_info=error)
        for slot in spoiled:
            slot.clear()
        for job in jobs:
            if not job.feed.done:
                job.fail(error)
            if job is self._idle_job and job not in self._busy.values():
                self._idle_job = None

    def _end_all(self) -> None:
        jobs = [*self._busy.values(), *self._waiting]
        self._busy.clear()
        self._waiting.clear()
        self._hints.clear()
        try:
            while True:
                if message := self._inbox.get_nowait():
                    jobs.append(message[0])
        except queue.Empty:
            pass
        for job in jobs:
            if not job.feed.done:
                job.feed.cancelled = True
                job.fail(EngineClosedError("The engine was closed before the work was done."))
