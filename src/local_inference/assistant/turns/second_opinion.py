"""Has the model try a call again, where its first one goes against the request's words or rests on old turns."""

import re

from local_inference.assistant.checks.facts import Facts
from local_inference.assistant.checks.moods import is_order, is_question, is_remark, ordered_verbs
from local_inference.assistant.checks.origins import is_written
from local_inference.assistant.checks.tool_kinds import adds, alters, changes, names_verb
from local_inference.assistant.conversation.editor import ConversationEditor
from local_inference.assistant.turns.drafter import Drafter
from local_inference.assistant.turns.drafts import Draft
from local_inference.assistant.turns.screening import CallScreen, Screened
from local_inference.assistant.turns.thresholds import NEEDED, NEEDED_TO_ASK
from local_inference.assistant.turns.wording import spell
from local_inference.chat.tools import Tool

# Below the first confidence a call is weak. One that was written without the history needs the second to replace it.
_WEAK = 0.3
_CONVINCING = 0.62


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
        self._favoured = [tool.name for tool in drafter.favoured]

    def best(self, first: Screened) -> Screened:
        """The `first` calls, or better ones. Only a model that tells its chances for each token is asked again."""
        certainty = first.draft.result.certainty
        if certainty is None or not certainty.tokens or first.refused or first.draft.shown:
            return first
        best = self._among_favoured(first) or first
        best = self._without_history(best) or best
        if best is not first:
            self._editor.note_check("calls", "rewritten", spell(first.draft.calls[0]))
        return best

    def _among_favoured(self, first: Screened) -> Screened | None:
        facts = self._facts
        tool = first.tool(facts)
        tried = {item.call.name for item in facts.own_calls}
        names = [name for name in self._favoured if name not in tried]
        if not names or any(call.name in self._favoured for call in first.draft.calls) or facts.deeds(facts.own_calls):
            return None
        # A reading does no harm, and may be the first step of a chain.
        if not changes(tool) and _merit(first) >= _WEAK and tool.name not in tried:
            return None
        # A change that a question has not asked for counts for nothing, however sure the model is of it.
        is_unasked = changes(tool) and is_question(facts.request) and not names_verb(facts.request, tool)
        # Words mislead too, so they overrule no change that some of them bear out, but for a verb that it lacks.
        is_borne_out = tool in self._drafter.plausible and not self._orders_another(tool)
        if changes(tool) and is_borne_out and not is_unasked and not first.draft.result.error:
            return None
        draft = self._drafter.write_again(names, first.draft)
        draft.is_favoured = True
        second = self._sort(draft)
        to_beat = _WEAK if is_unasked else max(_merit(first), _WEAK)
        if second is None or _merit(second) <= to_beat:
            return None
        other = second.tool(facts)
        # "Cancel my subscription" has the verb of a tool that deletes playlists, and nothing else of it.
        has_its_object = other in facts.named_tools or any(number > 2 for number in facts.numbers)
        if changes(other) and not (has_its_object or (second.lookups and self._orders_another(tool))):
            return None
        if changes(other) and not self._is_measured:
            return None
        gives_up_a_change = changes(tool) and not is_unasked and not changes(other)
        return None if gives_up_a_change and _merit(first) >= NEEDED_TO_ASK else second

    def _orders_another(self, tool: Tool) -> bool:
        """Whether the request orders to remove or to block something, which `tool` does not do and another does."""
        request = self._facts.request
        others = [other for other in self._drafter.favoured if changes(other) and not (adds(other) or alters(other))]
        verbs = " ".join(ordered_verbs(request))
        return not names_verb(request, tool) and any(names_verb(verbs, other) for other in others)

    def _without_history(self, first: Screened) -> Screened | None:
        """Small models copy tools and values from earlier turns, and a call for the message alone shows that."""
        facts = self._facts
        if len(facts.snapshot.history) < 2 or facts.own_calls or is_remark(facts.request):
            return None
        name = first.draft.calls[0].name
        carried = self._carried_over(first)
        # Such a draft costs the engine its cache of the history, so a tool that the words bear out is spared it.
        is_borne_out = first.tool(facts) in self._drafter.plausible and (first.confidence or 0) >= NEEDED
        is_weak = _merit(first) < _WEAK and not is_borne_out
        asks_for_something = is_question(facts.request) or is_order(facts.request)
        if not ((is_weak and asks_for_something) or (carried and not is_weak)):
            return None
        second = self._sort(self._drafter.write_again("auto" if is_weak else [name], first.draft, alone=True))
        if second is None:
            return None
        if second.draft.calls[0].name == name and carried and self._improves_on(first, second, carried):
            return second if _merit(second) >= _WEAK else None
        is_better = is_weak and _merit(second) >= _CONVINCING and self._may_replace(first, second)
        return second if is_better else None

    def _may_replace(self, first: Screened, second: Screened) -> bool:
        tool = second.tool(self._facts)
        if changes(tool):
            return (
                self._is_measured
                and tool.name in self._favoured
                and (bool(second.lookups) or tool in self._facts.named_tools)
            )
        return is_question(self._facts.request) or (bool(self._facts.names) and not first.lookups)

    def _carried_over(self, screened: Screened) -> list[str]:
        """The ids and names of one change that are from earlier turns, while the request has words to spare."""
        facts = self._facts
        if len(screened.reviews) != 1 or not screened.reviews[0].changes or not screened.reviews[0].spare_terms():
            return []
        keys = [value for value in screened.reviews[0].values if value.kind in ("id", "name") and len(value.path) == 1]
        known = [value for value in keys if is_written(str(value.value), facts.text)]
        return [value.name for value in known if not is_written(str(value.value), facts.request)]

    def _improves_on(self, first: Screened, second: Screened, carried: list[str]) -> bool:
        """Whether the `second` call takes from the request what the first has `carried` over, and lacks no more."""
        if len(second.reviews) != 1:
            return False
        (old,) = first.reviews
        (new,) = second.reviews
        if {value.name for value in new.missing} - {value.name for value in old.missing}:
            return False
        for name in carried:
            said = str(new.sound_call.arguments.get(name, ""))
            if is_written(said, self._facts.request) and _form(said) == _form(str(old.call.arguments.get(name))):
                return True
        return False

    def _sort(self, draft: Draft) -> Screened | None:
        if draft.is_lost or not draft.calls:
            return None
        return self._screen.sort(draft, self._drafter.confidences(draft))


def _merit(screened: Screened) -> float:
    """A call with a value that does not fit is more often the wrong call than the user's mistake."""
    confidence = screened.confidence or 0.0
    return confidence / 3 if screened.draft.result.error else confidence


def _form(key: str) -> str:
    """What ids of one kind have in common: "a-0" for both K-524 and BK-7."""
    return re.sub(r"\d+", "0", re.sub(r"[^\W\d]+", "a", key))
