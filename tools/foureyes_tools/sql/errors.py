"""Turning a driver's error into one that people and the model may see."""

from sqlalchemy.exc import StatementError

from foureyes_tools.errors import Busy, ToolError, Unavailable
from foureyes_tools.sql.dialects import DIALECTS
from foureyes_tools.sql.target import Target

_LONGEST = 600


def explain(target: Target, error: BaseException, *, near_secrets: bool = False) -> ToolError:
    """Raise the result `from None`: the driver's own error can hold masked values, and tracebacks reach logs."""
    if isinstance(error, ToolError):
        return error
    cause = error.orig if isinstance(error, StatementError) and error.orig else error
    failure = DIALECTS[target.dialect].failure(cause)
    said = failure.without_values if near_secrets or target.masked or not target.share_rows else failure.message
    for url in (target.url, target.read_url):
        # Only errors about the connection can echo its password. Elsewhere, a gap in a word would give it away.
        if url and url.password and failure.trouble in ("connection", "login"):
            said = said.replace(url.password, "***")
    said = (said if len(said) <= _LONGEST else f"{said[:_LONGEST]}…").rstrip(".")
    match failure.trouble:
        case "connection":
            return Unavailable(f"{target.name} could not be reached: {said}. Nothing was changed. Try again shortly.")
        case "login":
            return Unavailable(f"{target.name} refused the login: {said}. Nothing was changed. Run `foureyes doctor`.")
        case "lock":
            return Busy(
                f"Another connection to {target.name} holds a lock that this needs. Nothing was changed. "
                "Try again, or ask who is blocking."
            )
        case "timeout":
            return ToolError("The statement reached its time limit and was stopped. Nothing was changed. Narrow it.")
        case "read only":
            return ToolError(
                f"{target.name} stopped a write in a read-only session: {said}. Nothing was changed. "
                "Ask for it as a change, with change_database."
            )
    return ToolError(f"{target.name} answered: {said}. Nothing was changed.")
