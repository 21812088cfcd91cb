"""A reply's cause is reported only where we ended it ourselves, and calls run only after a known end."""

import threading
from typing import Annotated

import litert_lm
import pytest
from pydantic import Field
from tiny_litertlm import END, EOS, START

from local_inference import Assistant, CallParseError, ChatModel, ExtractionError, InvalidArgumentError, tool

both_tokenizers = pytest.mark.parametrize("sentencepiece", [False, True], ids=["byte pairs", "sentencepiece"])
ENDLESS = ["\n", "a", "b", "a"]


@pytest.fixture
def pay():
    paid = []

    @tool
    def pay(amount: Annotated[int, Field(le=1000)]) -> str:
        """Pay an amount."""
        paid.append(amount)
        return "done"

    return pay, paid


def ending(generation):
    result = generation.result()
    return result.text, result.finish_reason, result.stop


@both_tokenizers
@pytest.mark.parametrize("end", [END, EOS])
def test_a_spent_budget_is_told_from_an_end_at_the_same_length(write, load, sentencepiece, end):
    engine = load(write(["\n", "a", "b", "c", end], ["!", "x", "y", "z", "w", "x"], sentencepiece=sentencepiece))
    assert engine.info.capabilities.known_ends
    ended = engine.generate("Go\n", max_tokens=4)
    spent = engine.generate("Go!", max_tokens=4)
    assert ending(ended) == ("abc", "stop_token", end)
    assert ending(spent) == ("xyzw", "max_tokens", None)
    assert ended.result().stats.new_tokens == spent.result().stats.new_tokens == 4
    assert ending(engine.generate("Go\n", max_tokens=3)) == ("abc", "max_tokens", None)


def test_a_stop_of_the_runtimes_own_is_unknown_at_any_length(write, load, runtime_budget):
    runtime_budget(3)
    assert ending(load(write(ENDLESS)).generate("Go\n", max_tokens=4)) == ("aba", "unknown", None)


@both_tokenizers
def test_without_a_working_copy_only_our_own_ends_have_a_cause(write, load, no_room, sentencepiece, caplog):
    engine = load(write(["\n", "Hello", " there", ".", END], ["!", "a", "b", "a"], sentencepiece=sentencepiece))
    assert not engine.info.capabilities.known_ends
    assert "working copy could not be made" in caplog.text
    assert ending(engine.generate("Go\n")) == ("Hello there.", "unknown", None)
    assert ending(engine.generate("Go!", max_tokens=3)) == ("aba", "max_tokens", None)
    assert ending(engine.generate("Go\n", stop="the")) == ("Hello ", "stop_string", "the")
    with pytest.raises(InvalidArgumentError, match="an end token in keep_special"):
        engine.generate("Go\n", keep_special=END)


def test_the_probe_finds_a_runtime_that_would_hide_the_end_token(write, load, monkeypatch):
    monkeypatch.setattr(litert_lm.Engine, "detokenize", lambda *_: "")
    engine = load(write())
    assert "does not show the end token" in engine.info.why_ends_are_unknown
    assert ending(engine.generate("Go\n")) == ("Hello there.", "unknown", None)


def test_an_end_token_that_the_model_spells_out_is_text(write, load):
    engine = load(write(["\n", "<|im_", "end|>", " is one", END]))
    assert ending(engine.generate("Go\n")) == (f"{END} is one", "stop_token", END)


def test_control_tokens_are_hidden_kept_or_made_to_end(write, load):
    engine = load(write(["\n", "a", START, "b", END, "c", EOS]))
    assert ending(engine.generate("Go\n")) == ("ab", "stop_token", END)
    assert ending(engine.generate("Go\n", keep_special=[START, END])) == (f"a{START}b{END}c", "stop_token", EOS)
    assert ending(engine.generate("Go\n", end_tokens=START)) == ("a", "stop_token", START)


def test_a_file_may_end_its_replies_with_plain_text(write, load):
    engine = load(write(["\n", "Yes.", "Us", "er:", "No", "\n"], stop_tokens=[{"token_str": "User:"}]))
    assert ending(engine.generate("Go\n")) == ("Yes.", "stop_token", "User:")


def test_the_very_end_of_the_files_context_is_reached_and_named(write, load):
    engine = load(write(ENDLESS, context=64))
    engine.generate("abc", max_tokens=1).result()
    result = engine.generate("abc" + "d" * 57 + "\n", max_tokens=None).result()
    assert (result.text, result.finish_reason, result.stats.new_tokens) == ("aba", "context_full", 3)


