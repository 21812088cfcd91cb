"""An assistant whose model follows a script, and a toolkit that records."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias

from local_inference.assistant.assistant import Assistant
from local_inference.assistant.conversation.items import json_object
from local_inference.assistant.conversation.store import FileStore
from local_inference.assistant.settings import AssistantOptions, split_options
from local_inference.assistant.tools.results import ToolContext
from local_inference.assistant.tools.toolkit import Toolkit, Tools, Toolset
from local_inference.chat.errors import ToolArgumentsError
from local_inference.chat.messages import Conversation, ToolCall
from local_inference.chat.model import ChatModel
from local_inference.chat.options import ChatOptions
from local_inference.chat.result import ChatStream
from local_inference.chat.syntax.description import Syntax
from local_inference.chat.syntax.types import GrammarOptions
from local_inference.chat.syntax.writer import write_reply
from local_inference.chat.tools import Tool, as_tools
from local_inference.engine.contract import StateStore
from local_inference.engine.request import Request
from local_inference.testing.accepts import accepts
from local_inference.testing.engine import WAIT_SECONDS, Output, ScriptedEngine, ScriptError
from local_inference.testing.template import TEMPLATE

if TYPE_CHECKING:
    from typing_extensions import Unpack


_CONTEXT_TOKENS = 8192
# No parameter of a function can have this name.
_CONTEXT_ARGUMENT = "recorded context"


@dataclass(frozen=True)
class Says:
    """A scripted reply with several parts.

    `odds` is the logarithm of the model's odds for calling, from which a call gets its confidence.
    """

    text: str = ""
    calls: Sequence[ToolCall] = ()
    reasoning: str = ""
    odds: float | None = None


Line: TypeAlias = str | ToolCall | Mapping[str, Any] | Sequence[ToolCall] | Says | Output
"""One reply: an answer, a call (also as a dict), parallel calls, or an `Output`, which goes out unchecked."""


class ScriptedModel(ChatModel):
    """A chat model on a `ScriptedEngine`. It writes calls in the syntax of `family`, by default the template's."""

    engine: ScriptedEngine

    def __init__(
        self,
        script: Iterable[Line] = (),
        *,
        family: str | Syntax | None = None,
        template: str = TEMPLATE,
        grammar_options: GrammarOptions | None = None,
        **options: Any,
    ) -> None:
        self._offered: tuple[Tool, ...] = ()
        super().__init__(ScriptedEngine(template=template, **options), syntax=family, grammar_options=grammar_options)
        self.add(*([script] if isinstance(script, str | ToolCall | Mapping | Says | Output) else script))

    def add(self, *lines: Line) -> None:
        """Extend the script."""
        self.engine.script.extend(
            line if isinstance(line, Output) else partial(self._write, _says(line)) for line in lines
        )

    def stream(self, messages: Conversation, **options: Unpack[ChatOptions]) -> ChatStream:
        self._offered = as_tools(options.get("tools"))
        options["tools"] = self._offered
        return super().stream(messages, **options)

    def _write(self, line: Says, request: Request) -> Output:
        return Output(self._spell(line, request), odds=line.odds)

    def _spell(self, line: Says, request: Request) -> str:
        syntax = self.profile.syntax
        if line.calls and (syntax is None or request.grammar is None):
            raise ScriptError(f"The script calls {line.calls[0].name}, but the model was offered no tool.")
        if syntax is None:
            return line.text
        thinking = syntax.thinking_after(str(request.prompt), bool(line.reasoning))
        calls = [replace(call, arguments=json_object(call.arguments)) for call in line.calls]
        text = write_reply(syntax, text=line.text, reasoning=line.reasoning, calls=calls, thinking=thinking)
        if request.grammar is not None and not accepts(request.grammar, text):
            reasons = "".join(f"\n{reason}" for call in calls if (reason := self._fault(call)))
            raise ScriptError(f"A real model could not write this here, since the grammar refuses it:\n{text}{reasons}")
        return text

    def _fault(self, call: ToolCall) -> str:
        tools = {tool.name: tool for tool in self._offered}
        if call.name not in tools:
            return f"There is no tool named {call.name}. The tools are: {', '.join(tools)}."
        try:
            tools[call.name].validate(call.arguments)
        except ToolArgumentsError as error:
            return str(error)
        return ""


