"""Leaving out the columns that a request can neither read nor change, so that wide or heavy rows stay on the server."""

from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from foureyes_tools.sql.changes.session import ChangeSession
from foureyes_tools.sql.changes.writes import Write
from foureyes_tools.sql.lexer import names_in
from foureyes_tools.sql.statements import Statement
from foureyes_tools.sql.tables import Table


def narrowed_tables(session: ChangeSession, statements: Sequence[Statement]) -> list[Table]:
    """Empty unless all are updates that reach no further than the columns that they name."""
    if not all(isinstance(each.tree, exp.Update) for each in statements):
        return []
    writes = [Write(session, each) for each in statements]
    if not all(map(_is_confined, writes)):
        return []
    named = set().union(*(names_in(each.text) for each in statements))
    return [_narrowed(table, named) for table in dict.fromkeys(write.table for write in writes)]


def _is_confined(write: Write) -> bool:
    session, table = write.session, write.table
    assigned = table.derived_from(name for name, _ in write.assignments)
    sources = {each.node.alias_or_name.casefold() for each in write.references}
    whole = any(each.name.casefold() in sources for each in write.find_all(exp.Column)) or any(
        not isinstance(each.parent, exp.Count) for each in write.find_all(exp.Star)
    )
    return not (
        whole
        or any(token.word == "NATURAL" for token in write.tokens)
        or write.reacts_to_clashes
        or session.triggers(table) != []
        or any(assigned.intersection(key.referenced) for key in session.children(table))
    )


def _narrowed(table: Table, named: set[str]) -> Table:
    rules = [
        *table.checks,
        *(unique.definition for unique in table.uniques),
        *(f"{name} {each.generated or ''}" for name, each in table.columns.items() if each.generated or each.on_update),
        *(each.default for each in table.columns.values()),
        *(name for key in table.parents for name in key.columns),
        *table.key,
    ]
    needed = named | names_in(" ".join(rules))
    columns = {name: column for name, column in table.columns.items() if names_in(name) <= needed}
    return replace(table, columns=columns, narrowed=True)
