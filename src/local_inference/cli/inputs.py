"""The files and text that commands are given."""

from __future__ import annotations

import io
import json
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from local_inference.chat.tools import Tool, as_tool, as_tools
from local_inference.cli.terminal import printable
from local_inference.core.errors import InvalidArgumentError
from local_inference.schema.lowering import check_schema
from local_inference.system.user_code import run_file

if TYPE_CHECKING:
    from local_inference.assistant.tools.toolkit import Toolkit

MAX_TEXT_CHARACTERS = 1 << 24


class InputError(InvalidArgumentError):
    """A file, or standard input, cannot be used."""


@contextmanager
def blamed_on(source: object) -> Iterator[None]:
    """Names `source` in any error about its content."""
    try:
        yield
    except InputError:
        raise
    except UnicodeDecodeError:
        raise InputError(f"{source} is not UTF-8 text. Save it as UTF-8.") from None
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}" if "\n" in error.doc else f"column {error.colno}"
        raise InputError(f"{source} is not valid JSON: {error.msg} ({place}).") from None
    except RecursionError:
        raise InputError(f"{source} is nested too deeply.") from None
    except ValueError as error:
        raise InputError(f"{source}: {error}") from None


@contextmanager
def _opened(path: Path) -> Iterator[TextIO]:
    """The file as text, in UTF-8 or, as Windows PowerShell writes it, in UTF-16. It may be a pipe."""
    with path.open("rb") as data, io.TextIOWrapper(data, json.detect_encoding(data.peek(4))) as file:
        yield file


def read_text(path: Path) -> str:
    with blamed_on(path), _opened(path) as file:
        return _bounded(file.read(MAX_TEXT_CHARACTERS + 1))


def read_json(path: Path) -> Any:
    with blamed_on(path):
        return json.loads(read_text(path))


def read_schema(path: Path) -> Any:
    with blamed_on(path):
        check_schema(schema := read_json(path))
    return schema


def read_json_lines(path: Path) -> Iterator[tuple[int, Any]]:
    """The number and value of each line that is not blank."""
    with blamed_on(path), _opened(path) as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_TEXT_CHARACTERS + 1), ""), 1):
            if line.strip():
                with blamed_on(f"{path}, line {number}"):
                    value = json.loads(_bounded(line).rstrip())
                yield number, value


def read_prompt(argument: str | None, *, is_optional: bool = False) -> str:
    """The argument itself, or standard input where it is absent or `-`."""
    if argument is None and sys.stdin.isatty():
        if is_optional:
            return ""
        raise InputError("Give a prompt, as an argument or on standard input.")
    if argument is None or argument == "-":
        if isinstance(sys.stdin, io.TextIOWrapper):
            sys.stdin.reconfigure(encoding="utf-8-sig", errors="strict", newline=None)
        with blamed_on("Standard input"):
            argument = _bounded(sys.stdin.read(MAX_TEXT_CHARACTERS + 1)).strip("\n")
    if not (argument.strip() or is_optional):
        raise InputError("The prompt is empty.")
    return argument


def load_tools(path: Path | None) -> tuple[Tool, ...]:
    """The tools of a file, with those of its toolkits."""
    return _unpacked(load_tools_and_toolkits(path))


def load_tools_and_toolkits(path: Path | None) -> list[Tool | Toolkit]:
    """What a Python file lists in `TOOLS`, or else each `@tool` and toolkit; or a JSON file in OpenAI's form."""
    if path is None:
        return []
    entries = _python_tools(path) if path.suffix.lower() == ".py" else _declared_tools(path)
    with blamed_on(path):
        tools = _unpacked(entries)
    if not tools:
        raise InputError(f"{path} has no tools. In Python, use @tool, make an instance of a toolkit, or set TOOLS.")
    return entries


def _unpacked(entries: list[Tool | Toolkit]) -> tuple[Tool, ...]:
    return as_tools(tool for entry in entries for tool in ([entry] if isinstance(entry, Tool) else entry.tools()))


def _declared_tools(path: Path) -> list[Tool | Toolkit]:
    """The usable tools of a JSON file. The others are reported."""
    declared = read_json(path)
    if isinstance(declared, dict):
        declared = declared.get("tools", [declared])
    if not isinstance(declared, list):
        raise InputError(f"{path} must hold a list of tools.")
    tools: list[Tool | Toolkit] = []
    problems = {}
    for number, declaration in enumerate(declared, 1):
        try:
            tools.append(as_tool(declaration))
        except InvalidArgumentError as error:
            problems[number] = error
    for number, problem in problems.items():
        if not tools:
            raise InputError(f"{path}: {problem}")
        print(printable(f"{path}: tool {number} is left out. {problem}"), file=sys.stderr)
    return tools


def _python_tools(path: Path) -> list[Tool | Toolkit]:
    from local_inference.assistant.tools.toolkit import Toolkit

    try:
        names = run_file(path)
    except InvalidArgumentError as error:
        raise InputError(str(error)) from error
    found = {id(value): value for value in names.values() if isinstance(value, Tool | Toolkit)}
    listed = names.get("TOOLS", found.values())
    if isinstance(listed, Toolkit):
        return [listed]
    if isinstance(listed, str | Mapping) or not isinstance(listed, Iterable):
        raise InputError(f"{path}: TOOLS must be a list or a toolkit, not {type(listed).__name__}.")
    with blamed_on(path):
        return [entry if isinstance(entry, Toolkit) else as_tool(entry) for entry in listed]


def _bounded(text: str) -> str:
    if len(text) > MAX_TEXT_CHARACTERS:
        raise InvalidArgumentError(f"It is over the limit of {MAX_TEXT_CHARACTERS:,} characters.")
    return text
