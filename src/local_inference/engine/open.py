"""A model's name in, an engine of the right runtime out."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from local_inference.core.errors import LocalInferenceError, ModelLoadError
from local_inference.engine.contract import BaseEngine
from local_inference.engine.load_options import EngineOptions, PathLike

if TYPE_CHECKING:
    from typing_extensions import Unpack

LITERT_INSTALL = 'pip install "local-inference[litert]"'


def open_engine(model: PathLike, **options: Unpack[EngineOptions]) -> BaseEngine:
    """Load a catalog id, a model's file, a safetensors folder or `hf:owner/repo`, downloading it if need be.

    A `.litertlm` file runs on LiteRT-LM, and any other model on llama.cpp.
    """
    # The engines are imported here, so that programs on a scripted one need no native code.
    if is_litert(model):
        require_litert()
        from local_inference.engine.litert.engine import LiteRTEngine

        return LiteRTEngine(model, **options)
    from local_inference.engine.llama.engine import Engine

    return Engine(model, **options)


class RoutingEngine(BaseEngine):
    """A base whose constructor gives the LiteRT-LM engine for a model that needs it."""

    def __new__(cls, model: PathLike = "", *_: object, **options: Any) -> Any:
        # That engine is of another class, so Python does not go on to this one's `__init__`.
        return open_engine(model, **options) if is_litert(model) else super().__new__(cls)


def is_litert(model: PathLike) -> bool:
    """Whether a name means a model for LiteRT-LM, by its own ending or that of the file that is installed under it."""
    from local_inference.delivery.names import is_litert_file
    from local_inference.delivery.resolve import find_model

    if is_litert_file(model):
        return True
    try:
        return is_litert_file(find_model(model))
    except LocalInferenceError:  # The engine reports a bad name.
        return False


def require_litert() -> None:
    try:
        importlib.import_module("local_inference.engine.litert.engine")
    except ModuleNotFoundError as error:
        message = f"A .litertlm model needs the litert extra, and {error.name} is missing. Run: {LITERT_INSTALL}"
        raise ModelLoadError(message) from None
