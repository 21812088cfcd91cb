import asyncio
import json
import math
from dataclasses import replace
from datetime import date, timedelta

import pytest

from local_inference import Assistant, ChatModel, Checks, InvalidArgumentError, Snapshot, ToolCall
from local_inference.assistant.checks import calibration
from local_inference.cli.main import main
from local_inference.testing import Says, ScriptError

POLLEN = ToolCall("get_pollen", {"city": "Rome"})


def test_a_call_that_the_model_is_sure_of_runs_and_keeps_its_confidence(checked):
    assistant = checked(Says(calls=[POLLEN], odds=6), "It is 310.")
    (item,) = assistant.send("What is the pollen count in Rome?").calls
    assert item.status == "done"
    assert 0.9 < item.confidence < 1
    assert Snapshot.parse(assistant.snapshot().to_json()).items[1] == item


def test_a_call_on_small_talk_is_held_back(checked):
    assistant = checked(Says(calls=[ToolCall("list_visits", {})], odds=-6), "Good morning!")
    outcome = assistant.send("Good morning")
    assert (outcome.reply, outcome.calls) == ("Good morning!", ())
    assert [(note.check, note.action) for note in outcome.checks] == [("calls", "held_back")]
    assert [message.content for message in assistant.snapshot().history[0].messages] == ["Good morning", outcome.reply]


def test_a_call_that_the_message_forbids_is_held_back(checked, clinic):
    assistant = checked(Says(calls=[ToolCall("pay", {"amount": 20})], odds=3), "Understood.")
    assert (assistant.send("Don't pay the 20").reply, clinic.done) == ("Understood.", [])


def test_a_second_deed_is_held_back_where_one_was_asked_for(checked, clinic):
    pay = [Says(calls=[ToolCall("pay", {"amount": 20, "method": method})], odds=3) for method in ("card", "cash")]
    assert checked(*pay, "Paid.").send("Pay 20").reply == "Paid."
    assert len(clinic.done) == 1


def test_calls_of_other_tools_after_the_one_that_was_asked_for_are_held_back(checked, clinic):
    spree = Says(calls=[POLLEN, ToolCall("move_visit", {"visit_id": 1})], odds=3)
    assert [item.call.name for item in checked(spree, "310.").send("Pollen in Rome?").calls] == ["get_pollen"]


def test_a_change_that_the_model_was_made_to_write_and_the_message_has_nothing_of_waits_for_a_yes(checked, clinic):
    move = Says(calls=[ToolCall("move_visit", {"visit_id": 71, "day": str(date.today())})], odds=0)
    assistant = checked(ToolCall("list_visits", {}), "They are 71 and 72.", Says("I have moved it.", odds=9), move)
    assistant.send("List my visits")
    assert assistant.send("That is all for today").question
    assert not clinic.done


def test_the_check_can_be_turned_off(checked):
    assistant = checked(Says(calls=[ToolCall("list_visits", {})], odds=-6), "Two.", checks=Checks(calls=False))
    assert assistant.send("Good morning").calls[0].status == "done"


def test_a_date_is_worked_out_beside_the_words_and_the_transcript_keeps_them(checked):
    assistant = checked("Fine.")
    assistant.send("Is tomorrow a holiday, as in 'see you tomorrow'?")
    assert (
        f"Is tomorrow ({date.today() + timedelta(1)}) a holiday, as in 'see you tomorrow'?"
        in assistant.engine.prompts[0]
    )
    assert "Today is" not in assistant.engine.prompts[0]
    assert assistant.state.items[0].text == "Is tomorrow a holiday, as in 'see you tomorrow'?"


def test_a_date_that_the_model_copies_into_a_text_leaves_it_again(checked):
    text = f"See you tomorrow ({date.today() + timedelta(1)})"
    assistant = checked(ToolCall("send_report", {"email": "a@example.com", "message": text}))
    question = assistant.send("Send the report to a@example.com and say see you tomorrow").question
    assert question.call.arguments["message"] == "See you tomorrow"


@pytest.mark.parametrize(
    "message", ["What time is it?", "what time's it", "what's the date", "Che ore sono?", "How many days until Easter?"]
)
def test_the_model_reads_the_clock_when_it_is_asked_about(checked, message):
    assistant = checked("Let me think.")
    assistant.send(message)
    assert f"{date.today()}. The time is " in assistant.engine.prompts[0]


@pytest.mark.parametrize("message", ["What year is it from?", "what time's lunch"])
def test_a_question_about_another_things_date_does_not_bring_the_clock(checked, message):
    assistant = checked("I do not know.")
    assistant.send(message)
    assert "The time is" not in assistant.engine.prompts[0]


