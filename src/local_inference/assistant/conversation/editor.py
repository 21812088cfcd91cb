"""The conversation while it changes. Each change leaves a new snapshot, and an event that tells of it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace
from typing import Any

from local_inference.assistant.conversation.events import (
    CheckNote,
    ConversationChanged,
    Event,
    Failure,
    ItemAdded,
    ItemChanged,
    QuestionAsked,
    TurnFailed,
)
from local_inference.assistant.conversation.items import (
    CallItem,
    CallStatus,
    Item,
    Listing,
    NoticeItem,
    Question,
    ReplyItem,
    Screen,
    UserItem,
)
from local_inference.assistant.conversation.shortening import is_shortened, joined, latest_notes, shorten
from local_inference.assistant.conversation.snapshot import (
    CallStep,
    Exchange,
    History,
    LastAnswer,
    MessageStart,
    PendingWork,
    Snapshot,
)
from local_inference.assistant.conversation.texts import Texts
from local_inference.chat.json_values import encodable
from local_inference.chat.messages import Message
from local_inference.chat.syntax.types import TextDelta
from local_inference.core.image import Image

# The notes that wait for the next message may be as long as this many results.
_NOTED_RESULTS = 4
MAX_EDITABLE_MESSAGES = 50
_log = logging.getLogger(__name__)


class ConversationEditor:
    """Makes every change to a conversation, for one turn or for one change between turns.

    `now` is the conversation as it stands. `calls`, `said` and `check_notes` collect a turn's outcome.
    """

    def __init__(self, snapshot: Snapshot, texts: Texts, result_characters: int) -> None:
        self.now = snapshot
        self.texts = texts
        self.calls: dict[int, CallItem] = {}
        self.said: list[str] = []
        self.check_notes: list[CheckNote] = []
        self._result_characters = result_characters
        self._changes: list[tuple[Event, Snapshot]] = []
        self._screens_outdated = False

    @property
    def work(self) -> PendingWork:
        assert self.now.work
        return self.now.work

    def take_changes(self) -> tuple[list[tuple[Event, Snapshot]], bool]:
        """The changes since the last call, and whether they may have put a screen of the app out of date."""
        taken = self._changes, self._screens_outdated
        self._changes = []
        self._screens_outdated = False
        return taken

    def update_work(self, **fields: Any) -> None:
        self._update(work=replace(self.work, **fields))

    def add_user_message(self, text: str, images: tuple[Image, ...] = ()) -> None:
        self._add(UserItem(len(self.now.items), text, images=images), screen=None, last_answer=None)

    def add_editable_message(self, text: str, images: tuple[Image, ...], *, may_call: bool) -> None:
        now = self.now
        list_ids = tuple(listing.id for listing in now.lists)
        start = MessageStart(len(now.items), now.forgotten + len(now.history), now.notes, list_ids, may_call)
        self.add_user_message(text, images)
        self._update(starts=(*now.starts, start)[-MAX_EDITABLE_MESSAGES:])

    def bar_going_back(self) -> None:
        """Something is happening that the conversation cannot take back, so all up to here stays."""
        self._update(starts=(), last_answer=None)

    def go_back(self, earlier: Snapshot) -> None:
        self.now = earlier
        self._update(ConversationChanged(earlier.id))
        self.outdate_screens()

    @contextmanager
    def switching_to(self, snapshot: Snapshot) -> Iterator[None]:
        """Go on from `snapshot`. One event tells of that, and of all that the block changes."""
        self.now = snapshot
        yield
        self._changes = [(ConversationChanged(snapshot.id), self.now)]
        self.outdate_screens()

    def add_notice(self, text: str, code: str) -> None:
        self._add(NoticeItem(len(self.now.items), text, code))

    def report(self, failed: TurnFailed) -> Failure:
        """Tell the user in the transcript, and the developer in the log."""
        message = failed.message_in(self.texts)
        self.add_notice(message, failed.code)
        if failed.cause:
            _log.warning("%s", message, exc_info=failed.cause)
        return Failure(failed.code, message, failed.cause)

    def say(
        self,
        text: str,
        *,
        shown: str = "",
        reasoning: str = "",
        screen: Screen | None = None,
        cut_off: bool = False,
        in_outcome: bool = True,
    ) -> None:
        """Add a reply, of which the start `shown` was streamed already."""
        if rest := text[len(shown) :]:
            self._changes.append((TextDelta(rest), self.now))
        self._add(ReplyItem(len(self.now.items), text, reasoning, screen, cut_off), screen=screen or self.now.screen)
        if in_outcome:
            self.said.append(text)

    def ask(self, question: Question) -> None:
        self.say(question.text)
        self._update(QuestionAsked(question), question=question)

    def close_question(self) -> None:
        self._update(question=None)

    def set_offer(self, offer: Question | None) -> None:
        self._update(QuestionAsked(offer) if offer else None, offer=offer)

    def note_for_model(self, text: str) -> None:
        """Keep `text` for the model, which reads it with the next message."""
        notes = (*self.now.notes, self.shortened(text))
        self._update(notes=latest_notes(notes, _NOTED_RESULTS * self._result_characters, self.texts))

    def note_check(self, check: str, action: str, detail: str) -> None:
        self.check_notes.append(CheckNote(check, action, detail))

    def show_tools(self, names: tuple[str, ...]) -> None:
        self._update(shown_tools=names)

    def remark(self, text: str) -> None:
        """Have the open exchange's reply say `text`, whatever the model writes."""
        self.update_work(remarks=(*self.work.remarks, text))

    def record(self, action: str) -> None:
        self.bar_going_back()
        self.outdate_screens()
        self.note_for_model(self.texts.host_action.format(action=action))
        self.add_notice(action, "recorded")

    def listing(self, collection: str) -> Listing | None:
        return next((listing for listing in self.now.lists if listing.collection == collection), None)

    def keep_list(self, listing: Listing) -> None:
        others = (other for other in self.now.lists if other.collection != listing.collection)
        self._update(lists=(*others, listing), screen=None)
        self.outdate_screens()

    def drop_lists(self) -> None:
        self._update(ConversationChanged(self.now.id), lists=(), screen=None)
        self.outdate_screens()

    def set_history(self, history: History) -> None:
        self._update(history=history, forgotten=self.now.forgotten + len(self.now.history) - len(history))

    def set_fitted_history(self, history: History) -> None:
        """Take the history as it was fitted to the context, and tell the user if exchanges had to go."""
        if len(history) < len(self.now.history):
            self.add_notice(self.texts.forgot, "forgot")
        self.set_history(history)

    def open_exchange(self, notes: tuple[str, ...], message: str, context_line: str, images: tuple[Image, ...]) -> None:
        """Start an exchange with one message, whose `notes` stand for those that wait."""
        first = Message.user(joined(context_line, *notes, message), images)
        history = (*self.now.history, Exchange((first,), context_line))
        self._update(history=history, work=PendingWork(self.now.notes, self.now.lists, message=message), notes=())

    def set_context(self, context: str) -> None:
        """Replace the text that the model reads before the user's message while the exchange is open."""
        if context != self.work.context:
            first, *rest = self._exchanged
            start = first.content.removesuffix(joined(self.work.context, self.work.message)).removesuffix("\n\n")
            self._rewrite_exchange(replace(first, content=joined(start, context, self.work.message)), *rest)
            self.update_work(context=context)

    def tell_model(self, message: Message) -> None:
        self._rewrite_exchange(*self._exchanged, message)

    def close_exchange(self, answer: Message) -> None:
        last_answer = self._last_answer()
        self.set_context("")
        self.tell_model(answer)
        self._update(work=None, last_answer=last_answer)

    def drop_exchange(self) -> None:
        """Take the open exchange out of the history. The notes that it carried wait again."""
        self._update(history=self.now.history[:-1], notes=(*self.work.notes, *self.now.notes), work=None)

    def rounds(self) -> list[list[CallItem]]:
        """The items of the open exchange's calls, round by round. Some may be from before a question."""
        rounds = [message.tool_calls for message in self._exchanged if message.tool_calls]
        if not rounds:
            return []
        items = {item.call.id: item for item in self.now.items if isinstance(item, CallItem)}
        return [[items[call.id] for call in calls if call.id in items] for calls in rounds]

    def tools_read_in_part(self) -> list[str]:
        """The tools whose results in the open exchange were cut."""
        results = (message for message in self._exchanged if message.role == "tool")
        return [result.name or "" for result in results if is_shortened(result.content, self.texts)]

    def leave_out(self, step: CallStep, code: str, reason: str, aside: str = "") -> None:
        """Skip a call that never enters the history. The model reads only `aside`, after its last result.

        Given a refusal as a result of its own, a small model answers from that, and not from what did run.
        """
        self.show_call(step, "skipped", self.texts.result_skipped.format(code=code, message=reason), code)
        *earlier, last = self._exchanged
        if aside and aside not in last.content:
            self._rewrite_exchange(*earlier, replace(last, content=joined(last.content, aside)))

    def place_of(self, step: CallStep) -> int:
        return len(self.now.items) if step.item_id is None else step.item_id

    def show_call(
        self,
        step: CallStep,
        status: CallStatus,
        result: str = "",
        code: str | None = None,
        listing: Listing | None = None,
        images: tuple[Image, ...] = (),
    ) -> CallItem:
        """Add or update the step's item. It holds a copy of the call, so that no listener can change what runs."""
        place = self.place_of(step)
        item = CallItem(
            place,
            deepcopy(step.call),
            step.origin,
            status,
            result,
            code,
            listing,
            confidence=step.confidence,
            images=images,
        )
        self.calls[place] = item
        event = ItemAdded(item) if step.item_id is None else ItemChanged(item)
        self._update(event, items=(*self.now.items[:place], item, *self.now.items[place + 1 :]))
        return item

    def shortened(self, text: str) -> str:
        return shorten(encodable(text), self._result_characters, self.texts)

    def outdate_screens(self) -> None:
        self._screens_outdated = True

    def move_to(self, conversation_id: str) -> None:
        """Go on under another id, and tell the user."""
        notice = self.texts.moved.format(old=self.now.id, new=conversation_id)
        self._update(ConversationChanged(conversation_id), id=conversation_id)
        self.add_notice(notice, "moved")

    @property
    def _exchanged(self) -> tuple[Message, ...]:
        """The messages of the open exchange."""
        return self.now.history[-1].messages

    def _last_answer(self) -> LastAnswer | None:
        """How to have the open exchange answered anew. The app's own words, and those for a broken call, stand."""
        if not (self.work.ran and self.work.needs_answer):
            return None
        calls = (item for round_ in self.rounds() for item in round_)
        if any(item.status == "unknown" or item.code in ("interrupted", "exception") for item in calls):
            return None
        return LastAnswer(len(self.now.items), replace(self.work, notes=(), seen=(), read=(), asked=()))

    def _rewrite_exchange(self, *messages: Message) -> None:
        *earlier, last = self.now.history
        self._update(history=(*earlier, Exchange(messages, last.context_line)))

    def _add(self, item: Item, **fields: Any) -> None:
        self._update(ItemAdded(item), items=(*self.now.items, item), **fields)

    def _update(self, event: Event | None = None, **fields: Any) -> None:
        self.now = replace(self.now, **fields)
        if event:
            self._changes.append((event, self.now))
