"""Values that are somewhere in the conversation, and still not the ones that the user meant."""

from datetime import date, timedelta
from typing import Annotated, Literal

import pytest
from pydantic import Field

from local_inference import ToolCall, Toolkit, tool
from local_inference.testing import Says

TOMORROW = str(date.today() + timedelta(1))


class Marina(Toolkit):
    def __init__(self):
        self.done = []

    @tool
    def list_boats(self) -> str:
        """List the boats."""
        return "B-11: Seagull, a red dinghy\nB-12: Heron, a blue ketch"

    @tool
    def wash_boat(self, boat_id: str) -> str:
        """Wash a boat."""
        self.done.append(boat_id)
        return "Washed."

    @tool
    def set_fee(self, skipper: str, fee: float) -> dict:
        """Set a skipper's fee."""
        self.done.append((skipper, fee))
        return {"skipper": skipper, "fee": fee}

    @tool
    def set_power(self, pier: int, on: bool) -> str:
        """Switch a pier's power."""
        self.done.append((pier, on))
        return "Switched."

    @tool
    def book_crane(self, skipper: str, day: date, time: str, hours: Annotated[float, Field(gt=0, le=8)] = 1) -> str:
        """Book the crane."""
        self.done.append((skipper, time, hours))
        return "Booked."

    @tool
    def buy_tokens(self, quantity: Annotated[int, Field(gt=0)]) -> str:
        """Buy shower tokens."""
        self.done.append(quantity)
        return "Bought."

    @tool
    def update_job(self, job_id: int, state: Literal["open", "closed"] | None = None, due: date | None = None) -> str:
        """Change a job's state or its due date."""
        self.done.append((job_id, state))
        return "Updated."


@pytest.fixture
def marina():
    return Marina()


@pytest.fixture
def talk(checked, marina):
    """Plays the messages, and gives the outcome of the last."""

    def play(messages, *script):
        assistant = checked(*script, tools=marina)
        return [assistant.send(message) for message in messages][-1]

    return play


def call(name, **arguments):
    return ToolCall(name, arguments)


def test_the_lines_of_a_plain_text_are_records(talk, marina):
    washes = [call("wash_boat", boat_id=boat) for boat in ("B-11", "B-12")]
    talk(["Wash the ketch"], call("list_boats"), *washes, "Washed.")
    assert marina.done == ["B-12"]


def test_an_id_that_was_copied_with_its_line_is_cut_to_the_id(talk, marina):
    talk(["Wash the ketch"], call("list_boats"), call("wash_boat", boat_id="B-12 Heron"), "Washed.")
    assert marina.done == ["B-12"]


def test_it_is_the_record_that_the_user_last_spoke_of(talk, marina):
    washes = [call("wash_boat", boat_id=boat) for boat in ("B-11", "B-12")]
    talk(["Is Heron here?", "Wash it"], call("list_boats"), "Heron is here.", *washes, "Washed.")
    assert marina.done == ["B-12"]


@pytest.mark.parametrize(("message", "written"), [("Set Nora's fee to 40", "40"), ("Set her fee to 40", "her")])
def test_a_pronoun_or_a_number_in_place_of_a_name_gives_way_to_the_name(talk, marina, message, written):
    script = [call("set_fee", skipper="Nora", fee=30), "Set.", call("set_fee", skipper=written, fee=40), "Set."]
    talk(["Set Nora's fee to 30", message], *script)
    assert marina.done[-1] == ("Nora", 40)


@pytest.mark.parametrize(
    ("message", "fee"), [("Raise it by 5", 5), ("Raise it by 5", 30), ("Tom needs a new fee too", 30)]
)
def test_a_step_or_the_old_value_is_not_taken_for_the_new_one(talk, marina, message, fee):
    skipper = "Tom" if "Tom" in message else "Nora"
    script = [call("set_fee", skipper="Nora", fee=30), "Set.", call("set_fee", skipper=skipper, fee=fee)]
    assert "know: fee" in talk(["Set Nora's fee to 30", message], *script).reply
    assert len(marina.done) == 1


def test_a_step_that_the_model_has_worked_out_passes(talk, marina):
    fees = [call("set_fee", skipper="Nora", fee=fee) for fee in (30, 35)]
    talk(["Set Nora's fee to 30", "Raise it by 5"], fees[0], "Set.", fees[1], "Set.")
    assert marina.done[-1] == ("Nora", 35)


@pytest.mark.parametrize(("message", "on"), [("Power on pier 3", False), ("Turn the power off on pier 3", True)])
def test_a_switch_against_the_words_waits_for_a_yes(talk, marina, message, on):
    assert "check: on" in talk([message], call("set_power", pier=3, on=on)).question.text
    talk([message], call("set_power", pier=3, on=not on), "Switched.")
    assert marina.done == [(3, not on)]


def test_a_new_thing_does_not_take_the_time_of_the_last_one(talk, marina):
    bookings = [call("book_crane", skipper=name, day=TOMORROW, time="14:00") for name in ("Nora", "Tom")]
    messages = ["Book the crane for Nora tomorrow at 2pm", "Another one: Mr Tom, tomorrow, 2 boats"]
    assert "know: time" in talk(messages, bookings[0], "Booked.", bookings[1]).reply


def test_an_edit_does_not_set_a_choice_that_nobody_gave(talk, marina):
    outcome = talk(["Job 7 is due tomorrow"], call("update_job", job_id=7, state="closed", due=TOMORROW), "Updated.")
    assert marina.done == [(7, None)]
    assert "left state unset" in outcome.reply


def test_a_count_is_one_for_a_thing_and_is_asked_for_with_some(talk, marina):
    talk(["Buy a token"], call("buy_tokens", quantity=10), "Bought.")
    assert "quantity" in talk(["Buy some tokens"], call("buy_tokens", quantity=1)).reply
    assert marina.done == [1]


def test_a_made_up_value_that_breaks_a_rule_is_asked_for(talk):
    assert talk(["I need tokens"], call("buy_tokens", quantity=0)).calls[0].code == "missing_value"
    assert talk(["Buy 0 tokens"], call("buy_tokens", quantity=0)).calls[0].code == "misfit"


def test_a_length_in_another_unit_is_converted_though_it_breaks_a_rule_as_written(talk, marina):
    written = call("book_crane", skipper="Nora", day=TOMORROW, time="14:00", hours=45)
    talk(["Book the crane for Nora tomorrow at 2pm, for 45 minutes"], written, "Booked.")
    assert marina.done == [("Nora", "14:00", 0.75)]


def test_a_stopped_claim_does_not_have_the_deed_done_twice(talk, marina):
    first, again = (Says(calls=[call("set_fee", skipper=name, fee=30)], odds=5) for name in ("Nora", "nora"))
    talk(["Set Nora's fee to 30, winter discount"], first, "I have applied the winter discount.", again)
    assert marina.done == [("Nora", 30)]


def test_the_model_does_not_read_our_formula_for_a_missing_value(checked):
    assistant = checked(call("pay", amount=100))
    assistant.send("I want to pay")
    assert assistant.snapshot().history[-1].messages[-1].content == "Which amount?"
