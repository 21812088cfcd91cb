"""Whether a message asks, orders or only remarks, going by the small words of English and Italian."""

import re

from local_inference.assistant.checks.terms import SMALL_WORDS, terms, word_set
from local_inference.assistant.language.plain_words import COURTESIES, words

_SINGULAR_PRONOUNS = word_set("it that he she him her his")
EVERY = word_set("all every each both everything tutti tutte tutto ogni entrambi entrambe")
PRONOUNS = _SINGULAR_PRONOUNS | word_set("its this they them their those lui lei quel quell quello quella")
_READ_CHARACTERS = 1000
_ASKING = re.compile(
    r"(?:(?:and|so|ok|e) )?(?:(?:what|how|when|where|who)s?|which|why|is|are|does|did|any(?:thing|one)?|am i"
    r"|(?:do|has|have|was|were) (?:i|we|you|they|he|she|there)|che|chi|quant[oaie]|quando|dove|qual[ei]?|cosa)\b"
)
_WH_WORD = re.compile(
    r"(?:(?:remind|tell|show) me )?(?:(?:what|when|where|who)s?|which|how (?:much|many|long))\b"
    r"(?! (?:about|if|a)\b)(?!.* please)"
)
_WISH = re.compile(
    r"\b(?:(?:can|could|would|will) (?:you|i|we|someone|somebody)|(?:can|could) they|please|pls"
    r"|want|need|d like|would like|let s|let me (?:talk|speak)|have to|must"
    r"|puoi|potete|posso|potresti|vorrei|voglio|devo|per favore|mi serve)\b|^mi \w+i\b"
)
_STATEMENT = re.compile(
    r"(?:i|you|we|he|she|they|it|my|your|this|that|what a|haha|lol|love|hope|poor|cheers|perfect|nice|cool|lovely"
    r"|awesome|brilliant|io|sei|sono|che bell[oa]|perfetto|ottimo)\b|(?:\w+ ){1,2}(?:is|are|was|were)\b"
)
_COURTESY = re.compile(
    r"\b(?:hi|hiya|yo|hello|hey|ta|good (?:morning|afternoon|evening|night)|^morning"
    r"|how are you(?: doing)?|how s it going|thanks"
    r"|thank you|thx|cheers|bye|goodbye|see you|ciao|salve|buongiorno|buonasera|buonanotte|come (?:va|stai)|grazie"
    r"|a presto|arrivederci|hallo|guten (?:morgen|tag|abend)|danke|tschuss|bonjour|bonsoir|salut|merci|au revoir"
    r"|hola|buen[oa]s (?:dias|tardes|noches)|gracias|adios|ola|obrigad[oa]|привет|спасибо|你好|谢谢你?)\b"
)
_COUNT = re.compile(
    r"(?i)\b(?:twice|thrice|times|volte|couple|another|again|x ?\d|(?:[2-9]|two|three|four|five|due|tre|quattro)"
    r" (?!(?:days?|hours?|weeks?|min\w*|am|pm|giorni|ore|euros?|dollars?|to|for|at)\b)[^\W\d]+)\b"
)
_JOINT = re.compile(r"(?i)[,;.\n] *\w|\b(?:and|then|also|plus|all|every|each|both|e|poi|anche|tutt[ie])\b")
_ITALIAN = re.compile(r"\b(?:il|la|lo|gli|le|un|una|di|del|dell[aeo]?|che|ci|ho|alle|al|sul|nel|quant[oaie]|mi)\b")
_INTERJECTIONS = re.compile(
    r"^(?:(?:and|but|so|then|now|also|just|ok|okay|right|fine|well|oh|ah|hm+|um|ugh|wow|god|actually|anyway"
    r"|no worries|e|poi|ora|allora) ?\b ?)+"
)
_CLAUSE_END = re.compile(r"[,;:.!?]\s|\n")
_WISH_FOR_A_DEED = re.compile(
    r"^(?:(?:can|could|would|will) you |please |(?:mi )?(?:puoi|potete|potresti|riesci a) |mi (?=\w+i )"
    r"|i (?:want|need|d like|would like) to |vorrei )+"
)
_INFLECTED = re.compile(r"\w{2,}[^e]ed|\w{3,}ing")
_OBJECT = word_set(
    "the a an my our his her their me us him it them this that these those some both everything down up off out "
    "il lo la l i gli le un uno una dei delle dell"
)
_NO_VERB = SMALL_WORDS | word_set(
    "love like hate thank not no why when where after before since because though hang let"
)
_IN_WORDS = terms(
    "know see learn understand sapere vedere dici dai "
    "tell say explain describe write rewrite draft compose translate summarize list name give suggest recommend help "
    "teach show define spell count calculate solve convert compare correct fix check plan imagine pretend guess ask "
    "quiz answer talk chat sing read repeat continue think pick choose make invent wish "
    "dimmi dammi racconta spiega scrivi traduci riassumi elenca suggerisci consiglia aiutami calcola correggi"
)
_TAKING_BACK = re.compile(
    r"(?i)\W*(?:(?:oh|ah|actually|anzi)\W+)?"
    r"(?:never ?mind|forget (?:it|that)|wait\b|hold on|no[,.!]|on second thought|lascia (?:stare|perdere))"
)
_ABILITIES = re.compile(
    r"\bwhat can i (?:do (?:here|in this \w+|with you)|(?:ask|use) you(?: for)?)$"
    r"|\bwhat (?:\w+ ){0,3}(?:can you|are you able to|you can) (?:\w+ )?(?:do|help)(?: (?:me|us|for|with|here))*$"
    r"|\bcosa (?:sai|puoi) fare(?: per me)?$"
)
_KNOWLEDGE = re.compile(
    r"\b(?:stands? for|what does [\w ]+ means?|meaning of|how (?:do|would) (?:you|i) (?:say|spell|pronounce)"
    r"|difference between|tips?|advice|capital of|who (?:wrote|invented|painted|discovered)"
    r"|what (?:s|is) (?:an? |the (?:name|word|term) for)|what (?:s|is|are) an? [\w ]+ called"
    r"|how many \w+ (?:are )?(?:there )?(?:in|has|does) (?:an?|one|two|three)|joke|are you an?|who are you"
    r"|cosa (?:significa|vuol dire)|come si dice|consigli[oa]?|barzelletta)\b"
)
_GOING_ON = re.compile(
    r"^(?:and|what about|how about|e|ora|now)\b|\b(?:too|as well|same|instead|anche|make (?:it|that))\b"
)
_CORRECTION = re.compile(
    r"\b(?:oops|whoops|typo|sorry|i meant?|actually|instead|rather|make (?:it|that)|my (?:bad|mistake)|correction"
    r"|(?:swap|switch|change) (?:it|that)|it should (?:be|have been)"
    r"|anzi|invece|scusa|intendevo|facciamo)\b|^(?:(?:oh|ah|ugh|hm+) )?no\b"
)
_POINTING = re.compile(r"^(?:e )?\w{2,}[aei]l[oa]\b")
_PART_END = re.compile(r"(?i),? (?:and then|and also|and|then|e poi|e|poi) |[.;?!] +")
_MOST_PARTS = 4
_LAUGHTER = re.compile(r"\b(?:lol|a?(?:ha){2,}h?|(?:ah){2,})$")
_TAG = re.compile(r"\b(?:n t (?:it|they|you|he|she)|right|vero)$")


