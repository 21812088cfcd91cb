"""Guessing that a reply goes on as some earlier text did."""

from collections.abc import Iterator

from local_inference.engine.request import GUESSED_WORD, Guess

_SUFFIX_LENGTHS = (32, 20, 12, 8, 5, 3, 2)
_LOOKAHEAD = 96
_SEARCHED_CHARACTERS = 2**16
# Replies copy the latest messages far more often than the declarations before them.
_RECENT_CHARACTERS = 500
_RECENT_DOUBT = 30
_OLDER_DOUBT = 200
_MARKUP = frozenset('"{}[]<>\n')
_NEW_MARKUP_CHANCE = 0.2


def _chance(matched: str, doubt: float) -> float:
    """The chance that one more word is copied. Markup recurs by chance, so letters and digits count for more."""
    weight = len(matched) / 4 + sum(map(str.isalpha, matched)) + 2 * sum(map(str.isdigit, matched))
    return min(0.92, weight**2 / (weight**2 + doubt))


def copy_guesses(prompt: str, reply: str, least: float) -> Iterator[Guess]:
    """The words that followed the latest place where the longest end of `reply` stood before, if likely enough."""
    prompt = prompt[-_SEARCHED_CHARACTERS:]
    reply = reply[-_SEARCHED_CHARACTERS:]
    history = prompt + reply
    source = matched = 0
    for length in reversed(_SUFFIX_LENGTHS):
        at = history.rfind(history[-length:], 0, len(history) - 1)
        if at < 0:
            break
        source = at + length
        matched = length
    doubt = _RECENT_DOUBT if source > len(prompt) - _RECENT_CHARACTERS else _OLDER_DOUBT
    if matched and _chance(history[source - matched : source], doubt) >= least:
        unseen_markup = {sign for sign in _MARKUP if sign not in reply}
        for word in GUESSED_WORD.findall(history, source, source + _LOOKAHEAD)[:-1]:
            chance = _chance(history[source - matched : source], doubt)
            yield Guess(word, chance if unseen_markup.isdisjoint(word) else chance * _NEW_MARKUP_CHANCE)
            source = source + len(word)
            matched = matched + len(word)
