"""What a message points to or spells out, where the model has written something else."""

from datetime import date, timedelta
from typing import Literal

import pytest

from local_inference import ENGLISH, Toolkit, tool
from local_inference.assistant.checks.terms import stem
from local_inference.assistant.conversation.items import describe
from local_inference.testing import Says

from .calls import call, weighed

Group = Literal["juniors", "seniors"]
SINGERS = [
    {"email": "ana@example.org", "name": "Ana Reis", "group": "juniors", "owes": 120},
    {"email": "bo@example.org", "name": "Bo Lund", "group": "seniors", "owes": 340},
]
CONCERTS = [
    {"concert_id": 21, "title": "Needs a name", "town": "Leeds"},
    {"concert_id": 22, "title": "Carols", "town": "York"},
]


class Choir(Toolkit):
    def __init__(self):
        self.done = []

    @tool
    def list_concerts(self) -> list:
        """List the concerts, for which an email goes out."""
        return CONCERTS

    @tool
    def find_singers(self, query: str = "", group: Group | None = None) -> list:
        """Search the singers."""
        self.done.append(("find", query, group))
        return [singer for singer in SINGERS if query in singer["name"] and group in (None, singer["group"])]

    @tool
    def get_office(self) -> dict:
        """Get the office's details."""
        return {"town": "Hull", "phone": "555-0110"}

    @tool
    def set_phone(self, phone: str) -> str:
        """Set the office's phone."""
        self.done.append(phone)
        return "Set."

    @tool
    def rename_concert(self, concert_id: int, title: str) -> str:
        """Rename a concert."""
        self.done.append((concert_id, title))
        return "Renamed."

    @tool
    def close_concert(self, concert_id: int) -> dict:
        """Close a concert's sales."""
        self.done.append(concert_id)
        return {"concert_id": concert_id, "open": False}

    @tool
    def move_singer(self, email: str, group: Group) -> str:
        """Move a singer to another group."""
        self.done.append((email, group))
        return "Moved."

    @tool
    def lend_score(self, borrower: str, piece: str) -> str:
        """Lend a score."""
        self.done.append((borrower, piece))
        return "Lent."

    @tool
    def post_message(self, text: str) -> str:
        """Post a message to the choir."""
        self.done.append(text)
        return "Posted."


@pytest.fixture
def choir():
    return Choir()


@pytest.fixture
def talk(talk_with, choir):
    return talk_with(choir)


LISTING = call("list_concerts")


@pytest.mark.parametrize("forms", ["play plays played playing", "copy copies copied copying", "pay pays paying"])
def test_the_forms_of_a_verb_in_y_match(forms):
    assert len(set(map(stem, forms.split()))) == 1


def test_a_record_within_a_record_is_shown_without_quotes():
    assert describe('{"hall": {"town": "York", "doors": ["north"]}}') == "hall: (town: York, doors: [north])"


def test_that_one_of_a_list_is_shown_first_if_none_has_come_up(talk, choir):
    outcome = talk(
        ["List the concerts", "Close that one"], LISTING, "There are two.", call("close_concert", concert_id=21)
    )
    assert (choir.done, "Leeds" in outcome.question.text) == ([], True)


@pytest.mark.parametrize("message", ["Close that one", "Close the concert in Whitby"])
def test_the_records_of_a_list_that_was_cut_are_checked_too(talk, choir, message):
    def list_concerts():
        """List the concerts."""
        towns = [*["Leeds"] * 999, "Whitby"]
        return [{"concert_id": 100 + place, "town": town} for place, town in enumerate(towns)]

    closing = call("close_concert", concert_id=101)
    script = [LISTING, "Most are in Leeds.", closing, LISTING, closing]
    assistant_tools = [list_concerts, choir.close_concert]
    talk(["List the concerts", message], *script, tools=assistant_tools)
    assert choir.done == []


