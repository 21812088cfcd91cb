"""Ends a prompt where the model is to write on: at a new reply, in its reasoning, or in text that was begun for it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from local_inference.chat.messages import Message
from local_inference.chat.prompts.renderer import Renderer, Setting
from local_inference.chat.syntax.description import Reasoning, Syntax
from local_inference.chat.syntax.types import Thinking
from local_inference.core.prompt import Prompt


class ReplyStart(NamedTuple):
    """A prompt, with the syntax and the state of reasoning in which what follows it is read."""

    prompt: Prompt
    syntax: Syntax
    thinking: Thinking


class Dialogue(NamedTuple):
    """The finished messages, and the reply so far."""

    history: Sequence[Message]
    begun: Message = Message.assistant()

    @classmethod
    def of(cls, messages: Sequence[Message]) -> "Dialogue":
        """Split off a last message from the assistant, which is unfinished unless it ends with calls."""
        if messages and messages[-1].role == "assistant" and not messages[-1].tool_calls:
            return cls(messages[:-1], messages[-1])
        return cls(messages)

    def finished_by(self, rest: Message) -> list[Message]:
        begun = self.begun
        whole = replace(rest, content=begun.content + rest.content, reasoning=begun.reasoning + rest.reasoning)
        return [*self.history, whole]


def start_reply(
    renderer: Renderer, syntax: Syntax, dialogue: Dialogue, setting: Setting, *, needs_block: bool
) -> ReplyStart:
    """Where the reply begins. With `needs_block`, reasoning is opened even if the template leaves that to the model."""
    prompt = renderer.render(dialogue.history, setting)
    state = syntax.thinking_after(prompt.text, setting.thinking)
    text = dialogue.begun.content
    thought = dialogue.begun.reasoning if setting.thinking else ""
    gap = renderer.seams(setting).gap
    if block := syntax.reasoning:
        if state == "allowed" and (
            needs_block or thought or _is_asked_in_words(block, renderer, setting) or (block.always and text)
        ):
            lead = "" if prompt.text[-1:].isspace() else syntax.lead
            prompt = renderer.extended(prompt, lead + block.opening)
            state = "open"
        if state == "open":
            prompt = renderer.extended(prompt, "", thought)
            if setting.thinking and not text:
                return ReplyStart(prompt, syntax.inside_reasoning() if thought else syntax, "open")
            prompt = renderer.extended(prompt, block.closing)
            state = "off"
            gap = ""
    if not text:
        return ReplyStart(prompt, syntax.after_gap(gap), state)
    return ReplyStart(renderer.extended(prompt, gap + syntax.answer.opens[0], text), syntax.inside_text(), "off")


def _is_asked_in_words(block: Reasoning, renderer: Renderer, setting: Setting) -> bool:
    """Whether the template's own system message asks for reasoning. Under any other, its model tends to skip it."""
    return setting.thinking and block.open in renderer.lasting((), replace(setting, tools=())).text
