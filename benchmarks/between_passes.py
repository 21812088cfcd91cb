"""Microseconds outside the forward passes, for each token that is written.

A GPU's pass is so short that this time bounds it. The figures are CPU time, but for one column that also counts the
waits for the GIL, and so needs a quiet machine. `--against` names the Python of another install, such as an earlier
version's, which then takes turns with this one.
"""

import argparse
import asyncio
import hashlib
import json
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from statistics import median
from typing import Any, NamedTuple
from unittest.mock import patch

from harness import cases
from harness.report import table

from local_inference import ChatModel, ChatResult, Sampling
from local_inference._native.context import Context
from local_inference.chat.result import ChatStream
from local_inference.engine.llama.decode.jobs import Job
from local_inference.engine.llama.drafts.costs import costs_for
from local_inference.engine.llama.loading import load
from local_inference.engine.llama.tokenizer import TokenPrompt

SAMPLINGS = {"greedy": Sampling(), "top-p": Sampling(temperature=0.8, top_p=0.95, seed=1)}
CALLS = 4
COLUMNS = {
    "outside": "Decode thread",
    "elapsed": "The same, by the clock",
    "readers": "Readers' threads",
    "whole": "All threads, with the passes",
}
# Parking a conversation is a cost of each request, not of a token.
ENGINE_OPTIONS = {"threads": 1, "context_tokens": 4096, "prefix_store": False, "parked_bytes": 0}


class Work(NamedTuple):
    name: str
    slots: int
    texts: list[str]
    options: dict[str, Any]
    is_async: bool = False


class TimedContext(Context):
    """Adds up the decode thread's CPU time inside passes and outside them. `elapsed` is the latter by the clock."""

    inside = 0.0
    outside = 0.0
    elapsed = 0.0
    _left_at = 0.0
    _left_by_clock = 0.0

    def start_again(self) -> None:
        self.inside = 0.0
        self.outside = 0.0
        self.elapsed = 0.0
        self._left_by_clock = time.perf_counter()

    def process(self, runs: Any) -> int:
        began = time.thread_time()
        self.outside += began - self._left_at
        self.elapsed += time.perf_counter() - self._left_by_clock
        status = super().process(runs)
        self._left_at = time.thread_time()
        self._left_by_clock = time.perf_counter()
        self.inside += self._left_at - began
        return status


def works() -> Iterator[Work]:
    prompts = list(cases.prose("reporting", 8).values())
    for slots, replies, tokens in [(1, 3, 64), (8, 8, 32), (32, 32, 32)]:
        texts = [f"{number + 1}. {prompts[number % len(prompts)]}" for number in range(replies)]
        for name, sampling in SAMPLINGS.items():
            options = {"sampling": sampling, "max_tokens": tokens, "stop": ["\nUser:", "THE END"]}
            yield Work(f"Prose, {name}", slots, texts, options)
    yield Work("Prose, top-p, read by an event loop", slots, texts, options, is_async=True)
    toolset = cases.toolsets("reporting", CALLS, CALLS)[0]
    options = {"tools": toolset.declarations, "tool_choice": "required", "max_tokens": 64}
    yield Work("Tool calls", 1, list(toolset.requests.values()), options)


def read(stream: ChatStream) -> ChatResult:
    for _ in stream:
        pass
    return stream.result()


async def read_in_one_loop(streams: list[ChatStream]) -> list[ChatResult]:
    async def read_one(stream: ChatStream) -> ChatResult:
        async for _ in stream:
            pass
        return await stream

    return await asyncio.gather(*map(read_one, streams))


def measure(model: ChatModel, work: Work) -> dict[str, Any]:
    model.chat("Hello", anticipate=False, **work.options | {"max_tokens": 8})
    # The decode thread waits until it has every request, so that each run has the same batches.
    meeting = threading.Barrier(2)
    model.engine._open().scheduler.submit(Job(TokenPrompt([]), lambda *_: (meeting.wait(), meeting.wait())))
    meeting.wait()
    streams = [model.stream(text, anticipate=False, **work.options) for text in work.texts]
    context = model.engine._context
    context.start_again()
    began = time.process_time()
    meeting.wait()
    if work.is_async:
        results = asyncio.run(read_in_one_loop(streams))
    else:
        with ThreadPoolExecutor(work.slots) as pool:
            results = list(pool.map(read, streams))
    whole = time.process_time() - began
    tokens = sum(result.stats.new_tokens for result in results)
    return {
        "outside": 1e6 * context.outside / tokens,
        "elapsed": 1e6 * context.elapsed / tokens,
        "readers": 1e6 * (whole - context.inside - context.outside) / tokens,
        "whole": 1e6 * whole / tokens,
        "replies": hashlib.sha256(repr([result.raw for result in results]).encode()).hexdigest(),
    }


def measure_all(name: str, device: str) -> dict[str, dict[str, Any]]:
    figures = {}
    with (
        patch.object(load, "Context", TimedContext),
        patch.object(load, "costs_for", lambda **facts: costs_for(**facts | {"device": device})),
    ):
        for work in works():
            with ChatModel(name, slots=work.slots, **ENGINE_OPTIONS) as model:
                figures[f"{work.name}|{work.slots}"] = measure(model, work)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="smollm2-135m")
    parser.add_argument("--against", metavar="PYTHON")
    parser.add_argument("--costs", choices=["CPU", "CUDA"], default="CPU", help="the table that sizes drafts")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--once", action="store_true", help="print one round of this install, as JSON")
    arguments = parser.parse_args()
    if arguments.once:
        print(json.dumps(measure_all(arguments.model, arguments.costs)))
        return
    rounds: dict[str, list[Any]] = {python: [] for python in (arguments.against, sys.executable) if python}
    for _ in range(arguments.rounds):
        for python, results in rounds.items():
            command = [python, __file__, arguments.model, "--costs", arguments.costs, "--once"]
            results.append(json.loads(subprocess.check_output(command)))
    lines = []
    for work in rounds[sys.executable][0]:
        cells = [
            " → ".join(f"{median(result[work][figure] for result in results):.0f}" for results in rounds.values())
            for figure in COLUMNS
        ]
        replies = {result[work]["replies"] for results in rounds.values() for result in results}
        lines.append([*work.split("|"), *cells, "yes" if len(replies) == 1 else "no"])
    print(table(["Work", "Slots", *COLUMNS.values(), "Same replies"], lines))


if __name__ == "__main__":
    main()
