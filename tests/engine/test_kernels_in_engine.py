"""Our CPU kernels inside llama.cpp's graph."""

import os
import shutil
import sys
import time

import numpy as np
import psutil
import pytest

from local_inference import Engine, InvalidArgumentError, StateError
from local_inference._native.kernels import usable_sets

needs_kernels = pytest.mark.skipif(not usable_sets(), reason="This processor runs none of our kernels.")


@pytest.mark.parametrize("slots", [1, 3])
def test_llama_cpp_runs_our_operations_in_its_graph(kernel_set, model_path, slots):
    """llama.cpp does not promise that its callback may change a node, so this must hold at every new pin."""
    options = {"gpu_layers": 0, "threads": 1, "context_tokens": 512, "slots": slots}
    text = "The quick brown fox jumps over the lazy dog. " * 9 + "The quick brown"
    with (
        Engine(model_path, kernels=kernel_set, **options) as ours,
        Engine(model_path, kernels=False, **options) as theirs,
    ):
        assert (ours.info.kernels, theirs.info.kernels) == (kernel_set, "llama.cpp")
        logits = [engine.logits(text) for engine in (ours, theirs)]
        # Seven matrices in each of 30 layers, and the output layer.
        assert (ours._context.operations_taken, theirs._context.operations_taken) == ((211, 30), (0, 0))
        assert np.corrcoef(*logits)[0, 1] > 0.995
        assert ours.generate(text, max_tokens=6).result().text == " fox jumps over the lazy dog"


def test_a_hybrid_model_predicts_as_on_llama_cpps_kernels(kernel_set, tiny):
    def logits(kernels):
        with Engine(tiny["coarse hybrid"], gpu_layers=0, threads=2, prefix_store=False, kernels=kernels) as engine:
            context = engine._context
            context.process([(0, 0, list(range(20, 57)), [])])
            context.process([(0, 37, [60, 61, 62, 63, 64], [])])
            # Back to one of the snapshots.
            assert context.truncate(0, 39)
            context.process([(0, 39, [70], [0])])
            return np.frombuffer(context.logits(0), np.float32)

    assert np.abs(logits(kernel_set) - logits(False)).max() < 0.1


@needs_kernels
def test_a_model_that_ours_do_not_suit_runs_on_llama_cpps(tiny):
    for name, options in [("plain", {}), ("coarse", {"mmap": False})]:
        with Engine(tiny[name], gpu_layers=0, **options) as engine:
            assert engine.info.kernels == "llama.cpp"
    with pytest.raises(InvalidArgumentError, match="kernels must be"):
        Engine(tiny["coarse"], kernels="neon")


@needs_kernels
def test_an_adapter_applies_on_our_kernels(tiny):
    def logits(**options):
        with Engine(tiny["coarse"], gpu_layers=0, threads=1, **options) as engine:
            return engine.logits("blue go red")

    adapted = logits(adapters=tiny["adapter"])
    assert (
        np.abs(adapted - logits(adapters=tiny["adapter"], kernels=False)).max() < 0.1 < np.abs(adapted - logits()).max()
    )


@needs_kernels
@pytest.mark.skipif(sys.platform != "linux", reason="It reads the process's mappings.")
def test_weights_are_held_once_however_many_engines_use_them(model_path, tmp_path):
    copy = tmp_path / "copy.gguf"
    # Small writes are cached in small pages. Large ones would be mapped 2 MB at a time around each norm's weights.
    with model_path.open("rb") as source, copy.open("wb", buffering=0) as target:
        shutil.copyfileobj(source, target, 16384)
    process, size = psutil.Process(), os.path.getsize(copy)
    options = {"gpu_layers": 0, "threads": 1, "context_tokens": 256, "batch_tokens": 32}
    with Engine(copy, **options) as first:
        first.logits("Hello")
        assert sum(mapping.rss for mapping in process.memory_maps() if mapping.path == str(copy)) < size / 4
        before = process.memory_info().rss
        with Engine(copy, **options) as second:
            assert (second.logits("Hello") == first.logits("Hello")).all()
            assert process.memory_info().rss - before < size / 3


@needs_kernels
def test_a_pass_that_was_stopped_leaves_the_kernels_sound(model_path):
    with Engine(model_path, gpu_layers=0, threads=2, context_tokens=2048, prefix_store=False) as engine:
        expected = engine.logits("Hello there")
        for seconds in (0.002, 0.02, 0.05):
            generation = engine.generate("A long prompt. " * 400)
            time.sleep(seconds)
            generation.cancel()
            assert generation.result().finish_reason == "cancelled"
            assert (engine.logits("Hello there") == expected).all()


@needs_kernels
def test_a_state_from_llama_cpps_kernels_opens_on_ours_with_its_attention(tiny, tmp_path):
    model = tiny["coarse, wide heads"]
    with Engine(model, gpu_layers=0, kernels=False) as theirs:
        theirs.save_state(tmp_path / "state", "blue go red")
        expected = theirs.logits("blue go red go")
    with Engine(model, gpu_layers=0) as ours, pytest.raises(StateError, match="flash_attention=False"):
        ours.load_state(tmp_path / "state")
    with Engine(model, gpu_layers=0, flash_attention=False) as ours:
        ours.load_state(tmp_path / "state")
        assert np.abs(ours.logits("blue go red go") - expected).max() < 0.1
        assert ours.evaluated_tokens == len(ours.tokenize("blue go red go")) - len(ours.tokenize("blue go red"))
