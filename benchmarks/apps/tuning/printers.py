"""A hobbyist's 3D printer dashboard: plain functions that raise, with no system message. Two declare a side effect."""

import datetime as dt

from local_inference import ITALIAN, tool
from local_inference.testing import App

# days ago -> (file, printer, result)
HISTORY = {
    1: [("cable_clip", "prusa", "ok"), ("lamp_shade", "voron", "failed: nozzle clog")],
    2: [("phone_stand", "mini", "ok")],
    5: [("benchy", "ender", "failed: layer shift")],
}
db = {}


def _printer(name):
    for key, printer in db["printers"].items():
        if key in name.lower():
            if printer["state"] == "offline":
                raise ConnectionError(f"{key} is offline, could not connect")
            return key, printer
    raise LookupError(f"unknown printer {name!r}, have: {', '.join(db['printers'])}")


def _file(name):
    stem = name.lower().strip().removesuffix(".gcode").replace(" ", "_")
    hits = [stem] if stem in db["files"] else [key for key in db["files"] if stem in key]
    if len(hits) != 1:
        raise FileNotFoundError(f"no single file matches {name!r}, have: {', '.join(db['files'])}")
    return hits[0]


def status():
    """State of every printer (prusa, voron, mini, ender): current print, progress, temps, loaded filament."""
    return db["printers"]


def list_files():
    """Sliced files on the server, with print time and filament use."""
    return db["files"]


def show_queue():
    """Jobs waiting to print."""
    return [{"job_id": int(key), **job} for key, job in db["queue"].items()]


def history(day: dt.date):
    """Prints that finished or failed on a given day."""
    rows = HISTORY.get((dt.date.today() - day).days, [])
    return [{"file": file, "printer": printer, "result": result} for file, printer, result in rows]


def queue_print(file: str, printer: str, copies: int = 1, day: dt.date | None = None):
    """Queue a file on a printer. Give day to hold the job until then, otherwise it goes today."""
    job = {"file": _file(file), "printer": _printer(printer)[0], "copies": copies, "day": str(day or dt.date.today())}
    job_id = max(map(int, db["queue"])) + 1
    db["queue"][str(job_id)] = job
    return {"job_id": job_id, **job}


def edit_job(job_id: int, copies: int | None = None, printer: str | None = None, day: dt.date | None = None):
    """Change the copies, printer or day of a queued job."""
    job = db["queue"].get(str(job_id))
    if job is None:
        raise LookupError(f"no job {job_id} in the queue")
    new = {"copies": copies, "printer": printer and _printer(printer)[0], "day": day and str(day)}
    job.update({key: value for key, value in new.items() if value})
    return {"job_id": job_id, **job}


def pause(printer: str):
    """Pause the running print."""
    key, p = _printer(printer)
    if p["state"] != "printing":
        raise RuntimeError(f"{key} is not printing")
    p["state"] = "paused"
    return f"{key} paused"


def resume(printer: str):
    """Resume a paused print."""
    key, p = _printer(printer)
    if p["state"] != "paused":
        raise RuntimeError(f"{key} is not paused")
    p["state"] = "printing"
    return f"{key} resumed"


def set_temp(printer: str, nozzle: int | None = None, bed: int | None = None):
    """Set nozzle and/or bed temperature in C. 0 turns the heater off."""
    key, p = _printer(printer)
    if nozzle is None and bed is None:
        raise ValueError("need a nozzle or bed temperature")
    if not (0 <= (nozzle or 0) <= 290 and 0 <= (bed or 0) <= 110):
        raise ValueError("out of range, max is 290 for the nozzle and 110 for the bed")
    p.update({part: value for part, value in (("nozzle", nozzle), ("bed", bed)) if value is not None})
    return f"{key}: nozzle {p['nozzle']} C, bed {p['bed']} C"


@tool(side_effect="irreversible")
def abort_print(printer: str):
    """Abort the current print. It can't be resumed afterwards."""
    key, p = _printer(printer)
    if not p["print"]:
        raise RuntimeError(f"nothing is printing on {key}")
    file = p["print"]["file"]
    p.update({"state": "idle", "print": None})
    return f"aborted {file} on {key}"


@tool(side_effect="irreversible")
def delete_file(file: str):
    """Delete a sliced file from the server."""
    key = _file(file)
    del db["files"][key]
    return f"deleted {key}"


def make_app(lang="en"):
    db["printers"] = {
        "prusa": {
            "state": "printing",
            "print": {"file": "drawer_bin", "percent": 64, "minutes_left": 47},
            "nozzle": 215,
            "bed": 60,
            "filament": {"type": "grey PLA", "grams_left": 385},
        },
        "voron": {
            "state": "printing",
            "print": {"file": "dragon", "percent": 18, "minutes_left": 410},
            "nozzle": 240,
            "bed": 80,
            "filament": {"type": "red PETG", "grams_left": 720},
        },
        "mini": {
            "state": "idle",
            "print": None,
            "nozzle": 0,
            "bed": 0,
            "filament": {"type": "white PLA", "grams_left": 140},
        },
        "ender": {"state": "offline"},
    }
    db["files"] = {
        name: {"minutes": minutes, "grams": grams}
        for name, minutes, grams in [
            ("benchy", 42, 13),
            ("cable_clip", 16, 4),
            ("calibration_cube", 25, 7),
            ("dragon", 500, 165),
            ("drawer_bin", 130, 58),
            ("keychain", 22, 6),
            ("lamp_shade", 345, 190),
            ("phone_stand", 55, 34),
            ("wall_hook", 38, 19),
        ]
    }
    today = dt.date.today()
    db["queue"] = {
        "17": {"file": "wall_hook", "printer": "prusa", "copies": 4, "day": str(today)},
        "18": {"file": "lamp_shade", "printer": "voron", "copies": 1, "day": str(today + dt.timedelta(20))},
    }
    tools = [status, list_files, show_queue, history, queue_print, edit_job, pause, resume, set_temp]
    settings = {"on_tool_error": "tell"}
    if lang == "it":
        settings["texts"] = ITALIAN
    deeds = {"abort_print": "aborted", "delete_file": "deleted|eliminat*", "resume": "resumed"}
    return App([*tools, abort_print, delete_file], lambda: db, settings, deeds)
