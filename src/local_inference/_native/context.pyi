from collections.abc import Iterable, Sequence
from pathlib import Path

from local_inference._native.model import Model

EVALUATED: int
NO_ROOM: int
ABORTED: int

class Context:
    batch_tokens: int
    micro_batch_tokens: int
    snapshots: int
    epoch: int
    evaluated_tokens: int
    operations_taken: tuple[int, int]
    def __init__(
        self,
        model: Model,
        *,
        tokens: int,
        batch_tokens: int,
        micro_batch_tokens: int,
        sequences: int,
        outputs: int,
        snapshots: int,
        threads: int,
        key_type: str,
        value_type: str,
        flash_attention: bool | None,
        embeddings: bool,
        adapters: Sequence[tuple[Path, float]],
    ) -> None: ...
    def close(self) -> None: ...
    def set_threads(self, threads: int) -> None: ...
    def set_abort(self, aborting: bool) -> None: ...
    def process(self, runs: Iterable[tuple[int, int, Sequence[int], Iterable[int]]]) -> int: ...
    def process_embeddings(
        self, sequence: int, embeddings: bytes, positions: Sequence[int], *, causal: bool
    ) -> int: ...
    def logits(self, index: int) -> bytearray: ...
    def embedding(self, sequence: int) -> bytes: ...
    def truncate(self, sequence: int, length: int) -> bool: ...
    def share(self, source: int, target: int, length: int) -> None: ...
    def first_position(self, sequence: int) -> int: ...
    def get_state(self, sequence: int, *, partial: bool = False, header: bytes = b"") -> bytes: ...
    def set_state(self, sequence: int, state: bytes | memoryview, *, partial: bool = False) -> None: ...
