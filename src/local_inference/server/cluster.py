"""The API as Ray Serve replicas, and extraction as a Ray Data stage. Ray does all the scheduling."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from local_inference.chat.messages import Message
from local_inference.chat.model import EXTRACT_INSTRUCTIONS, ChatModel, extracted
from local_inference.chat.options import Schema, json_schema_of
from local_inference.chat.result import ChatResult
from local_inference.core.checks import check_int
from local_inference.core.errors import InvalidArgumentError, LocalInferenceError
from local_inference.engine.open import open_engine
from local_inference.engine.request import DEFAULT_MAX_TOKENS
from local_inference.schema.lowering import check_schema
from local_inference.server.errors import require_extra
from local_inference.server.runner import DRAIN_SECONDS
from local_inference.server.settings import DEFAULT_MAX_REQUESTS, default_slots

if TYPE_CHECKING:
    import pyarrow
    from ray.data import Dataset
    from ray.serve import Application
    from starlette.types import ASGIApp

_ROWS_PER_BATCH = 64
_ROUTER = "ray.serve.experimental.consistent_hash_router.ConsistentHashRouter"


def replicated_app(
    model: str,
    *,
    replicas: int = 2,
    threads: int = 1,
    engine_options: Mapping[str, Any] | None = None,
    actor_options: Mapping[str, Any] | None = None,
    **app_options: Any,
) -> Application:
    """The API, for `ray.serve.run`. Requests with the same `X-Session-Id` header go to the same replica.

    Each replica loads `model` and reserves `threads` CPUs. `app_options` are those of `create_app`,
    and `actor_options` are Ray's, such as `num_gpus`.
    """
    require_extra("cluster")
    check_int("replicas", replicas, 1)
    from ray import serve

    max_requests = app_options.get("max_requests", DEFAULT_MAX_REQUESTS)
    deployment = serve.deployment(
        serve.ingress()(_Replica),
        name="local-inference",
        num_replicas=replicas,
        ray_actor_options={"num_cpus": threads, **(actor_options or {})},
        max_ongoing_requests=max_requests,
        max_queued_requests=max_requests,
        graceful_shutdown_timeout_s=DRAIN_SECONDS,
        request_router_config={"request_router_class": _ROUTER},
    )
    application: Application = deployment.bind(model, _engine_options(model, threads, engine_options), app_options)
    return application


def extract_rows(
    dataset: Dataset,
    model: str,
    into: Schema,
    *,
    column: str = "text",
    instructions: str = EXTRACT_INSTRUCTIONS,
    max_tokens: int = DEFAULT_MAX_TOKENS,
    workers: int = 1,
    threads: int = 1,
    engine_options: Mapping[str, Any] | None = None,
    actor_options: Mapping[str, Any] | None = None,
) -> Dataset:
    """`dataset` with two more columns: `extracted`, JSON text that fits `into`, or else `extraction_error`."""
    require_extra("cluster")
    check_int("workers", workers, 1)
    check_int("max_tokens", max_tokens, 1)
    check_schema(json_schema_of(into))
    from ray.data import ActorPoolStrategy

    return dataset.map_batches(
        _Extractor,  # type: ignore[arg-type, unused-ignore]
        fn_constructor_args=(model, _engine_options(model, threads, engine_options)),
        fn_args=(column, into, instructions, max_tokens),
        batch_format="pyarrow",
        batch_size=_ROWS_PER_BATCH,
        compute=ActorPoolStrategy(size=workers),
        **{"num_cpus": threads, **(actor_options or {})},
    )


def _engine_options(model: str, threads: int, given: Mapping[str, Any] | None) -> dict[str, Any]:
    check_int("threads", threads, 1)
    return {"slots": default_slots(model), "prefix_store": False, "threads": threads, **(given or {})}


def _bind_to_the_node_only() -> None:
    """Make this replica listen on its node's address, which is the only one that its peers dial.

    Ray would open the gRPC port on every interface, even in a cluster on loopback, and has no setting for it. This
    replaces a private name, so the `cluster` extra admits only the release of Ray that the tests have been run on.
    The port is opened after the replica's constructor has run.
    """
    from ray.serve._private import replica
    from ray.util import get_node_ip_address

    host = get_node_ip_address()  # type: ignore[no-untyped-call, unused-ignore]
    add_port = vars(replica)["add_port_to_grpc_server"]
    address = f"[{host}]:0" if ":" in host else f"{host}:0"
    vars(replica)["add_port_to_grpc_server"] = lambda server, _: add_port(server, address)


class _Replica:
    def __init__(self, model: str, engine_options: dict[str, Any], app_options: dict[str, Any]) -> None:
        _bind_to_the_node_only()
        self._engine = open_engine(model, **engine_options)
        self._app_options = app_options

    def __serve_build_asgi_app__(self) -> ASGIApp:
        from local_inference.server.api.app import create_app

        return create_app(self._engine, **self._app_options)

    def check_health(self) -> None:
        self._engine.tokenize("")


class _Extractor:
    def __init__(self, model: str, engine_options: dict[str, Any]) -> None:
        self._model = ChatModel(model, **engine_options)

    def __call__(self, rows: pyarrow.Table, column: str, into: Schema, instructions: str, max_tokens: int) -> Any:
        import pyarrow

        if column not in rows.column_names:
            raise InvalidArgumentError(f"The dataset has no column {column!r}; name the text's with column=.")
        texts = rows[column].to_pylist()
        conversations = ([Message.system(instructions), Message.user(text)] for text in texts if text)
        replies = self._model.batch(conversations, schema=into, max_tokens=max_tokens)
        outcomes = [_text_and_error(next(replies)) if text else (None, "The row has no text.") for text in texts]
        for index, name in enumerate(("extracted", "extraction_error")):
            rows = rows.append_column(name, pyarrow.array([pair[index] for pair in outcomes], pyarrow.string()))
        return rows


def _text_and_error(outcome: ChatResult | LocalInferenceError) -> tuple[str | None, str | None]:
    if isinstance(outcome, LocalInferenceError):
        return None, str(outcome)
    try:
        extracted(outcome)
    except LocalInferenceError as error:
        return None, str(error)
    return outcome.text, None
