# The parts of llama.h, ggml-backend.h and gguf.h that the package uses.
# `except +` marks the calls that can let a C++ exception out.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libcpp cimport bool as cbool

cdef extern from "ggml-backend.h" nogil:
    enum ggml_type:
        GGML_TYPE_COUNT
    enum ggml_log_level:
        GGML_LOG_LEVEL_WARN
        GGML_LOG_LEVEL_ERROR
    enum:
        GGML_BACKEND_DEVICE_TYPE_GPU
        GGML_BACKEND_DEVICE_TYPE_IGPU
        GGML_BACKEND_DEVICE_TYPE_ACCEL
    struct ggml_backend_device
    struct ggml_backend_reg
    ctypedef ggml_backend_device* ggml_backend_dev_t
    ctypedef ggml_backend_reg* ggml_backend_reg_t
    struct ggml_context
    struct ggml_tensor
    struct ggml_cgraph
    struct ggml_backend
    ctypedef ggml_backend* ggml_backend_t
    ctypedef void (*ggml_backend_set_n_threads_t)(ggml_backend_t, int) noexcept nogil
    struct ggml_init_params:
        size_t mem_size
        void* mem_buffer
        cbool no_alloc
    struct ggml_backend_feature:
        const char* name
        const char* value
    ctypedef ggml_backend_feature* (*ggml_backend_get_features_t)(ggml_backend_reg_t) noexcept nogil

    const char* ggml_commit()
    const char* ggml_type_name(ggml_type)
    void ggml_backend_load_all_from_path(const char*) except +
    size_t ggml_backend_dev_count()
    ggml_backend_dev_t ggml_backend_dev_get(size_t)
    struct ggml_backend_dev_props:
        const char* name
        const char* description
        const char* device_id
        size_t memory_free
        size_t memory_total
    void ggml_backend_dev_get_props(ggml_backend_dev_t, ggml_backend_dev_props*) except +
    int ggml_backend_dev_type(ggml_backend_dev_t)
    ggml_backend_reg_t ggml_backend_reg_by_name(const char*)
    void* ggml_backend_reg_get_proc_address(ggml_backend_reg_t, const char*)
    ggml_backend_t ggml_backend_init_by_name(const char*, const char*)
    int ggml_backend_graph_compute(ggml_backend_t, ggml_cgraph*)
    void ggml_backend_free(ggml_backend_t)
    ggml_context* ggml_init(ggml_init_params)
    void ggml_free(ggml_context*)
    ggml_tensor* ggml_new_tensor_4d(ggml_context*, ggml_type, int64_t, int64_t, int64_t, int64_t)
    size_t ggml_nbytes(const ggml_tensor*)
    void* ggml_get_data(const ggml_tensor*)
    ggml_tensor* ggml_mul_mat(ggml_context*, ggml_tensor*, ggml_tensor*)
    ggml_tensor* ggml_flash_attn_ext_rows(
        ggml_context*, ggml_tensor*, ggml_tensor*, ggml_tensor*, ggml_tensor*, ggml_tensor*, float, float, float
    )
    ggml_cgraph* ggml_new_graph(ggml_context*)
    void ggml_build_forward_expand(ggml_cgraph*, ggml_tensor*)

cdef extern from "gguf.h" nogil:
    struct gguf_context
    struct gguf_init_params:
        cbool no_alloc
        ggml_context** ctx
    enum gguf_type:
        GGUF_TYPE_UINT32
        GGUF_TYPE_FLOAT32
        GGUF_TYPE_INT32
        GGUF_TYPE_STRING
        GGUF_TYPE_ARRAY

    gguf_context* gguf_init_from_file(const char*, gguf_init_params) except +
    void gguf_free(gguf_context*)
    size_t gguf_get_data_offset(const gguf_context*)
    int64_t gguf_get_n_kv(const gguf_context*)
    const char* gguf_get_key(const gguf_context*, int64_t)
    gguf_type gguf_get_kv_type(const gguf_context*, int64_t)
    uint32_t gguf_get_val_u32(const gguf_context*, int64_t)
    int32_t gguf_get_val_i32(const gguf_context*, int64_t)
    const char* gguf_get_val_str(const gguf_context*, int64_t)
    float gguf_get_val_f32(const gguf_context*, int64_t)
    gguf_type gguf_get_arr_type(const gguf_context*, int64_t)
    const char* gguf_get_arr_str(const gguf_context*, int64_t, size_t)
    const void* gguf_get_arr_data(const gguf_context*, int64_t)
    size_t gguf_get_arr_n(const gguf_context*, int64_t)
    int64_t gguf_get_n_tensors(const gguf_context*)
    size_t gguf_get_tensor_offset(const gguf_context*, int64_t)
    ggml_type gguf_get_tensor_type(const gguf_context*, int64_t)
    size_t gguf_get_tensor_size(const gguf_context*, int64_t)

