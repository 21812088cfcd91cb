import asyncio
import contextvars
import json
import signal
import sqlite3
import sys
import threading
from contextlib import closing

import numpy as np
import pytest

from local_inference import (
    FileStore,
    InvalidArgumentError,
    OutcomeUnknownError,
    TextDelta,
    ToolCall,
    ToolContext,
    ToolDefinitionError,
    ToolResult,
    tool,
)
from local_inference.assistant import ItemAdded, PhaseChanged, ToolStatus, TurnEnded
from local_inference.testing import Output, RecordingToolkit, Says, ScriptError

PRICE = ToolCall("price", {"product": "kettle"})
OTHER_PRICE = ToolCall("price", {"product": "lamp"})
RAW_CALL = '<tool_call>\n{"name": "price", "arguments": {"product": "kettle"}}\n</tool_call>'


@pytest.fixture
def database():
    with closing(sqlite3.connect(":memory:")) as connection:
        yield connection


def roles(assistant):
    return [message.role for exchange in assistant.snapshot().history for message in exchange.messages]


def test_the_model_answers_from_a_result(make, say):
    assistant = make(PRICE, "It costs 1250.")
    outcome = say(assistant, "How much?")
    assert (outcome.ok, outcome.reply, len(outcome.stats)) == (True, "It costs 1250.", 2)
    assert [(item.call, item.status) for item in outcome.calls] == [(PRICE, "done")]
    assert '{"product": "kettle", "euros": 1250}' in assistant.engine.prompts[1]
    assert [item.kind for item in assistant.state.items] == ["user", "call", "reply"]


def test_a_stream_gives_text_and_events_in_order(make):
    stream = make(Says("Let me look.", [PRICE]), "It costs 1250 euros.").stream("How much?")
    events = list(stream)
    texts = [event.text for event in events if isinstance(event, TextDelta)]
    assert len(texts) > 3 and "".join(texts) == "Let me look.It costs 1250 euros."
    assert [event.phase for event in events if isinstance(event, PhaseChanged)] == [
        "writing",
        "running",
        "writing",
        "idle",
    ]
    assert [event.item.kind for event in events if isinstance(event, ItemAdded)] == ["user", "reply", "call", "reply"]
    assert events[-1] == TurnEnded(stream.result())
    assert stream.result().reply == "It costs 1250 euros."


def test_a_call_that_has_just_run_does_not_run_again(make):
    assistant = make(PRICE, PRICE, "1250.", PRICE, OTHER_PRICE, PRICE, "Both.", [PRICE, PRICE], "Twice.")
    outcome = assistant.send("Go")
    assert [(item.status, item.code) for item in outcome.calls] == [("done", None), ("skipped", "repeated")]
    assert outcome.reply == "1250."
    assert roles(assistant) == ["user", "assistant", "tool", "assistant"]
    assert [item.status for item in assistant.send("After another call").calls] == ["done"] * 3
    assert [item.status for item in assistant.send("Side by side").calls] == ["done"] * 2


def test_a_side_effect_runs_twice_only_if_one_reply_says_so(make):
    ran = []
    add = tool(lambda text: ran.append(text), name="add", side_effect="reversible")
    milk, eggs = (ToolCall("add", {"text": text}) for text in ("milk", "eggs"))
    assistant = make([milk, milk], milk, "Added.", milk, [milk, eggs], milk, "Added.", milk, "Again.", tools=[add])
    assert assistant.send("Milk twice").reply == 'Added.\n\nI ran add(text="milk") 2 times, and no more.'
    assert ran == ["milk", "milk"]
    outcome = assistant.send("Milk and eggs")
    assert [item.status for item in outcome.calls] == ["done", "skipped", "done", "skipped"]
    assert outcome.reply == 'Added.\n\nI ran add(text="milk") only once.'
    assert "(add ran 1 time(s).)" in assistant.engine.prompts[-1]
    assert (assistant.send("Milk again").reply, ran[2:]) == ("Again.", ["milk", "eggs", "milk"])
    assert "only once" not in assistant.engine.prompts[-1]


