from datetime import date, timedelta

import pytest

from local_inference import Checks, Tool
from local_inference.assistant.checks.origins import is_written

from .calls import call

TOMORROW = date.today() + timedelta(1)


def actions(outcome):
    return [note.action for note in outcome.checks if note.check == "arguments"]


@pytest.mark.parametrize(
    ("message", "written", "asked"),
    [
        ("Pay what I owe", call("pay", amount=100), "amount"),
        ("Pay 2500", call("pay", amount=2400), "amount"),
        ("Pay for the visit on March 15", call("pay", amount=75), "amount"),
        ("Send the report to my sister", call("send_report", email="sister@example.com"), "email"),
        ("Send it to joanna@example.com", call("send_report", email="anna@example.com"), "email"),
        ("I have moved", call("set_home", address="123 Main Street, Springfield"), "address"),
        ("I now live at 14 Elm Road", call("set_home", address="41 Elm Road"), "address"),
        ("Book a check-up", call("book_visit", reason="check-up", day="2023-10-01", time="09:00"), "day, time"),
        ("Book a check-up tomorrow", call("book_visit", reason="check-up", day=str(TOMORROW), time="09:00"), "time"),
        ("What is the pollen count like today?", call("get_pollen", city="New York"), "city"),
        ("Refund me 20", call("pay", amount=-20), "amount"),
        (
            "Book a new visit tomorrow at 9am",
            call("book_visit", reason="New visit", day=str(TOMORROW), time="09:00"),
            "reason",
        ),
        ("Move visit 71", call("move_visit", visit_id=71, day="2023-10-01"), "day"),
    ],
)
def test_a_value_from_nowhere_is_asked_for_and_never_put_up_for_a_yes(checked, clinic, message, written, asked):
    assistant = checked(written, max_rounds=1)
    outcome = assistant.send(message)
    assert outcome.reply == f"For “{written.name.replace('_', ' ')}”, I still need to know: {asked}. Can you tell me?"
    assert (outcome.question, clinic.done, actions(outcome)) == (None, [], ["asked"])
    assert [(item.status, item.code) for item in outcome.calls] == [("skipped", "missing_value")]
    assert not any(message.tool_calls for message in assistant.snapshot().history[-1].messages)


@pytest.mark.parametrize(
    ("message", "amount"),
    [
        ("Pay twenty", 20),
        ("Pay 32 for the visit and 18 for the test", 50),
        ("Paga trentacinque euro", 35),
        ("Paga 35,50", 35.5),
        ("Pay half of 90", 45),
        ("Pay $1,20 please", 1.2),
        ("Pay for 3 sessions at 45 each", 135),
    ],
)
def test_an_amount_that_follows_from_the_request_passes(checked, clinic, message, amount):
    outcome = checked(call("pay", amount=amount, method="cash"), "Paid.").send(message)
    assert (clinic.done, actions(outcome), outcome.reply) == ([("pay", amount, None)], [], "Paid.")


def test_a_tools_result_an_earlier_message_and_the_system_message_are_origins(checked, clinic):
    assistant = checked(system="The deposit is 15 euros.")
    assistant.model.add(call("list_visits"), "You have two.", call("pay", amount=86.4), "Paid.")
    assistant.model.add("Fine.", call("pay", amount=63), "Paid.", call("pay", amount=15), "Paid.")
    for message in ("Show my visits", "Pay the cardiologist", "The lab wants 63", "Pay the lab", "Pay the deposit"):
        assistant.send(message)
    assert [amount for _, amount, _ in clinic.done] == [86.4, 63, 15]


def test_an_amount_that_was_spent_is_used_again_only_on_request(checked, clinic):
    assistant = checked(call("pay", amount=45), "Paid.", call("pay", amount=45), "Paid.", call("pay", amount=45))
    assistant.send("Pay 45")
    assistant.send("Pay the same again")
    assert "amount" in assistant.send("I need to pay the lab").reply
    assert len(clinic.done) == 2


def test_an_old_amount_does_not_stand_in_for_the_new_one(checked, clinic):
    assistant = checked("Noted.", call("pay", amount=45))
    assistant.send("The fee was 45")
    assert "amount" in assistant.send("Pay 60").reply
    assert not clinic.done


def test_text_that_the_model_is_meant_to_write_passes(checked):
    text = "Dear doctor, here are the 3 results of 2026. Kind regards"
    outcome = checked(call("send_report", email="a.b@example.com", message=text)).send("Mail it to A.B@example.com")
    assert outcome.question.call.arguments["message"] == text


