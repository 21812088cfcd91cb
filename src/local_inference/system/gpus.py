"""Which of a machine's GPUs a model is spread over."""

from collections.abc import Iterable
from typing import NamedTuple


class Gpu(NamedTuple):
    """A device as one back end sees it. Sizes are in bytes, and `address` is its place on the bus, if known."""

    name: str
    description: str
    free: int
    total: int
    is_integrated: bool
    address: str | None


def gpus_in_use(found: Iterable[Gpu]) -> list[Gpu]:
    """Those that llama.cpp takes: each card once, though two back ends see it, or else one integrated GPU."""
    cards: dict[str, Gpu] = {}
    integrated = []
    for gpu in found:
        if gpu.is_integrated:
            integrated.append(gpu)
        else:
            cards.setdefault(gpu.address or gpu.name, gpu)
    return list(cards.values()) or integrated[:1]