def test_a_call_past_the_last_round_is_reported_and_then_the_grammar_allows_none(make):
    too_many = PRICE, OTHER_PRICE, PRICE
    assistant = make(PRICE, OTHER_PRICE, "Enough.", *too_many, "All done.", *too_many, OTHER_PRICE, max_rounds=2)
    assert assistant.send("Go").reply == "Enough."
    outcome = assistant.send("More")
    assert [item.code for item in outcome.calls] == [None, None, "max_rounds"]
    assert outcome.reply.startswith('All done.\n\nI did not run price(product="kettle")')
    with pytest.raises(ScriptError):
        assistant.send("Again")
    assert assistant.state.phase == "idle"


@pytest.mark.parametrize("reason", ["max_tokens", "context_full"])
@pytest.mark.parametrize("text", ["<think>Let me", RAW_CALL[:45], "One moment. " + RAW_CALL[:45], RAW_CALL])
def test_a_cut_off_reply_runs_nothing_and_is_rolled_back(make, text, reason):
    assistant = make(Output(text, reason), "Hello.", thinking=text.startswith("<think>"))
    outcome = assistant.send("forgotten")
    assert (outcome.error.code, outcome.calls, roles(assistant)) == ("cut_off", (), [])
    assert assistant.send("Hi").reply == "Hello."
    assert "forgotten" not in assistant.engine.prompts[1]


def test_tools_of_earlier_rounds_stay_on_record(make):
    assistant = make(PRICE, Output(RAW_CALL, "max_tokens"))
    outcome = assistant.send("How much?")
    assert (outcome.error.code, [item.status for item in outcome.calls]) == ("cut_off", ["done"])
    assert roles(assistant) == ["user", "assistant", "tool", "assistant"]


def test_an_answer_that_is_cut_off_is_kept_so_that_it_can_go_on(make):
    assistant = make(Output("Once upon a", "max_tokens"))
    outcome = assistant.send("A story")
    assert (outcome.reply, outcome.error.code, roles(assistant)) == ("Once upon a", "cut_off", ["user", "assistant"])
    assert assistant.state.items[1].cut_off


@pytest.mark.parametrize("output", [Output("Half a sent", "error"), Output("<tool_call>\n{oops</tool_call>")])
def test_a_failed_generation_does_not_raise(make, say, output):
    assistant = make(output, "Fine.")
    outcome = say(assistant, "Hi")
    assert (outcome.error.code, outcome.reply, roles(assistant)) == ("model_error", outcome.error.message, [])
    assert (assistant.state.draft, say(assistant, "Hi").reply) == ("", "Fine.")


def test_a_second_turn_is_rejected_until_the_first_is_stopped(make):
    assistant = make(Output("A long answer here", pause_after=1), "Next.")
    first = assistant.stream("One")
    assistant.engine.wait_until_paused()
    assert assistant.send("Two").rejected == "busy"
    assistant.stop()
    assert assistant.send("Three").reply == "Next."
    assert (first.result().error.code, first.result().reply) == ("stopped", "A long ")


def test_leaving_a_stream_stops_the_turn_and_the_next_starts_at_once(make):
    assistant = make(Output("A long answer here", pause_after=1), "Next.")
    for event in assistant.stream("One"):
        if isinstance(event, TextDelta):
            break
    assert assistant.send("Two").reply == "Next."


def test_a_stopped_tool_finishes_and_is_recorded_and_the_next_does_not_start(make, shop):
    toolkit = RecordingToolkit(shop)
    assistant = make([PRICE, ToolCall("list_orders")], tools=toolkit)
    toolkit.hold()
    stream = assistant.stream("Go")
    toolkit.wait_until_held()
    assert not toolkit.contexts[0].cancelled
    assistant.stop()
    assert toolkit.contexts[0].cancelled
    toolkit.release()
    outcome = stream.result()
    assert (outcome.error.code, [item.status for item in outcome.calls]) == ("stopped", ["done", "skipped"])
    assert toolkit.calls == [PRICE]


