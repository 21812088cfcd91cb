"""Finds that a request for two things, as "to Ann and Bob" is, has been met for only one."""

import re

from local_inference.assistant.checks.facts import Facts
from local_inference.assistant.checks.origins import is_written
from local_inference.chat.json_values import json_text
from local_inference.schema.paths import leaves

_ADDRESS = r"[\w.+-]+@[\w.-]+\w"
_NAME = r"[A-Z][a-zà-ÿ]{2,}"
_CODE = r"[A-Z]*-?\d{2,}[A-Z]?"
_PAIRS = [re.compile(rf"(?<= )({form}) (?:and|e|&) ({form})(?![\w'’@])") for form in (_ADDRESS, _NAME, _CODE)]


def left_of_a_pair(facts: Facts) -> list[str]:
    """Each name, code or address that no call has taken, and that "and" joins to one which a change has."""
    pairs = [pair for pattern in _PAIRS for pair in pattern.findall(facts.request)]
    if not pairs or not facts.deeds(facts.own_calls):
        return []
    changes = [item for item in facts.own_calls if facts.is_change(item.call)]
    values = [leaf for item in changes for leaf in leaves(item.call.arguments)]
    # A record's first field is its id.
    records = [row for row in facts.rows if row and next(iter(row.values())) in values]
    taken = json_text([values, records, [item.result for item in changes]])
    untaken = [[name for name in pair if not is_written(name, taken)] for pair in pairs]
    return [names[0] for names in untaken if len(names) == 1]
