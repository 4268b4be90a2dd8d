"""From a table to a chart, with a note on each way in which the picture differs from the rows."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

from foureyes_tools.charts import axes
from foureyes_tools.charts.shapes import MOST_SERIES, Label, NoChart, Series, Shape, shape_of
from foureyes_tools.results import HIDDEN_ROWS, ChartKind, Result, Table

PART_LABELS = 20
MOST_LABELS = 2 * PART_LABELS
"""Slack takes 20 points in a series, and two charts in a message."""
_MOST_SLICES = 12
_MOST_VALUES = 200
_DWARFED = 100
_NAMED_AT_MOST = 4
_NO_NUMBER = re.compile(r"nan|-?inf(inity)?", re.IGNORECASE)
_A_PLAN = re.compile(r"\W*(explain|desc|describe|pragma)\b", re.IGNORECASE)
_A_SHARE = re.compile(r"share|percent|pct|%", re.IGNORECASE)


@dataclass(frozen=True)
class Chart:
    """Only a bar chart with several series lacks any value."""

    kind: ChartKind
    measured: str
    by: str
    labels: Sequence[Label]
    series: Sequence[Series]
    notes: Sequence[str]


def suggested(result: Result) -> Chart | None:
    """The chart to offer for a result, if one would show something."""
    if result.table is None or len(result.table.rows) < 2 or _A_PLAN.match(result.statement or ""):
        return None
    try:
        chart = plot(result.table)
    except NoChart:
        return None
    return chart if len(chart.labels) > 1 and any(_numbers(*chart.series)) else None


def plot(table: Table, wanted: ChartKind | None = None) -> Chart:
    """Raises `NoChart`. Where the wanted kind would mislead, it gives bars and says why."""
    shape = _whole_shape(table)
    notes = [table.cut] if table.cut else []
    if shape.left_out:
        notes.append(f"Masked, and left out: {_listed(shape.left_out)}.")
    present = [any(each.values[at] is not None for each in shape.series) for at in range(len(shape.labels))]
    if empty := [label for label, has_value in zip(shape.labels, present, strict=True) if not has_value]:
        notes.append(f"Left out, because the value is NULL or not a number: {_listed(map(_name, empty))}.")
    shape = _only(shape, [at for at, has_value in enumerate(present) if has_value])
    _require_drawable(shape)
    shape, axis = _in_order(shape)
    kind = wanted or _best_kind(shape, axis, whole=not empty)
    if obstacle := _obstacle(shape, kind):
        notes.append(f"Drawn as bars, because {obstacle}.")
        kind = "bar"
    if kind == "pie":
        sizes = _numbers(*shape.series)
        if zero := [label for label, size in zip(shape.labels, sizes, strict=True) if not size]:
            notes.append(f"Zero, so without a slice: {_listed(map(_name, zero))}.")
        shape = _only(shape, [at for at, size in enumerate(sizes) if size])
        notes.append("Each slice is a share of these rows' sum, and of nothing else.")
    elif axis and axis.gaps:
        skipped = _listed((f"{before} to {after}" for before, after in axis.gaps), 50)
        notes.append(f"The axis is uneven. With nothing to draw in between, it jumps from {skipped}.")
    return Chart(kind, shape.measured, shape.by, shape.labels, shape.series, [*notes, *_about_values(shape)])


def _whole_shape(table: Table) -> Shape:
    if table.cut and not table.cut.startswith(HIDDEN_ROWS):
        raise NoChart("the result was cut short, so it would show only a part. Group or filter the rows")
    if not table.rows:
        raise NoChart("there are no rows")
    if len(table.columns) > MOST_LABELS:
        raise NoChart("there are too many columns")
    if any(len(row) != len(table.columns) for row in table.rows):
        raise NoChart("the rows do not match the columns")
    shape = shape_of(table)
    series = [
        replace(each, values=[None if value is None or _NO_NUMBER.fullmatch(value) else value for value in each.values])
        for each in shape.series
    ]
    return replace(shape, series=series)


def _require_drawable(shape: Shape) -> None:
    labels, series = len(shape.labels), len(shape.series)
    if not labels:
        raise NoChart("no column holds numbers to draw")
    if labels > MOST_LABELS:
        raise NoChart(f"it takes at most {MOST_LABELS} labels. Group more coarsely, or take a shorter range")
    if series > MOST_SERIES or labels * series > _MOST_VALUES:
        raise NoChart(f"it takes at most {MOST_SERIES} series and {_MOST_VALUES} values")
    for value in (value for each in shape.series for value in each.values if value is not None):
        underflows = not float(value) and re.match(r"[-0.]*[1-9]", value)
        if math.isinf(float(value)) or underflows:
            raise NoChart("a number is too large or too small to draw")


def _in_order(shape: Shape) -> tuple[Shape, axes.Axis | None]:
    """Times and numbers run from left to right, with NULL last. Names and ids keep the query's order."""
    known = {at: label[0] for at, label in enumerate(shape.labels) if len(label) == 1 and label[0] is not None}
    axis = axes.axis_of(list(known.values())) if known and not shape.is_by_identifier else None
    if axis is None:
        return shape, None
    unknown = [at for at in range(len(shape.labels)) if at not in known]
    ordered = _only(shape, [*(list(known)[at] for at in axis.order), *unknown])
    return replace(ordered, labels=[*((label,) for label in axis.labels), *[(None,)] * len(unknown)]), axis


