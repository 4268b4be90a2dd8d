import os
import re
import tomllib
from dataclasses import fields
from datetime import timedelta
from typing import get_args

import pytest
from pydantic import BaseModel, TypeAdapter

from foureyes import settings
from foureyes.settings import Secrets, Settings
from tests.bot.setup.support import ROOT, foureyes, own_environment

GOOD = """\
[approvals]
channel = "C0123"
approvers = ["U0123", "S0456"]

[databases.Shop-EU]
url = "mysql://writer:hunter2@db/shop"
users = ["everyone"]
"""


@pytest.fixture
def config(tmp_path):
    with own_environment(tmp_path):
        (tmp_path / "foureyes.toml").write_text(GOOD)
        yield tmp_path / "foureyes.toml"


def refusal():
    result = foureyes("run")
    assert result.exit_code == 1
    assert "hunter2" not in result.output
    return result.output


def load_with(config, env):
    (config.parent / ".env").write_bytes(env.encode())
    return settings.load(config)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("approvers", "aprovers", "approvals.aprovers is not a setting. Did you mean approvers?"),
        ("[approvals]", "[aproval]", "aproval is not a setting. Did you mean approvals?"),
        (
            'channel = "C0123"',
            "",
            "approvals.channel is missing. Add it to the file, or set FOUREYES_APPROVALS__CHANNEL",
        ),
        ('users = ["everyone"]', "", "or set FOUREYES_DATABASES__SHOP_EU__USERS"),
        ("C0123", "#approvals", "approvals.channel: '#approvals' is not a Slack channel id"),
        ('"U0123", "S0456"', "", "approvals.approvers: the list is empty"),
        ('"S0456"', '"@dbas"', "approvals.approvers[2]: '@dbas' is not a Slack member id"),
        ("Shop-EU", '"my shop"', "databases.my shop: 'my shop' is not a name"),
        ("url =", "ur =", "databases.Shop-EU.ur is not a setting. Did you mean url?"),
        ("mysql://", "oracle://", "databases.Shop-EU.url: the URL must start with mysql://"),
        ("mysql://", "", "databases.Shop-EU.url: the URL cannot be read"),
        ("@db", "", "the URL cannot be read"),
        ("hunter2@", "a@hunter2@", "write it as %40"),
        ("hunter2@", "a@hunter2/b@", "write it as %40"),
        ("/shop", "", "must end with the name of a database"),
        ("C0123", "mysql://writer:hunter2@db/shop", "approvals.channel: 'mysql://***@db/shop' is not"),
        ("C0123", "xoxb-hunter2", "approvals.channel: '***' is not"),
        ('db/shop"', "db/shop", "line 6"),
        ('"C0123"', "C0123", 'name = "text"'),
        ('"C0123"', "“C0123”", "curly quotes"),
        ("[approvals]", "```toml\n[approvals]", "backticks"),
        ("channel =", "channel\xa0=", "non-breaking"),
        ("mysql://writer:hunter2@db/shop", "sqlite:///C:\\Users\\shop.db", "single quotes"),
    ],
)
def test_a_mistake_stops_the_start_with_its_name_and_fix(config, old, new, message):
    config.write_text(GOOD.replace(old, new))

    assert message in refusal()


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("[model]\ntimeout = 90", 'model.timeout: write a positive number and a unit, such as "30s"'),
        ("[server]\nport = 70000", "server.port: Input should be less than or equal to 65535"),
        ('[slack]\ncommand = "ops"', 'such as "/ops"'),
        ('[slack]\nbot_token = "hunter2"', "slack.bot_token is not a setting. Tokens and keys go in .env"),
        ("[model]\nextra_fields = { stream = true, tools = [] }", "foureyes sets stream and tools itself"),
        ("[model]\nmax_token = 1", "Did you mean max_tokens?"),
        ('[state]\nurl = "mysql://a:hunter2@db/state"', "SQLite or PostgreSQL"),
        ('[weather]\ndatabase = "shop-eu"', "Did you mean Shop-EU?"),
        ('[approvals.rules]\nkind = "delete"', "[[approvals.rules]], with two brackets"),
        ("[[approvals.rules]]\nmin_row = 1", "approvals.rules[1].min_row is not a setting. Did you mean min_rows?"),
        ('masked = ["email"]', 'write "table.column"'),
    ],
)
def test_a_wrong_addition_stops_the_start_with_its_name_and_fix(config, more, message):
    config.write_text(GOOD + more)

    assert message in refusal()


def test_a_hint_is_about_the_line_at_fault(config):
    config.write_text("# “Quoted” in C:\\notes\n" + GOOD.replace('"C0123"', "C0123"))

    assert "curly" not in refusal() and "Windows" not in refusal()


def test_no_settings_file_points_to_init(config):
    config.unlink()

    assert "foureyes init" in refusal()


def test_files_saved_on_windows_read_the_same(config):
    clean = settings.load(config)[0]
    config.write_text(GOOD, encoding="utf-8-sig", newline="\r\n")

    chosen, secrets = load_with(
        config, '\ufeffSLACK_BOT_TOKEN = "xoxb-1" \r\n\r\nexport DEEPSEEK_API_KEY=sk-1 # ours\r\n'
    )

    assert chosen == clean
    assert secrets == Secrets(slack_bot_token="xoxb-1", deepseek_api_key="sk-1")


