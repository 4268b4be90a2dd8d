"""From rows to Slack's blocks, each checked by slack-sdk's model and by the stand-in's."""

import random
from datetime import date, timedelta

import pytest
from slack_sdk.models.blocks import DataVisualizationBlock

from foureyes.playground.blockkit import checked_blocks
from foureyes.playground.errors import Breach
from foureyes.playground.snapshots import Message
from foureyes.slack import charts, replies
from foureyes_tools import Result, Table
from foureyes_tools.preview import MASKED
from foureyes_tools.results import HIDDEN_ROWS, Source


def table(columns, *rows, cut=None):
    cells = [[each if each in (None, MASKED) else str(each) for each in row] for row in rows]
    return Table(columns.split(), cells, cut)


def days(count):
    return table("day n", *((date(2026, 1, 1) + timedelta(n), n) for n in range(count)))


def drawn(found, kind):
    """The kinds drawn, each series' points over all parts, and the notes."""
    post = charts.asked_for(found, kind)
    assert Message("C", "1", "U", post.text, blocks=checked_blocks(post.blocks)).pings == set()
    kinds, series, notes = set(), {}, ""
    for block in post.blocks:
        if block["type"] == "context":
            notes = block["elements"][0]["text"]
            continue
        assert DataVisualizationBlock(title=block["title"], chart=block["chart"]).to_dict() == block
        kinds.add(block["chart"]["type"])
        for each in block["chart"].get("series") or [{"name": "", "data": block["chart"]["segments"]}]:
            series.setdefault(each["name"], []).extend((point["label"], point["value"]) for point in each["data"])
    return "".join(kinds), series, notes


def has_button(found, statement="SELECT"):
    result = Result("", statement=statement, table=found, source=Source("query_database", "shop", []))
    return checked_blocks(replies.result(result, with_text=True).blocks)[-1]["type"] == "actions"


AB = [("a", 1), ("b", 2)]


@pytest.mark.parametrize(
    ("found", "series"),
    [
        (table("name n", *AB), {"n": AB}),
        (table("n name", (1, "a"), (2, "b")), {"n": AB}),
        (
            table("name n", ("a", "-1.50"), ("b", "1E+20"), (None, "0E-8")),
            {"n": [("a", -1.5), ("b", 1e20), ("NULL", 0)]},
        ),
        (table("name n n", ("a", 1, 1), ("b", 2, 2)), {"n": AB, "n #2": AB}),
        (table("id name n", (7, "a", 1), (8, "a", 2)), {"n": [("7 · a", 1), ("8 · a", 2)]}),
        (table("user_id n", (9, 1), (2, 2), (3, 3)), {"n": [("9", 1), ("2", 2), ("3", 3)]}),
        (table("year n", (2026, 1), (2025, 2)), {"n": [("2025", 2), ("2026", 1)]}),
        (table("paid unpaid", (1, 2)), {"value": [("paid", 1), ("unpaid", 2)]}),
        (
            table("status month n", ("x", "2026-02", 1), ("y", "2026-02", 2), ("x", "2026-01", 3), ("y", "2026-01", 4)),
            {"x": [("2026-01", 3), ("2026-02", 1)], "y": [("2026-01", 4), ("2026-02", 2)]},
        ),
        (
            table("at n", ("2026-01-01 10:00:00+01", 1), ("2026-01-01 09:00:00+01", 2)),
            {"n": [("2026-01-01 09:00", 2), ("2026-01-01 10:00", 1)]},
        ),
    ],
)
def test_columns_become_labels_and_series(found, series):
    assert drawn(found, "bar") == ("bar", series, "")


@pytest.mark.parametrize(
    ("found", "wanted", "kind", "series", "note"),
    [
        (table("k n", *AB, ("c", None), ("d", "NaN"), ("e", "-Infinity")), "bar", "bar", {"n": AB}, "number: c, d, e"),
        (table("k n", *AB, ("c", 0)), "pie", "pie", {"": AB}, "without a slice: c"),
        (table("k n", ("a", 1), ("b", -2)), "pie", "bar", {"n": [("a", 1), ("b", -2)]}, "negative"),
        (table("k n m", ("a", 1, 1), ("b", 2, 2)), "pie", "bar", {"n": AB, "m": AB}, "one series"),
        (table("k n m", ("a", 1, None), ("b", 2, 2)), "line", "bar", {"n": AB, "m": [("a", 0), AB[1]]}, "missing bar"),
        (table("k n m", ("a", 1, MASKED), ("b", 2, MASKED)), "bar", "bar", {"n": AB}, "Masked, and left out: m"),
        (table("k n", *AB, cut=f"{HIDDEN_ROWS} of t."), "bar", "bar", {"n": AB}, HIDDEN_ROWS),
        (table("k n", ("a", 2**63 - 1)), "bar", "bar", {"n": [("a", 2.0**63)]}, "rounded"),
        (table("k n m", ("a", 1, 900)), "bar", "bar", {"n": [("a", 1)], "m": [("a", 900)]}, "too large to show n"),
        (table("h n", (1, 1), (2, 1), (5, 1)), "line", "line", {"n": [("1", 1), ("2", 1), ("5", 1)]}, "from 2 to 5"),
        (
            table("k n", ("a" * 30 + "1" + "b" * 30, 1), ("a" * 30 + "2" + "b" * 30, 2)),
            *("bar", "bar", {"n": [("a" * 10 + "…" + "b" * 9, 1), ("a" * 8 + "…" + "b" * 8 + " #2", 2)]}, "shortened"),
        ),
    ],
)
def test_each_difference_from_the_rows_is_stated(found, wanted, kind, series, note):
    *picture, notes = drawn(found, wanted)

    assert picture == [kind, series] and note in notes


