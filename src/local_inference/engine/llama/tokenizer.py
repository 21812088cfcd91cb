"""Text to tokens and back, keeping users' text from becoming markers."""

import bisect
import re
from array import array
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from llguidance import LLTokenizer

from local_inference._native.model import Model
from local_inference.core.checks import check_int, encode_text
from local_inference.core.errors import InvalidArgumentError, InvalidModelError
from local_inference.core.image import Image
from local_inference.core.prompt import Prompt
from local_inference.engine.contract import SpecialTokens

MAX_TEXT_LENGTH = 2**23
# Some of llama.cpp's word splitters recurse once per character of a word, and would overflow the stack.
_MAX_RUN = 4096
_LONG_RUN = re.compile(rf"(?<!\S)\S{{{_MAX_RUN + 1},}}|(?<!\s)\s{{{_MAX_RUN + 1},}}")
_CACHED_CHARACTERS = 2**21


@dataclass(frozen=True)
class TokenPrompt:
    """A prompt's tokens, with its marks and lasting prefix as counts of tokens, and its images by digest."""

    tokens: list[int]
    marks: tuple[int, ...] = ()
    lasting: int = 0
    images: Mapping[str, Image] = field(default_factory=dict)


def common_length(first: Sequence[int], second: Sequence[int]) -> int:
    """How many tokens two lists share from their start. Halving lets the comparisons run in C."""
    same = 0
    limit = min(len(first), len(second))
    while same < limit:
        middle = (same + limit + 1) // 2
        if first[same:middle] == second[same:middle]:
            same = middle
        else:
            limit = middle - 1
    return same


