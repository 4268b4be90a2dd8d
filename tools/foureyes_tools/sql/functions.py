"""Which functions a statement may call: the server's harmless ones, and the database's own stored functions."""

from foureyes_tools.sql.dialects.base import ReadSession
from foureyes_tools.sql.refusal import Refused
from foureyes_tools.sql.statements import Statement


def check_functions(session: ReadSession, statement: Statement) -> None:
    """A read-only session stops a stored function that writes. It cannot stop a loaded library."""
    if statement.calls and (unknown := session.unknown_functions(statement.calls, statement.unfamiliar)):
        raise Refused(
            f"{min(unknown)}() is neither a function known to be harmless nor a stored function that this account "
            "may use. Check its name."
        )
