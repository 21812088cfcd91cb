"""`run`: one prompt, one answer."""

from __future__ import annotations

import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from local_inference.chat.messages import Message
from local_inference.chat.syntax.types import TextDelta
from local_inference.cli.inputs import InputError, read_prompt
from local_inference.cli.options import (
    ContextTokens,
    ImageFiles,
    MaxTokens,
    ModelName,
    SystemMessage,
    Temperature,
    TemplateFile,
    Think,
    Threads,
    ToolsFile,
    load_model,
    reply_options,
)
from local_inference.cli.progress import progress_bar
from local_inference.cli.reports import call_fields, cut_off_notice, json_line, reply_fields
from local_inference.cli.terminal import printable
from local_inference.core.errors import GenerationError
from local_inference.core.stream import Stream
from local_inference.engine.request import DEFAULT_MAX_TOKENS

if TYPE_CHECKING:
    from local_inference.assistant.conversation.items import CallItem
    from local_inference.chat.model import ChatModel

_Report = dict[str, Any]
_LEFT_UNDONE = ("misfit", "max_rounds")


def run(
    model: ModelName,
    prompt: Annotated[
        str | None, typer.Argument(help="The message; read from standard input if absent or '-'.")
    ] = None,
    images: ImageFiles = None,
    system: SystemMessage = "",
    tools: ToolsFile = None,
    schema: Annotated[Path | None, typer.Option(metavar="FILE", help="A JSON Schema that the answer must fit.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the reply, calls and statistics as JSON.")] = False,
    think: Think = False,
    max_tokens: MaxTokens = DEFAULT_MAX_TOKENS,
    temperature: Temperature = None,
    seed: Annotated[int | None, typer.Option(help="Makes sampling at a --temperature repeatable.")] = None,
    template: TemplateFile = None,
    context_tokens: ContextTokens = None,
    threads: Threads = None,
) -> None:
    """Answer one prompt. The tools of a Python file are run; calls to those of a JSON file are printed."""
    options = reply_options(tools, schema, think, max_tokens, temperature, seed)
    runs_tools = any(tool.function for tool in options["tools"])
    if schema and runs_tools:
        raise InputError("--schema goes with tools from a JSON file, not with Python tools that are run.")
    message = Message.user(read_prompt(prompt, is_optional=bool(images)), images or ())

    with (
        load_model(model, template, context_tokens=context_tokens, threads=threads, idle_prefill=False) as loaded,
        progress_bar(),
    ):
        report = (_converse if runs_tools else _reply)(loaded, system, message, options, quiet=as_json)
    if as_json:
        print(json_line(report))
    if report["error"]:
        raise GenerationError(report["error"])


def _reply(model: ChatModel, system: str, message: Message, options: dict[str, Any], *, quiet: bool) -> _Report:
    messages = [Message.system(system), message] if system else [message]
    # A value that does not fit is reported as the error, and not in the output too.
    stream = model.stream(messages, explain=False, **options)
    # JSON that is still to be validated must not reach a pipe.
    streamed = not quiet and "schema" not in options
    if streamed:
        _show_text(stream)
    result = stream.result()
    report = reply_fields(result, must_be_whole=bool(options["tools"]) or "schema" in options)
    if result.cut_off and not report["error"]:
        print(cut_off_notice(result), file=sys.stderr)
    if not quiet and not report["error"]:
        if not streamed and not result.tool_calls:
            print(json_line(result.value))
        for call in report["tool_calls"]:
            print(json_line(call))
    return report


def _converse(model: ChatModel, system: str, message: Message, options: dict[str, Any], *, quiet: bool) -> _Report:
    from local_inference import Assistant

    calls: dict[int, CallItem] = {}
    stats: list[_Report] = []
    with Assistant(model, system=system, **options) as assistant:
        stream = assistant.stream(message.content, images=message.images)
        while True:
            if not quiet:
                _show_text(stream)
            outcome = stream.result()
            calls |= {item.id: item for item in outcome.calls}
            stats += map(asdict, outcome.stats)
            if not outcome.question or not sys.stdin.isatty():
                break
            yes, no = outcome.question.actions
            question = printable(outcome.question.text) if quiet else "Go ahead?"
            stream = assistant.stream(yes if typer.confirm(question, err=True) else no)
    error = None
    if outcome.rejected:
        error = outcome.reply
    elif outcome.question:
        error = f"{outcome.question.call.name} was not run: it needs a yes, and standard input is not a terminal."
    elif outcome.error:
        # A tool's exception may hold secrets, so only the log, on standard error, has it.
        cause = outcome.error.cause if outcome.error.code in ("model_error", "no_projector") else None
        error = outcome.error.message + (f" ({cause})" if cause else "")
    elif undone := [item for item in calls.values() if item.code in _LEFT_UNDONE]:
        error = " ".join(f"{item.call.name} was not run. {item.result}" for item in undone)
    return {
        "text": outcome.reply,
        "tool_calls": [
            call_fields(item.call) | {"status": item.status, "result": item.result} for item in calls.values()
        ],
        "stats": stats,
        "error": error,
    }


def _show_text(stream: Stream[Any, Any]) -> None:
    last = "\n"
    for event in stream:
        if isinstance(event, TextDelta) and event.text:
            print(printable(event.text), end="", flush=True)
            last = event.text[-1]
    if last != "\n":
        print()
