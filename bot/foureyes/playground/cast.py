"""People, groups and channels for the ids in the settings, each named for its role."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from foureyes.common import values
from foureyes.common.values import EVERYONE, PLACEHOLDER, is_group
from foureyes.playground.standin import Person, StandIn
from foureyes.settings import Settings

OPS = "C0PLAYGROUND"
REQUESTER, APPROVER = "Requester", "Approver"
# Whoever edits a request cannot run it alone.
_FEWEST_APPROVERS = 2
_TEAM = {"channel": "C0UNFILLED", "approvers": "S0UNFILLEDAPPROVERS", "users": "S0UNFILLEDUSERS"}
_SOLO = _TEAM | dict.fromkeys(("approvers", "users"), "U0UNFILLED")


def fill_placeholders(written: dict[str, Any]) -> dict[str, Any]:
    """Ids in place of those that `foureyes init` leaves open, since there may be no Slack app to take them from."""
    approvals = written.get("approvals")
    ids = _SOLO if isinstance(approvals, dict) and approvals.get("self_approval") is True else _TEAM
    return {key: _filled(value, key, ids) for key, value in written.items()}


def populate(slack: StandIn, settings: Settings) -> dict[str, Person]:
    """Returns the people by name. Who is in a real group is not known here, so each gets enough for its rules."""
    channels: dict[str, str] = {}
    for channel, name in _channels(settings):
        if channel not in channels:
            channels[channel] = name if name not in channels.values() else f"{name}-{len(channels) + 1}"
            slack.add_channel(channel, channels[channel])
    roles, groups = _roles(settings)
    people = {}
    seen: Counter[str] = Counter()
    # The page starts as the first person.
    for user, role in sorted(roles.items(), key=lambda each: each[1] != REQUESTER):
        name = _numbered(role, seen, " ")
        people[name] = slack.add_person(user, name)
    for group, members in groups.items():
        handle = "-".join(roles[members[0]].lower().split())
        slack.add_group(group, _numbered(f"{handle}s", seen, "-"), members)
    return people


def _filled(value: Any, key: str, ids: Mapping[str, str]) -> Any:
    if isinstance(value, dict):
        return {name: _filled(each, name, ids) for name, each in value.items()}
    if isinstance(value, list):
        return [_filled(each, key, ids) for each in value]
    return ids.get(key, value) if value == PLACEHOLDER else value


def _roles(settings: Settings) -> tuple[dict[str, str], dict[str, list[str]]]:
    """Each person's role, and each group's members. Someone named twice keeps their first role."""
    roles: dict[str, str] = {}
    groups: dict[str, list[str]] = {}
    for name, role, seats in _parts(settings):
        users = [name]
        if name == EVERYONE or is_group(name):
            # One requester reaches every database. Approvers are never shared, so that rules can be told apart.
            users = [f"U0ANYREQUESTER{seat}" if role == REQUESTER else f"U{name}X{seat}" for seat in range(seats)]
        if is_group(name):
            groups[name] = list(dict.fromkeys([*groups.get(name, ()), *users]))
        for user in users:
            roles.setdefault(user, role)
    return roles, groups


def _parts(settings: Settings) -> Iterator[tuple[str, str, int]]:
    """An id, the role in which the settings name it, and how many people that takes."""
    policy = settings.approvals
    seats = max(_FEWEST_APPROVERS, policy.required, *(rule.required or 0 for rule in policy.rules))
    yield from ((name, APPROVER, seats) for name in policy.approvers)
    for number, rule in enumerate(policy.rules, 1):
        named = (name for name in rule.approvers or () if name != values.REQUESTER)
        yield from ((name, f"Rule {number} approver", seats) for name in named)
    users = [name for database in settings.databases.values() for name in database.users] or [EVERYONE]
    yield from ((name, REQUESTER, 1) for name in [*users, *settings.api.users, *policy.break_glass])
    own_users = {
        "Runbook user": [name for runbook in settings.runbooks.values() for name in runbook.users or ()],
        "Tool user": [name for names in settings.tools.users.values() for name in names],
        "MCP user": [name for server in settings.mcp_servers.values() for name in server.users or ()],
    }
    for role, names in own_users.items():
        yield from ((name, REQUESTER if name == EVERYONE else role, 1) for name in names)


def _channels(settings: Settings) -> Iterator[tuple[str, str]]:
    """The page starts in the first, so those to which a database is confined lead."""
    for name, database in settings.databases.items():
        yield from ((channel, name.lower()) for channel in database.channels or ())
    yield OPS, "ops"
    yield settings.approvals.channel, "approvals"
    for named in (settings.databases, settings.rollouts):
        for name, each in named.items():
            if each.approvals_channel:
                yield each.approvals_channel, f"{name.lower()}-approvals"
    yield from ((channel, "drafts") for channel in settings.review.draft_channels)


def _numbered(name: str, seen: Counter[str], gap: str) -> str:
    seen[name] += 1
    return name if seen[name] == 1 else f"{name}{gap}{seen[name]}"