def _best_kind(shape: Shape, axis: axes.Axis | None, *, whole: bool) -> ChartKind:
    if axis:
        is_steady = whole and not axis.gaps and len(shape.labels) > 2 and not _obstacle(shape, "line")
        return "line" if is_steady and axes.are_times(axis.labels) else "bar"
    if not _A_SHARE.search(shape.measured) or _obstacle(shape, "pie"):
        return "bar"
    total = sum(_numbers(*shape.series))
    return "pie" if any(math.isclose(total, everything, rel_tol=0.005) for everything in (1, 100)) else "bar"


def _obstacle(shape: Shape, kind: ChartKind) -> str | None:
    numbers = _numbers(*shape.series)
    if kind == "line" and (_lacks_values(shape) or (None,) in shape.labels):
        return "a line cannot show a missing value"
    if kind == "line" and len(shape.labels) == 1:
        return "one point makes no line"
    if kind == "pie" and len(shape.series) > 1:
        return "a pie shows only one series"
    if kind == "pie" and (min(numbers) < 0 or not any(numbers)):
        return "a pie cannot show negative numbers, or only zeros"
    if kind == "pie" and sum(map(bool, numbers)) > _MOST_SLICES:
        return f"a pie has at most {_MOST_SLICES} slices"
    return None


def _about_values(shape: Shape) -> Iterator[str]:
    if _lacks_values(shape):
        yield "A missing bar can mean NULL or no row, though the chart calls it 0. The table tells which."
    values = (value for each in shape.series for value in each.values if value is not None)
    if any(float(value) and Decimal(value) != Decimal(repr(float(value))) for value in values):
        yield "Numbers are rounded to about 15 digits."
    heights = [max(map(abs, _numbers(each)), default=0) for each in shape.series]
    small = [each for each, height in zip(shape.series, heights, strict=True) if 0 < height < max(heights) / _DWARFED]
    if small:
        yield f"The series share one scale, which is too large to show {_listed(_name([each.name]) for each in small)}."


def _lacks_values(shape: Shape) -> bool:
    return any(None in each.values for each in shape.series)


def _numbers(*series: Series) -> list[float]:
    return [float(value) for each in series for value in each.values if value is not None]


def _only(shape: Shape, indexes: Sequence[int]) -> Shape:
    series = [replace(each, values=[each.values[at] for at in indexes]) for each in shape.series]
    return replace(shape, labels=[shape.labels[at] for at in indexes], series=series)


def _name(label: Sequence[str | None]) -> str:
    return " · ".join("NULL" if part is None else part or '""' for part in label)


def _listed(names: Iterable[str], length: int = 30) -> str:
    listed = [name if len(name) <= length else f"{name[: length - 1]}…" for name in names]
    more = f" and {len(listed) - _NAMED_AT_MOST} more" if len(listed) > _NAMED_AT_MOST else ""
    return ", ".join(listed[:_NAMED_AT_MOST]) + more
