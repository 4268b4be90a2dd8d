"""A table that someone named, as its database has it today: its key, and which of its columns may be shown."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from foureyes_tools.errors import ToolError
from foureyes_tools.sql.catalog import Catalog, Relation
from foureyes_tools.sql.changes import display
from foureyes_tools.sql.changes.session import connect
from foureyes_tools.sql.dialects.base import ReadSession
from foureyes_tools.sql.names import TableName
from foureyes_tools.sql.sessions import DRIVER_ERRORS, read_session
from foureyes_tools.sql.tables import TableId
from foureyes_tools.sql.target import Target
from foureyes_tools.sql.typed_keys import unquoted

_PART = re.compile(r"""(?:"(?:[^"]|"")*"|`[^`]*`|[^.])+""")


@dataclass(frozen=True)
class NamedTable:
    id: TableId
    label: str
    exists: bool | None = None
    """None if its database could not be asked."""
    key: Mapping[str, str] | None = None
    """Its columns with their types. Empty if it has none, and None if that is not known."""
    plain: Collection[str] = ()
    masked: Collection[str] = ()
    no_values: str | None = None
    """Why no value of its rows may be shown, as a sentence."""
    children: Sequence[TableId] = ()
    parents: Sequence[TableId] = ()
    """Partitions and inheritance, through which the same rows can be written."""
    other_spellings: Sequence[str] = ()
    """Other tables, whose names differ from its own in case alone."""


def table_id_of(target: Target, typed: str) -> TableId:
    text = typed.strip().rstrip(":;,")
    text = unquoted(text) if text[:1] in "'‘“" else text
    parts = [re.sub(r"^\[(.*)]$", r"\1", unquoted(part.strip())) for part in _PART.findall(text)]
    if not parts or not parts[-1] or "\0" in text:
        raise ToolError("Name a table, as in `changes orders 42`.")
    *qualifiers, name = parts
    own = {target.name, "main", str(target.url.database)} if target.dialect != "postgres" else ()
    schema = qualifiers[-1] if qualifiers else ""
    return TableId("" if schema.casefold() in map(str.casefold, own) else schema, name)


def look_up(target: Target, typed: str) -> NamedTable:
    """Earlier changes can be found without the database, so it need not answer. Their values then stay hidden."""
    asked = table_id_of(target, typed)
    unknown = NamedTable(asked, ".".join(filter(None, asked)))
    try:
        with read_session(target) as session:
            catalog = Catalog(target, session)
            if (relation := _find(target, catalog, asked)) is None:
                why = f"No values are shown, because {target.name} has no such table to read now."
                return replace(unknown, exists=False, no_values=why)
            found = _as_read(target, session, catalog, relation)
        with connect(target, target.limits.write_timeout) as writing:
            writing.forbid_writes()
            table = writing.table(found.id)
            masked = {*found.masked, *(display.hidden_columns(writing, table) if table else ())}
    except ToolError:
        return replace(unknown, no_values=f"No values are shown, because {target.name} cannot say what to mask now.")
    key = {name: table.columns[name].type for name in table.key} if table else None
    return replace(found, key=key, masked=masked, plain=set(found.plain) - masked)


def can_read(target: Target, names: Collection[str]) -> bool:
    """Whether the read account sees all of each table of these names. False if the database cannot say."""
    if target.read_url is None or not names:
        return True
    wanted = {name.casefold() for name in names}
    try:
        with read_session(target) as session:
            found = [TableId(*row[:2]) for row in session.tables() if row[1].casefold() in wanted]
            has_each = wanted <= {each.name.casefold() for each in found}
            return has_each and all(_reads_all(target, session, each) for each in found)
    except ToolError:
        return False


def _find(target: Target, catalog: Catalog, asked: TableId) -> Relation | None:
    found = catalog.find(TableName((asked.schema,), asked.name))
    if not found and asked.schema.casefold() in ("", target.name.casefold()):
        # A name that only one schema has needs no schema.
        alike = [each for each in catalog.relations if each.name.casefold() == asked.name.casefold()]
        found = catalog.find(TableName((), asked.name)) or (alike[0] if len(alike) == 1 else None)
    return found if found in catalog.relations else None


def _as_read(target: Target, session: ReadSession, catalog: Catalog, relation: Relation) -> NamedTable:
    own = TableId(relation.schema, relation.name)
    links = [(TableId(*row[:2]), TableId(*row[2:])) for row in session.inheritance()]
    hidden = target.read_url is not None and not _reads_all(target, session, own)
    return NamedTable(
        own,
        relation.label,
        exists=True,
        plain=[column.name for column in relation.columns],
        masked=[column.name for column in relation.columns if column.masked],
        no_values=f"No values are shown, because the read account cannot see all of {own.name}." if hidden else None,
        children=_reached(own, [(parent, child) for child, parent in links]),
        parents=_reached(own, links),
        other_spellings=[
            each.name
            for each in catalog.relations
            if each.schema == own.schema and each.name != own.name and each.name.casefold() == own.name.casefold()
        ],
    )


def _reads_all(target: Target, session: ReadSession, table: TableId) -> bool:
    """The values were read by the write account, which grants and row-level security may show more."""
    quote = target.reader.dialect.identifier_preparer.quote_identifier
    if any(table_id_of(target, each).name == table.name for each in session.tables_with_policies()):
        return False
    try:
        session.rows(f"SELECT * FROM {quote(table.schema)}.{quote(table.name)} WHERE 1 = 0")
    except DRIVER_ERRORS:
        return False
    return True


def _reached(start: TableId, links: Sequence[tuple[TableId, TableId]]) -> list[TableId]:
    onward: dict[TableId, list[TableId]] = {}
    for source, end in links:
        onward.setdefault(source, []).append(end)
    found = [start]
    for table in found:
        found += onward.pop(table, [])
    return found[1:]
