"""Reusing what the runtime has evaluated. It cannot rewind a session, but it can clone one."""

import secrets
from typing import Any, NamedTuple

import litert_lm  # type: ignore[import-untyped]

from local_inference.core.sampling import Sampling
from local_inference.engine.litert.tokenizer import CutPrompt, PromptTokenizer

_SEEDS = 2**31
_MAX_CHECKPOINTS = 16


class _SessionAt(NamedTuple):
    """A session that holds exactly this start of a prompt."""

    session: Any
    text: str
    tokens: list[int]


class Checkpoints:
    """Sessions that each continue the one before. Such clones share one cache, so they cost next to no memory."""

    def __init__(self, runtime: Any, tokenizer: PromptTokenizer) -> None:
        self._runtime = runtime
        self._tokenizer = tokenizer
        self._line: list[_SessionAt] = []
        self._sampling = Sampling()

    def evaluate(self, prompt: CutPrompt, sampling: Sampling) -> int:
        """Bring the line to the end of `prompt`, and tell how many tokens were reused."""
        self._use(sampling)
        while self._line and not self._leads_to(prompt, self._line[-1].text, self._line[-1].tokens):
            self._line.pop().session.close()
        # A session's last token waits for the next pass.
        reused = len(self._line[-1].tokens) - 1 if self._line else 0
        try:
            for place in sorted({*prompt.marks, len(prompt.text)}):
                self._extend(prompt, place)
        except RuntimeError:
            # The runtime pads what it is given to whole blocks. Near the context's end, they fit only if they are
            # counted from its start.
            self.clear()
            self._extend(prompt, len(prompt.text))
            return 0
        return reused

    def branch(self) -> Any:
        """A session to write a reply in, which the caller must close before the next `evaluate`."""
        return self._line[-1].session.clone()

    def clear(self) -> None:
        while self._line:
            self._line.pop().session.close()

    def _use(self, sampling: Sampling) -> None:
        """A clone keeps its session's sampler, and goes on with its random numbers, so a seed needs a new session."""
        wanted = sampling if sampling.temperature else Sampling()
        if wanted != self._sampling or wanted.seed is not None:
            self.clear()
        self._sampling = wanted

    def _leads_to(self, prompt: CutPrompt, text: str, tokens: list[int]) -> bool:
        """Whether going on from this start gives the prompt's own tokens."""
        if not prompt.text.startswith(text):
            return False
        return tokens + self._tokenizer.encode_texts(prompt.texts(len(text), len(prompt.text))) == prompt.tokens

    def _extend(self, prompt: CutPrompt, place: int) -> None:
        last = self._line[-1] if self._line else _SessionAt(None, "", self._tokenizer.bos)
        if place <= len(last.text):
            return
        texts = prompt.texts(len(last.text), place)
        tokens = last.tokens + self._tokenizer.encode_texts(texts)
        if not self._leads_to(prompt, prompt.text[:place], tokens):
            return
        session = self.branch() if self._line else self._new_session()
        try:
            session.run_prefill(texts)
        except RuntimeError:
            session.close()
            raise
        self._line.append(_SessionAt(session, prompt.text[:place], tokens))
        if len(self._line) > _MAX_CHECKPOINTS:
            # The first has the system message and the tools, which every conversation begins with.
            self._line.pop(1).session.close()

    def _new_session(self) -> Any:
        sampling = self._sampling
        size = self._tokenizer.vocabulary.size
        if sampling.temperature:
            sampler = litert_lm.SamplerConfig(
                top_k=min(sampling.top_k or size, size),
                top_p=sampling.top_p,
                temperature=sampling.temperature,
                seed=secrets.randbelow(_SEEDS) if sampling.seed is None else sampling.seed % _SEEDS,
            )
        else:
            sampler = litert_lm.SamplerConfig(top_k=1)
        # It gets no budget of its own, since it would not say when that was spent.
        return self._runtime.create_session(apply_prompt_template=False, sampler_config=sampler)
