"""Whether a message is in a language that the checks cannot read, so that they must go by the model."""

import re
from functools import cache

from local_inference.assistant.checks.shipped import shipped
from local_inference.assistant.checks.terms import SMALL_WORDS, stem, word_set
from local_inference.assistant.language.plain_words import words

_READ_CHARACTERS = 300
_LEAST_UNKNOWN = 2
# Names, codes and addresses are of no language.
_NO_WORD = re.compile(r"(?<=[\w,] )[A-Z]\S*|[!-~]*[\d@/_][!-~]*")
_ONLY_KNOWN = word_set(
    "the and of to for with my our is are it that this you him her please what who how can does did not now some "
    "gli di della dei delle nel nella alla sul per che ho sono mio mia puoi"
)


def is_foreign(message: str) -> bool:
    """Whether most of its words were in none of the English and Italian messages that the weights are from."""
    said = words(_NO_WORD.sub(" ", message[:_READ_CHARACTERS]))
    if not _ONLY_KNOWN.isdisjoint(said):
        return False
    telling = [word for word in said if word not in SMALL_WORDS]
    unknown = [word for word in telling if stem(word) not in _known_stems()]
    is_in_another_script = not all(map(str.isascii, unknown))
    return (len(unknown) >= _LEAST_UNKNOWN or is_in_another_script) and len(unknown) * 2 >= len(telling)


@cache
def _known_stems() -> frozenset[str]:
    return frozenset(mark for row in shipped("phrasing_weights.json").values() for mark in row if " " not in mark)
