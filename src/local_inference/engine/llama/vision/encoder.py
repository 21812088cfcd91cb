"""A loaded projector: what an image becomes in a prompt, and its embeddings, each computed once."""

from pathlib import Path

from local_inference._native.projector import Chunks, Projector
from local_inference.core.errors import GenerationError, ImageError, InvalidModelError, ModelLoadError
from local_inference.core.image import Image
from local_inference.core.recent import RecentValues
from local_inference.engine.llama.loading.kernels import LLAMA_KERNELS
from local_inference.engine.llama.loading.load import Loaded
from local_inference.engine.llama.vision.header import checked_size
from local_inference.engine.llama.vision.spans import ImageSpan
from local_inference.system.machine import check_memory

CACHED_EMBEDDING_BYTES = 256 * 2**20
# Some projectors round a side that is shorter than their patches down to nothing.
_MIN_SIDE = 32
_SHRINK = 0.95
_SHRINK_STEPS = 60
_REMEMBERED_SHAPES = 256

Size = tuple[int, int]


class ImageEncoder:
    """Any thread may ask for `tokens`. Only the worker encodes."""

    def __init__(self, path: Path, loaded: Loaded, *, image_tokens: int, checks_memory: bool) -> None:
        size = checked_size(path)
        on_gpu = loaded.info.backend != "CPU"
        if checks_memory and not on_gpu:
            # Our kernels keep a packed copy of the weights.
            check_memory(size if loaded.info.kernels == LLAMA_KERNELS else 2 * size, path.name)
        self.projector = Projector(
            loaded.tokenizer.model,
            path,
            threads=loaded.info.threads,
            on_gpu=on_gpu,
            kernel_set=loaded.info.kernels,
            file_bytes=size,
        )
        self._path = path
        # Some projectors enlarge every image again, so shrinking one would lose its detail and save nothing.
        self._most_tokens = max(image_tokens, _length(self._spans_of(self.projector.split(_MIN_SIDE, _MIN_SIDE))))
        self._micro_batch_tokens = loaded.context.micro_batch_tokens
        self._shapes: RecentValues[tuple[Size, Chunks]] = RecentValues(_REMEMBERED_SHAPES)
        self._embeddings: RecentValues[bytes] = RecentValues(CACHED_EMBEDDING_BYTES)
        self._prepared: tuple[str, Chunks] | None = None

    def tokens(self, image: Image) -> list[int]:
        """All that stands for the image in a prompt. It depends on the image's size and digest, and decodes nothing."""
        tokens = []
        for index, chunk in enumerate(self._shape(image)[1].describe()):
            tokens += chunk if isinstance(chunk, list) else ImageSpan.of(image.digest, index, *chunk).tokens
        return tokens

    def positions(self, span: ImageSpan, image: Image, first: int) -> list[int]:
        return self._shape(image)[1].positions(span.chunk, first)

    def cached(self, span: ImageSpan) -> bytes | None:
        return self._embeddings.get(span)

    def encode(self, span: ImageSpan, image: Image, *, is_last: bool) -> bytes | None:
        """The span's embeddings, or None if the encoder was stopped. The pixels are kept until the last span."""
        if self._prepared is None or self._prepared[0] != image.digest:
            self._prepared = (image.digest, self._prepare(image))
        embeddings = self._prepared[1].encode(span.chunk)
        if embeddings is None or is_last:
            self._prepared = None
        if embeddings is not None:
            self._embeddings.put(span, embeddings, len(embeddings))
        return embeddings

    def _prepare(self, image: Image) -> Chunks:
        size, expected = self._shape(image)
        chunks = self.projector.split(*size, image.to_pillow().resize(size).tobytes())
        if chunks.describe() != expected.describe():
            raise GenerationError(f"{self._path.name} lays an image out by its pixels, which is not supported.")
        return chunks

    def _shape(self, image: Image) -> tuple[Size, Chunks]:
        """The size at which the projector is given the image, and the chunks for that size."""
        own = (image.width, image.height)
        shape = self._shapes.get(own)
        if shape is None:
            shape = self._fitted(own)
            self._shapes.put(own, shape, 1)
        return shape

    def _fitted(self, own: Size) -> tuple[Size, Chunks]:
        """The largest size that is within the limit of tokens, or else the smallest."""
        for step in range(_SHRINK_STEPS):
            scale = max(_SHRINK**step, _MIN_SIDE / min(own))
            size = (round(own[0] * scale), round(own[1] * scale))
            chunks = self.projector.split(*size)
            spans = self._spans_of(chunks)
            # Embeddings that all see each other must go through the model together, or llama.cpp ends the process.
            together = max((length for length, _, is_causal in spans if not is_causal), default=0)
            if together <= self._micro_batch_tokens and _length(spans) <= self._most_tokens:
                break
        if together > self._micro_batch_tokens:
            raise ImageError(
                f"This model reads {together} tokens of an image in one micro-batch, "
                f"but micro_batch_tokens is {self._micro_batch_tokens}. Raise it."
            )
        return size, chunks

    def _spans_of(self, chunks: Chunks) -> list[tuple[int, int, bool]]:
        described = chunks.describe()
        if any(isinstance(chunk, list) and min(chunk, default=0) < 0 for chunk in described):
            raise ModelLoadError(f"{self._path} is another model's projector: it needs tokens that this one lacks.")
        spans = [chunk for chunk in described if isinstance(chunk, tuple)]
        if not spans or not all(length > 0 and positions > 0 for length, positions, _ in spans):
            raise InvalidModelError(f"{self._path} is damaged: it makes nothing of an image.")
        return spans


def _length(spans: list[tuple[int, int, bool]]) -> int:
    return sum(length for length, _, _ in spans)
