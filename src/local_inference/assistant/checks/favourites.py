"""The tools that a request's own words speak for, whichever the model has picked."""

from collections.abc import Sequence
from typing import NamedTuple

from local_inference.assistant.checks.facts import Facts
from local_inference.assistant.checks.moods import is_question, is_remark
from local_inference.assistant.checks.terms import SMALL_WORDS, word_set
from local_inference.assistant.checks.tool_kinds import adds, changes, forbids, names_verb
from local_inference.assistant.language.plain_words import words
from local_inference.assistant.tools.ranking import SpellingIndex
from local_inference.chat.tools import Tool

# A score of BM25 that takes about one rare word, and the shares of the best score that other tools need.
_CLEAR_SCORE = 2.5
_RIVAL_SHARE = 0.75
_PLAUSIBLE_SHARE = 0.3
_READ_CHARACTERS = 1000
_COMMON = SMALL_WORDS | word_set("tell show get give make need want like")


class ToolsInTheWords(NamedTuple):
    favoured: list[Tool]
    plausible: list[Tool]


def tools_in_the_words(facts: Facts, tools: Sequence[Tool]) -> ToolsInTheWords:
    """Of the tools that fit the request's mood or verb, those that share most of its words are favoured."""
    request = facts.request
    if is_remark(request) and not facts.numbers:
        return ToolsInTheWords([], [])
    if is_question(request):
        fitting = [tool for tool in tools if not changes(tool)]
    else:
        fitting = [tool for tool in tools if changes(tool) and names_verb(request, tool)]
    telling = " ".join(word for word in words(request[:_READ_CHARACTERS]) if word not in _COMMON)
    scores = dict(zip((tool.name for tool in tools), SpellingIndex(tools).scores(telling), strict=True))
    candidates = [tool for tool in fitting or tools if not forbids(request, tool)]
    best = max((scores[tool.name] for tool in candidates), default=0.0)
    plausible = [tool for tool in tools if scores[tool.name] >= _PLAUSIBLE_SHARE * max(best, _CLEAR_SCORE)]
    if best < _CLEAR_SCORE:
        # A verb such as "put" or "book" is too common to speak for a tool by itself.
        return ToolsInTheWords([tool for tool in fitting if tool in candidates and not adds(tool)], plausible)
    return ToolsInTheWords([tool for tool in candidates if scores[tool.name] >= _RIVAL_SHARE * best], plausible)
