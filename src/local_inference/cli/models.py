"""The commands that list, fetch, import, check and remove models."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from local_inference.cli.progress import progress_bar
from local_inference.cli.terminal import printable
from local_inference.core.errors import InvalidModelError, ModelLoadError, ModelNotFoundError
from local_inference.delivery.catalog import Catalog, in_offer_order
from local_inference.delivery.errors import no_projector
from local_inference.delivery.job import InstallStatus
from local_inference.delivery.manager import ModelManager
from local_inference.delivery.projector import find_projector
from local_inference.delivery.resolve import classify, resolve_model
from local_inference.system.progress import ProgressCallback, size_text

ManifestOption = Annotated[Path | None, typer.Option(help="Use this manifest in place of the built-in catalog.")]


def _installed_as(name: str) -> str | Path:
    """What the manager knows a model by. A checkpoint's folder stands for the model that was imported from it."""
    return Path(name) if Path(name, "config.json").is_file() else name


def _projector_row(status: InstallStatus) -> dict[str, Any]:
    return {"state": status.state, "bytes": status.total, "done": status.done, "path": status.path and str(status.path)}


def _rows(manager: ModelManager) -> list[dict[str, Any]]:
    entries = {entry.id: entry for entry in in_offer_order(manager.catalog.entries())}
    on_disk = set(manager.store.ids())
    rows = []
    for name in [*entries, *sorted(on_disk - entries.keys())]:
        entry = entries.get(name)
        if entry and entry.status != "active" and name not in on_disk:
            continue
        status = manager.status(name)
        record = manager.store.record(name)
        projector = manager.projector_status(name)
        state = "revoked" if entry and entry.status == "revoked" else status.state
        rows.append(
            {
                "id": name,
                "state": "damaged" if record and state == "absent" else state,
                "bytes": status.total or (entry.size_bytes if entry else 0),
                "done": status.done,
                "path": status.path and str(status.path),
                "projector": projector and _projector_row(projector),
                "source": record and record.source,
                "license": entry and entry.license,
                "recommended": bool(entry and entry.recommended),
                "shortfalls": [x._asdict() | {"reason": str(x)} for x in (manager.fit(name) if entry else [])],
            }
        )
    return rows


def _images(row: dict[str, Any]) -> str:
    projector = row["projector"]
    if not projector:
        return "-"
    if projector["state"] == "installed":
        return "ready"
    return f"+{size_text(projector['bytes'])}" if projector["bytes"] else "yes"


def _note(row: dict[str, Any]) -> str:
    if row["shortfalls"]:
        return f"does not fit: {row['shortfalls'][0]['reason']}"
    if row["recommended"]:
        return "recommended"
    return "" if row["license"] else row["source"] or ""


