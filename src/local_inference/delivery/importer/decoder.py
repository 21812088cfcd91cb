"""The decoder that every imported language model is a variant of: RMS norms, rotary attention and a gated MLP."""

from dataclasses import dataclass
from typing import Any, ClassVar

from gguf import GGUFWriter, RopeScalingType

from local_inference.delivery.errors import CheckpointError
from local_inference.delivery.importer.checkpoint import CheckpointReader, unsupported
from local_inference.delivery.importer.config import Architecture, Epsilon, Scale, Size
from local_inference.delivery.importer.generation import Generation
from local_inference.delivery.importer.rope import Rope, llama3_divisors, pair_up
from local_inference.delivery.importer.tensors import Tensor, Weights
from local_inference.delivery.importer.tokenizer import add_bpe_tokenizer


@dataclass(frozen=True)
class Layer:
    """The tensors of one layer, named without its number."""

    weights: Weights
    stored_under: str
    index: int

    def take(self, source: str, name: str, *shape: int, bias: bool = False) -> list[Tensor]:
        """The weight that transformers calls `source` and llama.cpp calls `name`, then its bias if it has one."""
        stored_as = f"{self.stored_under}.layers.{self.index}.{source}"
        return self.weights.take_layer(stored_as, self.name(name), *shape, bias=bias)

    def name(self, name: str) -> str:
        return f"blk.{self.index}.{name}"


