"""Running a read within its limits, and writing up the result for people and for the model."""

import json
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace

from foureyes_tools.charts import NoChart, measured_columns, plot
from foureyes_tools.preview import MASKED, Cell, Note, Preview, Touch
from foureyes_tools.results import HIDDEN_ROWS, ChartKind, Result, Table
from foureyes_tools.sql.attached.stand_ins import as_written, with_stand_ins
from foureyes_tools.sql.catalog import Catalog
from foureyes_tools.sql.constants import constant_columns
from foureyes_tools.sql.dialects import DIALECTS
from foureyes_tools.sql.dialects.base import ReadSession, Row, Stream, kept_of
from foureyes_tools.sql.drivers.endpoint import Cut
from foureyes_tools.sql.functions import check_functions
from foureyes_tools.sql.lexer import tokens_of
from foureyes_tools.sql.lineage import Lineage
from foureyes_tools.sql.masking import mask_for, secrets_in_result
from foureyes_tools.sql.redaction import without_passwords
from foureyes_tools.sql.refusal import Refused
from foureyes_tools.sql.sessions import read_session
from foureyes_tools.sql.statements import Statement, parse_read
from foureyes_tools.sql.substitution import with_rows
from foureyes_tools.sql.target import Limits, Target

MODEL_CHARACTERS = 4000
_MODEL_CELL = 300
# Counted for every cell, so that a wide result of NULLs and short values is bounded too.
_CELL_BYTES = 8
_CUT_AFTER = "Cut after"
_JSON = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))


def describe(target: Target, sql: str) -> Preview:
    """What the read would touch, also through views and partitions. It reads no rows."""
    statement = parse_read(target, with_stand_ins(target, sql, writer=False))
    tables = Lineage.of(target, writer=False).read_through(statement.tables) if statement.tables else []
    return Preview(
        f"Read {', '.join(statement.tables)}" if statement.tables else f"Read from {target.name}",
        statement=as_written(statement.text),
        database=target.name,
        location=target.location,
        touches=[Touch(table, ["read"]) for table in tables],
    )


def read(target: Target, sql: str) -> Result:
    statement = parse_read(target, with_stand_ins(target, sql, writer=False))
    with read_session(target, plans_write=statement.explains_write) as session:
        check_functions(session, statement)
        if statement.explains_write:
            _check_plan(target, session, statement)
        mask = mask_for(target, session, statement)
        with _stream(target, session, statement) as (columns, rows):
            show = without_passwords if statement.of_server else str
            masked = mask.positions(columns) | secrets_in_result(target, statement, columns)
            cells = _Cells(masked, show, target.limits.max_bytes)
            table = collect(columns, map(cells.of, rows), target.limits)
        filtered = session.filtered_tables()
    notes = [table.cut]
    if any(at < len(table.rows) for at in cells.cut_rows):
        notes.append(f"Long values are cut in rows of more than {target.limits.max_bytes:,} bytes.")
    if filtered:
        notes.append(f"{HIDDEN_ROWS} of {', '.join(filtered)} from this account.")
    table = replace(table, cut=" ".join(filter(None, notes)) or None)
    text = as_written(statement.text)
    reads = statement.tables or statement.unfamiliar or statement.of_server or text != statement.text
    title = f"Result from {target.name}"
    constants = constant_columns(statement, table.columns)
    spelt_out = not reads or bool(constants and constants & measured_columns(table))
    return Result(for_model(target, table), title=title, statement=text, table=table, has_constants=spelt_out)


def with_chart(target: Target, result: Result, kind: ChartKind) -> Result:
    """The model picks only the kind. It is told first what came of that, since a long result is cut at its end."""
    assert result.table is not None
    if result.has_constants:
        raise Refused(
            "A chart is drawn from stored rows, and this query reads no table or has numbers written into it. "
            "Select only numbers that are read or counted."
        )
    try:
        told = f"A {plot(result.table, kind).kind} chart goes with the table in Slack."
    except NoChart as obstacle:
        told = f"There is no chart, because {obstacle}."
    # Whether rows make a chart, and which, says something about their values.
    return replace(result, chart=kind, text=f"{told}\n{result.text}" if target.share_rows else result.text)


