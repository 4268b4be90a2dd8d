"""Which rows a captured change wrote, so that it can be found by their keys."""

from collections.abc import Sequence

from foureyes_tools.past import Written, written_in
from foureyes_tools.preview import TableChange
from foureyes_tools.sql.changes.capture import Captured
from foureyes_tools.sql.tables import EVENTS


def written_by(captured: Captured, changes: Sequence[TableChange]) -> list[Written]:
    """`changes` has every captured row as people see it, so no masked key gets in."""
    schemas: dict[str, str] = {}
    for table in captured.rows:
        # Rows are shown without their schema, so two tables of one name cannot be told apart.
        schemas[table.name] = "" if table.name in schemas else table.id.schema
    keyless = {table.name for table in captured.rows if not table.key}
    counted = [
        Written(table.name, EVENTS[:1] if each.only_added else EVENTS, schema=table.id.schema)
        for table, each in captured.counted.items()
    ]
    listed = written_in(changes, {name: schema for name, schema in schemas.items() if name not in keyless})
    return [*listed, *counted, *([Written(None, EVENTS)] if captured.unseen else [])]
