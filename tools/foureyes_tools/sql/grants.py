"""What `foureyes doctor` checks about one database."""

import ipaddress
from collections.abc import Sequence
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path

from sqlalchemy import URL

from foureyes_tools.errors import ToolError, Unavailable
from foureyes_tools.sql import changes
from foureyes_tools.sql.batches.dialects import batching_of
from foureyes_tools.sql.catalog import Catalog
from foureyes_tools.sql.changes.session import ChangeSession, connect
from foureyes_tools.sql.dialects import DIALECTS
from foureyes_tools.sql.dialects.batches import IMAGES
from foureyes_tools.sql.dialects.connection import RECEIPTS, Problem
from foureyes_tools.sql.drivers.endpoint import Encryption
from foureyes_tools.sql.sessions import read_session
from foureyes_tools.sql.target import Target


def check(target: Target) -> list[Problem]:
    unreachable = [found for setting in _urls(target) if (found := _connect(target, setting))]
    if unreachable:
        return unreachable
    try:
        return [*_read_account(target), *_masked_columns(target), *changes.check_grants(target)]
    except ToolError as error:
        return [Problem(str(error), f"Check the grants of the accounts in databases.{target.name}.")]


def cautions(target: Target) -> list[Problem]:
    """What works, but not as well as it could. `check` reports a database that cannot be reached."""
    found: list[Problem] = []
    with suppress(ToolError):
        for setting, url in _urls(target).items():
            with read_session(target, writer=setting == "url") as session:
                encryption, filtered = session.encryption(), session.tables_with_policies()
            found += about_encryption(f"databases.{target.name}.{setting}", url, encryption)
            found += _about_policies(target, url, filtered)
        with connect(target, target.limits.write_timeout) as writer:
            writer.forbid_writes()
            found += writer.cautions()
            found += _unencrypted_images(writer) if target.dialect != "sqlite" else []
    return found


def why_batches_have_no_undo(target: Target) -> str | None:
    with suppress(ToolError), connect(target, target.limits.write_timeout) as writer:
        writer.forbid_writes()
        return batching_of(writer).why_no_images(IMAGES)
    return None


def about_encryption(setting: str, url: URL, encryption: Encryption | None) -> list[Problem]:
    if encryption in (None, "verified") or _is_local(url):
        return []
    state = "is not encrypted" if encryption == "none" else "is encrypted, but the server's certificate is not verified"
    authority = "sslrootcert" if url.get_backend_name() == "postgresql" else "ssl_ca"
    fix = f"End the URL with ?sslmode=verify-full&{authority}= and the path of your host's certificate authority."
    return [Problem(f"The connection in {setting} {state}.", fix)]


def _is_local(url: URL) -> bool:
    host = str(url.query.get("unix_socket") or url.query.get("host") or url.host or "localhost")
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.startswith("/")


def _about_policies(target: Target, url: URL, tables: Sequence[str]) -> list[Problem]:
    if not tables:
        return []
    named = ", ".join(tables[:5]) + (f" and {len(tables) - 5} more" if len(tables) > 5 else "")
    with read_session(target, writer=url is target.url) as session:
        [(account,)] = session.rows("SELECT quote_ident(current_user)")
    return [Problem(f"Row-level security may hide rows of {named} from {account}.", f"ALTER ROLE {account} BYPASSRLS;")]


def _unencrypted_images(session: ChangeSession) -> list[Problem]:
    """Those of format 1. A grant on the whole database, a replica or a subscriber shows them whatever we revoke."""
    plain = "images IS NOT NULL AND images NOT LIKE 'v2:%' AND images NOT LIKE '.%'"
    try:
        [(count,)] = session.rows(f"SELECT COUNT(*) FROM {RECEIPTS} WHERE {plain}")
    except session.driver_error as error:
        if session.is_missing_table(error) or not session.can_keep_receipts():
            return []
        raise
    problem = (
        f"{count:,} of the receipts in {RECEIPTS} are from an earlier release, and hold unencrypted copies of rows. "
        "They are pruned in time. This drops them now, and with them the undo of those changes."
    )
    return [Problem(problem, f"UPDATE {RECEIPTS} SET images = NULL WHERE {plain};")] if count else []


def _urls(target: Target) -> dict[str, URL]:
    return {"url": target.url} | ({"read_url": target.read_url} if target.read_url else {})


def _connect(target: Target, setting: str) -> Problem | None:
    place = f"databases.{target.name}.{setting}"
    try:
        with read_session(target, writer=setting == "url") as session:
            session.tables()
    except ToolError as error:
        problem = f"{place}: {str(error).partition(' Nothing was changed.')[0]}"
        if target.dialect == "sqlite":
            return Problem(
                problem, f"Check that {Path(target.location).absolute()} is an SQLite file that may be read."
            )
        if not isinstance(error, Unavailable):  # The server answered, and the error says what to do.
            return Problem(problem, str(error).partition("Nothing was changed. ")[2] or f"Check the grants of {place}.")
        return Problem(problem, f"Check the account, password, host, port and database name in {place}.")
    return None


def _read_account(target: Target) -> list[Problem]:
    if not target.read_url:
        return []
    advice = DIALECTS[target.dialect].read_account_advice
    with read_session(target) as session:
        privileges, readable = session.write_privileges(), session.reads_anything()
    who = f"The read account of {target.name}, {target.read_url.username},"
    if privileges:
        return [
            Problem(f"{who} can write: it has {', '.join(privileges)}.", f"Revoke that. All it needs is: {advice}.")
        ]
    return [] if readable else [Problem(f"{who} may not read any table.", f"{advice}.")]


def _masked_columns(target: Target) -> list[Problem]:
    if not target.masked:
        return []
    with read_session(target, writer=True) as session:
        relations = Catalog(target, session).relations
    problems = []
    known: dict[str, str] = {}
    for relation in relations:
        for column in relation.columns:
            name = f"{relation.label}.{column.name}"
            spellings = (f"{relation.name}.{column.name}", f"{relation.schema}.{relation.name}.{column.name}")
            known |= {spelling.casefold(): name for spelling in spellings}
    for entry in target.masked:
        if entry.casefold() not in known:
            close = [known[each] for each in get_close_matches(entry.casefold(), known, n=1)]
            fix = f"Write it as table.column in databases.{target.name}.masked"
            problem = f"The masked column {entry} does not exist in {target.name}, so it masks nothing."
            problems.append(Problem(problem, f"{fix}. Did you mean {close[0]}?" if close else f"{fix}."))
    return problems
