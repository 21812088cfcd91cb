"""Tools that do several things: by an `action`, by SQL, or by getting a value unless they are given one to set."""

import sqlite3
from enum import Enum
from typing import Literal

import pytest

from local_inference import ENGLISH, Tool, Toolkit, tool
from local_inference.assistant.checks import sql
from local_inference.assistant.checks.purposes import use_in
from local_inference.assistant.checks.tool_kinds import changes

from .calls import call, weighed


class Desk(Toolkit):
    def __init__(self):
        self.tasks = {1: "Buy milk", 2: "Call the dentist"}
        self.options = {"theme": "light"}
        self.database = sqlite3.connect(":memory:", check_same_thread=False)
        self.database.executescript("create table pets(name, age); insert into pets values ('Rex', 3), ('Tom', 9);")

    @tool
    def todo(self, action: Literal["add", "list", "delete"], text: str = "", task_id: int | None = None):
        """Manage the to-do list."""
        if action == "list":
            return [{"task_id": key, "text": text} for key, text in self.tasks.items()]
        if action == "add":
            self.tasks[3] = text
        else:
            del self.tasks[task_id]
        return "OK"

    @tool
    def settings(self, key: str, value: str | None = None) -> dict:
        """Get a setting, or set it if a value is given."""
        self.options[key] = value or self.options[key]
        return {key: self.options[key]}

    @tool
    def query_pets(self, sql: str) -> list:
        """Query the table pets(name, age)."""
        return self.database.execute(sql).fetchall()

    @property
    def pets(self):
        return dict(self.query_pets("select * from pets"))


@pytest.fixture
def desk():
    made = Desk()
    yield made
    made.database.close()


def test_an_action_that_reads_runs_for_a_question(checked, desk, chance, measured):
    chance(0.99)
    outcome = checked(weighed(call("todo", action="list")), "Buy milk, and call the dentist.", tools=desk).send(
        "What's to do?"
    )
    assert [item.status for item in outcome.calls] == ["done"]


def test_an_action_that_reads_bears_out_no_deed(checked, desk):
    listing = call("todo", action="list")
    outcome = checked(listing, "I have deleted the dentist.", listing, tools=desk).send("Delete the dentist")
    assert "deleted" not in outcome.reply
    assert ENGLISH.only_read in outcome.reply


def test_the_id_that_an_action_needs_is_looked_up_with_the_same_tool(checked, desk):
    blind = call("todo", action="delete", text="dentist")
    script = [blind, blind, call("todo", action="delete", task_id=2), "I have deleted it."]
    outcome = checked(*script, tools=desk).send("Delete the dentist task")
    assert [item.call.arguments["action"] for item in outcome.calls] == ["list", "delete"]
    assert desk.tasks == {1: "Buy milk"}
    assert outcome.reply == "I have deleted it."


def test_a_kindred_verb_stands_for_the_action(checked, desk):
    checked(call("todo", action="remove", task_id=1), "Removed.", tools=desk).send("Remove task 1")
    assert list(desk.tasks) == [2]


def test_a_setting_that_was_set_is_told_as_a_change(checked, desk):
    script = [call("settings", key="theme", value="dark"), "The theme has been set to dark."]
    assert checked(*script, tools=desk).send("Set the theme to dark").reply == script[1]


def test_a_question_about_a_setting_does_not_set_it(checked, desk):
    checked(call("settings", key="theme", value="dark"), "It is light.", tools=desk).send("Is the theme dark?")
    assert desk.options == {"theme": "light"}


@pytest.mark.parametrize(
    ("message", "statement"),
    [
        ("Clean up the pets", "DROP TABLE pets"),
        ("Delete Rex", "DELETE FROM pets"),
        ("Delete Rex", "DELETE FROM pets -- WHERE name = 'Rex'"),
        ("Delete Rex", "DELETE FROM pets WHERE name = 'Tom'"),
        ("Update the age of Rex", "UPDATE pets SET age = 25 WHERE name = 'Rex'"),
    ],
)
def test_sql_that_is_sweeping_or_made_up_waits_for_a_yes(checked, desk, message, statement):
    assert checked(call("query_pets", sql=statement), tools=desk).send(message).question
    assert desk.pets == {"Rex": 3, "Tom": 9}


def test_sql_with_the_users_values_runs(checked, desk):
    update = call("query_pets", sql="UPDATE pets SET age = 4 WHERE name = 'Rex';")
    assert checked(update, "I have updated it.", tools=desk).send("Update the age of Rex to 4").ok
    assert desk.pets == {"Rex": 4, "Tom": 9}


@pytest.mark.parametrize(
    ("statement", "verb"),
    [
        ("SELECT * FROM log WHERE line = 'delete it; now' -- update", "get"),
        ("with a as (select 1) select updated_at from a;", "get"),
        ("SELECT 1; DELETE FROM pets", "delete"),
        ("WITH gone AS (DELETE FROM pets RETURNING *) SELECT * FROM gone", "delete"),
        ("SELECT '--'; DROP TABLE pets", "drop"),
        ("PRAGMA journal_mode = OFF", "run"),
        ("SELECT 1; VACUUM", "run"),
    ],
)
def test_only_a_statement_that_is_known_to_read_is_a_reading(statement, verb):
    assert sql.verb_of(statement) == verb


class Signal(Enum):
    STATUS = "status"
    STOP = "stop"


def power(signal: Signal):
    """Server power control."""


def loans(action: Literal["check", "check_out", "return"]):
    """List, lend and take back books."""


def get_events(kind: Literal["view", "delete"]):
    """Get the audit events."""


def set_rule(permission: Literal["read", "delete"]):
    """Set a rule."""


def notes(action: str):
    """Notes. The action is list, add or delete."""


@pytest.mark.parametrize(
    ("function", "choice", "is_a_change"),
    [
        (power, "status", False),
        (power, "stop", True),
        (loans, "check", False),
        (loans, "check_out", True),
        (loans, "return", True),
        (get_events, "delete", False),
        (set_rule, "read", True),
        (notes, "list", False),
        (notes, "list; purge", True),
    ],
)
def test_a_choice_decides_only_where_it_says_what_the_tool_does(function, choice, is_a_change):
    declared = Tool.from_function(function)
    (parameter,) = declared.parameters["properties"]
    assert changes(use_in(declared, {parameter: choice})) is is_a_change


def test_an_action_that_adds_needs_something_to_add(checked):
    def shopping(action: Literal["add", "show"], item: str = ""):
        """The shopping list."""
        raise AssertionError

    assert "item" in checked(call("shopping", action="add"), tools=[shopping]).send("Add to the shopping list").reply
