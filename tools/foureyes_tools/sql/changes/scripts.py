"""A script as the rest of the package sees it: its changes, each carrying the statements that stand around it."""

from collections.abc import Sequence

from foureyes_tools.errors import ToolError
from foureyes_tools.sql import masking
from foureyes_tools.sql.changes.session import ChangeSession
from foureyes_tools.sql.changes.writes import functions_in, references_in
from foureyes_tools.sql.statements import Statement, parse
from foureyes_tools.sql.tables import Inexact
from foureyes_tools.sql.target import Target


def load(target: Target, sql: str) -> list[Statement]:
    """The changes in `sql`. It may open a read session, so call it before taking locks."""
    parsed = parse(target, sql)
    if any(statement.category == "read" for statement in parsed):
        raise ToolError("That statement only reads, so it needs no request. Run it as a query. Nothing ran.")
    return parsed


def check_masks(target: Target, statements: Sequence[Statement]) -> None:
    for statement in statements:
        masking.check_write(target, statement)


def have_checked(session: ChangeSession, statements: Sequence[Statement]) -> None:
    """Have the server check syntax, names and grants, as far as it can without running anything."""
    for statement in statements:
        tree = statement.tree
        tables = [each.table for each in references_in(session, tree)] if tree else []
        plain = not any(table.is_view for table in tables) and not functions_in(session, statement)
        session.check(statement, plain=plain)
        if statement.category != "write":
            return  # What follows may name things that do not exist yet.


def foresee(session: ChangeSession, statement: Statement) -> None:
    """Before the statement's rows are simulated or counted. Raises `Inexact` if they cannot be."""
    if statement.opaque or statement.tree is None:
        raise Inexact("Its rows cannot be worked out from its text.")
