"""What a template can take, found by rendering small conversations through it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise, product
from typing import Any, TypeAlias

from local_inference.chat.errors import TemplateError, TemplateLimitError
from local_inference.chat.prompts.images import ImageMarkup
from local_inference.chat.prompts.input_form import Data, InputForm
from local_inference.chat.prompts.text import TAG, common_length
from local_inference.chat.syntax.types import ParsedCall

Render: TypeAlias = Callable[[list[Any], list[Any] | None, bool], str]
"""From a template's `messages`, `tools` and `add_generation_prompt` to a prompt."""

# Three words, since some templates take a name's first word for a server's.
_TOOL_NAMES = ("probe_tool_one", "probe_tool_two")
_TOOL_DESCRIPTION = "probe_description"
_IDS = ("probe0001", "probe0002")
_ARGUMENT = "probe_value"


@dataclass(frozen=True)
class Seams:
    """The text between turns. `dropped` counts the characters of the `opening` that later prompts leave out.

    `gap` is white space between the opening and a reply's text. `before_user` is all from a reply to a user's text.
    """

    after_user: str
    opening: str
    dropped: int
    gap: str
    after_reply: str
    before_user: str

    @property
    def header(self) -> str:
        """The part of the opening that every reply keeps."""
        return self.opening[: len(self.opening) - self.dropped]

    def with_headers(self, prompt: str) -> str:
        """The prompt with a reply's header wherever a turn has ended and no other begins."""
        start = TAG.match(self.header)
        if not (start and self.after_user.strip()):
            return prompt
        unopened = rf"{re.escape(self.after_user)}(?!{re.escape(start[0])}|\Z)"
        return re.sub(unopened, lambda end: end[0] + self.header, prompt)


def find_form(render: Render) -> InputForm:
    """The first form, of each choice, in which the template shows what it is given."""
    form = _form_of_a_question(render)

    def first(talk: str, *changes: dict[str, Any], tools: Sequence[Data] = ()) -> InputForm:
        turns = _conversation(talk)
        wanted = [*_texts(turns), *(tool["function"]["name"] for tool in tools)]
        guesses = (replace(form, **change) for change in ({}, *changes))
        return next((guess for guess in guesses if _has(_attempt(render, guess, turns, tools), wanted)), form)

    def parts(role: str) -> dict[str, Any]:
        return {"roles_with_parts": form.roles_with_parts | {role}}

    form = first("user assistant user", parts("assistant"), {"editable": True})
    form = first("system user", parts("system"))
    form = first("user", {"editable": True}, {"tools_in_system_message": True}, tools=_tools())
    for with_parts, as_text, no_content in product([{}, parts("tool")], [False, True], [False, True]):
        guess = replace(form, arguments_as_text=as_text, calls_without_content=no_content, **with_parts)
        turns = _conversation("user call")
        prompt = _attempt(render, guess, turns, _tools())
        if _shows_a_call(prompt) and _has(prompt, _texts(turns)):
            return guess
    return first("user assistant tool", parts("tool"))


def _form_of_a_question(render: Render) -> InputForm:
    question = _conversation("user")
    for roles, empty_tool_list in product([frozenset[str](), frozenset(["user"])], [False, True]):
        form = InputForm(roles_with_parts=roles, empty_tool_list=empty_tool_list)
        if _has(_attempt(render, form, question, ()), _texts(question)):
            return form
    render(question, [], True)  # The template's own error says the most.
    raise TemplateError("The chat template leaves a user's message out of the prompt.")


