"""Each database's accounts, and the tables that rules name."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path

from foureyes.approvals.policy import Rule
from foureyes.settings import Settings
from foureyes.setup.checks import masking
from foureyes.setup.checks.services import bare_toolbox
from foureyes.setup.findings import Finding, failure, note, ok, warning
from foureyes_tools import ToolError
from foureyes_tools.sql import grants
from foureyes_tools.sql.batches.replicas import lag_of
from foureyes_tools.sql.dialects import DIALECTS
from foureyes_tools.sql.sessions import read_session
from foureyes_tools.sql.target import Target

_SYSTEM_SCHEMAS = {schema for dialect in DIALECTS.values() for schema in dialect.system_schemas}


def accounts(target: Target) -> Iterator[Finding]:
    problems = [failure(problem, fix) for problem, fix in grants.check(target)]
    yield from problems or [ok(f"{target.location} answers, and previews, receipts and undo have what they need.")]
    yield from (warning(problem, fix) for problem, fix in grants.cautions(target))
    if not problems and (why := grants.why_batches_have_no_undo(target)):
        yield note(f"A change in batches would have no undo. {why}")
    if not target.read_url and target.dialect != "sqlite":
        yield note(f"Reads use the write account. A read-only one in databases.{target.name}.read_url is safer.")
    yield from (_replica(target, replica) for replica in target.replicas)
    yield from masking.advice(target)


def _replica(target: Target, replica: Target) -> Finding:
    which, setting = f"The replica at {replica.location}", f"databases.{target.name}.replica_urls"
    try:
        lag = lag_of(replica)
    except ToolError as error:
        fix = f"Check {setting}. Its account needs REPLICATION CLIENT on MySQL, and SLAVE MONITOR on MariaDB."
        return failure(f"{which} cannot be asked for its lag, so batches would wait. {error}", fix)
    if lag is None:
        problem = f"{which} is not replicating or has yet to apply anything, so batches would wait."
        return warning(problem, f"Start its replication, or remove it from {setting}.")
    if lag > target.limits.max_lag:
        problem = f"{which} lags by {lag:,.0f} s, so batches would wait."
        return warning(problem, f"Let it catch up, or raise databases.{target.name}.max_lag.")
    return ok(f"{which} keeps up.")


def rules(settings: Settings, folder: Path) -> Iterator[Finding]:
    """A rule whose table is misspelt matches nothing, and so guards nothing."""
    toolbox = bare_toolbox(settings, folder)
    tables = {name: _tables(target) for name, target in toolbox.targets.items()}
    # The bot creates the weather table when it starts.
    if (beside_weather := tables.setdefault(toolbox.weather_target.name, set())) is not None:
        beside_weather.add("weather")
    problems = [
        problem
        for number, rule in enumerate(settings.approvals.rules, 1)
        for problem in _unknown_tables(f"approvals.rules[{number}].table", rule, tables, bool(settings.tools.modules))
    ]
    yield from problems or [ok("Every table that a rule names exists.")]


def _unknown_tables(
    setting: str, rule: Rule, tables: Mapping[str, set[str] | None], has_own_tools: bool
) -> Iterator[Finding]:
    databases = list(rule.database or tables)
    known = {table for database in databases for table in tables.get(database) or ()}
    unread = [database for database in databases if tables.get(database) is None]
    for name in rule.table or ():
        if name.casefold() in known or name.casefold().rpartition(".")[0] in _SYSTEM_SCHEMAS:
            continue
        close = get_close_matches(name.casefold(), known, n=1)
        fix = f"Did you mean {close[0]}?" if close else "Correct the name, or remove it."
        problem = f"{setting}: there is no table {name} in {' or '.join(databases)}"
        if unread:
            yield note(f"{setting}: {name} is not checked, because {' and '.join(unread)} cannot be read.")
        elif has_own_tools and not rule.database:
            yield warning(f"{problem}, so only a tool of your own can match it.", fix)
        else:
            yield failure(f"{problem}, so the rule does not guard it.", fix)


def _tables(target: Target) -> set[str] | None:
    with suppress(ToolError), read_session(target, writer=True) as session:
        return {each.casefold() for schema, name, *_ in session.tables() for each in (name, f"{schema}.{name}")}
    return None
