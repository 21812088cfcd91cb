"""What a message that gets no call is: mere talk, or a wish for a deed that no tool does."""

from local_inference.assistant.checks.facts import Facts
from local_inference.assistant.checks.moods import (
    asks_for_knowledge,
    asks_for_words,
    has_a_wish,
    is_order,
    is_question,
    orders_a_deed,
)
from local_inference.assistant.checks.routing import Route

_CHAT = 0.7
_CHAT_IF_IT_SEEMS_SO = 0.3
_SURELY_CHAT = 0.9
_UNFIT = 0.5
_SURELY_FOR_NO_TOOL = 0.9


def is_mere_talk(facts: Facts, route: Route) -> bool:
    """Whether the words speak for no tool, and ask for nothing, or only for what the model knows."""
    seems_so = route.is_idle and (_asks_for_nothing(facts.request) or asks_for_knowledge(facts.request))
    return route.chance_of_chat >= _CHAT_IF_IT_SEEMS_SO if seems_so else _is_chat(facts, route, _CHAT)


def is_only_a_remark(facts: Facts, route: Route) -> bool:
    """Whether it is talk that waits for no answer."""
    return is_mere_talk(facts, route) and _asks_for_nothing(facts.request)


def wants_a_deed(facts: Facts, route: Route) -> bool:
    """Whether it orders what words cannot do, or is worded as those are that no tool fits."""
    request = facts.request
    is_unfit = route.chance_of_none - route.chance_of_chat >= _UNFIT
    is_for_words = is_question(request) or asks_for_words(request)
    return not facts.is_foreign and (orders_a_deed(request) or (is_unfit and not is_for_words))


def is_not_worth_a_push(facts: Facts, route: Route) -> bool:
    """Whether a model that would rather answer in words may be left to. It would go along with an order."""
    is_for_no_tool = route.chance_of_none > _SURELY_FOR_NO_TOOL and not orders_a_deed(facts.request)
    return is_for_no_tool or _is_chat(facts, route, _CHAT)


def is_surely_chat(facts: Facts, route: Route) -> bool:
    """Whether a call would only be written to be held back. Of few tools, one may be for any text."""
    is_sure = _is_chat(facts, route, _SURELY_CHAT) and _asks_for_nothing(facts.request)
    return is_sure and route.has_many_tools and not facts.named_tools


def _is_chat(facts: Facts, route: Route, needed: float) -> bool:
    """A question of general knowledge sounds like chat, but the app may have a tool for it."""
    request = facts.request
    return route.chance_of_chat >= needed and not (is_question(request) or has_a_wish(request))


def _asks_for_nothing(request: str) -> bool:
    return not (is_question(request) or is_order(request))
