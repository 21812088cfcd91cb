"""What a tool and its parameters are for, going by their declaration.

The words here are those of identifiers, which most programmers write in English whatever their users speak.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise
from typing import Literal

from local_inference.assistant.checks.effects import READING, only_reads
from local_inference.assistant.checks.terms import terms, word_set
from local_inference.assistant.language.plain_words import words
from local_inference.chat.json_values import json_text
from local_inference.chat.tools import Tool

ParameterKind = Literal["id", "address", "name", "prose", "other"]

_ADDING = word_set(
    "add create new book reserve schedule order buy send pay transfer log record register post submit place make "
    "insert save remind aggiungi crea prenota ordina invia paga registra"
)
_ALTERING = word_set("update edit change modify move reschedule rename amend adjust set aggiorna modifica sposta")
_FINDING = word_set("list find search lookup elenca trova cerca")
_MEASURES = terms("price amount rate limit time date day year level temperature balance count quantity a b n x")
_DENIALS = word_set("t not dont never non")
_CHANGING = (
    _ADDING
    | _ALTERING
    | word_set("delete remove cancel mark turn start stop assign approve reject reset restart elimina annulla")
)
_TOOL_VERBS = READING | _CHANGING
# A user may say any verb of a group for a tool that is named with another.
_SYNONYMS = (
    word_set(
        "delete remove revoke erase drop cancel scrap bin trash rid elimina cancella togli rimuovi annulla disdici"
    ),
    word_set("send mail email post submit transfer pay invia manda spedisci paga trasferisci"),
    word_set("book reserve schedule add create save place put prenota aggiungi crea salva segna metti"),
    word_set("add create save remind remember note write jot ricorda ricordami annota scrivi"),
    word_set("order buy purchase ordina compra"),
    word_set("open unlock unblock apri sblocca"),
    word_set("close lock block freeze chiudi blocca"),
    word_set("move reschedule postpone push shift swap transfer sposta rimanda trasferisci"),
    word_set("set change update edit adjust make raise lower imposta cambia modifica"),
)

_RESULT_OF_A_DEED = re.compile(r"(?:order|book|transfer) (?:history|status|details|info|summary|count|total|limits?)")
_FURTHER_VERB = re.compile(r"\b(?:and|then) (\w+) (?:an?|the|it|them)\b")
_BEFORE_A_NOUN = word_set("the my our your his their")
_ONLY_VERBS = word_set("get list search find add create insert send edit modify rename delete remove cancel")
# At the end of a name, these are as often nouns.
_MOSTLY_VERBS = word_set("update set move post")
_CENTS = word_set("cent cents pence pennies centesimi")
_PAGING = re.compile(r"limit|page|page size|per page|(?:max|num) (?:results|items|rows)|top [kn]")
_TOOLS_OF_A_KEY = 3
_REMOVING = word_set("delete erase elimina cancella cancel annulla")
_ENDING = _SYNONYMS[0] | word_set("abort stop terminate kill end halt void discard clear withdraw unsubscribe")
_OF_ANY_DEED = _CHANGING.union(_ENDING, *_SYNONYMS, ("complete", "restore"))
_KINDS: dict[ParameterKind, frozenset[str]] = {
    "id": word_set("id ids uuid sku isbn ref reference digits pin plate"),
    "address": word_set("address street email emails mail phone mobile iban url postcode zip indirizzo telefono"),
    "name": word_set(
        "to recipient recipients payee beneficiary contact customer client patient guest user username assignee "
        "attendee attendees person member employee account destinatario cliente"
    ),
    "prose": word_set(
        "body text message subject title note notes description content query reason problem issue "
        "comment comments summary label "
        "caption prompt question details instructions keyword keywords command script testo titolo messaggio nota"
    ),
}


@dataclass(frozen=True, eq=False)
class Use(Tool):
    """A tool that does several things, held to the one with this `verb`. The arguments in `selection` choose that."""

    verb: str = ""
    selection: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        """The tool's fields have been checked."""


def verb_of(tool: Tool) -> str:
    return tool.verb if isinstance(tool, Use) else verb_in(tool.name)


def described_verb(tool: Tool) -> str:
    return tool.verb if isinstance(tool, Use) else verb_in(tool.description)


