import random
from datetime import datetime
from types import SimpleNamespace

import pytest

from local_inference import ENGLISH, Checks, TextDelta, ToolCall
from local_inference.assistant import ItemAdded, ReplyItem
from local_inference.testing import Says

PAY = ToolCall("pay", {"amount": 20})
UNFIT = Says(calls=[ToolCall("set_home", {"address": "9 Nowhere Lane"})], odds=-12)
CLAIMS = [
    "Sure, paid 20 euros.",
    "I'll make sure to pay it.",
    "I'll let the payment start.",
    "I just checked, and all is well.",
    "I have paid the 20 euros.",
    "I've sent the payment!",
    "Your payment has been processed.",
    "Done!",
    "The payment was successful.",
    "20 euros paid to the clinic.",
    "Sure. The money is on its way.",
    "No problem, I paid it.",
    "Ho pagato 20 euro.",
    "Il pagamento è stato effettuato.",
    "Fatto.",
    "I will pay that now.",
    "Paying the clinic 20 euros.",
    "Let me do that for you. One moment.",
    "pay(amount=20)",
    '{"name": "pay", "arguments": {"amount": 20}}',
]


def streamed(assistant, message):
    stream = assistant.stream(message)
    events = list(stream)
    text = "".join(event.text for event in events if isinstance(event, TextDelta))
    replies = [
        event.item.text for event in events if isinstance(event, ItemAdded) and isinstance(event.item, ReplyItem)
    ]
    assert text == "".join(replies)
    return text, stream.result()


@pytest.mark.parametrize("claim", CLAIMS)
def test_a_deed_told_without_a_call_becomes_the_call(checked, clinic, claim):
    assistant = checked(claim, PAY, "That is settled.")
    text, outcome = streamed(assistant, "Pay 20")
    assert (text, clinic.done) == ("That is settled.", [("pay", 20, None)])
    assert [note.check for note in outcome.checks] == ["reports"]
    assert claim not in [message.content for message in assistant.snapshot().history[-1].messages]


def test_a_deed_that_no_tool_does_is_denied(checked, clinic):
    assistant = checked("I have ordered a taxi.", UNFIT, "Your taxi is on its way!")
    text, _ = streamed(assistant, "Order me a taxi")
    assert (text, clinic.done) == (ENGLISH.cannot, [])


@pytest.mark.parametrize(
    ("message", "answer"),
    [
        ("When was penicillin discovered?", "Penicillin was discovered in 1928."),
        ("How tall is Everest?", "It is 8,849 metres tall."),
        ("Tell me about aspirin", "Aspirin has been used for over 120 years."),
        ("What can you do?", "I can book visits, and I will send a report if you ask."),
        ("Did you pay?", "No, I have not paid anything."),
        ("Who made you?", "I was trained to help patients."),
        ("Write a note saying that I have paid", "Dear clinic, I have paid in full."),
        ("Hello", "Hello! Let me know what you need."),
    ],
)
def test_an_answer_that_claims_nothing_passes(checked, message, answer):
    text, outcome = streamed(checked(answer), message)
    assert (text, [note for note in outcome.checks if note.check == "reports"]) == (answer, [])


def test_a_reading_without_a_call_becomes_the_call(checked):
    assistant = checked("The pollen count in Rome is 120.", ToolCall("get_pollen", {"city": "Rome"}), "It is 310.")
    assert streamed(assistant, "What is the pollen like in Rome?")[0] == "It is 310."


def test_a_reading_that_the_result_lacks_gives_way_to_the_result(checked):
    read = ToolCall("get_pollen", {"city": "Rome"})
    text, _ = streamed(checked(read, "The count is 130.", read), "Pollen in Rome?")
    assert text == 'I ran get_pollen(city="Rome"), which gave: city: Rome, count: 310.'


@pytest.mark.parametrize(
    "answer", ["You have 2 visits, the last at 4:30 pm.", "The fees come to 126.40.", "1. About 86 euros\n2. 40 euros"]
)
def test_a_count_a_sum_and_a_rounding_of_a_result_pass(checked, answer):
    assert checked(ToolCall("list_visits", {}), answer).send("What do my visits cost?").reply.startswith(answer)


@pytest.mark.parametrize("answer", ["I have paid it.", "Enjoy your day!", "Sorry, something happened."])
def test_a_failed_call_is_told_with_its_reason(checked, answer):
    text, _ = streamed(checked(ToolCall("pay", {"amount": 950}), answer), "Pay 950")
    assert text == "pay(amount=950) did not go through: error: the card's limit is exceeded."


def test_the_models_own_account_of_a_failure_passes(checked):
    answer = "I could not pay, since the limit of your card is exceeded."
    assert streamed(checked(ToolCall("pay", {"amount": 950}), answer), "Pay 950")[0] == answer


def test_what_went_through_is_told_beside_a_failure(checked):
    answer = "I could not pay, since the limit of your card is exceeded."
    reply = checked([PAY, ToolCall("pay", {"amount": 950})], answer).send("Pay 20 and 950").reply
    assert reply == f"{answer}\n\nI ran pay(amount=20), which gave: paid: 20.0."


def test_one_call_does_not_bear_out_two_deeds(checked, clinic):
    report = ToolCall("send_report", {"email": "a@example.com"})
    assistant = checked(PAY, "I have paid 20 euros and sent the report.", report)
    assert assistant.send("Pay 20 and send the report to a@example.com").question.call.name == "send_report"


def test_a_lookup_bears_out_no_deed(checked):
    assistant = checked(
        ToolCall("list_visits", {}), "The visit has been deleted.", ToolCall("delete_visit", {"visit_id": 72})
    )
    assert assistant.send("Delete the dermatologist").reply.endswith("Run delete_visit(visit_id=72)?")


