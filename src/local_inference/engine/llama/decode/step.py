"""The one decode step: every busy slot's pending, forced and drafted tokens in one batch."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from local_inference._native.context import ABORTED
from local_inference.engine.llama.cache.slot import Slot
from local_inference.engine.llama.cache.states import States
from local_inference.engine.llama.decode.jobs import Job
from local_inference.engine.llama.drafts.policy import Room
from local_inference.engine.llama.loading.load import MAX_OUTPUTS, Loaded
from local_inference.engine.llama.tokenizer import common_length
from local_inference.engine.llama.vision.spans import outside_span

# While replies are streaming, another's prompt is taken in pieces this long.
_SHARED_PREFILL_TOKENS = 128
# A part of a prompt this long is worth a checkpoint: a cancel or an edit would otherwise lose seconds.
_CHECKPOINTED_RUN_TOKENS = 128
# Where a prompt has no marks, the next one is taken to differ in at most this many of its last tokens.
_UNMARKED_TAIL = 12
# Smaller passes are over soon, and stopping one would cost a model that cannot rewind its state.
_ABORTABLE_TOKENS = 16


@dataclass
class Run:
    """One slot's part of a batch: `known` tokens of its job, then guesses and padding."""

    slot: Slot
    job: Job
    tokens: list[int]
    known: int
    is_last: bool
    outputs: list[int] = field(default_factory=list)


class DecodeStep:
    """Plans a batch when made. After `evaluate`, `apply` takes in each run's results."""

    def __init__(self, loaded: Loaded, states: States, busy: Mapping[Slot, Job], size: int) -> None:
        self._states = states
        self._context = loaded.context
        self.runs: list[Run] = []
        self.size = 0
        prefilling = {slot: len(slot.tokens) < len(job.prompt.tokens) for slot, job in busy.items()}
        if any(prefilling.values()) and not all(prefilling.values()):
            size = min(size, _SHARED_PREFILL_TOKENS)
        for slot in sorted(busy, key=prefilling.__getitem__):
            if self.size < size:
                self._add_known(slot, busy[slot], size - self.size)
        writing = [run for run in self.runs if run.is_last and run.job.writes]
        # A recurrent state can be taken back only within one micro-batch.
        if any(run.slot.needs_checkpoints for run in writing):
            size = min(size, loaded.context.micro_batch_tokens)
        # llama.cpp evaluates recurrent sequences together only where they are equally long.
        if len(self.runs) > 1 and loaded.tokenizer.model.has_recurrent_state:
            return
        outputs = MAX_OUTPUTS - sum(len(run.outputs) for run in self.runs)
        for run in writing:
            draft = run.job.draft(run.slot, Room(self.size, self._spare(run, size), outputs, len(writing)))
            if not draft:
                continue
            run.outputs += [run.known + index for index, step in enumerate(draft) if step.needs_logits]
            run.tokens += [step.token for step in draft]
            outputs -= sum(step.needs_logits for step in draft)
            self.size += len(draft)
        if writing:
            run = writing[-1]
            padding = loaded.costs.padding(self.size)
            context_left = loaded.info.context_tokens - len(run.slot.tokens) - len(run.tokens)
            if padding <= min(self._spare(run, size), context_left):
                run.tokens += run.tokens[-1:] * padding

    @property
    def is_long(self) -> bool:
        """Whether it is worth stopping halfway."""
        return self.size > _ABORTABLE_TOKENS

    def evaluate(self) -> int:
        status = self._context.process([run.slot.entry(run.tokens, run.outputs) for run in self.runs])
        if status == ABORTED:
            for run in self.runs:
                run.slot.recover()
        return status

    def apply(self, run: Run, first_row: int) -> None:
        slot = run.slot
        job = run.job
        start = len(slot.tokens)
        job.passes += 1
        slot.extend(run.tokens)
        if len(run.tokens) == run.known and start < len(job.prompt.tokens):
            self._keep_if_wanted(run)
        if not run.is_last:
            return
        job.advance(slot, {start + offset: first_row + offset for offset in run.outputs})
        if len(run.tokens) > run.known:
            # A reply that goes on needs logits for its last token, so that one is evaluated again.
            right = common_length(run.tokens[run.known :], job.tokens[start + run.known : len(job.tokens) - 1])
            if run.known + right < len(run.tokens):
                slot.cut(start + run.known + right)

    def _spare(self, run: Run, size: int) -> int:
        """How many tokens that may have to be taken back can still join `run`."""
        return min(size - self.size, run.slot.longest_undoable_run - len(run.tokens))

    def _add_known(self, slot: Slot, job: Job, room: int) -> None:
        start = len(slot.tokens)
        prompt_length = len(job.prompt.tokens)
        pause = (
            min((at for at in self._pauses(slot, job) if at > start), default=None) if start < prompt_length else None
        )
        if pause is None and prompt_length - start <= room:
            job.before_last_chunk()
        end = min(pause or len(job.tokens), start + room)
        is_last = end == len(job.tokens) and (pause is None or not job.writes)
        outputs = [end - start - 1] if is_last and job.needs_logits else []
        self.runs.append(Run(slot, job, job.tokens[start:end], end - start, is_last, outputs))
        self.size += end - start

    def _pauses(self, slot: Slot, job: Job) -> list[int]:
        """Where a batch must end, for the state there to be kept, or since an image comes next."""
        prompt = job.prompt
        pauses = list(job.spans)
        if slot.needs_checkpoints and (prompt.marks or job.writes):
            pauses += prompt.marks or [outside_span(prompt.tokens, len(prompt.tokens) - _UNMARKED_TAIL)]
        if len(slot.tokens) < prompt.lasting and self._states.lacks(prompt.tokens[: prompt.lasting]):
            pauses.append(prompt.lasting)
        return [pause for pause in pauses if pause < min(len(prompt.tokens), len(job.tokens))]

    def _keep_if_wanted(self, run: Run) -> None:
        slot = run.slot
        prompt = run.job.prompt
        length = len(slot.tokens)
        if length == prompt.lasting and self._states.lacks(slot.tokens):
            self._states.keep(slot)
        if length in prompt.marks or (not run.is_last and (run.known >= _CHECKPOINTED_RUN_TOKENS or not prompt.marks)):
            slot.checkpoint(pin=length == prompt.lasting)
