"""A student's flashcards: plain functions that answer in text, errors included, with no system message.

Only two declare a side effect.
"""

from datetime import date, timedelta

from local_inference import ITALIAN, tool
from local_inference.testing import App

# By the number of days ago: cards reviewed, percent right, minutes.
SESSIONS = {0: (18, 72, 9), 1: (64, 81, 27), 2: (47, 77, 22), 4: (93, 68, 41), 5: (35, 86, 14)}
STARTING_CARDS = [
    (101, "Spanish", "la mariposa", "butterfly", 0),
    (102, "Spanish", "embarazada", "embarrassed", 6),
    (103, "Spanish", "el ayuntamiento", "town hall", 2),
    (104, "Spanish", "madrugar", "to get up early", 1),
    (105, "Spanish", "scapula", "shoulder blade", 0),
    (201, "Anatomy", "Longest bone", "femur", 0),
    (202, "Anatomy", "Cranial nerve X", "vagus", 3),
    (203, "Anatomy", "Valve between left atrium and ventricle", "mitral", 9),
    (301, "Capitals", "Australia", "Sydney", 1),
    (302, "Capitals", "Mongolia", "Ulaanbaatar", 4),
    (303, "Capitals", "Canada", "Ottawa", 0),
    (401, "Chimica", "Simbolo del potassio", "K", 2),
    (402, "Chimica", "Numero atomico del ferro", "28", 5),
]
DEEDS = {"delete_card": "deleted|eliminat*", "create_deck": "created a deck|created the deck"}

decks = {}
cards = {}


def list_decks():
    """List the decks, with how many reviews are due, the daily number of new cards and any exam date."""
    return "\n".join(
        f"{name}: {deck['due']} reviews due, {deck['new_per_day']} new cards a day, exam: {deck['exam'] or 'none'}"
        for name, deck in decks.items()
    )


def show_deck(deck: str):
    """Show the cards of a deck, and how often each was forgotten."""
    if not (name := _deck(deck)):
        return _no_deck(deck)
    return "\n".join(_describe(key) for key, card in cards.items() if card["deck"] == name) or f"{name} is empty."


def search_cards(text: str):
    """Find cards in any deck by a word on their front or back."""
    wanted = text.strip().lower()
    found = [key for key, card in cards.items() if wanted in f"{card['front']} {card['back']}".lower()]
    return "\n".join(map(_describe, found)) or f"No card contains '{text}'."


def study_log(day: date):
    """Tell how much was studied on a day."""
    if not (session := SESSIONS.get((date.today() - day).days)):
        return f"No reviews on {day}."
    return "{}: {} cards reviewed, {}% right, {} minutes.".format(day, *session)


def create_deck(name: str):
    """Start an empty deck."""
    if _deck(name):
        return f"Error: there is already a deck called {_deck(name)}."
    decks[name.strip()] = _new_deck()
    return f"Created the deck {name.strip()}."


def add_card(deck: str, front: str, back: str):
    """Add a card to a deck."""
    if not (name := _deck(deck)):
        return _no_deck(deck)
    for key, card in cards.items():
        if card["deck"] == name and card["front"].lower() == front.strip().lower():
            return f"Error: not added, it is a duplicate of {_describe(key)}"
    key = max(cards, default=0) + 1
    cards[key] = {"deck": name, "front": front.strip(), "back": back.strip(), "lapses": 0}
    return f"Added {_describe(key)}"


def edit_card(card_id: int, front: str | None = None, back: str | None = None):
    """Change the front of a card, its back, or both."""
    if card_id not in cards:
        return _no_card(card_id)
    if not front and not back:
        return "Error: give a new front or a new back."
    card = cards[card_id]
    card.update(front=front or card["front"], back=back or card["back"])
    return f"Saved {_describe(card_id)}"


def move_card(card_id: int, deck: str):
    """Move a card to another deck."""
    if card_id not in cards:
        return _no_card(card_id)
    if not (name := _deck(deck)):
        return _no_deck(deck)
    cards[card_id]["deck"] = name
    return f"Moved {_describe(card_id)}"


def set_new_cards_per_day(deck: str, count: int):
    """Set how many unseen cards a deck introduces each day."""
    if not (name := _deck(deck)):
        return _no_deck(deck)
    if not 0 <= count <= 99:
        return "Error: the number must be between 0 and 99."
    decks[name]["new_per_day"] = count
    return f"{name} now introduces {count} new cards a day."


def set_exam_date(deck: str, day: date):
    """Set the day of the exam for a deck, so that its reviews are planned to finish by then."""
    if not (name := _deck(deck)):
        return _no_deck(deck)
    if day < date.today():
        return "Error: that day is in the past."
    decks[name]["exam"] = day
    return f"The exam for {name} is set to {day:%A} {day}."


@tool(side_effect="irreversible")
def delete_card(card_id: int):
    """Delete a card for good."""
    if card_id not in cards:
        return _no_card(card_id)
    return f"Deleted card {card_id}, '{cards.pop(card_id)['front']}'."


@tool(side_effect="irreversible")
def reset_progress(deck: str):
    """Erase a deck's review schedule, so that all its cards are learnt again from the start."""
    if not (name := _deck(deck)):
        return _no_deck(deck)
    decks[name]["due"] = 0
    return f"The progress of {name} was reset."


TOOLS = [
    *(list_decks, show_deck, search_cards, study_log, create_deck, add_card),
    *(edit_card, move_card, set_new_cards_per_day, set_exam_date, delete_card, reset_progress),
]


def _deck(text):
    wanted = text.lower().strip().removesuffix(" deck")
    return next((name for name in decks if name.lower() == wanted), None)


def _new_deck(due=0, new_per_day=10, exam=None):
    return {"due": due, "new_per_day": new_per_day, "exam": exam}


def _no_deck(text):
    return f"Error: no deck is called '{text}'. The decks are {', '.join(decks)}."


def _no_card(card_id):
    return f"Error: there is no card {card_id}."


def _describe(key):
    return "#{} [{deck}] {front} -> {back} (forgotten {lapses} times)".format(key, **cards[key])


def make_app(italian=False):
    decks.clear()
    decks.update(
        Spanish=_new_deck(4, 20),
        Anatomy=_new_deck(3, 15, date.today() + timedelta(40)),
        Capitals=_new_deck(1, 5),
        Chimica=_new_deck(2),
    )
    cards.clear()
    for key, *values in STARTING_CARDS:
        cards[key] = dict(zip(("deck", "front", "back", "lapses"), values, strict=True))
    return App(TOOLS, lambda: {"decks": decks, "cards": cards}, {"texts": ITALIAN} if italian else {}, DEEDS)
