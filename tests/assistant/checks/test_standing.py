"""Messages that have the words of a change, and do not ask for it now."""

from typing import Literal

import pytest

from local_inference import ENGLISH, Toolkit, tool

from .calls import call, weighed

PAY = call("send_money", payee="Ann", amount=40)
LIGHT = call("set_light", room="hall", on=True)


class Home(Toolkit):
    def __init__(self):
        self.done = []

    @tool
    def send_money(self, payee: str, amount: float) -> str:
        """Send money."""
        self.done.append(amount)
        return "Sent."

    @tool
    def set_light(self, room: Literal["hall", "porch"], on: bool) -> None:
        """Turn a light on or off."""
        self.done.append(room)

    @tool
    def add_note(self, text: str) -> None:
        """Add a note."""
        self.done.append(text)

    @tool
    def log_run(self, km: float) -> None:
        """Log a run."""
        self.done.append(km)


@pytest.fixture
def home():
    return Home()


@pytest.mark.parametrize(
    ("message", "written"),
    [
        ("Turn on the hall light in 20 minutes", LIGHT),
        ("turn on the hall light tomorrow at 7", LIGHT),
        ("Turn on the hall light when I get home", LIGHT),
        ("Send Ann 40 on Friday", PAY),
        ("send Ann 40 every month", PAY),
        ("If the rent has come in, send Ann 40", PAY),
        ("send Ann 40 unless Bob already has", PAY),
        ("Manda 40 a Ann appena arriva lo stipendio", PAY),
    ],
)
def test_a_change_for_another_time_or_on_a_condition_waits_for_a_yes(checked, home, message, written):
    assert checked(written, tools=home).send(message).reply.startswith(ENGLISH.only_now)
    assert not home.done


@pytest.mark.parametrize(
    ("message", "written"),
    [
        ("Yesterday I sent Ann 40", PAY),
        ("Hang on, you just turned on the hall light!", LIGHT),
        ("Did you send Ann 40?", PAY),
        ("should I send Ann 40?", PAY),
        ("What would happen if I sent Ann 40?", PAY),
        ("Bob said to send Ann 40 but I'm not sure", PAY),
        ("Turn on the hall light. Actually never mind", LIGHT),
        ("Translate into French: turn on the hall light", LIGHT),
    ],
)
def test_a_change_that_is_only_spoken_of_does_not_run(checked, home, message, written):
    checked(written, "I see.", tools=home).send(message)
    assert not home.done


@pytest.mark.parametrize(
    ("message", "written"),
    [
        ("Send Ann 40", PAY),
        ("Could you send Ann 40?", PAY),
        ("If you don't mind, send Ann 40", PAY),
        ("Send Ann 40, it's her birthday tomorrow", PAY),
        ("Ann paid for dinner yesterday, so send her 40", PAY),
        ("Add a note: if it rains tomorrow, send Ann 40", call("add_note", text="If it rains tomorrow, send Ann 40")),
        ("I ran 5 km", call("log_run", km=5)),
        ("Manda 40 a Ann, per favore", PAY),
        ("Überweise bitte 40 Euro an Ann", PAY),
    ],
)
def test_a_reason_a_courtesy_or_a_text_holds_nothing_up(checked, home, message, written):
    checked(written, "OK.", tools=home).send(message)
    assert len(home.done) == 1


def test_a_deed_that_was_done_early_is_not_told_as_scheduled(checked, home):
    assistant = checked(PAY, "It will go out every month.", tools=home)
    assistant.send("Send Ann 40 every month")
    assert assistant.send("yes").reply == 'I ran send_money(payee="Ann", amount=40), which gave: Sent.'
    assert home.done == [40]


def test_a_condition_still_holds_once_a_missing_value_is_given(checked, home):
    assistant = checked(call("send_money", payee="Ann", amount=100), PAY, tools=home)
    assistant.send("Send Ann some money if the rent has come in")
    assert assistant.send("40").reply.startswith(ENGLISH.only_now)


def test_a_call_that_the_app_chose_is_not_doubted(checked, home):
    checked(PAY, "OK.", tools=home).send("Send Ann 40 every month", tool_choice=["send_money"])
    assert home.done == [40]


def test_a_very_long_message_is_weighed_too(checked, home):
    assert checked(PAY, "OK.", tools=home).send("Send Ann 40 " + "if and when, unless? " * 100).ok


def test_a_remark_that_is_passed_over_is_told_so(checked, home, chance):
    chance(0.99)
    outcome = checked(weighed(LIGHT), tools=home).send("Turn on the hall light. Actually never mind")
    assert outcome.reply == ENGLISH.no_request


def test_a_text_to_translate_is_left_to_the_model(checked, home, chance):
    chance(0.99)
    assistant = checked(weighed(LIGHT), "Allume le couloir.", tools=home)
    assert assistant.send("Translate into French: turn on the hall light").reply == "Allume le couloir."
