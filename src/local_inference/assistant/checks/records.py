"""Whether an id is that of the record which the request means."""

import re
from functools import cached_property
from typing import Any, Literal

from local_inference.assistant.checks.guesses import is_unlikely
from local_inference.assistant.checks.kindred import KindredRecords, Row, terms_of
from local_inference.assistant.checks.lookups import lookups_for, sought_terms, wants_an_email
from local_inference.assistant.checks.moods import EVERY, PRONOUNS, points_to_one
from local_inference.assistant.checks.origins import Value, is_written
from local_inference.assistant.checks.results import LINE_KEY, is_empty, records_in
from local_inference.assistant.checks.review import FILLERS, Review
from local_inference.assistant.checks.terms import terms, word_set
from local_inference.assistant.checks.tool_kinds import names_verb, verb_terms
from local_inference.assistant.conversation.items import CallItem
from local_inference.assistant.language.plain_words import words
from local_inference.chat.json_values import json_text
from local_inference.schema.paths import leaves

Fit = Literal["meant", "unclear", "any", "outdone", "other"]
"""The request means the record, gives no sign of it, points to one of a list and not to which, describes another one
better, or names one that is not here."""

_RECENT_CALLS = 3
_RECIPIENTS = ("to", "recipient", "recipients")
_DESCRIBED = re.compile(r"(?i)\bthe (?=([\w'’-]+) (\w+))")
_TWO_NAMES = re.compile(r"\b(?=([A-Z][a-zà-ÿ]+) ([A-Z][a-zà-ÿ]+))")
_NO_DESCRIPTION = terms("same other new old next previous latest earlier later wrong right whole current open")
_PLACES = word_set("first second third last both all primo secondo")


