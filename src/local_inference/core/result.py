"""What a generation gives back."""

import math
from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from operator import attrgetter
from typing import Literal, NamedTuple

FinishReason = Literal["stop_token", "stop_string", "max_tokens", "context_full", "cancelled", "error", "unknown"]
ReuseSource = Literal["nothing", "context", "checkpoint", "disk"]


@dataclass(frozen=True)
class Stats:
    """Counts and times of one generation.

    `reused_tokens` of the `prompt_tokens` were not evaluated, and `reused_from` says where they came
    from. `new_tokens` counts the reply, with its end token if one was sampled: `forced_tokens` of them were
    dictated by the grammar, and `accepted_tokens` were right guesses out of `drafted_tokens`.
    """

    prompt_tokens: int = 0
    reused_tokens: int = 0
    reused_from: ReuseSource = "nothing"
    new_tokens: int = 0
    forced_tokens: int = 0
    drafted_tokens: int = 0
    accepted_tokens: int = 0
    forward_passes: int = 0
    time_to_first_token: float = 0.0
    prefill_seconds: float = 0.0
    decode_seconds: float = 0.0

    @property
    def prefill_rate(self) -> float:
        """Prompt tokens evaluated per second."""
        return (self.prompt_tokens - self.reused_tokens) / self.prefill_seconds if self.prefill_seconds else 0.0

    @property
    def decode_rate(self) -> float:
        """Tokens written per second after the first, which the prefill yields."""
        return max(self.new_tokens - 1, 0) / self.decode_seconds if self.decode_seconds else 0.0


@dataclass(frozen=True)
class TokenLogprob:
    """A token with its log-probability before any grammar or sampling filter. `top` has the likeliest."""

    token: int
    piece: bytes
    logprob: float
    top: tuple["TokenLogprob", ...] = ()


class TokenChance(NamedTuple):
    """The probability that the model gave the token which begins at the character `start` of the text."""

    start: int
    chance: float


@dataclass(frozen=True)
class Certainty:
    """How sure the model was of a reply that had a `Fork`.

    `odds` is the natural logarithm of the best odds that the model gave the fork's branch, until it took it.
    A token that a grammar forced has the chance 1.
    """

    odds: float
    tokens: tuple[TokenChance, ...] = ()

    def chance_between(self, start: int, end: int) -> float:
        """The probability of all the tokens together that have a character from `start` up to `end`."""
        first = max(bisect_right(self.tokens, start, key=attrgetter("start")) - 1, 0)
        last = bisect_left(self.tokens, end, key=attrgetter("start"))
        return math.prod(token.chance for token in self.tokens[first:last])


@dataclass(frozen=True)
class GenerationResult:
    """A finished generation. `stop` is the stop string or the end token that ended it, if one did.

    The reason is `unknown` where a runtime stopped by itself and did not say why: the text may or may not be whole.
    """

    text: str
    finish_reason: FinishReason
    stats: Stats = Stats()
    tokens: tuple[int, ...] = ()
    logprobs: tuple[TokenLogprob, ...] = ()
    stop: str | None = None
    certainty: Certainty | None = None
