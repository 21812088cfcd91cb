"""What is written for a model where its template has no place for something, such as tools, a schema or a name."""

from collections.abc import Sequence
from typing import Any

from local_inference.chat.syntax.description import Syntax
from local_inference.chat.syntax.types import ParsedCall
from local_inference.chat.syntax.writer import write_calls
from local_inference.core import exact_json

# Without examples of plain answers, SmolLM2 calls a tool even for a greeting.
_TOOLS = """You are a helpful AI assistant. You chat with the user and answer questions from your own knowledge.

You have access to the following tools:
<tools>{tools}</tools>

Only if the user asks for something that one of these tools does, reply with:
{example}
For greetings, thanks and general questions, reply in plain words without any tool.

Examples where no tool is needed:
User: Good morning!
Assistant: Good morning! How can I help you?
User: Who wrote Hamlet?
Assistant: William Shakespeare."""


# Whether the call ran is not known. After words such as "no result", Granite also disowns the results that did come.
NO_RESULT = '{"result": "unknown"}'
IMAGE_FOLLOWS = "The result is in the next message."
NOTHING_SAID = "..."
"""Stands in for empty text, where a template refuses that."""


def from_speaker(name: str, text: str) -> str:
    return f"{name}: {text}"


def from_system(text: str) -> str:
    return from_speaker("System message", text)


def describe_images(tool: str | None, images: str) -> str:
    return f"{images}This is from the result of {tool or 'the tool'}."


def describe_tools(syntax: Syntax, declarations: Sequence[Any]) -> str:
    example = write_calls(syntax, [ParsedCall("tool_name", {"parameter": "value"})])
    return _TOOLS.format(tools=exact_json.dumps(declarations), example=example)


def describe_results(syntax: Syntax, results: Sequence[str]) -> str:
    if syntax.name == "smollm2":
        # It was not trained on results, and calls again unless the last thing that it reads is this request.
        return "\n".join(["Result:", *results, "Say it simply."])
    return "\n".join(f"<tool_response>\n{result}\n</tool_response>" for result in results)


def describe_schema(schema: Any) -> str:
    return f"Answer with JSON that fits this schema:\n{exact_json.dumps(schema)}"
