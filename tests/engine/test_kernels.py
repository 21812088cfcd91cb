"""Our CPU kernels against plain arithmetic."""

import gguf
import numpy as np
import pytest

from local_inference._native.kernels import Operation

TYPES = gguf.GGMLQuantizationType
# Where each format's 16-bit floats lie in a block. All its other bytes may be anything.
HALVES = {TYPES.Q4_0: [0], TYPES.Q8_0: [0], TYPES.Q4_K: [0, 2], TYPES.Q5_K: [0, 2], TYPES.Q6_K: [208]}
MEMORY = 64 * 2**20
every_format = pytest.mark.parametrize("kind", HALVES, ids=lambda kind: kind.name)


def tensor(array):
    kind = {"float32": TYPES.F32, "float16": TYPES.F16, "int32": TYPES.I32}[array.dtype.name]
    return kind, array.shape[::-1], array.tobytes()


def random_weights(random, kind, rows, blocks, fill=None):
    size = gguf.GGML_QUANT_SIZES[kind][1]
    data = random.integers(0, 256, (rows, blocks, size), np.uint8)
    if fill is not None:
        data[:] = fill
    for at in HALVES[kind]:
        data[..., at : at + 2] = random.normal(0, 0.1, (rows, blocks, 1)).astype(np.float16).view(np.uint8)
    return data.reshape(rows, -1)


def multiplied(kernel_set, kind, weights, inputs, threads=2):
    matrix = kind, (inputs.shape[-1], len(weights)), weights.tobytes()
    result = Operation(kernel_set, threads, MEMORY).multiply(matrix, tensor(inputs))
    return np.frombuffer(result, np.float32).reshape(*inputs.shape[:-1], len(weights))


