"""The `foureyes` command. Each subcommand imports what it needs, so that `--help` and errors come at once."""

import gc
import json
import os
import signal
import sys
import threading
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import IO, Any, NoReturn

import click

from foureyes.common.errors import StartupError

_FILE = click.Path(path_type=Path)
config_option: Callable[..., Any] = click.option(
    "--config", type=_FILE, default="foureyes.toml", show_default=True, help="The settings file."
)


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except StartupError as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=_Commands)
@click.version_option(package_name="foureyes")
def main() -> None:
    """A Slack bot for database work, with exact previews, approval and undo."""


@main.command()
@config_option
def run(config: Path) -> None:
    """Migrate the store and run the bot until it is told to stop."""
    from foureyes import settings
    from foureyes.common import logs

    chosen, secrets = settings.load(config)
    from foureyes.app import Bot

    hidden = [*vars(secrets).values(), *chosen.passwords()]
    stopping = stop_signal()
    logs.configure(chosen.log.level, chosen.log.format == "json", hidden)
    with Bot(chosen, secrets, config.parent):
        # What is loaded by now lives as long as the process, and a full collection would stop every thread to walk it.
        gc.freeze()
        # One request makes thousands of short-lived objects, which the default of 700 would walk several times.
        gc.set_threshold(10_000)
        stopping.wait()
    leave(0)


@main.command()
@click.option("--config", type=_FILE, help="Use the databases, policy and tools of this settings file.")
@click.option("--tour", is_flag=True, help="Play a short tour in the terminal, check it, and exit.")
@click.option("--port", type=click.IntRange(0, 65535), help="The page's port.")
def demo(config: Path | None, tour: bool, port: int | None) -> None:
    """Try the bot in a local playground, with no Slack account."""
    from foureyes.playground import demo

    leave(demo.run(config, tour, port, stop_signal()))


@main.command()
@config_option
@click.option("--solo", is_flag=True, help="For one person, who approves their own requests.")
def init(config: Path, solo: bool) -> None:
    """Write a settings file and .env to fill in. Nothing is overwritten."""
    from foureyes.setup.starter import initialise

    for line in initialise(config, solo=solo):
        click.echo(line)


@main.command()
@config_option
@click.option("--validate-cards", is_flag=True, help="Also ask Slack whether it accepts sample cards and modals.")
def doctor(config: Path, validate_cards: bool) -> None:
    """Check the settings against Slack, the model, the weather service and the databases. Nothing is changed."""
    from foureyes.setup.doctor import examine

    sys.exit(0 if examine(config, click.echo, validate_cards=validate_cards) else 1)


@main.command()
@click.option("--config", type=_FILE, help="The settings file that names the slash command.  [default: foureyes.toml]")
@click.option("--url", help="The bot's public HTTPS address, for HTTP in place of Socket Mode.")
def manifest(config: Path | None, url: str | None) -> None:
    """Print the Slack app's manifest as JSON."""
    from foureyes.settings.loading import slack_command
    from foureyes.setup.manifest import manifest

    if config and not config.exists():
        raise StartupError(f"There is no {config}. Check the path, or leave --config out.")
    click.echo(json.dumps(manifest(slack_command(config or Path("foureyes.toml")), url), indent=2))


@main.command()
@click.argument("file", type=click.File("rb"), default="-")
@click.option("--database", required=True, help="A database's name in the bot's settings.")
@click.option("--reason", required=True, help="Why, for the approvers.")
@click.option("--wait", is_flag=True, help="Wait for the outcome, and exit with 0 only if it was applied.")
@click.option("--timeout", type=click.FloatRange(0), help="With --wait: stop waiting after this many seconds.")
@click.option("--key", help="An idempotency key, so that a job that is run again makes no second request.")
@click.option(
    "--keep",
    type=click.Choice(["undo", "nothing"], case_sensitive=False),
    default="undo",
    help="With nothing, no value of the rows is shown or stored, and there is no undo.",
)
def submit(
    file: IO[bytes], database: str, reason: str, wait: bool, timeout: float | None, key: str | None, keep: str
) -> None:
    """Ask a running bot for the change in FILE, or on standard input. It needs FOUREYES_URL and FOUREYES_TOKEN.

    Exit codes: 0 applied (without --wait, also asked), 1 not asked or out of reach, 2 wrong usage, 3 rejected,
    4 expired, 5 failed, 6 cancelled, 7 partly applied, 8 outcome unknown, 9 still open, 10 since undone.
    """
    from foureyes.api.submit import Client, script_in

    address, token = (os.environ.get(name, "") for name in ("FOUREYES_URL", "FOUREYES_TOKEN"))
    client = Client(address, token, click.echo, lambda problem: click.echo(problem, err=True))
    arguments = {"database": database, "sql": script_in(file), "reason": reason}
    # An older bot knows no `keep`.
    sys.exit(client.submit(arguments if keep == "undo" else {**arguments, "keep": keep}, key, wait, timeout))


@main.command()
def graph() -> None:
    """Print the agent's graph as Mermaid."""
    from foureyes_graphs.graph import mermaid

    click.echo(mermaid(), nl=False)


@main.group()
def audit() -> None:
    """Check or export the audit log."""


@audit.command()
@config_option
@click.option("--hash", "hashes", multiple=True, help="A hash from a card. It shows whether the log's end was cut off.")
def verify(config: Path, hashes: tuple[str, ...]) -> None:
    """Name the first altered or missing entry."""
    from foureyes.cli import auditing

    verdict = auditing.verify(config, hashes)
    if verdict.problem:
        raise click.ClickException(verdict.problem)
    click.echo(f"The log is intact: {verdict.entries:,} entries, ending in {verdict.last_hash or 'nothing'}.")


def _moment(_: click.Context, option: click.Parameter, text: str | None) -> datetime | None:
    from foureyes.cli import auditing

    try:
        return auditing.moment(text, end=option.name == "until") if text else None
    except ValueError:
        raise click.BadParameter('write a date (2026-12-01), a time (2026-12-01T09:30) or an age ("7d")') from None


@audit.command()
@config_option
@click.option("--format", "form", type=click.Choice(["csv", "jsonl"]), default="csv", show_default=True)
@click.option("--since", callback=_moment, help="A date, a time (UTC unless it has an offset) or an age such as 7d.")
@click.option("--until", callback=_moment, help="The same. A date includes that whole day.")
@click.option("--person", "--user", help="A Slack member id: what they did, and what was done to their requests.")
@click.option("--database", help="A database's name in the settings.")
def export(config: Path, form: str, **wanted: Any) -> None:
    """Write the log to standard output."""
    from foureyes.cli import auditing

    with click.open_file("-", "w", encoding="utf-8") as output:
        auditing.export(config, form, auditing.Filter(**wanted), output)


def stop_signal() -> threading.Event:
    stopping = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stopping.set())
    return stopping


def leave(code: int) -> NoReturn:
    """A normal exit would wait for a job that outlasted the drain. Such a job is recovered as after a crash."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)
