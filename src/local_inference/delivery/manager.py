"""Installs, watches and removes the models under one root folder."""

import difflib
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from local_inference.core.checks import check_function, check_type
from local_inference.core.errors import ModelNotFoundError
from local_inference.delivery.catalog import Catalog, in_offer_order
from local_inference.delivery.errors import (
    CheckpointError,
    DownloadNotAllowedError,
    InstallStoppedError,
    ModelNotOfferedError,
    StorageError,
    as_storage_error,
)
from local_inference.delivery.install import Installer, discard_unfinished, pending_bytes
from local_inference.delivery.job import InstallJob, InstallJobs, InstallStatus
from local_inference.delivery.locks import exclusive, is_being_installed
from local_inference.delivery.manifest import MEGABYTE, ModelEntry, ModelInfo
from local_inference.delivery.names import HubReference, model_id, projector_of
from local_inference.delivery.network import PERMIT_SECONDS, POLL_SECONDS, SYSTEM_CLOCK, Clock, Network, sleep
from local_inference.delivery.plan import plan_for
from local_inference.delivery.projector.download import ProjectorDownload
from local_inference.delivery.projector.named import named_projector, record_named_projector
from local_inference.delivery.projector.record import installed_projector, projector_id
from local_inference.delivery.projector.status import status_in
from local_inference.delivery.recheck import recheck
from local_inference.delivery.store import InstalledModel, ModelStore
from local_inference.delivery.transport import Downloader, HttpDownloader, shown
from local_inference.system.machine import Machine, Shortfall, probe_machine, require_fit, shortfalls
from local_inference.system.progress import Progress, ProgressCallback

Name = str | Path

# By a model's folder. An app gives the engine only a path, and its rules must still govern the projector's download.
_app_managers: "dict[Path, ModelManager]" = {}


def manager_of(store: ModelStore, name: Name) -> "ModelManager":
    """The app's manager that last returned this model, or else one with the default settings."""
    folder = store.folder / store.spelling(model_id(name))
    return _app_managers.get(folder.resolve()) or ModelManager(store.root)


def _is_foreign(model: InstalledModel, entry: ModelInfo) -> bool:
    """Whether other bytes from another host have the entry's id, as when two apps share a root."""
    if not isinstance(entry, ModelEntry) or model.files[0].sha256 == entry.file.sha256:
        return False
    return model.source.lower().split("/")[:3] != shown(entry.file.url).lower().split("/")[:3]


