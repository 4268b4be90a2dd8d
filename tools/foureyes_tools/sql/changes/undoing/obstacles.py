"""The rows that stand in an undo's way, so that its refusal can name them. The server has the last word."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from foureyes_tools.sql.changes.undoing.masks import Masks
from foureyes_tools.sql.changes.undoing.stored import StoredRows
from foureyes_tools.sql.changes.undoing.writes import RowWrite, by_table, content_of, gained, lost
from foureyes_tools.sql.tables import PASSIVE, ForeignKey, Table, Values


def obstacles_to(stored: StoredRows, masks: Masks, writes: Sequence[RowWrite]) -> Iterator[str]:
    session, tables = stored.session, by_table(writes)
    for table, members in tables.items():
        for columns in (unique.columns for unique in table.uniques if unique.columns):
            for values in _strangers(stored, table, columns, _gained(members, columns), members):
                which = masks.label(table, columns, values)
                yield f"{which} has taken the {', '.join(columns)} of a row to restore"
        for key in table.parents:
            parent = session.table(key.parent)
            if parent and not _comes_back_respelt(tables.get(parent, ()), key):
                needed = _gained(members, key.columns) - _gained(tables.get(parent, ()), key.referenced)
                for values in without_parent(stored, key, needed):
                    yield f"{masks.label(table, key.columns, values)} needs a row of {parent.name} that is gone"
        if any(each.before and any(table.columns[name].referable for name in each.changed) for each in members):
            for key in (key for key in session.children(table) if key.enforced):
                yield from _new_children(stored, masks, key, members, tables.get(session.require_table(key.child), ()))


def without_parent(stored: StoredRows, key: ForeignKey, values: Collection[Values]) -> Iterator[Values]:
    parent = stored.session.table(key.parent) if values and key.enforced else None
    if parent is None or not parent.readable:
        return
    for each in sorted(set(values) - set(stored.holding(parent, key.referenced, values)), key=str):
        # The parent may spell it differently, and only the server knows whether that is the same.
        if not any(stored.holding(parent, key.referenced, [each])):
            yield each


def _comes_back_respelt(parents: Collection[RowWrite], key: ForeignKey) -> bool:
    """Whether a parent that is yet to be restored could match in a collation, or as another type."""
    return any(not str(value).isdecimal() for each in _gained(parents, key.referenced) for value in each)


def _new_children(
    stored: StoredRows, masks: Masks, key: ForeignKey, parents: Collection[RowWrite], children: Collection[RowWrite]
) -> Iterator[str]:
    """An undo must not cascade to rows that the change never touched."""
    child = stored.session.require_table(key.child)
    leaving = {values for each in parents if (values := lost(each, key.referenced))} - _gained(parents, key.referenced)
    if leaving and not child.readable and not {key.on_delete, key.on_update} <= set(PASSIVE):
        yield f"{child.name} may refer to it, and this account cannot read that table"
    for values in _strangers(stored, child, key.columns, leaving if child.readable else (), children):
        yield f"{masks.label(child, key.columns, values)} now refers to a changed row of {key.parent.name}"


def _strangers(
    stored: StoredRows, table: Table, columns: Sequence[str], values: Collection[Values], writes: Collection[RowWrite]
) -> list[Values]:
    """Those of the values that are held by a row which the undo does not write."""
    ours = Counter(content_of(each.before, columns) for each in writes if each.before)
    return sorted(Counter(stored.holding(table, columns, values)) - ours, key=str)


def _gained(writes: Collection[RowWrite], columns: Sequence[str]) -> set[Values]:
    return {values for each in writes if (values := gained(each, columns))}
