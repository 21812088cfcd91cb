"""Files, options, the working copy, and the engine's lifetime."""

import gc
import os
import random
import subprocess
import sys
import threading
from types import SimpleNamespace

import litert_lm
import PIL.Image
import pytest

from local_inference import (
    ChatModel,
    Engine,
    EngineClosedError,
    GenerationError,
    Grammar,
    Image,
    InvalidArgumentError,
    InvalidModelError,
    Message,
    ModelLoadError,
    ModelNotFoundError,
    Prompt,
    Sampling,
    open_engine,
)
from local_inference.engine.request import Cutoff
from local_inference.testing import MemoryPrefixStore

ENDLESS = ["\n", "a", "b", "a"]


def python(code, *arguments):
    return subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True, timeout=120)


def test_any_letter_case_loads_and_the_file_is_left_alone(write, load, tmp_path):
    path = write().rename(tmp_path / "Tiny é.LiteRTLM")
    before = path.read_bytes()
    events = []
    engine = load(str(path), progress=events.append)
    assert engine.generate("Go\n").result().text == "Hello there."
    assert (engine.info.name, engine.info.path, engine.info.context_tokens) == ("Tiny é", str(path), 4096)
    assert (events[-1].stage, events[-1].fraction) == ("load", 1)
    assert path.read_bytes() == before
    assert {each.name for each in tmp_path.iterdir()} == {path.name, "cache"}


def test_the_engine_class_takes_the_file_too(write):
    with Engine(write(), threads=1) as engine:
        assert engine.generate("Go\n").result().text == "Hello there."


def test_a_working_copy_is_kept_mended_and_removed_with_its_source(write, load, cache):
    first = write()
    load(first).close()
    (copy,) = cache.glob("litert/*/model.litertlm")
    made = copy.stat().st_mtime_ns
    load(first).close()
    assert copy.stat().st_mtime_ns == made
    os.truncate(copy, 100)
    with load(first) as engine:
        assert engine.generate("Go\n").result().finish_reason == "stop_token"
    write(ENDLESS).replace(first)
    with load(first) as engine:
        assert engine.generate("Go\n", max_tokens=2).result().text == "ab"
    first.unlink()
    load(write()).close()
    assert len(list(cache.glob("litert/*/model.litertlm"))) == 1


def test_a_full_disk_gets_no_copy(write, load, cache, monkeypatch):
    path = write()
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=path.stat().st_size))
    assert "does not have" in load(path).info.why_ends_are_unknown
    assert not list(cache.glob("litert/*/*"))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: b"", "does not begin as one"),
        (lambda data: b"GGUF" + data, "it is a GGUF file"),
        (lambda data: data[:20], "not a whole LiteRT-LM model"),
        (lambda data: data[:-1000], "cut short"),
        (lambda data: data[:24] + b"\xff" * 8 + data[32:], "impossible size"),
        (lambda data: data[:16384] + bytes(100) + data[16484:], "not a whole LiteRT-LM model"),
    ],
)
def test_a_damaged_file_names_its_fault(write, damage, cause):
    path = write()
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InvalidModelError, match=cause):
        open_engine(path)


def test_damaged_weights_leave_no_copy_and_nothing_on_the_terminal(write, cache, capfd):
    path = write()
    data = path.read_bytes()
    start = data.index(b"TFL3") - 4
    path.write_bytes(data[:start] + b"\xff" * 64 + data[start + 64 :])
    with pytest.raises(ModelLoadError, match="LiteRT-LM cannot"):
        open_engine(path)
    assert not list(cache.glob("litert/*/*"))
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("sentencepiece", [False, True])
def test_any_damage_to_the_header_loads_or_is_refused(write, load, sentencepiece):
    path = write(sentencepiece=sentencepiece)
    data = path.read_bytes()
    header_end = int.from_bytes(data[24:32], "little")
    generator = random.Random(0)
    refused = 0
    for _ in range(100):
        damaged = bytearray(data)
        damaged[generator.randrange(header_end)] = generator.randrange(256)
        path.write_bytes(damaged)
        try:
            load(path).close()
        except ModelLoadError:
            refused += 1
    assert refused > 20


def test_an_absent_file_and_a_missing_extra_are_named(write):
    with pytest.raises(ModelNotFoundError, match=r"absent\.litertlm"):
        open_engine("absent.litertlm")
    code = "import sys; sys.modules['litert_lm'] = None; import local_inference as li; li.ChatModel(sys.argv[1])"
    last = python(code, write()).stderr.splitlines()[-1]
    assert "ModelLoadError" in last
    assert 'pip install "local-inference[litert]"' in last


