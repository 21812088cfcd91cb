"""One call while its values are reviewed: what it has taken from the request, and what was done to it."""

import re
from collections.abc import Iterable
from dataclasses import replace
from decimal import Decimal
from functools import cached_property
from typing import Any

from local_inference.assistant.checks.facts import DATED, Facts
from local_inference.assistant.checks.moods import corrects, has_a_wish, parts_of
from local_inference.assistant.checks.origins import Value, is_written
from local_inference.assistant.checks.parameters import takes_a_fraction
from local_inference.assistant.checks.results import has_failed, read_json
from local_inference.assistant.checks.standing import Standing, standing_of
from local_inference.assistant.checks.terms import terms
from local_inference.assistant.checks.tool_kinds import changes, names_verb, own_terms
from local_inference.assistant.language.numbers import SaidNumber, follows_from
from local_inference.assistant.language.operands import unit_of
from local_inference.chat.json_values import json_text
from local_inference.chat.messages import ToolCall
from local_inference.schema.paths import Path, leaves, objects_for, replaced, shape_at, value_at

FILLERS = "like today tomorrow right want need tell know switch turn make new hi hey ok"
REFERS_BACK = re.compile(
    r"(?i)\b(?:same(?! \w+ as)|again|another|back|undo|instead|repeat|stess[oa]|ancora|altr[oa]|invece)\b"
    r"|\b(?:it|that|them|this)\b.*\b(?:too|as well)\b"
)
_THE_SAME = re.compile(r"(?i)\b(?:same(?! \w+ as)|too|as well|stess[oa]|anche)\b")


