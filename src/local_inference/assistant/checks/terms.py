"""Texts as sets of words that can be compared."""

from functools import lru_cache

from local_inference.assistant.language.plain_words import words

_STEM_LETTERS = 5
_ENDINGS = ("ying", "yed", "ys", "ings", "ing", "ied", "ies", "ed", "es", "s", "e", "y")


def word_set(text: str) -> frozenset[str]:
    """The words of a list that is written as one text."""
    return frozenset(words(text))


SMALL_WORDS = word_set(
    "a an the and or but so of to in on at by for from with as about into up out off if is are was were be been am "
    "has have had do does did i me my mine you your we us our he him his she her it its they them their this that "
    "these those one what which who how can could would will please just now then there here all any some s t d ll "
    "ve m re il lo la gli le l un uno una e o ma di del dello della dei delle da dal dalla al allo alla ai alle ad "
    "nel nella con su sul sulla per che mi ti ci si mio mia tuo tua ho hai ha sono questo questa quello quella "
    "deve"
)


# The checks read the whole conversation several times in a turn.
@lru_cache(maxsize=8192)
def stem(word: str) -> str:
    """A word cut short, so that "moved", "moves" and "move" match, and so do "dentist" and "dentista"."""
    for ending in _ENDINGS:
        if word.endswith(ending) and len(word) - len(ending) >= 3:
            word = word.removesuffix(ending)
            if ending in ("ings", "ing", "ed") and word[-1] == word[-2] and word[-1] in "bgmnprt":
                word = word[:-1]
            break
    return word[:_STEM_LETTERS]


def terms(text: str) -> frozenset[str]:
    """The stems of a text's telling words, and its runs of digits."""
    return frozenset(word if word.isdigit() else stem(word) for word in words(text) if word not in SMALL_WORDS)
