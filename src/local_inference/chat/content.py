"""A message's content as parts: texts and images in order, and their form in OpenAI's chat API."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from local_inference.chat.errors import MessageError
from local_inference.core.checks import check_type
from local_inference.core.image import Image, is_image

Part: TypeAlias = str | Image
_SEARCHED_DEPTH = 4


def joined_parts(parts: Iterable[Part]) -> tuple[str, tuple[Image, ...], tuple[int, ...]]:
    """The texts, each on a new line, then the images, and the offset of each in that text."""
    texts: list[str] = []
    length = 0
    images = []
    offsets = []
    for part in parts:
        if isinstance(part, Image):
            images.append(part)
            offsets.append(length)
            continue
        check_type("A message's content", part, str, MessageError)
        line = f"\n{part}" if texts else part
        texts.append(line)
        length += len(line)
    return "".join(texts), tuple(images), tuple(offsets)


def parts_of(content: str, images: Sequence[Image], offsets: Sequence[int]) -> list[Part]:
    """The reverse of `joined_parts`. With no `offsets` the images come first; one past the end stands at the end."""
    starts = [0, *(offsets or [0] * len(images))]
    parts: list[Part] = []
    for start, end, image in zip(starts, [*starts[1:], None], [*images, None], strict=True):
        # Between two texts, an image takes the place of the line break.
        text = content[start:end].removeprefix("\n") if start else content[:end]
        if text:
            parts.append(text)
        if image is not None:
            parts.append(image)
    return parts


def without_images(result: Any, images: list[Image]) -> Any:
    """A tool's result, with each image in its lists and dicts moved to `images` and named by its number there."""

    def moved(picture: Any) -> str:
        images.append(Image(picture))
        return f"image {len(images)}"

    return with_images_named(result, moved)


def with_images_named(result: Any, name: Callable[[Any], str], depth: int = _SEARCHED_DEPTH) -> Any:
    """A tool's result, with what `name` gives in the place of each image in its lists and dicts."""
    if is_image(result):
        return name(result)
    if depth and isinstance(result, dict):
        return {key: with_images_named(item, name, depth - 1) for key, item in result.items()}
    if depth and type(result) in (list, tuple):
        return [with_images_named(item, name, depth - 1) for item in result]
    return result


def read_parts(content: Any) -> list[Part]:
    if not isinstance(content, list | tuple):
        return [] if content is None else [content]
    return list(map(_read_part, content))


def write_parts(parts: Iterable[Part]) -> list[dict[str, Any]]:
    return list(map(_write_part, parts))


def _read_part(part: Any) -> Part:
    check_type("A part of a message", part, Mapping, MessageError)
    kind = part.get("type")
    if kind not in ("text", "refusal", "image_url"):
        raise MessageError(f"Content of type {kind!r:.60} is not supported: parts are of type 'text' or 'image_url'.")
    value: Any = part.get(kind)
    if kind == "image_url":
        return Image.from_data_url(value.get("url", "") if isinstance(value, Mapping) else value)
    check_type("A part's text", value, str, MessageError)
    return str(value)


def _write_part(part: Part) -> dict[str, Any]:
    if isinstance(part, Image):
        return {"type": "image_url", "image_url": {"url": part.to_data_url()}}
    return {"type": "text", "text": part}
