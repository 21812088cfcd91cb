"""Amounts in another unit, steps with a sign, and values that the user has ruled out or left open."""

from datetime import date, timedelta

import pytest

from local_inference import Toolkit, tool
from local_inference.testing import Says

from .calls import call


class Shop(Toolkit):
    def __init__(self):
        self.done = []

    @tool
    def log_parcel(self, weight_kg: float) -> None:
        """Log a parcel."""
        self.done.append(weight_kg)

    @tool
    def log_trip(self, distance: float) -> None:
        """Log a trip's distance in kilometres."""
        self.done.append(distance)

    @tool
    def set_oven(self, temperature_c: int) -> None:
        """Set the oven."""
        self.done.append(temperature_c)

    @tool
    def set_fridge(self, degrees: int, unit: str) -> None:
        """Set the fridge, in Celsius or Fahrenheit."""
        self.done.append(degrees)

    @tool
    def adjust_stock(self, item: str, change: int) -> None:
        """Adjust the stock of an item."""
        self.done.append(change)

    @tool
    def set_volume(self, level: int) -> None:
        """Set the volume."""
        self.done.append(level)

    @tool
    def pay(self, payee: str, amount_eur: float) -> None:
        """Pay somebody."""
        self.done.append((payee, amount_eur))

    @tool
    def book_van(self, day: date) -> None:
        """Book the van."""
        self.done.append(day)

    @tool
    def send_sms(self, contact: str, text: str) -> None:
        """Send a text message."""
        self.done.append(text)


@pytest.fixture
def shop():
    return Shop()


def pay(payee, amount):
    return call("pay", payee=payee, amount_eur=amount)


@pytest.mark.parametrize(
    ("message", "written", "meant"),
    [
        ("Log a parcel of 180 lbs", call("log_parcel", weight_kg=180), 81.65),
        ("Log a parcel of 10 pounds", call("log_parcel", weight_kg=4.5), 4.54),
        ("Log a parcel of 4 kg", call("log_parcel", weight_kg=4), 4),
        ("Log a 3 mile trip", call("log_trip", distance=3), 4.83),
        ("Set the oven to 350F", call("set_oven", temperature_c=350), 177),
        ("Set the oven to 400 degrees Fahrenheit", call("set_oven", temperature_c=400), 204),
        ("Set the oven to minus 4 F", call("set_oven", temperature_c=-4), -20),
        ("Set the oven to 40°F", call("set_oven", temperature_c=40), 4),
        ("Set the oven to 180°C", call("set_oven", temperature_c=180), 180),
        ("Set the oven to 180 degrees", call("set_oven", temperature_c=180), 180),
        ("Set the fridge to 40 Fahrenheit", call("set_fridge", degrees=40, unit="Fahrenheit"), 40),
        ("Take 3 plates off the stock", call("adjust_stock", item="plates", change=3), -3),
        ("Take 3 plates off the stock", call("adjust_stock", item="plates", change=-3), -3),
        ("Add 3 plates to the stock", call("adjust_stock", item="plates", change=3), 3),
        ("Pay Ann 40 euros", pay("Ann", 40), ("Ann", 40)),
        ("Pay Bob, not Ann, 30", pay("Bob", 30), ("Bob", 30)),
        ("Pay Ann 30 instead of 50", Says(calls=[pay("Ann", 30), pay("Ann", 50)]), ("Ann", 30)),
        ("Text Kim that the party is off", call("send_sms", contact="Kim", text="Party cancelled"), "Party cancelled"),
        ("Text Kim: Ann or Bob will come", call("send_sms", contact="Kim", text="Ann or Bob will"), "Ann or Bob will"),
    ],
)
def test_the_tool_gets_what_the_user_meant(checked, shop, message, written, meant):
    checked(written, "OK.", tools=shop).send(message)
    assert shop.done == [meant]


@pytest.mark.parametrize(
    ("message", "written"),
    [
        ("Pay Ann 40 dollars", pay("Ann", 40)),
        ("Pay Ann $40", pay("Ann", 40)),
        ("Log 4 bowls", call("log_parcel", weight_kg=4)),
        ("Log a trip of 20 minutes", call("log_trip", distance=20)),
        ("We sold 5 mugs, adjust the stock", call("adjust_stock", item="mugs", change=5)),
        ("Turn the volume up by 10", call("set_volume", level=100)),
        ("Pay Ann 30 instead of 50", pay("Ann", 50)),
        ("Pay Bob, not Ann, 30", pay("Ann", 30)),
        ("Pay Ann or Bob 20", Says(calls=[pay("Ann", 20), pay("Bob", 20)])),
        ("Pay Ann between 20 and 30", pay("Ann", 30)),
        ("Book the van today or tomorrow", call("book_van", day=str(date.today() + timedelta(1)))),
        ("Text Kim that the party is off", call("send_sms", contact="Kim", text="Join our party!")),
    ],
)
def test_a_value_that_may_not_be_meant_is_asked_about(checked, shop, message, written):
    assert "?" in checked(written, written, tools=shop).send(message).reply
    assert not shop.done


def test_a_converted_amount_may_be_told(checked, shop):
    script = [call("log_parcel", weight_kg=180), "I logged 81.65 kg."]
    assert checked(*script, tools=shop).send("Log a parcel of 180 lbs").reply == script[1]


def test_a_refusal_that_the_user_dictated_is_no_refusal(checked, shop):
    script = [call("send_sms", contact="Pat", text="I can't come"), "I sent Pat a text saying I can't come."]
    assert checked(*script, tools=shop).send("Text Pat that I can't come").reply == script[1]
