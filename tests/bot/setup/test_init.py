import json
import re
import stat
from urllib.parse import parse_qs, urlsplit

import pytest

from foureyes import settings
from tests.bot.setup.support import foureyes
from tests.support.servers import run_sql


def fill_in(path, *values):
    text = path.read_text()
    for value in values:
        text = text.replace('"FILL_IN"', value, 1)
    path.write_text(text)


@pytest.mark.parametrize("solo", [False, True])
def test_filled_in_files_pass_the_doctor(install, folder, solo):
    assert foureyes("init", *["--solo"] * solo).exit_code == 0
    approvers = '"U0APPROVER"' if solo else '"U0APPROVER", "U0SECOND"'
    fill_in(folder / "foureyes.toml", '"C0APPROVALS"', approvers, '"U0APPROVER"')
    lines = "".join(f"{name.replace('SHOP', 'MAIN')}={value}\n" for name, value in install.variables.items())
    (folder / ".env").write_text(lines + (folder / ".env").read_text())

    result = foureyes("doctor")

    assert "0 failures, 0 warnings" in result.output
    assert settings.load(folder / "foureyes.toml")[0].approvals.self_approval is solo


def test_the_commented_examples_are_valid_settings(folder):
    foureyes("init")
    config = folder / "foureyes.toml"
    fill_in(config, '"C1"', '"U1"', '"U1"')
    config.write_text(re.sub(r"(?m)^# (?=\[|\w+ = )", "", config.read_text()))
    (folder / ".env").write_text("FOUREYES_DATABASES__MAIN__URL=sqlite:///shop.db")

    chosen, _ = settings.load(config)

    assert chosen.approvals.rules[0].required == 2
    assert chosen.databases["main"].masked == ("customers.email",)


@pytest.mark.parametrize("command", ["run", "doctor"])
def test_each_unfilled_placeholder_is_named_once(folder, command):
    foureyes("init")

    result = foureyes(command)

    assert result.exit_code == 1
    named = re.findall(r"- (\S+): FILL_IN is a placeholder", result.output)
    assert named == ["approvals.channel", "approvals.approvers[1]", "databases.main.users[1]"]
    assert "FOUREYES_DATABASES__MAIN__URL" in result.output
    assert "empty" not in result.output


def test_only_its_owner_can_read_the_env_file(folder):
    foureyes("init", "--config", "a folder/bot.toml")

    assert stat.S_IMODE((folder / "a folder/.env").stat().st_mode) == 0o600


def test_nothing_is_overwritten_and_what_is_missing_is_written(folder):
    (folder / "foureyes.toml").write_text('[slack]\ncommand = "/db"\n')

    output = foureyes("init").output

    assert "Kept foureyes.toml" in output and "Wrote .env" in output and "type /db help" in output
    (folder / ".env").write_text("MINE=1\n")
    assert "Kept .env" in foureyes("init", "--solo").output
    assert (folder / "foureyes.toml").read_text() == '[slack]\ncommand = "/db"\n'
    assert (folder / ".env").read_text() == "MINE=1\n"


def test_the_link_holds_the_manifest_and_the_steps_name_the_file(folder):
    output = foureyes("init", "--config", "my bot.toml").output

    query = parse_qs(urlsplit(re.search(r"https://api\.slack\.com/apps\S+", output)[0]).query)
    assert json.loads(query["manifest_json"][0]) == json.loads(foureyes("manifest").output)
    assert "foureyes doctor --config 'my bot.toml'" in output


@pytest.mark.parametrize("place", [".", "file/foureyes.toml", ".env"])
def test_a_place_that_cannot_hold_the_settings_is_refused(folder, place):
    (folder / "file").touch()

    result = foureyes("init", "--config", place)

    assert result.exit_code == 1 and "--config" in result.output
    assert [each.name for each in folder.iterdir()] == ["file"]


def test_init_and_doctor_suggest_columns_to_mask_until_the_settings_list_them(install, folder):
    url = install.variables["FOUREYES_DATABASES__SHOP__URL"]
    run_sql(url, "CREATE TABLE staff (id INT, homePhone TEXT, iban TEXT, email_sent_at TEXT, pwd TEXT, token TEXT)")
    (folder / ".env").write_text(f"FOUREYES_DATABASES__MAIN__URL={url}")

    first = foureyes("init").output

    assert '["staff.pwd", "staff.token"]' in first
    assert '"staff.homePhone", "staff.iban"]' in first
    config = folder / "foureyes.toml"
    fill_in(config, '"C0APPROVALS"', '"U0APPROVER", "U0SECOND"', '"U0APPROVER"')
    config.write_text(config.read_text() + 'masked = ["staff.iban"]\nunmasked = ["staff.token"]\n')
    for command in ("init", "doctor"):
        assert set(re.findall(r'"staff\.(\w+)"', foureyes(command).output)) == {"pwd", "homePhone"}
