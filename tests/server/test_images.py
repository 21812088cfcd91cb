"""Images in the three APIs, through their makers' clients."""

import base64
import io
import random

import anthropic
import openai
import PIL.Image
import pytest

from local_inference import Image
from local_inference.core import image_decoding
from local_inference.testing import ScriptedEngine

SIGN = "\N{OBJECT REPLACEMENT CHARACTER}"
REFUSED = (openai.BadRequestError, anthropic.BadRequestError)


class Chat:
    def text(self, text):
        return {"type": "text", "text": text}

    def image(self, url):
        return {"type": "image_url", "image_url": {"url": url, "detail": "low"}}

    def round(self, parts):
        call = {"id": "a", "type": "function", "function": {"name": "shoot", "arguments": "{}"}}
        return [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": "a", "content": parts}]

    def ask(self, server, messages):
        return server.client.chat.completions.create(model="any", messages=messages).usage.prompt_tokens


class Responses:
    def text(self, text):
        return {"type": "input_text", "text": text}

    def image(self, url):
        return {"type": "input_image", "image_url": url, "detail": "auto"}

    def round(self, parts):
        call = {"type": "function_call", "call_id": "a", "name": "shoot", "arguments": "{}"}
        return [call, {"type": "function_call_output", "call_id": "a", "output": parts}]

    def ask(self, server, messages):
        used = server.client.responses.create(model="any", input=messages).usage.input_tokens
        assert server.client.responses.input_tokens.count(model="any", input=messages).input_tokens == used
        return used


class Messages(Chat):
    def image(self, url):
        if not url.startswith("data:"):
            return {"type": "image", "source": {"type": "url", "url": url}}
        return {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": url.split(",")[1]}}

    def round(self, parts, **fields):
        return [
            {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "shoot", "input": {}}]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": parts, **fields}]},
        ]

    def ask(self, server, messages):
        usage = server.anthropic.messages.create(model="any", messages=messages, max_tokens=9).usage
        used = usage.input_tokens + usage.cache_read_input_tokens
        assert server.anthropic.messages.count_tokens(model="any", messages=messages).input_tokens == used
        return used


@pytest.fixture(params=[Chat, Responses, Messages])
def api(request):
    return request.param()


@pytest.fixture
def server(serve):
    return serve(engine=ScriptedEngine(["Seen."] * 3, sees=True))


@pytest.fixture(scope="module")
def phone_photo():
    """The data URL of 12 megapixels of noise, which is larger than any phone's JPEG of that size."""
    file = io.BytesIO()
    PIL.Image.frombytes("L", (4000, 3000), random.Random(0).randbytes(12_000_000)).save(file, "JPEG", quality=97)
    assert file.tell() > 10_000_000
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"


def user(*parts):
    return {"role": "user", "content": list(parts)}


def seen(server):
    return [image for _, image in server.engine.requests[-1].prompt.images]


def test_images_stand_where_they_were_sent(server, api, picture):
    red, blue = picture("red"), picture("blue")
    question = user(api.text("Is this"), api.image(red.to_data_url()), api.text("the hall?"))
    tokens = api.ask(server, [question, *api.round([api.text("Taken."), api.image(blue.to_data_url())])])
    assert seen(server) == [red, blue]
    assert f"Is this{SIGN}the hall?" in server.engine.prompts[0]
    assert "Taken." in server.engine.prompts[0]
    assert tokens > 2 * 64


def test_a_failed_result_that_is_only_an_image_still_reads_as_a_failure(server, picture):
    api = Messages()
    api.ask(server, [user(api.text("Look")), *api.round([api.image(picture("red").to_data_url())], is_error=True)])
    assert ("Error:" in server.engine.prompts[0], seen(server)) == (True, [picture("red")])


def test_a_phone_photo_gets_through(server, api, phone_photo):
    api.ask(server, [user(api.image(phone_photo))])
    assert seen(server) == [Image(phone_photo)]


def test_a_later_response_has_the_earlier_images(server, picture, phone_photo):
    api = Responses()
    create = server.client.responses.create
    first = create(model="any", input=[user(api.image(phone_photo))])
    red = picture("red")
    second = create(model="any", previous_response_id=first.id, input=api.round([api.image(red.to_data_url())]))
    create(model="any", previous_response_id=second.id, input="And?")
    assert seen(server) == [Image(phone_photo), red]
    assert server.client.responses.retrieve(first.id).output_text == "Seen."


def test_only_the_image_itself_is_taken(server, api, picture, tmp_path):
    file = tmp_path / "red.png"
    file.write_bytes(picture("red").data)
    for url in (f"{server.url}/health", str(file), file.as_uri()):
        with pytest.raises(REFUSED, match=r"content\.0.*must be a data URL.*Nothing is fetched"):
            api.ask(server, [user(api.image(url))])
    with pytest.raises(REFUSED, match="damaged"):
        api.ask(server, [user(api.image(picture("red").to_data_url()[:-60]))])
    by_id = {"type": api.image("")["type"], "file_id": "f", "source": {"type": "file", "file_id": "f"}}
    with pytest.raises(REFUSED, match="keeps no files"):
        api.ask(server, [user(by_id)])
    with pytest.raises(REFUSED, match="result can hold an image"):
        api.ask(server, [{"role": "assistant", "content": [api.image(picture("red").to_data_url())]}])
    assert server.engine.requests == []


def test_too_many_images_are_refused_undecoded(server, api, picture, monkeypatch):
    parts = [api.image(picture("red").to_data_url())] * 51
    monkeypatch.delattr(image_decoding, "from_file")
    with pytest.raises(REFUSED, match="102 images, and the limit is 100"):
        api.ask(server, [user(*parts), *api.round(parts)])


def test_a_model_that_cannot_see_is_named(serve, api, picture):
    with pytest.raises(REFUSED, match="Plain cannot see images"):
        api.ask(serve(engine=ScriptedEngine(name="Plain")), [user(api.image(picture("red").to_data_url()))])


def test_only_images_get_the_larger_limit(server):
    bodies = [
        ("/v1/chat/completions", {"messages": [user({"type": "text", "text": '"url": "' + "a" * 2_000_000})]}),
        ("/v1/chat/completions", {"messages": [{"url": "a"}] * 200_000}),
        ("/v1/embeddings", {"input": "a", "url": "a" * 9_000_000}),
    ]
    assert [server.http.post(path, json=body).status_code for path, body in bodies] == [413] * 3
