"""The deeds that a sentence tells of or promises, in English or Italian, and whether a call bears them out."""

import re
from collections.abc import Iterator

from local_inference.assistant.checks.facts import Facts
from local_inference.assistant.checks.moods import is_question, ordered_verbs, orders_a_deed
from local_inference.assistant.checks.results import cells_of, has_failed, is_unclear, read_json
from local_inference.assistant.checks.terms import stem, terms
from local_inference.assistant.checks.tool_kinds import (
    adds,
    alters,
    changes,
    described_verb,
    kindred_verbs,
    verb_of,
    verbs_of,
)
from local_inference.assistant.conversation.items import CallItem
from local_inference.assistant.language.plain_words import words
from local_inference.chat.json_values import json_text
from local_inference.schema.paths import parts

_PARTICIPLE = (
    r"(?P<verb>(?!need\b)\w{2,}ed|(?:re|un)?(?:set|sent|paid|put|made|done|lit|shut|frozen?|bought|sold|written|wrote)"
    r"|did(?= (?:it|that|so)\b)|taken|took|given|gave|run|ran|withdrawn?|withdrew|\w{2,}[aiu]t[oaie]"
    r"|fed|built|lent|brought|thrown|threw|hidden|dato"
    r"|(?:acces|spent|chius|apert|mess|aggiunt|rimoss|fatt|tolt|scritt|pres)[oaie])"
)
_BETWEEN = r"(?: (?:just|now|also|already|all|both|successfully|gone ahead and|appena|anche|gia|ora))*"
_BY_ME = re.compile(rf"\b(?:(?:i|we)(?: ve| have)?|ho|abbiamo){_BETWEEN} {_PARTICIPLE}\b")
_PASSIVE = re.compile(
    rf"\b(?:(?:has|have|s|ve){_BETWEEN} been|you (?:ve|have)|was|were|is|are|s|re"
    rf"|(?:e|sono){_BETWEEN} stat[oaie]|e|sono)"
    rf"{_BETWEEN} {_PARTICIPLE}\b"
)
_HEADLINE = re.compile(
    rf"^(?!\w+ing |(?:\w+ )?i a?m )"
    rf"(?:\w+ ){{0,4}}?(?<!as )(?<!the ){_PARTICIPLE}(?:$| (?:to|for|at|on|from|a|per|con|alle|your|the)\b)"
)
_WITHOUT_A_SUBJECT = re.compile(rf"^(?:just )?{_PARTICIPLE} (?!.*\b(?:is|are|can|will|have|may|e|sono)\b)")
_LOOKED = re.compile(
    rf"\b(?:i|we)(?: ve| have)?{_BETWEEN} (?:checked|searched|looked (?:up|at|into|through))\b"
    rf"|\bho{_BETWEEN} (?:controllato|verificato|cercato)\b"
)
_SUCCESS = re.compile(
    r"\b(?:successfully|(?:was|is) successful|con successo|(?:is|are|s|re) (?:(?:on|off)$|now|all set|"
    r"on (?:its|the|their) way)"
    r"|now (?:has|have|playing)|ora (?:e|sono)|e ora)\b|^(?:all )?(?:done|fatto)$"
)
_PROMISE = re.compile(
    r"\b(?:i (?:will|ll|am going to|m going to|shall)|let me|let s|i (?:am|m)(?= (?:now )?\w+ing)|sto|procedo a|vado a)"
    r"(?: (?:now|just|also|first|quickly|go ahead and|proceed to|proceed with|(?:make|be) sure to"
    r"|let (?:it|them|the \w+)))* (?P<verb>\w+)"
    r"|\b(?P<future>\w{3,}[ei]ro)\b|\bi (?:will )?need to (?P<call>call) the\b"
)
_I_WILL = re.compile(r"i (?:will|ll) ")
_HELPING = terms("need let help assist tell explain give wait") | {"be", "hav"}
_WAITING = re.compile(r"\b(?:one moment|please (?:hold|wait|confirm)|hold on|un (?:attimo|momento))\b")
_DENIAL = re.compile(r"\b(?:t|not|no|never|nothing|none|cannot|unable|non|nessun[oa]?|niente|nulla)\b")
_CONDITION = re.compile(r"\b(?:if|once|when|after|before|whether|until|would|should|could|can|may|se|quando)\b")
_OPENING = re.compile(r"^(?:(?:no problem|no worries|nessun problema|ok|okay|sure|yes|si|certo|great|alright) )+")
_NO_TELLING = re.compile(r"\bbuona \w+ata\b|(?<=^your )request (?=to )")
_CLAUSES = re.compile(r"(?i)[;:]\s|,? (?:but|however|ma|però) |, (?=(?:and |so )?(?:if|would|is there|I)\b)")
_QUOTED = re.compile(r'"[^"\n]*"|“[^”\n]*”')
_AND = re.compile(rf" (?:and|e)(?= (?:also |ho )?{_PARTICIPLE}\b)")
# What assistants do in most apps. An app's own verbs come from its tools' names and from the request.
_COMMON_VERBS = terms(
    "add book cancel change complete confirm create delete done log mark move order paid pay put remove reschedule "
    "reserve save schedule send sent set start stop submit transfer turn update place record process "
    "aggiunto aggiornato annullato cancellato creato eliminato fatto impostato inviato mandato modificato ordinato "
    "pagato prenotato registrato rimosso salvato segnato spostato effettuato eseguito "
    "completato confermato trasferito"
)
_NO_DEEDS = terms(
    "try tried want use notice encounter misunderstand understand learn train design program create found find check "
    "look search review mention list provide retrieve receive enjoy love like hope realize include ask say glad "
    "keep leave remember "
    "capito trovato ricevuto controllato cercato visto sentito"
) - terms("create")
_VAGUE_VERBS = terms("set add update change make save log record create schedule adjust place note")
_BOTH = re.compile(r"\b(?:both|all (?:of )?(?:the|your|three|four)|entramb[ie])\b|^all \w+s\b")
_MOVED = re.compile(r"\b(?:moved|switched|swapped|rescheduled|spostat[oaie])\b")
_FILLING = terms("new next day time euro euros dollar pound percent degree minute hour back again also too instead")
_NAME = re.compile(r"\b[A-Z][a-zà-ÿ]{3,}")
_WORDS_BEYOND = 2
_ORDER_CHARACTERS = 100
_FINDING = terms("check look search find fetch get retrieve call use handle take controllero cerchero")


