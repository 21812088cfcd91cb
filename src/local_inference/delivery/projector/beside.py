"""The projector that lies beside a model's file, if the two files' headers agree. Quick to import."""

import re
from pathlib import Path
from typing import NamedTuple

from local_inference.core.errors import ModelLoadError
from local_inference.delivery.projector.choice import choose_projector, is_projector


class _Header(NamedTuple):
    name: str = ""
    embedding_width: object = None
    projected_width: object = None
    takes_images: bool = False


def _header(path: Path) -> _Header:
    from local_inference._native.model import read_header

    try:
        values = read_header(path)[0]
    except ModelLoadError:
        return _Header()
    return _Header(
        re.sub(r"[\W_]+", "", str(values.get("general.name", "")).lower()),
        values.get(f"{values.get('general.architecture')}.embedding_length"),
        values.get("clip.vision.projection_dim"),
        "image" in str(values.get("tokenizer.chat_template", "")),
    )


def takes_images(model: Path) -> bool:
    """Whether a model's chat template has a place for images."""
    return _header(model).takes_images


def projector_beside(model: Path) -> Path | None:
    """The one `mmproj` file in the model's folder that can only be meant for it."""
    files = {path.name: path for path in model.parent.glob("*.gguf") if path.is_file()}
    projectors = {name: _header(path) for name, path in files.items() if is_projector(name)}
    if not projectors:
        return None
    own = _header(model)
    others = [name for name in files if name not in projectors]
    fitting = [name for name, header in projectors.items() if header.projected_width == own.embedding_width]
    # The width alone is not enough: llama.cpp would load another model's projector, and this one would see nonsense.
    chosen = [name for name in fitting if own.name and projectors[name].name == own.name]
    if not chosen and own.takes_images and len({projectors[name].name for name in fitting}) == 1:
        rivals = (_header(files[name]) for name in others if name != model.name)
        if not any(rival.embedding_width == own.embedding_width and rival.name != own.name for rival in rivals):
            chosen = fitting
    name = choose_projector(model.name, [*chosen, *others]) if own.embedding_width else None
    return files[name] if name else None
