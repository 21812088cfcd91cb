"""Messages in a language that the checks cannot read, whose words must not count against the model's call."""

from typing import Literal

import pytest

from local_inference.assistant.checks.foreign import is_foreign

from .calls import call, weighed


@pytest.mark.parametrize(
    ("message", "is_so"),
    [
        ("Mach bitte das Licht in der Küche an", True),
        ("Apaga la luz de la cocina", True),
        ("把厨房的灯打开", True),
        ("设置一个15分钟的计时器", True),
        ("Какая погода в Москве?", True),
        ("Turn on the kitchen light", False),
        ("restart nginx", False),
        ("gotcha, makes sense", False),
        ("summon an uber", False),
        ("add eau de toilette to the shopping list", False),
        ("Email Zoë Müller-Lüdenscheidt", False),
        ("Accendi la luce in cucina", False),
        ("PX4821 px5307", False),
        ("", False),
    ],
)
def test_a_language_is_foreign_unless_it_is_english_or_italian(message, is_so):
    assert is_foreign(message) is is_so


@pytest.mark.parametrize(
    ("message", "on", "runs"),
    [
        ("Mach bitte das Licht in der Küche an", True, True),
        ("Apaga la luz de la cocina", False, True),
        ("把厨房的灯打开", True, True),
        ("Merci beaucoup, bonne journée", True, False),
    ],
)
def test_a_call_that_the_model_is_sure_of_runs_unless_the_message_only_thanks(checked, measured, message, on, runs):
    done = []

    def set_light(room: Literal["kitchen", "bedroom"], on: bool):
        """Turn a room's light on or off."""
        done.append((room, on))

    def get_weather(city: str):
        """Get the weather in a city."""

    script = [weighed(call("set_light", room="kitchen", on=on), odds=12), "OK."]
    checked(*script, tools=[set_light, get_weather]).send(message)
    assert done == [("kitchen", on)] * runs
