"""Writes a tokenizer into a GGUF, if llama.cpp has one that splits text the same way."""

from gguf import GGUFWriter, TokenType

from local_inference.delivery.errors import CheckpointError
from local_inference.delivery.importer.checkpoint import CheckpointReader, unsupported
from local_inference.delivery.importer.tokenizer_files import (
    AddedToken,
    Templates,
    Token,
    TokenizerConfig,
    TokenizerFile,
    flatten,
)

_SPACE = "\u2581"
_BYTES = [f"<0x{byte:02X}>" for byte in range(256)]


def _split_words(digits: str, behavior: str = "Isolated") -> tuple[str, str]:
    pattern = (
        rf"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{{L}}\p{{N}}]?\p{{L}}+|{digits}"
        r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
    )
    return f"Split({pattern}, {behavior})", "ByteLevel()"


# (pipeline, whether a word in the vocabulary skips the merges): llama.cpp's name for it.
_BYTE_LEVEL: dict[tuple[tuple[str, ...], bool], str] = {
    (("ByteLevel(regex)",), False): "gpt-2",
    (("Digits(single)", "ByteLevel(regex)"), False): "smollm",
    (_split_words(r"\p{N}{1,3}"), True): "llama-bpe",
    (_split_words(r"\p{N}{1,3}"), False): "smaug-bpe",
    # The pattern matches every character, so removing what it does not match removes nothing.
    (_split_words(r"\p{N}{1,3}", "Removed, inverted"), False): "dbrx",
    (_split_words(r"\p{N}"), False): "qwen2",
    # llama.cpp skips the NFC step, as it does for every Qwen GGUF: an accent typed apart from its letter stays apart.
    (("NFC()", *_split_words(r"\p{N}")), False): "qwen2",
}
# Pipeline: whether it puts a space before each run of text.
_SENTENCEPIECE: dict[tuple[str, ...], bool] = {
    (f"Prepend({_SPACE})", f"Replace( , {_SPACE})"): True,
    (f"Replace( , {_SPACE})",): False,
    (f"Metaspace({_SPACE}, never)",): False,
}


class _Vocabulary:
    def __init__(self, checkpoint: CheckpointReader, kind: str, size: int) -> None:
        self.file = checkpoint.settings("tokenizer.json", TokenizerFile)
        self.config = checkpoint.settings("tokenizer_config.json", TokenizerConfig, "optional")
        model = self.file.model
        if model.type != kind or not isinstance(model.vocab, dict):
            raise unsupported(f"its tokenizer is of the type {model.type!r}, not {kind}")
        self.ids = model.vocab | {token.content: token.id for token in self.file.added_tokens}
        self.added: dict[str, AddedToken] = {token.content: token for token in self.file.added_tokens}
        # transformers also adds the tokens that only tokenizer_config.json lists.
        for row, added in self.config.added_tokens_decoder.items():
            if self.ids.setdefault(added.content, row) != row:
                raise CheckpointError(f"The tokenizer's files give the token {added.content!r:.60} two ids.")
            self.added[added.content] = added
        # Embedding tables are often longer than the vocabulary.
        self.tokens = [f"[unused row {row}]" for row in range(size)]
        self.types = [TokenType.UNUSED] * size
        for token, row in self.ids.items():
            if row >= size:
                raise CheckpointError(f"The token {token!r:.60} has the id {row}, but the model has {size} rows.")
            if self.types[row] != TokenType.UNUSED:
                raise CheckpointError(f"The tokenizer's files give two tokens the id {row}.")
            self.tokens[row] = token
            self.types[row] = TokenType.NORMAL
        for added in self.added.values():
            self.types[self.ids[added.content]] = TokenType.CONTROL if added.special else TokenType.USER_DEFINED

    def id(self, token: str) -> int:
        if token not in self.ids:
            raise CheckpointError(f"The tokenizer's settings name the token {token!r:.60}, which it does not have.")
        return self.ids[token]

    def merges(self) -> list[tuple[str, str]]:
        pairs = [tuple(merge.split(" ")) if isinstance(merge, str) else merge for merge in self.file.model.merges]
        for pair in pairs:
            if len(pair) != 2 or not all(token in self.ids for token in (*pair, "".join(pair))):
                raise CheckpointError(f"tokenizer.json is not valid: the merge {pair!r:.60} is not in its vocabulary.")
        if not pairs:
            raise unsupported("its tokenizer has no merges")
        return [(pair[0], pair[1]) for pair in pairs]

    def write(self, writer: GGUFWriter) -> None:
        # llama.cpp reads tokens as C strings, and aborts if two are then the same.
        if len(set(self.tokens)) != len(self.tokens) or any(not token or "\0" in token for token in self.tokens):
            raise unsupported("its vocabulary has a token that is empty, repeated or holds a NUL")
        writer.add_token_list(self.tokens)
        writer.add_token_types([int(kind) for kind in self.types])