@pytest.mark.parametrize("max_tokens", [0, 1, 50])
def test_cancelling_wins_over_a_limit_and_an_end(write, load, monkeypatch, max_tokens):
    engine = load(write(["\n", END]))
    entered = threading.Event()
    cancelled = threading.Event()
    prefill = litert_lm.Session.run_prefill

    def held(session, texts):
        entered.set()
        cancelled.wait()
        prefill(session, texts)

    monkeypatch.setattr(litert_lm.Session, "run_prefill", held)
    generation = engine.generate("Go\n", max_tokens=max_tokens)
    entered.wait()
    generation.cancel()
    cancelled.set()
    assert ending(generation) == ("", "cancelled", None)


def test_a_cancel_that_comes_with_the_last_token_wins_too(write, load, monkeypatch):
    engine = load(write(ENDLESS))
    started = threading.Event()
    decode = litert_lm.Session.run_decode_async

    def cancelling_at_the_second(session):
        started.wait()
        for number, piece in enumerate(decode(session)):
            if number == 1:
                generation.cancel()
            yield piece

    monkeypatch.setattr(litert_lm.Session, "run_decode_async", cancelling_at_the_second)
    generation = engine.generate("Go\n", max_tokens=2)
    started.set()
    assert generation.result().finish_reason == "cancelled"


def test_a_tool_loop_runs_after_a_true_end(caller, pay):
    with Assistant(caller(), tools=[pay[0]], threads=1) as assistant:
        assert assistant.send("Pay 25.").reply == "Paid."
    assert pay[1] == [25]


def test_a_call_is_validated_though_no_grammar_held_it(caller, load, pay):
    result = ChatModel(load(caller("2500"))).chat("Pay 2500.", tools=[pay[0]])
    assert (result.tool_calls, result.error.misfits[0].path) == ((), "amount")


def test_a_required_call_is_begun_for_the_model(write, load, pay):
    model = ChatModel(load(write(["\n", "No.", END], ["y", '", "arguments": {"amount": 5}}\n</tool_call>', END])))
    assert model.chat("Pay 5.", tools=[pay[0]]).text == "No."
    (call,) = model.chat("Pay 5.", tools=[pay[0]], tool_choice="required").tool_calls
    assert (call.name, call.arguments) == ("pay", {"amount": 5})
    assert "Pay an amount" not in model.prompt("Pay 5.", tools=[pay[0]], tool_choice="none").text


def test_a_whole_call_and_then_our_cut_off_runs_nothing(caller, load, pay):
    engine = load(caller(after=[" ", "  ", " "]))
    result = ChatModel(engine).chat("Pay 25.", tools=[pay[0]], max_tokens=4)
    assert result.raw.endswith("</tool_call>")
    assert (result.finish_reason, result.cut_off, result.tool_calls) == ("max_tokens", True, ())
    with Assistant(engine, tools=[pay[0]], max_tokens=4) as assistant:
        assert assistant.send("Pay 25.").error.code == "cut_off"
    assert pay[1] == []


def test_a_whole_call_and_then_an_unknown_end_runs_nothing(caller, load, pay, runtime_budget):
    runtime_budget(4)
    engine = load(caller())
    result = ChatModel(engine).chat("Pay 25.", tools=[pay[0]])
    assert result.raw.endswith("</tool_call>")
    assert (result.finish_reason, result.tool_calls, type(result.error)) == ("unknown", (), CallParseError)
    with Assistant(engine, tools=[pay[0]]) as assistant:
        assert assistant.send("Pay 25.").error.code == "model_error"
    assert pay[1] == []


def test_tools_are_refused_where_no_end_can_be_known(caller, write, load, pay, no_room):
    why = "cut off cannot be told from a finished one.*working copy could not be made"
    with pytest.raises(InvalidArgumentError, match=why):
        Assistant(caller(), tools=[pay[0]], threads=1)
    with pytest.raises(InvalidArgumentError, match=why):
        ChatModel(load(caller())).chat("Pay 25.", tools=[pay[0]])
    with Assistant(write(), threads=1) as assistant:
        assert assistant.send("Hi").reply == "Hello there."


def test_an_answer_with_an_unknown_end_counts_only_if_it_closes_itself(write, load, no_room):
    assert ChatModel(load(write(["\n", "[12]", END]))).extract("12", {"type": "array"}, constrain=False) == [12]
    with pytest.raises(ExtractionError, match="may have been cut off inside its number"):
        ChatModel(load(write(["\n", "12", END]))).extract("12", {"type": "integer"}, constrain=False)
