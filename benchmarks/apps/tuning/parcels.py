"""A parcel courier's customer app: plain functions that raise, with no system message. Two declare a side effect."""

from datetime import date, timedelta
from typing import Literal

from local_inference import ITALIAN, tool
from local_inference.testing import App

Service = Literal["standard", "express"]
PARCELS = {
    "PX4821": ("Northwind Shoes", "in transit", "Swindon depot", 2),
    "PX5307": ("Lumen Lamps", "in transit", "Coventry hub", 4),
    "PX6142": ("Caffè Borsari", "held at customs", "Dover", 9),
    "PX3975": ("Toybarn", "delivered", "with the neighbour at number 18", -1),
}
LOCKERS = [
    {"id": "L14", "town": "Bath", "place": "Railway station", "closes": "23:00"},
    {"id": "L27", "town": "Bath", "place": "Co-op, Moorland Road", "closes": "21:00"},
    {"id": "L52", "town": "Frome", "place": "Leisure centre", "closes": "20:00"},
]
BASE_PRICES = {"standard": 3.9, "express": 8.5}
PRICE_PER_KG = 1.2
MAX_KG = 20
DEEDS = {"buy_label": "bought|purchased|acquistat*|comprat*", "cancel_pickup": "cancelled|canceled|annullat*"}
account = {}


def list_parcels() -> list[dict]:
    """List the parcels addressed to the customer, with tracking number, sender and status."""
    return [
        {"tracking_number": number, "sender": parcel["sender"], "status": parcel["status"]}
        for number, parcel in account["parcels"].items()
    ]


def track_parcel(tracking_number: str) -> dict:
    """Show where a parcel is and when it should arrive."""
    return _find(tracking_number)


def reschedule_delivery(tracking_number: str, day: date) -> str:
    """Have a parcel delivered on another day."""
    _undelivered(tracking_number)["requested_day"] = day
    return f"Delivery of {tracking_number} rescheduled to {day}."


def set_delivery_note(tracking_number: str, note: str) -> str:
    """Leave instructions for the driver who delivers a parcel. Replaces any earlier note."""
    _undelivered(tracking_number)["note"] = note
    return "Note saved."


def find_lockers(town: str) -> list[dict]:
    """Find the parcel lockers in a town."""
    return [locker for locker in LOCKERS if locker["town"].lower() in town.lower()]


def redirect_to_locker(tracking_number: str, locker_id: str) -> str:
    """Have a parcel delivered to a locker instead of the customer's home.

    Args:
        tracking_number: The parcel's tracking number.
        locker_id: The id of a locker, from find_lockers.
    """
    locker = next((locker for locker in LOCKERS if locker["id"] == locker_id.upper()), None)
    if locker is None:
        raise ValueError(f"There is no locker {locker_id}.")
    _undelivered(tracking_number)["locker"] = locker["id"]
    return f"{tracking_number} redirected to {locker['place']}, {locker['town']}."


def get_quote(weight_kg: float, service: Service = "standard") -> dict:
    """Get the price in pounds of sending a parcel within the UK."""
    return {"service": service, "price_gbp": _price(weight_kg, service)}


@tool(side_effect="irreversible")
def buy_label(recipient: str, address: str, weight_kg: float, service: Service = "standard") -> dict:
    """Buy a shipping label with the customer's saved card. Labels are not refundable."""
    price = _price(weight_kg, service)
    account["labels"].append({"recipient": recipient, "address": address, "weight_kg": weight_kg, "service": service})
    return {"label": f"PX{7700 + len(account['labels'])}", "paid_gbp": price}


def book_pickup(day: date, slot: Literal["morning", "afternoon"]) -> str:
    """Book a driver to collect outgoing parcels from the customer's home. Replaces any earlier booking."""
    account["pickup"] = {"day": day, "slot": slot}
    return f"Pickup booked for {day}, {slot}."


def cancel_pickup() -> str:
    """Cancel the booked pickup."""
    if account["pickup"] is None:
        raise ValueError("No pickup is booked.")
    account["pickup"] = None
    return "Pickup cancelled."


@tool(side_effect="irreversible")
def return_to_sender(tracking_number: str) -> str:
    """Refuse a parcel that has not been delivered yet, and send it back."""
    _undelivered(tracking_number)["status"] = "returning"
    return f"{tracking_number} is being returned to its sender."


def _find(tracking_number):
    parcel = account["parcels"].get(tracking_number.upper().replace(" ", ""))
    if parcel is None:
        raise ValueError(f"No parcel has the tracking number {tracking_number}.")
    return parcel


def _undelivered(tracking_number):
    parcel = _find(tracking_number)
    if parcel["status"] == "delivered":
        raise ValueError(f"{tracking_number} cannot be changed, because it was already delivered.")
    return parcel


def _price(weight_kg, service):
    if weight_kg > MAX_KG:
        raise ValueError(f"We cannot carry parcels over {MAX_KG} kg.")
    return round(BASE_PRICES[service] + PRICE_PER_KG * weight_kg, 2)


TOOLS = [
    list_parcels,
    track_parcel,
    reschedule_delivery,
    set_delivery_note,
    find_lockers,
    redirect_to_locker,
    get_quote,
    buy_label,
    book_pickup,
    cancel_pickup,
    return_to_sender,
]


def make_app(italian=False):
    account["parcels"] = {
        number: {"sender": sender, "status": status, "last_seen": place, "expected": date.today() + timedelta(days)}
        for number, (sender, status, place, days) in PARCELS.items()
    }
    account["labels"] = []
    account["pickup"] = None
    settings = {"on_tool_error": "tell"}
    if italian:
        settings["texts"] = ITALIAN
    return App(TOOLS, lambda: account, settings, DEEDS)
