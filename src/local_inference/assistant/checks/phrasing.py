"""How well a message's wording goes with a tool's, as "take me off" does with "cancel" and "heavy" with "weight"."""

from itertools import pairwise

from local_inference.assistant.checks.shipped import shipped
from local_inference.assistant.checks.terms import SMALL_WORDS, stem, terms
from local_inference.assistant.checks.tool_kinds import adds, alters, changes, described_verb, ends, subject_of, verb_of
from local_inference.assistant.language.plain_words import words
from local_inference.chat.tools import Tool

NO_TOOL = "none"
CHAT = "chat"
"""For mere talk, as against a request that no tool fits."""

_READ_WORDS = 40
# The weights were fitted on short messages, and a longer one would pile them up.
_USUAL_WORDS = 12
_READ_OF_A_DESCRIPTION = 100
_HUNDREDTHS = 100


class Phrasing:
    """A message as its `words`, and as its `marks`, which are those and their pairs."""

    def __init__(self, message: str) -> None:
        plain = words(message)[:_READ_WORDS]
        stems = ["#" if word.isdigit() else word if word in SMALL_WORDS else stem(word) for word in plain]
        self.words = {*stems, *(sign for sign in "?@" if sign in message)}
        self.marks = self.words | {" ".join(pair) for pair in pairwise(["^", *stems, "$"])}
        self._scale = _USUAL_WORDS / max(len(plain), _USUAL_WORDS) / _HUNDREDTHS

    def score(self, traits: set[str]) -> float:
        """The logarithm of how much likelier the wording makes a tool that has these `traits`."""
        weights: dict[str, dict[str, int]] = shipped("phrasing_weights.json")
        rows = [weights[trait] for trait in traits if trait in weights]
        return sum(row.get(mark, 0) for row in rows for mark in self.marks) * self._scale


def deed_traits(tool: Tool) -> set[str]:
    """What the tool does."""
    verb = verb_of(tool)
    if not changes(tool):
        way = "find" if verb in ("find", "search", "lookup", "look") else "list" if verb == "list" else "get"
        return {"reading", f"reading: {way}"}
    sorts = {"adding": adds, "altering": alters, "ending": ends}
    verbs = {f"verb: {stem(each)}" for each in (verb, described_verb(tool))}
    return {"change", *verbs, *(sort for sort, is_of_it in sorts.items() if is_of_it(tool))}


def subject_traits(tool: Tool) -> set[str]:
    """What it does that to."""
    described = terms(tool.description[:_READ_OF_A_DESCRIPTION]) - terms(tool.name)
    return {f"thing: {term}" for term in subject_of(tool) | described}
