"""`foureyes submit`, the demo's API, and the examples in docs/api.md."""

import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path
from string import Template

import httpx
import pytest
import yaml
from click.testing import CliRunner
from playwright.sync_api import expect

from foureyes import cli
from foureyes.api import submit
from foureyes_tools import OutcomeUnknown
from tests.bot.playground.process import Demo, foureyes
from tests.scenarios.api.support import ADD_TEN, API, Program, card, cards
from tests.support.servers import free_port, run_sql
from tests.support.world import SHOP

PAGE = (Path(__file__).parents[3] / "docs/api.md").read_text()
ADDRESS = "https://foureyes.example.com"


def example(language, holding):
    return next(each for each in re.findall(rf"(?s)```{language}\n(.*?)```", PAGE) if holding in each)


def run(url, token, *options, script=ADD_TEN):
    arguments = ["submit", "--database", "shop", "--reason", "A refund", *options]
    return CliRunner().invoke(cli.main, arguments, script, {"FOUREYES_URL": url, "FOUREYES_TOKEN": token})


def test_the_documented_ci_job_waits_through_a_restart_and_passes_once_it_is_applied(small_world, tmp_path):
    settings = f"{example('toml', '[api]')}\n[server]\nport = {free_port()}"
    small_world.slack.add_group("S0ENGINEERS", "engineers", [small_world.requester])
    world = small_world.start(settings)
    (step,) = yaml.safe_load(example("yaml", "foureyes submit"))
    (folder := tmp_path / "checkout" / "fixes").mkdir(parents=True)
    (folder / "refund.sql").write_text(f"-- Für März\r\n{ADD_TEN};\r\n", encoding="utf-8-sig")
    given = {"FOUREYES_URL": world.url, "FOUREYES_TOKEN": Program(world).token}
    assert set(step["env"]) == set(given)
    environment = os.environ | given | {"GITHUB_RUN_ID": "7", "GITHUB_SHA": "1a2b3c"}
    command = ["sh", "-c", f'foureyes() {{ {shlex.quote(sys.executable)} -m foureyes "$@"; }}; {step["run"]}']

    with subprocess.Popen(command, cwd=folder.parent, env=environment, stdout=-1, stderr=-1, text=True) as job:
        assert "Request 1" in job.stdout.readline()
        world.idle()
        world.stop()
        assert "Trying again" in job.stderr.readline()
        world.start(settings).approve(card(world, 1))
        assert (job.wait(60), "applied" in job.stdout.read()) == (0, True)

    assert subprocess.run(command, cwd=folder.parent, env=environment, capture_output=True).returncode == 0
    assert (len(cards(world)), world.balances()) == (1, [110, 200, 300])


def test_the_documented_agent_settings_and_curl_call_reach_the_bot(small_world):
    world = small_world.start(API)
    token = Program(world).token
    *_, address, _, header = shlex.split(example("sh", "claude mcp add").replace("\\\n", ""))
    cursor = json.loads(example("json", "mcpServers").replace("env:", ""))["mcpServers"]["foureyes"]

    for url, headers in ((address, dict([header.split(": ")])), (cursor["url"], cursor["headers"])):
        headers = {name: Template(value).substitute(FOUREYES_TOKEN=token) for name, value in headers.items()}
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
        listed = httpx.post(url.replace(ADDRESS, world.url), headers=headers, json=message)
        assert "get_request" in {each["name"] for each in listed.json()["result"]["tools"]}

    curl = shlex.split(example("sh", "curl").replace("\\\n", ""))
    given = [Template(each).substitute(FOUREYES_URL=world.url, FOUREYES_TOKEN=token) for each in curl]
    headers = dict(value.split(": ") for flag, value in pairwise(given) if flag == "-H")
    assert httpx.post(given[1], headers=headers, content=given[-1]).status_code == 202


def test_each_ending_has_its_exit_code(small_world):
    world = small_world.start(f'{API}[[approvals.rules]]\ntable = "orders"\nexpires = "200ms"')
    program = Program(world)

    def ended(number, decide):
        with ThreadPoolExecutor() as pool:
            pool.submit(lambda: world.until(lambda: len(cards(world)) == number) and decide(card(world, number)))
            return run(world.url, program.token, "--wait", "--timeout", "60")

    rejected = ended(1, lambda shown: world.reject(shown, "Not today"))
    assert (rejected.exit_code, "Not today" in rejected.stdout) == (3, True)
    assert ended(2, lambda _: program.cancel(2)).exit_code == 6
    assert run(world.url, program.token, "--wait", script="DELETE FROM orders").exit_code == 4
    assert run(f"{world.url}/", f"{program.token}\n").exit_code == 0
    assert run(world.url, program.token, "--wait", "--timeout", "0.1").exit_code == 9
    world.idle()
    assert (
        ended(6, lambda shown: (world.sql("DROP TABLE orders", "DROP TABLE customers"), world.approve(shown))).exit_code
        == 5
    )
    assert {int(code) for code in re.findall(r"(?m)^\| (\d\d?) \|", PAGE)} == {1, 2, 9, 10, *submit.EXIT_CODES.values()}


