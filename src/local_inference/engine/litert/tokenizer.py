"""Prompts as the runtime takes them: texts, each of which it tokenizes alone. A cut between two undoes a marker."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby, pairwise

from local_inference.core.checks import check_int, encode_text
from local_inference.core.errors import InvalidArgumentError
from local_inference.core.prompt import Prompt
from local_inference.engine.contract import SpecialTokens
from local_inference.engine.litert.file import LiteRTFile
from local_inference.engine.litert.vocabulary import Vocabulary


@dataclass(frozen=True)
class CutPrompt:
    """`cuts` and `marks` are places in `text`. The runtime adds the BOS, so that is in `tokens` and not in `text`."""

    text: str
    cuts: tuple[int, ...]
    tokens: list[int]
    marks: tuple[int, ...] = ()

    def texts(self, start: int, end: int) -> list[str]:
        return _cut(self.text, self.cuts, start, end)


def _cut(text: str, cuts: Sequence[int], start: int, end: int) -> list[str]:
    inside = [cut for cut in cuts if start < cut < end]
    return [text[first:last] for first, last in pairwise([start, *inside, end])]


class PromptTokenizer:
    """For the `vocabulary` that the runtime has loaded, which may be that of a working copy of `file`."""

    def __init__(self, file: LiteRTFile, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self._spellings = {token: spelling for spelling, token in vocabulary.markers.items()}
        self.ends, self.end_texts = endings(file)
        self.bos = [] if file.bos is None else [file.bos]
        self.special = SpecialTokens(
            control=vocabulary.control | self.ends,
            added={spelling: token for spelling, token in vocabulary.added.items() if spelling not in self.ends},
            end=frozenset(self.ends),
            bos=self.decode(self.bos),
            eos=next(iter(self.ends), ""),
        )
        self._marker_starts = {spelling[0] for spelling in vocabulary.markers}
        self._can_cut = vocabulary.decode(self.encode_texts(["a", "b"])).strip() == "ab"

    def encode(self, prompt: Prompt | tuple[int, ...]) -> CutPrompt:
        if isinstance(prompt, tuple):
            return self._spell(prompt)
        encode_text("The text", prompt.text)
        starts_plain = bool(prompt.plain) and prompt.plain[0][0] < len(self.special.bos)
        text = prompt.text if starts_plain else prompt.text.removeprefix(self.special.bos)
        removed = len(prompt.text) - len(text)
        cuts = tuple(cut - removed for cut in self._cuts(prompt))
        marks = tuple(mark - removed for mark in (prompt.lasting, *prompt.marks) if mark > removed)
        return CutPrompt(text, cuts, self.bos + self.encode_texts(_cut(text, cuts, 0, len(text))), marks)

    def encode_texts(self, texts: Sequence[str]) -> list[int]:
        return [token for text in texts for token in self.vocabulary.encode(text)]

    def decode(self, tokens: Sequence[int], *, special: bool = True) -> str:
        for token in tokens:
            check_int("A token id", token, 0, self.vocabulary.size - 1)
        texts = []
        for spelling, run in groupby(tokens, self._spellings.get):
            if spelling is None:
                texts.append(self.vocabulary.decode(list(run)))
            elif special or spelling not in self.special.control:
                texts.append(spelling * len(list(run)))
        return "".join(texts)

    def _cuts(self, prompt: Prompt) -> list[int]:
        cuts = set()
        for start, end in prompt.plain:
            cuts.add(start)
            cuts.update(at + 1 for at in range(start, end) if prompt.text[at] in self._marker_starts)
        if cuts and not self._can_cut:
            start, end = prompt.plain[0]
            raise InvalidArgumentError(
                f"A message spells {prompt.text[start:end]!r:.60}, which is a special token of this model. "
                "Its tokenizer puts a space before every text, so LiteRT-LM cannot be given that as plain text."
            )
        return sorted(cuts)

    def _spell(self, tokens: tuple[int, ...]) -> CutPrompt:
        """The runtime takes no ids, so they need texts that it will turn into the very same ones."""
        own = list(tokens[1:] if list(tokens[:1]) == self.bos else tokens)
        for texts in ([self.decode(own)], [self.decode([token]) for token in own]):
            if self.encode_texts(texts) == own:
                return CutPrompt("".join(texts), tuple(accumulate(map(len, texts))), self.bos + own)
        raise InvalidArgumentError("LiteRT-LM takes prompts as text, and no text gives exactly these token ids.")


def endings(file: LiteRTFile) -> tuple[dict[str, int], list[str]]:
    """What ends a reply: tokens by their spelling, and texts.

    The exporter lists an end token many times, with the marks that may stand around it. Each counts as that token.
    """
    vocabulary = file.vocabulary
    spellings = {token: spelling for spelling, token in vocabulary.markers.items()}
    tokens: dict[str, int] = {}
    texts = []
    for sequence in sorted(file.stop_sequences, key=len):
        if set(sequence) & set(tokens.values()):
            continue
        if markers := [token for token in sequence if token in spellings]:
            tokens[spellings[markers[0]]] = markers[0]
        elif text := vocabulary.decode(sequence):
            texts.append(text)
    return tokens, texts
