"""Images in a user's messages and in tools' results."""

import asyncio
import random
import sys
import threading
from pathlib import Path

import PIL.Image
import pytest

from local_inference import (
    ENGLISH,
    Assistant,
    BeforeModel,
    DownloadError,
    Image,
    ImageError,
    InvalidArgumentError,
    MCPToolkit,
    Snapshot,
    ToolCall,
    ToolResult,
    tool,
)
from local_inference.assistant import LoadProgress, Regenerate
from local_inference.core import image_decoding
from local_inference.system.progress import Progress
from local_inference.testing import ScriptedEngine, ScriptedModel

PAY = ToolCall("pay", {"euros": 5})
SHOOT = ToolCall("shoot")


@pytest.fixture
def red(picture):
    return picture("red")


@pytest.fixture
def blue(picture):
    return picture("blue")


def seen(engine):
    """The images of the last prompt."""
    return [image for _, image in engine.requests[-1].prompt.images]


def camera(value, **options):
    @tool(**options)
    def shoot():
        """Take a photo."""
        return value

    return [shoot]


@pytest.mark.parametrize("text", ["What is it?", ""])
@pytest.mark.parametrize("way", ["send", "stream", "asend"])
def test_a_message_has_images_in_every_form(make, red, blue, tmp_path, way, text):
    assistant = make("Colours.", "Yes.", context_line=True, before_model=lambda _: BeforeModel(context="A passage."))
    (tmp_path / "è red.png").write_bytes(red.data)
    started = getattr(assistant, way)(text, images=iter([tmp_path / "è red.png", blue.data, red.to_pillow()]))
    outcome = {"send": lambda done: done, "stream": lambda stream: stream.result(), "asend": asyncio.run}[way](started)
    assert (outcome.reply, seen(assistant.engine)) == ("Colours.", [red, blue, red])
    assert assistant.state.items[0].images == (red, blue, red)
    assistant.send("Sure?")
    assert seen(assistant.engine) == [red, blue, red]
    assert assistant.snapshot().title == (text or "Sure?")


def test_bad_images_raise_and_change_nothing(make, red):
    assistant = make(PAY)
    question = assistant.send("Pay 5").question
    with pytest.raises(ImageError, match="damaged"):
        assistant.send("This", images=b"junk")
    with pytest.raises(ImageError, match="never fetched"):
        asyncio.run(assistant.asend("This", images=["https://a.example/a.png"]))
    with pytest.raises(InvalidArgumentError, match="go with a text"):
        assistant.stream(Regenerate(), images=[red])
    assert assistant.send(" ", images=[]).rejected == "empty"
    assert (assistant.state.question, assistant.state.phase) == (question, "asking")


def test_nothing_is_decoded_on_the_event_loop(make, red, monkeypatch):
    threads = []
    decode = image_decoding.from_pillow
    monkeypatch.setattr(image_decoding, "from_pillow", lambda p: threads.append(threading.get_ident()) or decode(p))

    async def shoot():
        """Take a photo."""
        return red.to_pillow()

    async def talk(assistant):
        await assistant.asend(images=red.to_pillow())
        await assistant.stream(images=red.to_pillow())

    asyncio.run(talk(make("One.", SHOOT, "Two.", tools=[shoot])))
    assert len(threads) == 3
    assert threading.get_ident() not in threads


@pytest.mark.parametrize(
    ("wrap", "text"),
    [
        (lambda image: image, "[image 1]"),
        (lambda image: image.to_pillow(), "[image 1]"),
        (lambda image: {"room": 4, "shots": [image]}, '{"room": 4, "shots": ["[image 1]"]}'),
        (lambda image: iter([image]), '["[image 1]"]'),
        (lambda image: ToolResult([{"photo": image}], collection="shots"), "1. photo: [image 1]"),
        (lambda image: ToolResult("The hall.", images=image.data), "The hall."),
        (lambda image: ToolResult(code="dark", message="Too dark.", images=[image]), "Error (dark): Too dark."),
    ],
)
def test_a_tool_returns_an_image(make, red, wrap, text):
    assistant = make(SHOOT, "It is red.", tools=camera(wrap(red)))
    outcome = assistant.send("Look")
    assert (outcome.reply, outcome.calls[0].result, outcome.calls[0].images) == ("It is red.", text, (red,))
    assert seen(assistant.engine) == [red]


