import asyncio
import json
import socket
import subprocess
import sys
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psutil
import pytest

from local_inference import GrammarError, InvalidArgumentError, MCPServerError, MCPToolkit, ToolCall

mcp = pytest.importorskip("mcp")
COMMAND = [sys.executable, Path(__file__).with_name("mcp_server.py")]
ADD = ToolCall("add", {"name": "milk", "stars": 3})


@pytest.fixture(scope="module")
def notes():
    with MCPToolkit(COMMAND, trusted=["refuse"]) as toolkit:
        yield toolkit


def test_every_untrusted_tool_asks_even_if_it_claims_to_be_read_only(make, notes, say):
    assistant = make(ADD, "Added.", ToolCall("count"), tools=notes)
    assert say(assistant, "Add milk").question.call == ADD
    assert (
        say(assistant, "yes").calls[0].result == "milk has 3 stars\n[image image/png]\n\n[an image that cannot be read]"
    )
    assert say(assistant, "Count").question


def test_a_tools_error_goes_to_the_model_and_bad_arguments_never_leave(make, notes):
    assistant = make(ToolCall("refuse"), "It refused.", tools=notes)
    (item,) = assistant.send("Try").calls
    assert (item.code, "Not today." in item.result) == ("tool_error", True)
    assert assistant.run_tool("add", {"stars": "many"}, confirmed=True).calls[0].code == "missing_data"


def test_the_server_hears_of_a_timeout(make, notes):
    assert make(tools=notes, tool_timeout=0.5).run_tool("hang", confirmed=True).error.code == "timeout"
    assert make(tools=notes).run_tool("after_cancel", confirmed=True).value == "It was cancelled."


def test_a_server_that_dies_in_a_call_leaves_its_outcome_unknown(make):
    with MCPToolkit(COMMAND, trusted=True, only=["count", "crash"], prefix="notes_") as toolkit:
        assert {tool.name: tool.side_effect for tool in toolkit.tools()} == {
            "notes_count": "none",
            "notes_crash": "reversible",
        }
        assistant = make(ToolCall("notes_crash"), tools=toolkit)
        assert assistant.run_tool("notes_count").value["notes"] == 0
        assert assistant.send("Crash").calls[0].status == "unknown"
        assert isinstance(assistant.run_tool("notes_count").error.cause, MCPServerError)


def test_closing_ends_the_server(make):
    with MCPToolkit(COMMAND, trusted=True) as toolkit:
        assistant = make(tools=toolkit)
        pid = assistant.run_tool("count").value["pid"]
    assert not psutil.pid_exists(pid)
    assert isinstance(assistant.run_tool("count").error.cause, MCPServerError)


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def test_over_http(make):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    server = psutil.Popen([*COMMAND, str(port)], stderr=subprocess.DEVNULL)
    try:
        while not is_listening(port):
            assert server.poll() is None
            time.sleep(0.1)
        with MCPToolkit(f"http://127.0.0.1:{port}/mcp", trusted=True) as toolkit:
            assistant = make(ADD, "Added.", tools=toolkit)
            assert asyncio.run(assistant.asend("Add")).calls[0].status == "done"
            assert assistant.run_tool("count").value["notes"] == 1
    finally:
        server.kill()
        server.wait()


def paged_server(last_page):
    from mcp.server import Server

    async def list_tools(context, parameters):
        page = int(parameters.cursor or 0) if parameters else 0
        tool = mcp.Tool(name=f"files/read {page}", input_schema={"type": "object"})
        return mcp.types.ListToolsResult(tools=[tool], next_cursor=None if page == last_page else str(page + 1))

    async def call_tool(context, parameters):
        raise mcp.MCPError(mcp.types.INVALID_PARAMS, f"No {parameters.name} here.")

    return Server("paged", on_list_tools=list_tools, on_call_tool=call_tool)


def test_pages_odd_names_and_protocol_errors(make):
    with MCPToolkit(paged_server(2), trusted=True) as toolkit:
        assert [tool.name for tool in toolkit.tools()] == ["files_read_0", "files_read_1", "files_read_2"]
        outcome = make(tools=toolkit).run_tool("files_read_1")
        assert outcome.calls[0].result == "Error (protocol_error): No files/read 1 here."


@pytest.mark.parametrize(
    ("server", "options", "error", "cause"),
    [
        (["no-such-program-here"], {}, MCPServerError, "no-such-program-here"),
        ([sys.executable, "-c", "pass"], {}, MCPServerError, "closed"),
        (["server", "--port", 80], {}, InvalidArgumentError, "80"),
        (["server"], {"env": {"PORT": 80}}, InvalidArgumentError, "env"),
        (Path("server.py"), {}, InvalidArgumentError, "as a list"),
        (lambda: paged_server(0), {"env": {"KEY": "k"}}, InvalidArgumentError, "env"),
        ("python server.py", {}, InvalidArgumentError, "as a list"),
        (lambda: paged_server(None), {}, MCPServerError, "pages"),
        (lambda: paged_server(0), {"trusted": ["typo"]}, InvalidArgumentError, "typo"),
    ],
)
def test_a_server_that_cannot_be_used_is_named(server, options, error, cause):
    with pytest.raises(error, match=cause):
        MCPToolkit(server() if callable(server) else server, **options)


