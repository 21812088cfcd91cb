"""The public face of the engine. It checks arguments in the caller's thread and hands jobs to the worker."""

from __future__ import annotations

import atexit
import dataclasses
import weakref
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from local_inference.core.checks import as_path, check_function, check_int
from local_inference.core.errors import (
    EmptyPromptError,
    EngineClosedError,
    InvalidArgumentError,
    PromptTooLongError,
)
from local_inference.core.prompt import IMAGE_TOKEN, Prompt
from local_inference.core.result import Stats
from local_inference.core.stream import EngineStream, Stream
from local_inference.delivery.resolve import classify, draft_model_for, resolve_model
from local_inference.engine.contract import Generation, PromptLike, StateStore, as_prompt
from local_inference.engine.llama import embeddings
from local_inference.engine.llama.cache.parking import PARKED_BYTES_PER_SLOT, Parking
from local_inference.engine.llama.cache.prefix_store import PrefixStore
from local_inference.engine.llama.cache.slot import Slot
from local_inference.engine.llama.cache.states import States
from local_inference.engine.llama.decode.constraints import Grammars
from local_inference.engine.llama.decode.jobs import Job
from local_inference.engine.llama.decode.reply import ReplyJob
from local_inference.engine.llama.decode.scheduler import Scheduler
from local_inference.engine.llama.drafts.small_model import DraftModel
from local_inference.engine.llama.loading.load import Loaded, load
from local_inference.engine.llama.loading.options import LoadOptions, adapter_scales
from local_inference.engine.llama.tokenizer import TokenPrompt
from local_inference.engine.llama.vision.sight import Sight, existing_projector, projector_finder
from local_inference.engine.llama.vision.spans import outside_span, text_tokens
from local_inference.engine.load_options import Adapters, PathLike
from local_inference.engine.open import RoutingEngine
from local_inference.engine.request import Request
from local_inference.system.progress import ProgressCallback

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

_engines: weakref.WeakSet[Engine] = weakref.WeakSet()


@atexit.register
def _close_all() -> None:
    """Free the weights. Python keeps them if a daemon thread runs, and Metal aborts an exit that leaves any."""
    for engine in list(_engines):
        engine.close()


class _Parts(NamedTuple):
    """What an engine holds while it is open."""

    loaded: Loaded
    grammars: Grammars
    states: States
    scheduler: Scheduler
    draft_model: DraftModel | None
    sight: Sight