@pytest.mark.skipif(sys.platform == "win32", reason="needs pthread_kill")
def test_ctrl_c_waits_for_the_tool_and_records_it(make):
    def slow(context: ToolContext):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        while not context.cancelled:
            threading.Event().wait(0.005)
        return "finished"

    def late(context: ToolContext):
        labelled.wait()
        return slow(context)

    labelled = threading.Event()
    assistant = make(ToolCall("late"), "Next.", tools=[late], status_delay=0)
    assistant.subscribe(
        lambda event, state: isinstance(event, ToolStatus) and threading.Timer(0.05, labelled.set).start()
    )
    with pytest.raises(KeyboardInterrupt):
        assistant.send("Go")
    assert assistant.state.items[1].result == "finished"
    assert assistant.send("And?").reply == "Next."


def test_a_timeout_is_an_unknown_outcome_and_ends_the_turn(make, shop, say):
    toolkit = RecordingToolkit(shop)
    assistant = make(PRICE, ToolCall("list_orders"), "Three.", tools=toolkit, tool_timeout=0.02)
    toolkit.hold()
    outcome = say(assistant, "Go")
    toolkit.wait_until_held()
    assert (outcome.error.code, outcome.calls[0].status, toolkit.contexts[0].cancelled) == ("timeout", "unknown", True)
    toolkit.release()
    assistant.configure(tool_timeout=60)
    assert say(assistant, "List").reply == "Three."
    assert [call.name for call in toolkit.calls] == ["price", "list_orders"]


def test_a_tool_may_have_its_own_timeout_or_report_an_unknown_outcome(make, say):
    @tool(timeout=0.01)
    async def slow():
        await asyncio.sleep(60)

    def unsure():
        raise OutcomeUnknownError("The line dropped.")

    assistant = make(ToolCall("slow"), ToolCall("unsure"), tools=[slow, unsure])
    assert [say(assistant, "Go").calls[0].status for _ in range(2)] == ["unknown", "unknown"]


def test_only_a_slow_tool_gets_a_status_label(make):
    labelled = threading.Event()

    @tool(status="Looking…")
    def slow():
        labelled.wait()

    assistant = make(ToolCall("slow"), "Done.", ToolCall("slow"), "Done.", tools=[slow], status_delay=0.01)
    labels = []
    assistant.subscribe(
        lambda event, state: isinstance(event, ToolStatus) and (labels.append(state.status), labelled.set())
    )
    assistant.send("Go")
    assistant.configure(status_delay=60)
    assistant.send("Go")
    assert (labels, assistant.state.status) == (["Looking…"], None)


@pytest.mark.parametrize("error", [ValueError("no such city"), SystemExit("no such city")])
@pytest.mark.parametrize("is_async", [False, True])
def test_a_tool_that_raises_fails_the_turn_or_is_told_to_the_model(make, say, caplog, error, is_async):
    def plain():
        raise error

    async def awaited():
        raise error

    broken = tool(awaited if is_async else plain, name="broken")
    assistant = make(ToolCall("broken"), ToolCall("broken"), "Sorry.", tools=[broken])
    outcome = say(assistant, "Go")
    assert (outcome.error.code, outcome.error.cause, outcome.calls[0].status) == ("tool_error", error, "error")
    assistant.configure(on_tool_error="tell", keep_conversation=False)
    caplog.clear()
    assert say(assistant, "Go").reply == "Sorry."
    assert "no such city" in assistant.engine.prompts[-1] and "no such city" in caplog.text


def test_async_tools_run_on_the_loop_that_awaits_the_turn(make):
    async def where():
        return id(asyncio.get_running_loop())

    assistant = make(*[ToolCall("where"), "Done."] * 3, tools=[where])

    async def main():
        here = str(id(asyncio.get_running_loop()))
        assert (await assistant.asend("Go")).calls[0].result == here
        # A notebook blocks its own loop like this.
        assert assistant.send("Go").calls[0].result != here
        assert assistant.stream("Go").result().calls[0].result != here

    asyncio.run(main())


def test_cancelling_the_awaiting_task_stops_the_turn(make):
    assistant = make(Output("A long answer", pause_after=0), "Next.")

    async def main():
        task = asyncio.create_task(assistant.asend("One"))
        await asyncio.to_thread(assistant.engine.wait_until_paused)
        task.cancel()
        await asyncio.wait([task])
        return await assistant.asend("Two")

    assert asyncio.run(main()).reply == "Next."


def test_tools_see_the_callers_context_variables(make, say):
    user = contextvars.ContextVar("user")
    assistant = make(ToolCall("who"), "Done.", tools=[tool(lambda: user.get(), name="who")])
    user.set("ada")
    assert say(assistant, "Go").calls[0].result == "ada"


