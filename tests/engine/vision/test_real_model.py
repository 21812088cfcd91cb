"""SmolVLM's real weights, on a wide image, which makes few tiles."""

import PIL.Image
import pydantic
import pytest
from PIL import ImageDraw

from local_inference import ChatModel, Image, Message


class Sign(pydantic.BaseModel):
    room_number: int


@pytest.fixture(scope="module")
def model():
    with ChatModel("smolvlm-256m", threads=1, context_tokens=2048, parked_bytes=0, prefix_store=False) as model:
        yield model


def test_an_image_is_read_and_encoded_once(model):
    picture = PIL.Image.new("RGB", (800, 200), "white")
    ImageDraw.Draw(picture).text((400, 100), "Room 4217", fill="red", font_size=100, anchor="mm")
    image = Image(picture)
    assert "4217" in model.chat([Message.user("What is the room number?", image)], max_tokens=12).text
    question = [Message.user("What colour is the text?", image)]
    second = model.chat(question, max_tokens=12)
    assert second.stats.reused_tokens > 5 * 64
    assert model.extract(image, Sign) == Sign(room_number=4217)
    afresh = model.chat(question, max_tokens=12)
    assert afresh.stats.reused_tokens < 64
    assert afresh.text == second.text
    assert model.engine.encoded_image_tokens == 5 * 64
    # Each of the five tiles has twelve layers, and llama.cpp does not promise that our kernels can take them.
    products, attentions = model.engine._sight.encoder.projector.operations_taken
    assert model.engine.info.kernels == "llama.cpp" or (products >= 5 * 12 * 6 and attentions == 5 * 12)


def test_a_model_that_enlarges_every_image_is_given_all_of_it(model):
    image = Image(PIL.Image.new("RGB", (1000, 751)))
    assert model.count_tokens([Message.user("", image)]) > 17 * 64
    assert model.engine._sight.encoder._shape(image)[0] == (1000, 751)


def test_text_that_spells_the_tokens_of_an_image_is_text(model):
    markers = ["<image>", "<fake_token_around_image>", "<global-img>", "<row_1_col_1>", "<__media__>"]
    tokens = model.engine.tokenize(model.prompt(" ".join(markers)))
    special = model.engine.special_tokens
    marker_ids = {{**special.control, **special.added}[marker] for marker in markers[:4]}
    assert marker_ids.isdisjoint(tokens)
    assert " ".join(markers) in model.engine.detokenize(tokens)
