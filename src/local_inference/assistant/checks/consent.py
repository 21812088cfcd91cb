"""A yes or a no in a person's own words.

A yes runs a call, so it must be plain: each of its words agrees, is a courtesy, or repeats the request or the call.
"""

import re
from datetime import datetime
from typing import Literal

from local_inference.assistant.checks.terms import SMALL_WORDS, stem, terms, word_set
from local_inference.assistant.checks.tool_kinds import verbs_of
from local_inference.assistant.conversation.texts import Texts
from local_inference.assistant.language.dates import find_moments
from local_inference.assistant.language.numbers import find_numbers
from local_inference.assistant.language.plain_words import words
from local_inference.chat.json_values import json_text
from local_inference.chat.messages import ToolCall

Answer = Literal["yes", "no", "yes_and_more", "no_and_more", "other"]

_YES = re.compile(
    r"\b(?:i (?:m|am) sure|all (?:good|correct)|yes+|yeah|yea|yep|yup|y|ok|okay|okey"
    r"|alright|all right|sure|certainly|absolutely|definitely|of course"
    r"|confirm(?:ed)?|approved?|agreed?|correct|exactly|(?:that s|that is) (?:right|it|the one)|affirmative|proceed"
    r"|acceptable|by all means"
    r"|go (?:ahead|on|for it)|do (?:it|that|so)|please do|carry on|perfect|great|good|fine|spot on|sounds right"
    r"|(?:that )?works(?: for me)?|let s go|looks right|that ll do|fire (?:away|it off)"
    r"|si+|certo|certamente|esatto|esattamente|giusto|perfetto|(?:va )?ben(?:e|issimo)|d accordo|conferm[ao]"
    r"|(?:ne )?sono (?:sicur|cert)[oa]|confermato|procedi(?:amo)?|vai|fallo|fai pure|assolutamente|ottimo)\b"
)
_NO = re.compile(
    r"\b(?:no+|nope|nah|not|don t|dont|never ?mind|never|wait|hold (?:on|off|it)|hang on|stop|abort|forget (?:it|that)"
    r"|scratch that|skip (?:it|that)|leave (?:it|that|them)|keep (?:it|that|them)|second thoughts?|changed? my mind"
    r"|non|aspetta|ferm[aoi]|fermati|lascia(?:mo)? (?:stare|perdere)|ripensato|niente|tienil[oaie])\b"
)
_RELUCTANCE = re.compile(r"^(?:(?:sadly|unfortunately|alas|i m afraid|well|purtroppo|ahime|beh) )+")
_NO_OBJECTION = re.compile(r"\b(?:no problem|no worries|why not|nessun problema)\b")
_ASSURANCE = re.compile(
    r" (?:i (?:know|understand)(?: (?:it|that|this)(?: (?!(?:but|if|so|wait|no|though|and)\b)[a-z]+){0,4})?"
    r"|i (?:don t|no longer) (?:need|want) (?:it|them)(?: any ?more)?|non (?:mi|ci) serv(?:e|ono) piu|lo so)$"
)
_NO_ANSWER = re.compile(r"(?:is|do (?:i|you)|yeah right|so that)\b")
_COURTESIES = word_set(
    "please thanks thank you her him in put place "
    "it that this them the my is s i do want let to for me and now right away then "
    "quick quickly asap "
    "just so very looks sounds seems ahead over through off out up with thing indeed really go goes oh ah well one "
    "rid get of cheers grazie mille per favore piacere pure subito cosi e il lo la l mio mia tutto allora dai "
    "ora adesso"
)
_HESITATIONS = word_set(
    "actually on hmm um sorry d rather better yet today need anymore after a sec second moment as be anything mind "
    "cancel anzi ci ho meglio piu farlo fare ancora attimo un scusa annulla nulla"
)
# Even if the request had them, these say that the call should be otherwise.
_CHANGES = terms(
    "other another only except instead unless after before first later too also without half rest anche solo"
) | word_set("but if or all ma se")
_FIRM_YES = re.compile(
    r"(?i)\W*(?:yes|yeah|yep|yup|s[iì]|that['’]s right|I['’]m sure|absolutely|definitely|correct|certainly|of course"
    r"|confermo|esatto|certo|certamente|assolutamente)"
    r"(?: please)?(?: *[,.!;:–—-]| (?=that['’]s|I['’]m|(?:I|we) (?:need|want) it))"
)
_SUBJECT = re.compile(
    r"(?:i|we|he|she|they|it|that|someone|somebody|nobody|no one|never|no point|non|tanto|ormai|e|(?:(?:me )?l )?h[ao]"
    r"|(?:my|his|her|our|their) \w+ (?:has|have|\w{3,}ed))\b"
)
_SECOND_THOUGHTS = re.compile(
    r"\b(?:will|ll|should|might|may|maybe|perhaps|think|thought|guess|suppose|(?:not|t|un) ?(?:\w+ )?sure|ready|yet"
    r"|wrong|mistake|meant?|(?<!t )(?:want|need)\w*(?! it\b)|have to|prefer\w*|rather|like|chang\w+|keep\w*|still"
    r"|wait\w*|hold|stop|ask|check|though|however|when|until|once|and|you|jok\w+|kidding"
    r"|not (?:it|that|this|now|right|the)|t do|(?:t|not)$"
    r"|forse|pero|prima|dopo|sicur[oa]|ancora|vorre\w+|dev[oe]|voglio|vuole|aspett\w+|sbagli\w+|ripens\w+|cambi\w+)\b"
)
_CLITIC = re.compile(r"(?:glie|me|ce)?l[oaie]$")


