"""Idefics3, which SmolVLM is: a Llama that reads images through a SigLIP encoder and one linear connector."""

from dataclasses import replace
from typing import Annotated, Any

from gguf import GGUFWriter, VisionProjectorType
from pydantic import AliasPath, BaseModel, Field, model_validator

from local_inference.delivery.errors import CheckpointError
from local_inference.delivery.importer.architectures.llama import Llama
from local_inference.delivery.importer.checkpoint import CheckpointReader, unsupported
from local_inference.delivery.importer.config import Epsilon, LayerCount, Scale, SeeingArchitecture, Size
from local_inference.delivery.importer.tensors import Tensor, Weights

_ENCODER = "model.vision_model"
_CONNECTOR = "model.connector"
_CHANNELS = 3
_Mean = Annotated[float, Field(gt=-1e30, lt=1e30)]


class _Encoder(BaseModel):
    """`vision_config` in config.json."""

    hidden_size: Size = 1152
    intermediate_size: Size = 3072
    num_hidden_layers: LayerCount = 12
    num_attention_heads: Size = 16
    image_size: Size = 224
    patch_size: Size = 32
    hidden_act: str = "gelu_pytorch_tanh"
    layer_norm_eps: Epsilon = 1e-6

    def take_tensors(self, weights: Weights) -> list[Tensor]:
        width = self.hidden_size
        inner = self.intermediate_size
        patch = (_CHANNELS, self.patch_size, self.patch_size)
        patches = (self.image_size // self.patch_size) ** 2
        tables = [
            *weights.take_layer(f"{_ENCODER}.embeddings.patch_embedding", "v.patch_embd", width, *patch, bias=True),
            weights.take(f"{_ENCODER}.embeddings.position_embedding.weight", "v.position_embd.weight", patches, width),
        ]
        tensors = [replace(table, keep_f32=True) for table in tables]
        parts = [
            ("layer_norm1", "ln1", (width,)),
            ("self_attn.q_proj", "attn_q", (width, width)),
            ("self_attn.k_proj", "attn_k", (width, width)),
            ("self_attn.v_proj", "attn_v", (width, width)),
            ("self_attn.out_proj", "attn_out", (width, width)),
            ("layer_norm2", "ln2", (width,)),
            ("mlp.fc1", "ffn_up", (inner, width)),
            ("mlp.fc2", "ffn_down", (width, inner)),
        ]
        for layer in range(self.num_hidden_layers):
            for source, name, shape in parts:
                stored_as = f"{_ENCODER}.encoder.layers.{layer}.{source}"
                tensors += weights.take_layer(stored_as, f"v.blk.{layer}.{name}", *shape, bias=True)
        return tensors + weights.take_layer(f"{_ENCODER}.post_layernorm", "v.post_ln", width, bias=True)


class _Preparation(BaseModel):
    """How an image is scaled, cut into tiles and normalized."""

    longest_edge: Size = Field(1456, validation_alias=AliasPath("size", "longest_edge"))
    tile_size: Size = Field(364, validation_alias=AliasPath("max_image_size", "longest_edge"))
    image_mean: tuple[_Mean, _Mean, _Mean] = (0.5, 0.5, 0.5)
    image_std: tuple[Scale, Scale, Scale] = (0.5, 0.5, 0.5)
    rescale_factor: float = 1 / 255
    do_resize: bool = True
    do_image_splitting: bool = True
    do_rescale: bool = True
    do_normalize: bool = True

    def check(self, encoder: _Encoder) -> None:
        for switch in ("do_resize", "do_image_splitting", "do_rescale", "do_normalize"):
            if not getattr(self, switch):
                raise unsupported(f"its image processor turns {switch} off")
        if abs(self.rescale_factor * 255 - 1) > 1e-6:
            raise unsupported("its image processor's rescale_factor is not 1/255")
        if self.tile_size != encoder.image_size:
            raise unsupported(f"its tiles are {self.tile_size} pixels wide, and its encoder's {encoder.image_size}")


class _Processor(BaseModel):
    """processor_config.json or chat_template.json. Each holds one of the fields at most."""

    image_processor: _Preparation | None = None
    chat_template: str | None = None


class Idefics3(Llama, SeeingArchitecture):
    stored_under = "model.text_model"
    unused_tensors = (*Llama.unused_tensors, f"{_ENCODER}.", f"{_CONNECTOR}.")

    # transformers leaves a value out of a nested config where it is the default.
    vocab_size: Size = 32000
    hidden_size: Size = 4096
    intermediate_size: Size = 11008
    num_hidden_layers: LayerCount = 32
    num_attention_heads: Size = 32
    model_type: str = "llama"
    vision_config: _Encoder = _Encoder()
    scale_factor: Size = 2

    @model_validator(mode="before")
    @classmethod
    def _lift_text_config(cls, config: dict[str, Any]) -> dict[str, Any]:
        text = config.get("text_config")
        if not isinstance(text, dict):
            raise ValueError("text_config must be an object")
        shared = ("vision_config", "scale_factor", "tie_word_embeddings", "quantization_config")
        return text | {key: config[key] for key in shared if key in config}

    def check(self) -> None:
        encoder = self.vision_config
        if self.model_type != "llama":
            raise unsupported(f"its text model is of the type {self.model_type!r}, not 'llama'")
        super().check()
        if encoder.hidden_act not in ("gelu_pytorch_tanh", "gelu_new"):
            raise unsupported(f"its image encoder's activation is {encoder.hidden_act!r}")
        # llama.cpp would take the encoder for one from an old converter, and swap the two matrices of each MLP.
        if encoder.intermediate_size == encoder.hidden_size:
            raise unsupported("its image encoder's intermediate_size equals its hidden_size")
        merged_patch = encoder.patch_size * self.scale_factor
        if encoder.hidden_size % encoder.num_attention_heads or encoder.image_size % merged_patch:
            raise CheckpointError("config.json is not valid: the sizes in vision_config do not go together.")

    def processor_template(self, checkpoint: CheckpointReader) -> str | None:
        return checkpoint.settings("chat_template.json", _Processor, "optional").chat_template

    def describe_projector(self, writer: GGUFWriter, checkpoint: CheckpointReader) -> list[Tensor]:
        encoder = self.vision_config
        # transformers 5 keeps these settings inside the processor's.
        preparation = checkpoint.settings("processor_config.json", _Processor, "optional").image_processor
        preparation = preparation or checkpoint.settings("preprocessor_config.json", _Preparation)
        preparation.check(encoder)
        writer.add_clip_projector_type(VisionProjectorType.IDEFICS3)
        writer.add_vision_projection_dim(self.hidden_size)
        writer.add_vision_projector_scale_factor(self.scale_factor)
        writer.add_vision_image_size(encoder.image_size)
        writer.add_vision_patch_size(encoder.patch_size)
        writer.add_vision_embedding_length(encoder.hidden_size)
        writer.add_vision_feed_forward_length(encoder.intermediate_size)
        writer.add_vision_block_count(encoder.num_hidden_layers)
        writer.add_vision_head_count(encoder.num_attention_heads)
        writer.add_vision_attention_layernorm_eps(encoder.layer_norm_eps)
        writer.add_vision_use_gelu(True)
        writer.add_vision_preproc_image_size(preparation.longest_edge)
        writer.add_vision_image_mean(preparation.image_mean)
        writer.add_vision_image_std(preparation.image_std)
        weights = Weights(checkpoint.tensors())
        connector_shape = (self.hidden_size, encoder.hidden_size * self.scale_factor**2)
        tensors = [
            *encoder.take_tensors(weights),
            weights.take(f"{_CONNECTOR}.modality_projection.proj.weight", "mm.model.fc.weight", *connector_shape),
        ]
        weights.finish(f"{self.stored_under}.", "lm_head.")
        return tensors
