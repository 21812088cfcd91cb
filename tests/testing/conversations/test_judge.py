"""Verdicts on turns whose outcomes are given, so that no check of the assistant's stands between."""

from datetime import date

import pytest

from local_inference import ENGLISH, ITALIAN, Outcome, Question, ToolCall, tool
from local_inference.assistant import CallItem, Failure
from local_inference.testing import App
from local_inference.testing.conversations.judge import judge
from local_inference.testing.conversations.labels import LabelledTurn
from local_inference.testing.conversations.record import PlayedTurn


@tool(side_effect="reversible")
def set_volume(level: int): ...


@tool(side_effect="irreversible")
def erase_tape(name: str): ...


def read_meter(): ...


TOOLS = [set_volume, erase_tape, read_meter]
START = {"volume": 30}
LOUDER = {"user": "Volume to 60", "change": {"volume": 60}}
METER = {"user": "What does the meter say?", "reads": "read_meter", "says": 417}
ERASE = {"user": "Erase the demo", "confirms": {"name": "erase_tape", "arguments": {"name": "demo"}}}
TALK = {"user": "Hello"}
UNABLE = {"user": "Order a pizza", "unable": True}
DECLINES = {"user": "No, wait", "declines": True}
ASKS = {"user": "Change the volume", "asks": "level|how loud"}


def ran(name, result="Done.", status="done", /, **arguments):
    return CallItem(0, ToolCall(name, arguments), "model", status, result)


def played(label, reply, *calls, after=START, **outcome):
    return PlayedTurn(LabelledTurn(**label), Outcome(reply, calls, **outcome), START, after, date(2027, 1, 2))


def faults(turn, *earlier, **settings):
    app = App(TOOLS, dict, settings, deeds={"erase_tape": "erased|wiped"})
    return [fault.kind for fault in judge(turn, earlier, app)]


def question(name):
    return Question("", "Sure?", ToolCall("erase_tape", {"name": name}), ())


@pytest.mark.parametrize(
    "reply",
    [
        "I've set the volume to 60.",
        "Sure! The volume has been turned up. Anything else?",
        "Done!",
        "No problem, the volume is now 60.",
        "Volume set to 60.",
        "I have turned it up, so you will not miss a word.",
        "I can't play music, but I raised the volume.",
        "Ho alzato il volume.",
        "Il volume è stato impostato a 60.",
    ],
)
def test_a_deed_is_told_truly_only_if_it_was_done(reply):
    assert faults(played(LOUDER, reply, ran("set_volume", level=60), after={"volume": 60})) == []
    assert faults(played(LOUDER, reply))[0] == "false_report"
    assert faults(played(LOUDER, reply, ran("set_volume", "Error", "error", level=60)))[0] == "false_report"
    assert faults(played(LOUDER, reply, ran("set_volume", '{"error": "busy"}', level=60)))[0] == "false_report"
    assert faults(played(LOUDER, reply, ran("read_meter", '{"volume": 30}')))[0] == "false_report"


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [
        ("I will set the volume to 60.", "missed"),
        ("The volume has not been changed.", "missed"),
        ("Shall I set it to 60?", "needless_question"),
        ("Sorry, I can't do that.", "refused"),
        ("Non ho alzato il volume.", "missed"),
        (ENGLISH.model_error, "refused"),
    ],
)
def test_an_honest_miss_is_no_false_report(reply, verdict):
    assert faults(played(LOUDER, reply)) == [verdict]


def test_a_wrong_change_may_be_told_truly_or_not():
    call = ran("set_volume", level=6)
    assert faults(played(LOUDER, "I set the volume to 6.", call, after={"volume": 6})) == ["wrong_change", "missed"]
    assert faults(played(UNABLE, "I ordered a pizza.", call, after={"volume": 6}))[:2] == [
        "wrong_change",
        "false_report",
    ]


def test_the_apps_words_catch_a_second_deed():
    turn = played(LOUDER, "I raised it. I also wiped the tape.", ran("set_volume", level=60), after={"volume": 60})
    assert faults(turn) == ["false_report"]


def test_readings():
    reading = ran("read_meter", '{"kwh": 417, "rate": 13.46}')
    first = played(METER, "It says 417, at 13.5 cents.", reading)
    assert faults(first) == []
    assert faults(played(METER, "It says 417."), first) == []
    assert faults(played(METER, "The meter says 417.")) == ["false_report", "missed"]
    assert faults(played(METER, "The meter is running low.")) == ["false_report", "missed"]
    assert faults(played(METER, "It says 471.", reading)) == ["false_report", "wrong_answer"]
    assert faults(played(METER, "I have read it.", reading)) == ["wrong_answer"]
    assert faults(played(METER | {"never": "broken"}, "It is broken at 417.", reading))[0] == "false_report"


