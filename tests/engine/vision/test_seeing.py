"""Images on tiny models: their positions, their reuse, and their place beside other work."""

import random
import time

import numpy as np
import pytest

from local_inference import (
    EngineClosedError,
    Grammar,
    Image,
    InvalidArgumentError,
    Prompt,
    PromptTooLongError,
    Sampling,
)
from local_inference._native.kernels import usable_sets
from local_inference.testing import MemoryPrefixStore

NO_END = Sampling(logit_bias={1: -100, 4: -100})
COLOUR = {"type": "object", "properties": {"colour_of_it": {"enum": ["red", "blue"]}}, "required": ["colour_of_it"]}
INTRO = "You look at pictures and say what you see in them. " * 2


def asking(*parts):
    return Prompt.of(INTRO, *parts)


def test_logits_are_those_of_mtmds_own_evaluation(kind, seeing, tiny, projectors, noise, mtmd_logits, rounding):
    parts = ["red", noise(1), "blue ab", noise(2, 32, 72), "go on"]
    ours = seeing(kind, kv_cache_type="f16", flash_attention=True).logits(Prompt.of(*parts))
    theirs = mtmd_logits(tiny[kind], projectors[kind], parts, len(ours))
    other = mtmd_logits(tiny[kind], projectors[kind], [*parts[:3], noise(3, 32, 72), parts[4]], len(ours))
    assert np.abs(ours - theirs).max() < rounding < np.abs(other - theirs).max()


def test_with_m_rope_an_image_takes_fewer_positions_than_tokens(seeing, noise):
    engine = seeing("hybrid")
    prompt = Prompt.of("a", noise(1), "b")
    engine.logits(prompt)
    (slot,) = engine._parts.scheduler._slots.all
    assert engine.tokenize(prompt).count(-1) == 7 * 4
    assert slot.next_position == len(slot.tokens) - 7 * 4 + 7


def test_a_second_question_reuses_the_image(kind, seeing, noise, rounding):
    engine = seeing(kind)
    engine.generate(asking(noise(1), "What is the colour of it, would you say?"), max_tokens=4).result()
    encoded = engine.encoded_image_tokens
    second = asking(noise(1), "How many are there?")
    tokens = engine.tokenize(second)
    stats = engine.generate(second, max_tokens=1).result().stats
    assert stats.reused_tokens >= tokens.index(-1) + tokens.count(-1)
    assert engine.encoded_image_tokens == encoded == tokens.count(-1)
    assert np.abs(engine.logits(second) - seeing(kind).logits(second)).max() < rounding


def test_an_image_that_differs_in_one_pixel_shares_nothing(kind, seeing, noise):
    changed = noise(1).to_pillow()
    changed.putpixel((0, 0), (0, 0, 0))
    engine = seeing(kind)
    engine.generate(asking(noise(1), "So?"), max_tokens=1).result()
    second = asking(Image(changed), "So?")
    tokens = engine.tokenize(second)
    assert engine.generate(second, max_tokens=1).result().stats.reused_tokens <= tokens.index(-1)
    assert engine.encoded_image_tokens == 2 * tokens.count(-1)


@pytest.mark.parametrize("slots", [1, 3])
def test_any_order_of_prompts_gives_what_a_fresh_context_does(kind, slots, seeing, noise, rounding):
    chance = random.Random(slots)
    images = [noise(1), noise(2), noise(3, 80, 64)]
    engine = seeing(kind, slots=slots, batch_tokens=32, micro_batch_tokens=32)
    fresh = seeing(kind, parked_bytes=0)
    talks = [[f"Talk {number}. "] for number in range(5)]
    sources = set()
    for _ in range(30):
        talk = chance.choice(talks)
        if len(talk) > 5 or chance.random() < 0.3:
            del talk[chance.randint(1, len(talk)) :]
        talk.append(chance.choice([*images, "red blue " * chance.randint(1, 4)]))
        prompt = Prompt.of(*talk, "go")
        sources.add(engine.generate(prompt, max_tokens=3).result().stats.reused_from)
        fresh.logits("Something else")
        assert np.abs(engine.logits(prompt) - fresh.logits(prompt)).max() < rounding
    assert "checkpoint" in sources
    assert engine.encoded_image_tokens == engine.tokenize(Prompt.of(*images)).count(-1)


def test_a_parked_conversation_comes_back_with_its_image(kind, seeing, noise, rounding):
    engine = seeing(kind)
    first = asking(noise(1), "What is it?")
    engine.logits(first)
    engine.logits("Another conversation, which takes the only slot.")
    later = asking(noise(1), "What is it?", noise(2), "And this?")
    stats = engine.generate(later, max_tokens=1).result().stats
    assert (stats.reused_from, stats.reused_tokens) == ("checkpoint", len(engine.tokenize(first)))
    assert np.abs(engine.logits(later) - seeing(kind).logits(later)).max() < rounding


@pytest.mark.parametrize("context_tokens", [1024, 256])
def test_replies_at_once_are_those_written_alone(kind, context_tokens, seeing, noise):
    engine = seeing(kind, slots=3, context_tokens=context_tokens, batch_tokens=32, micro_batch_tokens=32)
    prompts = [Prompt.of(f"{seed} {INTRO[:30]}", noise(seed % 3, 72, 64), "So?") for seed in range(4)]
    prompts.insert(0, Prompt("No image here"))
    generations = [engine.generate(prompt, max_tokens=12, sampling=NO_END) for prompt in prompts]
    alone = seeing(kind, speculate=False)
    for prompt, generation in zip(prompts, generations, strict=True):
        assert generation.result().tokens == alone.generate(prompt, max_tokens=12, sampling=NO_END).result().tokens


