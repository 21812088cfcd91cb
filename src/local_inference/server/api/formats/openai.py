"""What OpenAI's formats have in common: fields, the object around the choices, usage, and the ends of a stream."""

import math
import re
import secrets
import time
from collections.abc import Iterable, Iterator
from typing import Annotated, Any, ClassVar

from pydantic import Field, field_validator
from pydantic_core import to_json

from local_inference.core.result import FinishReason, TokenLogprob
from local_inference.server.api.choices import Choices
from local_inference.server.api.endpoint import Dialect, Json
from local_inference.server.api.formats.bodies import Items, StrictFields, SwitchedOff
from local_inference.server.api.formats.settings import CountOrOff, ReplySettings
from local_inference.server.errors import ApiError, invalid
from local_inference.server.stack import event_frame

DIALECT = Dialect(ApiError.body, lambda error, _: event_frame(error.body()), b"data: [DONE]\n\n")
MAX_CHOICES = 128
# JSON has no infinity; OpenAI writes this for a token that is all but impossible.
_LEAST_LOGPROB = -9999.0
Alternatives = Annotated[int, Field(ge=0, le=20)]


class _CacheOptions(StrictFields):
    hints = frozenset({"mode", "ttl", "comparison_response_id"})
    switched_off: ClassVar[SwitchedOff] = {"prewarm": (False,)}


class OpenAISettings(ReplySettings):
    """The fields of every request for a reply in one of OpenAI's formats."""

    hints = ReplySettings.hints | {"user", "safety_identifier", "prompt_cache_key", "prompt_cache_retention"}

    prompt_cache_options: _CacheOptions = _CacheOptions()


class _StreamOptions(StrictFields):
    hints = frozenset({"include_obfuscation"})
    switched_off: ClassVar[SwitchedOff] = {"continuous_usage_stats": (False,)}

    include_usage: bool = False


class GenerationBody(OpenAISettings):
    """The fields of both chat and text completions. `n_predict` and `grammar` are llama-server's."""

    stream_options: _StreamOptions = _StreamOptions()
    n: Annotated[int, Field(ge=1, le=MAX_CHOICES)] = 1
    max_tokens: CountOrOff | None = None
    n_predict: CountOrOff | None = None
    stop: str | Items[str] | None = None
    grammar: str = ""
    logit_bias: dict[int, float] = Field(default_factory=dict)

    @field_validator("logit_bias", mode="plain")
    @classmethod
    def _read_biases(cls, given: object) -> dict[int, float]:
        """From OpenAI's object, or from llama-server's list of pairs, where false bans a token."""
        pairs = list(map(list, given.items())) if isinstance(given, dict) else given
        if not isinstance(pairs, list) or not all(isinstance(pair, list) and len(pair) == 2 for pair in pairs):
            raise invalid("logit_bias", "it must be an object, or a list of pairs")
        for token, bias in pairs:
            is_bias = bias is False or (type(bias) in (int, float) and -100 <= bias <= 100)
            if not (is_bias and re.fullmatch("[0-9]{1,9}", str(token))):
                raise invalid("logit_bias", f"it maps token ids to numbers from -100 to 100, unlike at {token!r:.40}")
        return {int(token): -math.inf if bias is False else bias for token, bias in pairs}


def heading(id_prefix: str, kind: str, model: str) -> Json:
    """The fields that open a completion, and each chunk of a streamed one."""
    return {"id": f"{id_prefix}-{secrets.token_hex(12)}", "object": kind, "created": int(time.time()), "model": model}


def whole(head: Json, entries: Iterable[Json], choices: Choices[Any, Any]) -> Json:
    return {**head, "choices": list(entries), "usage": _usage(choices), **choices.warnings()}


def chunks(head: Json, entries: Iterable[Json], choices: Choices[Any, Any], body: GenerationBody) -> Iterator[bytes]:
    no_usage_yet = {"usage": None} if body.stream_options.include_usage else {}
    unsent_warnings = choices.warnings()
    for entry in entries:
        yield event_frame(to_json({**head, "choices": [entry], **no_usage_yet, **unsent_warnings}))
        unsent_warnings = {}
    if body.stream_options.include_usage:
        yield event_frame(to_json({**head, "choices": [], "usage": _usage(choices)}))


def choice(index: int, finish_reason: str | None = None, logprobs: Json | None = None, **content: object) -> Json:
    """An entry of a completion's `choices`."""
    return {"index": index, **content, "logprobs": logprobs, "finish_reason": finish_reason}


def finish_name(reason: FinishReason) -> str:
    """OpenAI has no word for an unknown end. Its clients pass ours on, while some take a null for "stop"."""
    if reason == "unknown":
        return "unknown"
    return "stop" if reason in ("stop_token", "stop_string") else "length"


def spelling(token: TokenLogprob) -> str:
    return token.piece.decode(errors="backslashreplace")


def finite_logprob(token: TokenLogprob) -> float:
    return max(_LEAST_LOGPROB, token.logprob)


def logprob_entries(tokens: Iterable[TokenLogprob]) -> list[Json]:
    """Tokens with their alternatives, as chat completions and responses list them."""

    def entry(token: TokenLogprob) -> Json:
        return {"token": spelling(token), "logprob": finite_logprob(token), "bytes": list(token.piece)}

    return [{**entry(token), "top_logprobs": list(map(entry, token.top))} for token in tokens]


def _usage(choices: Choices[Any, Any]) -> Json:
    return {
        "prompt_tokens": choices.prompt_tokens,
        "completion_tokens": choices.new_tokens,
        "total_tokens": choices.prompt_tokens + choices.new_tokens,
        "prompt_tokens_details": {"cached_tokens": choices.cached_tokens},
        "completion_tokens_details": {"reasoning_tokens": choices.reasoning_tokens},
    }
