"""Keeping the values of masked columns inside the database."""

from sqlglot import exp

from foureyes_tools.sql.lexer import names_in
from foureyes_tools.sql.refusal import Refused
from foureyes_tools.sql.statements import Statement
from foureyes_tools.sql.target import Target


def check_write(target: Target, statement: Statement) -> None:
    """Refuse a change that would copy masked values or probe them."""
    masked = {name.casefold().rpartition(".")[2] for name in target.masked}
    if statement.tree is None:
        return
    for column in statement.tree.find_all(exp.Column):
        compared = isinstance(column.parent, exp.EQ) and column.arg_key == "this"
        if names_in(column.name) & masked and not compared:
            raise Refused(f"{column.name} is masked, so it can only be set, or compared for equality.")
