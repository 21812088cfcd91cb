"""Metal aborts an exit that leaves weights loaded. Linux shows whether any are, and macOS whether it aborts."""

import subprocess
import sys

import pytest

SCRIPT = """
import atexit, pathlib, sys, threading

@atexit.register
def after_our_own_handlers():
    if sys.platform == "linux":
        print(*(line for line in open("/proc/self/maps", encoding="utf-8") if ".gguf" in line), end="")

from local_inference import Assistant, ChatModel, Engine

def wait_forever():
    threading.Event().wait()

path = pathlib.Path(sys.argv[1])
options = dict(threads=1, context_tokens=1024, prefix_store=False)
template = "{% for m in messages %}<|im_start|>{{ m.content }}<|im_end|>{% endfor %}<|im_start|>"
threading.Thread(target=wait_forever, daemon=True).start()
"""
GLOBALS = {
    "engine": "engine = Engine(path, **options)",
    "finished stream": "stream = Engine(path, **options).generate('x', max_tokens=2); stream.result()",
    "running stream": "stream = Engine(path, **options).generate('x', max_tokens=1000)",
    "draft model": "engine = Engine(path, draft_model=path.with_name('other.gguf'), **options)",
    "chat": "stream = ChatModel(path, template=template, **options).stream('Hi', max_tokens=2); stream.result()",
    "assistant": "app = Assistant(ChatModel(path, template=template, **options), max_tokens=2); app.send('Hi')",
}


@pytest.mark.parametrize("kept", GLOBALS)
def test_a_global_and_a_daemon_thread_leave_no_weights_at_exit(tiny, kept):
    command = [sys.executable, "-c", SCRIPT + GLOBALS[kept], tiny["plain"]]
    done = subprocess.run(command, capture_output=True, text=True, timeout=200)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
