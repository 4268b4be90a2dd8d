"""Events that leave a card missing, or let a stale one be mended."""

from collections.abc import Callable
from typing import Any

from slack_bolt import App

from foureyes.approvals.request import Request
from foureyes.conversations.prompts import Prompt
from foureyes.runtime.jobs import Jobs
from foureyes.slack.cards.messages import CardMessages
from foureyes.slack.work import Repost, RetryCards


def register(
    app: App, messages: CardMessages, numbered: Callable[[int], Request | Prompt], jobs: Jobs, bot_user: str
) -> None:
    """Before the listener for other messages, because Bolt calls only the first that matches."""

    @app.event("message", matchers=[_is_deletion])
    def on_deletion(event: dict[str, Any]) -> None:
        ts = event.get("deleted_ts") or event["message"]["ts"]
        number = messages.number_shown_by(event["channel"], ts)
        # A finished card stays deleted: someone may have wanted its rows out of sight.
        if number and (subject := numbered(number)).is_open:
            jobs.add(f"{event['ts']}:{ts}:deleted", Repost.of(subject))

    @app.event("member_joined_channel")
    @app.event("channel_unarchive")
    @app.event("group_unarchive")
    def on_return(event: dict[str, Any], body: dict[str, Any]) -> None:
        if event["type"] != "member_joined_channel" or event["user"] == bot_user:
            jobs.add(f"{event.get('event_ts') or body['event_time']}:{event['channel']}:cards", RetryCards())


def _is_deletion(event: dict[str, Any]) -> bool:
    """A message with replies leaves a tombstone, which Slack reports as an edit."""
    return event.get("subtype") == "message_deleted" or event.get("message", {}).get("subtype") == "tombstone"
