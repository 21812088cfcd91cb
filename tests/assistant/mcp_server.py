"""A real MCP server for the tests: over stdio, or with a port as its argument over HTTP."""

import asyncio
import os
import sys
import time

from mcp.server.mcpserver import Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

server = MCPServer("notes", log_level="CRITICAL")
notes = []
cancelled = asyncio.Event()


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def count() -> dict[str, int]:
    """How many notes there are."""
    return {"notes": len(notes), "pid": os.getpid()}


@server.tool(structured_output=False)
def add(name: str, stars: int = 1):
    notes.append(name)
    return [f"{name} has {stars} stars", Image(data=b"png", format="png")]


@server.tool()
def refuse() -> str:
    raise ToolError("Not today.")


@server.tool()
async def hang() -> str:
    try:
        await asyncio.sleep(600)
    finally:
        cancelled.set()


@server.tool()
async def after_cancel() -> str:
    await cancelled.wait()
    return "It was cancelled."


@server.tool()
def crash() -> str:
    os._exit(1)


if __name__ == "__main__":
    if sys.argv[1:]:
        server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
    else:
        server.run()
        time.sleep(int(os.environ.get("LINGER", 0)))
