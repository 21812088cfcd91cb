"""A conversation as a value, and its stored form."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache, partial
from typing import Annotated, Any

import pydantic

from local_inference.assistant.conversation.items import (
    CallItem,
    Item,
    Listing,
    Origin,
    Pick,
    Question,
    Reply,
    Screen,
    UserItem,
    images_of,
    new_id,
)
from local_inference.assistant.errors import SnapshotError
from local_inference.chat.messages import Message, ToolCall
from local_inference.core import exact_json
from local_inference.core.image import Image, ImagesByDigest

VERSION = 1
MAX_SNAPSHOT_BYTES = 256 << 20
SAFE_ID = re.compile(r"[0-9a-z][0-9a-z_-]{0,63}")
_TITLE_LENGTH = 80
ImageFinder = Callable[[str, str], Image]
"""Gives an image from the id that its conversation was written with, and its digest."""


@dataclass(frozen=True)
class Exchange:
    """A user's message and all that answered it, as the model reads them. `context_line` is the one it carries."""

    messages: tuple[Message, ...]
    context_line: str = ""


History = tuple[Exchange, ...]


@dataclass(frozen=True)
class CallStep:
    """A call that has no result yet. `picks` is None until its item numbers are bound.

    `doubts` are the checks' reasons, worded for the user, to ask before it runs. One that `asks` needs no reason.
    """

    call: ToolCall
    origin: Origin
    picks: tuple[Pick, ...] | None = None
    item_id: int | None = None
    confidence: float | None = None
    doubts: tuple[str, ...] = ()
    asks: bool = False


@dataclass(frozen=True)
class HeldReply:
    """A reply of the app's that waits for its round to end. `picks` are those of its follow-up or offer."""

    reply: Reply
    picks: tuple[Pick, ...] | None = None


@dataclass(frozen=True)
class PendingWork:
    """What is left to do in the last exchange, which stays open across a question.

    `seen` holds the lists as they were when the user wrote, and `read` as they were when the model did.
    `steps` are the calls of this round that have no result yet, and `held` the app's replies to those that have.
    `asked` holds the calls that the user has answered for. A rollback returns `notes` to the snapshot.
    The exchange's first message ends with `context`, which leaves it when it closes, and the user's `message`.
    `remarks` follow the reply, and tell the user what the model's words may leave out.
    `unglossed` is the message as it was before its dates were worked out, if it had any.
    With `asks_first`, each side effect that the model wants needs a yes, whatever the policy says.
    """

    notes: tuple[str, ...] = ()
    seen: tuple[Listing, ...] = ()
    read: tuple[Listing, ...] = ()
    steps: tuple[CallStep, ...] = ()
    held: tuple[HeldReply, ...] = ()
    asked: tuple[CallStep, ...] = ()
    rounds: int = 0
    needs_answer: bool = True
    ran: bool = False
    message: str = ""
    context: str = ""
    remarks: tuple[str, ...] = ()
    unglossed: str = ""
    asks_first: bool = False

    @property
    def said(self) -> str:
        return self.unglossed or self.message


@dataclass(frozen=True)
class MessageStart:
    """How things stood just before the user's message `item_id`. `exchanges` counts the forgotten ones too."""

    item_id: int
    exchanges: int
    notes: tuple[str, ...]
    list_ids: tuple[str, ...]
    may_call: bool


@dataclass(frozen=True)
class LastAnswer:
    """The model's answer to its calls' results. It begins at `item_id`, and ended the `work` of the last exchange."""

    item_id: int
    work: PendingWork


@dataclass(frozen=True)
class Snapshot:
    """A whole conversation. `items` is what the user saw, and `history` the part that the model still reads.

    `notes` tell the model, with the next message, what the user did in the app. Of an app with many tools,
    the model last saw the `shown_tools`.

    `starts` and `last_answer` are the places to which it can go back. `forgotten` counts the exchanges that
    have left the history.
    """

    version: int = VERSION
    id: str = field(default_factory=new_id)
    started: datetime = field(default_factory=datetime.now)
    items: tuple[Annotated[Item, pydantic.Field(discriminator="kind")], ...] = ()
    history: tuple[Exchange, ...] = ()
    lists: tuple[Listing, ...] = ()
    notes: tuple[str, ...] = ()
    work: PendingWork | None = None
    question: Question | None = None
    offer: Question | None = None
    screen: Screen | None = None
    shown_tools: tuple[str, ...] = ()
    forgotten: int = 0
    starts: tuple[MessageStart, ...] = ()
    last_answer: LastAnswer | None = None

    @property
    def title(self) -> str:
        """The start of the first message that has a text."""
        first = next((item.text for item in self.items if isinstance(item, UserItem) and item.text.strip()), "")
        return " ".join(first[:_TITLE_LENGTH].split())

    @property
    def images(self) -> dict[str, Image]:
        """Every image of the transcript and the history, by its digest."""
        found = [image for item in self.items for image in images_of(item)]
        found += [image for exchange in self.history for message in exchange.messages for image in message.images]
        # An image that was missing may have been sent again.
        return {image.digest: image for image in sorted(found, key=lambda image: not image.is_missing)}

    def to_json(self) -> bytes:
        """The whole conversation. Each image stands in it once, as a data URL."""
        urls = {digest: image.to_data_url() for digest, image in self.images.items() if not image.is_missing}
        if not urls:
            return _dump(self)
        return b'%s,"images":%s}' % (_dump(self).removesuffix(b"}"), json.dumps(urls).encode())

    @staticmethod
    def parse(data: bytes | str) -> Snapshot | SnapshotError:
        """The snapshot in `data`, or the error that says why there is none. It never raises."""
        return parse_snapshot(data, find_no_image)


