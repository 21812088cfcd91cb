"""pytest fixtures. pytest loads this module in every project, so each fixture imports what it needs."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from local_inference.assistant.store import FileStore
    from local_inference.testing.assistant import RecordingToolkit, ScriptedAssistant
    from local_inference.testing.engine import MemoryPrefixStore, ScriptedEngine


@pytest.fixture
def scripted_assistant(request: pytest.FixtureRequest) -> Iterator[Callable[..., ScriptedAssistant]]:
    """Makes scripted assistants and closes them. Lines of a script that were never used fail the test."""
    from local_inference.testing import assistant

    made: list[ScriptedAssistant] = []

    def make(*arguments: Any, **options: Any) -> ScriptedAssistant:
        made.append(assistant.scripted_assistant(*arguments, **options))
        return made[-1]

    failed_before = request.session.testsfailed
    yield make
    for each in made:
        each.close()
    unused = sum(len(each.engine.script) for each in made)
    if unused and request.session.testsfailed == failed_before:  # A test that failed early has said enough.
        pytest.fail(f"{unused} scripted replies were never used.", pytrace=False)


@pytest.fixture
def scripted_engine() -> Iterator[Callable[..., ScriptedEngine]]:
    """Makes scripted engines and closes them."""
    from local_inference.testing.engine import ScriptedEngine

    with ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(ScriptedEngine(*arguments, **options))


@pytest.fixture
def recording_toolkit(scripted_assistant: object) -> Iterator[Callable[..., RecordingToolkit]]:
    """Makes recording toolkits, and releases what they still hold before a closing assistant can wait for it."""
    from local_inference.testing.assistant import RecordingToolkit

    with ExitStack() as stack:

        def make(*arguments: Any, **options: Any) -> RecordingToolkit:
            toolkit = RecordingToolkit(*arguments, **options)
            stack.callback(toolkit.release)
            return toolkit

        yield make


@pytest.fixture
def memory_prefix_store() -> MemoryPrefixStore:
    """An empty prefix store that writes no file."""
    from local_inference.testing.engine import MemoryPrefixStore

    return MemoryPrefixStore()


@pytest.fixture
def conversation_store(tmp_path: Path) -> FileStore:
    """A conversation store in a temporary folder."""
    from local_inference.assistant.store import FileStore

    return FileStore(tmp_path / "conversations")
