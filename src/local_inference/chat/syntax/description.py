"""How one model family writes a reply.

Calls are written as

    lead  section_open  CALL  separator  CALL ...  section_close  tail

where a CALL is `call_open  header  ARGUMENTS  footer  call_close`. In these texts `$name`, `$id` and `$key`
stand for a tool's name, a call's id and a parameter's name. Where a field lists several spellings, the
first is written and all are admitted. `lead` and `tail` are white space that a model may leave out.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property

from local_inference.chat.syntax.types import Thinking
from local_inference.core.errors import InvalidArgumentError
from local_inference.schema.notation import JSON, Notation


@dataclass(frozen=True)
class Reasoning:
    """What stands around reasoning. `padding` is the white space after `open`, before `close` and after `close`.

    With `ends_at_call`, a call may open before `close`. With `always`, the model reasons even if told not to.
    Reasoning that is `begun` in the prompt goes on at the reply's first character, even if that is a space.
    """

    open: str = "<think>"
    close: str = "</think>"
    padding: tuple[str, str, str] = ("\n", "\n", "\n\n")
    ends_at_call: bool = True
    always: bool = False
    begun: bool = False

    @property
    def opening(self) -> str:
        return self.open + self.padding[0]

    @property
    def closing(self) -> str:
        """The closer as the model writes it. Without its white space, a model may not take it for the end."""
        return self.padding[1] + self.close + self.padding[2]


@dataclass(frozen=True)
class Answer:
    """What stands around visible text. An empty entry in `opens` lets text start with nothing before it.

    Text that is `begun` in the prompt goes on at the reply's first character, even if that is a line break.
    A `gap` at the reply's start is dropped, since the template writes it again before a past reply.
    """

    opens: tuple[str, ...] = ("",)
    close: str = ""
    begun: bool = False
    gap: str = ""

    def closer(self, opening: str) -> str:
        """What ends text that began with `opening`. Where text may be wrapped or not, unwrapped text has no end."""
        return self.close if opening or "" not in self.opens or self.opens == ("",) else ""


@dataclass(frozen=True)
class Braces:
    """Arguments as one object in the syntax's notation."""


@dataclass(frozen=True)
class Keywords:
    """Arguments as `key=value`, with commas between them."""


@dataclass(frozen=True)
class Tags:
    """Each argument as `open`, its value and `close`. Strings are not quoted, so the schema tells their type.

    `open_other` replaces `open` before a value that is not a string. `shield` may stand around a string.
    `nested` is the notation that the writer uses for arrays and objects.
    """

    open: str
    close: str
    open_other: str | None = None
    shield: tuple[str, str] | None = None
    nested: Notation = JSON


@dataclass(frozen=True)
class Syntax:
    """The description that drives the grammar, the parser and the writer.

    `openers` switch from text to calls. The first is the start of `section_open + call_open`, and the others
    may replace it. With `bare`, calls need no opener at the start of a reply, and with `may_stay_open`, no
    `section_close` at its end. `tokens` are the markers that a vocabulary may hold as single tokens.
    `empty_section` and `no_call_tool` are the family's ways to decline to call. `clues` identify a template
    that offers tools but never writes a call: all must occur in it.
    """

    name: str
    openers: tuple[str, ...]
    headers: tuple[str, ...]
    arguments: Braces | Keywords | Tags = field(default_factory=Braces)
    footers: tuple[str, ...] = ("",)
    notation: Notation = JSON
    lead: str = ""
    section_open: str = ""
    call_open: str = ""
    call_close: str = ""
    separator: str = ""
    section_close: str = ""
    may_stay_open: bool = False
    tail: str = ""
    bare: bool = False
    id_pattern: str = "[0-9]{1,6}"
    id_width: int = 1
    max_calls: int | None = None
    empty_section: bool = False
    no_call_tool: str | None = None
    reasoning: Reasoning | None = None
    answer: Answer = Answer()
    tokens: tuple[str, ...] = ()
    end_tokens: tuple[str, ...] = ()
    clues: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for name in ("openers", "headers", "footers", "tokens", "end_tokens", "clues"):
            texts = getattr(self, name)
            if not isinstance(texts, tuple) or not all(isinstance(t, str) and (t or name == "footers") for t in texts):
                raise InvalidArgumentError(f"A syntax's {name} must be a tuple of strings that are not empty.")
        if not self.footers or not self.headers or any(header.count("$name") != 1 for header in self.headers):
            raise InvalidArgumentError("A syntax needs a footer and a header, and each header must have $name once.")
        if not self.bare and not (self.openers and self.start.startswith(self.openers[0])):
            raise InvalidArgumentError("A syntax's first opener must be the start of section_open + call_open.")
        tags = self.arguments
        if isinstance(tags, Tags) and not ("$key" in tags.open and tags.close.strip()):
            raise InvalidArgumentError("Tags need $key in `open`, and a `close` that is more than white space.")

    @property
    def start(self) -> str:
        """What comes before the first call's header."""
        return self.section_open + self.call_open

    @cached_property
    def markers(self) -> tuple[str, ...]:
        """Every marker that the parser must see, and that text from users must not turn into."""
        delimiters = (self.reasoning.open, self.reasoning.close) if self.reasoning else ()
        own = (text.strip() for text in delimiters if not any(token in text for token in self.tokens))
        return (*self.tokens, *own)

    def hidden(self, calls: bool) -> tuple[str, ...]:
        """The markers that are never visible text.

        A token such as `<param` may begin an ordinary word. So may a plain tag such as `<tool_call>`, where no
        `calls` can be made: the answer is then talking about it.
        """
        whole = (token for token in self.tokens if token.endswith((">", "]")))
        return tuple(token for token in whole if calls or "|" in token or "｜" in token)

    def after_gap(self, gap: str) -> Syntax:
        """The syntax of a reply that may begin with white space which is the template's, and no part of its text."""
        return replace(self, answer=replace(self.answer, gap=gap)) if gap else self

    def inside_text(self) -> Syntax:
        """The syntax of what follows a prompt that ends in the middle of the visible text."""
        return replace(self, answer=Answer(close=self.answer.closer(self.answer.opens[0]), begun=True))

    def inside_reasoning(self) -> Syntax:
        """The syntax of what follows a prompt that ends in the middle of the reasoning."""
        return replace(self, reasoning=self.reasoning and replace(self.reasoning, begun=True))

    def thinking_after(self, prompt: str, enabled: bool) -> Thinking:
        """Where the reply to a rendered prompt starts."""
        if self.reasoning is None:
            return "off"
        end = prompt.rstrip()
        if end.endswith(self.reasoning.open.strip()):
            return "open"
        # Harmony's closer is also how each of its prompts ends.
        closed = end.endswith(self.reasoning.close) and self.reasoning.close != self.answer.close
        return "allowed" if (enabled or self.reasoning.always) and not closed else "off"
