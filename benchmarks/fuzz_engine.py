"""Feeds the engine damaged files and odd arguments, in child processes, and reports any that crash or hang.

Usage: fuzz_engine.py {files,projectors,images,arguments} FIRST_SEED COUNT
"""

import contextlib
import math
import random
import resource
import runpy
import signal
import struct
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import gguf
import PIL.ExifTags
import PIL.Image

from local_inference import Engine, Grammar, Image, LocalInferenceError, Prompt, Sampling

ARCHITECTURES = ("llama", "qwen35", "gemma3")
# Each type of projector, and the architecture of its model. No tiny model has the tokens that SmolVLM's needs.
PROJECTORS = {"qwen3vl_merger": "qwen35", "gemma3": "gemma3"}
IMAGE_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF")
NUMBERS = [0, 1, 2, 3, 7, 31, 32, 33, 255, 256, 257, 1000, 2**16, 2**31 - 1, 2**31, 2**32 - 1, 2**64, -1]
ODDITIES = [*NUMBERS, None, True, "", "x", "\0", "\ud800", b"x", [], [None], {}, 0.5, 1e-45, math.nan, math.inf]
GBNF = [
    '"a"',
    '"é"',
    '""',
    "[a-z]",
    "[^a]",
    ".",
    "(",
    ")",
    "|",
    "*",
    "+",
    "?",
    "{2}",
    "{0,40}",
    "root",
    "x",
    "<[5]>",
    "!<[1]>",
]
LARK = [
    '"a"',
    '""',
    "/[a-z]/",
    "/.*/",
    "(",
    ")",
    "|",
    "*",
    "+",
    "?",
    "{2}",
    "start",
    "x",
    "<[5]>",
    "<[1]>",
    "<[99999]>",
]
SECONDS = 20
BYTES = 6 * 2**30


def damaged(draw: random.Random, whole: Path, at: int) -> Path:
    """A copy of the file in which a byte or a number at that offset is replaced."""
    data = bytearray(whole.read_bytes())
    change = draw.choice([bytes([draw.randrange(256)]), struct.pack("<I", draw.choice(NUMBERS) % 2**32)])
    data[at : at + len(change)] = change
    print(f"# {whole.name} at {at} after {bytes(data[max(at - 44, 0) : at])!r}: {change!r}", flush=True)
    copy = whole.with_stem("damaged")
    copy.write_bytes(data)
    return copy


def damaged_file(draw: random.Random, folder: Path) -> None:
    whole = folder / f"{draw.choice(ARCHITECTURES)}.gguf"
    data = whole.read_bytes()
    settings = data.find(b"tokenizer.ggml.tokens") + 40
    tensors = data.find(b"tokenizer.ggml.bos")
    at = draw.choice(
        [draw.randrange(settings), draw.randrange(settings), tensors + draw.randrange(1800), draw.randrange(tensors)]
    )
    with Engine(damaged(draw, whole, at), threads=1, context_tokens=256, prefix_store=False) as engine:
        engine.generate("red blue é<|im_end|>", max_tokens=4, sampling=Sampling(temperature=1, seed=0)).result()


def damaged_projector(draw: random.Random, folder: Path) -> None:
    projector_type, architecture = draw.choice(list(PROJECTORS.items()))
    whole = folder / f"{projector_type}.projector"
    reader = gguf.GGUFReader(whole)
    # Most offsets are in names, so half of the changes are aimed at a setting's value or a tensor's shape.
    values = [field.offset + sum(part.nbytes for part in field.parts[:-1]) for field in reader.fields.values()]
    shapes = [tensor.field.offset + sum(part.nbytes for part in tensor.field.parts[:3]) for tensor in reader.tensors]
    aimed = draw.choice(draw.choice([values, shapes]))
    projector = damaged(draw, whole, draw.choice([aimed, draw.randrange(reader.data_offset)]))
    model = folder / f"{architecture}.gguf"
    with Engine(model, projector=projector, threads=1, context_tokens=256, prefix_store=False) as engine:
        engine.generate(Prompt.of(Image(PIL.Image.new("RGB", (56, 32), "red")), "So?"), max_tokens=2).result()


def damaged_image(draw: random.Random, folder: Path) -> None:
    whole = folder / f"image.{draw.choice(IMAGE_FORMATS)}"
    picture = PIL.Image.frombytes("RGB", (24, 16), draw.randbytes(24 * 16 * 3))
    exif = picture.getexif()
    exif[PIL.ExifTags.Base.Orientation] = draw.randint(1, 8)
    picture.convert(draw.choice(["RGB", "L"])).save(whole, exif=exif)
    at = draw.choice([draw.randrange(150), draw.randrange(whole.stat().st_size)])
    Image(damaged(draw, whole, at)).to_pillow()


