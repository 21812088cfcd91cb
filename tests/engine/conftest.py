"""Tiny F32 models with seeded random weights, one for each kind of memory that the engine must handle."""

import string

import gguf
import numpy as np
import pytest

from local_inference import Engine
from local_inference._native.kernels import KERNEL_SETS, usable_sets
from local_inference._native.model import quantize
from local_inference.engine.llama.tokenizer import common_length

WIDTH, HEADS, HEAD, LAYERS, FFN, WINDOW = 64, 2, 32, 2, 96, 16
CONTROL = ["<s>", "</s>", "<unk>", "<|im_start|>", "<|im_end|>", "<|note|>", "<|done|>"]
ADDED = ["<tool_call>", "</tool_call>", "<think>", "</think>"]
WORDS = ["re", "red", "▁b", "bl", "ue", "▁bl", "▁blue", "ab", "abc", '":', '",', '{"', "go", "go!", "▁g"]
TOKENS = [*CONTROL, *ADDED, *(f"<0x{byte:02X}>" for byte in range(256)), "▁", *string.printable[:94], *WORDS]


def add_vocabulary(writer):
    kinds = gguf.TokenType
    types = [kinds.CONTROL] * len(CONTROL) + [kinds.USER_DEFINED] * len(ADDED) + [kinds.BYTE] * 256
    writer.add_tokenizer_model("llama")
    writer.add_token_list(TOKENS)
    writer.add_token_types(types + [kinds.NORMAL] * (len(TOKENS) - len(types)))
    writer.add_token_scores([float(len(token)) for token in TOKENS])
    writer.add_bos_token_id(0)
    writer.add_eos_token_id(1)
    writer.add_unk_token_id(2)
    writer.add_add_bos_token(True)


def layer_shapes(architecture, layer):
    shapes = {"attn_norm": [WIDTH], "ffn_gate": [FFN, WIDTH], "ffn_up": [FFN, WIDTH], "ffn_down": [WIDTH, FFN]}
    attention = {f"attn_{part}": [WIDTH, WIDTH] for part in ("q", "k", "v", "output")}
    if architecture == "llama":
        return {**shapes, **attention, "ffn_norm": [WIDTH]}
    shapes["post_attention_norm"] = [WIDTH]
    attention |= {"attn_q_norm": [HEAD], "attn_k_norm": [HEAD]}
    if architecture == "gemma3":
        return {**shapes, **attention, "ffn_norm": [WIDTH], "post_ffw_norm": [WIDTH]}
    if layer % 2:
        return {**shapes, **attention, "attn_q": [2 * WIDTH, WIDTH]}
    gates = {"ssm_beta": [HEADS, WIDTH], "ssm_alpha": [HEADS, WIDTH], "attn_gate": [WIDTH, WIDTH]}
    mixing = {"attn_qkv": [3 * WIDTH, WIDTH], "ssm_conv1d": [3 * WIDTH, 4], "ssm_out": [WIDTH, WIDTH]}
    return {**shapes, **gates, **mixing, "ssm_norm": [HEAD]}


def finish(writer):
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write_model(path, architecture, seed=0, heads=HEADS):
    random = np.random.default_rng(seed)
    writer = gguf.GGUFWriter(path, architecture)
    writer.add_file_type(gguf.LlamaFileType.ALL_F32)
    writer.add_block_count(LAYERS)
    writer.add_context_length(8192)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(FFN)
    writer.add_head_count(heads)
    writer.add_head_count_kv(heads)
    writer.add_layer_norm_rms_eps(1e-6)
    writer.add_sampling_temp(0.9)
    writer.add_sampling_top_k(40)
    add_vocabulary(writer)
    shapes = {"token_embd": [len(TOKENS), WIDTH], "output": [len(TOKENS), WIDTH], "output_norm": [WIDTH]}
    for layer in range(LAYERS):
        shapes |= {f"blk.{layer}.{name}": shape for name, shape in layer_shapes(architecture, layer).items()}
    for name, shape in shapes.items():
        values = np.ones(shape) if len(shape) == 1 else random.normal(0, shape[1] ** -0.5, shape)
        writer.add_tensor(f"{name}.weight", values.astype(np.float32))
    if architecture == "gemma3":
        writer.add_sliding_window(WINDOW)
    if architecture == "qwen35":
        writer.add_rope_dimension_count(16)
        writer.add_rope_dimension_sections([3, 3, 2, 0])
        writer.add_full_attention_interval(2)
        writer.add_ssm_conv_kernel(4)
        writer.add_ssm_state_size(HEAD)
        writer.add_ssm_group_count(HEADS)
        writer.add_ssm_time_step_rank(HEADS)
        writer.add_ssm_inner_size(WIDTH)
        writer.add_tensor("blk.0.ssm_dt.bias", np.zeros(HEADS, np.float32))
        # A state that fades slowly still shows in the logits when it was restored wrongly.
        writer.add_tensor("blk.0.ssm_a", np.full(HEADS, -0.005, np.float32))
    finish(writer)
    return path


