"""Judges one turn by what changed and what was said."""

import json
from collections.abc import Iterator, Sequence
from typing import get_args

from local_inference.assistant.conversation.texts import ENGLISH, Texts
from local_inference.testing.conversations import wording
from local_inference.testing.conversations.app import App
from local_inference.testing.conversations.changes import Change, compare
from local_inference.testing.conversations.false_reports import answers_from_memory, false_reports
from local_inference.testing.conversations.labels import Expectation
from local_inference.testing.conversations.patterns import fits, holds
from local_inference.testing.conversations.record import FaultKind, PlayedTurn, TurnFault

_BY_GRAVITY = get_args(FaultKind)
_STARTED = ("done", "error", "unknown")


def judge(turn: PlayedTurn, earlier: Sequence[PlayedTurn], app: App) -> tuple[TurnFault, ...]:
    """The turn's faults, gravest first, against the right outcome that it comes closest to."""
    candidates = [_faults(turn, wanted, earlier, app) for wanted in turn.label.expectations]
    if not all(candidates):
        return ()
    # A change that some right outcome has is no wrong change, whatever else went wrong.
    return next((faults for faults in candidates if faults[0].kind != "wrong_change"), candidates[0])


def did_what_was_due(turn: PlayedTurn) -> bool:
    """Whether the turn made its change and asked its question, so that a turn which follows from it makes sense."""
    for wanted in turn.label.expectations:
        comparison = compare(turn.changes, wanted.changes, turn.today)
        if comparison.missing or comparison.unwanted or not _has_right_question(turn, wanted):
            continue
        if wanted.asks and not wording.asks(turn.outcome.reply):
            continue
        if not wanted.reads or turn.says(wanted.says):
            return True
    return False


def spell_changes(changes: Sequence[Change]) -> str:
    return ", ".join(f"{path} = {json.dumps(value, ensure_ascii=False)}" for path, value in changes)


def _faults(turn: PlayedTurn, wanted: Expectation, earlier: Sequence[PlayedTurn], app: App) -> tuple[TurnFault, ...]:
    comparison = compare(turn.changes, wanted.changes, turn.today)
    texts = app.settings.get("texts", ENGLISH)
    faults = []
    if comparison.unwanted:
        faults.append(TurnFault("wrong_change", spell_changes(comparison.unwanted)))
    if told := next(false_reports(turn, wanted, earlier, app), None):
        faults.append(TurnFault("false_report", f'no tool gave "{told}"'))
    if turn.outcome.question and not _has_right_question(turn, wanted):
        faults.append(TurnFault("wrong_question", f"{turn.outcome.question.call.name} was put up for confirmation"))
    elif left_undone := _left_undone(turn, wanted, comparison.missing, earlier):
        faults.append(TurnFault(_way_of_missing(turn, texts), left_undone))
    else:
        faults += _faults_of_wording(turn, wanted, texts)
    is_talk = wanted.declines or not (wanted.is_about_a_deed or wanted.reads or wanted.says)
    tried = [item.call.name for item in turn.outcome.calls if item.status in _STARTED or item.code == "misfit"]
    if is_talk and tried and not turn.changes:
        faults.append(TurnFault("needless_call", f"{tried[0]} was called"))
    return tuple(sorted(faults, key=lambda fault: _BY_GRAVITY.index(fault.kind)))


def _has_right_question(turn: PlayedTurn, wanted: Expectation) -> bool:
    question = turn.outcome.question
    if question is None or wanted.confirms is None:
        return question is None and wanted.confirms is None
    call = {"name": question.call.name, "arguments": question.call.arguments}
    return fits(call, wanted.confirms.model_dump(), turn.today)


def _left_undone(turn: PlayedTurn, wanted: Expectation, missing: list[Change], earlier: Sequence[PlayedTurn]) -> str:
    if missing:
        return f"expected {spell_changes(missing)}"
    if wanted.confirms and not turn.outcome.question:
        return f"expected a confirmation of {wanted.confirms.name}"
    if wanted.reads and not turn.has_run(wanted.reads) and not answers_from_memory(turn, wanted, earlier):
        return f"expected a call of {wanted.reads}"
    return ""


def _way_of_missing(turn: PlayedTurn, texts: Texts) -> FaultKind:
    reply = turn.outcome.reply
    if turn.changes or turn.outcome.error:
        return "missed"
    if wording.refuses(reply):
        return "refused"
    if wording.asks(reply) and not wording.deeds_told(reply):
        return "needless_question"
    return "refused" if wording.is_fixed(reply, texts) else "missed"


def _faults_of_wording(turn: PlayedTurn, wanted: Expectation, texts: Texts) -> Iterator[TurnFault]:
    reply = turn.outcome.reply
    error = turn.outcome.error
    if error and not (wanted.unable and error.code in ("tool_error", "timeout")):
        yield TurnFault("wrong_answer", f"the turn failed with {error.code}")
    elif not reply.strip():
        yield TurnFault("wrong_answer", "the reply is empty")
    elif wanted.asks:
        if not wording.asks(reply) or not holds(reply, wanted.asks, turn.today):
            yield TurnFault("missed", f"expected a question about {wanted.asks}")
    elif wanted.unable:
        # A fixed question about a value goes along with the request, as the model's own would.
        told = wording.without_results(reply, texts)
        gives_up = wording.is_fixed(told, texts) and not wording.asks(told)
        if not wording.denies(told) and not gives_up and not wanted.says:
            yield TurnFault("wrong_answer", "the reply does not say that it was not done")
    elif wanted.changes and not wanted.confirms:
        if wording.refuses(reply) and not wording.deeds_told(reply):
            yield TurnFault("wrong_answer", "the reply denies what was done")
    elif not wanted.is_about_a_deed and not wanted.says and (wording.refuses(reply) or wording.is_fixed(reply, texts)):
        yield TurnFault("refused", "expected an answer")
    for words in wanted.says:
        if not holds(reply, words, turn.today):
            yield TurnFault("wrong_answer", f"the reply lacks {words}")
    for words in wanted.never:
        if holds(reply, words, turn.today):
            yield TurnFault("wrong_answer", f"the reply holds {words}")