def _add_byte_level(writer: GGUFWriter, vocabulary: _Vocabulary, name: str) -> None:
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(name)
    # Otherwise llama.cpp drops the space before punctuation when it turns tokens back into text.
    writer.add_bool("tokenizer.ggml.clean_spaces", False)
    writer.add_token_merges([" ".join(pair) for pair in vocabulary.merges()])


def _add_sentencepiece(writer: GGUFWriter, vocabulary: _Vocabulary, space_prefix: bool) -> None:
    for byte in _BYTES:
        vocabulary.types[vocabulary.id(byte)] = TokenType.BYTE
    # llama.cpp merges the pair whose result has the best score, so a token scores by its earliest merge.
    merges = vocabulary.merges()
    scores = [-float(len(merges))] * len(vocabulary.tokens)
    for rank, (left, right) in reversed(list(enumerate(merges))):
        scores[vocabulary.ids[left + right]] = -float(rank)
    writer.add_tokenizer_model("llama")
    writer.add_tokenizer_pre("default")
    writer.add_token_scores(scores)
    writer.add_add_space_prefix(space_prefix)


def _add_special_tokens(
    writer: GGUFWriter, checkpoint: CheckpointReader, vocabulary: _Vocabulary, ends: list[int]
) -> None:
    configs = (vocabulary.config, checkpoint.settings("special_tokens_map.json", TokenizerConfig, "optional"))

    def named(role: str) -> list[int]:
        tokens = [token for config in configs if (token := getattr(config, f"{role}_token"))]
        return [vocabulary.id(token.content if isinstance(token, Token) else token) for token in tokens[:1]]

    frame = vocabulary.file.frame()
    before, after = ([vocabulary.id(token) for token in side] for side in frame or ([], []))
    if frame is None or len(before) > 1 or after not in ([], named("eos")):
        raise unsupported("its tokenizer adds tokens other than one at the start and the end token")
    ends = list(dict.fromkeys(named("eos") + ends))
    if not all(0 <= end < len(vocabulary.tokens) for end in ends):
        raise CheckpointError(f"The end tokens {ends!s:.60} are not all in the vocabulary.")
    if not 1 <= len(ends) <= 3:
        raise unsupported(f"it has {len(ends)} end tokens, and a GGUF records one to three")
    add_ends = (writer.add_eos_token_id, writer.add_eot_token_id, writer.add_eom_token_id)
    for add, end in zip(add_ends, ends, strict=False):
        add(end)
    # Without one, llama.cpp would take an ordinary token for the start token.
    writer.add_bos_token_id((before or named("bos") or ends)[0])
    for add, role in ((writer.add_unk_token_id, "unk"), (writer.add_pad_token_id, "pad")):
        for token in named(role):
            add(token)
    writer.add_add_bos_token(bool(before))
    writer.add_add_eos_token(bool(after))


