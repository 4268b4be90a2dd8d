"""The database tools, as the model and the `call` command see them."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, create_model

from foureyes_tools.contract import Tool, guarded, read_only
from foureyes_tools.preview import Preview
from foureyes_tools.results import Approved, ChartKind, Result
from foureyes_tools.sql import batches, changes, oncall, reading, schema
from foureyes_tools.sql.changes.plans import preview_change
from foureyes_tools.sql.near_names import suggesting
from foureyes_tools.sql.refusal import Refused
from foureyes_tools.sql.routines import writes_through_functions
from foureyes_tools.sql.statements import only_reads, parse
from foureyes_tools.sql.target import Target
from foureyes_tools.sql.typed import clean

Targets = Mapping[str, Target]
_ABOUT_CHART = (
    "Also draws the rows. Give it for a trend, a breakdown or when asked for a chart. "
    "Select a label, then numbers, for at most 40 labels."
)


def _kind_of_chart(value: Any) -> Any:
    """Models fill in an optional argument with a word for nothing."""
    word = value.strip().lower() if isinstance(value, str) else value
    return None if word in ("", "none", "null", "table") else word


def _names_as_text(value: Any) -> Any:
    """Models and people also give a list, or the JSON of one."""
    if isinstance(value, str) and value.lstrip().startswith("["):
        with suppress(ValueError):
            value = json.loads(value)
    return ", ".join(value) if isinstance(value, list) and all(isinstance(each, str) for each in value) else value


_Names = Annotated[
    str, BeforeValidator(_names_as_text), Field(description="Names separated by commas. Empty lists them.")
]
# Left out when empty, so that a plain query is stored, logged and shown without it.
_Chart = Annotated[
    ChartKind | None,
    BeforeValidator(_kind_of_chart),
    Field(description=_ABOUT_CHART, exclude_if=lambda value: value is None),
]
_Reason = Annotated[str, Field(description="Why, in one sentence.")]
_Keep = Annotated[
    Literal["undo", "nothing"],
    BeforeValidator(lambda given: str(given or "undo").strip().lower()),
    Field(
        description='"nothing" is for erasing or anonymising a person, as under GDPR: no value of the rows is shown '
        "or stored, and there is no undo. Select only keys to find such rows, and give it on every retry.",
        # So that a plain change is stored, logged and shown without it.
        exclude_if=lambda value: value == "undo",
    ),
]

_REPORTS: dict[Callable[[Target], Result], str] = {
    oncall.running_queries: "List the statements and open transactions on a database now, oldest first.",
    oncall.blocking_queries: "List the connections that wait for a lock, and which connection holds it.",
    oncall.table_sizes: "List the tables by size, with estimated row counts.",
    oncall.replication_lag: "Show whether replication runs and how far it is behind.",
}


def sql_tools(targets: Targets) -> list[Tool]:
    if not targets:
        return []
    tools = [
        _query_database(targets),
        _change_database(targets),
        _change_in_batches(targets),
        _describe_tables(targets),
        *(_report(targets, report, description) for report, description in _REPORTS.items()),
        _kill_connection(targets),
    ]
    names: Any = tuple(targets)
    # With one name the schema would hold `const` alone, which is not drawn as a choice.
    choice: Any = (Literal[names], Field(json_schema_extra={"enum": list(names)}))
    for tool in tools:
        tool.parameters = create_model(tool.name, __base__=tool.parameters, database=choice)
        tool.database = lambda arguments: str(arguments.get("database"))
    return tools


def tool_for(target: Target, sql: str, *, look_up: bool = False) -> Literal["query_database", "change_database"]:
    """What is refused goes to `query_database`, which gives the reason and makes no request.

    With `look_up` it may connect, to ask whether a function that a query calls writes.
    """
    try:
        statements = parse(target, clean(sql, target.dialect))
    except Refused:
        return "query_database"
    writes = not only_reads(statements) or (look_up and any(writes_through_functions(target, s) for s in statements))
    return "change_database" if writes else "query_database"


def _query_database(targets: Targets) -> Tool:
    @read_only
    def query_database(database: str, sql: str, chart: _Chart = None) -> Result:
        """Run one read-only statement (SELECT, SHOW, EXPLAIN) at once. People see the result as a table, so do not
        repeat it."""
        target = targets[database]
        with suggesting(target):
            result = reading.read(target, clean(sql, target.dialect))
        return reading.with_chart(target, result, chart) if chart else result

    @query_database.describe
    def describe(database: str, sql: str, chart: _Chart = None) -> Preview:
        return reading.describe(targets[database], clean(sql, targets[database].dialect))

    return query_database


def _changed(targets: Targets, arguments: Mapping[str, Any]) -> Target:
    target = targets[arguments["database"]]
    return target.keeping_nothing if arguments["keep"] == "nothing" else target


def _change_database(targets: Targets) -> Tool:
    @guarded(risk="high")
    def change_database(database: str, sql: str, reason: _Reason = "", keep: _Keep = "undo") -> Preview:
        """Request a change: INSERT, UPDATE, DELETE, CALL, DDL or maintenance. People approve a preview of it first,
        so do not ask them to confirm. Row changes separated by semicolons run as one transaction."""
        target = _changed(targets, {"database": database, "keep": keep})
        with suggesting(target):
            return batches.with_offer(target, preview_change(target, clean(sql, target.dialect)))

    changes.add_steps(change_database, partial(_changed, targets))
    return change_database


def _change_in_batches(targets: Targets) -> Tool:
    @guarded(risk="high")
    def change_in_batches(database: str, sql: str, reason: _Reason = "", keep: _Keep = "undo") -> Preview:
        """Request one UPDATE, DELETE or INSERT … SELECT as many short transactions. Choose it for a backfill, purge
        or copy of over about 10,000 rows, or when asked for batches. It is not atomic. Write no LIMIT or key range."""
        target = _changed(targets, {"database": database, "keep": keep})
        with suggesting(target):
            return batches.preview(target, clean(sql, target.dialect))

    return batches.add_steps(change_in_batches, partial(_changed, targets))


def _describe_tables(targets: Targets) -> Tool:
    @read_only
    def describe_tables(
        database: str,
        tables: _Names = "",
        search: Annotated[str, Field(description="Or some words, to find tables by names and comments.")] = "",
    ) -> Result:
        """Show the columns, foreign keys and indexes of tables."""
        if search.strip() and not tables.strip():
            return schema.search_tables(targets[database], search)
        return schema.describe_tables(targets[database], [name.strip() for name in tables.split(",") if name.strip()])

    return describe_tables


def _report(targets: Targets, report: Callable[[Target], Result], description: str) -> Tool:
    @read_only
    def tool(database: str) -> Result:
        return report(targets[database])

    tool.name, tool.description = report.__name__, description
    return tool


def _kill_connection(targets: Targets) -> Tool:
    @guarded(risk="high", checks_drift=True, during_freeze=True)
    def kill_connection(database: str, connection_id: Annotated[int, Field(gt=0)]) -> Preview:
        """Request that one connection be ended and its transaction rolled back. Take its id from blocking_queries
        or running_queries."""
        return oncall.preview_kill(targets[database], connection_id)

    @kill_connection.apply
    def apply(approved: Approved, database: str, connection_id: int) -> str:
        return oncall.kill(targets[database], connection_id, approved)

    return kill_connection
