"""Bolt's listeners. Each stores what it must and then acks, within Slack's three seconds. Jobs do the rest."""

from typing import Any

import structlog
from slack_bolt import App, BoltResponse
from slack_bolt.authorization import AuthorizeResult
from slack_bolt.error import BoltUnhandledRequestError

from foureyes.common import logs
from foureyes.conversations.services import Services
from foureyes.slack.listeners import clicks, messages, submits

_log = structlog.get_logger()


def bolt_app(services: Services, signing_secret: str | None) -> App:
    """`services` must talk to Slack without waiting, since every call here counts against the ack's deadline."""
    client, workspace = services.directory.api.client, services.directory.workspace
    ours = AuthorizeResult(
        enterprise_id=workspace.enterprise,
        team_id=workspace.team,
        bot_user_id=workspace.bot_user,
        bot_token=client.token,
    )
    app = App(
        name="foureyes",
        client=client,
        authorize=lambda: ours,
        signing_secret=signing_secret or "",
        # A listener that fails then leaves its event unacked, and Slack sends it again.
        process_before_response=True,
        raise_error_for_unhandled_request=True,
    )
    for module in (messages, clicks, submits):
        module.register(app, services)
    app.error(_on_error)
    return app


def _on_error(error: Exception, body: dict[str, Any]) -> BoltResponse:
    if isinstance(error, BoltUnhandledRequestError):
        return BoltResponse(status=200)
    _log.error("listener_failed", payload=body.get("type", "command"), **logs.fault(error))
    return BoltResponse(status=500)
