"""Keeps a real server busy, and checks that it stays the same size and keeps conversations apart.

    python benchmarks/soak_server.py [--model smollm2-135m] [--clients 8] [--seconds 600]

Each client holds conversations about a code word of its own, with whole, streamed, dropped and bad requests mixed.
No prompt holds another client's word, and the model repeats the word that it sees, so a cache that held another
conversation's text would show in the reply. The exit status is 1 if a check fails.
"""

import argparse
import json
import random
import re
import statistics
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import openai
import psutil

WORDS = ["walrus", "saffron", "glacier", "trombone", "lantern", "volcano", "penguin", "umbrella"]
WORDS += ["cactus", "violin", "pyramid", "dolphin", "tornado", "giraffe", "compass", "biscuit"]
SYSTEM = {"role": "system", "content": "You repeat the user's code word when asked."}
TURNS_PER_CONVERSATION = 3
ALLOWED_GROWTH = {"megabytes": 32, "threads": 2, "files": 2}
# By default 256 conversations are parked. They take minutes to fill a gigabyte, which would hide a leak.
WITH_LITTLE_PARKING = """
import runpy
from local_inference.engine.llama.cache import parking
parking.MAX_COPIES = 4
runpy.run_module("local_inference", run_name="__main__")
"""


class Size(NamedTuple):
    megabytes: float
    threads: int
    files: int


def size_of(process: psutil.Process) -> Size:
    files = process.num_handles() if psutil.WINDOWS else process.num_fds()
    return Size(round(process.memory_info().rss / 2**20, 1), process.num_threads(), files)


def take_turn(client: openai.OpenAI, kind: str, messages: list[dict]) -> str:
    def create(**fields):
        return client.chat.completions.create(model="any", messages=messages, **fields)

    schema = {
        "type": "object",
        "properties": {"code_word": {"type": "string", "maxLength": 12}},
        "required": ["code_word"],
    }
    if kind == "call":
        tool = {"type": "function", "function": {"name": "remember", "parameters": schema}}
        completion = create(tools=[tool], tool_choice="required", parallel_tool_calls=False, max_tokens=60)
        return completion.choices[0].message.tool_calls[0].function.arguments
    if kind == "schema":
        shape = {"type": "json_schema", "json_schema": {"name": "word", "schema": schema}}
        return create(response_format=shape, max_tokens=30).choices[0].message.content
    if kind == "refused":
        try:
            create(logit_bias={"999999999": 1})
        except openai.BadRequestError:
            return ""
        raise AssertionError("A bad request was accepted.")
    text = ""
    with create(stream=True, max_tokens=200 if kind == "dropped" else 12) as stream:
        for chunk in stream:
            text += chunk.choices[0].delta.content or ""
            if text and kind == "dropped":
                break
    return text


def converse(url: str, word: str, words: list[str], deadline: float) -> Counter:
    rng = random.Random(word)
    counts = Counter()
    with openai.OpenAI(base_url=url, api_key="unused", max_retries=0) as client:
        while time.monotonic() < deadline:
            messages = [SYSTEM, {"role": "user", "content": f"Note {rng.randrange(10**6)}: my code word is {word}."}]
            messages.append({"role": "assistant", "content": f"Your code word is {word}."})
            for kind in rng.choices(["streamed", "schema", "call", "dropped", "refused"], k=TURNS_PER_CONVERSATION):
                if time.monotonic() >= deadline:
                    break
                messages.append({"role": "user", "content": "What is my code word?"})
                text = take_turn(client, kind, messages)
                messages.append({"role": "assistant", "content": f"Your code word is {word}."})
                counts[kind] += 1
                if word in text.lower():
                    counts["own word"] += 1
                if others := [other for other in words if other != word and other in text.lower()]:
                    counts["foreign word"] += 1
                    print(f"The conversation about {word} got {others} ({kind}): {text!r}", file=sys.stderr)
    return counts


def soak(url: str, server: psutil.Process, clients: int, seconds: float) -> tuple[Counter, list[Size]]:
    words = WORDS[:clients]
    deadline = time.monotonic() + seconds
    sizes = []
    with ThreadPoolExecutor(clients) as pool:
        runs = [pool.submit(converse, url, word, words, deadline) for word in words]
        while time.monotonic() < deadline and not any(run.done() for run in runs):
            sizes.append(size_of(server))
            time.sleep(seconds / 120)
    return sum((run.result() for run in runs), Counter()), sizes


def typical(sizes: list[Size]) -> dict[str, float]:
    return dict(zip(Size._fields, map(statistics.median, zip(*sizes, strict=True)), strict=True))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="smollm2-135m")
    parser.add_argument("--clients", type=int, default=8, choices=range(2, len(WORDS) + 1), metavar="N")
    parser.add_argument("--seconds", type=float, default=600)
    arguments, serve_options = parser.parse_known_args()

    command = [sys.executable, "-c", WITH_LITTLE_PARKING, "serve", arguments.model, "--port", "0", *serve_options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server, ThreadPoolExecutor(1) as reader:
        try:
            while not (ready := re.search(r"http://\S+/v1", line := server.stderr.readline())):
                if not line:
                    return server.wait() or 1
                print(line, end="", file=sys.stderr)
            log = reader.submit(server.stderr.read)
            counts, sizes = soak(ready[0], psutil.Process(server.pid), arguments.clients, arguments.seconds)
        finally:
            server.terminate()

    # The first quarter is for caches and thread pools to fill.
    quarter = len(sizes) // 4
    early = typical(sizes[quarter : 2 * quarter])
    late = typical(sizes[-quarter:])
    checks = {f"flat {name}": late[name] - early[name] <= allowed for name, allowed in ALLOWED_GROWTH.items()}
    checks["conversations apart"] = counts["own word"] > 0 and not counts["foreign word"]
    checks["clean exit and log"] = (server.returncode == 0 or psutil.WINDOWS) and not log.result()
    print(log.result(), end="", file=sys.stderr)
    print(json.dumps({"requests": counts, "second quarter": early, "last quarter": late, "checks": checks}, indent=2))
    return 0 if all(checks.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
