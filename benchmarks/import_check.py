"""Compare imported models with transformers: token ids, next-token logits, sentence vectors and image embeddings.

Needs torch and transformers beside this package. Usage: python benchmarks/import_check.py [CHECK...]
A check is `random`, `projector` or one of the catalog ids below, and all run by default. smollm3-3b needs 14 GB of
memory and 20 GB of disk.
"""

import argparse
import random
import sys
import tempfile
import unicodedata
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
import transformers
from huggingface_hub import snapshot_download
from PIL import Image, ImageDraw
from tokenizers import Regex, normalizers, pre_tokenizers
from transformers.models.qwen2.tokenization_qwen2 import PRETOKENIZE_REGEX

from local_inference import Catalog, Engine, import_checkpoint
from local_inference._native.model import Model
from local_inference._native.projector import Projector
from local_inference.delivery.importer.files import sees_images
from local_inference.delivery.projector import find_projector

LANGUAGE_MODELS = ("smollm2-135m", "granite-4.0-350m", "smollm3-3b", "smolvlm-256m")
EMBEDDING_MODEL = "all-minilm-l6-v2"
TEXTS = [
    "The capital of France is",
    "It's 2027, and 1234567 * 89 isn't 3.14159; DON'T round it.",
    "def area(radius):\n\n\treturn 3.14 * radius ** 2   # square metres\r\n",
    "Größe, naïve café, Ελληνικά, русский, 東京タワー, 🙂👍🏽",
    '{"name": "weather", "arguments": {"city": "São Paulo", "days": 3}}',
    "  leading and trailing spaces \u00a0 ",
    "A long walk by the river ended at the old mill, where the miller's cat slept in the sun. " * 8,
]
MORE_SCRIPTS = ["한국어 문장입니다", "हिन्दी एक भाषा है"]
# Only for token ids, in pieces.
ODD_TEXTS = [
    "مرحبا بالعالم ١٢٣٤٥ שלום עולם ภาษาไทยง่าย Việt Nam việc nhiều 简体中文。",
    "👨‍👩‍👧‍👦 🇧🇷 ❤️ ½ ² Ⅻ 3e-4 0x1F $1,200.50 000000001",
    "a" + " " * 40 + "b\t\t\t\n \n\r\n\r\r\u2028\u3000\u200b c , d . I'LL 'Ve",
    "cafe\u0301 and \u1112\u1161\u11ab, typed apart",
]
MIXED_TEXTS = 5000
LOGIT_TOLERANCE = 0.1
COSINES = {"F32": 0.999, "Q8_0": 0.995}

