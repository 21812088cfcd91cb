"""What an assistant tells its app: the events of a turn, and its outcome."""

from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from local_inference.assistant.conversation.items import CallItem, Item, Question, Screen
from local_inference.assistant.conversation.texts import Texts
from local_inference.chat.syntax.types import ReasoningDelta, TextDelta
from local_inference.core.errors import PromptTooLongError
from local_inference.core.result import Stats
from local_inference.system.progress import Progress

Phase = Literal["no_model", "loading", "idle", "asking", "writing", "running", "closed"]
Rejection = Literal[
    "busy", "no_model", "closed", "empty", "no_question", "stale", "unconfirmed", "too_late", "cannot_see"
]
FailureCode = Literal[
    "stopped",
    "cut_off",
    "too_long",
    "model_error",
    "tool_error",
    "timeout",
    "already_run",
    "hook_error",
    "not_saved",
    "no_projector",
]


@dataclass(frozen=True)
class Failure:
    """Why a turn failed. `message` is for the user, and `cause`, which may hold secrets, for the developer."""

    code: FailureCode
    message: str
    cause: BaseException | None = field(default=None, repr=False)


@dataclass(eq=False)
class TurnFailed(Exception):
    """Ends a turn. It never reaches the app, but becomes the outcome's `Failure`."""

    code: FailureCode
    cause: BaseException | None = field(default=None, repr=False)
    tool: str = ""

    @classmethod
    def by_model(cls, error: Exception) -> "TurnFailed":
        return cls("too_long" if isinstance(error, PromptTooLongError) else "model_error", error)

    def message_in(self, texts: Texts) -> str:
        return str(getattr(texts, self.code)).format(tool=self.tool)


@dataclass(frozen=True)
class CheckNote:
    """What a `check`, one of the fields of `Checks`, did in a turn. `detail` is the call, value or sentence."""

    check: str
    action: str
    detail: str


@dataclass(frozen=True)
class Outcome:
    """What came of a turn. `reply` is always the text to show, be it an answer, a question or an error's message.

    A `rejected` turn never started, and changed nothing. `stats` has an entry for each call of the model.
    `value` is what the tool returned to `run_tool`. `checks` has a note for each time that a check acted.
    """

    reply: str = ""
    calls: tuple[CallItem, ...] = ()
    question: Question | None = None
    offer: Question | None = None
    screen: Screen | None = None
    error: Failure | None = None
    rejected: Rejection | None = None
    stats: tuple[Stats, ...] = ()
    value: Any = None
    checks: tuple[CheckNote, ...] = ()

    @property
    def ok(self) -> bool:
        return self.error is None and self.rejected is None


@dataclass(frozen=True)
class ItemAdded:
    item: Item


@dataclass(frozen=True)
class ItemChanged:
    """The call with this item's id has moved on."""

    item: CallItem


@dataclass(frozen=True)
class QuestionAsked:
    """A question or an offer is open. Its text came just before, in a `ReplyItem`."""

    question: Question


@dataclass(frozen=True)
class ToolStatus:
    """A tool has run for longer than the status delay."""

    label: str


@dataclass(frozen=True)
class PhaseChanged:
    phase: Phase


@dataclass(frozen=True)
class LoadProgress:
    progress: Progress


@dataclass(frozen=True)
class ConversationChanged:
    """The conversation is a new or a restored one, or has new tools or a new id: draw it again from the state."""

    conversation_id: str


@dataclass(frozen=True)
class TurnEnded:
    outcome: Outcome


Event: TypeAlias = (
    TextDelta
    | ReasoningDelta
    | ItemAdded
    | ItemChanged
    | QuestionAsked
    | ToolStatus
    | PhaseChanged
    | LoadProgress
    | ConversationChanged
    | TurnEnded
)
"""The `TextDelta`s before a `ReplyItem` join to its text, whether the model or the app wrote it."""