class Decoder(Architecture):
    """A language model. Each architecture is a subclass that states only how it differs from this one."""

    default_quant = "Q8_0"
    # llama.cpp's rope turns neighbouring rows on some architectures, and on others the same rows as transformers.
    rotates_neighbours: ClassVar[bool]
    rope_kinds: ClassVar[tuple[str, ...]] = ("default", "linear")
    always_biased: ClassVar[tuple[str, ...]] = ()
    # Which of config.json's switches for biases llama.cpp can follow on this architecture.
    bias_switches: ClassVar[tuple[str, ...]] = ()
    stored_under: ClassVar[str] = "model"
    unused_tensors: ClassVar[tuple[str, ...]] = ("rotary_emb.inv_freq",)

    num_key_value_heads: Size | None = None
    head_dim: Size | None = None
    max_position_embeddings: Size = 2048
    rms_norm_eps: Epsilon = 1e-6
    hidden_act: str = "silu"
    attention_bias: bool = False
    mlp_bias: bool = False
    tie_word_embeddings: bool = False
    layer_types: list[str] | None = None
    use_sliding_window: bool | None = None
    is_causal: bool = True
    rope_theta: Scale = 10000.0
    rope_scaling: Rope | None = None
    rope_parameters: Rope | None = None
    rope_interleaved: bool = False
    partial_rotary_factor: float = 1.0
    eos_token_id: int | list[int] | None = None
    quantization_config: Any = None

    @property
    def head_size(self) -> int:
        return self.head_dim or self.hidden_size // self.num_attention_heads

    @property
    def kv_heads(self) -> int:
        return self.num_key_value_heads or self.num_attention_heads

    @property
    def rope(self) -> Rope:
        return self.rope_scaling or self.rope_parameters or Rope()

    def check(self) -> None:
        if self.quantization_config:
            raise unsupported("its weights are already quantized (quantization_config)")
        if self.hidden_act not in ("silu", "swish"):
            raise unsupported(f"its activation is {self.hidden_act!r}")
        if self.head_size == 0 or self.head_size % 2 or self.num_attention_heads % self.kv_heads:
            raise CheckpointError("config.json is not valid: its head counts and head size do not go together.")
        if self.use_sliding_window:
            raise unsupported("its attention has a sliding window (use_sliding_window)")
        if others := set(self.layer_types or ()) - {"attention", "full_attention"}:
            raise unsupported(f"it has layers of the type {min(others)!r}")
        if not self.is_causal:
            raise unsupported("its attention also looks ahead (is_causal)")
        for switch, is_on in (("attention_bias", self.attention_bias), ("mlp_bias", self.mlp_bias)):
            if is_on and switch not in self.bias_switches:
                raise unsupported(f"it sets {switch}, which a {self.gguf_name} model cannot have here")
        if self.rope_interleaved or {self.partial_rotary_factor, self.rope.partial_rotary_factor} != {1.0}:
            raise unsupported("its rotary embedding is interleaved or partial")
        if self.rope.kind not in self.rope_kinds:
            raise unsupported(f"it uses the rope scaling {self.rope.kind!r}")

    def describe(self, writer: GGUFWriter, checkpoint: CheckpointReader) -> list[Tensor]:
        tensors = self._take_tensors(Weights(checkpoint.tensors()))
        self.add_settings(writer)
        tensors += self._add_rope(writer)
        generation = checkpoint.settings("generation_config.json", Generation, "optional")
        ends = generation.end_tokens(self.eos_token_id)
        add_bpe_tokenizer(writer, checkpoint, self.vocab_size, ends, self.processor_template(checkpoint))
        generation.add_sampling(writer)
        return tensors

    def processor_template(self, checkpoint: CheckpointReader) -> str | None:
        """The chat template that transformers keeps with a model's image processor, if there is one."""
        return None

    def add_settings(self, writer: GGUFWriter) -> None:
        writer.add_vocab_size(self.vocab_size)
        self.add_sizes(writer, context=self.max_position_embeddings)
        writer.add_head_count_kv(self.kv_heads)
        writer.add_key_length(self.head_size)
        writer.add_value_length(self.head_size)
        writer.add_layer_norm_rms_eps(self.rms_norm_eps)

    def attention(self, layer: Layer) -> list[Tensor]:
        def projection(source: str, name: str, *shape: int) -> list[Tensor]:
            bias = self.attention_bias or source in self.always_biased
            return layer.take(f"self_attn.{source}", name, *shape, bias=bias)

        queries = self.num_attention_heads * self.head_size
        keys = self.kv_heads * self.head_size
        rotated = [
            *projection("q_proj", "attn_q", queries, self.hidden_size),
            *projection("k_proj", "attn_k", keys, self.hidden_size),
        ]
        if self.rotates_neighbours:
            rotated = [pair_up(tensor, self.head_size) for tensor in rotated]
        return [
            *rotated,
            *projection("v_proj", "attn_v", keys, self.hidden_size),
            *projection("o_proj", "attn_output", self.hidden_size, queries),
        ]

    def feed_forward(self, layer: Layer) -> list[Tensor]:
        return [
            *layer.take("mlp.gate_proj", "ffn_gate", self.intermediate_size, self.hidden_size, bias=self.mlp_bias),
            *layer.take("mlp.up_proj", "ffn_up", self.intermediate_size, self.hidden_size, bias=self.mlp_bias),
            *layer.take("mlp.down_proj", "ffn_down", self.hidden_size, self.intermediate_size, bias=self.mlp_bias),
        ]

    def _take_tensors(self, weights: Weights) -> list[Tensor]:
        model = self.stored_under
        tensors = [
            weights.take(f"{model}.embed_tokens.weight", "token_embd.weight", self.vocab_size, self.hidden_size),
            weights.take(f"{model}.norm.weight", "output_norm.weight", self.hidden_size),
        ]
        # llama.cpp reuses the embeddings where there is no output tensor.
        if not self.tie_word_embeddings or "lm_head.weight" in weights.left:
            tensors.append(weights.take("lm_head.weight", "output.weight", self.vocab_size, self.hidden_size))
        for index in range(self.num_hidden_layers):
            layer = Layer(weights, model, index)
            tensors += layer.take("input_layernorm", "attn_norm", self.hidden_size)
            tensors += self.attention(layer)
            tensors += layer.take("post_attention_layernorm", "ffn_norm", self.hidden_size)
            tensors += self.feed_forward(layer)
        weights.finish(*self.unused_tensors)
        return tensors

    def _add_rope(self, writer: GGUFWriter) -> list[Tensor]:
        theta = self.rope.rope_theta or self.rope_theta
        writer.add_rope_dimension_count(self.head_size)
        writer.add_rope_freq_base(theta)
        if self.rope.kind == "linear":
            writer.add_rope_scaling_type(RopeScalingType.LINEAR)
            writer.add_rope_scaling_factor(self.rope.factor)
        if self.rope.kind == "llama3":
            return [llama3_divisors(self.rope, theta, self.head_size, self.max_position_embeddings)]
        return []
