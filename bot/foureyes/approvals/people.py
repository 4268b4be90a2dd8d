"""Who is who, as far as approvals need to know."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from foureyes.common.values import EVERYONE, is_group
from foureyes_tools import ToolError


class NotAllowed(ToolError):
    """Someone may not do what they tried, and nothing was changed."""

    def __init__(self, message: str, who_can: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.who_can = who_can
        self.audited = False


class Unconfirmed(NotAllowed):
    """Who someone is could not be looked up, so trying again may work."""


@dataclass(frozen=True)
class Roster:
    """The members of user groups at one moment. A group that could not be confirmed is absent, and covers nobody."""

    groups: Mapping[str, frozenset[str]] = field(default_factory=dict)

    def members(self, names: Iterable[str]) -> set[str]:
        return {user for name in names for user in (self.groups.get(name, ()) if is_group(name) else [name])}

    def covers(self, names: Sequence[str], user: str) -> bool:
        return EVERYONE in names or user in self.members(names)

    def confirms(self, names: Iterable[str]) -> bool:
        return all(name in self.groups for name in names if is_group(name))

    def require(self, names: Sequence[str], user: str, refusal: str) -> None:
        if self.covers(names, user):
            return
        if not self.confirms(names):
            raise Unconfirmed(
                "I could not confirm who is in the user group, so nothing was done. Try again in a minute.", names
            )
        raise NotAllowed(refusal, names)


class People(Protocol):
    def require_member(self, user: str) -> None:
        """Raises `NotAllowed` for a guest, a bot, an outsider, or someone who cannot be looked up."""

    def roster(self, names: Iterable[str], *, fresh: bool = False) -> Roster: ...

    def time_zone(self, user: str) -> str | None:
        """Its IANA name, or None if it cannot be found out."""

    def is_shared(self, channel: str) -> bool:
        """Whether another company can read the channel."""
