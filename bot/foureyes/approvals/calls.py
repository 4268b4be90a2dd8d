"""A tool call before it is a request: whether it may be made, and running it at once where it only reads."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from foureyes.approvals import assessing, weather_lookups
from foureyes.approvals.people import NotAllowed
from foureyes.approvals.policy import judge
from foureyes.approvals.request import Origin
from foureyes.approvals.service import Approvals, faults_as_errors
from foureyes_tools import ReadOnlyTool, Result, ToolError, asked_by
from foureyes_tools.results import Source

Arguments = Mapping[str, Any]


def needs_request(approvals: Approvals, origin: Origin, user: str, name: str, arguments: Arguments) -> bool:
    """For validated arguments. Raises `ToolError` if this person may not make the call from there."""
    tool = approvals.tool(name)
    with refusals_audited(approvals, origin, user, name, arguments):
        approvals.access.require(user, origin.channel, tool, tool.database_of(arguments))
        if tool.risk != "read":
            return True
        if not approvals.policy.rules:
            return False
        with faults_as_errors(tool), asked_by(user):
            return not judge(approvals.policy, assessing.facts_of(tool, arguments, tool.preview(arguments))).automatic


def read(approvals: Approvals, origin: Origin, user: str, name: str, arguments: Arguments) -> Result:
    """Only once `needs_request` has said no, or the request is approved. Raises `ToolError`."""
    tool = approvals.tool(name)
    if not isinstance(tool, ReadOnlyTool):
        raise ToolError(f"{name} is no longer a read-only tool, so nothing ran.")
    about = _about(approvals, origin, name, arguments)
    if "sql" not in arguments and tool.database:
        with faults_as_errors(tool), asked_by(user):
            about["statement"] = tool.preview(arguments).statement
    # Before it runs, so that no read goes unrecorded.
    approvals.requests.record("query", user, **about)
    with refusals_audited(approvals, origin, user, name, arguments), faults_as_errors(tool), asked_by(user):
        result = tool.run(arguments)
    weather_lookups.note(approvals, origin, result)
    return replace(result, source=Source(name, about["database"], approvals.masked_in(about["database"])))


@contextmanager
def refusals_audited(
    approvals: Approvals, origin: Origin, user: str, name: str, arguments: Arguments
) -> Iterator[None]:
    try:
        yield
    except ToolError as error:
        # A database's own message can quote rows, and the log is kept for ever.
        reason = str(error) if isinstance(error, NotAllowed) else "The tool refused or failed."
        approvals.requests.record("refusal", user, **_about(approvals, origin, name, arguments), reason=reason)
        raise


def _about(approvals: Approvals, origin: Origin, name: str, arguments: Arguments) -> dict[str, Any]:
    tool = approvals.tools.get(name)
    database = tool.database_of(arguments) if tool else None
    through = {"token": origin.token} if origin.token else {}
    return {"tool": name, "database": database, "conversation": origin.id, "arguments": arguments, **through}
