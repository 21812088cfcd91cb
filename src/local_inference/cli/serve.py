"""`serve`: OpenAI's and Anthropic's APIs."""

import sys
from contextlib import ExitStack
from functools import partial
from typing import Annotated

import typer

from local_inference.cli.inputs import read_text
from local_inference.cli.options import ContextTokens, ModelName, Slots, TemplateFile, Threads
from local_inference.cli.progress import progress_bar
from local_inference.engine.open import open_engine
from local_inference.engine.request import DEFAULT_MAX_TOKENS
from local_inference.server.guard import as_hosts, as_origins
from local_inference.server.runner import DEFAULT_HOST, listen, run, url_of
from local_inference.server.settings import DEFAULT_MAX_REQUESTS, DEFAULT_PORT, MAX_REQUESTS, default_slots


def serve(
    model: ModelName,
    host: Annotated[str, typer.Option(help="The address; any but loopback needs an API key.")] = DEFAULT_HOST,
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port; 0 takes a free one.")] = DEFAULT_PORT,
    api_key: Annotated[
        str | None, typer.Option(envvar="LOCAL_INFERENCE_API_KEY", metavar="KEY", help="What clients must send.")
    ] = None,
    allow_host: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Also answer to this Host. Repeat it for more.")
    ] = None,
    allow_origin: Annotated[
        list[str] | None, typer.Option(metavar="URL", help="Let pages from this origin call. Repeat it for more.")
    ] = None,
    embedding_model: Annotated[
        str | None, typer.Option(metavar="MODEL", help="A second model, for /v1/embeddings.")
    ] = None,
    name: Annotated[str | None, typer.Option(help="What clients see the model called.")] = None,
    slots: Slots = None,
    max_requests: Annotated[
        int, typer.Option(min=1, max=MAX_REQUESTS, help="Open requests, past which the answer is 429.")
    ] = DEFAULT_MAX_REQUESTS,
    max_tokens: Annotated[int, typer.Option(min=1, help="For a chat request that sets none.")] = DEFAULT_MAX_TOKENS,
    template: TemplateFile = None,
    context_tokens: ContextTokens = None,
    threads: Threads = None,
) -> None:
    """Serve OpenAI's and Anthropic's APIs for one model, until Ctrl-C."""
    from local_inference.chat.model import ChatModel
    from local_inference.server.api.app import create_app

    # What can be refused is refused before the model is downloaded.
    hosts = tuple(as_hosts(allow_host or ()))
    origins = as_origins(allow_origin or ())
    template_text = read_text(template) if template else None
    slots = slots or default_slots(model)
    with ExitStack() as stack:
        listener = stack.enter_context(listen(host, port, api_key=api_key))
        with progress_bar() as progress:
            load = partial(open_engine, threads=threads, progress=progress, prefix_store=False)
            engine = stack.enter_context(load(model, context_tokens=context_tokens, slots=slots))
            embedder = stack.enter_context(load(embedding_model)) if embedding_model else None
        app = create_app(
            engine if template_text is None else ChatModel(engine, template=template_text),
            name=name,
            embedder=embedder,
            default_max_tokens=max_tokens,
            max_requests=max_requests,
            api_key=api_key,
            allowed_hosts=hosts,
            allowed_origins=origins,
        )
        listener.listen()
        print(f"Serving at {url_of(listener)}/v1. Ctrl-C stops.", file=sys.stderr, flush=True)
        run(app, listener)
