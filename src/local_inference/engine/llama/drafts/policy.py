"""Following a reply's draft sources through its grammar, and deciding how many guesses are worth their place."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence, Set
from typing import NamedTuple

from local_inference.engine.llama.drafts.costs import BatchCosts
from local_inference.engine.llama.drafts.sources import MIN_CHANCE, DraftSource, Proposal, Written
from local_inference.engine.llama.tokenizer import Tokenizer

MAX_DRAFT_TOKENS = 48
_CONFIDENT = 0.4
_USUAL_CHANCE = 0.75
# How many hits the stated chances count for, against a reply's own record.
_PRIOR_HITS = 3.0


class Drafted(NamedTuple):
    """A token, its chance if all before it are right, and whether the token after it must be sampled."""

    token: int
    chance: float
    needs_logits: bool


class Room(NamedTuple):
    """The batch that a draft would join: its tokens so far, what it can still take, and how many replies share it."""

    used: int
    tokens: int
    outputs: int
    replies: int = 1


@functools.lru_cache(1024)
def least_useful_chance(costs: BatchCosts, used: int, replies: int) -> float:
    """No draft pays whose first token has a lower chance, even if all after it are sure."""
    lengths = range(1, MAX_DRAFT_TOKENS + 1)
    cheapest = min((costs.of(used + length) - costs.of(used)) / length for length in lengths)
    if_sampled = (cheapest + costs.per_output) / _unguessed_cost(costs, replies)
    if_forced = cheapest / costs.per_token
    return max(min(if_sampled, if_forced), MIN_CHANCE)


def _unguessed_cost(costs: BatchCosts, replies: int) -> float:
    """What a token costs when it has to be sampled in a pass of its own."""
    return costs.of(replies) / replies


class Drafter:
    """Drafts for one reply. It depends on nothing but that reply, so the same request drafts the same way.

    Unless the reply `forces` tokens, it samples even those that its grammar leaves no choice about.
    """

    def __init__(
        self, tokenizer: Tokenizer, costs: BatchCosts, sources: Sequence[DraftSource], ends: Set[int], *, forces: bool
    ) -> None:
        self._forces = forces
        self._tokenizer = tokenizer
        self._costs = costs
        self._sources = sorted(sources, key=lambda source: source.cost)
        self._ends = ends
        self._hits = self._expected_hits = _PRIOR_HITS
        self._guessed: list[Drafted] = []

    def draft(self, written: Written, room: Room) -> list[Drafted]:
        """The run of tokens after those `written` that saves the most time on average."""
        costs = self._costs
        guessed = self._guessed = []
        least = least_useful_chance(costs, room.used, room.replies)
        if least >= 1:
            return []
        trust = min(self._hits / self._expected_hits, 1.0)
        unguessed = _unguessed_cost(costs, room.replies)
        gains = [0.0]
        reach = 1.0
        saved = costs.of(room.used)

        def next_token_is_worth() -> float:
            """What one more guess is likely to save, which is the most that it may cost to make."""
            size = room.used + len(guessed)
            if len(guessed) >= min(room.tokens, MAX_DRAFT_TOKENS):
                return 0
            return reach * _USUAL_CHANCE * trust * unguessed - (costs.of(size + 1) - costs.of(size))

        for step in self._walk(written, least, next_token_is_worth):
            guessed.append(step)
            if step.chance < 1:
                reach *= step.chance * trust
            outputs = sum(each.needs_logits for each in guessed)
            if reach < MIN_CHANCE or len(guessed) > min(room.tokens, MAX_DRAFT_TOKENS) or outputs > room.outputs:
                break
            # A right token would be paid for later anyway. One that is sampled after also saves a pass.
            saved += reach * (unguessed if step.needs_logits else costs.per_token)
            gains.append(saved - outputs * costs.per_output - costs.of(room.used + len(guessed)))
        return guessed[: gains.index(max(gains))]

    def learn(self, written: list[int]) -> None:
        """Score the last guesses, drafted or not, against what came."""
        for step, token in zip(self._guessed, written, strict=False):
            if step.chance < 1:
                self._expected_hits += step.chance
            if step.token != token:
                break
            if step.chance < 1:
                self._hits += 1

    def _walk(self, written: Written, least: float, worth: Callable[[], float]) -> Iterator[Drafted]:
        """Guessed tokens that the grammar allows, each followed by those that it then forces."""
        if not written.constraint.can_branch or not (guesses := self._next_guesses(written, least, worth())):
            return
        branch = written.constraint.branch()
        while guesses and guesses[-1].token not in self._ends:
            token, chance = guesses.pop()
            branch.consume(token)
            run = [token, *branch.take_forced()] if self._forces else [token]
            # Nothing is sampled after the last token, so the run that leads to it is never evaluated.
            if branch.is_complete() or not self._ends.isdisjoint(run):
                return
            for index, each in enumerate(run):
                yield Drafted(each, 1.0 if index else chance, index == len(run) - 1)
            text = b"".join(self._tokenizer.pieces[each] for each in run).decode(errors="ignore")
            written = Written([*written.tokens, *run], written.text + text, branch, written.slot_number)
            guesses = _after_forced(guesses, run[1:])
            if not (guesses and branch.allows(guesses[-1].token)):
                guesses = self._next_guesses(written, MIN_CHANCE, worth())

    def _next_guesses(self, written: Written, least: float, worth: float) -> list[Proposal]:
        """Last first: those of the cheapest source that is confident and that the grammar allows, or else the best."""
        best: list[Proposal] = []
        for source in self._sources:
            if source.cost > max(worth, 0):
                break
            proposed = source.propose(written, least)
            is_better = proposed and (not best or proposed[0].chance > best[0].chance)
            if is_better and written.constraint.allows(proposed[0].token):
                best = proposed
            if best and best[0].chance >= _CONFIDENT:
                break
        return best[::-1]


def _after_forced(guesses: list[Proposal], forced: list[int]) -> list[Proposal]:
    """The guesses (last first) that follow `forced`, if they foresaw it. Their doubt of it passes to the next one."""
    foreseen = guesses[::-1][: len(forced)]
    if len(guesses) <= len(forced) or [guess.token for guess in foreseen] != forced:
        return []
    *later, following = guesses[: len(guesses) - len(forced)]
    return [*later, Proposal(following.token, following.chance * math.prod(guess.chance for guess in foreseen))]
