"""Drafts from a small model, and drafts on an engine with several slots."""

import asyncio
import math
import random
import threading
from types import SimpleNamespace

import pytest

from local_inference import Engine, Grammar, InvalidArgumentError, ModelLoadError, Sampling
from local_inference.engine.llama.decode.constraints import Constraint
from local_inference.engine.llama.drafts import policy
from local_inference.engine.llama.drafts.costs import OverlappedCosts, costs_for
from local_inference.engine.llama.drafts.sources import Proposal, Written
from local_inference.engine.llama.loading import load as loading
from local_inference.engine.request import Guess

NO_END = {1: -math.inf, 4: -math.inf}
LETTERS = Grammar.lark("start: /[a-z]+/")


@pytest.fixture(autouse=True)
def cheap_batches(monkeypatch):
    monkeypatch.setattr(loading, "costs_for", lambda **_: OverlappedCosts(0.02, 0.0, 0.0))


def reply(engine, prompt, seed, **options):
    sampling = Sampling(temperature=0.3 * (seed % 2), seed=seed, logit_bias=NO_END)
    return engine.generate(prompt, max_tokens=24, sampling=sampling, **options)


@pytest.mark.parametrize("slots", [1, 3])
@pytest.mark.parametrize("small", ["coarse", "other"])
def test_a_draft_model_changes_no_token(load, tiny, small, slots):
    plain = load(speculate=False, gpu_layers=0)
    drafting = load(draft_model=tiny[small], slots=slots, gpu_layers=0)
    drafting._parts.draft_model.cost = 0.05
    drafting.prepare_prefix("Say this: ")
    results = []
    for seed in range(6):
        prompts = [f"Say this: {seed} {number}" for number in range(1 + seed % slots)]
        grammar = LETTERS if seed % 3 == 2 else None
        for prompt, started in [(prompt, reply(drafting, prompt, seed, grammar=grammar)) for prompt in prompts]:
            results.append(started.result())
            assert results[-1].tokens == reply(plain, prompt, seed, grammar=grammar).result().tokens
    assert results[0].stats.drafted_tokens > 0
    # The quantized copy of the model guesses well, and another model does not.
    assert (results[0].stats.forward_passes < 16) == (small == "coarse")


def test_a_reply_with_a_grammar_and_log_probabilities_is_drafted(load):
    grammar = Grammar.lark('start: "a long and forced opening: " /[a-z]{12}/')
    plain = reply(load(speculate=False), "x", 0, grammar=grammar, logprobs=1).result()
    drafted = reply(load(), "x", 0, grammar=grammar, logprobs=1).result()
    assert drafted.tokens == plain.tokens
    assert [each.logprob for each in drafted.logprobs] == pytest.approx([e.logprob for e in plain.logprobs], abs=0.05)
    assert drafted.stats.forced_tokens == 0 < drafted.stats.accepted_tokens


def test_a_model_that_cannot_draft_is_named(load, tiny, model_path):
    with pytest.raises(ModelLoadError, match="vocabularies differ"):
        Engine(model_path, draft_model=tiny["plain"], context_tokens=256)
    with pytest.raises(ModelLoadError, match="cannot take a wrong guess back"):
        load(draft_model=tiny["hybrid"])


def test_the_catalog_names_a_draft_model_only_when_asked(tiny, monkeypatch):
    files = {"SmolLM2-1.7B": tiny["plain"], "smollm2-135m": tiny["coarse"]}
    monkeypatch.setattr("local_inference.engine.llama.engine.resolve_model", lambda name, progress: files.pop(name))
    with Engine("SmolLM2-1.7B", draft_model=True) as engine:
        assert engine._parts.draft_model and not files
    files["smollm2-1.7b"] = tiny["plain"]
    with Engine("smollm2-1.7b") as engine:
        assert engine._parts.draft_model is None
    with pytest.raises(InvalidArgumentError, match="names no draft model for smollm2-135m"):
        Engine("smollm2-135m", draft_model=True)


def test_a_hybrid_drafts_with_several_slots(load):
    plain, serving = load("hybrid", speculate=False, gpu_layers=0), load("hybrid", slots=8, gpu_layers=0)
    chance, accepted = random.Random(0), 0
    for seed in range(12):
        prompts = [f"A shared start, long enough for a checkpoint: {chance.random()}" for _ in range(1 + seed % 3)]
        expected = [reply(plain, prompt, seed, grammar=LETTERS).result() for prompt in prompts]
        guesses = ["".join(c if chance.random() < 0.8 else "x" for c in result.text) for result in expected]
        started = [
            reply(serving, prompt, seed, grammar=LETTERS, predictor=lambda text, g=guess: [Guess(g[len(text) :], 1)])
            for prompt, guess in zip(prompts, guesses, strict=True)
        ]
        assert [each.result().tokens for each in started] == [result.tokens for result in expected]
        accepted += sum(each.result().stats.accepted_tokens for each in started)
    assert accepted > 30


@pytest.mark.parametrize("replies", [1, 8, 32])
@pytest.mark.parametrize(("device", "kernels"), [("CUDA0", ""), ("Vulkan0", ""), ("CPU", "avx2"), ("CPU", "llama.cpp")])
def test_a_guess_that_is_left_unmade_would_not_have_been_drafted(device, kernels, replies):
    costs = costs_for(device=device, kernels=kernels, file_type="2", output_share=0.1, bits_per_weight=4.5)
    least = policy.least_useful_chance(costs, replies, replies)

    def draft(first_chance):
        """After its first token, the source is all but sure for ever, and it pays no heed to what is of use."""
        source = SimpleNamespace(
            cost=0, propose=lambda written, _: [Proposal(0, 0.99999 if written.tokens else first_chance)]
        )
        drafter = policy.Drafter(SimpleNamespace(pieces=[b"a"]), costs, [source], set(), forces=True)
        return drafter.draft(Written([], "", Constraint(), 0), policy.Room(replies, 100, 100, replies))

    assert draft(min(least, 1) * 0.99) == []
    if device != "CPU":
        assert draft(least * 1.05) != []


def test_an_event_loop_gets_each_steps_text_before_the_next_step_is_planned(load):
    first_text_was_read = threading.Event()
    in_time = []

    def predictor(text):
        if text:
            in_time.append(first_text_was_read.wait(10))
        return []

    async def read():
        async for _ in reply(load(), "x", 0, grammar=LETTERS, predictor=predictor):
            first_text_was_read.set()

    asyncio.run(read())
    assert in_time and all(in_time)
