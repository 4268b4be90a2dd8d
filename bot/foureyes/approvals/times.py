"""Reading a time as people and models write it: `run_at`, and the names of days and time zones."""

import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_EXAMPLES = 'write it as "2026-03-14T03:00", "03:00", "tomorrow 03:00", "Sat 02:00 Europe/Berlin" or "in 2 hours"'
_DELAY = re.compile(r"in (\d{1,6}) ?(s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?)")
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_ZONE = re.compile(r"(.+?)(?: ?\[([\w/+-]+)\]| ([a-z]+/[\w/+-]+|utc|gmt))")
_CLOCK = re.compile(
    r"(?:(?P<day>[a-z]+|\d{4}-\d\d-\d\d),? )??(?:at )?"
    r"(?P<hour>\d{1,2})(?::(?P<minute>\d\d)(?::(?P<second>\d\d))?)? ?(?P<half>[ap]\.?m\.?)?"
)


def zone_named(name: str) -> ZoneInfo:
    """Raises `ValueError`."""
    if name.lower() not in _zones():
        raise ValueError(f'{name!r} is not a time zone; use a name such as "Europe/Berlin" or "UTC"')
    return ZoneInfo(_zones()[name.lower()])


def day_named(name: str) -> int | None:
    """Monday is 0."""
    return next((number for number, day in enumerate(DAYS) if len(name) >= 3 and day.startswith(name.lower())), None)


def moment_of(text: str, zone: ZoneInfo, now: float) -> float:
    """Raises `ValueError`. A time that the clocks skip is an hour later, and one that comes twice is the first."""
    words = " ".join(text.lower().split())
    if delay := _DELAY.fullmatch(words):
        return now + int(delay[1]) * _SECONDS[delay[2][0]]
    if zoned := _ZONE.fullmatch(words):
        words, zone = zoned[1], zone_named(zoned[2] or zoned[3])
    with suppress(ValueError, OverflowError):
        if (clock := _CLOCK.fullmatch(words)) and (clock["minute"] or clock["half"]):
            return _on_day(clock["day"], _time_of(clock), zone, now)
        # A date alone would mean midnight, which its writer is unlikely to have meant.
        if re.match(r"\d{4}-?\d\d-?\d\d[t ]\d", words):
            moment = datetime.fromisoformat(re.sub(r" (?=[+z-])", "", words).upper())
            return moment.replace(tzinfo=moment.tzinfo or zone).timestamp()
    raise ValueError(f"{text!r} is not a date with a time of day; {_EXAMPLES}")


def written(at: float, zone: str) -> str:
    """With the offset, since a zone's name does not tell the two passes of a repeated hour apart."""
    moment = datetime.fromtimestamp(at, ZoneInfo(zone))
    offset = "" if zone == "UTC" else f" (UTC{moment.isoformat()[-6:]})"
    return f"{moment:%a %Y-%m-%d %H:%M} {zone}{offset}"


@cache
def _zones() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones() - {"localtime"}}


def _time_of(clock: re.Match[str]) -> time:
    hour = int(clock["hour"])
    if clock["half"]:
        if not 1 <= hour <= 12:
            raise ValueError
        hour = hour % 12 + (12 if clock["half"][0] == "p" else 0)
    return time(hour, int(clock["minute"] or 0), int(clock["second"] or 0))


def _on_day(day: str | None, at: time, zone: ZoneInfo, now: float) -> float:
    today = datetime.fromtimestamp(now, zone).date()

    def on(which: date) -> float:
        return datetime.combine(which, at, zone).timestamp()

    if day in ("today", "tomorrow"):
        return on(today + timedelta(days=day == "tomorrow"))
    if day not in (None, "tonight") and day_named(day or "") is None:
        return on(date.fromisoformat(day or ""))
    coming = (today + timedelta(days=ahead) for ahead in range(8))
    return next(on(each) for each in coming if on(each) > now and day_named(day or "") in (None, each.weekday()))
