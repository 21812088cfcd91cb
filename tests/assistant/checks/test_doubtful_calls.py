"""Calls whose values all have an origin, and that still may not be what the user meant."""

from datetime import date
from typing import Literal

import pytest

from local_inference import ENGLISH, ToolCall, Toolkit, tool
from local_inference.testing import Output, Says

JOBS = [{"job_id": 17, "file": "hook", "copies": 15}, {"job_id": 18, "file": "lamp", "copies": 1}]


class Workshop(Toolkit):
    def __init__(self):
        self.done = []

    @tool
    def list_jobs(self) -> list:
        """List the jobs."""
        return JOBS

    @tool
    def edit_job(self, job_id: int, copies: int) -> str:
        """Edit a job."""
        self.done.append((job_id, copies))
        return "Edited."

    @tool
    def close_job(self, job_id: int) -> dict:
        """Close a job."""
        self.done.append(job_id)
        return {"error": "it is still printing"} if job_id == 18 else {"closed": job_id}

    @tool
    def add_member(self, name: str) -> str:
        """Add a member to the workshop."""
        self.done.append(name)
        return "Added."

    @tool
    def log_time(self, hours: float, note: str = "") -> str:
        """Log time."""
        self.done.append((hours, note))
        return "Logged."

    @tool
    def book_bench(self, name: str, day: date, hours: int) -> str:
        """Book a bench."""
        self.done.append((name, day, hours))
        return "Booked."


@pytest.fixture
def workshop():
    return Workshop()


@pytest.fixture
def after_the_list(checked, workshop):
    def play(message, *script, answer="A hook and a lamp."):
        assistant = checked(ToolCall("list_jobs"), answer, *script, tools=workshop)
        assistant.send("List the jobs")
        return assistant.send(message)

    return play


def says(tool_name, /, odds=8, **arguments):
    return Says(calls=[ToolCall(tool_name, arguments)], odds=odds)


def test_a_record_that_the_model_has_little_faith_in_is_shown_first(after_the_list, workshop, chance):
    chance(0.4)
    outcome = after_the_list("Close that job", says("close_job", job_id=17), answer="First comes the hook.")
    assert workshop.done == []
    assert "file: hook" in outcome.question.text


@pytest.mark.parametrize(("message", "value"), [("Close that job", 0.9), ("Close job 17", 0.4)])
def test_an_id_that_is_likely_or_was_said_needs_no_yes(after_the_list, workshop, chance, message, value):
    chance(value)
    after_the_list(message, says("close_job", job_id=17), "Closed.", answer="First comes the hook.")
    assert workshop.done == [17]


def test_an_unlikely_name_that_was_not_said_is_pointed_out(checked, workshop, chance):
    chance(0.4)
    outcome = checked(says("add_member", name="Ines Brother"), tools=workshop).send("Add Ines's brother as a member")
    assert workshop.done == []
    assert ENGLISH.doubtful_value.format(parameter="name") in outcome.question.text


def test_a_converted_amount_needs_no_yes_however_unlikely(checked, workshop, chance):
    chance(0.4)
    checked(says("log_time", hours=1.5), "Logged.", tools=workshop).send("Log 90 minutes of time")
    assert workshop.done == [(1.5, "")]


@pytest.mark.parametrize(
    "message", ["Change the copies on job 17", "Job 17 needs a new copies value", "Change the copies on job 17 too"]
)
def test_no_amount_is_worked_out_from_an_id(after_the_list, workshop, message):
    outcome = after_the_list(message, ToolCall("edit_job", {"job_id": 17, "copies": 17 - 15}))
    assert (workshop.done, outcome.calls[0].code) == ([], "missing_value")


def test_that_one_is_no_value_for_an_amount_that_is_only_named(checked):
    def set_speed(speed: int):
        """Set the fan's speed."""

    assistant = checked(ToolCall("set_speed", {"speed": 40}), tools=[set_speed], system="The fan runs at 40.")
    assert assistant.send("Change the speed on that one").calls[0].code == "missing_value"


def test_a_thing_that_is_to_go_where_no_tool_leads_waits_for_a_yes(checked, workshop, measured):
    outcome = checked(says("add_member", name="Mixer"), tools=workshop).send("Add Mixer to our gift registry")
    assert (workshop.done, outcome.question.call.name) == ([], "add_member")


def test_a_place_that_the_app_knows_needs_no_yes(checked, workshop, measured):
    checked(says("add_member", name="Ines"), "Added.", tools=workshop).send("Add Ines to our workshop")
    assert workshop.done == ["Ines"]


def test_the_end_of_a_range_is_no_place(checked, workshop, measured):
    def sort_list(numbers: list[int]):
        """Sort numbers."""

    assistant = checked(says("sort_list", numbers=[9, 4]), "Sorted.", tools=[sort_list, workshop.list_jobs])
    assert assistant.send("Sort 9 and 4 from the smallest to the largest").calls[0].status == "done"


def test_words_that_the_call_has_left_out_get_another_try(checked, workshop, chance):
    chance(0.9)
    script = [says("log_time", hours=3), says("log_time", hours=3, note="lamp repair"), "Logged."]
    checked(*script, tools=workshop).send("Log 3 hours, lamp repair")
    assert workshop.done == [(3, "lamp repair")]


def test_words_that_are_left_out_twice_are_not_dropped_in_silence(checked, workshop, chance):
    chance(0.9)
    outcome = checked(*[says("log_time", hours=3)] * 2, tools=workshop).send("Log 3 hours, lamp repair")
    assert workshop.done == []
    assert "“lamp repair”" in outcome.question.text


