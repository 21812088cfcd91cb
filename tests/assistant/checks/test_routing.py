import random
from datetime import datetime

import pytest

from local_inference import Message, Tool, ToolCall
from local_inference.assistant.checks.moods import parts_of
from local_inference.assistant.checks.routing import Route
from local_inference.assistant.checks.tool_kinds import changes
from local_inference.testing import Says, ScriptError

from .calls import call, weighed


def route(clinic, request, *earlier):
    return Route(request, [*earlier, Message.user(request)], clinic.tools(), datetime.now())


@pytest.mark.parametrize(
    ("request_", "tool"),
    [
        ("whats the pollen like in Rome", "get_pollen"),
        ("Which visits do I have?", "list_visits"),
        ("Get rid of visit 71", "delete_visit"),
        ("Push visit 71 to Friday at 3pm", "move_visit"),
        ("I'd like to settle 40 in cash", "pay"),
        ("Forward that to anna@example.com", "send_report"),
        ("I can't make it, take me off", "delete_visit"),
        ("Put me down for Tuesday", "book_visit"),
        ("what have I got coming up", "list_visits"),
    ],
)
def test_the_words_speak_for_a_tool(clinic, request_, tool):
    assert route(clinic, request_).ranked()[0].name == tool


@pytest.mark.parametrize("request_", ["Good morning!", "I hate Mondays", "What does MRI stand for?", "Water my plants"])
def test_the_words_speak_for_no_tool(clinic, request_):
    assert route(clinic, request_).is_idle


def test_a_follow_up_goes_to_the_tool_of_the_turn_before(clinic):
    rome = call("get_pollen", city="Rome")
    earlier = [Message.user("Pollen in Rome?"), Message("assistant", tool_calls=(rome,)), Message.tool(rome, "310")]
    assert route(clinic, "and Oslo?", *earlier).chance_of(clinic.get_pollen) > 0.9
    assert route(clinic, "and Oslo?").chance_of(clinic.get_pollen) < 0.6


def test_the_chances_of_any_text_add_up_to_one(clinic):
    seeded = random.Random(0)
    pieces = [
        "pay ",
        "visit ",
        "and ",
        "71 ",
        "tomorrow ",
        "?",
        ". ",
        "明日",
        "\0",
        "Otto ",
        "1e300 ",
        "the one ",
        "\n",
    ]
    for _ in range(200):
        found = route(clinic, "".join(seeded.choices(pieces, k=seeded.randrange(12))))
        if not (parts_of(found.said.request) or found.is_unread):
            assert found.chance_of_none + sum(map(found.chance_of, found.ranked())) == pytest.approx(1)


@pytest.mark.parametrize(
    ("message", "parts"),
    [
        ("Pay 20 and send the report", ["Pay 20", "send the report"]),
        ("Pay 20, then jot down my new address", ["Pay 20", "jot down my new address"]),
        ("Pay 32 for the visit and 18 for the test", []),
        ("Book Tom and Anna in", []),
    ],
)
def test_a_message_has_a_part_for_each_thing_that_it_asks_for(message, parts):
    assert parts_of(message) == parts


def test_a_part_that_the_model_has_passed_over_is_called(checked, clinic):
    pay, home = ToolCall("pay", {"amount": 20}), ToolCall("set_home", {"address": "14 Elm Road"})
    assistant = checked(Says(calls=[pay], odds=5), Says(calls=[home], odds=5), "Both are in order.")
    assistant.send("Pay 20 and set my home address to 14 Elm Road")
    assert clinic.done == [("pay", 20, None), ("home", "14 Elm Road")]


def test_a_part_that_no_call_has_taken_up_is_told_as_not_done(checked):
    outcome = checked(ToolCall("pay", {"amount": 20}), "I have paid 20.").send("Pay 20 and call me a taxi")
    assert outcome.reply == "I have paid 20.\n\nI have done nothing about this: “call me a taxi”."


@pytest.mark.parametrize(
    ("name", "description", "is_a_change"),
    [
        ("menu", "The dishes, with their prices.", False),
        ("unbilled_time", "Hours that are on no invoice yet.", False),
        ("door_status", "Tell which doors are locked.", False),
        ("mechanic", "Gives a job to a mechanic.", True),
        ("archive", "The function archives a note.", True),
        ("purge", "All old notes are deleted.", True),
        ("embed_video", "Puts a video on the page.", True),
        ("order_history", "List past orders and what they cost.", False),
        ("opening_hours", "Opening hours of a branch.", False),
        ("get_order", "", False),
        ("clear_list", "Remove every item from a list.", True),
        ("skip_track", "Skip to the next track.", True),
        ("report_absence", "Tell the school a child will be off.", True),
        ("get_or_create_user", "", True),
        ("delete_task", "Find a task by title and delete it.", True),
        ("tidy_tasks", "Find old tasks and delete them.", True),
        ("book_table", "Checks availability and books a table.", True),
        ("delete_list", "", True),
        ("check_email", "Check for new email.", False),
        ("overdue_invoices", "Overdue invoices.", False),
    ],
)
def test_a_tool_reads_only_if_its_words_say_so(name, description, is_a_change):
    assert changes(Tool(name, description)) == is_a_change


@pytest.mark.parametrize(
    ("request_", "is_chat"),
    [
        ("worth a try. thanks", True),
        ("woke up with a horrible cold, worst timing", True),
        ("Could you print a parking permit for me?", False),
        ("order me a taxi", False),
    ],
)
def test_mere_talk_is_told_from_a_request_that_no_tool_fits(clinic, request_, is_chat):
    assert (route(clinic, request_).chance_of_chat > 0.5) is is_chat


@pytest.mark.parametrize("request_", ["What is your return policy?", "Let me talk to a real person"])
def test_a_call_is_tried_for_a_question_or_a_wish_that_sounds_like_chat(checked, measured, request_):
    outcome = checked(weighed(call("list_visits"), odds=-9), "No.", "No.").send(request_)
    assert "held_back" in [note.action for note in outcome.checks]


def test_a_measured_model_writes_no_call_for_plain_chat(checked, measured):
    assistant = checked("You are welcome!")
    outcome = assistant.send("Brilliant, thanks a lot")
    assert (outcome.reply, len(outcome.stats)) == ("You are welcome!", 1)
    with pytest.raises(ScriptError, match="grammar refuses"):
        checked(ToolCall("list_visits", {})).send("Brilliant, thanks a lot")


@pytest.mark.parametrize("babble", ["(You asked me to answer this myself.)", "Assistant: You are welcome!"])
def test_an_answer_to_the_hint_is_not_shown(checked, measured, babble):
    assert checked(babble, "You are welcome!").send("Brilliant, thanks a lot").reply == "You are welcome!"


def test_a_refusal_after_every_part_was_done_is_not_shown(checked, clinic):
    calls = [ToolCall("pay", {"amount": 20}), ToolCall("set_home", {"address": "14 Elm Road"})]
    outcome = checked(calls, "No, I can't do that.", calls[0]).send("Pay 20 and set my home address to 14 Elm Road")
    assert outcome.reply.startswith("I ran pay(amount=20)")
