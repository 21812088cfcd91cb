"""What every engine offers, whatever runs it. The layers above know an engine by this alone."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Protocol, TypeAlias, TypeVar, runtime_checkable

from local_inference.core.checks import string_tuple
from local_inference.core.errors import InvalidArgumentError
from local_inference.core.prompt import Prompt
from local_inference.core.result import GenerationResult, Stats
from local_inference.core.sampling import Sampling
from local_inference.core.stream import Stream
from local_inference.engine.request import DEFAULT_MAX_TOKENS, Cutoff, Fork, Predictor, Request
from local_inference.schema.grammar import Grammar

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Generation: TypeAlias = Stream[str, GenerationResult]
PromptLike: TypeAlias = str | Prompt | Sequence[int]
_Engine = TypeVar("_Engine", bound="BaseEngine")


@dataclass(frozen=True)
class Capabilities:
    """What an engine can do with its model: write text, embed texts, report log-probabilities, and see images.

    `grammars`, `forks` and `cutoffs` tell whether it takes those arguments of `generate`, and `sampling` has the fields
    of `Sampling` that it takes. Without `known_ends`, it cannot tell a finished reply from one that was cut off.
    Without `stored_prefixes`, it keeps a prefix in memory alone.
    """

    generation: bool = True
    embedding: bool = False
    logprobs: bool = False
    images: bool = False
    grammars: bool = True
    forks: bool = True
    cutoffs: bool = True
    known_ends: bool = True
    stored_prefixes: bool = True
    sampling: frozenset[str] = field(default=frozenset(each.name for each in fields(Sampling)), repr=False)


@dataclass(frozen=True)
class EngineInfo:
    """The loaded model and what runs it. `context_tokens` is what one conversation may use.

    `kernels` names the code that multiplies the matrices: one of our instruction sets, or the runtime's own.
    Some models keep a `tool_template` for conversations with tools. `recommended_sampling` has the fields of
    `Sampling` for which the model's makers give a value. `why_ends_are_unknown` is for an engine without `known_ends`.
    """

    name: str
    architecture: str
    backend: str
    cpu_features: tuple[str, ...]
    runtime_id: str
    can_rewind: bool
    context_tokens: int
    threads: int = 1
    slots: int = 1
    path: str = ""
    chat_template: str | None = field(default=None, repr=False)
    metadata: Mapping[str, str] = field(default_factory=dict, repr=False)
    capabilities: Capabilities = Capabilities()
    kernels: str = ""
    tool_template: str | None = field(default=None, repr=False)
    recommended_sampling: Mapping[str, float] = field(default_factory=dict, repr=False)
    why_ends_are_unknown: str = field(default="", repr=False)


@dataclass(frozen=True)
class SpecialTokens:
    """The tokens that a tokenizer finds by their spelling.

    `control` tokens write no text unless kept, and a Lark grammar names them by id, as `<[id]>`.
    `added` tokens (such as Qwen's `<tool_call>`) are ordinary text to a reply and to a grammar.
    Any of the `end` tokens ends a reply.
    """

    control: Mapping[str, int] = field(default_factory=dict)
    added: Mapping[str, int] = field(default_factory=dict)
    end: frozenset[str] = frozenset()
    bos: str = ""
    eos: str = ""


@runtime_checkable
class StateStore(Protocol):
    """Where an engine keeps the states of lasting prefixes. A store may lose any of them."""

    def __contains__(self, key: str) -> bool: ...

    def load(self, key: str) -> memoryview | None:
        """The bytes saved under `key`, or None if they are absent or damaged."""

    def save(self, key: str, state: memoryview) -> None: ...


def as_prompt(prompt: PromptLike) -> Prompt | tuple[int, ...]:
    if isinstance(prompt, Prompt):
        return prompt
    if isinstance(prompt, str):
        return Prompt(prompt)
    if isinstance(prompt, Sequence) and not isinstance(prompt, str | bytes | bytearray):
        return tuple(prompt)
    raise InvalidArgumentError(f"A prompt is a str, a Prompt or a list of token ids, not {type(prompt).__name__}.")


class BaseEngine(ABC):
    """A rendered prompt in, a text stream and its result out."""

    info: EngineInfo
    special_tokens: SpecialTokens

    def generate(
        self,
        prompt: PromptLike,
        *,
        max_tokens: int | None = DEFAULT_MAX_TOKENS,
        stop: str | Iterable[str] | None = None,
        grammar: Grammar | None = None,
        sampling: Sampling | None = None,
        logprobs: int | None = None,
        keep_special: str | Iterable[str] = (),
        end_tokens: str | Iterable[str] = (),
        chunk_tokens: int = 1,
        cutoff: Cutoff | None = None,
        predictor: Predictor | None = None,
        fork: Fork | None = None,
    ) -> Generation:
        """Queue a reply to `prompt` and return its stream at once. Bad arguments raise here.

        `max_tokens=None` allows the rest of the context. `logprobs` is the number of alternatives to
        report for each token. `keep_special` names control tokens to spell out in the text, even
        end tokens, which then end nothing. `end_tokens` names more special tokens that end the reply.
        The stream gives a piece for every `chunk_tokens` tokens. Only an engine with `logprobs` follows a `fork`.
        """
        return self._start(
            Request(
                as_prompt(prompt),
                max_tokens,
                string_tuple("stop", stop),
                grammar,
                Sampling() if sampling is None else sampling,
                logprobs,
                string_tuple("keep_special", keep_special),
                string_tuple("end_tokens", end_tokens),
                chunk_tokens,
                cutoff,
                predictor,
                fork,
            )
        )

    @abstractmethod
    def _start(self, request: Request) -> Generation: ...

    def embed(
        self, texts: str | Iterable[str], *, normalize: bool = True, truncate: bool = False
    ) -> NDArray[np.float32]:
        """One row for each text, pooled as the model says. A text too long for it raises, unless `truncate`."""
        if not self.info.capabilities.embedding:
            raise InvalidArgumentError(f"{self.info.name} is not an embedding model: its file names no pooling.")
        several = list(texts) if isinstance(texts, Iterable) and not isinstance(texts, str) else [texts]
        return self._embed(several, normalize=normalize, truncate=truncate)

    def _embed(self, texts: list[str], *, normalize: bool, truncate: bool) -> NDArray[np.float32]:
        raise NotImplementedError("An engine that declares the capability of embedding must define _embed.")

    @abstractmethod
    def tokenize(self, text: str | Prompt, *, add_bos: bool = True) -> list[int]:
        """The tokens that `generate` would evaluate. A model that wants a BOS gets exactly one."""

    @abstractmethod
    def prepare_prefix(self, prefix: str | Prompt) -> Stats:
        """Evaluate or restore the start of later prompts now, and store it (of a Prompt, its lasting part)."""

    @abstractmethod
    def anticipate(self, start: str | Prompt) -> None:
        """Say how the next prompt will begin, so that idle time can go into evaluating it."""

    @abstractmethod
    def close(self) -> None:
        """Cancel all work and free the model. Closing twice is harmless."""

    def __enter__(self: _Engine) -> _Engine:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