def told_deeds(sentence: str, facts: Facts) -> Iterator[str]:
    """Each part of `sentence` that tells of a deed as done."""
    for clause in _statements(sentence):
        if match := _first_deed(clause, facts):
            # In "I booked it and paid", each deed needs its own call.
            yield from _AND.split(clause)[::2] if match.re is not _SUCCESS else [clause]


def tells_of_a_reading(sentence: str) -> bool:
    """Whether it says that the assistant has looked something up."""
    return any((match := _LOOKED.search(clause)) and _is_real(clause, match) for clause in _statements(sentence))


def is_promise(sentence: str, facts: Facts) -> bool:
    """Whether the sentence announces a call, as "Let me check" and "I'll send it now" do."""
    own_verbs = _own_verbs(facts)
    verbs = _COMMON_VERBS | _FINDING | own_verbs
    for clause in _statements(sentence):
        match = _PROMISE.search(clause)
        if match and _is_real(clause, match) and not _CONDITION.search(clause):
            verb = match["verb"] or match["future"] or match["call"]
            if verb == "do" or stem(verb) in verbs or verb[:4] in {known[:4] for known in verbs if len(known) > 3}:
                return True
            # After an order, "I'll" announces its deed in whatever words.
            if _I_WILL.match(match[0]) and orders_a_deed(facts.request) and stem(verb) not in _NO_DEEDS | _HELPING:
                return True
        gerund = re.match(r"(?:now )?(\w+ing) ", clause)
        is_under_way = gerund and stem(gerund[1]) in own_verbs and not re.search(r"\b(?:is|are|can)\b", clause)
        # Italian announces in the present: "Sblocco la porta".
        first = clause.partition(" ")[0]
        is_announced = first.endswith("o") and [stem(first[:-1])] == [
            stem(word[:-1]) for word in words(facts.request)[:1]
        ]
        if (
            _WAITING.search(clause)
            or (is_announced and first not in words(facts.request))
            or (is_under_way and not sentence.lstrip().startswith(("-", "*", "•")))
        ):
            return True
    return False


