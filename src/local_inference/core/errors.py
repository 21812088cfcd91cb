"""The errors that the engine raises, and the base of every other error in the package."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:  # Importing dataclasses would slow down `local-inference --help`.
    from local_inference.core.result import GenerationResult


class LocalInferenceError(Exception):
    """Base of every error that this package raises on purpose."""


class InvalidArgumentError(LocalInferenceError, ValueError):
    """An argument has the wrong type or is out of range."""


class NativeLibraryError(LocalInferenceError):
    """llama.cpp, or the extension over it, could not be loaded."""


class ModelLoadError(LocalInferenceError):
    """A model or an adapter could not be loaded."""


class ModelNotFoundError(ModelLoadError):
    """No model has this path or name."""


class InvalidModelError(ModelLoadError):
    """The file is not a whole GGUF model."""


class EngineClosedError(LocalInferenceError):
    """The engine was closed, or belongs to the process that this one was forked from."""


class EmptyPromptError(InvalidArgumentError):
    """The prompt has no tokens."""


class PromptTooLongError(InvalidArgumentError):
    """The prompt does not fit in the context. One that is far too long is not `counted` to its end."""

    def __init__(self, prompt_tokens: int, context_tokens: int, counted: bool = True) -> None:
        super().__init__(prompt_tokens, context_tokens, counted)
        self.counted = counted
        self.prompt_tokens = prompt_tokens
        self.context_tokens = context_tokens

    def __str__(self) -> str:
        return (
            f"The prompt has {'' if self.counted else 'at least '}{self.prompt_tokens} tokens, "
            f"but the context holds {self.context_tokens}. Shorten it or raise context_tokens."
        )


class ImageError(InvalidArgumentError):
    """An image is damaged, too large or of a kind that is not read, or a prompt has too many."""


class CannotSeeError(InvalidArgumentError):
    """An image was given to a model that reads only text."""

    def __init__(self, model: str) -> None:
        super().__init__(model)
        self.model = model

    def __str__(self) -> str:
        return (
            f"{self.model} cannot see images. 'local-inference models' shows which models can. "
            "In Python, projector= gives a GGUF file its projector."
        )


class GrammarError(InvalidArgumentError):
    """A grammar or a JSON Schema cannot be compiled."""


class StateError(LocalInferenceError):
    """A saved state is damaged, belongs to another model, or cannot be written."""


class GenerationError(LocalInferenceError):
    """A generation failed after it had started. `result` holds what it had written."""

    def __init__(self, message: str, result: GenerationResult | None = None) -> None:
        super().__init__(message)
        self.result = result
