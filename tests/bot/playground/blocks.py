"""Short ways to write blocks."""


def plain(text):
    return {"type": "plain_text", "text": text}


def mrkdwn(text, **rest):
    return {"type": "mrkdwn", "text": text, **rest}


def section(text, **rest):
    return {"type": "section", "text": mrkdwn(text, **rest)}


def button(label, **rest):
    return {"type": "button", "text": plain(label), "action_id": label.lower(), **rest}


def actions(*buttons):
    return {"type": "actions", "elements": list(buttons)}


def rich(*elements, part="section"):
    elements = [{"type": "text", "text": each} if isinstance(each, str) else each for each in elements]
    return {"type": "rich_text", "elements": [{"type": f"rich_text_{part}", "elements": elements}]}


def table(*rows):
    return {"type": "table", "rows": [[{"type": "raw_text", "text": cell} for cell in row] for row in rows]}


def field(name, kind="plain_text_input", optional=False, **element):
    element = {"type": kind, "action_id": "value", **element}
    return {"type": "input", "block_id": name, "label": plain(name.title()), "optional": optional, "element": element}


def modal(*blocks, **rest):
    frame = {"type": "modal", "callback_id": "form", "title": plain("Edit request"), "submit": plain("Save")}
    return {**frame, "blocks": list(blocks), **rest}


OPTIONS = [{"text": plain("Shop"), "value": "shop"}, {"text": plain("Billing"), "value": "billing"}]
FORM = modal(
    field("statement", initial_value="DELETE FROM t WHERE a < 1", multiline=True),
    field("limit", "number_input", is_decimal_allowed=False, initial_value="3", min_value="1"),
    field("database", "static_select", options=OPTIONS, initial_option=OPTIONS[0]),
    field("day", "datepicker", initial_date="2026-01-31"),
    field("note", optional=True) | {"hint": plain("Shown on the card.")},
)
