"""The Slack app that foureyes needs."""

import json
from typing import Any
from urllib.parse import quote, urlsplit

from foureyes.common.errors import StartupError

EVENTS_PATH = "/slack/events"
SCOPES = {
    "app_mentions:read": "hear mentions",
    "channels:history": "hear replies to its questions, or find its own posts after a crash, in public channels",
    "channels:read": "tell whether a public channel is shared with another company",
    "chat:write": "post answers and cards",
    "commands": "take its slash command",
    "files:read": "read attached scripts and tables",
    "files:write": "attach long statements and results",
    "groups:history": "hear replies to its questions, or find its own posts after a crash, in private channels",
    "groups:read": "tell whether a private channel is shared with another company",
    "im:history": "hear direct messages",
    "im:write": "start a direct message",
    "mpim:history": "hear mentions and replies, or find its own posts after a crash, in group direct messages",
    "mpim:read": "tell whether a group direct message includes another company",
    "usergroups:read": "see who is in a user group",
    "users:read": "tell full members from guests",
}
"""Each scope, and what the bot cannot do without it."""
AGENT_SCOPE = "assistant:write"
"""Goes with `agent_view`, for Slack's own status in a thread. The bot works without both."""
EVENTS = (
    *("app_home_opened", "app_mention", "channel_unarchive", "group_unarchive", "member_joined_channel"),
    *("message.channels", "message.groups", "message.im", "message.mpim"),
)


def manifest(command: str, url: str | None = None) -> dict[str, Any]:
    """For Socket Mode, unless `url` says where Slack can reach the bot."""
    endpoint = _endpoint(url) if url else None
    delivery = {"request_url": endpoint} if endpoint else {}
    slash_command = {
        "command": command,
        "description": "Look at or change a database, or look up the weather",
        "usage_hint": "a question, a change, or help",
        # Escaping would turn names such as users.id into links.
        "should_escape": False,
        **({"url": endpoint} if endpoint else {}),
    }
    return {
        "display_information": {
            "name": "foureyes",
            "description": "Database work in plain language, with exact previews, approval and undo.",
        },
        "features": {
            "agent_view": {"agent_description": "Looks at and changes databases, with approval and undo."},
            "app_home": {
                "home_tab_enabled": True,
                "messages_tab_enabled": True,
                "messages_tab_read_only_enabled": False,
            },
            "bot_user": {"display_name": "foureyes", "always_online": True},
            "slash_commands": [slash_command],
        },
        "oauth_config": {"scopes": {"bot": [*SCOPES, AGENT_SCOPE]}},
        "settings": {
            "event_subscriptions": {"bot_events": list(EVENTS), **delivery},
            "interactivity": {"is_enabled": True, **delivery},
            "socket_mode_enabled": endpoint is None,
            "token_rotation_enabled": False,
        },
    }


def creation_link(app: dict[str, Any]) -> str:
    """Opens Slack's page for a new app, with the manifest filled in."""
    return (
        f"https://api.slack.com/apps?new_app=1&manifest_json={quote(json.dumps(app, separators=(',', ':')), safe='')}"
    )


def _endpoint(url: str) -> str:
    advice = "--url takes the bot's public HTTPS address, with no login or query, such as https://bot.example.com."
    try:
        parts = urlsplit(url.strip())
    except ValueError:
        raise StartupError(advice) from None
    if parts.scheme != "https" or not parts.hostname or parts.username or parts.query or parts.fragment:
        raise StartupError(advice)
    return parts.geturl().rstrip("/").removesuffix(EVENTS_PATH) + EVENTS_PATH