def test_without_a_timeout_a_tool_runs_in_the_callers_thread(make, database):
    query = tool(lambda: database.execute("select 42").fetchone()[0], name="query")
    assert make(ToolCall("query"), "Done.", tools=[query], tool_timeout=None).send("Go").calls[0].result == "42"


def test_a_tool_may_use_the_same_model_but_not_start_a_turn(make):
    def nested():
        return assistant.model.chat("Inner").text, assistant.send("Inner").rejected

    assistant = make(ToolCall("nested"), "inner reply", "Done.", tools=[nested])
    assert assistant.send("Go").calls[0].result == '["inner reply", "busy"]'


@pytest.mark.parametrize(
    ("arguments", "result"),
    [
        ('{"product": "tea", "count": "2"}', '{"product": "tea", "euros": 2500}'),
        ('{"product": "tea", "colour": "red"}', "missing_data"),
        ('{"count": 2}', "missing_data"),
    ],
)
def test_arguments_are_coerced_or_never_reach_the_function(make, shop, arguments, result):
    toolkit = RecordingToolkit(shop)
    call = Output(f'<tool_call>\n{{"name": "price", "arguments": {arguments}}}\n</tool_call>')
    assistant = make(call, "Well.", tools=toolkit)
    (item,) = assistant.send("Go").calls
    assert (item.code or item.result, len(toolkit.calls)) == (result, result != "missing_data")
    assert item.result in assistant.engine.prompts[1]


CYCLE = []
CYCLE.append(CYCLE)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (None, "Done."),
        (0, "0"),
        ([], "[]"),
        ({"x": float("nan")}, '{"x": "NaN"}'),
        ("caf\udce9", "caf\\udce9"),
        (["caf\udce9"], json.dumps(["caf\\udce9"])),
        (b"\xff", json.dumps("b'\\xff'")),
        (CYCLE, '"[[...]]"'),
        ({"mean": np.float64(0.1) * 3, "ok": np.True_}, '{"mean": 0.30000000000000004, "ok": true}'),
        (np.ones(1001, np.int8), json.dumps([1] * 1001)),
        (ToolResult.error("closed", "Come back later."), "Error (closed): Come back later."),
    ],
    ids=range(11),
)
def test_any_result_becomes_text(make, value, text):
    assistant = make(ToolCall("get"), "Done.", tools=[tool(lambda: value, name="get")])
    assert assistant.send("Go").calls[0].result == text
    assert assistant.snapshot().parse(assistant.snapshot().to_json()) == assistant.snapshot()


def test_messages_that_cannot_be_sent(make):
    assistant = make()
    assert (assistant.send(" \n").rejected, assistant.confirm(True).rejected) == ("empty", "no_question")
    assert assistant.send("x" * 2**20).error.code == "too_long"
    with pytest.raises(InvalidArgumentError, match="must be a str"):
        assistant.send(None)
    assistant.close()
    assert assistant.send("Hi").rejected == "closed"


def test_a_tool_may_close_its_assistant(make):
    assistant = make(ToolCall("leave"), tools=[tool(lambda: assistant.close(), name="leave")])
    states = assistant.states()
    assert assistant.send("Bye").calls[0].status == "done"
    assert states.result().phase == "closed"


@pytest.mark.parametrize("policy", ["fail", "tell"])
@pytest.mark.parametrize("kind", ["sqlite", "local", "wrapped"])
def test_an_object_of_another_thread_fails_the_turn_and_names_the_fix(make, say, caplog, database, policy, kind):
    local = threading.local()
    local.user = "ada"

    def query():
        try:
            return local.user if kind == "local" else database.execute("select 42")
        except sqlite3.Error as error:
            raise RuntimeError("The query failed.") if kind == "wrapped" else error  # noqa: B904

    error = say(make(ToolCall("query"), tools=[query], on_tool_error=policy), "Go").error
    assert (error.code, type(error.cause), bool(error.cause.__cause__)) == ("tool_error", ToolDefinitionError, True)
    assert all(word in str(error.cause) for word in ("query", "check_same_thread=False", "tool_timeout=None"))
    assert str(error.cause) in caplog.text


