"""The modals: Edit, Reject, Break glass, a tool's form and Branch."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from foureyes.approvals.request import Request
from foureyes.conversations.prompts import Prompt
from foureyes.slack import blocks, cells
from foureyes.slack.blocks import Block
from foureyes.slack.cards.buttons import confirmation
from foureyes.slack.fields import Field, fields_of
from foureyes_tools import Preview, Tool

LONGEST_INPUT = 3000
_MOST_INPUTS = 98
_LONGEST_ID = 255
_MOST_OPTIONS = 100
_LONGEST_OPTION = 75
_PICKED = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:00\+00:00")
_MULTILINE = ("sql", "answer", "result", "message", "reason")

View = dict[str, Any]


def edit(subject: Request | Prompt, form: Tool, carried: Mapping[str, Any]) -> View:
    shown = subject.revision if isinstance(subject, Request) else subject
    written = prefilled(subject, form)
    fields = dict(fields_of(form))
    if isinstance(subject, Request) and subject.database and written.get("database") == subject.database:
        del fields["database"]  # An edit cannot change it.
    inputs = _inputs(fields, written) or [blocks.context("It has nothing that can be edited now.")]
    votes = " Saving makes a new revision, with a new preview and no votes." if isinstance(subject, Request) else ""
    intro = blocks.context(blocks.plain(f"{blocks.clip(shown.summary, 300)}.{votes}"))
    return _view("edit", f"Edit request {subject.id}", "Save", [intro, *inputs], carried)


def prefilled(subject: Request | Prompt, form: Tool) -> dict[str, str]:
    fields, arguments = fields_of(form), (subject.revision if isinstance(subject, Request) else subject).arguments
    written = {name: field.written(arguments.get(name, field.default)) for name, field in fields.items()}
    if isinstance(subject, Request):
        # What "tomorrow 03:00" meant when it was asked.
        written |= {name: _picked(subject.revision.timing.at) for name in fields if fields[name].kind == "moment"}
    return written


def _picked(seconds: float | None) -> str:
    """A picker holds whole minutes."""
    return datetime.fromtimestamp(seconds // 60 * 60, UTC).isoformat() if seconds else ""


def reject(request: Request, carried: Mapping[str, Any]) -> View:
    hint = "The agent gets this as feedback, and may propose something else." if request.proposal.by_model else None
    reason = _input(Field("reason", "text", required=False, description=hint), "")
    intro = blocks.context(blocks.plain(blocks.clip(request.revision.summary, 300)))
    return _view("reject", f"Reject request {request.id}", "Reject", [intro, reason], carried)


def break_glass(request: Request, preview: Preview, timing: Sequence[Block], carried: Mapping[str, Any]) -> View:
    """It repeats the statement, and the warning that Approve would have given."""
    where = f", on {request.database}" if request.database else ""
    what = [blocks.words(blocks.span(f"{blocks.clip(request.revision.summary, 300)}{where}", "bold"))]
    what += [blocks.code(blocks.clip(cells.revealed(preview.statement), 2000))] if preview.statement else []
    # Its requester may not see such a preview, and so none of its warnings.
    visible = replace(preview, warnings=()) if request.revision.restricted_rows else preview
    cautions = {
        confirmation(visible)[1]: preview.inexact,
        "It cannot be undone.": request.is_write and not request.revision.undoable,
    }
    what += [blocks.words(f"⚠️ {caution}") for caution, holds in cautions.items() if holds]
    effect = "This runs it *with no approval*" + (", and no sooner than its card says" if timing else "")
    effect += ". The approvers are called now, and every day until one of them has reviewed it."
    hint = "Why it cannot wait. The approvers read this, and the audit log keeps it."
    reason = _input(Field("reason", "text", required=True, description=hint), "")
    parts = [blocks.rich(*what), *timing, blocks.section(effect), reason]
    return _view("break_glass", f"Run request {request.id}", "Break glass", parts, carried)


def form(tool: Tool, carried: Mapping[str, Any]) -> View:
    inputs = _inputs(fields_of(tool), {name: field.written(field.default) for name, field in fields_of(tool).items()})
    intro = blocks.context(blocks.plain(blocks.clip(tool.description.partition("\n")[0], 500)))
    return _view("form", tool.name, "Run" if tool.risk == "read" else "Preview", [intro, *inputs], carried)


def branch(message: str, results: Sequence[tuple[int, str, str]], carried: Mapping[str, Any]) -> View:
    intro = blocks.context("Change the message or one result. It continues in a new thread, and undoes no data.")
    inputs = [_input(Field("message", "text", required=True), message)]
    for index, tool, text in results[:25]:
        result = _input(Field("result", "text", required=False), text, label=f"Result of {tool}")
        inputs.append({**result, "block_id": f"result:{index}"})
    return _view("branch", "Branch from here", "Branch", [intro, *inputs], carried)


def carried_by(view: View) -> dict[str, Any]:
    carried: dict[str, Any] = json.loads(view["private_metadata"])
    return carried


def typed_in(view: View) -> dict[str, str]:
    """Each input's text, by its block id."""
    states = {name: next(iter(block.values())) for name, block in view["state"]["values"].items()}
    return {
        name: state.get("value")
        or state.get("selected_date")
        or _picked(state.get("selected_date_time"))
        or (state.get("selected_option") or {}).get("value")
        or ""
        for name, state in states.items()
    }


