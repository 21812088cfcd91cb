"""Making every harmless repair to a value, which needs no model."""

import copy
import re
from typing import Any

from local_inference.chat.arguments import coerce
from local_inference.chat.values.numerals import DECIMAL_COMMA, as_json_number, read_amount
from local_inference.chat.values.respelling import means_no_value, respellings, same_choice
from local_inference.chat.values.rulebook import Rulebook
from local_inference.chat.values.said import Said
from local_inference.schema.document import is_number
from local_inference.schema.paths import Path, objects_for, shape_at, value_at
from local_inference.schema.shapes import Shape
from local_inference.schema.validation import Problem

_ON_NUMBERS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
_WITH_COMMAS = re.compile("-?[0-9][0-9.]*,[0-9.,]+")


def repaired(whole: Any, rulebook: Rulebook, said: Said) -> tuple[Any, list[Problem]]:
    """The value after every harmless repair, and the problems that are left."""
    # Parts are replaced in a copy, which stands in a list so that it too has a place.
    root = [copy.deepcopy(whole)]
    tried: set[tuple[Path, str]] = set()
    is_mended = True
    while is_mended:
        is_mended = False
        root[0] = coerce(root[0], rulebook.shape)
        problems = rulebook.problems(root[0])
        # One inside a container goes first, while its path still holds.
        for problem in sorted(problems, key=lambda problem: -len(problem.steps)):
            attempt = (problem.steps, repr(problem.value))
            if problem.rule and attempt not in tried:
                tried.add(attempt)
                *outer, step = (0, *problem.steps)
                container = value_at(root, tuple(outer))
                mended = _mended(root[0], problem, rulebook.shape, said)
                is_mended = is_mended or mended is not container[step]
                container[step] = mended
    return root[0], problems


def _mended(whole: Any, problem: Problem, whole_shape: Shape, said: Said) -> Any:
    """Another spelling of the part that has the problem, or else that very part."""
    value = value_at(whole, problem.steps)
    shape = shape_at(whole, whole_shape, problem.steps)
    if problem.keyword == "propertyNames":
        return _with_key_respelled(value, problem.value, shape)
    only_numbers = shape.numbers and not shape.strings
    if only_numbers and said.has_digit_commas and isinstance(value, str) and _WITH_COMMAS.fullmatch(value):
        return _said_number(value, said)
    # Another type would escape the rule: a maximum says nothing of "2500", nor a pattern with no type of 123.
    keeps_type = problem.keyword in _ON_NUMBERS or shape.types >= {"number", "string", "array", "object"}
    for other in (each for each in respellings(value, shape) if not keeps_type or type(each) is type(value)):
        # A number that is out of range stands too, so that its refusal names the range and not the type.
        if repr(other) != repr(value) and (shape.admits(other) or (only_numbers and is_number(other))):
            return other
    if means_no_value(value) and (shape.admits(None) or _is_optional(whole, whole_shape, problem.steps)):
        return None
    return value


def _with_key_respelled(value: dict[str, Any], wrong: str, shape: Shape) -> dict[str, Any]:
    keys = (key for option in objects_for(value, shape) for key in option.properties)
    right = same_choice(wrong, keys)
    if right is None or right in value:
        return value
    return {right if key == wrong else key: item for key, item in value.items()}


def _said_number(text: str, said: Said) -> Any:
    """The number in `text` that was said. The grammar may have led the model to digits after its closing comma."""
    # 2,500 may be a sum, and so may 2,5 where the conversation has decimal commas. Neither must become 2.
    has_stray_tail = DECIMAL_COMMA.search(text) and not said.has_decimal_commas
    # An image cannot be searched, but nobody is led by chance to a number with both marks, such as 1,200.50.
    is_from_image = said.has_images and "." in text
    for amount in map(read_amount, [text, text.partition(",")[0]] if has_stray_tail else [text]):
        if (is_from_image or amount in said.numbers) and (number := as_json_number(amount)) is not None:
            return number
    return text


def _is_optional(whole: Any, shape: Shape, path: Path) -> bool:
    if not path or isinstance(path[-1], int):
        return False
    options = objects_for(value_at(whole, path[:-1]), shape_at(whole, shape, path[:-1]))
    return all(path[-1] in option.properties.keys() - option.required for option in options)
