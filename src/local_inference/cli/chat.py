"""`chat`: a conversation in the terminal."""

from __future__ import annotations

import io
import logging
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from local_inference.cli.attachments import Attachments
from local_inference.cli.inputs import InputError, load_tools_and_toolkits
from local_inference.cli.options import (
    ContextTokens,
    ImageFiles,
    MaxTokens,
    ModelName,
    SystemMessage,
    TemplateFile,
    Think,
    Threads,
    ToolsFile,
    load_model,
)
from local_inference.cli.progress import progress_bar
from local_inference.cli.terminal import printable
from local_inference.core.errors import InvalidArgumentError
from local_inference.core.image import as_images
from local_inference.delivery.resolve import DEFAULT_MODEL
from local_inference.engine.request import DEFAULT_MAX_TOKENS

if TYPE_CHECKING:
    from local_inference.assistant.assistant import Assistant
    from local_inference.assistant.conversation.store import FileStore

_HELP = "/image FILE attaches an image, /new starts again, and /quit or Ctrl-D leaves. Ctrl-C stops a reply."
_ITEMS_ON_RESUME = 12


def chat(
    model: ModelName = DEFAULT_MODEL,
    images: ImageFiles = None,
    system: SystemMessage = "",
    tools: ToolsFile = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with the latest saved conversation.")] = False,
    conversation: Annotated[str | None, typer.Option("--id", metavar="ID", help="Go on with this one.")] = None,
    save: Annotated[bool, typer.Option(help="Save the conversation, and cache the system message.")] = True,
    italian: Annotated[bool, typer.Option("--italian", help="Ask questions, and take answers, in Italian.")] = False,
    think: Think = False,
    max_tokens: MaxTokens = DEFAULT_MAX_TOKENS,
    template: TemplateFile = None,
    context_tokens: ContextTokens = None,
    threads: Threads = None,
) -> None:
    """Chat in the terminal. Tools come from a Python file, and irreversible ones ask first."""
    from local_inference import ENGLISH, ITALIAN, Assistant, FileStore
    from local_inference.assistant.tools.toolkit import Toolset

    if (resume or conversation) and not save:
        raise InputError("A resumed conversation is saved, so that a confirmed call cannot run again. Drop --no-save.")
    store = FileStore()
    # What can be refused is refused before the model is downloaded.
    offered = load_tools_and_toolkits(tools)
    Toolset(offered)
    first_images = as_images(images or ())
    conversation = conversation or (_latest(store) if resume else None)
    if conversation:
        store.load(conversation)
    # The view reports each failure in a line, without the logged traceback.
    logging.getLogger("local_inference.assistant").addHandler(logging.NullHandler())
    with (
        load_model(model, template, context_tokens=context_tokens, threads=threads, prefix_store=save) as loaded,
        Assistant(
            loaded,
            tools=offered,
            store=store if save else None,
            system=system,
            thinking=think,
            max_tokens=max_tokens,
            texts=ITALIAN if italian else ENGLISH,
        ) as assistant,
    ):
        attachments = Attachments(loaded.engine.info)
        attachments.add(first_images)
        if conversation:
            assistant.resume(conversation)
        _converse(assistant, attachments)
        if attachments.images:
            print(f"{len(attachments.images)} attached image(s) were not sent.", file=sys.stderr)
        if save and assistant.state.items:
            print(f"Saved. Go on with --resume, or --id {assistant.state.conversation_id}", file=sys.stderr)


def _latest(store: FileStore) -> str:
    saved = store.list()
    if not saved:
        raise InputError(f"There is no saved conversation in {store.folder}.")
    return saved[0].id


def _converse(assistant: Assistant, attachments: Attachments) -> None:
    from local_inference.cli.transcript import TranscriptView

    view = TranscriptView()
    view.replay(assistant.state.items[-_ITEMS_ON_RESUME:])
    assistant.subscribe(view.show)
    for line in _lines(assistant):
        command = line.strip().lower()
        if command in ("/quit", "/exit"):
            return
        if command == "/new":
            assistant.new_conversation()
        elif command == "/help":
            print(_HELP)
        elif command.partition(" ")[0] == "/image":
            _attach(attachments, line.strip().partition(" ")[2].strip())
        elif sys.stdin.isatty():
            with suppress(KeyboardInterrupt):
                _send(assistant, line, attachments)
        else:
            _send(assistant, line, attachments)


def _attach(attachments: Attachments, argument: str) -> None:
    try:
        print(attachments.command(argument), file=sys.stderr)
    except InvalidArgumentError as error:
        # A script would go on to ask about an image that is not there.
        if not sys.stdin.isatty():
            raise
        print(printable(str(error)), file=sys.stderr)


def _send(assistant: Assistant, text: str, attachments: Attachments) -> None:
    images = attachments.images
    attachments.images = []
    with progress_bar():
        assistant.send(text, images=images)


def _lines(assistant: Assistant) -> Iterator[str]:
    if not sys.stdin.isatty():
        if isinstance(sys.stdin, io.TextIOWrapper):
            sys.stdin.reconfigure(encoding="utf-8-sig", errors="surrogateescape")
        yield from (line.rstrip("\r\n") for line in sys.stdin)
        return
    from prompt_toolkit import PromptSession

    session: PromptSession[str] = PromptSession()
    print(_HELP)
    while True:
        waiting = assistant.state.question or assistant.state.offer
        choices = f"[{'/'.join(action.label for action in waiting.actions)}] " if waiting else ""
        try:
            yield session.prompt(f"{printable(choices)}> ")
        except KeyboardInterrupt:
            continue
        except EOFError:
            return
