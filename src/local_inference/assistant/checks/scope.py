"""How far a change reaches: a range, an exception, an "or", a slip put right, or SQL with no bounds."""

import re
from itertools import pairwise

from local_inference.assistant.checks import sql
from local_inference.assistant.checks.facts import Facts
from local_inference.assistant.checks.origins import Value, has_origin, is_written
from local_inference.assistant.checks.purposes import statement_in
from local_inference.assistant.checks.results import cells_of
from local_inference.assistant.checks.review import Review
from local_inference.assistant.checks.terms import terms
from local_inference.assistant.checks.tool_kinds import parameter_kind
from local_inference.assistant.language.dates import find_moments
from local_inference.assistant.language.operands import unit_of
from local_inference.chat.messages import ToolCall

_RANGE = re.compile(r"(?i)(?<![\w.-])#?(\d{1,9})(?: (?:to|through|thru|a|all[a']|al) ?| ?[-–] ?)#?(\d{1,9})(?![\w-])")
_LONGEST_RANGE = 100
_OR = re.compile(
    r"(?i)([\w.@'’-]{1,80}),? (?:or|oppure|o) (?:(?:to|on|at|the|a|il|alle) )?([\w.@'’-]*\w)"
    r"|\bbetween \W?(\d+) and \W?(\d+)\b"
)
_RULED_OUT = re.compile(r"(?i)(?:\binstead of|\brather than|\binvece (?:di|che)|, not|, non) (?:the )?[$€£]?[\w.@-]*\w")
_FORMER = terms("old from current previous original source")
_SLIP = re.compile(
    r"(?i)[\w ]{0,30}[,.;!…-]+ ?"
    r"(?:(?:no|sorry|oops|wait|hang on|typo|actually|I meant?|make (?:it|that)|anzi|scusa)\W+)+"
)


def with_whole_range(review: Review) -> None:
    """A list of ids that has only the ends of "101 to 104", or skips some, gets them all."""
    facts = review.facts
    if facts.exception:
        return
    for first, last in ((int(found[1]), int(found[2])) for found in _RANGE.finditer(facts.request)):
        whole = list(range(first, last + 1)) if 0 < last - first < _LONGEST_RANGE else []
        for name, ids in review.call.arguments.items():
            is_a_list_of_ids = isinstance(ids, list) and parameter_kind(name) == "id"
            if is_a_list_of_ids and first in ids and last in ids and all(each in whole for each in ids):
                review.missing = [value for value in review.missing if value.path[0] != name]
                review.values = [value for value in review.values if value.path[0] != name]
                if ids != whole:
                    review.fill(name, whole)


def is_ruled_out(call: ToolCall, facts: Facts) -> bool:
    """Whether a change has a value that the request has only after "instead of" or "not"."""
    ruled_out = " ".join(_RULED_OUT.findall(facts.request))
    rest = _RULED_OUT.sub("", facts.request)
    new = [
        part for name, part in call.arguments.items() if not terms(name) & _FORMER and parameter_kind(name) != "prose"
    ]
    texts = [str(part).removesuffix(".0") for part in new if isinstance(part, str | int | float)]
    return facts.is_change(call) and any(is_written(text, ruled_out) and not is_written(text, rest) for text in texts)


def is_one_of_two(review: Review, value: Value) -> bool:
    """Whether the request leaves it open, as "Ann or Bob" and "Tuesday or Wednesday" do, and the model has picked."""
    facts = review.facts
    if value.kind == "prose" or "prose" in (other.kind for other in review.values if " or " in str(other.value)):
        return False
    for found in _OR.finditer(facts.request):
        both = [side for side in found.groups() if side]
        days = [str(day) for side in both for moment in find_moments(side, facts.now) for day in moment.days[:1]]
        is_alike = len(days) == 2 or all(side[0].isdigit() for side in both) or all(side.istitle() for side in both)
        if is_alike and any(is_written(side, str(value.value)) for side in (*both, *days)):
            return True
    return False


def is_excepted(review: Review, value: Value) -> bool:
    """Whether a change has the very thing that the request makes an exception of."""
    facts = review.facts
    excepted = terms(facts.exception) - terms(review.tool.name)
    if not excepted or not review.changes or value.kind == "prose" or _takes_the_exception(review):
        return False
    if is_written(str(value.value), facts.exception):
        return not is_written(str(value.value), facts.request.replace(facts.exception, ""))
    own = facts.records_keyed(value.name, value.value) if value.kind == "id" else []
    shared = [term for term in excepted if all(term in terms(cells_of([row])) for row in facts.rows)]
    return bool(own) and not terms(cells_of(own)).isdisjoint(excepted.difference(shared))


def unheeded_exception(review: Review) -> str:
    """The request's exception, unless the call has a place for it or names records that were read, one by one."""
    facts = review.facts
    names_records = any(facts.records_keyed(value.name, value.value) for value in review.keys)
    return "" if names_records or _takes_the_exception(review) else facts.exception


def _takes_the_exception(review: Review) -> bool:
    """Whether its words are in a text, or in a parameter such as `exclude`."""
    excepted = terms(review.facts.exception)
    places = [
        value
        for value in review.values
        if value.kind == "prose" or terms(value.name) & terms("except exclude skip keep")
    ]
    return any(excepted & terms(str(value.value)) for value in places)


def note_a_slip(review: Review) -> None:
    """Note the second number of "10, no wait, 16", if a change has the first."""
    facts = review.facts
    for slip, meant in pairwise(facts.said_numbers if review.changes else ()):
        is_alike = unit_of(meant.values[0]) in (None, unit_of(slip.values[0]))
        if is_alike and slip.values != meant.values and _SLIP.fullmatch(facts.request, slip.end, meant.start):
            holders = [
                value.name for value in review.values if str(value.value).removesuffix(".0") in map(str, slip.values)
            ]
            if holders:
                review.unused = facts.request[meant.start : meant.end]
                review.unset = holders


def is_a_loose_statement(review: Review) -> bool:
    """Whether SQL may change every row, or has a value from nowhere. No other check looks inside it."""
    statement = statement_in(review.tool, review.call.arguments)
    values = [Value(("name",), literal) for literal in sql.literals(statement)]
    has_origins = all(has_origin(value, review.tool, review.facts, has_spare_words=False) for value in values)
    return bool(statement) and (sql.is_sweeping(statement) or not has_origins)
