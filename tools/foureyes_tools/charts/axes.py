"""Labels that have an order and a distance: dates, times and numbers. A chart spaces all labels evenly."""

import re
from calendar import monthrange
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from fractions import Fraction
from itertools import pairwise

_MONTH = re.compile(r"\d{4}-\d\d")
_TIME = re.compile(r"\d{4}-\d\d(-\d\d([ T]\d\d:\d\d.*)?)?")
_NUMBER = re.compile(r"-?\d{1,30}(\.\d{1,30})?", re.ASCII)


@dataclass(frozen=True)
class Axis:
    order: Sequence[int]
    """The labels' indexes, from first to last."""
    labels: Sequence[str]
    """In that order, without the parts of a time that say nothing."""
    gaps: Sequence[tuple[str, str]]
    """The neighbours that are further apart than the closest are."""


def are_times(labels: Sequence[str | None]) -> bool:
    return all(_moment(label) for label in labels if label is not None)


def axis_of(labels: Sequence[str]) -> Axis | None:
    """None for labels that are only names."""
    moments = [moment for label in labels if (moment := _moment(label))]
    if len(moments) == len(labels):
        places, written = _places(moments), _written(labels, moments)
    elif all(_NUMBER.fullmatch(label) for label in labels):
        places, written = [Fraction(label) for label in labels], list(labels)
    else:
        return None
    order = sorted(range(len(labels)), key=places.__getitem__)
    steps = {(before, after): places[after] - places[before] for before, after in pairwise(order)}
    gaps = [(written[before], written[after]) for (before, after), step in steps.items() if step > min(steps.values())]
    return Axis(order, [written[at] for at in order], gaps)


def _moment(label: str) -> datetime | None:
    try:
        whole = f"{label}-01" if _MONTH.fullmatch(label) else label
        return datetime.fromisoformat(whole) if _TIME.fullmatch(str(label)) else None
    except ValueError:
        return None


def _places(moments: Sequence[datetime]) -> list[Fraction]:
    """Counted in months or days where it can be, because those differ in length."""
    if not _are_days(moments):
        start = datetime(1970, 1, 1, tzinfo=UTC)
        since = (each.replace(tzinfo=each.tzinfo or UTC) - start for each in moments)
        return [Fraction(each // timedelta(microseconds=1)) for each in since]
    if len({each.day for each in moments}) == 1 or all(map(_ends_month, moments)):
        return [Fraction(each.year * 12 + each.month) for each in moments]
    return [Fraction(each.toordinal()) for each in moments]


def _written(labels: Sequence[str], moments: Sequence[datetime]) -> list[str]:
    if _are_days(moments):
        return [label[:10] for label in labels]
    if len({each.utcoffset() for each in moments}) > 1 or any(each.microsecond for each in moments):
        return list(labels)
    precision = "seconds" if any(each.second for each in moments) else "minutes"
    return [each.replace(tzinfo=None).isoformat(" ", precision) for each in moments]


def _are_days(moments: Sequence[datetime]) -> bool:
    return all(each.time() == time.min for each in moments)


def _ends_month(moment: datetime) -> bool:
    return moment.day == monthrange(moment.year, moment.month)[1]
