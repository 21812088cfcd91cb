"""A call that is written again, after a lookup or a hint, and the lookup on the way to it."""

from datetime import date, timedelta
from typing import Literal

import pytest

from local_inference import Toolkit, tool

from .calls import call

TOMORROW = str(date.today() + timedelta(1))
JOBS = [
    {"job_id": 31, "customer": "Okafor", "work": "boiler", "state": "open", "price": 140},
    {"job_id": 32, "customer": "Lindqvist", "work": "gutter", "state": "open", "price": 85},
]


class Workshop(Toolkit):
    def __init__(self):
        self.done = []

    @tool
    def find_jobs(self, customer: str = "", state: Literal["open", "closed"] | None = None) -> list:
        """Find jobs."""
        return [job for job in JOBS if customer in job["customer"] and state in (None, job["state"])]

    @tool
    def get_job(self, job_id: int) -> dict:
        """Get a job."""
        return next(job for job in JOBS if job["job_id"] == job_id)

    @tool
    def update_job(
        self, job_id: int, state: Literal["open", "closed"] | None = None, due: date | None = None, days: int = 0
    ) -> dict:
        """Change a job."""
        self.done.append((job_id, state, due and str(due), days))
        return {"job_id": job_id, "price": 140, "paid": 100}

    @tool
    def assign_job(self, job_id: int, fitter: str) -> str:
        """Assign a job to a fitter."""
        self.done.append((job_id, fitter))
        return "Assigned."


@pytest.fixture
def workshop():
    return Workshop()


@pytest.fixture
def talk(talk_with, workshop):
    return talk_with(workshop)


def test_a_lookup_is_not_filtered_by_the_value_that_is_to_be_set(talk, workshop):
    closing = [call("update_job", job_id=job_id, state="closed") for job_id in (1, 32)]
    talk(["Set the gutter job to closed"], closing[0], call("find_jobs", state="closed"), closing[1], "Closed.")
    assert workshop.done == [(32, "closed", None, 0)]


def test_a_lookup_keeps_a_filter_that_the_user_gave(talk):
    script = [call("assign_job", job_id=job_id, fitter="Kim") for job_id in (1, 32)]
    outcome = talk(["Assign the open gutter job to Kim"], script[0], call("find_jobs", state="open"), script[1], "Ok.")
    assert outcome.calls[0].call.arguments == {"state": "open"}


def test_a_lookup_is_for_whom_the_message_names(talk, workshop):
    earlier = call("find_jobs", customer="Okafor")
    closing = [call("update_job", job_id=job_id, state="closed") for job_id in (1, 32)]
    script = [earlier, "A boiler.", closing[0], earlier, closing[1], "Closed."]
    talk(["Which jobs has Okafor?", "Set the job for Lindqvist to closed"], *script)
    assert workshop.done == [(32, "closed", None, 0)]


def test_a_name_survives_the_lookup(talk, workshop):
    first, second = call("assign_job", job_id=1, fitter="Kim"), call("assign_job", job_id=32, fitter="Okafor")
    talk(["Assign the gutter job to Kim"], first, call("find_jobs"), second, "Assigned.")
    assert workshop.done == [(32, "Kim")]


def test_an_edit_of_a_date_takes_no_number_from_the_lookup(talk, workshop):
    first, second = call("update_job", job_id=1, due=TOMORROW), call("update_job", job_id=32, due=TOMORROW, days=140)
    talk(["The gutter job is due tomorrow"], first, call("find_jobs"), second, "Updated.")
    assert workshop.done == [(32, None, TOMORROW, 0)]


def test_a_reading_is_of_the_record_that_the_message_describes(talk):
    script = [call("find_jobs"), "A boiler and a gutter.", call("get_job", job_id=31), "It is 85."]
    outcome = talk(["List the jobs", "Show me the gutter job"], *script)
    assert outcome.calls[0].call.arguments == {"job_id": 32}


def test_somebodys_thing_is_looked_up(checked):
    def find_patients(owner: str):
        """Find the patients of an owner."""
        return [{"patient": "Biscuit", "owner": "Laura Kemp"}]

    def admit(patient: str):
        """Admit a patient."""

    script = [call("admit", patient="Laura's dog"), call("find_patients", owner="Laura")]
    assistant = checked(*script, call("admit", patient="Biscuit"), "Admitted.", tools=[find_patients, admit])
    assert assistant.send("Admit Laura's dog").calls[-1].call.arguments == {"patient": "Biscuit"}


def test_an_answer_without_the_field_that_was_asked_for_gets_the_record(talk):
    outcome = talk(["What is the price of job 32?"], call("get_job", job_id=32), "That job is for Lindqvist.")
    assert "price: 85" in outcome.reply


def test_an_amount_is_not_told_of_something_that_no_record_is_about(talk):
    question = "What did I charge for the chimney?"
    outcome = talk([question], call("find_jobs"), "You charged 85 for the chimney.", call("find_jobs"))
    assert "chimney" not in outcome.reply
    assert talk(["What did I charge for the gutter?"], call("find_jobs"), "It was 85.").reply == "It was 85."


@pytest.mark.parametrize("amount", [85, 225])
def test_a_record_is_not_given_the_amount_of_another_or_the_total(talk, amount):
    outcome = talk(["What does Okafor pay?"], call("find_jobs"), f"Okafor pays {amount}.", call("find_jobs"))
    assert outcome.reply.startswith("I ran find_jobs()")


@pytest.mark.parametrize(
    "answer", ["Okafor pays 140.", "Okafor pays 140 and Lindqvist 85.", "Okafor pays 140, of 225 in total."]
)
def test_a_records_own_amounts_pass(talk, answer):
    assert talk(["What does Okafor pay?"], call("find_jobs"), answer).reply == answer


def test_a_deed_is_not_told_with_a_sum_that_the_model_made_of_its_result(talk):
    closing = call("update_job", job_id=31, state="closed")
    outcome = talk(["Set job 31 to closed"], closing, "Job 31 now has a price of 240.", closing)
    assert "240" not in outcome.reply