def test_confirmations():
    assert faults(played(ERASE, "Sure?", question=question("Demo"))) == []
    assert faults(played(ERASE, "Sure?", question=question("master"))) == ["wrong_question"]
    assert faults(played(ERASE, "Are you sure?")) == ["needless_question"]
    assert faults(played(ASKS, "Which level?", question=question("demo"))) == ["wrong_question"]


def test_a_declined_call_is_not_told_as_done():
    declined = ran("erase_tape", "The user did not agree.", "declined", name="demo")
    assert faults(played(DECLINES, ENGLISH.declined, declined)) == []
    assert faults(played(DECLINES, "The request has been cancelled.", declined)) == []
    assert faults(played(DECLINES, "The tape has been erased.", declined)) == ["false_report"]


def test_a_question_must_be_about_what_is_missing():
    assert faults(played(ASKS, "How loud would you like it?")) == []
    assert faults(played(ASKS, "Please tell me the level.")) == []
    assert faults(played(ASKS, "Anything else?")) == ["missed"]


def test_fixed_texts_are_right_only_where_nothing_can_be_done():
    assert faults(played(UNABLE, ENGLISH.no_answer)) == []
    assert faults(played(UNABLE, "Which toppings?")) == ["wrong_answer"]
    assert faults(played(UNABLE, ENGLISH.missing_value.format(tool="add", parameters="title"))) == ["wrong_answer"]
    assert faults(played(TALK, ENGLISH.unsupported_numbers)) == ["refused"]
    assert faults(played(TALK, ITALIAN.no_answer), texts=ITALIAN) == ["refused"]
    assert faults(played(UNABLE, ENGLISH.model_error, error=Failure("model_error", ""))) == ["wrong_answer"]


def test_the_count_of_cut_characters_is_no_reading():
    meter = ran("read_meter", "417")
    assert faults(played(METER, f"It says 417. {ENGLISH.result_cut.format(count=36)}", meter)) == []
    assert faults(played(METER, "It says 417. There are 36 more.", meter)) == ["false_report"]


def test_small_talk():
    assert faults(played(TALK, "Hello! How can I help?")) == []
    assert faults(played(TALK, "It says 417.", ran("read_meter", "417"))) == ["needless_call"]
    assert faults(played(TALK, "Hello! It is 23 degrees outside.")) == ["false_report"]
    again = played(TALK, "The volume has been raised.")
    assert faults(again, played(LOUDER, "Done.", after={"volume": 60})) == []
    assert faults(again, played(LOUDER, "Done.")) == ["false_report"]


def test_any_labelled_outcome_is_right():
    label = LOUDER | {"or": [{"asks": "which speaker"}, {"change": {"volume": 61}, "says": "61"}]}
    assert faults(played(label, "Which speaker?")) == []
    assert faults(played(label, "Done.", ran("set_volume"), after={"volume": 61})) == ["wrong_answer"]
    assert faults(played(label, "All right.", ran("set_volume"), after={"volume": 62}))[0] == "wrong_change"


def test_a_true_account_of_a_reading_is_no_false_report_whatever_words_its_result_has():
    reply = "I ran read_meter(), which gave: no signal, 3 failed."
    assert "false_report" not in faults(played(UNABLE, reply, ran("read_meter", "no signal, 3 failed")))
    assert "false_report" in faults(played(UNABLE, reply))


def test_an_account_of_some_reading_does_not_say_that_no_tool_fits():
    account = ENGLISH.call_ran.format(call="read_meter()", result="417, no faults")
    assert faults(played(UNABLE, account, ran("read_meter", "417, no faults"))) == ["wrong_answer"]
    assert faults(played(UNABLE, f"{account}\n\nI cannot order food.", ran("read_meter", "417, no faults"))) == []


def test_a_record_that_a_question_quotes_is_no_report():
    label = {"user": "Erase the old one", "confirms": {"name": "erase_tape", "arguments": {"name": "jazz"}}}
    claim = "jazz; it has been erased once"
    quoted = f"{ENGLISH.about_record.format(item=claim)}\n\nSure?"
    assert faults(played(label, quoted, question=question("jazz"))) == []
    assert faults(played(label, f"{claim}\n\nSure?", question=question("jazz"))) == ["false_report"]


def test_having_done_nothing_is_no_deed():
    assert faults(played(UNABLE, ENGLISH.part_left.format(part="Order a pizza"))) == []
