"""Whether a message wants a change made now. Small models make the call wherever they find its words."""

import math
import re
from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

from local_inference.assistant.checks.consent import is_agreement
from local_inference.assistant.checks.facts import DATED, Facts
from local_inference.assistant.checks.moods import corrects, is_order
from local_inference.assistant.checks.origins import is_written
from local_inference.assistant.checks.outline import Outline
from local_inference.assistant.checks.request import RequestFacts
from local_inference.assistant.checks.shipped import shipped
from local_inference.assistant.checks.terms import terms
from local_inference.assistant.checks.tool_kinds import own_terms, parameter_kind
from local_inference.assistant.language.arithmetic import follows_from
from local_inference.assistant.language.plain_words import words
from local_inference.chat.json_values import json_text
from local_inference.chat.messages import ToolCall
from local_inference.chat.tools import Tool
from local_inference.schema.paths import leaves

_READ_CHARACTERS = 1000
_START_OF_A_TEXT = re.compile(r': | ["“«]')
_FOR_A_TEXT = terms("text email message reply translate rephrase proofread note remind traduci scrivi annota")
_TAKEN_BACK = re.compile(r"(?i)\w[,.;!…]+ (?:(?:actually|no|oh|wait|anzi)\W+)*(never ?mind|forget it|lascia stare)\W*$")
_YOU_DID = re.compile(
    r"(?i)(?:\w+(?: \w+)?, )?you(?:['’]ve| have)? (?:just|already) (?!miss|skip)\w+[^e]ed\b[^,.;]*\W*$"
)
_CONDITION = re.compile(
    r"\b(?:only |solo )?(?<!even )(?<!see )(?<!anche )(?<!chiede )(?<!asked )"
    r"(?:if|unless|provided|assuming|as long as|se|purche) (?!(?:you|u|i could|possible|so|not|that ?s"
    r"|it ?s (?:ok|not?|possible)|ti|puoi|(?:ci )?riesci|non ti|possibile)\b)"
)
_EVENT = re.compile(
    r"\b(?<!for )(?<!ho )(?<!ha )(?<! e )(?<!mo )(?<!no )"
    r"(?:when(?:ever)?|once|as soon as|quando|(?:non )?appena) (?!(?:you|u|puoi|hai|riesci)\b)"
    r"(?!.*(?:ed|\bwas|\bwere|\bhad|\bdid)\b)\w"
)
_ANOTHER_TIME = re.compile(
    r"\b(?:every|each|ogni) (?:<\w+>|day|week|month|year|morning|evening|night|hour|giorno|settimana|mese|sera)$"
    r"|\b(?:daily|weekly|monthly|nightly|hourly|from now on)$|(?:>| on| off| in| at) <(?:future|time)>$"
)
_MOST_LOG_ODDS = 100
_ODDS_WITHOUT_A_CUE = 5.0
_ODDS_IF_PLAIN = 3.0
_DOUBTFUL_BELOW = 0.35
_SURELY = 0.85


class Standing(NamedTuple):
    """The chances that the change is wanted `now`, is `unmeant`, or is for `later`, on a condition or repeated."""

    now: float = 1.0
    later: float = 0.0
    unmeant: float = 0.0

    @property
    def is_doubtful(self) -> bool:
        return self.now < _DOUBTFUL_BELOW

    @property
    def is_for_later(self) -> bool:
        return self.is_doubtful and self.later > self.unmeant

    @property
    def is_unmeant(self) -> bool:
        return self.unmeant > _SURELY


def standing_of(call: ToolCall, others: Sequence[ToolCall], facts: Facts) -> Standing:
    """That of a `call`, beside the `others` of its reply."""
    if not facts.is_change(call) or is_agreement(facts.request):
        return Standing()
    tool = facts.tool_of(call)
    is_a_reproach = _YOU_DID.match(facts.request) and not (is_order(facts.request) or corrects(facts.request))
    if is_a_reproach or _is_only_quoted(tool, facts) or _is_taken_back(call, facts):
        return Standing(0, 0, 1)
    is_an_answer = facts.awaits_a_value and facts.has_just_called(tool)
    text = f"{facts.previous_request}, {facts.request}" if is_an_answer else facts.request
    said = RequestFacts(text[:_READ_CHARACTERS], facts.now)
    standing = weigh(Outline(said, tool, _taken_up(call, others, facts)), shipped("standing_weights.json"))
    # Who gives a value that was asked for means the call, however the first message was put.
    return Standing(1 - standing.later, standing.later) if is_an_answer else standing


def _taken_up(call: ToolCall, others: Sequence[ToolCall], facts: Facts) -> list[object]:
    """The arguments for the request, the numbers that an amount was worked out from, and the days of the records."""
    calls = [call, *others, *(item.call for item in facts.own_calls)]
    amounts = [Decimal(str(leaf)) for leaf in leaves(call.arguments) if type(leaf) in (int, float)]
    is_worked_out = any(each not in facts.numbers and follows_from(each, facts.numbers, []) for each in amounts)
    operands = [f"{number:f}" for number in facts.numbers if is_worked_out]
    # "Cancel the visit on Friday" has that day for its record, and puts nothing off.
    return [[each.arguments for each in calls], operands, DATED.findall(json_text(facts.records_of([call])))]


def _is_only_quoted(tool: Tool, facts: Facts) -> bool:
    """Whether its words are in a text that is to be sent or translated, as in "text Mum: turn off the light"."""
    order, *quoted = _START_OF_A_TEXT.split(facts.request[:_READ_CHARACTERS], maxsplit=1)
    is_for_a_text = terms(" ".join(words(order)[:1])) & _FOR_A_TEXT
    takes_a_text = "prose" in map(parameter_kind, tool.parameters.get("properties", {}))
    return bool(quoted and is_for_a_text) and own_terms(tool).isdisjoint(terms(order)) and not takes_a_text


def _is_taken_back(call: ToolCall, facts: Facts) -> bool:
    found = _TAKEN_BACK.search(facts.request[-_READ_CHARACTERS:])
    return found is not None and not is_written(found[1], json_text(call.arguments))


def weigh(outline: Outline, weights: dict[str, list[float]]) -> Standing:
    """The `weights` say how much each trait speaks for `later` and for `unmeant`."""
    found = [weights[trait] for trait in outline.traits(weights) if trait in weights]
    later, unmeant = (math.exp(min(sum(column), _MOST_LOG_ODDS)) for column in zip(*found, strict=True))
    now = 1.0 if outline.has_a_cue else _ODDS_WITHOUT_A_CUE
    # The weights err on one message in five, which a plain "if" or "tomorrow" must not be left to.
    if _is_plainly_put_off(outline):
        later = max(later, now * _ODDS_IF_PLAIN)
    return Standing(*(share / (now + later + unmeant) for share in (now, later, unmeant)))


def _is_plainly_put_off(outline: Outline) -> bool:
    before, own, after = outline.clauses()
    signs = [_CONDITION, _EVENT] if outline.is_timeless else [_CONDITION]
    has_a_sign = any(sign.search(own) or sign.match(before) or sign.match(after) for sign in signs)
    return has_a_sign or (outline.is_timeless and bool(_ANOTHER_TIME.search(own)))