def find_no_image(_: str, digest: str) -> Image:
    return Image.missing(digest)


def parse_snapshot(data: bytes | str, find_image: ImageFinder) -> Snapshot | SnapshotError:
    """As `Snapshot.parse`, with `find_image` for the images that `data` names and does not hold."""
    try:
        return _read(data, find_image)
    except pydantic.ValidationError as error:
        problem = error.errors(include_input=False)[0]
        cause = f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}"
    except (ValueError, TypeError, RecursionError) as error:
        cause = str(error)
    return SnapshotError(f"This is not a conversation that can be read: {cause:.300}")


class SnapshotEncoder:
    """Makes saving a long conversation cheap, by reusing the JSON of each item and exchange that has not changed.

    Of an image, it writes only the digest.
    """

    def __init__(self) -> None:
        # By the part's `id`. An entry also holds its part, so that no other object can be given that `id`.
        self._written: dict[int, tuple[object, bytes]] = {}

    def encode(self, snapshot: Snapshot) -> bytes:
        self._written = {
            id(part): self._written.get(id(part)) or (part, _dump(part))
            for part in (*snapshot.items, *snapshot.history)
        }
        rest = _dump(snapshot, exclude={"items", "history"}).removesuffix(b"}")
        return b'%s,"items":[%s],"history":[%s]}' % (rest, self._join(snapshot.items), self._join(snapshot.history))

    def _join(self, parts: tuple[object, ...]) -> bytes:
        return b",".join([self._written[id(part)][1] for part in parts])


@cache
def _adapter(kind: type) -> pydantic.TypeAdapter[Any]:
    return pydantic.TypeAdapter(kind)


def _dump(part: Any, exclude: set[str] | None = None) -> bytes:
    # Pydantic's own JSON would round the numbers in a call's arguments to floats.
    plain = _adapter(part.__class__).dump_python(part, exclude=exclude, context=ImagesByDigest())
    return exact_json.dumps(plain, separators=(",", ":"), default=datetime.isoformat).encode()


def _read(data: bytes | str, find_image: ImageFinder) -> Snapshot:
    if len(data) > MAX_SNAPSHOT_BYTES:
        raise ValueError(f"it is larger than {MAX_SNAPSHOT_BYTES >> 20} MB.")
    fields = exact_json.loads(data.removeprefix("\ufeff") if isinstance(data, str) else data)
    if not isinstance(fields, dict) or not fields.keys() >= {"version", "id", "items", "history"}:
        raise ValueError("it lacks one of version, id, items and history.")
    if fields["version"] != VERSION:
        raise ValueError(f"its version is {fields['version']!r}, and this release reads version {VERSION}.")
    images = ImagesByDigest(cache(partial(_image_named, fields, find_image)))
    snapshot: Snapshot = _adapter(Snapshot).validate_python(fields, context=images)
    _check_consistency(snapshot)
    _dump(snapshot)  # What cannot be written again (a lone surrogate, endless nesting) is refused now.
    return snapshot


def _image_named(fields: dict[str, Any], find_image: ImageFinder, digest: str) -> Image:
    held = fields.get("images")
    if isinstance(held, dict) and digest in held:
        return Image.from_data_url(held[digest])
    return find_image(str(fields["id"]), digest)


def _check_consistency(snapshot: Snapshot) -> None:
    waiting = [entry for entry in (snapshot.question, snapshot.offer) if entry]
    if not all(SAFE_ID.fullmatch(name) for name in (snapshot.id, *(entry.id for entry in waiting))):
        raise ValueError("an id is not 1 to 64 small letters, digits, '-' or '_'.")
    if any(item.id != place for place, item in enumerate(snapshot.items)):
        raise ValueError("its items are not numbered in order.")
    if any(not exchange.messages or exchange.messages[0].role != "user" for exchange in snapshot.history):
        raise ValueError("an exchange does not start with a user's message.")
    if snapshot.work and (not snapshot.history or snapshot.offer):
        raise ValueError("its unfinished turn does not fit the rest.")
    if not {start.item_id for start in snapshot.starts} <= {i.id for i in snapshot.items if isinstance(i, UserItem)}:
        raise ValueError("a message that can be edited is not in its transcript.")
    if snapshot.last_answer and not _is_last(snapshot.last_answer, snapshot):
        raise ValueError("its last answer does not fit the rest.")
    work = snapshot.last_answer.work if snapshot.last_answer else snapshot.work or PendingWork()
    calls = {item.id: item for item in snapshot.items if isinstance(item, CallItem)}
    for step in work.steps:
        if step.item_id is not None and (step.item_id not in calls or calls[step.item_id].call != step.call):
            raise ValueError("an unfinished call is not in its transcript.")
    if snapshot.question and not (work.steps and _is_about(snapshot.question, work.steps[0])):
        raise ValueError("its open question is not about the call that would run.")
    listings = [*snapshot.lists, *work.seen, *work.read, *(item.listing for item in calls.values() if item.listing)]
    bound: list[CallStep | Question | HeldReply] = [*work.steps, *waiting, *work.held]
    picks = [pick for entry in bound for pick in entry.picks or ()]
    for row in (*(row for listing in listings for row in listing.rows), *(pick.row for pick in picks)):
        json.loads(row)


def _is_last(answer: LastAnswer, snapshot: Snapshot) -> bool:
    is_closed = not snapshot.work and all(len(exchange.messages) > 1 for exchange in snapshot.history[-1:])
    return is_closed and not answer.work.steps and 0 <= answer.item_id <= len(snapshot.items)


def _is_about(question: Question, step: CallStep) -> bool:
    return step.item_id is not None and step.call == question.call and step.picks == question.picks
