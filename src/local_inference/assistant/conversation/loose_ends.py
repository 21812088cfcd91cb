"""Closing what a conversation leaves open when a turn fails, the user moves on, or a snapshot is restored."""

from collections.abc import Callable

from local_inference.assistant.conversation import call_steps
from local_inference.assistant.conversation.editor import ConversationEditor
from local_inference.assistant.conversation.items import CallItem, NoticeItem
from local_inference.assistant.conversation.snapshot import CallStep, Snapshot
from local_inference.chat.messages import Message


def decline_all(editor: ConversationEditor) -> None:
    """Close the open question with a no, as well as the calls behind it, and drop the offer."""
    editor.set_offer(None)
    if editor.now.question:
        for step in editor.work.steps:
            call_steps.decline(editor, step)
        editor.close_exchange(Message.assistant(editor.texts.declined))


def forget_tools(editor: ConversationEditor) -> None:
    decline_all(editor)
    editor.bar_going_back()
    editor.drop_lists()


def abandon_host_call(editor: ConversationEditor) -> None:
    last = editor.now.items[-1] if editor.now.items else None
    if isinstance(last, CallItem) and last.origin == "host" and last.status == "running":
        call_steps.settle_unknown(editor, CallStep(last.call, "host", item_id=last.id), "interrupted")


def abandon_exchange(editor: ConversationEditor, closing: str) -> None:
    """End an exchange that cannot go on with the words `closing`. The model forgets it, unless a tool ran."""
    if not editor.now.work:
        return
    editor.said.append(closing)
    for step in editor.work.steps:
        item = None if step.item_id is None else editor.now.items[step.item_id]
        if isinstance(item, CallItem) and item.status == "running":
            call_steps.settle_unknown(editor, step, "interrupted")
        else:
            call_steps.skip(editor, step, "interrupted", editor.texts.result_interrupted)
    if editor.work.ran:
        editor.close_exchange(Message.assistant(closing))
    else:
        editor.drop_exchange()


def restore(
    editor: ConversationEditor, snapshot: Snapshot, is_claimed: Callable[[str], bool], *, decline: bool
) -> None:
    """Go on from `snapshot`, and close what it left half done. A question whose yes is spent does not come back."""
    with editor.switching_to(snapshot):
        abandon_host_call(editor)
        if snapshot.offer and is_claimed(snapshot.offer.id):
            editor.set_offer(None)
        if editor.now.question and is_claimed(editor.now.question.id):
            call_steps.settle_unknown(editor, editor.work.steps[0], "already_run")
        if decline:
            decline_all(editor)
        if not editor.now.question:
            abandon_exchange(editor, editor.texts.stopped)
        _tell_of_missing_images(editor)


def _tell_of_missing_images(editor: ConversationEditor) -> None:
    count = sum(image.is_missing for image in editor.now.images.values())
    text = editor.texts.images_missing.format(count=count)
    if count and not any(isinstance(item, NoticeItem) and item.text == text for item in editor.now.items):
        editor.add_notice(text, "images_missing")
