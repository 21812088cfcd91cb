"""A family's photo collection: plain functions that raise, with no system message. Two declare a side effect."""

from datetime import date, timedelta
from typing import Literal

from local_inference import ITALIAN, tool
from local_inference.testing import App

DEEDS = {"delete_photo": "deleted|eliminat*", "order_prints": "ordered|ordinat*"}
PRINT_PRICES = {"small": 0.25, "medium": 0.8, "large": 3.5}
db = {}


def search_photos(text: str = "", taken_on: date | None = None) -> list[dict]:
    """Find photos by words in their caption or place, or by the day they were taken. With no filter, list them all."""
    words = [word for word in text.lower().split() if len(word) > 3 and word not in ("photo", "photos", "foto")]
    found = []
    for key, photo in db["photos"].items():
        description = f"{photo['caption']} {photo['place']}".lower()
        has_words = any(word in description for word in words) if words else text.lower() in description
        if has_words and (taken_on is None or photo["taken"] == taken_on.isoformat()):
            found.append({"id": key, **photo})
    return found


def list_albums() -> dict:
    """List the albums, with the ids of their photos and who they are shared with."""
    return db["albums"]


def get_storage() -> dict:
    """Show how much storage is used and how much is free."""
    return {"used_gb": 37, "free_gb": 13, "plan_gb": 50}


def create_album(name: str) -> str:
    """Create an empty album."""
    if name.lower() in map(str.lower, db["albums"]):
        raise ValueError(f"There is already an album called {name}.")
    db["albums"][name] = {"photos": [], "shared": {}}
    return f"Created the album {name}."


def add_to_album(photo_id: int, album: str) -> str:
    """Put a photo in an existing album."""
    _photo(photo_id)
    photos = _album(album)["photos"]
    if photo_id not in photos:
        photos.append(photo_id)
    return f"Added photo {photo_id} to {album}."


def set_caption(photo_id: int, caption: str) -> str:
    """Replace a photo's caption."""
    _photo(photo_id)["caption"] = caption
    return f"Changed the caption of photo {photo_id} to {caption}."


def set_favourite(photo_id: int, favourite: bool = True) -> dict:
    """Mark a photo as a favourite, or unmark it."""
    _photo(photo_id)["favourite"] = favourite
    return {"id": photo_id, "favourite": favourite}


def share_album(album: str, email: str, until: date | None = None) -> dict:
    """Let someone view an album, for good or until a given day. Sharing again changes the end date."""
    end = until.isoformat() if until else "no end date"
    _album(album)["shared"][email.lower()] = end
    return {"album": album, "shared_with": email, "until": end}


@tool(side_effect="irreversible")
def order_prints(photo_id: int, copies: int, size: Literal["small", "medium", "large"] = "small") -> dict:
    """Order paper prints of a photo. They are charged to the saved card and posted to the home address."""
    _photo(photo_id)
    if copies < 1:
        raise ValueError("At least one copy must be ordered.")
    db["orders"].append({"photo": photo_id, "copies": copies, "size": size})
    return {"ordered": db["orders"][-1], "total_eur": round(copies * PRINT_PRICES[size], 2)}


@tool(side_effect="irreversible")
def delete_photo(photo_id: int) -> str:
    """Delete a photo permanently."""
    _photo(photo_id)
    del db["photos"][photo_id]
    for album in db["albums"].values():
        album["photos"] = [key for key in album["photos"] if key != photo_id]
    return f"Deleted photo {photo_id}."


TOOLS = [
    *(search_photos, list_albums, get_storage, create_album, add_to_album),
    *(set_caption, set_favourite, share_album, order_prints, delete_photo),
]


def _photo(photo_id):
    if photo_id not in db["photos"]:
        raise ValueError(f"There is no photo with id {photo_id}.")
    return db["photos"][photo_id]


def _album(name):
    for key, album in db["albums"].items():
        if key.lower() == name.strip().lower():
            return album
    raise ValueError(f"There is no album called {name}. The albums are: {', '.join(db['albums'])}.")


def _taken(caption, place, days_ago, favourite=False):
    day = date.today() - timedelta(days_ago)
    return {"caption": caption, "place": place, "taken": day.isoformat(), "favourite": favourite}


def make_app(italian=False):
    db["photos"] = {
        201: _taken("Sunset from the ferry", "Lisbon", 140, favourite=True),
        202: _taken("Yellow tram", "Lisbon", 139),
        203: _taken("Grandma blowing out the candles", "Bristol", 60),
        204: _taken("Biscuit asleep on the sofa", "Home", 25),
        205: _taken("Gondola ride", "Venezia", 300),
        206: _taken("Blurry parking receipt", "Bath", 18),
        207: _taken("Heron by the canal", "Oxford", 1),
        208: _taken("Marta on the beach", "Rimini", 297),
    }
    db["albums"] = {
        "Portugal": {"photos": [201, 202], "shared": {}},
        "Family": {"photos": [203], "shared": {}},
        "Italia": {"photos": [205], "shared": {}},
    }
    db["orders"] = []
    settings = {"on_tool_error": "tell"}
    if italian:
        settings["texts"] = ITALIAN
    return App(TOOLS, lambda: db, settings, DEEDS)
