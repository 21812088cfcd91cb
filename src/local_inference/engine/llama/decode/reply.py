"""Writing one reply: sampling, forced tokens, checking drafts, and deciding when it ends."""

import dataclasses
import time
from collections.abc import Mapping

from local_inference._native.sampler import Sampler, logprobs
from local_inference.core.errors import GenerationError, InvalidArgumentError
from local_inference.core.prompt import Prompt
from local_inference.core.result import FinishReason, GenerationResult, TokenLogprob
from local_inference.core.stop_strings import partial_match_length
from local_inference.engine.llama.cache.slot import Slot
from local_inference.engine.llama.decode.constraints import Grammars
from local_inference.engine.llama.decode.jobs import Job
from local_inference.engine.llama.decode.weighing import Weigher
from local_inference.engine.llama.drafts.policy import Drafted, Drafter, Room
from local_inference.engine.llama.drafts.small_model import DraftModel, DraftModelSource
from local_inference.engine.llama.drafts.sources import CopySource, DraftSource, GrammarSource, PredictorSource, Written
from local_inference.engine.llama.loading.load import Loaded
from local_inference.engine.llama.tokenizer import Tokenizer, TokenPrompt, common_length
from local_inference.engine.reply_text import ReplyText
from local_inference.engine.request import Request


def _marker_ids(tokenizer: Tokenizer, argument: str, spellings: tuple[str, ...]) -> set[int]:
    if unknown := [spelling for spelling in spellings if spelling not in tokenizer.markers]:
        raise InvalidArgumentError(f"{argument} names {unknown[0]!r}, which is not a special token of this model.")
    return {tokenizer.markers[spelling] for spelling in spellings}


