"""What every part of this package works with: the stored requests, the policy, the tools and the people."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, Literal

import structlog

from foureyes.approvals import quorum
from foureyes.approvals.access import Access
from foureyes.approvals.people import NotAllowed, People, Roster
from foureyes.approvals.policy import Policy
from foureyes.approvals.repository import Repository
from foureyes.approvals.request import Request
from foureyes.common import logs
from foureyes_tools import Drifted, GuardedTool, OutcomeUnknown, Preview, Tool, ToolError

_log = structlog.get_logger()
RehearseWhen = Literal["ask", "always", "never"]


@dataclass(frozen=True)
class Approvals:
    requests: Repository
    policy: Policy
    tools: Mapping[str, Tool]
    access: Access
    people: People
    undo_for: timedelta | None
    retry_for: timedelta
    masked: Mapping[str, Sequence[str]] = field(default_factory=dict)
    rehearse: Mapping[str, RehearseWhen] = field(default_factory=dict)
    """Both by database."""

    def tool(self, name: str) -> Tool:
        if name not in self.tools:
            raise NotAllowed(f"There is no tool {name} now, so nothing ran. `help` lists the tools.")
        return self.tools[name]

    def guarded_tool(self, name: str) -> GuardedTool:
        tool = self.tool(name)
        if not isinstance(tool, GuardedTool):
            raise ToolError(f"{name} is now a read-only tool, so nothing ran.")
        return tool

    def roster_for(self, request: Request, *, fresh: bool = False) -> Roster:
        return self.people.roster(quorum.terms_for(self.policy, request).approvers, fresh=fresh)

    def approvals_channel(self, database: str | None) -> str:
        return next(iter(self.access.approvals_channels(database)), self.policy.channel)

    def masked_in(self, database: str | None) -> list[str]:
        if database in self.access.rollouts:
            return [f"{each}.{name}" for each in self.access.databases_in(database) for name in self.masked_in(each)]
        return sorted(self.masked.get(database or "", ()))

    def may_rehearse(self, request: Request, preview: Preview) -> bool:
        allowed = self.rehearse.get(request.database or "") != "never"
        return allowed and preview.rehearsable and not request.progress.steps

    def require_access(self, request: Request) -> None:
        if request.progress.token_revoked_by:
            raise NotAllowed("Its token was revoked, so nothing ran.")
        for database in request.databases:
            self.access.require(request.requester, request.origin.channel, self.tool(request.tool), database)

    def require_not_denied(self, request: Request) -> None:
        if denied_by := quorum.terms_for(self.policy, request).denied_by:
            raise ToolError(f"Policy now forbids this ({denied_by}), so nothing ran.")

    def may_run_any_time(self, request: Request) -> bool:
        """A read may, and so may a tool that is too urgent for a freeze or a window."""
        tool = self.tools.get(request.tool)
        return not request.is_write or (isinstance(tool, GuardedTool) and tool.during_freeze)

    def audit_refusal(self, user: str, refusal: NotAllowed, about: int | None = None, /, **detail: Any) -> None:
        """Once, by whoever knows most about it first."""
        if not refusal.audited:
            request = self.requests.find(about) if about else None
            self.requests.record("refusal", user, request, **detail, reason=str(refusal))
            refusal.audited = True


@contextmanager
def faults_as_errors(tool: Tool) -> Iterator[None]:
    """Around a step that changes nothing. A stray exception's message could hold a secret, so only its type is told."""
    try:
        yield
    except (ToolError, Drifted, OutcomeUnknown):
        raise
    except Exception as error:
        _log.error("tool_fault", tool=tool.name, **logs.fault(error))
        message = f"{tool.name} failed with {type(error).__name__}, and nothing was changed. The bot's log says where."
        raise ToolError(message) from None
