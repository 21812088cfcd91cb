"""Messages as turns that one template shows in full, with everyone's text shielded."""

import hashlib
import re
from collections.abc import Sequence

from local_inference.chat.messages import Message
from local_inference.chat.prompts.habits import Habits
from local_inference.chat.prompts.images import STAND_IN, text_with_stand_ins
from local_inference.chat.prompts.input_form import Data, with_system_turn
from local_inference.chat.prompts.instructions import (
    IMAGE_FOLLOWS,
    NO_RESULT,
    describe_images,
    describe_results,
    describe_tools,
)
from local_inference.chat.prompts.order import in_order, with_name_in_text
from local_inference.chat.prompts.pairing import AnsweredCall, PairedMessage, pair_results
from local_inference.chat.prompts.shield import Shield
from local_inference.chat.prompts.text import paragraphs
from local_inference.chat.syntax.description import Syntax
from local_inference.chat.syntax.types import ParsedCall
from local_inference.chat.syntax.writer import write_calls

_SHORT_ID = re.compile("[A-Za-z0-9]{9}")


class Layout:
    """Lays out one history. What the template cannot show, such as tools or calls, is written into what it can."""

    def __init__(self, habits: Habits, syntax: Syntax, shield: Shield) -> None:
        self._habits = habits
        self._syntax = syntax
        self._shield = shield
        self._turns: list[Data] = []
        self._ids: set[str] = set()

    def arrange(
        self, messages: Sequence[Message], declarations: list[Data], opened: bool
    ) -> tuple[list[Data], list[Data]]:
        """The turns, and the tools that are left for the template to show."""
        entries = pair_results(messages)
        several_assistants = len({message.name for message in messages if message.role == "assistant"}) > 1
        previous = None
        for entry in entries:
            turn = self._turn(entry.message, several_assistants)
            if entry.calls:
                self._add_calls(turn, entry, unfinished=entry is entries[-1] and not opened)
            elif turn["role"] == "tool":
                self._add_lone_result(turn, previous)
                continue
            else:
                self._turns.append(turn)
            previous = entry.message
        turns = self._turns
        if declarations and not self._habits.shows_tools:
            turns = with_system_turn(turns)
            turns[0]["content"] = paragraphs(turns[0]["content"], describe_tools(self._syntax, declarations))
            declarations = []
        asked = any(message.role == "user" for message in messages)
        turns = in_order(turns, self._habits, asked=asked, opened=opened)
        for turn in turns:
            turn["content"] = self._shield.cover_switches(turn["content"])
        return turns, declarations

    def _turn(self, message: Message, several_assistants: bool) -> Data:
        cover = self._shield.cover
        turn: Data = {"role": message.role, "content": text_with_stand_ins(message, self._shield)}
        if message.reasoning:
            turn["reasoning_content"] = turn["thinking"] = cover(message.reasoning)
        if message.tool_call_id:
            turn["tool_call_id"] = cover(message.tool_call_id)
        if not message.name:
            return turn
        named = turn | {"name": cover(message.name)}
        if message.role in self._habits.roles_with_names:
            return named
        # A model copies a label on its own replies, so they get one only where there are others to tell them from.
        return with_name_in_text(named) if message.role != "assistant" or several_assistants else turn

    def _add_calls(self, turn: Data, entry: PairedMessage, *, unfinished: bool) -> None:
        single = len(entry.calls) > 1 and not self._habits.shows_parallel_calls
        for group in [[call] for call in entry.calls] if single else [entry.calls]:
            calls = list(map(self._call, group))
            self._turns.append(self._with_calls(turn, calls))
            if not unfinished or any(answered.results for answered in entry.calls):
                self._add_results(list(map(self._result, group, calls)))
            turn = {"role": "assistant", "content": ""}

    def _call(self, answered: AnsweredCall) -> ParsedCall:
        call = answered.call
        return ParsedCall(
            self._shield.cover(call.name), self._shield.cover_json(call.arguments), self._usable_id(call.id)
        )

    def _usable_id(self, id_: str) -> str:
        """An id that no earlier call has, where the template goes by ids. The same history always gets the same."""
        if self._habits.needs_ids:
            while not id_ or id_ in self._ids or (self._habits.needs_short_ids and not _SHORT_ID.fullmatch(id_)):
                id_ = hashlib.sha256(f"{len(self._ids)} {id_}".encode(errors="replace")).hexdigest()[:9]
            self._ids.add(id_)
        return self._shield.cover(id_)

    def _with_calls(self, turn: Data, calls: list[ParsedCall]) -> Data:
        if not self._template_can_write(turn["content"], calls):
            return turn | {"content": "\n".join(filter(None, [turn["content"], write_calls(self._syntax, calls)]))}
        return turn | {"tool_calls": [call.for_template() for call in calls]}

    def _template_can_write(self, text: str, calls: list[ParsedCall]) -> bool:
        habits = self._habits
        if text and habits.shows_text_with_first_calls_only and any("tool_calls" in turn for turn in self._turns):
            return False
        # A model that copied an unescaped C:\new from its history would send a line break.
        strings = (value for call in calls for value in call.arguments.values() if isinstance(value, str))
        if any(sign in string for string in strings for sign in habits.unescaped_signs):
            return not habits.shows_lone_results
        return habits.shows_calls

    def _result(self, answered: AnsweredCall, call: ParsedCall) -> Data:
        """The turn with a call's result. Each call gets exactly one, since most templates pair them by position."""
        texts = [text_with_stand_ins(result, self._shield) for result in answered.results] or [NO_RESULT]
        turn: Data = {"role": "tool", "content": "\n".join(texts)}
        if call.id:
            turn["tool_call_id"] = call.id
        if any(result.name for result in answered.results) or self._habits.needs_result_names:
            turn["name"] = call.name
        return turn

    def _add_results(self, results: list[Data]) -> None:
        self._turns += self._with_images(results) if self._habits.shows_results else [self._as_user_turn(results)]

    def _with_images(self, results: list[Data]) -> list[Data]:
        """The results. Where the template has no place for images in them, a user's turn follows with those."""
        turns = []
        shown = []
        for result in results:
            images = "".join(STAND_IN.findall(result["content"]))
            if images and "tool" not in self._habits.image_markup.roles:
                shown.append(describe_images(result.get("name"), images))
                result = result | {"content": STAND_IN.sub("\n", result["content"]).strip("\n") or IMAGE_FOLLOWS}
            turns.append(result)
        return [*turns, {"role": "user", "content": paragraphs(*shown)}] if shown else turns

    def _add_lone_result(self, result: Data, previous: Message | None) -> None:
        """Add a result that has no call. It may answer one in the previous reply's text, and else must not seem to."""
        after_text = previous is not None and previous.role == "assistant" and not previous.tool_calls
        if after_text and self._habits.shows_lone_results:
            self._turns += self._with_images([result])
        else:
            self._turns.append(self._as_user_turn([with_name_in_text(result)]))

    def _as_user_turn(self, results: list[Data]) -> Data:
        return {"role": "user", "content": describe_results(self._syntax, [turn["content"] for turn in results])}
