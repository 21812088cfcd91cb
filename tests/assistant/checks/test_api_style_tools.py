"""Tools as web APIs and MCP servers have them: with namespaces, opaque ids, wrapped lists, cents and time stamps."""

import time
from datetime import date, datetime, timedelta, timezone
from typing import Literal

import pytest

from local_inference import ENGLISH, Tool, Toolkit, tool
from local_inference.assistant.checks.tool_kinds import alters, changes, verb_in
from local_inference.testing import Says

from .calls import call

TARA, OLGA = "7f3a91c2-4512-4e0b-9209-3d26ac512b01", "0be4d7a8-66fd-4c1e-8a53-b19f07c4e2d9"
PEOPLE = [
    {"personId": TARA, "fullName": "Tara Lund", "company": "Acme Limited", "owedCents": 89000},
    {"personId": OLGA, "fullName": "Olga Reis", "company": "Acme Limited", "owedCents": 1500},
]
TICKETS = [
    {"ticket_id": "tkt_4Hq7", "title": "Safari", "state": "open"},
    {"ticket_id": "tkt_b82M", "title": "Export", "state": "open"},
]


class Office(Toolkit):
    def __init__(self):
        self.done = []

    @tool
    def people_search(self, query: str = "", limit: int = 10) -> dict:
        """Searches people."""
        self.done.append(("search", query, limit))
        found = [person for person in PEOPLE if query in person["fullName"]]
        return {"data": found, "total": len(found)}

    @tool(side_effect="irreversible")
    def people_delete(self, personId: str) -> str:
        """Deletes a person."""
        self.done.append(personId)
        return "Deleted."

    @tool
    def tickets_list(self, state: Literal["open", "closed"] | None = None) -> list:
        """Lists tickets."""
        self.done.append(("list", state))
        return TICKETS

    @tool
    def tickets_update(
        self, ticket_id: str, state: Literal["open", "closed"] | None = None, assignee: str | None = None
    ) -> str:
        """Updates a ticket."""
        self.done.append((ticket_id, state, assignee))
        return "Updated."

    @tool
    def billing_create_refund(self, amount_cents: int) -> str:
        """Creates a refund."""
        self.done.append(amount_cents)
        return "Created."

    @tool
    def calendar_insert_event(self, start: datetime, end: datetime) -> str:
        """Creates an event."""
        self.done.append((start, end))
        return "Created."


@pytest.fixture
def office():
    return Office()


@pytest.fixture
def talk(talk_with, office):
    return talk_with(office)


@pytest.fixture
def two_hours_east():
    if not hasattr(time, "tzset"):
        pytest.skip("The time zone cannot be set here.")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "EET-2")
        time.tzset()
        yield
    time.tzset()


def declared(name, description):
    return Tool(name, description, {"type": "object", "properties": {}})


EVERYBODY = call("people_search")


@pytest.mark.parametrize(
    ("text", "verb"),
    [
        *(("github_create_issue", "create"), ("issues_update", "update"), ("slackPostMessage", "post")),
        *(("status_update", "status"), ("blog_post", "blog"), ("add_to_list", "add"), ("", "")),
        *(("Updates an issue", "update"), ("Shows how to add a note", "shows")),
    ],
)
def test_the_verb_of_a_declaration(text, verb):
    assert verb_in(text) == verb


def test_a_name_that_ends_in_its_verb_alters():
    assert alters(declared("issues_update", "Updates an issue."))


@pytest.mark.parametrize(
    ("name", "description", "is_a_change"),
    [
        ("email_report", "Email the report to the board.", True),
        ("empty_list", "Empties the list.", True),
        ("share_list", "Shares the list.", True),
        ("weather_report", "Weather report for a city.", False),
        ("shopping_list", "Show the shopping list.", False),
    ],
)
def test_a_list_or_a_report_that_is_acted_on_makes_no_reader(name, description, is_a_change):
    assert changes(declared(name, description)) is is_a_change


def test_a_question_shows_whose_id_it_has(talk):
    outcome = talk(
        ["Find Olga", "Delete her"],
        call("people_search", query="Olga"),
        "Olga Reis.",
        call("people_delete", personId=OLGA),
    )
    assert "fullName: Olga Reis" in outcome.question.text


def test_a_question_does_not_explain_an_id_that_the_user_typed(talk):
    outcome = talk(
        ["List the people", f"Delete {OLGA}"], EVERYBODY, "Tara and Olga.", call("people_delete", personId=OLGA)
    )
    assert outcome.question.text == f'Run people_delete(personId="{OLGA}")?'


def test_the_same_first_name_is_not_the_same_person(talk):
    deletion = call("people_delete", personId=TARA)
    script = [EVERYBODY, "Tara and Olga.", deletion, call("people_search", query="Tara Novak"), "I found nobody."]
    assert talk(["List the people", "Delete Tara Novak"], *script).question is None


def test_a_name_that_was_not_found_is_no_id(talk):
    outcome = talk(["Delete Zed"], call("people_search", query="Zed"), call("people_delete", personId="Zed"))
    assert (outcome.question, outcome.calls[-1].code) == (None, "missing_value")


