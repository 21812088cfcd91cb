"""The numbers of a request that a call has left out, or has not converted to its parameter's unit."""

import re
from decimal import Decimal

from local_inference.assistant.checks.origins import Value
from local_inference.assistant.checks.parameters import takes_a_number
from local_inference.assistant.checks.review import Review
from local_inference.assistant.checks.terms import terms
from local_inference.assistant.checks.tool_kinds import alters, is_in_cents, records_the_past, subject_of, verb_of
from local_inference.assistant.language.numbers import SaidNumber, follows_from
from local_inference.assistant.language.operands import FACTOR, LABEL, UNITS, Operand, unit_of
from local_inference.chat.values.numerals import read_amount

_BEFORE_A_STEP = re.compile(r"(?i)\b(?:by|(?:aument|alz|abbass|riduc|diminui)\w* (?:\w+ ){0,4}di) [$€£]?$")
_AFTER_A_STEP = re.compile(r"(?i) (?:\w+ )?(?:more|extra|less|fewer|longer|higher|lower|in più|in meno)\b")
_PENCE = re.compile(r"(?i)\d ?[pc¢](?!\w)")
_ADDED_TO = re.compile(r"(?i)\badd (\d+) (?:\w+ )?to ([^,.;]+)")
_SIGNED = re.compile(r"(?i)\bnegative\b|\bdelta\b")
_LESS = re.compile(
    r"(?i)\b(?:take\b.{0,60}\b(?:off|out|away)|remove|reduce|decrease|lower|subtract|deduct|togli|riduci)\b"
)
_GONE = re.compile(r"(?i)\b(?:used|sold|spent|lost|broken?|damaged|threw|usat[oaie]|vendut[oaie]|rott[oaie])\b")
_MORE = re.compile(r"(?i)\b(?:add|back|more|plus|up|increase|found|aggiungi)\b")
_STEPS = terms("by delta change step increase decrease extra more offset adjust adjustment")
_ARTICLE = re.compile(r"(?i)\b(?:an?|un[oa]?) (\w+(?: \w+)?)")


def is_a_step(review: Review, value: Value) -> bool:
    """Whether a tool that sets a level has the step to it, or the old one: 2 for "raise it by 2"."""
    declared = f"{review.tool.name} {value.name} {review.schema_of(value.name).get('description', '')}"
    if terms(declared) & _STEPS - terms("change") or value.number is None:
        return False
    if not alters(review.tool):
        return records_the_past(review.tool) and _is_added_to_itself(value, review.facts.request)
    matching = [said for said in review.facts.said_numbers if abs(value.number) in said.values]
    if matching:
        return all(_is_relative(said, review.facts.request) for said in matching)
    steps = [said for said in review.facts.said_numbers if _is_relative(said, review.facts.request)]
    if len(review.facts.said_numbers) == len(steps) == 1 and not _is_known_besides(review, steps[0]):
        return value.is_a_level
    return bool(steps) and _is_unchanged(review, value)


def _is_known_besides(review: Review, step: SaidNumber) -> bool:
    """Whether the conversation has some number that the `step` could start from."""
    return any(number not in step.values for number in review.facts.known_numbers)


def add_the_said_sign(review: Review) -> None:
    """A step that may go either way is negative for "take 3 off"."""
    for value in review.values:
        if _is_a_gain(review, value) and _LESS.search(review.facts.whole_request):
            review.mend(value, -value.value)


def may_be_a_loss(review: Review, value: Value) -> bool:
    """Whether a step is positive, and the request says that things were used or sold, which may mean either."""
    return _is_a_gain(review, value) and bool(_GONE.search(review.facts.whole_request))


def _is_a_gain(review: Review, value: Value) -> bool:
    """Whether it is a positive step of a tool that takes negative ones too, and the request has no word for more."""
    schema = review.schema_of(value.name)
    declared = f"{review.tool.description} {schema.get('description', '')}"
    is_signed = _SIGNED.search(f"{declared} {value.name}") or (
        verb_of(review.tool) == "adjust" and terms(value.name) & _STEPS
    )
    is_positive = type(value.value) in (int, float) and value.value > 0 and value.kind == "other"
    is_kept = review.call.arguments.get(value.name) == value.value and value not in review.missing
    is_alone = len([other for other in review.values if other.number is not None]) == 1 and not review.others
    is_said = value.number in review.facts.numbers and not _MORE.search(review.facts.whole_request)
    return bool(is_signed) and is_positive and is_kept and is_alone and is_said and review.changes


