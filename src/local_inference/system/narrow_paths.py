"""Paths for libraries that open a file by a narrow string, which Windows reads in its code page and not as UTF-8."""

import os
import sys
from pathlib import Path

from local_inference.core.errors import ModelLoadError


def narrow_path(path: str | os.PathLike[str]) -> str:
    """`path` itself, or on Windows a spelling of it in ASCII. Any part that is not ASCII must exist."""
    if sys.platform != "win32":
        return os.fspath(path)
    spelled = Path()
    for part in Path(path).parts:
        spelled /= part if part.isascii() else _short_name(spelled / part)
    if not str(spelled).isascii():
        raise ModelLoadError(
            f"{path} needs a name in ASCII, and its disk keeps no short names. Rename it, or set "
            "LOCAL_INFERENCE_HOME and LOCAL_INFERENCE_CACHE to folders whose names are ASCII."
        )
    return str(spelled)


def _short_name(path: Path) -> str:
    """The file's 8.3 name, or its own if it has none."""
    import ctypes

    short = ctypes.create_unicode_buffer(2**15)
    if sys.platform == "win32":
        ctypes.WinDLL("kernel32").GetShortPathNameW(str(path), short, len(short))
    return Path(short.value or path).name
