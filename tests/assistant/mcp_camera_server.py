"""A real MCP server whose tools return the image file that is its argument, in each way that the protocol has."""

import base64
import sys
from pathlib import Path

from mcp.server.mcpserver import Image, MCPServer
from mcp.types import BlobResourceContents, CallToolResult, EmbeddedResource, ImageContent, TextContent

server = MCPServer("camera", log_level="CRITICAL")
PHOTO = Path(sys.argv[1])
DIGITS = base64.b64encode(PHOTO.read_bytes()).decode()
BLOCK = ImageContent(type="image", data=DIGITS, mime_type="image/png")


@server.tool(structured_output=False)
def photo():
    return ["The hall.", Image(path=PHOTO)]


@server.tool(structured_output=False)
def embedded():
    contents = BlobResourceContents(uri="camera://hall", blob=DIGITS, mime_type="image/png")
    return EmbeddedResource(type="resource", resource=contents)


@server.tool()
def repeated() -> CallToolResult:
    return CallToolResult(content=[BLOCK], structured_content={"shots": [{"data": DIGITS, "zoom": 2}]})


@server.tool()
def jammed() -> CallToolResult:
    return CallToolResult(content=[TextContent(type="text", text="It jammed."), BLOCK], is_error=True)


@server.tool()
def path_as_data() -> CallToolResult:
    return CallToolResult(content=[ImageContent(type="image", data=str(PHOTO), mime_type="image/png")])


if __name__ == "__main__":
    server.run()
