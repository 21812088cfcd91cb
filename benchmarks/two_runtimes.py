"""Times one model on llama.cpp and on LiteRT-LM, in turns, through the same calls.

Usage: two_runtimes.py GGUF_MODEL LITERTLM_FILE [THREADS] [ROUNDS]

With one thread the clock is CPU time, which other programs disturb less. With more, it is the wall's.
"""

import sys
import time
from collections import defaultdict
from statistics import median

from local_inference import ChatModel, Message, tool

CITIES = ("Rome", "Oslo", "Lisbon", "Dublin", "Vienna", "Cairo", "Lima", "Seoul", "Nairobi", "Toronto")
TEXT = "The harbour opens at dawn, when the first boats come in and the market begins to fill. "
NEW_TOKENS = 64


@tool
def weather(city: str) -> str:
    """Get the weather in a city."""
    return "Sunny, 23 degrees."


def measure(model, city, clock):
    def timed(work):
        began = clock()
        return work().result(), clock() - began

    engine = model.engine
    prompt = f"{city}. {TEXT * 26}Here is a long story about it. Once upon a time,"
    read, prefill = timed(lambda: engine.generate(prompt, max_tokens=1))
    ends = engine.special_tokens.end
    written, decode = timed(lambda: engine.generate(prompt, max_tokens=NEW_TOKENS, keep_special=ends))
    figures = {
        f"Prefill of about {round(read.stats.prompt_tokens, -2)} tokens, tokens/s": (
            (read.stats.prompt_tokens - read.stats.reused_tokens) / prefill
        ),
        "Decode after it, tokens/s": written.stats.new_tokens / decode,
    }
    options = {"tools": [weather], "max_tokens": NEW_TOKENS, "anticipate": False}
    model.prepare_prefix(tools=[weather])
    question = Message.user(f"What is the weather in {city}?")
    called, call_seconds = timed(lambda: model.stream([question], **options))
    if called.tool_calls:
        messages = [question, called.message, Message.tool(called.tool_calls[0], weather(city))]
        _, answer_seconds = timed(lambda: model.stream(messages, **options))
        figures |= {"A tool call, s": call_seconds, "That call and its answer, s": call_seconds + answer_seconds}
    return figures


def main(gguf, litertlm, threads="1", rounds="5"):
    clock = time.process_time if int(threads) == 1 else time.perf_counter
    figures = defaultdict(lambda: defaultdict(list))
    models = {}
    for runtime, name in {"llama.cpp": gguf, "LiteRT-LM": litertlm}.items():
        options = {"threads": int(threads), "context_tokens": 2048, "prefix_store": False}
        ChatModel(name, **options).close()  # The first load fills caches on disk.
        began = clock()
        models[runtime] = ChatModel(name, **options)
        figures["Load, s"][runtime].append(clock() - began)
        models[runtime].chat("Hello", max_tokens=2, anticipate=False)
    for city in CITIES[: int(rounds)]:
        for runtime, model in models.items():
            for label, value in measure(model, city, clock).items():
                figures[label][runtime].append(value)
    print(f"| | {' | '.join(models)} |\n|---|---|---|")
    for label, runs in figures.items():
        cells = (f"{median(runs[runtime]):.3g}" if runs[runtime] else "no call" for runtime in models)
        print(f"| {label} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
