"""The models folder. A model is installed from the moment its record is written. Quick to import."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from local_inference.core.checks import as_path
from local_inference.delivery.errors import StorageError, as_storage_error
from local_inference.delivery.names import is_file_name, is_model_id
from local_inference.system.files import atomic_write, data_folder, when_free

RECORD_NAME = "installed.json"
RECORD_FORMAT = 1
_IN_USE_SECONDS = 1.0


class InstalledFile(NamedTuple):
    path: Path
    size: int
    sha256: str


class InstalledModel(NamedTuple):
    """A model on disk. `source` is the URL, `hf:` reference or folder that it came from, and `revision` its commit."""

    id: str
    source: str
    revision: str | None
    files: tuple[InstalledFile, ...]

    @property
    def path(self) -> Path:
        """The file to load. llama.cpp finds the other parts of a split model beside it."""
        return self.files[0].path

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)


class ModelStore:
    """The models on disk. `<root>/models/<id>/` holds one's files, its record and, while it downloads, `.partial/`."""

    def __init__(self, root: str | os.PathLike[str] | None = None) -> None:
        self.root = as_path("root", data_folder() if root is None else root).absolute()
        self.folder = self.root / "models"

    def staging(self, model_id: str) -> Path:
        return self.folder / model_id / ".partial"

    def lock_file(self, model_id: str) -> Path:
        # Outside the model's folder, which is removed while the lock is held.
        return self.root / "locks" / f"{model_id}.lock"

    def ids(self) -> list[str]:
        """Every model with a folder here, whole or not."""
        return sorted(path.name for path in self.folder.glob("*") if is_model_id(path.name) and os.path.isdir(path))

    def spelling(self, model_id: str) -> str:
        """The id as its folder spells it, since people type ids in any letter case."""
        if os.path.isdir(self.folder / model_id):
            return model_id
        return next((each for each in self.ids() if each.lower() == model_id.lower()), model_id)

    @as_storage_error()
    def _read_record(self, model_id: str) -> Any:
        try:
            return json.loads((self.folder / model_id / RECORD_NAME).read_bytes())
        except (FileNotFoundError, NotADirectoryError, ValueError, RecursionError):
            return None

    def refuse_newer(self, model_id: str) -> None:
        record = self._read_record(model_id)
        if isinstance(record, dict) and isinstance(record.get("format"), int) and record["format"] > RECORD_FORMAT:
            raise StorageError(f"{model_id} was installed by a newer version. Upgrade, or remove the model.")

    def record(self, model_id: str) -> InstalledModel | None:
        """What was installed, whether or not its files are still whole. None if the record is absent or damaged."""
        record = self._read_record(model_id)
        with suppress(ValueError, TypeError, KeyError, OverflowError):
            files = tuple(
                InstalledFile(self.folder / model_id / file["name"], int(file["size"]), str(file["sha256"]))
                for file in record["files"]
            )
            has_safe_names = all(is_file_name(file["name"]) for file in record["files"])
            if record["format"] == RECORD_FORMAT and files and has_safe_names:
                return InstalledModel(model_id, str(record["source"]), record["revision"], files)
        return None

    @as_storage_error()
    def find(self, model_id: str) -> InstalledModel | None:
        """The model, if every file is there at its recorded size. Nothing is hashed."""
        model = self.record(model_id)
        whole = model and all(file.path.is_file() and file.path.stat().st_size == file.size for file in model.files)
        return model if whole else None

    def write_record(self, model: InstalledModel) -> None:
        files = [{"name": file.path.name, "size": file.size, "sha256": file.sha256} for file in model.files]
        record = {"format": RECORD_FORMAT, "source": model.source, "revision": model.revision, "files": files}
        path = self.folder / model.id / RECORD_NAME
        with atomic_write(path) as file:
            file.write(json.dumps(record, indent=2).encode())
        # Whoever may read the model may read its record: an image is often built and run by different users.
        path.chmod(model.path.stat().st_mode & 0o644)

    def forget(self, model_id: str) -> None:
        when_free(lambda: (self.folder / model_id / RECORD_NAME).unlink(missing_ok=True))

    def delete(self, model_id: str) -> None:
        """Deletes the model's folder. If Windows has a file of it in use, raises StorageError and deletes nothing."""
        import shutil

        folder = self.folder / model_id
        if _is_link(folder):
            folder.unlink()
            return
        model = None
        with suppress(StorageError):
            model = self.record(model_id)

        def delete_weights() -> None:
            for path in folder.rglob("*"):
                if path.is_file():
                    # This changes nothing, but fails on a file that is open.
                    os.rename(path, path)
            if model:
                # A loaded model's file is mapped and not open, which shows only in the attempt to delete it.
                model.path.unlink(missing_ok=True)

        try:
            when_free(delete_weights, _IN_USE_SECONDS)
        except PermissionError as error:
            raise StorageError(
                f"{model_id} was not removed, since {error.filename} is in use or protected ({error.strerror}). "
                "Close the programs that have the model loaded, and try again."
            ) from error
        when_free(lambda: shutil.rmtree(folder))


def _is_link(path: Path) -> bool:
    """Whether it is a symbolic link, or a Windows junction, which `is_symlink` takes for a folder."""
    try:
        os.readlink(path)
    except (OSError, ValueError):
        return False
    return True
