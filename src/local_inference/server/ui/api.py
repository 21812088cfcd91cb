"""The requests that drive an assistant. What comes of them arrives on the event stream."""

import asyncio
import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Annotated

from fastapi import APIRouter, Body, Depends, Request, Response
from sse_starlette import EventSourceResponse

from local_inference.assistant.assistant import Assistant
from local_inference.assistant.conversation.items import Action, UserItem, images_of
from local_inference.assistant.conversation.redo import Edit, Regenerate
from local_inference.assistant.conversation.store import FileStore
from local_inference.assistant.conversation.texts import Texts
from local_inference.core.image import Image
from local_inference.server.errors import ApiError
from local_inference.server.runner import DRAINING
from local_inference.server.ui.events import follow
from local_inference.server.ui.messages import TurnBody, read_message
from local_inference.server.ui.models import ModelSetup
from local_inference.server.ui.views import View

Id = Annotated[str, Body(embed=True)]
_log = logging.getLogger(__name__)


class _EditBody(TurnBody):
    id: int
    text: str
    old_text: str


class _AnswerBody(TurnBody):
    question_id: str
    yes: bool


async def _require_json(request: Request) -> None:
    """Refuse a POST that is not JSON, which a browser lets no other site send unasked. It backs up the Origin check."""
    kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if request.method == "POST" and kind != "application/json":
        raise ApiError(415, "Send 'Content-Type: application/json'.", code="not_json")


def api(assistant: Assistant, models: ModelSetup | None, texts: Mapping[str, Texts]) -> APIRouter:
    router = APIRouter(prefix="/api", dependencies=[Depends(_require_json)])
    _add_turns(router, assistant, texts)
    if assistant.store:
        _add_store(router, assistant, assistant.store)
    if models:
        _add_models(router, assistant, models)

    @router.get("/features")
    async def features() -> View:
        return {"conversations": assistant.store is not None, "models": models is not None}

    @router.get("/events")
    async def events(request: Request) -> EventSourceResponse:
        return EventSourceResponse(follow(assistant, request.scope.get(DRAINING) or asyncio.Event()), sep="\n")

    @router.get("/images/{digest}")
    async def image(digest: str) -> Response:
        found = assistant.state.snapshot.images.get(digest)
        if found is None or found.is_missing:
            raise ApiError(404, "The open conversation has no such image.", code="image_not_found")
        return Response(found.data, media_type=found.media_type)

    @router.post("/conversations/new")
    def new_conversation() -> View:
        return {"id": assistant.new_conversation()}

    return router


def _add_turns(router: APIRouter, assistant: Assistant, texts: Mapping[str, Texts]) -> None:
    turns: set[asyncio.Task[None]] = set()

    async def start(message: str | Action | Edit | Regenerate, language: str, images: Sequence[Image] = ()) -> View:
        """Start a turn, and return once it has begun. It belongs to no connection, so a reload does not stop it."""
        if language in texts and texts[language] != assistant.settings.texts:
            await asyncio.to_thread(assistant.configure, texts=texts[language])
        stream = assistant.stream(message, images=images)
        begun = asyncio.Event()

        async def play() -> None:
            try:
                async for _ in stream:
                    begun.set()
            except Exception:
                _log.exception("A turn failed.")
            finally:
                begun.set()

        turns.add(task := asyncio.create_task(play()))
        task.add_done_callback(turns.discard)
        await begun.wait()
        if stream.done and (rejected := stream.result().rejected):
            reason = stream.result().reply or f"The turn did not start: {rejected}."
            raise ApiError(400 if rejected == "empty" else 409, reason, code=rejected)
        return {}

    @router.post("/send", status_code=202)
    async def send(request: Request) -> View:
        message, images = await asyncio.to_thread(read_message, await request.body())
        return await start(message.text, message.language, images)

    @router.post("/answer", status_code=202)
    async def answer(answer: _AnswerBody) -> View:
        return await start(Action(answer.question_id, answer.yes), answer.language)

    @router.post("/edit", status_code=202)
    async def edit(body: _EditBody) -> View:
        images = next((images_of(item) for item in assistant.state.items if item.id == body.id), ())
        return await start(Edit(UserItem(body.id, body.old_text, images=images), body.text), body.language)

    @router.post("/regenerate", status_code=202)
    async def regenerate(body: TurnBody) -> View:
        return await start(Regenerate(), body.language)

    @router.post("/stop")
    async def stop() -> View:
        assistant.stop()
        return {}


def _add_store(router: APIRouter, assistant: Assistant, store: FileStore) -> None:
    @router.get("/conversations")
    def conversations() -> View:
        return {"conversations": [asdict(saved) for saved in store.list()]}

    @router.post("/conversations/open")
    def open_conversation(id: Id) -> View:
        assistant.resume(id)
        return {}

    @router.post("/conversations/delete")
    def delete_conversation(id: Id) -> View:
        # Left open, it would save itself again.
        if id == assistant.state.conversation_id:
            assistant.new_conversation()
        store.delete(id)
        return {}


def _add_models(router: APIRouter, assistant: Assistant, models: ModelSetup) -> None:
    @router.get("/models")
    def rows() -> View:
        return {"models": models.rows(assistant)}

    @router.post("/models/download")
    def download(id: Id) -> View:
        models.download(assistant, id)
        return rows()

    @router.post("/models/pause")
    def pause(id: Id) -> View:
        models.pause(id)
        return rows()

    @router.post("/models/cancel")
    def cancel(id: Id) -> View:
        models.cancel(id)
        return rows()

    @router.post("/models/use")
    def use(id: Id) -> View:
        models.use(assistant, id)
        return rows()