def odd_arguments(draw: random.Random, folder: Path) -> None:
    def some(**choices: list[object]) -> dict[str, object]:
        odd = draw.random() < 0.2
        return {
            k: draw.choice(ODDITIES if odd else v) for k, v in choices.items() if draw.random() < (0.15 if odd else 0.4)
        }

    def rule(parts: list[str]) -> str:
        return " ".join(draw.choices(parts, k=draw.randint(1, 5)))

    sizes = [32, 33, 64, 300, 4096]
    options = {"context_tokens": 300, "threads": 1, "prefix_store": False} | some(
        context_tokens=[2, 3, 33, 257],
        batch_tokens=sizes,
        micro_batch_tokens=sizes,
        slots=[1, 2, 32],
        kv_cache_type=["f32", "bf16", "q8_0", "q4_0"],
        flash_attention=[True, False],
        gpu_layers=[0, -1],
        adapters=[()],
    )
    print(f"# {options!a}", flush=True)
    with Engine(folder / f"{draw.choice(ARCHITECTURES)}.gguf", **options) as engine:
        streams = []
        for _ in range(8):
            with contextlib.suppress(LocalInferenceError):
                sampling = some(
                    temperature=[1e-4, 1, 100],
                    top_k=[1, 2**31 - 1],
                    top_p=[0, 1e-9],
                    min_p=[1],
                    seed=NUMBERS,
                    repeat_penalty=[0.01, 100],
                    penalty_window=[0, 1],
                    logit_bias=[{5: 1e6}],
                )
                gbnf = f"root ::= {rule(GBNF)}\nx ::= {rule(GBNF)}"
                lark = f"start: {rule(LARK)}\nx: {rule(LARK)}"
                lazy = some(trigger_words=["a", "é"], trigger_tokens=[[7], [1]], root=["x"])
                grammars = [None, Grammar.gbnf(gbnf, **lazy), Grammar.lark(lark)]
                prompts = ["x", "\0", "é" * 40, "<s>" * 100, [1] * 40, Prompt("<s>a", ((0, 2),), (1,), 4)]
                call = {"prompt": draw.choice(prompts), "max_tokens": 20, "grammar": draw.choice(grammars)} | some(
                    prompt=prompts,
                    max_tokens=[0, 1, None],
                    stop=["a"],
                    logprobs=[0, 100],
                    chunk_tokens=[3],
                    keep_special=["</s>"],
                    end_tokens=["<think>"],
                )
                print(f"# {options!a} {call!a} {sampling!a}", flush=True)
                streams.append(engine.generate(**call, sampling=Sampling(**sampling)))
        for stream in streams:
            with contextlib.suppress(LocalInferenceError):
                stream.result()


TRIALS = {"files": damaged_file, "projectors": damaged_projector, "images": damaged_image, "arguments": odd_arguments}


def child(kind: str, first: int, end: int, folder: Path) -> None:
    for seed in range(first, end):
        signal.alarm(SECONDS)
        try:
            TRIALS[kind](random.Random(seed), folder)
            print("ran", flush=True)
        except LocalInferenceError:
            print("refused", flush=True)


def main(kind: str, first: int, count: int) -> None:
    tests = Path(__file__).parents[1] / "tests/engine"
    write_model = runpy.run_path(str(tests / "conftest.py"))["write_model"]
    write_projector = runpy.run_path(str(tests / "vision/conftest.py"))["write_projector"]
    outcomes: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        for architecture in ARCHITECTURES:
            write_model(Path(folder, f"{architecture}.gguf"), architecture)
        for projector_type in PROJECTORS:
            write_projector(Path(folder, f"{projector_type}.projector"), projector_type)
        while (seed := first + outcomes.total()) < first + count:
            command = [sys.executable, __file__, kind, str(seed), str(first + count), folder]
            done = subprocess.run(command, capture_output=True, text=True, errors="replace")
            lines = done.stdout.splitlines()
            outcomes.update(line for line in lines if line in ("ran", "refused"))
            if done.returncode:
                causes = [
                    line for line in done.stderr.splitlines() if "ASSERT" in line or "Error" in line or ".cpp:" in line
                ]
                print(
                    f"seed {first + outcomes.total()}: exit {done.returncode}",
                    [cause[-150:] for cause in causes[-1:]],
                    lines[-1:],
                    flush=True,
                )
                outcomes["failed"] += 1
    print(dict(outcomes))
    sys.exit(outcomes["failed"] > 0)


if __name__ == "__main__":
    if len(sys.argv) == 5:
        if "asan" not in Path("/proc/self/maps").read_text():
            resource.setrlimit(resource.RLIMIT_AS, (BYTES, BYTES))
        child(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), Path(sys.argv[4]))
    else:
        main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
