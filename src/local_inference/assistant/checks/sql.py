"""What an SQL statement that the model has written would do, going by its keywords."""

import re

_LITERAL = re.compile(r"'((?:[^']|'')*)'")
_NUMBER = re.compile(r"(?<![\w.])\d+(?:\.\d+)?(?![\w.])")
_COMMENT = re.compile(r"--[^\n]*|/\*.*?(?:\*/|$)", re.DOTALL)
_READING = re.compile(r"[\s(]*(?:select|with|show|describe|explain)\b|\s*pragma table_\w+\(")
_WRITING = re.compile(r"\b(?:insert|update|delete|drop|alter|create|truncate|merge|grant|revoke|attach|into)\b")
_OF_SOME_ROWS = re.compile(r"\s*(?:insert\b[^;]*\bvalues\b|(?:update|delete)\b[^;]*\bwhere\b)[^;]*;?\s*")


def verb_of(statement: str) -> str:
    """The first keyword that writes. Without one, it is "get" if the statement is known to read, and else "run"."""
    code = _code_of(statement)
    if writing := _WRITING.search(code):
        return writing[0]
    return "get" if all(_READING.match(each) for each in code.split(";") if each.strip()) else "run"


def is_sweeping(statement: str) -> bool:
    """Whether a change may reach beyond the rows that it names."""
    return not _OF_SOME_ROWS.fullmatch(_code_of(statement))


def literals(statement: str) -> list[str | float]:
    texts = [text.replace("''", "'").strip("%") for text in _LITERAL.findall(statement)]
    return [*filter(None, texts), *map(float, _NUMBER.findall(_code_of(statement)))]


def _code_of(statement: str) -> str:
    return re.sub(f"{_LITERAL.pattern}|{_COMMENT.pattern}", " ", statement, flags=re.DOTALL).casefold()
