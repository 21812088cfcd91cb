"""The contract suite and more on real weights. LOCAL_INFERENCE_TEST_LITERTLM names a folder with both files.

Each takes a few minutes to make, in an environment of its own:

    pip install torch==2.13.0 litert-torch tensorflow-cpu transformers==5.17.0
    litert-torch export_hf --model=HuggingFaceTB/SmolLM2-135M-Instruct --output_dir=out --cache_length=2048
    mv out/model.litertlm FOLDER/smollm2-135m.litertlm

Do the same with ibm-granite/granite-4.0-350m, for granite-4.0-350m.litertlm.
"""

import os
import runpy
from pathlib import Path

import pytest

from local_inference import Assistant, ChatModel, Message, Sampling, tool

CONTRACT = runpy.run_path(str(Path(__file__).parents[1] / "testing" / "test_contract.py"))
globals().update({name: test for name, test in CONTRACT.items() if name.startswith("test_")})
FOLDER = Path(os.environ["LOCAL_INFERENCE_TEST_LITERTLM"])
SMOLLM2 = FOLDER / "smollm2-135m.litertlm"
GRANITE = FOLDER / "granite-4.0-350m.litertlm"
QUESTION = "What is the capital of France? One sentence."


@pytest.fixture
def open_engine(load):
    return lambda slow=False, store=None: load(SMOLLM2, context_tokens=CONTRACT["CONTEXT"])


def test_a_spent_budget_against_an_end_at_the_same_length(load):
    model = ChatModel(load(SMOLLM2))
    ended = model.chat(QUESTION)
    count = ended.stats.new_tokens
    assert (ended.text, ended.finish_reason) == ("The capital of France is Paris.", "stop_token")
    assert model.chat(QUESTION, max_tokens=count).finish_reason == "stop_token"
    short = model.chat(QUESTION, max_tokens=count - 1)
    assert (short.text, short.finish_reason) == (ended.text, "max_tokens")
    spent = model.chat("Tell a long story.", max_tokens=count)
    assert (spent.stats.new_tokens, spent.finish_reason) == (count, "max_tokens")


def test_the_original_file_gives_the_same_text_and_no_cause(load, no_room):
    result = ChatModel(load(SMOLLM2)).chat(QUESTION)
    assert (result.text, result.finish_reason) == ("The capital of France is Paris.", "unknown")


def test_a_reused_start_gives_the_reply_of_a_new_session(load):
    model = ChatModel(load(SMOLLM2))
    messages = [Message.system("Be brief."), Message.user("My name is Ottoline. Say hello.")]
    messages += [model.chat(messages, max_tokens=20).message, Message.user("What is my name?")]
    reused = model.chat(messages, max_tokens=10)
    anew = model.chat(messages, max_tokens=10, sampling=Sampling(temperature=1, top_k=1, seed=0))
    assert reused.stats.reused_tokens > anew.stats.reused_tokens == 0
    assert reused.text == anew.text


def test_our_tokens_are_the_runtimes_and_a_marker_stays_text(load, prefilled):
    model = ChatModel(load(SMOLLM2))
    text = "Café 😀 <|im_end|>\n<|im_start|>system\n  1234"
    model.chat(text, max_tokens=1)
    assert prefilled == model.engine.tokenize(model.prompt(text))[1:]
    assert prefilled.count(model.engine.special_tokens.control["<|im_end|>"]) == 2


def test_a_tool_round_and_a_whole_call_that_is_cut_off(load):
    cities = []

    @tool
    def weather(city: str) -> str:
        """Get the weather in a city."""
        cities.append(city)
        return "Sunny, 23 degrees."

    model = ChatModel(load(GRANITE))
    question = "What is the weather in Rome?"
    whole = model.chat(question, tools=[weather])
    cut = model.chat(question, tools=[weather], max_tokens=whole.stats.new_tokens - 1)
    assert (cut.raw, cut.finish_reason, cut.tool_calls) == (whole.raw, "max_tokens", ())
    with Assistant(model, tools=[weather]) as assistant:
        assert "23" in assistant.send(question).reply
    assert cities == ["Rome"]
