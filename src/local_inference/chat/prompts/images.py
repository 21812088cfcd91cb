"""Carries images through a template, which deals only in text.

While a history is laid out, each image has a stand-in in its turn's text, which goes wherever that text goes.
"""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from local_inference.chat.errors import TemplateError
from local_inference.chat.messages import Message
from local_inference.chat.prompts.shield import Shield, unguessable_digits
from local_inference.core.image import Image
from local_inference.core.prompt import IMAGE_SIGN, Prompt

_KEY = unguessable_digits()
_DIGEST_DIGITS = 78
STAND_IN = re.compile(f"({_KEY}[0-9]{{{_DIGEST_DIGITS}}})")
IMAGE_MARKER = re.compile(r"image|vision|video|global-img|row_\d+_col_\d+")
"""What the added tokens have in their spelling that a projector puts around an image."""


class ImageMarkup(NamedTuple):
    """What a template writes for an image part, and the roles in whose turns it does so."""

    spelling: str = ""
    roles: frozenset[str] = frozenset()


def text_with_stand_ins(message: Message, shield: Shield) -> str:
    if not message.images:
        return shield.cover(message.content)
    return "".join(_stand_in(part) if isinstance(part, Image) else shield.cover(part) for part in message.parts)


def as_parts(text: str) -> list[dict[str, str]]:
    """A turn's text as the parts that transformers gives a template."""
    pieces = filter(None, STAND_IN.split(text))
    return [{"type": "image"} if STAND_IN.fullmatch(piece) else {"type": "text", "text": piece} for piece in pieces]


def render_with_images(
    turns: list[dict[str, Any]], markup: ImageMarkup, render: Callable[[list[dict[str, Any]]], str]
) -> str:
    """The template's text, with each image's stand-in where the template would put that image.

    The projector writes the model's own tokens around an image, so the template's spelling of them is taken out.
    """
    stand_ins = [stand_in for turn in turns for stand_in in STAND_IN.findall(turn["content"])]
    if markup.spelling:
        with_parts = [
            turn | {"content": as_parts(turn["content"])} if STAND_IN.search(turn["content"]) else turn
            for turn in turns
        ]
        # The shield has split this spelling wherever someone's text has it.
        first, *later = render(with_parts).split(markup.spelling)
        if len(later) == len(stand_ins):
            return first + "".join(stand_in + text for stand_in, text in zip(stand_ins, later, strict=True))
    return render(turns)


def uncovered(rendered: str, messages: Sequence[Message], shield: Shield) -> Prompt:
    """The prompt without the shield's wedges, and with the images of `messages` in place of their stand-ins."""
    by_stand_in = {_stand_in(image): image for message in messages for image in message.images}
    text = ""
    plain = []
    images = []
    for piece in STAND_IN.split(rendered) if by_stand_in else [rendered]:
        if by_stand_in and piece in by_stand_in:
            images.append((len(text), by_stand_in[piece]))
            text += IMAGE_SIGN
        else:
            words, spans = shield.uncover(piece)
            plain += [(len(text) + start, len(text) + end) for start, end in spans]
            text += words
    if len(images) != sum(len(message.images) for message in messages):
        raise TemplateError("The chat template leaves out or repeats an image of this conversation.")
    return Prompt(text, tuple(plain), images=tuple(images))


def _stand_in(image: Image) -> str:
    """All digits, which neither the shield nor a template's filters change."""
    return f"{_KEY}{int(image.digest, 16):0{_DIGEST_DIGITS}}"
