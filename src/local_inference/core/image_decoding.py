"""Reads image files with Pillow, within limits, and brings them to the form in which they are kept."""

import hashlib
import io
import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import PIL.Image
from PIL import ExifTags, ImageOps

from local_inference.core.errors import ImageError
from local_inference.core.recent import RecentValues

MAX_PIXELS = 2**26
MAX_ASPECT_RATIO = 200
KEPT_PIXELS = 2048 * 2048
# More than any file that we write, so that a kept file is kept as it is the next time too.
_KEPT_BYTES = 16 * 2**20
# Each scan of a progressive JPEG takes a few bytes and a pass over the whole image. Encoders write about ten.
_MAX_SCANS = 256
_START_OF_SCAN = b"\xff\xda"
_STRIP_ROWS = 128
# Pillow reads dozens more, some of them by starting another program.
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF")
_KEPT_FORMATS = {"JPEG": "image/jpeg", "PNG": "image/png", "WEBP": "image/webp"}
_PHOTO_FORMATS = ("JPEG", "MPO", "WEBP", "AVIF", "HEIF")
_HEIC_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")


class KeptImage(NamedTuple):
    """An image file, with the size of its upright picture."""

    data: bytes
    media_type: str
    width: int
    height: int


# Clients send a conversation's images again with every request.
_recent: RecentValues[KeptImage] = RecentValues(32 * 2**20)
# One file at a time, so that the memory for decoding does not grow with the number of threads.
_decoding = threading.Lock()


def from_file(data: bytes, path: str = "") -> KeptImage:
    """Decode the whole file, which shows any damage. It is written anew only if it is large or of a rarer format."""
    key = hashlib.sha256(data).digest()
    if known := _recent.get(key):
        return known
    name = f"The image {path}".strip()
    with _decoding, _as_image_error(name), _open(data, name) as picture:
        is_small = picture.width * picture.height <= KEPT_PIXELS and len(data) <= _KEPT_BYTES
        # A JPEG can be decoded at a half, a quarter or an eighth of its size, for less time and memory.
        picture.draft(None, _kept_size(picture.size))
        plain = _plain(picture)
        if is_small and picture.format in _KEPT_FORMATS and not getattr(picture, "is_animated", False):
            kept = KeptImage(data, _KEPT_FORMATS[picture.format], *plain.size)
        else:
            kept = _written(plain, as_photo=picture.format in _PHOTO_FORMATS)
    _recent.put(key, kept, len(kept.data) + 1024)
    return kept


def from_pillow(picture: object) -> KeptImage:
    if not isinstance(picture, PIL.Image.Image):
        raise ImageError(f"An image is a path, bytes, a data URL or a Pillow image, not {type(picture).__name__}.")
    _check_shape(picture.size, "The image")
    with _as_image_error("The image"):
        return _written(_plain(picture), as_photo=picture.format in _PHOTO_FORMATS)


def pixels_of(kept: bytes) -> PIL.Image.Image:
    with PIL.Image.open(io.BytesIO(kept), formats=list(_KEPT_FORMATS)) as picture:
        return _plain(picture)


@contextmanager
def _as_image_error(name: str) -> Iterator[None]:
    try:
        yield
    except ImageError:
        raise
    except (PIL.Image.DecompressionBombError, PIL.Image.DecompressionBombWarning):
        raise ImageError(f"{name} has too many pixels; the limit is {MAX_PIXELS:,}.") from None
    except PIL.UnidentifiedImageError:
        raise ImageError(f"{name} is damaged, or is none of {', '.join(_FORMATS)} and HEIC.") from None
    except MemoryError:
        raise ImageError(f"{name} needs more memory than there is.") from None
    except Exception as error:  # Pillow's readers raise many kinds of error for a damaged file.
        raise ImageError(f"{name} is damaged or cut off: {error!s:.200}") from error


