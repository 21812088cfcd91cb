"""The values that a parameter is likely to take, weighted, from the schema and from what the user wrote."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, cached_property, lru_cache
from itertools import islice
from typing import Any, NamedTuple

from local_inference.chat.predict.dates import iso_dates

Weighted = list[tuple[str, float]]

_NEARBY_CHARACTERS = 24
_SALIENT_CHARACTERS = 2000
_MAX_PLACES = 24
_MAX_SPAN_WORDS = 12
_WORD = re.compile(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*")
_NUMBER = re.compile(r"(?<![\w.^])-?\d+(?:,\d{3}(?!\d))*(?:\.\d+)?")
_NUMBER_WORDS = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
_NUMBER_WORD = re.compile(rf"\b(?:{'|'.join(_NUMBER_WORDS)})\b")
_QUOTED = re.compile(r"""(?<!\w)['"‘“]([^'"’”\n]{1,80})['"’”](?!\w)""")
# A capital that only starts a sentence makes no name.
_NAME = re.compile(r"(?:(?<=[\w,:] )|\b(?=[A-Z]\w+ [A-Z]))[A-Z][\w-]+(?:(?: of)? [A-Z0-9][\w-]*)*")
# An address, an identifier, or a house number with its street.
_CODE = re.compile(r"(?<![\w@.:/-])(?:\w+(?:[@.:/-]+\w+)+|[A-Za-z]*\d\w+(?: [A-Z]\w+)*)")
_EXAMPLE_WITH_COMMA = re.compile(r"[A-Z]\w+, [A-Z]")
_WORD_END = re.compile(r"""(?<=[^\s.,;:!?'"])(?=[.,;:!?'"]*(?:\s|$))""")
_AFTER_A_WORD_CHARACTER = re.compile(r"(?<=\w)")
_FILLERS = frozenset(
    "a an and are as at be by can for from has have i if in is it me my of on or that the to was with".split()  # noqa: SIM905
)


def stems(text: str) -> frozenset[str]:
    """The telling words of a text or an identifier, cut short so that their forms match."""
    words = (word.lower() for word in _WORD.findall(text[:_SALIENT_CHARACTERS]))
    return frozenset(word.removesuffix("s")[:5] for word in words if word not in _FILLERS)


@lru_cache(4096)
def declared_stems(text: str) -> frozenset[str]:
    """`stems` of a tool's or schema's own words, which recur on every turn. Users' text is not kept."""
    return stems(text)


class Field(NamedTuple):
    """A parameter, or a member of an object inside one. For an array, `kind` and `choices` are those of its items."""

    path: tuple[str, ...]
    kind: str
    choices: tuple[Any, ...]
    is_array: bool
    required: bool
    description: str
    default: str

    @property
    def key(self) -> str:
        return self.path[-1]


def fields_of(schema: Any, path: tuple[str, ...] = (), required: bool = True) -> Iterator[Field]:
    schema = _plain(schema)
    for key, declared in schema.get("properties", {}).items():
        outer = _plain(declared)
        needed = required and key in schema.get("required", schema["properties"] if path else ())
        if outer.get("properties"):
            yield from fields_of(outer, (*path, key), needed)
            continue
        inner = _plain(outer.get("items")) if _kind(outer) == "array" else outer
        choices = tuple(choice for choice in inner.get("enum", ()) if isinstance(choice, str | int | float))
        description = str(outer.get("description", ""))
        default = _spelled(outer["default"]) if isinstance(outer.get("default"), str | int | float) else ""
        yield Field((*path, key), _kind(inner), choices, inner is not outer, needed, description, default)


def _plain(schema: Any) -> Mapping[str, Any]:
    """A schema with the first branch of its union, which is how an optional value is declared, folded in."""
    if not isinstance(schema, Mapping):
        return {}
    return {**_plain(schema["anyOf"][0]), **schema} if schema.get("anyOf") else schema


def _kind(schema: Mapping[str, Any]) -> str:
    kind = schema.get("type", "string")
    return str(kind[0] if isinstance(kind, list) and kind else kind)


class Source:
    """The text that values are taken from. Weights are rough chances: they need not add up to 1."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._recent = text[-_SALIENT_CHARACTERS:]
        self.stems = stems(self._recent)
        self._stems_of = cache(stems)

    def values(self, field: Field, typed: str, used: Sequence[str]) -> Weighted:
        """Values for `field`, of which `typed` is the start, after the values in `used`."""
        default = [(field.default, 0.3)] if field.default else []
        if field.choices:
            choices = [(_spelled(choice), self._mention(choice)) for choice in field.choices]
            return _normalized(choices, 1.0) + default
        if field.kind in ("integer", "number"):
            return self._numbers(field, used) + default
        if field.kind == "string":
            return self._salient(field, typed, used) + default + (self._spans(field, typed) if typed else [])
        return []

    def mentions(self, field: Field) -> float:
        """The share of the words in a field's key that the text has."""
        own = declared_stems(field.key)
        return len(own & self.stems) / len(own) if own else 0.0

    def has_unused_number(self, used: Sequence[str]) -> bool:
        return not self._bare_numbers <= set(map(_bare, used))

    @property
    def numbers(self) -> list[str]:
        return [text for _, text in self._number_places]

    @cached_property
    def _number_places(self) -> list[tuple[int, str]]:
        digits = [(match.start(), match[0].replace(",", "")) for match in _NUMBER.finditer(self._recent)]
        words = [
            (match.start(), str(_NUMBER_WORDS.index(match[0]) + 1)) for match in _NUMBER_WORD.finditer(self._recent)
        ]
        return sorted(digits + words)[-_MAX_PLACES:]

    @cached_property
    def _bare_numbers(self) -> set[str]:
        return set(map(_bare, self.numbers))

    @cached_property
    def _lowered_text(self) -> str:
        return _lowered(self._text)

    @cached_property
    def _name_places(self) -> list[tuple[int, str, float]]:
        quoted = [(match.start(), match[1], 3.0) for match in _QUOTED.finditer(self._recent)]
        names = [(match.start(), match[0], 1.0) for match in _NAME.finditer(self._recent)]
        codes = [(match.start(), match[0], 0.7) for match in _CODE.finditer(self._recent)]
        return sorted(quoted + names + codes)[-_MAX_PLACES:]

    def _mention(self, choice: object) -> float:
        own = declared_stems(str(choice))
        return 0.1 + (len(own & self.stems) / len(own) if own else str(choice) in self._recent) ** 2

    def _ranked(self, field: Field, places: list[tuple[int, str, float]], used: Sequence[str]) -> Weighted:
        """Values tend to be taken once each, in the text's order, and to stand near the words of their key."""
        taken = [_bare(text) for text in used]
        own = declared_stems(field.key)
        weighted = []
        rank = 1.0
        for at, text, weight in places:
            if _bare(text) in taken:
                taken.remove(_bare(text))
                weight *= 0.02
            elif len(text) > 1 and any(text in value for value in used):
                weight *= 0.02
            else:
                weight = weight * rank
                rank = max(rank * 0.55, 0.3) if field.kind == "string" else max(rank * 0.2, 0.08)
            nearby = self._recent[max(at - _NEARBY_CHARACTERS, 0) : at + len(text) + _NEARBY_CHARACTERS // 2]
            if own & self._stems_of(nearby):
                weight *= 2.5
            weighted.append((text, weight))
        return weighted

    def _numbers(self, field: Field, used: Sequence[str]) -> Weighted:
        whole = field.kind == "integer"
        places = [(at, text, 0.05 if whole and "." in text else 1.0) for at, text in self._number_places]
        ranked = _normalized(self._ranked(field, places, used), 0.9, doubt=0.1)
        pointed = [(f"{text}.0", weight / 5) for text, weight in ranked if not whole and "." not in text]
        return ranked + pointed + [(f"-{text}", weight / 50) for text, weight in ranked]

    def _salient(self, field: Field, typed: str, used: Sequence[str]) -> Weighted:
        if "YYYY-MM-DD" in field.description.upper() or "ISO 8601" in field.description:
            dates = [date for date in iso_dates(self._recent) if date not in used]
            return _normalized([(date, 0.3**rank) for rank, date in enumerate(dates[:_MAX_PLACES])], 0.9)
        examples = [(text, 0.3 * self._mention(text)) for text in _QUOTED.findall(field.description)[:_MAX_PLACES]]
        # Once a value has begun, the spans say better where it ends.
        return _normalized(self._ranked(field, self._name_places, used) + examples, 0.3 if typed else 0.8, doubt=0.5)

    def _spans(self, field: Field, typed: str) -> Weighted:
        """Stretches of the text that start as `typed` does. A phrase tends to end at a stop or a filler word."""
        places = islice(self._places_after(typed), _MAX_PLACES)
        has_commas = bool(_EXAMPLE_WITH_COMMA.search(field.description))
        spans = [span for at in places for span in self._endings(typed, at, has_commas)]
        return _normalized(spans, 0.92)

    def _places_after(self, typed: str) -> Iterator[int]:
        """Where `typed` ends, wherever it starts a word, in any case. A pattern would take longer to compile."""
        wanted = _lowered(typed)
        at = 0
        while (at := self._lowered_text.find(wanted, at)) >= 0:
            if _AFTER_A_WORD_CHARACTER.match(self._text, at):
                at += 1
            else:
                at += len(wanted)
                yield at

    def _endings(self, typed: str, at: int, has_commas: bool) -> Iterator[tuple[str, float]]:
        text = self._text[at - 1 : at + 160]
        going_on = 1.0
        for end in islice(_WORD_END.finditer(text, 1), _MAX_SPAN_WORDS):
            span = typed + text[1 : end.start()]
            after = text[end.start() :]
            following = (after.split() or [""])[0]
            last = span.split()[-1]
            if last.lower() in _FILLERS:
                ends = 0.03
            elif after.startswith(","):
                is_place = after[2:3].isupper() and last[:1].isupper()
                ends = 0.15 if is_place and has_commas else 0.55
            elif not after.startswith(" "):
                ends = 0.95
            elif following in _FILLERS:
                ends = 0.4 if following == "of" or last.islower() else 0.85
            elif last[:1].islower() != following[:1].islower():
                ends = 0.8
            else:
                ends = 0.2 if last.islower() else 0.1
            yield span, going_on * ends
            going_on *= 1 - ends


def _lowered(text: str) -> str:
    """With each character in its place. The dotted capital I is the only one that `lower` makes into two."""
    return text.replace("İ", "i").lower()


def _bare(value: str) -> str:
    """38.90, 38.9 and 38.900 are the same value."""
    return value.rstrip("0").rstrip(".") if "." in value else value


def _spelled(choice: object) -> str:
    return choice if isinstance(choice, str) else json.dumps(choice)


def _normalized(options: Weighted, total: float, *, doubt: float = 0.0) -> Weighted:
    whole = sum(weight for _, weight in options) + doubt
    return [(text, total * weight / whole) for text, weight in options]
