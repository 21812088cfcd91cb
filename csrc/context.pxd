from libcpp.atomic cimport atomic
from libcpp.vector cimport vector

from llama cimport llama_adapter_lora, llama_batch_ext, llama_context
from takeover cimport Takeover

from local_inference._native.model cimport Model


cdef class Context:
    cdef llama_context* pointer
    cdef llama_batch_ext* batch
    cdef vector[llama_adapter_lora*] adapters
    cdef atomic[int] aborting
    cdef Model model
    cdef Takeover* takeover
    cdef int most_threads
    cdef readonly int batch_tokens, micro_batch_tokens, snapshots
    cdef readonly unsigned long long epoch, evaluated_tokens
    cdef llama_context* opened(self) except NULL
    cdef int run_batch(self, int size) except -1
    cdef const float* row(self, int index) except NULL
    cdef void release(self) noexcept