LLAMA3_ROPE = {"factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0, "original_max_position_embeddings": 64}
LINEAR_ROPE = {"rope_parameters": {"rope_type": "linear", "rope_theta": 500.0, "factor": 4.0}}
QWEN_ROPE = {"rope_parameters": {"rope_type": "default", "rope_theta": 1e6}}
GRANITE = {
    "layer_types": ["full_attention"] * 4,
    "num_local_experts": 0,
    "position_embedding_type": "rope",
    "shared_intermediate_size": 96,
    "attention_multiplier": 0.125,
}
SHAPE = {
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_hidden_layers": 4,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
}
# What the catalog's models do not use, on small random models that transformers itself saves.
VARIANTS = {
    "llama, llama3 rope": ("llama", {"rope_parameters": {"rope_type": "llama3", "rope_theta": 500.0, **LLAMA3_ROPE}}),
    "llama, linear rope": ("llama", LINEAR_ROPE),
    "llama, wide heads, biases": ("llama", {"head_dim": 32, "attention_bias": True, "mlp_bias": True}),
    "granite, untied, biases, linear rope": ("granitemoehybrid", GRANITE | LINEAR_ROPE | {"attention_bias": True}),
    "smollm3, untied, linear rope": ("smollm3", LINEAR_ROPE | {"tie_word_embeddings": False}),
    "qwen2": ("qwen2", QWEN_ROPE),
    "qwen2, tied, linear rope": ("qwen2", LINEAR_ROPE | {"tie_word_embeddings": True}),
    "qwen3, heads of 128": ("qwen3", QWEN_ROPE),
    "qwen3, tied, linear rope": ("qwen3", LINEAR_ROPE | {"tie_word_embeddings": True, "head_dim": 16}),
}
Row = tuple[str, bool]


def checkpoint_of(model_id: str) -> str:
    entry = Catalog().get(model_id)
    names = ["*.json", *(file.name for file in entry.files)]
    return snapshot_download(entry.reference.repo, revision=entry.revision, allow_patterns=names)


def mixed_texts(markers: list[str]) -> list[str]:
    """Seeded runs of pieces of every text, with the model's special tokens among them."""
    texts = [*TEXTS[:-1], *MORE_SCRIPTS, *ODD_TEXTS]
    chance = random.Random(0)
    pieces = [text[start : start + chance.randint(1, 20)] for text in texts for start in range(len(text))]
    pieces += chance.choices(markers, k=len(pieces) // 10)
    return [*texts, *markers, *("".join(chance.choices(pieces, k=6)) for _ in range(MIXED_TEXTS))]


def check_tokens(engine: Engine, tokenizer: transformers.PreTrainedTokenizerFast) -> Iterator[Row]:
    texts = mixed_texts(sorted(tokenizer.get_added_vocab()))
    if isinstance(tokenizer.backend_tokenizer.normalizer, normalizers.NFC):
        # A documented difference: llama.cpp does not compose accents.
        texts = [unicodedata.normalize("NFC", text) for text in texts]
    wrong = [text for text in texts if engine.tokenize(text) != tokenizer(text).input_ids]
    example = f", but not on {min(wrong, key=len)!a}" if wrong else ""
    yield f"same token ids on {len(texts) - len(wrong)} of {len(texts)} texts{example}", not wrong


def reference_logits(folder: str | Path, prompts: list[list[int]]) -> np.ndarray:
    loader = (
        transformers.AutoModelForImageTextToText if sees_images(Path(folder)) else transformers.AutoModelForCausalLM
    )
    model = loader.from_pretrained(folder, dtype=torch.float32)
    return np.array([model(torch.tensor([ids]), use_cache=False).logits[0, -1].numpy() for ids in prompts])


def check_decoder(folder: str | Path) -> Iterator[Row]:
    tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(folder)
    chat = tokenizer.apply_chat_template(
        [{"role": "user", "content": "Hi"}], tokenize=False, add_generation_prompt=True
    )
    texts = [*TEXTS, chat]
    theirs = reference_logits(folder, tokenizer(texts).input_ids)
    with tempfile.TemporaryDirectory() as scratch:
        path = import_checkpoint(folder, Path(scratch, "exact.gguf"), quant="F32")
        with Engine(path, context_tokens=512, prefix_store=False) as engine:
            yield from check_tokens(engine, tokenizer)
            yield "same chat template", engine.info.metadata["tokenizer.chat_template"] == tokenizer.chat_template
            yield f"{tokenizer.eos_token} ends a reply", tokenizer.eos_token in engine.special_tokens.end
            ours = np.array([engine.logits(text) for text in texts])
    gap = np.abs(ours - theirs).max()
    agreed = (ours.argmax(1) == theirs.argmax(1)).sum()
    found = f"logits within {gap:.4f} (spread {theirs.std():.1f}); same best token on {agreed} of {len(texts)}"
    yield found, gap < LOGIT_TOLERANCE


def split_as_qwen(tokenizer: transformers.PreTrainedTokenizerFast) -> None:
    tokenizer.backend_tokenizer.normalizer = normalizers.NFC()
    tokenizer.backend_tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(Regex(PRETOKENIZE_REGEX), "isolated"),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )


def check_variant(model_type: str, settings: dict[str, object]) -> Iterator[Row]:
    """Granite lends its vocabulary, which has merges of digits and so shows whether a text is split rightly."""
    tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(checkpoint_of("granite-4.0-350m"))
    if model_type.startswith("qwen"):
        split_as_qwen(tokenizer)
    tokens = {f"{role}_token_id": tokenizer.eos_token_id for role in ("bos", "eos", "pad")}
    config = transformers.AutoConfig.for_model(model_type, vocab_size=len(tokenizer), **tokens, **SHAPE, **settings)
    model = transformers.AutoModelForCausalLM.from_config(config)
    torch.manual_seed(0)
    # transformers starts biases at 0 and norms at 1, where a wrong one would not show.
    for name, values in model.named_parameters():
        values.normal_(1.0 if "norm" in name else 0.0, 0.15)
    with tempfile.TemporaryDirectory() as folder:
        model.save_pretrained(folder, max_shard_size="26MB")
        tokenizer.save_pretrained(folder)
        yield from check_decoder(folder)


def check_embeddings(model_id: str) -> Iterator[Row]:
    """The reference is the model card's recipe: the mean of the last layer, normalized."""
    folder = checkpoint_of(model_id)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModel.from_pretrained(folder)
    texts = [*TEXTS, *MORE_SCRIPTS]
    means = torch.cat([model(**tokenizer(text, return_tensors="pt")).last_hidden_state.mean(1) for text in texts])
    with Engine(model_id) as engine:
        ours = engine.embed(texts)
    cosine = torch.nn.functional.cosine_similarity(torch.tensor(ours), means).min().item()
    yield f"lowest cosine of {len(texts)} texts {cosine:.6f}", cosine >= 0.999


def first_tile(path: Path, picture: Image.Image) -> np.ndarray:
    file = find_projector(path).fetch()
    projector = Projector(Model(path), file, threads=1, on_gpu=False, kernel_set="", file_bytes=file.stat().st_size)
    chunks = projector.split(*picture.size, picture.tobytes())
    first = next(index for index, chunk in enumerate(chunks.describe()) if isinstance(chunk, tuple))
    return np.frombuffer(chunks.encode(first), np.float32)


def check_projector(folder: str, quant: str, lowest_cosine: float) -> Iterator[Row]:
    """The picture is as large as the model takes, so nothing is resized, and its first tile is compared."""
    model = transformers.AutoModelForImageTextToText.from_pretrained(folder, dtype=torch.float32).model
    tile = model.config.vision_config.image_size
    picture = Image.new("RGB", (4 * tile, 4 * tile), "ivory")
    pen = ImageDraw.Draw(picture)
    pen.ellipse((250, 260, 480, 500), "teal")
    pen.text((20, 20), "Corner Shop\nMilk 1.20\nBread 2.45\nTotal 3.65", "black", font_size=44)
    pixels = torch.tensor(np.array(picture)[:tile, :tile] / 127.5 - 1, dtype=torch.float32).permute(2, 0, 1)
    theirs = model.connector(model.vision_model(pixels[None]).last_hidden_state)[0]
    with tempfile.TemporaryDirectory() as scratch:
        path = import_checkpoint(folder, Path(scratch, "model.gguf"), quant=quant)
        ours = first_tile(path, picture).reshape(theirs.shape)
    cosines = torch.nn.functional.cosine_similarity(torch.tensor(ours), theirs)
    found = f"cosine of {len(cosines)} image embeddings: mean {cosines.mean():.5f}, lowest {cosines.min():.5f}"
    yield found, bool(cosines.min() >= lowest_cosine)


def checks_named(name: str) -> dict[str, Iterator[Row]]:
    if name == "random":
        return {f"random {label}": check_variant(*variant) for label, variant in VARIANTS.items()}
    if name == "projector":
        folder = checkpoint_of("smolvlm-256m")
        return {f"{quant} projector": check_projector(folder, quant, lowest) for quant, lowest in COSINES.items()}
    return {name: check_embeddings(name) if name == EMBEDDING_MODEL else check_decoder(checkpoint_of(name))}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="*", default=[*LANGUAGE_MODELS, "random", "projector", EMBEDDING_MODEL])
    torch.set_grad_enabled(False)
    transformers.logging.disable_progress_bar()
    failed = False
    for name in parser.parse_args().checks:
        for label, rows in checks_named(name).items():
            for found, passed in rows:
                print(f"{'ok  ' if passed else 'FAIL'} {label}: {found}", flush=True)
                failed |= not passed
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
