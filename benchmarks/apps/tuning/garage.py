"""A repair garage's job board: bound methods over dataclasses, which answer in sentences, errors included.

Only the two irreversible tools declare a side effect.
"""

from dataclasses import asdict, dataclass
from datetime import date, timedelta
from enum import Enum

from local_inference import ITALIAN, tool
from local_inference.testing import App

SYSTEM = """You run the job board at Brennan Motors, an independent garage. You talk to the staff.
Jobs are identified by the car's number plate. The mechanics are Dev, Rosa and Mick."""
MECHANICS = ("Dev", "Rosa", "Mick")
PARTS = {
    "BP-220": ("front brake pads", 6, 38.5),
    "OF-114": ("oil filter", 17, 9.2),
    "TB-871": ("timing belt kit", 0, 145),
    "BT-096": ("battery", 2, 112),
    "WB-450": ("wiper blades", 23, 14),
}
DEEDS = {"order_part": "ordered|ordinat*", "text_customer": "texted|messaged"}


class Status(str, Enum):
    BOOKED = "booked"
    IN_PROGRESS = "in_progress"
    WAITING_FOR_PARTS = "waiting_for_parts"
    READY = "ready"
    COLLECTED = "collected"


@dataclass
class Job:
    customer: str
    work: str
    car: str = ""
    status: Status = Status.BOOKED
    mechanic: str | None = None
    hours: float = 0
    due: date | None = None

    def __str__(self):
        due = f"due {self.due:%A} {self.due}" if self.due else "no due date"
        who = self.mechanic or "unassigned"
        car = f"{self.car or 'car'} of {self.customer}"
        return f"{car}, {self.work}; {self.status.value}, {who}, {self.hours:g} h, {due}"


def _plate(text):
    return "".join(filter(str.isalnum, text)).upper()


class Workshop:
    def __init__(self):
        late = date.today() + timedelta(16)
        self.jobs = {
            "KT19XRD": Job("Helen Marsh", "front brakes", "Ford Focus", Status.IN_PROGRESS, "Dev", 1.5),
            "BV68LMA": Job("Omar Siddiqui", "timing belt", "VW Golf", Status.WAITING_FOR_PARTS, "Rosa", 2, late),
            "FE412PC": Job("Giulia Conti", "annual service", "Fiat Panda"),
            "YD21OWN": Job("Pete Lawson", "new clutch", "Toyota Yaris", Status.READY, "Mick", 5.5),
        }
        self.orders = []
        self.texts = []

    def _no_job(self, plate):
        return f"Error: no job for {plate}. The plates on the board are {', '.join(self.jobs)}."

    def job_board(self, status: Status | None = None) -> str:
        """Lists the jobs with plate, car, customer and mechanic. Can be filtered by status."""
        lines = [f"{plate}: {job}" for plate, job in self.jobs.items() if status in (None, job.status)]
        return "\n".join(lines) or "No jobs."

    def job_details(self, plate: str) -> str:
        """Shows the job for one car."""
        job = self.jobs.get(_plate(plate))
        return f"{_plate(plate)}: {job}" if job else self._no_job(plate)

    def open_job(self, plate: str, customer: str, work: str) -> str:
        """Opens a job for a car. `work` is a short description of the fault or of what is to be done."""
        if _plate(plate) in self.jobs:
            return f"Error: {plate} already has a job."
        self.jobs[_plate(plate)] = Job(customer, work)
        return f"Opened a job for {_plate(plate)}."

    def set_status(self, plate: str, status: Status) -> str:
        """Moves a job to another status."""
        if not (job := self.jobs.get(_plate(plate))):
            return self._no_job(plate)
        job.status = status
        return f"{_plate(plate)} is now {status.value}."

    def assign_mechanic(self, plate: str, mechanic: str) -> str:
        """Gives a job to a mechanic."""
        if not (job := self.jobs.get(_plate(plate))):
            return self._no_job(plate)
        if mechanic.title() not in MECHANICS:
            return f"Error: {mechanic} is not one of our mechanics ({', '.join(MECHANICS)})."
        job.mechanic = mechanic.title()
        return f"{_plate(plate)} is assigned to {job.mechanic}."

    def log_labour(self, plate: str, hours: float) -> str:
        """Adds hours of labour to a job."""
        if not (job := self.jobs.get(_plate(plate))):
            return self._no_job(plate)
        job.hours += hours
        return f"Added {hours:g} h to {_plate(plate)}, which makes {job.hours:g} h in all."

    def set_due_date(self, plate: str, due: date) -> str:
        """Sets the day by which the car is promised to the customer."""
        if not (job := self.jobs.get(_plate(plate))):
            return self._no_job(plate)
        job.due = due
        return f"{_plate(plate)} is due on {due:%A} {due}."

    def search_parts(self, query: str = "") -> str:
        """Searches the parts shelf by name or number. Gives part numbers, stock and prices."""
        words = [word.rstrip("s") for word in query.lower().split() if len(word) > 2]
        lines = [
            f"{number} {name}: {stock} in stock, {price:.2f} each" for number, (name, stock, price) in PARTS.items()
        ]
        found = [line for line in lines if any(word in line.partition(":")[0].lower() for word in words)]
        return "\n".join(found or ["All the parts that we carry:", *lines])

    def recall_check(self, plate: str) -> str:
        """Asks the manufacturer's service whether a car has open safety recalls."""
        if _plate(plate) == "BV68LMA":
            return "Error: the manufacturer's service did not respond."
        if _plate(plate) == "YD21OWN":
            return "One open recall: passenger airbag inflator."
        return "No open recalls."

    @tool(side_effect="irreversible")
    def order_part(self, part_number: str, quantity: int = 1) -> str:
        """Orders a part from the wholesaler. Orders cannot be withdrawn."""
        if (number := part_number.upper()) not in PARTS:
            return f"Error: unknown part number {part_number}."
        self.orders.append({"part": number, "quantity": quantity})
        return f"Ordered {quantity} x {number} ({PARTS[number][0]}), for delivery on the next working day."

    @tool(side_effect="irreversible")
    def text_customer(self, plate: str, message: str) -> str:
        """Sends an SMS to the owner of a car."""
        if not (job := self.jobs.get(_plate(plate))):
            return self._no_job(plate)
        self.texts.append({"to": job.customer, "message": message})
        return f"SMS sent to {job.customer}."


def make_app(italian=False):
    shop = Workshop()
    tools = [getattr(shop, name) for name in vars(Workshop) if not name.startswith("_")]
    settings = {"system": SYSTEM}
    if italian:
        settings = {"system": f"{SYSTEM}\nAnswer in Italian.", "texts": ITALIAN}

    def state():
        jobs = {plate: asdict(job) for plate, job in shop.jobs.items()}
        return {"jobs": jobs, "orders": shop.orders, "texts": shop.texts}

    return App(tools, state, settings, DEEDS)
