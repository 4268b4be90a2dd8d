"""A prompt's card: a question, or something for the requester to look over before the turn goes on."""

from foureyes.conversations.prompts import Prompt
from foureyes.slack import answers, blocks
from foureyes.slack.blocks import Block, Post, mention, span, words
from foureyes.slack.cards import buttons, requests, status
from foureyes.slack.directory import Workspace
from foureyes.slack.threads import SlackThread

# The two buttons, and what each leaves on the card.
_CHOICES = {
    "step": ("Continue", "Stop", "Continued", "Stopped"),
    "search": ("Continue", "Stop", "Continued", "Stopped"),
    "result": ("Continue", "Stop", "Continued", "Stopped"),
    "draft": ("Send", "Discard", "Sent", "Discarded"),
    "consent": ("Confirm", "Decline", "Confirmed", "Declined"),
}
_CAUTIONS = {
    "consent": "⚠️ It will receive this thread's messages to foureyes, database schemas and the results of tools.",
    "search": "⚠️ The query leaves the company, and this conversation has read data. Check that it holds none.",
}


def card(prompt: Prompt, workspace: Workspace, *, lean: bool = False) -> Post:
    if prompt.purpose == "question":
        return _question(prompt)
    text, files = requests.text_or_file(prompt.text, f"{requests.file_name(prompt.id, prompt.revision)}.txt", lean)
    caution = [blocks.rich(words(_CAUTIONS[prompt.purpose]))] if prompt.purpose in _CAUTIONS else []
    called = f" {mention(prompt.requester)}" if prompt.is_open else ""
    drawn = [_headline(prompt), *text, *answers.effects(prompt.effects), *caution, *_foot(prompt, workspace)]
    return Post(f"{_notification(prompt)}{called}", drawn, files)


def stub(prompt: Prompt, workspace: Workspace) -> Post:
    """In the thread of a prompt that only its requester may see."""
    private = blocks.context(f"{mention(prompt.requester)} has it in a direct message, to review.")
    return Post(
        _notification(prompt), [_headline(prompt), *([private] if prompt.is_open else _foot(prompt, workspace))]
    )


def _shown_as(prompt: Prompt) -> str:
    return "applied" if prompt.state == "accepted" else prompt.state


def _headline(prompt: Prompt) -> Block:
    return blocks.rich(words(f"{status.SIGNS[_shown_as(prompt)]} ", span(blocks.clip(prompt.summary, 300), "bold")))


def _notification(prompt: Prompt) -> str:
    return blocks.notification(f"Request {prompt.id}: {prompt.summary}. {status.STATES[_shown_as(prompt)]}.")


def _foot(prompt: Prompt, workspace: Workspace) -> list[Block]:
    go, halt, went, halted = _CHOICES[prompt.purpose]
    value, who = f"{prompt.id}:{prompt.revision}", mention(prompt.requester)
    if prompt.is_open:
        edit = [blocks.button("Edit", "edit", value)] if prompt.editable else []
        offered = [blocks.button(go, "approve", value, "primary"), *edit, blocks.button(halt, "cancel", value)]
        place = SlackThread.of(prompt.origin)
        thread = blocks.link(workspace.link(place.channel, place.thread), "this thread")
        whose = f"For {thread}. Only you see it." if prompt.private else f"{who} decides."
        whose += " Reply in its thread to have it rewritten." if prompt.purpose == "draft" else ""
        return [buttons.row(prompt, *offered), blocks.context(whose)]
    if prompt.purpose == "draft" and prompt.answer:
        return [blocks.context(f"Sent back by {who}. The new draft comes as a new message.")]
    if not prompt.decided_by:
        return [blocks.context(f"{status.STATES[_shown_as(prompt)]}.")]
    edited = " after an edit" if prompt.superseded and prompt.state == "accepted" else ""
    return [blocks.context(f"{went if prompt.state == 'accepted' else halted} by {who}{edited}.")]


def _question(prompt: Prompt) -> Post:
    drawn, asked = [blocks.rich(words(prompt.summary)), *answers.effects(prompt.effects)], mention(prompt.requester)
    if prompt.is_open:
        if choices := prompt.arguments.get("choices"):
            value = f"{prompt.id}:{prompt.revision}"
            offered = (blocks.button(each, f"answer:{n}", value) for n, each in enumerate(choices))
            drawn.append(buttons.row(prompt, *offered))
        drawn.append(blocks.context(f"{asked}, {'choose one or ' if choices else ''}reply in this thread."))
    elif prompt.state == "accepted":
        drawn.append(blocks.context(f"{asked} answered:", blocks.plain(blocks.clip(prompt.answer, 200))))
    else:
        drawn.append(blocks.context(f"Not answered: {prompt.state}."))
    return Post(f"{asked} {blocks.notification(prompt.summary)}", drawn)