class Engine(RoutingEngine):
    """A loaded model. Any thread may call it; with one slot, calls run one at a time, in order.

    `model` is a catalog id, a `.gguf` path, a safetensors folder or `hf:owner/repo[/file.gguf]`.
    `slots` replies can share forward passes, and the one context. `speculate` feeds forced tokens and
    drafts in batches, and `idle_prefill` lets `anticipate` work; both can be changed at any time.
    Conversations that lose their slot keep their caches in up to `parked_bytes` of memory.
    `kernels=False` leaves all arithmetic to llama.cpp. `draft_model` is a small model that guesses this one's
    tokens; True takes the one that the catalog names. `projector` is the file that lets a model see, in place of the
    one that its name brings. An image is shrunk to fit `image_tokens`, if the model can read it smaller.
    """

    def __init__(
        self,
        model: PathLike,
        *,
        context_tokens: int | None = None,
        batch_tokens: int = 512,
        micro_batch_tokens: int | None = None,
        threads: int | None = None,
        gpu_layers: int | None = None,
        kv_cache_type: str | None = None,
        flash_attention: bool | None = None,
        mmap: bool = True,
        adapters: Adapters = (),
        slots: int = 1,
        parked_bytes: int | None = None,
        check_memory: bool = True,
        progress: ProgressCallback | None = None,
        prefix_store: bool | StateStore = True,
        idle_prefill: bool = True,
        speculate: bool = True,
        kernels: bool | str = True,
        draft_model: PathLike | bool | None = None,
        projector: PathLike | None = None,
        image_tokens: int = 1024,
    ) -> None:
        options = LoadOptions(
            context_tokens=context_tokens,
            batch_tokens=batch_tokens,
            micro_batch_tokens=micro_batch_tokens,
            threads=threads,
            gpu_layers=gpu_layers,
            kv_cache_type=kv_cache_type,
            flash_attention=flash_attention,
            mmap=bool(mmap),
            adapters=adapter_scales(adapters),
            slots=slots,
            check_memory=check_memory,
            kernels=kernels,
        )
        if not isinstance(prefix_store, bool | StateStore):
            raise InvalidArgumentError("prefix_store must be True, False or a store such as PrefixStore(folder).")
        check_function("progress", progress)
        if parked_bytes is None:
            parked_bytes = slots * PARKED_BYTES_PER_SLOT
        check_int("parked_bytes", parked_bytes, 0, 2**62)
        if prefix_store is True:
            prefix_store = PrefixStore()
        if draft_model is True:
            draft_model = draft_model_for(classify(model))
        check_int("image_tokens", image_tokens, 1)
        own_projector = None if projector is None else existing_projector(projector)
        loaded = load(resolve_model(model, progress=progress), options, progress)
        find = projector_finder(model, own_projector, progress)
        sight = Sight(find, loaded, image_tokens=image_tokens, checks_memory=check_memory)
        states = States(loaded, None if prefix_store is False else prefix_store)
        small = _load_draft_model(draft_model, loaded, options, progress) if draft_model else None
        scheduler = Scheduler(loaded, states, Parking(parked_bytes, loaded.cache_bytes_per_token), small, sight)
        sees = find is not None and loaded.info.capabilities.generation
        capabilities = dataclasses.replace(loaded.info.capabilities, images=sees)
        self.info = dataclasses.replace(loaded.info, capabilities=capabilities)
        self.special_tokens = loaded.tokenizer.special
        self.idle_prefill = idle_prefill
        self.speculate = speculate
        self._context = loaded.context
        self._sight = sight
        self._parts: _Parts | None = _Parts(loaded, Grammars(loaded.tokenizer), states, scheduler, small, sight)
        self._on_drop = weakref.finalize(self, scheduler.stop, wait=False)
        _engines.add(self)

    @property
    def epoch(self) -> int:
        """A counter that moves whenever the context does."""
        return self._context.epoch

    @property
    def evaluated_tokens(self) -> int:
        """How many tokens have gone through the model: prompts, replies, drafts and padding."""
        return self._context.evaluated_tokens

    @property
    def encoded_image_tokens(self) -> int:
        """How many tokens the image encoder has computed. An image that it remembers adds none."""
        return self._sight.encoded_tokens

    def tokenize(self, text: str | Prompt, *, add_bos: bool = True) -> list[int]:
        prompt = text if isinstance(text, Prompt) else Prompt(text)
        tokens = self._open().loaded.tokenizer.encode(prompt, self._sight.tokens, add_bos=add_bos).tokens
        return [max(token, IMAGE_TOKEN) for token in tokens] if prompt.images else tokens

    def detokenize(self, tokens: Sequence[int], *, special: bool = True) -> str:
        """The text of `tokens`, with U+FFFD for a broken character. `special=False` leaves control tokens out."""
        if not isinstance(tokens, Sequence):
            raise InvalidArgumentError(f"tokens must be a list of token ids, not {type(tokens).__name__}.")
        return self._open().loaded.tokenizer.decode(tokens, special=special)

    def logits(self, prompt: PromptLike) -> NDArray[np.float32]:
        """The logits of the token after `prompt`."""
        import numpy as np

        def read(_: Job, __: Slot, row: int | None) -> bytearray:
            assert row is not None
            return self._context.logits(row)

        return np.frombuffer(self._run(Job(self._encode(prompt, spare=0), read, needs_logits=True)), np.float32)

    def _embed(self, texts: list[str], *, normalize: bool, truncate: bool) -> NDArray[np.float32]:
        loaded = self._open().loaded
        vectors = [
            self._run(Job(TokenPrompt([]), lambda *_, batch=batch: embeddings.embed_batch(self._context, batch)))
            for batch in embeddings.batches(embeddings.tokenize_texts(loaded, texts, truncate=truncate))
        ]
        return embeddings.as_matrix(b"".join(vectors), len(texts), normalize=normalize)

    def save_state(self, path: PathLike, prefix: PromptLike) -> None:
        """Leave exactly `prefix` in the context, and write that state to `path`, whole or not at all."""
        states = self._open().states
        file = as_path("path", path)
        if isinstance(prefix, Prompt) and prefix.images:
            raise InvalidArgumentError("A state file cannot hold an image. Save the text before it.")
        self._run(Job(self._kept_whole(self._encode(prefix)), lambda _, slot, __: states.save_file(slot, file)))

    def load_state(self, path: PathLike) -> None:
        """Put a saved prefix back in the context. The next prompt that starts with it reuses it."""
        states = self._open().states
        file = as_path("path", path)
        self._run(Job(TokenPrompt([]), lambda _, slot, __: states.load_file(slot, file)))

    def prepare_prefix(self, prefix: str | Prompt) -> Stats:
        states = self._open().states
        draft_model = self._open().draft_model
        prompt = self._kept_whole(self._encode(prefix))
        if not isinstance(prefix, Prompt):
            prompt = dataclasses.replace(prompt, lasting=len(prompt.tokens))

        def store(job: Job, slot: Slot, _: int | None) -> Stats:
            if prompt.lasting == len(prompt.tokens) and states.lacks(slot.tokens):
                states.keep(slot)
            if draft_model is not None:
                draft_model.guess(slot.number, text_tokens(slot.tokens))
            return job.stats()

        stats: Stats = self._run(Job(prompt, store))
        states.flush()
        return stats

    def anticipate(self, start: str | Prompt) -> None:
        parts = self._open()
        if self.idle_prefill and self.info.capabilities.generation:
            prompt = parts.loaded.tokenizer.encode(as_prompt(start), parts.sight.tokens)
            tokens = prompt.tokens[: self.info.context_tokens - 1]
            # The last token may yet merge with what follows it, unless a mark says that the text parts there.
            if tokens and len(tokens) not in prompt.marks and tokens[-1] not in parts.loaded.tokenizer.control_ids:
                tokens.pop()
            del tokens[outside_span(prompt.tokens, len(tokens)) :]
            parts.scheduler.submit(Job(dataclasses.replace(prompt, tokens=tokens)), idle=True)

    def close(self) -> None:
        parts = self._parts
        self._parts = None
        self._on_drop.detach()
        if parts is not None:
            parts.scheduler.stop(wait=True)

    def _start(self, request: Request) -> Generation:
        parts = self._open()
        reply = ReplyJob(
            request,
            self._encode(request.prompt),
            parts.loaded,
            parts.grammars,
            parts.draft_model,
            speculate=self.speculate,
        )
        generation = EngineStream(reply.feed, self)
        parts.scheduler.submit(reply)
        return generation

    def _open(self) -> _Parts:
        parts = self._parts
        if parts is None:
            raise EngineClosedError("The engine is closed.")
        if not parts.scheduler.alive:
            raise EngineClosedError("The engine's thread is gone. After a fork, load a new engine in the child.")
        return parts

    def _encode(self, prompt: PromptLike, *, spare: int = 1) -> TokenPrompt:
        loaded = self._open().loaded
        if not self.info.capabilities.generation:
            raise InvalidArgumentError(f"{self.info.name} is an embedding model: it can only embed.")
        checked = as_prompt(prompt)
        fewest = len(checked.text) // loaded.tokenizer.longest_piece if isinstance(checked, Prompt) else 0
        if fewest > self.info.context_tokens:
            raise PromptTooLongError(fewest, self.info.context_tokens, counted=False)
        encoded = loaded.tokenizer.encode(checked, self._sight.tokens)
        if not encoded.tokens or not str(checked):
            raise EmptyPromptError("The prompt is empty.")
        if encoded.tokens[-1] < 0:
            raise InvalidArgumentError("On this model, a prompt cannot end with an image. Put text after it.")
        if len(encoded.tokens) + spare > self.info.context_tokens:
            raise PromptTooLongError(len(encoded.tokens), self.info.context_tokens)
        return encoded

    @staticmethod
    def _kept_whole(prompt: TokenPrompt) -> TokenPrompt:
        return dataclasses.replace(prompt, marks=(*prompt.marks, len(prompt.tokens)))

    def _run(self, job: Job) -> Any:
        self._open().scheduler.submit(job)
        return Stream(job.feed).result()


def _load_draft_model(
    name: PathLike, large: Loaded, options: LoadOptions, progress: ProgressCallback | None
) -> DraftModel:
    own_options = dataclasses.replace(options, context_tokens=large.info.context_tokens, adapters=())
    return DraftModel(load(resolve_model(name, progress=progress), own_options, progress), large)
