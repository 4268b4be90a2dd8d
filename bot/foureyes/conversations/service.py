"""What every conversation works with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from foureyes.approvals.request import Origin, Request
from foureyes.approvals.service import Approvals
from foureyes.conversations.metered_model import MeteredModel
from foureyes.conversations.prompts import Prompt, Prompts
from foureyes.storage.checkpoints import Checkpoints
from foureyes_graphs.graph import Graph
from foureyes_graphs.host import Options
from foureyes_graphs.masking import ALL_ROWS, Masking
from foureyes_graphs.state import State
from foureyes_tools import Tool, ToolError
from foureyes_tools.sql.target import Target

_SQL_TOOLS = ("query_database", "change_database")


@dataclass(frozen=True)
class Conversations:
    approvals: Approvals
    prompts: Prompts
    targets: Mapping[str, Target]
    model: MeteredModel | None
    options: Options
    draft_channels: Sequence[str]
    checkpoints: Checkpoints
    graph: Graph
    aside_graph: Graph
    """The same graph without a saver. It answers a question under an open card while the turn waits."""

    @cached_property
    def masking(self) -> Masking:
        def database_of(name: str, arguments: Mapping[str, Any]) -> str | None:
            tool = self.approvals.tools.get(name)
            # A tool that has left the settings since may still name its database.
            if tool is None:
                return str(arguments.get("database"))
            try:
                return tool.database_of(tool.validate(arguments) if callable(tool.database) else {})
            except ToolError:
                return None

        hidden = {
            name: [column.casefold() for column in target.masked] if target.share_rows else [ALL_ROWS]
            for name, target in self.targets.items()
        }
        access = self.approvals.access
        for name in access.rollouts:
            # By database, since what is hidden in one says nothing of another.
            hidden[name] = [f"{each}:{column}" for each in access.databases_in(name) for column in hidden[each]]
        return Masking(hidden, database_of)

    def state_of(self, origin: Origin) -> State:
        state: State = self.graph.get_state({"configurable": {"thread_id": origin.id}}).values  # type: ignore[assignment]
        return state

    def numbered(self, number: int) -> Request | Prompt:
        """Raises `NotAllowed` if there is neither."""
        return self.approvals.requests.find(number) or self.prompts.get(number)

    def usable_tools(self, user: str, channel: str | None) -> list[Tool]:
        access, databases = self.approvals.access, list(self.targets)
        return [tool for tool in self.approvals.tools.values() if access.usable(user, channel, tool, databases)]

    def require_usable(self, user: str, channel: str, name: str) -> None:
        """Raises `NotAllowed`, with the reason, if the person may make no call of that tool there."""
        tool = self.approvals.tool(name)
        if tool not in self.usable_tools(user, channel):
            database = next(iter(self.targets), None) if callable(tool.database) else tool.database
            self.approvals.access.require(user, channel, tool, database)

    def usable_databases(self, user: str, channel: str | None) -> list[str]:
        """Those on which the person may run SQL of their own."""
        tools = [self.approvals.tools[name] for name in _SQL_TOOLS if name in self.approvals.tools]
        allows = self.approvals.access.allows
        return [name for name in self.targets if any(allows(user, channel, tool, name) for tool in tools)]
