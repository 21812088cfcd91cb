"""The assistant as apps see it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from local_inference.assistant.conversation import loose_ends
from local_inference.assistant.conversation.editor import ConversationEditor
from local_inference.assistant.conversation.events import Event, Outcome, Rejection
from local_inference.assistant.conversation.items import Action, Listing, Screen, UserItem, json_object
from local_inference.assistant.conversation.redo import Edit, Regenerate
from local_inference.assistant.conversation.snapshot import Snapshot
from local_inference.assistant.conversation.store import FileStore, Stamp
from local_inference.assistant.errors import SnapshotError
from local_inference.assistant.runtime.autosave import ConversationSaver
from local_inference.assistant.runtime.model_holder import ModelHolder, ModelLike
from local_inference.assistant.runtime.prompt_setup import PromptSetup
from local_inference.assistant.runtime.runner import DeferredRequest, TurnRunner
from local_inference.assistant.runtime.state import Listener, State, StatePublisher
from local_inference.assistant.runtime.workers import running_loop
from local_inference.assistant.settings import AssistantOptions, ModelOptions, SettingOptions, Settings, split_options
from local_inference.assistant.tools.toolkit import Tools, Toolset
from local_inference.assistant.turns.turn import HostCall, TurnRequest, TypedMessage
from local_inference.chat.json_values import encodable
from local_inference.chat.messages import ToolCall
from local_inference.chat.options import ToolChoice, choose
from local_inference.core.checks import check_type, encode_text
from local_inference.core.errors import InvalidArgumentError
from local_inference.core.image import ImageSource, ImageSources, as_images, image_sources
from local_inference.core.stream import Stream
from local_inference.system.progress import Progress

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack


class Assistant:
    """A conversation in which a model calls `tools`. `options` are the fields of `Settings`, and load options.

    A `model` given by name is loaded here and closed with the assistant; one given loaded is shared, and
    stays open. Load options are `ChatModel`'s, and also hold for later calls of `load`. With a `store`, the
    conversation saves itself. Any thread may call any method.
    """

    def __init__(
        self,
        model: ModelLike | None = None,
        *,
        tools: Tools = (),
        store: FileStore | None = None,
        **options: Unpack[AssistantOptions],
    ) -> None:
        if store is not None:
            check_type("store", store, FileStore)
        settings, load_options = split_options(options)
        self._publisher = StatePublisher()
        self._setup = PromptSetup(self._publisher, Settings(**settings), Toolset(tools))
        self._model = ModelHolder(self._publisher, self._setup, load_options)
        self._saver = ConversationSaver(store)
        self._runner = TurnRunner(self._publisher, self._setup, self._model, self._saver)
        if model is not None:
            self._model.load_now(model)
            self._setup.refresh()

    @property
    def state(self) -> State:
        return self._publisher.state

    @property
    def settings(self) -> Settings:
        return self._setup.settings

    @property
    def store(self) -> FileStore | None:
        return self._saver.store

    def subscribe(self, listener: Listener) -> Callable[[], None]:
        """Call `listener(event, state)` at each change. Returns the function that ends this."""
        return self._publisher.subscribe(listener)

    def events(self) -> Stream[Event, State]:
        """Every event from now until the assistant closes."""
        return self._publisher.events()

    def states(self) -> Stream[State, State]:
        """The present state and each later one, until the assistant closes."""
        return self._publisher.states()

    # Turns.

    def send(self, text: str = "", *, images: ImageSources = (), tool_choice: ToolChoice = "auto") -> Outcome:
        """Take a turn and wait for its end. A turn that fails or cannot start says so in its outcome.

        Each of `images` is an `Image`, or what one is made from. One that cannot be read raises `ImageError`.
        `tool_choice` can forbid calls in this turn ("none"), or make it begin with one ("required", or a tool).
        """
        return self._runner.start(self._request(text, tool_choice, images), "blocking").result()

    def act(self, action: Action) -> Outcome:
        """Answer the question or offer that `action` belongs to."""
        return self._runner.start(self._request(action), "blocking").result()

    def confirm(self, yes: bool) -> Outcome:
        """Answer the open question or offer."""
        return self._runner.start(self._confirmation(yes), "blocking").result()

    def edit(self, message: UserItem, text: str, *, images: ImageSources | None = None) -> Outcome:
        """Send `text` in place of an earlier `message`, and drop all that followed it.

        It keeps its images, unless others are given. It is rejected as `too_late` if a side effect has happened since.
        """
        return self._runner.start(self._request(Edit(message, text, images)), "blocking").result()

    def regenerate(self) -> Outcome:
        """Replace the last reply with another. Calls that have run are kept, and none runs again."""
        return self._runner.start(Regenerate(), "blocking").result()

    def stream(
        self,
        message: str | Action | Edit | Regenerate = "",
        *,
        images: ImageSources = (),
        tool_choice: ToolChoice = "auto",
    ) -> Stream[Event, Outcome]:
        """Start a turn, and give its events as they come. Leaving or dropping the stream stops the turn."""
        return self._runner.start(self._request(message, tool_choice, images), "streamed")

    async def asend(self, text: str = "", *, images: ImageSources = (), tool_choice: ToolChoice = "auto") -> Outcome:
        return await self._runner.start(self._request(text, tool_choice, images), "awaited")

    async def aact(self, action: Action) -> Outcome:
        return await self._runner.start(self._request(action), "awaited")

    async def aconfirm(self, yes: bool) -> Outcome:
        return await self._runner.start(self._confirmation(yes), "awaited")

    def stop(self) -> None:
        """End the writing. A running tool sees `context.cancelled`, and what it does is still recorded."""
        self._runner.stop()

    # The app's own screens.

    def run_tool(self, name: str, arguments: Mapping[str, Any] | None = None, *, confirmed: bool = False) -> Outcome:
        """Run a tool without the model, which hears of it with the next message.

        A call that the policy asks about is rejected unless the app has had it `confirmed`.
        """
        return self._runner.start(_host_call(name, arguments, confirmed), "blocking").result()

    async def arun_tool(
        self, name: str, arguments: Mapping[str, Any] | None = None, *, confirmed: bool = False
    ) -> Outcome:
        return await self._runner.start(_host_call(name, arguments, confirmed), "awaited")

    def record(self, action: str) -> None:
        """Put something that the user did in the app in the transcript, and tell the model with the next message."""
        check_type("action", action, str)
        self._runner.record(encodable(action))

    def is_current(self, shown: Listing | Screen) -> bool:
        """Whether a list is still its collection's last, or a screen request has met no later message or list."""
        state = self.state
        return any(current and current.id == shown.id for current in (state.screen, *state.lists.values()))

    # Between turns. During one, these raise AssistantBusyError.

    def load(self, model: ModelLike, **options: Unpack[ModelOptions]) -> Stream[Progress, State]:
        """Replace the model, in the background. A failure goes to `state.load_error`.

        `options` are for this load alone, and override those that the assistant was made with.
        """
        settings, load_options = split_options(options)
        if settings:
            raise InvalidArgumentError(f"{min(settings)} is a setting, not a load option. Give it to configure().")
        with self._runner.between_turns():
            return self._model.load_in_background(model, load_options, self._setup.refresh)

    def unload(self) -> None:
        """Free the model, or give up its load. The conversation stays."""
        with self._runner.between_turns():
            self._model.clear()

    def configure(
        self, *, tools: Tools | None = None, keep_conversation: bool = True, **settings: Unpack[SettingOptions]
    ) -> None:
        """Change settings or tools. New tools decline the open question, and do not inherit the lists."""
        changes, load_options = split_options(settings)
        if load_options:
            raise InvalidArgumentError(f"{min(load_options)} is set when a model is loaded. Give it to load().")
        with self._runner.between_turns() as editor:
            toolset = self._setup.toolset if tools is None else Toolset(tools)
            self._setup.change(replace(self._setup.settings, **changes), toolset)
            if not keep_conversation:
                self._switch(editor, Snapshot())
                return
            if tools is not None:
                loose_ends.forget_tools(editor)
                self._saver.save_or_report(editor)
                self._publisher.publish(editor)
            self._setup.refresh()

    def new_conversation(self) -> str:
        """Start afresh with the same model and tools. Returns the new id."""
        with self._runner.between_turns() as editor:
            self._switch(editor, Snapshot())
            return editor.now.id

    def snapshot(self) -> Snapshot:
        return self.state.snapshot

    def restore(self, snapshot: Snapshot, *, decline_pending: bool = False) -> None:
        """Go on from `snapshot`. Its open question and offer come back, or with `decline_pending` are declined."""
        if isinstance(snapshot, SnapshotError):  # From an unchecked `Snapshot.parse`.
            raise snapshot
        check_type("snapshot", snapshot, Snapshot)
        with self._runner.between_turns() as editor:
            self._switch(editor, snapshot, decline=decline_pending)

    def resume(self, conversation_id: str, *, decline_pending: bool = False) -> None:
        """Restore a conversation from the store. Raises `SnapshotError` if it is missing or damaged."""
        if self.store is None:
            raise InvalidArgumentError("resume() needs an assistant with a store.")
        with self._runner.between_turns() as editor:
            self._saver.retry(editor)  # It may be the conversation that is asked for.
            snapshot, stamp = self.store.load(conversation_id)
            self._switch(editor, snapshot, stamp, decline=decline_pending)

    def close(self) -> None:
        """Stop the turn, wait for a running tool, and free the model if it was loaded by name."""
        self._runner.close()

    async def aclose(self) -> None:
        import asyncio

        await asyncio.to_thread(self.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    def _switch(
        self, editor: ConversationEditor, snapshot: Snapshot, stamp: Stamp | None = None, *, decline: bool = False
    ) -> None:
        """Leave the present conversation for `snapshot`, which has a `stamp` if it was read from the store."""
        self._saver.retry(editor)
        self._setup.toolset.reset()
        self._saver.switch_to(snapshot, stamp)
        loose_ends.restore(editor, snapshot, self._saver.is_claimed, decline=decline)
        if editor.now != snapshot:
            self._saver.save_or_report(editor)
        self._publisher.publish(editor)
        self._setup.refresh()

    def _request(
        self, message: str | Action | Edit | Regenerate, tool_choice: ToolChoice = "auto", images: ImageSources = ()
    ) -> TurnRequest | DeferredRequest | Rejection:
        sources = image_sources(images)
        if sources and isinstance(message, Action | Edit | Regenerate):
            raise InvalidArgumentError("images go with a text. An edit takes its own: Edit(message, text, images).")
        if isinstance(message, Regenerate):
            return message
        if isinstance(message, Action):
            check_type("An action's yes", message.yes, bool)
            return message
        request: Edit | TypedMessage
        if isinstance(message, Edit):
            check_type("The message to edit", message.message, UserItem)
            check_type("A message", message.text, str)
            sources = image_sources(message.message.images if message.images is None else message.images)
            request = replace(message, text=encodable(message.text))
        else:
            check_type("A message", message, str)
            # A yes belongs to the question that was open when it was given.
            waiting = self.state.question or self.state.offer
            request = TypedMessage(
                encodable(message), waiting.id if waiting else None, self._checked_choice(tool_choice)
            )
        if not (sources or request.text.strip()):
            return "empty"
        return partial(_with_images, request, sources) if running_loop() else _with_images(request, sources)

    def _checked_choice(self, choice: ToolChoice) -> ToolChoice:
        """One of the three modes, or the names of the tools that may be called."""
        _, allowed = choose(self._setup.toolset.tools, choice)
        if choice in (None, "auto", "none", "required"):
            return choice or "auto"
        return [tool.name for tool in allowed]

    def _confirmation(self, yes: bool) -> Action | Rejection:
        check_type("yes", yes, bool)
        waiting = self.state.question or self.state.offer
        return Action(waiting.id, yes) if waiting else "no_question"


def _with_images(request: Edit | TypedMessage, sources: tuple[ImageSource, ...]) -> TurnRequest:
    return replace(request, images=as_images(sources))


def _host_call(name: str, arguments: Mapping[str, Any] | None, confirmed: bool) -> HostCall:
    encode_text("A tool's name", name)
    check_type("confirmed", confirmed, bool)
    return HostCall(ToolCall(name, json_object(arguments or {})), confirmed)
