"""These tests run the real LiteRT-LM runtime, on tiny files whose replies are scripted."""

from contextlib import ExitStack
from itertools import count

import litert_lm
import pytest
import tiny_litertlm
from tiny_litertlm import END

from local_inference import open_engine

AFTER_A_RESULT = "\n</tool_response><|im_end|>\n<|im_start|>assistant\n"


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("LOCAL_INFERENCE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("LOCAL_INFERENCE_HOME", str(tmp_path / "home"))
    return tmp_path / "cache"


@pytest.fixture
def no_room(cache):
    """No working copy can be made, so the runtime ends replies by itself."""
    cache.write_text("A file stands where the folder would be.")


@pytest.fixture
def write(tmp_path):
    """Writes a model. By default, it answers a prompt that ends in a line break with a greeting."""
    numbers = count()

    def write(*scripts, **settings):
        scripts = scripts or [["\n", "Hello", " there", ".", END]]
        return tiny_litertlm.write(tmp_path / f"tiny{next(numbers)}.litertlm", *scripts, **settings)

    return write


@pytest.fixture
def load():
    with ExitStack() as stack:
        yield lambda path, **options: stack.enter_context(open_engine(path, threads=1, **options))


@pytest.fixture
def caller(write):
    """Writes a model that calls `pay` with this amount, then writes `after`, and answers a result with "Paid."."""

    def caller(amount="25", after=(END,)):
        opening = '<tool_call>\n{"name": "pay'
        call = ["\n", opening, '", "arguments": {"amount": ', f"{amount}}}}}", "\n</tool_call>", *after]
        return write(call, ["y", call[2]], [AFTER_A_RESULT, "Paid.", END], added=[AFTER_A_RESULT])

    return caller


@pytest.fixture
def runtime_budget(monkeypatch):
    """Gives the runtime a budget that our engine does not know of, so that it stops by itself and says nothing."""
    create = litert_lm.Engine.create_session

    def limit(tokens):
        def limited(runtime, **settings):
            return create(runtime, **settings, max_output_tokens=tokens)

        monkeypatch.setattr(litert_lm.Engine, "create_session", limited)

    return limit


@pytest.fixture
def prefilled(monkeypatch):
    """The tokens of each text that the runtime is given, by its own tokenizer."""
    tokens = []
    create = litert_lm.Engine.create_session
    prefill = litert_lm.Session.run_prefill
    runtimes = []

    def recording_create(runtime, **settings):
        runtimes.append(runtime)
        return create(runtime, **settings)

    def recording_prefill(session, texts):
        tokens.extend(token for text in texts for token in runtimes[-1].tokenize(text))
        prefill(session, texts)

    monkeypatch.setattr(litert_lm.Engine, "create_session", recording_create)
    monkeypatch.setattr(litert_lm.Session, "run_prefill", recording_prefill)
    return tokens
