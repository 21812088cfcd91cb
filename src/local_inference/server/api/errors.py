"""The status, code and words that a client gets for each failure of a request."""

import logging

from local_inference.chat.errors import MessageError, TemplateError, ToolDefinitionError
from local_inference.core.errors import (
    CannotSeeError,
    EngineClosedError,
    GenerationError,
    InvalidArgumentError,
    LocalInferenceError,
    PromptTooLongError,
)
from local_inference.server.errors import ApiError

_log = logging.getLogger("local_inference.server")


def as_api_error(error: BaseException, prompt_field: str | None = None) -> ApiError:
    """What to tell the client of `error`. `prompt_field` is the request's field that holds the prompt."""
    match error:
        case ApiError():
            return error
        case PromptTooLongError():
            subject = "a text in 'prompt'" if prompt_field == "prompt" else "the request"
            return too_long(error, prompt_field, subject, "Shorten it, or raise the server's --context-tokens.")
        case CannotSeeError():
            message = f"{error.model} cannot see images. Leave them out, or serve a model that can."
            return ApiError(400, message, code="invalid_value", param=prompt_field)
        case InvalidArgumentError():
            fields = {MessageError: prompt_field, TemplateError: prompt_field, ToolDefinitionError: "tools"}
            return ApiError(400, str(error), code="invalid_value", param=fields.get(type(error)))
        case EngineClosedError() | BaseException(__cause__=EngineClosedError()):
            return ApiError(503, "The model is closed.", code="model_closed")
        case GenerationError():
            _log.warning("A generation failed: %s", error)
            return ApiError(500, str(error), code="generation_failed")
    _log.error("A request failed.", exc_info=error)
    return ApiError(500, str(error) if isinstance(error, LocalInferenceError) else "The server failed; see its log.")


def too_long(error: PromptTooLongError, param: str | None, subject: str, remedy: str = "Shorten it.") -> ApiError:
    # Clients look for OpenAI's first words to learn that they should shorten the conversation.
    message = (
        f"This model's maximum context length is {error.context_tokens} tokens, "
        f"and {subject} has {'' if error.counted else 'at least '}{error.prompt_tokens} tokens. {remedy}"
    )
    return ApiError(400, message, code="context_length_exceeded", param=param)
