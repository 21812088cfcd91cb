"""A model's name in, a file out. Every load comes through here, so a model that is on disk costs no heavy import."""

import os
from pathlib import Path

from local_inference.core.errors import InvalidArgumentError, ModelNotFoundError
from local_inference.delivery.names import HubReference, is_model_file, is_model_id, model_id
from local_inference.system.progress import ProgressCallback

DEFAULT_MODEL = "qwen3.5-2b"


def classify(name: str | os.PathLike[str]) -> Path | str:
    """Tells what a name means: a Path is a file or a checkpoint folder, and a string an id or an `hf:` reference."""
    text = os.fspath(name) if isinstance(name, str | os.PathLike) else None
    if not isinstance(text, str) or not text or "\0" in text:
        raise InvalidArgumentError(f"A model is named by an id, a path or hf:owner/repo, not by {name!r:.80}.")
    path = os.path.expanduser(text)
    if os.path.isfile(path) or os.path.isfile(os.path.join(path, "config.json")):
        return Path(path)
    is_id = is_model_id(text) and not is_model_file(text)
    if isinstance(name, str) and (is_id or HubReference.parse(text)):
        return text
    if os.path.isdir(path):
        raise ModelNotFoundError(f"{text} is a folder with no config.json. Name a .gguf file or a checkpoint's folder.")
    is_like_a_repo = text.count("/") == 1 and is_model_id(text.split("/")[0]) and not is_model_file(text)
    hint = f" For the hub's model, write hf:{text}." if is_like_a_repo else ""
    raise ModelNotFoundError(f"There is no file {text:.500}.{hint:.250}")


def find_model(name: str | os.PathLike[str]) -> Path | None:
    """The model's file if it is on disk already. Never downloads, imports or writes."""
    target = classify(name)
    if isinstance(target, Path) and target.is_file():
        return target
    from local_inference.delivery.store import ModelStore

    store = ModelStore()
    model = store.find(store.spelling(model_id(target)))
    return model.path if model else None


def resolve_model(name: str | os.PathLike[str], *, progress: ProgressCallback | None = None) -> Path:
    """The model's file for a catalog id, a path, a safetensors folder or `hf:owner/repo[/file.gguf][:QUANT]`.

    The model is downloaded or imported if need be.
    """
    if path := find_model(name):
        return path
    from local_inference.delivery.manager import ModelManager

    # Loading checks memory against the real need, and has its own override.
    return ModelManager().install(classify(name), progress=progress, check_fit=False)


def draft_model_for(name: str | os.PathLike[str]) -> str:
    """The id of the draft model that the built-in catalog names for a model."""
    from local_inference.delivery.builtin import BUILTIN_MODELS

    for entry in BUILTIN_MODELS:
        if entry.draft_model and entry.id == os.fspath(name).lower():
            return entry.draft_model
    raise InvalidArgumentError(f"The catalog names no draft model for {name!s:.200}. Give draft_model a model's name.")