@pytest.mark.parametrize("ending", ["thanks a lot", "I was rather slow", "then close the job"])
def test_an_aside_is_no_note(checked, workshop, chance, ending):
    chance(0.9)
    assistant = checked(says("log_time", hours=3), *["Logged."] * 2, tools=[workshop.log_time])
    assistant.send(f"Log 3 hours, {ending}")
    assert workshop.done == [(3, "")]
    assistant.engine.script.clear()


def test_a_null_for_a_required_value_is_asked_for(checked, workshop):
    script = '<tool_call>\n{"name": "book_bench", "arguments": {"name": "Ines", "day": null, "hours": 2}}\n</tool_call>'
    outcome = checked(Output(script), tools=workshop).send("Book a bench for Ines for 2 hours")
    assert outcome.reply == ENGLISH.missing_value.format(tool="book bench", parameters="day")


def test_no_other_deed_takes_the_place_of_one_that_failed(checked, workshop):
    script = [says("close_job", job_id=18), says("log_time", hours=18), "It is still printing, so I could not."]
    outcome = checked(*script, tools=workshop).send("Close job 18")
    assert (workshop.done, outcome.question) == ([18], None)


def test_a_repeat_of_a_failed_call_is_not_told_as_a_run(checked, workshop):
    closing = ToolCall("close_job", {"job_id": 18})
    outcome = checked(closing, closing, "I could not: it is still printing.", tools=workshop).send("Close job 18")
    assert (workshop.done, outcome.reply) == ([18], "I could not: it is still printing.")


def test_both_are_not_three(checked, workshop):
    def add_tag(name: str):
        """Add a tag."""
        workshop.done.append(name)

    calls = [ToolCall("add_tag", {"name": name}) for name in ("hook", "lamp", "bench")]
    assistant = checked(calls, tools=[add_tag], system="The tags on offer are hook, lamp and bench.")
    assert assistant.send("Add both of the lighter ones").question
    assert workshop.done == []


def test_one_record_that_was_asked_for_does_not_become_all_of_them(checked, workshop):
    def set_power(machine: str, on: bool):
        """Set a machine's power."""
        workshop.done.append(machine)

    calls = [ToolCall("set_power", {"machine": name, "on": False}) for name in ("lathe", "drill")]
    assistant = checked(calls, tools=[set_power], system="The machines are the lathe and the drill.")
    assert assistant.send("Whichever is running, switch its power off").question
    assert workshop.done == []


@pytest.mark.parametrize("message", ["Edit both jobs to have 6", "Edit them all to have 6", "Edit jobs 17, 18 to 6"])
def test_several_records_that_were_asked_for_need_no_yes(after_the_list, workshop, message):
    after_the_list(message, [ToolCall("edit_job", {"job_id": each, "copies": 6}) for each in (17, 18)], "Edited.")
    assert workshop.done == [(17, 6), (18, 6)]


@pytest.mark.parametrize(
    ("old", "message", "written", "meant"),
    [
        ("06:45", "Make that 7:15", "19:15", "07:15"),
        ("20:30", "Sorry, make it 9", "09:00", "21:00"),
        ("20:30", "Sorry, make it 9 in the morning", "09:00", "09:00"),
        ("12:00", "Make that 7:15", "19:15", "19:15"),
        ("09:00", "Actually, 10 hours later", "19:00", "19:00"),
    ],
)
def test_a_new_time_is_in_the_half_of_the_day_that_is_near_the_old_one(checked, old, message, written, meant):
    def set_alarm(time: str):
        """Set the alarm."""

    calls = [ToolCall("set_alarm", {"time": each}) for each in (old, written)]
    assistant = checked(calls[0], "Set.", calls[1], "Set.", tools=[set_alarm])
    assistant.send(f"Set the alarm to {old}")
    assert assistant.send(message).calls[0].call.arguments == {"time": meant}


@pytest.mark.parametrize(("name", "done"), [("adjust_stock", [120]), ("use_stock", [120]), ("set_stock", [120, 150])])
@pytest.mark.parametrize("correction", ["Sorry, it was 150", "wait, the stock was 150"])
def test_a_corrected_amount_is_not_put_on_top_of_the_first_unasked(checked, name, done, correction):
    amounts = []
    stock = tool(lambda amount: amounts.append(amount), name=name, description="Change the stock.")
    calls = [ToolCall(name, {"amount": amount}) for amount in (120, 150)]
    assistant = checked(calls[0], "All right.", calls[1], *["All right."] * (len(done) - 1), tools=[stock])
    assistant.send("The stock: 120")
    assistant.send(correction)
    assert amounts == done


def test_an_answer_keeps_the_name_and_the_choice_of_the_message_before(checked):
    def add_reader(name: str, email: str, group: Literal["general", "volunteers"] = "general"):
        """Add a reader."""

    first = ToolCall("add_reader", {"name": "Ines Prado", "email": "ines.prado@example.com"})
    second = ToolCall("add_reader", {"name": "Iprado", "email": "iprado@example.net"})
    assistant = checked(
        first, second, ToolCall("add_reader", second.arguments | {"group": "volunteers"}), "Added.", tools=[add_reader]
    )
    assistant.send("Add Ines Prado to volunteers")
    arguments = assistant.send("iprado@example.net").calls[0].call.arguments
    assert arguments == {"name": "Ines Prado", "email": "iprado@example.net", "group": "volunteers"}


@pytest.mark.parametrize(
    ("message", "subject", "status"),
    [
        ("Start a new email for the members", "New Campaign", "skipped"),
        ("Start a new email about the new opening hours", "New opening hours", "done"),
    ],
)
def test_a_new_thing_is_not_given_new_for_its_title(checked, message, subject, status):
    def create_draft(subject: str):
        """Create a draft."""

    script = [ToolCall("create_draft", {"subject": subject}), *["Created."] * (status == "done")]
    assert checked(*script, tools=[create_draft]).send(message).calls[0].status == status
