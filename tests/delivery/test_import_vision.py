"""A tiny random Idefics3 checkpoint, imported as a model and its projector."""

import numpy as np
import pytest
from gguf import GGUFReader, dequantize

from local_inference import (
    CheckpointError,
    InvalidArgumentError,
    ModelManager,
    VerificationError,
    import_checkpoint,
    resolve_model,
)
from local_inference.cli.main import main
from local_inference.delivery.projector import find_projector

from .test_import import CONFIG, WIDTH, checkpoint, encoded, random_weights, safetensors

ENCODER = {
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "image_size": 16,
    "patch_size": 4,
}
PREPARATION = {"size": {"longest_edge": 64}, "max_image_size": {"longest_edge": 16}, "image_std": [0.25, 0.5, 1]}
LAYER = "vision_model.encoder.layers.0"
# The name in transformers: the name in llama.cpp, and the weight's shape.
PARTS = {
    "vision_model.embeddings.patch_embedding": ("v.patch_embd", (32, 3, 4, 4)),
    "vision_model.embeddings.position_embedding": ("v.position_embd", (16, 32)),
    f"{LAYER}.layer_norm1": ("v.blk.0.ln1", (32,)),
    f"{LAYER}.layer_norm2": ("v.blk.0.ln2", (32,)),
    **{f"{LAYER}.self_attn.{part}_proj": (f"v.blk.0.attn_{part}", (32, 32)) for part in ("q", "k", "v", "out")},
    f"{LAYER}.mlp.fc1": ("v.blk.0.ffn_up", (48, 32)),
    f"{LAYER}.mlp.fc2": ("v.blk.0.ffn_down", (32, 48)),
    "vision_model.post_layernorm": ("v.post_ln", (32,)),
    "connector.modality_projection.proj": ("mm.model.fc", (WIDTH, 128)),
}


def projector_weights():
    """Each tensor's two names, and its values."""
    generator = np.random.default_rng(1)
    for source, (name, shape) in PARTS.items():
        yield f"model.{source}.weight", f"{name}.weight", generator.uniform(-1, 1, shape).astype(np.float32)
        if name not in ("v.position_embd", "mm.model.fc"):
            yield f"model.{source}.bias", f"{name}.bias", generator.uniform(-1, 1, shape[0]).astype(np.float32)


def seeing_checkpoint(text=None, encoder=None, preparation=None, tensors=None):
    weights = {name.replace("model.", "model.text_model."): values for name, values in random_weights(CONFIG).items()}
    weights |= {source: values for source, _, values in projector_weights()}
    return checkpoint() | {
        "config.json": {
            "architectures": ["Idefics3ForConditionalGeneration"],
            "text_config": CONFIG | (text or {}),
            "vision_config": ENCODER | (encoder or {}),
        },
        "preprocessor_config.json": PREPARATION | (preparation or {}),
        "chat_template.json": {"chat_template": "{{ image }}"},
        "model.safetensors": safetensors(weights | (tensors or {})),
    }


def save(folder, files):
    folder.mkdir()
    for name, data in encoded(files).items():
        (folder / name).write_bytes(data)
    return folder


def tensors_of(path):
    return {tensor.name: dequantize(tensor.data, tensor.tensor_type) for tensor in GGUFReader(path).tensors}


@pytest.fixture
def folder(tmp_path):
    return save(tmp_path / "seer", seeing_checkpoint())


def test_the_text_model_is_the_llama_within_and_has_the_processors_template(folder, tmp_path):
    seeing = import_checkpoint(folder, tmp_path / "seeing.gguf", quant="F32")
    plain = import_checkpoint(save(tmp_path / "llama", checkpoint()), tmp_path / "plain.gguf", quant="F32")
    np.testing.assert_equal(tensors_of(seeing), tensors_of(plain))
    assert GGUFReader(seeing).fields["tokenizer.chat_template"].contents() == "{{ image }}"
    assert find_projector(seeing).path == tmp_path / "mmproj-seeing.gguf"
    assert find_projector(plain) is None


@pytest.mark.parametrize(("quant", "kind", "error"), [("F32", "F32", 0), ("F16", "F16", 5e-4), ("Q4_0", "Q8_0", 5e-3)])
def test_the_projector_holds_every_tensor_under_llama_cpps_name(folder, tmp_path, quant, kind, error):
    path = find_projector(import_checkpoint(folder, tmp_path / "m.gguf", quant=quant)).path
    tensors = tensors_of(path)
    assert tensors.keys() == {name for _, name, _ in projector_weights()}
    for _, name, values in projector_weights():
        np.testing.assert_allclose(tensors[name], values, rtol=0, atol=error)
    kinds = {tensor.name: tensor.tensor_type.name for tensor in GGUFReader(path).tensors}
    assert kinds["v.blk.0.ffn_up.weight"] == kind
    assert kinds["v.patch_embd.weight"] == kinds["v.position_embd.weight"] == "F32"
    # Its rows of 48 values are no whole number of Q8_0's blocks.
    assert kinds["v.blk.0.ffn_down.weight"] == kind.replace("Q8_0", "F16")


