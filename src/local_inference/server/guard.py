"""ASGI middleware that decides who may talk to an app, and how much they may send."""

from __future__ import annotations

import asyncio
import hmac
import ipaddress
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

from local_inference.core.checks import check_int, string_tuple
from local_inference.core.errors import InvalidArgumentError
from local_inference.server.body_sizes import MAX_BODY_BYTES
from local_inference.server.errors import ApiError

if TYPE_CHECKING:
    from starlette.types import ASGIApp, Message, Receive, Scope, Send

BODY_SECONDS = 60.0
_HOST = re.compile(r"(\[[0-9a-f:.]+\]|[\w.-]+)(?::\d{1,5})?")
_REMOTE_CLIENT = (
    "This server has no API key, so it answers its own machine only, and a container counts as another. "
    "Start it with --api-key KEY (api_key= in Python)."
)
ErrorBody: TypeAlias = "Callable[[ApiError, Scope], bytes]"


def openai_error_body(error: ApiError, _: Scope) -> bytes:
    return error.body()


class Guard:
    """Refuses what a stranger or a foreign web page sends.

    With `api_key`, every path but the `public_paths` needs `Authorization: Bearer KEY` or `x-api-key: KEY`. The Host
    header must name loopback or one of `allowed_hosts` (`"*"` is any), which stops DNS rebinding; a key with no such
    list allows any. With neither, the client must also be on this machine. An Origin header must be the app's own or
    one of `allowed_origins`. `error_body` spells the refusal of a request, by default in OpenAI's shape.
    `body_bytes_by_path` has the paths whose limit is not `max_body_bytes`.
    """

    def __init__(
        self,
        app: ASGIApp,
        *,
        api_key: str | None = None,
        allowed_hosts: str | Iterable[str] = (),
        allowed_origins: str | Iterable[str] = (),
        public_paths: str | Iterable[str] = (),
        max_body_bytes: int = MAX_BODY_BYTES,
        body_bytes_by_path: Mapping[str, int] | None = None,
        error_body: ErrorBody = openai_error_body,
    ) -> None:
        check_api_key(api_key)
        check_int("max_body_bytes", max_body_bytes, 1)
        self.app = app
        self._key = api_key
        self._hosts = set(as_hosts(allowed_hosts))
        if api_key and not self._hosts:
            self._hosts = {"*"}
        self.origins = as_origins(allowed_origins)
        self._public = string_tuple("public_paths", public_paths)
        self._max_body_bytes = max_body_bytes
        self._body_bytes_by_path = dict(body_bytes_by_path or {})
        self._error_body = error_body

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self.app(scope, receive, send)
            return
        headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
        refusal = self._refusal(scope, headers)
        if scope["type"] == "websocket":
            await (send({"type": "websocket.close", "code": 1008}) if refusal else self.app(scope, receive, send))
        elif refusal:
            await refusal.response(self._error_body(refusal, scope))(scope, receive, send)
        else:
            exchange = _BoundedExchange(scope, receive, send, self._error_body, self._body_limit(scope), BODY_SECONDS)
            await exchange.run(self.app)

    def _refusal(self, scope: Scope, headers: dict[str, str]) -> ApiError | None:
        host = headers.get("host", "").lower()
        if not self._hosts and _is_remote(scope.get("client")):
            return ApiError(403, _REMOTE_CLIENT, code="remote_client")
        if not self._host_allowed(host):
            remedy = f"--allow-host {_name_in(host) or 'NAME':.253} (allowed_hosts= in Python)"
            message = f"The Host {host!r:.100} is not allowed. If it is yours, start the server with {remedy}."
            return ApiError(403, message, code="host_not_allowed")
        origin = headers.get("origin")
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}", *self.origins):
            remedy = "--allow-origin URL (allowed_origins= in Python)"
            message = f"The Origin {origin!r:.100} is not allowed. If it is yours, start the server with {remedy}."
            return ApiError(403, message, code="origin_not_allowed")
        if self._key and _own_path(scope) not in self._public and not _has_key(headers, self._key):
            message = "Send the API key as 'Authorization: Bearer KEY' or 'x-api-key: KEY'."
            return ApiError(401, message, code="invalid_api_key", headers={"www-authenticate": "Bearer"})
        length = headers.get("content-length", "")
        if length.isdecimal() and float(length) > self._body_limit(scope):
            return _too_large(self._body_limit(scope))
        return None

    def _body_limit(self, scope: Scope) -> int:
        return self._body_bytes_by_path.get(_own_path(scope), self._max_body_bytes)

    def _host_allowed(self, host: str) -> bool:
        name = _name_in(host)
        return bool(name) and (is_loopback(name.strip("[]")) or not self._hosts.isdisjoint({"*", name, host}))