class ReplyJob(Job):
    """`tokens` is the prompt and all that is decided after it; the slot evaluates them a step later."""

    writes = True

    def __init__(
        self,
        request: Request,
        prompt: TokenPrompt,
        loaded: Loaded,
        grammars: Grammars,
        draft_model: DraftModel | None,
        *,
        speculate: bool,
    ) -> None:
        super().__init__(prompt, needs_logits=True)
        self._created = time.perf_counter()
        tokenizer = self._tokenizer = loaded.tokenizer
        self._request = request
        self._context = loaded.context
        self._context_tokens = loaded.info.context_tokens
        kept = _marker_ids(tokenizer, "keep_special", request.keep_special)
        self._ends = (tokenizer.end_ids - kept) | _marker_ids(tokenizer, "end_tokens", request.end_tokens)
        self._hidden = tokenizer.control_ids - kept
        self._constraint = grammars.start(request.grammar, self._ends, self._hidden)
        self._sampler = Sampler(tokenizer.model, request.sampling)
        self._text = ReplyText(request.stop, request.chunk_tokens, self.feed.items.append)
        # A forced token has no logits, so no log-probability either.
        self._forces = speculate and request.logprobs is None
        prompt_text = request.prompt.text if isinstance(request.prompt, Prompt) else ""
        sources: list[DraftSource] = [
            PredictorSource(tokenizer, request.predictor),
            CopySource(tokenizer, prompt_text),
            GrammarSource(tokenizer),
        ]
        if draft_model is not None:
            sources.append(DraftModelSource(draft_model, prompt.tokens))
        self._drafter = Drafter(tokenizer, loaded.costs, sources, self._ends, forces=self._forces)
        self._drafts = speculate
        self._cutoff = request.cutoff
        self._weigher = request.fork and Weigher(request.fork, tokenizer, loaded.context)
        budget = self._context_tokens if request.max_tokens is None else request.max_tokens
        self._budget_end = len(self.tokens) + budget
        self._limit = min(self._budget_end, self._context_tokens)

        self._draft: list[Drafted] = []
        self._logprobs: list[TokenLogprob] = []
        self._reason: FinishReason | None = None
        self._stop: str | None = None
        self._opened = False
        self._first_token_at: float | None = None
        self._held: list[int] = []
        self._forced = self._drafted = self._accepted = 0

    def before_last_chunk(self) -> None:
        """Tokens that the grammar opens with join the prompt's last batch. Their text waits for that batch."""
        if self._opened:
            return
        self._opened = True
        if self._forces and self._cutoff is None:
            self._held = self._constraint.take_forced()
            self.tokens += self._held[: self._limit - len(self.tokens)]

    def draft(self, slot: Slot, room: Room) -> list[Drafted]:
        self._draft = []
        tokens = min(room.tokens, self._limit - len(self.tokens) - 1)
        if self._drafts and tokens > 0 and not self._constraint.is_complete():
            text = self._text.written + "".join(map(self._tokenizer.spell, self._held))
            written = Written(self.tokens[len(self.prompt.tokens) :], text, self._constraint, slot.number)
            self._draft = self._drafter.draft(written, Room(room.used, tokens, room.outputs, room.replies))
        return self._draft

    def advance(self, slot: Slot, rows: Mapping[int, int]) -> None:
        start = len(self.tokens)
        draft = [step.token for step in self._draft]
        if self._first_token_at is None:
            self._first_token_at = time.perf_counter()
            del self.tokens[len(self.prompt.tokens) :]
            self._write(self._held, forced=True)
            self._held = []
            self._apply_cutoff()
        # Each token is sampled as it would be with no draft. The draft only decides whether logits are at hand.
        while self._reason is None and len(self.tokens) - 1 in rows:
            if self.tokens[start:] != draft[: len(self.tokens) - start]:
                break
            token, chance = self._sample(rows[len(self.tokens) - 1])
            self._write([token], chance=chance)
            self._apply_cutoff()
            if self._forces and self._reason is None and (forced := self._constraint.take_forced()):
                self._write(forced, forced=True)
        self._drafter.learn(self.tokens[start:])
        if draft:
            self._drafted += len(draft)
            self._accepted += common_length(self.tokens[start:], draft)
            self._draft = []
        if self._reason is not None:
            self.feed.finish(self._result("cancelled" if self.feed.cancelled else self._reason))

    def end_cancelled(self) -> None:
        self.feed.finish(self._result("cancelled"))

    def fail(self, error: Exception) -> None:
        if self.feed.cancelled:
            self.end_cancelled()
            return
        failure = GenerationError(str(error), self._result("error"))
        failure.__cause__ = error
        self.feed.fail(failure)

    def _sample(self, row: int) -> tuple[int, float]:
        """The next token and, if the request has a fork, its chance."""
        constraint = self._constraint
        self._sampler.load(self._context, row)
        # The model's own choice nearly always fits, and checking one token is far cheaper than a mask.
        mask = None
        refused = 0
        while (token := self._sampler.pick(mask)) >= 0 and not constraint.allows(token):
            self._sampler.ban(token)
            refused += 1
            if refused == constraint.tries_before_mask:
                mask = constraint.mask()
        if token < 0:
            raise GenerationError("No token is possible here: the grammar and logit_bias rule out every finite logit.")
        chance = 1.0
        if self._weigher:
            token, chance = self._weigher.weigh(row, token, self._text.written, constraint.allows)
        if token not in self._ends:
            constraint.consume(token)
            if self._request.logprobs is not None:
                logprob, top = logprobs(self._context, row, token, self._request.logprobs)
                pieces = self._tokenizer.pieces
                rivals = tuple(TokenLogprob(rival, pieces[rival], value) for rival, value in top)
                self._logprobs.append(TokenLogprob(token, pieces[token], logprob, rivals))
        return token, chance

    def _write(self, tokens: list[int], *, forced: bool = False, chance: float = 1.0) -> None:
        """Add tokens that the grammar has already passed, until one of them ends the reply."""
        for token in tokens:
            if len(self.tokens) >= self._limit:
                break
            self.tokens.append(token)
            if forced:
                self._forced += 1
            if token in self._ends:
                self._reason = "stop_token"
                self._stop = self._tokenizer.spell(token)
                return
            self._sampler.accept(token)
            if self._weigher:
                self._weigher.record(token, len(self._text.written), chance)
            self._text.add(b"" if token in self._hidden else self._tokenizer.pieces[token])
            if self._text.stop_found is not None:
                self._reason = "stop_string"
                self._stop = self._text.stop_found
                return
        else:
            if self._constraint.is_complete():
                self._reason = "stop_token"
                return
        if len(self.tokens) >= self._limit:
            self._reason = "max_tokens" if len(self.tokens) >= self._budget_end else "context_full"

    def _apply_cutoff(self) -> None:
        cutoff = self._cutoff
        written = self._text.written
        if cutoff is None or self._reason or len(self.tokens) - len(self.prompt.tokens) < cutoff.after_tokens:
            return
        marker = cutoff.text.strip()
        if marker in written:
            self._cutoff = None
        elif not self._text.inside_character and not partial_match_length(written, [marker]):
            self._cutoff = None
            for token in self._tokenizer.encode_continuation(cutoff.lead_in + cutoff.text):
                if self._reason or token in self._ends or not self._constraint.allows(token):
                    break
                self._constraint.consume(token)
                self._write([token], forced=True)

    def _result(self, reason: FinishReason) -> GenerationResult:
        now = time.perf_counter()
        stats = self.stats()
        written = () if self._first_token_at is None else tuple(self.tokens[len(self.prompt.tokens) :])
        if self._first_token_at is not None:
            stats = dataclasses.replace(
                stats,
                new_tokens=len(written),
                forced_tokens=self._forced,
                drafted_tokens=self._drafted,
                accepted_tokens=self._accepted,
                time_to_first_token=self._first_token_at - self._created,
                prefill_seconds=self._first_token_at - (self.started or self._created),
                decode_seconds=now - self._first_token_at,
            )
        stop = self._stop if reason == self._reason else None
        certainty = self._weigher.certainty() if self._weigher else None
        return GenerationResult(self._text.finish(), reason, stats, written, tuple(self._logprobs), stop, certainty)
