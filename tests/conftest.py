import os
import signal
from contextlib import suppress
from pathlib import Path

import public_data
import pytest
import requests


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keeps prefix states out of the developer's own cache folder."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LOCAL_INFERENCE_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session", autouse=True)
def ctrl_c_interrupts():
    """A shell starts background jobs with SIGINT ignored, and Python and its children would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def skip_without_links(tmp_path_factory):
    """Windows lets only some users make symbolic links, and Wine 8 only pretends to. A test that makes one skips."""

    def skip(path, *_, **__):
        # pytest links to its latest temporary folder, and does without if it cannot.
        if not path.name.endswith("current"):
            pytest.skip("No symbolic link can be made here.")

    link = tmp_path_factory.mktemp("links") / "link"
    with suppress(OSError):
        link.symlink_to(__file__)
    with pytest.MonkeyPatch.context() as patch:
        if not link.is_symlink():
            patch.setattr(Path, "symlink_to", skip)
        yield


@pytest.fixture(scope="session")
def corpus():
    """The folder of public test data, fetched on first use and verified."""
    try:
        return public_data.fetch_all()
    except (requests.ConnectionError, requests.Timeout) as error:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up(f"The public test data could not be fetched, and LOCAL_INFERENCE_TEST_DATA names no copy: {error}")


@pytest.fixture(scope="session")
def picture():
    """Makes a small image of one colour. The same colour and size give the same image."""
    import PIL.Image

    from local_inference import Image

    return lambda colour, size=(60, 40): Image(PIL.Image.new("RGB", size, colour))


@pytest.fixture(scope="session")
def model_path():
    """SmolLM2-135M-Instruct, downloaded and imported on first use."""
    from local_inference import resolve_model

    return resolve_model("smollm2-135m")


@pytest.fixture(scope="session")
def tool_model_path():
    """Granite 4.0 350M, which was trained to call tools, downloaded and imported on first use."""
    from local_inference import resolve_model

    return resolve_model("granite-4.0-350m")
