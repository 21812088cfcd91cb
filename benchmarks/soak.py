"""Long use in one process, and kills in the middle of saves. Exits 1 if anything grows or is lost. POSIX only.

Usage: soak.py [turns] [loads] [prefix_kills] [autosave_kills]
"""

import functools
import gc
import itertools
import multiprocessing
import os
import random
import resource
import runpy
import signal
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from local_inference import Assistant, ChatModel, Engine, FileStore, PrefixStore, Sampling, ToolCall, tool
from local_inference.engine.llama import tokenizer
from local_inference.testing import TEMPLATE, scripted_assistant

KILLS = 100
# About as many calls of C functions as a save makes from creating its temporary file until just after the rename.
CALLS_IN_A_WRITE = 10
GROWTH_BLOCKS = 3000


def sizes() -> tuple[int, int, int, int]:
    """Caches with a bound are emptied first: while they fill, they would hide a leak of their own size."""
    time.sleep(0.5)
    for thing in gc.get_objects():
        if type(thing) is functools._lru_cache_wrapper and thing.cache_info().maxsize:
            thing.cache_clear()
    gc.collect()
    process = psutil.Process()
    return process.memory_info().rss >> 20, sys.getallocatedblocks(), process.num_threads(), process.num_fds()


def stays_flat(name: str, count: int, work: Callable[[int], str], growth_mb: int) -> bool:
    outcomes = Counter(map(work, range(count // 5)))
    early = sizes()
    outcomes.update(map(work, range(count // 5, count)))
    late = sizes()
    flat = all(b - a <= room for a, b, room in zip(early, late, (growth_mb, GROWTH_BLOCKS, 0, 0), strict=True))
    print(f"{count} {name}: {dict(outcomes)}. {'Flat' if flat else 'NOT FLAT'}.")
    print(f"  MB, Python's blocks, threads and files after a fifth {early}, at the end {late}")
    return flat


def turns(model: Path) -> bool:
    @tool
    def roll(sides: bool) -> int:
        """Roll a die."""
        return 4

    def turn(number: int) -> str:
        if number % 50 == 0:
            # The checks hold back every call that noise makes, so every other conversation goes without them.
            assistant.configure(keep_conversation=False, checks=number % 100 == 0)
        # Random weights write noise, so a bias decides whether this turn calls a tool or ends.
        bias = {draw.choice([7, 4, 4]): 4.0, 4: 3.0}
        assistant.configure(sampling=Sampling(temperature=1, seed=number, logit_bias=bias))
        stopper = threading.Timer(draw.random() / 100, assistant.stop)
        if draw.random() < 0.3:
            stopper.start()
        outcome = assistant.send(f"Turn {number}")
        stopper.cancel()
        if outcome.error:
            return outcome.error.code
        return "called" if outcome.calls else "answered"

    draw = random.Random(0)
    tokenizer._CACHED_CHARACTERS = 2**12  # At its real size, this cache would still be filling at the last turn.
    # By default 256 conversations are parked, and the change in their sizes would hide a leak.
    options = {"threads": 1, "context_tokens": 2048, "prefix_store": False, "parked_bytes": 2**20}
    with (
        ChatModel(model, template=TEMPLATE, **options) as chat,
        Assistant(chat, tools=[roll], max_tokens=100) as assistant,
    ):
        return stays_flat("turns", 5000, turn, growth_mb=3)


def loads(_: Path) -> bool:
    def load(number: int) -> str:
        engine = Engine("smollm2-135m", context_tokens=512, prefix_store=False)
        generation = engine.generate("Once upon a time", max_tokens=2)
        if number % 2:
            engine.close()
        return generation.result().finish_reason

    return stays_flat("loads, closed or dropped", 200, load, growth_mb=30)


def die_in_a_write(folder: Path, seed: int) -> None:
    """End this process, with no clean-up, during one of its next saves: at a random byte, or at a random call."""
    draw = random.Random(seed)
    saves = itertools.count(-draw.randint(2, 8))
    calls = itertools.count(-draw.randrange(CALLS_IN_A_WRITE))

    def count_call(frame: object, event: str, function: object) -> None:
        if event == "c_call" and next(calls) == 0:
            os.kill(os.getpid(), signal.SIGKILL)

    def count_save(event: str, arguments: object) -> None:
        if event != "tempfile.mkstemp" or next(saves):
            return
        if seed % 2:
            sys.setprofile(count_call)
        else:  # The kernel writes up to the limit, and then sends the fatal signal.
            limit = draw.randrange(max(file.stat().st_size for file in folder.iterdir()))
            resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    sys.addaudithook(count_save)


def work_until_killed(work: Callable[..., None], folder: Path, seed: int, pipe: Any) -> None:
    die_in_a_write(folder, seed)
    work(folder, pipe.send)


def killed_runs(work: Callable[..., None], folder: Path) -> Iterator[list[Any]]:
    """What each run had reported when it died."""
    processes = multiprocessing.get_context("forkserver")
    inside = 0
    part_written = 0
    processes.set_forkserver_preload(
        ["__main__", "local_inference.engine.llama.engine", "local_inference.testing.assistant"]
    )
    for seed in range(KILLS):
        before = set(folder.glob(".*.partial"))
        reports = []
        reader, writer = processes.Pipe(duplex=False)
        child = processes.Process(target=work_until_killed, args=(work, folder, seed, writer))
        child.start()
        writer.close()
        with reader, suppress(EOFError):
            while True:
                reports.append(reader.recv())
        child.join()
        assert -child.exitcode in (signal.SIGKILL, signal.SIGXFSZ), child.exitcode
        left = set(folder.glob(".*.partial")) - before
        if left:
            inside += 1
        if left and child.exitcode == -signal.SIGXFSZ:
            part_written += 1
        yield reports
    print(
        f"{KILLS} kills: {inside} between a temporary file's creation and its rename, {part_written} of them mid-file"
    )
    assert inside > KILLS / 2, "The kills miss the writes."


def save_prefixes(model: Path, folder: Path, report: Callable[[str], None]) -> None:
    engine = Engine(model, threads=1, prefix_store=PrefixStore(folder, max_states=10_000))
    for number in itertools.count():
        engine.prepare_prefix(prefix := "1" * 400 + f" {os.getpid()} {number}.")
        report(prefix)


def prefix_kills(model: Path) -> bool:
    store = PrefixStore(model.parent / "prefixes", max_states=10_000)
    finished = [prefix for run in killed_runs(functools.partial(save_prefixes, model), store.folder) for prefix in run]
    lost = sum(store.load(file.stem) is None for file in list(store.folder.glob("*.prefix")))
    with Engine(model, threads=1, prefix_store=store) as engine:
        lost += sum(engine.prepare_prefix(prefix).reused_from != "disk" for prefix in finished)
    print(f"  {len(finished)} finished prefix states, {lost} lost or damaged")
    return not lost


def pay_bills(folder: Path, report: Callable[[tuple[str, int]], None]) -> None:
    @tool(side_effect="irreversible")
    def pay(bill: int) -> None:
        report(("ran", bill))

    store = FileStore(folder)
    assistant = scripted_assistant(tools=[pay], store=store, replies=lambda *_: "Paid.", history_exchanges=4)
    for saved in store.list():
        assistant.resume(saved.id)
    while True:
        if not assistant.state.question:
            assistant.model.add(ToolCall("pay", {"bill": len(assistant.state.items)}))
        assert assistant.send("yes" if assistant.state.question else "Pay").ok
        report(("finished", len(assistant.state.items)))


def autosave_kills(model: Path) -> bool:
    store = FileStore(model.parent / "conversations")
    ran = []
    finished = [0]
    lost = 0
    for run in killed_runs(pay_bills, store.folder):
        ran += [number for word, number in run if word == "ran"]
        finished += [number for word, number in run if word == "finished"]
        (saved,) = store.list()
        items = store.load(saved.id)[0].items
        started = {item.call.arguments["bill"] for item in items if getattr(item, "status", "asking") != "asking"}
        lost += len(items) < finished[-1] or not started.issuperset(ran)
    twice = len(ran) - len(set(ran))
    print(f"  {len(finished) - 1} finished turns and {len(ran)} calls; {lost} kills lost something, {twice} ran twice")
    return not lost and not twice


if __name__ == "__main__":
    write_model = runpy.run_path(str(Path(__file__).parents[1] / "tests/engine/conftest.py"))["write_model"]
    checks = {check.__name__: check for check in (turns, loads, prefix_kills, autosave_kills)}
    with tempfile.TemporaryDirectory() as scratch:
        hybrid = write_model(Path(scratch, "hybrid.gguf"), "qwen35")
        passed = [checks[name](hybrid) for name in sys.argv[1:] or checks]
    sys.exit(not all(passed))
