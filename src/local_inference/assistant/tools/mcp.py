"""The tools of an MCP server, as a toolkit. Needs the `mcp` extra."""

from __future__ import annotations

import asyncio
import atexit
import json
import logging
import os
import re
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import wait
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, Any

from local_inference.assistant.errors import MCPServerError
from local_inference.assistant.tools.loop_thread import LoopThread
from local_inference.assistant.tools.results import ToolResult
from local_inference.assistant.tools.toolkit import Toolkit
from local_inference.chat.errors import ToolDefinitionError
from local_inference.chat.json_values import json_text
from local_inference.chat.tools import SideEffect, Tool
from local_inference.core.checks import check_number, check_type, string_tuple
from local_inference.core.errors import GrammarError, InvalidArgumentError
from local_inference.schema.dialects import is_bare_properties

if TYPE_CHECKING:
    from typing_extensions import Self

_CLOSE_SECONDS = 10
_NAME_LENGTH = 128
_log = logging.getLogger(__name__)


class MCPToolkit(Toolkit):
    """The tools of an MCP server, to which it connects at once.

    `server` is a command line as a list, a URL, or anything else that `mcp.Client` takes.
    Every tool asks first, whatever the server says of it, unless it is named in `trusted` (True trusts all).
    `only` picks tools by name, and `prefix` keeps the names of two servers apart. A command gets `env`
    besides the few variables that the MCP library passes on. `left_out` has the reason for each tool that cannot
    be used, by its name.
    """

    def __init__(
        self,
        server: Any,
        *,
        trusted: bool | Collection[str] = False,
        only: Collection[str] | None = None,
        prefix: str = "",
        env: Mapping[str, str] | None = None,
        connect_timeout: float = 60,
    ) -> None:
        try:
            from local_inference.assistant.tools.mcp_session import MCPConnection, has_name
        except ImportError as error:
            raise MCPServerError("MCP tools need the extra: pip install 'local-inference[mcp]'") from error
        check_type("prefix", prefix, str)
        check_number("connect_timeout", connect_timeout, 1e-3, 1e6)
        self._connection = MCPConnection(_address(server, env), connect_timeout)
        self._thread = LoopThread()
        self._tools: list[Tool] = []
        self.left_out: dict[str, str] = {}
        atexit.register(self._disconnect)
        try:
            opening = asyncio.run_coroutine_threadsafe(self._connection.open(), self._thread.loop)
            listed: dict[str, dict[str, Any]] = {}
            for number, tool in enumerate(opening.result(), 1):
                if not has_name(tool):
                    self._leave_out(f"#{number}", "It has no name.")
                elif listed.setdefault(tool["name"], tool) != tool:
                    self._leave_out(f"#{number}", f"An earlier tool is named {tool['name']!r:.60} too.")
            wanted = listed if only is None else _known("only", only, listed)
            trusted = _trusted_names(trusted, listed)
            for name, shown in _writable_names([name for name in listed if name in wanted], prefix).items():
                try:
                    self._tools.append(self._wrap(listed[name], shown, name in trusted))
                except (GrammarError, ToolDefinitionError) as error:
                    if only is not None:
                        raise
                    self._leave_out(name, str(error))
        except BaseException:
            self.close()
            raise

    def tools(self) -> list[Tool]:
        return self._tools

    def close(self) -> None:
        """Disconnect, and end the server if it was started here."""
        self._disconnect()
        self._thread.stop()
        atexit.unregister(self._disconnect)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _disconnect(self) -> None:
        if self._thread.stop.alive:
            wait([asyncio.run_coroutine_threadsafe(self._connection.close(), self._thread.loop)], _CLOSE_SECONDS)

    def _leave_out(self, name: str, reason: str) -> None:
        self.left_out[name] = reason
        _log.warning("The MCP tool %r is left out. %s", name, reason)

    def _wrap(self, tool: dict[str, Any], name: str, trusted: bool) -> Tool:
        parameters = tool.get("inputSchema") or {}
        if not parameters and (misplaced := [key for key in ("input_schema", "parameters") if tool.get(key)]):
            raise ToolDefinitionError(f"The schema of {name} goes under 'inputSchema', not {misplaced[0]!r}.")
        if isinstance(parameters, dict) and not is_bare_properties(parameters):
            parameters = {"type": "object", "properties": {}, **parameters}
        description = tool.get("description") or tool.get("title") or ""
        return Tool(name, description, parameters, partial(self._call, tool["name"]), _side_effect(tool, trusted))

    async def _call(self, name: str, /, **arguments: Any) -> Any:
        from mcp import MCPError
        from mcp.types import INVALID_PARAMS

        if not self._thread.stop.alive:
            raise MCPServerError("The connection to the MCP server is closed.")
        try:
            call = asyncio.run_coroutine_threadsafe(self._connection.call(name, arguments), self._thread.loop)
            result = await asyncio.wrap_future(call)
        except MCPError as error:
            if error.code == INVALID_PARAMS:
                return ToolResult.error("protocol_error", error.message)
            # Any other message may be the text of an exception, on the server or on the way to it.
            _log.warning("The MCP server refused a call of %r.", name, exc_info=error)
            return ToolResult.error("protocol_error", f"The server refused the call, with the code {error.code}.")
        encoded = list(filter(None, map(_image_in, result.content)))
        value = _value([_text_of(block) for block in result.content], _without(encoded, result.structured_content))
        # As data URLs they can name no file, and the turn's thread decodes them, not this event loop.
        images = [f"data:;base64,{digits}" for digits in encoded]
        if result.is_error:
            message = value if isinstance(value, str) else json_text(value)
            return ToolResult(code="tool_error", message=message, images=images)
        return ToolResult(value, images=images) if images else value