def is_borne_out(deed: str, done: list[CallItem], facts: Facts) -> bool:
    """Whether one of the calls that were `done` may be the `deed`, and no tool that did not run fits it better."""
    told = terms(deed)
    if not done:
        return False
    covered = frozenset[str]().union(*(_terms_of(item, facts) for item in done))
    ran = {item.call.name for item in done}
    own = max(len(told & terms(name)) for name in ran)
    tools = [facts.tool_of(item.call) for item in done]
    alike = terms(" ".join(verb for tool in tools for verb in verbs_of(verb_of(tool)) | verbs_of(described_verb(tool))))
    if any(map(alters, tools)):
        alike |= terms("move")
    if _goes_beyond(deed, done, covered, facts) or _is_about_another_record(told, done, facts):
        return False
    # "Reserved" is another kind of deed than the one that ran.
    participles = terms(" ".join(word for word in deed.split() if word.endswith(("ed", "ato", "ata"))))
    asked = facts.request_terms - terms(" ".join(verbs_of("delete")))
    if (participles & kindred_verbs()) - _VAGUE_VERBS - covered - alike - asked:
        return False
    # Beside a change that did not go through, a verb that no call has is that one's.
    is_partly_done = any(has_failed(item) and facts.is_change(item.call) for item in facts.own_calls)
    if is_partly_done and (participles & facts.request_terms) - _VAGUE_VERBS - covered - alike:
        return False
    for tool in facts.uses:
        if any(facts.is_call_of(tool, item.call) for item in done) or not changes(tool):
            continue
        named = told & terms(tool.name)
        if len(named) > own and len(named - covered) > 1:
            return False
        # A word that is only another tool's verb, as "marked" is after a call that added.
        verbs = terms(f"{verb_of(tool)} {described_verb(tool)}") - _VAGUE_VERBS
        if (told & verbs) - covered - alike - facts.request_terms:
            return False
    return bool(told & covered) or not (told & facts.request_terms) - _COMMON_VERBS


def _goes_beyond(deed: str, done: list[CallItem], covered: frozenset[str], facts: Facts) -> bool:
    """Whether the deed is what was asked for and not what was done: it is on "both", or repeats words of no call."""
    lists = [part for item in done for _, part in parts([item.call.arguments, read_json(item.result)])]
    is_single = len(done) == 1 and not any(isinstance(part, list) and len(part) > 1 for part in lists[1:])
    if is_single and _BOTH.search(deed) and "all" not in words(done[0].call.name):
        return True
    if all(adds(facts.tool_of(item.call)) for item in done) and _MOVED.search(deed):
        return not terms(deed) & terms("transfer move") & covered
    if not facts.is_english:
        return False
    figures = " ".join([facts.date_words, *(facts.request[said.start : said.end] for said in facts.said_numbers)])
    read = " ".join(item.result for item in facts.calls)
    echoed = terms(deed) & facts.request_terms - covered - terms(f"{figures} {read}") - _COMMON_VERBS - kindred_verbs()
    return len(echoed - terms(" ".join(ordered_verbs(facts.request))) - _FILLING) >= _WORDS_BEYOND


def _is_about_another_record(told: frozenset[str], done: list[CallItem], facts: Facts) -> bool:
    """Whether the deed has the name of a record that was not changed, and no word of one that was."""
    own = facts.records_of([item.call for item in done])
    others = [row for row in facts.rows if own and row.keys() == own[0].keys() and row not in own]
    own_words = terms(cells_of(own))
    other_cells = cells_of(others)
    names = terms(" ".join(_NAME.findall(other_cells)))
    explained = own_words.union(facts.request_terms, *(_terms_of(item, facts) for item in done))
    return bool(told & names - explained) and told.isdisjoint(own_words - terms(other_cells))


