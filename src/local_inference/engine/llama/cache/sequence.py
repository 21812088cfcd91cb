"""What one sequence of the context holds, and at which positions."""

from __future__ import annotations

from local_inference._native.context import Context
from local_inference.core.errors import GenerationError
from local_inference.engine.llama.vision.spans import ImageSpan, spans_in

BatchEntry = tuple[int, int, list[int], list[int]]
"""A sequence's number, its next position, some tokens, and the offsets of those that need logits."""


class CachedSequence:
    """Callers count in tokens. Only this class knows the positions at which llama.cpp has them."""

    def __init__(self, number: int, context: Context) -> None:
        self.number = number
        self.tokens: list[int] = []
        self._context = context
        self._spans: list[tuple[int, ImageSpan]] = []

    @property
    def next_position(self) -> int:
        return self._position(len(self.tokens))

    def entry(self, tokens: list[int], outputs: list[int]) -> BatchEntry:
        """The part of a batch that puts `tokens` after those held. Once it is evaluated, `extend` with them."""
        return self.number, self.next_position, tokens, outputs

    def evaluate_span(self, embeddings: bytes, positions: list[int], *, is_causal: bool) -> int:
        """Evaluate a span of an image after the tokens held. If that succeeds, `extend` with its tokens."""
        return self._context.process_embeddings(self.number, embeddings, positions, causal=is_causal)

    def extend(self, tokens: list[int]) -> None:
        self._spans += [(len(self.tokens) + index, span) for index, span in spans_in(tokens)]
        self.tokens += tokens

    def cut(self, length: int) -> None:
        if not self._context.truncate(self.number, self._position(length)):
            if length:
                self.cut(0)
            raise GenerationError(f"llama.cpp could not take the context back to {length} tokens.")
        del self.tokens[length:]
        self._spans = [(index, span) for index, span in self._spans if index < length]

    def _share(self, source: CachedSequence, length: int) -> None:
        """Hold the first `length` tokens of `source` too, with no copy of their cache. This sequence must be empty."""
        self._context.share(source.number, self.number, source._position(length))
        self.extend(source.tokens[:length])

    def _position(self, length: int) -> int:
        """The position that follows the first `length` tokens. Text takes one a token; with M-RoPE an image fewer."""
        return length - sum(span.length - span.positions for index, span in self._spans if index < length)
