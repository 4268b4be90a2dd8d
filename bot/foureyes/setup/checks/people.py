"""The people and groups that the settings name, and whether enough of them can approve."""

from collections.abc import Iterator, Sequence
from itertools import islice

from foureyes.approvals.people import NotAllowed
from foureyes.approvals.policy import Requirement
from foureyes.common.values import EVERYONE, REQUESTER, counted, is_group
from foureyes.settings import Settings
from foureyes.setup.checks.workspace import ADD_SCOPES
from foureyes.setup.findings import Finding, failure, note, ok, warning
from foureyes.slack.api import SlackRefused
from foureyes.slack.directory import Directory

_WORDS = (EVERYONE, REQUESTER)
_FIXES = {
    "missing_scope": ADD_SCOPES,
    "plan_upgrade_required": "User groups need a paid Slack plan. List the member ids in its place.",
}


class Census:
    def __init__(self, directory: Directory) -> None:
        self._directory = directory

    def check(self, settings: Settings) -> Iterator[Finding]:
        for setting, names in _lists(settings).items():
            problems = [found for name in names if name not in _WORDS and (found := self._problem(setting, name))]
            if problems:
                yield from problems
            else:
                yield ok(f"{setting}: {', '.join(map(self._named, names))}." if names else f"{setting} names nobody.")
        policy = settings.approvals
        yield self._quorum(settings, policy.requirement("approvals", policy.required))
        for number, rule in enumerate(policy.rules, 1):
            required = policy.required_by(rule)
            if required and (rule.approvers or rule.required or rule.self_approval is not None):
                yield self._quorum(settings, policy.requirement(f"approvals.rules[{number}]", required, rule))

    def _named(self, name: str) -> str:
        """A wrongly pasted id looks right until its owner's name stands beside it."""
        if name in _WORDS or is_group(name):
            return name
        person = self._directory.api.call("users.info", user=name)["user"]
        return f"{name} ({person.get('real_name') or person.get('name')})"

    def _problem(self, setting: str, name: str) -> Finding | None:
        api = self._directory.api
        try:
            if is_group(name):
                members = api.call("usergroups.users.list", usergroup=name)["users"]
                return None if members else warning(f"{setting}: the group {name} is empty.", "Add people to it.")
            if self._is_member(name):
                return None
            # The directory does not say why, and this call raises the reason if there is one.
            api.call("users.info", user=name)
        except SlackRefused as refusal:
            where = "the user group's page" if is_group(name) else "Profile > Copy member ID"
            fix = _FIXES.get(refusal.code, f"Copy the id again, from {where}.")
            return failure(f"{setting}: {name} cannot be looked up ({refusal.code}).", fix)
        return failure(
            f"{setting}: {name} is a guest, a bot, deactivated or from another workspace, so the bot refuses them.",
            "Remove that id, or make them a full member.",
        )

    def _is_member(self, user: str) -> bool:
        try:
            self._directory.require_member(user)
        except NotAllowed:
            return False
        return True

    def _quorum(self, settings: Settings, needed: Requirement) -> Finding:
        setting, names, required = needed.rule, needed.approvers, needed.required
        if not required:
            return warning(f"{setting}.required is 0, so changes run with no approval.", "Set it to 1 or more.")
        roster = self._directory.roster(names)
        # A large group is looked up only as far as it matters.
        able = set(islice(filter(self._is_member, sorted(roster.members(names) - {REQUESTER})), required + 1))
        able |= {REQUESTER} & set(names)
        needs = f"{setting} needs {counted(required, 'approval')}"
        if len(able) > required or (len(able) == required and needed.self_approval):
            return ok(f"{needs}, and enough people can approve.")
        if not roster.confirms(names):
            return note(f"{needs}. Its approvers cannot be counted until their groups can be looked up.")
        has = f"{needs} and has {counted(len(able), 'approver')}"
        if len(able) < required:
            return failure(f"{has}, so nothing can be approved.", f"Add approvers, or lower {setting}.required.")
        fix = f"Add an approver or, if you work alone, set {setting}.self_approval = true."
        users = [name for database in settings.databases.values() for name in database.users]
        if users and self._directory.roster(users).members(users) <= able:
            return failure(f"{has}. Only they may ask for changes, and none can approve their own.", fix)
        return warning(f"{has}, so a request made by an approver cannot be approved.", fix)


def _lists(settings: Settings) -> dict[str, Sequence[str]]:
    rules = enumerate(settings.approvals.rules, 1)
    return {
        "approvals.approvers": settings.approvals.approvers,
        **{f"approvals.rules[{number}].approvers": rule.approvers for number, rule in rules if rule.approvers},
        **({"approvals.break_glass": settings.approvals.break_glass} if settings.approvals.break_glass else {}),
        **{f"databases.{name}.users": each.users for name, each in settings.databases.items()},
        **{f"runbooks.{name}.users": each.users for name, each in settings.runbooks.items() if each.users},
        **{f"mcp_servers.{name}.users": each.users for name, each in settings.mcp_servers.items() if each.users},
        **({"api.users": settings.api.users} if settings.api.users else {}),
        **{f"tools.users.{name}": users for name, users in settings.tools.users.items()},
    }
