"""The arguments that several commands share, and the model that they describe."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from local_inference.cli.inputs import read_text

if TYPE_CHECKING:
    from local_inference.chat.model import ChatModel

ModelName = Annotated[
    str, typer.Argument(help="A catalog id, a .gguf file, a safetensors folder or hf:owner/repo[/file.gguf].")
]
ToolsFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A Python file with @tool functions, or JSON in OpenAI's form.")
]
TemplateFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A chat template to use in place of the model's.")
]
ContextTokens = Annotated[int | None, typer.Option(min=1, help="The size of the context.")]
Slots = Annotated[int, typer.Option(min=1, help="How many replies run at once. They share the one context.")]
Threads = Annotated[int | None, typer.Option(min=1, help="The number of threads; by default, the physical cores.")]


def load_model(name: str, template: Path | None = None, **engine_options: Any) -> ChatModel:
    """Shows the progress of any download."""
    from local_inference.chat.model import ChatModel
    from local_inference.cli.progress import progress_bar

    text = read_text(template) if template else None
    with progress_bar() as progress:
        return ChatModel(name, template=text, progress=progress, **engine_options)
