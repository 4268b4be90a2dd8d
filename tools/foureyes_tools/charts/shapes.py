"""Which columns of a result are labels, and which are numbers to draw. Cells are text, so names and values tell."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from foureyes_tools.charts import axes
from foureyes_tools.preview import Note
from foureyes_tools.results import Table

MOST_SERIES = 12
Label = tuple[str | None, ...]
"""A row's values in the one or two columns that tell it from the others."""

# Digits after a leading zero are a code, such as 007.
_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?(e[-+]?\d+)?|nan|-?inf(inity)?", re.IGNORECASE | re.ASCII)
_IDENTIFIER = re.compile(r"(?i:(^|[_ ])(id|pid|rowid|key|code|zip|phone|port)|_(no|number))$|[a-z](Id|ID)$")
_AGGREGATE = re.compile(r"(count|sum|avg|min|max|total)(\(|$)", re.IGNORECASE)
_PART_OF_A_DATE = re.compile(r"year|quarter|month|week|weekday|dow|day|hour|minute", re.IGNORECASE)


class NoChart(Exception):
    """Says why, in words that quote no row."""


@dataclass(frozen=True)
class Series:
    name: str | None
    values: Sequence[str | None]
    """One for each label, as the database wrote it."""


@dataclass(frozen=True)
class Shape:
    columns: Sequence[str]
    """Those that hold its numbers."""
    by: str
    labels: Sequence[Label]
    series: Sequence[Series]
    left_out: Sequence[str]
    """The columns that are masked."""

    @property
    def measured(self) -> str:
        return ", ".join(self.columns)

    @property
    def is_by_identifier(self) -> bool:
        return bool(_IDENTIFIER.search(self.by))


def shape_of(table: Table) -> Shape:
    columns = [Series(name, [row[at] for row in table.rows]) for at, name in enumerate(table.columns)]  # type: ignore[misc]
    masked = [each for each in columns if any(isinstance(value, Note) for value in each.values)]
    visible = [each for each in columns if each not in masked]
    measures = [each for each in visible if _is_measure(each, last=each is visible[-1])]
    labels = [each for each in visible if each not in measures]
    if masked and (masked[0] is columns[0] or not labels or not measures):
        raise NoChart("a column that it needs is masked")
    if not measures:
        raise NoChart("no column holds numbers to draw")
    left_out = [str(each.name) for each in masked]
    if not labels and len(table.rows) == 1:
        totals = Series("value", [each.values[0] for each in measures])
        return Shape(_names(measures), "", [(each.name,) for each in measures], [totals], left_out)
    labels = labels or _grouped_by(measures)
    measures = [each for each in measures if all(each is not label for label in labels)]
    if not measures or len(labels) > 2:
        raise NoChart("it takes one or two columns of labels, and then columns of numbers")
    keys = list(zip(*(each.values for each in labels), strict=True))
    if len(set(keys)) < len(keys):
        raise NoChart("some rows have the same label. Group by it, or add a column that tells them apart")
    if len(labels) == 2 and len(measures) == 1:
        across, within = sorted(labels, key=lambda each: not axes.are_times(each.values))
        if len(set(across.values)) < len(keys) and 1 < len(set(within.values)) < min(len(keys), MOST_SERIES + 1):
            return _pivoted(across, within, measures[0], left_out)
    return Shape(_names(measures), ", ".join(_names(labels)), keys, measures, left_out)


def measured_columns(table: Table) -> set[str]:
    """Those whose numbers a chart would draw."""
    try:
        return set(shape_of(table).columns) if table.rows else set()
    except NoChart:
        return set()


def _grouped_by(numbers: Sequence[Series]) -> list[Series]:
    """Where every column holds numbers: the first that is no aggregate, and a second if that one's values repeat."""
    plain = [each for each in numbers if not _AGGREGATE.match(str(each.name))]
    first = (plain or numbers)[0]
    repeats = len(set(first.values)) < len(first.values)
    return plain if repeats and len(plain) == 2 < len(numbers) else [first]


def _is_measure(column: Series, *, last: bool) -> bool:
    name, values = str(column.name), [value for value in column.values if value is not None]
    if _IDENTIFIER.search(name) or (_PART_OF_A_DATE.fullmatch(name) and not last):
        return False
    return bool(values) and all(_NUMBER.fullmatch(str(value)) for value in values)


def _pivoted(across: Series, within: Series, measure: Series, left_out: Sequence[str]) -> Shape:
    """Rows of day, status and count make one series for each status."""
    found = dict(zip(zip(across.values, within.values, strict=True), measure.values, strict=True))
    labels = list(dict.fromkeys(across.values))
    series = [Series(name, [found.get((label, name)) for label in labels]) for name in dict.fromkeys(within.values)]
    return Shape([str(measure.name)], str(across.name), [(label,) for label in labels], series, left_out)


def _names(columns: Sequence[Series]) -> list[str]:
    return [str(each.name) for each in columns]
