"""What every part of approvals works with."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

import structlog

from foureyes.approvals import pauses, quorum
from foureyes.approvals.access import Access
from foureyes.approvals.ledger import Ledger
from foureyes.approvals.people import NotAllowed, People, Roster
from foureyes.approvals.policy import Policy
from foureyes.approvals.request import Request
from foureyes.common import logs
from foureyes_tools import Applied, Drifted, GuardedTool, Preview, Tool, ToolError

_log = structlog.get_logger()


@dataclass(frozen=True)
class Office:
    ledger: Ledger
    policy: Policy
    tools: Mapping[str, Tool]
    access: Access
    people: People
    undo_for: timedelta | None
    retry_for: timedelta

    def tool(self, name: str) -> Tool:
        if name not in self.tools:
            raise NotAllowed(f"There is no tool {name} now, so nothing ran. `help` lists the tools.")
        return self.tools[name]

    def form_of(self, request: Request) -> Tool:
        """The tool whose parameters an edit must fit."""
        return pauses.FORMS.get(request.purpose) or self.tool(request.tool)

    def roster_for(self, request: Request, *, fresh: bool = False) -> Roster:
        return self.people.roster(quorum.terms_for(self.policy, request).approvers, fresh=fresh)

    def approvals_channel(self, database: str | None) -> str:
        reach = self.access.databases.get(database or "")
        return (reach and reach.approvals_channel) or self.policy.channel

    def require_access(self, request: Request) -> None:
        self.access.require(request.requester, request.place.channel, self.tool(request.tool), request.database)

    def audit_refusal(self, user: str, refusal: NotAllowed, request: int | None = None, **detail: str) -> None:
        """Once, by whoever knows most about it first."""
        if not refusal.audited:
            self.ledger.record(
                "refusal", user, self.ledger.get(request) if request else None, **detail, reason=str(refusal)
            )
            refusal.audited = True

    def applied(self, request_id: int) -> Applied:
        request, preview = self.ledger.with_preview(request_id)
        return Applied(request.key, preview, request.receipt)

    def preview(self, tool: Tool, arguments: Mapping[str, object], undoes: int | None) -> Preview:
        applied = self.applied(undoes) if undoes else None
        with running(tool):
            if applied and isinstance(tool, GuardedTool):
                return tool.preview_undo(applied, arguments)
            return tool.preview(arguments)


@contextmanager
def running(tool: Tool) -> Iterator[None]:
    """Around a step that changes nothing. A stray exception's message could hold a secret, so only its type is told."""
    try:
        yield
    except (ToolError, Drifted):
        raise
    except Exception as error:
        _log.error("tool_fault", tool=tool.name, **logs.fault(error))
        message = f"{tool.name} failed with {type(error).__name__}, and nothing was changed. The bot's log says where."
        raise ToolError(message) from None
