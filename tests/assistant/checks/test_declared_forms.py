"""What a parameter's description says of its values: their form, and the codes that stand for things."""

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
