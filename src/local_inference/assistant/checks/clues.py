"""What in a message speaks for each of an app's tools, or for none of them, before the model has written anything.

No clue knows an app's words. Each compares the message with a tool's declaration, or with the turn before.
"""

import math
import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import TypeAlias

from local_inference.assistant.checks import moods
from local_inference.assistant.checks.parameters import Needs, takes_an_email
from local_inference.assistant.checks.phrasing import NO_TOOL, deed_traits, subject_traits
from local_inference.assistant.checks.request import RequestFacts
from local_inference.assistant.checks.terms import SMALL_WORDS, terms, word_set
from local_inference.assistant.checks.tool_kinds import (
    adds,
    alters,
    changes,
    described_verb,
    forbids,
    has_readers,
    is_surely_a_change,
    kindred_verbs,
    names_verb,
    subject_of,
    things_with_ids,
    verb_of,
    verbs_of,
)
from local_inference.assistant.language.plain_words import words
from local_inference.assistant.tools.ranking import SpellingIndex
from local_inference.chat.json_values import json_text
from local_inference.chat.messages import Message
from local_inference.chat.tools import Tool

Clues: TypeAlias = dict[str, float]

# A score of BM25 that takes about one rare word.
_CLEAR_SCORE = 2.5
_READ_CHARACTERS = 1000
_READ_OF_A_RESULT = 4000
_MOST_TOOLS = 12
_COMMON = SMALL_WORDS | word_set("tell show get give make need want like")
_NUMBERED = re.compile(r"\b([^\W\d]+) #?\d")
_OWN_AFFAIRS = re.compile(r"(?i)\b(?:my|our|we|us|i|mi[oae]|miei|nostr[oaie]|ho|abbiamo)\b")


class Setting:
    """The `tools` that the model sees, and the `messages` that came before the user's last one."""

    def __init__(self, tools: Sequence[Tool], messages: Sequence[Message]) -> None:
        self.tools = tools
        self.has_readers = has_readers(tools)
        self.needs = [Needs.of(tool, tools) for tool in tools]
        self.things_with_ids = list(map(things_with_ids, tools))
        self.described = [terms(f"{tool.name} {tool.description}") for tool in tools]
        self.spread = Counter(term for described in self.described for term in described)
        self._index = SpellingIndex(tools)
        self._messages = messages
        self._turn_before = max((place for place, each in enumerate(messages) if each.role == "user"), default=0)

    def likeness(self, text: str) -> list[float]:
        """How much each tool's declaration has of the text's spelling."""
        telling = " ".join(word for word in words(text[:_READ_CHARACTERS]) if word not in _COMMON)
        return [float(score) for score in self._index.scores(telling)]

    @cached_property
    def earlier_likeness(self) -> list[float]:
        """That of the message before."""
        said = self._messages[self._turn_before : self._turn_before + 1]
        return self.likeness("".join(message.content for message in said if message.role == "user"))

    @cached_property
    def last_tool(self) -> Tool | None:
        """That of the last call in the turn before."""
        names = [call.name for message in self._messages[self._turn_before :] for call in message.tool_calls]
        return next((tool for tool in self.tools if [tool.name] == names[-1:]), None)

    @cached_property
    def read(self) -> dict[str, frozenset[str]]:
        """The terms of each tool's last result."""
        names = {call.id: call.name for message in self._messages for call in message.tool_calls}
        results = {names[each.tool_call_id]: each.content for each in self._messages if each.tool_call_id in names}
        return {name: terms(result[:_READ_OF_A_RESULT]) for name, result in results.items()}

    @cached_property
    def declared(self) -> frozenset[str]:
        return terms(" ".join(json_text(tool.parameters) for tool in self.tools)).union(*self.described)


