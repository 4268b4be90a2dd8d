"""Who may use which tool on which database, and where."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from foureyes.approvals.people import NotAllowed, People
from foureyes_tools import Tool


@dataclass(frozen=True)
class DatabaseAccess:
    """One database's audience."""

    users: Sequence[str]
    channels: Sequence[str] | None = None
    approvals_channel: str | None = None


@dataclass(frozen=True)
class Access:
    databases: Mapping[str, DatabaseAccess]
    tool_users: Mapping[str, Sequence[str]]
    people: People

    def require(self, user: str, channel: str | None, tool: Tool, database: str | None) -> None:
        """Raises `NotAllowed`. With no channel, only the person is judged."""
        own_users = self.tool_users.get(tool.name)
        if own_users is not None:
            self._require_among(own_users, user, f"You may not use {tool.name}, so nothing ran.")
        if database is None:
            return
        allowed = self.databases.get(database)
        if allowed is None:
            raise NotAllowed(f"There is no database {database} in the settings, so nothing ran.")
        # A tool's own users stand in for its database's, unless the caller chooses the database.
        if own_users is None or callable(tool.database):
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