@dataclass
class _BoundedExchange:
    """Counts a body as the app reads it. Past a limit the client gets an error, and the app a disconnection."""

    scope: Scope
    receive: Receive
    send: Send
    error_body: ErrorBody
    max_bytes: int
    seconds_left: float
    bytes_read: int = 0
    body_ended: bool = False
    answered: bool = False
    refused: bool = False

    async def run(self, app: ASGIApp) -> None:
        try:
            await app(self.scope, self._bounded_receive, self._send_unless_refused)
        except Exception:
            if not self.refused:
                raise

    async def _bounded_receive(self) -> Message:
        if self.refused:
            return {"type": "http.disconnect"}
        if self.body_ended:
            return await self.receive()
        began = time.monotonic()
        try:
            message = await asyncio.wait_for(self.receive(), self.seconds_left)
        except asyncio.TimeoutError:
            return await self._refuse(ApiError(408, "The body of the request came too slowly.", code="request_timeout"))
        self.seconds_left -= time.monotonic() - began
        self.bytes_read += len(message.get("body", b""))
        if self.bytes_read > self.max_bytes:
            return await self._refuse(_too_large(self.max_bytes))
        self.body_ended = not message.get("more_body")
        return message

    async def _refuse(self, error: ApiError) -> Message:
        self.refused = True
        if not self.answered:
            await error.response(self.error_body(error, self.scope))(self.scope, self.receive, self.send)
        return {"type": "http.disconnect"}

    async def _send_unless_refused(self, message: Message) -> None:
        if not self.refused:
            self.answered = True
            await self.send(message)


def check_api_key(api_key: str | None) -> None:
    if api_key is not None and not (isinstance(api_key, str) and re.fullmatch(r"[!-~]+", api_key)):
        raise InvalidArgumentError("An API key must be ASCII letters, digits or punctuation, and cannot be empty.")


def as_hosts(hosts: str | Iterable[str]) -> Iterator[str]:
    """Check host names, and write them as a Host header does: in lower case, with an IPv6 address in brackets."""
    for given in string_tuple("allowed_hosts", hosts):
        host = (f"[{given}]" if given.count(":") > 1 and "[" not in given else given).lower()
        if host != "*" and not _HOST.fullmatch(host):
            raise InvalidArgumentError(f"A host looks like chat.example.org or 192.168.1.5, not {given!r:.100}.")
        yield host


def as_origins(origins: str | Iterable[str]) -> tuple[str, ...]:
    """Check origins, and write them as a browser does: in lower case, with no final slash."""
    written = tuple(origin.lower().rstrip("/") for origin in string_tuple("allowed_origins", origins))
    for origin in written:
        if not re.fullmatch(r"[a-z][a-z0-9+.-]*://[^/\s*]+", origin):
            raise InvalidArgumentError(f"An origin looks like http://localhost:3000, not {origin!r:.100}.")
    return written


def is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def _own_path(scope: Scope) -> str:
    """The path within the app, wherever that is mounted."""
    return str(scope["path"].removeprefix(scope.get("root_path", "")))


def _name_in(host: str) -> str:
    """A Host header without its port, or nothing if it is malformed."""
    return match[1] if (match := _HOST.fullmatch(host)) else ""


def _has_key(headers: dict[str, str], key: str) -> bool:
    """Either header will do, since a client may fill the other from its environment."""
    scheme, _, token = headers.get("authorization", "").partition(" ")
    offered = [headers.get("x-api-key", ""), token if scheme.lower() == "bearer" else ""]
    return any(hmac.compare_digest(each.strip().encode(), key.encode()) for each in offered)


def _is_remote(client: tuple[str, int] | None) -> bool:
    """Whether the client is on another machine. One on a Unix socket has no address, and a test client has a name."""
    return client is not None and bool(re.search("[.:]", client[0])) and not is_loopback(client[0])


def _too_large(max_bytes: int) -> ApiError:
    return ApiError(413, f"The body of a request may have {max_bytes:,} bytes.", code="request_too_large")
