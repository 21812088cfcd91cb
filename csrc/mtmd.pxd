# The parts of mtmd.h that the package uses, and of encoder_hook.h.

from libc.stdint cimport int32_t, uint32_t
from libcpp cimport bool as cbool
from llama cimport ggml_tensor, llama_model, llama_token
from takeover cimport KernelSet

cdef extern from "mtmd.h" nogil:
    struct mtmd_context
    struct mtmd_bitmap
    struct mtmd_image_tokens
    struct mtmd_input_chunk
    struct mtmd_input_chunks
    struct mtmd_input_text
    enum:
        MTMD_INPUT_CHUNK_TYPE_TEXT
    struct mtmd_input_part:
        const mtmd_input_text* text
        const mtmd_bitmap* bitmap
    struct mtmd_decoder_pos:
        uint32_t t, x, y, z
    struct mtmd_context_params:
        cbool use_gpu, print_timings, warmup
        int n_threads
        cbool (*cb_eval)(ggml_tensor*, cbool, void*) noexcept nogil
        void* cb_eval_user_data

    mtmd_context_params mtmd_context_params_default()
    mtmd_context* mtmd_init_from_file(const char*, const llama_model*, mtmd_context_params) except +
    void mtmd_free(mtmd_context*)
    cbool mtmd_support_vision(const mtmd_context*)
    cbool mtmd_decode_use_mrope(const mtmd_context*)
    cbool mtmd_decode_use_non_causal(const mtmd_context*, const mtmd_input_chunk*) except +
    mtmd_bitmap* mtmd_bitmap_init(uint32_t, uint32_t, const unsigned char*) except +
    void mtmd_bitmap_free(mtmd_bitmap*)
    mtmd_input_chunks* mtmd_input_chunks_init() except +
    void mtmd_input_chunks_free(mtmd_input_chunks*)
    size_t mtmd_input_chunks_size(const mtmd_input_chunks*)
    const mtmd_input_chunk* mtmd_input_chunks_get(const mtmd_input_chunks*, size_t)
    int32_t mtmd_tokenize_from_parts(
        const mtmd_context*, mtmd_input_chunks*, const mtmd_input_part**, size_t, cbool
    ) except +
    int mtmd_input_chunk_get_type(const mtmd_input_chunk*)
    const llama_token* mtmd_input_chunk_get_tokens_text(const mtmd_input_chunk*, size_t*)
    const mtmd_image_tokens* mtmd_input_chunk_get_tokens_image(const mtmd_input_chunk*)
    size_t mtmd_input_chunk_get_n_tokens(const mtmd_input_chunk*)
    int32_t mtmd_input_chunk_get_n_pos(const mtmd_input_chunk*)
    mtmd_decoder_pos mtmd_image_tokens_get_decoder_pos(const mtmd_image_tokens*, int32_t, size_t) except +
    int32_t mtmd_encode_chunk(mtmd_context*, const mtmd_input_chunk*) except +
    float* mtmd_get_output_embd(mtmd_context*) except +

cdef extern from "encoder_hook.h" nogil:
    cppclass EncoderHook:
        EncoderHook(const KernelSet*, size_t projector_bytes, int threads) except +
        @staticmethod
        cbool on_node(ggml_tensor*, cbool, void*) noexcept
        void set_abort(cbool)
        cbool take_stopped()
        size_t matmuls_taken, attentions_taken
