"""The ways to name a model, and the id that each is installed under. Quick to import."""

import re
from pathlib import Path
from typing import NamedTuple

from local_inference.core.checks import as_path
from local_inference.core.errors import InvalidArgumentError
from local_inference.delivery.errors import as_storage_error

MAX_ID_LENGTH = 128
DIGEST = "^([0-9a-f]{40}|[0-9a-f]{64})$"
# Not compiled here, which would cost every launch more than the rest of this module.
_HUB_REFERENCE = (
    r"(?ai)hf:(?P<repo>\w[\w.-]{0,95}/\w[\w.-]{0,95})(?:/(?P<file>[^:]+\.(?:gguf|litertlm)))?/?"
    r"(?::(?P<quant>[\w.-]{1,32}))?"
)
_WINDOWS_DEVICE = r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\..*)?"


def split_part(name: str) -> tuple[str, int] | None:
    """The name that all parts of a split GGUF share, and how many there are. None if `name` is not such a part."""
    split = re.fullmatch(r"(.+)-[0-9]{5}-of-([0-9]{5})\.gguf", name)
    return (split[1], int(split[2])) if split else None


def projector_of(name: object) -> str:
    """What progress and errors call a model's projector."""
    return f"the projector of {name}"


def is_litert_file(name: object) -> bool:
    return str(name).lower().endswith(".litertlm")


def is_model_file(name: str) -> bool:
    return name.lower().endswith(".gguf") or is_litert_file(name)


def is_model_id(text: str) -> bool:
    return len(text) <= MAX_ID_LENGTH and bool(re.fullmatch(r"[A-Za-z0-9._-]+", text) and text.strip("."))


def is_file_name(text: str) -> bool:
    """Whether `text` names a visible file inside a folder, on every system."""
    plain = re.fullmatch(r'[^./\\:*?"<>|][^/\\:*?"<>|]*', text) and text.isprintable()
    return bool(plain) and len(text.encode()) <= 240 and not re.fullmatch(_WINDOWS_DEVICE, text)


def _derived_id(kind: str, label: str, identity: object) -> str:
    import hashlib

    readable = re.sub(r"[^a-z0-9._]+", "-", label.lower()).strip("-")[:80]
    return f"{kind}-{readable}-{hashlib.sha256(ascii(identity).encode()).hexdigest()[:10]}"


class HubReference(NamedTuple):
    """A model on the hub, written `hf:owner/repo[/file.gguf][:QUANT]`."""

    repo: str
    file: str | None = None
    quant: str | None = None

    @classmethod
    def parse(cls, name: str) -> "HubReference | None":
        """Reads a reference, or returns None for a name that does not start with `hf:`."""
        if not name.lower().startswith("hf:"):
            return None
        match = re.fullmatch(_HUB_REFERENCE, name)
        if not match:
            raise InvalidArgumentError(f"{name!r:.200} is not of the form hf:owner/repo[/file.gguf][:QUANT].")
        if match["quant"] and is_litert_file(match["file"]):
            raise InvalidArgumentError(f"{name!r:.200} names a .litertlm file, which has no quantizations to pick.")
        return cls(match["repo"], match["file"], match["quant"] and match["quant"].upper())

    @property
    def id(self) -> str:
        return _derived_id("hf", str(self)[3:], (self.repo.lower(), self.file, self.quant))

    def __str__(self) -> str:
        return f"hf:{self.repo}" + (f"/{self.file}" if self.file else "") + (f":{self.quant}" if self.quant else "")


@as_storage_error()
def _folder_id(folder: Path) -> str:
    """An id that changes with any file of the checkpoint, so that a model that was trained on is imported again."""
    from local_inference.delivery.importer.files import checkpoint_files

    folder = folder.resolve()
    stats = {name: path.stat() for name, path in checkpoint_files(folder).items()}
    identity = (str(folder), [(name, stat.st_size, stat.st_mtime_ns) for name, stat in stats.items()])
    return _derived_id("folder", folder.name, identity)


def model_id(name: str | Path) -> str:
    """The id of a catalog id, an `hf:` reference or a checkpoint's folder."""
    if isinstance(name, Path):
        return _folder_id(as_path("A checkpoint's folder", name))
    if not isinstance(name, str):
        raise InvalidArgumentError(f"A model's name must be a string, not {type(name).__name__}.")
    if reference := HubReference.parse(name):
        return reference.id
    if not is_model_id(name):
        raise InvalidArgumentError(f"{name!r:.200} is neither a model id nor an hf: reference.")
    return name
