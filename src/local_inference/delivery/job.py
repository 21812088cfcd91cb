"""The installs under way, and what others may learn about them."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from local_inference.core.checks import check_function
from local_inference.delivery.errors import InstallStoppedError
from local_inference.system.progress import Progress, ProgressCallback, Stage


class InstallStatus(NamedTuple):
    """How far the install of a model is.

    `waiting` means that `allow_download` holds it back. With `can_resume`, the next install builds on what has arrived.
    """

    id: str
    state: Literal["absent", "waiting", "installing", "paused", "failed", "installed"]
    stage: Stage | None = None
    done: int = 0
    total: int = 0
    can_resume: bool = False
    error: Exception | None = None
    path: Path | None = None

    @property
    def is_active(self) -> bool:
        return self.state in ("waiting", "installing")


@dataclass(eq=False)
class InstallJob:
    name: str
    callback: ProgressCallback | None
    thread: threading.Thread = field(default_factory=threading.current_thread)
    finished: threading.Event = field(default_factory=threading.Event)
    stop: Literal["paused", "cancelled"] | None = None
    waiting: bool = False
    latest: Progress | None = None
    error: Exception | None = None

    def __post_init__(self) -> None:
        check_function("progress", self.callback)

    def check(self) -> None:
        if self.stop:
            raise InstallStoppedError(f"The install of {self.name} was {self.stop}.")

    @contextmanager
    def running(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.error = error
            raise
        finally:
            self.finished.set()

    def report(self, progress: Progress) -> None:
        self.latest = progress
        if self.callback:
            self.callback(progress)
        self.check()


class InstallJobs:
    """One manager's installs. For each model it keeps those under way, or else the last one."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._by_id: dict[str, list[InstallJob]] = {}

    def of(self, key: str) -> list[InstallJob]:
        return self._by_id.get(key.lower(), [])

    def running(self, key: str) -> list[InstallJob]:
        return [job for job in self.of(key) if not job.finished.is_set()]

    @contextmanager
    def in_foreground(self, key: str, job: InstallJob) -> Iterator[InstallJob]:
        with self._lock:
            self._by_id[key.lower()] = [*self.running(key), job]
        with job.running():
            yield job

    def start(self, key: str, job: InstallJob) -> None:
        """Starts the job's thread, unless another install of the model is going on."""
        with self._lock:
            active = self.running(key)
            if all(other.stop for other in active):
                self._by_id[key.lower()] = [*active, job]
                job.thread.start()

    def stop(self, key: str, why: Literal["paused", "cancelled"]) -> bool:
        """Stops a model's installs and waits for them. False in an install's own callback, which cannot wait."""
        with self._lock:
            active = self.running(key)
            if why == "cancelled":
                self._by_id[key.lower()] = active
        for job in active:
            job.stop = why
        if any(job.thread is threading.current_thread() for job in active):
            return False
        for job in active:
            job.finished.wait()
        return True