def read_answer(message: str, call: ToolCall, texts: Texts, about: str = "") -> Answer:
    """What `message` says to a question about `call`. `about` has more words for it: the request, the question."""
    if (plain := texts.answer_in(message)) is not None:
        return "yes" if plain else "no"
    text = _NO_OBJECTION.sub("sure", _plain(message))
    if _YES.match(text):
        text = _ASSURANCE.sub("", text)
    if _NO.search(text):
        rest = _unexplained(_YES.sub("", _NO.sub("", text)), call, about) - _HESITATIONS
        if _YES.match(text) and rest:
            return "yes_and_more"
        return "no_and_more" if rest else "no"
    if text in ("cancel", "cancel that", "annulla"):
        return "no"
    has_yes = bool(_YES.search(text))
    rest = _unexplained(_YES.sub("", text), call, about)
    is_clear = not rest and not _NO_ANSWER.match(text) and re.fullmatch(r"[\w\s.,!;:'’\-–—👍]*", message)
    if is_clear and (has_yes or _is_order(text, call)):
        return "yes"
    return "yes_and_more" if is_agreement(message) else "other"


def reason_after_a_yes(message: str) -> str:
    """The plain statement that follows a firm yes, as in "Yes, she can go". Empty if it may hold a second thought."""
    yes = _FIRM_YES.match(message)
    if yes is None or not re.fullmatch(r"[\w\s.,!;:'’\-–—]*", message):
        return ""
    rest = " ".join(words(message[yes.end() :]))
    reason = _YES.sub("", rest).replace("please", "").strip()
    # "It has happened before" tells of the past.
    told = reason.removesuffix(" before") if re.search(r"\b(?:ha(?:s|ve)|ve|been)\b", reason) else reason
    has_a_change = _CHANGES & (terms(told) | word_set(told))
    is_plain = _SUBJECT.match(reason) and not has_a_change and not _SECOND_THOUGHTS.search(rest)
    return reason if is_plain else ""


def is_refusal(message: str) -> bool:
    return bool(_NO.match(" ".join(words(message))))


def is_agreement(message: str) -> bool:
    text = _plain(message)
    return bool(_YES.match(text)) and not text.startswith(("good ", "great "))


def _plain(message: str) -> str:
    """Its words, from the answer on. "Sadly yes" is as firm as "yes"."""
    return _RELUCTANCE.sub("", " ".join(words(message)))


def _is_order(text: str, call: ToolCall) -> bool:
    """Whether the text is the call's own verb, as "send it" is. A bare "cancel" may well mean the question."""
    verb, *rest = text.removeprefix("please ").split() or [""]
    return verb not in ("cancel", "annulla", "drop", "scrap") and _is_verb_of(verb, call) and len(rest) <= 3


def _unexplained(text: str, call: ToolCall, about: str) -> set[str]:
    """The words that add something. A number or a date always does, unless the call has it."""
    known = terms(f"{call.name} {json_text(call.arguments)}")
    if not find_moments(text, datetime.now()) and not any(max(said.values) > 1 for said in find_numbers(text)):
        known |= (terms(about) | word_set(about) & SMALL_WORDS) - _CHANGES
    return {
        word
        for word in text.split()
        if word not in _COURTESIES
        and (word if word.isdigit() else stem(word)) not in known
        and not _is_verb_of(word, call)
    }


def _is_verb_of(word: str, call: ToolCall) -> bool:
    return not verbs_of(call.name).isdisjoint((word, _CLITIC.sub("", word)))
