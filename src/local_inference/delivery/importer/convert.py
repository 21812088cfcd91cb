"""Writes a checkpoint as a GGUF file and quantizes it. A model that reads images gets a second file, its projector."""

import math
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from gguf import GGUFType, GGUFWriter, LlamaFileType, model_weight_count_rounded_notation
from pydantic import BaseModel

from local_inference.core.checks import as_path, check_function
from local_inference.core.errors import InvalidArgumentError
from local_inference.delivery.errors import CheckpointError, as_storage_error
from local_inference.delivery.importer.architectures.bert import Bert
from local_inference.delivery.importer.architectures.granite import Granite
from local_inference.delivery.importer.architectures.idefics3 import Idefics3
from local_inference.delivery.importer.architectures.llama import Llama
from local_inference.delivery.importer.architectures.qwen import Qwen2, Qwen3
from local_inference.delivery.importer.architectures.smollm3 import SmolLM3
from local_inference.delivery.importer.checkpoint import CheckpointReader, unsupported
from local_inference.delivery.importer.config import Architecture, SeeingArchitecture
from local_inference.delivery.importer.files import SEEING_CLASS, checkpoint_files, sees_images
from local_inference.delivery.importer.tensors import Tensor
from local_inference.delivery.names import projector_of
from local_inference.system.files import sync_to_disk
from local_inference.system.machine import Machine, free_disk, require_fit, shortfalls, usable_cores
from local_inference.system.progress import Progress, ProgressCallback

_FLOATS = {"F32": LlamaFileType.ALL_F32, "F16": LlamaFileType.MOSTLY_F16}
QUANTS = (*_FLOATS, "Q8_0", "Q6_K", "Q5_K_M", "Q5_K_S", "Q5_0", "Q4_K_M", "Q4_K_S", "Q4_0", "Q3_K_M", "Q2_K")
# By the name of the model's class in transformers.
_ARCHITECTURES: dict[str, type[Architecture]] = {
    "BertModel": Bert,
    "GraniteMoeHybridForCausalLM": Granite,
    SEEING_CLASS: Idefics3,
    "LlamaForCausalLM": Llama,
    "Qwen2ForCausalLM": Qwen2,
    "Qwen3ForCausalLM": Qwen3,
    "SmolLM3ForCausalLM": SmolLM3,
}


class _Identity(BaseModel):
    architectures: list[str] = []
    model_type: str = ""


def check_quant(quant: str) -> str:
    if not isinstance(quant, str) or quant.upper() not in QUANTS:
        raise InvalidArgumentError(f"An import cannot make {quant!r:.40}. Choose from {', '.join(QUANTS)}.")
    return quant.upper()


def check_architecture(files: Mapping[str, Path]) -> Architecture:
    """Reads and checks config.json alone, so that a model can be refused before its weights are downloaded."""
    checkpoint = CheckpointReader(files)
    identity = checkpoint.settings("config.json", _Identity)
    name = ", ".join(identity.architectures) or identity.model_type or "not named"
    if name not in _ARCHITECTURES:
        raise unsupported(f"its architecture is {name:.100}, and only {', '.join(_ARCHITECTURES)} are imported")
    architecture = checkpoint.settings("config.json", _ARCHITECTURES[name])
    architecture.check()
    return architecture


def _write(
    writer: GGUFWriter, tensors: list[Tensor], path: Path, precision: str | None, name: str, progress: ProgressCallback
) -> None:
    done = 0
    total = sum(tensor.size_in(precision) for tensor in tensors)
    # A quantized file, written beside this one, has at most 8.5 bits for each 16 here.
    needed = total if precision else total * 49 // 32
    require_fit(name, shortfalls(Machine(free_disk=free_disk(path)), disk=needed), "Free some space to import it.")
    for tensor in tensors:
        writer.add_tensor_info(
            tensor.name, tensor.shape, np.dtype(np.float32), tensor.size_in(precision), tensor.type_in(precision)
        )
    try:
        writer.write_header_to_file(path)
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
    finally:
        writer.close()
    # The writer takes only whole tensors, and the largest may not fit in memory.
    with path.open("ab") as file:
        for tensor in tensors:
            writer.write_padding(file, file.tell())
            for piece in tensor.pieces(precision):
                done += file.write(piece)
                progress(Progress(name, "import", done, total))
        writer.write_padding(file, file.tell())


