"""An app of plain functions that declare no side effect, and whose names follow no pattern."""

import pytest

from local_inference import Tool
from local_inference.assistant.checks.tool_kinds import changes, forbids

from .calls import call

TRAYS = [
    {"tray_id": 30 + place, "loaf": loaf, "oven": "deck", "grams": grams, "minutes": minutes}
    for place, (loaf, grams, minutes) in enumerate(
        [("rye", 905, 55), ("spelt", 740, 41), ("bagel", 110, 18), ("brioche", 460, 33), ("focaccia", 620, 24)]
    )
]


class Bakery:
    def __init__(self):
        self.done = []

    def list_trays(self):
        """List the trays that wait for an oven."""
        return TRAYS

    def list_ovens(self):
        """List the ovens."""
        return [{"oven": "deck"}, {"oven": "rack"}]

    def enqueue(self, loaf: str, count: int):
        """Line up loaves for baking."""
        self.done.append((loaf, count))
        return {"tray_id": 41, "loaf": loaf, "count": count}

    def edit_tray(self, tray_id: int, count: int | None = None, oven: str | None = None):
        """Change a tray's count or oven."""
        self.done.append((tray_id, count, oven))

    def set_heat(self, oven: str, top: int | None = None, floor: int | None = None):
        """Set an oven's temperatures."""
        self.done.append((oven, top, floor))

    def log_fault(self, oven: str, problem: str):
        """Log a fault of an oven."""
        self.done.append(problem)


@pytest.fixture
def bakery():
    return Bakery()


@pytest.fixture
def start(checked, bakery):
    tools = [getattr(bakery, name) for name in vars(Bakery) if not name.startswith("_")]
    return lambda *script: checked(*script, tools=tools)


def declared(name, description):
    return Tool(name, description, {"type": "object", "properties": {}})


@pytest.mark.parametrize(
    ("name", "description", "is_a_change"),
    [
        ("status", "State of every oven.", False),
        ("history", "Loaves that were baked on a day.", False),
        ("status", "Publish a status.", True),
        ("status", "Sets availability.", True),
        ("balance", "", True),
        ("clear_history", "Forget what was baked.", True),
    ],
)
def test_a_tool_that_is_named_after_its_result_only_reads(name, description, is_a_change):
    assert changes(declared(name, description)) is is_a_change


@pytest.mark.parametrize(("name", "is_forbidden"), [("abort_bake", False), ("stop_bake", False), ("start_bake", True)])
def test_to_cancel_is_a_job_for_any_tool_that_ends_something(name, is_forbidden):
    assert forbids("Cancel the bake", declared(name, "")) is is_forbidden


def test_a_correction_of_a_call_that_gave_an_id_makes_no_second_thing(start, bakery):
    assistant = start(call("enqueue", loaf="rye", count=6), "Done.", call("enqueue", loaf="rye", count=10))
    assistant.configure(tools=[bakery.enqueue])
    assistant.send("Enqueue 6 rye")
    outcome = assistant.send("Actually make that 10")
    assert "on top of it" in outcome.reply
    assert bakery.done == [("rye", 6)]


def test_a_zero_beside_an_answer_is_not_the_users(start, bakery):
    assistant = start(
        call("set_heat", oven="deck", top=200), call("set_heat", oven="deck", top=248, floor=0), "It is set."
    )
    assistant.send("I want to change the top heat of the deck oven")
    assistant.send("248")
    assert bakery.done == [("deck", 248, None)]


@pytest.mark.parametrize("message", ["Set the deck oven to 240 on top and 0 below", "Deck oven: top 240, floor off"])
def test_a_zero_that_was_asked_for_is_set(start, bakery, message):
    start(call("set_heat", oven="deck", top=240, floor=0), "It is set.").send(message)
    assert bakery.done == [("deck", 240, 0)]


def test_one_number_does_not_stand_for_two_that_were_said(start, bakery):
    script = [call("set_heat", oven="deck", top=60, floor=60), call("set_heat", oven="deck", top=210, floor=60)]
    start(*script, "It is set.").send("Set the deck oven, 210 top 60 floor")
    assert bakery.done == [("deck", 210, 60)]


def test_one_number_may_be_meant_for_two_parameters(start, bakery):
    start(call("set_heat", oven="deck", top=60, floor=60), "It is set.").send("Set the deck's top and floor to 60")
    assert bakery.done == [("deck", 60, 60)]


def test_a_value_that_is_only_named_is_not_taken_from_an_earlier_message(start, bakery):
    assistant = start("Good luck!", call("edit_tray", tray_id=31, count=7))
    assistant.send("We have 7 guests")
    assert "count" in assistant.send("Change the count on tray 31").reply
    assert bakery.done == []


def test_a_value_that_is_only_named_is_asked_for_whatever_else_the_call_has(start, bakery):
    assistant = start(call("list_ovens"), "Two ovens.", call("edit_tray", tray_id=31, count=2, oven="rack"))
    assistant.send("List the ovens")
    assert "count" in assistant.send("Change the count on tray 31").reply
    assert bakery.done == []


def test_an_optional_key_is_the_new_value_of_an_update(start, bakery):
    start(call("edit_tray", tray_id=31, oven="rack"), "It is moved.").send("Move tray 31 to the rack oven")
    assert bakery.done == [(31, None, "rack")]


@pytest.mark.parametrize(
    ("message", "logged"),
    [("Log that something is broken on the deck oven", []), ("Log that the deck oven's door broke", ["Broken door"])],
)
def test_what_the_user_leaves_vague_is_not_made_up(start, bakery, message, logged):
    start(call("log_fault", oven="deck", problem="Broken door"), "It is logged.").send(message)
    assert bakery.done == logged


@pytest.mark.parametrize(
    ("request_", "answer", "is_shown"),
    [
        ("How much flour is left?", "There are 795 grams left.", False),
        ("How much heavier is the rye than the bagel?", "The rye is heavier than the bagel by 795 grams.", True),
    ],
)
def test_a_number_does_not_follow_from_records_that_nobody_speaks_of(start, request_, answer, is_shown):
    outcome = start(call("list_trays"), answer, call("list_trays"), answer).send(request_)
    assert ("795" in outcome.reply) is is_shown
