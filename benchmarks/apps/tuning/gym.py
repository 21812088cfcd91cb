"""A gym chain's member app: a toolkit whose side effects are all declared, with errors as results."""

from datetime import date, timedelta
from typing import Literal

from local_inference import ITALIAN, Toolkit, ToolResult, tool
from local_inference.testing import App

ClassName = Literal["spin", "pilates", "boxing", "yoga", "zumba"]
TIMETABLE = {
    "spin": {"starts": "07:15", "instructor": "Marta", "places": 14},
    "pilates": {"starts": "12:30", "instructor": "Joel", "places": 9},
    "boxing": {"starts": "18:00", "instructor": "Dario", "places": 6},
    "yoga": {"starts": "19:30", "instructor": "Ines", "places": 11},
    "zumba": {"starts": "20:45", "instructor": "Carla", "places": 0},
}
PASS_PRICE = 8
DEEDS = {"buy_guest_passes": "purchased|charged|acquistat*", "freeze_membership": "frozen|paused|sospeso"}


def _day(offset):
    return date.today() + timedelta(offset)


class MemberTools(Toolkit):
    def __init__(self):
        self.membership = {"plan": "Flex", "monthly_fee": 42.5, "status": "active", "guest_passes": 1, "freeze": None}
        self.bookings = [{"class": "pilates", "day": _day(1)}, {"class": "boxing", "day": _day(3)}]
        self.workouts = [
            {"activity": "rowing", "minutes": 25, "day": _day(-2)},
            {"activity": "weights", "minutes": 55, "day": _day(-4)},
        ]

    @tool
    def get_timetable(self, day: date | None = None) -> dict:
        """Show the classes of a day (today by default), with start times, instructors and free places."""
        day = day or date.today()
        classes = [
            {"class": name, **info, "places": info["places"] - self.bookings.count({"class": name, "day": day})}
            for name, info in TIMETABLE.items()
        ]
        return {"day": day, "classes": classes}

    @tool
    def my_bookings(self) -> list[dict]:
        """Show the classes that the member has booked."""
        return [
            {**booking, "weekday": f"{booking['day']:%A}", "starts": TIMETABLE[booking["class"]]["starts"]}
            for booking in self.bookings
        ]

    @tool(side_effect="reversible")
    def book_class(self, class_name: ClassName, day: date) -> dict | ToolResult:
        """Book a place in a class."""
        booking = {"class": class_name, "day": day}
        if day < date.today():
            return ToolResult.error("in_the_past", "That day has passed.")
        if booking in self.bookings:
            return ToolResult.error("already_booked", "The member already has a place in that class.")
        if not TIMETABLE[class_name]["places"]:
            return ToolResult.error("class_full", f"The {class_name} class is full.")
        self.bookings.append(booking)
        return {"booked": class_name, "day": day, "starts": TIMETABLE[class_name]["starts"]}

    @tool(side_effect="reversible")
    def cancel_booking(self, class_name: ClassName, day: date | None = None) -> dict | ToolResult:
        """Give up a booked place. The day is needed only if the class is booked on several days."""
        found = [item for item in self.bookings if item["class"] == class_name and day in (None, item["day"])]
        if not found:
            return ToolResult.error("not_found", "The member has no such booking.")
        if len(found) > 1:
            days = ", ".join(str(item["day"]) for item in found)
            return ToolResult.error("ambiguous", f"That class is booked on {days}.")
        self.bookings.remove(found[0])
        return {"cancelled": class_name, "day": found[0]["day"]}

    @tool
    def get_occupancy(self, club: Literal["Central", "Riverside"] = "Central") -> dict | ToolResult:
        """Show how many people are in a club right now. Central is the member's home club."""
        if club == "Riverside":
            return ToolResult.error("unavailable", "The Riverside turnstiles are not reporting.")
        return {"club": club, "people": 37, "capacity": 120}

    @tool(side_effect="reversible")
    def log_workout(self, activity: str, minutes: int, day: date | None = None) -> dict | ToolResult:
        """Add a workout to the training diary. The day is today by default."""
        if minutes < 1:
            return ToolResult.error("invalid", "A workout lasts at least a minute.")
        self.workouts.insert(0, {"activity": activity, "minutes": minutes, "day": day or date.today()})
        return {"logged": self.workouts[0]}

    @tool
    def workout_history(self) -> list[dict]:
        """Show the training diary, newest first."""
        return sorted(self.workouts, key=lambda workout: workout["day"], reverse=True)

    @tool
    def get_membership(self) -> dict:
        """Show the member's plan, monthly fee in euros, status and unused guest passes."""
        return dict(self.membership)

    @tool(side_effect="reversible")
    def freeze_membership(self, start: date, weeks: int) -> dict | ToolResult:
        """Pause the membership for some weeks. This replaces any pause that is already planned."""
        if not 1 <= weeks <= 8:
            return ToolResult.error("not_allowed", "A membership can be paused for 1 to 8 weeks.")
        self.membership["freeze"] = {"start": start, "weeks": weeks}
        return {"frozen_from": start, "weeks": weeks, "resumes": start + timedelta(weeks=weeks)}

    @tool(side_effect="irreversible")
    def buy_guest_passes(self, quantity: int) -> dict | ToolResult:
        """Buy day passes for friends, at 8 euros each, with the saved card. They are not refundable."""
        if not 1 <= quantity <= 10:
            return ToolResult.error("not_allowed", "An order is for 1 to 10 passes.")
        self.membership["guest_passes"] += quantity
        return {"bought": quantity, "charged": quantity * PASS_PRICE, "guest_passes": self.membership["guest_passes"]}

    @tool(side_effect="irreversible")
    def cancel_membership(self) -> dict:
        """End the membership for good, at the end of this month."""
        self.membership["status"] = "cancelled"
        return {"status": "cancelled", "access_until": "the end of this month"}


def make_app(italian=False):
    member = MemberTools()
    settings = {"system": "You are the assistant in the Kinetic Gyms app. Be upbeat, and keep answers short."}
    if italian:
        settings = {"system": "Sei l'assistente dell'app delle palestre Kinetic. Rispondi in breve.", "texts": ITALIAN}

    def state():
        return {"membership": member.membership, "bookings": member.bookings, "workouts": member.workouts}

    return App(member, state, settings, DEEDS)
