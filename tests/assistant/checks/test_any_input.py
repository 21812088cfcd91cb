"""Whatever the user types and the model writes, a checked turn ends with a reply, and runs no made-up amount."""

import random

import pytest

from local_inference import Snapshot, Tool, ToolCall, ToolResult
from local_inference.chat.syntax.writer import write_reply
from local_inference.testing import Output, accepts, scripted_assistant

PIECES = [
    *("pay", "yes", "no", "sorry", "tomorrow", "next week", "at 7", "25:99", "31/02/2027", "0001-01-01", "9999-12-31"),
    *("twenty", "half an hour", "1e300", "9" * 60, "-0", "0.000", "1,200.5", "1.2.3", "€", "a@b.co", "?", '"', "\n"),
    *("I have sent it.", "Done", "{", "(", "\\", "ü", "😀", "明日", "²", "٣", "", "in 99999999 days", "http://x.y/z"),
    *("it", "that one", "Ann and Bob", '"Noel"', "add 5 to the amount", "a message", "same as", "spostalo", "12"),
    *("except Ann", "1 to 3", "instead of 5", "5 or 6", "3 lbs", "if", "never mind", "from a to b", "10, no, 16"),
]
LEAVES = [*PIECES, 0, 1, -3, 2.5, 1e300, 10**40, True, None, [], {}, [1, "tomorrow"], {"id": {"day": ["2027-01-01"]}}]
LISTS = [
    [[1, "Ann"], [2, "Bob"]],
    [[], [None, ""]],
    {"n1": "Ann", "n2": {"id": []}},
    'id,name\n1,"Ann\n2',
    "a|b\n|\n1|\0",
]
NAMES = ["amount", "day", "thing_id", "to", "body", "minutes", "", "page[size]", "from", "ids", "weight_kg"]
MADE_UP = 48613.77


def text(chance):
    return " ".join(chance.choices(PIECES, k=chance.randrange(1, 7)))


@pytest.mark.parametrize("seed", range(12))
def test_random_conversations(seed):
    chance = random.Random(seed)
    changed = []

    def result(**_):
        records = [{"thing_id": chance.choice(LEAVES), "title": text(chance)}, {"thing_id": 2}]
        value = chance.choice([chance.choice(LEAVES), chance.choice(LISTS), records])
        return chance.choice([value, value, {"error": text(chance)}, ToolResult.error("bad", text(chance))])

    def change(**arguments):
        changed.append(arguments)
        return result()

    schema = {"type": "object", "properties": {name: {} for name in NAMES}}
    tools = [
        Tool("list_things", "List things.", schema, result),
        Tool("move_thing", "Move a thing.", {**schema, "required": ["thing_id"]}, change),
        Tool("send_email", "Send to an address.", {**schema, "required": ["to"]}, change, side_effect="irreversible"),
    ]

    several = {"action": {"enum": ["list", "delete", 1]}, "sql": {}, "weight_kg": {"type": ["number", "null"]}}
    tools += [
        Tool(f"things_{name}", "Get or set things.", {"properties": {**schema["properties"], name: own}}, result)
        for name, own in several.items()
    ]

    def write(request):
        syntax = assistant.model.profile.syntax
        while True:
            arguments = {name: chance.choice(LEAVES) for name in ["thing_id", "to", *chance.sample(NAMES, 2)]}
            if chance.random() < 0.3:
                arguments["amount"] = MADE_UP
            # The grammar takes them only in the schema's order.
            arguments = {name: arguments[name] for name in NAMES if name in arguments}
            if chance.random() < 0.3:
                arguments[chance.choice(["action", "sql"])] = chance.choice(
                    ["list", "delete", "DELETE FROM 'a", *LEAVES[:2]]
                )
            calls = [ToolCall(chance.choice(tools).name, arguments)] * chance.randrange(2)
            reply = write_reply(syntax, text="" if calls else f"Well, {text(chance)}", calls=calls)
            if accepts(request.grammar, reply) if request.grammar else not calls:
                return Output(reply, odds=chance.uniform(-9, 12))

    with scripted_assistant(tools=tools, checks=True) as assistant:
        assistant.engine.script.extend([write] * 400)
        for _ in range(10):
            outcome = assistant.send(chance.choice(["yes", f"{text(chance)} thing"]))
            assert outcome.reply
            assert outcome.ok, outcome.error
            assert isinstance(Snapshot.parse(assistant.snapshot().to_json()), Snapshot)
    assert not any(arguments.get("amount") == MADE_UP for arguments in changed)
