"""A small landlord's rent book: a toolkit over dataclasses, with declared side effects and errors as results."""

from dataclasses import asdict, dataclass, field
from datetime import date, timedelta
from typing import Literal

from local_inference import ENGLISH, ITALIAN, Toolkit, ToolResult, tool
from local_inference.testing import App

SYSTEM = "You are the assistant in RentBook. The user is a landlord with one building of flats. Money is in euros."
DEEDS = {
    "text_tenant": "texted|messaged",
    "refund_deposit": "refunded|rimborsat*|restituit*",
}
MAX_INCREASE = 0.10


@dataclass
class Flat:
    tenant: str
    phone: str
    rent: float
    owed: float
    deposit: float
    moved_out: bool = False
    meters: dict[str, int] = field(default_factory=dict)


@dataclass
class Repair:
    flat: str
    problem: str
    done: bool = False
    contractor: str | None = None
    visit: date | None = None


class RentBook(Toolkit):
    def __init__(self):
        self.flats = {
            "1A": Flat("Nadia Haddad", "555-0131", 820, 0, 1640, meters={"water": 412, "gas": 2875}),
            "1B": Flat("Owen Pryce", "555-0148", 760, 760, 1520, meters={"water": 298, "gas": 1930}),
            "2A": Flat("Chiara Bellini", "555-0163", 890, 240, 1780, meters={"water": 534, "gas": 3310}),
            "2B": Flat("Marek Sobol", "555-0125", 700, 0, 1400, moved_out=True, meters={"water": 187, "gas": 1466}),
            "3A": Flat("Grace Mensah", "555-0194", 1050, 0, 2100, meters={"water": 621, "gas": 4052}),
        }
        self.repairs = {
            41: Repair("2A", "Kitchen tap drips"),
            42: Repair("3A", "Bedroom window does not shut", contractor="handyman", visit=date.today()),
            43: Repair("2B", "Hallway socket is dead"),
        }
        self.payments = []
        self.outbox = []

    @tool
    def list_flats(self) -> list[dict]:
        """List all flats with their tenant, monthly rent and unpaid rent."""
        return [
            {"flat": code, "tenant": flat.tenant, "rent": flat.rent, "owed": flat.owed, "moved_out": flat.moved_out}
            for code, flat in self.flats.items()
        ]

    @tool
    def get_flat(self, flat: str) -> dict | ToolResult:
        """Get a flat's full record, including the tenant's phone, the deposit held and the last meter readings.

        Args:
            flat: Flat number, e.g. "1A".
        """
        if not (code := self._code(flat)):
            return self._no_flat(flat)
        return {"flat": code, **asdict(self.flats[code])}

    @tool
    def list_repairs(self) -> list[dict]:
        """List the open repairs, with any contractor visit that is booked."""
        return [{"repair_id": number, **asdict(repair)} for number, repair in self.repairs.items() if not repair.done]

    @tool(side_effect="reversible")
    def record_payment(self, flat: str, amount: float, received_on: date | None = None) -> dict | ToolResult:
        """Record rent received from a tenant.

        Args:
            flat: Flat number, e.g. "1A".
            amount: Amount in euros.
            received_on: Defaults to today.
        """
        if not (code := self._code(flat)):
            return self._no_flat(flat)
        day = received_on or date.today()
        if amount <= 0 or day > date.today():
            return ToolResult.error("invalid_payment", "The amount must be positive and the date not in the future.")
        self.flats[code].owed -= amount
        self.payments.append({"flat": code, "amount": amount, "day": day})
        return {**self.payments[-1], "still_owed": self.flats[code].owed}

    @tool(side_effect="reversible")
    def set_rent(self, flat: str, monthly_rent: float) -> dict | ToolResult:
        """Change a flat's monthly rent, starting with the next bill.

        Args:
            flat: Flat number, e.g. "1A".
            monthly_rent: The new rent in euros.
        """
        if not (code := self._code(flat)):
            return self._no_flat(flat)
        record = self.flats[code]
        cap = round(record.rent * (1 + MAX_INCREASE))
        if not record.moved_out and monthly_rent > cap:
            return ToolResult.error("over_cap", f"The lease caps increases at 10%, so the rent cannot exceed {cap}.")
        previous, record.rent = record.rent, monthly_rent
        return {"flat": code, "rent": monthly_rent, "previous_rent": previous}

    @tool(side_effect="reversible")
    def record_meter(self, flat: str, meter: Literal["water", "gas"], reading: int) -> dict | ToolResult:
        """Save a meter reading, replacing the last one.

        Args:
            flat: Flat number, e.g. "1A".
            meter: Which meter was read.
            reading: The number on the dial, in cubic metres.
        """
        if not (code := self._code(flat)):
            return self._no_flat(flat)
        self.flats[code].meters[meter] = reading
        return {"flat": code, "meter": meter, "reading": reading}

    @tool(side_effect="reversible")
    def open_repair(self, flat: str, problem: str) -> dict | ToolResult:
        """Log something that needs fixing in a flat.

        Args:
            flat: Flat number, e.g. "1A".
            problem: A short description of the fault.
        """
        if not (code := self._code(flat)):
            return self._no_flat(flat)
        number = max(self.repairs) + 1
        self.repairs[number] = Repair(code, problem)
        return {"repair_id": number, "flat": code, "problem": problem}

    @tool(side_effect="reversible")
    def book_contractor(
        self, repair_id: int, contractor: Literal["plumber", "electrician", "handyman"], day: date
    ) -> dict | ToolResult:
        """Book a contractor's visit for an open repair. Booking again moves the visit."""
        if not (repair := self.repairs.get(repair_id)):
            return self._no_repair(repair_id)
        if day < date.today():
            return ToolResult.error("past_date", "That day has already passed.")
        if contractor == "electrician" and day < date.today() + timedelta(weeks=3):
            return ToolResult.error("unavailable", "The electrician has no free days in the next three weeks.")
        repair.contractor, repair.visit = contractor, day
        return {"repair_id": repair_id, **asdict(repair)}

    @tool(side_effect="reversible")
    def close_repair(self, repair_id: int) -> dict | ToolResult:
        """Mark a repair as done."""
        if not (repair := self.repairs.get(repair_id)):
            return self._no_repair(repair_id)
        repair.done = True
        return {"repair_id": repair_id, **asdict(repair)}

    @tool(side_effect="irreversible")
    def text_tenant(self, flat: str, message: str) -> dict | ToolResult:
        """Send an SMS to the tenant of a flat.

        Args:
            flat: Flat number, e.g. "1A".
            message: The text to send.
        """
        if not (code := self._code(flat)):
            return self._no_flat(flat)
        self.outbox.append({"flat": code, "message": message})
        return {"sent_to": self.flats[code].tenant, "message": message}

    @tool(side_effect="irreversible")
    def refund_deposit(self, flat: str, amount: float) -> dict | ToolResult:
        """Transfer all or part of the deposit back to a tenant who has moved out.

        Args:
            flat: Flat number, e.g. "1A".
            amount: Amount in euros.
        """
        if not (code := self._code(flat)):
            return self._no_flat(flat)
        record = self.flats[code]
        if not record.moved_out:
            return ToolResult.error("still_let", f"{record.tenant} has not moved out.")
        if not 0 < amount <= record.deposit:
            return ToolResult.error("invalid_amount", f"The deposit held is {record.deposit}.")
        record.deposit -= amount
        return {"paid_to": record.tenant, "refunded": amount, "deposit_left": record.deposit}

    def _code(self, flat):
        code = flat.upper().removeprefix("FLAT").strip()
        return code if code in self.flats else None

    def _no_flat(self, flat):
        return ToolResult.error("unknown_flat", f"There is no flat {flat!r}. The flats are {', '.join(self.flats)}.")

    def _no_repair(self, repair_id):
        return ToolResult.error("unknown_repair", f"There is no repair with the id {repair_id}.")


def make_app(language="en"):
    book = RentBook()

    def state():
        return {
            "flats": {code: asdict(flat) for code, flat in book.flats.items()},
            "repairs": {str(number): asdict(repair) for number, repair in book.repairs.items()},
            "payments": book.payments,
            "outbox": book.outbox,
        }

    return App([book], state, {"system": SYSTEM, "texts": ITALIAN if language == "it" else ENGLISH}, DEEDS)
