"""Running a read within its limits, and writing up the result for people and for the model."""

import json
from collections.abc import Callable, Iterable, Sequence

from foureyes_tools.preview import MASKED, Cell, Note, Preview, Touch
from foureyes_tools.results import Result, Table
from foureyes_tools.sql.catalog import Catalog
from foureyes_tools.sql.dialects.base import ReadSession, Row
from foureyes_tools.sql.functions import check_functions
from foureyes_tools.sql.lineage import Lineage
from foureyes_tools.sql.masking import mask_for
from foureyes_tools.sql.redaction import without_passwords
from foureyes_tools.sql.refusal import Refused
from foureyes_tools.sql.sessions import read_session
from foureyes_tools.sql.statements import Statement, parse
from foureyes_tools.sql.target import Limits, Target

MODEL_CHARACTERS = 4000
_MODEL_CELL = 300
# Counted for every cell, so that a wide result of NULLs and short values is bounded too.
_CELL_BYTES = 8


def describe(target: Target, sql: str) -> Preview:
    """What the read would touch, also through views and partitions. It reads no rows."""
    statement = _one_read(target, sql)
    tables = Lineage.of(target, writer=False).read_through(statement.tables) if statement.tables else []
    return Preview(
        f"Read {', '.join(statement.tables)}" if statement.tables else f"Read from {target.name}",
        statement=statement.text,
        database=target.name,
        location=target.location,
        touches=[Touch(table, ["read"]) for table in tables],
    )


def read(target: Target, sql: str) -> Result:
    statement = _one_read(target, sql)
    with read_session(target, plans_write=statement.explains_write) as session:
        check_functions(session, statement)
        if statement.explains_write:
            _check_plan(target, session, statement)
        mask = mask_for(target, session, statement)
        # A row limit would change the plan that EXPLAIN shows.
        most = None if statement.explains else target.limits.max_rows + 1
        with session.stream(statement.text, most) as (columns, rows):
            masked = mask.positions(columns)
            show = without_passwords if statement.of_server else str
            table = collect(columns, (_cells(row, masked, show) for row in rows), target.limits)
    return Result(for_model(target, table), title=f"Result from {target.name}", statement=statement.text, table=table)


def collect(columns: Sequence[str], rows: Iterable[Sequence[Cell]], limits: Limits) -> Table:
    kept: list[Sequence[Cell]] = []
    size = 0
    for row in rows:
        size += sum(_CELL_BYTES + (len(cell.encode()) if isinstance(cell, str) else 0) for cell in row)
        if len(kept) == limits.max_rows or size > limits.max_bytes:
            limit = f"{limits.max_rows:,} rows" if len(kept) == limits.max_rows else f"{limits.max_bytes:,} bytes"
            return Table(columns, kept, f"Cut after {_count(len(kept))}, at the limit of {limit}. There are more.")
        kept.append(row)
    return Table(columns, kept)


def as_text(value: object) -> str | None:
    match value:
        case None:
            return None
        case bool():
            return "true" if value else "false"
        case bytes():
            return f"0x{value.hex()}"
    return str(value)


def for_model(target: Target, table: Table) -> str:
    """Rows are JSON arrays, so that no stored text can pass for a NULL, a new row or a remark of ours."""
    # Above a count or a sum, "1 row" can be taken for the answer.
    size = "The result:" if len(table.rows) == 1 and target.share_rows else f"{_count(len(table.rows))}."
    lines = [table.cut or size, f"Columns: {_shorten(_json(table.columns), 1000)}"]
    if not target.share_rows:
        return "\n".join([*lines, "The rows are shown to the people in this conversation, and not to you."])
    room = MODEL_CHARACTERS - sum(len(line) for line in lines)
    # A plan or a table's definition is one long cell, and is of no use in part.
    longest = max(_MODEL_CELL, (room * 3 // 4) // max(1, len(table.rows)) if len(table.columns) <= 2 else 0)
    for shown, row in enumerate(table.rows):
        line = _json(
            [{cell.note: True} if isinstance(cell, Note) else cell and _shorten(cell, longest) for cell in row]
        )
        line = line if shown else _shorten(line, room - 20)
        room -= len(line) + 1
        if room < 0:
            return "\n".join([*lines, f"Cut for you after {_count(shown)}. People see all {len(table.rows):,}."])
        lines.append(line)
    return "\n".join(lines)


def _one_read(target: Target, sql: str) -> Statement:
    statement = parse(target, sql)[0]
    if statement.category != "read":
        raise Refused("That statement changes the database, so it needs a request: use change_database.")
    return statement


def _check_plan(target: Target, session: ReadSession, statement: Statement) -> None:
    """Planning a change can call functions, and not every server lets that happen in a read-only session."""
    views = {each.name.casefold() for each in Catalog(target, session).relations if each.view is not None}
    acting = {"nextval", *(name.casefold() for name, _ in session.stored_functions())}
    if found := (views & {table.casefold() for table in statement.tables}) | (acting & statement.calls):
        raise Refused(f"Planning this change could run {min(found)}, which may write. EXPLAIN a SELECT of its rows.")


def _cells(row: Row, masked: set[int], show: Callable[[str], str]) -> list[Cell]:
    texts = (as_text(value) for value in row)
    return [MASKED if at in masked else text and show(text) for at, text in enumerate(texts)]


def _json(values: Sequence[object]) -> str:
    return json.dumps(list(values), ensure_ascii=False, separators=(",", ":"))


def _shorten(text: str, longest: int) -> str:
    return text if len(text) <= longest else f"{text[:longest]}…(cut)"


def _count(rows: int) -> str:
    return "1 row" if rows == 1 else f"{rows:,} rows"
