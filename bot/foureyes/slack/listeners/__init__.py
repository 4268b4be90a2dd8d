"""Bolt's listeners. Each stores what it must and then acks, within Slack's three seconds. Jobs do the rest."""

from typing import Any

import structlog
from slack_bolt import App, BoltResponse
from slack_bolt.authorization import AuthorizeResult
from slack_bolt.error import BoltUnhandledRequestError

from foureyes.common import logs
from foureyes.conversations.service import Conversations
from foureyes.slack.cards.messages import CardMessages
from foureyes.slack.commands import Parser
from foureyes.slack.directory import Directory
from foureyes.slack.listeners import charts, home, upkeep
from foureyes.slack.listeners.clicks import Clicks
from foureyes.slack.listeners.forms import Forms
from foureyes.slack.listeners.inbox import Inbox
from foureyes.slack.listeners.messages import Messages
from foureyes.slack.listeners.presses import Presses
from foureyes.slack.listeners.submits import Submits
from foureyes.slack.listeners.turns import TurnButtons

_log = structlog.get_logger()


def bolt_app(
    conversations: Conversations, directory: Directory, parser: Parser, inbox: Inbox, command: str, secret: str | None
) -> App:
    client, workspace = directory.api.client, directory.workspace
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
        signing_secret=secret or "",
        # A listener that fails then leaves its event unacked, and Slack sends it again.
        process_before_response=True,
        # Bolt would take the deletion of a card for the bot's own event.
        ignoring_self_events_enabled=False,
        raise_error_for_unhandled_request=True,
    )
    approvals, prompts, presses = conversations.approvals, conversations.prompts, Presses(app, directory, inbox)
    upkeep.register(app, CardMessages(approvals.requests.store), conversations.numbered, inbox.jobs, workspace.bot_user)
    forms = Forms(conversations, presses)
    forms.register()
    Messages(prompts, directory, parser, inbox, forms.open).register(app, command)
    Clicks(approvals, prompts, presses).register()
    Submits(approvals, prompts, conversations.options.held_phrases).register(presses)
    TurnButtons(conversations, presses).register()
    charts.register(app, inbox.jobs)
    home.register(app, inbox.jobs)
    app.error(_on_error)
    return app


def _on_error(error: Exception, body: dict[str, Any]) -> BoltResponse:
    if isinstance(error, BoltUnhandledRequestError):
        return BoltResponse(status=200)
    _log.error("listener_failed", payload=body.get("type", "command"), **logs.fault(error))
    return BoltResponse(status=500)