@pytest.mark.parametrize(
    "option",
    [
        {"adapters": "lora.gguf"},
        {"slots": 2},
        {"gpu_layers": 5},
        {"kv_cache_type": "q8_0"},
        {"flash_attention": False},
        {"mmap": False},
        {"batch_tokens": 64},
        {"draft_model": True},
        {"kernels": "avx2"},
        {"parked_bytes": 1},
        {"prefix_store": MemoryPrefixStore()},
    ],
    ids=lambda option: next(iter(option)),
)
def test_an_option_of_llama_cpp_is_refused_by_name(write, option):
    with pytest.raises(InvalidArgumentError, match=f"LiteRT-LM, which cannot take {next(iter(option))}="):
        open_engine(write(), **option)


def test_a_context_beyond_the_files_is_refused(write):
    with pytest.raises(InvalidArgumentError, match="exported for 64"):
        open_engine(write(context=64), context_tokens=65)


def test_what_a_request_cannot_have_is_refused_by_name(write, load):
    engine = load(write())
    model = ChatModel(engine)
    picture = Image(PIL.Image.new("RGB", (8, 8)))
    attempts = {
        "a grammar": lambda: engine.generate("a", grammar=Grammar.json_schema({})),
        "images": lambda: engine.generate(Prompt.of("a", picture)),
        "cannot see images": lambda: model.chat([Message.from_parts("user", ["a", picture])]),
        "logprobs": lambda: model.chat("a", logprobs=0),
        "call_odds": lambda: model.chat("a", call_odds=0),
        "a cutoff": lambda: engine.generate("a", cutoff=Cutoff(1, "b")),
        "a schema": lambda: model.extract("a", {"type": "object"}),
        "constrain=True": lambda: model.chat("a", constrain=True),
        "embed": lambda: engine.embed("a"),
        "logits": lambda: engine.logits("a"),
        "save_state": lambda: engine.save_state("file", "a"),
        "keep_special": lambda: engine.generate("a", keep_special="<none>"),
    }
    for name, attempt in attempts.items():
        with pytest.raises(InvalidArgumentError, match=name):
            attempt()
    lacking = {"min_p": 0.1, "repeat_penalty": 2, "frequency_penalty": 1, "presence_penalty": 1, "logit_bias": {1: 1}}
    for name, value in lacking.items():
        with pytest.raises(InvalidArgumentError, match=name):
            engine.generate("a", sampling=Sampling(**{name: value}))


def test_a_failure_of_the_runtime_is_typed_and_the_engine_goes_on(write, load, monkeypatch):
    engine = load(write())

    def broken(session, texts):
        raise RuntimeError("out of memory")

    with monkeypatch.context() as patch, pytest.raises(GenerationError, match="LiteRT-LM failed: out of memory"):
        patch.setattr(litert_lm.Session, "run_prefill", broken)
        engine.generate("Go\n").result()
    assert engine.generate("Go\n").result().text == "Hello there."


def test_a_queued_reply_can_be_cancelled_and_closing_cancels_the_rest(write, load):
    engine = load(write(ENDLESS, context=2**16))
    running, dropped, waiting = (engine.generate("Go\n", max_tokens=None) for _ in range(3))
    dropped.cancel()
    assert (dropped.result().finish_reason, running.done) == ("cancelled", False)
    engine.close()
    assert running.result().finish_reason == waiting.result().finish_reason == "cancelled"
    with pytest.raises(EngineClosedError):
        engine.tokenize("a")


def test_a_dropped_engine_lives_as_long_as_its_stream(write):
    before = set(threading.enumerate())
    generation = open_engine(write(), threads=1).generate("Go\n")
    (worker,) = (thread for thread in set(threading.enumerate()) - before if thread.name == "litert")
    assert generation.result().text == "Hello there."
    del generation
    gc.collect()
    worker.join(60)
    assert not worker.is_alive()


def test_a_program_may_end_in_mid_reply_and_prints_nothing_native(write):
    code = (
        "import sys, local_inference as li\n"
        "pieces = iter(li.open_engine(sys.argv[1], threads=1).generate('Go\\n', max_tokens=None))\n"
        "print(next(pieces))"
    )
    done = python(code, write(ENDLESS, context=2**16))
    assert (done.returncode, done.stdout, done.stderr) == (0, "a\n", "")
