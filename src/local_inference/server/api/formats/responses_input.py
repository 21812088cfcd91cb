"""Reads the items of OpenAI's Responses API as a conversation."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

from pydantic_core import from_json, to_json

from local_inference.chat.messages import Message
from local_inference.core.image import Image
from local_inference.server.api.endpoint import Json
from local_inference.server.api.formats.bodies import BodyFields, param_at
from local_inference.server.api.formats.content import (
    check_image_count,
    is_image_part,
    joined,
    read_content,
    read_parts,
    read_text_or_image,
    unsupported_content,
)
from local_inference.server.api.response_store import ResponseStore, StoredResponse, not_stored
from local_inference.server.errors import invalid


class PlacedItem(NamedTuple):
    """An item, with the place in the request that brought it in."""

    fields: Json
    place: tuple[str | int, ...]


class _MessageItem(BodyFields):
    role: Literal["user", "assistant", "system", "developer"]
    content: Any


class _ReasoningItem(BodyFields):
    content: Any = None
    summary: Any = None


class _FunctionCall(BodyFields):
    call_id: str
    name: str
    namespace: str = ""
    arguments: Any = None


class _FunctionOutput(BodyFields):
    call_id: str | None = None
    output: Any


class _ItemReference(BodyFields):
    id: str


def item_id(prefix: str, response_id: str, position: int) -> str:
    """The id of an output item. It holds its response's id, so that a reference to it can be looked up."""
    return f"{prefix}_{response_id.removeprefix('resp_')}_{position}"


def qualified(namespace: str, name: object) -> str:
    """The name under which the model knows a function."""
    return f"{namespace}.{name}" if namespace else str(name)


def gather_items(store: ResponseStore, previous_id: str | None, given: str | list[Json]) -> list[PlacedItem]:
    """All the items that the model is to read: those of the previous response, and then the request's own.

    Each image among their parts has become an `Image`.
    """
    items = _all_items(store, previous_id, given)
    check_image_count((item.fields.get(_parts_field(item.fields)) for item in items), "input")
    return list(map(_with_images_read, items))


def stored_form(items: Sequence[PlacedItem], response: Json) -> StoredResponse:
    """An image is kept as it was decoded, which for a photo is far smaller. In the items, its number stands for it."""
    images: list[Image] = []

    def numbered(part: object, _: int) -> object:
        if not isinstance(part, Image):
            return part
        images.append(part)
        return len(images) - 1

    conversation = to_json([_with_parts(item.fields, numbered) for item in items])
    return StoredResponse(conversation, to_json(response), tuple(images))


def read_conversation(instructions: str | None, items: Sequence[PlacedItem]) -> list[Message]:
    """The messages that the items stand for. The reasoning, text and calls of one reply become one message."""
    conversation = [Message.system(instructions)] if instructions else []
    reply: list[Message] = []
    for message in _messages(items):
        if message.role == "assistant":
            reply.append(message)
        else:
            conversation += [*_merged(reply), message]
            reply = []
    if reply and not any(piece.tool_calls for piece in reply):
        # This API continues no message. An empty one at the end opens a new turn after the last.
        return [*conversation, *_merged(reply), Message.assistant()]
    return conversation + _merged(reply)


def _stored_items(stored: StoredResponse) -> list[Json]:
    def restored(part: object, _: int) -> object:
        return stored.images[part] if isinstance(part, int) else part

    items: list[Json] = from_json(stored.input) + from_json(stored.response)["output"]
    return [_with_parts(fields, restored) for fields in items]


def _with_images_read(item: PlacedItem) -> PlacedItem:
    role = item.fields.get("role") if _kind(item.fields) == "message" else "tool"

    def read(part: object, index: int) -> object:
        place = (*item.place, _parts_field(item.fields), index)
        return read_text_or_image(role, part, *place) if is_image_part(part) else part

    return item._replace(fields=_with_parts(item.fields, read))


def _with_parts(fields: Json, convert: Callable[[object, int], object]) -> Json:
    """A message or a result with each of its parts converted. Any other item stays as it is."""
    name = _parts_field(fields)
    if _kind(fields) not in ("message", "function_call_output") or not isinstance(fields.get(name), list):
        return fields
    return {**fields, name: [convert(part, index) for index, part in enumerate(fields[name])]}


def _parts_field(fields: Json) -> str:
    return "output" if _kind(fields) == "function_call_output" else "content"


def _all_items(store: ResponseStore, previous_id: str | None, given: str | list[Json]) -> list[PlacedItem]:
    items = []
    if previous_id is not None:
        stored = store.get(previous_id)
        if stored is None:
            raise not_stored(400, previous_id, code="previous_response_not_found", param="previous_response_id")
        items = [PlacedItem(fields, ("previous_response_id",)) for fields in _stored_items(stored)]
    if isinstance(given, str):
        return [*items, PlacedItem({"role": "user", "content": given}, ("input",))]
    referred: set[str] = set()
    for index, fields in enumerate(given):
        if _kind(fields) == "item_reference":
            wanted = _ItemReference.of(fields, "input", index).id
            # Otherwise a small body could stand for gigabytes of text.
            if wanted in referred:
                raise invalid(param_at("input", index), f"the item {wanted!r:.100} is already in the input")
            referred.add(wanted)
            fields = _referred_to(store, wanted, param_at("input", index))
        items.append(PlacedItem(fields, ("input", index)))
    return items


def _messages(items: Sequence[PlacedItem]) -> Iterator[Message]:
    for fields, place in items:
        match _kind(fields):
            case "message":
                message = _MessageItem.of(fields, *place)
                role = "system" if message.role == "developer" else message.role
                yield Message.from_parts(role, read_parts(role, message.content, *place, "content"))
            case "function_call":
                call = _FunctionCall.of(fields, *place)
                function = {"name": qualified(call.namespace, call.name), "arguments": call.arguments}
                yield Message.from_dict(
                    {"role": "assistant", "tool_calls": [{"id": call.call_id, "function": function}]}
                )
            case "function_call_output":
                result = _FunctionOutput.of(fields, *place)
                parts = read_parts("tool", result.output, *place, "output")
                yield Message.from_parts("tool", parts, tool_call_id=result.call_id)
            case "reasoning":
                # Only OpenAI can read an `encrypted_content`.
                reasoning = _ReasoningItem.of(fields, *place)
                text = read_content(reasoning.content, *place, "content")
                if text := text or read_content(reasoning.summary, *place, "summary"):
                    yield Message.assistant(reasoning=text)
            case "additional_tools":
                pass  # They are read with the request's `tools`.
            case other:
                raise unsupported_content(f"items of type {other!r:.60}", *place)


def _merged(pieces: list[Message]) -> list[Message]:
    if len(pieces) < 2:
        return pieces
    text = joined([piece.content for piece in pieces if piece.content])
    reasoning = joined([piece.reasoning for piece in pieces if piece.reasoning])
    return [Message.assistant(text, [call for piece in pieces for call in piece.tool_calls], reasoning)]


def _kind(fields: Json) -> object:
    """A message and a reference may both leave out their type."""
    is_reference = "id" in fields and "role" not in fields
    return fields.get("type") or ("item_reference" if is_reference else "message")


def _referred_to(store: ResponseStore, wanted: str, param: str) -> Json:
    response_id = "resp_" + wanted.partition("_")[2].partition("_")[0]
    stored = store.get(response_id)
    output: list[Json] = from_json(stored.response)["output"] if stored else []
    for item in output:
        if item["id"] == wanted:
            return item
    raise not_stored(400, wanted, code="item_not_found", param=param)