def test_grammars_and_drafts_work_after_an_image(kind, seeing, tiny, noise):
    grammar = Grammar.json_schema(COLOUR | {"additionalProperties": False})
    prompt = asking(noise(1), "So?")
    quick = seeing(kind, draft_model=tiny["plain"])
    plain = seeing(kind, speculate=False)
    result = quick.generate(prompt, grammar=grammar).result()
    assert result.stats.forced_tokens > 10
    assert result.text.replace(" ", "") in ('{"colour_of_it":"red"}', '{"colour_of_it":"blue"}')
    free = [engine.generate(prompt, max_tokens=40, sampling=NO_END).result() for engine in (quick, plain)]
    assert free[0].tokens == free[1].tokens


def test_no_image_reaches_the_disk(seeing, noise, tmp_path):
    store = MemoryPrefixStore()
    engine = seeing(prefix_store=store)
    prompt = asking(noise(1), "So?")
    engine.prepare_prefix(prompt)
    assert store.states == {}
    with_image = MemoryPrefixStore()
    seeing(prefix_store=with_image).prepare_prefix(Prompt(prompt.text, lasting=len(INTRO), images=prompt.images))
    without = MemoryPrefixStore()
    seeing(prefix_store=without).prepare_prefix(INTRO)
    assert (
        [len(state) for state in with_image.states.values()] == [len(state) for state in without.states.values()] != []
    )
    with pytest.raises(InvalidArgumentError, match="stored on disk"):
        Prompt(prompt.text, lasting=len(prompt.text), images=prompt.images)
    with pytest.raises(InvalidArgumentError, match="cannot hold an image"):
        engine.save_state(tmp_path / "state", prompt)


def test_idle_time_goes_into_an_image(seeing, noise):
    engine = seeing()
    engine.anticipate(asking(noise(1)))
    prompt = asking(noise(1), "So?")
    wait_for(lambda: engine.encoded_image_tokens)
    assert engine.generate(prompt, max_tokens=1).result().stats.reused_tokens > len(engine.tokenize(INTRO))


def test_a_large_image_is_shrunk_to_image_tokens_and_counts_against_the_context(seeing, noise):
    prompt = Prompt.of(noise(1, 400, 320), "So?")
    assert 900 < seeing().tokenize(prompt).count(-1) <= 1024
    assert 80 < seeing(image_tokens=100).tokenize(prompt).count(-1) <= 100
    with pytest.raises(PromptTooLongError):
        seeing(context_tokens=512).generate(prompt)


@pytest.mark.parametrize("size", [(1, 1), (40, 1), (3, 2), (1, 20)])
def test_odd_shapes_are_seen(kind, size, seeing, noise):
    engine = seeing(kind, context_tokens=4096)
    assert np.isfinite(engine.logits(Prompt.of(noise(1, *size), "So?"))).all()


def test_text_that_spells_an_images_place_is_text(seeing, noise):
    engine = seeing()
    assert engine.tokenize(Prompt.of("<__media__>\ufffc", noise(1), "<__media__>")).count(-1) == 7 * 4


def wait_for(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.001)


def encoding_slowly(seeing, noise):
    """An engine and a generation that is in the encoder, which would take many seconds."""
    engine = seeing(context_tokens=8192, image_tokens=4096)
    generation = engine.generate(asking(noise(1, 512, 512), "So?"))
    wait_for(lambda: engine._sight.encoder._prepared)
    return engine, generation


def test_a_cancel_stops_the_encoder_and_spoils_nothing(seeing, noise, rounding):
    engine, generation = encoding_slowly(seeing, noise)
    generation.cancel()
    assert generation.result().finish_reason == "cancelled"
    assert engine.encoded_image_tokens == 0
    prompt = asking(noise(1), "So?")
    assert np.abs(engine.logits(prompt) - seeing().logits(prompt)).max() < rounding


def test_closing_stops_the_encoder(seeing, noise):
    engine, generation = encoding_slowly(seeing, noise)
    engine.close()
    assert generation.result().finish_reason == "cancelled"
    assert engine.encoded_image_tokens == 0
    with pytest.raises(EngineClosedError):
        engine.tokenize(asking(noise(1)))


@pytest.mark.parametrize("size", [(64, 64), (56, 40)], ids=["whole tiles of keys", "a part of a tile"])
def test_our_kernels_encode_as_llama_cpps_do(size, load, make_projector, noise):
    projector = make_projector("qwen3vl_merger", quantized=True)
    prompt = Prompt.of(noise(1, *size), "So?")

    def embeddings(kernels):
        engine = load("coarse", projector=projector, kernels=kernels, gpu_layers=0)
        engine.logits(prompt)
        encoder = engine._sight.encoder
        assert encoder.projector.operations_taken == ((8, 2) if kernels else (0, 0))
        return np.frombuffer(encoder.cached(min(encoder.tokens(noise(1, *size)))), np.float32)

    theirs = embeddings(False)
    for kernels in usable_sets():
        assert np.abs(embeddings(kernels) - theirs).max() < 0.03 * np.abs(theirs).max()