def write_adapter(path, invocation=()):
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_type("adapter")
    writer.add_string("adapter.type", "lora")
    writer.add_float32("adapter.lora.alpha", 4)
    if invocation:
        kinds = gguf.GGUFValueType
        writer.add_key_value("adapter.alora.invocation_tokens", invocation, kinds.ARRAY, kinds.UINT32)
    random = np.random.default_rng(2)
    writer.add_tensor("blk.0.attn_v.weight.lora_a", random.normal(0, 0.3, (4, WIDTH)).astype(np.float32))
    writer.add_tensor("blk.0.attn_v.weight.lora_b", random.normal(0, 0.3, (WIDTH, 4)).astype(np.float32))
    finish(writer)
    return path


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny") / "modèles à moi"
    folder.mkdir()
    paths = {
        kind: write_model(folder / f"{kind}.gguf", architecture)
        for kind, architecture in {"plain": "llama", "hybrid": "qwen35", "window": "gemma3"}.items()
    }
    paths["other"] = write_model(folder / "other.gguf", "llama", seed=1)
    paths["wide heads"] = write_model(folder / "wide.gguf", "llama", heads=1)
    for name, source in {"coarse": "plain", "coarse, wide heads": "wide heads", "coarse hybrid": "hybrid"}.items():
        quantize(paths[source], paths.setdefault(name, folder / f"{name}.gguf"), "Q4_0", 1)
    paths["adapter"] = write_adapter(folder / "adapter.gguf")
    paths["activated adapter"] = write_adapter(folder / "activated.gguf", invocation=[5, 6])
    return paths


@pytest.fixture(params=["plain", "hybrid", "window"])
def kind(request):
    return request.param


@pytest.fixture(params=KERNEL_SETS)
def kernel_set(request):
    if request.param not in usable_sets():
        pytest.skip(f"This processor lacks {request.param}.")
    return request.param


@pytest.fixture
def load(tiny):
    """Loads a tiny model with exact arithmetic and no prefix store, and closes it after the test."""
    engines = []

    def load(kind="plain", **options):
        exact = {"threads": 1, "kv_cache_type": "f32", "flash_attention": False, "context_tokens": 1024}
        engines.append(Engine(tiny[kind], **{**exact, "prefix_store": False, **options}))
        return engines[-1]

    yield load
    for engine in engines:
        engine.close()


@pytest.fixture
def engine(load):
    return load()


@pytest.fixture
def rounding(engine):
    """How far two ways to the same logits may differ.

    GPU kernels multiply in half precision whatever the weights' type. On lavapipe that alone puts a fresh prefill
    up to 0.04 from the CPU's, where one wrong token in a prompt moves the logits by up to 1.4 or more.
    """
    return 2e-3 if engine.info.backend == "CPU" else 5e-2


@pytest.fixture
def assert_greedy(rounding):
    """Checks that `tokens` is what `engine` writes after `prompt`. A GPU's rounding may settle a near-tie otherwise."""

    def check(engine, prompt, tokens, sampling):
        done = engine.tokenize(prompt)
        while tokens:
            own = engine.generate(done, max_tokens=len(tokens), sampling=sampling).result().tokens
            same = common_length(own, tokens)
            if same < len(tokens):
                logits = engine.logits([*done, *tokens[:same]])
                assert engine.info.backend != "CPU" and logits[own[same]] - logits[tokens[same]] < rounding
            done, tokens = [*done, *tokens[: same + 1]], tokens[same + 1 :]

    return check


@pytest.fixture(scope="session")
def real(model_path):
    with Engine(model_path, threads=1, context_tokens=4096, prefix_store=False) as engine:
        yield engine
