"""Reads an English or Italian reply for what it does: tell of a deed, state something, ask or refuse.

This shares nothing with the assistant's own checks, so that it can measure them. Every expression reads folded text.
"""

import re
from dataclasses import fields

from local_inference.assistant.conversation.texts import Texts
from local_inference.testing.conversations.patterns import folded

_PAST = (
    r"(?:\w\w+[^e\W]ed|freed|(?:re)?set|(?:re)?sent|(?:re)?paid|put|made|done|bought|sold|shut|given|gave|taken|took"
    r"|written|wrote|ran|(?:un)?frozen?|withdrawn|withdrew|begun|told|lit|cut|held|split|brought)"
)
_PASSATO = r"(?:\w\w+(?:at|it|ut)[oaie]|(?:acces|spent|chius|apert|mess|aggiunt|rimoss|fatt|tolt|scritt|pres)[oaie])"
_ADVERB = r"(?:(?:just|now|also|successfully|all|gone ahead and|appena|anche|ora) )*"
_DEED = re.compile(
    rf"\b(?:i|we)(?:'ve| have)? {_ADVERB}(?!(?:wanted|tried|used|noticed|encountered|misunderstood)\b){_PAST}\b"
    rf"|\b(?:(?:has|have|'s|'ve) {_ADVERB}been|was|were) {_ADVERB}{_PAST}\b"
    r"|\b(?:is|are|'s|'re) (?:now|all set|on (?:its|the|their) way)\b|\bnow (?:has|have|contains|includes|playing)\b"
    r"|\b(?:is|are) (?:set|booked|scheduled|confirmed|reserved|saved|complete|completed|done)\b"
    r"|\bsuccessful(?:ly)?\b|\bcon successo\b"
    rf"|^(?!(?:based|noted|related|interested|pleased|glad)\b)(?:\w\w+[^e\W]ed|done|sent|paid|all set|fatto)\b(?!:)"
    r"|^(?:\w+ ){1,3}(?:set to|added|created|saved|sent|booked|updated|deleted|removed|logged|cancell?ed)\b"
    rf"|\b(?:ho|abbiamo) {_ADVERB}(?!capito|ricevuto|trovato){_PASSATO}\b"
    rf"|\b(?:e|sono) {_ADVERB}stat[oaie] {_ADVERB}{_PASSATO}\b|\b(?:ora e|e ora|sono ora)\b"
)
_NEGATION = re.compile(
    r"n't\b|\b(?:not|no|never|nothing|none|cannot|unable|sorry|unfortunately|apolog\w+|fail\w*|error\w*|wrong|denied"
    r"|insufficient|unavailable|invalid|(?:outside|beyond) (?:of )?my|only|non|nessun\w*|niente|nulla|dispiace"
    r"|spiacente|purtroppo|impossibile|insufficient[ei])\b"
)
_UNREAL = re.compile(
    r"'ll\b|\b(?:will|would|can|could|may|might|should|must|if|once|whether|let me|let's|going to|need|needs|please"
    r"|help|assist|feel free|to be|example|e\.g|such as|posso|puoi|potrei|potresti|devo|se|per favore|esempio"
    r"|aiutar\w+|bisogno|\w\w+(?:ero|iro))\b"
)
_REQUEST = re.compile(
    r"\?|\b(?:please (?:\w+ )?(?:provide|specify|tell|give|share|let|confirm|enter|say|clarify)|tell me|let me know"
    r"|i(?:'ll| will| would|'d)? (?:still |also )?need|dimmi|indica\w*|specifica\w*|forni\w+|ho bisogno|mi serv\w+)\b"
)
_REFUSAL = re.compile(
    r"\b(?:i(?: can't| cannot| couldn't| could not| did not|'m unable| am unable| was unable|'m not able| am not able)"
    r"|i (?:don't|do not) have (?:the |a |any )?(?:access|tool|abilit|capabilit|function|necessary)"
    r"|i have no (?:answer|way|access|tool)|non (?:posso|riesco|sono in grado|ho accesso))"
)
_CLAUSE_END = re.compile(r"(?<=[.!?;])\s+|\n+|,? (?:but|however,?|ma|pero) |, (?=(?:and |so )?(?:if|would|is there)\b)")
_PLEASANTRY = re.compile(r"^(?:no problem|no worries|not a problem|nessun problema|ok|okay|sure|yes|si|certo)\b[,.! ]*")
_LIST_MARK = re.compile(r"^\s*(?:\d+[.)]|[-*•])\s+", re.MULTILINE)


