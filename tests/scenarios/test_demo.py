"""`foureyes demo`, run as a command."""

import re
import socket
import subprocess
import sys
import threading

import pytest
from playwright.sync_api import expect

from foureyes.playground import samples
from tests.bot.playground.process import Demo, foureyes
from tests.support.browser import DESKTOP, PHONE
from tests.support.model import FakeModel, call, held
from tests.support.servers import free_port, run_sql

OWN_SETTINGS = """
[state]
url = "sqlite:///real-store.db"
[databases.crm]
url = "sqlite:///absent.db"
users = ["U0SUPPORT"]
channels = ["C0SUPPORT"]
[approvals]
channel = "C0CARDS"
approvers = ["U0DBA"]
"""


def test_the_tour_passes_whatever_the_environment_holds_and_leaves_nothing_behind(tmp_path):
    nowhere = f"http://127.0.0.1:{free_port()}"
    environment = {
        "TMPDIR": str(tmp_path),
        "SLACK_BOT_TOKEN": "xoxb-real",
        "SLACK_API_URL": nowhere,
        "HTTPS_PROXY": nowhere,
        "http_proxy": nowhere,
        "FOUREYES_STATE__URL": f"sqlite:///{tmp_path}/real-store.db",
        "FOUREYES_APPROVALS__REQUIRED": "0",
    }

    done = foureyes(tmp_path, "demo", "--tour", **environment)

    assert (done.returncode, done.stderr) == (0, "")
    steps = [line.partition(":")[0] for line in done.stdout.splitlines() if line[:1].isalpha() and ": " in line]
    assert steps == ["Request", "Edit", "Approve", "Request", "Reject", "Update", "Approve", "Undo", "Approve"]
    assert "All 8 checks passed" in done.stdout
    assert list(tmp_path.iterdir()) == []


