"""`foureyes doctor`: every check, run apart from the others so that one failure hides no other."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path
from textwrap import indent

from foureyes.common.errors import SettingsError, StartupError
from foureyes.common.logs import fault
from foureyes.common.values import counted
from foureyes.settings import Secrets, Settings
from foureyes.settings.environment import read_dotenv, secrets_in
from foureyes.settings.loading import parse, read_file
from foureyes.setup.checks import cards, checkpoints, databases, outside, services, store, workspace
from foureyes.setup.checks.people import Census
from foureyes.setup.findings import Finding, failure, note, ok
from foureyes.slack.api import SlackUnavailable

Section = tuple[str, Iterable[Finding]]
_MARGIN = " " * 8


def examine(config: Path, say: Callable[[str], None], *, validate_cards: bool = False) -> bool:
    """Whether nothing failed."""
    counts: Counter[str] = Counter()
    for title, findings in _sections(config, validate_cards):
        say(title)
        for finding in _contained(findings):
            counts[finding.level] += 1
            lines = f"{finding.text}\nFix: {finding.fix}" if finding.fix else finding.text
            say(f"  {finding.level:6}{indent(lines, _MARGIN).lstrip()}")
    verdict = "Mend what failed, and run this again." if counts["FAIL"] else "Ready for `foureyes run`."
    say(f"\n{counted(counts['FAIL'], 'failure')}, {counted(counts['warn'], 'warning')}. {verdict}")
    return not counts["FAIL"]


def _sections(config: Path, validate_cards: bool) -> Iterator[Section]:
    settings, secrets, findings = _read(config)
    yield "Settings", findings
    if secrets:
        slack = workspace.SlackApp(secrets)
        yield "Slack", slack.tokens()
        if settings:
            yield "Channels", slack.channels(settings) if slack.directory else _waiting_for("SLACK_BOT_TOKEN")
            yield (
                "People",
                Census(slack.directory).check(settings) if slack.directory else _waiting_for("SLACK_BOT_TOKEN"),
            )
        if validate_cards:
            yield "Cards", cards.check(slack.api)
    if not settings:
        yield "Everything else", _waiting_for("the settings")
        return
    folder = config.parent
    yield "Model", services.model(settings, secrets) if secrets else _waiting_for("the environment")
    yield "Weather", services.weather(settings, secrets, folder) if secrets else _waiting_for("the environment")
    yield "Store", chain(store.check(settings), checkpoints.check(settings))
    targets = services.bare_toolbox(settings, folder).targets
    for name, target in targets.items():
        yield f"Database {name}", databases.accounts(target)
    yield "Tools", services.tools(settings, folder)
    if secrets and secrets.tavily_api_key and "search_web" not in settings.tools.disabled:
        yield "Web search", outside.search(settings, secrets)
    if settings.approvals.rules:
        yield "Rules", databases.rules(settings, folder)


def _read(config: Path) -> tuple[Settings | None, Secrets | None, list[Finding]]:
    settings, secrets, findings = None, None, []
    try:
        read_dotenv(config.parent)
        secrets = secrets_in(os.environ)
    except SettingsError as error:
        findings.append(failure(str(error)))
    try:
        settings = parse(read_file(config), config, os.environ)
        findings.append(ok(f"{config} is valid."))
    except SettingsError as error:
        findings.append(failure(str(error)))
    if not secrets:
        findings.append(note("Slack is not checked until that is mended."))
    return settings, secrets, findings


def _waiting_for(cause: str) -> list[Finding]:
    return [note(f"Not checked, because of the failure in {cause}.")]


def _contained(findings: Iterable[Finding]) -> Iterator[Finding]:
    try:
        yield from findings
    except StartupError as error:
        yield failure(str(error))
    except SlackUnavailable as error:
        yield failure(f"Slack did not answer ({error}).", "Check the network and SLACK_API_URL, and try again.")
    except Exception as error:
        found = fault(error)
        yield failure(f"This check broke, with {found['error']} at {found['at'][-1]}.", "Report this as a fault.")