cdef extern from "llama.h" nogil:
    ctypedef int32_t llama_token
    struct llama_memory_i
    ctypedef llama_memory_i* llama_memory_t
    struct llama_model
    struct llama_vocab
    struct llama_context
    struct llama_sampler
    struct llama_batch_ext
    struct llama_adapter_lora

    enum:
        LLAMA_TOKEN_ATTR_UNKNOWN
        LLAMA_TOKEN_ATTR_CONTROL
        LLAMA_TOKEN_ATTR_USER_DEFINED
        LLAMA_TOKEN_ATTR_LSTRIP
        LLAMA_VOCAB_TYPE_NONE
        LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY
    enum llama_ftype:
        pass
    enum llama_load_mode:
        LLAMA_LOAD_MODE_AUTO
        LLAMA_LOAD_MODE_NONE
    enum llama_flash_attn_type:
        LLAMA_FLASH_ATTN_TYPE_AUTO
        LLAMA_FLASH_ATTN_TYPE_DISABLED
        LLAMA_FLASH_ATTN_TYPE_ENABLED
    enum llama_process_type:
        LLAMA_PROCESS_TYPE_ENCODE
        LLAMA_PROCESS_TYPE_DECODE

    enum llama_model_kv_override_type:
        LLAMA_KV_OVERRIDE_TYPE_BOOL
    struct llama_model_kv_override:
        llama_model_kv_override_type tag
        char key[128]
        cbool val_bool
    struct llama_model_params:
        const llama_model_kv_override* kv_overrides
        ggml_backend_dev_t* devices
        int32_t n_gpu_layers
        llama_load_mode load_mode
        cbool (*progress_callback)(float, void*) noexcept nogil
        void* progress_callback_user_data
        cbool vocab_only, use_extra_bufts
    struct llama_context_params:
        uint32_t n_ctx, n_batch, n_ubatch, n_seq_max, n_rs_seq, n_outputs_max
        int32_t n_threads, n_threads_batch
        llama_flash_attn_type flash_attn_type
        ggml_type type_k, type_v
        cbool (*abort_callback)(void*) noexcept nogil
        void* abort_callback_data
        cbool (*cb_eval)(ggml_tensor*, cbool, void*) noexcept nogil
        void* cb_eval_user_data
        cbool embeddings, no_perf, swa_full, kv_unified
    struct llama_model_quantize_params:
        int32_t nthread
        llama_ftype ftype
        size_t max_buf_size
    struct llama_embd:
        const float* data
        size_t n_rows, n_embd
    struct llama_sampler_chain_params:
        cbool no_perf
    struct llama_token_data:
        llama_token id
        float logit
        float p
    struct llama_token_data_array:
        llama_token_data* data
        size_t size
        int64_t selected
        cbool sorted

    void llama_backend_init() except +
    bint llama_supports_gpu_offload()

    llama_model_params llama_model_default_params()
    llama_model* llama_model_load_from_file(const char*, llama_model_params) except +
    void llama_model_free(llama_model*)
    const llama_vocab* llama_model_get_vocab(const llama_model*)
    uint64_t llama_model_n_params(const llama_model*)
    uint64_t llama_model_size(const llama_model*)
    int32_t llama_model_n_embd_inp(const llama_model*)
    int32_t llama_model_n_embd_out(const llama_model*)
    int32_t llama_model_n_swa(const llama_model*)
    int32_t llama_model_meta_count(const llama_model*)
    int32_t llama_model_meta_key_by_index(const llama_model*, int32_t, char*, size_t)
    int32_t llama_model_meta_val_str_by_index(const llama_model*, int32_t, char*, size_t)
    cbool llama_model_has_encoder(const llama_model*)
    cbool llama_model_is_recurrent(const llama_model*)
    cbool llama_model_is_hybrid(const llama_model*)
    cbool llama_model_is_diffusion(const llama_model*)
    llama_model_quantize_params llama_model_quantize_default_params()
    uint32_t llama_model_quantize(const char*, const char*, const llama_model_quantize_params*) except +

    int llama_vocab_type(const llama_vocab*)
    int32_t llama_vocab_n_tokens(const llama_vocab*)
    int llama_vocab_get_attr(const llama_vocab*, llama_token) except +
    cbool llama_vocab_is_eog(const llama_vocab*, llama_token)
    llama_token llama_vocab_bos(const llama_vocab*)
    llama_token llama_vocab_eos(const llama_vocab*)
    cbool llama_vocab_get_add_bos(const llama_vocab*)
    const llama_token* llama_vocab_get_suppress_tokens(const llama_vocab*, int32_t*)
    int32_t llama_tokenize(const llama_vocab*, const char*, int32_t, llama_token*, int32_t, cbool, cbool) except +
    int32_t llama_token_to_piece(const llama_vocab*, llama_token, char*, int32_t, int32_t, cbool) except +
    int32_t llama_detokenize(const llama_vocab*, const llama_token*, int32_t, char*, int32_t, cbool, cbool) except +

    llama_adapter_lora* llama_adapter_lora_init(llama_model*, const char*) except +
    void llama_adapter_lora_free(llama_adapter_lora*)
    uint64_t llama_adapter_get_alora_n_invocation_tokens(const llama_adapter_lora*)
    int32_t llama_set_adapters_lora(llama_context*, llama_adapter_lora**, size_t, float*) except +

    llama_context_params llama_context_default_params()
    llama_context* llama_init_from_model(llama_model*, llama_context_params) except +
    void llama_free(llama_context*)
    void llama_set_n_threads(llama_context*, int32_t, int32_t)
    void llama_set_causal_attn(llama_context*, cbool) except +
    uint32_t llama_n_batch(const llama_context*)
    uint32_t llama_n_ubatch(const llama_context*)
    uint32_t llama_n_rs_seq(const llama_context*)
    llama_memory_t llama_get_memory(const llama_context*)
    cbool llama_memory_seq_rm(llama_memory_t, int32_t, int32_t, int32_t) except +
    void llama_memory_seq_cp(llama_memory_t, int32_t, int32_t, int32_t, int32_t) except +
    int32_t llama_memory_seq_pos_min(llama_memory_t, int32_t)
    size_t llama_state_seq_get_size_ext(llama_context*, int32_t, uint32_t) except +
    size_t llama_state_seq_get_data_ext(llama_context*, uint8_t*, size_t, int32_t, uint32_t) except +
    size_t llama_state_seq_set_data_ext(llama_context*, const uint8_t*, size_t, int32_t, uint32_t) except +

    llama_batch_ext* llama_batch_ext_init(llama_context*) except +
    void llama_batch_ext_free(llama_batch_ext*)
    void llama_batch_ext_clear(llama_batch_ext*)
    int32_t llama_batch_ext_add_token(llama_batch_ext*, int32_t, llama_token) except +
    int32_t llama_batch_ext_add_embd(llama_batch_ext*, int32_t, llama_embd) except +
    cbool llama_batch_ext_set_pos(llama_batch_ext*, int32_t, const int32_t*)
    cbool llama_batch_ext_set_output_logits(llama_batch_ext*, int32_t, cbool)
    int32_t llama_process(llama_context*, llama_process_type, llama_batch_ext*) except +
    void llama_synchronize(llama_context*) except +
    float* llama_get_logits_ith(llama_context*, int32_t) except +
    float* llama_get_embeddings_seq(llama_context*, int32_t) except +

    llama_sampler_chain_params llama_sampler_chain_default_params()
    llama_sampler* llama_sampler_chain_init(llama_sampler_chain_params) except +
    void llama_sampler_chain_add(llama_sampler*, llama_sampler*) except +
    llama_sampler* llama_sampler_init_dist(uint32_t) except +
    llama_sampler* llama_sampler_init_top_k(int32_t) except +
    llama_sampler* llama_sampler_init_top_p(float, size_t) except +
    llama_sampler* llama_sampler_init_min_p(float, size_t) except +
    llama_sampler* llama_sampler_init_temp(float) except +
    llama_sampler* llama_sampler_init_penalties(int32_t, int32_t, float, float, float) except +
    llama_sampler* llama_sampler_init_grammar(const llama_vocab*, const char*, const char*) except +
    llama_sampler* llama_sampler_clone(const llama_sampler*) except +
    void llama_sampler_apply(llama_sampler*, llama_token_data_array*) except +
    void llama_sampler_accept(llama_sampler*, llama_token) except +
    void llama_sampler_free(llama_sampler*)
