"""Finds the damage in a projector's header that would end the process inside mtmd."""

import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from gguf import GGUFReader

from local_inference._native.model import read_header
from local_inference.core.errors import InvalidModelError
from local_inference.engine.llama.loading.facts import ModelFacts

_ATTENTION = re.compile(r"v\.blk\.(\d+)\.(attn_(?:qkv|q|k|v|out)\.(?:weight|bias))")
_WITH_TWO_FRAMES = ("qwen2vl_merger", "qwen2.5vl_merger", "qwen3vl_merger")
# mtmd divides by these, or loops or allocates by them, before any assertion.
_RANGES = {
    "patch_size": (1, 256),
    "image_size": (0, 2**13),
    "preproc_image_size": (0, 2**13),
    "embedding_length": (1, 2**15),
    "block_count": (0, 512),
    "attention.head_count": (0, 2**10),
    "projector.scale_factor": (1, 32),
    "spatial_merge_size": (1, 32),
}


def checked_size(path: Path) -> int:
    """The size of a projector's file, if the file is whole and its header is sound."""
    facts = ModelFacts(path)
    if facts.architecture != "clip":
        raise InvalidModelError(f"{path} is no projector: its architecture is {facts.architecture!r:.60}, not 'clip'.")
    values = read_header(path)[0]
    for key, (low, high) in _RANGES.items():
        value = values.get(f"clip.vision.{key}", low)
        if not (isinstance(value, int) and low <= value <= high):
            raise InvalidModelError(f"The header of {path} is damaged: {key} is {value!r:.60}.")
    if values.get("clip.vision.block_count") and values.get("clip.vision.attention.head_count") == 0:
        raise InvalidModelError(f"The header of {path} is damaged: its layers have no heads.")
    _check_tensors(path, values)
    return facts.size


def _check_tensors(path: Path, values: Mapping[str, object]) -> None:
    """mtmd loads these only if they are there, since some projectors lack them, and then uses them regardless."""
    try:
        names = [tensor.name for tensor in GGUFReader(path).tensors]
    except (KeyError, ValueError) as error:  # This reader refuses more than ggml's, such as a name that is not UTF-8.
        raise InvalidModelError(f"The header of {path} is damaged: {error}") from error
    layers = defaultdict(set)
    for match in filter(None, map(_ATTENTION.fullmatch, names)):
        layers[match[1]].add(match[2])
    lacks_frame = values.get("clip.projector_type") in _WITH_TWO_FRAMES and "v.patch_embd.weight.1" not in names
    if lacks_frame or len(set(map(frozenset, layers.values()))) > 1:
        raise InvalidModelError(f"{path} is damaged: it lacks a tensor.")
