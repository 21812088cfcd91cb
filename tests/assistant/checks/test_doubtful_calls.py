"""Calls whose values all have an origin, and that still may not be what the user meant."""

from datetime import date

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
    def play(message, *script):
        assistant = checked(ToolCall("list_jobs"), "A hook and a lamp.", *script, tools=workshop)
        assistant.send("List the jobs")
        return assistant.send(message)

    return play


def says(tool_name, /, odds=8, **arguments):
    return Says(calls=[ToolCall(tool_name, arguments)], odds=odds)


def test_a_record_that_the_model_has_little_faith_in_is_shown_first(after_the_list, workshop, chance):
    chance(0.4)
    outcome = after_the_list("Close that job", says("close_job", job_id=17))
    assert workshop.done == []
    assert "file: hook" in outcome.question.text


@pytest.mark.parametrize(("message", "value"), [("Close that job", 0.9), ("Close job 17", 0.4)])
def test_an_id_that_is_likely_or_was_said_needs_no_yes(after_the_list, workshop, chance, message, value):
    chance(value)
    after_the_list(message, says("close_job", job_id=17), "Closed.")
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


@pytest.mark.parametrize("message", ["Change the copies on job 17", "Job 17 needs a new copies value"])
def test_no_amount_is_worked_out_from_an_id(after_the_list, workshop, message):
    outcome = after_the_list(message, ToolCall("edit_job", {"job_id": 17, "copies": 17 - 15}))
    assert (workshop.done, outcome.calls[0].code) == ([], "missing_value")


def test_a_thing_that_is_to_go_where_no_tool_leads_waits_for_a_yes(checked, workshop, measured):
    outcome = checked(says("add_member", name="Mixer"), tools=workshop).send("Add Mixer to our gift registry")
    assert (workshop.done, outcome.question.call.name) == ([], "add_member")


def test_a_place_that_the_app_knows_needs_no_yes(checked, workshop, measured):
    checked(says("add_member", name="Ines"), "Added.", tools=workshop).send("Add Ines to our workshop")
    assert workshop.done == ["Ines"]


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
