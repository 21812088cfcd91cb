"""Following an object as it is written, and guessing the rest of it."""

import os
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from typing import Any, NamedTuple

from local_inference.chat.predict.dates import timestamp_guesses
from local_inference.chat.predict.values import Field, Source, Weighted, fields_of
from local_inference.core.stop_strings import partial_match_length
from local_inference.engine.request import Guess
from local_inference.schema.notation import Notation

Writer = Callable[[Mapping[str, Any]], str]
"""Writes a whole call, or a whole JSON answer, that has these arguments."""

# A stand-in that shows where a writer puts a value.
_HOLE = "918273645"
_MAX_FIELDS = 24
_SURE_ENOUGH = 0.4


class Move(NamedTuple):
    """The text from the end of one value to the start of the next, that of `field`, or to the end if None."""

    text: str
    weight: float
    field: Field | None


def likeliest(options: Weighted, typed: str, doubt: float) -> tuple[list[Guess], str] | None:
    """The best option that starts with `typed`, and the guesses that finish it: one for each fork on the way."""
    options = [(text, weight) for text, weight in options if text.startswith(typed) and weight > 0]
    if not options:
        return None
    guesses: list[Guess] = []
    total = sum(weight for _, weight in options) + doubt
    while True:
        branches: dict[str, Weighted] = {}
        for option in options:
            branches.setdefault(option[0][len(typed) : len(typed) + 1], []).append(option)
        step, options = max(branches.items(), key=lambda branch: sum(weight for _, weight in branch[1]))
        if not step:
            return guesses, typed
        shared = os.path.commonprefix([text for text, _ in options])  # noqa: RUF071
        mass = sum(weight for _, weight in options)
        guesses.append(Guess(shared[len(typed) :], mass / total))
        typed = shared
        total = mass


class ArgumentGuesser:
    """One tool's arguments, or a response schema, as one writer lays them out."""

    def __init__(self, schema: Any, write: Writer, source: Source, notation: Notation) -> None:
        self._fields = list(islice(fields_of(schema), _MAX_FIELDS))
        keys = list(notation.order({field.path[0]: None for field in self._fields}))
        self._fields.sort(key=lambda field: keys.index(field.path[0]))
        self._write = write
        self._source = source
        self._notation = notation
        self._joints: dict[tuple[Field | None, Field | None], str] = {}
        self._known_moves: dict[tuple[Field | None, tuple[Field, ...], bool], list[Move]] = {}

    def guesses(self, written: str) -> Iterator[Guess]:
        """The rest of the call, of which `written` is the start."""
        field: Field | None = None
        seen: list[Field] = []
        used: list[str] = []
        while True:
            moves = self._moves(field, seen, used)
            found = [
                (at, -len(move.text), index) for index, move in enumerate(moves) if (at := written.find(move.text)) >= 0
            ]
            if found and (field or min(found)[0] == 0):
                at, _, index = min(found)
                value = written[:at]
                move = moves[index]
                written = written[at + len(move.text) :]
            else:
                options = self._options(field, written, seen, used)
                best = likeliest(
                    [(text, weight) for text, (weight, _, _) in options.items()], written, self._doubt(field, written)
                )
                is_unsure = not (best and best[0] and best[0][0].chance >= _SURE_ENOUGH)
                if is_unsure and field and field.kind == "string" and (timestamp := timestamp_guesses(written)):
                    yield from timestamp
                    return
                if best is None:
                    return
                yield from best[0]
                _, value, move = options[best[1]]
                written = ""
            if move.field is None:
                return
            if field:
                used.append(value)
            field = move.field
            seen.append(field)

    def _doubt(self, field: Field | None, written: str) -> float:
        """The weight of all that the options leave out."""
        return 0.03 if written or field is None else 0.4

    def _options(
        self, field: Field | None, written: str, seen: list[Field], used: list[str]
    ) -> dict[str, tuple[float, str, Move]]:
        """Each value that `written` may become, joined to each move after it."""
        values = [("", 1.0)] if field is None else self._values(field, written, seen, used)
        options: dict[str, tuple[float, str, Move]] = {}
        for value, weight in values:
            if value.startswith(written) or written.startswith(value):
                moves = self._moves(field, seen, [*used, value])
                total = sum(move.weight for move in moves)
                for move in moves:
                    before = options.get(value + move.text, (0.0,))[0]
                    options[value + move.text] = (before + weight * move.weight / total, value, move)
        return options

    def _values(self, field: Field, written: str, seen: list[Field], used: list[str]) -> Weighted:
        if field.kind == "boolean":
            return [(self._notation.words(True)[0], 0.7), (self._notation.words(False)[0], 0.3)]
        values = self._source.values(field, written, used)
        # A value that is in no list may end where it stands, and surely has if the next markup has begun.
        begun = partial_match_length(written, [move.text for move in self._moves(field, seen, used)])
        if len(written) > begun and field.kind not in ("object", "array"):
            values.append((written[: len(written) - begun], 0.5 if begun else 0.003))
        return values

    def _moves(self, field: Field | None, seen: list[Field], used: list[str]) -> list[Move]:
        state = (field, tuple(seen), self._source.has_unused_number(used))
        if state not in self._known_moves:
            self._known_moves[state] = self._weigh_moves(*state)
        return self._known_moves[state]

    def _weigh_moves(self, field: Field | None, seen: tuple[Field, ...], spare_number: bool) -> list[Move]:
        """Keys mostly come in the schema's order. Optional ones come when the user has spoken of them."""
        moves = []
        reach = 1.0
        if field and field.is_array:
            another_number = 0.6 if spare_number else 0.1
            more = 0.5 if field.kind == "string" else another_number
            moves.append(Move(self._joint(field, field), more, field))
            reach = 1 - more
        place = self._fields.index(field) if field else -1
        for index, other in enumerate(self._fields):
            if other in seen:
                continue
            has_number = spare_number and other.kind in ("integer", "number")
            evidence = 1.0 if has_number else self._source.mentions(other)
            chance = 0.97 if other.required else 0.3 + 0.5 * evidence
            chance *= 1 if index > place or other.required else 0.15
            moves.append(Move(self._joint(field, other), reach * chance + 0.003, other))
            reach *= 1 - chance
        return [*moves, Move(self._joint(field, None), reach, None)]

    def _joint(self, first: Field | None, second: Field | None) -> str:
        if (first, second) not in self._joints:
            arguments: dict[str, Any] = {}
            for field in filter(None, (first, second)):
                filling = _HOLE if field.kind == "string" else int(_HOLE)
                items = [filling, filling] if first == second else [filling]
                parent = arguments
                for key in field.path[:-1]:
                    parent = parent.setdefault(key, {})
                parent[field.key] = items if field.is_array else filling
            pieces = self._write(arguments).split(_HOLE)
            self._joints[first, second] = pieces[1] if first and len(pieces) > 1 else pieces[0]
        return self._joints[first, second]
