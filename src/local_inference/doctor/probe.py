"""Asks a runtime what it sees. That is done in a child process, since a damaged library or driver can kill one."""

import ctypes
import json
import logging
import os
import re
import signal
import subprocess
import sys
from collections.abc import Callable
from logging.handlers import BufferingHandler
from typing import Any, TypedDict, TypeVar, cast

from local_inference.core.errors import LocalInferenceError

TIMEOUT_SECONDS = 60
# A frozen app has no interpreter to start, and its tool may have rewritten the libraries.
FROZEN = bool(getattr(sys, "frozen", False))
_CHILD = "import sys; sys.path[:] = sys.argv[2:]; from local_inference.doctor.probe import answer; answer(sys.argv[1])"
_GPU_BACKEND = re.compile(r"(?:lib)?ggml-(vulkan|cuda|metal|hip|sycl|opencl|musa)\.(?:so|dll)")
_ANSWER_MARK = "\nanswer: "
_Facts = TypeVar("_Facts")


class ProbeError(LocalInferenceError):
    """The native library, or a model, did not load."""


class NativeFacts(TypedDict):
    """`gpu_backends` has each bundled GPU back end, with the loader's error if it does not load."""

    folder: str
    commit: str
    cpu_library: str
    cpu_features: list[str]
    gpus: list[tuple[str, str, int, int]]
    gpu_backends: dict[str, str | None]
    foreign_symbols: bool


class HeaderFacts(TypedDict):
    """`copy_error` says why a `.litertlm` file can get no working copy."""

    architecture: str
    size: int
    context_tokens: int
    cache_bytes: int
    embeds: bool
    template: str | None
    tool_template: str | None
    bos: str
    eos: str
    copy_error: str | None


def _load_error(path: str) -> str | None:
    try:
        ctypes.CDLL(path)
    except OSError as error:
        return str(error)
    return None


def native_facts() -> NativeFacts:
    foreign_symbols = os.name == "posix" and hasattr(ctypes.CDLL(None), "ggml_init")
    logger = logging.getLogger("local_inference.native")
    log = BufferingHandler(sys.maxsize)
    level = logger.level
    logger.addHandler(log)
    logger.setLevel(logging.DEBUG)
    try:
        from local_inference._native import backend

        backend.start()
    finally:
        logger.removeHandler(log)
        logger.setLevel(level)
    loaded = re.search(r"loaded CPU backend from (.+)", "\n".join(record.getMessage() for record in log.buffer))
    return {
        "folder": str(backend.LIBRARY_FOLDER),
        "commit": backend.commit().removesuffix("-dirty"),
        "cpu_library": os.path.basename(loaded[1]) if loaded else "",
        "cpu_features": list(backend.cpu_features()),
        "gpus": backend.gpus(),
        "gpu_backends": {
            match[1]: _load_error(str(path))
            for path in sorted(backend.LIBRARY_FOLDER.iterdir())
            if (match := _GPU_BACKEND.fullmatch(path.name))
        },
        "foreign_symbols": foreign_symbols,
    }


def model_facts(path: str) -> HeaderFacts:
    from pathlib import Path

    from local_inference._native.model import Model
    from local_inference.engine.llama.loading.facts import ModelFacts

    facts = ModelFacts(Path(path))
    model = Model(path, vocab_only=True)
    bos, eos = (
        model.detokenize([token], special=True).decode(errors="replace") if token >= 0 else ""
        for token in (model.bos, model.eos)
    )
    return {
        "architecture": facts.architecture,
        "size": facts.size,
        "context_tokens": facts.context_tokens(),
        "cache_bytes": facts.cache_bytes(facts.context_tokens()),
        "embeds": facts.embeds,
        "template": facts.chat_template,
        "tool_template": facts.tool_template,
        "bos": bos,
        "eos": eos,
        "copy_error": None,
    }


def litert_version() -> str:
    from importlib import metadata

    from local_inference.engine.open import require_litert

    require_litert()
    import litert_lm  # type: ignore[import-untyped]

    # Any call loads its library.
    litert_lm.set_min_log_severity(litert_lm.LogSeverity.SILENT)
    return metadata.version("litert-lm-api")


def litert_model_facts(path: str) -> HeaderFacts:
    from pathlib import Path

    from local_inference.engine.open import require_litert

    require_litert()
    from local_inference.engine.litert.file import LiteRTFile
    from local_inference.engine.litert.load import context_sizes
    from local_inference.engine.litert.tokenizer import PromptTokenizer
    from local_inference.engine.litert.working_copy import check_room

    file = LiteRTFile(Path(path))
    special = PromptTokenizer(file, file.vocabulary).special
    facts: HeaderFacts = {
        "architecture": file.architecture,
        "size": file.size,
        "context_tokens": context_sizes(file, None)[0],
        "cache_bytes": 0,
        "embeds": False,
        "template": file.chat_template,
        "tool_template": None,
        "bos": special.bos,
        "eos": special.eos,
        "copy_error": None,
    }
    try:
        check_room(file)
    except OSError as error:
        facts["copy_error"] = error.strerror
    return facts


def _attempt(name: str, *arguments: str) -> dict[str, Any]:
    try:
        return {"facts": globals()[name](*arguments)}
    except ImportError as error:
        return {"broken": str(error)}
    except Exception as error:
        # The cause of a failed import is the loader's own message; the error itself says to run the doctor.
        cause = error.__cause__ if isinstance(error.__cause__, ImportError) else error
        return {"error": str(cause) or type(cause).__name__}


def answer(request: str) -> None:
    """The child's side. Drivers print too, hence the mark."""
    print(f"{_ANSWER_MARK}{json.dumps(_attempt(*json.loads(request)))}", flush=True)


def _attempt_in_child(*request: str) -> dict[str, Any]:
    command = [sys.executable, "-B", "-c", _CHILD, json.dumps(request), *sys.path]
    # Mesa would make its shader cache's folder.
    env = os.environ | {"MESA_SHADER_CACHE_DISABLE": "true", "GGML_NO_BACKTRACE": "1"}
    try:
        child = subprocess.run(
            command, env=env, capture_output=True, text=True, errors="replace", timeout=TIMEOUT_SECONDS
        )
    except subprocess.TimeoutExpired:
        return {"error": f"Loading it did not finish in {TIMEOUT_SECONDS} seconds"}
    if child.returncode == 0 and _ANSWER_MARK in child.stdout:
        return dict(json.loads(child.stdout.partition(_ANSWER_MARK)[2].splitlines()[0]))
    cause = signal.strsignal(-child.returncode) if child.returncode < 0 else f"exit code {child.returncode}"
    return {"error": f"Loading it ended the process ({cause}). {child.stderr.strip()[-300:]}".strip()}


def ask(question: Callable[..., _Facts], *arguments: str) -> _Facts:
    """The answer to one of the questions above. Raises ProbeError, or ImportError for a dependency."""
    outcome = (_attempt if FROZEN else _attempt_in_child)(question.__name__, *arguments)
    if "broken" in outcome:
        raise ImportError(outcome["broken"])
    if "error" in outcome:
        raise ProbeError(outcome["error"])
    return cast(_Facts, outcome["facts"])
