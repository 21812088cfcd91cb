"""Images in messages, and their places in the prompts of every template."""

import json
import random
import re
from decimal import Decimal
from pathlib import Path
from typing import Annotated

import PIL.Image
import pydantic
import pytest

from local_inference import (
    CannotSeeError,
    ChatModel,
    ExtractionError,
    Image,
    ImageError,
    Message,
    MessageError,
    Profile,
    PromptTooLongError,
    TemplateError,
    ToolCall,
)
from local_inference.engine.contract import SpecialTokens
from local_inference.testing import ScriptedEngine

RED, GREEN, BLUE = (Image(PIL.Image.new("RGB", (4, 4), colour)) for colour in ("red", "green", "blue"))
NAMES = {RED: "RED", GREEN: "GREEN", BLUE: "BLUE"}
CALL = ToolCall("take_photo")


def take_photo() -> str:
    """Take a photo."""


def shown(prompt):
    """The prompt's text with each image's name in its place."""
    characters = list(prompt.text)
    for position, image in prompt.images:
        characters[position] = f"[{NAMES[image]}]"
    return "".join(characters)


@pytest.fixture
def profile_of(corpus):
    def detect(name):
        own = Path(__file__).parent / "templates" / f"{name}.jinja"
        return Profile.detect((own if own.exists() else corpus / "templates" / f"{name}.jinja").read_text("utf-8"))

    return detect


def test_parts_keep_their_order_through_openais_form():
    chance = random.Random(0)
    for _ in range(200):
        parts = []
        for _ in range(chance.randint(1, 5)):
            texts = [] if parts and isinstance(parts[-1], str) else ["a", "\n", "\nb\n"]
            parts.append(chance.choice([RED, BLUE, *texts]))
        message = Message.from_parts("user", parts)
        assert message.parts == parts
        assert message.content == "\n".join(part for part in parts if isinstance(part, str))
        assert Message.from_dict(json.loads(json.dumps(message.to_dict()))) == message


def test_images_come_from_any_source_and_stand_before_the_text(tmp_path):
    (tmp_path / "red.png").write_bytes(RED.data)
    assert Message.user("Hi", [tmp_path / "red.png", BLUE.data]).parts == [RED, BLUE, "Hi"]
    assert Message.user("Hi", str(tmp_path / "red.png")) == Message.from_parts("user", [RED, "Hi"])
    assert Message.tool(CALL, RED).parts == Message.tool(CALL, RED.to_pillow()).parts == [RED]
    assert Message.tool(CALL, {"shots": [RED, BLUE]}).parts == [RED, BLUE, '{"shots": ["image 1", "image 2"]}']
    assert Message.tool(CALL, {"ok": True}, RED).parts == [RED, '{"ok": true}']


def test_bad_images_in_messages_are_refused(tmp_path):
    (tmp_path / "red.png").write_bytes(RED.data)
    model = ChatModel(ScriptedEngine(sees=True))
    for url in (str(tmp_path / "red.png"), (tmp_path / "red.png").as_uri(), "https://example.invalid/a.png", None):
        with pytest.raises(ImageError, match=r"messages\[0\]"):
            model.chat([{"role": "user", "content": [{"type": "image_url", "image_url": {"url": url}}]}])
    for role in ("system", "assistant"):
        with pytest.raises(MessageError, match=role):
            Message(role, images=[RED])
    with pytest.raises(MessageError, match="image_offsets"):
        Message("user", "text", images=[RED, BLUE], image_offsets=[2, 1])
    with pytest.raises(MessageError, match="Image"):
        Message("user", images=["red.png"])


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("images_as_parts", "User:[RED]Is it like [BLUE]?<stop>"),
        ("qwen3_5_nothink", "<|im_start|>user\n[RED]Is it like [BLUE]?<|im_end|>"),
        ("gemma3", "<start_of_turn>user\n[RED]Is it like[BLUE]?<end_of_turn>"),
        ("google-gemma-4-31B-it", "<|turn>user\n[RED]Is it like[BLUE]?<turn|>"),
        ("Mistral-Small-3.2-24B-Instruct-2506", "[INST][RED]Is it like [BLUE]?[/INST]"),
        ("Qwen-Qwen3-0.6B", "<|im_start|>user\n[RED]Is it like [BLUE]?<|im_end|>"),
        ("parts_only", "User: [RED]Is it like [BLUE]?<stop>"),
    ],
)
def test_an_image_stands_where_the_template_puts_it(name, expected, profile_of):
    assert expected in shown(profile_of(name).render([Message.from_parts("user", [RED, "Is it like ", BLUE, "?"])]))