@pytest.mark.parametrize(
    ("labels", "has_gap"),
    [
        ("2026-01-01 2026-02-01 2026-03-01", False),
        ("2026-01 2026-02 2026-04", True),
        ("2026-01-05 2026-01-12 2026-01-19", False),
        ("2026-02-27 2026-02-28 2026-03-02", True),
        ("2026-03-28T00:00+01 2026-03-29T00:00+01 2026-03-30T00:00+02", False),
        ("2026-01-01T09:00 2026-01-01T10:00 2026-01-01T12:00", True),
    ],
)
def test_gaps_in_time_are_found(labels, has_gap):
    assert ("uneven" in drawn(table("at n", *((each, 1) for each in labels.split())), "line")[2]) == has_gap


@pytest.mark.parametrize("count", [20, 21, 31, 40])
def test_a_long_series_keeps_every_point(count):
    _, series, notes = drawn(days(count), "line")

    assert series["n"] == [(day, int(n)) for day, n in days(count).rows]
    assert ("two parts" in notes) == (count > 20) and has_button(days(count))


@pytest.mark.parametrize("kind", ["line", "bar"])
@pytest.mark.parametrize("odd", [{}, {3: 500}, {30: 500}, {3: -40, 30: 500}])
def test_both_parts_of_a_month_span_the_same_values(kind, odd):
    month = table("day n", *((day, odd.get(int(n), 9)) for day, n in days(31).rows))

    *parts, _ = charts.asked_for(month, kind).blocks

    values = [[point["value"] for each in part["chart"]["series"] for point in each["data"]] for part in parts]
    assert len({(min(0, *each), max(each)) for each in values}) == 1
    _, series, notes = drawn(month, kind)
    assert [point for point in series["n"] if "overall" not in point[0]] == [(day, int(n)) for day, n in month.rows]
    assert ("also marks" in notes, "own scale" in notes) == (bool(odd), False)


def test_a_part_with_no_room_for_another_bar_says_that_it_has_its_own_scale():
    assert "own scale" in drawn(days(40), "bar")[2]


@pytest.mark.parametrize(
    "found",
    [
        days(0),
        days(41),
        table("k n", *AB, cut="Cut after 2 rows."),
        table("k n", ("a", 1), ("a", 2)),
        table("k n", ("a", None), ("b", None)),
        table("k n", ("a", "1e400"), ("b", 1)),
        table("k n", ("a", "1e-400"), ("b", 1)),
        table("k n", ("a", "007"), ("b", "1")),
        table("k n", (MASKED, 1), (MASKED, 2)),
        table("k n m", (MASKED, 1, 1), (MASKED, 2, 2)),
        table("k n", ("a", MASKED), ("b", MASKED)),
        table("name order_id", *AB),
        table("n", (1,), (2,)),
        table("id name plan n", (1, "a", "x", 1), (2, "b", "y", 2)),
        table("k " + "n " * 13, ("a", *range(13)), ("b", *range(13))),
    ],
)
def test_rows_that_would_mislead_get_no_chart_and_no_button(found):
    kind, _, notes = drawn(found, "bar")

    assert (kind, has_button(found)) == ("", False) and "no chart" in notes


def test_there_is_no_button_where_a_chart_would_show_nothing():
    assert has_button(table("k n", *AB))
    assert not has_button(table("k n", *AB), "EXPLAIN QUERY PLAN SELECT 1")
    assert not any(map(has_button, [table("a b", (1, 2)), table("k n", ("a", 0), ("b", 0))]))


def test_whatever_the_cells_hold_slack_gets_valid_blocks_and_only_their_numbers():
    dice = random.Random(7)
    words = ["", " ", "NULL", None, "<!channel>", "@here", "a\nb", "\u202eabc", "😀" * 30, "茶" * 99, '"\\' * 30]
    words += ["2026-02-30", "0001-01-01 01:00+09", "9999-12-31", "1", "1.0", "x" * 5000]
    numbers = [None, "0", "-0.0", "3", "-2.5", "1e308", "5e-324", "NaN", "9" * 40, "0e99999999999999999999"]
    outcomes = set()
    for _ in range(400):
        labels, measures = dice.randint(1, 2), dice.randint(1, 4)
        rows = [
            [*(dice.choice([dice.choice(words), f"w{n}"]) for _ in range(labels)), *dice.choices(numbers, k=measures)]
            for n in range(dice.choice([1, 2, 3, 5, 13]))
        ]
        found = Table([word or "" for word in dice.choices(words, k=labels + measures)], rows)

        kind, series, _ = drawn(found, dice.choice(["line", "bar", "pie"]))

        allowed = {0.0, 1.0, *(float(cell) for row in rows for cell in row[labels:] if cell)}
        assert {value for points in series.values() for _, value in points} <= allowed
        outcomes.add((kind, has_button(found)))
    assert {("line", True), ("bar", True), ("pie", True), ("", False)} <= outcomes


@pytest.mark.parametrize(
    "spoil",
    [
        lambda blocks: blocks[0].update(title="x" * 51),
        lambda blocks: blocks[0]["chart"]["series"][0]["data"].pop(),
        lambda blocks: blocks[0]["chart"]["series"][0]["data"][0].update(value="1"),
        lambda blocks: blocks[0]["chart"]["series"].append(blocks[0]["chart"]["series"][0]),
        lambda blocks: blocks[0].update(chart={"type": "pie", "segments": [{"label": "a", "value": 0}]}),
        lambda blocks: blocks.append(blocks[0]),
    ],
)
def test_the_stand_in_refuses_what_slack_documents_as_invalid(spoil):
    blocks = charts.asked_for(days(40), "line").blocks
    spoil(blocks)

    with pytest.raises(Breach):
        checked_blocks(blocks)
