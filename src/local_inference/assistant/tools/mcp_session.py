"""The connection to an MCP server. All of it runs on one event loop. Needs the `mcp` extra."""

from __future__ import annotations

import asyncio
import logging
import math
from importlib.metadata import version
from typing import Any

import anyio
import mcp
from mcp.client import MCPMessage, SendNext
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError
from mcp.types import CONNECTION_CLOSED, INTERNAL_ERROR, PARSE_ERROR, REQUEST_TIMEOUT, CallToolResult

from local_inference.assistant.errors import MCPServerError, OutcomeUnknownError
from local_inference.assistant.tools.mcp_text import with_whole_characters
from local_inference.chat.tools import MAX_TOOLS

# A server on the Python SDK sends the text of an uncaught exception under this code.
_UNCAUGHT_EXCEPTION = 0
# The library also reports an unreadable answer, and a gateway's 504, as errors from the server.
_MAY_HAVE_RUN = (CONNECTION_CLOSED, REQUEST_TIMEOUT, PARSE_ERROR, INTERNAL_ERROR, _UNCAUGHT_EXCEPTION)
_log = logging.getLogger(__name__)


class MCPConnection:
    """A session with `server`, and over HTTP a new one whenever the server has ended the last."""

    def __init__(self, server: Any, connect_timeout: float) -> None:
        self._server = server
        self._connect_timeout = connect_timeout
        self._renewing = asyncio.Lock()
        self._closed = False
        self._expired = False

    async def open(self) -> list[Any]:
        """Connect, and give the tools as the server wrote them."""
        self._session = _MCPSession(self._server, self._connect_timeout)
        return await asyncio.shield(self._session.tools)

    async def close(self) -> None:
        self._closed = True
        await self._session.close()

    async def call(self, name: str, arguments: dict[str, Any]) -> CallToolResult:
        """Call a tool. Raises `MCPServerError` if the call was not sent, and `MCPError` if the server refused it."""
        session = await self._current()
        try:
            return await session.call(name, arguments)
        except SessionNotFoundError:
            if not isinstance(self._server, str):  # A transport that the app made cannot be opened again.
                raise
            if session is self._session:
                self._expired = True
        return await (await self._current()).call(name, arguments)

    async def _current(self) -> _MCPSession:
        async with self._renewing:
            if self._expired:
                await self._session.close()
                if not self._closed:
                    await self.open()
                self._expired = False
            return self._session


class _MCPSession:
    def __init__(self, server: Any, connect_timeout: float) -> None:
        self.tools: asyncio.Future[list[Any]] = asyncio.Future()
        self._listed: list[Any] = []
        self._by_url = isinstance(server, str)
        self._closing = asyncio.Event()
        # Unlike a task's `cancel`, this lets the library end a server that it has started.
        self._connecting = anyio.move_on_after(connect_timeout)
        self._task = asyncio.create_task(self._serve(server, connect_timeout))

    async def close(self) -> None:
        self._closing.set()
        if not self.tools.done():
            self._connecting.cancel()
        await asyncio.wait([self._task])

    async def call(self, name: str, arguments: dict[str, Any]) -> CallToolResult:
        if self._closing.is_set():
            raise MCPServerError("The connection to the MCP server is closed.")
        try:
            return await self._client.call_tool(name, arguments)
        except Exception as error:
            if isinstance(error, SessionNotFoundError) or (
                isinstance(error, mcp.MCPError) and error.code not in _MAY_HAVE_RUN
            ):
                raise
            if isinstance(error, ConnectionClosedError) and not self._by_url:
                self._closing.set()
            raise OutcomeUnknownError(f"The MCP server gave no usable answer: {_cause(error)}") from error

    async def _serve(self, server: Any, connect_timeout: float) -> None:
        # The library wants one task to both open and close a connection.
        problem = f"it did not answer within {connect_timeout:g} s."
        try:
            with self._connecting:
                info = mcp.Implementation(name="local-inference", version=version("local-inference"))
                self._client = mcp.Client(
                    with_whole_characters(server), client_info=info, middleware=[self._keep_tools]
                )
                async with self._client:
                    self.tools.set_result(await self._list_tools())
                    self._connecting.deadline = math.inf
                    await self._closing.wait()
        except Exception as error:
            problem = _cause(error)
            # Windows does not say which program it could not start.
            if isinstance(error, OSError) and error.filename is None and isinstance(server, mcp.StdioServerParameters):
                problem += f": {server.command!r}"
            if self.tools.done():
                _log.warning("The MCP connection ended: %s", problem)
        self._closing.set()
        if not self.tools.done():
            self.tools.set_exception(MCPServerError(f"The MCP server cannot be used: {problem}"))

    async def _list_tools(self) -> list[Any]:
        if self._client.server_capabilities.tools is None:
            raise MCPServerError("it offers no tools.")
        accepted: set[str] = set()
        cursor = None
        for _ in range(MAX_TOOLS):
            page = await self._client.list_tools(cursor=cursor)
            accepted.update(tool.name for tool in page.tools)
            if (cursor := page.next_cursor) is None:
                # The protocol has a client drop a tool with a bad HTTP header, and the library logs that.
                return [tool for tool in self._listed if not has_name(tool) or tool["name"] in accepted]
        raise MCPServerError(f"its list of tools has more than {MAX_TOOLS} pages.")

    async def _keep_tools(self, message: MCPMessage[Any], call_next: SendNext) -> dict[str, Any]:
        """Take the tools as they were written. The library would refuse a whole list for a slip in one of them."""
        result = await call_next(message)
        if message.method != "tools/list" or not isinstance(result.get("tools"), list):
            return result
        if not self.tools.done():
            self._listed += result["tools"]
        return result | {"tools": [_outline(tool) for tool in result["tools"] if has_name(tool)]}


def has_name(tool: Any) -> bool:
    return isinstance(tool, dict) and isinstance(tool.get("name"), str)


def _outline(tool: dict[str, Any]) -> dict[str, Any]:
    """What the library needs for a call: the name, and the parameters, of which some may go in HTTP headers."""
    match tool:
        case {"inputSchema": {"properties": dict(written)}}:
            properties = {name: schema for name, schema in written.items() if isinstance(schema, dict)}
        case _:
            properties = {}
    return {"name": tool["name"], "inputSchema": {"type": "object", "properties": properties}}


def _cause(error: BaseException) -> str:
    while group := getattr(error, "exceptions", None):
        error = group[0]
    return str(error) or type(error).__name__
