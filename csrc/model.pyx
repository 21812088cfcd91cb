"""Model weights and their tokenizer. A Model is freed with its last reference, so it is never used closed."""

import os

from libc.stdint cimport int32_t, int64_t, uintptr_t
from libc.string cimport strcpy
from libcpp cimport bool as cbool
from libcpp.algorithm cimport sort, unique
from libcpp.string cimport string
from libcpp.vector cimport vector

from llama cimport *
from takeover cimport KernelSet, kernel_set_named

from local_inference._native.backend import failure, flush_log, start
from local_inference.core.errors import InvalidArgumentError, InvalidModelError, ModelLoadError
from local_inference.system.narrow_paths import narrow_path

cdef extern from *:
    """
    #include <string_view>

    static size_t hash_text(const char * text) { return std::hash<std::string_view>()(text); }

    // llguidance calls this from Rust, where a C++ exception would end the process.
    static int32_t tokenize_quietly(const llama_vocab * vocab, const char * text, int32_t size,
                                    llama_token * tokens, int32_t room, bool add_special, bool parse_special) {
        try {
            return llama_tokenize(vocab, text, size, tokens, room, add_special, parse_special);
        } catch (...) {
            return 0;
        }
    }
    """
    size_t hash_text(const char*)
    void tokenize_quietly()

cdef enum:
    QUANTIZE_BUFFER_BYTES = 128 << 20
    SHORT_ARRAY = 512
    # A draft's text is tokenized in less time than it takes to get the GIL back from a busy thread.
    SHORT_TEXT_BYTES = 256


cdef cbool report_progress(float fraction, void* owner) noexcept with gil:
    cdef Model model = <Model>owner
    try:
        model.progress(fraction)
    except BaseException as error:
        model.progress_error = error
        return False
    return True