@pytest.mark.parametrize("nested", [False, True])
def test_the_projector_has_the_settings_from_either_layout(tmp_path, nested):
    files = seeing_checkpoint()
    if nested:
        files["processor_config.json"] = {"image_processor": files.pop("preprocessor_config.json")}
    import_checkpoint(save(tmp_path / "seer", files), tmp_path / "m.gguf", quant="F32")
    fields = GGUFReader(tmp_path / "mmproj-m.gguf").fields
    assert {key[5:]: field.contents() for key, field in fields.items() if key.startswith("clip.")} == {
        "has_vision_encoder": True,
        "projector_type": "idefics3",
        "use_gelu": True,
        "vision.projection_dim": WIDTH,
        "vision.projector.scale_factor": 2,
        "vision.image_size": 16,
        "vision.patch_size": 4,
        "vision.embedding_length": 32,
        "vision.feed_forward_length": 48,
        "vision.block_count": 1,
        "vision.attention.head_count": 2,
        "vision.attention.layer_norm_epsilon": pytest.approx(1e-6),
        "vision.preproc_image_size": 64,
        "vision.image_mean": [0.5, 0.5, 0.5],
        "vision.image_std": [0.25, 0.5, 1],
    }


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"text": {"model_type": "qwen2"}}, "qwen2"),
        ({"text": {"hidden_act": "relu"}}, "relu"),
        ({"encoder": {"hidden_act": "quick_gelu"}}, "quick_gelu"),
        ({"encoder": {"intermediate_size": 32}}, "equals its hidden_size"),
        ({"encoder": {"image_size": 20}}, "do not go together"),
        ({"encoder": {"num_hidden_layers": 2}}, "no tensor"),
        ({"preparation": {"do_image_splitting": False}}, "do_image_splitting"),
        ({"preparation": {"rescale_factor": 1}}, "rescale_factor"),
        ({"preparation": {"max_image_size": {"longest_edge": 32}}}, "32 pixels"),
        ({"preparation": {"image_std": [0, 1, 1]}}, "image_std"),
        ({"tensors": {"model.vision_model.head.probe": np.ones(4)}}, "head.probe"),
        ({"tensors": {"model.text_model.extra": np.ones(4)}}, "extra"),
        ({"tensors": {f"model.{LAYER}.mlp.fc1.weight": np.full((48, 32), np.nan)}}, "not a number"),
        ({"tensors": {"lm_head.weight": np.full((CONFIG["vocab_size"], WIDTH), np.nan)}}, "not a number"),
    ],
)
def test_what_would_be_computed_differently_is_refused_and_leaves_no_file(tmp_path, change, cause):
    with pytest.raises(CheckpointError, match=cause):
        import_checkpoint(save(tmp_path / "seer", seeing_checkpoint(**change)), tmp_path / "m.gguf")
    assert [path.name for path in tmp_path.iterdir()] == ["seer"]


def test_a_projector_that_is_there_is_not_overwritten(folder, tmp_path):
    (tmp_path / "mmproj-m.gguf").write_text("mine")
    with pytest.raises(InvalidArgumentError, match=r"mmproj-m\.gguf already exists"):
        import_checkpoint(folder, tmp_path / "m.gguf")
    assert (tmp_path / "mmproj-m.gguf").read_text() == "mine"


def test_a_folder_is_known_to_see_before_it_is_imported(folder, root, tmp_path):
    assert find_projector(save(tmp_path / "llama", checkpoint())) is None
    projector = find_projector(folder)
    assert not root.exists()
    assert projector.fetch() == find_projector(folder).path == find_projector(resolve_model(folder)).path
    assert main(["pull", str(folder), "--projector"]) == 0


def test_a_checkpoint_on_the_hub_is_downloaded_once_for_both_files(hub):
    hub.add_repo("owner/seer", encoded(seeing_checkpoint()))
    resolve_model("hf:owner/seer")
    hub.seen.clear()
    file = find_projector("hf:owner/seer").fetch()
    assert hub.seen == []
    whole = file.read_bytes()
    file.write_bytes(whole[:-1] + b"?")
    with pytest.raises(VerificationError, match=r"mmproj\.gguf"):
        ModelManager().verify("hf:owner/seer")
    assert find_projector(resolve_model("hf:owner/seer")).fetch().read_bytes() == whole
