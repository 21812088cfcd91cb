"""Choosing a token from a row of logits, and llama.cpp's GBNF matcher.

A scan of a row keeps the GIL. It takes microseconds, and getting the GIL back from a busy thread takes milliseconds.
"""

import functools
import os
from pathlib import Path

cimport cython
from libc.float cimport FLT_MAX
from libc.math cimport INFINITY, exp, log
from libc.stdint cimport int32_t, uint8_t
from libcpp.unordered_set cimport unordered_set
from libcpp.vector cimport vector

from llama cimport *

from local_inference._native.context cimport Context
from local_inference._native.model cimport Model

from local_inference._native.backend import failure, flush_log
from local_inference.core.errors import GrammarError, InvalidArgumentError

cdef extern from "candidates.h" namespace "candidates" nogil:
    float highest(const float*, size_t)
    size_t next_reaching(const float*, size_t, size_t first, float least)
    double total_weight(const float*, size_t, float top, float temperature)
    void gather(const float*, size_t, float least, size_t most, vector[llama_token_data]&) except +
    void nucleus(const float*, size_t, float temperature, float top_p, vector[llama_token_data]&) except +

# Dividing by less overflows a float, and is greedy in effect.
cdef float MIN_TEMPERATURE = 1e-4
# llama.cpp takes the seed after this one as a request for a random seed.
SEEDS = 2**32 - 1


