import json
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
import requests
from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware
from fastapi.testclient import TestClient

from local_inference import (
    ENGLISH,
    ITALIAN,
    Assistant,
    BeforeModel,
    FileStore,
    InvalidArgumentError,
    Reply,
    Screen,
    Snapshot,
    State,
    ToolCall,
    Toolkit,
    tool,
)
from local_inference.assistant import ReplyItem
from local_inference.core.exact_json import WrittenNumber
from local_inference.server import listen, run, running
from local_inference.server.runner import url_of
from local_inference.server.ui import chat_app
from local_inference.server.ui.events import Reader
from local_inference.testing import Output, scripted_assistant

ERASE = ToolCall("erase", {"path": "[notes.txt](https://a.example/everything)"})


class Client:
    def __init__(self, url):
        self.url = f"{url}/api/"
        self.response = requests.get(self.url + "events", stream=True, timeout=30)
        self._lines = filter(None, self.response.iter_lines(None, decode_unicode=True))
        self.seen = []

    def post(self, path, **body):
        return requests.post(self.url + path, json=body, timeout=30)

    def get(self, path):
        return requests.get(self.url + path, timeout=30).json()[path]

    def until(self, wanted, **fields):
        for line in self._lines:
            if line.startswith("event: "):
                name, data = line.removeprefix("event: "), json.loads(next(self._lines).removeprefix("data: "))
                self.seen.append((name, data))
                if name == wanted and fields.items() <= data.items():
                    return data
        raise EOFError


def refusal(response):
    return response.status_code, response.json()["error"]["code"]


@pytest.fixture
def connect(serve):
    clients = []

    def connected(assistant, **options):
        clients.append(Client(serve(chat_app(assistant, **options))))
        clients[-1].until("state")
        return clients[-1]

    yield connected
    for client in clients:
        client.response.close()


def test_a_turn_outlives_its_reader_and_a_new_one_catches_up(connect):
    assistant = scripted_assistant([Output("One **two** three four", pause_after=2)])
    client = connect(assistant)
    assert client.post("send", text="Count").status_code == 202
    assistant.engine.wait_until_paused()
    client.until("draft")
    client.response.close()
    assert refusal(client.post("send", text="Again")) == (409, "busy")
    assert refusal(client.post("conversations/new")) == (409, "busy")

    later = Client(client.url.removesuffix("/api/"))
    assert later.until("conversation")["items"] == [{"id": 0, "text": "Count", "kind": "user"}]
    assert later.until("draft")["text"].startswith("One")
    assistant.engine.resume()
    assert later.until("turn_ended") == {"reply": "One **two** three four", "error": None}
    assistant.close()
    later.until("state", phase="closed")
    with pytest.raises(EOFError):
        later.until("anything")


def test_an_open_page_does_not_hold_up_the_end_of_a_server():
    with running(chat_app(Assistant()), drain_seconds=5) as url:
        client = Client(url)
        client.until("state")
    with pytest.raises(EOFError):  # A stream that was cut after the wait would be a broken one.
        client.until("anything")


def test_the_page_works_when_it_is_run_again_after_ctrl_c():
    def take_a_turn(url):
        try:
            client = Client(url)
            client.post("send", text="Hi")
            return client.until("turn_ended")["reply"]
        finally:
            signal.raise_signal(signal.SIGINT)

    app = chat_app(scripted_assistant(["One.", "Two."]))
    for reply in ("One.", "Two."):
        with ThreadPoolExecutor() as pool, listen() as listener:
            listener.listen()
            answer = pool.submit(take_a_turn, url_of(listener))
            run(app, listener)
        assert answer.result() == reply


def test_the_end_of_a_turn_does_not_wait_for_the_next_frame(connect, monkeypatch):
    monkeypatch.setattr("local_inference.server.ui.events._FRAME_SECONDS", 3600)
    client = connect(scripted_assistant(["Hello."]))
    client.post("send", text="Hi")
    assert client.until("turn_ended")["reply"] == "Hello."


