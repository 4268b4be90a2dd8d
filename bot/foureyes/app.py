"""The one place that wires the parts together, starts them in order and stops them in reverse."""

from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Self

import structlog
from slack_bolt import App as Bolt
from slack_bolt.adapter.socket_mode import SocketModeHandler
from sqlalchemy.exc import DBAPIError

from foureyes.api.server import ApiRoutes, WebServer, routes
from foureyes.approvals import change_index
from foureyes.approvals.access import Access
from foureyes.approvals.repository import Repository
from foureyes.approvals.service import Approvals
from foureyes.conversations.metered_model import MeteredModel
from foureyes.conversations.prompts import Prompts
from foureyes.conversations.service import Conversations
from foureyes.runtime.jobs import Jobs
from foureyes.runtime.long_work import StretchWorker
from foureyes.runtime.postponing import Postponing
from foureyes.runtime.retention import HOURLY, RetentionWorker, Tidy
from foureyes.runtime.takeover import Heartbeat
from foureyes.settings import Secrets, Settings, SettingsError
from foureyes.slack import socket_mode
from foureyes.slack.api import Api, SlackRefused, SlackUnavailable
from foureyes.slack.cards.messages import CardMessages
from foureyes.slack.cards.upkeep import EVERY_MINUTE
from foureyes.slack.commands import Parser
from foureyes.slack.controls import Controls
from foureyes.slack.directory import Directory, Workspace
from foureyes.slack.listeners import bolt_app
from foureyes.slack.listeners.inbox import Inbox
from foureyes.slack.past_changes import SlackCards
from foureyes.slack.work import RetryCards
from foureyes.slack.worker import SlackWorker
from foureyes.storage.checkpoints import Checkpoints, GraphSaver
from foureyes.storage.migrate import alone_on_sqlite, migrate
from foureyes.storage.store import Store
from foureyes.toolbox import Toolbox
from foureyes_graphs import graph
from foureyes_graphs.host import Options
from foureyes_graphs.model import Model
from foureyes_graphs.prompts import ask_human
from foureyes_tools import ToolError
from foureyes_tools.weather import create_table

_log = structlog.get_logger()
_SLOTS_WITHOUT_MODEL = 64
_WAIT_FOR_MCP_SERVERS = 8


