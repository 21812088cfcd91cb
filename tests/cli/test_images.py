"""Images for `run`, `chat` and `batch`."""

import io
import json
import sys
from pathlib import Path

import pytest

from local_inference.cli.main import main
from local_inference.system.progress import Progress
from local_inference.testing import ScriptedEngine


@pytest.fixture
def command(tmp_path, monkeypatch, capsys, picture):
    """Runs a command beside two images. It gives the status, both outputs and each prompt's images."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOCAL_INFERENCE_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("red.png").write_bytes(picture("red").data)
    Path("My blue è.png").write_bytes(picture("blue").data)
    Path("tools.py").write_text("from local_inference import tool\n@tool\ndef add(a: int): return a")

    def run(*arguments, typed="", sees=True):
        engine = ScriptedEngine(["Seen."] * 4, sees=sees, name="Plain")
        tokenize = engine.tokenize

        def opened(_, progress, **__):
            def fetching(text, **options):
                if getattr(text, "images", ()):
                    progress(Progress("the projector", "download", 0, 2**20))
                    engine.tokenize = tokenize
                return tokenize(text, **options)

            engine.tokenize = fetching
            return engine

        monkeypatch.setattr("local_inference.chat.model.open_engine", opened)
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(typed.encode())))
        status = main(list(arguments))
        return status, *capsys.readouterr(), [[image for _, image in each.prompt.images] for each in engine.requests]

    return run


@pytest.mark.parametrize("more", [["What?"], [], ["What?", "--tools", "tools.py"]])
def test_run(command, picture, more):
    done = command("run", "m", *more, "--image", "red.png", "--image", "My blue è.png")
    assert done == (0, "Seen.\n", "Downloading the projector (1 MB)\n", [[picture("red"), picture("blue")]])


@pytest.mark.parametrize("words", ["run m Hi", "run m Hi --tools tools.py", "chat m"])
def test_an_image_that_cannot_be_used_is_an_error(command, words):
    status, out, err, _ = command(*words.split(), "--image", "red.png", sees=False)
    assert (status, out, "Plain cannot see images" in err) == (1, "", True)
    status, out, err, _ = command(*words.split(), "--image", "tools.py")
    assert (status, out, "tools.py is damaged" in err) == (1, "", True)


def test_a_model_that_cannot_see_points_to_those_that_can(command):
    _, _, err, _ = command("chat", "m", "--image", "red.png", sees=False)
    assert "'local-inference models' shows which models can" in err


def test_chat(command, picture):
    red, blue = picture("red"), picture("blue")
    typed = "What?\n/image My blue è.png\n\n/new\n/image red.png\n/image\n/IMAGE 'My blue è.png' red.png\nThese?\n"
    status, out, err, seen = command("chat", "m", "--image", "red.png", typed=typed + "/image red.png\n")
    assert (status, out, seen) == (0, "Seen.\n" * 3, [[red], [red, blue], [blue, red]])
    assert "Downloading the projector" in err
    assert "1 attached image(s) were not sent." in err
    _, out, _, seen = command("chat", "m", "--resume", typed="Again?\n")
    assert (out.splitlines()[0], seen) == ("> [image, 60 x 40] [image, 60 x 40] These?", [[blue, red]])


def test_a_piped_chat_stops_at_a_missing_image(command):
    status, _, err, seen = command("chat", "m", typed="/image no such.png\nWhat is in it?\n")
    assert (status, "no such.png cannot be read" in err, seen) == (1, True, [])


def test_batch(command, picture):
    red, blue = picture("red"), picture("blue")
    part = {"type": "image_url", "image_url": {"url": red.to_data_url()}}
    lines = [
        {"id": 1, "prompt": "What?", "images": ["red.png", "My blue è.png"]},
        {"images": ["red.png"]},
        [{"role": "user", "content": [part]}],
    ]
    Path("in.jsonl").write_text("\n".join(map(json.dumps, lines)))
    status, _, err, seen = command("batch", "m", "in.jsonl", "--system", "Be brief.")
    assert (status, err, seen) == (0, "Downloading the projector (1 MB)\n", [[red, blue], [red], [red]])


@pytest.mark.parametrize("line", [{"images": ["none.png"]}, {"images": "red.png"}, {"images": [], "messages": ["Hi"]}])
def test_a_batch_with_a_bad_image_does_not_start(command, line):
    Path("in.jsonl").write_text(f'"Hi"\n{json.dumps(line)}')
    status, _, err, seen = command("batch", "m", "in.jsonl")
    assert (status, "in.jsonl, line 2" in err, seen) == (1, True, [])