cdef class Model:
    def __cinit__(
        self, path, *, int gpu_layers=0, bint mmap=True, bint vocab_only=False, switched_off=(), progress=None,
        str kernel_set="",
    ):
        """`switched_off` names true-or-false keys of the file to read as false. `kernel_set` names one of ours."""
        cdef bytes encoded = os.fsencode(path)
        cdef const char* name = encoded
        cdef ggml_backend_dev_t no_devices = NULL
        cdef llama_model_params params = llama_model_default_params()
        # The list ends with an empty key.
        cdef vector[llama_model_kv_override] overrides = vector[llama_model_kv_override](len(switched_off) + 1)
        for index, key in enumerate(switched_off):
            overrides[index].tag = LLAMA_KV_OVERRIDE_TYPE_BOOL
            strcpy(overrides[index].key, key.encode()[:127])
        start()
        cdef const KernelSet* kernels = kernel_set_named(kernel_set.encode())
        params.use_extra_bufts = kernels == NULL  # llama.cpp would repack the weights for its own kernels.
        params.kv_overrides = overrides.data()
        params.n_gpu_layers = gpu_layers
        if gpu_layers == 0:
            params.devices = &no_devices
        params.load_mode = LLAMA_LOAD_MODE_AUTO if mmap else LLAMA_LOAD_MODE_NONE
        params.vocab_only = vocab_only
        if progress is not None:
            self.progress = progress
            params.progress_callback = report_progress
            params.progress_callback_user_data = <void*>self
        with nogil:
            self.pointer = llama_model_load_from_file(name, params)
        self.progress = None
        if self.pointer == NULL:
            error = failure(ModelLoadError, f"llama.cpp could not load {path}")
            raise self.progress_error or error
        flush_log()
        self.vocab = llama_model_get_vocab(self.pointer)
        if llama_vocab_type(self.vocab) == LLAMA_VOCAB_TYPE_NONE:
            raise InvalidModelError(f"{path} has no tokenizer.")
        self.vocab_size = llama_vocab_n_tokens(self.vocab)
        if kernels != NULL:
            self.packed = new PackedWeights(kernels[0], llama_model_size(self.pointer))

    def __dealloc__(self):
        del self.packed
        llama_model_free(self.pointer)

    cdef int check_token(self, long long token) except -1:
        if not 0 <= token < self.vocab_size:
            raise InvalidArgumentError(f"Token {token} is not in this model's vocabulary of {self.vocab_size}.")
        return 0

    @property
    def parameter_count(self):
        return llama_model_n_params(self.pointer)

    @property
    def weight_bytes(self):
        return llama_model_size(self.pointer)

    @property
    def sliding_window(self):
        return llama_model_n_swa(self.pointer)

    @property
    def has_recurrent_state(self):
        return llama_model_is_recurrent(self.pointer) or llama_model_is_hybrid(self.pointer)

    @property
    def is_decoder(self):
        return not llama_model_has_encoder(self.pointer) and not llama_model_is_diffusion(self.pointer)

    @property
    def bos(self):
        return llama_vocab_bos(self.vocab)

    @property
    def eos(self):
        return llama_vocab_eos(self.vocab)

    @property
    def adds_bos(self):
        return llama_vocab_get_add_bos(self.vocab)

    def metadata(self):
        cdef string key, value
        entries = {}
        for index in range(llama_model_meta_count(self.pointer)):
            key.resize(llama_model_meta_key_by_index(self.pointer, index, NULL, 0))
            value.resize(llama_model_meta_val_str_by_index(self.pointer, index, NULL, 0))
            llama_model_meta_key_by_index(self.pointer, index, &key[0], key.size() + 1)
            llama_model_meta_val_str_by_index(self.pointer, index, &value[0], value.size() + 1)
            entries[key.decode("utf-8", "replace")] = value.decode("utf-8", "replace")
        return entries

    def pieces(self):
        """The bytes of every token, with control tokens spelled out."""
        cdef string buffer = string(256, <char>0)
        cdef int32_t token, size
        found = []
        for token in range(self.vocab_size):
            size = llama_token_to_piece(self.vocab, token, &buffer[0], buffer.size(), 0, True)
            if size < 0:
                buffer.resize(-size)
                size = llama_token_to_piece(self.vocab, token, &buffer[0], buffer.size(), 0, True)
            found.append(buffer.data()[:size])
        return found

    def special_ids(self):
        """The ids of the control tokens, the added ones, those that strip the space before them, and the end ones."""
        cdef int32_t token
        cdef int attributes
        control, added, stripping, end = [], [], [], []
        for token in range(self.vocab_size):
            attributes = llama_vocab_get_attr(self.vocab, token)
            if attributes & (LLAMA_TOKEN_ATTR_CONTROL | LLAMA_TOKEN_ATTR_UNKNOWN):
                control.append(token)
            elif attributes & LLAMA_TOKEN_ATTR_USER_DEFINED:
                added.append(token)
            if attributes & LLAMA_TOKEN_ATTR_LSTRIP:
                stripping.append(token)
            if llama_vocab_is_eog(self.vocab, token):
                end.append(token)
        return control, added, stripping, end

    def tokenizer_addresses(self):
        """The vocabulary and a function like llama_tokenize, for llguidance. Valid while this Model lives."""
        return <uintptr_t>self.vocab, <uintptr_t><void*>tokenize_quietly

    def tokenize(self, bytes text not None, *, bint add_special=False, bint parse_special=True):
        cdef const char* data = text
        cdef int32_t size = len(text)
        cdef vector[llama_token] tokens
        try:
            if size <= SHORT_TEXT_BYTES:
                write_tokens(self.vocab, data, size, add_special, parse_special, tokens)
            else:
                with nogil:
                    write_tokens(self.vocab, data, size, add_special, parse_special, tokens)
        except (RuntimeError, IndexError, ValueError) as error:
            raise InvalidArgumentError(f"This model's tokenizer cannot read the text ({error}).") from None
        return tokens

    def detokenize(self, vector[llama_token] tokens, *, bint special):
        cdef string text
        cdef int32_t size = -(<int32_t>tokens.size() * 8 + 8)
        for token in tokens:
            self.check_token(token)
        while size < 0:
            text.resize(-size)
            size = llama_detokenize(self.vocab, tokens.data(), tokens.size(), &text[0], -size, False, special)
        return text.data()[:size]


