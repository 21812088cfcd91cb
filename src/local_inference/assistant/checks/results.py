"""What a tool's result holds: its records, and whether it tells of a failure or of nothing."""

import csv
import json
import re
from http import HTTPStatus
from typing import Any

import pydantic_core

from local_inference.assistant.checks.terms import stem, terms
from local_inference.assistant.checks.tool_kinds import is_about_paging, is_all_or_nothing, parameter_kind, verb_in
from local_inference.assistant.conversation.items import CallItem
from local_inference.assistant.language.plain_words import words
from local_inference.chat.json_values import json_text
from local_inference.chat.values.numerals import NUMERAL
from local_inference.schema.paths import leaves, parts

LINE_KEY = "id"
# The digits in a UUID or a hash would otherwise account for almost any number.
_OPAQUE_ID = re.compile(r"(?i)\b(?:[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|(?=\d{0,64}[a-f])[\da-f]{16,})\b")
_LINE = re.compile(r"(?m)^(?:[-*•] )?#?([A-Z]{1,8}-?\d[\w-]*|\d{2,}(?=[:.)]? ))[:.,)]? +(\S.*)$")
_HTTP_FAILURES = [status for status in HTTPStatus if status >= HTTPStatus.BAD_REQUEST]
_FAILURE_TEXT = re.compile(
    r"\s*(?:(?i:error|errore|failed|sorry|unable|cannot|can't|could not|couldn't|(?:permission|access) denied)\b"
    r"|\w+(?:Error|Exception):|Traceback \(|E[A-Z]{3,}: [a-z]"
    rf"|(?:HTTP )?(?:{'|'.join(f'{status.value}:? {re.escape(status.phrase)}' for status in _HTTP_FAILURES)})\b)"
)
_NOT_THERE = re.compile(
    r"(?i)(?:no such |(?:invalid|unknown) \w+(?: id)?(?:: | ['\"])).{0,200}"
    r"|[^,;\n]{0,200}\b(?:not found|does not exist)\.?"
)
_ID = re.compile(r"[A-Za-z]{0,8}[-_]?\d{1,12}")
# Names have no space after a comma between them, which tells them from a sentence.
_HEADER = re.compile(r" *\w[\w ]{0,40}(?P<mark>\||\t|,(?! ))[^\n:]{1,400}")
_LEFT_OUT = re.compile(r"(?:failed|failures|errors|skipped|rejected|not found|missing|unavailable|out of stock)\b")
_UNFINISHED = re.compile(r"(?i)pending|queued|awaiting|waiting|waitlisted|partial")
_CONFIRMATION = re.compile(
    r"\b(?:ok|okay|done|success\w*|now|set|sent|paid|put|fatto|\w{2,}[^e]ed|\w{3,}(?:at|it|ut)[oaie])\b"
)
_OBJECTION = re.compile(r"\b(?:no|nope|not|t|nothing|too|only|already|full|taken|must|max|maximum|non|gia|solo)\b")
_LONGEST_REFUSAL = 200
_FIELDS_OF_A_RECEIPT = 4
_LONGEST_STATE = 20
_FAILURE_STATES = ("error", "failed", "failure", "declined", "denied", "rejected")


def without_opaque_ids(text: str) -> str:
    return _OPAQUE_ID.sub(" ", text)


def numerals_in(text: str) -> list[str]:
    return NUMERAL.findall(without_opaque_ids(text))


def cells_of(rows: list[dict[str, Any]]) -> str:
    """The values of the records as one text, without the names of their fields."""
    return json_text([list(row.values()) for row in rows])


def has_failed(item: CallItem) -> bool:
    """Whether the call did not do its work. Many tools say so in an ordinary result, as `{"error": ...}` does."""
    if item.status != "done":
        return True
    result = read_json(item.result)
    if _says_undone(item, result):
        return True
    if not isinstance(result, dict):
        return bool(_FAILURE_TEXT.match(item.result) or _NOT_THERE.fullmatch(item.result))
    is_denied = any(result.get(key) is False for key in ("ok", "success"))
    codes = [result.get(key) for key in ("status", "status_code", "statusCode", "code")]
    # With no message, the code may be what a tool has read of some other address.
    is_refused = any(code in _HTTP_FAILURES for code in codes) and ("message" in result or "detail" in result)
    lists = {name: part for name, part in result.items() if isinstance(part, list)}
    has_only_failures = (
        len(lists) > 1 and any(lists.values()) and all(_is_of_failures(name) for name in lists if lists[name])
    )
    return (
        bool(result.get("error"))
        or has_only_failures
        or is_denied
        or is_refused
        or str(result.get("status")).lower() in _FAILURE_STATES
    )


def caveat_in(item: CallItem) -> str:
    """What a result says against the deed being whole and over: the parts that failed, or that it is still to come."""
    result = read_json(item.result)
    fields = result.items() if isinstance(result, dict) else [("status", item.result[:_LONGEST_STATE])]
    given = json_text(item.call.arguments)
    # The state of a record that was only edited is no news of the edit.
    is_a_whole_record = len(fields) > _FIELDS_OF_A_RECEIPT and "id" in map(parameter_kind, item.call.arguments)
    for name, part in fields:
        if _is_of_failures(name) and part:
            return json_text(part)
        if (
            name in ("status", "state")
            and not is_a_whole_record
            and (state := _UNFINISHED.match(str(part)))
            and state[0] not in given
        ):
            return state[0]
    return ""