class ClueFinder:
    def __init__(self, said: RequestFacts, setting: Setting) -> None:
        self._said = said
        self._setting = setting
        self._text = said.request
        self._likeness = setting.likeness(said.request)
        self._is_question = moods.is_question(said.request)
        self._is_order = moods.is_order(said.request)
        self._is_remark = moods.is_remark(said.request)
        self._goes_on = moods.goes_on(said.request)
        self._corrects = moods.corrects(said.request)
        numbered = terms(" ".join(_NUMBERED.findall(said.request))) - kindred_verbs()
        self._things_by_id = {thing for things in setting.things_with_ids for thing in things & numbered}
        self._ordered = " ".join(moods.ordered_verbs(said.request))

    def all(self) -> list[Clues]:
        """Those for each tool, and last those for none."""
        traits = [*(deed_traits(tool) | subject_traits(tool) for tool in self._setting.tools), {NO_TOOL}]
        return [
            clues | {"phrasing": score, "phrasing_if_few": score / max(len(self._setting.tools), 1)}
            for clues, score in zip(self.without_phrasing(), map(self._said.phrasing.score, traits), strict=True)
        ]

    def without_phrasing(self) -> list[Clues]:
        of_tools = [
            self._of_words(place) | self._of_values(place) | self._of_mood(tool) | self._of_history(place)
            for place, tool in enumerate(self._setting.tools)
        ]
        knows_the_verb = any(clues["verb"] or clues["described_verb"] for clues in of_tools)
        return [*of_tools, self._of_none(knows_the_verb)]

    def _of_words(self, place: int) -> Clues:
        setting = self._setting
        tool = setting.tools[place]
        said = self._said.request_terms
        subject = subject_of(tool)
        is_change = changes(tool)
        has_verb = is_change and names_verb(self._text, tool)
        return {
            "spelling": math.log1p(self._likeness[place]),
            "best_spelling": _share_of_the_best(self._likeness, place),
            "subject": len(subject & said) / max(len(subject), 1),
            "own_words": min(sum(1 / setting.spread[term] for term in said & setting.described[place]), 2),
            "verb": has_verb,
            "same_verb": has_verb and not terms(verb_of(tool)).isdisjoint(said),
            "ordered_verb": is_change and names_verb(self._ordered, tool),
            "described_verb": is_change and not terms(" ".join(verbs_of(described_verb(tool)))).isdisjoint(said),
            "forbidden": forbids(self._text, tool),
        }

    def _of_values(self, place: int) -> Clues:
        needs = self._setting.needs[place]
        said = self._said
        has_number = sum(max(number.values) > 1 for number in said.said_numbers) > len(self._things_by_id)
        has_day = any(moment.days for moment in said.moments)
        has_name = bool(said.names or said.codes)
        return {
            "choice": not needs.choices.isdisjoint(said.request_terms),
            "amount_taken": has_number and "amount" in needs.taken,
            "number_left": has_number and needs.taken.isdisjoint(("amount", "id")),
            "amount_lacking": not said.numbers and "amount" in needs.required,
            "day_taken": has_day and "day" in needs.taken,
            "day_lacking": not has_day and "day" in needs.required,
            "time_taken": any(moment.times for moment in said.moments) and "time" in needs.taken,
            "name_taken": has_name and "name" in needs.required,
            "name_sought": has_name and self._is_question and not needs.required.isdisjoint(("name", "text")),
            "name_left": has_name and not needs.taken,
            "address_taken": "@" in self._text and takes_an_email(self._setting.tools[place]),
            "code_taken": bool(said.codes) and "id" in needs.required,
            "id_taken": bool(self._things_by_id & self._setting.things_with_ids[place]),
        }

    def _of_mood(self, tool: Tool) -> Clues:
        kind = "change" if changes(tool) else "reading"
        if self._is_question and not self._setting.has_readers and not is_surely_a_change(tool):
            kind = "reading"
        return {
            kind: True,
            f"question_for_{kind}": self._is_question,
            f"order_for_{kind}": self._is_order,
            f"remark_for_{kind}": self._is_remark,
        }

    def _of_history(self, place: int) -> Clues:
        setting = self._setting
        tool = setting.tools[place]
        last = setting.last_tool
        is_again = tool is last
        edits_it = last is not None and adds(last) and alters(tool) and bool(subject_of(tool) & subject_of(last))
        return {
            "goes_on": is_again and self._goes_on,
            "corrected": is_again and self._corrects,
            "edits_the_last": edits_it and (self._corrects or self._goes_on),
            "echo": is_again and changes(tool) and not (self._goes_on or self._corrects or self._is_order),
            "nothing_else": is_again and max(self._likeness) < _CLEAR_SCORE and not self._is_remark,
            "topic": _share_of_the_best(setting.earlier_likeness, place),
            "in_its_result": not self._said.request_terms.isdisjoint(setting.read.get(tool.name, ())),
        }

    def _of_none(self, knows_the_verb: bool) -> Clues:
        said = self._said
        setting = self._setting
        return {
            "none": True,
            "none_among": math.log(min(len(setting.tools), _MOST_TOOLS)),
            "none_courtesy": moods.is_courtesy(self._text),
            "none_abilities": moods.asks_for_abilities(self._text),
            "none_knowledge": moods.asks_for_knowledge(self._text),
            "none_values": said.has_values,
            "none_names": bool(said.names or said.codes),
            "none_italian": moods.is_italian(self._text),
            "none_unknown_words": len(said.request_terms - setting.declared) / max(len(said.request_terms), 1),
            "none_length": math.log1p(min(len(said.request_terms), 12)),
            "none_goes_on": setting.last_tool is not None and (self._goes_on or self._corrects),
            "none_own_affairs": self._is_question and bool(_OWN_AFFAIRS.search(self._text)),
            "none_unknown_verb": moods.orders_a_deed(self._text) and not knows_the_verb,
        }


def _share_of_the_best(scores: list[float], place: int) -> float:
    return scores[place] / max(*scores, _CLEAR_SCORE)