def exact_in_8_bits(random, shape):
    """Inputs that quantizing does not change: in each group of 32, whole numbers up to 127 times a power of two."""
    groups = random.integers(-127, 128, (*shape[:-1], shape[-1] // 32, 32))
    groups[..., 5] = random.choice([-127, 127], groups.shape[:-1])
    return (groups * 2.0 ** random.integers(-12, 4, (*groups.shape[:-1], 1))).reshape(shape).astype(np.float32)


def assert_product(result, kind, weights, inputs, tolerance):
    plain = gguf.dequantize(weights, kind).astype(np.float64)
    sizes = np.abs(inputs).astype(np.float64) @ np.abs(plain).T
    assert (np.abs(result - inputs.astype(np.float64) @ plain.T) <= tolerance * sizes + 1e-30).all()


@every_format
def test_products_on_odd_shapes(kernel_set, kind):
    random = np.random.default_rng(0)
    values = gguf.GGML_QUANT_SIZES[kind][0]
    shapes = [(1, 1, (1,)), (15, 3, (2,)), (33, 1, (3,)), (96, 5, (4,)), (300, 2, (13,)), (17, 2, (2, 3, 5))]
    for threads, (rows, blocks, tokens) in zip([1, 2, 3, 4, 3, 2], shapes, strict=True):
        weights = random_weights(random, kind, rows, blocks)
        inputs = exact_in_8_bits(random, (*tokens, blocks * values))
        assert_product(multiplied(kernel_set, kind, weights, inputs, threads), kind, weights, inputs, 1e-5)


@every_format
def test_the_largest_products_do_not_overflow(kernel_set, kind):
    random = np.random.default_rng(1)
    inputs = np.array([127, -127, 0, 2.0**-140, 127 * 2.0**80], np.float32)[:, None] * np.ones(512, np.float32)
    for fill in (0x00, 0xFF, 0x80, 0x7F):
        weights = random_weights(random, kind, 5, 512 // gguf.GGML_QUANT_SIZES[kind][0], fill)
        assert_product(multiplied(kernel_set, kind, weights, inputs), kind, weights, inputs, 1e-4)


@every_format
def test_groups_of_very_different_sizes_each_keep_their_precision(kernel_set, kind):
    random = np.random.default_rng(4)
    weights = random_weights(random, kind, 16, 256 // gguf.GGML_QUANT_SIZES[kind][0])
    inputs = random.normal(0, 1, (8, 8, 32)) * 10 ** random.uniform(-6, 6, (8, 8, 1))
    result = multiplied(kernel_set, kind, weights, inputs.reshape(8, 256).astype(np.float32))
    plain = gguf.dequantize(weights, kind).astype(np.float64)
    # A step is less than twice that of the group's own best scale, and rounding is off by half a step.
    steps = np.repeat(np.abs(inputs).max(-1), 32, axis=-1) / 127
    assert (np.abs(result - inputs.reshape(8, 256) @ plain.T) <= steps @ np.abs(plain).T).all()


@every_format
def test_an_input_that_is_not_finite_spoils_its_own_token_alone(kernel_set, kind):
    random = np.random.default_rng(5)
    weights = random_weights(random, kind, 5, 256 // gguf.GGML_QUANT_SIZES[kind][0])
    inputs = np.ones((4, 256), np.float32)
    inputs[[0, 1, 2], [3, 130, 255]] = np.nan, np.inf, -np.inf
    assert np.isfinite(multiplied(kernel_set, kind, weights, inputs)).sum(1).tolist() == [0, 0, 0, 5]


@every_format
def test_a_token_has_the_same_product_in_any_batch(kernel_set, kind):
    random = np.random.default_rng(2)
    weights = random_weights(random, kind, 40, 4096 // gguf.GGML_QUANT_SIZES[kind][0])
    # Enough to take several rounds through the weights.
    inputs = random.normal(0, 1, (203, 4096)).astype(np.float32)
    together = multiplied(kernel_set, kind, weights, inputs)
    assert_product(together, kind, weights, inputs, 2e-3)
    for start, end in [(0, 1), (7, 9), (100, 103), (196, 203)]:
        assert (multiplied(kernel_set, kind, weights, inputs[start:end], 1) == together[start:end]).all()


@pytest.mark.parametrize(
    ("slices", "tokens", "heads", "cache_heads", "key_size", "value_size", "cells", "spread"),
    [
        (1, 1, 4, 4, 64, 64, 64, 1),
        (1, 7, 6, 2, 80, 48, 192, 1),
        (3, 2, 2, 1, 16, 16, 128, 60),
        (1, 5, 7, 7, 64, 256, 256, 1),
        (1, 150, 9, 3, 32, 128, 256, 4),
    ],
)
def test_attention(kernel_set, slices, tokens, heads, cache_heads, key_size, value_size, cells, spread):
    random = np.random.default_rng(3)
    queries = random.normal(0, spread, (slices, heads, tokens, key_size)).astype(np.float32)
    keys, values = (random.normal(0, 1, (cache_heads, 300, size)).astype(np.float16) for size in (key_size, value_size))
    rows = np.stack([random.permutation(300)[:cells] for _ in range(slices)]).astype(np.int32)
    rows[:, -9:] = -1
    hidden = (random.random((slices, 1, tokens, cells)) < 0.3) | (rows < 0)[:, None, None]
    hidden[..., 64:128] = True
    hidden[0, 0, 1:2] = True  # A token that sees nothing.
    mask = np.where(hidden, -np.inf, random.normal(0, 1, hidden.shape)).astype(np.float16)

    def per_query_head(cache):
        return np.repeat(cache[:, rows].swapaxes(0, 1), heads // cache_heads, axis=1).astype(np.float64)

    scores = queries @ per_query_head(keys).swapaxes(2, 3) * 0.2 + mask
    weights = np.exp(scores - np.maximum(scores.max(-1, keepdims=True), -1e30))
    expected = weights / np.maximum(weights.sum(-1, keepdims=True), 1e-30) @ per_query_head(values)
    # Weights are rounded to 12 bits. So is each element of a key, and a score adds up all their errors.
    tolerance = 3 * 2**-12 * (1 + 0.2 * spread * key_size**0.5)
    for threads in (1, 2, 5):
        result = Operation(kernel_set, threads, MEMORY).attend(*map(tensor, (queries, keys, values, mask, rows)), 0.2)
        found = np.frombuffer(result, np.float32).reshape(slices, tokens, heads, value_size).swapaxes(1, 2)
        assert np.abs(found - expected).max() < tolerance


def attended(kernel_set, query, keys, values, seen):
    """One query's attention to the first `seen` cells."""
    mask = np.where(np.arange(len(keys)) < seen, 0, -np.inf).astype(np.float16)
    arrays = query.astype(np.float32), keys.astype(np.float16), values.astype(np.float16), mask
    rows = np.arange(len(keys), dtype=np.int32)
    return np.frombuffer(Operation(kernel_set, 1, MEMORY).attend(*map(tensor, (*arrays, rows)), 1), np.float32)


@pytest.mark.parametrize("size", [16, 80, 512])
@pytest.mark.parametrize("element", [65504, -65504, 2.0**-24, 0])
def test_attention_to_extreme_cells_does_not_overflow(kernel_set, size, element):
    keys = np.full((128, size), element)
    keys[64:] *= -1
    # The first 64 cells score 20 more than the others, and their values are the opposite.
    scale = 10 / element if element else 0
    for query in (np.full(size, scale / size), np.eye(size)[3] * scale):
        assert np.allclose(attended(kernel_set, query, keys, keys, 128), element, rtol=1e-4, atol=0)


def test_many_faint_cells_count_beside_a_strong_one(kernel_set):
    keys = np.zeros((4096, 16))
    keys[0, 0] = 11
    values = np.ones((4096, 16))
    values[0] = 0
    expected = 4095 / (4095 + np.exp(11))
    assert np.allclose(attended(kernel_set, np.eye(16)[0], keys, values, 4096), expected, rtol=1e-3)


def test_a_masked_cell_changes_no_bit_of_attention(kernel_set):
    random = np.random.default_rng(6)
    query = random.normal(0, 0.2, 48)
    keys, values = random.normal(0, 1, (2, 128, 48))
    expected = attended(kernel_set, query, keys, values, 71)
    keys[71:] = values[71:] = 60000
    assert (attended(kernel_set, query, keys, values, 71) == expected).all()


@pytest.mark.parametrize("element", [np.nan, np.inf])
@pytest.mark.parametrize("spoiled", ["query", "keys", "values"])
def test_attention_does_not_hide_what_is_not_finite(kernel_set, spoiled, element):
    arrays = {"query": np.ones(32), "keys": np.ones((64, 32)), "values": np.ones((64, 32))}
    arrays[spoiled].flat[21] = element
    assert not np.isfinite(attended(kernel_set, **arrays, seen=64)[21])


@pytest.mark.parametrize(("sequences", "channels", "tokens", "width"), [(1, 16, 16, 4), (3, 80, 37, 3)])
def test_convolution(kernel_set, sequences, channels, tokens, width):
    random = np.random.default_rng(7)
    inputs = random.normal(0, 1, (sequences, channels, tokens + width - 1)).astype(np.float32)
    weights = random.normal(0, 1, (channels, width)).astype(np.float32)
    expected = np.einsum("sctw,cw->stc", np.lib.stride_tricks.sliding_window_view(inputs, width, 2), weights)
    result = Operation(kernel_set, 3, MEMORY).convolve(tensor(inputs), tensor(weights))
    assert np.allclose(np.frombuffer(result, np.float32), expected.ravel(), atol=1e-5)


@pytest.mark.parametrize(
    ("sequences", "tokens", "heads", "key_heads", "size", "snapshots"),
    [(1, 1, 1, 1, 16, 1), (2, 3, 4, 2, 48, 8), (3, 37, 3, 3, 128, 4)],
)
def test_delta_rule(kernel_set, sequences, tokens, heads, key_heads, size, snapshots):
    random = np.random.default_rng(8)
    queries, keys = random.normal(0, size**-0.5, (2, sequences, tokens, key_heads, size)).astype(np.float32)
    values = random.normal(0, 1, (sequences, tokens, heads, size)).astype(np.float32)
    gates = random.uniform(-0.2, 0, (sequences, tokens, heads, 1)).astype(np.float32)
    rates = random.uniform(0, 1, gates.shape).astype(np.float32)
    state = random.normal(0, 1, (sequences, heads, size, size)).astype(np.float32)
    operation = Operation(kernel_set, 2, MEMORY)
    result = operation.apply_delta_rule(*map(tensor, (queries, keys, values, gates, rates, state)), snapshots)
    outputs, states = np.split(np.frombuffer(result, np.float32), [values.size])
    outputs = outputs.reshape(values.shape)
    states = states.reshape(snapshots, *state.shape)

    shared = np.arange(heads) % key_heads
    for token in range(tokens):
        key = keys[:, token, shared]
        state = state * np.exp(gates[:, token, ..., None], dtype=np.float64)
        change = rates[:, token] * (values[:, token] - np.einsum("shvk,shk->shv", state, key))
        state += change[..., None] * key[..., None, :]
        expected = np.einsum("shvk,shk->shv", state, queries[:, token, shared]) / size**0.5
        assert np.allclose(outputs[:, token], expected, atol=1e-5)
        if tokens - token <= snapshots:
            assert np.allclose(states[tokens - 1 - token], state, atol=1e-5)
