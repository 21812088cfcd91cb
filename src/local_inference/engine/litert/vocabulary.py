"""A file's tokenizer, run by the library that the runtime itself uses for that kind.

The runtime's own `tokenize` stops at a NUL and lists no special tokens, and it is not promised to be safe beside a
reply that is being written.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence

from sentencepiece import SentencePieceProcessor
from sentencepiece.sentencepiece_model_pb2 import ModelProto  # type: ignore[attr-defined]
from tokenizers import Tokenizer

_PieceKind = ModelProto.SentencePiece


class Vocabulary(ABC):
    """`control` and `added` are as in `SpecialTokens`, and `markers` has both. Damage raises ValueError."""

    def __init__(self, size: int, control: dict[str, int], added: dict[str, int]) -> None:
        self.size = size
        self.control = control
        self.added = {spelling: token for spelling, token in added.items() if spelling.replace("▁", " ").strip()}
        self.markers = self.added | self.control

    @abstractmethod
    def encode(self, text: str) -> list[int]:
        """The tokens of `text` alone, with every marker that it spells."""

    @abstractmethod
    def decode(self, tokens: Sequence[int]) -> str: ...


class BytePairs(Vocabulary):
    """Hugging Face's `tokenizer.json`."""

    def __init__(self, definition: str) -> None:
        try:
            self._tokenizer = Tokenizer.from_str(definition)
        except Exception as error:  # The library raises no narrower kind.
            raise ValueError(f"its tokenizer is damaged ({error})") from None
        markers = self._tokenizer.get_added_tokens_decoder().items()
        super().__init__(
            self._tokenizer.get_vocab_size(),
            {marker.content: token for token, marker in markers if marker.special},
            {marker.content: token for token, marker in markers if not marker.special},
        )

    def encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def decode(self, tokens: Sequence[int]) -> str:
        return str(self._tokenizer.decode(list(tokens), skip_special_tokens=False))


class SentencePieces(Vocabulary):
    """A SentencePiece model."""

    def __init__(self, definition: bytes) -> None:
        self._definition = definition
        try:
            self._processor = SentencePieceProcessor(model_proto=definition)
        except RuntimeError as error:
            raise ValueError(f"its tokenizer is damaged ({error})") from None
        pieces = ModelProto.FromString(definition).pieces
        super().__init__(
            len(pieces),
            {piece.piece: token for token, piece in enumerate(pieces) if piece.type == _PieceKind.CONTROL},
            {piece.piece: token for token, piece in enumerate(pieces) if piece.type == _PieceKind.USER_DEFINED},
        )

    def encode(self, text: str) -> list[int]:
        return list(self._processor.encode(text))

    def decode(self, tokens: Sequence[int]) -> str:
        return str(self._processor.decode(list(tokens)))

    def with_spelled(self, tokens: Collection[int]) -> bytes:
        """The model with these control tokens made user-defined ones, since the runtime streams nothing for those."""
        model = ModelProto.FromString(self._definition)
        for token in tokens:
            if model.pieces[token].type == _PieceKind.CONTROL:
                model.pieces[token].type = _PieceKind.USER_DEFINED
        return bytes(model.SerializeToString())
