"""Our own CPU kernels: which of them this machine can run, and one operation at a time, to check them by."""

from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memcpy
from libcpp.memory cimport unique_ptr
from llama cimport *
from takeover cimport KernelSet, PackedWeights, Takeover, kernel_set_named

from local_inference._native.backend import start
from local_inference.core.errors import InvalidArgumentError

cdef extern from "ggml.h" nogil:
    ggml_tensor* ggml_ssm_conv(ggml_context*, ggml_tensor*, ggml_tensor*)
    ggml_tensor* ggml_gated_delta_net(
        ggml_context*, ggml_tensor*, ggml_tensor*, ggml_tensor*, ggml_tensor*, ggml_tensor*, ggml_tensor*, int64_t
    )

KERNEL_SETS = ("avx512-vnni", "avx-vnni", "avx2")


def usable_sets():
    """The names of the kernel sets that can run here, the fastest first."""
    cdef size_t index
    start()
    for index in range(ggml_backend_dev_count()):
        # A library such as BLAS is given products of its own, and cannot run ours in their place.
        if ggml_backend_dev_type(ggml_backend_dev_get(index)) == GGML_BACKEND_DEVICE_TYPE_ACCEL:
            return []
    return [name for name in KERNEL_SETS if kernel_set_named(name.encode()) != NULL]


cdef class Operation:
    """A graph of one operation, run on one kernel set. Tensors are (ggml type, shape, bytes), innermost size first."""

    cdef ggml_context* context
    cdef unique_ptr[PackedWeights] weights
    cdef unique_ptr[Takeover] takeover
    cdef int threads

    def __cinit__(self, str kernel_set not None, int threads, size_t memory_bytes):
        if kernel_set not in usable_sets():
            raise InvalidArgumentError(f"The kernel set {kernel_set!r} cannot run here.")
        self.threads = threads
        self.context = ggml_init(ggml_init_params(memory_bytes, NULL, False))
        self.weights.reset(new PackedWeights(kernel_set_named(kernel_set.encode())[0], memory_bytes))
        self.takeover.reset(new Takeover(self.weights.get()[0], threads))

    def __dealloc__(self):
        ggml_free(self.context)

    def multiply(self, weights, inputs):
        cdef ggml_tensor* matrix = self.tensor(weights)
        cdef ggml_tensor* node = ggml_mul_mat(self.context, matrix, self.tensor(inputs))
        return self.run(node, self.takeover.get().take_matmul(node, self.weights.get().pack(matrix, self.threads)))

    def attend(self, queries, keys, values, mask, rows, float scale):
        cdef ggml_tensor* node = ggml_flash_attn_ext_rows(
            self.context, self.tensor(queries), self.tensor(keys), self.tensor(values), self.tensor(mask),
            self.tensor(rows), scale, 0, 0,
        )
        return self.run(node, self.takeover.get().take_attention(node))

    def convolve(self, inputs, weights):
        cdef ggml_tensor* node = ggml_ssm_conv(self.context, self.tensor(inputs), self.tensor(weights))
        return self.run(node, self.takeover.get().take_convolution(node))

    def apply_delta_rule(self, queries, keys, values, gates, rates, state, int snapshots):
        cdef ggml_tensor* node = ggml_gated_delta_net(
            self.context, self.tensor(queries), self.tensor(keys), self.tensor(values), self.tensor(gates),
            self.tensor(rates), self.tensor(state), snapshots,
        )
        return self.run(node, self.takeover.get().take_delta_rule(node))

    cdef ggml_tensor* tensor(self, description) except NULL:
        cdef bytes data
        kind, shape, data = description
        sizes = (*shape, 1, 1, 1)
        cdef ggml_tensor* tensor = ggml_new_tensor_4d(
            self.context, <ggml_type><int>kind, sizes[0], sizes[1], sizes[2], sizes[3]
        )
        if ggml_nbytes(tensor) != len(data):
            raise InvalidArgumentError(f"A tensor of {ggml_nbytes(tensor)} bytes was given {len(data)}.")
        memcpy(ggml_get_data(tensor), <const char*>data, len(data))
        return tensor

    cdef bytes run(self, ggml_tensor* node, bint taken):
        """The result's bytes, or None if our kernels do not take the operation."""
        if not taken:
            return None
        cdef ggml_backend_t backend = ggml_backend_init_by_name("CPU", NULL)
        cdef ggml_cgraph* graph = ggml_new_graph(self.context)
        (<ggml_backend_set_n_threads_t>ggml_backend_reg_get_proc_address(
            ggml_backend_reg_by_name("CPU"), "ggml_backend_set_n_threads"
        ))(backend, self.threads)
        ggml_build_forward_expand(graph, node)
        ggml_backend_graph_compute(backend, graph)
        ggml_backend_free(backend)
        return (<const char*>ggml_get_data(node))[:ggml_nbytes(node)]
