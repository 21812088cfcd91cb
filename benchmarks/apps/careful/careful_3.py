"""A planetarium's booth: a simulated command console, nested patches and a job queue, with no declared side effects.

Its turns are model-labelled.
"""

from typing import Literal

from pydantic import BaseModel

from local_inference import ITALIAN
from local_inference.testing import App

SYSTEM = """You assist the presenter in the booth of the Kestrel Hill Planetarium.
The dome seats 86 people. School groups pay 4 euros a head. The technician is Bogdan, on extension 217.
Show ids: moon, mars, aurora, comets, voyager."""
USAGE = "status | projector <north|south> <on|off> | doors <open|close> | cove <0-100>"


class Audio(BaseModel):
    language: Literal["en", "it", "de", "fr"] | None = None
    volume: int | None = None


class ShowPatch(BaseModel):
    price: float | None = None
    subtitles: bool | None = None
    audio: Audio | None = None


class Observer(BaseModel):
    latitude: float
    longitude: float


def _show(price, volume, cues):
    return {"price": price, "subtitles": False, "audio": {"language": "en", "volume": volume}, "cues": cues}


def make_app(italian=False):
    shows = {
        "moon": _show(8, 55, "gentle"),
        "mars": _show(11, 70, "dramatic"),
        "aurora": _show(9, 40, "green wash"),
        "comets": _show(7, 65, "strobe"),
        "voyager": _show(13, 60, "deep blue"),
    }
    dome = {"north": "on", "south": "off", "doors": "closed", "cove": 35}
    sky = {"latitude": 46.5, "longitude": 11.3}
    renders, archived = [], []

    def find(show_id):
        if show_id.lower() not in shows:
            raise KeyError(f"unknown show {show_id}")
        return shows[show_id.lower()]

    def domectl(command: str) -> str:
        """Run a dome console command: `status`, `projector <north|south> <on|off>`, `doors <open|close>`,
        or `cove <0-100>` (house lights, percent)."""
        match command.lower().removeprefix("domectl").split():
            case ["status"]:
                return "projector north={north} south={south} doors={doors} cove={cove}%".format(**dome)
            case ["projector", "north" | "south" as side, "on" | "off" as power]:
                dome[side] = power
            case ["doors", "open" | "close" as way]:
                dome["doors"] = "open" if way == "open" else "closed"
            case ["cove", level] if level.isdecimal() and int(level) <= 100:
                dome["cove"] = int(level)
            case _:
                return f"exit 2: invalid command. usage: {USAGE}"
        return "exit 0"

    def get_shows() -> list[dict]:
        """All shows with ticket price, subtitles, audio and lighting cues."""
        return [{"id": key, **show, "archived": key in archived} for key, show in shows.items()]

    def patch_show(show_id: str, patch: ShowPatch) -> None:
        """Partially update a show. Omitted fields keep their values."""
        show, fields = find(show_id), patch.model_dump(exclude_none=True)
        show["audio"].update(fields.pop("audio", {}))
        show.update(fields)

    def copy_cues(source: str, destination: str) -> None:
        """Overwrite the lighting cues of one show with those of another."""
        find(destination)["cues"] = find(source)["cues"]

    def archive_shows(ids: list[str]) -> dict:
        """Take shows off the programme."""
        keys = [each.lower() for each in ids]
        good = [key for key in keys if key in shows and key != "moon" and key not in archived]
        archived.extend(good)
        failed = {key: "has open bookings" if key == "moon" else "not listed" for key in keys if key not in good}
        return {"archived": good, "failed": failed}

    def observer(position: Observer | None = None) -> dict:
        """The place from which the sky is shown. Pass a position to change it."""
        if position:
            sky.update(position.model_dump())
        return dict(sky)

    def render_show(show_id: str, resolution: Literal["2k", "4k", "8k"] = "4k") -> dict:
        """Submit a show to the render farm."""
        find(show_id)
        renders.append({"show": show_id.lower(), "resolution": resolution})
        return {"state": "PENDING", "jobs_ahead": 3}

    def state():
        return {"shows": shows, "dome": dome, "sky": sky, "renders": renders, "archived": archived}

    settings = {"system": f"{SYSTEM}\nAnswer in Italian.", "texts": ITALIAN} if italian else {"system": SYSTEM}
    return App([domectl, get_shows, patch_show, copy_cues, archive_shows, observer, render_show], state, settings)
