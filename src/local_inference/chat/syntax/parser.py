"""Splitting a reply into text, reasoning and calls while it streams."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import groupby

from local_inference.chat.syntax.call_reader import CallReader
from local_inference.chat.syntax.description import Syntax
from local_inference.chat.syntax.markup import SPACE, any_of, bare_starts
from local_inference.chat.syntax.scanner import Reading, Scanner
from local_inference.chat.syntax.types import (
    CallDelta,
    Declared,
    Delta,
    ParsedCall,
    ParsedReply,
    ReasoningDelta,
    TextDelta,
    Thinking,
)


def parse_reply(
    syntax: Syntax, text: str, tools: Sequence[Declared] = (), *, thinking: Thinking = "off"
) -> ParsedReply:
    parser = ReplyParser(syntax, tools, thinking=thinking)
    parser.feed(text)
    parser.finish()
    return parser.reply


class _Prose:
    """Text or reasoning. White space at its end is held back, since it may only be what leads to markup."""

    def __init__(self, send: Callable[[str], object], leading: str | None, *, begun: bool = False) -> None:
        self.pieces: list[str] = []
        self._send = send
        self._leading = leading
        self._held: list[str] = []
        self._fresh = not begun

    def add(self, text: str) -> None:
        if self._fresh:
            text = text.lstrip(self._leading)
            self._fresh = not text
        if solid := text.rstrip():
            self._held.append(solid)
            self.release()
        self._held.append(text[len(solid) :])

    def release(self) -> None:
        if text := "".join(self._held):
            self.pieces.append(text)
            self._send(text)
        self._held.clear()

    def interrupt(self) -> None:
        """Markup follows. If more prose comes after it, one line break stands between the two."""
        self._held = ["\n"] if self.pieces else []
        self._fresh = True

    def finish(self) -> None:
        if not self._fresh:
            self.release()


class ReplyParser:
    """Splits one reply into text, reasoning and calls. Feed it any pieces, then call `finish` and read `reply`.

    It never raises on what a model wrote, and it does not check arguments against their schema.
    With `calls=False`, an opener is ordinary text.
    """

    def __init__(
        self, syntax: Syntax, tools: Sequence[Declared] = (), *, thinking: Thinking = "off", calls: bool = True
    ) -> None:
        self.reply = ParsedReply()
        self._syntax = syntax
        self._scanner = Scanner()
        self._deltas: list[Delta] = []
        self._text = _Prose(lambda text: self._deltas.append(TextDelta(text)), "\n", begun=syntax.answer.begun)
        reasoning_begun = syntax.reasoning is not None and syntax.reasoning.begun
        self._reasoning = _Prose(lambda text: self._deltas.append(ReasoningDelta(text)), None, begun=reasoning_begun)
        schemas = {tool.name: tool.parameters for tool in tools}
        self._calls = CallReader(self._scanner, syntax, schemas, self._deltas.append)
        self._openers = syntax.openers if calls else ()
        self._bare_starts = bare_starts(syntax, schemas) if calls else []
        self._hidden = syntax.hidden(calls)
        self._reading = self._read(thinking == "open" and syntax.reasoning is not None)

    def feed(self, text: str) -> list[Delta]:
        self._scanner.feed(text, self._reading)
        return self._drain()

    def finish(self, *, cut_off: bool = False) -> list[Delta]:
        """End the reply. One that was `cut_off` has no calls, since it may have been about to say more."""
        self._scanner.ended = True
        self._scanner.cut_off = cut_off
        deltas = self.feed("")
        self._text.finish()
        error = None if cut_off else self._scanner.failure
        calls = () if cut_off or error else tuple(self._calls.calls)
        self.reply = ParsedReply("".join(self._text.pieces), "".join(self._reasoning.pieces), calls, error)
        return deltas + self._drain()

    @property
    def calls_so_far(self) -> Sequence[ParsedCall]:
        """The calls that are whole. They are not yet safe to run: the reply may still fail or be cut off."""
        return self._calls.calls

    def _drain(self) -> list[Delta]:
        deltas = list(_merged(self._deltas)) if len(self._deltas) > 1 else self._deltas.copy()
        self._deltas.clear()
        return deltas

    def _read(self, reasoning_is_open: bool) -> Reading[None]:
        if gap := self._syntax.answer.gap:
            yield from self._scanner.take(any_of([gap]))
        stop = (yield from self._think()) if reasoning_is_open else ""
        while stop is not None:
            if stop in self._openers:
                yield from self._section(opened=True)
                stop = ""
            stop = yield from self._block(stop)

    def _block(self, previous_stop: str) -> Reading[str | None]:
        """Read reasoning, text or bare calls. Returns the marker that ended it, or None at the reply's end."""
        reasoning = self._syntax.reasoning
        answer = self._syntax.answer
        for start in self._bare_starts:
            if (yield from self._scanner.peek(start)):
                yield from self._section(opened=False)
                return ""
        if reasoning and (match := (yield from self._starts_with([reasoning.open.strip(), reasoning.close]))):
            return "" if match == reasoning.close else (yield from self._think())
        if wrapped := (yield from self._starts_with(filter(None, answer.opens))):
            self._text.interrupt()
        elif previous_stop == answer.close and "" not in answer.opens and not self._syntax.tokens:
            # Functionary's `>>>` with no recipient after it was only text.
            self._text.add(previous_stop)
        stops = (*self._openers, *filter(None, [answer.closer(wrapped or "")]))
        while True:
            stop = yield from self._scanner.until((*stops, *self._hidden), self._text.add)
            if stop is None or stop in stops:
                return stop

    def _starts_with(self, markers: Iterable[str]) -> Reading[str | None]:
        match = yield from self._scanner.take(f"{SPACE}({any_of(markers)})")
        return match[1] if match else None

    def _think(self) -> Reading[str | None]:
        reasoning = self._syntax.reasoning
        assert reasoning is not None
        yield from self._starts_with([reasoning.open.strip()])
        stops = (reasoning.close, *(self._openers if reasoning.ends_at_call else ()))
        stop = yield from self._scanner.until(stops, self._reasoning.add)
        self._reasoning.interrupt()
        return "" if stop == reasoning.close else stop

    def _section(self, opened: bool) -> Reading[None]:
        self._text.interrupt()
        yield from self._calls.section(opened)


def _merged(deltas: list[Delta]) -> Iterable[Delta]:
    """Join neighbours of one kind. The delta that announces a call stays apart."""

    def kind(delta: Delta) -> object:
        return (delta.index, bool(delta.arguments)) if isinstance(delta, CallDelta) else type(delta)

    for _, group in groupby(deltas, kind):
        run = list(group)
        text = "".join(delta.arguments if isinstance(delta, CallDelta) else delta.text for delta in run)
        yield CallDelta(run[0].index, run[0].name, text) if isinstance(run[0], CallDelta) else type(run[0])(text)