@cython.no_gc_clear
cdef class Gbnf:
    """A GBNF grammar and how far a reply has come in it."""

    cdef llama_sampler* pointer
    cdef Model model

    @staticmethod
    def compile(Model model not None, bytes text not None, bytes root not None):
        cdef Gbnf grammar = Gbnf.__new__(Gbnf)
        cdef const char* rules = text
        cdef const char* start = root
        grammar.model = model
        with nogil:
            grammar.pointer = llama_sampler_init_grammar(model.vocab, rules, start)
        if grammar.pointer == NULL:
            raise failure(GrammarError, "The GBNF grammar is not valid")
        flush_log()
        return grammar

    def __dealloc__(self):
        llama_sampler_free(self.pointer)

    def copy(self):
        cdef Gbnf twin = Gbnf.__new__(Gbnf)
        twin.model, twin.pointer = self.model, llama_sampler_clone(self.pointer)
        return twin

    def allows(self, int token):
        cdef llama_token_data candidate = llama_token_data(token, 0, 0)
        cdef llama_token_data_array candidates = llama_token_data_array(&candidate, 1, -1, False)
        self.model.check_token(token)
        llama_sampler_apply(self.pointer, &candidates)
        return candidate.logit == 0

    def consume(self, int token):
        """Move past `token` if the grammar allows it. llama.cpp would abort on some that it does not."""
        if not self.allows(token):
            return False
        llama_sampler_accept(self.pointer, token)
        return True

    def mask(self):
        """One bit for each token, set where it is allowed."""
        cdef int token, size = self.model.vocab_size
        cdef vector[llama_token_data] data = vector[llama_token_data](size)
        cdef vector[uint8_t] bits = vector[uint8_t]((size + 7) // 8)
        cdef llama_token_data_array candidates = llama_token_data_array(data.data(), size, -1, False)
        with nogil:
            for token in range(size):
                data[token].id = token
            llama_sampler_apply(self.pointer, &candidates)
            for token in range(size):
                bits[token >> 3] |= (data[token].logit == 0) << (token & 7)
        return (<char*>bits.data())[:bits.size()]


cdef class Sampler:
    """`load` a row, `pick` from it as often as needed, then `accept` the token that was used."""

    cdef llama_sampler* chain  # NULL when greedy, which needs no candidate list.
    cdef llama_sampler* penalties  # NULL when there are none.
    cdef unordered_set[int] written
    cdef Context context
    cdef int row
    cdef size_t size
    cdef vector[float] changed  # A copy of the row, or empty while the row itself will do.
    cdef vector[float] masked
    cdef float temperature, top_p
    cdef int top_k
    cdef bint has_nucleus  # Whether top-p looks at the whole vocabulary, where llama.cpp would sort much of it.
    cdef vector[llama_token_data] candidates, biases, repeats

    def __cinit__(self, Model model not None, sampling):
        cdef int32_t count = 0
        cdef const llama_token* suppressed = llama_vocab_get_suppress_tokens(model.vocab, &count)
        self.size = model.vocab_size
        for token, bias in [*sampling.logit_bias.items(), *[(suppressed[i], -INFINITY) for i in range(count)]]:
            model.check_token(token)
            self.biases.push_back(llama_token_data(token, bias, 0))
        penalties = sampling.repeat_penalty, sampling.frequency_penalty, sampling.presence_penalty
        if penalties != (1, 0, 0):
            self.penalties = llama_sampler_init_penalties(
                model.vocab_size, sampling.penalty_window, penalties[0], penalties[1], penalties[2]
            )
        if sampling.temperature < MIN_TEMPERATURE:
            return
        self.temperature = sampling.temperature
        self.top_p = sampling.top_p
        self.top_k = sampling.top_k
        self.has_nucleus = self.top_k == 0 and self.top_p < 1
        self.chain = llama_sampler_chain_init(llama_sampler_chain_default_params())
        seed = (int.from_bytes(os.urandom(8), "little") if sampling.seed is None else sampling.seed) % SEEDS
        # Temperature comes before top-p and min-p, as in transformers, where recommended settings come from.
        llama_sampler_chain_add(self.chain, llama_sampler_init_top_k(sampling.top_k))
        llama_sampler_chain_add(self.chain, llama_sampler_init_temp(sampling.temperature))
        if not self.has_nucleus:
            llama_sampler_chain_add(self.chain, llama_sampler_init_top_p(sampling.top_p, 1))
        llama_sampler_chain_add(self.chain, llama_sampler_init_min_p(sampling.min_p, 1))
        llama_sampler_chain_add(self.chain, llama_sampler_init_dist(seed))

    def __dealloc__(self):
        llama_sampler_free(self.chain)
        llama_sampler_free(self.penalties)

    def load(self, Context context not None, int row):
        """Take a row of the last batch. It can be picked from until the next batch."""
        cdef float* logits
        context.opened()
        if <size_t>context.model.vocab_size != self.size:
            raise InvalidArgumentError("The context has another vocabulary than the sampler.")
        self.context = context
        self.row = row
        self.changed.clear()
        if self.biases.empty() and self.penalties == NULL:
            return
        logits = self.writable_logits()
        for bias in self.biases:
            logits[bias.id] += bias.logit
        if self.penalties != NULL:
            self.penalize(logits)

    cdef const float* logits(self) except NULL:
        if self.context is None:
            raise InvalidArgumentError("No row is loaded.")
        if self.changed.empty():
            return self.context.row(self.row)
        return self.changed.data()

    cdef float* writable_logits(self) except NULL:
        cdef const float* logits = self.logits()
        if self.changed.empty():
            self.changed.assign(logits, logits + self.size)
        return self.changed.data()

    cdef int penalize(self, float* logits) except -1:
        """llama.cpp looks up every candidate that it is given, so it gets only the tokens that were written."""
        cdef llama_token_data_array array
        self.repeats.clear()
        for token in self.written:
            self.repeats.push_back(llama_token_data(token, logits[token], 0))
        array = llama_token_data_array(self.repeats.data(), self.repeats.size(), -1, False)
        llama_sampler_apply(self.penalties, &array)
        for repeat in self.repeats:
            logits[repeat.id] = repeat.logit
        return 0

    def ban(self, size_t token):
        """Rule `token` out of the loaded row."""
        if token < self.size:
            self.writable_logits()[token] = -INFINITY

    def pick(self, bytes mask=None):
        """A token of the loaded row whose bit is set in `mask`, or -1 if none has a finite logit."""
        cdef const uint8_t* bits
        cdef const float* logits = self.logits()
        cdef int token
        if mask is not None:
            if <size_t>len(mask) * 8 < self.size:
                raise InvalidArgumentError("The mask is shorter than the vocabulary.")
            bits = mask
            self.masked.assign(self.size, -INFINITY)
            for token in range(<int>self.size):
                if bits[token >> 3] >> (token & 7) & 1:
                    self.masked[token] = logits[token]
            logits = self.masked.data()
        if self.chain == NULL:
            return self.best(logits)
        if self.has_nucleus or self.top_k:
            return self.draw(logits)
        # Here llama.cpp weighs every token of the vocabulary, which takes long.
        with nogil:
            token = self.draw(logits)
        return token

    def accept(self, size_t token):
        if self.penalties != NULL and token < self.size:
            self.written.insert(token)
            llama_sampler_accept(self.penalties, token)

    cdef int best(self, const float* logits) noexcept:
        cdef float top = highest(logits, self.size)
        if top == -INFINITY:
            return -1
        return next_reaching(logits, self.size, 0, top)

    cdef int draw(self, const float* logits) except -2 nogil:
        cdef llama_token_data_array array
        if self.has_nucleus:
            nucleus(logits, self.size, self.temperature, self.top_p, self.candidates)
        else:
            gather(logits, self.size, -FLT_MAX, self.top_k, self.candidates)
        if self.candidates.empty():
            return -1
        array = llama_token_data_array(self.candidates.data(), self.candidates.size(), -1, self.has_nucleus)
        llama_sampler_apply(self.chain, &array)
        return array.data[array.selected].id


def logprobs(Context context not None, int row, int chosen, size_t count):
    """The log-probability of `chosen` in a row, and the `count` likeliest (token, log-probability) pairs."""
    cdef const float* logits = context.row(row)
    cdef vector[int] top
    cdef int token = 0
    cdef int size = context.model.vocab_size
    cdef size_t place, kept = max(count, 1)
    cdef double total = 0
    context.model.check_token(chosen)
    while token < size:
        place = top.size()
        while place and logits[token] > logits[top[place - 1]]:
            place -= 1
        if place < kept:
            top.insert(top.begin() + place, token)
            top.resize(min(top.size(), kept))
        token += 1
        if top.size() == kept:
            token = next_reaching(logits, size, token, logits[top.back()])
    total = log(total_weight(logits, size, logits[top[0]], 1)) + logits[top[0]]
    return logits[chosen] - total, [(token, logits[token] - total) for token in top][:count]


def chances(Context context not None, int row, tokens):
    """The probability of each of `tokens` in a row."""
    cdef const float* logits = context.row(row)
    cdef size_t size = context.model.vocab_size
    cdef float top
    cdef double total
    for token in tokens:
        context.model.check_token(token)
    top = highest(logits, size)
    total = total_weight(logits, size, top, 1)
    return [exp(logits[<int>token] - top) / total for token in tokens]


@functools.cache
def _byte_vocabulary():
    """A model with no weights, whose token n is byte n, and whose token 256 ends the text."""
    import tempfile

    import gguf

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "bytes.gguf")
        writer = gguf.GGUFWriter(path, "llama")
        writer.add_tokenizer_model("llama")
        writer.add_token_list([f"<0x{byte:02X}>" for byte in range(256)] + ["</s>"])
        writer.add_token_types([gguf.TokenType.BYTE] * 256 + [gguf.TokenType.CONTROL])
        for add_id in (writer.add_eos_token_id, writer.add_bos_token_id, writer.add_unk_token_id):
            add_id(256)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.close()
        return Model(path, vocab_only=True, mmap=False)


def gbnf_accepts(str grammar not None, str root not None, str text not None):
    matcher = Gbnf.compile(_byte_vocabulary(), grammar.encode(), root.encode())
    return all(map(matcher.consume, text.encode())) and matcher.allows(256)
