"""The parts of a `.litertlm` file that the runtime's API does not give out: template, stop tokens and tokenizer."""

import io
import json
import struct
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import flatbuffers  # type: ignore[import-untyped]
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
from litert_lm_builder import litertlm_core as layout  # type: ignore[import-untyped]
from litert_lm_builder import litertlm_header_schema_py_generated as schema
from litert_lm_builder.runtime.proto.llm_metadata_pb2 import LlmMetadata  # type: ignore[import-untyped]

from local_inference.core.errors import InvalidModelError, ModelLoadError
from local_inference.engine.litert.vocabulary import BytePairs, SentencePieces, Vocabulary

SectionKind = schema.AnySectionDataType
METADATA: int = SectionKind.LlmMetadataProto
SENTENCEPIECE: int = SectionKind.SP_Tokenizer
_OFFSET = struct.Struct("<Q")
_MAX_TOKENIZER_BYTES = 2**28


class LiteRTFile:
    """Reads and checks everything but the weights. `settings` is the file's `LlmMetadata`."""

    def __init__(self, path: Path, *, needs_stops: bool = True) -> None:
        self.path = path
        with self._reading():
            self.size = path.stat().st_size
            self._sections = self._read_header().sectionMetadata.objects
            if not all(0 < section.beginOffset <= section.endOffset <= self.size for section in self._sections):
                raise ValueError("it is cut short")
            kinds = {section.dataType for section in self._sections}
            if SectionKind.EmbeddingMetadataProto in kinds and METADATA not in kinds:
                raise ModelLoadError(f"{path.name} is an embedding model, and those are not run on LiteRT-LM here.")
            self.settings = LlmMetadata.FromString(self._read_section(METADATA))
            self.vocabulary = self._read_vocabulary(kinds)
            self.stop_sequences = [tokens for stop in self.settings.stop_tokens if (tokens := self._tokens_of(stop))]
            if needs_stops and not self.stop_sequences:
                raise ValueError("it names no token that ends a reply")
            self.bos: int | None = next(iter(self._tokens_of(self.settings.start_token)), None)

    @property
    def architecture(self) -> str:
        return str(self.settings.llm_model_type.WhichOneof("model_type") or "generic_model").removesuffix("_model")

    @property
    def chat_template(self) -> str | None:
        """Older files have only the text before and after each role's turn, of which a template is made."""
        if self.settings.jinja_prompt_template:
            return str(self.settings.jinja_prompt_template)
        turns = self.settings.prompt_templates
        if not turns.HasField("user"):
            return None
        system = turns.system if turns.HasField("system") else turns.user
        roles = {"system": system, "user": turns.user, "assistant": turns.model}
        frames = json.dumps({role: [turn.prefix, turn.suffix] for role, turn in roles.items()}, ensure_ascii=False)
        return (
            f"{{% set frames = {frames} %}}"
            "{% for message in messages %}{{ message.content.join(frames.get(message.role, frames.user)) }}{% endfor %}"
            "{% if add_generation_prompt %}{{ frames.assistant[0] }}{% endif %}"
        )

    @property
    def recommended_sampling(self) -> dict[str, float]:
        given = self.settings.sampler_params
        values = {"top_k": given.k, "top_p": given.p, "temperature": given.temperature}
        return {name: value for name, value in values.items() if value}

    def replace_sections(self, copy: IO[bytes], contents: Mapping[int, bytes]) -> None:
        """In a `copy` of this file, put new contents at the end, and point the sections of those kinds at them."""
        header = self._read_header()
        for kind, content in contents.items():
            section = _first(header.sectionMetadata.objects, kind)
            end = copy.seek(0, io.SEEK_END)
            section.beginOffset = copy.seek(end + -end % layout.BLOCK_SIZE)
            section.endOffset = section.beginOffset + copy.write(content)
        builder = flatbuffers.Builder()
        builder.Finish(header.Pack(builder))
        packed = builder.Output()
        copy.seek(layout.HEADER_END_LOCATION_BYTE_OFFSET)
        copy.write(_OFFSET.pack(layout.HEADER_BEGIN_BYTE_OFFSET + len(packed)) + packed)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise ModelLoadError(f"{self.path} cannot be read: {error.strerror}.") from None
        # The readers of flatbuffers check nothing, so a damaged header fails in whichever way it happens to.
        except (ValueError, TypeError, AttributeError, IndexError, struct.error, zlib.error, DecodeError) as error:
            raise InvalidModelError(f"{self.path} is not a whole LiteRT-LM model: {error!s:.200}.") from None

    def _read_header(self) -> Any:
        with self.path.open("rb") as file:
            start = file.read(layout.HEADER_BEGIN_BYTE_OFFSET)
            if start.startswith(b"GGUF"):
                raise ValueError("it is a GGUF file, so its name must end in .gguf")
            if not start.startswith(layout.HEADER_MAGIC_BYTES):
                raise ValueError("it does not begin as one")
            (end,) = _OFFSET.unpack_from(start, layout.HEADER_END_LOCATION_BYTE_OFFSET)
            if not len(start) < end <= layout.BLOCK_SIZE:
                raise ValueError("its header has an impossible size")
            return _editable(schema.LiteRTLMMetaData.GetRootAs(file.read(end - len(start))))

    def _read_section(self, kind: int) -> bytes:
        section = _first(self._sections, kind)
        with self.path.open("rb") as file:
            file.seek(section.beginOffset)
            return file.read(min(section.endOffset - section.beginOffset, _MAX_TOKENIZER_BYTES))

    def _read_vocabulary(self, kinds: set[int]) -> Vocabulary:
        if SENTENCEPIECE in kinds:
            return SentencePieces(self._read_section(SENTENCEPIECE))
        # The text's length comes first.
        packed = self._read_section(SectionKind.HF_Tokenizer_Zlib)[_OFFSET.size :]
        return BytePairs(zlib.decompressobj().decompress(packed, _MAX_TOKENIZER_BYTES).decode())

    def _tokens_of(self, named: Any) -> list[int]:
        """The file names tokens by their ids or by their spelling."""
        if named.token_str in self.vocabulary.markers:
            return [self.vocabulary.markers[named.token_str]]
        tokens = self.vocabulary.encode(named.token_str) if named.token_str else list(named.token_ids.ids)
        return tokens if all(0 <= token < self.vocabulary.size for token in tokens) else []


def _editable(header: Any) -> Any:
    """The header as objects that can be packed again. The package's own `InitFromObj` fails on any key and value."""
    system = header.SystemMetadata()
    listed = header.SectionMetadata()
    sections = [
        schema.SectionObjectT(
            _pairs(section.Items, section.ItemsLength()), section.BeginOffset(), section.EndOffset(), section.DataType()
        )
        for section in map(listed.Objects, range(listed.ObjectsLength()))
    ]
    entries = _pairs(system.Entries, system.EntriesLength()) if system else []
    return schema.LiteRTLMMetaDataT(schema.SystemMetadataT(entries), schema.SectionMetadataT(sections))


def _pairs(pair_at: Callable[[int], Any], count: int) -> list[Any]:
    return [
        schema.KeyValuePairT(pair.Key(), pair.ValueType(), schema.VdataCreator(pair.ValueType(), pair.Value()))
        for pair in map(pair_at, range(count))
    ]


def _first(sections: list[Any], kind: int) -> Any:
    for section in sections:
        if section.dataType == kind:
            return section
    raise ValueError(f"it has no {layout.any_section_data_type_to_string(kind)} section")
