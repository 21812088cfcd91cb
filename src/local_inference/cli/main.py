"""Finds a command and runs it. Only the chosen command's module is imported, so `--help` is quick."""

import importlib
import io
import os
import sys

from local_inference.core.errors import LocalInferenceError

PROGRAM = "local-inference"
# Name: (module in this package, function with typer annotations, summary).
COMMANDS: dict[str, tuple[str, str, str]] = {
    "run": ("run", "run", "Answer one prompt, with tools or a JSON Schema."),
    "eval": ("evaluate", "evaluate", "Score a model's calls against the calls that you expect."),
    "calibrate": ("calibrate", "calibrate", "Measure when a model should call, for every assistant that uses it."),
    "check": ("evaluate", "check", "Try chat, grammars, a tool round and the prefix store on a model."),
    "bench": ("bench", "bench", "Time prefill, decode and a tool turn on this machine."),
    "demo": ("demo", "demo", "Download a model and watch it call a Python function."),
    "chat": ("chat", "chat", "Chat in the terminal, with tools and confirmations."),
    "ui": ("ui", "ui", "Chat in the browser, with model setup, tools and saved conversations."),
    "serve": ("serve", "serve", "Serve an OpenAI-compatible API."),
    "batch": ("batch", "batch", "Answer each line of a JSON Lines file, several at a time."),
    "embed": ("batch", "embed", "Print the embeddings of texts."),
    "models": ("models", "models", "List the catalog and the installed models."),
    "pull": ("models", "pull", "Install a model and print its path."),
    "rm": ("models", "remove", "Delete installed models."),
    "verify": ("models", "verify", "Hash installed models again."),
    "import": ("models", "import_", "Convert a safetensors checkpoint to GGUF."),
    "manifest": ("models", "manifest_entry", "Print the manifest entry for a model file."),
    "doctor": ("doctor", "doctor", "Check the installation and this machine."),
}


def _usage() -> str:
    rows = "\n".join(f"  {name:<10} {summary}" for name, (_, _, summary) in COMMANDS.items())
    return f"Usage: {PROGRAM} COMMAND [OPTIONS]\n\n{rows}\n\nRun '{PROGRAM} COMMAND --help' for a command's options."


def _run(name: str, arguments: list[str]) -> None:
    import typer

    module, function, _ = COMMANDS[name]
    app = typer.Typer(
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.command(name)(getattr(importlib.import_module(f"local_inference.cli.{module}"), function))
    app(arguments, prog_name=f"{PROGRAM} {name}")


def main(arguments: list[str] | None = None) -> int:
    from local_inference.cli.terminal import printable

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    name, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if name in ("-h", "--help"):
        print(_usage())
        return 0
    if name == "--version":
        from importlib.metadata import version

        print(version(PROGRAM))
        return 0
    if name not in COMMANDS:
        print(f"There is no command {name!r}.\n\n{_usage()}", file=sys.stderr)
        return 2
    try:
        _run(name, rest)
    except SystemExit as exit:
        if isinstance(exit.code, int | None):
            return exit.code or 0
        # A user's tools file may end with `sys.exit("a message")`.
        print(f"Error: {printable(str(exit.code))}", file=sys.stderr)
        return 1
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (LocalInferenceError, OSError) as error:
        print(f"Error: {printable(str(error))}", file=sys.stderr)
        return 1
    return 0
