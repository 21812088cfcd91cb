"""What LiteRT-LM cannot do. Each such thing is refused by its name."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from local_inference.core.checks import check_function, check_int, shown
from local_inference.core.errors import InvalidArgumentError
from local_inference.core.prompt import Prompt
from local_inference.core.sampling import Sampling
from local_inference.engine.contract import Capabilities, EngineInfo, SpecialTokens
from local_inference.engine.load_options import EngineOptions
from local_inference.engine.request import Request

CAPABILITIES = Capabilities(
    grammars=False,
    forks=False,
    cutoffs=False,
    stored_prefixes=False,
    # The window does nothing without a penalty.
    sampling=frozenset({"temperature", "top_k", "top_p", "seed", "penalty_window"}),
)
_MAX_THREADS = 512
_HONOURED = ("context_tokens", "threads", "check_memory", "progress")
# Any other option must be None or have one of these values. The four switches only allow a way to save time.
_ACCEPTED: dict[str, tuple[object, ...]] = {
    **dict.fromkeys(("prefix_store", "idle_prefill", "speculate", "kernels"), (True, False)),
    "gpu_layers": (0, -1),
    "mmap": (True,),
    "draft_model": (False,),
    "slots": (1,),
    "parked_bytes": (0,),
    "adapters": ((), [], {}),
}


def refusal(name: str, what: str) -> InvalidArgumentError:
    return InvalidArgumentError(f"{name} runs on LiteRT-LM, which cannot take {what}. A GGUF model can.")


def check_load_options(name: str, options: Mapping[str, Any]) -> None:
    for option, value in options.items():
        if option not in EngineOptions.__annotations__:
            raise TypeError(f"An engine has no option {option!r}.")
        if option not in _HONOURED and value not in (None, *_ACCEPTED.get(option, ())):
            raise refusal(name, f"{option}={shown(value)}")
    if options.get("context_tokens") is not None:
        check_int("context_tokens", options["context_tokens"], 2)
    if options.get("threads") is not None:
        check_int("threads", options["threads"], 1, _MAX_THREADS)
    check_function("progress", options.get("progress"))


def check_request(request: Request, info: EngineInfo, special: SpecialTokens) -> None:
    able = info.capabilities
    asked = {
        "images": isinstance(request.prompt, Prompt) and bool(request.prompt.images) and not able.images,
        "a grammar": request.grammar is not None and not able.grammars,
        "logprobs": request.logprobs is not None and not able.logprobs,
        "a fork, which call_odds needs": request.fork is not None and not able.forks,
        "a cutoff, which a budget for thinking needs": request.cutoff is not None and not able.cutoffs,
        "an end token in keep_special": bool(special.end & set(request.keep_special)) and not able.known_ends,
    }
    plain = Sampling()
    for field in fields(Sampling):
        is_set = getattr(request.sampling, field.name) != getattr(plain, field.name)
        asked[f"{field.name} in its sampling"] = is_set and field.name not in able.sampling
    if refused := [what for what, is_refused in asked.items() if is_refused]:
        raise refusal(info.name, " or ".join(refused))
    for argument, spellings in {"keep_special": request.keep_special, "end_tokens": request.end_tokens}.items():
        if unknown := set(spellings) - special.control.keys() - special.added.keys():
            raise InvalidArgumentError(
                f"{argument} names {min(unknown)!r}, which is not a special token of this model."
            )
