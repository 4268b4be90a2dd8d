import os
from contextlib import chdir, contextmanager
from pathlib import Path
from unittest.mock import patch

from click.testing import CliRunner

from foureyes.cli import main
from foureyes.playground.standin import StandIn
from foureyes.setup.manifest import SCOPES
from tests.support.model import FakeModel
from tests.support.servers import run_sql
from tests.support.weather import FakeWeather

ROOT = Path(__file__).parents[3]
SETTINGS = """
[approvals]
channel = "C0APPROVALS"
approvers = ["U0APPROVER", "U0SECOND"]
[databases.shop]
users = ["everyone"]
"""


@contextmanager
def own_environment(folder):
    with chdir(folder), patch.dict(os.environ):
        yield


def foureyes(*arguments):
    """Commands put .env into the environment, which a real process would take with it."""
    with patch.dict(os.environ):
        return CliRunner().invoke(main, [str(each) for each in arguments], catch_exceptions=False)


class Install:
    def __init__(self, folder, shop_url, stack):
        self.folder = folder
        self.slack, self.model, self.weather = map(stack.enter_context, (StandIn(), FakeModel(), FakeWeather()))
        self.slack.scopes = SCOPES
        self.slack.add_channel("C0APPROVALS", "approvals")
        self.slack.add_person("U0APPROVER", "Approver")
        self.slack.add_person("U0SECOND", "Second approver")
        run_sql(shop_url, "CREATE TABLE customers (id INTEGER PRIMARY KEY, email TEXT)")
        self.variables = {
            "SLACK_API_URL": self.slack.api_url,
            "SLACK_BOT_TOKEN": self.slack.bot_token,
            "SLACK_APP_TOKEN": self.slack.app_token,
            "DEEPSEEK_API_BASE": self.model.base_url,
            "OPENWEATHER_API_KEY": self.weather.api_key,
            "FOUREYES_WEATHER__BASE_URL": self.weather.base_url,
            "FOUREYES_DATABASES__SHOP__URL": shop_url,
        }

    def doctor(self, *options, settings=SETTINGS, more="", **variables):
        """A keyword in capitals is a line of .env."""
        variables = self.variables | variables
        (self.folder / "foureyes.toml").write_text(settings + more)
        (self.folder / ".env").write_text("".join(f"{name}={value}\n" for name, value in variables.items()))
        result = foureyes("doctor", *options)
        secrets = [value for name, value in variables.items() if value and name.endswith(("TOKEN", "KEY", "SECRET"))]
        assert not [secret for secret in [*secrets, "hunter2"] if secret in result.output]
        assert result.exit_code == (1 if "  FAIL  " in result.output else 0)
        assert "This check broke" not in result.output
        return Report(result.output)


class Report:
    def __init__(self, text):
        self.text = text
        self.findings = []
        for line in text.splitlines():
            if line.startswith(" " * 8):
                self.findings[-1] += f"\n{line.strip()}"
            elif line.startswith("  "):
                self.findings.append(line.strip())

    def at(self, level):
        return [each[6:] for each in self.findings if each.startswith(level)]

    @property
    def failures(self):
        return self.at("FAIL")

    @property
    def failure(self):
        assert len(self.failures) == 1, self.text
        return self.failures[0]