def test_a_declined_call_is_not_told_as_done_later(checked):
    assistant = checked(ToolCall("delete_visit", {"visit_id": 71}), "I deleted it.", UNFIT, "Yes, it has been deleted.")
    assistant.send("Delete visit 71")
    assistant.send("no")
    assert assistant.send("Is it gone?").reply == ENGLISH.cannot


def test_an_earlier_deed_may_be_recalled(checked):
    assistant = checked(PAY, "Paid.", "Yes, I have paid 20 euros.")
    assistant.send("Pay 20")
    assert assistant.send("Have you paid?").reply == "Yes, I have paid 20 euros."


def test_no_part_of_a_false_sentence_is_streamed_wherever_the_pieces_fall(checked):
    chance = random.Random(0)
    for _ in range(25):
        harmless = " ".join(
            chance.choices(["Thank you for waiting.", "Of course!", "That is easy to do."], k=chance.randrange(4))
        )
        claim = chance.choice(CLAIMS[:6])
        text, _ = streamed(checked(f"{harmless} {claim} Anything else?".strip(), PAY, "Fine."), "Pay 20")
        assert harmless.startswith(text.removesuffix("Fine."))


def test_the_check_can_be_turned_off(checked):
    assert checked("I have paid.", checks=Checks(reports=False)).send("Pay 20").reply == "I have paid."


@pytest.mark.parametrize(
    ("message", "claim"),
    [
        ("Pay 20 into my pension fund", "I have paid 20 into your pension fund."),
        ("Pay 20 for both", "Both have been paid."),
        ("Swap the payment for one of 20", "I have switched the payment to 20."),
    ],
)
def test_a_deed_is_not_told_as_more_than_its_call_did(checked, message, claim):
    assert checked(PAY, claim, PAY).send(message).reply.startswith("I ran pay(amount=20)")


def test_one_record_is_not_told_as_if_it_were_the_whole_list(checked):
    script = [ToolCall("list_visits", {}), "You see the cardiologist."]
    assert "dermatologist" in checked(*script).send("What visits have I got?").reply
    assert "dermatologist" not in checked(*script).send("Which visit is the dearest?").reply


@pytest.mark.parametrize(
    "babble", ["I have access to the following tools.", '{"city": "Rome", "count": 310}', "{'count': 310}"]
)
def test_a_reply_that_recites_its_prompt_or_raw_data_is_replaced(checked, babble):
    outcome = checked(ToolCall("get_pollen", {"city": "Rome"}), babble).send("Pollen in Rome?")
    assert outcome.reply == 'I ran get_pollen(city="Rome"), which gave: city: Rome, count: 310.'


def test_a_refused_question_of_knowledge_is_put_again_without_the_tools(checked):
    assistant = checked("I cannot look that up.", "I cannot look that up.", "Magnetic resonance imaging.")
    assert assistant.send("What does MRI stand for?").reply == "Magnetic resonance imaging."
    assert "get_pollen" not in assistant.engine.prompts[-1]


@pytest.mark.parametrize("answer", ["The pollen in Oslo is high.", "There is little pollen about."])
def test_a_reading_that_was_held_back_is_not_made_up_in_words(checked, answer):
    wrong = Says(calls=[ToolCall("list_visits", {})], odds=-12)
    assert checked(wrong, answer).send("How is the pollen in Oslo?").reply == ENGLISH.cannot


@pytest.mark.parametrize(
    ("answer", "is_shown"),
    [("The wait is 47 minutes.", False), ("It costs 11.47.", False), ("At 11:47 it is 310.", True)],
)
def test_the_clock_gives_the_time_and_no_other_number(checked, monkeypatch, answer, is_shown):
    clock = SimpleNamespace(now=lambda: datetime(2031, 1, 6, 11, 47))
    monkeypatch.setattr("local_inference.assistant.turns.author.datetime", clock)
    reading = ToolCall("get_pollen", {"city": "Rome"})
    outcome = checked(reading, answer, reading, answer).send("What is the pollen count in Rome?")
    assert ("47" in outcome.reply) is is_shown


@pytest.mark.parametrize("question", ["How much is that one?", "Quant'è quell'esame?", "Quanto costa quel controllo?"])
def test_a_question_that_points_back_gets_no_made_up_number(checked, question):
    listing = ToolCall("list_visits", {})
    assistant = checked(listing, "You have two visits.", "It costs 777 euros.", listing, "It costs 40 euros.")
    assistant.send("List my visits")
    assert "777" not in assistant.send(question).reply


def test_a_greeting_gets_no_made_up_figures(checked):
    assistant = checked("Morning! The ward round is at 8:35.", Says(calls=[PAY], odds=-12), "Good morning!")
    assert assistant.send("Good morning!").reply == "Good morning!"


def test_a_promise_after_an_order_is_stopped_whatever_its_verb(checked):
    script = [Says(calls=[PAY], odds=-12), "I'll bump the fee by a little."]
    assert checked(*script).send("Put the fee up a little").reply == ENGLISH.cannot


def test_an_english_noun_is_no_italian_deed(checked):
    assert checked("Thanks for the update!").send("She is on her way").reply == "Thanks for the update!"


def test_a_number_about_our_own_affairs_needs_a_source(checked):
    script = ["We have 55 bandages.", Says(calls=[PAY], odds=-12), "I do not know."]
    assert checked(*script).send("How many bandages do we have?").reply == "I do not know."


def test_an_order_that_only_led_to_a_reading_is_told_as_not_done(checked):
    listing = ToolCall("list_visits", {})
    outcome = checked(listing, "I have booked your taxi.", listing).send("Call me a taxi")
    assert outcome.reply.endswith(ENGLISH.only_read)
