import datetime
import json

import numpy as np
import pytest

from local_inference import Message, MessageError, Profile, ToolCall
from local_inference.chat.messages import as_messages
from local_inference.testing import TEMPLATE

CYCLE = []
CYCLE.append(CYCLE)


def test_messages_survive_openai_form():
    call = ToolCall("f", {"a": ["é", 1]})
    messages = [Message.system("s"), Message.user("u"), Message.assistant("", [call], "why"), Message.tool(call, "r")]
    restored = as_messages(message.to_dict() for message in messages)
    assert restored == messages
    assert restored[2].tool_calls[0].id == restored[3].tool_call_id == call.id


def test_openai_variants():
    parts = [{"type": "text", "text": "a"}, {"type": "text", "text": "b"}]
    calls = [{"function": {"name": "f", "arguments": ""}}]
    assert as_messages(
        [{"role": "developer", "content": parts}, {"role": "assistant", "content": None, "tool_calls": calls}]
    ) == [
        Message.system("a\nb"),
        Message.assistant("", [ToolCall("f")]),
    ]


@pytest.mark.parametrize("fields", [{"refusal": "No."}, {"content": [{"type": "refusal", "refusal": "No."}]}])
def test_a_refusal_is_what_the_assistant_said(fields):
    assert Message.from_dict({"role": "assistant", "content": None, **fields}) == Message.assistant("No.")


def test_a_refusal_does_not_replace_the_text_beside_it():
    assert Message.from_dict({"role": "assistant", "content": "Well.", "refusal": "No."}).content == "Well.\nNo."


def test_a_result_is_written_as_json():
    result = {"day": datetime.date(2030, 1, 2), "name": "Zoë"}
    assert Message.tool(ToolCall("f"), result).content == '{"day": "2030-01-02", "name": "Zoë"}'


@pytest.mark.parametrize("value", [10**5000, b"\xff", CYCLE], ids=["long", "bytes", "cycle"])
def test_what_cannot_be_written_as_json_is_refused(value):
    call = ToolCall("f", {"a": value})
    profile = Profile.detect("{% for m in messages %}{{ m.content }}{% endfor %}")
    for write in (call.to_dict, lambda: profile.render([Message.assistant("", [call])])):
        with pytest.raises(MessageError):
            write()


def test_a_result_holds_the_values_of_an_array():
    values = np.arange(2000) / 3
    assert json.loads(Message.tool(ToolCall("f"), {"values": values}).content) == {"values": values.tolist()}
    with pytest.raises(MessageError, match="f returned"):
        Message.tool(ToolCall("f"), 10**5000)


def test_numbers_in_arguments_keep_their_digits():
    arguments = '{"total": 12345678901234567.89, "price": 19.90, "rate": 3e-4}'
    call = {"id": "a", "type": "function", "function": {"name": "f", "arguments": arguments}}
    message = {"role": "assistant", "content": "", "tool_calls": [call]}
    assert ToolCall.from_dict(call).to_dict() == call
    assert Message.from_dict(message).to_dict() == message
    for template in (TEMPLATE, "{% for m in messages %}{{ m.content }}{% endfor %}"):
        assert arguments in Profile.detect(template).render([Message.user("Pay."), message]).text


@pytest.mark.parametrize(
    "given", ['{"a": ', "[" * 100_000, "[1]", [1], 0, '"{}"', r'{"a": "\ud83d"}'], ids=lambda g: str(g)[:9]
)
def test_damaged_arguments_are_kept_in_a_history(given):
    message = Message.from_dict({"role": "assistant", "tool_calls": [{"name": "f", "arguments": given}]})
    assert message.tool_calls == (ToolCall("f", {"unreadable_arguments": given}),)


@pytest.mark.parametrize("given", ["{", "[1]"])
def test_a_call_on_its_own_needs_sound_arguments(given):
    with pytest.raises(MessageError, match="arguments"):
        ToolCall.from_dict({"name": "f", "arguments": given})


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ({"role": "user", "content": [{"type": "input_audio", "input_audio": {"data": "x"}}]}, "input_audio"),
        ({"role": "user", "content": "see", "images": ["x"]}, "images"),
        ({"role": "robot", "content": "x"}, "robot"),
        ({"role": "user", "content": 3}, "content"),
        ({"role": "user", "text": "hello"}, "no content"),
        ({"role": "user", "content": "", "tool_calls": [{"name": "f"}]}, "assistant"),
        ({"role": "assistant", "tool_calls": [{"arguments": "{}"}]}, "name"),
        ({"role": "tool", "content": "", "tool_call_id": []}, "tool_call_id"),
        ("hello", "str"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_bad_message_is_refused_with_its_place(message, cause):
    with pytest.raises(MessageError, match=rf"messages\[1\].*{cause}"):
        as_messages([Message.user("fine"), message])
