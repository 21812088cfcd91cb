"""Which of a checkpoint's files an import reads."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

_WANTED = re.compile(
    r"model\.safetensors|(pytorch_)?model(\.safetensors)?-\d+-of-\d+\.safetensors|model\.safetensors\.index\.json"
    r"|(config|generation_config|tokenizer|tokenizer_config|special_tokens_map|modules|sentence_bert_config)\.json"
    r"|(chat_template|preprocessor_config|processor_config)\.json"
    r"|(chat_template|additional_chat_templates/\w+)\.jinja|\d+_Pooling/config\.json"
)
# By the name of the model's class in transformers.
SEEING_CLASS = "Idefics3ForConditionalGeneration"


def wanted(names: Iterable[str]) -> list[str]:
    return sorted(name for name in names if _WANTED.fullmatch(name))


def checkpoint_files(folder: Path) -> dict[str, Path]:
    paths = [*folder.glob("*"), *folder.glob("*_Pooling/*"), *folder.glob("additional_chat_templates/*")]
    return {name: folder / name for name in wanted(path.relative_to(folder).as_posix() for path in paths)}


def sees_images(folder: Path) -> bool:
    """Whether an import of the checkpoint in `folder` would write a projector."""
    with suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
        return bool(json.loads((folder / "config.json").read_bytes())["architectures"] == [SEEING_CLASS])
    return False