def collect(columns: Sequence[str], rows: Iterable[Sequence[Cell]], limits: Limits) -> Table:
    kept: list[Sequence[Cell]] = []
    size = 0
    for row in rows:
        size += _size(row)
        if len(kept) == limits.max_rows or size > limits.max_bytes:
            limit = f"{limits.max_rows:,} rows" if len(kept) == limits.max_rows else f"{limits.max_bytes:,} bytes"
            return Table(columns, kept, f"{_CUT_AFTER} {_count(len(kept))}, at the limit of {limit}. There are more.")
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
    heading = table.cut if (table.cut or "").startswith(_CUT_AFTER) else f"{table.cut or ''} {size}".strip()
    lines = [str(heading), f"Columns: {_shorten(_json(table.columns), 1000)}"]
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


def _check_plan(target: Target, session: ReadSession, statement: Statement) -> None:
    """Planning a change can call functions, and not every server lets that happen in a read-only session."""
    views = {each.name.casefold() for each in Catalog(target, session).relations if each.view is not None}
    acting = {"nextval", *(name.casefold() for name, _ in session.stored_functions())}
    if found := (views & {table.casefold() for table in statement.tables}) | (acting & statement.calls):
        raise Refused(f"Planning this change could run {min(found)}, which may write. EXPLAIN a SELECT of its rows.")


def _stream(target: Target, session: ReadSession, statement: Statement) -> AbstractContextManager[Stream]:
    if statement.explains:  # A row limit would change the plan.
        return session.stream(with_rows(statement.text))
    most = target.limits.max_rows + 1
    if tokens_of(statement.text, DIALECTS[target.dialect].grammar)[0].word == "SHOW":
        return session.stream(statement.text, most)
    return session.stream_within(with_rows(statement.text), most, target.limits.max_bytes)


class _Cells:
    """Turns rows into cells, and cuts the long values of a row that would not fit into a result by itself."""

    def __init__(self, masked: set[int], show: Callable[[str], str], row_bytes: int) -> None:
        self._masked, self._show, self._row_bytes = masked, show, row_bytes
        self._seen = 0
        self.cut_rows: list[int] = []

    def of(self, row: Row) -> list[Cell]:
        values = [None if at in self._masked else value for at, value in enumerate(row)]
        fits = not any(
            isinstance(each, Cut) or (isinstance(each, bytes) and len(each) > self._row_bytes) for each in values
        )
        cells = self._cells(map(as_text, values)) if fits else []
        if not fits or _size(cells) > self._row_bytes:
            self.cut_rows.append(self._seen)
            cells = self._cells(_start_of(each, kept_of(self._row_bytes, len(row))) for each in values)
        self._seen += 1
        return cells

    def _cells(self, texts: Iterable[str | None]) -> list[Cell]:
        return [MASKED if at in self._masked else text and self._show(text) for at, text in enumerate(texts)]


def _start_of(value: object, kept: int) -> str | None:
    if isinstance(value, str | bytes) and len(value) > kept:
        value = Cut(value[:kept], len(value.encode() if isinstance(value, str) else value))
    return (
        f"{as_text(value.start[:kept])}… (cut from {value.size:,} bytes)" if isinstance(value, Cut) else as_text(value)
    )


def _size(row: Sequence[Cell]) -> int:
    return _CELL_BYTES * len(row) + len("".join([cell for cell in row if isinstance(cell, str)]).encode())


def _json(values: Sequence[object]) -> str:
    return _JSON.encode(list(values))


def _shorten(text: str, longest: int) -> str:
    return text if len(text) <= longest else f"{text[:longest]}…(cut)"


def _count(rows: int) -> str:
    return "1 row" if rows == 1 else f"{rows:,} rows"
