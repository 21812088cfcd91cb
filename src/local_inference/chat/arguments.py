"""Lossless repair of a call's arguments, and their validation."""

import json
from itertools import chain, repeat
from typing import Any

from local_inference.core.schema import validate
from local_inference.core.schema.document import Schema
from local_inference.core.schema.shapes import Shape, json_type

_MAX_DEPTH = 64


def find_problems(value: Any, schema: Schema) -> tuple[str, ...]:
    try:
        # NaN would pass every bound of the schema.
        json.dumps(value, allow_nan=False)
    except (TypeError, ValueError, RecursionError) as error:
        return (f"it is not JSON: {error}",)
    return tuple(map(str, validate(schema, value)))


def coerce(value: Any, shape: Shape, depth: int = _MAX_DEPTH) -> Any:
    """`value` with the types that `shape` asks for, wherever the change could be undone.

    So "5" and 5.0 become 5, but "007" and 5.5 stay for the validator to refuse. A null is dropped where
    it stands for an optional value that cannot be null.
    """
    if not _fits(value, shape):
        value = next((other for other in _equivalents(value) if _fits(other, shape)), value)
    if depth and isinstance(value, list) and len(shape.arrays) == 1:
        shapes = chain(shape.arrays[0].prefix, repeat(shape.arrays[0].items))
        return [coerce(item, inner, depth - 1) for item, inner in zip(value, shapes, strict=False)]
    if depth and isinstance(value, dict) and len(shape.objects) == 1:
        properties, required = shape.objects[0].properties, shape.objects[0].required
        return {
            key: coerce(item, properties[key], depth - 1) if key in properties else item
            for key, item in value.items()
            if item is not None or key in required or key not in properties or _fits(None, properties[key])
        }
    return value


def _fits(value: Any, shape: Shape) -> bool:
    if isinstance(value, float):
        return any(not number.integer for number in shape.numbers) or float in map(type, shape.constants)
    return json_type(value) in shape.types


def _equivalents(value: Any) -> list[Any]:
    if isinstance(value, float):
        # It never becomes text: 1.1 may have been written as 1.10.
        return [int(value)] if value.is_integer() and abs(value) <= 2**53 else []
    try:
        if isinstance(value, int):
            return [json.dumps(value)]
        parsed = json.loads(value) if isinstance(value, str) else None
        written = json.dumps(parsed, allow_nan=False)
    except (ValueError, RecursionError):
        return []
    if isinstance(parsed, list | dict):
        return [parsed]
    if written != value or parsed is None or isinstance(parsed, str):
        return []
    return [parsed, *_equivalents(parsed)]
