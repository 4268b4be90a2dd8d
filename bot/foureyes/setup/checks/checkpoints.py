"""The servers that keep checkpoints. Each is sent one that belongs to no conversation, which is then deleted."""

from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from sqlalchemy import func, select
from sqlalchemy.exc import DBAPIError

from foureyes.common.errors import SettingsError
from foureyes.common.values import counted
from foureyes.settings import Settings
from foureyes.setup.findings import Finding, failure, ok, warning
from foureyes.storage.checkpoints.servers import CheckpointsUnavailable, server_at
from foureyes.storage.server_url import NAMES, ServerUrl
from foureyes.storage.store import Store
from foureyes.storage.tables import conversations


def check(settings: Settings) -> Iterator[Finding]:
    state = settings.state
    urls = {"state.checkpoints": state.checkpoints, "state.previous_checkpoints": state.previous_checkpoints}
    for setting, url in urls.items():
        if url:
            yield from _server(url, setting)
    named = {url.kind for url in urls.values() if url}
    for kind, count in _kept(settings).items():
        if kind in NAMES and kind not in named:
            yield warning(
                f"{NAMES[kind]} holds {counted(count, 'conversation')}, and no setting names it. "
                "Each is forgotten when its thread is next used.",
                "To keep them, put its URL in state.previous_checkpoints.",
            )


def _server(url: ServerUrl, setting: str) -> Iterator[Finding]:
    try:
        with closing(server_at(url, setting)) as server:
            server.try_out()
            yield ok(f"{url} can keep checkpoints.")
            with server.reached():
                yield from (warning(f"{url} {risk}.", fix) for risk, fix in server.risks())
    except SettingsError as error:
        yield failure(str(error))
    except CheckpointsUnavailable as error:
        what = "its password and its rights" if error.denied else "that the server is up, takes writes and has room"
        yield failure(f"{error}.", f"Check {setting}, and {what}.")


def _kept(settings: Settings) -> dict[str, int]:
    counts = select(conversations.c.kept_in, func.count()).group_by(conversations.c.kept_in)
    # A store that is not yet migrated has none, and one that is down has a finding of its own.
    with closing(Store(settings.state.url, settings.state.takeover_after)) as store, suppress(DBAPIError):
        if not store.is_sqlite or Path(str(store.url.database)).exists():
            with store.read() as connection:
                return {kind: count for kind, count in connection.execute(counts)}  # noqa: C416
    return {}
