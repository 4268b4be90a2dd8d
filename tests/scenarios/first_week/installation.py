"""The first job: from an empty folder to a clean `doctor`, by way of the usual mistakes."""

import codecs
import re

from sqlalchemy import make_url

from foureyes.playground.standin import StandIn
from tests.bot.playground.process import foureyes
from tests.support.servers import run_sql

READER = ("SELECT, SHOW VIEW ON {db}.*", "PROCESS ON *.*", "SELECT ON performance_schema.*")
# What previews and receipts need is left for `doctor` to find.
WRITER = ("SELECT, INSERT, UPDATE, DELETE, INDEX ON {db}.*", "PROCESS, CONNECTION_ADMIN ON *.*")
ADDED_SETTINGS = """
[weather]
base_url = "{weather}"

[[approvals.rules]]
name = "erasing a customer"
table = "customer"
kind = "delete"
required = 2

[runbooks.reactivate_customer]
database = "main"
description = "Let a customer rent again."
sql = "UPDATE customer SET active = 1 WHERE customer_id = :customer_id"
parameters = {{ customer_id = {{ type = "integer", description = "The number on their membership card." }} }}
users = ["U0SUPPORT"]
"""


def create_account(sakila, role, *grants):
    """Returns its URL. Accounts belong to the server, so the name carries the database's."""
    url = make_url(sakila)
    account = url.set(username=f"{role}_{url.database}", password=f"{role}-secret")
    granted = [f"GRANT {grant.format(db=url.database)} TO {account.username}" for grant in grants]
    run_sql(sakila, f"CREATE USER {account.username} IDENTIFIED BY '{account.password}'", *granted)
    return account.render_as_string(hide_password=False)


def save_on_windows(path, text):
    path.write_bytes(codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode())


def install(folder, sakila, model, weather):
    reader, writer = create_account(sakila, "reader", *READER), create_account(sakila, "writer", *WRITER)
    assert foureyes(folder, "init").returncode == 0
    config, dotenv = folder / "foureyes.toml", folder / ".env"
    settings = _filled_in(config.read_text(encoding="utf-8")) + ADDED_SETTINGS.format(weather=weather.base_url)

    with _workspace() as slack:
        secrets = dotenv.read_text(encoding="utf-8")
        for name, value in {
            "SLACK_BOT_TOKEN": f"{slack.bot_token}\nSLACK_API_URL={slack.api_url}",
            "SLACK_APP_TOKEN": slack.app_token,
            "DEEPSEEK_API_KEY": f"{model.api_key}\nDEEPSEEK_API_BASE={model.base_url}",
            "OPENWEATHER_API_KEY": weather.api_key,
            "FOUREYES_DATABASES__MAIN__URL": writer,
            "FOUREYES_DATABASES__MAIN__READ_URL": reader,
        }.items():
            secrets = secrets.replace(f"\n{name}=\n", f"\n{name}={value}\n")

        save_on_windows(config, settings.replace("masked =", "maskd ="))
        save_on_windows(dotenv, secrets.replace("writer-secret", "mistyped-secret"))
        assert "databases.main.maskd is not a setting. Did you mean masked?" in _doctor(folder, 1)

        save_on_windows(config, settings)
        model.script("ok", "ok", "ok")
        assert "password" in _doctor(folder, 1).partition("Database main")[2]

        save_on_windows(dotenv, secrets)
        fixes = re.findall(r"(?:GRANT|CREATE TABLE) [^;]+;", _doctor(folder, 1))
        assert any("CREATE TEMPORARY TABLES" in fix for fix in fixes)

        run_sql(sakila, *fixes)
        assert "0 failures" in _doctor(folder, 0)


def _filled_in(settings):
    return (
        settings.replace('channel = "FILL_IN"', 'channel = "C0APPROVALS"')
        .replace('approvers = ["FILL_IN"]', 'approvers = ["U0DBA", "U0LEAD"]')
        .replace('users = ["FILL_IN"]', 'users = ["U0DEVELOPER", "U0DBA", "U0LEAD"]')
        .replace('# masked = ["customers.email"]', 'masked = ["customer.email"]')
    )


def _workspace():
    """Stands for the team's real Slack, which `doctor` checks and the demo ignores."""
    slack = StandIn()
    slack.add_channel("C0APPROVALS", "approvals")
    for role in ("DBA", "Lead", "Developer", "Support"):
        slack.add_person(f"U0{role.upper()}", role)
    return slack


def _doctor(folder, exit_code):
    done = foureyes(folder, "doctor")
    assert (done.returncode, done.stderr) == (exit_code, ""), done.stdout
    assert "-secret" not in done.stdout
    return done.stdout