def _says(line: Line) -> Says:
    if isinstance(line, Says):
        return line
    if isinstance(line, str):
        return Says(line)
    calls: Iterable[Any] = line if isinstance(line, Sequence) else [line]
    return Says(calls=[call if isinstance(call, ToolCall) else ToolCall.from_dict(call) for call in calls])


class ScriptedAssistant(Assistant):
    """An assistant that shows its doubles: `model.add(...)` extends the script, and `engine` has the prompts."""

    def __init__(self, model: ScriptedModel, **options: Any) -> None:
        super().__init__(model, **options)
        self.model = model
        self.engine = model.engine


def scripted_assistant(
    script: Iterable[Line] = (),
    *,
    family: str | Syntax | None = None,
    tools: Tools = (),
    store: FileStore | None = None,
    sees: bool = True,
    **options: Unpack[AssistantOptions],
) -> ScriptedAssistant:
    """A real assistant, with `options` as for `Assistant`, whose model gives one line of `script` for each reply.

    A line that the real grammar would refuse, or a script that runs out, raises `ScriptError`. Load options that
    only matter to real weights, such as `threads`, have no effect. The model takes images if it `sees`.
    """
    settings, load_options = split_options(options)
    prefix_store = load_options.get("prefix_store")
    model = ScriptedModel(
        script,
        family=family or load_options.get("syntax"),
        template=load_options.get("template") or TEMPLATE,
        grammar_options=load_options.get("grammar_options"),
        context_tokens=load_options.get("context_tokens") or _CONTEXT_TOKENS,
        prefix_store=prefix_store if isinstance(prefix_store, StateStore) else None,
        sees=sees,
    )
    return ScriptedAssistant(model, tools=tools, store=store, **settings)


class RecordingToolkit(Toolkit):
    """Wraps `tools` and records their `calls`. `answers` maps a tool's name to what it returns in place of running.

    Between `hold()` and `release()`, a call is recorded but does not return.
    """

    def __init__(self, tools: Tools = (), answers: Mapping[str, Any] | None = None) -> None:
        self.calls: list[ToolCall] = []
        self.contexts: list[ToolContext] = []
        self.answers = dict(answers or {})
        self.resets = 0
        self._wrapped = Toolset(tools)
        if unknown := self.answers.keys() - self._wrapped.by_name:
            raise ScriptError(f"answers names {min(unknown)!r}, which is none of the tools.")
        self._held = threading.Event()
        self._released = threading.Event()
        self._released.set()

    def tools(self) -> list[Tool]:
        return [
            replace(_RecordedTool(**vars(tool)), function=partial(self._call, tool)) for tool in self._wrapped.tools
        ]

    def reset(self) -> None:
        self.resets += 1
        self._wrapped.reset()

    def hold(self) -> None:
        self._held.clear()
        self._released.clear()

    def wait_until_held(self) -> None:
        if not self._held.wait(WAIT_SECONDS):
            raise ScriptError("No tool was called.")

    def release(self) -> None:
        self._released.set()

    def _call(self, tool: Tool, /, **arguments: Any) -> Any:
        context = arguments.pop(_CONTEXT_ARGUMENT)
        self.calls.append(context.call)
        self.contexts.append(context)
        if not self._released.is_set():
            self._held.set()
            self._released.wait()
        return self.answers[tool.name] if tool.name in self.answers else tool(**arguments)


class _RecordedTool(Tool):
    """A tool that is given its context, whether or not its function asks for one."""

    @property
    def injected(self) -> Mapping[str, Any]:
        return {**super().injected, _CONTEXT_ARGUMENT: ToolContext}