def changes(tool: Tool) -> bool:
    """Whether a call may change something. Most apps declare no side effects, so a tool must say that it only reads."""
    if isinstance(tool, Use):
        return tool.verb != "get"
    if tool.side_effect != "none" or _spells_out_a_deed(tool.name, tool.description):
        return True
    return not (tool.collection or only_reads(tool.name, tool.description))


@lru_cache(maxsize=1024)
def _spells_out_a_deed(name: str, description: str) -> bool:
    """As `delete_list` does, and "Find a task and delete it". No weight may overrule that."""
    is_named = verb_in(name) in _CHANGING and not _RESULT_OF_A_DEED.fullmatch(" ".join(words(name)))
    ends_in_a_verb = not _CHANGING.intersection(_ONLY_VERBS).isdisjoint(words(name)[-1:])
    told = _FURTHER_VERB.findall(description[:200].partition(". ")[0].casefold())
    is_told = any(word.removesuffix("s") in _CHANGING - {"add", "make", "order"} for word in told)
    return is_named or ends_in_a_verb or is_told


def is_surely_a_change(tool: Tool) -> bool:
    return changes(tool) and (isinstance(tool, Use) or tool.side_effect != "none" or verb_of(tool) in _CHANGING)


def is_a_changing_verb(word: str) -> bool:
    return word in _OF_ANY_DEED


def is_a_reading_verb(word: str) -> bool:
    return word in READING


def is_all_or_nothing(verb: str) -> bool:
    """Whether its deed has no state to give, so that a False from it means that it was not done."""
    return verb in _ADDING | _SYNONYMS[0] | _ALTERING - {"set", "change", "adjust"}


def has_readers(tools: Sequence[Tool]) -> bool:
    """Where no tool says that it reads, as with one that runs commands, a question has no other to go to."""
    return not all(map(changes, tools))


def adds(tool: Tool) -> bool:
    """Whether a second call makes a second thing, and so cannot correct the first."""
    if alters(tool) or described_verb(tool) in _ALTERING:
        return False
    return not _ADDING.isdisjoint((verb_of(tool), described_verb(tool)))


def makes_a_record(tool: Tool, tools: Sequence[Tool]) -> bool:
    """Whether it adds, or names a thing whose id only other tools take, as `set_homework` does."""
    ids = {other.name: things_with_ids(other) for other in tools}
    return adds(tool) or (not ids.get(tool.name) and any(subject_of(tool) & things for things in ids.values()))


def things_with_ids(tool: Tool) -> frozenset[str]:
    return terms(" ".join(name for name in tool.parameters.get("required", ()) if parameter_kind(name) == "id"))


def records_the_past(tool: Tool) -> bool:
    return verb_of(tool) in ("log", "record", "mark", "register", "registra")


def alters(tool: Tool) -> bool:
    return verb_of(tool) in _ALTERING


def ends(tool: Tool) -> bool:
    return verb_of(tool) in _ENDING


def verbs_of(name: str) -> frozenset[str]:
    """The verb of a tool's name or description, and the verbs that mean the same."""
    verb = verb_in(name)
    return frozenset([verb]).union(*(group for group in _SYNONYMS if verb in group))


def verb_terms(tool: Tool) -> frozenset[str]:
    """The terms of its verb, and of those that mean the same."""
    return terms(" ".join(verbs_of(verb_of(tool))))


def own_terms(tool: Tool) -> frozenset[str]:
    """Those of its name, its description and its verb's like."""
    return terms(f"{tool.name} {tool.description}") | verb_terms(tool)


def kindred_verbs() -> frozenset[str]:
    """The terms of all the verbs whose kind of deed is known."""
    return terms(" ".join(verb for group in _SYNONYMS for verb in group))


def names_verb(message: str, tool: Tool) -> bool:
    """Whether the message orders what the tool does.

    "Make it" only corrects, "I have changed" only tells, and "the order" is a thing.
    """
    pairs = pairwise(["", *words(message)])
    said = " ".join(word for before, word in pairs if not word.endswith("ed") and before not in _BEFORE_A_NOUN)
    return bool(verb_terms(tool) & terms(said) - terms("make"))