def is_question(message: str) -> bool:
    """Whether it asks to know something. "Can you" and "please" make an order of it."""
    plain = _plain(message)
    if _WH_WORD.match(plain) or plain.startswith(("tell me ", "explain ")):
        return True
    return not _WISH.search(plain) and ("?" in message or bool(_ASKING.match(plain))) and not _TAG.search(plain)


def is_order(message: str) -> bool:
    """Whether it has a wish or an imperative."""
    return not is_question(message) and bool(_WISH.search(_plain(message)) or ordered_verbs(message))


def has_a_wish(message: str) -> bool:
    """Whether it says "I need" or "can you", and so stands by itself. A mere "please" may end any fragment."""
    return bool(_WISH.search(_plain(message).replace("please", "")))


def ordered_verbs(message: str) -> list[str]:
    """The first word of each clause that begins as an imperative does: a telling word, then an object or a name."""
    verbs = []
    for clause in _CLAUSE_END.split(message[:_READ_CHARACTERS]):
        text = _WISH_FOR_A_DEED.sub("", _INTERJECTIONS.sub("", _COURTESY.sub("", _plain(clause)).strip()))
        verb, after, *_ = [*text.split(), "", ""]
        has_object = after in _OBJECT or after.isdigit() or (bool(after) and after.capitalize() in clause)
        if has_object and verb not in _NO_VERB and not _INFLECTED.fullmatch(verb) and not _STATEMENT.match(text):
            verbs.append(verb)
    return verbs


