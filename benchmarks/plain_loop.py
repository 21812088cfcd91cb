"""The tool loop that an app would write for itself on `ChatModel`, as a baseline for `Assistant`.

It has no date line and no checks. Like the assistant, it asks before an irreversible call, and a bare yes or no settles
that. Any other answer goes to the model, and the call runs if the model writes the same call again: without this, the
baseline would lose every confirmation in a person's own words by construction.
"""

from local_inference import ENGLISH, ChatModel, Message, Outcome, Question, ToolCall, ToolResult
from local_inference.assistant import CallItem
from local_inference.assistant.tools.toolkit import Toolset
from local_inference.chat.json_values import json_text
from local_inference.testing import App

MAX_ROUNDS = 4
WAITING = "Not run yet: the user was asked to confirm. If they agree, make the same call again."


class PlainLoop:
    def __init__(self, model: ChatModel, app: App, **chat_options) -> None:
        self._model = model
        self._options = chat_options
        tools = Toolset(app.tools).tools
        self._tools = {tool.name: tool for tool in tools}
        self._texts = app.settings.get("texts", ENGLISH)
        self._messages = [Message.system(app.settings["system"])] if app.settings.get("system") else []
        self._queue: list[ToolCall] = []
        self._agreed: ToolCall | None = None
        self._items: list[CallItem] = []

    def send(self, text: str) -> Outcome:
        self._items = []
        self._hear(text)
        for rounds in range(MAX_ROUNDS + 1):
            if question := self._run_queue():
                return Outcome(question.text, tuple(self._items), question)
            choice = "auto" if rounds < MAX_ROUNDS else "none"
            tools = list(self._tools.values())
            result = self._model.chat(self._messages, tools=tools, tool_choice=choice, **self._options)
            self._queue = list(result.tool_calls or result.rejected_calls)
            self._messages.append(Message.assistant(result.text, self._queue))
            if not self._queue:
                break
        return Outcome(result.text, tuple(self._items))

    def _hear(self, text: str) -> None:
        self._agreed = self._queue[0] if self._queue else None
        answer = self._texts.answer_in(text) if self._queue else None
        if answer:
            return
        for call in self._queue:
            self._record(call, "declined", WAITING if answer is None else self._texts.result_declined)
        self._queue = []
        if answer is None:
            self._messages.append(Message.user(text))
        else:
            self._agreed = None

    def _run_queue(self) -> Question | None:
        """Run the waiting calls, up to the first that needs a yes."""
        while self._queue:
            call = self._queue[0]
            if call == self._agreed:
                self._agreed = None
            elif self._tools[call.name].side_effect == "irreversible":
                self._items.append(CallItem(0, call, "model", "asking"))
                text = self._texts.question.format(call=f"{call.name}({json_text(call.arguments)})")
                return Question(call.id, text, call, ())
            self._record(self._queue.pop(0), *run_call(self._tools[call.name], call))
        return None

    def _record(self, call: ToolCall, status: str, result: str) -> None:
        self._items.append(CallItem(0, call, "model", status, result))
        self._messages.append(Message.tool(call, result))


def run_call(tool, call: ToolCall) -> tuple[str, str]:
    """The status of a call, and the text that the model reads."""
    try:
        value = tool(**tool.bind(call.arguments))
    except Exception as error:
        return "error", f"Error: {error}"
    if isinstance(value, ToolResult):
        if value.code:
            return "error", f"Error: {value.message}"
        value = value.value
    return "done", value if isinstance(value, str) else json_text(value)