cdef int write_tokens(
    const llama_vocab* vocab, const char* text, int32_t size, bint add_special, bint parse_special,
    vector[llama_token]& tokens,
) except -1 nogil:
    cdef int32_t count = -(size + 8)
    while count < 0:
        tokens.resize(-count)
        count = llama_tokenize(vocab, text, size, tokens.data(), -count, add_special, parse_special)
    tokens.resize(count)
    return 0


cdef bint has_distinct_strings(const gguf_context* header, int64_t key) except -1:
    cdef vector[size_t] hashes
    cdef const char* text
    cdef size_t index
    if gguf_get_arr_type(header, key) != GGUF_TYPE_STRING:
        return False
    for index in range(gguf_get_arr_n(header, key)):
        text = gguf_get_arr_str(header, key, index)
        if text[0]:  # llama.cpp gives empty tokens names of their own.
            hashes.push_back(hash_text(text))
    sort(hashes.begin(), hashes.end())
    return unique(hashes.begin(), hashes.end()) == hashes.end()


def read_header(path):
    """A GGUF file's text values, 32-bit numbers and short arrays of them, its whole size, and bytes by format."""
    cdef bytes encoded = os.fsencode(path)
    cdef const char* name = encoded
    cdef gguf_context* header
    cdef int64_t index
    with nogil:
        header = gguf_init_from_file(name, gguf_init_params(True, NULL))
    if header == NULL:
        raise failure(InvalidModelError, f"The header of {path} is cut off or damaged")
    try:
        values = {}
        arrays = {}
        formats = {}
        size = 0
        for index in range(gguf_get_n_kv(header)):
            key = gguf_get_key(header, index).decode("utf-8", "replace")
            if gguf_get_kv_type(header, index) == GGUF_TYPE_UINT32:
                values[key] = gguf_get_val_u32(header, index)
            elif gguf_get_kv_type(header, index) == GGUF_TYPE_INT32:
                values[key] = gguf_get_val_i32(header, index)
            elif gguf_get_kv_type(header, index) == GGUF_TYPE_FLOAT32:
                values[key] = gguf_get_val_f32(header, index)
            elif gguf_get_kv_type(header, index) == GGUF_TYPE_STRING:
                values[key] = gguf_get_val_str(header, index).decode("utf-8", "replace")
            elif gguf_get_kv_type(header, index) == GGUF_TYPE_ARRAY:
                count = gguf_get_arr_n(header, index)
                if count <= SHORT_ARRAY and gguf_get_arr_type(header, index) in (GGUF_TYPE_INT32, GGUF_TYPE_UINT32):
                    arrays[key] = [(<const int32_t*>gguf_get_arr_data(header, index))[at] for at in range(count)]
                if key == "tokenizer.ggml.tokens" and not has_distinct_strings(header, index):
                    raise InvalidModelError(f"The header of {path} is damaged: a token is listed twice.")
        for index in range(gguf_get_n_tensors(header)):
            end = gguf_get_tensor_offset(header, index) + gguf_get_tensor_size(header, index)
            size = max(size, gguf_get_data_offset(header) + end)
            kind = ggml_type_name(gguf_get_tensor_type(header, index)).decode()
            formats[kind] = formats.get(kind, 0) + gguf_get_tensor_size(header, index)
        return values, arrays, size, formats
    finally:
        gguf_free(header)


def quantize(source, target, str kind not None, int threads):
    from gguf import LlamaFileType

    cdef bytes source_path = os.fsencode(source), target_path = os.fsencode(narrow_path(target))
    cdef const char* source_name = source_path
    cdef const char* target_name = target_path
    cdef llama_model_quantize_params params = llama_model_quantize_default_params()
    cdef unsigned status
    file_type = LlamaFileType.__members__.get(f"MOSTLY_{kind.upper()}")
    if file_type is None:
        raise InvalidArgumentError(f"{kind!r} is not a quantization that llama.cpp knows.")
    params.ftype = <llama_ftype><int>file_type.value
    params.nthread = threads
    start()
    params.max_buf_size = QUANTIZE_BUFFER_BYTES
    with nogil:
        status = llama_model_quantize(source_name, target_name, &params)
    if status != 0:
        raise failure(ModelLoadError, f"llama.cpp could not quantize {source} to {kind}")
    flush_log()