def test_the_tour_fails_when_a_delete_runs_unapproved(tmp_path):
    script = """
from foureyes import cli
from foureyes.playground import samples
samples.SETTINGS = samples.SETTINGS.replace("[approvals]", "[approvals]\\nrequired = 0")
cli.main(["demo", "--tour"])
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, encoding="utf-8")

    assert done.returncode == 1
    assert "It is not true that nothing is deleted before a decision" in done.stderr


def test_the_sample_shop_takes_commands_without_a_key_and_stops_on_ctrl_c(tmp_path, open_playground):
    (tmp_path / ".env").write_text("SLACK_BOT_TOKEN=“xoxb-real”\nFOUREYES_APPROVALS__REQUIRED=0\n", encoding="utf-8")
    temporary = tmp_path / "temporary"
    temporary.mkdir()

    with Demo(tmp_path, TMPDIR=str(temporary)) as demo:
        page = open_playground(demo.url)
        expect(page.notice).to_contain_text("commands only")
        page.suggest("SELECT * FROM customers")
        expect(page.thread.get_by_role("row").nth(1)).to_contain_text("Bakery")
        expect(page.thread).not_to_contain_text("shop.example")

        page.suggest("call credit_customer")
        page.submit({"customer_id": 2, "amount": 5})
        page.open_thread("credit_customer")
        expect(page.thread).to_contain_text("balance = balance + 5")

        page.suggest(samples.ERASE)
        card = page.thread.locator(".card")
        expect(card).to_contain_text("Needs 2 approvals")
        page.switch_to("Approver")
        page.click("Approve")
        expect(card).to_contain_text("Approved so far")
        page.switch_to("Approver 2")
        page.click("Approve")
        expect(card).to_contain_text("Done.")
        (tmp_path / ".env").unlink()
        assert samples.ERASE in demo.export_audit_log()

        before = demo.said
        assert demo.interrupt() == 0
    assert (before.count("\n"), demo.said.removeprefix(before).strip()) == (11, "Stopping.")
    assert list(temporary.iterdir()) == []


def test_orders_per_day_are_drawn_at_both_widths(tmp_path, open_playground):
    shares = "SELECT '<b>' || plan AS plan, 20.0 * count(*) AS percent FROM customers GROUP BY 1"
    with FakeModel() as model:
        keys = {"DEEPSEEK_API_KEY": model.api_key, "DEEPSEEK_API_BASE": model.base_url}
        with Demo(tmp_path, "--port", "0", TMPDIR=str(tmp_path), **keys) as demo:
            [shop] = tmp_path.rglob("shop.db")
            days = run_sql(f"sqlite:///{shop}", samples.PER_DAY)
            for size in (DESKTOP, PHONE):
                go_on = threading.Event()
                asked = call("query_database", database="shop", sql=samples.PER_DAY, chart="line")
                model.script(held(go_on, asked), "There.")
                page = open_playground(demo.url, size=size)
                page.suggest("Orders per day this month")
                expect(page.thread.get_by_role("status")).to_be_visible()
                go_on.set()
                expect(page.thread.locator(".chart .mark")).to_have_text([f"{day}, orders: {n}" for day, n in days])
                expect(page.thread.get_by_role("status")).to_have_count(0)
                assert page.thread.get_by_role("log").evaluate("list => list.scrollWidth <= list.clientWidth")

            page.type(f"/ops sql {shares}")
            page.click("Chart")
            expect(page.thread.locator(".pie .legend")).to_contain_text("<b>premium: 20 (20.0%)")


def test_a_batch_on_the_large_table_is_paused_stopped_and_undone(tmp_path, open_playground):
    with Demo(tmp_path, "--port", "0", TMPDIR=str(tmp_path)) as demo:
        [shop] = tmp_path.rglob("shop.db")

        def visits():
            """How many have a source, and sums of all the rest."""
            sums = "count(source), count(*), sum(id * seconds), sum(length(page))"
            return run_sql(f"sqlite:///{shop}", f"SELECT {sums} FROM visits")[0]

        before = visits()
        page = open_playground(demo.url)
        page.suggest(samples.BACKFILL)
        card = page.thread.locator(".card").last
        expect(card).to_contain_text(f"{samples.VISITS:,} rows")
        page.switch_to("Approver")
        page.click("Approve")
        page.confirm("Approve")
        expect(card).to_contain_text(re.compile(rf"[1-9][\d,]* of {samples.VISITS:,} rows"))
        page.click("Pause")
        expect(card.get_by_role("button", name="Resume")).to_be_visible()
        paused = visits()
        assert 0 < paused[0] < samples.VISITS

        page.click("Stop")
        expect(card).to_contain_text("Partly applied")
        assert visits() == paused

        page.switch_to("Requester")
        page.click("Undo")
        page.open_thread("undo")
        expect(card).to_contain_text("Needs 1 approval")
        page.switch_to("Approver")
        page.click("Approve")
        page.confirm("Approve")
        expect(card).to_contain_text("Done.")
        assert visits() == before


def test_a_key_in_dotenv_turns_on_plain_language(tmp_path, open_playground):
    with FakeModel() as model:
        model.script(call("query_weather_from_db", city_name="London"), "That row is sample data.")
        (tmp_path / ".env").write_text(f"DEEPSEEK_API_KEY={model.api_key}\nDEEPSEEK_API_BASE={model.base_url}\n")
        with Demo(tmp_path, "--port", "0") as demo:
            page = open_playground(demo.url)
            expect(page.notice).not_to_contain_text("commands only")
            page.type("@foureyes what is stored for London?")
            expect(page.thread).to_contain_text("That row is sample data.")
            page.close_thread()
            avatar, byline = (page.channel.locator(f"article {each}").bounding_box() for each in (".avatar", "header"))
            assert byline["x"] - avatar["x"] < 2 * avatar["width"], "a wide pane parts a message from its avatar"
        assert "not real weather" in model.requests[-1]["messages"][-1]["content"]


def test_the_api_keeps_its_port_across_restarts_unless_it_is_taken(tmp_path):
    def port_at_start():
        with Demo(tmp_path, "--config", "team.toml", "--port", "0") as demo:
            return int(re.search(r"FOUREYES_URL=\S+:(\d+)", demo.said)[1])

    run_sql(f"sqlite:///{tmp_path}/absent.db", "CREATE TABLE leads (id INTEGER PRIMARY KEY)")
    (tmp_path / "team.toml").write_text(f'{OWN_SETTINGS}\n[api]\nusers = ["U0DBA"]')
    first = port_at_start()

    assert port_at_start() == first
    with socket.create_server(("127.0.0.1", first)):
        assert port_at_start() != first


def test_own_settings_change_the_real_database_and_keep_requests_out_of_the_real_store(tmp_path, open_playground):
    crm = f"sqlite:///{tmp_path}/crm.db"
    run_sql(crm, "CREATE TABLE leads (id INTEGER PRIMARY KEY, stage TEXT)", "INSERT INTO leads VALUES (1, 'new')")
    with socket.create_server(("127.0.0.1", 0)) as real_bot:
        (tmp_path / "team.toml").write_text(f"{OWN_SETTINGS}\n[server]\nport = {real_bot.getsockname()[1]}")
        (tmp_path / ".env").write_text(f"FOUREYES_DATABASES__CRM__URL={crm}\n")

        with Demo(tmp_path, "--config", "team.toml", "--port", "0") as demo:
            page = open_playground(demo.url)
            expect(page.notice).to_contain_text("Approved changes are real")
            page.type("/ops sql UPDATE leads SET stage = 'won' WHERE id = 1")
            expect(page.thread).to_contain_text("Needs 1 approval")
            assert demo.interrupt() == 0

        with Demo(tmp_path, "--config", "team.toml", "--port", "0") as demo:
            page = open_playground(demo.url)
            page.switch_to("Approver")
            page.open_thread("UPDATE leads")
            page.click("Approve")
            expect(page.thread).to_contain_text("Done.")
            assert demo.interrupt() == 0

    assert run_sql(crm, "SELECT stage FROM leads") == [("won",)]
    assert {each.name for each in tmp_path.iterdir() if each.stem != "crm"} == {".env", "team.toml", "team.playground"}
    assert (tmp_path / "team.playground").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("options", [[], ["--solo"]])
def test_what_init_writes_can_be_tried_before_there_is_a_slack_app(tmp_path, open_playground, options):
    crm = f"sqlite:///{tmp_path}/crm.db"
    run_sql(crm, "CREATE TABLE leads (id INTEGER PRIMARY KEY)")
    assert foureyes(tmp_path, "init", *options).returncode == 0

    with Demo(tmp_path, "--config", "foureyes.toml", "--port", "0", FOUREYES_DATABASES__MAIN__URL=crm) as demo:
        page = open_playground(demo.url)
        page.type("/ops sql INSERT INTO leads VALUES (7)")
        expect(page.thread).to_contain_text("Needs 1 approval")
        page.switch_to("Approver")
        page.click("Approve")
        expect(page.thread).to_contain_text("Done.")

    assert run_sql(crm, "SELECT id FROM leads") == [(7,)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--config", "foureyes.toml", "--tour"], "only on the sample shop"),
        (["--config", "foureyes.toml"], "There is no foureyes.toml"),
        (["--port", "{taken}"], "Choose another with --port"),
    ],
)
def test_a_wrong_start_says_what_to_do(tmp_path, arguments, message):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = foureyes(tmp_path, "demo", *(each.format(taken=taken.getsockname()[1]) for each in arguments))

    assert done.returncode == 1
    assert message in done.stderr
    assert "Traceback" not in done.stderr
