"""Milliseconds for one batch, by its size and rows of logits: the source of the engine's cost tables.

Usage: batch_costs.py MODEL [DEPTH...]
"""

import statistics
import sys
import time

from local_inference import Engine

SHAPES = [(1, 1), (2, 2), (3, 3), (4, 1), (4, 4), (5, 1), (8, 1), (8, 8), (16, 1), (16, 8), (32, 1), (64, 1)]
REPEATS = 5
SETTINGS = {
    "default": {},
    "plain, f16": {"flash_attention": False, "kv_cache_type": "f16"},
    "flash": {"flash_attention": True},
}


def measure(model: str, depths: list[int], setting: str) -> None:
    with Engine(model, context_tokens=max(depths) + 256, **SETTINGS[setting]) as engine:
        context, held = engine._context, 0
        for depth in depths:
            began = time.perf_counter()
            for start in range(held, depth, 512):
                context.process([(0, start, [100 + n for n in range(min(512, depth - start))], [])])
            rate, held = (depth - held) / (time.perf_counter() - began), depth
            checkpoint = None if engine.info.can_rewind else context.get_state(0, partial=True)
            times: dict[tuple[int, int], list[float]] = {shape: [] for shape in SHAPES}
            for size, rows in SHAPES * REPEATS:
                began = time.perf_counter()
                context.process([(0, depth, [200 + n for n in range(size)], range(size - rows, size))])
                times[size, rows].append(1000 * (time.perf_counter() - began))
                if checkpoint:
                    context.set_state(0, checkpoint, partial=True)
                context.truncate(0, depth)
            cells = " | ".join(f"{statistics.median(each):.0f}" for each in times.values())
            print(f"| {setting} | {depth} | {cells} | {rate:.0f} |", flush=True)


if __name__ == "__main__":
    print(f"| Attention | Depth | {' | '.join(f'{s} ({r})' for s, r in SHAPES)} | Prefill, tokens/s |")
    for setting in SETTINGS:
        measure(sys.argv[1], sorted(map(int, sys.argv[2:])) or [512], setting)
