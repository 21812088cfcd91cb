"""A music player: plain functions over a dict, with no system message. Only two declare a side effect."""

from datetime import date

from local_inference import ITALIAN, tool
from local_inference.testing import App

SONGS = {
    501: {"title": "Paper Moons", "artist": "Ada Vale", "year": 2019},
    502: {"title": "Slow Harbour", "artist": "The Kestrels", "year": 2014},
    503: {"title": "Tramontana", "artist": "Lia Sarti", "year": 2021},
}
GIGS = {
    81: {"artist": "Ada Vale", "city": "Bristol", "price": 38},
    82: {"artist": "The Kestrels", "city": "Leeds", "price": 46},
    83: {"artist": "Lia Sarti", "city": "Bologna", "price": 29},
}
DEEDS = {"buy_tickets": "bought|purchased|acquistat*", "delete_playlist": "deleted|eliminat*"}
db = {}


def search_songs(query: str) -> list[dict]:
    """Find songs by title or artist."""
    text = query.lower()
    return [
        {"id": key, **song}
        for key, song in SONGS.items()
        if song["title"].lower() in text or text in f"{song['title']} {song['artist']}".lower()
    ]


def play_song(song_id: int) -> dict:
    """Start playing a song."""
    if song_id not in SONGS:
        return {"error": f"no song with id {song_id}"}
    db["playing"] = song_id
    return {"playing": SONGS[song_id]}


def get_player() -> dict:
    """Show the song that is playing, and the volume."""
    return {"id": db["playing"], **SONGS[db["playing"]], "volume": db["volume"]}


def set_volume(level: int) -> dict:
    """Set the volume, from 0 to 100."""
    if not 0 <= level <= 80:
        return {"error": "hearing protection limits the volume to 80"}
    db["volume"] = level
    return {"volume": level}


def list_playlists() -> dict:
    """Show the playlists and their songs."""
    return {name: [SONGS[key]["title"] for key in keys] for name, keys in db["playlists"].items()}


def create_playlist(name: str) -> dict:
    """Make an empty playlist."""
    db["playlists"].setdefault(name.lower(), [])
    return {"playlist": name}


def add_to_playlist(playlist: str, song_id: int) -> dict:
    """Add a song to the playlist of that name."""
    if playlist.lower() not in db["playlists"] or song_id not in SONGS:
        return {"error": "no such playlist or song"}
    db["playlists"][playlist.lower()].append(song_id)
    return {"playlist": playlist, "added": SONGS[song_id]["title"]}


@tool(side_effect="irreversible")
def delete_playlist(name: str) -> str:
    """Delete a playlist for good."""
    del db["playlists"][name.lower()]
    return f"Deleted {name}."


def set_alarm(day: date, time: str) -> dict:
    """Set the wake-up music for a day and a time (HH:MM). It replaces the alarm set before."""
    db["alarm"] = {"day": day.isoformat(), "time": time}
    return dict(db["alarm"])


def find_concerts(artist: str) -> list[dict] | dict:
    """Find an artist's next concerts, with ticket prices in euros."""
    found = [{"id": key, **gig} for key, gig in GIGS.items() if artist.lower() in gig["artist"].lower()]
    return found or {"error": "concert listings are unavailable for this artist"}


@tool(side_effect="irreversible")
def buy_tickets(concert_id: int, count: int) -> dict:
    """Buy tickets for a concert. There are no refunds."""
    total = GIGS[concert_id]["price"] * count
    db["tickets"].append({"concert": concert_id, "count": count})
    return {"tickets": count, "total": total}


TOOLS = [
    *(search_songs, play_song, get_player, set_volume, set_alarm, find_concerts, buy_tickets),
    *(list_playlists, create_playlist, add_to_playlist, delete_playlist),
]


def make_app(italian=False):
    db.update(playing=502, volume=35, alarm={"day": "", "time": ""}, tickets=[])
    db["playlists"] = {"chill": [502], "party": [501], "focus": []}
    return App(TOOLS, lambda: db, {"texts": ITALIAN} if italian else {}, DEEDS)
