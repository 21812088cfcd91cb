from datetime import date, timedelta

import pytest

from local_inference import ENGLISH, Checks, ToolCall

DELETE = ToolCall("delete_visit", {"visit_id": 71})
PAY = ToolCall("pay", {"amount": 20})


@pytest.mark.parametrize(
    "answer",
    [
        *("Yes, delete it", "yes, do that", "Go for it!", "Yep, get rid of it", "sounds good", "Perfect.", "remove it"),
        *(
            "ok go ahead, thanks",
            "Sure, no problem",
            "yes, I know it is final",
            "yes, visit 71",
            "sì sì, cancellalo",
            "sì, sono sicura",
            "Certo, procedi pure",
        ),
        *("Yes, I've made up my mind", "yup, never needed it", "That's right, she has the flu", "yes that works"),
        *(
            "Yes, he's definitely not coming",
            "Yes, I'm sure, her sister called",
            "yeah, fire away",
            "I'm sure, I don't want it",
            "Yes, I understand. Please go ahead.",
        ),
        *("That is acceptable, please proceed.", "Sadly yes. Do it.", "Yes I'm sure, no point going now"),
        *("Absolutely, it has happened before", "certo, l'ha chiesto lui"),
    ],
)
def test_a_yes_in_the_users_own_words_runs_the_call(checked, clinic, answer):
    assistant = checked(DELETE, "Deleted.")
    assistant.send("Delete visit 71")
    outcome = assistant.send(answer)
    assert (clinic.done, [note.action for note in outcome.checks]) == ([("delete", 71)], ["yes"])


@pytest.mark.parametrize(
    "answer",
    ["no wait", "Actually I'd rather not", "On second thought, keep it", "don't delete it", "cancel", "no, aspetta"],
)
def test_a_no_in_the_users_own_words_declines_without_the_model(checked, clinic, answer):
    assistant = checked(DELETE)
    assistant.send("Delete visit 71")
    outcome = assistant.send(answer)
    assert (outcome.reply, outcome.question, clinic.done) == (ENGLISH.declined, None, [])


@pytest.mark.parametrize(
    "answer",
    [
        *("Yes, but tomorrow", "yes?", "yes, visit 72", "ok, and the other one", "yes if it is free", "maybe"),
        *(
            "I guess",
            "yes I know it is late but wait",
            "thanks",
            "yes, no wait",
            "sure, later",
            "good question",
            "is that ok",
            "yes, delete them all",
        ),
        *(
            "Good morning",
            "sì, ma domani",
            "yeah right",
            "ok 👎",
            "do I have to",
            "cancel it",
            "I'm good",
            "I'm fine thanks",
        ),
        *("Did you do it", "delete the other", "да нет"),
        *(
            "yes, I'm not sure",
            "Yes, her second visit",
            "Yes, I will ask my wife",
            "yeah, I was wrong",
            "yes, I changed my mind",
            "yes, I don't",
        ),
        *("ok, I need to ask first", "Yes, it should be Friday", "yes, she wants another", "yes, it is Tom's"),
        *("Sadly no", "that is not acceptable", "well, maybe", "yes, I pay before", "certo, ma domani", "oh well"),
    ],
)
def test_anything_unclear_never_runs_the_call(checked, clinic, answer):
    assistant = checked(DELETE, DELETE, DELETE)
    assistant.send("Delete visit 71")
    assistant.send(answer)
    assert not clinic.done


def test_a_yes_whose_reason_describes_another_record_does_not_run_the_call(checked, clinic):
    assistant = checked(ToolCall("list_visits", {}), "Two.", DELETE, DELETE, DELETE)
    for message in ("List my visits", "Delete visit 71", "Yes, it is the dermatologist"):
        assistant.send(message)
    assert not clinic.done


def test_a_yes_may_repeat_the_words_of_the_request(checked, clinic):
    assistant = checked(DELETE, "Deleted.")
    assistant.send("Strike visit 71 from my diary")
    assistant.send("Correct, strike it from the diary")
    assert clinic.done == [("delete", 71)]


def test_a_no_with_more_words_is_not_asked_again(checked):
    assistant = checked(DELETE, DELETE)
    assistant.send("Delete visit 71")
    outcome = assistant.send("no wait, my wife wants to go")
    assert (outcome.reply, outcome.question) == (ENGLISH.declined, None)


def test_a_no_with_a_new_request_has_that_answered(checked):
    assistant = checked(DELETE, ToolCall("get_pollen", {"city": "Rome"}), "It is 310.")
    assistant.send("Delete visit 71")
    assert assistant.send("no, get me the pollen in Rome").reply == "It is 310."


@pytest.mark.parametrize(
    ("answer", "amended"),
    [("Yes, but tomorrow", {"on": str(date.today() + timedelta(1))}), ("no, make it 30", {"amount": 30})],
)
def test_an_amended_call_is_put_to_the_user_again(checked, clinic, answer, amended):
    arguments = PAY.arguments | amended
    assistant = checked(PAY, ToolCall("pay", arguments), ask=["reversible"])
    assistant.send("Pay 20")
    assert (assistant.send(answer).question.call.arguments, clinic.done) == (arguments, [])


def test_the_check_can_be_turned_off(checked, clinic):
    assistant = checked(DELETE, "Which one?", checks=Checks(answers=False, calls=False))
    assistant.send("Delete visit 71")
    assert (assistant.send("Yes, delete it").reply, clinic.done) == ("Which one?", [])