def _side_effect(tool: dict[str, Any], trusted: bool) -> SideEffect:
    # A server's hints count only once the app trusts it.
    if not trusted:
        return "irreversible"
    hints = tool.get("annotations")
    return "none" if isinstance(hints, dict) and hints.get("readOnlyHint") is True else "reversible"


def _address(server: Any, env: Mapping[str, str] | None) -> Any:
    """What `mcp.Client` takes."""
    import mcp

    if isinstance(server, str | os.PathLike):
        if not str(server).startswith(("http://", "https://")):
            raise InvalidArgumentError(f"{server!r:.60} is no http(s) URL. Give a command line as a list of strings.")
    elif isinstance(server, Sequence):
        if not server or not all(isinstance(part, str | os.PathLike) for part in server):
            raise InvalidArgumentError(f"A command line is a list of strings or paths, unlike {server!r:.200}.")
        if env and not (isinstance(env, Mapping) and all(isinstance(text, str) for text in (*env, *env.values()))):
            raise InvalidArgumentError("env must map strings to strings.")
        command, *arguments = map(os.fspath, server)
        return mcp.StdioServerParameters(command=command, args=arguments, env=dict(env) if env else None)
    if env:
        raise InvalidArgumentError("env is only for a server that is given as a command line.")
    return server


def _trusted_names(trusted: bool | Collection[str], listed: Collection[str]) -> Collection[str]:
    if isinstance(trusted, bool):
        return listed if trusted else ()
    return _known("trusted", trusted, listed)


def _known(option: str, names: Collection[str], listed: Collection[str]) -> Collection[str]:
    chosen = string_tuple(option, names)
    if unknown := [name for name in chosen if name not in listed]:
        raise InvalidArgumentError(f"{option} names {unknown[0]!r}, but the server's tools are: {', '.join(listed)}.")
    return chosen


def _writable_names(names: list[str], prefix: str) -> dict[str, str]:
    """Give each tool a name that a call syntax can write, since the protocol only recommends such names."""
    shown = {name: prefix + name for name in names}
    taken = set(shown.values())
    for name, whole in shown.items():
        if (plain := re.sub(r"[^\w.\-]", "_", whole)[:_NAME_LENGTH]) != whole:
            numbered = (f"{plain[: _NAME_LENGTH - 8]}_{number}" for number in count(2))
            shown[name] = next(free for free in numbered if free not in taken) if plain in taken else plain
            taken.add(shown[name])
    return shown


def _value(texts: list[str], structured: Any) -> Any:
    """All that a result says, once. Servers usually repeat the structured content as indented text."""
    if structured is None:
        return "\n".join(texts)
    # The Python SDK puts what is no object under "result", and gives each element of a list its own text.
    inner = structured["result"] if isinstance(structured, dict) and structured.keys() == {"result"} else structured
    parts = inner if isinstance(inner, list) else [inner]
    if inner is not structured and len(texts) == len(parts) and all(map(_spells, texts, parts)):
        return structured if not texts or texts[0].startswith("{") else "\n".join(texts)
    others = [text for text in texts if not _spells(text, structured) and not _spells(text, inner)]
    return "\n".join([*others, json_text(structured)]) if others else structured


def _spells(text: str, value: Any) -> bool:
    try:
        return bool(text == value or json.loads(text) == value)
    except (ValueError, RecursionError):
        return False


def _image_in(block: Any) -> str | None:
    """The base64 of an image, or of an embedded file that is one."""
    if block.type == "resource" and (block.resource.mime_type or "").startswith("image/"):
        return getattr(block.resource, "blob", None)
    return block.data if block.type == "image" else None


def _without(encoded: list[str], structured: Any) -> Any:
    """Structured content without its repeats of the result's images, which would fill the context as text."""
    if isinstance(structured, dict) and encoded:
        return {key: _without(encoded, value) for key, value in structured.items()}
    if isinstance(structured, list) and encoded:
        return [_without(encoded, value) for value in structured]
    return "[image]" if structured in encoded else structured


def _text_of(block: Any) -> str:
    """A block's text, or else a label for it."""
    content = getattr(block, "resource", block)
    if isinstance(text := getattr(content, "text", None), str):
        return text
    details = (getattr(content, name, None) for name in ("mime_type", "uri", "name", "description"))
    return f"[{' '.join(str(detail) for detail in (block.type, *details) if detail)}]"
