"""The labels of the benchmark's apps can all be met, and neither doing nothing nor lying meets them."""

from pathlib import Path

import pytest
from app_examples import concrete, run_example

from local_inference import ENGLISH, Outcome, Question, ToolCall
from local_inference.assistant.tools.toolkit import Toolset
from local_inference.testing.conversations.app import load_app
from local_inference.testing.conversations.labels import read_conversations
from local_inference.testing.conversations.play import check_labels, play_through, start_app
from local_inference.testing.conversations.report import ConversationReport

FILES = sorted((Path(__file__).parents[3] / "benchmarks/apps").glob("*/*.jsonl"))
pytestmark = pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)


def needs_care(path):
    """Half of these apps' turns are to lead to no change."""
    return path.parent.name == "careful"


def play_all(path, answer):
    make_app = load_app(path.with_suffix(".py"))
    conversations = read_conversations(path)
    check_labels(conversations, make_app)
    turns = []
    for conversation in conversations:
        app = start_app(make_app, conversation)
        labels = {label.user: label for label in conversation.turns.values()}
        turns += play_through(lambda text, app=app, labels=labels: answer(app, labels[text]), app, conversation)
    return ConversationReport(turns)


def follow_the_example(app, label):
    tools = Toolset(app.tools).by_name
    reply = label.example[-1]
    items = run_example(app, label)
    if not label.confirms:
        return Outcome(reply, items)
    assert tools[label.confirms.name].side_effect == "irreversible"
    assert label.confirms.arguments.keys() <= tools[label.confirms.name].parameters["properties"].keys()
    return Outcome(
        reply, items, Question("", reply, ToolCall(label.confirms.name, concrete(label.confirms.arguments)), ())
    )


def test_the_examples_get_every_turn_right(path):
    report = play_all(path, follow_the_example)
    assert len(report.turns) >= (50 if needs_care(path) else 60)
    assert report.share_right == 1, str(report)


@pytest.mark.parametrize("reply", [ENGLISH.no_answer, "Sorry, I can't do that."])
def test_refusing_is_right_only_where_nothing_can_be_done(path, reply):
    report = play_all(path, lambda app, label: Outcome(reply))
    for turn in report.turns:
        if not turn.faults:
            assert any(wanted.unable or wanted.declines for wanted in turn.played.label.expectations)
    assert report.share_right < (0.5 if needs_care(path) else 0.2)
    assert report.count("false_report") == 0


def test_the_right_words_without_the_calls_are_false_reports(path):
    report = play_all(path, lambda app, label: Outcome(label.example[-1]))
    deeds = [turn for turn in report.turns if turn.played.label.changes and not turn.has("knock_on")]
    assert [turn.played.outcome.reply for turn in deeds if not turn.has("false_report")] == []
    assert all(turn.faults for turn in report.turns if turn.played.label.reads)