class Review:
    """A `call` as it may run, with its `mended` values and without its `dropped` ones, unless some are `missing`.

    A value with no origin stays `unchecked` if it may have been read from an image.
    `values` are its numbers and texts as the model wrote them, and `others` the other calls of the same reply.
    A number, a choice or a note of the request's is `unused` if the call lacks it, and `unset` could take it.
    """

    def __init__(self, call: ToolCall, values: list[Value], others: list[ToolCall], facts: Facts) -> None:
        self.call = call
        self.values = values
        self.facts = facts
        self.tool = facts.tool_of(call)
        self.changes = changes(self.tool)
        self.missing: list[Value] = []
        self.dropped: list[Value] = []
        self.mended: list[Value] = []
        self.unchecked: list[Value] = []
        self.unused = ""
        self.unset: list[str] = []
        tried = [item.call for item in facts.own_calls if facts.is_change(item.call)]
        self.others = [*others, *tried]
        arguments = [each.arguments for each in (call, *self.others)]
        plain = [Value(("",), leaf) for leaf in leaves(arguments) if leaf is not None and not isinstance(leaf, bool)]
        self._written_numbers = [number for value in plain if (number := value.number) is not None]

    @cached_property
    def standing(self) -> Standing:
        return standing_of(self.call, self.others, self.facts)

    @property
    def written(self) -> str:
        """What the reply and the earlier rounds have taken from the request so far."""
        return " ".join(json_text(each.arguments) for each in (self.call, *self.others))

    @property
    def parameters(self) -> list[str]:
        return list(self.tool.parameters.get("properties", {}))

    @property
    def keys(self) -> list[Value]:
        """The values that say which record is meant: its ids, or else an address that comes before other values."""
        ids = [value for value in self.values if value.kind == "id"]
        first = [value for value in self.values if value.kind == "address" and [value.name] == self.parameters[:1]]
        return ids or (first if len(self.parameters) > 1 else [])

    @property
    def sound_call(self) -> ToolCall:
        """The call without the parameters that are missing."""
        missing = {value.path[0] for value in self.missing}
        sound = {name: value for name, value in self.call.arguments.items() if name not in missing}
        return replace(self.call, arguments=sound)

    def schema_of(self, parameter: str) -> dict[str, Any]:
        schema = self.tool.parameters.get("properties", {}).get(parameter)
        return schema if isinstance(schema, dict) else {}

    def is_optional(self, path: Path) -> bool:
        holder = value_at(self.call.arguments, path[:-1])
        if not isinstance(holder, dict):
            return False
        options = objects_for(holder, shape_at(self.call.arguments, self.tool.shape, path[:-1]))
        return not any(path[-1] in option.required for option in options)

    def names_another_option(self, value: Value, parameters: Iterable[str]) -> bool:
        """Whether the request says which optional `parameters` to change, as "set the due date" does, and not this."""
        request = self.facts.request
        named = [name for name in parameters if self.is_optional((name,)) and is_written(name, request)]
        return bool(named) and value.name not in named and not parts_of(request)

    def has_taken(self, said: SaidNumber) -> bool:
        """Whether some value is this number of the request's, or follows from it."""
        # A bare number may be a day or an hour, but "30 minutes" is not the 30 of 10:30.
        written = DATED.sub(" ", self.written) if unit_of(said.values[0]) else self.written
        if any(is_written(f"{amount:f}", written) for amount in said.values):
            return True
        hours = {int(hour) % 12 for hour in re.findall(r'"(\d\d):\d\d', written)}
        if any(amount <= 12 and int(amount) % 12 in hours for amount in said.values):
            return True
        return any(follows_from(number, said.values, []) for number in self._written_numbers)

    def has_amount_from_request(self) -> bool:
        facts = self.facts
        return any(follows_from(number, facts.numbers, facts.known_numbers) for number in self._written_numbers)

    def leaves_a_number(self) -> bool:
        """Whether no value has taken some number of the request. "One" and "the second" seldom are numbers."""
        return any(max(said.values) > Decimal(2) and not self.has_taken(said) for said in self.facts.said_numbers)

    def is_found(self, value: Value) -> bool:
        """Whether a tool has given the value for this request."""
        return any(is_written(str(value.value), item.result) for item in self.facts.own_calls)

    def is_spent(self, value: Value) -> bool:
        """Whether a change has taken its value from an earlier one, and the request does not mean that."""
        facts = self.facts
        earlier = [item for item in facts.tried_changes if item not in facts.own_calls]
        was_used = any(value.value in leaves(item.call.arguments) for item in earlier)
        return self.changes and (was_used or value.number in facts.spent_numbers) and not self.may_use_again(value)

    def may_use_again(self, value: Value) -> bool:
        """Whether the request refers back, or goes on from the last change, or a tool has just given the value."""
        facts = self.facts
        follows_a_change = any(item in facts.tried_changes for item in facts.previous_calls)
        stands_alone = names_verb(facts.request, self.tool) or has_a_wish(facts.request) or facts.is_chat
        is_retry = facts.has_just_called(self.tool) and not facts.deeds(facts.previous_calls)
        is_elliptical = follows_a_change and (is_retry or not stands_alone)
        is_looked_up = self.is_found(value)
        # One that gives values of several sorts spells out a new thing, and what it leaves out is not the same.
        sorts_given = [sort for sort in (facts.names, facts.moments, facts.numbers) if sort]
        if len(sorts_given) > 1 and not corrects(facts.request) and not any(map(has_failed, facts.previous_calls)):
            return is_looked_up or bool(_THE_SAME.search(facts.request))
        return is_elliptical or is_looked_up or bool(REFERS_BACK.search(facts.request))

    def spare_terms(self) -> frozenset[str]:
        """What the request says beyond the tool's own words and the call's values."""
        return self.facts.request_terms - own_terms(self.tool) - terms(f"{self.written} {FILLERS}")

    def own_records(self) -> list[dict[str, Any]]:
        """Those that have one of the call's ids, oldest first. With no id, it is about what there is only one of."""
        if not self.keys and len(self.values) == 1:
            alone = [read_json(item.result) for item in self.facts.calls if not item.call.arguments]
            return [row for row in alone if isinstance(row, dict) and self.values[0].name in row]
        keyed = [row for key in self.keys for row in self.facts.records_keyed(key.name, key.value)]
        return [row for row in self.facts.rows if any(row is own for own in keyed)]

    def is_a_records_own(self, value: Value) -> bool:
        """Whether the record that the call is about has this value already."""
        return any(value.value in row.values() for row in self.own_records())

    def reject(self, value: Value, *, was_given: bool) -> None:
        """Leave out an optional value, unless one that it may stand for `was_given` by the user."""
        if self.facts.has_images:
            self.unchecked.append(value)
            return
        if was_given or not self.is_optional(value.path):
            self.missing.append(value)
            return
        *parent, key = value.path
        holder = value_at(self.call.arguments, tuple(parent))
        self.set(tuple(parent), {name: part for name, part in holder.items() if name != key})
        self.dropped.append(value)

    def mend(self, value: Value, meant: Any) -> None:
        self.set(value.path, meant)
        self.mended.append(replace(value, value=meant))

    def fill(self, parameter: str, said: Any) -> None:
        self.missing = [value for value in self.missing if value.path != (parameter,)]
        self.set((), self.call.arguments | {parameter: said})
        self.mended.append(Value((parameter,), said))

    def fill_number(self, parameter: str, number: Decimal) -> bool:
        """Give the parameter the number, unless that has a fraction which it does not take."""
        is_whole = number == int(number)
        fits = is_whole or takes_a_fraction(self.schema_of(parameter))
        if fits:
            self.fill(parameter, int(number) if is_whole else float(number))
        return fits

    def set(self, path: Path, new: Any) -> None:
        self.call = replace(self.call, arguments=replaced(self.call.arguments, path, new))
