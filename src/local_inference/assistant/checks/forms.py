"""Puts a date or a time in the form that a parameter's description asks for, which no grammar holds it to."""

import re
from datetime import date, datetime

from local_inference.assistant.checks.origins import Value
from local_inference.assistant.checks.review import Review
from local_inference.assistant.language.dates import Moment

_FORM = re.compile(r"(?i)\b(?:yyyy[/.-]?mm[/.-]?dd|(?:dd[/.-]?mm|mm[/.-]?dd)[/.-]?(?:yy){1,2}|hh:mm(?!:))\b")
_WIDER_FORM = re.compile(r"(?i)\b[ap]\.?m\b|12.hour|dd.?hh|yy.?hh|\bor\b")
_FIELDS = {"yyyy": "%Y", "yy": "%y", "dd": "%d", "hh:mm": "%H:%M", "mm": "%m"}


def use_declared_forms(review: Review) -> None:
    """The model copies the user's "3pm", or the ISO date that it reads beside their words."""
    for name, text in review.sound_call.arguments.items():
        form = _form_of(review, name)
        value = Value((name,), text)
        meant = form and _in_form(value, form, review.facts.now)
        if meant and meant != text:
            review.mend(value, meant)


def declared_day(review: Review, value: Value) -> Moment | None:
    """The one reading that the tool will give a date such as 03/04/2031."""
    form = _form_of(review, value.name)
    if "%d" not in form or not isinstance(value.value, str):
        return None
    try:
        return Moment(0, len(value.value), (datetime.strptime(value.value, form).date(),))
    except ValueError:
        return None


def _form_of(review: Review, parameter: str) -> str:
    """As `strftime` takes it, if the description allows just one, which is a date's or a time's."""
    description = str(review.schema_of(parameter).get("description", ""))
    forms = _FORM.findall(description)
    if len(forms) != 1 or _WIDER_FORM.search(description):
        return ""
    return re.sub("|".join(_FIELDS), lambda field: _FIELDS[field[0]], forms[0].casefold())


def _in_form(value: Value, form: str, now: datetime) -> str:
    """Nothing, if the value has several readings, or more than the form can take."""
    moment = value.moment(now)
    if moment is None or moment.is_range:
        return ""
    if "%H" in form:
        return moment.times[0].strftime(form) if len(moment.times) == 1 and not moment.days else ""
    # Other digits may be in the form already, and 02/01 has two readings.
    is_plain = any(map(str.isalpha, value.value)) or value.value in map(date.isoformat, moment.days)
    return moment.days[0].strftime(form) if is_plain and moment.days and not moment.times else ""
