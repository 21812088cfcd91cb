"""Writes a tiny .litertlm file whose replies are scripted, so that tests can run the real LiteRT-LM runtime.

Its graph is one table that gives the next token for each token. A script is a list of pieces, each of which becomes a
token: a prompt that ends with the first is answered by the others, and the last may lead back to an earlier one.
"""

import string
import tempfile
from itertools import pairwise
from pathlib import Path

import flatbuffers
import numpy as np
import tflite
from litert_lm_builder import DType, LitertLmFileBuilder, Metadata, TfLiteModelType
from litert_lm_builder.runtime.proto.llm_metadata_pb2 import LlmMetadata
from sentencepiece.sentencepiece_model_pb2 import ModelProto, TrainerSpec
from tokenizers import AddedToken, Tokenizer, decoders, models, pre_tokenizers

from local_inference.testing.template import TEMPLATE

END = "<|im_end|>"
START = "<|im_start|>"
BOS = "<bos>"
EOS = "<eos>"
PREFILL_TOKENS = 8
_SURE = 20.0


def write(
    path, *scripts, context=4096, template=TEMPLATE, added=(), sentencepiece=False, space_first=False, **metadata
):
    """`added` are pieces that the tokenizer finds in a prompt, and `metadata` are more fields of `LlmMetadata`."""
    pieces = list(dict.fromkeys(piece for script in scripts for piece in script))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        builder = LitertLmFileBuilder().add_system_metadata(Metadata("Authors", "tests", DType.STRING))
        if sentencepiece:
            size, find = _write_sentencepiece(folder / "tokenizer.model", pieces, added, space_first)
            builder.add_sentencepiece_tokenizer(str(folder / "tokenizer.model"))
        else:
            size, find = _write_byte_pairs(folder / "tokenizer.json", pieces, added)
            builder.add_hf_tokenizer(str(folder / "tokenizer.json"))
        fields = {
            # The exporter lists the end token again, with what may stand on each side of it.
            "stop_tokens": [{"token_ids": {"ids": [find(end)]}} for end in (END, EOS)] + [{"token_str": f".{END}\n"}],
            "max_num_tokens": context,
            "llm_model_type": {"generic_model": {}},
            "jinja_prompt_template": template,
        }
        (folder / "metadata.pb").write_bytes(LlmMetadata(**fields | metadata).SerializeToString())
        builder.add_llm_metadata(str(folder / "metadata.pb"))
        table = np.zeros((size, size), np.float32)
        table[:, find(END)] = _SURE / 2
        for script in scripts:
            for piece, following in pairwise(script):
                table[find(piece), find(following)] = _SURE
        (folder / "model.tflite").write_bytes(_GraphWriter().model(table, context))
        builder.add_tflite_model(str(folder / "model.tflite"), TfLiteModelType.PREFILL_DECODE)
        with open(path, "wb") as file:
            builder.build(file)
    return Path(path)


def _write_byte_pairs(path, pieces, added):
    splitter = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    special = [BOS, EOS, START, END]

    def spelling(piece):
        if piece in (*special, *added):
            return piece
        return splitter.pre_tokenize_str(piece)[0][0]

    spellings = dict.fromkeys([*special, *added, *sorted(splitter.alphabet()), *map(spelling, pieces)])
    vocabulary = {text: token for token, text in enumerate(spellings)}
    tokenizer = Tokenizer(models.BPE(vocabulary, []))
    tokenizer.pre_tokenizer = splitter
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(special)
    tokenizer.add_tokens([AddedToken(piece, normalized=False) for piece in added])
    tokenizer.save(str(path))
    return len(vocabulary), lambda piece: vocabulary[spelling(piece)]


def _write_sentencepiece(path, pieces, added, space_first):
    """As in Gemma, the markers of turns are user-defined pieces, and only BOS and EOS are control pieces."""
    kind = ModelProto.SentencePiece
    kinds = {"<unk>": kind.UNKNOWN, BOS: kind.CONTROL, EOS: kind.CONTROL}
    kinds |= dict.fromkeys([START, END, *added], kind.USER_DEFINED)
    kinds |= {f"<0x{byte:02X}>": kind.BYTE for byte in range(256)}
    for piece in [*string.printable, *pieces]:
        kinds.setdefault(piece.replace(" ", "▁"), kind.NORMAL)
    model = ModelProto(
        pieces=[{"piece": piece, "type": value} for piece, value in kinds.items()],
        trainer_spec={"model_type": TrainerSpec.BPE, "byte_fallback": True},
        normalizer_spec={"add_dummy_prefix": space_first, "remove_extra_whitespaces": False},
    )
    path.write_bytes(model.SerializeToString())
    return len(kinds), lambda piece: list(kinds).index(piece.replace(" ", "▁"))


