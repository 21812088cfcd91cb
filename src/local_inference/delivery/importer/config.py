"""What every architecture has: the sizes in config.json, the bounds on its numbers, and the steps of an import."""

from abc import abstractmethod
from typing import Annotated, ClassVar

from gguf import GGUFWriter
from pydantic import BaseModel, Field

from local_inference.delivery.importer.checkpoint import CheckpointReader
from local_inference.delivery.importer.tensors import Tensor

Size = Annotated[int, Field(gt=0, lt=2**31)]
Scale = Annotated[float, Field(gt=1e-30, lt=1e30)]
Epsilon = Annotated[float, Field(gt=1e-30, lt=1)]
# llama.cpp aborts on more.
LayerCount = Annotated[int, Field(gt=0, le=512)]


class Architecture(BaseModel):
    """A model as its config.json describes it. Each field has the name and the default that transformers gives it."""

    gguf_name: ClassVar[str]
    default_quant: ClassVar[str]

    vocab_size: Size
    hidden_size: Size
    intermediate_size: Size
    num_hidden_layers: LayerCount
    num_attention_heads: Size

    @abstractmethod
    def check(self) -> None:
        """Refuses the settings with which llama.cpp would compute another model."""

    @abstractmethod
    def describe(self, writer: GGUFWriter, checkpoint: CheckpointReader) -> list[Tensor]:
        """Adds the model's settings and tokenizer to `writer`, and returns its tensors."""

    def add_sizes(self, writer: GGUFWriter, *, context: int) -> None:
        writer.add_context_length(context)
        writer.add_embedding_length(self.hidden_size)
        writer.add_feed_forward_length(self.intermediate_size)
        writer.add_block_count(self.num_hidden_layers)
        writer.add_head_count(self.num_attention_heads)


class SeeingArchitecture(Architecture):
    """A model that reads images. The part that does so becomes a second GGUF file, the projector."""

    @abstractmethod
    def describe_projector(self, writer: GGUFWriter, checkpoint: CheckpointReader) -> list[Tensor]:
        """Adds the projector's settings to `writer`, and returns its tensors."""
