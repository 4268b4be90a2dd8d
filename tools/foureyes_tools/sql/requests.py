"""The checks that SQL passes on its way to a preview."""

from foureyes_tools.preview import Preview
from foureyes_tools.sql import changes
from foureyes_tools.sql.functions import check_functions
from foureyes_tools.sql.refusal import Refused
from foureyes_tools.sql.sessions import read_session
from foureyes_tools.sql.statements import parse
from foureyes_tools.sql.target import Target


def preview_change(target: Target, sql: str) -> Preview:
    statements = parse(target, sql)
    if statements[0].category == "read":
        raise Refused("That statement only reads, so it needs no request: use query_database.")
    # A preview runs the statement's functions before anyone has approved them.
    if writes := [each for each in statements if each.category == "write" and each.calls]:
        with read_session(target, writer=True) as session:
            for statement in writes:
                check_functions(session, statement)
    return changes.preview(target, sql)
