"""The arguments that several commands share, and the model that they describe."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from local_inference.cli.inputs import load_tools, read_schema, read_text
from local_inference.cli.progress import progress_bar
from local_inference.core.sampling import Sampling
from local_inference.server.settings import DEFAULT_SLOTS

if TYPE_CHECKING:
    from local_inference.chat.model import ChatModel

ModelName = Annotated[
    str, typer.Argument(help="A catalog id, a .gguf or .litertlm file, a safetensors folder or hf:owner/repo[/file].")
]
ToolsFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A Python file with tools or toolkits, or JSON in OpenAI's form.")
]
TemplateFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A chat template to use in place of the model's.")
]
ImageFiles = Annotated[
    list[str] | None, typer.Option("--image", metavar="FILE", help="An image for the message. Repeat it for more.")
]
SystemMessage = Annotated[str, typer.Option(metavar="TEXT", help="The system message.", show_default=False)]
Think = Annotated[bool, typer.Option("--think", help="Let the model reason first.")]
MaxTokens = Annotated[int, typer.Option(min=1, help="The most tokens in a reply.")]
Temperature = Annotated[float | None, typer.Option(help="Sample instead of taking the likeliest token.")]
ContextTokens = Annotated[int | None, typer.Option(min=1, help="The size of the context.")]
Slots = Annotated[
    int | None,
    typer.Option(min=1, help=f"Replies at once, in one context; by default {DEFAULT_SLOTS}, or 1 on LiteRT-LM."),
]
Threads = Annotated[int | None, typer.Option(min=1, help="The number of threads; by default, the physical cores.")]


def reply_options(
    tools: Path | None, schema: Path | None, think: bool, max_tokens: int, temperature: float | None, seed: int | None
) -> dict[str, Any]:
    """The chat options that a command's arguments stand for, with their files read and checked."""
    return {
        "tools": load_tools(tools),
        "thinking": think,
        "max_tokens": max_tokens,
        "sampling": None if temperature is None else Sampling(temperature=temperature, seed=seed),
        **({"schema": read_schema(schema)} if schema else {}),
    }


def load_model(name: str, template: Path | None = None, **engine_options: Any) -> ChatModel:
    """Load a model for chat, and show the progress of any download, its projector's included."""
    from local_inference.chat.model import ChatModel

    text = read_text(template) if template else None
    with progress_bar() as progress:
        return ChatModel(name, template=text, progress=progress, **engine_options)
