"""A message as it stands to a change: its small words, with marks in place of the verb, the values and the days."""

import re
from collections.abc import Container, Iterator
from itertools import groupby, pairwise

from local_inference.assistant.checks.facts import DATED
from local_inference.assistant.checks.moods import has_a_wish, is_order, is_question, is_remark
from local_inference.assistant.checks.request import RequestFacts
from local_inference.assistant.checks.terms import SMALL_WORDS, stem, terms
from local_inference.assistant.checks.tool_kinds import records_the_past, verb_terms
from local_inference.assistant.language.dates import Moment
from local_inference.assistant.language.plain_words import words
from local_inference.chat.tools import Tool
from local_inference.schema.paths import leaves, parts

_PIECE = re.compile(r"[^\W_]+|[,;:.!?](?!\w)|[\"“”«»\n]| [-–—] ")
_ANY_DATE = re.compile(rf"{DATED.pattern}|\d\d[/.-]\d\d[/.-]\d\d")
_FORMS_OF_A_DAY = ("%Y-%m-%d", "%Y%m%d", "%Y/%m/%d", "%d/%m/", "%m/%d/", "%d-%m-", "%m-%d-", "%d.%m.")
_PUNCTUATION = {"?": "?", ":": ":", ",": ","} | dict.fromkeys('"“”«»', '"')
_BREAKS = (",", ".", ":", "?")
_ENDINGS = ("ed", "ing", "ato", "ata", "are", "ebbe", "ssi", "ei")
_OF_THE_CALL = ("<verb>", "<value>", "<thing>")
_OF_TIME = terms(
    "schedule repeat recurring recurrence frequency every interval rule trigger condition when until duration delay "
    "date time day days minutes hours seconds nights weeks months"
)
_PAST_OF = {"sent": "send", "paid": "pay", "bought": "buy", "sold": "sell", "made": "make", "gave": "give"}
# What is learnt of one word then holds for its like.
_CLASSES = {
    "<if>": "if unless provided providing assuming pending contingent subject depending supposing se purche qualora",
    "<when>": "when once after until till soon before while whenever quando appena dopo finche prima mentre",
    "<every>": "every daily weekly monthly nightly hourly yearly always ogni sempre",
    "<unit>": "minute minutes mins hour hours day days week weeks month months minuti ora ore giorni settimana mese",
    "<aux>": "is are was were did does has have had am ho ha hai hanno abbiamo era",
    "<might>": "would might should maybe perhaps could wonder wondering tempted thinking wish forse magari dovrei",
    "<wh>": "what how why who which where whether come cosa chi perche quanto",
    "<not>": "not t dont never no nah non mai",
    "<says>": "said says saying told asked asks asking reckons thinks wants suggested dice detto chiede vuole",
    "<do>": "put stick make set turn give pop get take add move mark do go metti fai porta segna",
    "<i>": "i we io",
    "<he>": "he she they",
    "<the>": "the a an my our his her their this that il la lo l le gli un una",
}
_CLASS_OF = {word: name for name, members in _CLASSES.items() for word in members.split()}
_CUES = frozenset(
    [
        "<if>",
        "<when>",
        "<every>",
        "<aux>",
        "<might>",
        "<wh>",
        "<not>",
        "<says>",
        "<future>",
        "<past>",
        "<time>",
        "<verb>ed",
        "<verb>ing",
        "<verb>ato",
        "?",
        '"',
        "ll",
        "<i>",
    ]
)


