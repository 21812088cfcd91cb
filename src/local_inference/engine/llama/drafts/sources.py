"""Where guessed tokens come from."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol

from local_inference.engine.llama.decode.constraints import Constraint
from local_inference.engine.llama.drafts.copying import copy_guesses
from local_inference.engine.llama.tokenizer import Tokenizer
from local_inference.engine.request import Guess, Predictor

MIN_CHANCE = 0.03
"""A guess that is less likely than this to be reached is never worth its place in a batch."""
_FORCED_BYTES_CHANCE = 0.5
_SURE = 0.99

logger = logging.getLogger("local_inference")


class Proposal(NamedTuple):
    """A token, with its chance if all before it are right."""

    token: int
    chance: float


class Written(NamedTuple):
    """A reply so far, with the guesses that are taken for right: its tokens, their text, and its grammar's state."""

    tokens: Sequence[int]
    text: str
    constraint: Constraint
    slot_number: int


class DraftSource(Protocol):
    """Proposes how a reply goes on. One with a state of its own rewinds it to what `written` shares with it."""

    cost: float
    """What proposing one token takes, as a share of a one-token pass."""

    def propose(self, written: Written, least: float) -> list[Proposal]:
        """The next tokens. They are of no use if the first has a chance below `least`."""


def _while_likely(guesses: Iterable[Guess]) -> Iterator[Guess]:
    """Up to the first hopeless guess, which may share a token with the one before it."""
    reach = 1.0
    for guess in guesses:
        yield guess
        reach *= guess.chance
        if reach < MIN_CHANCE:
            return


class _TextSource:
    """The base of the sources that guess text, which takes no time to speak of."""

    cost = 0.0

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer

    def _as_tokens(self, guessed: Iterable[Guess], least: float) -> list[Proposal]:
        """Each guess's chance goes to the token that holds its first byte."""
        likely = _while_likely(guessed)
        first = next(likely, None)
        if first is None or first.chance < least:
            return []
        guesses = [first, *likely]
        text = "".join(guess.text for guess in guesses)
        proposals = []
        index = guess_start = token_end = 0
        for token in self._tokenizer.encode_continuation(text):
            token_end += len(self._tokenizer.pieces[token])
            chance = _SURE
            while index < len(guesses) and guess_start < token_end:
                chance *= guesses[index].chance
                guess_start += len(guesses[index].text.encode())
                index += 1
            proposals.append(Proposal(token, chance))
        return proposals


class PredictorSource(_TextSource):
    """The caller's own guesses, such as the chat layer's at a call."""

    def __init__(self, tokenizer: Tokenizer, predictor: Predictor | None) -> None:
        super().__init__(tokenizer)
        self._predictor = predictor

    def propose(self, written: Written, least: float) -> list[Proposal]:
        try:
            return self._as_tokens(self._predictor(written.text), least) if self._predictor else []
        except Exception:
            logger.warning("A predictor failed. The reply goes on without it.", exc_info=True)
            self._predictor = None
            return []


class CopySource(_TextSource):
    """What followed the same words in the prompt or earlier in the reply."""

    def __init__(self, tokenizer: Tokenizer, prompt: str) -> None:
        super().__init__(tokenizer)
        self._prompt = prompt

    def propose(self, written: Written, least: float) -> list[Proposal]:
        return self._as_tokens(copy_guesses(self._prompt, written.text, least), least)


class GrammarSource(_TextSource):
    """Text that the grammar forces, where the model may still cut it into tokens in several ways."""

    def propose(self, written: Written, least: float) -> list[Proposal]:
        forced = written.constraint.forced_bytes().decode(errors="ignore")
        return self._as_tokens([Guess(forced, _FORCED_BYTES_CHANCE)], least) if forced else []
