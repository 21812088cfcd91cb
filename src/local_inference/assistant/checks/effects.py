"""Whether a tool that declares no side effect only reads, going by its name and its description."""

from functools import lru_cache
from itertools import pairwise

from local_inference.assistant.checks.shipped import shipped
from local_inference.assistant.checks.terms import SMALL_WORDS, stem, word_set
from local_inference.assistant.language.plain_words import words

READING = word_set(
    "get gets list lists search searches find finds show shows read reads fetch fetches retrieve retrieves look looks "
    "lookup query queries check checks view see tell give gives return returns provide provides report calculate "
    "calculates compute computes estimate estimates convert converts translate translates count compare describe "
    "summarize analyze analyzes determine determines predict predicts solve solves track recommend suggest current "
    "calculator latest what how is cerca trova elenca mostra leggi ottieni calcola restituisce"
)
_READ_CHARACTERS = 120
_OPENING_WORDS = 6
_ENDINGS = ("ing", "ed", "s", "ion", "ment", "y")
# A change that is taken for a reading goes unchecked, which is far worse than the other way round.
_LOG_ODDS_FOR_A_READER = 2.0


# The checks ask for that of each tool hundreds of times in a turn.
@lru_cache(maxsize=1024)
def only_reads(name: str, description: str) -> bool:
    return is_reader(name, description, shipped("effect_weights.json"))


def is_reader(name: str, description: str, weights: dict[str, float]) -> bool:
    """The `weights` say how much each trait speaks for a reader. `benchmarks/fit_effects.py` writes them."""
    # A lone word such as "balance" may be a verb as well.
    if not description and len(words(name)) == 1:
        return name.casefold() in READING
    log_odds = sum(weights.get(trait, 0) for trait in traits(name, description))
    is_plain = not READING.isdisjoint([*words(name), *words(description[:_READ_CHARACTERS])[:1]])
    return log_odds > (0 if is_plain else _LOG_ODDS_FOR_A_READER)


def traits(name: str, description: str) -> set[str]:
    """The words, where they stand, and the shapes that tell "Cancel an order" from "Orders waiting"."""
    named = words(name) or [""]
    told = words(description[:_READ_CHARACTERS].partition(". ")[0])
    found = {"", f"first {named[0]}", f"last {named[-1]}", f"lead {stem(named[0])}"}
    found |= {f"name shape {_shape(named[:3])}", f"last shape {_shape(named[-1:])}"}
    found |= {f"name {word}" for word in named} | {f"any {stem(word)}" for word in (*named, *told)}
    found |= {f"reading word, {'last' if word == named[-1] else 'before'}" for word in named if word in READING}
    if told:
        found |= {f"opens with a reading word: {told[0] in READING}, named so: {not READING.isdisjoint(named)}"}
        found |= {f"opens {told[0]}", f"lead {stem(told[0])}", f"opens as named: {stem(told[0]) == stem(named[0])}"}
        found |= {f"opening shape {_shape(told[:length])}" for length in (1, 2, 3)}
        found |= {f"pair {' '.join(pair)}" for pair in pairwise(told[:_OPENING_WORDS])}
    return found


def _shape(run: list[str]) -> str:
    return " ".join(word if word in SMALL_WORDS else "*" + next(filter(word.endswith, _ENDINGS), "") for word in run)
