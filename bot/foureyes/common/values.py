"""The kinds of value that settings are made of, read the way people write them."""

import re
from datetime import timedelta
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict

EVERYONE = "everyone"
REQUESTER = "requester"
PLACEHOLDER = "FILL_IN"
_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_LONGEST = timedelta(days=36500)


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)


def duration(value: Any) -> timedelta:
    if isinstance(value, timedelta):
        return value
    found = re.fullmatch(r"(\d+(?:\.\d+)?)\s*(ms|s|m|h|d)", str(value).strip().lower())
    if not found or not 0 < (seconds := float(found[1]) * _UNITS[found[2]]) <= _LONGEST.total_seconds():
        raise ValueError('write a positive number and a unit, such as "30s", "15m", "24h" or "7d"')
    return timedelta(seconds=seconds)


def _duration_or_never(value: Any) -> timedelta | None:
    return None if value is None or str(value).strip().lower() == "never" else duration(value)


def _listed(value: Any) -> Any:
    """One value stands for a list of one, and an environment variable separates several with commas."""
    return [part.strip() for part in value.split(",")] if isinstance(value, str) else value


def matching(pattern: str, advice: str) -> AfterValidator:
    def check(value: str) -> str:
        if PLACEHOLDER in value:
            raise ValueError(f"{PLACEHOLDER} is a placeholder; replace it with {advice}")
        if not re.fullmatch(pattern, value.strip()):
            raise ValueError(f"{value!r} is not {advice}")
        return value.strip()

    return AfterValidator(check)


def is_group(name: str) -> bool:
    return name.startswith("S")


def spoken(length: timedelta) -> str:
    seconds = round(length.total_seconds())
    for unit, size in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if seconds >= 2 * size:
            return f"{round(seconds / size)} {unit}s"
    return counted(seconds, "second")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


_PEOPLE_ADVICE = "a Slack member id (U…, under Profile > Copy member ID) or a user group id (S…)"
Listed = BeforeValidator(_listed)
AnyCase = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
Duration = Annotated[timedelta, BeforeValidator(duration)]
DurationOrNever = Annotated[timedelta | None, BeforeValidator(_duration_or_never)]
Word = Annotated[str, matching(r"\S(.*\S)?", "one line of text")]
Words = Annotated[tuple[Word, ...], Listed]
Channel = Annotated[str, matching(r"[CG][A-Z0-9_]+", "a Slack channel id (C…, at the foot of the channel's details)")]
Channels = Annotated[tuple[Channel, ...], Listed]
Approvers = Annotated[tuple[Annotated[str, matching(r"[UWS][A-Z0-9_]+", _PEOPLE_ADVICE)], ...], Listed]
RuleApprovers = Annotated[
    tuple[Annotated[str, matching(rf"[UWS][A-Z0-9_]+|{REQUESTER}", f'{_PEOPLE_ADVICE}, or "{REQUESTER}"')], ...], Listed
]
Users = Annotated[
    tuple[Annotated[str, matching(rf"[UWS][A-Z0-9_]+|{EVERYONE}", f'{_PEOPLE_ADVICE}, or "{EVERYONE}"')], ...], Listed
]
