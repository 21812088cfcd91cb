"""A call's way from an open step to its result, kept alike in the transcript, the history and the pending work."""

from collections.abc import Sequence
from dataclasses import replace

from local_inference.assistant.conversation.editor import ConversationEditor
from local_inference.assistant.conversation.items import CallItem, CallStatus, Listing
from local_inference.assistant.conversation.snapshot import CallStep
from local_inference.chat.messages import Message
from local_inference.core.image import Image


def begin(editor: ConversationEditor, step: CallStep, status: CallStatus) -> CallStep:
    """Mark the first of the open steps as `asking` or `running`, and return it with its item's id."""
    begun = replace(step, item_id=editor.place_of(step))
    if step.origin != "host":
        editor.update_work(steps=(begun, *editor.work.steps[1:]), ran=editor.work.ran or status == "running")
        editor.close_question()
    editor.show_call(step, status)
    return begun


def settle(
    editor: ConversationEditor,
    step: CallStep,
    status: CallStatus,
    result: str,
    code: str | None = None,
    listing: Listing | None = None,
    images: Sequence[Image] = (),
) -> CallItem:
    """Give the first of the open steps its result. The app's own calls stay out of the open exchange."""
    result = editor.shortened(result)
    if step.origin != "host":
        editor.tell_model(Message.tool(step.call, result, images))
        editor.update_work(steps=editor.work.steps[1:])
        editor.close_question()
    return editor.show_call(step, status, result, code, listing, tuple(images))


def skip(
    editor: ConversationEditor, step: CallStep, code: str, message: str, status: CallStatus = "skipped"
) -> CallItem:
    return settle(editor, step, status, editor.texts.result_skipped.format(code=code, message=message), code)


def decline(editor: ConversationEditor, step: CallStep) -> CallItem:
    return skip(editor, step, "declined", editor.texts.result_declined, "declined")


def settle_unknown(editor: ConversationEditor, step: CallStep, code: str) -> None:
    editor.bar_going_back()
    editor.outdate_screens()
    if step.origin != "host":
        editor.update_work(ran=True)
    settle(editor, step, "unknown", editor.texts.result_unknown, code)