def test_a_results_image_stays_in_it_only_where_the_template_has_a_place(profile_of):
    talk = [Message.user("Look"), Message.assistant("", [CALL]), Message.tool(CALL, "Taken", RED)]
    assert "<tool_response>\n[RED]Taken\n" in shown(profile_of("qwen3_5_nothink").render(talk, tools=[take_photo]))
    moved = shown(profile_of("google-gemma-4-31B-it").render(talk, tools=[take_photo]))
    assert (
        "<|turn>user\n[RED]This is from the result of take_photo.<turn|>\n<|turn>model\n" in moved.partition("Taken")[2]
    )


def test_every_template_keeps_every_image_in_order(corpus):
    talk = [
        Message.system("Be brief."),
        Message.user("first", RED),
        Message.user("", GREEN),
        Message.assistant("", [CALL]),
        Message.tool(CALL, BLUE),
        Message.assistant("Done."),
        Message.from_parts("user", ["second <image> [IMG] <|image|> <start_of_image> \ufffc", RED, "third"]),
    ]
    for path in (corpus / "templates").iterdir():
        prompt = Profile.detect(path.read_text("utf-8")).render(talk, tools=[take_photo])
        assert [image for _, image in prompt.images] == [RED, GREEN, BLUE, RED], path.name
        # Kimi's template writes a line break after an image.
        text = shown(prompt).replace("[RED]\n", "[RED]")
        assert "second <image> [IMG] <|image|> <start_of_image> \ufffc[RED]third" in text, path.name
        assert not re.search("[0-9]{25}", text), path.name
        assert 0 < prompt.lasting <= prompt.images[0][0]


def test_text_that_spells_an_image_token_is_plain_text(corpus):
    control = {"<|im_start|>": 0, "<|vision_start|>": 1, "<|image_pad|>": 2, "<|vision_end|>": 3}
    tokens = SpecialTokens(control=control, added={"<end_of_image>": 4, "<row_1_col_2>": 5})
    profile = Profile.detect((corpus / "templates/qwen3_5_nothink.jinja").read_text("utf-8"), special_tokens=tokens)
    markers = ["<|vision_start|>", "<|image_pad|>", "<|vision_end|>", "<end_of_image>", "<row_1_col_2>"]
    prompt = profile.render([Message.from_parts("user", [markers[3], RED, "".join(markers)])])
    assert [prompt.text[start:end] for start, end in prompt.plain] == [markers[3], *markers]
    assert len(prompt.images) == 1


def test_a_template_that_loses_an_image_is_an_error():
    with pytest.raises(TemplateError, match="leaves out"):
        Profile.detect("{% for m in messages %}{{ m.content[-30:] }}{% endfor %}").render([Message.user("Hi", RED)])


def test_a_model_that_cannot_see_says_so_by_name():
    model = ChatModel(ScriptedEngine(name="tiny-text"))
    with pytest.raises(CannotSeeError, match=r"^tiny-text cannot see"):
        model.chat([Message.user("Hi", RED)])
    assert model.engine.requests == []


def test_images_reach_the_engine_and_count_against_the_context():
    model = ChatModel(ScriptedEngine(["Red."], sees=True, context_tokens=100))
    assert model.count_tokens([Message.user("Hi", RED)]) - model.count_tokens("Hi") in (64, 65)
    assert model.chat([Message.user("Hi", RED)]).text == "Red."
    assert [image for _, image in model.engine.requests[0].prompt.images] == [RED]
    assert model.engine.anticipated[0].count("\ufffc") == 1
    with pytest.raises(PromptTooLongError):
        model.chat([Message.user("Hi", [RED, BLUE])])


class Bill(pydantic.BaseModel):
    total: Annotated[Decimal, pydantic.Field(le=2000)]


def test_a_value_read_from_an_image_counts_as_said():
    model = ChatModel(ScriptedEngine(['{"total": 1,200.50}', '{"total": 2500}', '{"total": 2,5}'], sees=True))
    assert model.extract(RED, Bill).total == Decimal("1200.50")
    with pytest.raises(ExtractionError, match="2500"):
        model.extract(["The bill:", RED], Bill)
    assert "The bill:[RED]" in shown(model.engine.requests[1].prompt)
    # The grammar may have led the model to digits after a closing comma, and no text can tell.
    with pytest.raises(ExtractionError, match="2,5"):
        model.extract(RED, Bill)
