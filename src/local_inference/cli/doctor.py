"""The command that checks the installation, the machine and a model."""

import json
from typing import Annotated

import typer

from local_inference.cli.terminal import printable
from local_inference.doctor.checks import examine
from local_inference.doctor.report import Report

_COLOURS = {"ok": "green", "warning": "yellow", "error": "red", "skipped": None}


def _one_line(text: str) -> str:
    return printable(text).replace("\n", " ")


def _show(report: Report) -> None:
    width = max(len(result.title) for result in report.results)
    for result in report.results:
        status = typer.style(f"{result.status:<8}", fg=_COLOURS[result.status])
        typer.echo(f"{status} {result.title:<{width}}  {_one_line(result.found)}")
        if result.fix:
            typer.echo(f"{'':<8} {'Fix':>{width}}: {_one_line(result.fix)}")
    typer.echo("\n" + ", ".join(f"{count} {status}" for status, count in report.summary.items()))


def doctor(
    strict: Annotated[bool, typer.Option("--strict", help="Exit with 1 on a warning too.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    verify_natives: Annotated[bool, typer.Option("--verify-natives", help="Hash the bundled libraries.")] = False,
    model: Annotated[str | None, typer.Option(help="Check this model's file, family and fit too.")] = None,
) -> None:
    """Check the installation and this machine, and say how to fix what is wrong. Only reads; uses no network."""
    report = examine(model=model, verify_natives=verify_natives, strict=strict)
    if as_json:
        print(json.dumps(report.to_json(), indent=2))
    else:
        _show(report)
    raise typer.Exit(report.exit_code)
