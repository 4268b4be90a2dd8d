"""Recognising a timestamp by its value, since SQLite has no type for one and applications keep some as numbers."""

from datetime import UTC, datetime, timedelta

from foureyes_tools.preview import Cell

_ZONES = timedelta(hours=14, minutes=30)
"""How far from UTC a time without a zone may be."""
_SLACK = timedelta(minutes=30)
"""For a long undo, and for clocks that differ."""


def is_time(shown: Cell) -> bool:
    return _parsed(shown) is not None


def is_now(shown: Cell) -> bool:
    now = datetime.now(UTC)
    if time := _parsed(shown):
        return abs(now - time) < _SLACK if time.tzinfo else abs(now - time.replace(tzinfo=UTC)) < _ZONES
    if isinstance(shown, str) and shown.isdecimal() and len(shown) in (10, 13):
        return abs(now.timestamp() - int(shown[:10])) < _SLACK.total_seconds()
    return False


def _parsed(shown: Cell) -> datetime | None:
    try:
        return datetime.fromisoformat(shown) if isinstance(shown, str) and ":" in shown else None
    except ValueError:
        return None
