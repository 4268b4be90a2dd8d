"""A rule's `window`: the times of the week at which what it matches may start."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from zoneinfo import ZoneInfo

from foureyes.approvals.times import day_named, zone_named

_DAY = 24 * 60
# Two weeks, as a change of the clocks can skip one week's opening.
_SEARCHED_MINUTES = 15 * _DAY
_EXAMPLE = 'write days, hours and a time zone, as in "Sat-Sun 02:00-05:00 Europe/Berlin"'
_PARTS = re.compile(r"(?P<days>[a-z, -]+?)??,? ?(?P<hours>\d{1,2}:\d\d-\d{1,2}:\d\d)?(?: (?P<zone>[\w/+-]+))?", re.I)


@dataclass(frozen=True)
class Window:
    """It is open whenever its zone's clocks show one of its times, which settles both changes of daylight saving."""

    days: frozenset[int]
    """Those on which it opens. It may close on the next."""
    start: int
    length: int
    """Both in minutes."""
    zone: ZoneInfo

    def is_open(self, at: float) -> bool:
        clock = datetime.fromtimestamp(at, self.zone)
        days_ago, minutes = divmod(clock.hour * 60 + clock.minute - self.start, _DAY)
        return minutes < self.length and (clock.weekday() + days_ago) % 7 in self.days


@cache
def parse(text: str) -> Window:
    """Raises `ValueError`."""
    found = _PARTS.fullmatch(re.sub(r" ?[-–—] ?", "-", " ".join(text.split())))
    if not found or not (found["days"] or found["hours"]):
        raise ValueError(f"{text!r} is not a window; {_EXAMPLE}")
    if not found["zone"]:
        raise ValueError(f"{text!r} needs a time zone at its end; {_EXAMPLE}")
    start, end = map(_minutes, (found["hours"] or "00:00-24:00").split("-"))
    if start in (end, _DAY):
        raise ValueError(f'{found["hours"]} is no length of time; a whole day is "00:00-24:00"')
    days = frozenset(_days(found["days"] or "daily"))
    return Window(days, start, (end - start) % _DAY or _DAY, zone_named(found["zone"]))


def checked(text: str) -> str:
    parse(text)
    return " ".join(text.split())


def are_open(windows: Sequence[str], at: float) -> bool:
    return all(parse(each).is_open(at) for each in windows)


def next_opening(windows: Sequence[str], since: float) -> float | None:
    """The first moment from `since` on at which all are open, or None if they never are together."""
    return next((at for at in _minutes_from(since) if are_open(windows, at)), None)


def next_closing(windows: Sequence[str], since: float) -> float | None:
    return next((at for at in _minutes_from(since) if not are_open(windows, at)), None)


def _minutes_from(since: float) -> Iterator[float]:
    yield since
    yield from range(int(since // 60 + 1) * 60, int(since) + _SEARCHED_MINUTES * 60, 60)


def _minutes(clock: str) -> int:
    hour, minute = map(int, clock.split(":"))
    if minute > 59 or hour * 60 + minute > _DAY:
        raise ValueError(f"{clock} is not a time of day; use 00:00 to 24:00")
    return hour * 60 + minute


def _days(text: str) -> Iterator[int]:
    for part in text.replace(",", " ").split() or [text]:
        named = {"daily": "mon-sun", "weekdays": "mon-fri", "weekends": "sat-sun"}.get(part.lower(), part)
        first, last = (day_named(each) for each in (named.partition("-")[0], named.split("-", 1)[-1]))
        if first is None or last is None:
            raise ValueError(f'{part!r} is not a day or a range of days; write them as "Mon", "Sat-Sun" or "Mon,Thu"')
        yield from ((first + ahead) % 7 for ahead in range((last - first) % 7 + 1))
