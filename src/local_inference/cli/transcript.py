"""An assistant's turns as they appear in a terminal."""

from collections.abc import Iterable

import typer

from local_inference.assistant.conversation.events import Event, ItemAdded, ItemChanged, ToolStatus, TurnEnded
from local_inference.assistant.conversation.items import CallItem, Item, NoticeItem, ReplyItem, UserItem
from local_inference.assistant.runtime.state import State
from local_inference.assistant.turns.wording import spell
from local_inference.chat.syntax.types import ReasoningDelta, TextDelta
from local_inference.cli.terminal import printable
from local_inference.core.image import Image

_RESULT_CHARACTERS = 300


class TranscriptView:
    """Subscribe `show` to an assistant."""

    def __init__(self) -> None:
        self._writing: type[Event] | None = None

    def show(self, event: Event, state: State) -> None:
        match event:
            case TextDelta(text) | ReasoningDelta(text):
                if self._writing is not type(event):
                    self._end_line()
                self._writing = type(event)
                typer.secho(printable(text), nl=False, dim=isinstance(event, ReasoningDelta) or None)
            case ItemAdded(ReplyItem()):
                self._end_line()
            case ItemAdded(CallItem() | NoticeItem() as item) | ItemChanged(item):
                self.replay([item])
            case ToolStatus(label):
                self._aside(label)
            case TurnEnded(outcome) if outcome.error and outcome.error.cause:
                # This stands for the log. It may hold secrets, so it stays out of a transcript that is piped to a file.
                self._aside(f"{type(outcome.error.cause).__name__}: {outcome.error.cause}", err=True)

    def replay(self, items: Iterable[Item]) -> None:
        for item in items:
            match item:
                case UserItem(text=text, images=images):
                    typer.echo(" ".join([">", *map(_label, images), printable(text)]).rstrip())
                case ReplyItem(text=text):
                    typer.echo(printable(text))
                case NoticeItem(text=text):
                    self._aside(text)
                case CallItem(status="asking" | "running"):
                    pass
                case CallItem(listing=listing) if listing and listing.rows:
                    self._aside(f"{spell(item.call)} ->", *listing.lines)
                case CallItem(result=result):
                    ellipsis = "..." if len(result) > _RESULT_CHARACTERS else ""
                    self._aside(f"{spell(item.call)} -> {result[:_RESULT_CHARACTERS]}{ellipsis}")

    def _aside(self, *lines: str, err: bool = False) -> None:
        self._end_line()
        for line in lines:
            # On one line, so that a result cannot pass for a question.
            typer.secho(f"  {printable(' '.join(line.splitlines()))}", fg="cyan", err=err)

    def _end_line(self) -> None:
        if self._writing:
            typer.echo()
        self._writing = None


def _label(image: Image) -> str:
    return "[missing image]" if image.is_missing else f"[image, {image.width} x {image.height}]"