def test_he_is_nobody_else_after_a_search_in_vain(talk):
    script = [call("people_search", query="Zed"), "I found nobody.", EVERYBODY, call("people_delete", personId=TARA)]
    outcome = talk(["Find Zed", "Delete him"], *script)
    assert (outcome.question, outcome.calls[-1].code) == (None, "missing_value")


def test_an_id_that_was_typed_is_not_swapped_for_one_that_exists(talk, office):
    talk(["Close ticket tkt_zzzz"], call("tickets_update", ticket_id="tkt_zzzz", state="closed"), "Closed.")
    assert office.done == [("tkt_zzzz", "closed", None)]


def test_what_all_ids_begin_with_is_no_sign_of_one(talk, office):
    script = [call("tickets_list"), call("tickets_update", ticket_id="tkt_4Hq7", state="closed")]
    assert talk(["Close ticket tkt_zzzz"], *script).question
    assert office.done == [("list", None)]


def test_assigning_a_ticket_does_not_close_it(talk, office):
    update = call("tickets_update", ticket_id="tkt_4Hq7", state="closed", assignee="noah")
    talk(
        ["List the tickets", "Assign the Safari one to noah"],
        call("tickets_list"),
        "Safari and Export.",
        update,
        "Done.",
    )
    assert office.done[-1] == ("tkt_4Hq7", None, "noah")


def test_a_change_that_did_not_run_is_not_told_with_one_that_did(talk):
    def lock_ticket(ticket_id: str):
        """Lock a ticket."""

    def update_ticket(ticket_id: str, state: str):
        """Update a ticket."""
        return {"error": "the archive is offline"}

    calls = [call("update_ticket", ticket_id="tkt_4Hq7", state="archive"), call("lock_ticket", ticket_id="tkt_4Hq7")]
    answer = "The ticket has been archived and locked."
    outcome = talk(["Archive ticket tkt_4Hq7 and lock it"], calls, answer, tools=[lock_ticket, update_ticket])
    assert answer not in outcome.reply


def test_a_question_with_no_word_for_a_filter_gets_none(talk, office, chance):
    chance(0.95)
    talk(["What tickets do we have?"], Says(calls=[call("tickets_list", state="closed")], odds=8), "Safari and Export.")
    assert office.done == [("list", None)]


def test_the_model_may_ask_for_a_longer_page(talk, office):
    talk(["List all the people"], call("people_search", limit=100), "Tara Lund and Olga Reis.")
    assert office.done == [("search", "", 100)]


@pytest.mark.parametrize(
    ("said", "written", "cents"),
    [("40 dollars", 40, 4000), ("40 in cents", 40, 40), ("$40", 4000, 4000), ("40 cents", 40, 40), ("40p", 40, 40)],
)
def test_a_sum_is_given_in_cents_where_they_are_due(talk, office, said, written, cents):
    talk([f"Create a refund of {said}"], call("billing_create_refund", amount_cents=written), "Created.")
    assert office.done == [cents]


def test_a_bare_number_for_cents_is_shown_first(talk, office):
    outcome = talk(["Create a refund of 4000"], call("billing_create_refund", amount_cents=4000))
    assert (office.done, outcome.question.call.arguments) == ([], {"amount_cents": 4000})


@pytest.mark.parametrize(
    ("answer", "is_true"),
    [("Tara owes $89,000.", False), ("Tara owes $890.", True), ("Tara owes 89000 cents.", True)],
)
def test_cents_are_not_told_as_dollars(talk, answer, is_true):
    search = call("people_search", query="Tara")
    outcome = talk(["What does Tara owe?"], search, answer, *[search] * (not is_true))
    assert (answer in outcome.reply) is is_true


def test_the_digits_of_a_uuid_are_no_origin(talk, office):
    script = [EVERYBODY, "Tara and Olga.", call("billing_create_refund", amount_cents=4512)]
    assert talk(["List the people", "Create a refund for the broken lamp"], *script).calls[0].code == "missing_value"


def test_a_line_of_a_list_may_come_as_often_as_the_records_have_it(talk):
    def list_staff():
        """List the staff."""
        return [{"name": name, "company": "Acme Limited"} for name in ("Tara", "Olga", "Nils")]

    answer = "".join(f"{name}\n- Company: Acme Limited\n" for name in ("Tara", "Olga", "Nils")) + "That is all."
    assert talk(["List the staff"], call("list_staff"), answer, tools=[list_staff]).reply == answer


@pytest.mark.parametrize(
    ("result", "has_failed"),
    [
        *((text, True) for text in ("404 Not Found", "EACCES: permission denied", "PermissionError: read-only")),
        ({"message": "Not Found", "status": 404}, True),
        *((result, False) for result in ("404 notes were saved", {"status": 404}, {"message": "Saved", "status": 200})),
    ],
)
def test_a_failure_in_the_words_of_a_system_is_not_told_as_done(talk, result, has_failed):
    def save_notes():
        """Save the notes."""
        return result

    outcome = talk(["Save the notes"], call("save_notes"), "I have saved the notes.", tools=[save_notes])
    assert (outcome.reply != "I have saved the notes.") is has_failed