def test_a_call_whose_image_cannot_be_read_has_still_run(make, red):
    closed = red.to_pillow()
    closed.close()
    assistant = make(SHOOT, "One is lost.", tools=camera([closed, red]))
    outcome = assistant.send("Look")
    assert (outcome.ok, outcome.calls[0].status, seen(assistant.engine)) == (True, "done", [red])
    assert outcome.calls[0].result == '["[an image that cannot be read]", "[image 1]"]'


def test_the_apps_own_call_keeps_its_image_in_the_transcript(make, red):
    assistant = make("No.", tools=camera(red))
    assert assistant.run_tool("shoot").calls[0].images == (red,)
    assistant.send("Do you see it?")
    assert ENGLISH.image_hidden in assistant.engine.prompts[-1]


def test_an_mcp_tool_returns_an_image(make, tmp_path):
    noise = Image(PIL.Image.frombytes("RGB", (800, 600), random.Random(0).randbytes(800 * 600 * 3)))
    (tmp_path / "hall.png").write_bytes(noise.data)
    command = [sys.executable, Path(__file__).with_name("mcp_camera_server.py"), tmp_path / "hall.png"]
    expected = {
        "photo": ("The hall.\n[image image/png]", [noise]),
        "embedded": ("[resource image/png camera://hall]", [noise]),
        "repeated": ('[image image/png]\n{"shots": [{"data": "[image]", "zoom": 2}]}', [noise]),
        "jammed": ("Error (tool_error): It jammed.\n[image image/png]", [noise]),
        "path_as_data": ("[image image/png]\n\n[an image that cannot be read]", []),
    }
    with MCPToolkit(command, trusted=True) as toolkit:
        for name, wanted in expected.items():
            assistant = make(ToolCall(name), "Seen.", tools=toolkit)
            assert (assistant.send("Look").calls[0].result, seen(assistant.engine)) == wanted


def test_a_model_that_cannot_see_refuses_the_message_by_name(make, red):
    assistant = make(PAY, sees=False)
    assistant.send("Pay 5")
    before = assistant.snapshot()
    outcome = assistant.send("yes", images=[red])
    assert (outcome.rejected, outcome.reply) == (
        "cannot_see",
        "scripted cannot see images, so the message was not sent.",
    )
    assert assistant.snapshot() == before


def test_a_tools_image_does_not_fail_a_model_that_cannot_see(make, red):
    assistant = make(SHOOT, "I took it.", "Hello.", tools=camera(red, side_effect="reversible"), sees=False)
    outcome = assistant.send("Take a photo")
    assert (outcome.ok, outcome.calls[0].status, outcome.calls[0].images) == (True, "done", (red,))
    assert outcome.reply == "I took it.\n\n" + ENGLISH.images_unseen.format(model="scripted")
    assert ENGLISH.image_hidden in assistant.engine.prompts[-1]
    assert assistant.send("Hi").reply == "Hello."


def test_images_outlast_a_model_that_cannot_see(make, red):
    assistant = make("Red.", "Still red.")
    assistant.send("What colour?", images=[red])
    assistant.load(ScriptedModel(["Who knows."], name="Plain")).result()
    assert assistant.regenerate().rejected == assistant.edit(assistant.state.items[0], "And?").rejected == "cannot_see"
    assert assistant.send("Again?").reply == "Who knows.\n\n" + ENGLISH.images_unseen.format(model="Plain")
    assistant.load(assistant.model).result()
    assert (assistant.send("And now?").reply, seen(assistant.engine)) == ("Still red.", [red])


def test_a_yes_with_an_image_is_a_new_message(make, shop, red):
    assistant = make(PAY, "Is that the bill?")
    assistant.send("Pay 5")
    outcome = assistant.send("yes", images=[red])
    assert (outcome.calls[0].status, shop.done, seen(assistant.engine)) == ("declined", [], [red])


def test_edit_and_regenerate_keep_the_images_unless_told_otherwise(make, red, blue):
    assistant = make("One.", "Two.", "Three.", "Four.", "Five.")
    assistant.send("What?", images=[red])
    assert (assistant.regenerate().reply, seen(assistant.engine)) == ("Two.", [red])
    assert (assistant.edit(assistant.state.items[0], "").reply, seen(assistant.engine)) == ("Three.", [red])
    assert assistant.edit(assistant.state.items[0], "", images=[]).rejected == "empty"
    assistant.edit(assistant.state.items[0], "This?", images=blue.data)
    assert (assistant.state.items[0].images, seen(assistant.engine)) == ((blue,), [blue])
    assistant.edit(assistant.state.items[0], "None", images=[])
    assert assistant.snapshot().images == {}