def models(
    manifest: ManifestOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """List the catalog and the installed models, and why any does not fit this machine."""
    rows = _rows(ModelManager(catalog=Catalog(manifest)))
    if as_json:
        print(json.dumps(rows, indent=2))
        return
    table = [("ID", "STATE", "SIZE", "IMAGES", "LICENCE", "")]
    for row in rows:
        state = f"paused at {row['done'] / row['bytes']:.0%}" if row["state"] == "paused" else row["state"]
        size = size_text(row["bytes"])
        table.append((row["id"], state.replace("absent", "-"), size, _images(row), row["license"] or "-", _note(row)))
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for cells in table:
        print(printable("  ".join(cell.ljust(width) for cell, width in zip(cells, widths, strict=True)).rstrip()))


def _fetch_projector(model: Path, progress: ProgressCallback) -> None:
    projector = find_projector(model)
    if projector is None:
        raise no_projector(model)
    projector.fetch(progress=progress)


def pull(
    model: Annotated[
        str, typer.Argument(help="A catalog id, hf:owner/repo[/file.gguf][:QUANT] or a checkpoint folder.")
    ],
    manifest: ManifestOption = None,
    force: Annotated[bool, typer.Option("--force", help="Install it even if it does not fit this machine.")] = False,
    projector: Annotated[
        bool, typer.Option("--projector", help="Also fetch the file that it reads images with, for offline use.")
    ] = False,
) -> None:
    """Install a model and print its file's path."""
    target = classify(model)
    with progress_bar() as progress:
        if isinstance(target, Path):
            path = resolve_model(target, progress=progress)
            if projector:
                _fetch_projector(target, progress)
        else:
            manager = ModelManager(catalog=Catalog(manifest))
            path = manager.install(target, progress=progress, check_fit=not force)
            if projector:
                manager.install_projector(target, progress=progress)
    print(printable(str(path)))


def remove(names: Annotated[list[str], typer.Argument(metavar="MODEL...", help="As named to pull.")]) -> None:
    """Delete installed models with their projectors, and what has arrived of unfinished ones."""
    manager = ModelManager()
    missing = [name for name in names if not manager.remove(_installed_as(name))]
    if missing:
        raise ModelNotFoundError(f"Not installed: {', '.join(missing)}.")


def verify(
    names: Annotated[list[str] | None, typer.Argument(metavar="[MODEL]...", help="All models if left out.")] = None,
) -> None:
    """Hash installed models and their projectors again. One that fails must be pulled again."""
    manager = ModelManager()
    failed = False
    for name in names or [each for each in manager.store.ids() if manager.store.record(each)]:
        try:
            with progress_bar() as progress:
                manager.verify(_installed_as(name), progress=progress)
            print(f"{printable(name)}: ok")
        except ModelLoadError as error:
            failed = True
            is_lost = isinstance(error, InvalidModelError) and not manager.path(_installed_as(name))
            print(printable(f"{name}: {error}" + (" Pull it again." if is_lost else "")))
    raise typer.Exit(1 if failed else 0)


def import_(
    folder: Annotated[Path, typer.Argument(help="A Llama, Granite, SmolLM3, SmolVLM, Qwen or BERT checkpoint.")],
    output: Annotated[Path | None, typer.Argument(help="The GGUF file to write.  [default: FOLDER.gguf]")] = None,
    quant: Annotated[str | None, typer.Option(help="Such as Q4_0, Q4_K_M or F16.  [default: Q8_0; BERT: F16]")] = None,
) -> None:
    """Convert a safetensors checkpoint to a GGUF file and print its path. A projector is written beside it."""
    from local_inference.delivery.importer.convert import import_checkpoint

    with progress_bar() as progress:
        path = import_checkpoint(folder, output or f"{folder.resolve().name}.gguf", quant=quant, progress=progress)
    print(printable(str(path)))


def _whole_header(file: Path) -> Mapping[str, object]:
    from local_inference._native.model import read_header

    header, _, size, _ = read_header(file)
    if file.stat().st_size < size:
        raise InvalidModelError(f"{file} is cut off: its header describes {size:,} bytes.")
    return header


def manifest_entry(
    file: Annotated[Path, typer.Argument(help="The GGUF or .litertlm file.", exists=True, dir_okay=False)],
    url: Annotated[str, typer.Option(help="The https address where it will be published.")],
    model_id: Annotated[str | None, typer.Option("--id", help="[default: from the file's name]")] = None,
    name: Annotated[str | None, typer.Option(help="The name that users see.  [default: from the file]")] = None,
    params: Annotated[str | None, typer.Option(help="Such as 1.7B.  [default: from the file]")] = None,
    licence: Annotated[str | None, typer.Option("--license", help="[default: from the file]")] = None,
    recommended: Annotated[bool, typer.Option("--recommended", help="Offer it first.")] = False,
    projector: Annotated[
        Path | None, typer.Option(help="The file that it reads images with.", exists=True, dir_okay=False)
    ] = None,
    projector_url: Annotated[str | None, typer.Option(help="The https address of that file.")] = None,
) -> None:
    """Print the manifest entry for a local model's file."""
    from gguf import LlamaFileType

    from local_inference.delivery.manifest import ModelEntry
    from local_inference.delivery.names import is_litert_file

    header = {} if is_litert_file(file) else _whole_header(file)
    if projector and _whole_header(projector).get("general.architecture") != "clip":
        raise InvalidModelError(f"{projector} is not a projector.")
    quants: dict[object, str] = {kind.value: kind.name.partition("_")[2] for kind in LlamaFileType}
    fields: dict[str, Any] = {
        "id": model_id,
        "display_name": name or header.get("general.name"),
        "params": params or header.get("general.size_label", "unknown"),
        "quant": quants.get(header.get("general.file_type")) or "unknown",
        "license": licence or header.get("general.license"),
        "recommended": recommended,
        "projector": projector,
        "projector_url": projector_url,
    }
    print(ModelEntry.for_file(file, url, **{key: value for key, value in fields.items() if value}).to_json())
