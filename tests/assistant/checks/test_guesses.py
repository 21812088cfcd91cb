"""Values that are somewhere in the conversation but not meant, and calls that would run once too often."""

from datetime import date, timedelta
from typing import Literal

import pytest

from local_inference import ENGLISH, TextDelta, Toolkit, tool
from local_inference.testing import Says

from .calls import call

TOMORROW = date.today() + timedelta(1)
MEMBERS = [
    {"name": "Ines Prado", "email": "ines@example.org", "owes": 175, "paid": 0, "expires": "2031-05-13"},
    {"name": "Karl Weber", "email": "karl@example.org", "owes": 60, "paid": 0, "expires": "2031-08-01"},
]


class Club(Toolkit):
    def __init__(self):
        self.done = []

    @tool
    def list_members(self) -> list:
        """List the members."""
        return MEMBERS

    @tool
    def record_payment(self, name: str, amount: float) -> str:
        """Record a payment."""
        self.done.append((name, amount))
        return "Recorded."

    @tool
    def suspend_member(self, name: str, until: date) -> str:
        """Suspend a member."""
        self.done.append((name, until))
        return "Suspended."

    @tool
    def draft_receipt(self, name: str, copy_to: str = "") -> str:
        """Draft a receipt."""
        self.done.append(name)
        return "Drafted."

    @tool
    def add_drink(self, drink: Literal["coffee", "tea"], quantity: int = 1) -> str:
        """Add a drink to the tab."""
        self.done.append((drink, quantity))
        return "Added."

    @tool
    def set_lamp(self, on: bool, brightness: int = 100) -> str:
        """Set the lamp."""
        self.done.append((on, brightness))
        return "Set."

    @tool(side_effect="irreversible")
    def send_email(self, to: str, body: str) -> str:
        """Send an email to an address."""
        return "Sent."


@pytest.fixture
def club():
    return Club()


@pytest.fixture
def after_the_list(checked, club):
    def play(message, *script):
        assistant = checked(call("list_members"), "Ines and Karl.", *script, tools=club)
        assistant.send("List the members")
        return assistant.send(message)

    return play


def actions(outcome):
    return [note.action for note in outcome.checks]


@pytest.mark.parametrize(
    ("message", "amount"), [("Record that Ines dropped off some cash", 175), ("Record a payment from Ines", 0)]
)
def test_an_amount_from_a_record_does_not_stand_in_for_one_that_was_not_given(after_the_list, club, message, amount):
    outcome = after_the_list(message, call("record_payment", name="Ines", amount=amount))
    assert (club.done, actions(outcome)) == ([], ["asked"])


def test_what_a_named_record_owes_may_be_paid_even_by_an_unsure_model(after_the_list, club, chance):
    chance(0.55)
    after_the_list("Record that Ines paid in full", call("record_payment", name="Ines", amount=175), "Recorded.")
    assert club.done == [("Ines", 175)]


@pytest.mark.parametrize(("value", "done"), [(0.4, []), (0.95, [("Ines", date(2031, 5, 13))])])
def test_a_date_that_was_only_read_is_asked_for_if_the_model_is_unsure(after_the_list, club, chance, value, done):
    chance(value)
    after_the_list("Suspend Ines", call("suspend_member", name="Ines", until="2031-05-13"), *["Suspended."] * len(done))
    assert club.done == done


@pytest.mark.parametrize(("value", "done"), [(0.8, []), (0.95, [("tea", 1)])])
def test_a_choice_in_other_words_needs_a_sure_model(checked, club, chance, value, done):
    chance(value)
    checked(call("add_drink", drink="tea"), *["Added."] * len(done), tools=club).send("Add a cuppa to the tab")
    assert club.done == done


def test_a_bare_wish_for_a_new_thing_is_for_nobody_yet(after_the_list, club):
    outcome = after_the_list("Draft a new receipt", call("draft_receipt", name="Karl Weber"))
    assert (club.done, actions(outcome)) == ([], ["asked"])


def test_the_person_in_the_message_replaces_one_from_an_earlier_result(after_the_list, club):
    stale = call("draft_receipt", name="Karl Weber", copy_to="ines@example.org")
    after_the_list("Draft the receipt for Ines and copy ines@example.org", stale, "Drafted.")
    assert club.done == ["Ines"]


def test_a_recipient_gets_the_address_that_was_read_beside_the_name(after_the_list):
    outcome = after_the_list("Email Ines that we are shut", call("send_email", to="Ines Prado", body="We are shut"))
    assert outcome.question.call.arguments["to"] == "ines@example.org"


def test_a_count_that_a_value_has_met_is_not_met_again_by_repeating(checked, club):
    twins = Says(calls=[call("add_drink", drink="coffee", quantity=2) for _ in range(2)])
    checked(twins, "Added.", tools=club).send("Add two coffees")
    assert club.done == [("coffee", 2)]


def test_calls_that_are_equal_once_mended_run_once(checked, clinic):
    days = [TOMORROW + timedelta(late) for late in (1, 2)]
    twins = Says(calls=[call("book_visit", reason="cough", day=str(day), time="10:00") for day in days])
    outcome = checked(twins, "Booked.").send("Book a visit for my cough, tomorrow at 10am")
    assert clinic.done == [("book", TOMORROW, "10:00", 20)]
    assert "twin_dropped" in actions(outcome)


@pytest.mark.parametrize(("said", "meant"), [("10:30 pm", "22:30"), ("10:30pm", "22:30"), ("10:30 am", "10:30")])
def test_an_evening_time_is_not_passed_on_as_one_in_the_morning(checked, clinic, said, meant):
    booking = call("book_visit", reason="cough", day=str(TOMORROW), time="10:30")
    checked(booking, "Booked.").send(f"Book a visit for my cough tomorrow at {said}")
    assert clinic.done == [("book", TOMORROW, meant, 20)]


def test_what_is_given_a_level_is_on(checked, club):
    checked(call("set_lamp", on=False, brightness=25), "Set.", tools=club).send("Set the lamp to 25")
    assert club.done == [(True, 25)]


def test_a_reply_may_not_deny_what_was_just_done(checked, club):
    script = [call("add_drink", drink="tea"), "I cannot add drinks, as an AI.", call("add_drink", drink="tea")]
    outcome = checked(*script, tools=club).send("Add a tea")
    assert club.done == [("tea", 1)]
    assert outcome.reply.startswith("I ran add_drink")


def test_an_unclear_yes_does_not_become_the_text(checked, club):
    email = {"to": "ines@example.org", "body": "We are shut"}
    script = [call("send_email", **email), call("send_email", **email | {"body": "Perfect, lovely weather"})]
    assistant = checked(*script, tools=club)
    assistant.send("Email ines@example.org that we are shut")
    assert assistant.send("Perfect, lovely weather").question.call.arguments == email


def test_a_no_with_a_reason_brings_on_no_other_call(checked, club):
    email = call("send_email", to="ines@example.org", body="We are shut")
    assistant = checked(email, Says(calls=[call("list_members")], odds=5), "All right, I did it in person.", tools=club)
    assistant.send("Email ines@example.org that we are shut")
    outcome = assistant.send("No, I'll tell her in person")
    assert ([item.status for item in outcome.calls], outcome.reply) == (["declined"], ENGLISH.declined)


def test_an_answer_that_names_nothing_of_the_list_is_never_shown(checked, club):
    assistant = checked(call("list_members"), "There are no members in this club at all. Sorry.", tools=club)
    shown = "".join(event.text for event in assistant.stream("Who is in the club?") if isinstance(event, TextDelta))
    assert "no members" not in shown
    assert "Ines Prado" in shown
