"""Shows SmolVLM's answers about drawn images, and how quickly they come.

answers  Compares ten replies with transformers', which are kept after their first run.
receipt  Extracts a receipt into a Pydantic model.
speed    Times a first and a second question beside llama-cpp-python, and writing with and without an image.
photos   Times the reading of 50-megapixel files, and gives its peak memory.
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from datetime import date
from decimal import Decimal
from functools import partial
from pathlib import Path

import PIL.Image
from harness import drawings, install
from harness.process import Child
from pydantic import BaseModel

from local_inference import ChatModel, ExtractionError, Image, Message, Sampling, resolve_model
from local_inference.delivery.projector import find_projector

MODEL = "smolvlm-256m"
ANSWER_TOKENS = 24
QUESTIONS = ("What is the room number?", "What colour is the text?")
_READ_PHOTO = """
import sys, time
from local_inference import Image
began = time.process_time()
Image(sys.argv[1])
print(time.process_time() - began, flush=True)
sys.stdin.read()
"""


class Receipt(BaseModel):
    shop: str
    date: date
    total: Decimal


def load(threads: int) -> ChatModel:
    return ChatModel(MODEL, threads=threads, prefix_store=False, idle_prefill=False)


def reference_answers(python: str, threads: int) -> list[dict]:
    folder = install.FOLDER / "images"
    folder.mkdir(parents=True, exist_ok=True)
    answers = []
    with ExitStack() as stack:
        child = None
        for drawing in drawings.drawings():
            image = Image(drawing.picture)
            kept = folder / f"{drawing.name}-{image.digest[:16]}.json"
            request = {
                "image": str(kept.with_suffix(".png")),
                "question": drawing.question,
                "max_tokens": ANSWER_TOKENS,
            }
            if not kept.exists() or json.loads(kept.read_bytes())["request"] != request:
                program = install.PROGRAMS / "transformers_images.py"
                child = child or stack.enter_context(closing(Child(python, program, threads)))
                kept.with_suffix(".png").write_bytes(image.data)
                kept.write_text(json.dumps({"request": request, **child.ask(request)}))
            answers.append(json.loads(kept.read_bytes()))
    return answers


def answers(arguments: argparse.Namespace) -> None:
    references = reference_answers(arguments.torch_python, arguments.threads)
    same = 0
    with load(arguments.threads) as model:
        for drawing, reference in zip(drawings.drawings(), references, strict=True):
            result = model.chat([Message.user(drawing.question, drawing.picture)], max_tokens=ANSWER_TOKENS)
            if result.text.strip() == reference["text"].strip():
                same += 1
            print(f"{drawing.name}: {drawing.question}")
            print(f"  ours, after {result.stats.prompt_tokens} tokens: {result.text.strip()!r}")
            print(f"  transformers, after {reference['prompt_tokens']}: {reference['text'].strip()!r}", flush=True)
    print(f"{same} of {len(references)} are the same, character for character.")


def receipt(arguments: argparse.Namespace) -> None:
    with load(arguments.threads) as model:
        image = Image(drawings.receipt())
        print(repr(model.extract(image, Receipt)))
        for source in (image, "CORNER CAFE\nDate: 2026-03-14\nTOTAL 14.75"):
            messages = [Message.from_parts("user", [source])]
            # The second reply has its prompt in the cache, so all its passes are spent on writing.
            model.chat(messages, schema=Receipt)
            result = model.chat(messages, schema=Receipt)
            stats = result.stats
            print(
                f"From {type(source).__name__}: {stats.new_tokens} tokens in {stats.forward_passes} passes", result.text
            )
        for text, picture in drawings.receipt_strips():
            try:
                print(f"{text!r}: {model.extract(Image(picture), Receipt)!r}")
            except ExtractionError as error:
                print(f"{text!r}: {error}")


def time_first_token(model: ChatModel, messages: list[dict]) -> list[float]:
    began = time.perf_counter()
    began_cpu = time.process_time()
    model.chat(messages, max_tokens=1)
    return [time.perf_counter() - began, time.process_time() - began_cpu]


def speed(arguments: argparse.Namespace) -> None:
    threads = arguments.threads
    settings = {"model": str(resolve_model(MODEL)), "projector": str(find_projector(MODEL).fetch()), "threads": threads}
    settings["backends"] = str(install.backends(avx2=False))
    with ExitStack() as stack:
        model = stack.enter_context(load(threads))
        contenders: dict[str, Callable] = {"local-inference": partial(time_first_token, model)}
        for name, flash in {"llama-cpp-python": False, "llama-cpp-python, flash_attn=True": True}.items():
            command = [install.llama_cpp_python(), install.PROGRAMS / "llama_cpp_python_images.py"]
            child = Child(*command, json.dumps(settings | {"flash_attention": flash}))
            contenders[name] = stack.enter_context(closing(child)).ask
        times = {(name, question): [] for name in contenders for question in QUESTIONS}
        for number in range(arguments.rounds):
            # Each round has an image that nobody has seen. The first also loads each contender's projector.
            picture = drawings.sign("Room 4217")
            picture.putpixel((number, 0), (0, 0, 0))
            for (name, question), measured in times.items():
                measured.append(contenders[name]([Message.user(question, picture).to_dict()]))
        for (name, question), measured in times.items():
            seconds, cpu_seconds = map(statistics.median, zip(*measured, strict=True))
            print(f"{name}, question {QUESTIONS.index(question) + 1}: {seconds:.3f} s, {cpu_seconds:.3f} s of CPU")
        writing_speed(model, Image(picture))


def writing_speed(model: ChatModel, image: Image) -> None:
    """After the image, and after as many tokens of text. Each goes on from its cache."""
    question = "Write a long story."
    seen = [Message.user(question, image)]
    filler = " the" * (model.count_tokens(seen) - model.count_tokens(question))
    conversations = {"after the image": seen, "after as much text": [Message.user(filler + question)]}
    special = model.engine.special_tokens
    endless = Sampling(logit_bias={special.control[token]: -100 for token in special.end})
    # Drafts would time how much each reply repeats itself.
    model.engine.speculate = False
    rates = {name: [] for name in conversations}
    for _ in range(5):
        for name, messages in conversations.items():
            model.chat(messages, max_tokens=1)
            began = time.process_time()
            stats = model.chat(messages, max_tokens=64, sampling=endless).stats
            rates[name].append((stats.decode_rate, stats.new_tokens / (time.process_time() - began)))
    for name, measured in rates.items():
        rate, cpu_rate = map(statistics.median, zip(*measured, strict=True))
        print(f"Writing {name}: {rate:.0f} tokens a second, {cpu_rate:.0f} a second of CPU")


def photos(_: argparse.Namespace) -> None:
    photo = PIL.Image.merge("RGB", [PIL.Image.effect_noise((68, 51), 60) for _ in "RGB"]).resize((8160, 6120))
    with tempfile.TemporaryDirectory() as folder:
        for kind, options in {"JPEG": {}, "PNG": {"compress_level": 1}, "WEBP": {"method": 0}}.items():
            path = Path(folder, kind)
            photo.save(path, kind, **options)
            with closing(Child(sys.executable, "-c", _READ_PHOTO, path)) as child:
                print(f"{kind}: {child.greeting:.2f} s of CPU, {child.peak_megabytes():.0f} MB at the peak")


def main() -> None:
    parts = {part.__name__: part for part in (answers, receipt, speed, photos)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--torch-python", default=sys.executable, help="a Python with torch, transformers and Pillow")
    arguments = parser.parse_args()
    parts[arguments.part](arguments)


if __name__ == "__main__":
    main()
