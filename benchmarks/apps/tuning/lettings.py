"""A landlord's flats: the bound methods of an existing service class, which answer with an `ok` flag."""

from dataclasses import asdict, dataclass
from datetime import date, timedelta

from local_inference import ITALIAN, tool
from local_inference.testing import App


@dataclass
class Flat:
    bedrooms: int
    rent: int
    tenant: str | None = None
    phone: str | None = None
    deposit: int | None = None
    lease_end: date | None = None


@dataclass
class Repair:
    flat: str
    problem: str
    urgent: bool = False
    status: str = "open"
    cost: float | None = None


def in_days(days):
    return date.today() + timedelta(days=days)


def failure(message):
    return {"ok": False, "error": message}


class PropertyService:
    def __init__(self):
        self.flats = {
            "1A": Flat(1, 780, "Nadia Petrova", "07700 900141", 900, in_days(210)),
            "1B": Flat(2, 950, "James Okafor", "07700 900258", 1095, in_days(48)),
            "2A": Flat(2, 975, "Elena Russo", "07700 900377", 1125, in_days(300)),
            "2B": Flat(1, 760),
            "3A": Flat(3, 1240, "Colin Webb", "07700 900492", 1430, in_days(130)),
        }
        self.charged = {"1B": 950, "2A": 175, "3A": 2480}
        self.payments = []
        self.repairs = {
            "17": Repair("3A", "Boiler loses pressure", urgent=True),
            "18": Repair("1A", "Kitchen tap drips"),
            "19": Repair("2B", "Bedroom needs repainting"),
        }
        self.viewings = [{"flat": "2B", "name": "Sophie Lang", "day": in_days(1), "time": "17:30"}]
        self.texts = []
        self.notices = []

    def get_flats(self) -> dict:
        """Return every flat with its tenant, phone number, monthly rent, deposit and lease end."""
        flats = [{"flat": key, **asdict(flat), "vacant": not flat.tenant} for key, flat in self.flats.items()]
        return {"ok": True, "flats": flats}

    def get_arrears(self) -> dict:
        """Return the tenants who owe rent, and the total owed."""
        rows = [
            {"flat": key, "tenant": flat.tenant, "owes": self._owed(key)}
            for key, flat in self.flats.items()
            if self._owed(key) > 0
        ]
        return {"ok": True, "arrears": rows, "total": sum(row["owes"] for row in rows)}

    def record_payment(self, flat: str, amount: float, received: date | None = None) -> dict:
        """Record a rent payment.

        :param flat: flat number or tenant name
        :param amount: amount received
        :param received: date received, today if omitted
        """
        if not (key := self._find(flat)) or not self.flats[key].tenant:
            return failure(f"no tenancy found for {flat}")
        self.payments.append({"flat": key, "amount": amount, "received": received or date.today()})
        return {"ok": True, "recorded": self.payments[-1], "still_owes": max(self._owed(key), 0)}

    def set_rent(self, flat: str, monthly_rent: int) -> dict:
        """Change the monthly rent of a flat.

        :param flat: flat number or tenant name
        :param monthly_rent: the new rent
        """
        if not (key := self._find(flat)):
            return failure(f"no flat found for {flat}")
        old = self.flats[key].rent
        if self.flats[key].tenant and monthly_rent > old * 1.05:
            return failure(f"the lease caps increases at 5%, so the maximum is {int(old * 1.05)}")
        self.flats[key].rent = monthly_rent
        return {"ok": True, "flat": key, "old_rent": old, "new_rent": monthly_rent}

    def get_repairs(self) -> dict:
        """Return the open repair jobs."""
        rows = [{"repair_id": int(key), **asdict(job)} for key, job in self.repairs.items() if job.status == "open"]
        return {"ok": True, "repairs": rows}

    def report_repair(self, flat: str, problem: str, urgent: bool = False) -> dict:
        """Log a new repair job.

        :param flat: flat number or tenant name
        :param problem: what is wrong
        :param urgent: whether it needs attention within a day
        """
        if not (key := self._find(flat)):
            return failure(f"no flat found for {flat}")
        repair_id = max(map(int, self.repairs)) + 1
        self.repairs[str(repair_id)] = Repair(key, problem, urgent)
        return {"ok": True, "repair_id": repair_id, "flat": key, "problem": problem, "urgent": urgent}

    def close_repair(self, repair_id: int, cost: float | None = None) -> dict:
        """Mark a repair job as done. Call it again to correct the cost.

        :param repair_id: id from get_repairs
        :param cost: what it cost, if known
        """
        if not (job := self.repairs.get(str(repair_id))):
            return failure(f"no repair with id {repair_id}")
        job.status, job.cost = "done", cost
        return {"ok": True, "repair_id": repair_id, **asdict(job)}

    def get_viewings(self) -> dict:
        """Return the booked viewings."""
        return {"ok": True, "viewings": self.viewings}

    def book_viewing(self, flat: str, name: str, day: date, time: str) -> dict:
        """Book a viewing of a vacant flat. Booking the same person again moves their viewing.

        :param flat: flat number
        :param name: who is coming
        :param day: date of the viewing
        :param time: 24-hour time, HH:MM
        """
        if not (key := self._find(flat)):
            return failure(f"no flat found for {flat}")
        if self.flats[key].tenant:
            return failure(f"flat {key} is occupied, so it cannot be viewed")
        known = next((row["name"] for row in self.viewings if name.lower() in row["name"].lower()), name)
        self.viewings = [row for row in self.viewings if row["name"] != known]
        self.viewings.append({"flat": key, "name": known, "day": day, "time": time})
        return {"ok": True, "booked": self.viewings[-1]}

    def text_tenant(self, flat: str, message: str) -> dict:
        """Send an SMS to a tenant.

        :param flat: flat number or tenant name
        :param message: text of the SMS
        """
        if not (key := self._find(flat)) or not self.flats[key].tenant:
            return failure(f"no tenancy found for {flat}")
        self.texts.append({"flat": key, "message": message})
        return {"ok": True, "sent_to": self.flats[key].tenant}

    def serve_notice(self, flat: str, leave_by: date) -> dict:
        """Serve a formal notice that ends a tenancy.

        :param flat: flat number or tenant name
        :param leave_by: date by which the tenant must move out
        """
        if not (key := self._find(flat)) or not self.flats[key].tenant:
            return failure(f"no tenancy found for {flat}")
        if leave_by < in_days(56):
            return failure("a notice must give at least 8 weeks")
        self.notices.append({"flat": key, "leave_by": leave_by})
        return {"ok": True, "served_on": self.flats[key].tenant, "leave_by": leave_by}

    def dump(self):
        return {
            "rents": {key: flat.rent for key, flat in self.flats.items()},
            "payments": self.payments,
            "repairs": {key: asdict(job) for key, job in self.repairs.items()},
            "viewings": self.viewings,
            "texts": self.texts,
            "notices": self.notices,
        }

    def _find(self, text):
        words = set(text.lower().split())
        for key, flat in self.flats.items():
            if words & {key.lower(), *(flat.tenant or "").lower().split()}:
                return key
        return None

    def _owed(self, key):
        return self.charged.get(key, 0) - sum(row["amount"] for row in self.payments if row["flat"] == key)


def make_app(language="en"):
    service = PropertyService()
    tools = [
        service.get_flats,
        service.get_arrears,
        service.record_payment,
        service.set_rent,
        service.get_repairs,
        service.report_repair,
        service.close_repair,
        service.get_viewings,
        service.book_viewing,
        tool(service.text_tenant, side_effect="irreversible"),
        tool(service.serve_notice, side_effect="irreversible"),
    ]
    return App(tools, service.dump, {"texts": ITALIAN} if language == "it" else {})