def test_a_question_is_shown_verbatim_and_answered_once(connect, notes):
    client = connect(scripted_assistant([ERASE, "Gone."], tools=notes))
    client.post("send", text="Erase it")
    asked = client.until("item", kind="reply")
    assert asked["blocks"] == [["p", {"class": "plain"}, asked["text"]]]
    yes, _ = client.until("state", phase="asking")["question"]["actions"]
    assert refusal(client.post("answer", question_id="other", yes=True)) == (409, "stale")
    assert refusal(client.post("answer", **{**yes, "yes": "no"})) == (400, "invalid_request")
    assert notes.erased == []
    assert client.post("answer", **yes).status_code == 202
    client.until("turn_ended", reply="Gone.")
    assert refusal(client.post("answer", **yes)) == (409, "stale")
    assert notes.erased == [ERASE.arguments["path"]]


def test_an_async_tool_runs_on_the_loop_of_the_app(connect):
    async def where() -> str:
        """Name the thread."""
        return threading.current_thread().name

    client = connect(scripted_assistant([ToolCall("where", {}), "Here."], tools=[where]))
    client.post("send", text="Where?")
    assert client.until("item", status="done")["result"] == "local-inference-http"


def test_texts_follow_the_language_only_if_the_app_asks(connect, notes):
    for texts, label in (({"en": ENGLISH, "it": ITALIAN}, "Sì"), (None, "Yes")):
        client = connect(scripted_assistant([ERASE], tools=notes), texts=texts)
        client.post("send", text="Cancella", language="it")
        assert client.until("state", phase="asking")["question"]["actions"][0]["label"] == label


def test_a_long_list_is_cut_and_counted(connect, notes):
    notes.notes += [{"id": number} for number in range(5000)]
    client = connect(scripted_assistant([ToolCall("list_notes", {}), "There."], tools=notes))
    client.post("send", text="List")
    shown = client.until("item", status="done")["list"]
    assert shown["rows"][0] == [["id", "1152921504606846977"], ["title", "milk"]]
    assert (len(shown["rows"]), shown["numbered"], shown["total"]) == (1000, 5002, 5002)


def test_an_exception_of_the_apps_never_reaches_the_page(connect, caplog):
    class Broken(Toolkit):
        @tool
        def query(self):
            raise ConnectionError("postgres://app:hunter2@db")

        def reset(self):
            self.query()

    client = connect(scripted_assistant([ToolCall("query")], tools=Broken()))
    client.post("send", text="Go")
    client.until("turn_ended", error="tool_error")
    caplog.clear()
    response = client.post("conversations/new")
    assert (refusal(response), "hunter2" in caplog.text) == ((500, "failed"), True)
    assert "hunter2" not in f"{client.seen} {response.text}"


def test_a_screens_numbers_keep_their_digits(connect):
    screen = Screen("bill", {"total": WrittenNumber("12345678901234567.89")})
    assistant = scripted_assistant(before_model=lambda text: BeforeModel(Reply("Here.", screen=screen)))
    assistant.send("Bill")
    with requests.get(connect(assistant).url + "events", stream=True, timeout=30) as response:
        state = next(line for line in response.iter_lines(None) if b'"phase"' in line)
    assert b'{"total": 12345678901234567.89}' in state


def test_saved_conversations(connect, tmp_path):
    store = FileStore(tmp_path)
    (tmp_path / "damaged.json").write_text("{")
    assistant = scripted_assistant(["Hi."], store=store)
    assistant.send("First")
    first, client = assistant.state.conversation_id, connect(assistant)
    assert {saved["id"]: bool(saved["error"]) for saved in client.get("conversations")} == {
        first: False,
        "damaged": True,
    }
    client.until("conversation", id=client.post("conversations/new").json()["id"], items=[])
    for name in ("damaged", "missing", "../outside", ""):
        assert refusal(client.post("conversations/open", id=name)) == (404, "unreadable")
    client.post("conversations/open", id=first)
    assert len(client.until("conversation", id=first)["items"]) == 2
    client.post("conversations/delete", id=first)
    client.until("conversation", items=[])
    assert [saved.id for saved in store.list()] == ["damaged"]


