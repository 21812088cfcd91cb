"""A model's image encoder, through mtmd. A Projector is freed with its last reference, so it is never used closed.

Any thread may call `split`. One at a time may encode.
"""

import os

cimport cython
from libc.stdint cimport int32_t
from libcpp.vector cimport vector

from llama cimport *
from mtmd cimport *
from takeover cimport kernel_set_named

from local_inference._native.model cimport Model

from local_inference._native.backend import failure, flush_log, log_callback_address
from local_inference.core.errors import GenerationError, ImageError, InvalidArgumentError, ModelLoadError

cdef extern from *:
    """
    #include <cstdint>
    #include <cstdio>
    #include <stdexcept>

    static void log_to(uintptr_t callback) { mtmd_log_set((ggml_log_callback) callback, nullptr); }

    // mtmd checks a projector's shapes only by ggml's assertions, as it builds a graph, and those end the process.
    // It does catch exceptions, so an assertion that fails inside one of its calls is thrown as one.
    static thread_local bool throws_assertions = false;

    static void on_failed_assertion(const char * message) {
        if (throws_assertions) {
            throws_assertions = false;
            throw std::runtime_error(message);
        }
        fprintf(stderr, "%s\\n", message);
    }

    static void watch_assertions() { ggml_set_abort_callback(on_failed_assertion); }
    """
    bint throws_assertions
    void log_to(size_t)
    void watch_assertions()


# The collector must not take the model away before the projector is freed.
@cython.no_gc_clear
cdef class Projector:
    cdef mtmd_context* pointer
    cdef EncoderHook* hook
    cdef Model model

    def __cinit__(self, Model model not None, path, *, int threads, bint on_gpu, str kernel_set, size_t file_bytes):
        global throws_assertions
        cdef bytes encoded = os.fsencode(path)
        cdef const char* name = encoded
        cdef mtmd_context_params params = mtmd_context_params_default()
        self.model = model
        self.hook = new EncoderHook(kernel_set_named(kernel_set.encode()), file_bytes, threads)
        params.use_gpu = on_gpu
        params.n_threads = threads
        params.print_timings = False
        params.warmup = False  # It would reserve memory for the largest image that there could be.
        if not on_gpu:
            params.cb_eval = EncoderHook.on_node
            params.cb_eval_user_data = self.hook
        throws_assertions = True
        try:
            with nogil:
                self.pointer = mtmd_init_from_file(name, model.pointer, params)
        finally:
            throws_assertions = False
        if self.pointer == NULL:
            raise failure(ModelLoadError, f"llama.cpp could not load {path} as this model's projector")
        flush_log()
        if not mtmd_support_vision(self.pointer):
            raise ModelLoadError(f"The projector {path} has no image encoder.")

    def __dealloc__(self):
        if self.pointer != NULL:
            mtmd_free(self.pointer)
        del self.hook

    @property
    def operations_taken(self):
        """How many matrix products and attentions have been given to our kernels."""
        return self.hook.matmuls_taken, self.hook.attentions_taken

    def set_abort(self, bint aborting):
        """While set, an encoder on the CPU stops at its next matrix product."""
        self.hook.set_abort(aborting)

    def split(self, unsigned width, unsigned height, bytes pixels=None):
        """The chunks that an RGB image becomes in a prompt. Without `pixels` that is quick, and none can be encoded."""
        global throws_assertions
        cdef const unsigned char* data = NULL
        cdef mtmd_input_part part
        cdef const mtmd_input_part* parts = &part
        cdef int32_t status
        cdef Chunks chunks = Chunks(self)
        if pixels is not None:
            if len(pixels) != 3 * <size_t>width * height:
                raise InvalidArgumentError(f"An image of {width} by {height} pixels was given {len(pixels)} bytes.")
            data = pixels
        cdef mtmd_bitmap* bitmap = mtmd_bitmap_init(width, height, data)
        part.text = NULL
        part.bitmap = bitmap
        throws_assertions = True
        try:
            with nogil:
                status = mtmd_tokenize_from_parts(self.pointer, chunks.pointer, &parts, 1, False)
        finally:
            throws_assertions = False
            mtmd_bitmap_free(bitmap)
        if status != 0:
            raise failure(ImageError, f"The projector cannot take an image of {width} by {height} pixels")
        flush_log()
        return chunks


@cython.no_gc_clear
cdef class Chunks:
    """One image as its model reads it: runs of ordinary tokens, around runs of embeddings that the encoder makes."""

    cdef mtmd_input_chunks* pointer
    cdef Projector projector

    def __cinit__(self, Projector projector not None):
        self.projector = projector
        self.pointer = mtmd_input_chunks_init()

    def __dealloc__(self):
        mtmd_input_chunks_free(self.pointer)

    def describe(self):
        """For each chunk, a list of its tokens, or else (embeddings, positions taken, whether attention is causal)."""
        cdef const mtmd_input_chunk* chunk
        cdef const llama_token* tokens
        cdef size_t index, count = 0
        described = []
        for index in range(mtmd_input_chunks_size(self.pointer)):
            chunk = mtmd_input_chunks_get(self.pointer, index)
            if mtmd_input_chunk_get_type(chunk) == MTMD_INPUT_CHUNK_TYPE_TEXT:
                tokens = mtmd_input_chunk_get_tokens_text(chunk, &count)
                described.append([tokens[at] for at in range(count)])
            else:
                is_causal = not mtmd_decode_use_non_causal(self.projector.pointer, chunk)
                described.append((mtmd_input_chunk_get_n_tokens(chunk), mtmd_input_chunk_get_n_pos(chunk), is_causal))
        return described

    def positions(self, size_t index, int first):
        """Four numbers for each embedding of a chunk that starts at position `first`. M-RoPE reads all four."""
        cdef const mtmd_input_chunk* chunk = self.image_chunk(index)
        cdef mtmd_decoder_pos place
        cdef size_t row
        positions = []
        for row in range(mtmd_input_chunk_get_n_tokens(chunk)):
            if mtmd_decode_use_mrope(self.projector.pointer):
                place = mtmd_image_tokens_get_decoder_pos(mtmd_input_chunk_get_tokens_image(chunk), first, row)
                positions += [place.t, place.y, place.x, place.z]
            else:
                positions += [first + row, 0, 0, 0]
        return positions

    def encode(self, size_t index):
        """A chunk's float32 embeddings, or None if the encoder was stopped."""
        global throws_assertions
        cdef const mtmd_input_chunk* chunk = self.image_chunk(index)
        cdef mtmd_context* context = self.projector.pointer
        cdef size_t row_bytes = llama_model_n_embd_inp(self.projector.model.pointer) * sizeof(float)
        cdef int32_t status
        throws_assertions = True
        try:
            with nogil:
                status = mtmd_encode_chunk(context, chunk)
        finally:
            throws_assertions = False
        if self.projector.hook.take_stopped():
            flush_log(expected=True)
            return None
        if status != 0:
            raise failure(GenerationError, "The projector could not encode an image, and may be damaged")
        flush_log()
        return (<const char*>mtmd_get_output_embd(context))[:mtmd_input_chunk_get_n_tokens(chunk) * row_bytes]

    cdef const mtmd_input_chunk* image_chunk(self, size_t index) except NULL:
        cdef const mtmd_input_chunk* chunk = mtmd_input_chunks_get(self.pointer, index)
        if chunk == NULL or mtmd_input_chunk_get_type(chunk) == MTMD_INPUT_CHUNK_TYPE_TEXT:
            raise IndexError(f"Chunk {index} holds no embeddings.")
        return chunk


log_to(log_callback_address())
watch_assertions()
