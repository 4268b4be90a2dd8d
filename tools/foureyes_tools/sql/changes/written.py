"""Which rows a captured change wrote, so that it can be found by their keys."""

from collections.abc import Sequence
from dataclasses import replace

from foureyes_tools.past import Written, written_in
from foureyes_tools.preview import TableChange
from foureyes_tools.sql.changes import display
from foureyes_tools.sql.changes.capture import Captured
from foureyes_tools.sql.tables import EVENTS


def written_by(captured: Captured, changes: Sequence[TableChange]) -> list[Written]:
    """`changes` has every captured row as people see it, so no masked key gets in."""
    shared = display.namesakes(captured.rows)
    schemas = {table.name: table.id.schema for table in captured.rows if table not in shared}
    placed = [replace(each, schema=each.schema or schemas.get(each.table, "")) for each in changes]
    keyed = {(table.id.schema, table.name) for table in captured.rows if table.key}
    counted = [
        Written(table.name, EVENTS[:1] if each.only_added else EVENTS, schema=table.id.schema)
        for table, each in captured.counted.items()
    ]
    return [*written_in(placed, keyed), *counted, *([Written(None, EVENTS)] if captured.unseen else [])]
