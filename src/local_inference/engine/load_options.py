"""The engine's keyword arguments as a type, for the layers that pass them on."""

import os
from collections.abc import Iterable, Mapping
from typing import TypeAlias, TypedDict

from local_inference.engine.contract import StateStore
from local_inference.system.progress import ProgressCallback

PathLike: TypeAlias = str | os.PathLike[str]
Adapters: TypeAlias = PathLike | Iterable[PathLike] | Mapping[PathLike, float]


class EngineOptions(TypedDict, total=False):
    """How a model is loaded: the keyword arguments of `Engine`."""

    context_tokens: int | None
    batch_tokens: int
    micro_batch_tokens: int | None
    threads: int | None
    gpu_layers: int | None
    kv_cache_type: str | None
    flash_attention: bool | None
    mmap: bool
    adapters: Adapters
    slots: int
    parked_bytes: int | None
    check_memory: bool
    progress: ProgressCallback | None
    prefix_store: bool | StateStore
    idle_prefill: bool
    speculate: bool
    kernels: bool | str
    draft_model: PathLike | bool | None
    projector: PathLike | None
    image_tokens: int
