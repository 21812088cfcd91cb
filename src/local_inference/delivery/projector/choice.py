"""Which of the projectors in a repository or a folder belongs to a model, as far as the files' names tell."""

import posixpath
import re
from collections.abc import Collection

from local_inference.delivery.names import is_litert_file

# Best first. Q8_0 is about half the download of F16, and our own CPU kernels take it.
_PREFERRED = ("q8_0", "f16", "fp16", "bf16", "f32", "fp32")
_PRECISION = r"(?<![a-z0-9])(b?fp?(16|32)|(ud-)?i?q\d(_[a-z0-9]{1,2})*)(?![a-z0-9])"


def is_projector(path: str) -> bool:
    return bool(re.search(r"(?i)(?<![a-z])mmproj.*\.gguf$", path))


def _subject(path: str) -> str:
    """The words of a file's name that say which model it is of, each followed by a hyphen."""
    name = re.sub(rf"{_PRECISION}|mmproj|(-\d{{5}}-of-\d{{5}})?\.gguf$", "-", posixpath.basename(path).lower())
    return "".join(f"{word}-" for word in re.findall(r"[^\W_]+", name) if word not in ("model", "ggml"))


def _rank(path: str) -> tuple[int, str]:
    tags = [tag[0] for tag in re.finditer(_PRECISION, posixpath.basename(path).lower())]
    return min((_PREFERRED.index(tag) for tag in tags if tag in _PREFERRED), default=len(_PREFERRED)), path


def _nearest(projectors: list[str], model: str, models: list[str]) -> list[str]:
    """Those in the model's folder or the nearest one above it, else those in folders that hold no model."""
    folder = model
    while folder:
        folder = posixpath.dirname(folder)
        if found := [path for path in projectors if posixpath.dirname(path) == folder]:
            return found
    taken = {posixpath.dirname(path) for path in models}
    return [path for path in projectors if posixpath.dirname(path) not in taken]


def choose_projector(model: str, paths: Collection[str]) -> str | None:
    """The projector among `paths` for the file `model`. None if there is none, or several that may differ in kind."""
    projectors = [path for path in paths if is_projector(path)]
    if not projectors or is_projector(model) or is_litert_file(model):
        return None
    models = [path for path in paths if path.lower().endswith(".gguf") and not is_projector(path)]
    nearest = _nearest(projectors, model, models)
    subjects = {_subject(path) for path in nearest}
    # A name that says nothing, such as mmproj-F16.gguf, is the empty start of every model's name.
    if own := [subject for subject in subjects if _subject(model).startswith(subject)]:
        subjects = {max(own, key=len)}
    else:
        subjects = {subject for subject in subjects if not any(_subject(path).startswith(subject) for path in models)}
    if len(subjects) != 1:
        return None
    return min((path for path in nearest if _subject(path) in subjects), key=_rank)
