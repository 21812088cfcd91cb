"""Reads an engine's output as a reply. Its values are judged afterwards, in `chat.values`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from local_inference.chat.messages import ToolCall
from local_inference.chat.options import Schema, json_schema_of
from local_inference.chat.result import ChatEvent, ChatResult, ExtractionError
from local_inference.chat.syntax.description import Syntax
from local_inference.chat.syntax.grammar import build_grammar
from local_inference.chat.syntax.parser import ReplyParser
from local_inference.chat.syntax.types import (
    CallDelta,
    CallParseError,
    Delta,
    GrammarOptions,
    Mode,
    ParsedCall,
    TextDelta,
    Thinking,
)
from local_inference.chat.tools import Tool
from local_inference.chat.values.answer_text import AnswerText
from local_inference.chat.values.repetition import RepetitionWatch
from local_inference.chat.values.said import Said
from local_inference.core.errors import LocalInferenceError
from local_inference.core.result import GenerationResult
from local_inference.schema.document import JsonSchema
from local_inference.schema.grammar import Grammar
from local_inference.schema.values import Limits


@dataclass(frozen=True)
class Expectation:
    """What a reply may be. `tools` are those that it may call."""

    syntax: Syntax
    tools: Sequence[Tool] = ()
    mode: Mode = "none"
    thinking: Thinking = "off"
    max_calls: int | None = None
    schema: Schema | None = None
    budgeted: bool = False

    def grammar(self, options: GrammarOptions | None, said: Said | None = None) -> Grammar:
        """The grammar of the whole schemas or, given what was `said`, of their form alone."""
        return build_grammar(
            self.syntax,
            self.tools,
            mode=self.mode,
            max_calls=self.max_calls,
            response_schema=None if self.schema is None else json_schema_of(self.schema),
            thinking=self.thinking,
            budgeted=self.budgeted,
            options=options,
            form_only=said is not None,
            digit_commas=said is not None and said.has_digit_commas,
        )


class ReplyReader:
    """Turns an engine's output into events and a result.

    `feed` it the output, `finish` it, review the result's values, and `close` it with the reviewed result.
    """

    def __init__(self, expected: Expectation, said: Said, limits: Limits) -> None:
        self._expected = expected
        self._parser = ReplyParser(
            expected.syntax, expected.tools, thinking=expected.thinking, calls=expected.mode != "none"
        )
        schemas: list[JsonSchema] = [tool.parameters for tool in expected.tools]
        self._answer = None
        if expected.schema is not None:
            schemas.append(json_schema_of(expected.schema))
            self._answer = AnswerText(schemas[-1], limits, said)
        self._watch = RepetitionWatch(said, schemas)

    @property
    def is_stuck(self) -> bool:
        """Whether the model is repeating itself inside a call or an answer, and should be stopped."""
        return self._watch.unit is not None

    def feed(self, piece: str) -> Iterator[ChatEvent]:
        return self._shown(self._parser.feed(piece))

    def finish(self, generation: GenerationResult) -> tuple[Sequence[ChatEvent], ChatResult]:
        """The last events, and a result whose calls and answer are whole, but not yet judged."""
        cut_off = generation.finish_reason not in ("stop_token", "stop_string", "unknown")
        events = list(self._shown(self._parser.finish(cut_off=cut_off)))
        reply = self._parser.reply
        cut_off = cut_off or (reply.error is not None and generation.finish_reason == "stop_string")
        result = ChatResult(
            reply.text,
            reply.reasoning,
            finish_reason=generation.finish_reason,
            stats=generation.stats,
            cut_off=cut_off,
            raw=generation.text,
            logprobs=generation.logprobs,
            certainty=generation.certainty,
            stop=generation.stop,
        )
        if self._answer and not (reply.calls and not reply.text):
            result = self._with_answer(result, self._answer)
        if self.is_stuck:
            kind = CallParseError if self._answer is None else ExtractionError
            stuck = kind(f"The model kept repeating {self._watch.unit!r:.80}, and was stopped.")
            return events, replace(result, finish_reason="error", cut_off=True, error=stuck)
        if cut_off:
            return events, result
        if error := reply.error or self._forbidden(reply.calls) or self._doubt(result, reply.calls):
            return events, replace(result, error=error)
        if reply.calls:
            calls = tuple(ToolCall(call.name, call.arguments) for call in reply.calls)
            return events, replace(result, tool_calls=calls, error=None)
        return events, result

    def close(self, reviewed: ChatResult) -> tuple[Sequence[ChatEvent], ChatResult]:
        """The part of a structured answer that waited for its review, and the final result."""
        if self._answer is None:
            return (), reviewed
        passed = self._answer.passed
        if not reviewed.text.startswith(passed):
            error = ExtractionError("The reply does not fit the schema, in a part that was already streamed.")
            reviewed = replace(reviewed, text=self._answer.text, value=None, error=error)
        rest = reviewed.text[len(passed) :]
        return [TextDelta(rest)] if rest else (), reviewed

    def _shown(self, deltas: Iterable[Delta]) -> Iterator[ChatEvent]:
        for delta in deltas:
            if isinstance(delta, CallDelta):
                self._watch.feed(delta.arguments)
            if self._answer and isinstance(delta, TextDelta):
                self._watch.feed(delta.text)
                if text := self._answer.feed(delta.text):
                    yield TextDelta(text)
            else:
                yield delta

    @staticmethod
    def _with_answer(result: ChatResult, answer: AnswerText) -> ChatResult:
        answer.finish()
        # Text that is no JSON at all is given as it was written.
        result = replace(result, text=answer.text or result.text)
        if answer.error and not result.cut_off:
            return replace(result, error=ExtractionError(f"The reply is not JSON: {answer.error}"))
        return result

    def _doubt(self, result: ChatResult, calls: Sequence[ParsedCall]) -> LocalInferenceError | None:
        """Where it is unknown why a reply ended, more calls may have been due, or more digits of a bare number."""
        if result.finish_reason != "unknown":
            return None
        unknown = "The runtime did not say why the reply ended, so it may have been cut off"
        if calls:
            return CallParseError(f"{unknown}, and its calls are not to be run.")
        if self._answer and result.text.rstrip()[-1:].isdigit():
            return ExtractionError(f"{unknown} inside its number.")
        return None

    def _forbidden(self, calls: Sequence[ParsedCall]) -> CallParseError | None:
        """What a grammar would have prevented."""
        expected = self._expected
        names = {tool.name for tool in expected.tools}
        if unknown := [call.name for call in calls if names and call.name not in names]:
            return CallParseError(f"The model called {unknown[0]!r:.80}, which is not a tool that it may call.")
        if expected.mode == "required" and not calls:
            return CallParseError("A call was required, and the model made none.")
        if expected.max_calls is not None and len(calls) > expected.max_calls:
            return CallParseError(f"The model made {len(calls)} calls, and max_calls is {expected.max_calls}.")
        return None
