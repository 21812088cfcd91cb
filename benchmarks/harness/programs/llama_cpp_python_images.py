"""Answers one line of JSON with another: the time to llama-cpp-python's first token about an image.

Its one argument is its settings, as JSON.
"""

import ctypes
import json
import sys
import time
from pathlib import Path

import llama_cpp
from llama_cpp.llama_chat_format import MTMDChatHandler


def main():
    settings = json.loads(sys.argv[1])
    # A build with loadable CPU variants finds none by itself.
    library = Path(llama_cpp.__file__).parent / "lib" / "libggml.so.1"
    ctypes.CDLL(library).ggml_backend_load_all_from_path(settings["backends"].encode())
    llama = llama_cpp.Llama(
        settings["model"],
        chat_handler=MTMDChatHandler(settings["projector"], verbose=False),
        n_ctx=2048,
        n_threads=settings["threads"],
        n_threads_batch=settings["threads"],
        flash_attn=settings["flash_attention"],
        verbose=False,
    )
    print(json.dumps("ready"), flush=True)
    for messages in map(json.loads, sys.stdin):
        began = time.perf_counter()
        began_cpu = time.process_time()
        llama.create_chat_completion(messages, max_tokens=1, temperature=0)
        print(json.dumps([time.perf_counter() - began, time.process_time() - began_cpu]), flush=True)


if __name__ == "__main__":
    main()
