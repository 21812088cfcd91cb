"""What a chat gives back, piece by piece and whole."""

from dataclasses import dataclass, field
from typing import Any, TypeAlias

from local_inference.chat.errors import Misfit
from local_inference.chat.messages import Message, ToolCall
from local_inference.chat.syntax.types import CallDelta, ReasoningDelta, TextDelta
from local_inference.core.errors import LocalInferenceError
from local_inference.core.result import Certainty, FinishReason, Stats, TokenLogprob
from local_inference.core.stream import Stream


@dataclass(frozen=True)
class RawDelta:
    """Output as the model wrote it, markup included. A stream gives these with `raw=True`."""

    text: str


@dataclass(frozen=True)
class ChatResult:
    """A whole reply.

    `tool_calls` are complete and valid. There are none if the reply was `cut_off`, or if it has an `error`:
    a `CallParseError` (a call is unreadable or not allowed), a `ToolArgumentsError` (the reply's calls are
    then in `rejected_calls`) or an `ExtractionError`. With a response schema, `value` is the parsed text.
    With the option `call_odds`, `certainty` has the odds that the model gave a call, and its chances for `raw`.
    `stop` is the stop string that ended the reply, if one did. A reply whose `finish_reason` is `unknown` may or may
    not be whole: it is not marked `cut_off`, and any calls in it are an `error`.
    """

    text: str = ""
    reasoning: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    finish_reason: FinishReason = "stop_token"
    stats: Stats = field(default_factory=Stats)
    cut_off: bool = False
    error: LocalInferenceError | None = None
    rejected_calls: tuple[ToolCall, ...] = ()
    value: Any = None
    raw: str = field(default="", repr=False)
    prompt: str = field(default="", repr=False)
    logprobs: tuple[TokenLogprob, ...] = field(default=(), repr=False)
    certainty: Certainty | None = field(default=None, repr=False)
    stop: str | None = None

    @property
    def message(self) -> Message:
        """The reply as the next message of its conversation."""
        return Message.assistant(self.text, self.tool_calls, self.reasoning)


class ExtractionError(LocalInferenceError):
    """The model's reply was cut off or does not fit the schema. `result` holds the reply.

    `misfits` are the values that a rule of the schema stopped.
    """

    def __init__(self, message: str, result: ChatResult | None = None, misfits: tuple[Misfit, ...] = ()) -> None:
        super().__init__(message)
        self.result = result
        self.misfits = misfits


ChatEvent: TypeAlias = TextDelta | ReasoningDelta | CallDelta | RawDelta
ChatStream: TypeAlias = Stream[ChatEvent, ChatResult]
