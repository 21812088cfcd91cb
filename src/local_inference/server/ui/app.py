"""The ASGI app: the page's files and its API, behind the guard."""

import logging
import os
from collections.abc import Iterable, Mapping
from importlib.resources import files

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from local_inference.assistant.assistant import Assistant
from local_inference.assistant.conversation.texts import Texts
from local_inference.assistant.errors import AssistantBusyError, AssistantClosedError, SnapshotError
from local_inference.core.checks import check_type
from local_inference.core.errors import LocalInferenceError, ModelNotFoundError
from local_inference.server.body_sizes import MAX_BODY_BYTES_WITH_IMAGES
from local_inference.server.errors import ApiError
from local_inference.server.guard import Guard
from local_inference.server.stack import answer_errors, with_cors
from local_inference.server.ui.api import api
from local_inference.server.ui.messages import MAX_TEXT_BYTES
from local_inference.server.ui.models import ModelSetup
from local_inference.system.machine import ModelFitError

# Named here, because Python's own table follows the Windows registry, where .js is often text/plain.
_MEDIA_TYPES = {"html": "text/html", "js": "text/javascript", "css": "text/css", "svg": "image/svg+xml"}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'self'; require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS = [
    (b"content-security-policy", _POLICY.encode()),
    (b"cache-control", b"no-store"),
    (b"cross-origin-opener-policy", b"same-origin"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"referrer-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
    (b"x-dns-prefetch-control", b"off"),
]
_REFUSALS: dict[type[Exception], tuple[int, str]] = {
    AssistantBusyError: (409, "busy"),
    AssistantClosedError: (409, "closed"),
    ModelFitError: (409, "does_not_fit"),
    ModelNotFoundError: (404, "model_not_found"),
    SnapshotError: (404, "unreadable"),
}
_log = logging.getLogger(__name__)


def chat_app(
    assistant: Assistant,
    *,
    models: ModelSetup | None = None,
    texts: Mapping[str, Texts] | None = None,
    api_key: str | None = None,
    allowed_hosts: str | Iterable[str] = (),
    allowed_origins: str | Iterable[str] = (),
) -> ASGIApp:
    """The chat page for `assistant`, to run or to mount at any path. The assistant stays yours to close.

    `models` adds model setup. With `texts`, such as `{"en": ENGLISH, "it": ITALIAN}`, the assistant's own
    texts follow the page's language. The rest are `Guard`'s: by default only this machine is answered, and
    no page of another origin.
    """
    check_type("assistant", assistant, Assistant)
    if models is not None:
        check_type("models", models, ModelSetup)
    for table in (texts := dict(texts or {})).values():
        check_type("Each of texts", table, Texts)
    app = FastAPI(openapi_url=None)
    app.include_router(api(assistant, models, texts))
    answer_errors(app, (LocalInferenceError, OSError, RequestValidationError, HTTPException), _explain)
    pages = _static_files()
    for path, page in pages.items():
        app.add_route(path, page, methods=["GET"])  # type: ignore[arg-type]
    guard = Guard(
        app,
        api_key=api_key,
        allowed_hosts=allowed_hosts,
        allowed_origins=allowed_origins,
        public_paths=pages.keys(),
        max_body_bytes=MAX_TEXT_BYTES,
        body_bytes_by_path={"/api/send": MAX_BODY_BYTES_WITH_IMAGES},
    )
    return _WithSafetyHeaders(with_cors(guard, ["authorization"]))


class _WithSafetyHeaders:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message = {**message, "headers": [*message["headers"], *_HEADERS]}
            await send(message)

        await self._app(scope, receive, send_with_headers)


def _static_files() -> dict[str, Response]:
    return {
        f"/{file.name}".removesuffix("index.html"): Response(file.read_bytes(), media_type=media_type)
        for file in (files("local_inference.server.ui") / "static").iterdir()
        if (media_type := _MEDIA_TYPES.get(file.name.rpartition(".")[2]))
    }


def _explain(_: Request, error: Exception) -> ApiError:
    if isinstance(error, RequestValidationError):
        problem = error.errors()[0]
        field = ".".join(map(str, problem["loc"]))
        return ApiError(400, f"{field}: {problem['msg']}", code="invalid_request", param=field)
    if isinstance(error, HTTPException):
        return ApiError(error.status_code, error.detail, code="invalid_request")
    if isinstance(error, OSError):
        # It may come from the app's own code, such as a toolkit's `reset`, and name a database with its password.
        _log.warning("A request of the chat page failed.", exc_info=error)
        return ApiError(500, os.strerror(error.errno) if error.errno else "The request failed.", code="failed")
    status, code = next((how for kind, how in _REFUSALS.items() if isinstance(error, kind)), (500, "failed"))
    return ApiError(status, str(error), code=code)
