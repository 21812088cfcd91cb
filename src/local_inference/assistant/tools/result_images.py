"""Takes the images out of what a tool returned."""

import logging
from typing import Any

from local_inference.assistant.conversation.texts import Texts
from local_inference.assistant.tools.results import ToolResult
from local_inference.chat.content import with_images_named
from local_inference.core.errors import InvalidArgumentError
from local_inference.core.image import Image, ImageSource, image_sources

_log = logging.getLogger(__name__)


class ResultImages:
    """The `images` of one result, and its `value` with a label in the place of each.

    The tool has run by now, so an image that cannot be read fails nothing. Its label says so, or else the `remark`.
    """

    def __init__(self, tool: str, result: ToolResult, texts: Texts) -> None:
        self.images: list[Image] = []
        self._tool = tool
        self._texts = texts
        self._has_labels = False
        named = with_images_named(result.value, self._label)
        self.value: Any = named if self._has_labels else result.value
        labels = list(map(self._label, image_sources(result.images)))
        self.remark = texts.result_bad_image if texts.result_bad_image in labels else ""

    def _label(self, source: ImageSource) -> str:
        self._has_labels = True
        try:
            self.images.append(Image(source))
        except InvalidArgumentError as error:
            _log.warning("%s returned an image that cannot be read. %s", self._tool, error)
            return self._texts.result_bad_image
        return self._texts.result_image.format(number=len(self.images))
