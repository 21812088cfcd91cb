"""The tensors that an architecture asks for, and writing them a few megabytes at a time."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from gguf import GGML_QUANT_SIZES, GGMLQuantizationType, quantize

from local_inference.delivery.errors import CheckpointError
from local_inference.delivery.importer.checkpoint import FLOAT_STORAGE, Floats, StoredTensor, unsupported

_VALUES_AT_ONCE = 2**20


@dataclass(frozen=True)
class Tensor:
    """A tensor of the GGUF. `rows` is only asked for whole multiples of `row_group`."""

    name: str
    shape: tuple[int, ...]
    rows: Callable[[int, int], Floats]
    stored_as: str = "F32"
    row_group: int = 1
    # Vectors, and tables that llama.cpp adds to activations, must stay F32.
    keep_f32: bool = True

    def type_in(self, precision: str | None) -> GGMLQuantizationType:
        """The type to write. With no `precision` it is the checkpoint's own, so the quantizer sees the same values."""
        kind = GGMLQuantizationType["F32" if self.keep_f32 else precision or self.stored_as]
        block_values, _ = GGML_QUANT_SIZES[kind]
        return GGMLQuantizationType.F16 if self.shape[-1] % block_values else kind

    def size_in(self, precision: str | None) -> int:
        block_values, block_bytes = GGML_QUANT_SIZES[self.type_in(precision)]
        return math.prod(self.shape) // block_values * block_bytes

    def part(self, name: str, first_row: int, row_count: int) -> "Tensor":
        """Some of the rows as a tensor of their own, for matrices that a checkpoint stores stacked."""

        def rows(start: int, stop: int) -> Floats:
            return self.rows(first_row + start, first_row + stop)

        return replace(self, name=name, shape=(row_count, *self.shape[1:]), rows=rows)

    def pieces(self, precision: str | None) -> Iterator[bytes]:
        kind = self.type_in(precision)
        step = max(1, _VALUES_AT_ONCE // (math.prod(self.shape[1:]) * self.row_group)) * self.row_group
        has_full_range = kind in (GGMLQuantizationType.F32, GGMLQuantizationType.BF16)
        largest = np.finfo(np.float32 if has_full_range else np.float16).max
        for start in range(0, self.shape[0], step):
            values = self.rows(start, min(start + step, self.shape[0]))
            # Written so that NaN fails too.
            if not (values.min() >= -largest and values.max() <= largest):
                raise CheckpointError(f"{self.name} holds a value that is not a number or too large for {kind.name}.")
            if kind == GGMLQuantizationType.BF16:
                yield (values.view(np.uint32) >> 16).astype("<u2").tobytes()
            else:
                yield quantize(values, kind).tobytes()


@dataclass
class Weights:
    """Hands each stored tensor out once, so that whatever is left over can be refused."""

    left: dict[str, StoredTensor]

    def take(self, source: str, name: str, *shape: int) -> Tensor:
        stored = self.left.pop(source, None)
        if stored is None:
            raise CheckpointError(f"The checkpoint has no tensor {source}.")
        if stored.dtype not in FLOAT_STORAGE:
            raise unsupported(f"{source} is stored as {stored.dtype:.20}, and only F32, F16 and BF16 are read")
        if stored.shape != shape:
            raise CheckpointError(f"{source} has the shape {stored.shape}, but config.json calls for {shape}.")
        return Tensor(name, shape, stored.rows, stored.dtype, keep_f32=len(shape) == 1)

    def take_layer(self, source: str, name: str, *shape: int, bias: bool) -> list[Tensor]:
        weight = self.take(f"{source}.weight", f"{name}.weight", *shape)
        return [weight, self.take(f"{source}.bias", f"{name}.bias", shape[0])] if bias else [weight]

    def finish(self, *unused: str) -> None:
        """Refuses any tensor that is left, unless its name holds one of `unused` and so it changes no output."""
        for name in self.left:
            if not any(part in name for part in unused):
                raise unsupported(f"the tensor {name!r:.80} has no place in this architecture")