def test_a_job_that_is_run_again_does_not_pass_unless_all_of_its_change_stands(small_world):
    world = small_world.start(API)
    token = Program(world).token

    def job(key, script=ADD_TEN):
        return run(world.url, token, "--key", key, "--wait", "--timeout", "0", script=script).exit_code

    assert job("undone") == 9
    done = world.approve(card(world, 1))
    assert job("undone") == 0
    undo = world.click(world.approver, done, "Undo").card
    assert job("undone") == 0
    world.approve(undo, by=world.second)
    assert (job("undone"), world.balances()) == (10, [100, 200, 300])


def test_an_outcome_that_nothing_can_confirm_does_not_pass(small_world, monkeypatch):
    world = small_world.start(API)
    token = Program(world).token
    assert run(world.url, token, "--key", "lost", script="VACUUM").exit_code == 0

    def cut_off(*_):
        raise OutcomeUnknown("The connection was lost.")

    monkeypatch.setattr(world.approvals.tools["change_database"], "run", cut_off)
    world.approve(card(world, 1))

    assert run(world.url, token, "--key", "lost", "--wait", "--timeout", "30", script="VACUUM").exit_code == 8


def test_a_rollout_needs_every_database_and_does_not_pass_when_it_stops_halfway(small_world, new_database):
    run_sql(copy := new_database("sqlite"), *SHOP)
    databases = f'[databases.copy]\nurl = "{copy}"\nusers = ["U0REQUESTER"]\n'
    world = small_world.start(f'{API}{databases}[rollouts.both]\nstages = [["shop"], ["copy"]]')
    token, options = Program(world).token, ("--database", "both", "--key", "wide")
    refused = run(world.url, Program(world, by=world.bystander).token, *options)
    assert (refused.exit_code, "database copy" in refused.stderr) == (1, True)
    assert run(world.url, token, *options).exit_code == 0

    run_sql(copy, "DROP TABLE orders", "DROP TABLE customers")
    world.approve(card(world, 1))

    assert (run(world.url, token, *options, "--wait", "--timeout", "30").exit_code, world.balances()[0]) == (7, 110)


def test_what_keeps_it_from_asking_is_named(small_world, monkeypatch):
    monkeypatch.setattr(submit, "FIRST_CONTACT_SECONDS", 0)
    world = small_world.start(API)
    url, token = world.url, Program(world).token

    failures = {
        "FOUREYES_URL": run("", token),
        "FOUREYES_TOKEN": run(url, ""),
        "unknown": run(url, f"fe_{'0' * 48}"),
        "No request was made": run(f"http://127.0.0.1:{free_port()}", token),
        "HTTP 404": run(f"{url}/elsewhere", token),
        "empty": run(url, token, script=" \n"),
        "UTF-8": run(url, token, script=ADD_TEN.encode("utf-16")),
        "missing": run(url, token, script="DELETE FROM missing"),
    }

    assert {cause: (each.exit_code, cause in each.stderr) for cause, each in failures.items()} == dict.fromkeys(
        failures, (1, True)
    )
    assert not any(token in each.output for each in failures.values())
    assert world.audit("request") == []


@pytest.mark.timeout(300)
def test_the_demo_serves_the_api(tmp_path, open_playground):
    with Demo(tmp_path) as demo:
        page = open_playground(demo.url)
        page.suggest("token new")
        shown = page.page.get_by_text(re.compile("fe_[0-9a-f]{48}"))
        expect(shown).to_be_visible()
        url, token = re.search(r"FOUREYES_URL=(\S+)", demo.said)[1], re.search(r"fe_\w+", shown.inner_text())[0]
        (tmp_path / "fix.sql").write_text(ADD_TEN)

        arguments = ["submit", "fix.sql", "--database", "shop", "--reason", "A refund"]
        done = foureyes(tmp_path, *arguments, FOUREYES_URL=url, FOUREYES_TOKEN=token)

        assert (done.returncode, "pending" in done.stdout) == (0, True), done.stderr
