"""The engine contract over LiteRT-LM."""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from local_inference.core.errors import EmptyPromptError, InvalidArgumentError, PromptTooLongError
from local_inference.core.prompt import Prompt
from local_inference.core.result import Stats
from local_inference.core.stream import EngineStream
from local_inference.delivery.resolve import resolve_model
from local_inference.engine.contract import BaseEngine, Generation
from local_inference.engine.litert.limits import check_load_options, check_request, refusal
from local_inference.engine.litert.load import load
from local_inference.engine.litert.reply import LiteRTReply
from local_inference.engine.litert.tokenizer import CutPrompt
from local_inference.engine.litert.worker import ReplyWorker
from local_inference.engine.load_options import EngineOptions, PathLike
from local_inference.engine.request import Request

if TYPE_CHECKING:
    from typing_extensions import Unpack

# No token is longer, so a text of more characters than this for each token of the context is not worth counting.
_LONGEST_PIECE = 512


class LiteRTEngine(BaseEngine):
    """A loaded `.litertlm` model. Any thread may call it, and replies are written one at a time, in order.

    It takes `context_tokens`, `threads`, `check_memory`, `progress`, and `gpu_layers=-1` for the GPU.
    """

    def __init__(self, model: PathLike, **options: Unpack[EngineOptions]) -> None:
        check_load_options(Path(model).name, options)
        loaded = load(resolve_model(model, progress=options.get("progress")), options)
        self.info = loaded.info
        self.special_tokens = loaded.tokenizer.special
        self._tokenizer = loaded.tokenizer
        self._worker = ReplyWorker(loaded)
        weakref.finalize(self, self._worker.stop)

    def tokenize(self, text: str | Prompt, *, add_bos: bool = True) -> list[int]:
        self._worker.check_open()
        prompt = text if isinstance(text, Prompt) else Prompt(text)
        encoded = self._tokenizer.encode(prompt)
        spells_bos = encoded.text != prompt.text
        return encoded.tokens if add_bos or spells_bos else encoded.tokens[len(self._tokenizer.bos) :]

    def detokenize(self, tokens: Sequence[int], *, special: bool = True) -> str:
        """The text of `tokens`, with U+FFFD for a broken character. `special=False` leaves control tokens out."""
        self._worker.check_open()
        if not isinstance(tokens, Sequence):
            raise InvalidArgumentError(f"tokens must be a list of token ids, not {type(tokens).__name__}.")
        return self._tokenizer.decode(tokens, special=special)

    def prepare_prefix(self, prefix: str | Prompt) -> Stats:
        """Evaluate the start of later prompts now. It is kept in memory alone, and serves greedy replies."""
        return self.generate(prefix, max_tokens=0).result().stats

    def anticipate(self, start: str | Prompt) -> None:
        """Nothing is evaluated ahead, since the runtime cannot leave that work for a prompt that then arrives."""
        self._worker.check_open()

    def close(self) -> None:
        self._worker.close()

    def embed(self, *_: object, **__: object) -> NoReturn:
        raise refusal(self.info.name, "embed()")

    def logits(self, *_: object, **__: object) -> NoReturn:
        raise refusal(self.info.name, "logits()")

    def save_state(self, *_: object, **__: object) -> NoReturn:
        raise refusal(self.info.name, "save_state()")

    def load_state(self, *_: object, **__: object) -> NoReturn:
        raise refusal(self.info.name, "load_state()")

    def _start(self, request: Request) -> Generation:
        self._worker.check_open()
        check_request(request, self.info, self.special_tokens)
        reply = LiteRTReply(request, self._encode(request.prompt), self._tokenizer, self.info)
        generation = EngineStream(reply.feed, self)
        self._worker.submit(reply)
        return generation

    def _encode(self, prompt: Prompt | tuple[int, ...]) -> CutPrompt:
        context_tokens = self.info.context_tokens
        fewest = len(prompt.text) // _LONGEST_PIECE if isinstance(prompt, Prompt) else len(prompt)
        if fewest > context_tokens:
            raise PromptTooLongError(fewest, context_tokens, counted=False)
        encoded = self._tokenizer.encode(prompt)
        if encoded.tokens == self._tokenizer.bos:
            raise EmptyPromptError("The prompt is empty.")
        if len(encoded.tokens) >= context_tokens:
            raise PromptTooLongError(len(encoded.tokens), context_tokens)
        return encoded
