"""One try of the model's at its next reply, shown to the user as far as the checks allow."""

from dataclasses import dataclass, field, replace

from local_inference.assistant.checks.reports import Fault, ReportGate
from local_inference.chat.messages import ToolCall
from local_inference.chat.options import ChatOptions
from local_inference.chat.result import ChatResult


@dataclass
class Draft:
    """A reply as it is written, with these `options` on top of the assistant's. `hint` follows the last message.

    With a `gate`, text is shown only once it has passed. Unless it is `streamed`, none is. `shown` is what was.
    A draft `is_lost` if the model was pushed into a call, and never came to its end. It `is_chosen` if the app
    asked for a call. One that `is_rival` was held to a tool that the model had passed over, and one that `is_alone`
    is written without the earlier turns. Since they had no choice of tool, they are given a `name_chance`.
    """

    options: ChatOptions = field(default_factory=ChatOptions)
    hint: str = ""
    gate: ReportGate | None = None
    streamed: bool = True
    shown: str = ""
    began_call: bool = False
    is_lost: bool = False
    is_chosen: bool = False
    is_rival: bool = False
    name_chance: float | None = None
    is_alone: bool = False
    result: ChatResult = field(default_factory=ChatResult)

    @property
    def calls(self) -> tuple[ToolCall, ...]:
        return self.result.tool_calls or self.result.rejected_calls

    @property
    def was_pushed(self) -> bool:
        """Whether the model had to call, or would rather have answered in words."""
        return self.is_reluctant or (self.result.certainty is not None and self.options.get("tool_choice") != "auto")

    @property
    def is_reluctant(self) -> bool:
        """Whether the model had the choice, and would rather have answered in words."""
        certainty = self.result.certainty
        return certainty is not None and self.options.get("tool_choice") == "auto" and certainty.odds < 0

    @property
    def is_capped(self) -> bool:
        """Whether the model may have had more calls to write. A limit of one is set on purpose."""
        most = self.options.get("max_calls")
        return most != 1 and len(self.calls) == most

    @property
    def is_hopeless(self) -> bool:
        """Whether the model can stop, since the reply will not be used."""
        return self.gate is not None and self.gate.is_hopeless and not self.began_call

    @property
    def fault(self) -> Fault | None:
        """That of a reply in words. One with calls goes ahead without its text."""
        return self.gate.fault if self.gate and not self.calls else None

    @property
    def is_faulty(self) -> bool:
        return self.fault is not None

    def take_text(self, piece: str) -> str:
        """What may be shown now that `piece` is written."""
        if self.gate:
            piece = self.gate.feed(piece)
        if not self.streamed:
            return ""
        self.shown += piece
        return piece

    def replace_call(self, call: ToolCall) -> None:
        """Put a mended `call` in the place of its only one, which may have been refused."""
        self.result = replace(self.result, tool_calls=(call,), rejected_calls=(), error=None)

    def finish(self, result: ChatResult) -> None:
        self.result = result
        if self.gate:
            self.gate.close()
            if self.gate.fault and self.calls:
                self.result = replace(result, text=self.shown)
