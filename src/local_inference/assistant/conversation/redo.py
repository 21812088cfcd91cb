"""Going back in a conversation, to change a message or to get another reply. It never goes back over a deed."""

from __future__ import annotations

from dataclasses import dataclass, replace

from local_inference.assistant.conversation.items import CallItem, Item, NoticeItem, UserItem
from local_inference.assistant.conversation.snapshot import MessageStart, Snapshot
from local_inference.core.image import Image, ImageSources, as_images

# These tell of the conversation as a whole, and stay true when a part of it is taken back.
_LASTING_NOTICES = ("forgot", "moved", "images_missing")


@dataclass(frozen=True)
class Edit:
    """A request to send `text` in place of `message`, and to drop all that followed it.

    The message keeps its images, unless other `images` are given.
    """

    message: UserItem
    text: str
    images: ImageSources | None = None


@dataclass(frozen=True)
class Regenerate:
    """A request for another reply to the last message. No call that has run is run again."""


@dataclass(frozen=True)
class Retake:
    """Where a turn starts again: with a `message` to send, or else with the open exchange, which had `context`.

    A turn that `asks_first` lets the model cause no side effect without a yes.
    """

    snapshot: Snapshot
    message: str | None = None
    may_call: bool = False
    asks_first: bool = False
    context: str = ""
    images: tuple[Image, ...] = ()


def retake_for(request: Edit | Regenerate, now: Snapshot) -> Retake | None:
    """How to meet the request, or None if the conversation cannot go back there."""
    if isinstance(request, Edit):
        start = next((start for start in now.starts if now.items[start.item_id] == request.message), None)
        images = request.message.images if request.images is None else as_images(request.images)
        return _from_message(now, start, request.text, images) if start else None
    if _can_resend(now):
        message = now.items[now.starts[-1].item_id]
        assert isinstance(message, UserItem)
        # On a second try, the model may take up a call from an earlier turn.
        return replace(_from_message(now, now.starts[-1], message.text, message.images), asks_first=True)
    return _from_results(now)


def can_regenerate(now: Snapshot) -> bool:
    return _can_resend(now) or bool(now.last_answer and now.history)


def _can_resend(now: Snapshot) -> bool:
    """Whether no call has run since the last message. Even a tool that declares no side effect may have one."""
    if not now.starts:
        return False
    calls = (item for item in now.items[now.starts[-1].item_id :] if isinstance(item, CallItem))
    return all(call.status in ("asking", "skipped", "declined") for call in calls)


def _from_message(now: Snapshot, start: MessageStart, text: str, images: tuple[Image, ...]) -> Retake:
    items = _items_before(now, start.item_id)
    listings = (item.listing for item in items if isinstance(item, CallItem) and item.listing)
    earlier = replace(
        now,
        items=items,
        history=now.history[: max(start.exchanges - now.forgotten, 0)],
        forgotten=min(start.exchanges, now.forgotten),
        lists=tuple(listing for listing in listings if listing.id in start.list_ids),
        notes=start.notes,
        starts=now.starts[: now.starts.index(start)],
        last_answer=None,
        work=None,
        question=None,
        offer=None,
        screen=None,
    )
    return Retake(earlier, text, start.may_call, images=images)


def _from_results(now: Snapshot) -> Retake | None:
    if not (now.last_answer and now.history):
        return None
    work = now.last_answer.work
    *history, last = now.history
    reopened = replace(
        now,
        items=_items_before(now, now.last_answer.item_id),
        history=(*history, replace(last, messages=last.messages[:-1])),
        work=replace(work, context=""),
        last_answer=None,
        offer=None,
        screen=None,
    )
    return Retake(reopened, context=work.context)


def _items_before(now: Snapshot, item_id: int) -> tuple[Item, ...]:
    later = (item for item in now.items[item_id:] if isinstance(item, NoticeItem))
    lasting = {notice.text: notice for notice in later if notice.code in _LASTING_NOTICES}
    renumbered = (replace(notice, id=place) for place, notice in enumerate(lasting.values(), item_id))
    return (*now.items[:item_id], *renumbered)