def orders_a_deed(message: str) -> bool:
    """Whether it orders something that words alone cannot do."""
    verbs = ordered_verbs(message)
    return bool(verbs) and not is_question(message) and _IN_WORDS.isdisjoint(terms(" ".join(verbs)))


def asks_for_words(message: str) -> bool:
    """Whether it begins with an order that words alone can meet, as "translate" and "help" are."""
    return bool(_IN_WORDS & terms("".join(_WISH_FOR_A_DEED.sub("", _plain(message)).split()[:1])))


def has_a_courtesy(message: str) -> bool:
    return bool(_COURTESY.search(_plain(message)))


def is_courtesy(message: str) -> bool:
    """Whether it only greets, thanks or takes leave, perhaps with a name."""
    rest, count = _COURTESY.subn("", _plain(message))
    left = [word for word in rest.split() if word not in COURTESIES | SMALL_WORDS]
    return count > 0 and len(left) <= 1 and not any(map(str.isdigit, rest)) and not re.search(r"\b(?:yes|si)\b", rest)


def is_remark(message: str) -> bool:
    """Whether it is a greeting, thanks or a plain statement, which seldom asks for anything."""
    plain = _plain(message)
    if is_courtesy(message):
        return True
    text = _COURTESY.sub("", plain).strip()
    rest = _INTERJECTIONS.sub("", text)
    has_greeting = (_COURTESY.match(plain) or plain.endswith(" thanks")) and not any(map(str.isdigit, plain))
    is_statement = _STATEMENT.match(text) or _STATEMENT.match(rest) or not rest
    is_aside = has_greeting or _TAG.search(plain) or _LAUGHTER.search(plain)
    return bool(is_statement or is_aside) and not is_order(message) and not is_question(message)


def takes_back(message: str) -> bool:
    return bool(_TAKING_BACK.match(message))


def asks_for_abilities(message: str) -> bool:
    return bool(_ABILITIES.search(_plain(message)))


def asks_for_knowledge(message: str) -> bool:
    """Whether it asks for a definition, a translation, advice or the like, which the model has by itself."""
    return bool(_KNOWLEDGE.search(_plain(message)))


def goes_on(message: str) -> bool:
    """Whether it leans on the message before, as "and Rome?" and "that one too" do."""
    return bool(_GOING_ON.search(_plain(message)))


def points_to_one(message: str) -> bool:
    """Whether it has a word for one thing that has come up, as "it" and the end of "spostala" are, or corrects."""
    plain = _plain(message)
    return not _SINGULAR_PRONOUNS.isdisjoint(plain.split()) or bool(_POINTING.search(plain)) or corrects(message)


def corrects(message: str) -> bool:
    return bool(_CORRECTION.search(_plain(message)))


def parts_of(message: str) -> list[str]:
    """The things that it asks for, if they are several. Each after the first begins as an order or a question does."""
    text = message[:_READ_CHARACTERS]
    parts = []
    start = 0
    for end in _PART_END.finditer(text):
        following = _PART_END.split(text[end.end() :], 1)[0]
        if ordered_verbs(following) or _WH_WORD.match(_plain(following)):
            parts.append(text[start : end.start()])
            start = end.end()
    return [*parts, text[start:]] if 0 < len(parts) < _MOST_PARTS else []


def asks_to_repeat(message: str) -> bool:
    """Whether equal calls may be meant, as for "louder, twice" or "add two coffees"."""
    return bool(_COUNT.search(message[:_READ_CHARACTERS]))


def has_several_parts(message: str) -> bool:
    return bool(_JOINT.search(message.strip()[:_READ_CHARACTERS]))


def is_italian(text: str) -> bool:
    return bool(_ITALIAN.search(_plain(text)))


def _plain(message: str) -> str:
    return " ".join(words(message[:_READ_CHARACTERS])).replace("n t ", " n t ")