class Tokenizer:
    def __init__(self, model: Model, path: Path, *, for_grammars: bool) -> None:
        self.model = model
        self.pieces = model.pieces()
        self.longest_piece = max(map(len, self.pieces))
        control, added, stripping, end = model.special_ids()
        self.control_ids = frozenset(control)
        self.end_ids = frozenset(end)
        self.special = SpecialTokens(
            control=self._by_spelling(control),
            added=self._by_spelling(added),
            end=frozenset(self._by_spelling(end)),
            bos=self.spell(model.bos) if model.bos >= 0 else "",
            eos=self.spell(model.eos) if model.eos >= 0 else "",
        )
        self.markers = {**self.special.added, **self.special.control}
        # llama.cpp tokenizes the text on each side of these apart, so cutting there changes nothing.
        self._borders = self.special.control.keys() - self._by_spelling(stripping).keys()
        self._lengths: dict[str, set[int]] = {}
        for marker in self.markers:
            self._lengths.setdefault(marker[:2], set()).add(len(marker))
        self._marker_start = re.compile(
            f"(?=({'|'.join(map(re.escape, sorted(self._lengths, reverse=True))) or '(?!)'}))"
        )
        self._cache: dict[tuple[str, bool], array[int]] = {}
        self._cached_characters = 0
        # SentencePiece puts a space before a text and after each marker. Text that goes on from other text needs none.
        spaced = for_grammars and self.pieces[(model.tokenize(b"a") or [0])[0]].startswith(b" ")
        self._bare = Model(path, vocab_only=True, switched_off=["tokenizer.ggml.add_space_prefix"]) if spaced else model
        self.guidance = self._guidance_tokenizer() if for_grammars else None

    def spell(self, token: int) -> str:
        return self.pieces[token].decode(errors="replace")

    def encode(
        self,
        prompt: Prompt | tuple[int, ...],
        image_tokens: Callable[[Image], list[int]] | None = None,
        *,
        add_bos: bool = True,
    ) -> TokenPrompt:
        """`image_tokens` says what stands for an image, if the prompt has any."""
        if isinstance(prompt, tuple):
            return TokenPrompt(self.checked(prompt))
        text = prompt.text
        self.check_text(text)
        tokens: list[int] = []
        wanted = sorted({*prompt.marks, prompt.lasting} - {0}, reverse=True)
        counts = {0: 0}
        images = dict(prompt.images)
        for start, end, opens in self._segments(prompt):
            if start in images:
                assert image_tokens is not None
                tokens += image_tokens(images[start])
                if wanted and wanted[-1] == end:
                    counts[wanted.pop()] = len(tokens)
                continue
            segment = self._encode_segment(text[start:end], opens)
            while wanted and wanted[-1] <= end:
                mark = wanted.pop()
                # A token that reaches across the mark belongs to what follows it.
                counts[mark] = len(tokens) + common_length(self._encode_segment(text[start:mark], opens), segment)
            tokens += segment
        bos = [self.model.bos] if add_bos and self.model.adds_bos and self.model.bos >= 0 else []
        if tokens[:1] == bos:
            bos = []
        marks = sorted({count + len(bos) for count in counts.values() if count})
        lasting = counts[prompt.lasting] and counts[prompt.lasting] + len(bos)
        return TokenPrompt(bos + tokens, tuple(marks), lasting, {image.digest: image for image in images.values()})

    def encode_continuation(self, text: str) -> list[int]:
        """Tokens for text that follows other text, so with no space put before it."""
        stretches = (text[at : at + _MAX_RUN].encode() for at in range(0, len(text), _MAX_RUN))
        return [token for stretch in stretches for token in self._bare.tokenize(stretch)]

    def encode_bytes(self, data: bytes) -> list[int]:
        """Like `encode_continuation`, for plain text that may start or end inside a character."""
        assert self.guidance is not None
        return self.guidance.tokenize_bytes(data)

    def decode(self, tokens: Sequence[int], *, special: bool) -> str:
        return self.model.detokenize(self.checked(tokens), special=special).decode(errors="replace")

    def checked(self, tokens: Sequence[int]) -> list[int]:
        for token in tokens:
            check_int("A token id", token, 0, len(self.pieces) - 1)
        return list(tokens)

    @staticmethod
    def check_text(text: str) -> bytes:
        data = encode_text("The text", text)
        if len(text) > MAX_TEXT_LENGTH:
            raise InvalidArgumentError(f"The text has {len(text):,} characters; the limit is {MAX_TEXT_LENGTH:,}.")
        return data

    def _segments(self, prompt: Prompt) -> Iterator[tuple[int, int, bool]]:
        """(start, end, opens) of each stretch to tokenize alone. Only one that `opens` may hold control tokens."""
        text = prompt.text
        cuts = {0: True}
        for run in _LONG_RUN.finditer(text):
            cuts.update(dict.fromkeys(range(run.start() + _MAX_RUN, run.end(), _MAX_RUN), False))
        spans = [span for span in prompt.plain if span[0] < span[1]]
        span_ends = [end for _, end in spans]
        trusted_until = 0
        for start, marker in self._find_markers(text):
            end = start + len(marker)
            span = bisect.bisect_right(span_ends, start)
            if start < trusted_until:
                continue
            if span < len(spans) and spans[span][0] < end:
                # A cut inside the spelling leaves nothing for llama.cpp to match.
                cuts[start + (len(marker) > 1)] = False
                continue
            trusted_until = end
            for inside in range(start + 1, end):
                cuts.pop(inside, None)
            if marker in self._borders or (marker in self.special.control and (spans or len(text) > _MAX_RUN)):
                cuts[start] = True
        for position, _ in prompt.images:
            cuts[position] = True
            if position + 1 < len(text):
                cuts[position + 1] = True
        starts = sorted(cuts)
        for start, end in zip(starts, [*starts[1:], len(text)], strict=True):
            yield start, end, cuts[start]

    def _find_markers(self, text: str) -> Iterator[tuple[int, str]]:
        """The longest marker at each place where one starts."""
        for match in self._marker_start.finditer(text):
            start = match.start()
            lengths = self._lengths[match[1]] | {1}
            if found := [marker for size in lengths if (marker := text[start : start + size]) in self.markers]:
                yield start, max(found, key=len)

    def _encode_segment(self, text: str, opens: bool) -> Sequence[int]:
        """Cached, since each turn of a conversation repeats the turns before it."""
        tokens = self._cache.get((text, opens))
        if tokens is None:
            tokens = array("i", (self.model if opens else self._bare).tokenize(text.encode(), parse_special=opens))
            self._cached_characters += len(text) + 64
            if self._cached_characters > _CACHED_CHARACTERS:
                self._cache = {}
                self._cached_characters = 0
            self._cache[text, opens] = tokens
        return tokens

    def _by_spelling(self, tokens: list[int]) -> dict[str, int]:
        return {spelling: token for token in tokens if (spelling := self.spell(token)).strip()}

    def _guidance_tokenizer(self) -> LLTokenizer:
        # llguidance knows a control token by a leading 0xFF, a byte that no text has.
        pieces = [piece if piece != b"\xff" else b"" for piece in self.pieces]
        for token in self.control_ids:
            pieces[token] = b"\xff" + pieces[token]
        vocabulary, tokenize = self._bare.tokenizer_addresses()
        if not self.end_ids:
            raise InvalidModelError("The model's vocabulary has no end token.")
        eos = self.model.eos if self.model.eos >= 0 else min(self.end_ids)
        try:
            tokenizer: LLTokenizer = LLTokenizer.from_llamacpp(  # type: ignore[attr-defined]
                tokens=pieces, vocab_ptr=vocabulary, tokenize_fptr=tokenize, eos_token=eos
            )
        except ValueError as error:
            raise InvalidModelError(f"The model's tokenizer does not give text back as it was: {error}") from None
        return tokenizer