def test_a_price_that_equals_an_id_does_not_make_that_record_the_one(talk, choir):
    def list_concerts():
        """List the concerts."""
        return [{"concert_id": 21, "town": "Leeds", "price": 30}, {"concert_id": 22, "town": "York", "price": 21}]

    closings = [call("close_concert", concert_id=concert) for concert in (21, 22)]
    script = [LISTING, "Leeds and York.", *closings, "Closed."]
    talk(["List the concerts", "Close the York concert"], *script, tools=[list_concerts, choir.close_concert])
    assert choir.done == [22]


def test_that_one_is_the_record_that_the_reply_has_singled_out(talk, choir):
    script = [LISTING, "The next is in York.", call("close_concert", concert_id=22), "Closed."]
    talk(["Which concert is next?", "Close that one"], *script)
    assert choir.done == [22]


def test_it_is_the_record_that_the_last_call_was_about(talk, choir):
    rename = call("rename_concert", concert_id=22, title="Noel")
    closings = [call("close_concert", concert_id=concert) for concert in (21, 22)]
    messages = ["List the concerts", "Rename the second to Noel", "Now close it"]
    talk(messages, LISTING, "There are two.", rename, "Renamed.", *closings, "Closed.")
    assert choir.done == [(22, "Noel"), 22]


def test_an_italian_verb_points_to_the_last_record_too(talk, choir):
    searches = [call("find_singers", query="Ana"), "Ana Reis.", call("find_singers", query="Bo"), "Bo Lund."]
    move = call("move_singer", email="ana@example.org", group="seniors")
    outcome = talk(["Cerca Ana", "Cerca Bo", "spostalo tra i seniors"], *searches, move, move)
    assert outcome.question.call.arguments["email"] == "bo@example.org"


def test_a_word_of_any_request_describes_no_record(talk, choir):
    script = [LISTING, "The one in York is urgent.", call("close_concert", concert_id=22), "Closed."]
    talk(["Which concert is urgent?", "The hall needs that closed"], *script)
    assert choir.done == [22]


def test_a_record_that_is_described_is_looked_up_although_an_id_was_said_before(talk, choir):
    script = ["Which?", call("close_concert", concert_id=21), LISTING, call("close_concert", concert_id=22), "Closed."]
    talk(["Hello, I am at 21", "Close the carols concert"], *script)
    assert choir.done == [22]


def test_all_of_somebodys_things_are_not_everybodys(talk, choir):
    wrong, right = (call("move_singer", email=f"{name}@example.org", group="juniors") for name in ("ana", "bo"))
    script = [
        call("find_singers", query="Ana"),
        "Ana Reis.",
        wrong,
        call("find_singers", query="Lund"),
        right,
        "Moved.",
    ]
    talk(["Find Ana", "Move Lund to the juniors, and all his things"], *script)
    assert choir.done[1:] == [("find", "Lund", None), ("bo@example.org", "juniors")]


def test_an_address_is_looked_up_among_those_whose_address_it_is(checked, choir):
    move = call("move_singer", email="lund@example.org", group="juniors")
    assistant = checked(move, call("find_singers", query="Zed"), "Nobody.", tools=choir)
    assistant.send("Move Zed to the juniors")
    grammar = assistant.engine.requests[1].grammar.source({})
    assert "find_singers" in grammar
    assert "list_concerts" not in grammar


def test_a_name_from_an_earlier_turn_does_not_stand_in_for_a_new_one(talk, choir):
    again = call("lend_score", borrower="Ana", piece="Gloria")
    script = [call("lend_score", borrower="Ana", piece="Requiem"), "Lent.", again, again]
    outcome = talk(["Lend Ana the Requiem", "Lend the gloria to Quentin"], *script)
    assert (choir.done, "“Quentin”" in outcome.question.text) == ([("Ana", "Requiem")], True)


def test_a_text_in_quotes_is_the_new_text(talk, choir):
    script = [LISTING, "There are two.", call("rename_concert", concert_id=22, title="Carols"), "Renamed."]
    talk(["List the concerts", 'Rename the York concert to "Winter light"'], *script)
    assert choir.done == [(22, "Winter light")]


def test_a_records_name_in_quotes_is_not(talk, choir):
    script = [LISTING, "There are two.", call("rename_concert", concert_id=22, title="Noel"), "Renamed."]
    talk(["List the concerts", 'Rename "Carols" to Noel'], *script)
    assert choir.done == [(22, "Noel")]


