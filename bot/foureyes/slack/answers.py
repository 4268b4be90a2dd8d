"""The model's words, with code's own under them. Those are in a kind of block that the model's text never gets."""

from collections.abc import Sequence
from dataclasses import replace

from foureyes.conversations.effects import LABEL
from foureyes.slack import blocks, replies
from foureyes.slack.blocks import Block, Post


def posts(text: str, lines: Sequence[str], *, with_call: bool) -> list[Post]:
    """The lines are in the answer's last message, so that no crash can leave the end of an answer without them."""
    found = list(replies.answer(text))
    if lines and lines[0] != LABEL:
        # A notification shows only its start, and no other says that nothing was changed.
        found = [replace(each, text=f"{blocks.notification(lines[0])}\n{each.text}") for each in found]
    if found and with_call:
        found[0] = replace(found[0], blocks=[blocks.context("The model says:"), *found[0].blocks])
    if found:
        found[-1] = replace(found[-1], blocks=[*found[-1].blocks, *effects(lines)])
    return found


def effects(lines: Sequence[str]) -> list[Block]:
    return [blocks.context(blocks.plain("\n".join(lines)))] if lines else []
