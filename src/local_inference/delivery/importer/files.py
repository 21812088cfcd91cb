"""Which of a checkpoint's files an import reads."""

import re
from collections.abc import Iterable
from pathlib import Path

_WANTED = re.compile(
    r"model\.safetensors|(pytorch_)?model(\.safetensors)?-\d+-of-\d+\.safetensors|model\.safetensors\.index\.json"
    r"|(config|generation_config|tokenizer|tokenizer_config|special_tokens_map|modules|sentence_bert_config)\.json"
    r"|(chat_template|additional_chat_templates/\w+)\.jinja|\d+_Pooling/config\.json"
)


def wanted(names: Iterable[str]) -> list[str]:
    return sorted(name for name in names if _WANTED.fullmatch(name))


def checkpoint_files(folder: Path) -> dict[str, Path]:
    paths = [*folder.glob("*"), *folder.glob("*_Pooling/*"), *folder.glob("additional_chat_templates/*")]
    return {name: folder / name for name in wanted(path.relative_to(folder).as_posix() for path in paths)}
