import json
import os
import random
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from local_inference import (
    BeforeModel,
    FileStore,
    InvalidArgumentError,
    Reply,
    Screen,
    Snapshot,
    SnapshotError,
    ToolCall,
    ToolResult,
)
from local_inference.testing import Output, RecordingToolkit, scripted_assistant

SAMPLE = Path(__file__).parent / "samples" / "conversation-v1.json"
PAY = ToolCall("pay", {"euros": 5})
FUZZ_EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 150))


@pytest.fixture
def store(tmp_path):
    return FileStore(tmp_path / "le mie conversazioni è")


def reread(assistant):
    return Snapshot.parse(assistant.snapshot().to_json())


@pytest.mark.parametrize("encode", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"), str])
def test_version_1_opens_with_its_question(make, shop, encode):
    assistant = make("Cancelled.")
    assistant.restore(Snapshot.parse(encode(SAMPLE.read_text("utf-8"))))
    assert (assistant.state.phase, shop.resets) == ("asking", 1)
    assert (assistant.send("yes").reply, shop.done) == ("Cancelled.", [("cancel", "B")])


def test_a_resumed_conversation_gives_the_same_prompt(make, store):
    first = make(ToolCall("list_orders"), "Three.", "Bye.", store=store, context_line=True)
    first.send("List")
    second = make("Bye.", store=store, context_line=True)
    second.resume(store.list()[0].id)
    assert (second.snapshot(), store.list()[0].title) == (first.snapshot(), "List")
    first.send("Bye"), second.send("Bye")
    assert second.engine.prompts[0] == first.engine.prompts[-1]
    assert second.engine.prompts[0].startswith(second.engine.anticipated[0])


@pytest.mark.parametrize("decline", [False, True])
def test_an_offer_comes_back_or_is_declined(make, shop, decline):
    assistant = make(ToolCall("list_orders"), replies=lambda *_: Reply("Star?", offer=ToolCall("star", {"number": 1})))
    assistant.send("List")
    assistant.restore(reread(assistant), decline_pending=decline)
    assistant.confirm(True)
    assert shop.done == ([] if decline else [("star", "A")])


def test_a_question_can_be_restored_as_declined(make):
    assistant = make(PAY)
    assistant.send("Pay")
    assistant.restore(reread(assistant), decline_pending=True)
    assert (assistant.state.items[1].status, assistant.confirm(True).rejected) == ("declined", "no_question")


def test_an_old_snapshot_does_not_bring_back_a_spent_question(make, shop):
    assistant = make(PAY, "Paid.")
    assistant.send("Pay")
    old = reread(assistant)
    assistant.confirm(True)
    assistant.restore(old)
    assert (assistant.state.question, assistant.state.items[1].status, len(shop.done)) == (None, "unknown", 1)


def test_two_assistants_on_one_conversation_run_a_call_once_and_lose_nothing(make, shop, store):
    first, second = make(PAY, "Paid.", store=store), make(store=FileStore(store.folder))
    first.send("Pay")
    second.resume(first.state.conversation_id)
    first.confirm(True)
    assert (second.confirm(True).error.code, len(shop.done)) == ("already_run", 1)
    assert {store.load(saved.id)[0].items[-1].kind for saved in store.list()} == {"reply", "notice"}


def test_a_confirmed_call_is_on_disk_before_it_runs(make, shop, store):
    toolkit = RecordingToolkit(shop)
    assistant = make(PAY, "Paid.", tools=toolkit, store=store)
    question = assistant.send("Pay").question
    toolkit.hold()
    stream = assistant.stream(question.actions[0])
    toolkit.wait_until_held()
    other = make()
    other.restore(store.load(assistant.state.conversation_id)[0])
    toolkit.release()
    assert (other.state.items[1].status, other.state.phase, stream.result().ok) == ("unknown", "idle", True)


@pytest.mark.parametrize("broken", ["save", "claim"])
def test_a_call_that_cannot_be_recorded_does_not_run(make, shop, store, monkeypatch, broken):
    def full(*_):
        raise OSError(28, "No space left on device")

    assistant = make(PAY, store=store)
    assistant.send("Pay")
    monkeypatch.setattr(store, broken, full)
    outcome = assistant.confirm(True)
    assert (outcome.error.code, outcome.calls[0].status, shop.done) == ("not_saved", "skipped", [])


def test_a_reply_that_cannot_be_saved_is_still_given(make, tmp_path):
    (tmp_path / "file").touch()
    outcome = make("Hello.", store=FileStore(tmp_path / "file")).send("Hi")
    assert (outcome.reply, outcome.error.code) == ("Hello.", "not_saved")


def test_a_damaged_file_is_reported_and_never_overwritten(make, store):
    assistant = make("One.", "Two.", store=store)
    assistant.send("Hi")
    damaged = assistant.state.conversation_id
    path = store.folder / f"{damaged}.json"
    path.write_bytes(cut := path.read_bytes()[:50])
    with pytest.raises(SnapshotError, match=damaged):
        assistant.resume(damaged)
    assert assistant.send("Again").ok and assistant.state.items[-1].code == "moved"
    assert {saved.id: bool(saved.error) for saved in store.list()} == {
        damaged: True,
        assistant.state.conversation_id: False,
    }
    assert path.read_bytes() == cut


def test_a_new_conversation_has_its_own_file(make, store):
    assistant = make("One.", "Two.", store=store)
    assistant.send("First")
    second = assistant.new_conversation()
    assistant.send("Second")
    store.delete(second)
    assert [saved.title for saved in store.list()] == ["First"]


@pytest.mark.parametrize("name", ["../other", "", "a/b", "a\0", "missing", None])
def test_an_id_is_never_a_path(store, name):
    with pytest.raises(SnapshotError):
        store.load(name)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "Expecting value"),
        (b"{}", "lacks"),
        (b"[" * 100_000, "recursion"),
        (b"\xff\xfe\x00", "decode"),
        (None, "NoneType"),
        (SAMPLE.read_text("utf-8").replace('"version": 1', '"version": 2'), "version is 2"),
        (SAMPLE.read_text("utf-8").replace("List my", "\\ud800"), "surrogate"),
        (
            '"number": 3'.join(SAMPLE.read_text("utf-8").rsplit('"number": 2', 2)),
            "not about the call",
        ),
    ],
    ids=range(8),
)
def test_parse_names_the_cause(data, cause):
    assert cause in str(Snapshot.parse(data))


