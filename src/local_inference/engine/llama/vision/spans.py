"""How an image stands in a list of tokens.

An image becomes one or more spans of embeddings. A span's first place holds an `ImageSpan`, a negative number made from
the image's content, and each other place holds `IMAGE_TOKEN`. So lists of tokens compare as they do for text: they part
at the start of a span, or agree on all of it. A sequence never holds a part of a span.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from local_inference.core.prompt import IMAGE_TOKEN

_CHUNK_BITS = 16


class ImageSpan(int):
    """Chunk number `chunk` of the image with this `digest`: `length` embeddings, which take `positions` positions."""

    digest: str
    chunk: int
    length: int
    positions: int
    is_causal: bool

    @classmethod
    def of(cls, digest: str, chunk: int, length: int, positions: int, is_causal: bool) -> ImageSpan:
        span = cls(IMAGE_TOKEN - 1 - ((int(digest, 16) << _CHUNK_BITS) + chunk))
        span.digest = digest
        span.chunk = chunk
        span.length = length
        span.positions = positions
        span.is_causal = is_causal
        return span

    @property
    def tokens(self) -> list[int]:
        return [self, *[IMAGE_TOKEN] * (self.length - 1)]


def spans_in(tokens: Sequence[int]) -> list[tuple[int, ImageSpan]]:
    """Each span, with the index at which it starts."""
    if min(tokens, default=0) >= 0:
        return []
    return [(index, token) for index, token in enumerate(tokens) if isinstance(token, ImageSpan)]


def outside_span(tokens: Sequence[int], length: int) -> int:
    """`length`, or the start of the span that it would cut."""
    while 0 < length < len(tokens) and tokens[length] == IMAGE_TOKEN:
        length -= 1
    return length


def text_tokens(tokens: Iterable[int]) -> list[int]:
    return [token for token in tokens if token >= 0]
