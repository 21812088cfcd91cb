from dataclasses import replace
from datetime import date
from typing import Literal

import pytest

from local_inference import Toolkit, tool
from local_inference.assistant.checks.calibration import calibration_for
from local_inference.core.result import Certainty
from local_inference.testing import scripted_assistant


class Clinic(Toolkit):
    """`done` holds every side effect. Only some of them are declared, as in most apps."""

    def __init__(self):
        self.done = []

    @tool
    def list_visits(self) -> list:
        """List the patient's visits."""
        return [
            {"visit_id": 71, "doctor": "cardiologist", "fee": 86.4, "time": "09:15"},
            {"visit_id": 72, "doctor": "dermatologist", "fee": 40, "time": "16:30"},
        ]

    @tool
    def get_pollen(self, city: str) -> dict:
        """Get the pollen count in a city."""
        return {"error": "the station is offline"} if city == "Atlantis" else {"city": city, "count": 310}

    @tool
    def book_visit(self, reason: str, day: date, time: str, minutes: int = 20) -> dict:
        """Book a visit."""
        self.done.append(("book", day, time, minutes))
        return {"visit_id": 73, "reason": reason}

    @tool
    def move_visit(self, visit_id: int, day: date | None = None, time: str | None = None) -> str:
        """Move a visit."""
        self.done.append(("move", visit_id, day, time))
        return "Moved."

    @tool(side_effect="irreversible")
    def delete_visit(self, visit_id: int) -> str:
        """Delete a visit."""
        self.done.append(("delete", visit_id))
        return "Deleted."

    @tool(side_effect="reversible")
    def pay(self, amount: float, method: Literal["card", "cash"] = "card", on: date | None = None) -> dict:
        """Pay the clinic."""
        if amount > 900:
            return {"error": "the card's limit is exceeded"}
        self.done.append(("pay", amount, on))
        return {"paid": amount}

    @tool(side_effect="irreversible")
    def send_report(self, email: str, message: str = "") -> str:
        """Send the latest report."""
        self.done.append(("send", email))
        return "Sent."

    @tool(side_effect="reversible")
    def set_home(self, address: str) -> None:
        """Set the patient's home address."""
        self.done.append(("home", address))


@pytest.fixture
def clinic():
    return Clinic()


@pytest.fixture
def checked(clinic):
    assistants = []

    def make(*script, **options):
        assistants.append(scripted_assistant(script, **{"tools": clinic, "checks": True, **options}))
        return assistants[-1]

    yield make
    for assistant in assistants:
        assistant.close()


@pytest.fixture
def talk_with(checked):
    """For an app's tools, a function that sends each of its `messages` and gives the last outcome."""

    def for_app(tools):
        def play(messages, *script, **options):
            assistant = checked(*script, **{"tools": tools, **options})
            return [assistant.send(message) for message in messages][-1]

        return play

    return for_app


@pytest.fixture
def chance(monkeypatch):
    """Sets the chance that the scripted model gives each value, and keeps it from second tries."""

    def set_to(value):
        monkeypatch.setattr("local_inference.assistant.checks.confidence._chance_of", lambda *found: (value, found[2]))
        monkeypatch.setattr("local_inference.testing.engine.Certainty", lambda odds: Certainty(odds))

    return set_to


@pytest.fixture
def measured(monkeypatch):
    monkeypatch.setattr(
        "local_inference.assistant.runtime.prompt_setup.calibration_for",
        lambda info: calibration_for(replace(info, name="granite-4.0-350m")),
    )