def places(value):
    for key, child in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(child, dict | list):
            yield from places(child)


ODD_VALUES = [
    None,
    True,
    -1,
    0,
    1,
    4,
    10**30,
    1.5,
    "",
    "x",
    "\0",
    "\ud800",
    "running",
    "host",
    "tool",
    "user",
    [],
    {},
    [[]],
]


@settings(
    max_examples=FUZZ_EXAMPLES, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
@given(random=st.randoms(use_true_random=True))
def test_a_mutated_snapshot_is_refused_or_can_be_carried_on(shop, random):
    fields = json.loads(SAMPLE.read_text("utf-8"))
    for _ in range(random.randint(1, 2)):
        parent, key = random.choice(list(places(fields)))
        if random.random() < 0.3:
            del parent[key]
        else:
            parent[key] = json.loads(json.dumps(random.choice(ODD_VALUES)))
    text = json.dumps(fields)
    snapshot = Snapshot.parse(text if random.random() < 0.9 else text[: random.randrange(len(text))])
    if not isinstance(snapshot, SnapshotError):
        with scripted_assistant(["Well."] * 2, tools=shop) as assistant:
            assistant.restore(snapshot)
            for message in (random.choice(["yes", "no", "Hi"]), "Hi"):
                assert assistant.send(message).rejected is None
            assert reread(assistant) == assistant.snapshot()


KILLED = """
import os, sys
from local_inference import FileStore, ToolCall, tool
from local_inference.testing import Output, scripted_assistant

store = FileStore(sys.argv[1])

@tool(side_effect="irreversible")
def pay(bill: int):
    os.write(1, f"ran {bill}\\n".encode())

def converse():
    assistant = scripted_assistant(tools=[pay], store=store, replies=lambda *_: "Paid.", history_exchanges=4)
    for saved in store.list():
        assistant.resume(saved.id)
    while True:
        if not assistant.state.question:
            bill = len(assistant.state.items)
            call = '{"name": "pay", "arguments": {"bill": %d}}' % bill
            assistant.model.add(Output(f"<tool_call>{call}</tool_call>"))
        assert assistant.send("yes" if assistant.state.question else "Pay").ok
        os.write(1, f"finished {len(assistant.state.items)}\\n".encode())

# Forking saves each run the imports.
with scripted_assistant([ToolCall("pay", {"bill": 0})], tools=[pay]) as warm:
    warm.send("Pay").ok and warm.snapshot().to_json()
for _ in sys.stdin:
    if not os.fork():
        os.write(1, f"pid {os.getpid()}\\n".encode())
        try:
            converse()
        finally:
            os._exit(1)
    os.write(1, f"ended {os.wait()[1]}\\n".encode())
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_kills_lose_no_finished_turn_and_run_no_call_twice(store):
    chance, ran = random.Random(0), []
    command = [sys.executable, "-c", KILLED, store.folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1) as parent:
        for _ in range(int(os.environ.get("KILLS", 25))):
            print(file=parent.stdin)
            finished = None
            for word, number in ((word, int(number)) for word, number in map(str.split, parent.stdout)):
                if word == "pid":
                    pid = number
                elif word == "ran":
                    ran.append(number)
                elif word == "finished":
                    if finished is None:
                        time.sleep(chance.uniform(0, 0.02))
                        os.kill(pid, signal.SIGKILL)
                    finished = number
                else:
                    assert number == signal.SIGKILL
                    break
            (saved,) = store.list()
            items = store.load(saved.id)[0].items
            assert len(items) >= finished
            statuses = {item.call.arguments["bill"]: item.status for item in items if item.kind == "call"}
            assert all(statuses[bill] in ("done", "running", "unknown") for bill in ran)
    assert ran and len(ran) == len(set(ran))
    assert len(list(store.folder.glob("*.partial"))) <= 1
    print(f"{len(ran)} calls ran, and {list(statuses.values()).count('unknown')} were left unknown.")


def test_closing_saves_the_records_that_still_wait(make, store):
    assistant = make(Output("A long answer", pause_after=1), store=store)
    turn = assistant.stream("Go")
    assistant.engine.wait_until_paused()
    assistant.record("paid by card")
    assistant.close()
    assert (turn.result().error.code, store.load(store.list()[0].id)[0].items[-1].text) == ("stopped", "paid by card")


@pytest.mark.parametrize("leave", ["close", "new_conversation"])
def test_a_save_that_failed_is_tried_again_before_the_conversation_is_left(make, store, leave):
    store.folder.touch()
    assistant = make("Hello.", store=store)
    assert assistant.send("Hi").error.code == "not_saved"
    store.folder.unlink()
    getattr(assistant, leave)()
    assert [saved.title for saved in store.list()] == ["Hi"]


@pytest.mark.parametrize(
    "spoil",
    [
        lambda assistant: assistant.run_tool("caf\udce9"),
        lambda assistant: assistant.run_tool("give", {"what": "code"}),
        lambda assistant: assistant.run_tool("give", {"what": "collection"}),
        lambda assistant: assistant.send("screen"),
        lambda assistant: assistant.send("number"),
    ],
)
def test_nothing_from_the_app_makes_a_conversation_impossible_to_save(make, store, spoil):
    def give(what: str):
        return ToolResult([], **{what: "caf\udce9"})

    def before_model(text):
        return BeforeModel(Reply("Here.", screen=Screen({"screen": "caf\udce9", "number": 7}.get(text, "fine"))))

    assistant = make(tools=[give], store=store, before_model=before_model)
    with suppress(InvalidArgumentError):
        spoil(assistant)
    assert assistant.send("Hi").ok
    assert store.load(assistant.state.conversation_id)[0] == assistant.snapshot()


def test_a_long_conversation_is_saved_whole_as_it_changes(make, store):
    assistant = make(PAY, "Paid.", store=store)

    def on_disk():
        return Snapshot.parse((store.folder / f"{assistant.state.conversation_id}.json").read_bytes())

    assistant.send("Pay")
    for number in range(70):
        assistant.record(f'"items":[] {number}')
        assert on_disk() == assistant.snapshot()
    assistant.confirm(True)
    assert (on_disk(), on_disk().items[1].status) == (assistant.snapshot(), "done")


def test_a_folder_that_cannot_be_used_is_a_typed_error(store):
    store.folder.touch()
    for use in (lambda: store.delete("a"), lambda: store.save(Snapshot()), lambda: store.claim("a")):
        with pytest.raises(SnapshotError, match="conversazioni"):
            use()
    with pytest.raises(InvalidArgumentError):
        FileStore(7)
