"""The Slack app's tokens and scopes, and the channels that the settings name."""

from collections.abc import Iterator

from foureyes.settings import Secrets, Settings
from foureyes.setup.findings import Finding, failure, note, ok
from foureyes.setup.manifest import SCOPES
from foureyes.slack.api import BAD_TOKEN, Api, SlackRefused, SlackUnavailable
from foureyes.slack.directory import Directory, Workspace

ADD_SCOPES = "Paste the output of `foureyes manifest` under App Manifest, then reinstall the app in the workspace."
_BOT_TOKEN = "Copy the Bot User OAuth Token (xoxb-…), under OAuth & Permissions, to SLACK_BOT_TOKEN in .env."
_APP_TOKEN = (
    "Under Basic Information, make an app-level token (xapp-…) with the scope connections:write, "
    "and copy it to SLACK_APP_TOKEN in .env."
)
_INVITE = "Type /invite @foureyes in it."


class SlackApp:
    """`directory` is set once `tokens` has found that the bot token works."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self.api = Api(secrets.slack_bot_token or "", secrets.slack_api_url, timeout=10, patience=1)
        self.directory: Directory | None = None

    def tokens(self) -> Iterator[Finding]:
        yield from self._bot_token()
        yield self._transport()

    def channels(self, settings: Settings) -> Iterator[Finding]:
        named = {"approvals.channel": [settings.approvals.channel]}
        for name, database in settings.databases.items():
            named[f"databases.{name}.approvals_channel"] = list(filter(None, [database.approvals_channel]))
            named[f"databases.{name}.channels"] = list(database.channels or ())
        for name, rollout in settings.rollouts.items():
            named[f"rollouts.{name}.approvals_channel"] = list(filter(None, [rollout.approvals_channel]))
        named["review.draft_channels"] = list(settings.review.draft_channels)
        for setting, channels in named.items():
            for channel in channels:
                yield from self._channel(setting, channel)

    def _bot_token(self) -> Iterator[Finding]:
        if not self._secrets.slack_bot_token:
            yield failure("SLACK_BOT_TOKEN is not set.", _BOT_TOKEN)
            return
        try:
            known = self.api.call("auth.test")
        except (SlackRefused, SlackUnavailable) as error:
            yield _not_accepted("SLACK_BOT_TOKEN", error, _BOT_TOKEN)
            return
        if not known.get("bot_id"):
            yield failure("SLACK_BOT_TOKEN holds a token that is not a bot's.", _BOT_TOKEN)
            return
        self.directory = Directory(self.api, Workspace.of(known))
        yield ok(f"SLACK_BOT_TOKEN is @{known['user']} in the workspace {known['team']}.")
        yield _scopes({name.lower(): value for name, value in known.headers.items()}.get("x-oauth-scopes"))

    def _transport(self) -> Finding:
        if token := self._secrets.slack_app_token:
            try:
                # Only the address is asked for. Connecting to it would take events from a running bot.
                self.api.call("apps.connections.open", app_token=token)
            except (SlackRefused, SlackUnavailable) as error:
                return _not_accepted("SLACK_APP_TOKEN", error, _APP_TOKEN)
            return ok("SLACK_APP_TOKEN works, so the bot uses Socket Mode.")
        if self._secrets.slack_signing_secret:
            return note("The bot uses HTTP. Slack tests SLACK_SIGNING_SECRET when it verifies the app's request URL.")
        return failure("Neither SLACK_APP_TOKEN (Socket Mode) nor SLACK_SIGNING_SECRET (HTTP) is set.", _APP_TOKEN)

    def _channel(self, setting: str, channel: str) -> Iterator[Finding]:
        try:
            found = self.api.call("conversations.info", channel=channel)["channel"]
        except SlackRefused as refusal:
            if refusal.code == "missing_scope":
                yield failure(f"{setting}: {channel} cannot be looked up, for want of a scope.", ADD_SCOPES)
            else:
                fix = f"Copy the id from the foot of the channel's details. If it is private: {_INVITE}"
                yield failure(f"{setting}: the bot finds no channel {channel} ({refusal.code}).", fix)
            return
        name, another = f"{setting}: #{found.get('name', channel)}", f"Name another channel in {setting}."
        problems = []
        if found.get("is_archived"):
            problems.append(failure(f"{name} is archived.", another))
        elif not found.get("is_member"):
            problems.append(failure(f"{name} does not have the bot in it.", _INVITE))
        if found.get("is_ext_shared") or found.get("is_pending_ext_shared"):
            problems.append(failure(f"{name} is shared with another company, so the bot shows nothing there.", another))
        yield from problems or [ok(f"{name} has the bot in it, and is not shared.")]


def _scopes(header: str | None) -> Finding:
    if header is None:
        return note("Slack did not list the token's scopes, so they are not checked.")
    granted = {scope.strip() for scope in header.split(",")}
    if missing := [f"- {scope}, so it cannot {use}" for scope, use in SCOPES.items() if scope not in granted]:
        return failure("\n".join(["The bot lacks these scopes:", *missing]), ADD_SCOPES)
    return ok(f"It has all {len(SCOPES)} scopes.")


def _not_accepted(variable: str, error: SlackRefused | SlackUnavailable, fix: str) -> Finding:
    cause = str(error).rpartition(": ")[2]
    if isinstance(error, SlackRefused) or cause in BAD_TOKEN:
        return failure(f"Slack refused {variable} ({cause}).", fix)
    return failure(f"Slack did not answer about {variable} ({cause}).", "Check the network and SLACK_API_URL.")
