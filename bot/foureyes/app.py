"""The one place that wires the parts together, starts them in order and stops them in reverse."""

import threading
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Self

import structlog
from slack_bolt import App as Bolt
from slack_bolt.adapter.socket_mode import SocketModeHandler
from slack_sdk.errors import SlackApiError
from sqlalchemy.exc import DBAPIError

from foureyes.api.server import WebServer, routes
from foureyes.approvals.access import Access
from foureyes.approvals.ledger import Ledger
from foureyes.approvals.office import Office
from foureyes.conversations.models import MeteredModel
from foureyes.conversations.services import Services
from foureyes.conversations.worker import Worker
from foureyes.runtime.jobs import Jobs
from foureyes.runtime.takeover import Heartbeat
from foureyes.settings import Secrets, Settings, SettingsError
from foureyes.slack.api import Api, SlackRefused, SlackUnavailable
from foureyes.slack.commands import Parser
from foureyes.slack.directory import Directory, Workspace
from foureyes.slack.listeners import bolt_app
from foureyes.storage import checkpoints
from foureyes.storage.migrate import alone_on_sqlite, migrate
from foureyes.storage.store import OUTAGES, Store
from foureyes.toolbox import Toolbox
from foureyes_graphs import graph
from foureyes_graphs.model import Model
from foureyes_graphs.prompts import ask_human
from foureyes_tools import ToolError
from foureyes_tools.weather import create_table

_log = structlog.get_logger()
_SLOTS_WITHOUT_MODEL = 64


class Bot:
    """Runs inside `with`. DBOS allows one to a process."""

    def __init__(self, settings: Settings, secrets: Secrets, folder: Path) -> None:
        if not secrets.slack_bot_token:
            raise SettingsError("SLACK_BOT_TOKEN is not set. Put the app's bot token (xoxb-…) in .env.")
        if not (secrets.slack_app_token or secrets.slack_signing_secret):
            raise SettingsError(
                "Set SLACK_APP_TOKEN (xapp-…) for Socket Mode, or SLACK_SIGNING_SECRET for HTTP, in .env."
            )
        self._settings, self._secrets, self._token = settings, secrets, secrets.slack_bot_token
        self._catalog = Toolbox(settings, secrets, folder)
        self._store = Store(settings.state.url, settings.state.takeover_after)
        self._socket: SocketModeHandler | None = None
        self._taking_work = False

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            try:
                self._start(stack)
            except DBAPIError as error:
                raise self._store.unusable(error) from None
            self._stack = stack.pop_all()
        _log.info("started", replica=self._store.replica, port=self.port, socket_mode=self._socket is not None)
        return self

    def __exit__(self, *_: object) -> None:
        self._taking_work = False
        self._stack.close()
        _log.info("stopped")

    def _start(self, stack: ExitStack) -> None:
        stack.callback(self._catalog.weather.close)
        stack.callback(self._store.close)
        stack.enter_context(alone_on_sqlite(self._store))
        directory = self._directory()
        self._prepare_databases()
        self.services = services = self._services(directory, stack)
        hasty = Api(self._token, self._secrets.slack_api_url, timeout=2, patience=0)
        bolt = bolt_app(_with_directory(services, replace(directory, api=hasty)), self._secrets.slack_signing_secret)
        web = WebServer(routes(None if self._secrets.slack_app_token else bolt, self._not_ready), self._settings.server)
        stack.callback(web.stop)
        self.port = web.port
        heartbeat = Heartbeat(self._store, services.jobs)
        heartbeat.announce()
        services.jobs.start(Worker(services))
        heartbeat.start()
        stack.callback(heartbeat.stop)
        stack.callback(services.jobs.stop, self._settings.server.drain)
        stack.callback(heartbeat.drain)
        if self._secrets.slack_app_token:
            self._connect(bolt, self._secrets.slack_app_token, stack)
        self._taking_work = True

    def _directory(self) -> Directory:
        api = Api(self._token, self._secrets.slack_api_url, timeout=10, patience=3)
        try:
            return Directory(api, Workspace.of(api.call("auth.test")))
        except (SlackRefused, SlackUnavailable) as error:
            raise SettingsError(
                f"Slack did not accept SLACK_BOT_TOKEN, or was out of reach ({error}). Check both."
            ) from None

    def _prepare_databases(self) -> None:
        migrate(self._store)
        # A database that is down must not keep the bot from starting. The weather tools then say what is missing.
        with suppress(ToolError):
            if "insert_weather_to_db" in self._catalog.tools:
                create_table(self._catalog.weather_target)

    def _services(self, directory: Directory, stack: ExitStack) -> Services:
        settings, catalog = self._settings, self._catalog
        jobs = Jobs(self._store, slots=settings.model.concurrency + _SLOTS_WITHOUT_MODEL)
        office = Office(
            ledger=Ledger(self._store, jobs),
            policy=settings.approvals,
            tools=catalog.tools,
            access=Access(catalog.reaches, catalog.tool_users, directory),
            people=directory,
            undo_for=settings.retention.undo,
            retry_for=settings.sql.retry_for,
        )
        parser = Parser({name: tool for name, tool in catalog.tools.items() if tool is not ask_human}, catalog.targets)
        graphs = graph.build(checkpoints.saver(self._store)), graph.build()
        return Services(settings, catalog, parser, office, directory, jobs, self._model(stack), *graphs)

    def _model(self, stack: ExitStack) -> MeteredModel | None:
        chosen, secrets = self._settings.model, self._secrets
        if not secrets.deepseek_api_key:
            return None
        model = Model(
            chosen.name,
            secrets.deepseek_api_key,
            secrets.deepseek_api_base,
            chosen.timeout.total_seconds(),
            chosen.max_tokens,
            chosen.temperature,
        )
        stack.callback(model.close)
        model.prepare()
        return MeteredModel(model, self._store, chosen.concurrency, self._settings.limits.model_calls_per_hour)

    def _connect(self, bolt: Bolt, app_token: str, stack: ExitStack) -> None:
        self._socket = socket = SocketModeHandler(bolt, app_token, concurrency=16)
        stack.callback(_hang_up, socket)
        try:
            socket.connect()  # type: ignore[no-untyped-call]
        except SlackApiError as error:
            raise SettingsError(
                f"Slack did not accept SLACK_APP_TOKEN ({error.response.get('error')}). "
                "Make an app-level token with the scope connections:write."
            ) from None

    def _not_ready(self) -> str | None:
        if not self._taking_work:
            return "starting or stopping"
        if self._socket and not self._socket.client.is_connected():
            return "not connected to Slack"
        try:
            with self._store.read() as connection:
                connection.exec_driver_sql("SELECT 1")
        except OUTAGES:
            return "the store is out of reach"
        return None


def _with_directory(services: Services, directory: Directory) -> Services:
    office = replace(services.office, people=directory, access=replace(services.office.access, people=directory))
    return replace(services, office=office, directory=directory)


def _hang_up(socket: SocketModeHandler) -> None:
    """The SDK takes seconds to notice that it has closed, and nothing needs to wait for that."""
    closing = threading.Thread(target=socket.close, daemon=True)
    closing.start()
    closing.join(0.1)