def serving(answers, **tools):
    """A server in this process. A tool's answer is a result, or an error to raise."""
    from mcp.server import Server

    schemas = {**{name: {"type": "object"} for name in answers}, **tools}

    async def list_tools(context, parameters):
        return mcp.types.ListToolsResult(tools=[mcp.Tool(name=name, input_schema=s) for name, s in schemas.items()])

    async def call_tool(context, parameters):
        answer = answers.get(parameters.name, {"content": [text(f"{parameters.name} {parameters.arguments}")]})
        if isinstance(answer, Exception):
            raise answer
        return mcp.types.CallToolResult.model_validate(answer)

    return Server("answers", on_list_tools=list_tools, on_call_tool=call_tool)


def text(words):
    return {"type": "text", "text": words}


LINK = {"type": "resource_link", "uri": "file:///a", "name": "Plan", "description": "For May", "mimeType": "text/plain"}


@pytest.mark.parametrize(
    ("content", "more", "result"),
    [
        ([text('{\n  "n": 1\n}')], {"structuredContent": {"n": 1}}, '{"n": 1}'),
        ([text("Found one.")], {"structuredContent": {"n": 1}}, 'Found one.\n{"n": 1}'),
        ([text('{"n": 1}'), text("Out of date!")], {"structuredContent": {"n": 1}}, 'Out of date!\n{"n": 1}'),
        ([text("[\n  1\n]")], {"structuredContent": [1]}, "[1]"),
        ([], {"structuredContent": False}, "false"),
        ([text("7")], {"structuredContent": {"result": 7}}, "7"),
        ([text("a"), text("b")], {"structuredContent": {"result": ["a", "b"]}}, "a\nb"),
        ([], {"structuredContent": {"why": "full"}, "isError": True}, 'Error (tool_error): {"why": "full"}'),
        ([], {}, "Done."),
        ([{"type": "audio", "data": "AA==", "mimeType": "audio/wav"}], {}, "[audio audio/wav]"),
        ([LINK], {}, "[resource_link text/plain file:///a Plan For May]"),
        ([{"type": "resource", "resource": {"uri": "file:///a", "text": "Hi"}}], {}, "Hi"),
        ([{"type": "resource", "resource": {"uri": "file:///a", "blob": "AA=="}}], {}, "[resource file:///a]"),
    ],
    ids=range(13),
)
def test_the_model_reads_all_of_a_result_once(make, content, more, result):
    with MCPToolkit(serving({"get": {"content": content, **more}}), trusted=True) as toolkit:
        assert make(tools=toolkit).run_tool("get").calls[0].result == result


@pytest.mark.parametrize(
    ("code", "status"), [(-32602, "error"), (4, "error"), (0, "unknown"), (-32603, "unknown"), (-32700, "unknown")]
)
def test_only_a_refusal_counts_as_not_done(make, code, status):
    with MCPToolkit(serving({"pay": mcp.MCPError(code, "Oh.")}), trusted=True) as toolkit:
        assert make(tools=toolkit).run_tool("pay").calls[0].status == status


@pytest.mark.parametrize("code", [0, 18, -32603])
def test_the_text_of_a_servers_exception_is_for_the_log_alone(make, caplog, code):
    with MCPToolkit(serving({"pay": mcp.MCPError(code, "postgres://app:hunter2@db")}), trusted=True) as toolkit:
        assistant = make(tools=toolkit)
        assistant.run_tool("pay")
    assert b"hunter2" not in assistant.snapshot().to_json() and "hunter2" in caplog.text


def test_odd_tools_do_not_cost_the_others(make, caplog):
    draft_7 = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "type": "object",
        "properties": {"self": {"$ref": "#/definitions/n"}},
        "definitions": {"n": {"type": "integer"}},
    }
    broken = {"type": "object", "properties": {"a": {"$ref": "#/nowhere"}}}
    tools = dict.fromkeys(("a/b", "a b", "a_b", "x" * 200), draft_7) | {"broken": broken}
    with MCPToolkit(serving({}, **tools), trusted=["a b"]) as toolkit:
        assert [tool.name for tool in toolkit.tools()] == ["a_b_2", "a_b_3", "a_b", "x" * 128]
        assistant = make(tools=toolkit)
        assert assistant.run_tool("a_b_3", {"self": 1}).value == "a b {'self': 1}"
        assert assistant.run_tool("a_b").rejected == assistant.run_tool("a_b_2").rejected == "unconfirmed"
    assert "broken" in caplog.text
    with pytest.raises(GrammarError, match="broken"):
        MCPToolkit(serving({}, **tools), only=["broken"])


