"""A model that takes messages and tools, and gives text and typed calls."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar, cast, overload

from local_inference.chat.batch import in_order
from local_inference.chat.content import Part
from local_inference.chat.errors import TemplateError
from local_inference.chat.messages import Conversation, Message, as_messages
from local_inference.chat.options import ChatOptions, Schema, check_options, json_schema_of
from local_inference.chat.plan import ChatPlan
from local_inference.chat.profile import Profile, own_template, template_hash
from local_inference.chat.result import ChatResult, ChatStream, ExtractionError
from local_inference.chat.syntax.description import Syntax
from local_inference.chat.syntax.types import GrammarOptions
from local_inference.chat.tools import as_tools
from local_inference.chat.writing import ReplyWriter
from local_inference.core.checks import check_type, string_tuple
from local_inference.core.errors import CannotSeeError, InvalidArgumentError, LocalInferenceError
from local_inference.core.prompt import Prompt
from local_inference.core.result import Stats
from local_inference.core.stream import Chain
from local_inference.engine.contract import BaseEngine
from local_inference.engine.load_options import EngineOptions, PathLike
from local_inference.engine.open import open_engine
from local_inference.schema.document import JsonSchema

if TYPE_CHECKING:
    from pydantic import BaseModel
    from typing_extensions import Self, Unpack

_Model = TypeVar("_Model", bound="BaseModel")
Source: TypeAlias = Part | Sequence[Part]
"""What data is extracted from: a text, an image, or several of them."""
EXTRACT_INSTRUCTIONS = "Extract the data from the user's text."
_IMAGE_INSTRUCTIONS = "Extract the data from the user's image."
# Enough that a long reply at the head of a batch does not leave slots idle.
_OPEN_STREAMS_PER_SLOT = 4


class ChatModel:
    """Takes messages and tools, and gives text and valid calls, in the model's own template and call syntax.

    It loads a model with `engine_options`, or shares an engine, which it then never closes.
    `template` replaces the model's own. With `accepted_templates`, only a template that has one of those
    SHA-256 digests is run. `syntax` overrides the call syntax that is detected.
    """

    def __init__(
        self,
        model: PathLike | BaseEngine,
        *,
        template: str | None = None,
        accepted_templates: str | Iterable[str] | None = None,
        syntax: Syntax | str | None = None,
        grammar_options: GrammarOptions | None = None,
        **engine_options: Unpack[EngineOptions],
    ) -> None:
        check_options({"grammar_options": grammar_options})
        self._owns_engine = not isinstance(model, BaseEngine)
        if isinstance(model, BaseEngine):
            if engine_options:
                raise InvalidArgumentError(f"{min(engine_options)} cannot be set on an engine that is already loaded.")
            self.engine = model
        else:
            # Loading releases the GIL, so the first call's validator can be imported for free.
            with ThreadPoolExecutor(1) as pool:
                pool.submit(importlib.import_module, "jsonschema")
                self.engine = open_engine(model, **engine_options)
        self._grammar_options = grammar_options
        try:
            if template is None:
                template = own_template(self.engine.info.chat_template, self.engine.info.tool_template)
            text = _accept(template, accepted_templates)
            self.profile = Profile.detect(text, special_tokens=self.engine.special_tokens, syntax=syntax)
        except BaseException:
            self.close()
            raise

    def stream(self, messages: Conversation, **options: Unpack[ChatOptions]) -> ChatStream:
        """Start a reply and return its stream at once. Bad arguments raise here."""
        plan = self._plan(messages, options)
        grammar_options = options.get("grammar_options") or self._grammar_options or GrammarOptions()
        return Chain(ReplyWriter(self.engine, plan, grammar_options).steps())

    def chat(self, messages: Conversation, **options: Unpack[ChatOptions]) -> ChatResult:
        """A whole reply."""
        return self.stream(messages, **options).result()

    async def achat(self, messages: Conversation, **options: Unpack[ChatOptions]) -> ChatResult:
        return await self.stream(messages, **options)

    @overload
    def extract(
        self, source: Source, into: type[_Model], /, *, instructions: str = ..., **options: Unpack[ChatOptions]
    ) -> _Model: ...
    @overload
    def extract(
        self, source: Source, into: JsonSchema, /, *, instructions: str = ..., **options: Unpack[ChatOptions]
    ) -> Any: ...
    def extract(
        self,
        source: Source,
        into: Schema,
        /,
        *,
        instructions: str = EXTRACT_INSTRUCTIONS,
        **options: Unpack[ChatOptions],
    ) -> Any:
        """What a text, an `Image` or a list of them says, as a Pydantic model or as JSON that fits a JSON Schema.

        Raises `ExtractionError`.
        """
        return extracted(self._extraction(source, into, instructions, options).result())

    async def aextract(
        self,
        source: Source,
        into: Schema,
        /,
        *,
        instructions: str = EXTRACT_INSTRUCTIONS,
        **options: Unpack[ChatOptions],
    ) -> Any:
        return extracted(await self._extraction(source, into, instructions, options))

    def batch(
        self,
        conversations: Iterable[Conversation],
        *,
        progress: Callable[[int], object] | None = None,
        **options: Unpack[ChatOptions],
    ) -> Iterator[ChatResult | LocalInferenceError]:
        """The reply to each conversation, in order, or the error that it met. `progress` gets the count so far.

        Conversations are read only as they are needed, and share forward passes on an engine with several slots.
        """
        if isinstance(conversations, str | Mapping) or not isinstance(conversations, Iterable):
            raise InvalidArgumentError("conversations must be a list of conversations.")
        options = {"anticipate": False, **options}
        # An iterator would be used up by the first conversation.
        options["tools"] = as_tools(options.get("tools"))
        options["stop"] = string_tuple("stop", options.get("stop"))
        self._plan((), options)
        starts = (partial(self.stream, messages, **options) for messages in conversations)
        return in_order(starts, _OPEN_STREAMS_PER_SLOT * self.engine.info.slots, progress)

    def prompt(self, messages: Conversation, **options: Unpack[ChatOptions]) -> Prompt:
        """Exactly what `stream` would give the engine."""
        return self._plan(messages, options).prompt

    def count_tokens(self, messages: Conversation, **options: Unpack[ChatOptions]) -> int:
        """How much of the context the prompt would take."""
        return len(self.engine.tokenize(self.prompt(messages, **options)))

    def prepare_prefix(self, messages: Conversation = (), **options: Unpack[ChatOptions]) -> Stats:
        """Evaluate or restore the system message and the tools now, so that the first reply starts sooner."""
        prefix = self._plan(messages, options).lasting
        return self.engine.prepare_prefix(prefix) if prefix.text else Stats()

    def anticipate(self, messages: Conversation, **options: Unpack[ChatOptions]) -> None:
        """Spend idle time on the next prompt of a conversation that ends with a reply. `stream` does this itself."""
        self.engine.anticipate(self._plan(messages, options).next_start())

    def close(self) -> None:
        if self._owns_engine:
            self.engine.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _plan(self, messages: Conversation, options: ChatOptions) -> ChatPlan:
        conversation = as_messages(messages)
        if not self.engine.info.capabilities.images and any(message.images for message in conversation):
            raise CannotSeeError(self.engine.info.name)
        return ChatPlan(self.profile, self.engine, conversation, options)

    def _extraction(self, source: Source, into: Schema, instructions: str, options: ChatOptions) -> ChatStream:
        json_schema_of(into)  # To `stream`, None would mean no schema.
        options = {"anticipate": False, **options, "schema": into}
        question = Message.from_parts("user", source if isinstance(source, list | tuple) else [cast(Part, source)])
        if question.images and instructions is EXTRACT_INSTRUCTIONS:
            instructions = _IMAGE_INSTRUCTIONS
        return self.stream([Message.system(instructions), question], **options)


def _accept(template: str | None, accepted: str | Iterable[str] | None) -> str:
    if template is None:
        raise TemplateError("This model has no chat template. Give one with template=, or use Engine for plain text.")
    check_type("template", template, str)
    if not template.strip():
        raise TemplateError("The chat template is empty.")
    digest = template_hash(template)
    if accepted is not None and digest not in map(str.lower, string_tuple("accepted_templates", accepted)):
        raise TemplateError(f"The chat template's SHA-256, {digest}, is not among accepted_templates.")
    return template


def extracted(result: ChatResult) -> Any:
    if result.cut_off and not result.error:
        raise ExtractionError(f"The reply was cut off ({result.finish_reason}) before its JSON ended.", result)
    if result.error or result.tool_calls:
        misfits = result.error.misfits if isinstance(result.error, ExtractionError) else ()
        raise ExtractionError(str(result.error or "The model called a tool instead of answering."), result, misfits)
    return result.value
