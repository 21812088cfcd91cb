"""A small model that guesses the tokens of a large one with the same vocabulary."""

from __future__ import annotations

import math
from collections.abc import Sequence

from local_inference._native.context import EVALUATED
from local_inference._native.sampler import logprobs
from local_inference.core.errors import ModelLoadError
from local_inference.engine.llama.cache.sequence import CachedSequence
from local_inference.engine.llama.drafts.sources import Proposal, Written
from local_inference.engine.llama.loading.load import Loaded
from local_inference.engine.llama.tokenizer import common_length
from local_inference.engine.llama.vision.spans import text_tokens

# A small model's pass costs more than its share of the weights, since each of its operations is short.
_PASS_OVERHEAD = 0.04
# The large model takes the small one's favourite more often than the small one's own probability says.
_CHANCE_WHEN_UNSURE = 0.35


class DraftModel:
    """It keeps a sequence for each of the large model's slots, and runs on that model's worker thread."""

    def __init__(self, small: Loaded, large: Loaded) -> None:
        self.context = small.context
        if small.tokenizer.pieces != large.tokenizer.pieces:
            raise ModelLoadError(f"{small.info.name} cannot draft for {large.info.name}: their vocabularies differ.")
        if not (small.info.can_rewind and small.info.capabilities.generation):
            raise ModelLoadError(f"{small.info.name} cannot draft, since it cannot take a wrong guess back.")
        self.cost = _PASS_OVERHEAD + small.tokenizer.model.weight_bytes / large.tokenizer.model.weight_bytes
        self._sequences = [CachedSequence(number, small.context) for number in range(large.info.slots)]

    def guess(self, slot_number: int, tokens: list[int]) -> Proposal | None:
        """The likeliest token after `tokens`, or None if the pass was stopped or found no room."""
        sequence = self._sequences[slot_number]
        sequence.cut(min(common_length(sequence.tokens, tokens), len(tokens) - 1))
        while batch := tokens[len(sequence.tokens) :][: self.context.batch_tokens]:
            if self.context.process([sequence.entry(batch, [len(batch) - 1])]) != EVALUATED:
                for each in self._sequences:
                    each.cut(0)
                return None
            sequence.extend(batch)
            row = len(batch) - 1
        ((token, logprob),) = logprobs(self.context, row, 0, 1)[1]
        return Proposal(token, _CHANCE_WHEN_UNSURE + (0.99 - _CHANCE_WHEN_UNSURE) * math.exp(logprob))


class DraftModelSource:
    """A draft model's guesses for one reply."""

    def __init__(self, model: DraftModel, prompt: Sequence[int]) -> None:
        self.cost = model.cost
        self._model = model
        self._prompt = text_tokens(prompt)  # It guesses without seeing the images.

    def propose(self, written: Written, least: float) -> list[Proposal]:
        guess = self._model.guess(written.slot_number, [*self._prompt, *written.tokens])
        return [guess] if guess else []
