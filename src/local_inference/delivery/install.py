"""Carries out a plan: fetch, verify, import, and only then record. The caller holds the model's lock."""

import json
import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from local_inference.delivery.download import Advance, download, size_of
from local_inference.delivery.errors import VerificationError
from local_inference.delivery.importer.files import checkpoint_files
from local_inference.delivery.network import Network
from local_inference.delivery.plan import InstallPlan, PlannedFile
from local_inference.delivery.projector.record import IMPORTED_NAME, projector_id, write_promise
from local_inference.delivery.store import InstalledFile, InstalledModel, ModelStore
from local_inference.delivery.verify import Expected, sha256_of
from local_inference.system.files import atomic_write, sync_to_disk, when_free
from local_inference.system.machine import Machine, require_fit, shortfalls
from local_inference.system.progress import Progress, ProgressCallback, Stage

_PENDING_NAME = "pending.json"


def pending_bytes(staging: Path) -> tuple[int, int]:
    """How much of an unfinished download has arrived, and its whole size."""
    done = 0
    total = 0
    with suppress(OSError):
        done = sum(map(size_of, staging.glob("*.part")))
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError):
        total = int(sum(json.loads((staging / _PENDING_NAME).read_bytes())["sizes"].values()))
    return done, max(done, total)


def discard_unfinished(store: ModelStore, model_id: str) -> None:
    shutil.rmtree(store.staging(model_id), ignore_errors=True)
    # Succeeds only on a folder that holds nothing else.
    with suppress(OSError):
        (store.folder / model_id).rmdir()


def _part_name(expected: Expected) -> str:
    """Names a download by its hash, so that the bytes of a file that has since changed are never built upon."""
    return f"{expected.digest}.part"


@dataclass(frozen=True)
class Installer:
    store: ModelStore
    model_id: str
    name: str
    progress: ProgressCallback

    @property
    def _staging(self) -> Path:
        return self.store.staging(self.model_id)

    def install(self, plan: InstallPlan, network: Network, machine: Machine) -> InstalledModel:
        if plan.is_checkpoint and plan.quant:
            from local_inference.delivery.importer.convert import check_quant

            check_quant(plan.quant)
        self._prepare({_part_name(file.expected): file.expected.size for file in plan.files})
        total = sum(file.expected.size for file in plan.files)
        missing = sum(
            file.expected.size - size_of(self._staging / _part_name(file.expected))
            for file in plan.files
            if not self._copies(file)
        )
        require_fit(self.name, shortfalls(machine, disk=missing), "Free some space and try again.")
        paths: dict[str, Path] = {}
        before = 0

        def advance(stage: Stage, done: int) -> None:
            self.progress(Progress(self.name, stage, before + done, total))

        for file in plan.files:
            paths[file.expected.name] = self._fetch(file, network, advance)
            before += file.expected.size
            if plan.is_checkpoint and len(paths) == 1:
                from local_inference.delivery.importer.convert import check_architecture

                check_architecture(paths)
        if plan.is_checkpoint:
            return self._import(paths, plan.source, plan.revision, plan.quant)
        verified = [(paths[file.expected.name], file.expected) for file in plan.files]
        write_promise(self.store, self.model_id, plan.projector)
        return self._commit(plan.source, plan.revision, verified)

    def import_folder(self, folder: Path) -> InstalledModel:
        self._prepare({})
        return self._import(checkpoint_files(folder), str(folder.resolve()), None, None)

    def _prepare(self, sizes: dict[str, int]) -> None:
        """Clears away what a killed import or an older version of the model left."""
        self._staging.mkdir(parents=True, exist_ok=True)
        for path in self._staging.iterdir():
            if path.is_dir():
                shutil.rmtree(path)
            elif path.name not in (*sizes, _PENDING_NAME):
                path.unlink()
        with atomic_write(self._staging / _PENDING_NAME, durable=False) as file:
            file.write(json.dumps({"format": 1, "sizes": sizes}).encode())

    def _destination(self, expected: Expected) -> Path:
        return self._staging.parent / expected.name.rpartition("/")[2]

    def _copies(self, file: PlannedFile) -> list[Path]:
        # A file at the destination was copied there by hand, or left by a kill just before the record.
        return [path for path in (self._destination(file.expected), *file.copies) if os.path.isfile(path)]

    def _fetch(self, file: PlannedFile, network: Network, advance: Advance) -> Path:
        for copy in self._copies(file):
            with suppress(VerificationError, PermissionError):
                file.expected.check_file(copy, lambda done: advance("verify", done))
                return copy
        part = self._staging / _part_name(file.expected)
        download(file.url, file.expected, part, network, advance)
        return part

    def _import(
        self, files: Mapping[str, Path], source: str, revision: str | None, quant: str | None
    ) -> InstalledModel:
        from local_inference.delivery.importer.convert import convert

        result = self._staging / "imported.gguf"
        made = {f"{self.model_id}.gguf": result}
        if projector := convert(files, result, quant, self.name, self.progress):
            made[IMPORTED_NAME] = projector
        write_promise(self.store, self.model_id, None)
        return self._commit(source, revision, [(path, self._hashed(path, name)) for name, path in made.items()])

    def _hashed(self, path: Path, name: str) -> Expected:
        size = size_of(path)
        digest = sha256_of(path, lambda done: self.progress(Progress(self.name, "verify", done, size)))
        return Expected(name, size, digest)

    def _commit(self, source: str, revision: str | None, verified: list[tuple[Path, Expected]]) -> InstalledModel:
        self.store.forget(self.model_id)
        # A projector from an earlier install may not suit these weights. If it does, it is verified where it lies.
        self.store.forget(projector_id(self.model_id))
        files = []
        for path, expected in verified:
            destination = self._destination(expected)
            if path != destination:
                staged = path if path.parent == self._staging else self._borrow(path)
                when_free(partial(staged.replace, destination))
            sha256 = expected.digest if len(expected.digest) == 64 else sha256_of(destination)
            files.append(InstalledFile(destination, expected.size, sha256))
        model = InstalledModel(self.model_id, source, revision, tuple(files))
        self.store.write_record(model)
        when_free(partial(shutil.rmtree, self._staging))
        return model

    def _borrow(self, cached: Path) -> Path:
        """Hard-links a file of the hub's cache, or else copies it, so that clearing that cache takes nothing away."""
        own = self._staging / "borrowed"
        try:
            os.link(cached.resolve(), own)
        except OSError:
            shutil.copyfile(cached, own)
            sync_to_disk(own)
        return own
