"""Comparing a preview with what its statements really do when they are run without foureyes."""

from foureyes_tools.preview import SET_WHEN_APPLIED
from tests.support.servers import run_sql
from tests.tools.sql.changes.dumps import dump


def run_directly(database, sql):
    run_sql(
        database.url,
        *["PRAGMA foreign_keys = ON"] * (database.engine == "sqlite"),
        "BEGIN",
        *sql.split(";; "),
        "COMMIT",
    )


def assert_true(database, sql, preview):
    """The statements are valid, and if the preview is exact, they change the rows that it shows in that way."""
    expected = _texts(database)
    run_directly(database, sql)
    if not preview.exact:
        return
    actual = _texts(database)
    planned = [
        (change, row, None if change.kind == "insert" else _take(expected[change.table], {**row.key, **row.before}))
        for change in preview.changes
        for row in change.rows
    ]
    for change, row, before in planned:
        if change.kind != "delete":
            expected[change.table].append({**(before or {}), **row.after})
    for table in {change.table for change in preview.changes} if preview.fires_triggers else expected:
        for row in sorted(expected[table], key=lambda row: SET_WHEN_APPLIED in row.values()):
            _take(actual[table], row)
        assert not actual[table], f"the preview does not show {actual[table]} in {table}"


def _take(rows, cells):
    for row in rows:
        if all(cell == SET_WHEN_APPLIED or row[name] == cell for name, cell in cells.items()):
            rows.remove(row)
            return row
    raise AssertionError(f"the preview shows {cells}, and the table has {rows}")


def _texts(database):
    return {
        table.rpartition(".")[2].strip('"'): [{name: _text(value) for name, value in row} for row in rows.elements()]
        for table, rows in dump(database).items()
    }


def _text(value):
    if isinstance(value, bytes):
        return f"0x{value.hex().upper()}"
    return None if value is None else str(value)