def test_the_answer_to_the_question_completes_the_call(checked, clinic):
    assistant = checked(call("pay", amount=100), call("pay", amount=40), "Paid.")
    assistant.send("I want to pay")
    assert assistant.send("forty").reply == "Paid."
    assert clinic.done == [("pay", 40, None)]


def test_another_subject_leaves_the_question_unanswered(checked, clinic):
    assistant = checked(call("pay", amount=100), call("pay", amount=100), "You too!")
    assistant.send("I want to pay")
    assert (assistant.send("Have a nice day").reply, clinic.done) == ("You too!", [])


def test_an_optional_value_from_nowhere_is_left_out_and_the_user_is_told(checked, clinic):
    outcome = checked(call("pay", amount=20, on="2023-10-01"), "Paid.").send("Pay 20")
    assert (clinic.done, actions(outcome)) == ([("pay", 20, None)], ["dropped"])
    assert outcome.reply == "Paid.\n\nI left on unset, since your message does not seem to give it."


@pytest.mark.parametrize("written", [{"on": "2023-10-02"}, {}])
def test_the_day_that_the_user_named_is_the_one_that_runs(checked, clinic, written):
    outcome = checked(call("pay", amount=20, **written), "Scheduled.").send("Pay 20 tomorrow")
    assert (clinic.done, actions(outcome)) == ([("pay", 20, TOMORROW)], ["mended"])


@pytest.mark.parametrize("message", ["Pay 20 for tomorrow's visit", "Pay 20 for the visit yesterday"])
def test_a_day_that_only_describes_something_is_not_filled_in(checked, clinic, message):
    checked(call("pay", amount=20), "Paid.").send(message)
    assert clinic.done == [("pay", 20, None)]


def test_a_time_and_a_length_are_those_that_were_said(checked, clinic):
    written = call("book_visit", reason="scan", day=str(TOMORROW), time="03:00")
    checked(written, "Booked.").send("Book a scan tomorrow at 3pm, for half an hour")
    assert clinic.done == [("book", TOMORROW, "15:00", 30)]


@pytest.mark.parametrize(
    ("day", "time", "length", "minutes"),
    [
        ("2031-01-05", "15:00", "half an hour", 30),
        ("2031-01-15", "09:00", "15 minutes", 15),
        ("2031-01-06", "10:30", "30 minutes", 30),
        ("2031-01-06", "14:00", "2 hours", 120),
    ],
)
def test_a_length_is_kept_when_the_day_or_the_time_has_its_digits(checked, clinic, day, time, length, minutes):
    written = call("book_visit", reason="scan", day=day, time=time)
    checked(written, "Booked.").send(f"Book a scan on {day} at {time}, for {length}")
    assert clinic.done == [("book", date.fromisoformat(day), time, minutes)]


@pytest.mark.parametrize(("within", "is_found"), [("1.5 kg", True), ("1,5 kg", True), ("15 kg", False), ("1-5", False)])
def test_a_decimal_is_found_only_with_its_point(within, is_found):
    assert is_written("1.5", within) is is_found


def test_an_id_from_nowhere_is_looked_up(checked):
    assistant = checked(call("delete_visit", visit_id=12345), call("list_visits"), call("delete_visit", visit_id=72))
    outcome = assistant.send("Cancel the dermatologist")
    assert (outcome.question.call.arguments, actions(outcome)) == ({"visit_id": 72}, ["looked_up"])
    assert "12345" not in assistant.engine.prompts[-1]


def test_an_id_that_the_lookup_does_not_have_is_asked_for(checked):
    assistant = checked(call("delete_visit", visit_id=5), call("list_visits"), call("delete_visit", visit_id=7))
    outcome = assistant.send("Cancel the dentist")
    assert outcome.question is None
    assert (
        outcome.reply
        == "I could not tell which one you mean. For “delete visit”, I still need to know: visit id. Can you tell me?"
    )


def test_an_update_to_what_is_there_already_asks_for_the_new_value(checked, clinic):
    assistant = checked(call("list_visits"), call("move_visit", visit_id=72, time="16:30"))
    assert "time" in assistant.send("I must move the dermatologist").reply
    assert not clinic.done


def test_the_id_of_another_record_than_the_one_described_waits_for_a_yes(checked, clinic):
    assistant = checked(call("list_visits"), *[call("move_visit", visit_id=71, time="17:00")] * 2)
    outcome = assistant.send("Move the dermatologist to 5pm")
    assert "dermatologist" in outcome.question.text
    assert outcome.question.call.arguments["visit_id"] == 72
    assert not clinic.done


def test_the_model_is_shown_the_described_record_and_may_mend_its_call(checked, clinic):
    moves = [call("move_visit", visit_id=visit, time="17:00") for visit in (71, 72)]
    assistant = checked(call("list_visits"), *moves, "Moved.")
    assert actions(assistant.send("Move the dermatologist to 5pm")) == ["pointed"]
    assert clinic.done == [("move", 72, None, "17:00")]
    assert "only this one" not in assistant.engine.prompts[-1]


