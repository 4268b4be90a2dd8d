"""Who may use which tool on which database, and where."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from foureyes.approvals.people import NotAllowed, People
from foureyes_tools import Tool


@dataclass(frozen=True)
class DatabaseAccess:
    """One database's audience."""

    users: Sequence[str]
    channels: Sequence[str] | None = None
    approvals_channel: str | None = None


@dataclass(frozen=True)
class Rollout:
    stages: Sequence[Sequence[str]]
    approvals_channel: str | None = None


@dataclass(frozen=True)
class Access:
    databases: Mapping[str, DatabaseAccess]
    tool_users: Mapping[str, Sequence[str]]
    people: People
    rollouts: Mapping[str, Rollout] = field(default_factory=dict)

    def databases_in(self, name: str | None) -> Sequence[str]:
        """A rollout's databases, or the one of that name."""
        rollout = self.rollouts.get(name or "")
        return [each for stage in rollout.stages for each in stage] if rollout else [name] if name else []

    def approvals_channels(self, name: str | None) -> list[str]:
        """Those that replace the general one. Only a rollout can have more than one."""
        if (rollout := self.rollouts.get(name or "")) and rollout.approvals_channel:
            return [rollout.approvals_channel]
        found = (self.databases.get(each) for each in self.databases_in(name))
        return list(dict.fromkeys(each.approvals_channel for each in found if each and each.approvals_channel))

    def require(self, user: str, channel: str | None, tool: Tool, database: str | None) -> None:
        """Raises `NotAllowed`. With no channel, only the person is judged."""
        own_users = self.tool_users.get(tool.name, tool.users)
        if own_users is not None:
            self._require_among(own_users, user, f"You may not use {tool.name}, so nothing ran.")
        for each in self.databases_in(database):
            self._require_database(user, channel, tool, each)

    def _require_database(self, user: str, channel: str | None, tool: Tool, database: str) -> None:
        allowed = self.databases.get(database)
        if allowed is None:
            raise NotAllowed(f"There is no database {database} in the settings, so nothing ran.")
        # A tool's own users stand in for its database's, unless the caller chooses the database.
        if tool.name not in self.tool_users or callable(tool.database):
            self._require_among(allowed.users, user, f"You may not use the database {database}, so nothing ran.")
        if channel and allowed.channels is not None and channel not in allowed.channels:
            raise NotAllowed(f"The database {database} cannot be used here, so nothing ran.", allowed.channels)

    def allows(self, user: str, channel: str | None, tool: Tool, database: str | None) -> bool:
        try:
            self.require(user, channel, tool, database)
        except NotAllowed:
            return False
        return True

    def usable(self, user: str, channel: str | None, tool: Tool, databases: Sequence[str]) -> bool:
        """Whether there is any call of this tool that the person may make here."""
        names: Sequence[str | None] = (databases or [None]) if callable(tool.database) else [tool.database]
        return any(self.allows(user, channel, tool, name) for name in names)

    def _require_among(self, names: Sequence[str], user: str, refusal: str) -> None:
        self.people.roster(names).require(names, user, refusal)