def _add_chat_templates(writer: GGUFWriter, checkpoint: CheckpointReader, inline: Templates) -> None:
    """Adds the templates. As in transformers, template files win over those that are `inline` in a JSON file."""
    templates = {
        "default" if name == "chat_template.jinja" else name.split("/")[1].removesuffix(".jinja"): checkpoint.text(name)
        for name in checkpoint.files
        if name.endswith(".jinja")
    }
    if inline and not templates:
        templates = {"default": inline} if isinstance(inline, str) else {each.name: each.template for each in inline}
    writer.add_chat_template([{"name": name, "template": template} for name, template in templates.items()])


def add_bpe_tokenizer(
    writer: GGUFWriter, checkpoint: CheckpointReader, size: int, end_tokens: list[int], processor_template: str | None
) -> None:
    vocabulary = _Vocabulary(checkpoint, "BPE", size)
    file = vocabulary.file
    pipeline = file.pipeline()
    if file.model.continuing_subword_prefix or file.model.end_of_word_suffix:
        raise unsupported("its tokenizer marks the parts of a word")
    if name := _BYTE_LEVEL.get((pipeline, file.model.ignore_merges)):
        _add_byte_level(writer, vocabulary, name)
    elif pipeline in _SENTENCEPIECE and file.model.byte_fallback and not file.model.ignore_merges:
        _add_sentencepiece(writer, vocabulary, _SENTENCEPIECE[pipeline])
    else:
        raise unsupported(f"llama.cpp has no pre-tokenizer known to equal {' + '.join(pipeline) or 'none'}")
    changes_spaces = pipeline in _SENTENCEPIECE and file.normalizer is not None
    for token in vocabulary.added.values():
        if token.lstrip or token.rstrip or token.single_word or (token.normalized and changes_spaces):
            raise unsupported(f"the added token {token.content!r:.60} is matched together with the text around it")
    vocabulary.write(writer)
    _add_special_tokens(writer, checkpoint, vocabulary, end_tokens)
    _add_chat_templates(writer, checkpoint, processor_template or vocabulary.config.chat_template)


def _mark_word_start(token: str) -> str:
    # llama.cpp marks where a word starts; WordPiece marks where one goes on.
    return token.removeprefix("##") if token.startswith("##") else _SPACE + token


def add_wordpiece_tokenizer(writer: GGUFWriter, checkpoint: CheckpointReader, size: int, *, lowercase: bool) -> None:
    vocabulary = _Vocabulary(checkpoint, "WordPiece", size)
    file = vocabulary.file
    if file.pipeline() != ("BertNormalizer()", "BertPreTokenizer()") or file.model.continuing_subword_prefix != "##":
        raise unsupported(f"llama.cpp has no pre-tokenizer known to equal {' + '.join(file.pipeline()) or 'none'}")
    before, after = file.frame() or ([], [])
    if len(before) != 1 or len(after) != 1:
        raise unsupported("its tokenizer does not put one token before a text and one after it")
    vocabulary.tokens = [
        _mark_word_start(token) if kind == TokenType.NORMAL else token
        for token, kind in zip(vocabulary.tokens, vocabulary.types, strict=True)
    ]
    writer.add_tokenizer_model("bert")
    writer.add_tokenizer_pre("default")
    vocabulary.write(writer)
    writer.add_bos_token_id(vocabulary.id(before[0]))
    writer.add_sep_token_id(vocabulary.id(after[0]))
    writer.add_unk_token_id(vocabulary.id(file.model.unk_token or "[UNK]"))
    normalizer = flatten(file.normalizer)[0]
    strip_accents = normalizer.lowercase if normalizer.strip_accents is None else normalizer.strip_accents
    writer.add_bool("tokenizer.ggml.normalizer.lowercase", normalizer.lowercase or lowercase)
    writer.add_bool("tokenizer.ggml.normalizer.strip_accents", strip_accents)
