"""What the built-in change tools take for the request's sake: a time to run, and a rollout in place of a database."""

import time
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field, create_model

from foureyes.approvals import times
from foureyes.approvals.access import Rollout
from foureyes.approvals.schedule import RUN_AT
from foureyes_tools import Tool

_NAMES = ("change_database", "change_in_batches")
# The model is not told the date, so it needs forms that do without one.
_ABOUT_RUN_AT = (
    'Only if a later time was asked for: ISO 8601, "03:00", "tomorrow 03:00", "Sat 02:00" or "in 2 hours". '
    "Without an offset it is the person's own time."
)


def extend(tools: Iterable[Tool], databases: Sequence[str], rollouts: Mapping[str, Rollout]) -> None:
    names: Any = (*databases, *rollouts)
    about = " ".join(f"{name} changes {', '.join(chain(*each.stages))} in turn." for name, each in rollouts.items())
    for tool in (each for each in tools if each.name in _NAMES):
        # Left out when empty, so that a plain change is stored, logged and shown without it.
        run_at = Field(default=None, description=_ABOUT_RUN_AT, exclude_if=lambda value: value is None)
        fields: dict[str, Any] = {
            "database": (Literal[names], Field(description=about or None, json_schema_extra={"enum": list(names)})),
            RUN_AT: (Annotated[str | None, AfterValidator(_readable)], run_at),
        }
        tool.parameters = create_model(tool.name, __base__=tool.parameters, **fields)
        tool.for_the_request = (RUN_AT,)


def _readable(text: str | None) -> str | None:
    if text is None or text.strip().lower() in ("", "now", "null", "none"):
        return None
    times.moment_of(text, ZoneInfo("UTC"), time.time())
    return text.strip()
