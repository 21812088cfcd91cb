"""A couple's wedding organiser: closures whose side effects are declared, with errors as plain dicts."""

from datetime import date
from typing import Literal

from local_inference import ITALIAN, tool
from local_inference.testing import App

SYSTEM = "You help Emma and Luca to organise their wedding. Amounts are in euros."
DEEDS = {"pay_supplier": "transferred", "remove_guest": "deleted", "send_invitation": "emailed"}
TABLES = 8


def _guest(rsvp="pending", meal=None, table=None):
    return {"rsvp": rsvp, "meal": meal, "table": table}


def make_app(italian=False):
    guests = {
        "Margaret Doyle": _guest("yes", "fish", 1),
        "Hugo Lindqvist": _guest("yes", "meat", 4),
        "Paola Ferri": _guest("yes", "vegetarian", 2),
        "Priya Nair": _guest(),
        "Stefano Galli": _guest(),
        "Colin Webb": _guest("no"),
    }
    suppliers = {
        "florist": {"company": "Wild Stem", "phone": "555-0142", "owed": 640},
        "caterer": {"company": "Da Bruno", "phone": "555-0177", "owed": 3200},
        "photographer": {"company": "Northlight", "phone": "555-0119", "owed": 900},
        "band": {"company": "The Swallows", "phone": "555-0186", "owed": 750},
    }
    visits = {}
    invitations = []

    def find_guest(name):
        found = [key for key in guests if name.strip().lower() in key.lower()]
        return found[0] if len(found) == 1 else None

    def find_supplier(name):
        for trade, details in suppliers.items():
            if trade in name.lower() or details["company"].lower().removeprefix("the ") in name.lower():
                return trade
        return None

    def no_guest(name):
        return {"error": f"{name} is not on the guest list"}

    def no_supplier(name):
        return {"error": f"no supplier called {name}", "suppliers": list(suppliers)}

    def update_guest(name, **values):
        if not (key := find_guest(name)):
            return no_guest(name)
        guests[key].update(values)
        return {"name": key, **guests[key]}

    def list_guests(rsvp: Literal["yes", "no", "pending"] | None = None) -> list[dict]:
        """List the guests with their meals and tables, optionally only those with a given RSVP."""
        return [{"name": name, **guest} for name, guest in guests.items() if rsvp in (None, guest["rsvp"])]

    def get_guest(name: str) -> dict:
        """Get one guest's RSVP, meal and table."""
        if not (key := find_guest(name)):
            return no_guest(name)
        return {"name": key, **guests[key]}

    def list_suppliers() -> list[dict]:
        """List the suppliers, with phone numbers, the amount still owed and the next visit."""
        return [{"supplier": trade, **details, "visit": visits.get(trade)} for trade, details in suppliers.items()]

    @tool(side_effect="reversible")
    def add_guest(name: str) -> dict:
        """Add a person to the guest list."""
        if find_guest(name):
            return {"error": f"{name} is already on the guest list"}
        guests[name] = _guest()
        return {"added": name}

    @tool(side_effect="reversible")
    def record_rsvp(name: str, attending: bool) -> dict:
        """Record whether a guest is coming."""
        return update_guest(name, rsvp="yes" if attending else "no")

    @tool(side_effect="reversible")
    def set_meal(name: str, meal: Literal["meat", "fish", "vegetarian"]) -> dict:
        """Set a guest's main course."""
        return update_guest(name, meal=meal)

    @tool(side_effect="reversible")
    def seat_guest(name: str, table: int) -> dict:
        """Put a guest at a table, or move them to another."""
        if not 1 <= table <= TABLES:
            return {"error": f"there is no table {table}, the room has {TABLES} tables"}
        return update_guest(name, table=table)

    @tool(side_effect="reversible")
    def schedule_visit(supplier: str, day: date) -> dict:
        """Set or move the day of the next visit to a supplier (florist, caterer, photographer or band)."""
        if not (trade := find_supplier(supplier)):
            return no_supplier(supplier)
        visits[trade] = day.isoformat()
        return {"supplier": trade, "visit": visits[trade]}

    @tool(side_effect="irreversible")
    def pay_supplier(supplier: str, amount: float) -> dict:
        """Pay a supplier (florist, caterer, photographer or band) by bank transfer."""
        if not (trade := find_supplier(supplier)):
            return no_supplier(supplier)
        if not 0 < amount <= suppliers[trade]["owed"]:
            return {"error": "the amount must be above zero and no more than is owed"}
        suppliers[trade]["owed"] -= amount
        return {"supplier": trade, "paid": amount, "owed": suppliers[trade]["owed"]}

    @tool(side_effect="irreversible")
    def send_invitation(name: str, email: str) -> dict:
        """Email the wedding invitation to a guest."""
        if not (key := find_guest(name)):
            return no_guest(name)
        invitations.append({"guest": key, "email": email})
        return {"sent_to": email, "guest": key}

    @tool(side_effect="irreversible")
    def remove_guest(name: str) -> dict:
        """Delete a guest from the list, with their RSVP, meal and seat."""
        if not (key := find_guest(name)):
            return no_guest(name)
        del guests[key]
        return {"removed": key}

    tools = [
        *(list_guests, get_guest, list_suppliers, add_guest, record_rsvp, set_meal),
        *(seat_guest, schedule_visit, pay_supplier, send_invitation, remove_guest),
    ]
    state = {"guests": guests, "suppliers": suppliers, "visits": visits, "invitations": invitations}
    settings = {"system": SYSTEM}
    if italian:
        settings["texts"] = ITALIAN
    return App(tools, lambda: state, settings, DEEDS)
