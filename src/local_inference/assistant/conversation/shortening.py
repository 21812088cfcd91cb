"""Joining texts, and cutting those that are too long for the model, with a mark that says so."""

import re

from local_inference.assistant.conversation.texts import Texts

_NUMBER_CHARACTERS = "0123456789.,"


def joined(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))


def shorten(text: str, length: int, texts: Texts) -> str:
    if len(text) <= length:
        return text
    # A cut inside a line could turn 1250 into 12.
    end = max(text.rfind("\n", 0, length + 1), text.rfind(" ", 0, length + 1))
    if end < length * 0.9:
        end = min(len(text[: length + 1].rstrip(_NUMBER_CHARACTERS)), length) or length
    return f"{text[:end]}\n{texts.result_cut.format(count=len(text) - end)}"


def is_shortened(text: str, texts: Texts) -> bool:
    return re.search(f"\n{cut_mark(texts)}$", text, re.MULTILINE) is not None or texts.result_images_cut in text


def cut_mark(texts: Texts) -> str:
    """The pattern of what `shorten` puts in place of the rest."""
    return re.escape(texts.result_cut).replace(re.escape("{count}"), r"\d+")


def latest_notes(notes: tuple[str, ...], length: int, texts: Texts) -> tuple[str, ...]:
    """The newest notes that fit in `length` characters, after a mark if there were more."""
    kept = [shorten(notes[-1], length, texts)]
    room = length - len(kept[0])
    for note in reversed(notes[:-1]):
        room -= len(note)
        if room < 0:
            kept.append(texts.host_left_out)
            break
        kept.append(note)
    return tuple(reversed(kept))
