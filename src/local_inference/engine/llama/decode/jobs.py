"""The units of work that the scheduler runs."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from typing import Any

from local_inference.core.result import ReuseSource, Stats
from local_inference.core.stream import Feed
from local_inference.engine.llama.cache.slot import Slot
from local_inference.engine.llama.drafts.policy import Drafted, Room
from local_inference.engine.llama.tokenizer import TokenPrompt
from local_inference.engine.llama.vision.spans import ImageSpan, spans_in

Action = Callable[["Job", Slot, "int | None"], object]


class Job:
    """Bring a slot to hold `prompt`, then run `action` with the batch row of its last token.

    An empty prompt leaves the slot as it is.
    """

    writes = False

    def __init__(self, prompt: TokenPrompt, action: Action | None = None, *, needs_logits: bool = False) -> None:
        self.prompt = prompt
        self.tokens = list(prompt.tokens)
        self.spans: dict[int, ImageSpan] = dict(spans_in(prompt.tokens))
        self.needs_logits = needs_logits
        self.feed: Feed[Any, Any] = Feed()
        self.passes = 0
        self.reused_tokens = 0
        self.reused_from: ReuseSource = "nothing"
        self.started: float | None = None
        self._action = action

    def begin(self, reused_tokens: int, source: ReuseSource, now: float) -> None:
        """Record the first time that the job got a slot."""
        if self.started is None:
            self.started = now
            self.reused_tokens = reused_tokens
            self.reused_from = source if reused_tokens else "nothing"

    def before_last_chunk(self) -> None:
        """The next batch can reach the end of `tokens`, which may still grow now."""

    def draft(self, slot: Slot, room: Room) -> list[Drafted]:
        return []

    def advance(self, slot: Slot, rows: Mapping[int, int]) -> None:
        """All of `tokens` is evaluated. `rows` maps positions to the batch rows that have their logits."""
        row = rows.get(len(self.tokens) - 1)
        self.feed.finish(self._action(self, slot, row) if self._action else self.stats())

    def end_cancelled(self) -> None:
        self.feed.finish(None)

    def fail(self, error: Exception) -> None:
        self.feed.fail(error)

    def stats(self) -> Stats:
        return Stats(
            prompt_tokens=len(self.prompt.tokens),
            reused_tokens=self.reused_tokens,
            reused_from=self.reused_from,
            forward_passes=self.passes,
            prefill_seconds=0.0 if self.started is None else time.perf_counter() - self.started,
        )
