"""Projectors that are absent, damaged or another model's give a typed error, and leave the engine working."""

import pytest

from local_inference import (
    CannotSeeError,
    ImageError,
    InvalidModelError,
    LocalInferenceError,
    ModelLoadError,
    ModelNotFoundError,
    Prompt,
)


@pytest.fixture
def refuses(load, noise):
    def check(projector, error, cause=None, kind="plain", **options):
        engine = load(kind, projector=projector, **options)
        for _ in range(2):
            with pytest.raises(error, match=cause):
                engine.generate(Prompt.of(noise(1), "So?"), max_tokens=1).result()
        assert engine.generate("Text", max_tokens=2).result().stats.new_tokens

    return check


def test_a_model_that_cannot_see_says_so_by_name(engine, seeing, refuses):
    assert not engine.info.capabilities.images
    assert seeing().info.capabilities.images
    refuses(None, CannotSeeError, "^plain cannot see")


def test_a_missing_file_is_refused_at_load(load, tmp_path):
    with pytest.raises(ModelNotFoundError, match="no projector"):
        load(projector=tmp_path / "absent.gguf")


def test_other_files_are_refused(refuses, tiny, projectors, tmp_path):
    refuses(tiny["plain"], InvalidModelError, "is no projector")
    whole = projectors["plain"].read_bytes()
    for data, cause in [(whole[: len(whole) // 2], "cut off"), (whole[:200], "cut off"), (b"text", "not a GGUF")]:
        (tmp_path / "bad.gguf").write_bytes(data)
        refuses(tmp_path / "bad.gguf", InvalidModelError, cause)


@pytest.mark.parametrize(
    ("name", "damaged"),
    [
        (b"clip.use_gelu", b"clip.use_g\xfflu"),
        (b"v.blk.1.ln1.bias", b"v.blk.1.l\xff1.bias"),
        (b"clip.use_gelu", b"GGUF.kv_count"),
    ],
)
def test_a_damaged_name_is_refused(name, damaged, refuses, projectors, tmp_path):
    (tmp_path / "bad.gguf").write_bytes(projectors["plain"].read_bytes().replace(name, damaged))
    refuses(tmp_path / "bad.gguf", InvalidModelError, "header of .* is damaged")


def test_another_models_projector_is_refused(refuses, make_projector):
    refuses(make_projector("gemma3", model_width=96), ModelLoadError, "projector")
    refuses(make_projector("idefics3"), ModelLoadError, "projector")


def test_an_image_that_must_fit_one_micro_batch_names_that_option(refuses, make_projector):
    projector = make_projector("gemma3", header={"projector.scale_factor": 1})
    refuses(projector, ImageError, "micro_batch_tokens is 32", "window", batch_tokens=32, micro_batch_tokens=32)


@pytest.mark.parametrize("projector_type", ["qwen3vl_merger", "gemma3"])
@pytest.mark.parametrize(
    "changes",
    [
        {"header": {"patch_size": 0}},
        {"header": {"attention.head_count": 0}},
        {"header": {"attention.head_count": 3}},
        {"header": {"embedding_length": 48}},
        {"header": {"block_count": 3}},
        {"header": {"image_size": 2**31}},
        {"shapes": {"v.blk.1.ffn_up.weight": [96, 32]}},
        {"shapes": {"v.blk.1.attn_out.weight": None}},
        {"shapes": {"v.patch_embd.weight": None}},
        {"shapes": {"v.blk.1.attn_qkv.weight": None, "v.blk.1.attn_k.weight": None}},
        {"shapes": {"v.patch_embd.weight.1": None, "mm.input_projection.weight": None}},
    ],
    ids=str,
)
def test_shapes_that_disagree_end_no_process(projector_type, changes, refuses, make_projector):
    refuses(make_projector(projector_type, **changes), LocalInferenceError)
