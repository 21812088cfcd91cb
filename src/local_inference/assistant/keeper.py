"""What must outlast a turn: the saved conversation, and which confirmations are spent."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from local_inference.assistant.effects import TurnFailed
from local_inference.assistant.errors import SnapshotError, StoreConflictError
from local_inference.assistant.items import new_id
from local_inference.assistant.ledger import Ledger
from local_inference.assistant.snapshot import Encoder, Snapshot
from local_inference.assistant.state import ConversationChanged
from local_inference.assistant.store import FileStore, Stamp


class Keeper:
    """`save` and `claim` raise `TurnFailed`. After a save that failed, the file is `behind`."""

    def __init__(self, store: FileStore | None) -> None:
        self.store = store
        self.behind = False
        self._encoder = Encoder()
        self._claimed: set[str] = set()
        self._saved: Snapshot | None = None
        self._stamps: dict[str, Stamp | None] = {}

    def follow(self, snapshot: Snapshot, stamp: Stamp) -> None:
        """Later saves replace the file that `snapshot` was read from."""
        self._saved, self._stamps[snapshot.id] = snapshot, stamp

    def save(self, ledger: Ledger) -> None:
        if not self.store or not ledger.now.items or ledger.now is self._saved:
            return
        self.behind = True
        with _as_not_saved():
            try:
                self._write(self.store, ledger.now)
            except StoreConflictError:
                # The file is damaged, or holds turns that this assistant has not seen. Both versions are kept.
                previous, moved = ledger.now.id, replace(ledger.now, id=new_id())
                self._write(self.store, moved)
                ledger.update(ConversationChanged(moved.id), id=moved.id)
                ledger.notice(ledger.texts.moved.format(old=previous, new=moved.id), "moved")
        self._saved, self.behind = ledger.now, False

    def _write(self, store: FileStore, snapshot: Snapshot) -> None:
        self._stamps[snapshot.id] = store.save(snapshot, self._stamps.get(snapshot.id), self._encoder.encode)

    def claim(self, question_id: str) -> bool:
        if self.store:
            with _as_not_saved():
                return self.store.claim(question_id)
        fresh = question_id not in self._claimed
        self._claimed.add(question_id)
        return fresh

    def recover(self, ledger: Ledger, *, decline: bool) -> None:
        """Close what a snapshot left half done. A question comes back only if no yes has been spent on it."""
        ledger.abandon_host_call()
        now = ledger.now
        if now.offer and self._is_claimed(now.offer.id):
            ledger.update(offer=None)
        if now.question and self._is_claimed(now.question.id):
            ledger.settle_unknown(ledger.work.steps[0], "already_run")
        if decline:
            ledger.decline_all()
        if not ledger.now.question:
            ledger.abandon(ledger.texts.stopped)

    def _is_claimed(self, question_id: str) -> bool:
        return self.store.is_claimed(question_id) if self.store else question_id in self._claimed


@contextmanager
def _as_not_saved() -> Iterator[None]:
    try:
        yield
    except (SnapshotError, OSError, ValueError) as error:
        raise TurnFailed("not_saved", error) from None