@pytest.mark.parametrize("name", ["foureyes.toml", ".env"])
@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_another_encoding_is_named_as_the_cause(config, name, encoding):
    (config.parent / name).write_text("# café\n", encoding=encoding)

    assert f"{name} is not UTF-8 text" in refusal()


@pytest.mark.parametrize(
    "line", ["A: hunter2", "A:hunter2", "hunter2", 'A="hunter2', "set A=hunter2", "$env:A='hunter2'", "A＝hunter2"]
)
def test_an_unreadable_env_line_is_given_by_number_only(config, line):
    (config.parent / ".env").write_text(f"B=1\n\n\n{line}\n")

    assert ".env cannot be read at line 4." in refusal()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("SLACK_BOT_TOKEN=xoxb-...", "SLACK_BOT_TOKEN is still a placeholder"),
        ("SLACK_BOT_TOKEN=“hunter2”", "SLACK_BOT_TOKEN holds a space, a quote"),
        ("DEEPSEEK_API_BASE=a:hunter2@proxy", "DEEPSEEK_API_BASE must start with https://"),
        ("FOUREYES_STATE_URL=postgresql://a:hunter2@db/state", "two underscores, as in FOUREYES_STATE__URL"),
        ("FOUREYES_SERVER__PROT=1", "server.prot (from FOUREYES_SERVER__PROT) is not a setting. Did you mean port?"),
        ("FOUREYES_SERVER__PORT=hunter2", "server.port (from FOUREYES_SERVER__PORT)"),
        ("FOUREYES_APPROVALS__APPROVERS=[U1", "FOUREYES_APPROVALS__APPROVERS is not valid JSON"),
    ],
)
def test_a_wrong_variable_is_named(config, line, message):
    (config.parent / ".env").write_text(line)

    assert message in refusal()


def test_the_environment_beats_env_which_beats_the_file(config):
    os.environ |= {"FOUREYES_SERVER__PORT": "1", "FOUREYES_PORT": "tcp://10.0.0.1:80"}
    os.environ["FOUREYES_SERVER_PORT"] = "tcp://10.0.0.1:80"
    lines = """
        FOUREYES_SERVER__PORT=2
        FOUREYES_DATABASES__SHOP_EU__URL=postgresql://writer:p%40${HOME}#1@other/shop
        FOUREYES_APPROVALS__APPROVERS=U1, U2
        FOUREYES_APPROVALS__RULES=[{"kind": "delete", "required": 2}]
        FOUREYES_APPROVALS__SELF_APPROVAL=true
        FOUREYES_APPROVALS__CHANNEL=
        FOUREYES_MODEL__TIMEOUT=2m
        FOUREYES_LOG__LEVEL=DEBUG
    """

    chosen, _ = load_with(config, lines)

    policy = chosen.approvals
    assert (chosen.server.port, chosen.model.timeout, chosen.log.level) == (1, timedelta(minutes=2), "debug")
    assert chosen.databases["Shop-EU"].url.password == "p@${HOME}#1"
    assert (policy.channel, policy.approvers, policy.self_approval) == ("C0123", ("U1", "U2"), True)
    assert policy.rules[0].required == 2


def test_paths_and_env_are_found_beside_the_settings(config):
    folder = config.parent / "elsewhere"
    folder.mkdir()
    (folder / ".env").write_text("SLACK_BOT_TOKEN=beside\nDEEPSEEK_API_KEY=\n")
    (config.parent / ".env").write_text("SLACK_BOT_TOKEN=here\nDEEPSEEK_API_KEY=here\n")

    chosen, secrets = settings.load(config.rename(folder / "bot.toml"))

    assert chosen.state.url.database == str(folder.resolve() / "foureyes.db")
    assert (secrets.slack_bot_token, secrets.deepseek_api_key) == ("beside", "here")
    assert "hunter2" not in repr(chosen) and "beside" not in repr(secrets)


def section_in(annotation):
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(section_in, get_args(annotation))), None)


def every_setting(section=Settings, prefix=""):
    for name, field in section.model_fields.items():
        if inner := section_in(field.annotation):
            each = ".<name>" if str(field.annotation).startswith("dict") else ""
            yield from every_setting(inner, f"{prefix}{name}{each}.")
        else:
            yield f"{prefix}{name}", field


@pytest.fixture(scope="module")
def documented():
    """The first two cells of each table row that starts with a name."""
    return dict(re.findall(r"(?m)^\| `([\w.<>]+)` \| (.*?) \|", (ROOT / "docs/settings.md").read_text()))


def test_the_reference_lists_every_setting_and_variable_and_no_other(documented):
    assert set(documented) == set(dict(every_setting())) | {field.name.upper() for field in fields(Secrets)}


def test_the_reference_gives_the_real_defaults(documented):
    for name, field in every_setting():
        cell = documented[name]
        assert (cell == "required") == field.is_required(), name
        if cell.startswith("`"):
            read = TypeAdapter(field.rebuild_annotation()).validate_python
            assert read(tomllib.loads(f"value = {cell.strip('`')}")["value"]) == read(field.default), name
        elif not field.is_required():
            assert field.get_default(call_default_factory=True) in (None, (), {}), name


def test_the_references_example_loads(config):
    page = (ROOT / "docs/settings.md").read_text()
    config.write_text(re.search(r"(?s)```toml\n(.*?)```", page)[1])

    chosen, _ = load_with(config, re.search(r"(?s)```sh\n(.*?)```", page)[1])

    assert chosen.databases["shop"].read_url.username == "reader"
