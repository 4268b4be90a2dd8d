"""`foureyes demo`: the unmodified bot, with the stand-in for its Slack and a store of its own."""

import errno
import os
import shlex
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, chdir, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from foureyes.common import logs
from foureyes.common.errors import StartupError
from foureyes.playground import cast, samples
from foureyes.playground.standin import StandIn
from foureyes.playground.tour import Tour
from foureyes.settings import Secrets, Settings
from foureyes.settings.environment import read_dotenv, secrets_in
from foureyes.settings.loading import parse, read_file
from foureyes.settings.sections import Api

USUAL_PORT = 8044
_PORT = "api-port"
# Slack's three seconds are for the tests to enforce. A busy laptop should not lose a click.
_DEADLINE = 30
_NO_MODEL = "No model is set, so it takes commands only. For plain language, put DEEPSEEK_API_KEY in .env and restart."


def run(config: Path | None, tour: bool, port: int | None, stopping: threading.Event) -> int:
    if config and tour:
        raise StartupError("The tour changes rows, so it runs only on the sample shop. Leave out --config or --tour.")
    secrets = Secrets() if tour else _service_keys(config.parent if config else Path())
    with ExitStack() as stack:
        if config:
            settings, folder = _own_settings(config), _lasting_folder(config)
        else:
            folder = Path(stack.enter_context(TemporaryDirectory(prefix="foureyes-demo-", ignore_cleanup_errors=True)))
            stack.enter_context(chdir(folder))
            settings = samples.create_shop(visits=1 if tour else samples.VISITS)
        settings = _confined(settings, folder, _last_port(folder))
        if tour:
            # It makes no token, and starts a second sooner without the API.
            settings = settings.model_copy(update={"api": Api()})
        slack = stack.enter_context(_stand_in(settings.slack.command, 0 if tour and port is None else port))
        people = cast.populate(slack, settings)
        if config:
            slack.keep_messages(folder / "messages.jsonl")
        bot_port = stack.enter_context(_bot(slack, settings, secrets, config.parent if config else folder))
        (folder / _PORT).write_text(str(bot_port), encoding="utf-8")
        if tour:
            return Tour(slack, people, settings.databases["shop"].url, stopping).play()
        _welcome(slack, settings, config, bot_port, has_model=bool(secrets.deepseek_api_key))
        stopping.wait()
        click.echo("\nStopping.")
    return 0


@contextmanager
def _bot(slack: StandIn, settings: Settings, secrets: Secrets, folder: Path) -> Iterator[int]:
    """Gives its port."""
    click.echo("Starting the bot…")
    # The slowest import, which a mistake in the settings should not have to wait for.
    from foureyes.app import Bot

    secrets = replace(
        secrets, slack_bot_token=slack.bot_token, slack_app_token=slack.app_token, slack_api_url=slack.api_url
    )
    logs.configure("warning", False, [*vars(secrets).values(), *settings.passwords()])
    _keep_slack_off_proxies()
    with Bot(settings, secrets, folder) as bot:
        slack.wait_connected()
        yield bot.port


def _own_settings(config: Path) -> Settings:
    settings = parse(cast.fill_placeholders(read_file(config)), config, os.environ)
    # The real bot's undo images are not the demo's to clear away.
    return settings.model_copy(update={"retention": settings.retention.model_copy(update={"undo": None})})


def _lasting_folder(config: Path) -> Path:
    """Changes made here are real, so their requests, undo and audit log must outlast the playground."""
    folder = config.resolve().with_suffix(".playground")
    try:
        folder.mkdir(mode=0o700, exist_ok=True)
        (folder / ".gitignore").write_text("*\n", encoding="utf-8")
    except OSError as error:
        raise StartupError(
            f"The playground cannot keep its requests in {folder}: {error.strerror}. "
            "Put the settings in a folder that you can write to."
        ) from None
    return folder


def _last_port(folder: Path) -> int:
    """So that an agent's saved address outlasts a restart, as its token does. 0 stands for any free port."""
    with suppress(OSError, ValueError, OverflowError):
        port = int((folder / _PORT).read_text(encoding="utf-8"))
        socket.create_server(("127.0.0.1", port)).close()
        return port
    return 0


def _confined(settings: Settings, folder: Path, port: int) -> Settings:
    """The real bot may be running on these settings, and neither its store nor its port may be touched."""
    state = settings.state.model_validate(
        {"url": "sqlite:///foureyes.db", "takeover_after": settings.state.takeover_after}, context={"folder": folder}
    )
    server = settings.server.model_copy(update={"host": "127.0.0.1", "port": port})
    return settings.model_copy(update={"state": state, "server": server})


def _service_keys(folder: Path) -> Secrets:
    """Also puts .env in the environment, where the settings' passwords may be."""
    read_dotenv(folder)
    return secrets_in({name: value for name, value in os.environ.items() if not name.startswith("SLACK_")})


def _keep_slack_off_proxies() -> None:
    """Slack's SDK sends even loopback through these. It ignores ALL_PROXY, which the other clients then use."""
    for name in ("https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY"):
        if proxy := os.environ.pop(name, None):
            os.environ.setdefault("ALL_PROXY", proxy)


def _stand_in(command: str, port: int | None) -> StandIn:
    try:
        return StandIn(command, USUAL_PORT if port is None else port, deadline=_DEADLINE)
    except OSError as error:
        if port is None and error.errno == errno.EADDRINUSE:
            return _stand_in(command, 0)
        raise StartupError(f"The page cannot have its port: {error.strerror}. Choose another with --port.") from None


def _welcome(slack: StandIn, settings: Settings, config: Path | None, port: int, has_model: bool) -> None:
    if config:
        data = f"Approved changes are real: this uses the databases and tools of {config.name}."
        data += f" Requests, undo and the audit log are kept in {config.stem}.playground."
        slack.suggestions = _suggestions(settings)
    else:
        data = "The shop and the stored weather are sample data. Ask as Requester, then switch to Approver to decide."
        slack.suggestions = samples.SENTENCES if has_model else samples.COMMANDS
    slack.notice = data if has_model else f"{data} {_NO_MODEL}"
    lines = [data] if has_model else [data, _NO_MODEL]
    if settings.api.users:
        ask = f"{settings.slack.command} token new laptop"
        slack.suggestions = [*slack.suggestions, ask]
        lines += ["", f"For an agent or `foureyes submit`, get a token with `{ask}`. MCP is at /mcp of:"]
        lines.append(f"  FOUREYES_URL=http://127.0.0.1:{port}")
    lines += ["", "To export the audit log while it runs:", f"  {_export_command(settings, config)}"]
    click.echo("\n".join([*lines, "", f"The playground is at {slack.page_url} (Ctrl-C stops it)"]))


def _suggestions(settings: Settings) -> list[str]:
    """Nothing that could change data with one click."""
    sizes = [] if "table_sizes" in settings.tools.disabled else list(settings.databases)[:3]
    forms = [name for name, runbook in settings.runbooks.items() if runbook.parameters][:3]
    words = ["help", *(f"call table_sizes database={name}" for name in sizes), *(f"call {name}" for name in forms)]
    return [f"{settings.slack.command} {each}" for each in [*words, "pending"]]


def _export_command(settings: Settings, config: Path | None) -> str:
    store = Path(str(settings.state.url.database))
    file = config.resolve() if config else store.with_name("foureyes.toml")
    return shlex.join([f"FOUREYES_STATE__URL=sqlite:///{store}", "foureyes", "audit", "export", "--config", str(file)])
