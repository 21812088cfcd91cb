"""A number that remembers how it was said, which limits the arithmetic that can be done with it."""

from __future__ import annotations

from decimal import Decimal
from typing import NamedTuple


class Unit(NamedTuple):
    measures: str
    size: int | Decimal


UNITS = {
    "second": Unit("time", 1),
    "minute": Unit("time", 60),
    "hour": Unit("time", 3600),
    "day": Unit("time", 86400),
    "week": Unit("time", 604800),
    "month": Unit("months", 1),
    "year": Unit("months", 12),
    "cent": Unit("money", 1),
    "money": Unit("money", 100),
    "gram": Unit("weight", 1),
    "hectogram": Unit("weight", 100),
    "kilogram": Unit("weight", 1000),
    "centimetre": Unit("length", 1),
    "metre": Unit("length", 100),
    "kilometre": Unit("length", 100000),
    "millilitre": Unit("volume", 1),
    "litre": Unit("volume", 1000),
    "megabyte": Unit("data", 1),
    "gigabyte": Unit("data", 1000),
    "percent": Unit("share", 1),
}

UNKNOWN = "unknown"
"""A plain `Decimal`, which may have been any of the others."""
BARE = "bare"
"""A number with nothing to say what it is of: "make it 30"."""
COUNT = "count"
"""A number of things: "3 tickets"."""
FACTOR = "factor"
"""A number that only multiplies or divides: "twice", "half"."""
LABEL = "label"
"""A number that names something: "the 3rd", "9:30", "A12"."""


class Operand(Decimal):
    """A `Decimal` with its `kind`, which is one of the above or a key of `UNITS`.

    The readings of one numeral share a `place`, so that they are never added to each other.
    """

    kind: str
    place: object

    def __new__(cls, value: Decimal | str, kind: str = UNKNOWN, place: object = None) -> Operand:
        operand = super().__new__(cls, value)
        operand.kind = kind
        operand.place = object() if place is None else place
        return operand

    def __reduce__(self) -> tuple[type[Operand], tuple[str, str, object]]:  # type: ignore[override]
        return Operand, (str(self), self.kind, self.place)

    def __deepcopy__(self, memo: object) -> Operand:
        return self

    def __copy__(self) -> Operand:
        return self


def unit_of(number: Decimal) -> Unit | None:
    return UNITS.get(number.kind) if isinstance(number, Operand) else None
