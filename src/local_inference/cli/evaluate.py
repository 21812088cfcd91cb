"""`eval` scores a model on the user's own cases or conversations, and `check` runs the live checks on it."""

import json
import sys
import tempfile
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from local_inference.chat.messages import Message
from local_inference.cli.inputs import InputError, blamed_on, load_tools, read_json_lines
from local_inference.cli.options import (
    ContextTokens,
    ModelName,
    TemplateFile,
    Threads,
    ToolsFile,
    load_model,
)
from local_inference.cli.terminal import printable
from local_inference.core.errors import InvalidArgumentError
from local_inference.engine.request import DEFAULT_MAX_TOKENS

if TYPE_CHECKING:
    from local_inference.chat.model import ChatModel


def evaluate(
    model: ModelName,
    cases: Annotated[Path, typer.Argument(help="JSON Lines: single cases, or with --app, the turns of conversations.")],
    app: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A Python file with make_app(), whose tools are really run.")
    ] = None,
    tools: ToolsFile = None,
    system: Annotated[str | None, typer.Option(help="A system message for the cases that have none.")] = None,
    grammar: Annotated[bool, typer.Option(help="Hold calls to their grammar.")] = True,
    max_tokens: Annotated[int | None, typer.Option(min=1, help="The most tokens in a reply.")] = None,
    minimum: Annotated[float, typer.Option(min=0, max=1, help="Exit with 1 if a smaller share is correct.")] = 0,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object for each case or turn.")] = False,
    template: TemplateFile = None,
    context_tokens: ContextTokens = None,
    threads: Threads = None,
) -> None:
    """Score a model's calls, with no tool run. With --app, play whole conversations against an app's real tools."""
    load = partial(load_model, model, template, context_tokens=context_tokens, threads=threads)
    if app is None:
        share = _score_cases(load, cases, tools, system, grammar, max_tokens or DEFAULT_MAX_TOKENS, as_json)
    elif tools or system is not None or not grammar:
        raise InputError("--tools, --system and --no-grammar are for single cases. With --app, make_app() decides.")
    else:
        share = _play_conversations(load, cases, app, {"max_tokens": max_tokens} if max_tokens else {}, as_json)
    if share < minimum:
        raise typer.Exit(1)


def _play_conversations(
    load: Callable[[], "ChatModel"], path: Path, app: Path, settings: dict[str, Any], as_json: bool
) -> float:
    from local_inference.testing.conversations import report
    from local_inference.testing.conversations.app import load_app
    from local_inference.testing.conversations.labels import read_conversations
    from local_inference.testing.conversations.play import check_labels, play

    output = sys.stdout
    judged = []
    # What the app prints must not come between the lines of JSON.
    with redirect_stdout(sys.stderr):
        conversations = read_conversations(path)
        make_app = load_app(app)
        check_labels(conversations, make_app)
        with load() as chat_model:
            for conversation in conversations:
                turns = play(chat_model, make_app, conversation, **settings)
                judged += turns
                if as_json:
                    shown = "\n".join(json.dumps(report.as_json(turn)) for turn in turns)
                elif any(turn.faults for turn in turns):
                    shown = report.transcript(turns) + "\n"
                else:
                    shown = f"== {conversation.name}: all right\n"
                print(printable(shown), file=output, flush=True)
    whole = report.ConversationReport(judged)
    typer.echo(whole.summary(), err=as_json)
    return whole.share_right


def _score_cases(
    load: Callable[[], "ChatModel"],
    cases: Path,
    tools: Path | None,
    system: str | None,
    grammar: bool,
    max_tokens: int,
    as_json: bool,
) -> float:
    from local_inference.chat.evaluation import Case, summarize

    shared_tools = load_tools(tools)
    loaded = []
    for number, line in read_json_lines(cases):
        if isinstance(line, dict) and line.keys() & {"user", "conversation"}:
            raise InputError(f"{cases}, line {number} is part of a conversation. Give its app with --app FILE.")
        with blamed_on(f"{cases}, line {number}"):
            loaded.append(Case.from_dict(line, shared_tools, f"line {number}"))
    if not loaded:
        raise InputError(f"{cases} has no cases.")

    verdicts = []
    with load() as chat_model:
        for case in loaded:
            has_system = any(message.role == "system" for message in case.messages)
            messages = [Message.system(system), *case.messages] if system and not has_system else case.messages
            try:
                # Cases often have tools of their own, whose prefixes would push an app's out of the store.
                result = chat_model.chat(
                    messages,
                    tools=case.tools,
                    max_tokens=max_tokens,
                    constrain=grammar,
                    store_prefix=False,
                    anticipate=False,
                )
            except InvalidArgumentError as error:
                verdict = "refused"
                output = str(error)
            else:
                verdict = case.judge(result)
                output = result.raw
            verdicts.append(verdict)
            if as_json:
                print(json.dumps({"id": case.id, "verdict": verdict, "output": output}), flush=True)
            else:
                shown = "" if verdict == "correct" else f": {output!r}"
                print(printable(f"{case.id}: {verdict}{shown}"), flush=True)
    typer.echo(summarize(verdicts), err=as_json)
    return verdicts.count("correct") / len(verdicts)


def check(model: ModelName, template: TemplateFile = None, threads: Threads = None) -> None:
    """Try chat, grammars, a tool round and the prefix store on a model. Exits with 1 if any of them fails."""
    from local_inference import PrefixStore
    from local_inference.chat.live_checks import run_checks
    from local_inference.engine.open import is_litert

    passed = True
    with tempfile.TemporaryDirectory() as folder:
        store = False if is_litert(model) else PrefixStore(Path(folder))
        for finding in run_checks(lambda: load_model(model, template, threads=threads, prefix_store=store)):
            print(printable(f"{'pass' if finding.passed else 'FAIL'}  {finding.name:<16} {finding.detail}"), flush=True)
            passed = passed and finding.passed
    if not passed:
        raise typer.Exit(1)
