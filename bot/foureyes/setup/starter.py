"""`foureyes init`: the first settings file and `.env`."""

import os
import shlex
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from string import Template

from foureyes.common.errors import StartupError
from foureyes.common.values import PLACEHOLDER
from foureyes.settings.loading import databases_in, slack_command
from foureyes.setup.checks import masking
from foureyes.setup.manifest import creation_link, manifest
from foureyes_tools.sql.target import Limits, Target

_USERS = {
    "team": '# Who may read it and ask for changes: member ids and user group ids, or "everyone".',
    "solo": "# Your member id again.",
}
_STEPS = """
To try it with no Slack app, add your database's URL to {env} and run `foureyes demo --config {config}`.
Once the URL is there, `foureyes init{option}` and `foureyes doctor{option}` suggest columns to mask.

Next:
1. Create the Slack app from foureyes's manifest, and install it in your workspace:

{link}

2. Copy its bot token (OAuth & Permissions) to SLACK_BOT_TOKEN in {env}.
3. Under Basic Information, make an app-level token with the scope connections:write, for SLACK_APP_TOKEN.
4. Add your database's URL to {env}, and DEEPSEEK_API_KEY if you have one.
5. Replace each {placeholder} in {config}, and type /invite @foureyes in the approvals channel.
6. Run `foureyes doctor{option}` until nothing fails, then `foureyes run{option}`.
7. In Slack, type {command} help."""


def initialise(config: Path, *, solo: bool) -> Iterator[str]:
    """Writes whichever of the two files is missing, and yields what to tell the user."""
    env = config.parent / ".env"
    if config.is_dir() or config == env:
        raise StartupError(f"--config names the settings file, such as {config.parent / 'foureyes.toml'}.")
    yield _create(config, _settings("solo" if solo else "team"), 0o666)
    yield _create(env, _template("env"), 0o600)
    command = slack_command(config)
    yield from _masking_advice(config)
    option = "" if config == Path("foureyes.toml") else f" --config {shlex.quote(str(config))}"
    link = creation_link(manifest(command))
    yield _STEPS.format(link=link, env=env, config=config, option=option, command=command, placeholder=PLACEHOLDER)


def _masking_advice(config: Path) -> Iterator[str]:
    """For each database whose URL is known already."""
    for name, database in databases_in(config).items():
        target = Target(
            name, database.url, masked=database.masked, limits=Limits(read_timeout=5), unmasked=database.unmasked
        )
        yield from (f"In {name}: {finding.text}" for finding in masking.advice(target))


def _settings(kind: str) -> str:
    users = f'{_USERS[kind]}\nusers = ["{PLACEHOLDER}"]'
    return Template(_template("settings.toml")).substitute(approvals=_template(f"{kind}.toml"), users=users)


def _template(name: str) -> str:
    return (files("foureyes.setup") / "templates" / name).read_text(encoding="utf-8")


def _create(path: Path, text: str, mode: int) -> str:
    if os.path.lexists(path):
        return f"Kept {path}, which was already there."
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(path, "x", encoding="utf-8", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(text)
    except OSError as error:
        raise StartupError(f"{path} cannot be written: {error.strerror}. Name another place with --config.") from None
    return f"Wrote {path}."
