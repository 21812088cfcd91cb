"""What is written for a model whose template knows nothing of tools or response schemas."""

import json
from collections.abc import Sequence
from typing import Any

from local_inference.chat.syntax.description import Syntax
from local_inference.chat.syntax.types import ParsedCall
from local_inference.chat.syntax.writer import write_calls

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


def describe_tools(syntax: Syntax, declarations: Sequence[Any]) -> str:
    example = write_calls(syntax, [ParsedCall("tool_name", {"parameter": "value"})])
    return _TOOLS.format(tools=_json(declarations), example=example)


def describe_results(syntax: Syntax, results: Sequence[str]) -> str:
    if syntax.name == "smollm2":
        # It was not trained on results, and calls again unless the last thing that it reads is this request.
        return "\n".join(["Result:", *results, "Say it simply."])
    return "\n".join(f"<tool_response>\n{result}\n</tool_response>" for result in results)


def describe_schema(schema: Any) -> str:
    return f"Answer with JSON that fits this schema:\n{_json(schema)}"


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
