"""The generations that one reply takes: usually one, and more where the model declines or a value is chosen again."""

from __future__ import annotations

import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from local_inference.chat.errors import Misfit, ToolArgumentsError
from local_inference.chat.plan import ChatPlan
from local_inference.chat.reply import ReplyReader
from local_inference.chat.result import ChatEvent, ChatResult, RawDelta
from local_inference.chat.syntax.types import GrammarOptions, TextDelta
from local_inference.chat.values.review import Review
from local_inference.chat.values.said import Said
from local_inference.core.errors import LocalInferenceError
from local_inference.core.result import GenerationResult, Stats
from local_inference.core.stream import Relay, Steps
from local_inference.engine.contract import BaseEngine
from local_inference.engine.request import DEFAULT_MAX_TOKENS, Fork
from local_inference.schema.grammar import Grammar

_MAX_REWRITTEN_TOKENS = 256
_log = logging.getLogger("local_inference.chat")


class _RewritingCancelled(Exception):
    """The reply was cancelled while one of its values was being written again."""


class ReplyWriter:
    """Has the engine write one reply, and reviews its values. Its `steps` are those of the reply's stream."""

    def __init__(self, engine: BaseEngine, plan: ChatPlan, grammar_options: GrammarOptions) -> None:
        self._engine = engine
        self._plan = plan
        self._constrained = plan.options.get("constrain", True)
        self._grammar_options = grammar_options if self._constrained else GrammarOptions()
        self._said = Said(plan.messages)
        self._reader: ReplyReader

    def steps(self) -> Steps[ChatEvent, ChatResult]:
        plan = self._plan
        result = yield from self._generate(plan)
        if plan.may_decline and _is_silent(result):
            declining = result.stats
            plan = plan.without_calls()
            result = yield from self._generate(plan)
            result = replace(result, stats=_after(declining, result.stats))
        result = yield from self._review(plan, result)
        events, result = self._reader.close(result)
        yield events
        if isinstance(result.error, ToolArgumentsError) and result.error.misfits and plan.options.get("explain", True):
            explanation = ("\n\n" if result.text else "") + _explain(result.error.misfits)
            yield [TextDelta(explanation)]
            return replace(result, text=result.text + explanation)
        if plan.options.get("anticipate", True) and not (result.cut_off or result.error or _is_silent(result)):
            # The reply stands even if there can be no next prompt.
            with suppress(LocalInferenceError):
                self._engine.anticipate(plan.next_start(result.message))
        return result

    def _generate(self, plan: ChatPlan) -> Steps[ChatEvent, ChatResult]:
        expected = plan.expected
        options = plan.options
        has_grammars = self._engine.info.capabilities.grammars
        constrained = self._constrained and has_grammars and (expected.tools or expected.schema is not None)
        grammar = expected.grammar(self._grammar_options, self._said) if constrained else None
        reader = self._reader = ReplyReader(expected, self._said, self._grammar_options.limits)
        lead_in = plan.lead_in
        prompt = replace(plan.prompt, text=plan.prompt.text + lead_in)
        _log.debug("Prompt: %r", prompt.text)
        generation = self._engine.generate(
            prompt,
            max_tokens=options.get("max_tokens", DEFAULT_MAX_TOKENS),
            stop=plan.stop,
            grammar=grammar,
            sampling=plan.sampling,
            logprobs=options.get("logprobs"),
            keep_special=plan.kept_tokens,
            end_tokens=plan.end_tokens,
            cutoff=plan.cutoff,
            predictor=plan.predictor,
            fork=self._fork(plan),
        )

        def feed(piece: str) -> Iterator[ChatEvent]:
            if options.get("raw", False):
                yield RawDelta(piece)
            yield from reader.feed(piece)
            if reader.is_stuck:
                generation.cancel()

        if lead_in:
            yield feed(lead_in)
        generated: GenerationResult = yield Relay(generation, feed)
        generated = replace(generated, text=lead_in + generated.text)
        _log.debug("Output (%s): %r", generated.finish_reason, generated.text)
        events, result = reader.finish(generated)
        yield events
        return replace(result, prompt=plan.prompt.text)

    def _fork(self, plan: ChatPlan) -> Fork | None:
        """The choice between a call and text, if the request wants it weighed."""
        threshold = plan.options.get("call_odds")
        if threshold is None:
            return None
        syntax = plan.expected.syntax
        bare_starts = (syntax.start + header.partition("$name")[0] for header in syntax.headers if syntax.bare)
        # A model that reasons first is left to its own conclusion.
        can_lean = plan.expected.mode == "auto" and plan.expected.thinking == "off"
        return Fork((*syntax.openers, *filter(None, bare_starts)), threshold if can_lean else math.inf)

    def _review(self, plan: ChatPlan, result: ChatResult) -> Steps[ChatEvent, ChatResult]:
        spent: list[Stats] = []

        def ask(start: str, grammar: Grammar) -> Steps[ChatEvent, GenerationResult]:
            generation = self._engine.generate(
                replace(plan.prompt, text=plan.prompt.text + start),
                max_tokens=_MAX_REWRITTEN_TOKENS,
                grammar=grammar,
                logprobs=1,
                keep_special=plan.kept_tokens,
                end_tokens=plan.end_tokens,
            )
            generated: GenerationResult = yield Relay(generation, lambda _: ())
            spent.append(generated.stats)
            if generated.finish_reason == "cancelled":
                raise _RewritingCancelled
            return generated

        can_ask = self._constrained and self._engine.info.capabilities.logprobs
        review = Review(plan.expected, self._grammar_options, self._said, ask if can_ask else None)
        try:
            result = yield from review.of(result)
        except _RewritingCancelled:
            result = replace(result, tool_calls=(), cut_off=True, finish_reason="cancelled")
        return replace(result, stats=_with_rewrites(result.stats, spent))


def _is_silent(result: ChatResult) -> bool:
    return result.finish_reason == "stop_token" and not (result.text.strip() or result.tool_calls or result.error)


def _explain(misfits: Sequence[Misfit]) -> str:
    reasons = (f"For {m.tool}, {m.path or 'the input'} cannot be {m.shown}: it {m.rule}." for m in misfits)
    return f"I did not do that. {' '.join(reasons)}"


def _after(first: Stats, second: Stats) -> Stats:
    """The second reply's figures, with all of the first counted as its prefill."""
    seconds = first.prefill_seconds + first.decode_seconds
    return replace(
        second,
        reused_tokens=first.reused_tokens,
        reused_from=first.reused_from,
        forward_passes=first.forward_passes + second.forward_passes,
        time_to_first_token=first.time_to_first_token + first.decode_seconds + second.time_to_first_token,
        prefill_seconds=seconds + second.prefill_seconds,
    )


def _with_rewrites(stats: Stats, rewrites: Sequence[Stats]) -> Stats:
    return replace(
        stats,
        forward_passes=stats.forward_passes + sum(each.forward_passes for each in rewrites),
        decode_seconds=stats.decode_seconds + sum(each.prefill_seconds + each.decode_seconds for each in rewrites),
    )