def test_the_old_value_is_no_new_one(talk, choir):
    script = [call("get_office"), "It is in Hull.", call("set_phone", phone="555-0110")]
    outcome = talk(["Where is the office?", "We have a new line, update it"], *script)
    assert (choir.done, outcome.calls[0].code) == ([], "missing_value")


def test_the_text_of_a_message_is_asked_for(talk, choir):
    outcome = talk(["I want to post the altos a message"], call("post_message", text="Rehearsal is on."))
    assert (choir.done, outcome.calls[0].code) == ([], "missing_value")


@pytest.mark.parametrize(
    ("message", "wider"), [("Find the soprano Bo", [("find", "Bo", None)]), ("Find the singer Bo in the juniors", [])]
)
def test_a_search_that_finds_nothing_runs_again_without_a_filter_that_nobody_gave(talk, choir, chance, message, wider):
    chance(0.95)
    search = Says(calls=[call("find_singers", query="Bo", group="juniors")], odds=8)
    talk([message], search, "No junior is called Bo.")
    assert choir.done == [("find", "Bo", "juniors"), *wider]


def test_a_search_is_not_for_the_name_of_what_it_searches(talk, choir):
    talk(["Which singers are juniors?"], call("find_singers", query="singers", group="juniors"), "Ana Reis.")
    assert choir.done == [("find", "", "juniors")]


def test_the_other_of_two_names_is_not_passed_over_in_silence(talk):
    outcome = talk(
        ["Lend the gloria to Quentin and Rosa"], call("lend_score", borrower="Rosa", piece="gloria"), "Lent."
    )
    assert ENGLISH.part_left.format(part="Quentin") in outcome.reply


def test_two_names_that_one_value_has_are_both_taken(talk):
    lend = call("lend_score", borrower="Rosa", piece="Romeo and Juliet")
    assert talk(["Lend Rosa the score of Romeo and Juliet"], lend, "Lent.").reply == "Lent."


def test_a_deed_of_an_earlier_turn_is_not_done_again_beside_a_new_one(talk, choir):
    first, second = (call("lend_score", borrower=name, piece=piece) for name, piece in (("Ana", "Mass"), ("Bo", "Ode")))
    outcome = talk(["Lend Ana the Mass", "Bo has come and wants the Ode, lend it"], first, "Lent.", [second, first])
    assert (choir.done, outcome.question.call.arguments) == ([("Ana", "Mass"), ("Bo", "Ode")], first.arguments)


def test_who_is_only_the_example_is_not_changed(talk, choir):
    calls = [call("lend_score", borrower=name, piece="Mass") for name in ("Rosa", "Quentin")]
    outcome = talk(["Lend Rosa the same score as Quentin"], calls, system="Quentin has the Mass.")
    assert (choir.done, outcome.question.call.arguments["borrower"]) == ([("Rosa", "Mass")], "Quentin")


def test_the_sum_of_all_is_not_told_of_one(talk):
    outcome = talk(["How much does Lund owe?"], call("find_singers"), "Lund owes a total of 460.", call("find_singers"))
    assert "460" not in outcome.reply
    assert "340" in outcome.reply


def test_an_amount_is_not_told_of_another_record_that_is_listed_by_name(talk):
    def get_halls():
        """Get the halls."""
        return {"minster": {"seats": 900}, "chapel": {"seats": 80}}

    script = [call("get_halls"), "It has 900 seats.", call("get_halls")]
    outcome = talk(["How big is the chapel?"], *script, tools=[get_halls])
    assert outcome.checks[0].action == "false_reading"


def test_a_bare_number_is_the_one_that_was_asked_for(talk, chance):
    heat = []

    def set_heat(room: str, degrees: int):
        """Set a room's heat."""
        heat.append(degrees)

    script = [call("set_heat", room="hall", degrees=degrees) for degrees in (30, 4)]
    talk(["Set the heat in the hall", "18"], *script, "It is set.", tools=[set_heat])
    assert heat == [18]


