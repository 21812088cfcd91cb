"""Every check, in the order of the report. Scripts rely on the ids, so an id never changes."""

from collections.abc import Callable

from local_inference.doctor import hardware, installation, model
from local_inference.doctor.report import Finding, Report, Result, Skip
from local_inference.doctor.subject import Subject

Check = Callable[[Subject], Finding]

# Checks import what they use as they run, so that a broken dependency fails only those that need it.
CHECKS: dict[str, tuple[str, Check]] = {
    "python": ("Python", installation.python),
    "dependencies": ("Dependencies", installation.dependencies),
    "native.load": ("Native library", installation.native_load),
    "native.pin": ("llama.cpp version", installation.pin),
    "native.files": ("Bundled libraries", installation.native_files),
    "native.hashes": ("Library hashes", installation.native_hashes),
    "native.clash": ("Other llama.cpp", installation.clash),
    "litert": ("LiteRT-LM", installation.litert),
    "cpu": ("CPU variant", hardware.cpu),
    "gpu": ("GPU", hardware.gpu),
    "threads": ("Threads", hardware.threads),
    "memory": ("Memory", hardware.memory),
    "disk": ("Disk", hardware.disk),
    "folders": ("Folders", hardware.folders),
    "model.file": ("Model file", model.file),
    "model.family": ("Model family", model.family),
    "model.fit": ("Model fit", model.fit),
    "model.runtime": ("Model runtime", model.runtime),
}


def _find(check: Check, subject: Subject) -> Finding:
    try:
        return check(subject)
    except Skip as reason:
        return Finding("skipped", str(reason))
    except ImportError as error:
        fix = "Install this package again, adding --force-reinstall to the pip command."
        return Finding("error", f"A dependency is broken: {error}", fix)
    except Exception as error:
        fix = "Mend the errors above first. If there are none, please report this."
        return Finding("error", f"The check itself failed: {type(error).__name__}: {error}", fix)


def examine(*, model: str | None = None, verify_natives: bool = False, strict: bool = False) -> Report:
    """Runs every check. None raises: a fault is a result."""
    subject = Subject(model, verify_natives)
    return Report(tuple(Result(key, title, *_find(check, subject)) for key, (title, check) in CHECKS.items()), strict)
