"""What `foureyes doctor` checks about one database."""

from difflib import get_close_matches
from pathlib import Path

from foureyes_tools.errors import ToolError
from foureyes_tools.sql import changes
from foureyes_tools.sql.catalog import Catalog
from foureyes_tools.sql.dialects import DIALECTS
from foureyes_tools.sql.sessions import read_session
from foureyes_tools.sql.target import Target

Finding = tuple[str, str]
"""A problem and its fix."""


def check(target: Target) -> list[Finding]:
    settings = {"url": True, "read_url": False} if target.read_url else {"url": True}
    unreachable = [found for setting, writer in settings.items() if (found := _connect(target, setting, writer))]
    if unreachable:
        return unreachable
    try:
        return [*_read_account(target), *_masked_columns(target), *changes.check_grants(target)]
    except ToolError as error:
        return [(str(error), f"Check the grants of the accounts in databases.{target.name}.")]


def _connect(target: Target, setting: str, writer: bool) -> Finding | None:
    place = f"databases.{target.name}.{setting}"
    try:
        with read_session(target, writer=writer) as session:
            session.tables()
    except ToolError as error:
        problem = f"{place}: {str(error).partition(' Nothing was changed.')[0]}"
        if target.dialect == "sqlite":
            return problem, f"Check that {Path(target.location).absolute()} is an SQLite file that may be read."
        return problem, f"Check the account, password, host, port and database name in {place}."
    return None


def _read_account(target: Target) -> list[Finding]:
    if not target.read_url:
        return []
    advice = DIALECTS[target.dialect].read_account_advice
    with read_session(target) as session:
        privileges, readable = session.write_privileges(), session.reads_anything()
    who = f"The read account of {target.name}, {target.read_url.username},"
    if privileges:
        return [(f"{who} can write: it has {', '.join(privileges)}.", f"Revoke that. All it needs is: {advice}.")]
    return [] if readable else [(f"{who} may not read any table.", f"{advice}.")]


def _masked_columns(target: Target) -> list[Finding]:
    if not target.masked:
        return []
    with read_session(target, writer=True) as session:
        relations = Catalog(target, session).relations
    findings = []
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
            findings.append((problem, f"{fix}. Did you mean {close[0]}?" if close else f"{fix}."))
    return findings