class ModelManager:
    """Installs, watches and removes the models in `<root>/models/`.

    A name is a catalog id, an `hf:` reference, or a checkpoint folder as a Path.
    `allow_download(name)` is asked before every download or resume, and twice a second during one.
    `host_check(entry)` returns the app's own reason why a model does not fit, or None.
    """

    def __init__(
        self,
        root: str | os.PathLike[str] | None = None,
        catalog: Catalog | None = None,
        *,
        allow_download: Callable[[str], bool] | None = None,
        host_check: Callable[[ModelInfo], str | None] | None = None,
        downloader: Downloader | None = None,
        probe: Callable[[Path], Machine] | None = None,
        clock: Clock | None = None,
    ) -> None:
        self.store = ModelStore(root)
        self.catalog = catalog or Catalog()
        check_type("catalog", self.catalog, Catalog)
        for name, function in (("allow_download", allow_download), ("host_check", host_check), ("probe", probe)):
            check_function(name, function)
        self._allow_download = allow_download or (lambda _: True)
        self._host_check = host_check or (lambda _: None)
        self._downloader = downloader or HttpDownloader()
        self._probe = probe or probe_machine
        self._clock = clock or SYSTEM_CLOCK
        self._has_own_settings = bool(catalog or allow_download or downloader)
        self._jobs = InstallJobs()

    def offers(self) -> list[ModelInfo]:
        """The active models that fit: recommended first, then the highest RAM floor, then the larger file."""
        machine = self._probe(self.store.folder)
        return in_offer_order([entry for entry in self._active_entries() if not self._shortfalls(entry, machine)])

    def fit(self, name: str) -> list[Shortfall]:
        """Why a catalog model does not fit this machine. Empty if it does."""
        return self._shortfalls(self._entry(name), self._probe(self.store.folder))

    def installed(self) -> list[InstalledModel]:
        return [model for key in self.store.ids() if (model := self._find(key))]

    def path(self, name: Name) -> Path | None:
        """The file to load, if the model is installed and not revoked."""
        model = self._find(self._key(name))
        return model.path if model else None

    def install(self, name: Name, *, progress: ProgressCallback | None = None, check_fit: bool = True) -> Path:
        """Returns the model's file, after downloading, resuming or importing as needed."""
        with self._jobs.in_foreground(self._key(name), InstallJob(str(name), progress)) as job:
            return self._install(name, job, check_fit)

    def install_projector(
        self, name: Name, *, progress: ProgressCallback | None = None, check_fit: bool = True
    ) -> Path:
        """Returns the file with which the model reads images, after installing the model and then that file as needed.

        The first image does this by itself. Call it beforehand to be ready for use with no network.
        """
        key = self._key(name)
        with self._jobs.in_foreground(key, InstallJob(str(name), progress)) as job:
            self._install(name, job, check_fit)
            if file := installed_projector(self.store, self._installed(key)):
                return file.path
            with self._writing(key, projector_id(key), projector_of(name), job):
                model = self._installed(key)
                if file := installed_projector(self.store, model):
                    return file.path
                machine = self._probe(self.store.folder)
                download = ProjectorDownload(self.store, model, job.name, job.report, self._network(job), machine)
                return download.run(named_projector(model, self.catalog.get(key)))

    def projector_status(self, name: Name) -> InstallStatus | None:
        """Whether the model's projector is `absent`, partly there (`paused`) or `installed`. None if it has none."""
        key = self._key(name)
        entry = self.catalog.get(key)
        if not self._find(key) and isinstance(entry, ModelEntry):
            return InstallStatus(key, "absent", total=entry.projector.size_bytes) if entry.projector else None
        return status_in(self.store, name, key)

    def start(self, name: Name, *, progress: ProgressCallback | None = None, check_fit: bool = True) -> None:
        """Installs or resumes in the background. A failure shows in `status` and is raised by `wait`."""
        key = self._key(name)
        job = InstallJob(str(name), progress)
        job.thread = threading.Thread(target=self._install_when_allowed, args=(name, job, check_fit), daemon=True)
        self._jobs.start(key, job)

    def status(self, name: Name) -> InstallStatus:
        key = self._key(name)
        jobs = self._jobs.of(key)
        active = self._jobs.running(key)
        if model := self._find(key):
            return InstallStatus(key, "installed", done=model.size, total=model.size, path=model.path)
        done, total = pending_bytes(self.store.staging(key))
        status = InstallStatus(key, "absent", None, done, total, can_resume=done > 0)
        if active:
            status = status._replace(state="waiting" if active[0].waiting else "installing", stage="download")
            latest = active[0].latest
            return status._replace(stage=latest.stage, done=latest.done, total=latest.total) if latest else status
        # Looked at again, since another process may have finished after the first look.
        if is_being_installed(self.store, key) or self._find(key):
            return status._replace(state="installing", stage="download")
        last = jobs[-1] if jobs else None
        if last and last.error and not isinstance(last.error, InstallStoppedError):
            return status._replace(state="failed", error=last.error)
        return status._replace(state="paused") if done or (last and last.stop == "paused") else status

    def watch(self, name: Name) -> Iterator[InstallStatus]:
        """The status now and at each change, until the install ends. It may be another process's."""
        last = None
        while last is None or last.is_active:
            if last:
                time.sleep(POLL_SECONDS)
            if (status := self.status(name)) != last:
                last = status
                yield status

    def wait(self, name: Name) -> Path:
        """The file that a background install ends with, or its error."""
        *_, status = self.watch(name)
        if status.path:
            return status.path
        raise status.error or InstallStoppedError(f"{name} is not being installed: it is {status.state}.")

    def pause(self, name: Name) -> None:
        """Stops this manager's install and keeps what has arrived. `start` or `install` resumes it."""
        self._jobs.stop(self._key(name), "paused")

    def cancel(self, name: Name) -> None:
        """Stops the install and deletes what has arrived. An installed model stays."""
        key = self._key(name)
        if not self._jobs.stop(key, "cancelled"):
            return
        for unfinished in (projector_id(key), key):
            if os.path.exists(self.store.staging(unfinished)):
                with as_storage_error(), exclusive(self.store, key):
                    discard_unfinished(self.store, unfinished)

    def remove(self, name: Name) -> bool:
        """Deletes the model's folder, with its projector. False if there was none."""
        key = self._key(name)
        folder = self.store.folder / key
        existed = os.path.lexists(folder)
        if not self._jobs.stop(key, "cancelled") or not os.path.lexists(folder):
            return existed
        with as_storage_error(), exclusive(self.store, key):
            self.store.delete(key)
        return True

    def verify(self, name: Name, *, progress: ProgressCallback | None = None) -> InstalledModel:
        """Hashes the files again. A model or a projector that fails raises VerificationError and is uninstalled."""
        check_function("progress", progress)
        model = self.store.record(self._key(name))
        if model is None:
            raise ModelNotFoundError(f"{name} is not installed.")
        recheck(self.store, model, str(name), progress or (lambda _: None))
        return model

    def _key(self, name: Name) -> str:
        key = model_id(name)
        entry = self.catalog.get(key)
        return self.store.spelling(entry.id if entry else key)

    def _active_entries(self) -> list[ModelInfo]:
        return [entry for entry in self.catalog.entries() if entry.status == "active"]

    def _entry(self, name: str, *, wait: bool = False) -> ModelInfo:
        if entry := self.catalog.get(model_id(name), wait=wait):
            return entry
        known = [entry.id for entry in self._active_entries()]
        similar = difflib.get_close_matches(name.lower(), known) or known[:20]
        raise ModelNotFoundError(f"No file or catalog model is named {name}. The catalog has {', '.join(similar)}.")

    def _find(self, key: str) -> InstalledModel | None:
        entry = self.catalog.get(key)
        model = self.store.find(key)
        if model is None or (entry and (entry.status == "revoked" or _is_foreign(model, entry))):
            return None
        self._hand_over(model, entry)
        return model

    def _hand_over(self, model: InstalledModel, entry: ModelInfo | None) -> None:
        """Leaves what an engine needs to fetch the model's projector."""
        if self._has_own_settings:
            _app_managers[model.path.parent.resolve()] = self
        record_named_projector(self.store, model, entry)

    def _installed(self, key: str) -> InstalledModel:
        if model := self._find(key):
            return model
        raise ModelNotFoundError(f"{key} is no longer installed.")

    def _shortfalls(self, entry: ModelInfo, machine: Machine) -> list[Shortfall]:
        key = self.store.spelling(entry.id)
        if self.store.find(key):
            machine = machine._replace(free_disk=None)
        arrived, _ = pending_bytes(self.store.staging(key))
        missing = shortfalls(
            machine,
            ram=entry.requirements.min_physical_ram_mb * MEGABYTE,
            available_memory=entry.requirements.min_available_memory_mb * MEGABYTE,
            disk=max(0, entry.requirements.min_free_disk_mb * MEGABYTE - arrived),
        )
        reason = self._host_check(entry)
        return [*missing, Shortfall("host", reason=reason)] if reason else missing

    def _install_when_allowed(self, name: Name, job: InstallJob, check_fit: bool) -> None:
        with suppress(Exception), job.running():
            while True:
                with suppress(DownloadNotAllowedError):
                    self._install(name, job, check_fit)
                    return
                job.waiting = True
                job.latest = None
                while not (self._allow_download(job.name) or self.path(name)):
                    sleep(PERMIT_SECONDS, job.check)
                job.waiting = False

    def _install(self, name: Name, job: InstallJob, check_fit: bool) -> Path:
        if path := self.path(name):
            return path
        source: Path | HubReference | ModelInfo = (
            name if isinstance(name, Path) else HubReference.parse(name) or self._entry(name, wait=True)
        )
        if isinstance(source, ModelInfo):
            if source.status != "active":
                raise ModelNotOfferedError(f"{source.id} is {source.status} and is no longer offered.")
            if check_fit:
                require_fit(source.id, self.fit(source.id), "To install it anyway: check_fit=False, or pull --force.")
        key = self._key(name)
        with self._writing(key, key, job.name, job):
            model = self._find(key) or self._fetch(source, key, job)
        self._hand_over(model, self.catalog.get(key))
        return model.path

    @contextmanager
    def _writing(self, key: str, target: str, name: str, job: InstallJob) -> Iterator[None]:
        """Holds the lock of the model `key` while `target`, which is that model or its projector, is installed."""

        def follow_other_process() -> None:
            job.report(Progress(name, "download", *pending_bytes(self.store.staging(target))))

        with as_storage_error(), exclusive(self.store, key, follow_other_process):
            try:
                yield
            except BaseException as error:
                useless = job.stop == "cancelled" or isinstance(error, CheckpointError)
                if useless or not pending_bytes(self.store.staging(target))[0]:
                    discard_unfinished(self.store, target)
                raise

    def _fetch(self, source: Path | HubReference | ModelInfo, key: str, job: InstallJob) -> InstalledModel:
        self.store.refuse_newer(key)
        if other := self.store.find(key):
            raise StorageError(
                f"{key} is the id of another model, installed from {other.source}. "
                "Remove that one, or give this app's ModelManager a root of its own."
            )
        installer = Installer(self.store, key, job.name, job.report)
        if isinstance(source, Path):
            return installer.import_folder(source)
        network = self._network(job)
        return installer.install(plan_for(source, network), network, self._probe(self.store.folder))

    def _network(self, job: InstallJob) -> Network:
        def permit() -> None:
            if not self._allow_download(job.name):
                raise DownloadNotAllowedError(f"This app does not allow downloading {job.name} now.")

        return Network(self._downloader, self._clock, job.check, permit)
