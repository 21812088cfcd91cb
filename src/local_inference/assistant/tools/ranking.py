"""Which of an app's tools a message is about, by its spelling and, with an embedder, by its meaning."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import regex
from numpy.typing import NDArray

from local_inference.assistant.language.plain_words import COURTESIES, words
from local_inference.assistant.tools.embedder import Embed
from local_inference.chat.tools import Tool
from local_inference.core.errors import InvalidArgumentError
from local_inference.schema.paths import parts

Scores: TypeAlias = NDArray[np.float64]

# Scripts that put no spaces between their words, most of which have one or two characters.
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]")
_PIECE_LETTERS = 4
# BM25's k1 and b, at their customary values.
_SATURATION = 1.5
_LENGTH_WEIGHT = 0.75
# What a point of BM25 is worth, in standard deviations of the tools' similarities to the message.
_SPELLING_WEIGHT = 0.2
# The share of the best score that makes a tool a candidate, and that which makes it a leading one.
_CANDIDATE_SHARE = 0.4
_LEADING_SHARE = 0.75
# A request stands before or after a long pasted text, and an embedder reads only so much.
_END_CHARACTERS = 400
_DESCRIPTION_CHARACTERS = 400
# A text with no meaning. Words such as "thanks" would not do: they also lie near every request that has them.
_BLANK = "."


@dataclass(frozen=True)
class Ranking:
    """The `names` of all the tools, best first. The `candidates` may be meant, and the `leading` ones most likely are.

    There are none for a message that points to no tool, such as "thanks" or "50".
    """

    names: tuple[str, ...]
    candidates: tuple[str, ...] = ()
    leading: tuple[str, ...] = ()


class ToolRanker:
    """Orders `tools` for a message. `embed` gives a vector for each text; without it, only spelling counts.

    The tools are embedded here, once. Nothing of a message is kept.
    """

    def __init__(self, tools: Sequence[Tool], embed: Embed | None = None) -> None:
        self._names = [tool.name for tool in tools]
        self._spelling = SpellingIndex(tools)
        self._meaning = _MeaningIndex([summary(tool) for tool in tools], embed) if embed and tools else None

    def rank(self, message: str) -> Ranking:
        if len(message) > 2 * _END_CHARACTERS:
            message = f"{message[:_END_CHARACTERS]} {message[-_END_CHARACTERS:]}"
        scores = _SPELLING_WEIGHT * self._spelling.scores(message)
        to_beat = 0.0
        if self._meaning:
            similarities, emptiness = self._meaning.scores(message)
            scores += similarities
            to_beat = max(to_beat, emptiness)
        names = tuple(self._names[place] for place in np.argsort(-scores, kind="stable"))
        best = scores.max(initial=0.0)
        if best <= to_beat or COURTESIES.issuperset(words(message)):
            return Ranking(names)
        candidates = names[: np.count_nonzero(scores >= _CANDIDATE_SHARE * best)]
        leading = names[: np.count_nonzero(scores >= _LEADING_SHARE * best)]
        return Ranking(names, candidates, leading)


class SpellingIndex:
    """BM25 over short runs of letters, which match a word's forms and its misspellings with no stemmer."""

    def __init__(self, tools: Sequence[Tool]) -> None:
        texts = [" ".join([summary(tool), *_parameter_texts(tool)]) for tool in tools]
        counts = [Counter(_pieces(text)) for text in texts]
        total = sum(count.total() for count in counts)
        self._size = len(texts)
        self._weights: defaultdict[str, dict[int, float]] = defaultdict(dict)
        for place, count in enumerate(counts):
            relative_length = count.total() * len(texts) / max(total, 1)
            damping = _SATURATION * (1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * relative_length)
            for piece, times in count.items():
                self._weights[piece][place] = times / (times + damping)

    def scores(self, message: str) -> Scores:
        scores = np.zeros(self._size)
        # A set's order differs between processes, and the rounding of the sums with it.
        for piece in dict.fromkeys(_pieces(message)):
            if weights := self._weights.get(piece):
                rarity = math.log((self._size + 1) / (len(weights) + 0.5))
                scores[list(weights)] += rarity * np.array(list(weights.values()))
        return scores


class _MeaningIndex:
    """The tools' vectors, and that of a blank text, which lies nearer to small talk than any tool does."""

    def __init__(self, texts: Sequence[str], embed: Embed) -> None:
        self._embed = embed
        self._vectors = self._unit_vectors([*texts, _BLANK])

    def scores(self, message: str) -> tuple[Scores, float]:
        """The message's similarity to each tool, and to the blank text.

        They count standard deviations from the tools' mean, since each embedder has its own range of cosines.
        """
        cosines = self._vectors @ self._unit_vectors([message.strip() or _BLANK])[0]
        to_tools = cosines[:-1]
        scores = (cosines - to_tools.mean()) / max(to_tools.std(), 1e-6)
        return scores[:-1], float(scores[-1])

    def _unit_vectors(self, texts: list[str]) -> Scores:
        vectors = np.asarray(self._embed(texts), np.float64)
        if vectors.ndim != 2 or len(vectors) != len(texts) or not np.isfinite(vectors).all():
            raise InvalidArgumentError(
                f"An embedder must give one row of finite numbers for each text. "
                f"For {len(texts)} of them, it gave an array of the shape {vectors.shape}."
            )
        lengths: Scores = np.linalg.norm(vectors, axis=1, keepdims=True)
        return vectors / np.maximum(lengths, 1e-12)


def _pieces(text: str) -> Iterator[str]:
    for word in words(text):
        length = 2 if _UNSPACED.search(word) else _PIECE_LETTERS
        framed = f" {word} "
        for start in range(max(len(framed) - length, 0) + 1):
            yield framed[start : start + length]


def summary(tool: Tool) -> str:
    """What is embedded of a tool. Its parameters would take longer, and blur what it is for."""
    return f"{' '.join(words(tool.name))}: {tool.description[:_DESCRIPTION_CHARACTERS]}"


def _parameter_texts(tool: Tool) -> Iterator[str]:
    """The names, descriptions and choices of the parameters, at any depth."""
    for path, part in parts(dict(tool.parameters)):
        parent, key = (None, None, *path)[-2:]
        if parent == "properties":
            yield str(key)
        elif isinstance(part, str) and (parent == "enum" or key in ("description", "const")):
            yield part
