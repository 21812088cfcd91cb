from collections.abc import Sequence
from typing import TypeAlias

KERNEL_SETS: tuple[str, ...]
_Tensor: TypeAlias = tuple[int, Sequence[int], bytes]

def usable_sets() -> list[str]: ...

class Operation:
    def __init__(self, kernel_set: str, threads: int, memory_bytes: int) -> None: ...
    def multiply(self, weights: _Tensor, inputs: _Tensor) -> bytes | None: ...
    def attend(
        self, queries: _Tensor, keys: _Tensor, values: _Tensor, mask: _Tensor, rows: _Tensor, scale: float
    ) -> bytes | None: ...
    def convolve(self, inputs: _Tensor, weights: _Tensor) -> bytes | None: ...
    def apply_delta_rule(
        self,
        queries: _Tensor,
        keys: _Tensor,
        values: _Tensor,
        gates: _Tensor,
        rates: _Tensor,
        state: _Tensor,
        snapshots: int,
    ) -> bytes | None: ...