def test_the_developer_hears_of_a_thread_error_that_the_tool_caught(make, caplog, database):
    def query():
        try:
            return database.execute("select 42")
        except sqlite3.Error as error:
            return {"error": str(error)}

    assert make(ToolCall("query"), "Sorry.", tools=[query]).send("Go").ok
    assert "check_same_thread=False" in caplog.text


def test_a_hook_of_a_streamed_turn_names_the_fix_too(make, database):
    assistant = make(context_line=lambda: database.execute("select 'Hi'").fetchone()[0])
    assert "check_same_thread=False" in str(assistant.stream("Go").result().error.cause)


def test_streamed_turns_keep_one_thread_for_their_tools(make):
    threads = []
    where = tool(lambda: threads.append(threading.current_thread()), name="where")
    assistant = make(*[ToolCall("where"), "Done."] * 2, tools=[where], tool_timeout=None)
    assert assistant.stream("Go").result().ok and assistant.stream("Go").result().ok
    assert threads[0] is threads[1]


def test_an_unknown_outcome_keeps_its_cause_and_the_tools_thread(make):
    threads = []

    def unsure():
        threads.append(threading.current_thread())
        raise OutcomeUnknownError("The line dropped.")

    assistant = make(tools=[unsure])
    assert [str(assistant.run_tool("unsure").error.cause) for _ in range(2)] == ["The line dropped."] * 2
    assert threads[0] is threads[1]


def test_rows_are_read_where_the_tool_ran_and_keep_their_names(make, say):
    @tool(collection="rows")
    def rows():
        opened.append(database := sqlite3.connect(":memory:", check_same_thread=False))
        database.row_factory = sqlite3.Row
        return database.execute("select 1 as id, 'two' || char(10) || '2. lines' as text")

    opened = []
    assert say(make(ToolCall("rows"), "One.", tools=[rows]), "Go").calls[0].result == "1. id: 1, text: two 2. lines"
    opened[0].close()


def test_a_generator_is_run_as_the_tool(make):
    def broken():
        yield 1
        raise ValueError("Half way.")

    async def endless():
        yield 1

    def count():
        while True:
            yield 1

    assert str(make(tools=[broken]).run_tool("broken").error.cause) == "Half way."
    assert "more than 1,000,000" in str(make(tools=[count]).run_tool("count").error.cause)
    with pytest.raises(ToolDefinitionError, match="endless"):
        make(tools=[endless])


def test_a_round_with_a_question_in_it_is_not_repeated_either(make, shop):
    calls = [ToolCall("star", {"number": 1}), ToolCall("pay", {"euros": 5})]
    assistant = make(calls, calls, "Both done.")
    assistant.run_tool("list_orders")
    assistant.send("Star it and pay")
    assert [item.code for item in assistant.confirm(True).calls] == [None, "repeated", "repeated"]
    assert shop.done == [("star", "A"), ("pay", 5)]


def test_ctrl_c_after_the_answer_loses_nothing(make, tmp_path):
    def interrupt(_):
        raise KeyboardInterrupt

    assistant = make("Hello.", store=FileStore(tmp_path))
    assistant.engine.anticipate = interrupt
    with pytest.raises(KeyboardInterrupt):
        assistant.send("Hi")
    saved = assistant.store.load(assistant.state.conversation_id)[0]
    assert (saved, saved.items[-1].text, saved.work) == (assistant.snapshot(), "Hello.", None)


def test_a_tool_that_was_left_behind_does_not_hold_up_the_next(make, shop):
    def leave(event, state):
        if isinstance(event, ToolStatus):
            toolkit.wait_until_held()
            unsubscribe()
            raise KeyboardInterrupt

    toolkit = RecordingToolkit([shop.price])
    assistant = make(PRICE, tools=[toolkit, shop.list_orders], status_delay=0, tool_timeout=5)
    unsubscribe = assistant.subscribe(leave)
    toolkit.hold()
    with pytest.raises(KeyboardInterrupt):
        assistant.send("Go")
    outcome = assistant.run_tool("list_orders")
    toolkit.release()
    assert [item.status for item in (assistant.state.items[1], *outcome.calls)] == ["unknown", "done"]