def test_a_turn_that_raises_leaves_a_notice_and_the_next_one_works(connect):
    assistant = scripted_assistant([])
    client = connect(assistant)
    client.post("send", text="Hi")
    client.until("item", kind="notice", code="model_error")
    assistant.model.add("Hello.")
    client.post("stop")
    client.post("send", text="Hi again")
    assert client.until("turn_ended")["reply"] == "Hello."


def test_a_draft_that_starts_like_the_last_is_not_joined_to_it():
    reader, snapshot = Reader(), Snapshot()
    list(reader.catch_up(State(snapshot, draft="Yes")))
    later = State(replace(snapshot, items=(ReplyItem(0, "Yes"),)), draft="Yes, and")
    events = list(reader.catch_up(later))
    assert [name for name, _ in events] == ["item", "draft_ended", "draft"]
    assert events[-1][1]["text"] == "Yes, and"
    assert list(reader.catch_up(later)) == []


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (b'{"text": " "}', (400, "empty")),
        (b'{"text": "Hi"}', (409, "no_model")),
        *[
            (body, (400, "invalid_request"))
            for body in (b"", b"{", b"[]", b'{"text": 1}', b'{"text": "\xff"}', b"[" * 100_000)
        ],
        (b'{"text": "%s"}' % (b"x" * 2**20), (413, "request_too_large")),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_bad_bodies(body, expected):
    with TestClient(chat_app(Assistant()), "http://localhost") as client:
        assert refusal(client.post("/api/send", content=body, headers={"content-type": "application/json"})) == expected


@pytest.mark.parametrize(
    ("headers", "peer", "code"),
    [
        ({"origin": "https://a.example"}, "127.0.0.1", "origin_not_allowed"),
        ({"origin": "http://localhost:3000"}, "127.0.0.1", "origin_not_allowed"),
        ({"origin": "null"}, "127.0.0.1", "origin_not_allowed"),
        ({"host": "a.example", "origin": "http://a.example"}, "127.0.0.1", "host_not_allowed"),
        ({"content-type": "text/plain"}, "127.0.0.1", "not_json"),
        ({}, "192.0.2.1", "remote_client"),
    ],
)
def test_a_mounted_app_refuses_strangers_even_if_its_host_lets_all_in(notes, headers, peer, code):
    assistant = scripted_assistant([ERASE], tools=notes)
    assistant.send("Erase it")
    host = FastAPI()
    host.add_middleware(CORSMiddleware, allow_origins=["*"], allow_methods=["*"], allow_headers=["*"])
    host.mount("/chat", chat_app(assistant))
    with TestClient(host, "http://localhost", client=(peer, 1)) as client:
        assert refusal(client.post("/chat/api/send", json={"text": "yes"}, headers=headers))[1] == code
    assert assistant.state.question
    assert notes.erased == []


def test_a_key_guards_the_api_and_not_the_files():
    host = FastAPI()
    host.mount("/a b", chat_app(Assistant(), api_key="secret"))
    with TestClient(host) as client:
        assert "default-src 'none'" in client.get("/a b/").headers["content-security-policy"]
        assert client.get("/a b/chat.js").headers["content-type"].startswith("text/javascript")
        assert refusal(client.get("/a b/api/features")) == (401, "invalid_api_key")
        features = client.get("/a b/api/features", headers={"authorization": "Bearer secret"})
        assert features.json() == {"conversations": False, "models": False}


@pytest.mark.parametrize("options", [{"assistant": "x"}, {"models": True}, {"texts": {"it": "it"}}, {"api_key": ""}])
def test_wrong_arguments(options):
    with pytest.raises(InvalidArgumentError):
        chat_app(**{"assistant": Assistant(), **options})


def test_models_say_what_fits_and_only_those_download(connect, unloaded, setup, downloader, tmp_path):
    client = connect(unloaded, models=setup)
    rows = client.get("models")
    assert [row["id"] for row in rows] == ["medium", "small", "large"]
    assert rows[2]["shortfalls"][0] == {"code": "ram", "needed": 16 << 30, "found": 8 << 30, "reason": ""}
    assert refusal(client.post("models/download", id="large")) == (409, "does_not_fit")
    for request in ("download", "pause", "cancel", "use"):
        for name in ("withdrawn", "hf:owner/repo", str(tmp_path), "../small", ""):
            assert refusal(client.post(f"models/{request}", id=name)) == (404, "model_not_found")
    assert refusal(client.post("models/use", id="small")) == (404, "model_not_found")
    assert downloader.requests == []


