# The parts of csrc/kernels that Cython uses.
from libcpp cimport bool as cbool
from llama cimport ggml_tensor


cdef extern from "kernels/takeover.h" namespace "kernels" nogil:
    cppclass KernelSet
    cppclass PackedMatrix

    const KernelSet* kernel_set_named(const char*)

    cppclass PackedWeights:
        PackedWeights(const KernelSet&, size_t model_bytes) except +
        const PackedMatrix* pack(const ggml_tensor*, int threads) except +

    cppclass Takeover:
        Takeover(PackedWeights&, int threads) except +
        @staticmethod
        cbool on_node(ggml_tensor*, cbool, void*) noexcept
        cbool take_matmul(ggml_tensor*, const PackedMatrix*) except +
        cbool take_attention(ggml_tensor*) except +
        cbool take_convolution(ggml_tensor*) except +
        cbool take_delta_rule(ggml_tensor*) except +
        size_t matmuls_taken, attentions_taken
