"""Checks of one model: its file, its call syntax, and whether it fits."""

import shlex

from local_inference.core.errors import LocalInferenceError
from local_inference.delivery.names import is_model_id, model_id
from local_inference.delivery.resolve import classify
from local_inference.doctor.probe import ProbeError
from local_inference.doctor.report import Finding, Skip
from local_inference.doctor.subject import Subject
from local_inference.system.machine import ModelFitError, check_memory
from local_inference.system.progress import size_text

_SMALLER = "Use a smaller model or quantization, lower context_tokens, or free what is short."


def _is_in_catalog(name: str) -> bool:
    from local_inference.delivery.catalog import Catalog

    return Catalog().get(name) is not None


def _absent(name: str) -> Finding:
    from local_inference.delivery.store import ModelStore

    store = ModelStore()
    target = classify(name)
    pull = f"local-inference pull {shlex.quote(name)}"
    if store.record(store.spelling(model_id(target))):
        return Finding("error", f"A file of {name} is missing or has another size.", f"Run: {pull}")
    if isinstance(target, str) and is_model_id(target) and not _is_in_catalog(name):
        return Finding("error", f"No model is called {name}.", "'local-inference models' lists their names.")
    return Finding("warning", f"{name} is not installed yet.", f"Run: {pull}")


def file(subject: Subject) -> Finding:
    path = subject.model_path_or_error
    if path is None:
        return _absent(subject.model)
    if isinstance(path, LocalInferenceError):
        return Finding("error", str(path), "Name a catalog id, a model's file, a checkpoint's folder or hf:owner/repo.")
    if subject.runs_on_litert and isinstance(subject.litert_or_error, ProbeError):
        raise Skip(f"{path} cannot be read, since LiteRT-LM did not load.")
    header = subject.header_or_error
    if isinstance(header, ProbeError):
        return Finding(
            "error", str(header), "Get the file again. If its architecture is unknown, upgrade this package."
        )
    return Finding("ok", f"{path}: {header['architecture']}, {size_text(header['size'])}")


def family(subject: Subject) -> Finding:
    header = subject.header
    if header["embeds"]:
        return Finding("skipped", "An embedding model does not chat.")
    give_template = "Pass a template with template= or --template, or use an instruction-tuned model."
    from local_inference.chat.profile import Profile, own_template

    template = own_template(header["template"], header["tool_template"])
    if not template:
        return Finding("warning", "The file has no chat template, so it can only continue text.", give_template)
    try:
        profile = Profile.detect(template, bos_token=header["bos"], eos_token=header["eos"])
    except LocalInferenceError as error:
        return Finding("error", str(error), give_template)
    if not profile.supports_tools:
        fix = "Name one with syntax=, or describe it with register_syntax."
        return Finding("warning", "Its template writes tool calls in no known syntax.", fix)
    shown_by = "the system message, since its template does not show them" if profile.prompted else "its template"
    return Finding("ok", f"Calls are in the {profile.family} syntax, and tools are described by {shown_by}.")


def runtime(subject: Subject) -> Finding:
    copy_error = subject.header["copy_error"]
    if not subject.runs_on_litert:
        return Finding("ok", "It runs on llama.cpp.")
    if copy_error:
        found = f"It runs on LiteRT-LM with no tools, and it will be unknown why a reply ends: {copy_error}."
        return Finding("warning", found, "Make room for its working copy, or set LOCAL_INFERENCE_CACHE.")
    return Finding("ok", "It runs on LiteRT-LM, from a working copy. Its calls are validated, with no grammar.")


def fit(subject: Subject) -> Finding:
    from local_inference.delivery.manager import ModelManager

    if subject.model_path_or_error is None and _is_in_catalog(subject.model):
        if missing := ModelManager().fit(subject.model):
            return Finding("error", f"By the catalog's figures, {'; '.join(map(str, missing))}.", _SMALLER)
        return Finding("ok", "It fits, by the catalog's figures.")
    header = subject.header
    needed = header["size"] + header["cache_bytes"]
    found = f"It needs at least {size_text(needed)} with a context of {header['context_tokens']:,} tokens"
    if subject.runs_on_litert:
        found = f"It has a context of {header['context_tokens']:,} tokens, and its weights need {size_text(needed)}"
    elif gpus := subject.native["gpus"]:
        free = sum(free for _, _, free, _ in gpus)
        if needed > free:
            fix = "Keep some layers on the CPU with gpu_layers, or use a smaller model."
            return Finding("warning", f"{found}, and {size_text(free)} of GPU memory is free.", fix)
        return Finding("ok", f"{found}, which fits on the GPU.")
    try:
        check_memory(needed, subject.model)
    except ModelFitError as error:
        return Finding("error", str(error), _SMALLER)
    return Finding("ok", f"{found}, which fits.")
