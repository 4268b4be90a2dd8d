"""What someone on call asks: what runs, who blocks whom, what is large, what lags. And ending a connection."""

from collections.abc import Iterable, Mapping, Sequence

from foureyes_tools.errors import Drifted, OutcomeUnknown, ToolError, Unavailable
from foureyes_tools.preview import Cell, Preview, Touch
from foureyes_tools.results import Approved, Result, Table
from foureyes_tools.sql.dialects.base import ReadSession
from foureyes_tools.sql.names import OWN_PREFIX
from foureyes_tools.sql.reading import as_text, collect, for_model
from foureyes_tools.sql.redaction import without_passwords, without_values
from foureyes_tools.sql.sessions import read_session
from foureyes_tools.sql.target import Target

_MOST_NAMED = 5


def running_queries(target: Target) -> Result:
    with read_session(target, writer=_reads_elsewhere(target), urgent=True) as session:
        _need_sight(target, session)
        table = _table(target, session, session.running_queries())
    return _result(target, "Running queries", table, "Nothing else is running")


def blocking_queries(target: Target) -> Result:
    with read_session(target, writer=_reads_elsewhere(target), urgent=True) as session:
        _need_sight(target, session)
        table = _table(target, session, session.blocking_queries())
    return _result(target, "Blocked connections", _by_connection(table), "No connection is waiting for a lock")


def _by_connection(waits: Table) -> Table:
    """Few columns, to be read on a phone. Those that block others and wait for nobody come first."""
    pairs = [dict(zip(waits.columns, row, strict=True)) for row in waits.rows]
    holds: dict[Cell, list[Mapping[str, Cell]]] = {}
    wants: dict[Cell, list[Mapping[str, Cell]]] = {}
    for pair in pairs:
        holds.setdefault(pair["blocking_connection"], []).append(pair)
        wants.setdefault(pair["waiting_connection"], []).append(pair)
    rows = []
    for number in sorted({**holds, **wants}, key=lambda each: each in wants):
        held, wanted, said = holds.get(number, []), wants.get(number, []), []
        if wanted:
            holders = _numbers(each["blocking_connection"] for each in wanted)
            said.append(f"waits {wanted[0]['waiting_seconds'] or 0} s for {holders}, lock: {wanted[0]['lock']}")
        if held:
            state = None if wanted else held[0]["blocking_state"]
            blocks = f"blocks {_numbers(each['waiting_connection'] for each in held)}"
            said.append(", ".join(str(each) for each in (blocks, state, held[0]["blocking_account"]) if each))
        rows.append([number, "; ".join(said), wanted[0]["waiting_query"] if wanted else held[0]["blocking_query"]])
    return Table(["connection", "state", "query"], rows, waits.cut)


def _numbers(connections: Iterable[Cell]) -> str:
    listed = list(dict.fromkeys(map(str, connections)))
    more = f" and {len(listed) - _MOST_NAMED} more" if listed[_MOST_NAMED:] else ""
    return " ".join(listed[:_MOST_NAMED]) + more


def table_sizes(target: Target) -> Result:
    with read_session(target, urgent=True) as session:
        table = _table(target, session, session.table_sizes())
    return _result(target, "Table sizes", table, "There are no tables")


def replication_lag(target: Target) -> Result:
    with read_session(target, urgent=True) as session:
        sql, wanted = session.replication() or (None, ())
        table = _table(target, session, sql, wanted)
    return _result(target, "Replication", table, "No replication is reported by the server that serves reads")


def preview_kill(target: Target, number: int) -> Preview:
    with read_session(target, writer=True, urgent=True) as session:
        _need_server(target, session.running_queries())
        _need_sight(target, session, "write account")
        found = session.connection(number)
    if found is None:
        raise ToolError(f"{target.name} has no connection {number}, so nothing was ended. List the running queries.")
    if found["since"] is None:
        raise ToolError(f"The write account may not see connection {number}, so nothing was ended. Grant pg_monitor.")
    warnings = ["Its open transaction will be rolled back."] if found["transaction"] else []
    if found["database"] not in (None, target.url.database):
        warnings.append(f"It is connected to another database on this server: {found['database']}.")
    shown = {"account": "account", "client": "client", "state": "state", "in a transaction since": "transaction"}
    before = {label: found[name] for label, name in shown.items() if found[name]}
    return Preview(
        f"End connection {number} of {found['account']}",
        before=before | ({"query": _statement(target, found["query"])} if found["query"] else {}),
        database=target.name,
        location=target.location,
        touches=[Touch(None, ["admin"])],
        warnings=warnings,
        no_undo="An ended connection cannot be brought back.",
        plan={"since": found["since"], "transaction": found["transaction"]},
    )


def kill(target: Target, number: int, approved: Approved) -> str:
    shown, sent = approved.preview.plan, False
    gone = ToolError(f"Connection {number} had already ended. Nothing was changed.")
    try:
        with read_session(target, writer=True, urgent=True) as session:
            found = session.connection(number)
            if found is None:
                raise gone
            if found["since"] != shown["since"]:
                raise Drifted(f"The number {number} now belongs to another connection.")
            # A pool hands a connection on: ending it now would roll back work that nobody has looked at.
            if found["transaction"] != shown["transaction"]:
                raise Drifted(f"Connection {number} has started or ended a transaction since.")
            approved.confirm()
            sent = True
            if not session.kill(number, shown["since"]):
                raise gone
    except Unavailable:
        if sent:
            raise OutcomeUnknown(f"{target.name} did not answer. Look whether connection {number} is there.") from None
        raise
    return f"Connection {number} was ended."


def _reads_elsewhere(target: Target) -> bool:
    """A replica has connections of its own, and those that can be ended are the primary's."""
    reader = target.read_url or target.url
    return (reader.host, reader.port) != (target.url.host, target.url.port)


def _need_server(target: Target, sql: str | None) -> str:
    if sql is None:
        raise ToolError(f"{target.name} is a file, not a server, so it has no connections or replicas to show.")
    return sql


def _need_sight(target: Target, session: ReadSession, account: str | None = None) -> None:
    """Or the answer would be that nothing runs."""
    account = account or ("read account" if target.read_url and not _reads_elsewhere(target) else "write account")
    if grant := session.hidden_connections():
        raise ToolError(
            f"The {account} of {target.name} sees only its own connections. Nothing was changed. Grant it {grant}."
        )


def _table(target: Target, session: ReadSession, sql: str | None, wanted: Sequence[str] = ()) -> Table:
    with session.stream(_need_server(target, sql)) as (columns, rows):
        shown = [(at, name) for at, name in enumerate(columns) if not wanted or name in wanted]
        cells = ([_cell(target, name, row[at]) for at, name in shown] for row in rows)
        return collect([name for _, name in shown], cells, target.limits)


def _cell(target: Target, column: str, value: object) -> Cell:
    text = as_text(value)
    return _statement(target, text) if text and column.endswith("query") else text


def _statement(target: Target, sql: str) -> str:
    """Another connection's statement. A receipt's holds whole rows, for undo."""
    private = target.masked or OWN_PREFIX in sql
    return without_passwords(without_values(target, sql) if private else sql)


def _result(target: Target, title: str, table: Table, when_empty: str) -> Result:
    if not table.rows and not table.cut:
        return Result(f"{when_empty} on {target.name}.")
    return Result(for_model(target, table), title=f"{title} on {target.name}", table=table)
