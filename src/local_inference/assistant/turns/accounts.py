"""What really happened for a message, in the assistant's own words, for when the model's cannot be used."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from local_inference.assistant.checks.facts import Facts
from local_inference.assistant.checks.moods import is_question
from local_inference.assistant.checks.results import caveat_in, has_failed, read_cut_json, read_json
from local_inference.assistant.checks.terms import terms
from local_inference.assistant.conversation.items import CallItem, describe
from local_inference.assistant.conversation.shortening import joined, shorten
from local_inference.assistant.conversation.texts import Texts
from local_inference.assistant.turns.wording import spell, visible
from local_inference.chat.json_values import json_text
from local_inference.chat.tools import Tool
from local_inference.schema.paths import leaves

_SHOWN_RESULT = 600
_SHOWN_TOOLS = 16
_OPEN_QUESTION = "got get still anything anyone coming left else chi cosa quali abbiamo ho"
_QUESTION = re.compile(r"(?:^|(?<=[.!?\n]))[^.!?\n]*\?")


def account_of(calls: list[CallItem], texts: Texts) -> str:
    return joined(*dict.fromkeys(_tell(item, texts) for item in calls)) or texts.cannot


def results_of(calls: list[CallItem], texts: Texts) -> str:
    return joined(*dict.fromkeys(f"{_result(item, texts)}." for item in calls))


def abilities_if_untold(tools: Sequence[Tool], answer: str, texts: Texts) -> str:
    """A line for each of the first tools, unless the `answer` speaks of some."""
    if len(terms(answer) & terms(" ".join(tool.name for tool in tools))) > 1:
        return ""
    lines = [tool.description.partition(". ")[0].partition("\n")[0] or tool.name for tool in tools[:_SHOWN_TOOLS]]
    return "\n- ".join([texts.abilities, *map(visible, lines)])


def is_untold(item: CallItem, answer: str, facts: Facts) -> bool:
    """Whether the call gave a list, or a record that was asked about, and the answer states nothing of it."""
    news = facts.news_in(item)
    if not news:
        return False
    stated = _QUESTION.sub("", answer) if is_question(facts.request) else answer
    return not terms(stated) & news or _tells_only_one(item, stated, facts) or _lacks_asked_field(item, stated, facts)


def _lacks_asked_field(item: CallItem, answer: str, facts: Facts) -> bool:
    """Whether a question names fields of the one record that was read, and the answer has the value of none."""
    rows = _rows_of(read_json(item.result))
    if len(rows) != 1 or not isinstance(rows[0], dict) or not is_question(facts.request):
        return False
    asked = [cell for field, cell in rows[0].items() if terms(field) and terms(field) <= facts.request_terms]
    # A zero, a date and a yes are told in other words.
    values = [terms(str(cell)) for cell in asked if cell and not isinstance(cell, bool | list | dict)]
    values = [value for value in values if value - facts.request_terms]
    return bool(values) and not any(value & terms(answer) for value in values)


def _tells_only_one(item: CallItem, answer: str, facts: Facts) -> bool:
    """Whether a question asks for all of a list, and the answer has one of its records, as if there were no more."""
    rows = _rows_of(read_json(item.result))
    tool = facts.toolset.by_name.get(item.call.name)
    if tool is None or len(rows) < 2 or not is_question(facts.request):
        return False
    asked = f"{tool.name} {tool.description} {json_text(item.call.arguments)} {facts.date_words} {_OPEN_QUESTION}"
    if facts.request_terms - terms(asked):
        return False
    cells = [terms(json_text(list(leaves(row)))) for row in rows]
    spread = Counter(term for own in cells for term in own)
    said = {term for term in terms(answer) if spread[term] == 1 and not term.isdigit()}
    return len([own for own in cells if own & said]) == 1


def _tell(item: CallItem, texts: Texts) -> str:
    template = texts.call_failed if has_failed(item) else texts.call_ran
    return template.format(call=spell(item.call), result=_result(item, texts))


def _result(item: CallItem, texts: Texts) -> str:
    value = read_json(item.result)
    result = item.result
    if isinstance(value, dict) and (caveat_in(item) or has_failed(item)):
        result = describe(item.result)
    elif value is not None:
        result = _in_words(value) or texts.result_empty
    elif (part := read_cut_json(item.result)) is not None:
        result = f"{_in_words(part)}\n{item.result.splitlines()[-1]}"
    return visible(shorten(result, _SHOWN_RESULT, texts)).rstrip(".")


def _in_words(result: Any) -> str:
    return "; ".join(describe(json_text(row)) for row in _rows_of(result))


def _rows_of(result: Any) -> list[Any]:
    """The items of a list, also of one that an object holds, as in `{"total": 2, "orders": [...]}`."""
    if not isinstance(result, dict):
        return result if isinstance(result, list) else [result]
    lists = [key for key, part in result.items() if isinstance(part, list) and part and isinstance(part[0], dict)]
    if len(lists) != 1:
        return [result]
    rest = {key: part for key, part in result.items() if key != lists[0]}
    return [*result[lists[0]], rest] if rest else result[lists[0]]
