"""What any engine promises, checked on the scripted one, on llama.cpp and on LiteRT-LM."""

import asyncio

import pytest
import tiny_litertlm

import local_inference
from local_inference import EmptyPromptError, EngineClosedError, InvalidArgumentError, PromptTooLongError
from local_inference.testing import MemoryPrefixStore, Output, ScriptedEngine

PROMPT = "Here are the numbers from one to a thousand: one, two, three, four,"
TEXT = " five, six, seven, eight, nine, ten, eleven, twelve, thirteen, fourteen, fifteen," * 3
CONTEXT = 256


@pytest.fixture(params=["scripted", "real", "litert"])
def open_engine(request, tmp_path):
    """Opens an engine whose first reply, if `slow`, does not end by itself before the test can cancel it."""
    opened = []

    def open_engine(slow=False, store=None):
        if request.param == "scripted":
            script = [Output(TEXT, pause_after=1)] * slow + [TEXT] * 3
            opened.append(ScriptedEngine(script, context_tokens=CONTEXT, prefix_store=store))
        elif request.param == "litert":
            scripts = [[last, *(f" {word}" for word in TEXT.split())] for last in sorted(set(PROMPT))]
            path = tiny_litertlm.write(tmp_path / f"{len(opened)}.litertlm", *scripts, context=2**16)
            opened.append(local_inference.open_engine(path, context_tokens=None if slow else CONTEXT, threads=1))
        else:
            from local_inference import Engine

            path = request.getfixturevalue("model_path")
            opened.append(Engine(path, context_tokens=CONTEXT, threads=1, prefix_store=store or False))
        return opened[-1]

    yield open_engine
    for engine in opened:
        engine.close()


def test_pieces_join_to_the_result_sync_and_async_and_a_repeat_is_reused(open_engine):
    engine = open_engine()

    async def read():
        generation = engine.generate(PROMPT, max_tokens=5)
        return [piece async for piece in generation], await generation

    generation = engine.generate(PROMPT, max_tokens=5)
    pieces, first = list(generation), generation.result()
    assert ("".join(pieces), first.finish_reason, first.stats.new_tokens) == (first.text, "max_tokens", 5)
    assert (first.stats.prompt_tokens, first.stats.reused_tokens) == (len(engine.tokenize(PROMPT)), 0)
    again, second = asyncio.run(read())
    assert ("".join(again), second.stats.reused_tokens) == (first.text, first.stats.prompt_tokens - 1)


def test_a_stop_string_never_leaks(open_engine):
    generation = open_engine().generate(PROMPT, stop="x, sev", max_tokens=20)
    assert ("".join(generation), generation.result().finish_reason) == (" five, si", "stop_string")


def test_chunks_and_an_empty_budget(open_engine):
    engine = open_engine()
    assert len(list(engine.generate(PROMPT, max_tokens=6, chunk_tokens=3))) == 2
    result = engine.generate(PROMPT, max_tokens=0).result()
    assert (result.text, result.finish_reason) == ("", "max_tokens")


def test_a_full_context_ends_the_reply(open_engine):
    engine = open_engine()
    tokens = (engine.tokenize(PROMPT) * CONTEXT)[: CONTEXT - 3]
    assert engine.generate(tokens, max_tokens=None).result().finish_reason == "context_full"


@pytest.mark.parametrize("leave", [False, True])
def test_the_engine_is_usable_after_a_cancel(open_engine, leave):
    engine = open_engine(slow=True)
    generation = engine.generate(PROMPT, max_tokens=None)
    for _ in generation:
        if leave:
            break
        generation.cancel()
    assert generation.result().finish_reason == "cancelled"
    assert engine.generate(PROMPT, max_tokens=2).result().text.startswith(" five,")


def test_a_prefix_comes_back_from_the_store(open_engine):
    if not open_engine().info.capabilities.stored_prefixes:
        pytest.skip("This engine stores no prefix, and refuses a store.")
    store, prefix = MemoryPrefixStore(), PROMPT * 6
    with open_engine(store=store) as engine:
        assert engine.prepare_prefix(prefix).reused_tokens == 0
    assert open_engine(store=store).prepare_prefix(prefix).reused_from == "disk"
    store.states = dict.fromkeys(store.states, b"damaged")
    assert open_engine(store=store).prepare_prefix(prefix).reused_from == "nothing"


def test_typed_errors(open_engine):
    engine = open_engine()
    for prompt, error in [("", EmptyPromptError), (PROMPT * 50, PromptTooLongError), ("\ud800", InvalidArgumentError)]:
        with pytest.raises(error):
            engine.generate(prompt)
    engine.close()
    with pytest.raises(EngineClosedError):
        engine.generate(PROMPT)
