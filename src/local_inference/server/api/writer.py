"""Starts the replies that a request asks for, with the server's defaults and limits."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import product, starmap
from typing import Any

from local_inference.chat.model import ChatModel
from local_inference.chat.options import ChatOptions
from local_inference.chat.plan import reasoning_sampling
from local_inference.chat.result import ChatEvent, ChatResult, ChatStream
from local_inference.chat.syntax.types import TextDelta
from local_inference.core.errors import GrammarError
from local_inference.core.result import GenerationResult
from local_inference.core.sampling import MAX_PENALTY_WINDOW, Sampling
from local_inference.engine.contract import BaseEngine, Generation, PromptLike
from local_inference.schema.grammar import Grammar
from local_inference.server.api.choices import Choices
from local_inference.server.api.endpoint import Cancellation
from local_inference.server.api.request import ChatRequest, Omission
from local_inference.server.body_sizes import exceeds_without_images
from local_inference.server.errors import ApiError, invalid

_SPARE_BYTES = 1 << 20
_BYTES_PER_TOKEN = 64
_log = logging.getLogger("local_inference.server")


@dataclass(frozen=True)
class ServedWriter:
    """The model that writes replies. `chat_model` is None if it has no chat template."""

    engine: BaseEngine
    chat_model: ChatModel | None
    name: str
    default_max_tokens: int

    def within_reach(self, body: bytes) -> bytes:
        """Refuse a body far beyond the context, since counting its tokens would take seconds and much memory."""
        tokens = self.engine.info.context_tokens
        limit = _SPARE_BYTES + _BYTES_PER_TOKEN * tokens
        if exceeds_without_images(body, limit):
            message = f"With a context of {tokens} tokens, this request may have {limit:,} bytes besides its images."
            raise ApiError(413, message, code="request_too_large")
        return body

    def chat(self, request: ChatRequest, cancellation: Cancellation) -> Choices[ChatEvent, ChatResult]:
        """Reply to a conversation."""
        model, request = self._fitted(request)
        for omission in request.omissions:
            _log_once(omission.message)
        thinking = request.options.get("thinking", 0)
        max_tokens = request.options.get("max_tokens")
        if max_tokens is None:
            max_tokens = self.default_max_tokens + thinking

        def start(chosen: Sampling) -> ChatStream:
            options: ChatOptions = {**request.options, "sampling": chosen, "max_tokens": max_tokens}
            with _blaming(_grammar_field(request)):
                if request.grammar:
                    return _under_grammar(model, request, options)
                return model.stream(request.messages, **options)

        defaults = reasoning_sampling(self.engine.info) if thinking else Sampling()
        streams = map(start, _samplings(defaults, request.sampling, request.count, max_tokens))
        return Choices(self.engine, streams, request.count, cancellation, request.omissions)

    def count_tokens(self, request: ChatRequest) -> int:
        """The size of the prompt that `chat` would make."""
        model, request = self._fitted(request)
        with _blaming(_grammar_field(request)):
            return model.count_tokens(request.messages, **request.options)

    def complete(
        self,
        prompts: Sequence[PromptLike],
        cancellation: Cancellation,
        *,
        sampling: Mapping[str, Any],
        count: int,
        max_tokens: int,
        stop: str | list[str] | None,
        logprobs: int | None,
        grammar: Grammar | None,
    ) -> Choices[str, GenerationResult]:
        """Continue each prompt as it stands, with no template. `sampling` and `count` are as in a `ChatRequest`."""

        def start(prompt: PromptLike, chosen: Sampling) -> Generation:
            with _blaming("grammar"):
                return self.engine.generate(
                    prompt, max_tokens=max_tokens, stop=stop, sampling=chosen, logprobs=logprobs, grammar=grammar
                )

        samplings = list(_samplings(Sampling(), sampling, count, max_tokens))
        return Choices(self.engine, starmap(start, product(prompts, samplings)), count, cancellation)

    def _fitted(self, request: ChatRequest) -> tuple[ChatModel, ChatRequest]:
        """The chat model, and the request as that model and this server will run it."""
        model = self.chat_model
        if model is None:
            raise invalid("model", f"{self.name} has no chat template")
        # What a client sends never reaches the disk.
        options: ChatOptions = {**request.options, "store_prefix": False}
        omissions = list(request.omissions)
        # Agents ask for reasoning by default, and a budget is only an upper limit.
        if options.get("thinking") and model.profile.reasons == "no":
            options["thinking"] = False
            omissions.append(Omission(request.thinking_field, f"{self.name} does not reason, and answered without."))
        may_call = options.get("tools") and options.get("tool_choice") != "none"
        if request.grammar and (may_call or options.get("thinking")):
            raise invalid(request.schema_field, "it holds the whole reply, so there can be no calls or reasoning")
        return model, replace(request, options=options, omissions=omissions)


def _under_grammar(model: ChatModel, request: ChatRequest, options: ChatOptions) -> ChatStream:
    """A reply that is held by the client's own grammar, and so has no markup to read."""

    def end(generated: GenerationResult) -> tuple[Sequence[ChatEvent], ChatResult]:
        return (), ChatResult(
            generated.text,
            finish_reason=generated.finish_reason,
            stats=generated.stats,
            cut_off=generated.finish_reason not in ("stop_token", "stop_string", "unknown"),
            logprobs=generated.logprobs,
        )

    generation = model.engine.generate(
        model.prompt(request.messages, **options),
        grammar=request.grammar,
        max_tokens=options["max_tokens"],
        stop=options.get("stop"),
        sampling=options["sampling"],
        logprobs=options.get("logprobs"),
    )
    return generation.map(lambda piece: [TextDelta(piece)], end)


@lru_cache(maxsize=256)
def _log_once(message: str) -> None:
    """An agent sends the same tools in every request. The message holds a client's text, so it is escaped."""
    _log.warning("A request was answered without a part of it: %r", message)


@contextmanager
def _blaming(field: str | None) -> Iterator[None]:
    try:
        yield
    except GrammarError as error:
        raise ApiError(400, str(error), code="invalid_value", param=field) from None


def _grammar_field(request: ChatRequest) -> str | None:
    """The field to blame if no grammar can be made. With both tools and a schema, it could be either."""
    if request.options.get("schema") is None and request.grammar is None:
        return "tools"
    return None if request.options.get("tools") else request.schema_field


def _samplings(defaults: Sampling, given: Mapping[str, Any], count: int, max_tokens: int) -> Iterator[Sampling]:
    """The sampling of each of `count` replies to one prompt."""
    settings = dict(given)
    if given.get("frequency_penalty") or given.get("presence_penalty"):  # Clients expect these to have no window.
        settings.setdefault("penalty_window", MAX_PENALTY_WINDOW)
    if "penalty_window" in settings:
        settings["penalty_window"] = min(settings["penalty_window"], max_tokens)
    filtered = given.get("top_k") or given.get("min_p") or given.get("top_p", 1) < 1
    # Filters and several choices do nothing to a greedy reply, so they bring the usual temperature of hosted APIs.
    if not defaults.temperature and (filtered or count > 1):
        settings.setdefault("temperature", 1.0)
    for choice in range(count):
        if "seed" in given:
            settings["seed"] = given["seed"] + choice
        yield replace(defaults, **settings)
