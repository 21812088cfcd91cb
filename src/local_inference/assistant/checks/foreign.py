"""Whether a message is in a language that the checks cannot read, so that they must go by the model."""

import re
from functools import cache

from local_inference.assistant.checks.shipped import shipped
from local_inference.assistant.checks.terms import SMALL_WORDS, stem, word_set
from local_inference.assistant.language.plain_words import words

_READ_CHARACTERS = 300
# Names, codes and addresses are of no language.
_NO_WORD = re.compile(r"(?<=[\w,] )[A-Z]\S*|[!-~]*[\d@/_][!-~]*")
# Slang has unknown words too, but none of these.
_OF_OTHER_LANGUAGES = word_set(
    "der das den dem ein eine einen und ist ich bitte mein meine meiner auf wie noch nicht de du des les une est et "
    "je mon mes quel quelle pour dans moi el los las es que por para mis cual cuanto tengo meu minha um uma nao het "
    "een mijn"
)


def is_foreign(message: str) -> bool:
    """Whether it has a sign of another language, and most of its words are not those that the weights know."""
    said = words(_NO_WORD.sub(" ", message[:_READ_CHARACTERS]))
    telling = [word for word in said if word not in SMALL_WORDS]
    unknown = [word for word in telling if stem(word) not in _known_stems()]
    has_a_sign = not all(map(str.isascii, unknown)) or not _OF_OTHER_LANGUAGES.isdisjoint(said)
    return has_a_sign and len(unknown) * 2 >= len(telling)


@cache
def _known_stems() -> frozenset[str]:
    return frozenset(mark for row in shipped("phrasing_weights.json").values() for mark in row if " " not in mark)
