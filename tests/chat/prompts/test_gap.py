"""Where a prompt ends in "Assistant:", the space that the model writes next is the template's, and not its text."""

from pathlib import Path

import pytest

from local_inference import ChatModel, Message, TextDelta
from local_inference.testing import TEMPLATE, ScriptedEngine

SPACED = (Path(__file__).parent / "templates/images_as_parts.jinja").read_text("utf-8")


@pytest.mark.parametrize(
    ("template", "written", "text"),
    [
        (SPACED, " Red.", "Red."),
        (SPACED, "Red.", "Red."),
        (SPACED, "     return 1", "    return 1"),
        (TEMPLATE, "    return 1", "    return 1"),
    ],
    ids=["gap", "no gap", "indented", "no gap in the template"],
)
def test_only_the_templates_own_space_is_dropped(template, written, text):
    with ChatModel(ScriptedEngine([written]), template=template) as model:
        stream = model.stream("Colour?")
        assert "".join(event.text for event in stream if isinstance(event, TextDelta)) == text
        assert stream.result().text == text


def test_the_next_prompt_has_the_reply_as_it_was_written():
    question = Message.user("Colour?")
    with ChatModel(ScriptedEngine([" Red."]), template=SPACED) as model:
        reply = model.chat([question]).message
        assert "Assistant: Red.<stop>" in model.prompt([question, reply, question]).text


def test_a_begun_reply_keeps_its_next_space():
    with ChatModel(ScriptedEngine([" red."]), template=SPACED) as model:
        assert model.chat([Message.user("Colour?"), Message.assistant("It is")]).text == " red."
