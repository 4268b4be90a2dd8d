"""What a card says about a file: how many of its rows match nothing, and how many contradict each other."""

from collections.abc import Iterator, Sequence
from functools import reduce

from foureyes_tools.errors import ToolError, Unavailable
from foureyes_tools.sql.attached.stand_ins import FILE_ROWS, FileUse
from foureyes_tools.sql.attached.usage import Pair, UsedColumn
from foureyes_tools.sql.attached.values import Typed
from foureyes_tools.sql.catalog import Relation
from foureyes_tools.sql.dialects.file_rows import SentColumn
from foureyes_tools.sql.sessions import read_session

_LINE = "foureyes_line"
_LISTED = 5
_SLOW_WITHOUT_INDEX = 5000


def notes_on(uses: Sequence[FileUse]) -> list[str]:
    """Only for statements that masking has let through, because a count of matches says which values are there."""
    return list(dict.fromkeys(note for use in uses for note in _notes(use)))


def _notes(use: FileUse) -> Iterator[str]:
    sheet, keys = use.sheet, [each for each in use.pairs if each.key and not each.real.column.masked]
    size = f"{len(sheet.lines):,} {'row' if len(sheet.lines) == 1 else 'rows'}"
    if not keys:
        unknown = " How many of them match nothing could not be told from the statement." * use.changes_rows
        yield f"It reads {sheet.file}, which has {size}.{unknown}"
    for table in dict.fromkeys(each.real.source for each in keys):
        assert isinstance(table, Relation)
        pairs = list({(p.own, p.real): p for p in keys if p.real.source is table}.values())
        by = " and ".join(dict.fromkeys(each.real.name for each in pairs))
        try:
            missing = _unmatched(use, table, pairs)
        except Unavailable:
            raise
        except ToolError:
            yield f"{sheet.file} has {size}. Those that match nothing in {table.name} could not be counted."
            continue
        if missing:
            yield f"{len(missing):,} of {size} in {sheet.file} matched nothing in {table.name}, by {by}{_on(missing)}."
        else:
            yield f"{sheet.file} has {size}, and each has a match in {table.name}, by {by}."
        if use.changes_rows and (repeated := _contradicting(use, pairs)):
            yield f"{sheet.file} gives the same {by} different values{_on(repeated)}. The server picks one of them."
    if use.for_each_row and use.target.dialect == "postgres" and len(sheet.lines) > _SLOW_WITHOUT_INDEX:
        yield f"Its subquery may go through all of {sheet.file} for each row, with locks held. A join is far quicker."
    yield from (f"{sheet.file}: {note}" for note in sheet.notes)


def _unmatched(use: FileUse, table: Relation, pairs: Sequence[Pair]) -> list[int]:
    file_rows, lines = FILE_ROWS[use.target.dialect], use.sheet.lines

    def listed(alias: str, fields: Sequence[UsedColumn]) -> str:
        columns = ((each.functions, f"{alias}.{file_rows.quote(each.name)}") for each in fields)
        return ", ".join(reduce(lambda inner, name: f"{name}({inner})", *each) for each in columns)

    keys = [each for each in use.columns if any(pair.own.name == each.name for pair in pairs)]
    rows = file_rows.derived_table([*keys, SentColumn(_LINE, Typed("integer", list(map(str, lines))))])
    own, real = listed("f", [each.own for each in pairs]), listed("t", [each.real for each in pairs])
    name = f"{file_rows.quote(table.schema)}.{file_rows.quote(table.name)}"
    # On SQLite, the left side's collation decides.
    sql = f"SELECT f.{_LINE} FROM {rows} AS f WHERE ({own}) IN (SELECT {real} FROM {name} AS t)"
    if use.target.dialect == "sqlite":
        sql = f"SELECT DISTINCT f.{_LINE} FROM {rows} AS f JOIN {name} AS t ON ({real}) = ({own})"
    with read_session(use.target, writer=True) as session:
        matched = {int(line) for (line,) in session.rows(sql)}
    return [line for line in lines if line not in matched]


def _contradicting(use: FileUse, pairs: Sequence[Pair]) -> list[int]:
    keyed, stored = {each.own.name for each in pairs}, {each.own.name for each in use.pairs if not each.compared}
    if not stored:
        return []
    keys, values = ([each.typed.values for each in use.columns if each.name in names] for names in (keyed, stored))
    first: dict[tuple[str | None, ...], tuple[str | None, ...]] = {}
    rows = zip(use.sheet.lines, zip(*keys, strict=True), zip(*values, strict=True), strict=True)
    return [line for line, key, value in rows if None not in key and first.setdefault(key, value) != value]


def _on(lines: Sequence[int]) -> str:
    listed = ", ".join(map(str, lines[:_LISTED])) + ", …" * (len(lines) > _LISTED)
    return f" ({'line' if len(lines) == 1 else 'lines'} {listed})" if lines else ""
