"""What a change in batches did to one row. Only its undo images know, since no row of it leaves the server."""

import re
from collections.abc import Sequence

from foureyes_tools.errors import ToolError
from foureyes_tools.past import Key
from foureyes_tools.preview import Preview, RowChange, TableChange
from foureyes_tools.sql.batches.dialects import batching_of
from foureyes_tools.sql.batches.images import ImageTable
from foureyes_tools.sql.batches.outcomes import cells_of, changes_in
from foureyes_tools.sql.batches.plan import Plan
from foureyes_tools.sql.batches.receipts import Receipts, run_of
from foureyes_tools.sql.changes.session import ChangeSession, connect
from foureyes_tools.sql.dialects.batches import BATCH, Batching
from foureyes_tools.sql.tables import Column
from foureyes_tools.sql.target import Target
from foureyes_tools.sql.typed_keys import is_text

_MOST_ROWS = 5


def find_row(
    target: Target, step_key: str, shown: Preview, table: str, keys: Sequence[Key]
) -> list[TableChange] | None:
    """Empty if the run has changed no row with one of these keys, and None if its images cannot say."""
    plan, run = Plan.of(shown), run_of(step_key)
    parts = [index for index, part in enumerate(plan.parts) if part.table.name.casefold() == table.casefold()]
    if not parts or not plan.keeps_images or shown.location != target.location:
        return None
    try:
        with connect(target, target.limits.read_timeout) as session:
            session.forbid_writes()
            batching, latest = batching_of(session), Receipts(session, run).latest_if_any()
            present, found = set(batching.image_tables()), []
            for images in (ImageTable(batching, plan, run, index) for index in parts):
                kept = images.kept
                comparable = kept.key and not set(kept.key) & set(kept.encrypted)
                same_columns = images.table.columns.keys() >= kept.columns.keys()
                if not (latest and comparable and same_columns and present.issuperset(images.names)):
                    return None
                if rows := _rows(batching, images, latest.number, keys):
                    found.append(TableChange(kept.table.name, kept.event, rows, kept.cascade))
            return found
    except ToolError:
        return None


def _rows(batching: Batching, images: ImageTable, batches: int, keys: Sequence[Key]) -> list[RowChange]:
    session, kept = batching.session, images.kept
    columns = [images.table.columns[name] for name in kept.key]
    wanted = " OR ".join(
        " AND ".join(_is(session, *pair) for pair in zip(columns, key, strict=True))
        for key in keys
        if len(key) == len(columns)
    )
    # The index starts with the batch, so each is named, and no image is read but this row's.
    where = f"{BATCH} IN ({', '.join(map(str, range(batches + 1)))}) AND ({wanted or '1 = 0'})"
    sides = [cells_of(batching, images, name, where, list(kept.columns), _MOST_ROWS) for name in images.names]
    return changes_in(images, sides)


def _is(session: ChangeSession, column: Column, value: str) -> str:
    """A form that the column cannot hold matches nothing, where the server would refuse it or convert it."""
    name, declared = f"i.{session.quote(column.name)}", column.type.lower()
    if re.fullmatch(r"0x([\dA-F]{2})+", value) and not is_text(declared):
        binary = not declared or re.search("binary|blob|bytea", declared)
        return f"{name} = {session.dialect.bytes_literal(bytes.fromhex(value[2:]))}" if binary else "1 = 0"
    is_number = re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", value)
    if re.search(r"int(?!erval)|numeric|decimal", declared) or (is_number and not declared):
        return f"{name} = {value}" if is_number else "1 = 0"
    return f"{name} = {session.dialect.text_literal(value)}"
