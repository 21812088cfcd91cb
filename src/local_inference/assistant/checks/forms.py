"""Puts a date or a time in the form that a parameter's description asks for, which no grammar holds it to."""

import re
from datetime import date, datetime

from local_inference.assistant.checks.facts import Facts
from local_inference.assistant.checks.origins import Value
from local_inference.assistant.checks.review import Review
from local_inference.assistant.language.dates import Moment
from local_inference.chat.json_values import json_text

_FORM = re.compile(r"(?i)\b(?:yyyy[/.-]?mm[/.-]?dd|(?:dd[/.-]?mm|mm[/.-]?dd)[/.-]?(?:yy){1,2}|hh:mm(?!:))\b")
_WIDER_FORM = re.compile(r"(?i)\b[ap]\.?m\b|12.hour|dd.?hh|yy.?hh|\bor\b")
_FIELDS = {"yyyy": "%Y", "yy": "%y", "dd": "%d", "hh:mm": "%H:%M", "mm": "%m"}


def use_declared_forms(review: Review) -> None:
    """The model copies the user's "3pm", or the ISO date that it reads beside their words."""
    for name, text in review.sound_call.arguments.items():
        form = _form_of(review, name)
        value = Value((name,), text)
        meant = form and _in_form(value, form, review.facts)
        if meant and meant != text:
            review.mend(value, meant)


def declared_day(review: Review, value: Value) -> Moment | None:
    """The one reading that the tool will give a date such as 03/04/2031."""
    form = _form_of(review, value.name)
    day = _read_as(form, str(value.value)) if "%d" in form else None
    return Moment(0, len(str(value.value)), (day,)) if day else None


def _form_of(review: Review, parameter: str) -> str:
    """As `strftime` takes it, if the description allows just one, which is a date's or a time's."""
    schema = review.schema_of(parameter)
    description = str(schema.get("description", ""))
    forms = _FORM.findall(description)
    if len(forms) != 1 or _WIDER_FORM.search(description) or '"format"' in json_text(schema):
        return ""
    return re.sub("|".join(_FIELDS), lambda field: _FIELDS[field[0]], forms[0].casefold())


def _in_form(value: Value, form: str, facts: Facts) -> str:
    """Nothing, if the value has several readings, or more than the form can take."""
    moment = value.moment(facts.now)
    if moment is None or moment.is_range:
        return ""
    if "%H" in form:
        return moment.times[0].strftime(form) if len(moment.times) == 1 and not moment.days else ""
    if moment.times or not moment.days:
        return ""
    if value.value == moment.days[0].isoformat():
        # In English, 03/04/2031 has two readings, and the form is the only sign of which is usual in this app.
        moments = facts.moments if facts.is_english else []
        typed = [facts.request[said.start : said.end] for said in moments if moment.days[0] in said.days]
        day = next(filter(None, (_read_as(form, text) for text in typed)), moment.days[0])
        return day.strftime(form)
    # Words such as "Monday" and "3 March" are only as clear as the request makes them.
    is_clear = len(facts.moments) == 1 and facts.moments[0].days == moment.days[:1]
    return moment.days[0].strftime(form) if is_clear and any(map(str.isalpha, value.value)) else ""


def _read_as(form: str, text: str) -> date | None:
    try:
        return datetime.strptime(text.removeprefix("on "), form).date()
    except ValueError:
        return None