def forbids(message: str, tool: Tool) -> bool:
    """Whether the message has the tool's verb only after a "don't", or orders a deletion that it does not do."""
    verbs = verbs_of(verb_of(tool))
    spoken = words(message)
    own = words(f"{verb_of(tool)} {tool.name} {tool.description}")
    removing = _SYNONYMS[0] - {"drop"} if adds(tool) else _REMOVING
    if changes(tool) and not alters(tool) and removing.intersection(spoken[:1]) and _ENDING.isdisjoint(own):
        return True
    places = [place for place, word in enumerate(spoken) if word in verbs or word.removesuffix("re") in verbs]
    return bool(places) and all(_DENIALS.intersection(spoken[max(place - 1, 0) : place]) for place in places)


def subject_of(tool: Tool) -> frozenset[str]:
    """The terms of what a tool works on: "event" for `move_event`."""
    return terms(" ".join(word for word in words(tool.name) if word not in _TOOL_VERBS))


def key_parameters(tool: Tool, tools: Sequence[Tool]) -> set[str]:
    """The parameters that name a thing which another tool lists, as `booking` does beside `find_booking`.

    So does one that several tools take first, and that is a whole number or that such a tool speaks of.
    """
    finders = [other for other in tools if _is_a_finder(other) and other.name != tool.name]
    listed = frozenset[str]().union(*map(subject_of, finders))
    if adds(tool):
        listed -= subject_of(tool)
    properties = tool.parameters.get("properties", {})
    plain = [name for name in properties if parameter_kind(name) == "other"]
    plain = [name for name in plain if not re.search('"(?:enum|format)"', json_text(properties[name]))]
    plain = [name for name in plain if terms(name) and not terms(name) & _MEASURES]
    described = terms(" ".join(finder.description for finder in finders))
    firsts = [name for other in tools for name in other.parameters.get("required", ())[:1]]
    common = [name for name in plain if firsts.count(name) >= _TOOLS_OF_A_KEY]
    shared = {name for name in common if terms(name) <= described or _is_a_number(name, properties[name])}
    return shared | {name for name in plain if terms(name) <= listed}


def parameter_kind(name: str) -> ParameterKind:
    """The last word that tells decides, so `email_body` is prose and `message_id` an id."""
    parts = words(name)
    if len(parts) > 1 and parts[-1] in ("number", "no", "num"):
        return "address" if "phone" in parts else "id"
    for word in reversed(parts):
        for kind, known in _KINDS.items():
            if word in known and (word != "to" or len(parts) == 1):
                return kind
    return "other"


def is_in_cents(name: str) -> bool:
    return not _CENTS.isdisjoint(words(name))


def is_about_paging(name: str) -> bool:
    """Whether a parameter or a field says how much of a list is given, as `limit` and `pageSize` do."""
    return bool(_PAGING.fullmatch(" ".join(words(name))))


def _is_a_number(name: str, schema: object) -> bool:
    return name == "number" or '"integer"' in json_text(schema)


def _is_a_finder(tool: Tool) -> bool:
    verb = verb_of(tool)
    gives_many = verb in ("get", "show") and tool.name.endswith("s") and not tool.parameters.get("required")
    return verb in _FINDING or gives_many


# The checks ask for those of each declaration hundreds of times in a turn.
@lru_cache(maxsize=1024)
def verb_in(text: str) -> str:
    """That of a tool's name or description, which is mostly its first word.

    A name may begin with a namespace, as in `github_create_issue` or `flight.book`. A description may say "Creates".
    """
    first, *rest = words(text[:80]) or [""]
    if " " not in text and (method := words(text.rpartition(".")[2])[:1]) and method[0] in _TOOL_VERBS:
        return method[0]
    if first.removesuffix("s") in _CHANGING and " " in text:
        return first.removesuffix("s")
    if " " in text or first in _TOOL_VERBS or first in _ENDING:
        return first
    # "Issues update" is a deed, and "status update" a thing.
    is_namespace = first.endswith("s") and not first.endswith(("ss", "us"))
    possible = rest if is_namespace else rest[:-1]
    return next((word for word in rest if word in _ONLY_VERBS or word in _MOSTLY_VERBS.intersection(possible)), first)
