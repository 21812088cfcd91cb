"""Whether the model is shown a conversation's images, and what the user hears if it is not."""

import logging
from collections.abc import Sequence

from local_inference.assistant.conversation.editor import ConversationEditor
from local_inference.assistant.conversation.events import TurnFailed
from local_inference.assistant.conversation.items import ReplyItem, images_of
from local_inference.assistant.turns.services import TurnServices
from local_inference.assistant.turns.window import ContextWindow
from local_inference.core.image import Image

_log = logging.getLogger(__name__)


class ImagePolicy:
    """A message's own images must be seen. Without the others, the turn goes on, and the history keeps them."""

    def __init__(self, editor: ConversationEditor, services: TurnServices, window: ContextWindow) -> None:
        self._editor = editor
        self._services = services
        self._window = window
        self._has_failed = False

    def refuses(self, images: Sequence[Image]) -> bool:
        return bool(images) and not self._services.model_info().capabilities.images

    def refusal(self) -> str:
        return self._editor.texts.cannot_see.format(model=self._services.model_info().name)

    def require(self, images: Sequence[Image]) -> None:
        """Fail the turn unless the model can be shown these."""
        if image := next((image for image in images if not image.is_missing), None):
            # Should this fail or be stopped, counting the history must not start the download again.
            self._window.shows_images = False
            self._services.prepare_to_see(image)
            self._window.shows_images = True

    def before_reply(self) -> None:
        """Hide the history's images from a model that cannot see them, and have its reply say so."""
        history = self._editor.now.history
        images = [image for exchange in history for message in exchange.messages for image in message.images]
        if not images or self._has_failed:
            return
        if self.refuses(images):
            self._remark_once(self._editor.texts.images_unseen.format(model=self._services.model_info().name))
            return
        try:
            self.require(images)
        except TurnFailed as failed:
            if failed.code != "no_projector":
                raise
            _log.warning("The model answers without the conversation's images.", exc_info=failed.cause)
            self._has_failed = True  # A download is not tried again for each round.
            self._remark_once(failed.message_in(self._editor.texts))

    def _remark_once(self, text: str) -> None:
        """Say it, unless a reply has done so since the last image."""
        for item in reversed(self._editor.now.items):
            if isinstance(item, ReplyItem) and text in item.text:
                return
            if images_of(item):
                break
        self._editor.remark(text)
