"""What a parameter's description says of its values: their form, and the codes that stand for things."""

import random
from datetime import date, timedelta

import pytest

from local_inference import Tool

from .calls import call

TOMORROW = date.today() + timedelta(1)


def booking_tool(kind, description, got):
    parameters = {"type": "object", "properties": {"slot": {"type": kind, "description": description}}}
    return Tool("book_room", "Book a room.", parameters | {"required": ["slot"]}, lambda slot: got.append(slot))


@pytest.mark.parametrize(
    ("description", "said", "written", "meant"),
    [
        ("The day, as dd/mm/yyyy.", "on 15 March 2031", "2031-03-15", "15/03/2031"),
        ("The day, as dd/mm/yyyy.", "on 3 April 2031", "03/04/2031", "03/04/2031"),
        ("The day, as dd/mm/yyyy.", "on 03/04/2031", "2031-03-04", "03/04/2031"),
        ("mm/dd/yyyy", "per il 03/04/2031", "2031-04-03", "04/03/2031"),
        ("YYYY-MM-DD", "as last Monday", "Monday", "Monday"),
        ("The day (MM-DD-YY)", "on 3 April 2031", "2031-04-03", "04-03-31"),
        ("YYYYMMDD", "on 3 April 2031", "2031-04-03", "20310403"),
        ("A date in the form YYYY-MM-DD.", "for tomorrow", "tomorrow", TOMORROW.isoformat()),
        ("YYYY-MM-DD, or a word such as today.", "for tomorrow", "tomorrow", "tomorrow"),
        ("The day.", "on 15 March 2031", "2031-03-15", "2031-03-15"),
        ("The start, HH:MM.", "at 3pm", "3pm", "15:00"),
        ("The start, as HH:MM AM/PM.", "at 3:00 pm", "3:00 pm", "3:00 pm"),
        ("YYYY-MM-DD HH:MM", "on 15 March 2031 at 3pm", "2031-03-15 15:00", "2031-03-15 15:00"),
    ],
)
def test_a_date_or_a_time_gets_the_form_that_its_description_asks_for(checked, description, said, written, meant):
    got = []
    tools = [booking_tool("string", description, got)]
    checked(call("book_room", slot=written), "OK.", tools=tools).send(f"Book a room {said}")
    assert got == [meant]


@pytest.mark.parametrize(
    ("description", "written", "runs"),
    [
        ("For example, 41 for the morning, 42 for the afternoon.", 42, True),
        ("For example: '41' represents the morning, and '42' represents the afternoon.", 42, True),
        ("For example, 41 for the morning, 42 for the afternoon.", 41, False),
        ("For example, 42.", 42, False),
    ],
)
def test_an_example_is_an_origin_only_for_what_it_stands_for(checked, description, written, runs):
    got = []
    tools = [booking_tool("integer", description, got)]
    checked(call("book_room", slot=written), "OK.", tools=tools).send("Book a room in the afternoon")
    assert got == [written] * runs


def test_any_day_reaches_the_tool_in_any_declared_form(checked):
    seeded = random.Random(0)
    forms = {"dd/mm/yyyy": "%d/%m/%Y", "MM/DD/YYYY": "%m/%d/%Y", "dd.mm.yyyy": "%d.%m.%Y", "YYYY/MM/DD": "%Y/%m/%d"}
    for described, form in [*forms.items()] * 4:
        day = date(2031, 1, 1) + timedelta(seeded.randrange(3000))
        written = seeded.choice([day.isoformat(), day.strftime(form)])
        got = []
        assistant = checked(call("book_room", slot=written), "OK.", tools=[booking_tool("string", described, got)])
        assistant.send(f"Book a room on {day.day} {day:%B %Y}")
        assert got == [day.strftime(form)]


def test_a_day_and_a_month_that_the_model_has_swapped_are_asked_for(checked):
    got = []
    assistant = checked(call("book_room", slot="04/03/2031"), tools=[booking_tool("string", "dd/mm/yyyy", got)])
    assert (assistant.send("Book a room on 3 April 2031").calls[0].code, got) == ("missing_value", [])


def test_a_format_in_the_schema_comes_before_the_description(checked):
    got = []
    slot = {"type": "string", "format": "date", "description": "Shown to the guest as dd/mm/yyyy."}
    tool = Tool(
        "book_room", "Book a room.", {"type": "object", "properties": {"slot": slot}}, lambda slot: got.append(slot)
    )
    checked(call("book_room", slot="2031-03-15"), "OK.", tools=[tool]).send("Book a room on 15 March 2031")
    assert got == ["2031-03-15"]