def is_qualified(deed: CallItem) -> bool:
    """Whether a plain "done" would say more than its result does."""
    return bool(caveat_in(deed)) or is_unclear(deed)


def is_unclear(item: CallItem) -> bool:
    """Whether a deed has given a short text that does not say that it was done. Tools refuse in words of their own."""
    text = item.result
    if read_json(text) is not None or len(text) > _LONGEST_REFUSAL or has_failed(item) or item.images:
        return False
    plain = " ".join(words(text))
    if _OBJECTION.search(plain) and not _CONFIRMATION.match(plain):
        return True
    given = terms(json_text(list(leaves(item.call.arguments))))
    return not _CONFIRMATION.search(plain) and not terms(text) & (given | terms(item.call.name)) and " " in text.strip()


def _is_of_failures(field: str) -> bool:
    return bool(_LEFT_OUT.match(" ".join(words(field))))


def _says_undone(item: CallItem, result: Any) -> bool:
    """Whether `cancel_order` has given False, or `delete_note` `{"deleted": 0}`. A switch may give its new state."""
    verb = verb_in(item.call.name)
    is_a_question = not {"exists", "available", "valid"}.isdisjoint(words(item.call.name))
    if not is_all_or_nothing(verb) or is_a_question or any(leaf is False for leaf in leaves(item.call.arguments)):
        return False
    if not isinstance(result, dict):
        return result is False
    counts = [part for name, part in result.items() if _is_a_count_of(verb, name)]
    return bool(counts) and all(count in (0, False) for count in counts)


def _is_a_count_of(verb: str, field: str) -> bool:
    """As "deleted" and "rows_affected" are of deleting, and "deleted_at" is not."""
    told = [word for word in words(field) if word not in ("count", "rows", "num")]
    return len(told) == 1 and told[0].endswith("ed") and stem(told[0]) in (stem(verb), stem("affected"))


def records_in(item: CallItem) -> list[dict[str, Any]]:
    """The objects and rows in a result. In plain text, they are the rows of a table or the lines that have an id."""
    result = read_json(item.result)
    if result is None:
        result = read_cut_json(item.result)
    if result is None:
        return _table_in(item.result) or [{LINE_KEY: key, "text": text} for key, text in _LINE.findall(item.result)]
    if _is_keyed_by_id(result):
        records = {key: part if isinstance(part, dict) else {"text": part} for key, part in result.items()}
        result = [{LINE_KEY: key} | record for key, record in records.items()]
    elif isinstance(result, list) and all(map(_is_a_row, result)):
        return [{LINE_KEY: key} | {str(place): cell for place, cell in enumerate(rest, 1)} for key, *rest in result]
    return [part for _, part in parts(result) if isinstance(part, dict)]


def _is_keyed_by_id(result: Any) -> bool:
    """As `{"n1": "Groceries"}` is, and `{"line1": "High Street", "town": "Hull"}` and one by dates are not."""
    return isinstance(result, dict) and bool(result) and all(map(_ID.fullmatch, result))


def _is_a_row(part: Any) -> bool:
    """As a database gives it, with its id first."""
    is_flat = isinstance(part, list) and not any(isinstance(cell, list | dict) for cell in part)
    return is_flat and len(part) > 1 and any(isinstance(cell, str) for cell in part[1:])


def _table_in(text: str) -> list[dict[str, Any]]:
    """The rows of a Markdown or CSV table, by the names in its first line."""
    lines = [line.strip().strip("|") for line in text.splitlines() if line.strip(" |:-")]
    header = _HEADER.fullmatch(lines[0]) if lines else None
    if header is None:
        return []
    try:
        names, *rows = ([cell.strip() for cell in row] for row in csv.reader(lines, delimiter=header["mark"]))
    except csv.Error:
        return []
    return [dict(zip(names, row, strict=True)) for row in rows if len(row) == len(names)]


def read_cut_json(text: str) -> Any:
    """What is left of a long list or object, before the line that says that it was cut. Else None."""
    kept = text.rpartition("\n")[0]
    try:
        value = pydantic_core.from_json(kept, allow_partial=True)
    except ValueError:
        return None
    # A line of plain text may begin as JSON does: "[12] Boiler".
    return value if any(_is_a_row(part) or (isinstance(part, dict) and part) for _, part in parts(value)) else None


def has_found_nothing(item: CallItem) -> bool:
    return has_failed(item) or is_empty(item.result)


def is_empty(result: str) -> bool:
    """Whether it is a list of nothing, also one in a wrapper such as `{"data": [], "total": 0}`."""
    value = read_json(result)
    if not isinstance(value, dict):
        return bool(value == [])
    filled = [name for name, part in value.items() if part and part is not True]
    return [] in value.values() and all(map(is_about_paging, filled))


def read_json(text: str) -> Any:
    """The value of a result, or None if it is plain text or was cut."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None
