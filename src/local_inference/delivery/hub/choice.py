"""Which of a repository's GGUF files a reference means."""

import re
from collections.abc import Collection, Sequence

from local_inference.core.errors import ModelNotFoundError
from local_inference.delivery.names import HubReference, is_litert_file, split_part
from local_inference.delivery.projector.choice import is_projector

# Q4_0 first: on a CPU, llama.cpp repacks it for the fastest small batches.
_PREFERRED_QUANTS = ("Q4_0", "Q4_K_M", "Q8_0")
_DRAFT_HEAD_OR_CALIBRATION = re.compile(r"(^|/)(mtp|eagle3|dflash|dspark)[/-]|(^|/)imatrix[^/]*$", re.I)


def _is_model(path: str) -> bool:
    return not is_projector(path) and not _DRAFT_HEAD_OR_CALIBRATION.search(path)


def _whole_name(path: str) -> str:
    split = split_part(path)
    return split[0] if split else path[: -len(".gguf")]


def models_among(paths: Collection[str], reference: HubReference) -> list[str]:
    """Names each model once, without its ending or part number. A file that the reference names always counts."""
    ggufs = (path for path in paths if path.lower().endswith(".gguf"))
    return sorted({_whole_name(path) for path in ggufs if reference.file or _is_model(path)})


def _with_quant(models: list[str], repo: str, quant: str) -> list[str]:
    """The models in one quantization: those with the repository's own name, else any name, else the tag within one."""
    own_name = re.escape(repo.partition("/")[2].lower().removesuffix("-gguf"))
    tag = re.escape(quant)
    for pattern in (rf"^{own_name}[._-]{tag}$", rf"(^|[/._-]){tag}$", rf"(^|[/._-]){tag}[/.-]"):
        if found := [name for name in models if re.search(pattern, name, re.IGNORECASE)]:
            # "Q4_K_M" also ends "UD-Q4_K_M", and the plain one is meant.
            shortest = min(found, key=len)
            stem = shortest[: -len(quant)]
            is_plain = shortest.upper().endswith(quant) and all(name.startswith(stem) for name in found)
            return [shortest] if is_plain else found
    return []


def _candidates(reference: HubReference, models: list[str], other_quants: Sequence[str]) -> list[str]:
    if is_litert_file(reference.file):
        return []
    if reference.file:
        return [name for name in models if name == _whole_name(reference.file)]
    for quant in (reference.quant, *other_quants) if reference.quant else _PREFERRED_QUANTS:
        if found := _with_quant(models, reference.repo, quant):
            return found
    return [] if reference.quant else models


def choose_files(reference: HubReference, paths: Collection[str], other_quants: Sequence[str] = ()) -> list[str]:
    """The model's one file, or all the parts of a split one in order. `other_quants` may stand in for a missing one."""
    if reference.file in paths and is_litert_file(reference.file):
        return [str(reference.file)]
    models = models_among(paths, reference)
    found = _candidates(reference, models, other_quants)
    if len(found) != 1:
        problem = "matches several files" if found else "matches no file"
        names = [f"{name}.gguf" for name in found or models] + sorted(filter(is_litert_file, paths))
        choices = ", ".join(names[:40]) or "no GGUF files"
        raise ModelNotFoundError(f"{reference} {problem}. The repository has {choices}.")
    [model] = found
    own = {path for path in paths if path.lower().endswith(".gguf") and _whole_name(path) == model}
    # A repository may hold a model both whole and split, or parts left from an earlier upload.
    for path in [reference.file] if reference.file in own else sorted(own, key=lambda path: (len(path), path)):
        _, count = split_part(path) or (model, 0)
        parts = [f"{model}-{part:05}-of-{count:05}.gguf" for part in range(1, min(count, len(own) + 1) + 1)] or [path]
        if own.issuperset(parts):
            return parts
    raise ModelNotFoundError(f"The repository does not have every part of {model}.gguf.")