def test_what_is_added_to_a_score_does_not_replace_it(talk):
    def record_score(singer: str, score: int):
        """Record a singer's score."""

    outcome = talk(["Add 5 to Ana's score"], call("record_score", singer="Ana", score=5), tools=[record_score])
    assert outcome.calls[0].code == "missing_value"


def test_a_day_is_no_time(talk):
    def set_alarm(day: date, time: str):
        """Set an alarm."""

    tomorrow = str(date.today() + timedelta(1))
    outcome = talk(["Set an alarm for tomorrow"], call("set_alarm", day=tomorrow, time=tomorrow), tools=[set_alarm])
    assert outcome.reply == ENGLISH.missing_value.format(tool="set alarm", parameters="time")


def test_an_edit_leaves_the_fields_alone_that_were_not_named(talk):
    edits = []

    def edit_loan(loan_id: int, weeks: int | None = None, member: str | None = None):
        """Edit a loan."""
        edits.append((weeks, member))

    edit = call("edit_loan", loan_id=7, weeks=3, member="Rosa")
    talk(["Set weeks to 3 on loan 7"], edit, "Done.", tools=[edit_loan], system="Rosa is the librarian.")
    assert edits == [(3, None)]


def test_an_order_that_has_only_led_to_a_reading_is_not_left_to_seem_done(talk):
    outcome = talk(["Hire a bus for us"], call("get_office"), "The office is in Hull.")
    assert outcome.reply.endswith(ENGLISH.only_read)


def test_an_order_to_read_needs_no_such_word(talk):
    assert talk(["Fetch the particulars"], call("get_office"), "It is in Hull.").reply == "It is in Hull."


def test_the_reading_that_answers_a_question_is_told_although_another_followed(talk):
    outcome = talk(["Which concerts are there?"], LISTING, call("get_office"), "The office is in Hull.")
    assert "Carols" in outcome.reply


def test_a_farewell_for_today_brings_on_no_question(talk, measured):
    def set_deadline(day: date):
        """Set the deadline."""

    def list_done():
        """List what is done."""

    setting = Says(calls=[call("set_deadline", day=str(date.today()))], odds=2)
    outcome = talk(["That's me done for today"], setting, "Goodbye!", tools=[set_deadline, list_done])
    assert (outcome.reply, outcome.calls) == ("Goodbye!", ())


@pytest.mark.parametrize(
    ("message", "meant"), [("Wake me tomorrow at quarter to seven", "06:45"), ("Wake me at quarter to seven", "18:45")]
)
def test_who_wants_to_be_woken_tomorrow_means_the_morning(talk, message, meant):
    alarms = []
    tomorrow = str(date.today() + timedelta(1))

    def set_alarm(time: str, day: date | None = None):
        """Set the alarm clock, to wake the user."""
        alarms.append(time)

    talk([message], call("set_alarm", time="18:45", day=tomorrow), "OK.", tools=[set_alarm])
    assert alarms == [meant]


def test_a_pronoun_is_for_the_name_before_it_in_the_same_message(talk):
    done = []

    def discharge(patient: str):
        """Discharge a patient."""

    def book_recheck(patient: str):
        """Book a recheck."""
        done.append(patient)

    calls = [call("discharge", patient="Mochi"), call("book_recheck", patient="Rufus")]
    messages = ["Rufus is doing well", "Discharge Mochi and book her recheck"]
    outcome = talk(messages, "Good.", calls, "OK.", tools=[discharge, book_recheck])
    assert done == []
    assert "I still need to know: patient" in outcome.reply


@pytest.mark.parametrize("reply", ["Which table?", "Sure, I can help with that. What would you like?"])
def test_a_second_try_in_words_may_not_go_along_with_what_no_tool_does(checked, measured, reply):
    babble = "I am an assistant with access to the following tools."
    outcome = checked(weighed(call("list_visits"), odds=-3), babble, reply).send(
        "Could you print the place cards for me?"
    )
    assert outcome.reply == "Sorry, I cannot do that or look it up here, so nothing was done."
