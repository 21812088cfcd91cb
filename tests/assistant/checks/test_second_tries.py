from datetime import date, timedelta

import pytest

from local_inference import ToolCall
from local_inference.core.result import Certainty, TokenChance
from local_inference.testing import Says

TOMORROW = date.today() + timedelta(1)


def says(name, odds=2, **arguments):
    return Says(calls=[ToolCall(name, arguments)], odds=odds)


def actions(outcome):
    return [note.action for note in outcome.checks]


@pytest.fixture
def chances(monkeypatch):
    """A script tells no chances for its tokens, and so is never asked twice. This one is fairly sure of each."""
    monkeypatch.setattr(
        "local_inference.testing.engine.Certainty", lambda odds: Certainty(odds, (TokenChance(0, 0.7),))
    )


def test_a_call_against_the_words_is_written_again_for_the_tool_that_they_speak_for(checked, clinic, chances):
    assistant = checked(says("set_home", address="Rome"), says("get_pollen", city="Rome"), "It is 310.")
    outcome = assistant.send("What is the pollen count in Rome?")
    assert ([item.call.name for item in outcome.calls], clinic.done) == (["get_pollen"], [])
    assert actions(outcome) == ["rewritten"]


def test_a_script_is_never_asked_twice(checked):
    assistant = checked(says("set_home", address="Rome", odds=-12), "I do not know.")
    assert actions(assistant.send("What is the pollen count in Rome?")) == ["held_back"]


def test_a_shared_verb_alone_does_not_bring_on_another_change(checked, clinic, chances, measured):
    def delete_album(title: str):
        clinic.done.append(title)

    script = [says("list_visits", odds=-12), "I cannot do that."]
    outcome = checked(*script, tools=[clinic.list_visits, delete_album]).send("Cancel my premium subscription")
    assert (outcome.reply, clinic.done) == ("I cannot do that.", [])


def test_with_a_measured_model_the_words_may_bring_on_another_change(checked, clinic, chances, measured):
    outcome = checked(says("set_home", address="1 High Street"), says("pay", amount=20), "Paid.").send("Pay 20")
    assert (clinic.done, actions(outcome)) == ([("pay", 20, None)], ["rewritten"])


def test_a_change_that_an_unmeasured_model_would_rather_not_make_waits_for_a_yes(checked, clinic):
    assert checked(says("pay", odds=-1, amount=20)).send("Pay 20").question
    assert not clinic.done


def test_an_id_from_an_earlier_turn_gives_way_to_the_one_that_was_said(checked, clinic, chances):
    def restart(server_id: str):
        clinic.done.append(server_id)

    script = [says("restart", server_id="A1"), "Restarted.", says("restart", server_id="A1")]
    assistant = checked(*script, says("restart", server_id="B2"), "Restarted.", tools=[restart])
    assistant.send("Restart A1")
    assistant.send("Restart B2")
    assert clinic.done == ["A1", "B2"]
    assert "A1" not in assistant.engine.prompts[3]
    assert "Restart A1" in assistant.engine.prompts[4]


def test_small_talk_is_not_refused_because_an_order_was(checked):
    refusal = "I cannot help with that."
    assistant = checked(refusal, says("list_visits", odds=-12), refusal, "Poor you!")
    assistant.send("Water my plants")
    assert assistant.send("I hate Mondays").reply == "Poor you!"
    assert refusal not in assistant.engine.prompts[-1]


@pytest.mark.parametrize("reply", ["Sure! For what time?", "No problem.", "Phone my dentist.", "I can help with that."])
def test_a_reply_does_not_go_along_with_an_order_that_no_tool_fits(checked, reply):
    outcome = checked(says("set_home", address="1 High Street", odds=-12), reply).send("Phone my dentist")
    assert outcome.reply == "Sorry, I cannot do that or look it up here, so nothing was done."


@pytest.mark.parametrize("message", ["Write a poem", "Suggest a name", "Plan my week"])
def test_an_order_for_words_may_get_a_question(checked, message):
    assert checked(says("list_visits", odds=-12), "Sure! About what?").send(message).reply == "Sure! About what?"


