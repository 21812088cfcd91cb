import base64
import io
import os
import pickle
import random
import struct
import subprocess
import sys
import zlib

import numpy as np
import PIL.Image
import pillow_heif
import pydantic
import pytest
from PIL import ImageOps

from local_inference import Image, ImageError, InvalidArgumentError, Prompt

RED, BLUE, WHITE = (255, 0, 0), (0, 0, 255), (255, 255, 255)


def flag(size=(64, 32)):
    """Red, with a blue top left quarter."""
    picture = PIL.Image.new("RGB", size, RED)
    picture.paste(BLUE, (0, 0, size[0] // 2, size[1] // 2))
    return picture


def saved(picture, kind, **options):
    file = io.BytesIO()
    picture.save(file, kind, **options)
    return file.getvalue()


def corners(picture):
    width, height = picture.size
    return np.array([picture.getpixel((width * x // 4, height * y // 4)) for y in (1, 3) for x in (1, 3)])


def assert_shows(image, expected):
    shown = image.to_pillow()
    assert (shown.mode, shown.size) == ("RGB", (image.width, image.height))
    assert np.abs(corners(shown) - expected).max() <= 12
    assert Image(image.data) == Image.from_data_url(image.to_data_url()) == image


def png_header(width, height):
    def chunk(name, data):
        return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(bytes(100))) + chunk(b"IEND", b"")


def test_every_source_of_one_file_gives_one_image(tmp_path):
    data = saved(flag(), "PNG")
    path = tmp_path / "café.png"
    path.write_bytes(data)
    url = f"data:image/png;base64,{base64.encodebytes(data).decode()}"
    images = {Image(source) for source in (path, str(path), data, bytearray(data), url, Image(data))}
    (image,) = images
    assert (image.data, image.media_type) == (data, "image/png")
    assert pickle.loads(pickle.dumps(image)).data == data
    with pytest.raises(AttributeError):
        image.data = b""


def test_a_pillow_image_is_copied():
    picture = flag()
    image = Image(picture)
    picture.paste(WHITE, (0, 0, 64, 32))
    assert_shows(image, corners(flag()))
    assert Image(picture) != image


@pytest.mark.parametrize(
    ("kind", "mode"),
    [
        *((kind, "RGB") for kind in ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "HEIF")),
        *[("JPEG", "CMYK"), ("TIFF", "CMYK"), ("PNG", "P"), ("PNG", "RGBA")],
    ],
)
def test_ordinary_files_keep_their_colours(kind, mode):
    pillow_heif.register_heif_opener()
    assert_shows(Image(saved(flag().convert(mode), kind)), corners(flag()))


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("kind", ["JPEG", "WEBP", "PNG", "TIFF"])
def test_a_photo_is_turned_upright(kind, orientation):
    exif = PIL.Image.Exif()
    exif[0x0112] = orientation
    data = saved(flag(), kind, exif=exif)
    upright = ImageOps.exif_transpose(PIL.Image.open(io.BytesIO(saved(flag(), "PNG", exif=exif))))
    for image in (Image(data), Image(PIL.Image.open(io.BytesIO(data)))):
        assert (image.width, image.height) == upright.size
        assert_shows(image, corners(upright))


@pytest.mark.parametrize(("kind", "mode"), [("PNG", "RGBA"), ("WEBP", "RGBA"), ("GIF", "RGBA"), ("PNG", "LA")])
def test_what_is_transparent_is_white(kind, mode):
    picture = PIL.Image.new("RGBA", (64, 32), (0, 0, 0, 0))
    picture.paste((0, 0, 0, 255), (0, 0, 32, 16))
    assert_shows(Image(saved(picture.convert(mode), kind)), [(0, 0, 0), WHITE, WHITE, WHITE])


@pytest.mark.parametrize(
    ("kind", "grey"), [("PNG", np.uint16(32768)), ("TIFF", np.uint16(32768)), ("TIFF", np.float32(0.5))]
)
def test_deep_greys_are_scaled_and_not_cut_off(kind, grey):
    assert_shows(Image(saved(PIL.Image.fromarray(np.full((8, 8), grey)), kind)), [(128, 128, 128)] * 4)


def test_an_animation_is_its_first_frame():
    later = [PIL.Image.new("RGB", (64, 32), WHITE)]
    for kind in ("GIF", "WEBP", "PNG"):
        assert_shows(Image(saved(flag(), kind, save_all=True, append_images=later)), corners(flag()))


@pytest.mark.parametrize(("kind", "size"), [("JPEG", (8160, 6120)), ("PNG", (30000, 150))])
def test_a_large_image_is_kept_at_four_megapixels(kind, size):
    image = Image(saved(flag(size), kind))
    assert 4_000_000 < image.width * image.height <= 2048**2
    assert image.width / image.height == pytest.approx(size[0] / size[1], rel=0.01)
    assert_shows(image, corners(flag()))


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (b"", "damaged, or is none of"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "none of"),
        (b"<svg xmlns='http://www.w3.org/2000/svg'/>", "none of"),
        (saved(flag(), "PCX"), "none of"),
        (saved(flag((640, 320)), "JPEG")[:2000], "cut off"),
        (saved(flag((640, 320)), "PNG")[:400], "cut off"),
        (png_header(8000, 8000), "cut off"),
        (png_header(9000, 9000), "9,000 by 9,000"),
        (png_header(100_000, 100_000), "too many pixels"),
        (png_header(201, 1), "200 times"),
        (saved(flag(), "JPEG", progressive=True) + b"\xff\xda" * 300, "scans"),
        (saved(flag(), "TIFF", save_all=True, append_images=[flag()]), "several pages"),
        (PIL.Image.new("RGB", (0, 0)), "0 by 0"),
        ("https://example.invalid/cat.png", "never fetched"),
        ("data:image/png;base64,@@@@", "base64"),
        ("data:text/plain,cat", "data URL"),
        ("absent.png", "cannot be read"),
        (os.curdir, "not a file"),
        (7, "not int"),
    ],
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
def test_bad_images_name_their_cause(source, cause):
    with pytest.raises(ImageError, match=cause):
        Image(source)


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "huge.png").open("wb") as file:
        file.truncate(2**26 + 1)
    with pytest.raises(ImageError, match="the limit is 67,108,864"):
        Image(tmp_path / "huge.png")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF"])
def test_random_damage_gives_an_image_or_an_image_error(kind):
    chance = random.Random(kind)
    refused = 0
    for _ in range(60):
        data = bytearray(saved(flag((16, 8)), kind))
        for _ in range(3):
            data[chance.randrange(min(len(data), 200))] = chance.randrange(256)
        try:
            image = Image(data)
        except ImageError:
            refused += 1
        else:
            assert image.to_pillow().size == (image.width, image.height)
    assert refused


def test_what_a_stranger_sends_names_no_file(tmp_path):
    path = tmp_path / "secret.png"
    flag().save(path)
    adapter = pydantic.TypeAdapter(Image)
    for url in (str(path), path.as_uri(), path, None):
        with pytest.raises(ImageError):
            Image.from_data_url(url)
        with pytest.raises(pydantic.ValidationError):
            adapter.validate_python(url)
    assert adapter.validate_json(adapter.dump_json(Image(path))) == Image(path)


@pytest.mark.parametrize(
    ("missing", "data", "remedy"),
    [("PIL", b"", "local-inference[images]"), ("pillow_heif", b"\0\0\0\x18ftypheic", "HEIC, which needs")],
)
def test_a_missing_decoder_is_named_and_text_needs_none(missing, data, remedy):
    program = f"""
import sys
sys.modules[{missing!r}] = None
from local_inference import ChatModel, Image
from local_inference.testing import ScriptedEngine
print(ChatModel(ScriptedEngine("Hello")).chat("Hi").text)
Image({data!r})
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout == "Hello\n"
    assert "ImageError" in done.stderr and remedy in done.stderr


def test_a_prompt_checks_its_images():
    image = Image(flag())
    assert Prompt.of("a", image, "b") == Prompt("a\ufffcb", images=((1, image),))
    with pytest.raises(InvalidArgumentError, match="FFFC"):
        Prompt("ab", images=((1, image),))
    with pytest.raises(ImageError, match="101 images"):
        Prompt.of(*[image] * 101)
