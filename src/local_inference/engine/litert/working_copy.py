"""A copy of a model that the runtime never stops by itself, so that we see its end token and end the reply there.

The runtime swallows a file's stop tokens, has no setting to keep them, and does not say why it stopped.
"""

import errno
import os
import shutil
from contextlib import suppress
from pathlib import Path

import xxhash

from local_inference.core.checks import INT32_MAX
from local_inference.engine.litert.file import METADATA, SENTENCEPIECE, LiteRTFile
from local_inference.engine.litert.tokenizer import endings
from local_inference.engine.litert.vocabulary import SentencePieces
from local_inference.system.files import atomic_write, cache_folder
from local_inference.system.progress import size_text

_COPY = "model.litertlm"
_SOURCE = "source"
# The runtime keeps its packed weights beside the copy, and they take as much again.
_SIZES_ON_DISK = 2


def copies_folder() -> Path:
    return cache_folder() / "litert"


def folder_for(model: Path) -> Path:
    """A file that is changed or moved gets another folder."""
    status = model.stat()
    identity = os.fsencode(model.resolve()) + f" {status.st_size} {status.st_mtime_ns}".encode()
    return copies_folder() / xxhash.xxh64_hexdigest(identity)


def check_room(file: LiteRTFile) -> None:
    """Raises OSError unless the copy is there already or can be made. It writes nothing."""
    folder = folder_for(file.path)
    if (folder / _COPY).exists():
        return
    nearest = next(parent for parent in folder.absolute().parents if parent.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise OSError(errno.EACCES, f"{nearest} is not a folder that can be written to")
    needed = _SIZES_ON_DISK * file.size
    if shutil.disk_usage(nearest).free < needed:
        raise OSError(errno.ENOSPC, f"{nearest} does not have {size_text(needed)} free")


def working_copy(file: LiteRTFile) -> Path:
    """The copy, which is made if it is absent or cut short. The caller holds the folder's lock. Raises OSError."""
    _remove_orphans()
    copy = folder_for(file.path) / _COPY
    if copy.exists() and copy.stat().st_size > file.size:
        return copy
    shutil.rmtree(copy.parent, ignore_errors=True)
    check_room(file)
    copy.parent.mkdir()
    (copy.parent / _SOURCE).write_bytes(os.fsencode(file.path.resolve()))
    with file.path.open("rb") as original, atomic_write(copy) as output:
        shutil.copyfileobj(original, output)
        file.replace_sections(output, _without_stops(file))
    return copy


def _without_stops(file: LiteRTFile) -> dict[int, bytes]:
    settings = type(file.settings)()
    settings.CopyFrom(file.settings)
    settings.ClearField("stop_tokens")
    # The runtime insists on one stop token, and no vocabulary reaches this one.
    settings.stop_tokens.add().token_ids.ids.append(INT32_MAX)
    sections = {METADATA: settings.SerializeToString()}
    if isinstance(file.vocabulary, SentencePieces):
        sections[SENTENCEPIECE] = file.vocabulary.with_spelled(endings(file)[0].values())
    return sections


def _remove_orphans() -> None:
    """Remove the copies of files that have gone or changed."""
    for folder in filter(Path.is_dir, copies_folder().iterdir()):
        with suppress(OSError):
            if folder_for(Path(os.fsdecode((folder / _SOURCE).read_bytes()))) == folder:
                continue
        shutil.rmtree(folder, ignore_errors=True)
