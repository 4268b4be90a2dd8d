import json
import re
from datetime import timedelta

import pytest
import yaml
from dotenv import dotenv_values
from sqlalchemy import make_url

from foureyes.common.values import duration
from foureyes.settings import Secrets, SettingsError
from foureyes.settings.loading import parse, read_file
from foureyes.toolbox import Toolbox
from foureyes_tools.sql import grants
from foureyes_tools.weather import create_table
from tests.bot.setup.support import ROOT, foureyes
from tests.support.servers import run_sql

DEPLOY = ROOT / "deploy"
VARIABLE = re.compile(r"\$\{(\w+)[^}]*\}")


@pytest.fixture
def compose():
    """Each variable's value is its name in lower case."""
    written = (DEPLOY / "compose.yaml").read_text().replace("${CHECKPOINTS_URL:-}", "redis://cache")
    return yaml.safe_load(VARIABLE.sub(lambda found: found[1].lower(), written))


def example(environment):
    ids = {"FOUREYES_APPROVALS__CHANNEL": "C1", "FOUREYES_APPROVALS__APPROVERS": "U1,U2"}
    return parse(read_file(DEPLOY / "foureyes.toml"), DEPLOY / "foureyes.toml", environment | ids)


def test_the_stored_manifest_is_the_printed_one(folder):
    assert json.loads((DEPLOY / "slack-manifest.json").read_text()) == json.loads(foureyes("manifest").output)


def test_the_example_settings_load_once_their_ids_are_filled_in(compose):
    environment = compose["services"]["bot"]["environment"]
    with pytest.raises(SettingsError, match="placeholder"):
        parse(read_file(DEPLOY / "foureyes.toml"), DEPLOY / "foureyes.toml", environment)

    settings = example(environment)

    assert {url.host for url in settings.urls()} == set(compose["services"]["bot"]["depends_on"])
    assert settings.state.checkpoints.shown == "redis://cache"
    assert Toolbox(settings, Secrets(), DEPLOY).weather_target.name == "shop"


def test_the_env_example_has_every_variable_that_compose_reads():
    assert set(dotenv_values(DEPLOY / "env.example")) == set(VARIABLE.findall((DEPLOY / "compose.yaml").read_text()))


def test_a_stopping_bot_is_given_time_to_drain_and_is_probed_on_its_port(compose):
    server = example(compose["services"]["bot"]["environment"]).server
    pod = next(yaml.safe_load_all((DEPLOY / "kubernetes.yaml").read_text()))["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    pause = int(container["lifecycle"]["preStop"]["exec"]["command"][1])

    assert duration(compose["services"]["bot"]["stop_grace_period"]) > server.drain
    assert timedelta(seconds=pod["terminationGracePeriodSeconds"] - pause) > server.drain
    assert container["ports"] == [{"name": "http", "containerPort": server.port}]
    assert f"127.0.0.1:{server.port}/healthz" in (DEPLOY / "Dockerfile").read_text()


def test_the_accounts_that_compose_creates_satisfy_the_doctor_on_mysql(compose, server):
    mysql = server("mysql")
    # Other tests share the server, so the names must be this test's own.
    names = re.compile(r"\b(shop|reader|writer)\b")
    script = names.sub(r"compose_\1", compose["configs"]["accounts"]["content"])
    run_sql(mysql.admin_url, *filter(str.strip, script.split(";")))
    environment = compose["services"]["bot"]["environment"]
    for name in ("FOUREYES_DATABASES__SHOP__URL", "FOUREYES_DATABASES__SHOP__READ_URL"):
        url = make_url(names.sub(r"compose_\1", environment[name])).set(host="127.0.0.1", port=mysql.port)
        environment[name] = url.render_as_string(hide_password=False)
    shop = Toolbox(example(environment), Secrets(), DEPLOY).targets["shop"]

    assert grants.check(shop) == []
    create_table(shop)
    assert run_sql(shop.read_url, "SELECT count(*) FROM weather") == [(0,)]