def adds_up(review: Review) -> bool:
    """Whether the call moves a level by an amount, as `adjust_stock` does, so that a second one cannot correct it."""
    tool = review.tool
    names = terms(" ".join(value.name for value in review.values if value.number is not None))
    is_a_step = names and (names | terms(tool.name)) & _STEPS - terms("change")
    return bool(is_a_step or (names & terms("amount") and not alters(tool)))


def _is_unchanged(review: Review, value: Value) -> bool:
    """Whether the newest record that the call names has this value already."""
    texts = [str(other.value).casefold() for other in review.values if isinstance(other.value, str)]
    rows = [row for row in review.facts.rows if any(str(cell).casefold() in texts for cell in row.values())]
    return bool(rows) and value.value in rows[-1].values()


def _is_added_to_itself(value: Value, request: str) -> bool:
    """Whether a score is to be 5, where the request says "add 5 to her score"."""
    added = _ADDED_TO.search(request)
    return bool(added and read_amount(added[1]) == value.number and terms(value.name) & terms(added[2]))


def _is_relative(said: SaidNumber, request: str) -> bool:
    return bool(_BEFORE_A_STEP.search(request[: said.start]) or _AFTER_A_STEP.match(request, said.end))


def add_single_count(review: Review) -> None:
    """A count that is missing is 1 if the request asks for "a" thing of the tool's, as in "buy a ticket"."""
    things = terms(" ".join(_ARTICLE.findall(review.facts.request)))
    counts = [value for value in review.missing if value.is_a_count and len(value.path) == 1]
    if len(counts) == 1 and things & subject_of(review.tool) and not review.facts.numbers:
        review.fill(counts[0].name, 1)


def add_bare_answer(review: Review) -> None:
    """A message that is only a number gives the one number that was asked for, however the model copies it."""
    facts = review.facts
    number = read_amount(facts.request)
    names = [value.name for value in review.missing if takes_a_number(review.schema_of(value.name))]
    if number is None or len(names) != 1 or not facts.awaits_a_value or not facts.has_just_called(review.tool):
        return
    is_taken = any(value.number == number for value in review.values if value not in review.missing)
    if not is_taken:
        review.fill_number(names[0], number)


def convert_to_cents(review: Review) -> None:
    """A parameter such as `amount_cents` gets 4000 for "40 dollars"."""
    for value in review.values:
        is_in_dollars = any(unit_of(said) == UNITS["money"] for said in _copied_as_cents(review, value))
        if is_in_dollars and value.number is not None and (cents := value.number * 100) == int(cents):
            review.mend(value, int(cents))


def may_not_be_cents(review: Review, value: Value) -> bool:
    """Whether a parameter in cents has a bare number of the user's, who may mean either."""
    return any(unit_of(said) is None for said in _copied_as_cents(review, value))


def _copied_as_cents(review: Review, value: Value) -> list[Decimal]:
    """The numbers of the request that a parameter in cents has as they are, unless the request speaks of cents."""
    request = review.facts.request
    if not is_in_cents(value.name) or is_in_cents(request) or _PENCE.search(request):
        return []
    if value in (*review.missing, *review.dropped):
        return []
    return [said.values[0] for said in review.facts.said_numbers if said.values[0] == value.number]


def note_unused_number(review: Review) -> None:
    facts = review.facts
    if not review.changes or any(not isinstance(value.value, str) for value in review.mended):
        return
    for name in review.parameters:
        schema = review.schema_of(name)
        is_unset = review.call.arguments.get(name) in (None, 1, schema.get("default"))
        # A script tells no chances, and has no line for a second try.
        is_miswritten = any(value.path == (name,) and value.chance is not None for value in review.missing)
        if takes_a_number(schema) and (is_unset or is_miswritten or _shares_its_number(review, name)):
            review.unset.append(name)
    # A sum or a product has used the numbers that it is not itself.
    amounts = [number for value in review.values if (number := value.number) is not None and number != 1]
    if any(
        follows_from(amount, facts.numbers, facts.known_numbers) for amount in amounts if amount not in facts.numbers
    ):
        return
    for said in facts.said_numbers if review.unset else ():
        amount = said.values[0]
        is_label = isinstance(amount, Operand) and amount.kind in (LABEL, FACTOR)
        if amount > 1 and not is_label and not review.has_taken(said) and not _is_relative(said, facts.request):
            review.unused = facts.request[said.start : said.end]


def _shares_its_number(review: Review, name: str) -> bool:
    """Whether another parameter has the same number, which the request gives only once."""
    number = review.call.arguments.get(name)
    holders = [value for value in review.values if value.number is not None and value.value == number]
    return len(holders) > 1 and sum(number in said.values for said in review.facts.said_numbers) == 1
