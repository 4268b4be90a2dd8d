"""The weather that each conversation or token has looked up. Nothing else is saved without approval."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from sqlalchemy import select

from foureyes.approvals.request import Origin, Request
from foureyes.approvals.service import Approvals
from foureyes.common.digests import digest_of
from foureyes.storage.store import Store
from foureyes.storage.tables import lookups
from foureyes_tools import Result, ToolError
from foureyes_tools.weather.tools import SAVE_TOOL, CurrentWeather

_GOOD_FOR_SECONDS = 24 * 3600


def note(approvals: Approvals, origin: Origin, result: Result) -> None:
    """From the tool's own values, never from the text, which a person can edit in step mode or by rewinding."""
    tool, store, now = approvals.tools.get(SAVE_TOOL), approvals.requests.store, approvals.requests.clock()
    if not isinstance(result, CurrentWeather) or tool is None:
        return
    # Values that the tool would refuse can still be shown.
    with suppress(ToolError):
        row = store.upsert(lookups).values(origin=origin.id, digest=_digest(tool.validate(result.to_save)), at=now)
        with store.write() as connection:
            connection.execute(row.on_conflict_do_update(index_elements=list(lookups.primary_key), set_={"at": now}))


def saves_other_values(approvals: Approvals, request: Request) -> bool:
    """All values must come from one look-up."""
    if request.tool != SAVE_TOOL:
        return False
    query = select(lookups.c.at).filter_by(origin=request.origin.id, digest=_digest(request.revision.arguments))
    with approvals.requests.store.read() as connection:
        at = connection.execute(query).scalar()
    return at is None or at < approvals.requests.clock() - _GOOD_FOR_SECONDS


def forget_old(store: Store, now: float) -> None:
    with store.write() as connection:
        connection.execute(lookups.delete().where(lookups.c.at < now - _GOOD_FOR_SECONDS))


def _digest(arguments: Mapping[str, Any]) -> str:
    # The service can send -0.0, which a model or a program writes as 0.
    values = {name: each + 0 if isinstance(each, float) else each for name, each in arguments.items()}
    return digest_of(values)
