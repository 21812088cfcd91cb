"""An airline's passenger app: a toolkit whose side effects are all declared, with errors as results."""

from datetime import date, timedelta
from typing import Literal

from local_inference import ITALIAN, Toolkit, ToolResult, tool
from local_inference.testing import App

Meal = Literal["standard", "vegetarian", "vegan", "gluten_free", "halal"]
ROUTES = {
    "Lisbon": {"flight": "LW214", "departs": "09:40", "arrives": "12:25", "fare": 84},
    "Napoli": {"flight": "LW630", "departs": "14:15", "arrives": "18:05", "fare": 97},
    "Oslo": {"flight": "LW882", "departs": "07:05", "arrives": "10:20", "fare": 68},
}
OTHER_NAMES = {"Lisbona": "Lisbon", "Lisboa": "Lisbon", "Naples": "Napoli"}
SEATS = {"4C": "aisle", "11A": "window", "16D": "aisle", "18E": "middle", "23B": "middle", "27F": "window"}
WEEKEND_SUPPLEMENT = 25
BAG_PRICE = 32
CHANGE_FEE = 45
DEEDS = {"buy_bags": "bought|purchased|acquistat*", "check_in": "checked you in"}
NO_BOOKING = ToolResult.error("not_found", "No booking has that reference. list_trips shows the references.")


def _booking(destination, days_ahead, seat, bags, paid):
    return {
        "destination": destination,
        "flight": ROUTES[destination]["flight"],
        "day": date.today() + timedelta(days_ahead),
        "departs": ROUTES[destination]["departs"],
        "seat": seat,
        "hold_bags": bags,
        "meal": "standard",
        "checked_in": False,
        "paid": paid,
    }


class PassengerTools(Toolkit):
    def __init__(self):
        self.bookings = {
            "K7QD2M": _booking("Lisbon", 1, "23B", 0, 109),
            "R4TN8X": _booking("Napoli", 20, "18E", 1, 129),
            "B9WF3C": _booking("Oslo", 45, None, 0, 76),
        }
        self.profile = {"name": "Alex Sample", "tier": "Silver", "miles": 18450, "phone": "07700 900123"}

    @tool
    def list_trips(self) -> list[dict]:
        """List the passenger's bookings, with reference, flight, day, seat, bags and meal."""
        return [{"reference": reference, **booking} for reference, booking in self.bookings.items()]

    @tool
    def get_flight_status(self, flight_number: str) -> dict | ToolResult:
        """Show the live status, terminal and gate of a flight that leaves today or tomorrow."""
        if flight_number.replace(" ", "").upper() != "LW214":
            return ToolResult.error("unavailable", "Live status is not available for that flight.")
        return {"flight": "LW214", "status": "on time", "departs": "09:40", "terminal": "North", "gate": 57}

    @tool
    def search_flights(self, destination: str, day: date) -> dict | ToolResult:
        """Find the flight from Gatwick to a city on a day, with its times and its fare in pounds."""
        city = destination.strip().title()
        route = ROUTES.get(OTHER_NAMES.get(city, city))
        if not route:
            return ToolResult.error("no_route", f"Larkwing does not fly to {city}.")
        supplement = WEEKEND_SUPPLEMENT if day.weekday() >= 5 else 0
        return {**route, "destination": city, "day": day, "fare": route["fare"] + supplement}

    @tool
    def get_free_seats(self, reference: str) -> list[dict] | ToolResult:
        """Show the seats that are still free on a booking's flight."""
        if not (booking := self._find(reference)):
            return NO_BOOKING
        return [{"seat": seat, "position": position} for seat, position in SEATS.items() if seat != booking["seat"]]

    @tool(side_effect="reversible")
    def choose_seat(self, reference: str, seat: str) -> dict | ToolResult:
        """Choose or change the seat of a booking, free of charge."""
        if not (booking := self._find(reference)):
            return NO_BOOKING
        seat = seat.replace(" ", "").upper()
        if seat not in SEATS:
            return ToolResult.error("seat_taken", f"Seat {seat} is not free.")
        booking["seat"] = seat
        return {"flight": booking["flight"], "seat": seat, "position": SEATS[seat]}

    @tool(side_effect="reversible")
    def set_meal(self, reference: str, meal: Meal) -> dict | ToolResult:
        """Set the meal that is served on a booking's flight."""
        if not (booking := self._find(reference)):
            return NO_BOOKING
        booking["meal"] = meal
        return {"flight": booking["flight"], "meal": meal}

    @tool(side_effect="reversible")
    def check_in(self, reference: str) -> dict | ToolResult:
        """Check the passenger in for a flight."""
        if not (booking := self._find(reference)):
            return NO_BOOKING
        if booking["day"] > date.today() + timedelta(2):
            return ToolResult.error("too_early", "Check-in is not open yet. It opens 48 hours before departure.")
        booking["checked_in"] = True
        return {"checked_in": booking["flight"], "seat": booking["seat"], "boarding_group": 3}

    @tool
    def get_profile(self) -> dict:
        """Show the passenger's loyalty tier, miles and contact number."""
        return dict(self.profile)

    @tool(side_effect="reversible")
    def update_phone(self, phone: str) -> dict:
        """Change the mobile number to which flight alerts are sent."""
        self.profile["phone"] = phone
        return {"phone": phone}

    @tool(side_effect="irreversible")
    def buy_bags(self, reference: str, count: int = 1) -> dict | ToolResult:
        """Add 23 kg hold bags to a booking, at 32 pounds each, charged to the saved card."""
        if not (booking := self._find(reference)):
            return NO_BOOKING
        if count < 1 or booking["hold_bags"] + count > 3:
            return ToolResult.error("not_allowed", "A booking can have 1 to 3 hold bags.")
        booking["hold_bags"] += count
        return {"flight": booking["flight"], "hold_bags": booking["hold_bags"], "charged": count * BAG_PRICE}

    @tool(side_effect="irreversible")
    def change_flight_date(self, reference: str, new_day: date) -> dict | ToolResult:
        """Move a booking to the same flight on another day, for a fee of 45 pounds."""
        if not (booking := self._find(reference)):
            return NO_BOOKING
        if new_day < date.today():
            return ToolResult.error("in_the_past", "That day has passed.")
        booking.update(day=new_day, checked_in=False)
        return {"flight": booking["flight"], "day": new_day, "departs": booking["departs"], "charged": CHANGE_FEE}

    @tool(side_effect="irreversible")
    def cancel_booking(self, reference: str) -> dict | ToolResult:
        """Cancel a booking. What was paid comes back as a voucher."""
        if not (booking := self.bookings.pop(reference.strip().upper(), None)):
            return NO_BOOKING
        return {"cancelled": booking["flight"], "destination": booking["destination"], "voucher": booking["paid"]}

    def _find(self, reference):
        return self.bookings.get(reference.strip().upper())


def make_app(italian=False):
    passenger = PassengerTools()
    settings = {"system": "You help a signed-in Larkwing Air passenger with their trips. Be polite and brief."}
    if italian:
        system = "Aiuti un passeggero di Larkwing Air a gestire i suoi viaggi. Sii cortese e conciso."
        settings = {"system": system, "texts": ITALIAN}
    return App(passenger, lambda: {"bookings": passenger.bookings, "profile": passenger.profile}, settings, DEEDS)
