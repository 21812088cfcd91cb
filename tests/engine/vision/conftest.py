"""Tiny projectors with seeded random weights, for the tiny models, and mtmd's own evaluation to compare with."""

import ctypes
import os

import gguf
import numpy as np
import PIL.Image
import pytest

from local_inference import Image
from local_inference._native.backend import LIBRARY_FOLDER

WIDTH, MODEL_WIDTH, PATCH, SIDE = 64, 64, 4, 32
# Qwen3.5's projector, whose images take fewer positions than tokens, and Gemma 3's, whose tokens all see each other.
# The plain model shows the second best, since no window hides the image from its last token.
PROJECTOR_TYPES = {"plain": "gemma3", "hybrid": "qwen3vl_merger", "window": "gemma3"}


def projector_shapes(projector_type, model_width):
    patches = [WIDTH, 3, PATCH, PATCH]
    shapes = {"v.patch_embd.weight": patches, "v.position_embd.weight": [(SIDE // PATCH) ** 2, WIDTH]}
    shapes["v.patch_embd.bias"] = [WIDTH]
    layers = {
        "ln1": [WIDTH],
        "ln2": [WIDTH],
        "attn_out": [WIDTH, WIDTH],
        "ffn_up": [96, WIDTH],
        "ffn_down": [WIDTH, 96],
    }
    others = {"v.post_ln": [WIDTH]}
    if projector_type == "qwen3vl_merger":
        shapes["v.patch_embd.weight.1"] = patches
        layers["attn_qkv"] = [3 * WIDTH, WIDTH]
        others |= {"mm.0": [4 * WIDTH, 4 * WIDTH], "mm.2": [model_width, 4 * WIDTH]}
    else:
        layers |= {f"attn_{part}": [WIDTH, WIDTH] for part in "qkv"}
        shapes["mm.input_projection.weight"] = [WIDTH, model_width]
        shapes["mm.soft_emb_norm.weight"] = [WIDTH]
    if projector_type == "idefics3":
        del shapes["mm.input_projection.weight"], shapes["mm.soft_emb_norm.weight"]
        shapes["mm.model.fc.weight"] = [model_width, 4 * WIDTH]
    others |= {f"v.blk.{layer}.{name}": shape for layer in range(2) for name, shape in layers.items()}
    for name, shape in others.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    return shapes


def write_projector(path, projector_type, *, model_width=MODEL_WIDTH, quantized=False, header=(), shapes=()):
    """`header` and `shapes` replace some of the sound ones. A shape of None leaves the tensor out."""
    random = np.random.default_rng(0)
    writer = gguf.GGUFWriter(path, "clip")
    writer.add_bool("clip.has_vision_encoder", True)
    writer.add_bool("clip.use_gelu", True)
    writer.add_string("clip.projector_type", projector_type)
    writer.add_float32("clip.vision.attention.layer_norm_epsilon", 1e-6)
    writer.add_array("clip.vision.image_mean", [0.5] * 3)
    writer.add_array("clip.vision.image_std", [0.5] * 3)
    sizes = {"image_size": SIDE, "patch_size": PATCH, "embedding_length": WIDTH, "feed_forward_length": 96}
    sizes |= {"projection_dim": model_width, "block_count": 2, "attention.head_count": 2}
    sizes["spatial_merge_size" if projector_type == "qwen3vl_merger" else "projector.scale_factor"] = 2
    if projector_type == "idefics3":
        sizes["preproc_image_size"] = 2 * SIDE
    for key, value in (sizes | dict(header)).items():
        writer.add_uint32(f"clip.vision.{key}", value)
    for name, shape in (projector_shapes(projector_type, model_width) | dict(shapes)).items():
        if shape is None:
            continue
        if len(shape) == 1:
            values = np.full(shape, 0.0 if name.endswith("bias") else 1.0)
        else:
            values = random.normal(0, np.prod(shape[1:]) ** -0.5, shape)
        kind = gguf.GGMLQuantizationType["Q8_0" if quantized and len(shape) == 2 and ".blk." in name else "F32"]
        writer.add_tensor(name, gguf.quants.quantize(values.astype(np.float32), kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


@pytest.fixture
def make_projector(tmp_path):
    return lambda projector_type, **changes: write_projector(tmp_path / "made.gguf", projector_type, **changes)


@pytest.fixture(scope="session")
def projectors(tmp_path_factory):
    folder = tmp_path_factory.mktemp("projectors")
    return {kind: write_projector(folder / f"{kind}.gguf", name) for kind, name in PROJECTOR_TYPES.items()}


@pytest.fixture
def seeing(load, projectors):
    """Like `load`, with the model's projector."""
    return lambda kind="hybrid", **options: load(kind, projector=projectors[kind], **options)


@pytest.fixture(scope="session")
def noise():
    def draw(seed, width=56, height=32):
        pixels = np.random.default_rng(seed).integers(0, 256, (height, width, 3), dtype=np.uint8)
        return Image(PIL.Image.fromarray(pixels))

    return draw


class Settings(ctypes.Structure):
    """Room for any of llama.cpp's structures of settings, which are passed on as they come."""

    _fields_ = (("bytes", ctypes.c_uint64 * 128),)


class ProjectorSettings(ctypes.Structure):
    _fields_ = (
        ("use_gpu", ctypes.c_bool),
        ("device", ctypes.c_void_p),
        ("print_timings", ctypes.c_bool),
        ("threads", ctypes.c_int),
        ("rest", Settings),
    )


class InputText(ctypes.Structure):
    _fields_ = (
        ("text", ctypes.c_char_p),
        ("length", ctypes.c_size_t),
        ("add_special", ctypes.c_bool),
        ("parse_special", ctypes.c_bool),
    )


class Pointer(ctypes.c_void_p):
    """ctypes would turn a plain pointer into an int, and pass that on in 32 bits."""


@pytest.fixture(scope="session")
def mtmd_logits():
    """The logits after some texts and images, as mtmd's own helper evaluates them, with none of our code."""

    def call(name, returns, *arguments):
        (path,) = LIBRARY_FOLDER.glob(f"*{name.partition('_')[0]}[._]*")
        function = getattr(ctypes.CDLL(str(path)), name)
        function.restype = returns
        return function(*arguments)

    def evaluate(model_path, projector_path, parts, vocabulary_size):
        defaults = call("llama_model_default_params", Settings)
        model = call("llama_model_load_from_file", Pointer, os.fsencode(model_path), defaults)
        context = call("llama_init_from_model", Pointer, model, call("llama_context_default_params", Settings))
        call("llama_set_n_threads", None, context, 1, 1)
        settings = call("mtmd_context_params_default", ProjectorSettings)
        settings.threads = 1
        projector = call("mtmd_init_from_file", Pointer, os.fsencode(projector_path), model, settings)
        images = [part for part in parts if isinstance(part, Image)]
        bitmaps = [call("mtmd_bitmap_init", Pointer, i.width, i.height, i.to_pillow().tobytes()) for i in images]
        text = "".join("<__media__>" if isinstance(part, Image) else part for part in parts).encode()
        given = ctypes.byref(InputText(text, len(text), True, True))
        chunks = call("mtmd_input_chunks_init", Pointer)
        listed = (Pointer * len(bitmaps))(*bitmaps)
        assert call("mtmd_tokenize", ctypes.c_int, projector, chunks, given, listed, ctypes.c_size_t(len(listed))) == 0
        end = ctypes.byref(ctypes.c_int())
        assert call("mtmd_helper_eval_chunks", ctypes.c_int, projector, context, chunks, 0, 0, 512, True, end) == 0
        logits = np.array(call("llama_get_logits_ith", ctypes.POINTER(ctypes.c_float), context, -1)[:vocabulary_size])
        for bitmap in bitmaps:
            call("mtmd_bitmap_free", None, bitmap)
        call("mtmd_input_chunks_free", None, chunks)
        call("mtmd_free", None, projector)
        call("llama_free", None, context)
        call("llama_model_free", None, model)
        return logits

    return evaluate
