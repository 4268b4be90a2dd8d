"""`foureyes audit verify` and `foureyes audit export`."""

import csv
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path
from typing import IO, Any

import click
from sqlalchemy.exc import DBAPIError

from foureyes.approvals import audit
from foureyes.common.errors import StartupError, StoreError
from foureyes.common.values import duration
from foureyes.settings.environment import read_dotenv
from foureyes.settings.loading import parse, read_file
from foureyes.slack.cells import inert
from foureyes.storage.store import Store

_COLUMNS = ("seq", "at", "event", "person", "request", "revision", "requester", "tool", "database", "status", "hash")


@dataclass(frozen=True)
class Filter:
    since: datetime | None = None
    until: datetime | None = None
    person: str | None = None
    database: str | None = None

    def passes(self, entry: Mapping[str, Any]) -> bool:
        at = datetime.fromisoformat(entry["at"])
        return (
            (self.since is None or at >= self.since)
            and (self.until is None or at < self.until)
            and (self.person is None or self.person in (entry["person"], entry.get("requester")))
            and (self.database is None or self.database == entry.get("database"))
        )


def moment(text: str, *, end: bool) -> datetime:
    """Raises `ValueError`."""
    with suppress(ValueError):
        return datetime.now(UTC) - duration(text)
    with suppress(ValueError):
        return datetime.combine(date.fromisoformat(text.strip()), time(), UTC) + timedelta(days=end)
    found = datetime.fromisoformat(text.strip())
    return found if found.tzinfo else found.replace(tzinfo=UTC)


def verify(config: Path, hashes: Sequence[str]) -> audit.Verdict:
    cleaned = [each.strip().strip("`") for each in hashes]
    if not all(re.fullmatch(r"[0-9a-fA-F]{8,64}", each) for each in cleaned):
        raise StartupError("--hash takes the letters and digits after “audit” at the foot of a card.")
    with _store(config) as store:
        return audit.verify(store, cleaned)


def export(config: Path, form: str, wanted: Filter, output: IO[str]) -> None:
    with _store(config) as store:
        entries = _matching(audit.entries(store), wanted)
        if form == "jsonl":
            output.writelines(f"{json.dumps(entry)}\n" for entry in entries)
            return
        writer = csv.writer(output, quoting=csv.QUOTE_ALL, lineterminator="\n")
        writer.writerow([*_COLUMNS, "detail"])
        for entry in entries:
            known = [inert(str(entry.pop(name, None) or "")) for name in _COLUMNS]
            writer.writerow([*known, json.dumps(entry, ensure_ascii=False)])


def _matching(entries: Iterable[dict[str, Any]], wanted: Filter) -> Iterator[dict[str, Any]]:
    """An export that is empty because of a mistyped name must not pass for a log in which nothing happened."""
    databases: set[str | None] = set()
    people: set[str | None] = set()
    for entry in entries:
        databases.add(entry.get("database"))
        people.update((entry["person"], entry.get("requester")))
        if wanted.passes(entry):
            yield entry
    if wanted.database and wanted.database not in databases:
        named = ", ".join(sorted(filter(None, databases))) or "none"
        click.echo(f"No entry of the log names the database {wanted.database}. It names: {named}.", err=True)
    if wanted.person and wanted.person not in people:
        click.echo(f"No entry of the log names {wanted.person}. --person takes a member id, such as U0123.", err=True)


@contextmanager
def _store(config: Path) -> Iterator[Store]:
    read_dotenv(config.parent)
    state = parse(read_file(config), config, os.environ).state
    if state.url.get_backend_name() == "sqlite" and not Path(str(state.url.database)).exists():
        raise StoreError(f"There is no store at {state.url.database}. Check state.url, or run the bot first.")
    with closing(Store(state.url, state.takeover_after)) as store:
        try:
            yield store
        except DBAPIError as error:
            raise store.unusable(error) from None
