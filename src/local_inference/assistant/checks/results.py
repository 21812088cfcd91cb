"""What a tool's result holds: its records, and whether it tells of a failure or of nothing."""

import json
import re
from http import HTTPStatus
from typing import Any

import pydantic_core

from local_inference.assistant.checks.tool_kinds import is_about_paging
from local_inference.assistant.conversation.items import CallItem
from local_inference.schema.paths import parts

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
_FAILURE_STATES = ("error", "failed", "failure", "declined", "denied", "rejected")


def without_opaque_ids(text: str) -> str:
    return _OPAQUE_ID.sub(" ", text)


def has_failed(item: CallItem) -> bool:
    """Whether the call did not do its work. Many tools say so in an ordinary result, as `{"error": ...}` does."""
    if item.status != "done":
        return True
    result = read_json(item.result)
    if not isinstance(result, dict):
        return bool(_FAILURE_TEXT.match(item.result))
    is_denied = any(result.get(key) is False for key in ("ok", "success"))
    codes = [result.get(key) for key in ("status", "status_code", "statusCode", "code")]
    # With no message, the code may be what a tool has read of some other address.
    is_refused = any(code in _HTTP_FAILURES for code in codes) and ("message" in result or "detail" in result)
    return bool(result.get("error")) or is_denied or is_refused or str(result.get("status")).lower() in _FAILURE_STATES


def records_in(item: CallItem) -> list[dict[str, Any]]:
    """The objects in a result, or if it is plain text, the lines that begin with an id."""
    result = read_json(item.result)
    if result is None:
        result = read_cut_json(item.result)
    if result is None:
        return [{LINE_KEY: key, "text": text} for key, text in _LINE.findall(item.result)]
    return [part for _, part in parts(result) if isinstance(part, dict)]


def read_cut_json(text: str) -> Any:
    """What is left of a long list or object, before the line that says that it was cut. Else None."""
    kept = text.rpartition("\n")[0]
    try:
        value = pydantic_core.from_json(kept, allow_partial=True)
    except ValueError:
        return None
    # A line of plain text may begin as JSON does: "[12] Boiler".
    return value if any(isinstance(part, dict) and part for _, part in parts(value)) else None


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
