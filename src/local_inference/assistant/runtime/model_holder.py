"""The assistant's model: loading it, and letting it go."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeAlias, cast

from local_inference.assistant.conversation.events import LoadProgress, Phase, PhaseChanged
from local_inference.assistant.language.dates import warm_up
from local_inference.assistant.runtime.prompt_setup import PromptSetup
from local_inference.assistant.runtime.state import State, StatePublisher
from local_inference.assistant.runtime.tool_view import ToolView
from local_inference.assistant.settings import ModelOptions
from local_inference.chat.model import ChatModel
from local_inference.core.checks import check_function
from local_inference.core.errors import InvalidArgumentError, ModelLoadError
from local_inference.core.stream import Feed, Stream
from local_inference.engine.contract import BaseEngine
from local_inference.engine.load_options import EngineOptions
from local_inference.system.progress import Progress, ProgressCallback

ModelLike: TypeAlias = str | os.PathLike[str] | ChatModel | BaseEngine
_FOR_ONE_MODEL = ("adapters", "template", "syntax")


@dataclass
class ProgressRelay:
    """Passes progress on to a `listener`, which may change, and then to the app's own `callback`."""

    callback: ProgressCallback | None = None
    listener: ProgressCallback | None = None

    def __call__(self, progress: Progress) -> None:
        for hear in filter(None, (self.listener, self.callback)):
            hear(progress)


class ModelHolder:
    """Puts a model in the state, and closes it later if it was loaded here. `options` apply to each load.

    Such a model fetches its projector long after its load, and reports that to `projector_progress`.
    """

    def __init__(self, publisher: StatePublisher, setup: PromptSetup, options: ModelOptions) -> None:
        self.projector_progress = ProgressRelay()
        self._publisher = publisher
        self._setup = setup
        self._options = options
        self._owned: ChatModel | None = None
        self._loading: Feed[Progress, State] | None = None

    def resting_phase(self) -> Phase:
        """The phase when no turn is running."""
        state = self._publisher.state
        if state.model is None:
            return "loading" if self._loading else "no_model"
        return "asking" if state.question else "idle"

    def load_now(self, model: ModelLike) -> None:
        """Load in this thread, raising any error. Options that describe this very model do not pass to a later one."""
        _check_options(model, self._options)
        self._install(model, *self._open_and_fit(model, self._options))
        lasting = {name: value for name, value in self._options.items() if name not in _FOR_ONE_MODEL}
        self._options = cast(ModelOptions, lasting)

    def load_in_background(
        self, model: ModelLike, options: ModelOptions, loaded: Callable[[], None]
    ) -> Stream[Progress, State]:
        options = self._options | options
        _check_options(model, options)
        if model is self._owned:
            raise InvalidArgumentError("This model is loaded already. To change its options, load it by name.")
        feed: Feed[Progress, State] = Feed()
        self.clear()
        self._loading = feed
        arguments = (feed, model, options, loaded)
        threading.Thread(target=self._load, args=arguments, name="assistant-load", daemon=True).start()
        return Stream(feed)

    def clear(self) -> None:
        """Give up the model, or the load under way. A model that the app passed in stays open."""
        with self._publisher.lock:
            owned = self._owned
            self._owned = None
            self._loading = None
            self._publisher.change(model=None, progress=None, load_error=None)
        self._setup.adopt(None)
        if owned:
            owned.close()

    def _open_and_fit(
        self, given: ModelLike, options: ModelOptions, during_load: ProgressCallback | None = None
    ) -> tuple[ChatModel, ToolView]:
        relay = ProgressRelay(options.get("progress"), during_load)
        model = _open(given, options if isinstance(given, ChatModel | BaseEngine) else {**options, "progress": relay})
        relay.listener = self.projector_progress
        try:
            return model, self._setup.fit(model)
        except BaseException:
            if model is not given:
                model.close()
            raise

    def _install(self, given: ModelLike, model: ChatModel, view: ToolView) -> None:
        self._setup.adopt(view)
        self._owned = None if model is given else model
        self._loading = None
        self._publisher.change(model=model, progress=None)
        self._publisher.change(PhaseChanged(self.resting_phase()))

    def _load(
        self, feed: Feed[Progress, State], given: ModelLike, options: ModelOptions, loaded: Callable[[], None]
    ) -> None:
        def report(progress: Progress) -> None:
            with self._publisher.lock:
                if self._loading is not feed:
                    raise ModelLoadError("The load was given up.")
                self._publisher.change(LoadProgress(progress), progress=progress)
            feed.put(progress)
            self._publisher.deliver()

        try:
            model, view = self._open_and_fit(given, options, report)
        except Exception as error:
            with self._publisher.lock:
                if self._loading is feed:
                    self._loading = None
                    self._publisher.change(PhaseChanged("no_model"), progress=None, load_error=error)
        else:
            with self._publisher.lock:
                wanted = self._loading is feed
                if wanted:
                    self._install(given, model, view)
                    loaded()
            if not wanted and model is not given:
                model.close()
        self._publisher.deliver()
        feed.finish(self._publisher.state)


def _open(model: ModelLike, options: ModelOptions) -> ChatModel:
    if isinstance(model, ChatModel):
        return model
    # Loading releases the GIL, so the reader of dates can get ready for free.
    with ThreadPoolExecutor(1) as pool:
        pool.submit(warm_up)
        return ChatModel(model, **options)


def _check_options(model: ModelLike, options: ModelOptions) -> None:
    """Refuse what would have no effect on a model that is loaded already."""
    check_function("progress", options.get("progress"))
    for name in options:
        if isinstance(model, ChatModel) or (isinstance(model, BaseEngine) and name in EngineOptions.__annotations__):
            raise InvalidArgumentError(
                f"{name} cannot be set on a model that is loaded already. "
                "Set it where that model is loaded, or give the assistant the model's name."
            )
