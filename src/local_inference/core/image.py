"""An image that a model can be shown."""

from __future__ import annotations

import base64
import hashlib
import os
import re
import stat
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeAlias
from urllib.parse import unquote

from local_inference.core.checks import as_path, check_type, shown
from local_inference.core.errors import ImageError

if TYPE_CHECKING:
    import PIL.Image
    from pydantic_core import CoreSchema
    from pydantic_core.core_schema import SerializationInfo, ValidationInfo

MAX_IMAGE_BYTES = 64 * 2**20
DIGEST = re.compile(r"[0-9a-f]{64}")
_DATA_URL = re.compile(r"data:[^,]{0,200};base64,", re.IGNORECASE)
_OTHER_URL = re.compile(r"[a-z][a-z0-9+.-]+://", re.IGNORECASE)

ImageSource: TypeAlias = "Image | str | os.PathLike[str] | bytes | bytearray | memoryview | PIL.Image.Image"
ImageSources: TypeAlias = "ImageSource | Iterable[ImageSource]"


@dataclass(frozen=True, init=False)
class Image:
    """A checked image, from a path, a file's bytes, a data URL or a Pillow image. Nothing is ever fetched.

    `data` is a PNG, JPEG or WebP file of at most about 4 megapixels, and `Image(image.data) == image`.
    `digest` is the SHA-256 of `data`, in hexadecimal. `width` and `height` are those of the upright image.
    Where the source comes from a stranger, use `from_data_url` or pass bytes, since a string can name any file.
    """

    data: bytes = field(repr=False, compare=False)
    media_type: str
    width: int
    height: int
    digest: str

    def __init__(self, source: ImageSource) -> None:
        if isinstance(source, Image):
            vars(self).update(vars(source))
            return
        if isinstance(source, str) and source[:5].lower() == "data:":
            kept = _decoding().from_file(_bytes_of_data_url(source))
        elif isinstance(source, str | os.PathLike):
            kept = _decoding().from_file(_bytes_of_file(source), str(source))
        elif isinstance(source, bytes | bytearray | memoryview):
            _check_size(memoryview(source).nbytes, "The image")
            kept = _decoding().from_file(bytes(source))
        else:
            kept = _decoding().from_pillow(source)
        vars(self).update(kept._asdict(), digest=hashlib.sha256(kept.data).hexdigest())

    @classmethod
    def from_data_url(cls, url: str) -> Image:
        """From `data:image/png;base64,...` and nothing else, so that it reads no file whatever it is given."""
        return cls(_bytes_of_data_url(url))

    @classmethod
    def missing(cls, digest: str) -> Image:
        """Holds the place of a saved conversation's image whose file is gone or damaged. It has only its digest."""
        image = object.__new__(cls)
        vars(image).update(data=b"", media_type="", width=0, height=0, digest=digest)
        return image

    @property
    def is_missing(self) -> bool:
        return not self.data

    def to_data_url(self) -> str:
        check_present(self)
        return f"data:{self.media_type};base64,{base64.b64encode(self.data).decode()}"

    def to_pillow(self) -> PIL.Image.Image:
        """What a model is shown: the image upright and in RGB, with white behind what is transparent."""
        check_present(self)
        picture: PIL.Image.Image = _decoding().pixels_of(self.data)
        return picture

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: object) -> CoreSchema:
        """Pydantic reads and writes an image as a data URL."""
        from pydantic_core import core_schema

        return core_schema.with_info_plain_validator_function(
            _validated, serialization=core_schema.plain_serializer_function_ser_schema(_serialized, info_arg=True)
        )


@dataclass(frozen=True)
class ImagesByDigest:
    """As Pydantic's `context`, it has each image written as its digest, for which `find` gives the image back."""

    find: Callable[[str], Image] = Image.missing


def check_present(image: Image) -> None:
    if image.is_missing:
        raise ImageError(f"The file of the saved image {image.digest} is missing or damaged.")


def image_sources(sources: Any) -> tuple[ImageSource, ...]:
    """One source or several, as a tuple. Nothing is read yet."""
    is_one = isinstance(sources, str | bytes | bytearray | memoryview) or not isinstance(sources, Iterable)
    return (sources,) if is_one else tuple(sources)


def as_images(sources: ImageSources) -> tuple[Image, ...]:
    return tuple(map(Image, image_sources(sources)))


def is_image(value: object) -> bool:
    """Whether it is an `Image` or a Pillow image. There is none of the second kind unless Pillow has been imported."""
    pillow = sys.modules.get("PIL.Image")
    return isinstance(value, Image) or (pillow is not None and isinstance(value, pillow.Image))


def _validated(value: Any, info: ValidationInfo) -> Image:
    if isinstance(value, Image):
        return value
    if isinstance(info.context, ImagesByDigest) and isinstance(value, str) and DIGEST.fullmatch(value):
        return info.context.find(value)
    return Image.from_data_url(value)


def _serialized(image: Image, info: SerializationInfo) -> str:
    return image.digest if isinstance(info.context, ImagesByDigest) else image.to_data_url()


def _decoding() -> ModuleType:
    """Imported on first use, so that a program with no images needs no Pillow."""
    try:
        import local_inference.core.image_decoding as decoding
    except ModuleNotFoundError as error:
        raise ImageError(f"Images need Pillow ({error}): pip install 'local-inference[images]'.") from None
    return decoding


def _bytes_of_data_url(url: str) -> bytes:
    check_type("An image's URL", url, str, ImageError)
    start = _DATA_URL.match(url)
    if not start:
        raise ImageError(
            f"An image must be a data URL, such as data:image/png;base64,..., and not {shown(url)}. Nothing is fetched."
        )
    _check_size((len(url) - start.end()) // 4 * 3, "The image")
    digits = "".join(unquote(url[start.end() :]).split()).rstrip("=")
    try:
        return base64.b64decode(digits + "=" * (-len(digits) % 4), altchars=b"-_", validate=True)
    except ValueError:
        raise ImageError("The image's data URL does not hold valid base64.") from None


def _bytes_of_file(source: str | os.PathLike[str]) -> bytes:
    if isinstance(source, str) and _OTHER_URL.match(source):
        raise ImageError(f"Images are never fetched. Download {shown(source)} yourself, and pass its bytes.")
    path = as_path("An image", source)
    try:
        status = path.stat()
        # Opening a pipe would wait for a writer, and a device may never end.
        if not stat.S_ISREG(status.st_mode):
            raise ImageError(f"The image {path} is not a file.")
        _check_size(status.st_size, f"The image {path}")
        return path.read_bytes()
    except OSError as error:
        raise ImageError(f"The image {path!s:.300} cannot be read: {error.strerror}.") from None


def _check_size(size: int, name: str) -> None:
    if size > MAX_IMAGE_BYTES:
        raise ImageError(f"{name} has {size:,} bytes; the limit is {MAX_IMAGE_BYTES:,}.")