def _open(data: bytes, name: str) -> PIL.Image.Image:
    """The picture, once its header is within the limits. Its pixels are not decoded yet."""
    formats = list(_FORMATS)
    if data[4:8] == b"ftyp" and data[8:12] in _HEIC_BRANDS:
        _enable_heic(name)
        formats.insert(0, "HEIF")
    picture = PIL.Image.open(io.BytesIO(data), formats=formats)
    _check_shape(picture.size, name)
    if picture.info.get("progressive") and data.count(_START_OF_SCAN) > _MAX_SCANS:
        raise ImageError(f"{name} is a progressive JPEG of over {_MAX_SCANS} scans.")
    if picture.format == "TIFF" and getattr(picture, "is_animated", False):
        raise ImageError(f"{name} is a TIFF of several pages. Give each page as an image of its own.")
    return picture


def _enable_heic(name: str) -> None:
    try:
        import pillow_heif
    except ModuleNotFoundError:
        raise ImageError(f"{name} is HEIC, which needs a decoder: pip install pillow-heif.") from None
    pillow_heif.register_heif_opener()


def _check_shape(size: tuple[int, int], name: str) -> None:
    width, height = size
    if not 0 < width * height <= MAX_PIXELS:
        raise ImageError(f"{name} has {width:,} by {height:,} pixels; it must have from 1 to {MAX_PIXELS:,} in all.")
    if max(size) > MAX_ASPECT_RATIO * min(size):
        raise ImageError(
            f"{name} has {width:,} by {height:,} pixels; one side may be at most {MAX_ASPECT_RATIO} times the other."
        )


def _kept_size(size: tuple[int, int]) -> tuple[int, int]:
    width, height = size
    scale = min(math.sqrt(KEPT_PIXELS / (width * height)), 1)
    width = int(width * scale)
    height = int(height * scale)
    # Rounding the short side down must not take the shape past its limit.
    return min(width, MAX_ASPECT_RATIO * height), min(height, MAX_ASPECT_RATIO * width)


def _plain(picture: PIL.Image.Image) -> PIL.Image.Image:
    """A new picture that is upright, in RGB and no larger than is kept."""
    picture.load()
    size = _kept_size(picture.size)
    factor = picture.width // size[0]
    plain = PIL.Image.new("RGB", (math.ceil(picture.width / factor), math.ceil(picture.height / factor)))
    brightest = _brightest(picture)
    # In strips, since each change of mode makes a copy.
    for top in range(0, picture.height, _STRIP_ROWS * factor):
        strip = picture.crop((0, top, picture.width, min(top + _STRIP_ROWS * factor, picture.height)))
        plain.paste(_in_rgb(strip, brightest).reduce(factor), (0, top // factor))
    if plain.size != size:
        plain = plain.resize(size, PIL.Image.Resampling.BICUBIC)
    plain.getexif()[ExifTags.Base.Orientation] = picture.getexif().get(ExifTags.Base.Orientation, 1)
    ImageOps.exif_transpose(plain, in_place=True)
    return plain


def _brightest(picture: PIL.Image.Image) -> int | None:
    """The value of white in a grey picture of more than 8 bits, which Pillow would cut off at 255."""
    if picture.mode.startswith("I;16"):
        return 65535
    if picture.mode not in ("I", "F"):
        return None
    # These modes have no range of their own.
    highest = picture.getextrema()[1]
    assert isinstance(highest, int | float)
    return next((white for white in (1, 255, 65535) if highest <= white), math.ceil(highest))


def _in_rgb(strip: PIL.Image.Image, brightest: int | None) -> PIL.Image.Image:
    if brightest is not None:
        wide = strip if strip.mode == "F" else strip.convert("I")
        return wide.point(lambda value: value * (255 / brightest)).convert("L").convert("RGB")
    if not strip.has_transparency_data:
        return strip.convert("RGB")
    return PIL.Image.alpha_composite(PIL.Image.new("RGBA", strip.size, "white"), strip.convert("RGBA")).convert("RGB")


def _written(plain: PIL.Image.Image, *, as_photo: bool) -> KeptImage:
    file = io.BytesIO()
    if as_photo:
        plain.save(file, "JPEG", quality=92, subsampling=0)
    else:
        plain.save(file, "PNG", compress_level=3)
    return KeptImage(file.getvalue(), _KEPT_FORMATS["JPEG" if as_photo else "PNG"], *plain.size)