class Outline:
    """For a call of `tool`. `taken` has the arguments of all the calls for the message, in any nesting.

    The calls are timeless if they have no place for a time, a length or a rule.
    """

    def __init__(self, said: RequestFacts, tool: Tool, taken: object) -> None:
        self._said = said
        self._tool = tool
        self._written = " | ".join(str(leaf) for leaf in leaves(taken) if not isinstance(leaf, bool | None))
        names = " ".join([tool.name, *(str(path[-1]) for path, _ in parts(taken) if path)])
        self.is_timeless = _OF_TIME.isdisjoint(terms(names)) and not _ANY_DATE.search(self._written)
        self.pieces = self._marked(self._split())

    def traits(self, common: Container[str]) -> set[str]:
        """Short runs of pieces, and where each stands. A word must be `common` to count, so no trait is one app's."""
        exact = _line([piece if piece in common else _general(piece) for piece in self.pieces])
        coarse = _line([_CLASS_OF.get(piece, _general(piece)) for piece in self.pieces])
        moods = {"question": is_question, "order": is_order, "wish": has_a_wish, "remark": is_remark}
        return {
            *_runs(exact, 2),
            *_runs(coarse, 3),
            *_placed(exact),
            *_placed(coarse),
            *(f"timeless, {trait}" for trait in _placed(coarse) if self.is_timeless),
            *(f"mood: {name}" for name, has_it in moods.items() if has_it(self._said.request)),
            *(f"to record: {piece}" for piece in coarse if records_the_past(self._tool)),
        }

    @property
    def has_a_cue(self) -> bool:
        """Whether some word could be what puts the change off or in doubt."""
        return any(_CLASS_OF.get(piece, piece) in _CUES for piece in self.pieces)

    def clauses(self) -> tuple[str, str, str]:
        """The one that has most of the call, between those before and after it. A reason is a clause by itself."""
        found, place = _clauses(self.pieces, (*_BREAKS, "so", "because", "but", "perche", "che"))
        before, own, after = [[], *found, [], []][place : place + 3]
        return " ".join(before), " ".join(own), " ".join(after)

    def _split(self) -> list[str]:
        text = self._said.request
        pieces: list[str] = []
        start = 0
        for moment in self._said.moments:
            pieces += [*_pieces_of(text[start : moment.start]), self._mark_of(moment)]
            start = moment.end
        return pieces + _pieces_of(text[start:])

    def _mark_of(self, moment: Moment) -> str:
        phrase = self._said.request[moment.start : moment.end]
        spellings = [f"{day:{form}}" for day in moment.days for form in _FORMS_OF_A_DAY]
        spellings += [f"{clock:%H:%M}" for clock in moment.times]
        is_taken = any(spelling in self._written for spelling in spellings) or terms(phrase) <= terms(self._written)
        # "Tomorrow's visit" only says which.
        if is_taken or re.search("['’]s$", phrase):
            return "<taken>"
        today = self._said.now.date()
        if moment.days and moment.days[0] != today:
            return "<past>" if moment.days[0] < today else "<future>"
        return "<time>" if moment.times or "<unit>" in map(_CLASS_OF.get, words(phrase)) else "<today>"

    def _marked(self, pieces: list[str]) -> list[str]:
        verbs = verb_terms(self._tool)
        things = terms(self._tool.name)
        values = terms(self._written)
        # A small word belongs to a value if its neighbour does, as the "if" in the text of a note does.
        copied = set(pairwise(words(self._written)))
        marked = []
        for before, piece, after in zip(["", *pieces], pieces, [*pieces[1:], ""], strict=False):
            root = piece if piece.isdigit() else stem(piece)
            if (before, piece) in copied or (piece, after) in copied:
                marked.append("<value>")
            elif stem(_PAST_OF.get(piece, "")) in verbs:
                marked.append("<verb>ed")
            elif root in verbs:
                marked.append(f"<verb>{_ending_of(piece)}")
            elif root in values | things:
                marked.append("<value>" if root in values else "<thing>")
            else:
                marked.append("<number>" if piece.isdigit() else piece)
        return marked


def _pieces_of(text: str) -> list[str]:
    return [piece for found in _PIECE.findall(text) for piece in words(found) or [_PUNCTUATION.get(found, ".")]]


def _general(piece: str) -> str:
    return piece if piece in SMALL_WORDS or not piece.isalpha() else f"<word>{_ending_of(piece)}"


def _ending_of(word: str) -> str:
    return next((ending for ending in _ENDINGS if word.endswith(ending) and len(word) > len(ending) + 2), "")


def _line(pieces: list[str]) -> list[str]:
    return [piece for piece, _ in groupby(pieces)]


def _runs(line: list[str], longest: int) -> Iterator[str]:
    whole = ["^", *line, "$"]
    return (" ".join(whole[start : start + size]) for size in range(1, longest + 1) for start in range(len(whole)))


def _placed(line: list[str]) -> Iterator[str]:
    """Each piece, with whether it is in the clause that has most of the call, or before or after that."""
    clauses, own = _clauses(line, _BREAKS)
    for number, clause in enumerate(clauses):
        place = "before" if number < own else "after" if number > own else "opening"
        for piece in clause:
            if place == "opening" and piece.startswith(_OF_THE_CALL):
                place = "within"
            yield f"{place}: {piece}"


def _clauses(pieces: list[str], breaks: tuple[str, ...]) -> tuple[list[list[str]], int]:
    """The runs between the `breaks`, and the place of the one that has most of the call."""
    clauses = [list(run) for is_a_break, run in groupby(pieces, breaks.__contains__) if not is_a_break]
    marks = [sum(piece.startswith(_OF_THE_CALL) for piece in clause) + 2 * ("<verb>" in clause) for clause in clauses]
    return clauses, marks.index(max(marks)) if marks else 0
