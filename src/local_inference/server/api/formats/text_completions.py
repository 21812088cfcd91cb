"""OpenAI's text completions."""

from collections.abc import Iterator
from itertools import accumulate
from typing import Any, ClassVar

from local_inference.core.result import GenerationResult
from local_inference.server.api.choices import Choices
from local_inference.server.api.endpoint import Cancellation, Json, WireAnswer
from local_inference.server.api.formats.bodies import Filled, SwitchedOff
from local_inference.server.api.formats.chat_constraints import by_gbnf
from local_inference.server.api.formats.openai import (
    MAX_CHOICES,
    Alternatives,
    GenerationBody,
    choice,
    chunks,
    finish_name,
    finite_logprob,
    heading,
    spelling,
    whole,
)
from local_inference.server.api.formats.settings import token_budget
from local_inference.server.api.writer import ServedWriter
from local_inference.server.errors import invalid

_DEFAULT_MAX_TOKENS = 16


class CompletionBody(GenerationBody):
    switched_off: ClassVar[SwitchedOff] = {
        **GenerationBody.switched_off,
        "suffix": ("",),
        "add_special_tokens": (True,),
    }

    prompt: str | Filled[str] | Filled[int] | Filled[Filled[int]]
    logprobs: Alternatives | None = None
    echo: bool = False

    def prompts(self) -> list[Any]:
        prompts = [self.prompt] if isinstance(self.prompt, str) or isinstance(self.prompt[0], int) else self.prompt
        if len(prompts) * self.n > MAX_CHOICES:
            raise invalid("prompt", f"the number of prompts times n may be {MAX_CHOICES} at most")
        if self.echo and (self.logprobs is not None or not isinstance(prompts[0], str)):
            raise invalid("echo", "it works with text prompts, and without logprobs")
        return list(prompts)


def answer(writer: ServedWriter, data: bytes, cancellation: Cancellation) -> WireAnswer:
    body = CompletionBody.read(writer.within_reach(data))
    prompts = body.prompts()
    max_tokens = token_budget(body.max_tokens, body.n_predict)
    choices = writer.complete(
        prompts,
        cancellation,
        sampling=body.sampling(),
        count=body.n,
        max_tokens=_DEFAULT_MAX_TOKENS if max_tokens is None else max_tokens,
        grammar=by_gbnf("grammar", body.grammar).grammar if body.grammar else None,
        stop=body.stop,
        logprobs=body.logprobs,
    )
    head = heading("cmpl", "text_completion", writer.name)
    entries = _entries(choices, body, prompts)
    return chunks(head, entries, choices, body) if body.stream else whole(head, entries, choices)


def _entries(choices: Choices[str, GenerationResult], body: CompletionBody, prompts: list[Any]) -> Iterator[Json]:
    for index, stream in choices:
        prompt = prompts[index // body.n]
        echo = prompt if body.echo else ""
        if body.stream:
            if echo:
                yield choice(index, text=echo)
            yield from (choice(index, text=piece) for piece in stream)
        result = choices.result(index, stream)
        finish = finish_name(result.finish_reason)
        offset = len(prompt) if isinstance(prompt, str) else 0
        logprobs = None if body.logprobs is None else _logprobs(result, offset)
        yield choice(index, finish, logprobs, text="" if body.stream else echo + result.text)


def _logprobs(result: GenerationResult, offset: int) -> Json:
    # A character is counted at its first byte, since its bytes can be spread over tokens.
    lengths = (len([byte for byte in token.piece if byte & 0xC0 != 0x80]) for token in result.logprobs)
    return {
        "tokens": list(map(spelling, result.logprobs)),
        "token_logprobs": list(map(finite_logprob, result.logprobs)),
        "top_logprobs": [
            {spelling(one): finite_logprob(one) for one in (*token.top, token)} for token in result.logprobs
        ],
        "text_offset": list(accumulate(lengths, initial=offset))[:-1],
    }
