"""Reads what the page's user sends, which may be many megabytes of images, and so is not for the event loop."""

import json

from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from local_inference.core.errors import ImageError
from local_inference.core.image import Image
from local_inference.core.prompt import MAX_IMAGES
from local_inference.server.body_sizes import exceeds_without_images
from local_inference.server.errors import ApiError

MAX_TEXT_BYTES = 1 << 20


class TurnBody(BaseModel):
    model_config = ConfigDict(strict=True)
    language: str = ""


class _SentImage(BaseModel):
    url: str


class SendBody(TurnBody):
    text: str
    images: list[_SentImage] = Field(default_factory=list, max_length=MAX_IMAGES, fail_fast=True)


def read_message(data: bytes) -> tuple[SendBody, list[Image]]:
    if exceeds_without_images(data, MAX_TEXT_BYTES):
        raise ApiError(
            413, f"A message may have {MAX_TEXT_BYTES:,} bytes besides its images.", code="request_too_large"
        )
    try:
        body = SendBody.model_validate(json.loads(data))
    except ValidationError as error:
        raise RequestValidationError([{**each, "loc": ("body", *each["loc"])} for each in error.errors()]) from None
    except (ValueError, RecursionError):
        raise ApiError(400, "The body is not valid JSON.", code="invalid_request") from None
    return body, [_decoded(image.url, index) for index, image in enumerate(body.images)]


def _decoded(url: str, index: int) -> Image:
    try:
        return Image.from_data_url(url)
    except ImageError as error:
        raise ApiError(400, str(error), code="invalid_image", param=f"images.{index}") from None
