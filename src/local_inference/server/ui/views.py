"""An assistant's items and state as JSON. What a tool gave is sent as text, since JavaScript rounds large numbers."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, TypeAlias

from local_inference.assistant.conversation.events import Outcome
from local_inference.assistant.conversation.items import CallItem, Item, Listing, Question, ReplyItem, UserItem
from local_inference.assistant.runtime.state import State
from local_inference.assistant.turns.wording import spell
from local_inference.chat.json_values import json_text
from local_inference.core import exact_json
from local_inference.server.ui import markdown
from local_inference.server.ui.repeats import cards_before, mark_repeats

View: TypeAlias = dict[str, Any]
MAX_ROWS = 1000


def item_view(items: Sequence[Item], place: int) -> View:
    item = items[place]
    if isinstance(item, CallItem):
        return {
            **_fields(item, "id", "kind", "origin", "status", "result", "code"),
            "name": item.call.name,
            "call": spell(item.call),
            "list": item.listing and _list_view(item.listing),
            **_images_field(item),
        }
    if isinstance(item, ReplyItem):
        if place and _asks_about(item, items[place - 1]):
            blocks = markdown.plain(item.text)
        else:
            blocks = mark_repeats(markdown.render(item.text), cards_before(items, place))
        return {**_fields(item, "id", "kind", "text", "reasoning", "cut_off"), "blocks": blocks}
    if isinstance(item, UserItem):
        return {**_fields(item, "id", "kind", "text"), **_images_field(item)}
    return asdict(item)


def state_view(state: State) -> View:
    waiting = state.question or state.offer
    return {
        **_fields(state, "phase", "status", "revision", "editable", "can_regenerate"),
        "model": state.model and state.model.engine.info.name,
        "sees": bool(state.model and state.model.engine.info.capabilities.images),
        "progress": state.progress and _fields(state.progress, "stage", "done", "total"),
        "load_error": state.load_error and str(state.load_error),
        "question": waiting and _question_view(waiting),
        "lists": [listing.id for listing in state.lists.values()],
        "screen": state.screen and asdict(state.screen),
    }


def outcome_view(outcome: Outcome) -> View:
    return {"reply": outcome.reply, "error": outcome.error and outcome.error.code}


def _asks_about(reply: ReplyItem, earlier: Item) -> bool:
    """Whether `reply` asks to confirm a call. Markdown in the arguments that it quotes could hide what will run."""
    return isinstance(earlier, CallItem) and (earlier.status == "asking" or spell(earlier.call)[:-1] in reply.text)


def _question_view(question: Question) -> View:
    return {
        **_fields(question, "id", "text"),
        "call": spell(question.call, question.picks),
        "actions": [asdict(action) for action in question.actions],
    }


def _images_field(item: UserItem | CallItem) -> View:
    images = [_fields(image, "digest", "width", "height", "is_missing") for image in item.images]
    return {"images": images} if images else {}


def _list_view(listing: Listing) -> View:
    return {
        **_fields(listing, "id", "collection", "numbered"),
        "rows": [_cells(exact_json.loads(row)) for row in listing.rows[:MAX_ROWS]],
        "total": len(listing.rows),
    }


def _cells(value: object) -> list[tuple[str, str]]:
    pairs = value.items() if isinstance(value, dict) else [("", value)]
    return [(name, part if isinstance(part, str) else json_text(part)) for name, part in pairs]


def _fields(source: object, *names: str) -> View:
    return {name: getattr(source, name) for name in names}