class _GraphWriter:
    """Writes the TFLite flatbuffer, with the signatures and tensor names that the runtime looks for."""

    def __init__(self):
        self._builder = flatbuffers.Builder()

    def model(self, table, context):
        graphs, signatures = zip(
            self._graph(0, "decode", 1, context, len(table)),
            self._graph(1, f"prefill_{PREFILL_TOKENS}", PREFILL_TOKENS, context, len(table)),
            strict=True,
        )
        codes = [tflite.BuiltinOperator.ADD, tflite.BuiltinOperator.GATHER]
        model = self._table(
            "Model",
            Version=3,
            OperatorCodes=[self._table("OperatorCode", BuiltinCode=code, DeprecatedBuiltinCode=code) for code in codes],
            Subgraphs=list(graphs),
            Buffers=[self._table("Buffer"), self._table("Buffer", Data=table.ravel())],
            SignatureDefs=list(signatures),
        )
        self._builder.Finish(model, b"TFL3")
        return self._builder.Output()

    def _graph(self, index, key, length, context, vocabulary):
        tensors = []

        def tensor(name, shape, kind=tflite.TensorType.FLOAT32, buffer=0):
            tensors.append(self._table("Tensor", Name=name, Shape=_ints(shape), Type=kind, Buffer=buffer))
            return len(tensors) - 1

        inputs = {
            "tokens": tensor("tokens", [1, length], tflite.TensorType.INT32),
            "input_pos": tensor("input_pos", [length], tflite.TensorType.INT32),
            "mask": tensor("mask", [1, 1, length, context]),
        }
        outputs = {}
        operators = []
        for name, shape in {"kv_cache_k_0": [1, 1, context, 1], "kv_cache_v_0": [1, 1, 1, context]}.items():
            inputs[name] = tensor(name, shape)
            outputs[name] = tensor(f"next_{name}", shape)
            operators.append(self._operator(0, "AddOptions", [inputs[name]] * 2, outputs[name]))
        if key == "decode":
            outputs["logits"] = tensor("logits", [1, 1, vocabulary])
            table = tensor("table", [vocabulary, vocabulary], buffer=1)
            operators.append(self._operator(1, "GatherOptions", [table, inputs["tokens"]], outputs["logits"]))
        graph = self._table(
            "SubGraph",
            Name=key,
            Tensors=tensors,
            Inputs=_ints(inputs.values()),
            Outputs=_ints(outputs.values()),
            Operators=operators,
        )
        signature = self._table(
            "SignatureDef", SignatureKey=key, SubgraphIndex=index, Inputs=self._map(inputs), Outputs=self._map(outputs)
        )
        return graph, signature

    def _operator(self, code, options, inputs, output):
        return self._table(
            "Operator",
            OpcodeIndex=code,
            Inputs=_ints(inputs),
            Outputs=_ints([output]),
            BuiltinOptionsType=getattr(tflite.BuiltinOptions, options),
            BuiltinOptions=self._table(options),
        )

    def _map(self, tensors):
        return [self._table("TensorMap", Name=name, TensorIndex=index) for name, index in tensors.items()]

    def _table(self, kind, **fields):
        values = {name: self._value(value) for name, value in fields.items()}
        getattr(tflite, f"{kind}Start")(self._builder)
        for name, value in values.items():
            getattr(tflite, f"{kind}Add{name}")(self._builder, value)
        return getattr(tflite, f"{kind}End")(self._builder)

    def _value(self, value):
        """A number as it is, or else the offset of a string, an array or a list of tables."""
        if isinstance(value, str):
            return self._builder.CreateString(value)
        if isinstance(value, np.ndarray):
            return self._builder.CreateNumpyVector(value.view(np.uint8) if value.dtype == np.float32 else value)
        if isinstance(value, list):
            self._builder.StartVector(4, len(value), 4)
            for offset in reversed(value):
                self._builder.PrependUOffsetTRelative(offset)
            return self._builder.EndVector()
        return value


def _ints(values):
    return np.array(list(values), np.int32)