class Habits:
    """What a template does with each kind of history. A probe runs when a history first needs its answer.

    Templates behave differently `with_tools`. Past calls alone may be enough to bring that out, so a history
    `with_calls` must suit both ways.
    """

    def __init__(self, render: Render, form: InputForm, source: str, *, with_tools: bool, with_calls: bool) -> None:
        self._attempt = partial(_attempt, render, form)
        self._source = source
        self._tools = _tools() if with_tools else []
        self._tool_lists = [self._tools, _tools()] if with_calls and not with_tools else [self._tools]

    @cached_property
    def seams(self) -> Seams:
        turns = _conversation("user assistant user")
        question, answer, again = _texts(turns)

        def after_question(length: int, opened: bool) -> str:
            return self._attempt(turns[:length], (), opened).partition(question)[2]

        closed = after_question(1, opened=False)
        opened = after_question(1, opened=True)
        later = after_question(3, opened=True)
        after_user = closed[: common_length(closed, opened)]
        before_reply, _, after_reply = after_question(2, opened=False).partition(answer)
        gap = before_reply.removeprefix(opened)
        return Seams(
            after_user=after_user,
            opening=opened[len(after_user) :],
            dropped=len(opened) - max(common_length(opened, later), len(after_user)),
            gap=gap if gap.isspace() else "",
            after_reply=after_reply,
            before_user=later.partition(answer)[2].partition(again)[0],
        )

    # Tools, calls and results

    @cached_property
    def shows_tools(self) -> bool:
        return _TOOL_NAMES[0] in self._attempt(_conversation("user"), _tools())

    @cached_property
    def needs_descriptions(self) -> bool:
        return self.shows_tools and not self._attempt(_conversation("user"), _tools(described=False))

    def prompt_for_tool(self, parameters: Data) -> str:
        """A prompt that offers one tool with these parameters, or nothing if the template fails on them."""
        tools = _tools()
        tools[0]["function"]["parameters"] = parameters
        return self._attempt(_conversation("user"), tools)

    @cached_property
    def shows_calls(self) -> bool:
        return _shows_a_call(self._prompt(_conversation("user call")))

    @cached_property
    def shows_results(self) -> bool:
        return self._takes("user call assistant user") if self.shows_calls else self.shows_lone_results

    @cached_property
    def shows_lone_results(self) -> bool:
        """Whether a result may follow a reply that has no calls."""
        # A template that prints any role at all says nothing of whether its model has seen that of a tool.
        knows_results = self.shows_tools or "tool" in self._source
        return knows_results and self._takes("user assistant tool", "user assistant tool tool assistant user")

    @cached_property
    def shows_parallel_calls(self) -> bool:
        turns = _conversation("user calls")
        prompt = self._prompt(turns)
        return not self.shows_calls or (prompt.count(_ARGUMENT) > 1 and _has(prompt, _texts(turns)))

    @cached_property
    def needs_ids(self) -> bool:
        """Whether calls without ids fail, or are mixed up by a template that looks them up without printing them."""
        turns = _conversation("user calls" if self.shows_parallel_calls else "user call call")
        with_ids = self._prompt(turns)
        without = self._prompt(_without(turns, "id", "tool_call_id"))
        return self.shows_calls and without != with_ids and not (without and _IDS[0] in with_ids)

    @cached_property
    def needs_short_ids(self) -> bool:
        return self.needs_ids and not self._prompt([*_conversation("user"), *_exchange(["call_with_a_long_id"])])

    @cached_property
    def needs_result_names(self) -> bool:
        """Whether a result without a name fails, or leaves empty the only place where its tool is named."""
        turns = _conversation("user call")
        named = self._prompt(turns)
        nameless = self._prompt([*turns[:-1], *_without(turns[-1:], "name")])
        names = [_TOOL_NAMES[0] in prompt.partition(_ARGUMENT)[2] for prompt in (named, nameless)]
        return self.shows_calls and (not nameless or names == [True, False])

    @cached_property
    def shows_text_with_calls(self) -> bool:
        return self._shows_beside_calls("user call", content="probe_aside")

    @cached_property
    def keeps_text_with_calls(self) -> bool:
        """Whether that text is still shown once the turn has its answer."""
        return self._shows_beside_calls("user call assistant user", content="probe_aside")

    @cached_property
    def shows_text_with_first_calls_only(self) -> bool:
        turns = _conversation("user call call")
        turns[3]["content"] = "probe_aside"
        return self.shows_calls and self.shows_text_with_calls and "probe_aside" not in self._prompt(turns)

    @cached_property
    def unescaped_signs(self) -> str:
        """The quote and the backslash, if the template puts an argument in quotes just as it is."""
        turns = _conversation("user call")
        turns[1]["tool_calls"][0]["function"]["arguments"] = {"probe_key": "probe\\path"}
        raw = re.search(r"""(["'])probe\\path""", self._prompt(turns))
        return f"{raw[1]}\\" if raw else ""

    @cached_property
    def takes_reasoning_text_and_calls(self) -> bool:
        return self._shows_beside_calls("user call", content="probe_aside", thinking="?", reasoning_content="?")

    @cached_property
    def omits_headers(self) -> bool:
        """Whether the template may end a turn and go on with the reply, as Gemma 4's does after text beside calls."""

        def is_whole(turns: list[Data]) -> bool:
            prompt = self._prompt(turns)
            return self.seams.with_headers(prompt) == prompt

        turns = _conversation("system user call assistant user")
        aside = [turn | {"content": "probe_aside"} if "tool_calls" in turn else turn for turn in turns]
        return self.shows_calls and is_whole(turns) and not is_whole(aside)

    # Images

    @cached_property
    def image_markup(self) -> ImageMarkup:
        spelling = self._image_spelling("user")
        if not spelling:
            return ImageMarkup()
        in_results = self._image_spelling("user call" if self.shows_calls else "user assistant tool") == spelling
        return ImageMarkup(spelling, frozenset(["user", "tool"] if in_results else ["user"]))

    def _image_spelling(self, talk: str) -> str:
        """The markers that an image part brings into the last turn, between two texts that are both still shown."""
        turns = _conversation(talk)
        before, after = ({"type": "text", "text": text} for text in ("probe_before", "probe_after"))
        turns[-1]["content"] = [before, {"type": "image"}, after]
        between = re.search("probe_before(.*)probe_after", self._prompt(turns), re.DOTALL)
        markers = between and re.search(rf"(?:{TAG.pattern})(?:\w*(?:{TAG.pattern}))*", between[1])
        return markers[0] if markers else ""

    # The order of roles

    @cached_property
    def shows_system(self) -> bool:
        return self._takes("system user", "system user assistant user")

    @cached_property
    def shows_system_to_the_end(self) -> bool:
        """Whether the system message is also shown when the last message is not a user's."""
        last = "call" if self.shows_calls and self.shows_results else "assistant"
        turns = _conversation(f"system user {last}")
        return turns[0]["content"] in self._prompt(turns)

    @cached_property
    def shows_several_systems(self) -> bool:
        return self._keeps_apart("system system system user")

    @cached_property
    def shows_later_systems(self) -> bool:
        talks = ["user system", "user assistant system", "user system assistant system system user"]
        return self._keeps_apart(*talks) and self._takes("system user assistant system user")

    @cached_property
    def takes_no_question(self) -> bool:
        return self._takes("system")

    @cached_property
    def takes_reply_first(self) -> bool:
        turns = _conversation("assistant user")
        as_question = [turns[0] | {"role": "user"}, turns[1]]
        mistaken = any(self._prompt(turns, tools) == self._prompt(as_question, tools) for tools in self._tool_lists)
        return (
            not mistaken
            and self._takes("assistant user")
            and (not self.shows_system or self._takes("system assistant user"))
        )

    @cached_property
    def takes_repeated_users(self) -> bool:
        return self._keeps_apart("user user", "user user user assistant user")

    @cached_property
    def takes_repeated_replies(self) -> bool:
        return self._keeps_apart("user assistant assistant user")

    @cached_property
    def opens_after_reply(self) -> bool:
        return self.takes_repeated_replies and self._takes("user assistant")

    @cached_property
    def takes_user_after_results(self) -> bool:
        exchange = "call" if self.shows_calls else "assistant tool"
        return self._takes(f"user {exchange} user", f"user {exchange} user assistant user")

    @cached_property
    def roles_that_need_text(self) -> frozenset[str]:
        talks = {"system": "system user", "user": "user", "assistant": "user assistant user", "tool": "user call"}

        def fails_when_empty(role: str) -> bool:
            turns = _conversation(talks[role])
            emptied = [turn | {"content": ""} if turn["role"] == role else turn for turn in turns]
            return bool(self._prompt(turns)) and not self._prompt(emptied)

        return frozenset(filter(fails_when_empty, talks))

    @cached_property
    def roles_with_names(self) -> frozenset[str]:
        turns = [turn | {"name": f"name_of_{turn['role']}"} for turn in _conversation("system user assistant tool")]
        prompt = "".join(self._prompt(turns[start:end]) for start, end in [(0, 2), (1, 3), (1, 4)])
        return frozenset(turn["role"] for turn in turns if turn["name"] in prompt)

    def _prompt(self, turns: list[Data], tools: list[Data] | None = None) -> str:
        return self._attempt(turns, self._tools if tools is None else tools)

    def _takes(self, *talks: str) -> bool:
        """Whether the tools and every text of these conversations are shown, and a reply is opened after them."""
        for turns, tools in product(map(_conversation, talks), self._tool_lists):
            prompt = self._prompt(turns, tools)
            usual = self._prompt(_conversation("user"), tools)
            if not _has(prompt, _texts(turns)) or (_TOOL_DESCRIPTION in usual and _TOOL_DESCRIPTION not in prompt):
                return False
            opening = self.seams.opening if usual.endswith(self.seams.opening) else ""
            if turns[-1]["role"] != "tool" and not prompt.endswith(opening):
                return False
        return True

    def _keeps_apart(self, *talks: str) -> bool:
        """Whether the texts are also in order, and do not run into each other more than ordinary turns do."""
        for turns in map(_conversation, talks):
            prompt = self._prompt(turns)
            for first, second in pairwise(_texts(turns)):
                if prompt.find(first) > prompt.find(second) or (first + second in prompt and self.seams.before_user):
                    return False
        return self._takes(*talks)

    def _shows_beside_calls(self, talk: str, **fields: str) -> bool:
        turns = [turn | fields if "tool_calls" in turn else turn for turn in _conversation(talk)]
        return not self.shows_calls or fields["content"] in self._prompt(turns)