def test_old_images_leave_the_history_as_it_fills(make, picture):
    images = [picture((shade, 0, 0)) for shade in range(30)]
    assistant = make(*["Seen."] * 15, tools=(), context_tokens=600, context_line=True)
    for pair in zip(images[::2], images[1::2], strict=True):
        assert assistant.send(images=pair).ok
        assert seen(assistant.engine)[-2:] == list(pair)
        assert "Today is" in assistant.engine.prompts[-1]
    assert len(assistant.snapshot().images) == 30
    assert assistant.send("All of them", images=images).error.code == "too_long"


@pytest.mark.parametrize(("context_tokens", "kept"), [(800, 7), (100_000, 60)])
def test_a_result_with_too_many_images_is_cut_and_the_reply_says_so(make, picture, context_tokens, kept):
    images = [picture((shade, 0, 0)) for shade in range(120)]
    assistant = make(SHOOT, "Reds.", tools=camera(images), context_tokens=context_tokens, result_characters=100)
    outcome = assistant.send("Look")
    assert outcome.reply == "Reds.\n\nI could read only part of what shoot returned."
    assert (seen(assistant.engine), len(outcome.calls[0].images)) == (images[:kept], 120)


class Fetching(ScriptedEngine):
    """Reports a download at its first image, as a real engine does. That fails while it is `offline`."""

    offline = False
    is_ready = False
    progress = None

    def tokenize(self, text, **options):
        if getattr(text, "images", ()) and not self.is_ready:
            if self.offline:
                raise DownloadError("There is no network.")
            for done in (1, 2):
                self.progress(Progress("projector", "download", done, 2))
            self.is_ready = True
        return super().tokenize(text, **options)


@pytest.fixture
def fetching(monkeypatch):
    engine = Fetching(sees=True)

    def opened(_, progress):
        engine.progress = progress
        return engine

    monkeypatch.setattr("local_inference.chat.model.open_engine", opened)
    return engine


@pytest.mark.parametrize("in_background", [False, True])
def test_the_projectors_download_is_shown_and_can_be_stopped(fetching, red, in_background):
    heard = []
    fetching.script.append("Red.")
    with Assistant(None if in_background else "seeing", progress=heard.append) as assistant:
        if in_background:
            assistant.load("seeing").result()
        leave = assistant.subscribe(lambda event, _: isinstance(event, LoadProgress) and assistant.stop())
        assert assistant.send(images=red).error.code == "stopped"
        leave()
        events = list(assistant.stream(Regenerate()))
        assert [event.progress.done for event in events if isinstance(event, LoadProgress)] == [1, 2]
        assert ([each.done for each in heard], assistant.state.progress, seen(fetching)) == ([1, 1, 2], None, [red])


def test_no_download_starts_for_an_image_that_the_model_does_not_get_to_read(fetching, red):
    fetching.script.append('<tool_call>\n{"name": "shoot", "arguments": {}}\n</tool_call>')
    with Assistant("seeing", tools=camera(ToolResult(red, reply="Taken."))) as assistant:
        assert (assistant.send("Take one").reply, fetching.is_ready) == ("Taken.", False)


def test_a_projector_that_cannot_be_had_does_not_end_the_conversation(fetching, red):
    fetching.offline = True
    fetching.script += ['<tool_call>\n{"name": "shoot", "arguments": {}}\n</tool_call>', "Taken.", "Hello.", "Red."]
    with Assistant("seeing", tools=camera(red)) as assistant:
        failure = assistant.send("This?", images=red).error
        assert (failure.code, type(failure.cause)) == ("no_projector", DownloadError)
        assert assistant.send("Take one").reply == f"Taken.\n\n{ENGLISH.no_projector}"
        assert assistant.send("Hi").reply == "Hello."
        fetching.offline = False
        assert (assistant.send("Now?").reply, seen(fetching)) == ("Red.", [red])


def test_a_question_about_an_image_is_answered_after_a_restore(make, shop, red):
    first = make(PAY)
    first.send("Pay this", images=[red])
    second = make("Paid.")
    second.restore(Snapshot.parse(first.snapshot().to_json()))
    assert (second.confirm(True).reply, shop.done, seen(second.engine)) == ("Paid.", [("pay", 5)], [red])
