"""A llama.cpp context: forward passes, and the memory and state of its sequences.

One thread at a time may use it. Only `set_abort` may come from another.
"""

import os

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdint cimport int32_t, uint8_t, uint32_t
from libc.string cimport memcpy
from libcpp cimport bool as cbool

from llama cimport *

from local_inference._native.backend import failure, flush_log
from local_inference.core.errors import EngineClosedError, GenerationError, ModelLoadError, StateError

cpdef enum:
    EVALUATED = 0
    NO_ROOM = 1
    ABORTED = 2


cdef cbool should_abort(void* flag) noexcept nogil:
    return (<atomic[int]*>flag).load() != 0


cdef ggml_type cache_type(str name) except *:
    cdef int kind
    for kind in range(GGML_TYPE_COUNT):
        if ggml_type_name(<ggml_type>kind) != NULL and ggml_type_name(<ggml_type>kind).decode() == name:
            return <ggml_type>kind
    raise ModelLoadError(f"llama.cpp has no type named {name!r}.")


# The collector must not take the model away before the context is freed.
@cython.no_gc_clear
cdef class Context:
    def __cinit__(
        self, Model model not None, *, tokens, batch_tokens, micro_batch_tokens, sequences, outputs, snapshots,
        threads, key_type, value_type, flash_attention, embeddings, adapters,
    ):
        cdef llama_context_params params = llama_context_default_params()
        cdef llama_adapter_lora* adapter
        cdef vector[float] scales
        self.model = model
        params.n_ctx, params.n_batch, params.n_ubatch = tokens, batch_tokens, micro_batch_tokens
        params.n_seq_max, params.n_outputs_max, params.n_rs_seq = sequences, outputs, snapshots
        params.n_threads = params.n_threads_batch = threads
        params.type_k, params.type_v = cache_type(key_type), cache_type(value_type)
        if flash_attention is not None:
            params.flash_attn_type = LLAMA_FLASH_ATTN_TYPE_ENABLED if flash_attention else LLAMA_FLASH_ATTN_TYPE_DISABLED
        params.embeddings = embeddings
        params.no_perf = True
        params.swa_full = False
        # Slots share one cache. With one slot there is nothing to share, and on CUDA it costs a fifth of a token.
        params.kv_unified = sequences > 1
        self.most_threads = threads
        if model.packed != NULL:
            self.takeover = new Takeover(model.packed[0], threads)
            params.cb_eval = Takeover.on_node
            params.cb_eval_user_data = self.takeover
        params.abort_callback, params.abort_callback_data = should_abort, &self.aborting
        with nogil:
            self.pointer = llama_init_from_model(model.pointer, params)
        if self.pointer == NULL:
            raise failure(ModelLoadError, f"llama.cpp could not make a context of {tokens} tokens")
        for path, scale in adapters:
            adapter = llama_adapter_lora_init(model.pointer, os.fsencode(path))
            if adapter == NULL:
                raise failure(ModelLoadError, f"llama.cpp could not load the adapter {path}")
            self.adapters.push_back(adapter)
            scales.push_back(scale)
            if llama_adapter_get_alora_n_invocation_tokens(adapter):
                raise ModelLoadError(f"{path} is an activated LoRA. Adapters here apply to every token.")
        if adapters and llama_set_adapters_lora(self.pointer, self.adapters.data(), scales.size(), scales.data()):
            raise failure(ModelLoadError, "llama.cpp could not apply the adapters")
        self.batch = llama_batch_ext_init(self.pointer)
        self.batch_tokens, self.micro_batch_tokens = llama_n_batch(self.pointer), llama_n_ubatch(self.pointer)
        self.snapshots = llama_n_rs_seq(self.pointer)
        flush_log()

    def __dealloc__(self):
        self.release()

    cdef void release(self) noexcept:
        if self.batch != NULL:
            llama_batch_ext_free(self.batch)
        llama_free(self.pointer)
        for adapter in self.adapters:
            llama_adapter_lora_free(adapter)
        self.adapters.clear()
        del self.takeover
        self.takeover = NULL
        self.batch = NULL
        self.pointer = NULL

    def close(self):
        self.release()
        self.model = None
        flush_log()

    cdef llama_context* opened(self) except NULL:
        if self.pointer == NULL:
            raise EngineClosedError("The engine is closed.")
        return self.pointer

    @property
    def operations_taken(self):
        """How many matrix products and attentions have been given to our kernels."""
        self.opened()
        if self.takeover == NULL:
            return 0, 0
        return self.takeover.matmuls_taken, self.takeover.attentions_taken

    def set_threads(self, int threads):
        """Use this many threads from the next pass on, up to those that the context was made with."""
        threads = max(1, min(threads, self.most_threads))
        llama_set_n_threads(self.opened(), threads, threads)

    def set_abort(self, bint aborting):
        """While set, a pass on the CPU stops at its next operation."""
        self.aborting.store(aborting)

    def process(self, runs):
        """Evaluate runs of (sequence, first position, tokens, offsets that need an output) as one batch."""
        cdef int32_t sequence, position, row = -1, first_row
        self.opened()
        llama_batch_ext_clear(self.batch)
        for sequence, position, tokens, outputs in runs:
            first_row = row + 1
            for token in tokens:
                row = llama_batch_ext_add_token(self.batch, sequence, token)
                if row < 0:
                    raise failure(GenerationError, f"Token {token} does not go into the batch (code {row})")
                llama_batch_ext_set_pos(self.batch, row, &position)
                position += 1
            for offset in outputs:
                llama_batch_ext_set_output_logits(self.batch, first_row + offset, True)
        return self.run_batch(row + 1)

    def process_embeddings(self, int sequence, bytes embeddings not None, vector[int32_t] positions, *, bint causal):
        """Evaluate float32 embeddings, each with four `positions`, in as many batches as they need."""
        cdef llama_context* context = self.opened()
        cdef size_t width = llama_model_n_embd_inp(self.model.pointer)
        cdef size_t count = positions.size() // 4
        cdef const float* rows = <const float*><const char*>embeddings
        cdef size_t index
        cdef int32_t row, status = EVALUATED
        if <size_t>len(embeddings) != count * width * sizeof(float):
            raise GenerationError(f"{count} embeddings of {width} numbers were given {len(embeddings)} bytes.")
        if not causal and count > <size_t>self.micro_batch_tokens:
            raise GenerationError(f"{count} embeddings that see each other do not fit in one micro-batch.")
        llama_set_causal_attn(context, causal)
        llama_batch_ext_clear(self.batch)
        try:
            for index in range(count):
                row = llama_batch_ext_add_embd(self.batch, sequence, llama_embd(rows + index * width, 1, width))
                if row < 0:
                    raise failure(GenerationError, f"An embedding does not go into the batch (code {row})")
                llama_batch_ext_set_pos(self.batch, row, &positions[4 * index])
                if row + 1 == self.batch_tokens or index + 1 == count:
                    status = self.run_batch(row + 1)
                    if status != EVALUATED:
                        break
                    llama_batch_ext_clear(self.batch)
        finally:
            llama_set_causal_attn(context, True)
        return status

    cdef int run_batch(self, int size) except -1:
        cdef llama_context* context = self.opened()
        cdef llama_process_type kind = LLAMA_PROCESS_TYPE_DECODE
        cdef int32_t status
        if llama_get_memory(context) == NULL:
            kind = LLAMA_PROCESS_TYPE_ENCODE
        self.epoch += 1
        with nogil:
            status = llama_process(context, kind, self.batch)
            llama_synchronize(context)
        if status < 0:
            raise failure(GenerationError, f"llama.cpp failed to evaluate a batch (code {status})")
        if status == EVALUATED:
            self.evaluated_tokens += size
        # llama.cpp reports an abort as an error, which it is not to us.
        flush_log(expected=status != EVALUATED)
        return status

    cdef const float* row(self, int index) except NULL:
        cdef const float* logits = llama_get_logits_ith(self.opened(), index)
        if logits == NULL:
            raise failure(GenerationError, f"The last batch has no logits at {index}")
        return logits

    def logits(self, int index):
        """The float32 logits of a token of the last batch."""
        cdef const char* data = <const char*>self.row(index)
        return bytearray(data[:self.model.vocab_size * sizeof(float)])

    def embedding(self, int sequence):
        """The pooled float32 vector of a sequence of the last batch."""
        cdef const float* data = llama_get_embeddings_seq(self.opened(), sequence)
        if data == NULL:
            raise failure(GenerationError, "The model gave no pooled embedding")
        return (<const char*>data)[:llama_model_n_embd_out(self.model.pointer) * sizeof(float)]

    def truncate(self, int sequence, int length):
        """Drop a sequence's tokens from `length` on; -1 means every sequence. False if its memory cannot go back."""
        self.epoch += 1
        return llama_memory_seq_rm(llama_get_memory(self.opened()), sequence, length, -1)

    def share(self, int source, int target, int length):
        """Give the empty `target` the first `length` tokens of `source`, with no copy."""
        self.epoch += 1
        llama_memory_seq_cp(llama_get_memory(self.opened()), source, target, 0, length)

    def first_position(self, int sequence):
        """The oldest position that a sliding window still holds."""
        return llama_memory_seq_pos_min(llama_get_memory(self.opened()), sequence)

    def get_state(self, int sequence, *, bint partial=False, bytes header=b""):
        """`header`, then a sequence's state. A partial state holds only what `truncate` cannot bring back."""
        cdef llama_context* context = self.opened()
        cdef uint32_t flags = LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY if partial else 0
        cdef size_t offset = len(header), size = llama_state_seq_get_size_ext(context, sequence, flags), written
        cdef bytes state = PyBytes_FromStringAndSize(NULL, offset + size)
        cdef uint8_t* data = <uint8_t*>PyBytes_AS_STRING(state)
        memcpy(data, <const char*>header, offset)
        with nogil:
            written = llama_state_seq_get_data_ext(context, data + offset, size, sequence, flags)
        if written != size or size == 0:
            raise failure(StateError, "llama.cpp could not copy the state")
        return state

    def set_state(self, int sequence, const uint8_t[::1] state not None, *, bint partial=False):
        cdef llama_context* context = self.opened()
        cdef uint32_t flags = LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY if partial else 0
        cdef size_t read = 0
        self.epoch += 1
        if state.shape[0]:
            with nogil:
                read = llama_state_seq_set_data_ext(context, &state[0], state.shape[0], sequence, flags)
        if read == 0:
            raise failure(StateError, "llama.cpp could not restore the state")