def _attempt(render: Render, form: InputForm, turns: list[Data], tools: Sequence[Data], opened: bool = True) -> str:
    """The prompt, or nothing if the template refuses."""
    try:
        return render(*form.apply(turns, list(tools)), opened)
    except TemplateLimitError:
        raise
    except TemplateError:
        return ""


def _conversation(talk: str) -> list[Data]:
    """Turns with the roles that `talk` lists, each with a text of its own. `call` and `calls` bring their results."""
    turns: list[Data] = []
    for word in talk.split():
        if word == "calls":
            turns += _exchange(_IDS)
        elif word == "call":
            turns += _exchange(_IDS[1:] if turns[-1]["role"] == "tool" else _IDS[:1])
        else:
            turns.append({"role": word, "content": f"probe_text_{len(turns)}"})
    return turns


def _exchange(ids: Sequence[str]) -> list[Data]:
    calls = []
    results = []
    for name, id_ in zip(_TOOL_NAMES, ids, strict=False):
        calls.append(ParsedCall(name, {"probe_key": _ARGUMENT}, id_).for_template())
        results.append({"role": "tool", "content": f"probe_result_{id_[-1]}", "tool_call_id": id_, "name": name})
    return [{"role": "assistant", "content": "", "tool_calls": calls}, *results]


def _tools(*, described: bool = True) -> list[Data]:
    parameter = {"type": "string", "description": "A key."} if described else {"type": "string"}
    parameters = {"type": "object", "properties": {"probe_key": parameter}, "required": ["probe_key"]}
    function = {"name": _TOOL_NAMES[0], "description": _TOOL_DESCRIPTION, "parameters": parameters}
    return [{"type": "function", "function": function}]


def _without(value: Any, *keys: str) -> Any:
    if isinstance(value, list):
        return [_without(item, *keys) for item in value]
    if isinstance(value, dict):
        return {key: _without(item, *keys) for key, item in value.items() if key not in keys}
    return value


def _texts(turns: list[Data]) -> list[str]:
    return [turn["content"] for turn in turns if turn["content"]]


def _has(prompt: str, texts: list[str]) -> bool:
    return all(text in prompt for text in texts)


def _shows_a_call(prompt: str) -> bool:
    """Whether it has the whole name and the arguments, and not as Python prints a dict where text was expected."""
    turn = prompt.partition("probe_text_0")[2]
    return _ARGUMENT in turn and _TOOL_NAMES[0] in turn and f"'probe_key': '{_ARGUMENT}" not in turn
