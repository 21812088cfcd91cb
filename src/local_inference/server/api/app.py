"""The API as an ASGI app: which path leads to which wire format."""

import time
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Scope

from local_inference.chat.model import ChatModel
from local_inference.core.checks import check_int
from local_inference.core.errors import EngineClosedError, InvalidArgumentError
from local_inference.engine.contract import BaseEngine
from local_inference.engine.request import DEFAULT_MAX_TOKENS
from local_inference.server.api.embedder import ServedEmbedder
from local_inference.server.api.endpoint import Answer, Dialect, Endpoint, Json, RequestQueue
from local_inference.server.api.errors import as_api_error
from local_inference.server.api.formats import (
    anthropic,
    chat_completions,
    embeddings,
    messages,
    openai,
    responses,
    text_completions,
)
from local_inference.server.api.response_store import ResponseStore
from local_inference.server.api.writer import ServedWriter
from local_inference.server.body_sizes import MAX_BODY_BYTES, MAX_BODY_BYTES_WITH_IMAGES
from local_inference.server.errors import ApiError
from local_inference.server.guard import Guard
from local_inference.server.settings import DEFAULT_MAX_REQUESTS, MAX_REQUESTS
from local_inference.server.stack import answer_errors, with_cors

_HEALTH_PATHS = ("/health", "/v1/health")
_IMAGE_PATHS = (
    "/v1/chat/completions",
    "/v1/responses",
    "/v1/responses/input_tokens",
    "/v1/messages",
    "/v1/messages/count_tokens",
)


def create_app(
    model: ChatModel | BaseEngine,
    *,
    name: str | None = None,
    embedder: BaseEngine | None = None,
    default_max_tokens: int = DEFAULT_MAX_TOKENS,
    max_requests: int = DEFAULT_MAX_REQUESTS,
    max_body_bytes: int | None = None,
    api_key: str | None = None,
    allowed_hosts: str | Iterable[str] = (),
    allowed_origins: str | Iterable[str] = (),
) -> ASGIApp:
    """The API for a loaded model, which the caller closes afterwards. `name` is what clients see it called.

    `embedder` answers `/v1/embeddings` in the model's place. `default_max_tokens` is for a chat request that sets no
    budget. Past `max_requests` open requests, the answer is 429. A body may have `max_body_bytes`: by default 8 MiB,
    or 64 MiB where it can hold images. The other arguments are those of `Guard`.
    """
    if not isinstance(model, ChatModel | BaseEngine) or not isinstance(embedder, BaseEngine | None):
        raise InvalidArgumentError("create_app takes models that are loaded: a ChatModel or an Engine.")
    check_int("default_max_tokens", default_max_tokens, 1, 2**30)
    check_int("max_requests", max_requests, 1, MAX_REQUESTS)
    if embedder and not embedder.info.capabilities.embedding:
        raise InvalidArgumentError(f"{embedder.info.name} is not an embedding model.")
    engine = model.engine if isinstance(model, ChatModel) else model
    writer = ServedWriter(engine, _chat_model(model), name or _name_of(engine), default_max_tokens)
    served_embedder = ServedEmbedder(embedder or engine, _name_of(embedder) if embedder else writer.name)
    queue = RequestQueue(max_requests)
    descriptions = _descriptions({served_embedder.name: embedder or engine, writer.name: engine}, queue)
    app = Starlette(routes=[*_formats(writer, served_embedder, queue), *descriptions])
    app.router.redirect_slashes = False
    answer_errors(app, (HTTPException, EngineClosedError), _explain, _error_body)
    guard = Guard(
        app,
        api_key=api_key,
        allowed_hosts=allowed_hosts,
        allowed_origins=allowed_origins,
        public_paths=_HEALTH_PATHS,
        max_body_bytes=MAX_BODY_BYTES if max_body_bytes is None else max_body_bytes,
        body_bytes_by_path=dict.fromkeys(_IMAGE_PATHS, max_body_bytes or MAX_BODY_BYTES_WITH_IMAGES),
        error_body=_error_body,
    )
    return with_cors(guard, ["*"], ("GET", "POST", "DELETE"))


def _formats(writer: ServedWriter, embedder: ServedEmbedder, queue: RequestQueue) -> list[Route]:
    """The routes of the wire formats, which share one queue."""
    store = ResponseStore()

    def post(path: str, answer: Answer, prompt_field: str, dialect: Dialect) -> Route:
        return Route(path, Endpoint(answer, prompt_field, dialect, queue), methods=["POST"])

    return [
        post("/v1/chat/completions", partial(chat_completions.answer, writer), "messages", openai.DIALECT),
        post("/v1/completions", partial(text_completions.answer, writer), "prompt", openai.DIALECT),
        post("/v1/embeddings", partial(embeddings.answer, embedder), "input", openai.DIALECT),
        post("/v1/responses", partial(responses.answer, writer, store), "input", responses.DIALECT),
        post("/v1/responses/input_tokens", partial(responses.count_tokens, writer, store), "input", responses.DIALECT),
        Route("/v1/responses/{id}", partial(responses.stored_response, store), methods=["GET", "DELETE"]),
        post("/v1/messages", partial(messages.answer, writer), "messages", anthropic.DIALECT),
        post("/v1/messages/count_tokens", partial(messages.count_tokens, writer), "messages", anthropic.DIALECT),
    ]


def _error_body(error: ApiError, scope: Scope) -> bytes:
    return anthropic.error_body(error) if anthropic.is_spoken_by(scope) else error.body()


def _chat_model(model: ChatModel | BaseEngine) -> ChatModel | None:
    if isinstance(model, ChatModel):
        return model
    return ChatModel(model) if model.info.chat_template else None


def _descriptions(engines: dict[str, BaseEngine], queue: RequestQueue) -> list[Route]:
    """The routes that say which models are served, and whether they are well."""
    created = int(time.time())

    def card(request: Request, name: str) -> Json:
        tokens = engines[name].info.context_tokens
        if anthropic.is_spoken_by(request.scope):
            return anthropic.model_card(name, tokens, created)
        return {
            "id": name,
            "object": "model",
            "created": created,
            "owned_by": "local-inference",
            "max_model_len": tokens,
        }

    async def models(request: Request) -> Response:
        cards = [card(request, name) for name in reversed(engines)]
        if anthropic.is_spoken_by(request.scope):
            return JSONResponse(anthropic.model_list(cards))
        return JSONResponse({"object": "list", "data": cards})

    async def model(request: Request) -> Response:
        if (name := request.path_params["name"]) not in engines:
            raise ApiError(404, f"There is no model {name!r:.100} here.", code="model_not_found", param="model")
        return JSONResponse(card(request, name))

    async def health(_: Request) -> Response:
        for engine in engines.values():
            engine.tokenize("")  # Raises if the engine is closed or its thread has died.
        return JSONResponse({"status": "ok", "open_requests": queue.open})

    health_routes = (Route(path, health) for path in _HEALTH_PATHS)
    return [Route("/v1/models", models), Route("/v1/models/{name:path}", model), *health_routes]


def _explain(request: Request, error: Exception) -> ApiError:
    if isinstance(error, HTTPException):
        message = f"This server has no {request.method} {request.scope['path']:.100}."
        if error.status_code == 404 and request.scope["path"].split("/").count("v1") != 1:
            message += " The base URL ends with /v1 for a client of OpenAI's API, and without it for Anthropic's."
        return ApiError(error.status_code, message, code="unknown_url", headers=error.headers)
    return as_api_error(error)


def _name_of(engine: BaseEngine) -> str:
    """The file's name without its folder, which is no business of a client's."""
    return Path(engine.info.path).stem or engine.info.name