def changed(typed: Mapping[str, str], prefilled: Mapping[str, str]) -> dict[str, str]:
    """An untouched input keeps its exact value, whatever Slack does to the space around it."""
    return {name: text for name, text in typed.items() if text.strip() != prefilled.get(name, "").strip()}


def errors(problems: Mapping[str, str], inputs: Iterable[str]) -> dict[str, Any]:
    """Slack shows an error only beside an input, so any other goes beside the first."""
    names = list(inputs)
    shown = {name if name in names else names[0]: blocks.clip(text, 500) for name, text in problems.items()}
    return {"response_action": "errors", "errors": shown}


def _view(name: str, title: str, submit: str, parts: Sequence[Block], carried: Mapping[str, Any]) -> View:
    view = {
        "type": "modal",
        "callback_id": name,
        "title": blocks.plain(blocks.clip(title, 24)),
        "close": blocks.plain("Close"),
        "private_metadata": json.dumps(carried),
        "blocks": list(parts),
    }
    return {**view, "submit": blocks.plain(submit)} if any(part["type"] == "input" for part in parts) else view


def _inputs(fields: Mapping[str, Field], written: Mapping[str, str]) -> list[Block]:
    """Where Slack has no room for all, those that are required or have a value."""
    fitting = [name for name in fields if 0 < len(name) <= _LONGEST_ID]
    kept = sorted(fitting, key=lambda name: not (fields[name].required or written[name]))[:_MOST_INPUTS]
    left_out = [blocks.context(f"Slack has no room for {len(fields) - len(kept)} more. Those stay as they are.")]
    inputs = [_input(field, written[name]) for name, field in fields.items() if name in kept]
    return inputs if len(kept) == len(fields) else [*inputs, *left_out]


def _input(field: Field, text: str, label: str | None = None) -> Block:
    label = label or field.name
    if len(text) > LONGEST_INPUT:
        too_long = f"{label} is too long to edit here: {len(text):,} characters, and Slack's inputs hold 3,000."
        return {"type": "section", "text": blocks.plain(f"{too_long} It stays as it is. To change it, ask again.")}
    hint = {"hint": blocks.plain(blocks.clip(field.description, 500))} if field.description else {}
    return {
        "type": "input",
        "block_id": field.name,
        "label": blocks.plain(label),
        "optional": not field.required or field.nullable,
        "element": {"action_id": field.name, **_element(field, text)},
        **hint,
    }


def _element(field: Field, text: str) -> Block:
    choices = ["yes", "no"] if field.kind == "boolean" else [str(each) for each in field.choices]
    fits = len(choices) <= _MOST_OPTIONS and all(0 < len(each) <= _LONGEST_OPTION for each in choices)
    if field.kind in ("boolean", "choice") and fits:
        options = {each: {"text": blocks.plain(each), "value": each} for each in choices}
        chosen = {"initial_option": options[text]} if text in options else {}
        return {"type": "static_select", "options": list(options.values()), **chosen}
    if field.kind == "date" and re.fullmatch(r"(\d{4}-\d\d-\d\d)?", text):
        return {"type": "datepicker", **({"initial_date": text} if text else {})}
    # In step mode it may still be in words, which only a text input can hold.
    if field.kind == "moment" and (not text or _PICKED.fullmatch(text)):
        initial = {"initial_date_time": int(datetime.fromisoformat(text).timestamp())} if text else {}
        return {"type": "datetimepicker", **initial}
    prefill = {"initial_value": text} if text else {}
    # A number input takes no exponent, and one for whole numbers no "3.0".
    if field.kind in ("integer", "number") and re.fullmatch(r"-?[\d.]*" if field.kind == "number" else r"-?\d*", text):
        return {"type": "number_input", "is_decimal_allowed": field.kind == "number", **prefill}
    multiline = field.name in _MULTILINE or "\n" in text or len(text) > 80
    return {"type": "plain_text_input", "multiline": multiline, **prefill}
