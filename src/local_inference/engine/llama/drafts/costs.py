"""What a batch costs. The figures are fixed, since sizing drafts from live timings would make replies vary.

benchmarks/batch_costs.py measures them. They lie between those of the CPUs that were tried, and follow one GPU.
"""

from dataclasses import dataclass

# general.file_type of Q4_0, Q4_K_S, Q4_K_M and IQ4_NL, which llama.cpp repacks for kernels that take four rows.
_REPACKED_FILE_TYPES = {"2", "14", "15", "25"}
# On our kernels, one token's work on a weight takes as long as fetching this many bits of it.
_TOKEN_BITS = {"avx512-vnni": 0.56, "avx-vnni": 0.95, "avx2": 1.15}
_WHILE_WAITING = 0.02
# llama.cpp builds its graph anew for a batch of another size, and again on the way back.
_CHANGE_OF_SIZE = 0.04
_BESIDE_PRODUCTS = 0.3


@dataclass(frozen=True)
class BatchCosts:
    """Costs as shares of a one-token pass.

    Tokens go through in groups of `group`, at `per_token` each; any left over cost `per_leftover` each.
    """

    per_token: float
    per_leftover: float
    per_output: float
    group: int = 1

    def padding(self, tokens: int) -> int:
        """How many more tokens would make a batch cheaper."""
        leftover = tokens % self.group
        return self.group - leftover if self.group * self.per_token < leftover * self.per_leftover else 0

    def of(self, tokens: int) -> float:
        """A pass over `tokens`, padded where that helps, with one row of logits."""
        groups, leftover = divmod(tokens + self.padding(tokens), self.group)
        alone = self.per_leftover if self.group > 1 else self.per_token
        return 1 - alone + groups * self.group * self.per_token + leftover * self.per_leftover


class OverlappedCosts(BatchCosts):
    """Our kernels compute while the weights arrive from memory, so the first few tokens of a batch are nearly free."""

    def of(self, tokens: int) -> float:
        if tokens <= 1:
            return 1
        return _CHANGE_OF_SIZE + max(1 + _WHILE_WAITING * (tokens - 1), _BESIDE_PRODUCTS + self.per_token * tokens)


class VulkanCosts(BatchCosts):
    """A GPU repeats a one-token pass cheaply, and sets up its graph anew on the way to any other size and back."""

    def of(self, tokens: int) -> float:
        if tokens <= 1:
            return 1
        # Vulkan's matrix-vector kernels take up to 8 tokens. Those for more have a high price that then hardly grows.
        return 2.5 + (0.25 * (tokens - 1) if tokens <= 8 else 6 + 0.03 * tokens)


class CudaCosts(BatchCosts):
    """On an H100, passes of 2, 8, 16 and 64 tokens cost 2.4, 2.7, 3.35 and 4.2, with the change of size."""

    def of(self, tokens: int) -> float:
        if tokens <= 1:
            return 1
        return 2.3 + 0.05 * tokens if tokens <= 8 else 3.07 + 0.018 * tokens


def costs_for(*, device: str, kernels: str, file_type: str, output_share: float, bits_per_weight: float) -> BatchCosts:
    """`output_share` is the part of the model's weights that turns a hidden state into logits."""
    if device.startswith("CUDA"):
        return CudaCosts(per_token=0.04, per_leftover=0.0, per_output=0.02)
    if device != "CPU":
        return VulkanCosts(per_token=0.15, per_leftover=0.0, per_output=0.02)
    rest = 1 - output_share
    if kernels in _TOKEN_BITS:
        per_token = _TOKEN_BITS[kernels] / bits_per_weight
        return OverlappedCosts(per_token=per_token * rest, per_leftover=0.0, per_output=per_token * output_share)
    if file_type in _REPACKED_FILE_TYPES:
        return BatchCosts(per_token=0.28 * rest, per_leftover=0.6 * rest, per_output=output_share, group=4)
    return BatchCosts(per_token=0.4 * rest, per_leftover=0.0, per_output=output_share / 2)