class RecordMatch:
    """One `value` of a call, against the records in the tools' results, ranked by the request's words in them."""

    def __init__(self, value: Value, review: Review) -> None:
        self._value = value
        self._text = str(value.value)
        self._review = review
        self._facts = review.facts
        self._tool = review.tool

    def meant_key(self) -> Any:
        """The id or the address that should stand in the value's place, or None."""
        if self._value.name in _RECIPIENTS and self._value.kind == "name" and wants_an_email(self._tool):
            return self._email_of_named_record()
        if self._value.kind != "id" or self._has_only_half_a_name():
            return None
        named = self._key_of_named_record()
        return self._key_of_described_record() if named is None else named

    def _email_of_named_record(self) -> str | None:
        """The one address that was read beside the name, if the call has no other place for one."""
        if any(value.kind == "address" for value in self._review.values):
            return None
        emails = {cell for row in self._own_rows for cell in row.values() if isinstance(cell, str) and "@" in cell}
        return emails.pop() if len(emails) == 1 else None

    def _key_of_named_record(self) -> Any:
        """That of the one record whose name the model has written."""
        # Beside its id, the model may copy the words that follow it in a result.
        first_word = self._text.partition(" ")[0]
        if first_word != self._text and any(row.get(LINE_KEY) == first_word for row in self._facts.rows):
            return first_word
        field = self._value.name if any(self._value.name in row for row in self._facts.rows) else LINE_KEY
        rows = [row for row in self._facts.rows if field in row]
        if any(str(row[field]) == self._text for row in rows):
            return None
        named = [row for row in rows if self._text.casefold() in (str(cell).casefold() for cell in row.values())]
        keys = [row[field] for row in named if type(row[field]) is type(self._value.value)]
        # A seat's code in the place of a booking's shows the record as well as a name that the user said.
        is_telling = any(map(str.isdigit, self._text)) or terms(self._text) & terms(self._facts.whole_request)
        is_one_record = bool(keys) and all(key == keys[0] for key in keys)
        return keys[0] if is_telling and is_one_record and not self._text.isdigit() else None

    def _key_of_described_record(self) -> Any:
        """That of another record which the request describes better. Only a reading goes by our word alone."""
        if self._review.changes or self._review.others or self._fit != "outdone":
            return None
        return self.key_in(self.meant_record())

    def key_in(self, row: Row | None) -> Any:
        """What that record has in the value's place, or None."""
        return row[self._field] if row and type(row[self._field]) is type(self._value.value) else None

    def is_unfounded(self) -> bool:
        """Whether the value may be the wrong one while some tool could find the right one, or none has found that."""
        value = self._value
        facts = self._facts
        if value.kind == "id" and self._was_sought_in_vain():
            return True
        if value.kind == "id" and self._is_just_read:
            return self._fit == "other"
        if value.kind in ("prose", "other") or not lookups_for([value], self._tool, facts):
            return False
        if value.kind == "address":
            return bool(self._givers) and not self._is_just_read and self._fit == "other"
        if value.kind == "name":
            return wants_an_email(self._tool)
        text = self._text
        if not self._givers and value.is_key:
            return (text.istitle() and text.isalpha()) or text.casefold() not in facts.text
        if not self._givers and not is_written(text, facts.request) and self._describes_another():
            return True
        if not self._givers:
            # Models make an id of the user's words, as in "internet_bill".
            is_typed = (text.isupper() or "_" in text) and text in facts.whole_request
            return not any(map(str.isdigit, text)) and not is_typed
        return self._fit in ("other", "unclear")

    def _was_sought_in_vain(self) -> bool:
        """Whether the value is only the name for which a search has just found nothing."""
        searches = [item for item in self._facts.own_calls if is_empty(item.result)]
        is_a_name = not any(map(str.isdigit, self._text)) and not self._own_rows
        return is_a_name and any(self._text in leaves(item.call.arguments) for item in searches)

    def doubted_record(self) -> Row | None:
        """The record that the value names, if the user should check that it is the right one."""
        if self._value.kind not in ("id", "address") or not self._own_rows:
            return None
        is_unfit = self.is_a_guess() or self._fit in ("any", "outdone", "other")
        return self._own_rows[-1] if is_unfit or is_unlikely(self._review, self._value) else None

    def is_a_guess(self) -> bool:
        """Whether it is one of several ids that were read just now, and the request gives no sign of it."""
        is_one_of_several = self._value.kind in ("id", "address") and bool(self._own_rows) and bool(self._rivals)
        return is_one_of_several and self._is_just_read and self._fit == "unclear"

    def meant_record(self) -> Row | None:
        """The one record that the request describes best, or else the one that it points to."""
        best = self._kin.best_for(self._clues)
        return self._kin.only_one(best) if best else self._topic

    @cached_property
    def _fit(self) -> Fit:
        facts = self._facts
        if is_written(self._text, facts.request):
            return "meant"
        if self._is_of_another_kind():
            return "other"
        if not self._own_rows:
            return "meant"
        said = set(words(facts.request))
        if EVERY & said and not self._names_another():
            return "meant"
        own_clues = frozenset[str]().union(*map(self._clues_in, self._own_rows))
        if any(self._outdoes(rival, own_clues) for rival in self._rivals):
            return "outdone"
        if own_clues and self._has_only_half_a_name():
            return "other"
        # A word that every record has, such as the "evt" of their ids, is no sign of this one.
        if own_clues and not (self._rivals and all(own_clues <= terms_of(rival) for rival in self._rivals)):
            return "meant"
        if self._names_another() or self._describes_another():
            return "other"
        if self._topic:
            return "meant" if str(self._topic[self._field]) == self._text else "outdone"
        # "Them" points to nothing in a list that was fetched only now.
        is_new_list = bool(self._rivals) and all(item in facts.own_calls for item in self._givers)
        was_spoken_of = any(terms(facts.previous_request) & terms_of(row) for row in self._own_rows)
        has_a_pronoun = (PRONOUNS | {"there", "lo", "la"}) & said and (was_spoken_of or not is_new_list)
        if _PLACES & said or is_written(self._text, facts.previous_request) or self._is_in_hand():
            return "meant"
        if not has_a_pronoun:
            return "unclear"
        is_any = self._rivals and points_to_one(facts.request)
        return "any" if is_any and self._kin.last_told_of() not in self._own_rows else "meant"

    @cached_property
    def _givers(self) -> list[CallItem]:
        return [item for item in self._facts.calls if item.status == "done" and is_written(self._text, item.result)]

    @cached_property
    def _is_just_read(self) -> bool:
        return any(item in self._facts.own_calls for item in self._givers)

    @cached_property
    def _own_rows(self) -> list[Row]:
        return self._facts.records_keyed(self._value.name, self._text)

    @cached_property
    def _field(self) -> str:
        """The one that holds the value in its newest record."""
        return next(field for field, cell in self._own_rows[-1].items() if str(cell) == self._text)

    @cached_property
    def _rivals(self) -> list[Row]:
        return [row for row in self._facts.rows if self._field in row and str(row[self._field]) != self._text]

    @cached_property
    def _kin(self) -> KindredRecords:
        return KindredRecords(self._field, self._facts)

    @cached_property
    def _topic(self) -> Row | None:
        return self._kin.topic(self._value.name, self._tool) if points_to_one(self._facts.request) else None

    @cached_property
    def _clues(self) -> frozenset[str]:
        """The request's words, but for those of the tool and of the new values that it is to set."""
        new = [value.value for value in self._review.values if value.kind == "other"]
        return terms(self._facts.whole_request) - terms(
            f"{self._tool.name} {json_text(new)} {FILLERS} {self._facts.exception}"
        )

    def _clues_in(self, row: Row) -> frozenset[str]:
        return self._clues & terms_of(row)

    def _outdoes(self, rival: Row, own_clues: frozenset[str]) -> bool:
        # A record that another call has taken outdoes this one only if the request has no word of this one's.
        taken = leaves([call.arguments for call in self._review.others])
        is_free = str(rival[self._field]) not in map(str, taken)
        clues = self._clues_in(rival)
        has_the_name = bool(clues & self._facts.names) and not own_clues & self._facts.names
        return has_the_name or (clues > own_clues and (is_free or not own_clues))

    def _is_of_another_kind(self) -> bool:
        """Whether the id was given for another kind of thing, as that of a task is where an event's is wanted."""
        facts = self._facts
        if self._value.kind != "id" or not self._givers or self._is_just_read:
            return False
        if any(item.call.arguments.get(self._value.name) == self._value.value for item in self._givers):
            return False
        if self._own_rows and all(str(row.get(self._value.name, self._text)) != self._text for row in self._own_rows):
            return True
        fields = [field for row in self._own_rows for field, cell in row.items() if str(cell) == self._text]
        tools = [tool for tool in facts.toolset.tools if tool.name in (item.call.name for item in self._givers)]
        about = " ".join([*fields, *(f"{tool.name} {tool.description}" for tool in tools)])
        has_lookup = bool(lookups_for([self._value], self._tool, facts))
        is_just_said = is_written(self._text, facts.previous_request)
        return has_lookup and not is_just_said and not sought_terms(self._value, self._tool) & terms(about)

    def _names_another(self) -> bool:
        """Whether the request has a name that is neither in the call, nor in the search that gave its record."""
        searches = [item.call.arguments for item in self._givers]
        known = f"{self._review.written} {json_text(searches)} {self._tool.description} {self._facts.system}"
        return bool(self._facts.names - terms(known)) or self._points_to_nobody()

    def _points_to_nobody(self) -> bool:
        """Whether the request says "him" of somebody for whom the turn before has searched in vain."""
        searches = [item for item in self._facts.previous_calls if item.status == "done" and item.call.arguments]
        was_in_vain = bool(searches) and all(is_empty(item.result) for item in searches)
        return was_in_vain and points_to_one(self._facts.request)

    def _has_only_half_a_name(self) -> bool:
        """Whether the request says "Tara Reis", and the record is that of Tara Lund."""
        cells = [cell for row in self._own_rows for cell in leaves(row) if isinstance(cell, str)]
        own_names = [name for cell in cells for name in _TWO_NAMES.findall(cell)]
        known = terms(f"{' '.join(cells)} {self._review.written} {self._facts.date_words}")
        firsts = {first for first, _ in own_names}
        lasts = [last for first, last in _TWO_NAMES.findall(self._facts.request) if first in firsts]
        return bool(lasts) and not any(terms(last) <= known for last in lasts)

    def _describes_another(self) -> bool:
        """Whether the request says "the printer ticket" or "the blue one", where the record has nothing of that."""
        kinds = terms(self._value.name) - terms("id number")
        for words_before, noun in _DESCRIBED.findall(self._facts.request):
            description = terms(words_before) - _NO_DESCRIPTION - terms(" ".join(_PLACES)) - kinds
            if (noun == "one" or terms(noun) & kinds) and description - terms(self._review.written):
                return True
        return False

    def _is_in_hand(self) -> bool:
        """Whether the last few calls were about this record, and the request goes on without naming another."""
        facts = self._facts
        recent = [item for item in facts.calls if item not in facts.own_calls][-_RECENT_CALLS:]
        was_taken = any(self._text in map(str, leaves(item.call.arguments)) for item in recent)
        was_alone = any(len(records_in(item)) <= 1 and is_written(self._text, item.result) for item in recent)
        # "Cancel the dentist" names its own object, and "move to 5pm" does not.
        objects = facts.request_terms - terms(self._tool.name) - verb_terms(self._tool)
        is_short = len(objects) <= len(facts.said_numbers) + 2 * len(facts.moments)
        return (was_taken or was_alone) and (is_short or not names_verb(facts.request, self._tool))
