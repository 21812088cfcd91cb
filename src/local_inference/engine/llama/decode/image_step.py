"""The step that puts one span of an image into one slot, and encodes it first if need be."""

from local_inference._native.context import ABORTED, EVALUATED
from local_inference.engine.llama.cache.slot import Slot
from local_inference.engine.llama.decode.jobs import Job
from local_inference.engine.llama.decode.step import Run
from local_inference.engine.llama.vision.sight import Sight
from local_inference.engine.llama.vision.spans import ImageSpan, spans_in


class ImageStep:
    """It has the methods of a `DecodeStep`. No other slot shares its batch, which may have attention of its own."""

    is_long = True

    def __init__(self, sight: Sight, slot: Slot, job: Job, span: ImageSpan) -> None:
        self._sight = sight
        self._slot = slot
        self._span = span
        self._image = job.prompt.images[span.digest]
        end = len(slot.tokens) + span.length
        following = spans_in(job.prompt.tokens[end:])
        self._ends_image = not following or following[0][1].digest != span.digest
        self.runs = [Run(slot, job, span.tokens, span.length, is_last=end >= len(job.tokens))]

    def evaluate(self) -> int:
        encoder = self._sight.encoder
        assert encoder is not None, "It made the span."
        span = self._span
        embeddings = encoder.cached(span)
        if embeddings is None:
            embeddings = encoder.encode(span, self._image, is_last=self._ends_image)
            if embeddings is None:
                return ABORTED
            self._sight.encoded_tokens += span.length
        positions = encoder.positions(span, self._image, self._slot.next_position)
        status = self._slot.evaluate_span(embeddings, positions, is_causal=span.is_causal)
        if status != EVALUATED:
            # A long span takes several batches, and some of them may be in the context.
            self._slot.recover()
        return status

    def apply(self, run: Run, _first_row: int) -> None:
        run.job.passes += 1
        run.slot.extend(run.tokens)
        if self._ends_image:
            # Another question about this image parts from this prompt soon after it.
            run.slot.checkpoint()
        if run.is_last:
            run.job.advance(run.slot, {})