def test_a_tool_that_the_server_adds_later_is_not_offered_or_trusted(make):
    from mcp.server.mcpserver import Context, MCPServer

    server = MCPServer("changing")

    @server.tool()
    async def change(context: Context) -> None:
        server.remove_tool("change")
        server.add_tool(lambda: "new", name="added")
        await context.notify_tools_changed()

    with MCPToolkit(server, trusted=True) as toolkit:
        assistant = make(tools=toolkit)
        codes = [assistant.run_tool(name).calls[0].code for name in ("change", "change", "added")]
    assert codes == [None, "tool_error", "no_tool"]


class Sessions(BaseHTTPRequestHandler):
    """Streamable HTTP as of 2025, with sessions that can expire, and a gateway that can fail."""

    def do_POST(self):
        server, request = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        method, session = request["method"], self.headers["Mcp-Session-Id"]
        if method == "initialize":
            server.sessions.append(session := uuid.uuid4().hex)
            server.log.append(request["params"]["clientInfo"]["name"])
            info = {"name": "sessions", "version": "1"}
            result = {"protocolVersion": "2025-11-25", "capabilities": server.capabilities, "serverInfo": info}
        elif session not in server.sessions:
            return self.answer(404 if session else 400)
        elif "id" not in request:
            return self.answer(202)
        elif method == "tools/list":
            result = {"tools": [{"name": "pay", "inputSchema": {"type": "object", "properties": {"fault": {}}}}]}
        else:
            server.log.append("paid")
            result = {"content": [text("Paid.")]}
            if (fault := request["params"]["arguments"].get("fault")) == "gateway":
                return self.answer(504)
            if fault == "drop":
                return None
        return self.answer(200, json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), session)

    def do_GET(self):
        self.answer(405)

    def do_DELETE(self):
        self.server.log.append("deleted")
        self.answer(200)

    def answer(self, status, body="", session=""):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", len(body))
        self.send_header("Mcp-Session-Id", session)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_): ...


@pytest.fixture
def sessions():
    with ThreadingHTTPServer(("127.0.0.1", 0), Sessions) as server:
        server.sessions, server.log, server.capabilities = [], [], {"tools": {}}
        server.url = f"http://127.0.0.1:{server.server_port}/mcp"
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield server
        server.shutdown()


def test_an_expired_session_is_renewed_and_the_call_runs_once(make, sessions):
    with MCPToolkit(sessions.url, trusted=True) as toolkit:
        sessions.sessions.clear()
        assert make(tools=toolkit).run_tool("pay").value == "Paid."
    assert [entry for entry in sessions.log if entry != "deleted"] == ["local-inference", "local-inference", "paid"]
    assert sessions.log[-1] == "deleted"


@pytest.mark.parametrize("fault", ["gateway", "drop"])
def test_an_answer_lost_on_the_way_is_unknown_and_the_next_call_works(make, sessions, fault):
    with MCPToolkit(sessions.url, trusted=True) as toolkit:
        assistant = make(tools=toolkit)
        assert assistant.run_tool("pay", {"fault": fault}).calls[0].status == "unknown"
        assert (assistant.run_tool("pay").value, sessions.log.count("paid")) == ("Paid.", 2)


def test_a_server_without_the_tools_capability_is_not_asked_for_any(sessions):
    sessions.capabilities = {}
    with pytest.raises(MCPServerError, match="offers no tools"):
        MCPToolkit(sessions.url)


def test_a_server_that_never_answers_has_ended_when_the_error_comes(tmp_path):
    deaf = "import os, sys, time; open(sys.argv[1], 'w').write(str(os.getpid())); time.sleep(60)"
    with pytest.raises(MCPServerError, match="within"):
        MCPToolkit([sys.executable, "-Sc", deaf, tmp_path / "pid"], connect_timeout=0.2)
    assert not psutil.pid_exists(int((tmp_path / "pid").read_text()))


def test_a_server_ends_with_a_program_that_never_closed_it():
    program = (
        "import asyncio, sys; from local_inference import MCPToolkit\n"
        "toolkit = MCPToolkit([sys.executable, sys.argv[1]], only='count', env={'LINGER': '20'})\n"
        "print(asyncio.run(toolkit.tools()[0]())['pid'])"
    )
    command = [sys.executable, "-c", program, COMMAND[1]]
    assert not psutil.pid_exists(int(subprocess.check_output(command, stderr=subprocess.DEVNULL)))
