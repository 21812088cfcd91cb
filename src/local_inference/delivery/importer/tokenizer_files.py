"""The shapes of tokenizer.json and tokenizer_config.json, as far as an import reads them."""

from __future__ import annotations

from pydantic import AliasChoices, AliasPath, BaseModel, Field, NonNegativeInt


class _FramePart(BaseModel):
    # This is empty for the part that stands for the text itself.
    token: str = Field("", validation_alias=AliasPath("SpecialToken", "id"))


def _named(switches: dict[str, bool]) -> list[str]:
    return [name for name, is_on in switches.items() if is_on]


class PipelineStep(BaseModel):
    """A normalizer, pre-tokenizer or post-processor. Each type sets a few of the fields."""

    type: str
    steps: list[PipelineStep] = Field([], validation_alias=AliasChoices("normalizers", "pretokenizers", "processors"))
    pattern: dict[str, str] = {}
    behavior: str = ""
    invert: bool = False
    individual_digits: bool = False
    add_prefix_space: bool = False
    use_regex: bool = True
    prepend: str = ""
    content: str = ""
    replacement: str = ""
    prepend_scheme: str = "always"
    split: bool = True
    clean_text: bool = True
    handle_chinese_chars: bool = True
    lowercase: bool = True
    strip_accents: bool | None = None
    single: list[_FramePart] = []

    def __str__(self) -> str:
        """The type, with every setting that changes how text is split."""
        settings = {
            "Split": [*self.pattern.values(), self.behavior, *_named({"inverted": self.invert})],
            "Digits": ["single" if self.individual_digits else "runs"],
            "ByteLevel": _named({"regex": self.use_regex, "prefix space": self.add_prefix_space}),
            "Prepend": [self.prepend],
            "Replace": [*self.pattern.values(), self.content],
            "Metaspace": [self.replacement, self.prepend_scheme, *_named({"split": self.split})],
            "BertNormalizer": _named({"unclean": not self.clean_text, "CJK words": not self.handle_chinese_chars}),
        }.get(self.type, [])
        return f"{self.type}({', '.join(settings)})"


def flatten(*steps: PipelineStep | None) -> list[PipelineStep]:
    groups = (flatten(*step.steps) if step.type == "Sequence" else [step] for step in steps if step)
    return [step for group in groups for step in group]


class Token(BaseModel):
    content: str


class AddedToken(Token):
    special: bool = False
    lstrip: bool = False
    rstrip: bool = False
    single_word: bool = False
    normalized: bool = False


class _NumberedToken(AddedToken):
    id: NonNegativeInt


class _Model(BaseModel):
    type: str = ""
    vocab: dict[str, NonNegativeInt] | list[tuple[str, float]]
    merges: list[str | tuple[str, str]] = []
    unk_token: str | None = None
    byte_fallback: bool = False
    ignore_merges: bool = False
    continuing_subword_prefix: str | None = None
    end_of_word_suffix: str | None = None


class TokenizerFile(BaseModel):
    model: _Model
    added_tokens: list[_NumberedToken] = []
    normalizer: PipelineStep | None = None
    pre_tokenizer: PipelineStep | None = None
    post_processor: PipelineStep | None = None

    def pipeline(self) -> tuple[str, ...]:
        return tuple(map(str, flatten(self.normalizer, self.pre_tokenizer)))

    def frame(self) -> tuple[list[str], list[str]] | None:
        """The tokens put before and after a text, or None if that is done in an unknown way."""
        steps = [step for step in flatten(self.post_processor) if step.type != "ByteLevel"]
        if not steps:
            return [], []
        names = [part.token for part in steps[0].single]
        if len(steps) > 1 or names.count("") != 1:
            return None
        return names[: names.index("")], names[names.index("") + 1 :]


class NamedTemplate(BaseModel):
    name: str
    template: str


Templates = str | list[NamedTemplate] | None


class TokenizerConfig(BaseModel):
    """tokenizer_config.json, or special_tokens_map.json, which has the same fields."""

    bos_token: str | Token | None = None
    eos_token: str | Token | None = None
    unk_token: str | Token | None = None
    pad_token: str | Token | None = None
    added_tokens_decoder: dict[NonNegativeInt, AddedToken] = {}
    chat_template: Templates = None
