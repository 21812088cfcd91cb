"""A rendered prompt that knows which of its parts are plain text and which are worth keeping."""

from __future__ import annotations

from dataclasses import dataclass

from local_inference.core.checks import check_int, check_type
from local_inference.core.errors import ImageError, InvalidArgumentError
from local_inference.core.image import Image, check_present

IMAGE_SIGN = "\N{OBJECT REPLACEMENT CHARACTER}"
"""Holds an image's place in a prompt's text. Wherever the prompt lists no image, it is an ordinary character."""
IMAGE_TOKEN = -1
"""What `tokenize` gives for each place that an image takes in the context."""
MAX_IMAGES = 100


@dataclass(frozen=True)
class Prompt:
    """Prompt text. Every position is a character offset into `text`.

    `plain` holds the ordered (start, end) spans that spell a marker but came from a user: they are
    tokenized as ordinary text. `marks` are places where a later prompt is likely to part from this
    one; a model that cannot rewind keeps a checkpoint at each. `lasting` ends the start that holds no
    user message and recurs across launches; it is a mark too, and may be stored on disk (0 for none).
    `images` holds the ordered (position, image) pairs, each of which takes one character of the text.
    """

    text: str
    plain: tuple[tuple[int, int], ...] = ()
    marks: tuple[int, ...] = ()
    lasting: int = 0
    images: tuple[tuple[int, Image], ...] = ()

    def __post_init__(self) -> None:
        check_type("A prompt", self.text, str)
        for mark in (*self.marks, self.lasting):
            check_int("A prompt's mark", mark, 0, len(self.text))
        previous_end = 0
        for start, end in self.plain:
            check_int("The start of a plain span", start, previous_end, len(self.text))
            check_int("The end of a plain span", end, start, len(self.text))
            previous_end = end
        self._check_images()

    @classmethod
    def of(cls, *parts: str | Image) -> Prompt:
        """A prompt of these texts and images, in this order."""
        text = ""
        images = []
        for part in parts:
            if isinstance(part, Image):
                images.append((len(text), part))
                text += IMAGE_SIGN
            else:
                check_type("A part of a prompt that is no Image", part, str)
                text += part
        return cls(text, images=tuple(images))

    def __str__(self) -> str:
        return self.text

    def _check_images(self) -> None:
        if len(self.images) > MAX_IMAGES:
            raise ImageError(f"The prompt has {len(self.images)} images; the limit is {MAX_IMAGES}.")
        earliest = 0
        for position, image in self.images:
            check_int("An image's position", position, earliest, len(self.text) - 1)
            check_type("An image", image, Image)
            check_present(image)
            if self.text[position] != IMAGE_SIGN:
                raise InvalidArgumentError("An image's place in the text must hold U+FFFC. Prompt.of puts it there.")
            if position < self.lasting:
                raise InvalidArgumentError("A prompt's lasting start is stored on disk, and so cannot hold an image.")
            earliest = position + 1
