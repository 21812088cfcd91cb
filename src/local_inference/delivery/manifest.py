"""Manifests, schema 1: the models that an app offers, each pinned to a size and a hash."""

from __future__ import annotations

import json
import math
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar
from urllib.parse import unquote, urlsplit

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from local_inference.core.checks import as_path
from local_inference.delivery.errors import ManifestError, as_storage_error
from local_inference.delivery.fields import first_problem
from local_inference.delivery.names import (
    MAX_ID_LENGTH,
    is_file_name,
    is_litert_file,
    is_model_file,
    is_model_id,
    split_part,
)
from local_inference.delivery.verify import check_file_magic, sha256_of

R = TypeVar("R", bound="_Record")

MEGABYTE = 2**20
MAX_MANIFEST_BYTES = 8 * MEGABYTE


def _rule(holds: Callable[[Any], object], message: str) -> AfterValidator:
    def check(value: Any) -> Any:
        if not holds(value):
            raise ValueError(message)
        return value

    return AfterValidator(check)


def is_https(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme == "https" and bool(parts.hostname) and parts.port != 0 and url.isprintable()
    except ValueError:
        return False


def file_name_in(url: str) -> str:
    return unquote(urlsplit(url).path.rpartition("/")[2])


def _names_a_model(url: str) -> bool:
    return is_model_file(file_name_in(url)) and is_file_name(file_name_in(url))


def _text_or_none(value: object) -> str | None:
    return value if isinstance(value, str) and 0 < len(value.strip()) <= 100 else None


def _file_or_none(value: object) -> object:
    is_a_file = isinstance(value, dict) and not value.keys().isdisjoint({"url", "sizeBytes", "sha256"})
    return value if is_a_file or isinstance(value, ModelFile) else None


_Text = Annotated[str, Field(max_length=1000), _rule(str.strip, "must not be empty")]
_Count = Annotated[int, Field(strict=True, ge=0, lt=2**63)]
_Id = Annotated[
    str, _rule(is_model_id, f"must be up to {MAX_ID_LENGTH} letters, digits, '.', '_' or '-', not dots alone")
]
_Url = Annotated[
    str, _rule(is_https, "must be an https URL"), _rule(_names_a_model, "must end in a .gguf or .litertlm file's name")
]


class _Record(BaseModel):
    # Unknown fields are ignored, so that a manifest may carry an app's own.
    model_config = ConfigDict(frozen=True, alias_generator=to_camel, populate_by_name=True)

    @classmethod
    def _checked(cls: type[R], fields: object) -> R:
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            raise _rejection(*first_problem(error)) from None

    def to_json(self) -> str:
        """The JSON text, in ASCII only, so that it survives a shell's redirection in any locale."""
        return json.dumps(self.model_dump(by_alias=True, exclude_none=True), indent=2)


class Requirements(_Record):
    """What a model needs of a machine, in megabytes of 1024 x 1024 bytes."""

    min_physical_ram_mb: _Count = Field(alias="minPhysicalRamMB")
    min_available_memory_mb: _Count = Field(alias="minAvailableMemoryMB")
    min_free_disk_mb: _Count = Field(alias="minFreeDiskMB")

    @classmethod
    def for_size(cls, size: int, *, checkpoint: int = 0) -> Requirements:
        """Estimates for a file of `size` bytes, imported from a checkpoint of `checkpoint` bytes if any."""
        # The weights, a quarter more for the context, and the process itself; then half again for the system.
        memory = math.ceil(size * 1.25 / MEGABYTE) + 256
        on_disk = size + 2 * checkpoint
        return cls(
            minPhysicalRamMB=math.ceil(memory * 1.5 / 256) * 256,
            minAvailableMemoryMB=memory,
            minFreeDiskMB=-(-on_disk * 11 // (10 * MEGABYTE)) + 500,
        )


class ModelFile(_Record):
    url: _Url
    size_bytes: Annotated[_Count, Field(gt=0)]
    sha256: Annotated[str, Field(pattern=r"^[0-9a-fA-F]{64}$"), AfterValidator(str.lower)]

    @property
    def name(self) -> str:
        return file_name_in(self.url)


class ModelInfo(_Record):
    """What a catalog says about a model, wherever its file comes from."""

    id: _Id
    version: Annotated[int, Field(strict=True)]
    display_name: _Text
    params: Annotated[_Text, Field(coerce_numbers_to_str=True)]
    quant: _Text
    status: Literal["active", "deprecated", "revoked"] = "active"
    recommended: Annotated[bool, Field(strict=True)] = False
    requirements: Requirements
    # Not part of schema 1, so a manifest that uses the name for something else must still load.
    license: Annotated[_Text | None, BeforeValidator(_text_or_none)] = None

    @property
    def size_bytes(self) -> int:
        """The size of the download."""
        raise NotImplementedError

    @property
    def kind(self) -> Literal["chat", "embedding"]:
        return "chat"


class ModelEntry(ModelInfo):
    """A model in a manifest."""

    format: Literal["gguf", "litertlm"]
    file: ModelFile
    # As with `license`, a manifest that uses the name for something else must still load.
    projector: Annotated[ModelFile | None, BeforeValidator(_file_or_none)] = None

    @property
    def size_bytes(self) -> int:
        return self.file.size_bytes

    @classmethod
    @as_storage_error()
    def for_file(
        cls,
        path: str | os.PathLike[str],
        url: str,
        *,
        projector: str | os.PathLike[str] | None = None,
        projector_url: str | None = None,
        **fields: Any,
    ) -> ModelEntry:
        """The entry for a local file that will be published at `url`. `fields` gives `params` and `quant` at least.

        `projector` is the local file with which the model reads images, to be published at `projector_url`.
        """
        path = as_path("path", path)
        if (split := split_part(path.name)) and split[1] > 1:
            raise ManifestError(f"{path.name} is a part of a split model, and an entry has one file. Merge the parts.")
        if (projector is None) != (projector_url is None):
            raise ManifestError("A projector needs both its file and the URL where it will be published.")
        paths = {"file": path}
        files = {"file": _unhashed(path, url)}
        if projector is not None:
            paths["projector"] = as_path("projector", projector)
            files["projector"] = _unhashed(paths["projector"], projector_url)
        # The hashes come last, so that a typing mistake is reported without the wait.
        entry = cls._checked(
            {
                "id": re.sub(r"[^a-z0-9._]+", "-", path.stem.lower()),
                "version": 1,
                "display_name": path.stem,
                "format": "litertlm" if is_litert_file(path) else "gguf",
                "requirements": Requirements.for_size(sum(file["size_bytes"] for file in files.values())),
                **fields,
                **files,
            }
        )
        hashed = {field: files[field] | {"sha256": sha256_of(paths[field])} for field in files}
        return entry.model_copy(update={field: ModelFile.model_validate(file) for field, file in hashed.items()})


def _unhashed(path: Path, url: str | None) -> dict[str, Any]:
    size = path.stat().st_size
    check_file_magic(path, path.name)
    return {"url": url, "size_bytes": size, "sha256": "0" * 64}


def _rejection(path: str, reason: str) -> ManifestError:
    problem = f"{path}: {reason}" if path else reason
    return ManifestError(f"The manifest is not valid: {problem}.", path)


class Manifest(_Record):
    """A list of models. Build one with `load` or `parse`, which raise ManifestError for the first bad field."""

    schema_version: Annotated[int, Field(strict=True), _rule(lambda version: version == 1, "must be 1")]
    manifest_version: _Text
    models: Annotated[tuple[ModelEntry, ...], _rule(len, "must not be empty")]

    @classmethod
    def parse(cls, source: str | bytes | dict[str, Any]) -> Manifest:
        """Reads JSON text, or the dict that it decodes to."""
        if isinstance(source, str | bytes):
            if len(source) > MAX_MANIFEST_BYTES:
                raise _rejection("", f"it is larger than {MAX_MANIFEST_BYTES // MEGABYTE} MB")
            try:
                source = json.loads(source.removeprefix("\ufeff") if isinstance(source, str) else source)
            except (ValueError, RecursionError) as error:
                raise _rejection("", f"it is not JSON ({error})") from None
        manifest = cls._checked(source)
        seen = set()
        for index, model in enumerate(manifest.models):
            # Ids name folders, and on macOS and Windows two that differ in case name the same one.
            if model.id.lower() in seen:
                raise _rejection(f"models[{index}].id", f"{model.id} is listed twice")
            seen.add(model.id.lower())
        return manifest

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Manifest:
        try:
            with as_path("path", path).open("rb") as file:
                return cls.parse(file.read(MAX_MANIFEST_BYTES + 1))
        except OSError as error:
            raise ManifestError(f"The manifest cannot be read: {error}") from error