def test_the_assistant_says_what_it_can_do_if_the_model_does_not(checked):
    outcome = checked(says("list_visits", odds=3), "Many things.").send("What can you help me with?")
    assert not outcome.calls
    assert "- Get the pollen count in a city." in outcome.reply


def test_a_weekday_in_place_of_a_date_is_worked_out(checked, clinic):
    weekday = f"{TOMORROW:%A}"
    written = ToolCall("book_visit", {"reason": "scan", "day": weekday, "time": "10:00"})
    checked(written, "Booked.").send(f"Book a scan on {weekday} at 10am")
    assert clinic.done == [("book", TOMORROW, "10:00", 20)]


def test_the_model_does_not_read_our_spelling_of_a_call(checked):
    assistant = checked(
        ToolCall("get_pollen", {"city": "Rome"}), "It is 999.", ToolCall("get_pollen", {"city": "Rome"})
    )
    assert assistant.send("Pollen in Rome?").reply.startswith("I ran get_pollen(")
    assert assistant.snapshot().history[-1].messages[-1].content == "city: Rome, count: 310."


@pytest.mark.parametrize(
    ("message", "end"),
    [("Don't pay the 20", "nothing was done."), ("Never mind, I will ask first", "changed nothing.")],
)
def test_a_false_claim_gives_no_second_chance_to_a_call_that_the_message_forbids(checked, clinic, message, end):
    assistant = checked("Noted.", says("pay", amount=20), "I have paid 20.")
    assistant.send("The fee is 20")
    assert (assistant.send(message).reply.endswith(end), clinic.done) == (True, [])


def test_the_words_bring_on_no_other_change_with_a_model_that_was_not_measured(checked, clinic, chances):
    outcome = checked(says("set_home", address="1 High Street"), "I cannot.").send("Pay the clinic 20")
    assert (outcome.reply, clinic.done) == ("I cannot.", [])


def test_a_question_goes_to_a_reader_however_sure_the_model_is_of_a_change(checked, clinic, chances):
    script = [says("book_visit", odds=12, reason="scan", day=str(TOMORROW), time="09:00"), says("list_visits"), "No."]
    outcome = checked(*script).send("Is my scan visit tomorrow?")
    assert [item.call.name for item in outcome.calls] == ["list_visits"]


def test_a_no_with_a_reason_runs_nothing_that_comes_with_the_declined_call(checked):
    deletion = ToolCall("delete_visit", {"visit_id": 71})
    assistant = checked(deletion, Says(calls=[deletion, ToolCall("list_visits", {})]))
    assistant.send("Delete visit 71")
    outcome = assistant.send("No, my sister is coming")
    assert {item.status for item in outcome.calls} == {"declined", "skipped"}
    assert "held_back" in actions(outcome)


def test_a_made_up_answer_gives_way_to_the_reading_that_was_held_back(checked, monkeypatch):
    monkeypatch.setattr("local_inference.assistant.checks.confidence.Signals.confidence", lambda *_: 0.15)
    script = [says("list_visits"), "Your skin check costs 95.", "The dermatologist costs 40."]
    outcome = checked(*script).send("How dear is the skin check?")
    assert outcome.reply == "The dermatologist costs 40."
    assert [item.call.name for item in outcome.calls] == ["list_visits"]


def test_a_far_fetched_reading_does_not_take_the_place_of_general_knowledge(checked, monkeypatch):
    monkeypatch.setattr("local_inference.assistant.checks.confidence.Signals.confidence", lambda *_: 0.05)
    outcome = checked(says("list_visits"), "It is 356.").send("What's 180C in fahrenheit?")
    assert (outcome.reply, outcome.calls) == ("It is 356.", ())


def test_a_remark_whose_answer_was_stopped_is_not_told_that_nothing_was_done(checked):
    script = [says("pay", amount=20, odds=-12), "I'll send it to her now.", "That is lovely!"]
    assert checked(*script).send("She is going to love that").reply == "That is lovely!"