def _new_writer(architecture: str, name: str) -> GGUFWriter:
    writer = GGUFWriter(None, architecture)
    writer.add_name(name.encode(errors="replace").decode())
    return writer


def _write_projector(
    architecture: SeeingArchitecture,
    checkpoint: CheckpointReader,
    path: Path,
    quant: str,
    name: str,
    progress: ProgressCallback,
) -> None:
    # The quantizer of llama.cpp is for language models, and Q8_0 is simple enough to write directly.
    precision = quant if quant in _FLOATS else "Q8_0"
    writer = _new_writer("clip", name)
    writer.add_type(GGUFType.MMPROJ)
    writer.add_file_type(_FLOATS.get(precision, LlamaFileType.MOSTLY_Q8_0))
    writer.add_clip_has_vision_encoder(True)
    _write(writer, architecture.describe_projector(writer, checkpoint), path, precision, projector_of(name), progress)
    sync_to_disk(path)


def _projector_beside(target: Path) -> Path:
    return target.with_name(f"mmproj-{target.name.removesuffix('.gguf')}.gguf")


def convert(
    files: Mapping[str, Path], target: Path, quant: str | None, name: str, progress: ProgressCallback
) -> Path | None:
    """Writes a checkpoint's files as the GGUF file `target`, which appears only once it is whole.

    Returns the projector that it wrote beside `target`, if the model reads images.
    """
    architecture = check_architecture(files)
    quant = check_quant(quant or architecture.default_quant)
    checkpoint = CheckpointReader(files)
    writer = _new_writer(architecture.gguf_name, name)
    tensors = architecture.describe(writer, checkpoint)
    writer.add_size_label(model_weight_count_rounded_notation(sum(math.prod(tensor.shape) for tensor in tensors)))
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".import-") as scratch:
        result = Path(scratch, "result.gguf")
        projector = Path(scratch, "projector.gguf")
        if isinstance(architecture, SeeingArchitecture):
            _write_projector(architecture, checkpoint, projector, quant, name, progress)
        if quant in _FLOATS:
            writer.add_file_type(_FLOATS[quant])
            _write(writer, tensors, result, quant, name, progress)
        else:
            from local_inference._native.model import quantize

            exact = Path(scratch, "exact.gguf")
            _write(writer, tensors, exact, None, name, progress)
            progress(Progress(name, "quantize", 0, 0))
            quantize(str(exact), str(result), quant, usable_cores())
        sync_to_disk(result)
        written = projector.replace(_projector_beside(target)) if projector.exists() else None
        result.replace(target)
    return written


@as_storage_error()
def import_checkpoint(
    folder: str | os.PathLike[str],
    target: str | os.PathLike[str],
    *,
    quant: str | None = None,
    progress: ProgressCallback | None = None,
) -> Path:
    """Writes the safetensors checkpoint in `folder` to the new GGUF file `target`.

    `quant` defaults to Q8_0 for a language model and F16 for an embedding model. A model that reads images also gets
    its projector, as `mmproj-` and the name of `target`, in the same folder.
    """
    folder = as_path("folder", folder)
    target = as_path("target", target)
    check_function("progress", progress)
    if not os.path.isdir(folder):
        raise CheckpointError(f"{folder} is not a folder.")
    for path in [target, _projector_beside(target)] if target.name and sees_images(folder) else [target]:
        if os.path.lexists(path):
            raise InvalidArgumentError(f"{path} already exists. Remove it, or choose another name.")
    target.parent.mkdir(parents=True, exist_ok=True)
    convert(checkpoint_files(folder), target, quant, folder.resolve().name, progress or (lambda _: None))
    return target