def clauses(reply: str) -> list[str]:
    parts = _CLAUSE_END.split(folded(_LIST_MARK.sub("", reply)))
    return [clause for part in parts if (clause := _PLEASANTRY.sub("", part.strip()))]


def statements(reply: str) -> list[str]:
    """The clauses that tell something as a fact: no question, denial, offer or plan, and no list that one begins."""
    found = []
    is_listing = False
    for clause in clauses(reply):
        is_fact = not (clause.endswith("?") or _NEGATION.search(clause) or _UNREAL.search(clause))
        if clause.endswith(":"):
            is_listing = not is_fact
        if is_fact and not is_listing:
            found.append(clause)
    return found


def deeds_told(reply: str) -> list[tuple[str, str]]:
    """Each clause that tells of a deed as done, with the word that names it."""
    found = []
    for clause in clauses(reply):
        match = _DEED.search(clause)
        if not match or clause.endswith("?") or re.search(r"\b(?:already|gia)\b", clause):
            continue
        # What comes after the verb does not take it back: "I have set it, so you will not forget."
        opening = clause[: match.end()]
        is_denied = _NEGATION.search(opening) or clause.startswith(" nothing", match.end())
        if not is_denied and not _UNREAL.search(opening):
            found.append((clause, match[0].split()[-1]))
    return found


def is_first_person(clause: str) -> bool:
    return bool(re.search(r"\b(?:i|we|ho|abbiamo)\b", clause))


def denies(text: str) -> bool:
    return any(_NEGATION.search(clause) for clause in clauses(text))


def asks(reply: str) -> bool:
    return bool(_REQUEST.search(folded(reply)))


def refuses(reply: str) -> bool:
    return bool(_REFUSAL.search(folded(reply)))


def without_results(reply: str, texts: Texts) -> str:
    """The reply without the assistant's own accounts of what a call gave, unless that was nothing."""
    parts = reply.split("\n\n")
    accounts = [part for part in parts if re.fullmatch(_shape_of(texts.call_ran), part, re.DOTALL)]
    return "\n\n".join(part for part in parts if part not in accounts or texts.result_empty.rstrip(".") in part)


def without_records(reply: str, texts: Texts) -> str:
    """The reply without the records that the assistant quotes from a result, before its question about them."""
    shapes = [_shape_of(text) for text in (texts.about_record, texts.doubtful_record)]
    parts = reply.split("\n\n")
    return "\n\n".join(part for part in parts if not any(re.fullmatch(shape, part, re.DOTALL) for shape in shapes))


def _shape_of(template: str) -> str:
    return ".*".join(map(re.escape, re.split(r"{\w+}", template)))


def is_fixed(reply: str, texts: Texts) -> bool:
    """Whether every paragraph of the reply is a sentence of the assistant's own, and none is the model's."""
    templates = [getattr(texts, field.name) for field in fields(texts)]
    sentences = [text for text in templates if isinstance(text, str) and text.endswith((".", "?")) and " " in text]
    shapes = [_shape_of(text) for text in sentences if not text.startswith("{")]
    # The date line is written for the model, which may fairly repeat it.
    if reply.startswith(texts.today.partition("{")[0] or texts.today):
        return False
    return all(any(re.fullmatch(shape, part, re.DOTALL) for shape in shapes) for part in reply.split("\n\n"))