@pytest.mark.parametrize(("zone", "hour"), [("", 10), (" UTC", 12), (" London time", 12)])
def test_a_time_is_on_the_users_clock_unless_they_name_a_zone(talk, office, two_hours_east, zone, hour):
    day = date.today() + timedelta(1)
    insertion = call("calendar_insert_event", start=f"{day}T12:30:00Z", end=f"{day}T13:30:00Z")
    talk([f"Create an event tomorrow at 12:30{zone} for an hour"], insertion, "Created.")
    start = datetime(day.year, day.month, day.day, hour, 30, tzinfo=timezone.utc)
    assert office.done == [(start, start + timedelta(hours=1))]


def test_a_list_that_was_cut_is_told_in_words_and_as_cut(talk):
    def list_rooms():
        """List the rooms."""
        return [{"room": number, "free": "yes"} for number in range(100, 400)]

    outcome = talk(["List the rooms"], call("list_rooms"), '{"room": 100}', tools=[list_rooms])
    assert "room: 100, free: yes; room: 101" in outcome.reply
    assert ENGLISH.result_cut.partition("{")[0] in outcome.reply


@pytest.mark.parametrize(
    ("name", "arguments", "result", "has_failed"),
    [
        *(("cancel_order", {}, result, True) for result in (False, {"cancelled": False}, {"rows_affected": 0})),
        *(("cancel_order", {}, result, True) for result in ("No such order: 12", "Order 12 not found")),
        *(("cancel_order", {}, result, False) for result in (True, {"cancelled": 1}, {"cancelled_at": None})),
        ("cancel_order", {}, {"cancelled": True, "refunded": False}, False),
        ("turn_off_order", {}, False, False),
        ("order_exists", {}, False, False),
        ("update_order", {"urgent": False}, False, False),
    ],
)
def test_a_deed_that_gives_false_or_a_count_of_nothing_is_not_told_as_done(talk, name, arguments, result, has_failed):
    schema = {"type": "object", "properties": {"urgent": {"type": "boolean"}}}
    deed = Tool(name, "Act on the order.", schema, lambda **_: result)
    outcome = talk([f"Please {name.replace('_', ' ')}"], call(name, **arguments), "Done.", tools=[deed])
    assert (outcome.reply != "Done.") is has_failed


@pytest.mark.parametrize(
    "listing",
    [
        [("n1", "Groceries"), ("n2", "Trip to Rome")],
        {"n1": "Groceries", "n2": "Trip to Rome"},
        {"n1": {"title": "Groceries"}, "n2": {"title": "Trip to Rome"}},
        "| id | title |\n|---|---|\n| n1 | Groceries |\n| n2 | Trip to Rome |",
        'id,title\r\nn1,"Groceries, weekly"\r\nn2,Trip to Rome\r\n',
    ],
)
def test_the_wrong_record_is_caught_in_a_list_of_any_form(talk, listing):
    def list_notes():
        """List the notes."""
        return listing

    def delete_note(note_id: str):
        """Delete a note."""

    script = [call("list_notes"), *[call("delete_note", note_id="n1")] * 2]
    outcome = talk(["Delete the Rome note"], *script, tools=[list_notes, delete_note])
    assert outcome.question.call.arguments == {"note_id": "n2"}


def test_an_id_is_looked_up_by_what_the_description_speaks_of(talk):
    def list_devices():
        """List the devices."""
        return [{"entity_id": "switch.pump_2", "name": "Garden pump"}]

    def turn_on(entity_id: str):
        """Turn a device on."""

    calls = [call("turn_on", entity_id=name) for name in ("garden_pump", "switch.pump_2")]
    script = [calls[0], call("list_devices"), calls[1], "It is on."]
    outcome = talk(["Turn on the garden pump"], *script, tools=[list_devices, turn_on])
    assert [item.call.arguments for item in outcome.calls] == [{}, calls[1].arguments]


def test_a_length_is_given_in_milliseconds_where_they_are_due(talk):
    def set_timer(duration_ms: int):
        """Set a timer."""

    outcome = talk(["Set a timer for 5 minutes"], call("set_timer", duration_ms=5), "It is set.", tools=[set_timer])
    assert outcome.calls[0].call.arguments == {"duration_ms": 300_000}


@pytest.mark.parametrize(("name", "is_true"), [("Export", False), ("Safari", True)])
def test_a_deed_is_not_told_of_another_record(talk, name, is_true):
    update = call("tickets_update", ticket_id="tkt_4Hq7", state="closed")
    answer = f"The {name} ticket has been closed."
    script = [call("tickets_list"), "Safari and Export.", update, answer, *[update] * (not is_true)]
    assert (answer in talk(["List the tickets", "Close ticket tkt_4Hq7"], *script).reply) is is_true