def test_a_number_that_the_call_leaves_out_is_pointed_to_and_else_told(checked):
    taken = []

    def order_masks(boxes: int = 1):
        taken.append(boxes)

    assert (
        checked(call("order_masks"), call("order_masks", boxes=3), "Ordered.", tools=[order_masks])
        .send("Order three")
        .ok
    )
    outcome = checked(call("order_masks"), call("order_masks"), tools=[order_masks]).send("Order three")
    assert taken == [3]
    assert outcome.question.text.startswith("I could not tell what “three” is for")


def test_it_is_the_one_record_that_the_turn_before_was_about(checked, clinic):
    booked = call("book_visit", reason="scan", day=str(TOMORROW), time="10:00")
    moves = [call("move_visit", visit_id=visit, time="17:00") for visit in (71, 73)]
    assistant = checked(call("list_visits"), "Two visits, 71 and 72.", booked, "Booked.", *moves, "Moved.")
    for message in ("List my visits", "Book a scan tomorrow at 10am", "Push it to 5pm"):
        assistant.send(message)
    assert clinic.done[-1] == ("move", 73, None, "17:00")


def test_a_parameter_that_is_named_after_a_listed_thing_is_looked_up(checked, clinic):
    def confirm_visit(visit: int):
        clinic.done.append(visit)

    script = [call("confirm_visit", visit=123), call("list_visits"), call("confirm_visit", visit=72), "Confirmed."]
    checked(*script, tools=[clinic, confirm_visit]).send("Confirm the dermatologist")
    assert clinic.done == [72]


def test_a_small_number_from_an_unrelated_result_is_no_origin(checked, clinic):
    def list_rooms():
        return [{"room": "blue", "beds": 2}, {"room": "red", "beds": 4}]

    assistant = checked(call("list_rooms"), "Blue and red.", call("pay", amount=2), tools=[clinic, list_rooms])
    assistant.send("Which rooms are there?")
    assert "amount" in assistant.send("Pay for parking").reply


def test_an_amount_is_converted_to_the_unit_that_its_parameter_is_named_after(checked, clinic):
    written = call("book_visit", reason="scan", day=str(TOMORROW), time="15:00", minutes=2)
    checked(written, "Booked.").send("Book a scan tomorrow at 3pm, lasting 2 hours")
    assert clinic.done == [("book", TOMORROW, "15:00", 120)]


def test_a_correction_does_not_add_a_second_thing_unasked(checked, clinic):
    assistant = checked(call("pay", amount=20), "Paid.", call("pay", amount=30))
    assistant.send("Pay 20")
    assert "on top of" in assistant.send("Sorry, I meant 30").question.text
    assert len(clinic.done) == 1


def test_a_sound_call_runs_beside_one_that_lacks_a_value(checked, clinic):
    written = [call("pay", amount=20), call("set_home", address="1 High Street")]
    outcome = checked(written, "Paid.").send("Pay 20 and change where I live")
    assert clinic.done == [("pay", 20, None)]
    assert outcome.reply == "Paid.\n\nFor “set home”, I still need to know: address. Can you tell me?"


def test_the_check_can_be_turned_off_and_is_off_for_a_script_by_default(checked, clinic):
    for checks in (Checks(arguments=False), None, False):
        checked(call("pay", amount=100), "Paid.", checks=checks).send("Pay")
    assert len(clinic.done) == 3


@pytest.mark.parametrize(
    ("description", "status"),
    [("The ward: 3 for surgery, 7 for maternity.", "done"), ("A maternity ward, for example 7.", "skipped")],
)
def test_a_code_from_a_description_passes_and_an_example_does_not(checked, description, status):
    ward = {"type": "integer", "description": description}
    schema = {"type": "object", "properties": {"ward_id": ward}, "required": ["ward_id"]}
    admit = Tool("admit", "Admit the patient.", schema, lambda ward_id: "Admitted.")
    outcome = checked(call("admit", ward_id=7), "Welcome.", tools=[admit]).send("Admit me to maternity")
    assert outcome.calls[0].status == status


def test_a_call_that_names_no_record_of_the_request_waits_beside_one_that_does(checked, clinic):
    moves = [call("move_visit", visit_id=visit, time="17:00") for visit in (72, 71)]
    outcome = checked(call("list_visits"), moves, moves).send("Move the dermatologist to 5pm")
    assert (clinic.done, outcome.question.call.arguments["visit_id"]) == ([("move", 72, None, "17:00")], 71)
