"""Reads the content of a message, or of a tool's result, in any of the wire formats."""

from collections.abc import Iterable, Iterator

from local_inference.chat.content import Part
from local_inference.core.errors import ImageError
from local_inference.core.image import Image
from local_inference.core.prompt import MAX_IMAGES
from local_inference.server.api.formats.bodies import param_at
from local_inference.server.errors import ApiError, invalid

# Each type of part that is text, with the field that holds it.
_TEXT_FIELDS = {
    "text": "text",
    "input_text": "text",
    "output_text": "text",
    "summary_text": "text",
    "reasoning_text": "text",
    "refusal": "refusal",
}
_IMAGE_TYPES = ("image_url", "input_image", "image")
_ROLES_WITH_IMAGES = ("user", "tool")


def read_content(content: object, *place: str | int) -> str:
    """The text of the content at `place` in a body, where no image may stand."""
    return joined([read_part(part, *at) for part, at in _placed(content, place)])


def read_parts(role: object, content: object, *place: str | int) -> list[Part]:
    """The texts and images of a message's content, which is a string, a list of parts or absent."""
    return [read_text_or_image(role, part, *at) for part, at in _placed(content, place)]


def read_text_or_image(role: object, part: object, *place: str | int) -> Part:
    if isinstance(part, Image):
        return part
    if role not in _ROLES_WITH_IMAGES or not is_image_part(part):
        return read_part(part, *place)
    assert isinstance(part, dict)
    try:
        return Image.from_data_url(_url_of(part, place))
    except ImageError as error:
        raise invalid(param_at(*place), str(error).rstrip(".")) from None


def is_image_part(part: object) -> bool:
    return isinstance(part, dict) and part.get("type") in _IMAGE_TYPES


def check_image_count(contents: Iterable[object], field: str) -> None:
    """Refuse too many images before any is decoded, since a small file can take a second."""
    if (count := sum(map(_count_images, contents))) > MAX_IMAGES:
        raise invalid(field, f"it has {count} images, and the limit is {MAX_IMAGES}")


def read_part(part: object, *place: str | int) -> str:
    """The text of one part. Its other fields, such as `cache_control` and `annotations`, are not for the model."""
    if not isinstance(part, dict) or not isinstance(kind := part.get("type"), str):
        raise invalid(param_at(*place), "a part must be an object with a 'type'")
    if kind in _IMAGE_TYPES:
        raise invalid(param_at(*place), "only a user's message or a tool's result can hold an image")
    if kind not in _TEXT_FIELDS:
        raise unsupported_content(f"content of type {kind!r:.60}", *place)
    text = part.get(_TEXT_FIELDS[kind])
    if not isinstance(text, str):
        raise invalid(param_at(*place, _TEXT_FIELDS[kind]), "it must be a string")
    return text


def joined(parts: list[str]) -> str:
    """The content of a message that has these parts."""
    return "\n".join(parts)


def unsupported_content(what: str, *place: str | int) -> ApiError:
    param = param_at(*place)
    return ApiError(400, f"This server does not support {what}, as in '{param}'.", code="invalid_value", param=param)


def _placed(content: object, place: tuple[str | int, ...]) -> Iterator[tuple[object, tuple[str | int, ...]]]:
    """Each part with its own place. A string is one part."""
    if isinstance(content, str):
        yield {"type": "text", "text": content}, place
    elif isinstance(content, list):
        yield from ((part, (*place, index)) for index, part in enumerate(content))
    elif content is not None:
        raise invalid(param_at(*place), "it must be a string or a list of parts")


def _url_of(part: dict[str, object], place: tuple[str | int, ...]) -> str:
    """The URL that an image part gives, or that Anthropic's base64 source stands for."""
    match part:
        case {"image_url": str(url)} | {"image_url": {"url": str(url)}} | {"source": {"type": "url", "url": str(url)}}:
            return url
        case {"source": {"type": "base64", "data": str(digits)}}:
            return f"data:;base64,{digits}"
    form = (
        "a 'source' of the type 'base64', with its 'data'" if part["type"] == "image" else "a data URL in 'image_url'"
    )
    raise invalid(param_at(*place), f"an image must be {form}. This server keeps no files, and fetches nothing")


def _count_images(content: object) -> int:
    """Anthropic's `tool_result` is a part with parts of its own."""
    if not isinstance(content, list):
        return 0
    images = [part for part in content if isinstance(part, Image) or is_image_part(part)]
    return len(images) + sum(_count_images(part.get("content")) for part in content if isinstance(part, dict))
