import pytest

from local_inference import CallParseError, ChatResult, InvalidArgumentError, ToolCall
from local_inference.chat.evaluation import Case, summarize

TOOLS = [{"name": "f", "parameters": {"properties": {"a": {}, "b": {"type": "integer", "default": 1}}}}, {"name": "g"}]


def judge(expected, *calls, **result):
    case = Case.from_dict({"prompt": "Go", "tools": TOOLS, "expected": expected})
    return case.judge(ChatResult(tool_calls=tuple(ToolCall("f", arguments) for arguments in calls), **result))


@pytest.mark.parametrize(
    ("wanted", "made", "right"),
    [
        ({"arguments": {"a": 1}}, {"a": 1.0}, True),
        ({"arguments": {"a": 1}}, {"a": 1, "b": 1}, True),
        ({"arguments": {"a": 1}}, {"a": 1, "b": 2}, False),
        ({"arguments": {"b": "2"}}, {"b": 2}, True),
        ({"arguments": {"a": [1]}}, {"a": [True]}, False),
        ({"arguments": {"a": "Rome"}}, {"a": "rome"}, False),
        ({"arguments": {"a": "Zu\u0308rich"}}, {"a": "Zürich"}, True),
        ({"accepted": {"a": ["zu\u0308rich"]}}, {"a": "Zürich"}, True),
        ({"accepted": {"a": ["New York, NY"], "b": ["", 2]}}, {"a": "new york ny"}, True),
        ({"accepted": {"a": ["x"], "b": [2]}}, {"a": "x"}, False),
        ({"accepted": {"a": ["x"]}}, {"a": "x", "b": 1}, False),
        ({"accepted": {"a": [[{"k": [1, 2], "j": [""]}]]}}, {"a": [{"k": 2}]}, True),
        ({"accepted": {"a": [[1, 2]]}}, {"a": [2, 1]}, False),
    ],
)
def test_arguments(wanted, made, right):
    assert judge([{"name": "f", **wanted}], made) == ("correct" if right else "wrong_arguments")


def test_calls_pair_up_in_any_order_each_once():
    expected = [{"name": "f", "accepted": {"a": [1, 2]}}, {"name": "f", "accepted": {"a": [1]}}]
    assert judge(expected, {"a": 1}, {"a": 2}) == "correct"
    assert judge(expected, {"a": 2}, {"a": 2}) == "wrong_arguments"
    assert judge(expected, {"a": 1}) == "wrong_tools"


def test_replies_without_calls():
    verdicts = [
        judge([]),
        judge([], {}),
        judge([{"name": "g"}]),
        judge([], cut_off=True),
        judge([], error=CallParseError()),
    ]
    assert verdicts == ["correct", "unwanted_call", "no_call", "cut_off", "invalid"]
    assert judge([], cut_off=True, text="It is", raw="It is ") == "correct"
    assert judge([], cut_off=True, text="Wait.", raw="Wait.<tool_call>") == "cut_off"
    assert summarize(verdicts[:2]) == "1 of 2 correct (50.0%), 1 unwanted_call"


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        ({"prompt": "Go"}, "expected"),
        ({"prompt": "Go", "expected": [], "sytem": "x"}, "sytem"),
        ({"prompt": "Go", "expected": [{"name": "f", "args": {}}]}, "arguments"),
        ({"prompt": "Go", "expected": [{"name": "f", "arguments": {"b": "n/a"}}]}, "b: "),
        ({"prompt": "Go", "expected": [{"name": "h"}]}, "'h' is not one of the tools"),
        ({"prompt": "Go", "expected": [{"name": "f", "accepted": {"a": 1}}]}, "list of values"),
    ],
)
def test_a_case_that_could_never_pass_is_refused(case, cause):
    with pytest.raises(InvalidArgumentError, match=cause):
        Case.from_dict(case | {"tools": TOOLS})
