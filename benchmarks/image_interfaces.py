"""Times a first and a second question about an image through each interface, beside plain `ChatModel`.

Times are CPU time to the end of a reply of one token, with the client and the server in this process. Each interface
gets an image of its own, of five tiles, and the projector is loaded beforehand.
"""

import argparse
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack

import anthropic
import openai
import PIL.Image
import PIL.ImageDraw
import requests

from local_inference import Assistant, ChatModel, FileStore, Image, Message
from local_inference.assistant import TurnEnded
from local_inference.server import create_app, running
from local_inference.server.ui import chat_app

QUESTIONS = ("What is the room number?", "What colour is the text?")
Ask = Callable[[str, list[Image]], object]


def door(number: int) -> Image:
    picture = PIL.Image.new("RGB", (800, 200), "white")
    PIL.ImageDraw.Draw(picture).text((400, 100), f"Room {number}", fill="red", font_size=100, anchor="mm")
    return Image(picture)


def with_history(reply_to: Callable[[list], str], part: Callable[[Image], dict]) -> Ask:
    """For an interface that is sent the whole conversation each time."""
    messages = []

    def ask(text: str, images: list[Image]) -> None:
        messages.append({"role": "user", "content": [*map(part, images), {"type": "text", "text": text}]})
        messages.append({"role": "assistant", "content": reply_to(messages)})

    return ask


def url_part(image: Image) -> dict:
    return {"type": "image_url", "image_url": {"url": image.to_data_url()}}


def base64_part(image: Image) -> dict:
    source = {"type": "base64", "media_type": image.media_type, "data": image.to_data_url().partition(",")[2]}
    return {"type": "image", "source": source}


def through_responses(client: openai.OpenAI) -> Ask:
    ids = [None]

    def ask(text: str, images: list[Image]) -> None:
        parts = [{"type": "input_image", "image_url": image.to_data_url()} for image in images]
        message = {"role": "user", "content": [*parts, {"type": "input_text", "text": text}]}
        ids.append(client.responses.create(model="any", input=[message], previous_response_id=ids[-1]).id)

    return ask


def through_page(assistant: Assistant, url: str) -> Ask:
    ended = threading.Semaphore(0)
    assistant.subscribe(lambda event, _: isinstance(event, TurnEnded) and ended.release())

    def ask(text: str, images: list[Image]) -> None:
        body = {"text": text, "images": [{"url": image.to_data_url()} for image in images]}
        requests.post(f"{url}/api/send", json=body, timeout=60).raise_for_status()
        ended.acquire()

    return ask


def interfaces(model: ChatModel, stack: ExitStack) -> dict[str, Callable[[], Ask]]:
    """For each interface, a function that starts a conversation."""
    store = FileStore(stack.enter_context(tempfile.TemporaryDirectory()))
    url = stack.enter_context(running(create_app(model, default_max_tokens=1)))
    client = openai.OpenAI(base_url=f"{url}/v1", api_key="unused")
    other = anthropic.Anthropic(base_url=url, api_key="unused")

    def direct(messages: list) -> str:
        return model.chat(messages, max_tokens=1).text

    def completion(messages: list) -> str:
        return client.chat.completions.create(model="any", messages=messages).choices[0].message.content

    def message(messages: list) -> str:
        return other.messages.create(model="any", messages=messages, max_tokens=1).content[0].text

    def assistant() -> Assistant:
        return stack.enter_context(Assistant(model, store=store, max_tokens=1))

    def through_assistant() -> Ask:
        send = assistant().send
        return lambda text, images: send(text, images=images)

    def page() -> Ask:
        shown = assistant()
        return through_page(shown, stack.enter_context(running(chat_app(shown))))

    return {
        "ChatModel": lambda: with_history(direct, url_part),
        "Assistant, with a store": through_assistant,
        "Chat completions": lambda: with_history(completion, url_part),
        "Responses": lambda: through_responses(client),
        "Messages": lambda: with_history(message, base64_part),
        "The chat page's API": page,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1)
    with ExitStack() as stack:
        options = {"threads": parser.parse_args().threads, "prefix_store": False, "idle_prefill": False}
        model = stack.enter_context(ChatModel("smolvlm-256m", **options))
        model.chat([Message.user(QUESTIONS[0], door(4000))], max_tokens=1)
        for number, (name, start) in enumerate(interfaces(model, stack).items(), 4001):
            start()("Hello", [])  # A client imports much at its first request.
            ask = start()
            seconds = []
            for text, images in zip(QUESTIONS, ([door(number)], []), strict=True):
                began = time.process_time()
                ask(text, images)
                seconds.append(time.process_time() - began)
            print(f"| {name} | {seconds[0]:.2f} s | {seconds[1]:.3f} s |", flush=True)


if __name__ == "__main__":
    main()
