import pytest

from foureyes.playground.blockkit import checked_blocks, checked_view
from foureyes.playground.errors import Breach
from tests.bot.playground.blocks import OPTIONS, actions, button, field, modal, mrkdwn, plain, rich, section, table

DIVIDER = {"type": "divider"}


def confirming(title="x", text="x"):
    confirm = {"title": plain(title), "text": plain(text), "confirm": plain("Yes"), "deny": plain("No")}
    return [actions(button("Go", confirm=confirm))]


def check(surface):
    return checked_blocks(surface) if isinstance(surface, list) else checked_view(surface, "modal")


LIMITS = {
    "blocks in a message": (50, lambda n: [DIVIDER] * n),
    "blocks in a modal": (100, lambda n: modal(*[DIVIDER] * n)),
    "section text": (3000, lambda n: [section("北" * n)]),
    "fields": (10, lambda n: [{"type": "section", "fields": [mrkdwn("x")] * n}]),
    "field text": (2000, lambda n: [{"type": "section", "fields": [mrkdwn("x" * n)]}]),
    "header": (150, lambda n: [{"type": "header", "text": plain("x" * n)}]),
    "context elements": (10, lambda n: [{"type": "context", "elements": [plain("x")] * n}]),
    "buttons": (25, lambda n: [actions(*(button(str(each)) for each in range(n)))]),
    "button label": (75, lambda n: [actions(button("x" * n))]),
    "button value": (2000, lambda n: [actions(button("x", value="x" * n))]),
    "action id": (255, lambda n: [actions(button("x", action_id="x" * n))]),
    "block id": (255, lambda n: [DIVIDER | {"block_id": "x" * n}]),
    "confirm title": (100, lambda n: confirming(title="x" * n)),
    "confirm text": (300, lambda n: confirming(text="x" * n)),
    "modal title": (24, lambda n: modal(title=plain("x" * n))),
    "submit label": (24, lambda n: modal(submit=plain("x" * n))),
    "private metadata": (3000, lambda n: modal(private_metadata="x" * n)),
    "callback id": (255, lambda n: modal(callback_id="x" * n)),
    "input text": (3000, lambda n: modal(field("a", initial_value="x" * n))),
    "table rows": (100, lambda n: [table(*[["x"]] * n)]),
    "table columns": (20, lambda n: [table(["x"] * n)]),
    "table characters": (10_000, lambda n: [table(["x"], ["x" * (n - 1)])]),
    "tables": (1, lambda n: [table(["x"])] * n),
    "message text": (11_340, lambda n: [rich("x" * n)]),
    "serialized message": (21, lambda n: [table(*[["x"] * 20] * n)]),
    "view size": (27, lambda n: modal(*[section("北" * 3000)] * n)),
}

MALFORMED = {
    "unknown block": [{"type": "banner"}],
    "unknown field": [DIVIDER | {"color": "red"}],
    "emoji flag on mrkdwn": [section("x", emoji=True)],
    "mrkdwn header": [{"type": "header", "text": mrkdwn("x")}],
    "empty section": [{"type": "section"}],
    "empty cell": [table([""])],
    "empty rich text": [rich("")],
    "ragged table": [table(["a", "b"], ["c"])],
    "number as value": [actions(button("x", value=7))],
    "default style": [actions(button("x", style="default"))],
    "repeated action id": [actions(button("x"), button("x"))],
    "repeated block id": [DIVIDER | {"block_id": "a"}] * 2,
    "table in a modal": modal(table(["x"])),
    "input without submit": modal(field("a"), submit=None),
    "prefill not offered": modal(field("a", "static_select", options=OPTIONS[:1], initial_option=OPTIONS[1])),
    "fraction in whole number": modal(field("a", "number_input", is_decimal_allowed=False, initial_value="1.5")),
}


@pytest.mark.parametrize(("limit", "build"), LIMITS.values(), ids=LIMITS)
def test_each_limit_is_exact(limit, build):
    assert check(build(limit))
    with pytest.raises(Breach):
        check(build(limit + 1))


@pytest.mark.parametrize("surface", MALFORMED.values(), ids=MALFORMED)
def test_malformed_blocks_are_refused(surface):
    with pytest.raises(Breach, match="invalid_"):
        check(surface)
