"""Loading a model into LiteRT-LM, and finding out whether we will be able to tell why its replies end."""

import logging
import shutil
from dataclasses import replace
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

import litert_lm  # type: ignore[import-untyped]
from filelock import FileLock

from local_inference.core.errors import InvalidArgumentError, ModelLoadError
from local_inference.engine.contract import EngineInfo
from local_inference.engine.litert.file import LiteRTFile
from local_inference.engine.litert.limits import CAPABILITIES
from local_inference.engine.litert.tokenizer import PromptTokenizer
from local_inference.engine.litert.working_copy import copies_folder, working_copy
from local_inference.engine.load_options import EngineOptions
from local_inference.system.machine import check_memory, usable_cores
from local_inference.system.narrow_paths import narrow_path
from local_inference.system.progress import Progress

# What the runtime itself takes for a file that names no size.
_USUAL_CONTEXT_TOKENS = 4096
_NO_CACHE = ":nocache"
_log = logging.getLogger("local_inference.litert")


class LoadedRuntime(NamedTuple):
    """`runtime` is a `litert_lm.Engine`."""

    runtime: Any
    tokenizer: PromptTokenizer
    info: EngineInfo


def context_sizes(file: LiteRTFile, wanted: int | None) -> tuple[int, int]:
    """The tokens that a conversation may use, and those that the runtime is to hold. Most files fix the second."""
    litert_lm.set_min_log_severity(litert_lm.LogSeverity.SILENT)
    try:
        with litert_lm.ModelInfo(narrow_path(file.path)) as model:
            most = model.max_context_tokens
            is_fixed = bool(most) and not model.is_dynamic_context
    except (RuntimeError, UnicodeError) as error:
        raise ModelLoadError(f"LiteRT-LM cannot read {file.path}: {error}") from None
    if wanted and most and wanted > most:
        raise InvalidArgumentError(f"context_tokens is {wanted:,}, and {file.path.name} was exported for {most:,}.")
    if is_fixed:
        return wanted or most, most
    size = wanted or min(most or _USUAL_CONTEXT_TOKENS, _USUAL_CONTEXT_TOKENS)
    return size, size


def load(path: Path, options: EngineOptions) -> LoadedRuntime:
    file = LiteRTFile(path)
    context_tokens, held_tokens = context_sizes(file, options.get("context_tokens"))
    if options.get("check_memory", True):
        check_memory(file.size, path.name)
    report = options.get("progress") or (lambda _: None)
    report(Progress(path.name, "load", 0, file.size))
    threads = options.get("threads") or usable_cores()
    backend = litert_lm.Backend.GPU() if options.get("gpu_layers") else litert_lm.Backend.CPU(thread_count=threads)
    try:
        runtime, tokenizer = _start_copy(file, backend, held_tokens)
        caveat = _probe(runtime, tokenizer)
        if caveat:
            runtime.close()
    except OSError as error:
        caveat = f"its working copy could not be made ({error.strerror}); free space, or set LOCAL_INFERENCE_CACHE"
    if caveat:
        _log.warning("It will be unknown why a reply of %s ends, and it can call no tools: %s.", path.name, caveat)
        runtime = _start(file, path, backend, held_tokens, _NO_CACHE)
        tokenizer = PromptTokenizer(file, file.vocabulary)
    report(Progress(path.name, "load", file.size, file.size))
    info = EngineInfo(
        name=path.stem,
        architecture=file.architecture,
        backend=backend.get_name().upper(),
        cpu_features=(),
        runtime_id=f"LiteRT-LM {metadata.version('litert-lm-api')}",
        can_rewind=False,
        context_tokens=context_tokens,
        threads=threads,
        path=str(path),
        chat_template=file.chat_template,
        capabilities=replace(CAPABILITIES, known_ends=not caveat),
        kernels="LiteRT-LM",
        recommended_sampling=file.recommended_sampling,
        why_ends_are_unknown=caveat,
    )
    return LoadedRuntime(runtime, tokenizer, info)


def _start_copy(file: LiteRTFile, backend: Any, held_tokens: int) -> tuple[Any, PromptTokenizer]:
    copies_folder().mkdir(parents=True, exist_ok=True)
    # The first load also writes the runtime's packed weights, which no other process may read half done.
    with FileLock(copies_folder() / "lock"):
        copy = working_copy(file)
        try:
            tokenizer = PromptTokenizer(file, LiteRTFile(copy, needs_stops=False).vocabulary)
            return _start(file, copy, backend, held_tokens, narrow_path(copy.parent)), tokenizer
        except ModelLoadError:
            shutil.rmtree(copy.parent, ignore_errors=True)
            raise


def _start(file: LiteRTFile, path: Path, backend: Any, held_tokens: int, cache: str) -> Any:
    try:
        return litert_lm.Engine(narrow_path(path), backend, max_num_tokens=held_tokens, cache_dir=cache)
    except (RuntimeError, UnicodeError) as error:
        cause = " ".join(str(error).split())
        raise ModelLoadError(
            f"LiteRT-LM cannot load {file.path} on the {backend.get_name().upper()}: {cause}"
        ) from None


def _probe(runtime: Any, tokenizer: PromptTokenizer) -> str:
    """Ask the loaded runtime whether every end token will reach us as text. The answer is why not, or empty."""
    if any(token < tokenizer.vocabulary.size for stop in runtime.eos_token_ids for token in stop):
        return "the runtime stops at tokens of its own, and does not say when it has"
    for spelling, token in tokenizer.ends.items():
        # The runtime streams nothing for a token that it does not find by its spelling.
        if runtime.detokenize([token]).strip() != spelling.strip() or token not in runtime.tokenize(spelling):
            return f"the runtime does not show the end token {spelling!r}"
    return ""
