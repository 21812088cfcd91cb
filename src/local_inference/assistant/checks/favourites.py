"""The tools that a request's own words speak for, whichever the model has picked."""

from collections.abc import Sequence

from local_inference.assistant.checks.facts import Facts
from local_inference.assistant.checks.moods import is_question, is_remark
from local_inference.assistant.checks.terms import SMALL_WORDS, word_set
from local_inference.assistant.checks.tool_kinds import adds, changes, forbids, names_verb
from local_inference.assistant.language.plain_words import words
from local_inference.assistant.tools.ranking import SpellingIndex
from local_inference.chat.tools import Tool

# A score of BM25 that takes about one rare word, and the share of the best score that a rival needs.
_CLEAR_SCORE = 2.5
_RIVAL_SHARE = 0.75
_COMMON = SMALL_WORDS | word_set("tell show get give make need want like")


def favoured_tools(facts: Facts, tools: Sequence[Tool]) -> list[Tool]:
    """Those that fit the request's mood or verb, and among them the ones that share most of its words."""
    request = facts.request
    if is_remark(request) and not facts.numbers:
        return []
    if is_question(request):
        fitting = [tool for tool in tools if not changes(tool)]
    else:
        fitting = [tool for tool in tools if changes(tool) and names_verb(request, tool)]
    telling = " ".join(word for word in words(request) if word not in _COMMON)
    scores = dict(zip((tool.name for tool in tools), SpellingIndex(tools).scores(telling), strict=True))
    candidates = [tool for tool in fitting or tools if not forbids(request, tool)]
    best = max((scores[tool.name] for tool in candidates), default=0.0)
    if best < _CLEAR_SCORE:
        # A verb such as "put" or "book" is too common to speak for a tool by itself.
        return [tool for tool in fitting if tool in candidates and not adds(tool)]
    return [tool for tool in candidates if scores[tool.name] >= _RIVAL_SHARE * best]
