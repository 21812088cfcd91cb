"""Inputs that broke other tools of this kind, and that cross layers. The rest are with their own layer's tests."""

import importlib.util
from pathlib import Path

import numpy as np
import pytest

from local_inference import Assistant, ChatModel, Engine, Grammar, Sampling, TemplateError, tool

EXACT = {"threads": 1, "kv_cache_type": "f32", "flash_attention": False, "context_tokens": 1024, "prefix_store": False}
TURNS = "{% for m in messages %}<|im_start|>{{ m.content }}<|im_end|>{% endfor %}<|im_start|>"


@pytest.fixture
def write_model(tmp_path):
    """Writes one of the engine tests' tiny models, with a chat template in its header."""
    spec = importlib.util.spec_from_file_location("tiny_models", Path(__file__).parent / "engine" / "conftest.py")
    tiny = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(tiny)
    add_vocabulary = tiny.add_vocabulary

    def write(architecture="llama", template=TURNS):
        tiny.add_vocabulary = lambda writer: (add_vocabulary(writer), writer.add_chat_template(template))
        return tiny.write_model(tmp_path / "tiny.gguf", architecture)

    return write


@pytest.fixture(scope="module")
def real(model_path):
    with Engine(model_path, threads=1, context_tokens=1024, prefix_store=False, idle_prefill=False) as engine:
        yield engine


@pytest.mark.parametrize("end", ["</s>", "<|im_end|>"])
def test_any_end_token_ends_finished_json(write_model, end):
    with ChatModel(write_model(), **EXACT) as model:
        eager = Sampling(logit_bias={model.engine.special_tokens.control[end]: 100})
        # A number could go on, so only the end token can finish it.
        result = model.chat("Count.", schema={"type": "integer"}, sampling=eager)
    assert (result.finish_reason, result.value) == ("stop_token", int(result.text))
    assert len(result.text.lstrip("-")) == 1


def test_a_broken_template_in_the_gguf_can_be_overridden(write_model):
    path = write_model(template="{% broken")
    with pytest.raises(TemplateError, match="broken at line 1"):
        ChatModel(path, **EXACT)
    with ChatModel(path, template=f"{{% generation %}}{TURNS}{{% endgeneration %}}", **EXACT) as model:
        assert model.chat("Hi", max_tokens=1).prompt == "<|im_start|>Hi<|im_end|><|im_start|>"


def test_one_bos_when_the_template_writes_it_and_the_vocabulary_adds_it(write_model):
    with ChatModel(write_model(template="{{ bos_token }}" + TURNS), **EXACT) as model:
        prompt, control = model.prompt("Hi"), model.engine.special_tokens.control
        tokens = model.engine.tokenize(prompt)
        assert prompt.text.startswith("<s>")
        assert tokens[:2] == [control["<s>"], control["<|im_start|>"]]
        assert model.chat("Hi", max_tokens=1).stats.prompt_tokens == len(tokens)


def test_a_four_byte_emoji_over_three_tokens(real):
    assert len(real.tokenize("🦩", add_bos=False)) == 3
    generation = real.generate("x", grammar=Grammar.lark('start: "1🦩2"'))
    assert list(generation) == ["1", "🦩", "2"]
    assert len(generation.result().tokens) == 5


@pytest.mark.parametrize("second", ["SOMETHING ELSE ALTOGETHER", "the first request"])
def test_a_hybrid_models_second_request_matches_a_fresh_context(write_model, second):
    def reply(engine, prompt):
        result = engine.generate(prompt, max_tokens=12, logprobs=0).result()
        return result.tokens, [each.logprob for each in result.logprobs]

    path = write_model("qwen35")
    with Engine(path, **EXACT) as used, Engine(path, **EXACT) as fresh:
        reply(used, "the first request")
        (tokens, logprobs), (fresh_tokens, fresh_logprobs) = reply(used, second), reply(fresh, second)
    assert tokens == fresh_tokens
    np.testing.assert_allclose(logprobs, fresh_logprobs, atol=2e-2)


def test_a_budget_that_ends_inside_arguments_with_defaults_runs_nothing(write_model):
    ran = []

    @tool
    def wipe(folder: str = "/"):
        ran.append(folder)

    start = '<tool_call>\n{"name": "wipe", "arguments": {"folder": "'
    with ChatModel(write_model(), **EXACT | {"context_tokens": 2048}) as model:
        (opener,), (letter,) = (model.engine.tokenize(text)[-1:] for text in ("<tool_call>", "A"))
        bias = {opener: 100, letter: 90, model.engine.tokenize('1"')[-1]: 80}
        options = {"tools": [wipe], "max_tokens": 70, "sampling": Sampling(logit_bias=bias)}
        assert model.chat("Tidy up.", **options).raw.startswith(start)
        with Assistant(model, **options) as assistant:
            # The second turn gets as far as the first, so its prompt rendered.
            assert [assistant.send(text).error.code for text in ("Tidy up.", "Again.")] == ["cut_off"] * 2
    assert ran == []