def is_recalled(deed: str, facts: Facts) -> bool:
    """Whether the deed is the last one that was tried, in an earlier turn, and has nothing of the new request."""
    tried = [item for item in facts.calls if facts.is_change(item.call)]
    done = facts.deeds(tried[-1:])
    if not is_borne_out(deed, done, facts) or not terms(deed) & _terms_of(done[0], facts) or is_unclear(done[0]):
        return False
    asked_about = terms(deed) & facts.request_terms
    return not asked_about or (is_question(facts.request) and asked_about <= _terms_of(done[0], facts) | _COMMON_VERBS)


def denies(text: str) -> bool:
    plain = " ".join(words(text)) + " "
    return bool(
        _DENIAL.search(_OPENING.sub("", plain))
        or re.search(
            r"\b(?:sorry|unfortunately|fail|error|unknown|unavailable|invalid|insufficien|dispiace|purtroppo)", plain
        )
    )


def _statements(sentence: str) -> Iterator[str]:
    for clause in _CLAUSES.split(_QUOTED.sub(lambda quoted: quoted[0] if len(quoted[0]) < 40 else "", sentence)):
        if not clause.rstrip().endswith("?"):
            yield _OPENING.sub("", _NO_TELLING.sub("", " ".join(words(clause))))


def _first_deed(clause: str, facts: Facts) -> re.Match[str] | None:
    read = " ".join(words(" ".join(item.result for item in facts.own_calls if item not in facts.deeds([item]))))
    own_verbs = _own_verbs(facts)
    verbs = _COMMON_VERBS | own_verbs
    is_about_the_app = bool(facts.named_tools) or bool(re.search(r"\b(?:your|tu[oae]i?)\b", clause))
    is_an_order = orders_a_deed(facts.request)
    for pattern in (_BY_ME, _PASSIVE, _HEADLINE, _WITHOUT_A_SUBJECT):
        for match in pattern.finditer(clause):
            verb = match["verb"]
            if not _is_real(clause, match) or _is_the_users_word(match, facts):
                continue
            is_perfect = re.search(" (?:been|stat[oaie]) ", match[0])
            if pattern is _BY_ME:
                if stem(verb) not in _NO_DEEDS:
                    return match
            # "It is scheduled for noon" may only describe what a tool has read.
            elif verb not in read.split() or (is_perfect and stem(verb) in own_verbs and is_an_order):
                if is_perfect and (stem(verb) in verbs or is_about_the_app):
                    return match
                if stem(verb) in verbs and not read:
                    return match
    success = _SUCCESS.search(clause)
    if success is None or not _is_real(clause, success):
        return None
    return success if not read or "succes" in success[0] else None


def _is_real(clause: str, match: re.Match[str]) -> bool:
    opening = clause[: match.end()]
    return not _DENIAL.search(opening) and not _CONDITION.search(opening)


def _is_the_users_word(match: re.Match[str], facts: Facts) -> bool:
    """As in the answer to "When was it created?", or in a letter that is to say "I have paid"."""
    verb = match["verb"]
    is_asked_for = re.search(r"(?i)\b(?:wh(?:o|en|ere|y|at)|how|write|draft|translate|scrivi|traduci)\b", facts.request)
    return bool(is_asked_for) and verb.endswith(("ed", "id", "en", "to")) and verb in words(facts.request)


def _own_verbs(facts: Facts) -> frozenset[str]:
    tools = [tool for tool in facts.uses if changes(tool)]
    named = [word for tool in tools for word in (verb_of(tool), described_verb(tool))]
    ordered = [word for word in words(facts.request[:_ORDER_CHARACTERS]) if not word.endswith(("ed", "ing"))]
    return terms(" ".join([*named, *ordered])) - _NO_DEEDS


def _terms_of(item: CallItem, facts: Facts) -> frozenset[str]:
    tool = facts.toolset.by_name[item.call.name]
    return terms(f"{tool.name} {tool.description} {json_text(item.call.arguments)} {item.result}")