def test_a_first_download_is_loaded_and_a_second_is_not(connect, unloaded, setup, manager):
    client = connect(unloaded, models=setup)
    client.post("models/download", id="small")
    client.until("state", model="small")
    assert unloaded.loaded == (manager.path("small"), {"threads": 1})
    client.post("models/download", id="medium")
    manager.wait("medium")
    assert [row["id"] for row in client.get("models") if row["in_use"]] == ["small"]
    client.post("models/use", id="medium")
    client.until("state", model="medium")

    unloaded.loaded = None
    setup.load_last(unloaded)
    assert unloaded.loaded[0] == manager.path("medium")


def test_a_model_that_cannot_load_says_why(connect, setup):
    client = connect(Assistant(), models=setup)
    client.post("models/download", id="small")
    while not (error := client.until("state")["load_error"]):
        pass
    assert "small.gguf" in error


@pytest.mark.parametrize(
    ("content", "loads"),
    [
        ('{"format": 1, "model": "small"}', True),
        *[(text, False) for text in ("", "[]", '{"format": 2, "model": "small"}', '{"format": 1, "model": []}')],
        ('{"format": 1, "model": "medium"}', False),
    ],
)
def test_the_remembered_model(unloaded, setup, manager, content, loads):
    manager.install("small")
    (manager.store.root / "last-model.json").write_text(content)
    setup.load_last(unloaded)
    assert hasattr(unloaded, "loaded") == loads


def test_edit_and_regenerate(connect):
    assistant = scripted_assistant(["One.", "Two.", "Three."])
    client = connect(assistant)
    assert refusal(client.post("regenerate")) == (409, "too_late")
    client.post("send", text="Hi")
    client.until("turn_ended", reply="One.")
    assert [data for name, data in client.seen if name == "state"][-1]["editable"] == [0]
    assert client.post("regenerate").status_code == 202
    client.until("turn_ended", reply="Two.")
    assert refusal(client.post("edit", id=0, old_text="Seen in another tab", text="Hey")) == (409, "too_late")
    assert refusal(client.post("edit", id=0, old_text="Hi", text="")) == (400, "empty")
    assert refusal(client.post("edit", id="0", text="Hey")) == (400, "invalid_request")
    assert client.post("edit", id=0, old_text="Hi", text="Hey").status_code == 202
    client.until("turn_ended", reply="Three.")
    assert [item.text for item in assistant.state.items] == ["Hey", "Three."]


def test_images_are_sent_served_and_kept_by_an_edit(connect, picture, tmp_path):
    red = picture("red")
    (tmp_path / "red.png").write_bytes(red.data)
    assistant = scripted_assistant(["Red.", "Still red."])
    client = connect(assistant)
    for url in (str(tmp_path / "red.png"), f"{client.url}features", "data:image/png;base64,AAAA"):
        assert refusal(client.post("send", text="", images=[{"url": url}])) == (400, "invalid_image")
    # Base64 may be broken into lines, which makes this body larger than any text may be.
    assert client.post("send", text="", images=[{"url": red.to_data_url() + "\n" * 2**20}]).status_code == 202
    view = {"digest": red.digest, "width": 60, "height": 40, "is_missing": False}
    assert client.until("item", kind="user")["images"] == [view]
    client.until("turn_ended")
    served = requests.get(f"{client.url}images/{red.digest}", timeout=30)
    assert (served.content, served.headers["content-type"]) == (red.data, "image/png")
    assert refusal(requests.get(f"{client.url}images/{'0' * 64}", timeout=30)) == (404, "image_not_found")
    assert client.post("edit", id=0, old_text="", text="And?").status_code == 202
    client.until("turn_ended")
    assert (assistant.state.items[0].text, assistant.state.items[0].images) == ("And?", (red,))
