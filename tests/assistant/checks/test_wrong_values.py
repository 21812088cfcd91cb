"""Values that are somewhere in the conversation, and still not the ones that the user meant."""

from datetime import date, timedelta
from typing import Annotated, Literal

import pytest
from pydantic import Field

from local_inference import ITALIAN, Toolkit, tool
from local_inference.testing import Says

from .calls import call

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
def talk(talk_with, marina):
    return talk_with(marina)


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


def test_a_surname_that_nobody_gave_is_left_out(checked):
    def get_guest(name: str):
        """Get a guest."""
        return {"table": 4}

    assistant = checked(call("get_guest", name="Margaret Thompson"), "Table 4.", tools=[get_guest])
    assert assistant.send("Where does Margaret sit?").calls[0].call.arguments == {"name": "Margaret"}


@pytest.mark.parametrize(
    ("message", "written", "amount", "item"),
    [
        ("Add 6 eggs", "6 eggs", 6, "eggs"),
        ("Add 400g of cod", "400g of cod", 400, "cod"),
        ("Add seven 7 Up", "7 Up", 7, "7 Up"),
    ],
)
def test_a_count_is_not_also_part_of_the_name(checked, message, written, amount, item):
    def add_stock(item: str, amount: float):
        """Add to the stock."""

    assistant = checked(call("add_stock", item=written, amount=amount), "Added.", tools=[add_stock])
    assert assistant.send(message).calls[0].call.arguments == {"item": item, "amount": amount}


def test_a_tools_own_word_is_no_value_for_it(checked):
    def plan_dinner(dish: str):
        """Plan a dinner."""

    assistant = checked(call("plan_dinner", dish="dinner"), tools=[plan_dinner], system="You plan dinner.")
    assert "know: dish" in assistant.send("Let's plan risotto").reply


def test_a_record_of_the_past_gets_the_day_that_was_named(checked):
    def log_swim(minutes: int, day: date | None = None):
        """Log a swim."""

    assistant = checked(call("log_swim", minutes=40), "Logged.", tools=[log_swim])
    assert assistant.send("Log 40 minutes for yesterday").calls[0].call.arguments["day"] == str(
        date.today() - timedelta(1)
    )


@pytest.mark.parametrize(("message", "time"), [("Make it 6.15 instead", "18:15"), ("Make it 6.15am instead", "06:15")])
def test_a_corrected_time_stays_in_the_afternoon(checked, message, time):
    def set_reminder(time: str):
        """Set the reminder's time."""
        return {"time": time}

    calls = [call("set_reminder", time=each) for each in ("17:00", "06:15")]
    assistant = checked(calls[0], "Set.", calls[1], "Set.", tools=[set_reminder])
    assistant.send("Set the reminder to 5pm")
    assert assistant.send(message).calls[0].call.arguments == {"time": time}


@pytest.mark.parametrize(("who", "count"), [("me and my two friends", 3), ("myself plus 4 others", 5), ("just me", 1)])
def test_a_party_counts_the_speaker(checked, who, count):
    def book_table(people: int):
        """Book a table."""

    assistant = checked(call("book_table", people=count), "Booked.", tools=[book_table])
    assert [item.status for item in assistant.send(f"Book a table for {who}").calls] == ["done"]


def test_a_new_thing_gets_the_choice_that_was_spelled_out(checked):
    def create_ticket(title: str, priority: Literal["low", "high", "urgent"]):
        """Create a ticket."""

    assistant = checked(call("create_ticket", title="Leak", priority="high"), "Created.", tools=[create_ticket])
    assert assistant.send("Create an urgent ticket for the leak").calls[0].call.arguments["priority"] == "urgent"


def test_a_reading_takes_a_listed_code_and_a_url_made_of_known_parts(checked):
    def get_page(
        url: Annotated[str, Field(description="Its form is https://{host}/status.")],
        region_id: Annotated[int, Field(description="1 for the north, 2 for the south.")],
    ):
        """Get a page."""
        return "Empty."

    written = call("get_page", url="https://pier.example/status", region_id=2)
    assert checked(written, "Empty.", tools=[get_page]).send("Ask pier.example about Sicily").calls[0].status == "done"
    invented = call("get_page", url="https://docks.example/status", region_id=2)
    assert "know: url" in checked(invented, tools=[get_page]).send("Ask pier.example about Sicily").reply


def test_common_parameters_are_asked_for_in_the_users_language(checked, marina):
    assistant = checked(call("book_crane", skipper="Nora", day=TOMORROW, time="14:00"), tools=marina, texts=ITALIAN)
    assert "giorno, ora" in assistant.send("Prenota la gru per Nora").reply
