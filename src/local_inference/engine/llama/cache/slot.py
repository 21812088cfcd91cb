"""A place for one conversation in the context, and how it gets back to an earlier token."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from local_inference._native.context import Context
from local_inference._native.model import Model
from local_inference.core.errors import StateError
from local_inference.engine.llama.cache.sequence import CachedSequence
from local_inference.engine.llama.tokenizer import TokenPrompt, common_length

MAX_CHECKPOINTS = 8
MAX_CHECKPOINT_BYTES = 512 * 2**20
# A slot that would lose more than this holds another conversation, which is worth keeping.
EXPENDABLE_TOKENS = 16
_ANY_LENGTH = 2**30


class Checkpoint(NamedTuple):
    """The recurrent or sliding-window state after `length` tokens. The rest of the cache can be cut back."""

    length: int
    state: bytes


class ReusableStart(NamedTuple):
    """How much of a prompt a slot can supply, and from which checkpoint if not from its live state."""

    length: int
    checkpoint: Checkpoint | None = None


@dataclass(frozen=True, eq=False)
class SlotCopy:
    """All that a slot held, outside the context. `checkpoints` is None where the model needs none."""

    tokens: list[int]
    state: bytes
    checkpoints: list[Checkpoint] | None
    pinned: int
    resumes_at: int
    size: int

    def best_start(self, tokens: list[int], limit: int) -> ReusableStart:
        """The longest start of `tokens`, up to `limit`, that a slot is sure to have once it holds this copy."""
        length = min(common_length(self.tokens, tokens), limit)
        if self.checkpoints is None or length == len(self.tokens):
            return ReusableStart(length)
        return _last_checkpoint(self.checkpoints, length)

    def goes_on_in(self, tokens: list[int]) -> bool:
        """Whether `tokens` are this conversation at a later point."""
        return common_length(self.tokens, tokens) >= self.resumes_at


def _last_checkpoint(checkpoints: list[Checkpoint], length: int) -> ReusableStart:
    usable = [checkpoint for checkpoint in checkpoints if checkpoint.length <= length]
    return ReusableStart(usable[-1].length, usable[-1]) if usable else ReusableStart(0)


class Slot(CachedSequence):
    """`evict` frees some of the cache that the slots share, sparing this slot, and says whether it could."""

    def __init__(
        self, number: int, context: Context, model: Model, *, slot_count: int, evict: Callable[[Slot], bool]
    ) -> None:
        super().__init__(number, context)
        self._evict = evict
        self.last_used = 0
        self._recurrent = model.has_recurrent_state
        self._window = model.sliding_window
        self._checkpoints: list[Checkpoint] = []
        self._checkpoint_bytes = MAX_CHECKPOINT_BYTES // slot_count
        self._pinned = 0
        self._resumes_at = _ANY_LENGTH
        self.needs_checkpoints = self._recurrent or self._window > 0
        # llama.cpp keeps recurrent snapshots only for a run this short, so no longer one can be taken back.
        self.longest_undoable_run = context.snapshots + 1 if self._recurrent else _ANY_LENGTH

    def best_start(self, tokens: list[int], limit: int, *, shared: bool = False) -> ReusableStart:
        """The longest start of `tokens`, up to `limit`. A `shared` one is for another slot to use."""
        length = min(common_length(self.tokens, tokens), limit)
        if not self.needs_checkpoints or (not shared and self._holds_state_at(length)):
            return ReusableStart(length)
        return _last_checkpoint(self._checkpoints, length)

    @property
    def resumes_at(self) -> int:
        """How many of these tokens the conversation's next prompt is sure to have. It may spell the reply anew."""
        return min(self._resumes_at, len(self.tokens))

    @property
    def checkpoint_size(self) -> int:
        return sum(len(checkpoint.state) for checkpoint in self._checkpoints)

    def serve(self, prompt: TokenPrompt) -> None:
        """Note the prompt that the slot is about to hold."""
        end = len(prompt.tokens)
        mark = max(prompt.marks, default=0)
        self._resumes_at = mark if mark > max(prompt.lasting, end - EXPENDABLE_TOKENS) else end

    def go_to(self, start: ReusableStart, source: Slot | None = None) -> None:
        """Hold `start`, which came from this slot or from `source`, or nothing if there is no room for it."""
        if source is not None and source is not self:
            self.clear()
            self._share(source, start.length)
            self._checkpoints = [each for each in source._checkpoints if each.length <= start.length]
            self._pinned = source._pinned
        if start.length == 0:
            self.clear()
            return
        if start.checkpoint is not None:
            try:
                self._set_state(start.checkpoint.state, partial=True)
            except StateError:
                return
        if start.checkpoint is not None or start.length < len(self.tokens):
            self.cut(start.length)

    def cut(self, length: int) -> None:
        super().cut(length)
        self._checkpoints = [checkpoint for checkpoint in self._checkpoints if checkpoint.length <= length]

    def clear(self) -> None:
        self._pinned = 0
        self._resumes_at = _ANY_LENGTH
        self.cut(0)

    def recover(self) -> None:
        """Return to a known state after a pass that was stopped halfway."""
        if not self.needs_checkpoints:
            self.cut(len(self.tokens))
        else:
            self.go_to(self.best_start(self.tokens, len(self.tokens), shared=True))

    def restore(self, tokens: list[int], state: memoryview) -> None:
        self.clear()
        self._set_state(state, partial=False)
        self.extend(tokens)
        self.checkpoint(pin=True)

    def copy_out(self) -> SlotCopy:
        state = self._context.get_state(self.number)
        checkpoints = list(self._checkpoints) if self.needs_checkpoints else None
        size = len(state) + self.checkpoint_size
        return SlotCopy(list(self.tokens), state, checkpoints, self._pinned, self.resumes_at, size)

    def copy_in(self, copy: SlotCopy) -> None:
        """Hold what the copied slot held. Raises `StateError`, and is left empty, if there is no room."""
        self.clear()
        self._set_state(copy.state, partial=False)
        self.extend(copy.tokens)
        self._checkpoints = list(copy.checkpoints or ())
        self._pinned = copy.pinned

    def checkpoint(self, *, pin: bool = False) -> None:
        """Remember the present state. The `pin`ned checkpoint is the last to be dropped."""
        length = len(self.tokens)
        if pin:
            self._pinned = length
        if not self.needs_checkpoints or (self._checkpoints and self._checkpoints[-1].length == length):
            return
        kept = self._checkpoints
        kept.append(Checkpoint(length, self._context.get_state(self.number, partial=True)))
        while len(kept) > 2 and (len(kept) > MAX_CHECKPOINTS or self.checkpoint_size > self._checkpoint_bytes):
            kept.remove(next(each for each in kept if each.length != self._pinned))

    def _set_state(self, state: bytes | memoryview, *, partial: bool) -> None:
        """Leaves the slot empty if it fails. llama.cpp does not say whether for want of room, so room is tried."""
        while True:
            try:
                return self._context.set_state(self.number, state, partial=partial)
            except StateError:
                if partial or not self._evict(self):
                    self.clear()
                    raise

    def _holds_state_at(self, length: int) -> bool:
        if length == len(self.tokens):
            return True
        oldest_needed = max(self._position(length) - self._window, 0)
        return not self._recurrent and self._context.first_position(self.number) <= oldest_needed