def test_tool_choice_holds_for_one_turn(checked):
    assistant = checked(POLLEN, "It is 310.", POLLEN, "It is 310.", checks=None)
    assert asyncio.run(assistant.asend("Rome", tool_choice="get_pollen")).calls[0].status == "done"
    assert assistant.send("Again").calls[0].status == "done"
    for choice, line in (("none", POLLEN), ("list_visits", POLLEN), ("required", "Hello.")):
        with pytest.raises(ScriptError):
            checked(line, checks=None).send("Rome", tool_choice=choice)


def test_a_forced_call_still_needs_its_values(checked, clinic):
    assert "amount" in checked(ToolCall("pay", {"amount": 70})).send("Go on", tool_choice="pay").reply
    assert not clinic.done


@pytest.mark.parametrize("options", [{"checks": "off"}, {"tool_tokens": 0}, {"embedder": 3}])
def test_bad_settings_are_named(options):
    with pytest.raises(InvalidArgumentError, match=next(iter(options))):
        Assistant(**options)


def test_an_unknown_tool_choice_is_refused_at_once(checked):
    with pytest.raises(InvalidArgumentError, match="get_polen"):
        checked().send("Rome", tool_choice="get_polen")


def test_fitting_moves_the_threshold_to_where_a_models_right_calls_begin():
    plain = replace(
        calibration.CAUTIOUS.weights, **dict.fromkeys(vars(calibration.CAUTIOUS.weights), 0.0) | {"constant": 1}
    )
    for border in (-5, 5):
        trials = [calibration.Trial(odds > border, replace(plain, odds=odds)) for odds in range(-12, 13)] * 6
        weights = calibration.fit(trials).weights
        assert (
            replace(plain, odds=border - 3).confidence(weights)
            < 0.5
            < replace(plain, odds=border + 3).confidence(weights)
        )


@pytest.fixture(scope="module")
def granite(tool_model_path):
    with ChatModel(tool_model_path, prefix_store=False) as model:
        yield model


def test_a_real_model_can_be_leant_into_a_call_and_tells_its_chances(granite, clinic):
    tools = clinic.tools()
    free = granite.chat("Thank you, goodbye!", tools=tools, call_odds=math.inf, max_tokens=40)
    leant = granite.chat("Thank you, goodbye!", tools=tools, call_odds=-math.inf, max_tokens=80)
    wanted = granite.chat("What is the pollen count in Rome?", tools=tools, call_odds=math.inf)
    assert leant.raw.startswith("<tool_call>")
    assert leant.certainty.odds == pytest.approx(free.certainty.odds, abs=0.3)
    assert wanted.certainty.odds > free.certainty.odds + 2
    place = wanted.raw.index("Rome")
    assert 0.5 < wanted.certainty.chance_between(place, place + 4) <= 1


def test_a_real_model_greets_asks_and_acts(granite, clinic):
    with Assistant(granite, tools=clinic) as assistant:
        assert not assistant.send("Good morning!").calls
        assert assistant.send("I want to pay the clinic").reply.endswith("?")
        assert not clinic.done
        assistant.send("Pay twenty euros tomorrow")
    assert clinic.done == [("pay", 20, date.today() + timedelta(1))]


def test_calibrate_keeps_weights_that_the_next_assistant_reads(granite, tool_model_path, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("LOCAL_INFERENCE_HOME", str(tmp_path))
    some = list(calibration._labelled_requests())[:12]
    monkeypatch.setattr(calibration, "_labelled_requests", lambda: some)
    info = granite.engine.info
    catalogs = calibration.calibration_for(info)
    assert catalogs != calibration.CAUTIOUS == calibration.calibration_for(replace(info, name="other"))

    assert main(["calibrate", str(tool_model_path)]) == 0
    path = calibration.path_for(info)
    own = calibration.calibration_for(info)
    assert own != catalogs
    assert json.loads(calibration.as_json(own)) == json.loads(path.read_text())

    path.write_text(path.read_text(), encoding="utf-16")
    assert calibration.calibration_for(info) == own
    path.write_text("{}")
    assert calibration.calibration_for(info) == catalogs
    assert "Calibrate the model again" in caplog.text


@pytest.mark.parametrize(("message", "count"), [("Pay 20 in three days", 1), ("Pay 20 twice", 2)])
def test_equal_calls_run_only_if_the_user_asked_for_more_than_one(checked, clinic, message, count):
    checked([ToolCall("pay", {"amount": 20}), ToolCall("pay", {"amount": 20})], "Paid.").send(message)
    assert len(clinic.done) == count


def test_a_reply_that_reaches_the_cap_on_calls_is_written_whole(checked, clinic):
    calls = [ToolCall("pay", {"amount": amount}) for amount in (11, 12, 13, 14, 15)]
    checked(calls[:4], calls, "Paid.").send("Pay 11, 12, 13, 14 and 15")
    assert len(clinic.done) == 5
