"""`batch` and `embed`: many inputs in, one line of JSON out for each."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from local_inference.chat.messages import Message, as_messages
from local_inference.cli.inputs import (
    InputError,
    blamed_on,
    read_json_lines,
    read_prompt,
    read_text,
)
from local_inference.cli.options import (
    ContextTokens,
    MaxTokens,
    ModelName,
    Slots,
    Temperature,
    TemplateFile,
    Think,
    Threads,
    ToolsFile,
    load_model,
    reply_options,
)
from local_inference.cli.progress import progress_bar
from local_inference.cli.reports import json_line, reply_fields
from local_inference.core.errors import GenerationError, LocalInferenceError, PromptTooLongError
from local_inference.core.image import as_images
from local_inference.core.prompt import Prompt
from local_inference.engine.open import open_engine
from local_inference.engine.request import DEFAULT_MAX_TOKENS
from local_inference.server.settings import default_slots

if TYPE_CHECKING:
    from local_inference.chat.model import ChatModel

_TEXTS_AT_A_TIME = 256
_LINE_FORMS = (
    'Write a string, a list of messages, or an object with "prompt" or "messages" and, if you like, "id". '
    'A "prompt" may have "images", a list of files.'
)


class _InputLine(NamedTuple):
    labels: dict[str, Any]
    messages: list[Message]
    image_files: list[str]

    def conversation(self) -> Iterator[Message]:
        """Its files are read only now, so that a long batch does not hold every image in memory."""
        *earlier, last = self.messages
        yield from earlier
        yield replace(last, images=as_images(self.image_files)) if self.image_files else last


def batch(
    model: ModelName,
    file: Annotated[Path, typer.Argument(help=f"JSON Lines, a conversation on each. {_LINE_FORMS}")],
    system: Annotated[str, typer.Option(metavar="TEXT", help="For lines that have none.", show_default=False)] = "",
    tools: ToolsFile = None,
    schema: Annotated[Path | None, typer.Option(metavar="FILE", help="A JSON Schema that answers must fit.")] = None,
    think: Think = False,
    max_tokens: MaxTokens = DEFAULT_MAX_TOKENS,
    temperature: Temperature = None,
    slots: Slots = None,
    template: TemplateFile = None,
    context_tokens: ContextTokens = None,
    threads: Threads = None,
) -> None:
    """Answer each line of a file, several at a time, and print the replies in order. Calls are printed, not run."""
    # The whole file is checked first, so that a typing error does not stop a long run halfway.
    entries = [_input_line(file, number, value, system) for number, value in read_json_lines(file)]
    if not entries:
        raise InputError(f"{file} has no conversations.")
    options = reply_options(tools, schema, think, max_tokens, temperature, seed=None)

    failures = 0
    slots = slots or default_slots(model)
    engine_options = {"slots": slots, "context_tokens": context_tokens, "threads": threads, "prefix_store": False}
    engine_options["parked_bytes"] = 0  # No conversation of a batch returns.
    with load_model(model, template, **engine_options) as loaded:
        _load_projector(loaded, entries)
        with _counter(len(entries)) as count:
            outcomes = loaded.batch((entry.conversation() for entry in entries), progress=count, **options)
            for entry, outcome in zip(entries, outcomes, strict=True):
                if isinstance(outcome, LocalInferenceError):
                    report = {"error": str(outcome)}
                else:
                    report = reply_fields(outcome, must_be_whole=bool(tools or schema))
                if report["error"] is not None:
                    failures += 1
                print(json_line(entry.labels | report), flush=True)
    if failures:
        raise GenerationError(f'{failures} of {len(entries)} conversations failed; see "error" in their lines.')


def embed(
    model: ModelName,
    texts: Annotated[list[str] | None, typer.Argument(help="If absent, each line of standard input.")] = None,
    file: Annotated[
        Path | None, typer.Option("--file", metavar="FILE", help="A file with a text on each line.")
    ] = None,
    truncate: Annotated[bool, typer.Option("--truncate", help="Cut a text that is too long for the model.")] = False,
    threads: Threads = None,
) -> None:
    """Print each text with its embedding, of length 1, as a line of JSON."""
    if texts and file:
        raise InputError("Give texts or --file, not both.")
    lines = texts or (read_text(file) if file else read_prompt(None)).split("\n")
    texts = [line for line in lines if line.strip()]
    if not texts:
        raise InputError("There is no text to embed.")
    with progress_bar() as progress:
        engine = open_engine(model, threads=threads, progress=progress, prefix_store=False)
    with engine, _counter(len(texts)) as count:
        for start in range(0, len(texts), _TEXTS_AT_A_TIME):
            some = texts[start : start + _TEXTS_AT_A_TIME]
            try:
                vectors = engine.embed(some, truncate=truncate)
            except PromptTooLongError as error:
                longest = max(some, key=lambda text: len(engine.tokenize(text)))
                raise InputError(
                    f"The text that starts {longest[:40]!r} is over the model's {error.context_tokens} tokens. "
                    "Split it, or pass --truncate."
                ) from None
            for text, vector in zip(some, vectors, strict=True):
                print(json_line({"text": text, "embedding": vector.tolist()}))
            count(start + len(some))


def _input_line(file: Path, number: int, value: Any, system: str) -> _InputLine:
    labels: dict[str, Any] = {"line": number}
    image_files = []
    with blamed_on(f"{file}, line {number}"):
        if isinstance(value, dict):
            if "images" in value and "messages" not in value:
                image_files = _checked_files(value.pop("images"))
                value.setdefault("prompt", "")
            labels |= {"id": value.pop("id")} if "id" in value else {}
            if list(value) not in (["prompt"], ["messages"]):
                raise ValueError(f"It has the keys {list(value)!r:.100}. {_LINE_FORMS}")
            (value,) = value.values()
        if image_files and not isinstance(value, str):
            raise ValueError('A "prompt" that has "images" must be a string.')
        if not (value or image_files) or not isinstance(value, str | list):
            raise ValueError(f"It has no conversation. {_LINE_FORMS}")
        messages = as_messages(value)
    if system and messages[0].role != "system":
        messages = [Message.system(system), *messages]
    return _InputLine(labels, messages, image_files)


def _checked_files(files: Any) -> list[str]:
    if not isinstance(files, list) or not all(isinstance(file, str) for file in files):
        raise ValueError('"images" must be a list of files.')
    as_images(files)
    return files


def _load_projector(model: ChatModel, entries: list[_InputLine]) -> None:
    """Do it first, so that its download has the terminal to itself, and a failure is not repeated for each line."""
    images = (image for entry in entries for message in entry.conversation() for image in message.images)
    if image := next(images, None):
        with progress_bar():
            model.engine.tokenize(Prompt.of(image))


@contextmanager
def _counter(total: int) -> Iterator[Callable[[int], object]]:
    """A progress bar, for a person at a terminal whose results go elsewhere."""
    if sys.stdout.isatty() or not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    columns = (BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False, refresh_per_second=1) as bar:
        task = bar.add_task("", total=total)
        yield lambda done: bar.update(task, completed=done)
