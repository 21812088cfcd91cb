"""Which one of the records of a kind some words describe, or the conversation is about."""

from typing import Any, TypeAlias

from local_inference.assistant.checks.facts import Facts
from local_inference.assistant.checks.results import records_in, without_opaque_ids
from local_inference.assistant.checks.terms import terms
from local_inference.chat.json_values import json_text
from local_inference.chat.tools import Tool

Row: TypeAlias = dict[str, Any]

_RECENT_TURNS = 2


class KindredRecords:
    """The records in the tools' results that have their id in `field`."""

    def __init__(self, field: str, facts: Facts) -> None:
        self._field = field
        self._facts = facts
        self._rows = [row for row in facts.rows if field in row]

    def best_for(self, clues: frozenset[str]) -> list[Row]:
        """Those that have some of the `clues`, and no fewer than any other has."""
        found = [(row, clues & terms_of(row)) for row in self._rows]
        distinct = {own for _, own in found if own}
        best = {own for own in distinct if not any(other > own for other in distinct)}
        return [row for row, own in found if own in best]

    def only_one(self, rows: list[Row]) -> Row | None:
        """The newest of the `rows`, if all have the same id."""
        return rows[-1] if len({str(row[self._field]) for row in rows}) == 1 else None

    def topic(self, parameter: str, tool: Tool) -> Row | None:
        """The last one that a call gave alone or took as `parameter`, or that the user spoke of."""
        for exchange in reversed(self._facts.snapshot.history[-_RECENT_TURNS - 1 : -1]):
            calls = [item for item in self._facts.calls_in(exchange) if item.status != "declined"]
            given = [row for item in calls for row in records_in(item) if self._field in row]
            keys = [item.call.arguments.get(parameter) for item in calls]
            taken = [self._with_id(key) for key in keys if key is not None]
            said = self.best_for(terms(exchange.messages[0].content) - terms(tool.name))
            topic = self.only_one(given) or self.only_one(taken) or self.only_one(said)
            if topic or given or said:
                return topic
        return None

    def last_told_of(self) -> Row | None:
        """The one that the last reply has singled out. A model may err in that, so it can only bear out a choice."""
        replies = [exchange.messages[-1].content for exchange in self._facts.snapshot.history[-2:-1]]
        return self.only_one(self.best_for(terms("".join(replies))))

    def _with_id(self, key: object) -> Row:
        """One that no result has is known by its id alone."""
        return next((row for row in reversed(self._rows) if row[self._field] == key), {self._field: key})


def terms_of(row: Row) -> frozenset[str]:
    return terms(without_opaque_ids(json_text(list(row.values()))))
