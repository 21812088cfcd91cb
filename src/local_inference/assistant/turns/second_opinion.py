"""Has the model try a call again, where the request's words speak for another tool or the call rests on old turns."""

import re

from local_inference.assistant.checks.facts import Facts
from local_inference.assistant.checks.moods import PRONOUNS, is_question, is_remark, parts_of
from local_inference.assistant.checks.origins import is_written
from local_inference.assistant.checks.rewrites import said_values
from local_inference.assistant.checks.terms import terms
from local_inference.assistant.checks.tool_kinds import changes
from local_inference.assistant.conversation.editor import ConversationEditor
from local_inference.assistant.language.plain_words import words
from local_inference.assistant.turns.drafter import Drafter
from local_inference.assistant.turns.drafts import Draft
from local_inference.assistant.turns.screening import CallScreen, Screened
from local_inference.assistant.turns.thresholds import NEEDED, needed_confidence
from local_inference.assistant.turns.wording import spell

# A call this sure gets no rival, and a rival needs this chance by the words.
_SETTLED = 0.7
_WORTH_A_TRY = 0.2
_MOST_RIVALS = 2
_IDLE = 0.8


class SecondOpinion:
    """Unless the model `is_measured`, it may be far wiser than the words, which then bring on no other change."""

    def __init__(
        self, editor: ConversationEditor, facts: Facts, drafter: Drafter, screen: CallScreen, *, is_measured: bool
    ) -> None:
        self._is_measured = is_measured
        self._editor = editor
        self._facts = facts
        self._drafter = drafter
        self._screen = screen

    def best(self, first: Screened) -> Screened:
        """The `first` calls, or better ones. Only a model that tells its chances for each token is asked again."""
        certainty = first.draft.result.certainty
        if certainty is None or not certainty.tokens or first.refused or first.draft.shown:
            return first
        best = first
        for names in self._rivals(first):
            if self._worth(best) >= _SETTLED:
                break
            rival = self._sort(self._drafter.write_rival(names, first.draft))
            if rival and self._worth(rival) > self._worth(best):
                best = rival
        best = self._without_history(best) or best
        if best is not first:
            self._editor.note_check("calls", "rewritten", spell(first.draft.calls[0]))
        return best

    def _worth(self, screened: Screened) -> float:
        """Its confidence. A change that a question will not get is worth nothing, however sure the model is of it."""
        facts = self._facts
        confidence = screened.confidence or 0
        is_no_answer = is_question(facts.request) and changes(screened.tool(facts))
        if is_no_answer and confidence < needed_confidence(screened, facts, NEEDED):
            return 0
        # Another tool may have a place for the time that this one lacks.
        is_untimely = any(review.standing.is_doubtful for review in screened.reviews[:1])
        return min(confidence, NEEDED) if is_untimely else confidence

    def _rivals(self, first: Screened) -> list[list[str]]:
        """The tools to choose from in each further try."""
        facts = self._facts
        if facts.deeds(facts.own_calls):
            return []
        route = self._drafter.route
        written = first.draft.calls if parts_of(facts.request) else first.draft.calls[:1]
        tried = {call.name for call in (*written, *(item.call for item in facts.own_calls))}
        likely = [tool for tool in route.ranked() if tool.name not in tried and route.chance_of(tool) >= _WORTH_A_TRY]
        rivals = [[tool.name] for tool in likely[:_MOST_RIVALS] if self._is_measured or not changes(tool)]
        readers = [tool.name for tool in route.ranked() if not changes(tool) and tool.name not in tried]
        # Where the words point to no one tool, a question is still for one that reads.
        is_for_a_reader = is_question(facts.request) and changes(first.tool(facts)) and route.chance_of_none < _IDLE
        return rivals or ([readers] if is_for_a_reader and readers else [])

    def _without_history(self, first: Screened) -> Screened | None:
        """Small models copy values from earlier turns, and a call for the message alone shows that."""
        facts = self._facts
        if len(facts.snapshot.history) < 2 or facts.own_calls or is_remark(facts.request):
            return None
        carried = self._carried_over(first)
        is_the_tool = self._drafter.route.favours(first.tool(facts)) or (first.confidence or 0) >= NEEDED
        if not carried or not is_the_tool:
            return None
        second = self._sort(self._drafter.write_alone(first.draft))
        if second is None or (second.confidence or 0) < NEEDED:
            return None
        return second if self._improves_on(first, second, carried) else None

    def _carried_over(self, screened: Screened) -> list[str]:
        """The ids and names of one change that are from earlier turns, while the request has words to spare."""
        facts = self._facts
        if len(screened.reviews) != 1 or not screened.reviews[0].changes or not screened.reviews[0].spare_terms():
            return []
        keys = [value for value in screened.reviews[0].values if value.kind in ("id", "name") and len(value.path) == 1]
        known = [value for value in keys if is_written(str(value.value), facts.text)]
        return [value.name for value in known if self._has_another_for(str(value.value))]

    def _has_another_for(self, key: str) -> bool:
        """Whether the request does not name `key`, and has something else that could stand in its place."""
        facts = self._facts
        if is_written(key, facts.request):
            return False
        if any(map(str.isdigit, key)):
            return _form(key) in _form(facts.request)
        only_points = not facts.names and not PRONOUNS.isdisjoint(words(facts.request))
        return not only_points and terms(key).isdisjoint(facts.request_terms)

    def _improves_on(self, first: Screened, second: Screened, carried: list[str]) -> bool:
        """Whether the `second` call takes from the request what the first has `carried` over, and lacks no more."""
        if len(second.reviews) != 1:
            return False
        (old,) = first.reviews
        (new,) = second.reviews
        if {value.name for value in new.missing} - {value.name for value in old.missing}:
            return False
        if any(new.call.arguments.get(name) is None for name in said_values(old)):
            return False
        request = self._facts.request
        for name in carried:
            said = str(new.sound_call.arguments.get(name, ""))
            is_verb = said.isalpha() and request.startswith(said) and not terms(said) & self._facts.names
            if is_written(said, request) and not is_verb and _form(said) == _form(str(old.call.arguments.get(name))):
                return True
        return False

    def _sort(self, draft: Draft) -> Screened | None:
        if draft.is_lost or not draft.calls:
            return None
        return self._screen.sort(draft, self._drafter.confidences(draft))


def _form(key: str) -> str:
    """What ids of one kind have in common: "a-0" for both K-524 and BK-7."""
    return re.sub(r"\d+", "0", re.sub(r"[^\W\d]+", "a", key))