class Bot:
    """Runs inside `with`. DBOS allows one to a process."""

    def __init__(self, settings: Settings, secrets: Secrets, folder: Path) -> None:
        if not secrets.slack_bot_token:
            raise SettingsError("SLACK_BOT_TOKEN is not set. Put the app's bot token (xoxb-…) in .env.")
        if not (secrets.slack_app_token or secrets.slack_signing_secret):
            raise SettingsError(
                "Set SLACK_APP_TOKEN (xapp-…) for Socket Mode, or SLACK_SIGNING_SECRET for HTTP, in .env."
            )
        self.settings, self._secrets, self._token = settings, secrets, secrets.slack_bot_token
        self.toolbox = Toolbox(settings, secrets, folder)
        self.store = Store(settings.state.url, settings.state.takeover_after)
        self.checkpoints = Checkpoints(self.store, settings.state.checkpoints, settings.state.previous_checkpoints)
        self._socket: SocketModeHandler | None = None
        self._taking_work = False

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            try:
                self._start(stack)
            except DBAPIError as error:
                raise self.store.unusable(error) from None
            self._stack = stack.pop_all()
        _log.info("started", replica=self.store.replica, port=self.port, socket_mode=self._socket is not None)
        return self

    def __exit__(self, *_: object) -> None:
        self._taking_work = False
        self._stack.close()
        _log.info("stopped")

    def _start(self, stack: ExitStack) -> None:
        stack.callback(self.toolbox.weather.close)
        stack.callback(self.store.close)
        stack.callback(self.checkpoints.close)
        stack.enter_context(alone_on_sqlite(self.store))
        directory = self._directory()
        self._prepare_databases()
        stack.enter_context(self.toolbox.tools.connected(_WAIT_FOR_MCP_SERVERS))
        self.jobs = Jobs(self.store, slots=self.settings.model.concurrency + _SLOTS_WITHOUT_MODEL)
        self.conversations = self._conversations(directory, stack)
        bolt, worker = self._slack(directory)
        served = routes(None if self._secrets.slack_app_token else bolt, self._not_ready, self._api())
        web = WebServer(served, self.settings.server)
        stack.callback(web.stop)
        self.port = web.port
        self._start_jobs(worker, stack)
        if app_token := self._secrets.slack_app_token:
            self._socket = stack.enter_context(socket_mode.connected(bolt, app_token, self._secrets.slack_api_url))
        self._taking_work = True

    def _directory(self) -> Directory:
        api = Api(self._token, self._secrets.slack_api_url, timeout=10, patience=3)
        for_listeners = Api(self._token, self._secrets.slack_api_url, timeout=2, patience=0)
        try:
            return Directory(api, Workspace.of(api.call("auth.test")), for_listeners)
        except (SlackRefused, SlackUnavailable) as error:
            raise SettingsError(
                f"Slack did not accept SLACK_BOT_TOKEN, or was out of reach ({error}). Check both."
            ) from None

    def _prepare_databases(self) -> None:
        migrate(self.store)
        change_index.add_earlier(self.store)
        self.checkpoints.start()
        # A database that is down must not keep the bot from starting. The weather tools then say what is missing.
        with suppress(ToolError):
            if "insert_weather_to_db" in self.toolbox.tools:
                create_table(self.toolbox.weather_target)

    def _conversations(self, directory: Directory, stack: ExitStack) -> Conversations:
        settings, toolbox = self.settings, self.toolbox
        approvals = Approvals(
            requests=Repository(self.store, self.jobs),
            policy=settings.approvals,
            tools=toolbox.tools,
            access=Access(toolbox.database_access, toolbox.tool_users, directory, toolbox.rollouts),
            people=directory,
            undo_for=settings.retention.undo,
            retry_for=settings.sql.retry_for,
            masked={name: each.masked for name, each in settings.databases.items()},
            rehearse={name: each.rehearse for name, each in settings.databases.items()},
        )
        toolbox.change_finder.search_in(approvals, SlackCards(CardMessages(self.store), directory))
        options = Options(
            max_steps=settings.model.max_steps,
            history_characters=settings.model.history_characters,
            reply_language=settings.model.reply_language,
            held_phrases=settings.review.held_phrases,
            consent=settings.review.consent,
        )
        return Conversations(
            approvals=approvals,
            prompts=Prompts(approvals),
            targets=toolbox.targets,
            model=self._model(stack),
            options=options,
            draft_channels=settings.review.draft_channels,
            checkpoints=self.checkpoints,
            graph=graph.build(GraphSaver(self.checkpoints)),
            aside_graph=graph.build(),
        )

    def _slack(self, directory: Directory) -> tuple[Bolt, SlackWorker]:
        settings, conversations = self.settings, self.conversations
        callable_by_name = self.toolbox.tools.without(ask_human.name)
        parser = Parser(callable_by_name, self.toolbox.targets, rollouts=self.toolbox.rollouts)
        inbox = Inbox(self.jobs, conversations.approvals, settings.limits)
        secret = self._secrets.slack_signing_secret
        controls = Controls(conversations, settings, directory.workspace, self.jobs)
        bolt = bolt_app(conversations, directory, parser, inbox, settings.slack.command, secret)
        return bolt, SlackWorker(conversations, controls, replace(parser, may_connect=True), directory, self.jobs)

    def _api(self) -> ApiRoutes | None:
        if not self.settings.api.users:
            return None
        # The MCP SDK takes about a second to import.
        from foureyes.api.routes import HttpApi

        return HttpApi(self.conversations.approvals, self.settings, self.conversations.masking.hidden)

    def _start_jobs(self, slack: SlackWorker, stack: ExitStack) -> None:
        targets = list(dict.fromkeys([*self.toolbox.targets.values(), self.toolbox.weather_target]))
        retention = RetentionWorker(self.store, self.checkpoints, self.jobs, self.settings.retention, targets)
        heartbeat = Heartbeat(self.store, self.jobs)
        heartbeat.announce()
        stretches = StretchWorker(self.conversations.approvals, slack.waits_out)
        postponing = Postponing(slack, self.jobs, self.store, self.checkpoints)
        self.jobs.start([postponing, retention, stretches], [(HOURLY, Tidy()), (EVERY_MINUTE, RetryCards())])
        heartbeat.start()
        stack.callback(heartbeat.stop)
        stack.callback(self.jobs.stop, self.settings.server.drain)
        stack.callback(heartbeat.drain)
        retention.catch_up()
        slack.upkeep.catch_up()

    def _model(self, stack: ExitStack) -> MeteredModel | None:
        chosen, secrets = self.settings.model, self._secrets
        if not secrets.deepseek_api_key:
            return None
        model = Model(
            chosen.name,
            secrets.deepseek_api_key,
            secrets.deepseek_api_base,
            chosen.timeout.total_seconds(),
            chosen.max_tokens,
            chosen.temperature,
            drop_fields=chosen.drop_fields,
            extra_fields=chosen.extra_fields,
        )
        stack.callback(model.close)
        model.prepare()
        return MeteredModel(model, self.store, chosen.concurrency, self.settings.limits.model_calls_per_hour)

    def _not_ready(self) -> str | None:
        if not self._taking_work:
            return "starting or stopping"
        if self._socket and not self._socket.client.is_connected():
            return "not connected to Slack"
        if problem := self.store.problem():
            _log.warning("not_ready", cause=problem)
        return problem
