"""A change that keeps nothing. Every value of its rows holds a canary, which is then searched for everywhere."""

import json
import logging

import pytest
import structlog
from click.testing import CliRunner
from sqlalchemy import NullPool, create_engine, inspect, make_url

from foureyes import cli
from foureyes_tools.sql.changes import images
from foureyes_tools.sql.changes.erasing import NO_UNDO
from tests.scenarios.api.support import API, Program, card
from tests.scenarios.test_files import attach
from tests.support.datasets import run_script
from tests.support.model import call
from tests.support.servers import run_sql
from tests.support.world import World
from tests.tools.sql.changes.support import ENGINES
from tests.tools.sql.changes.triggers import trigger

CANARY, PHONE = "canary", "4915112345"
PEOPLE = """
CREATE TABLE people (
    id INT PRIMARY KEY, name VARCHAR(40) NOT NULL, email VARCHAR(40) UNIQUE, password_hash VARCHAR(40)
);
CREATE TABLE mailboxes (
    email VARCHAR(40) PRIMARY KEY, person_id INT, FOREIGN KEY (person_id) REFERENCES people (id) ON DELETE CASCADE
);
CREATE TABLE phones (
    number BIGINT PRIMARY KEY, person_id INT, FOREIGN KEY (person_id) REFERENCES people (id) ON DELETE CASCADE
);
CREATE TABLE visits (id INT PRIMARY KEY, page VARCHAR(40));
CREATE TABLE trail (id BIGINT PRIMARY KEY, was VARCHAR(40));
CREATE TABLE unkeyed (was VARCHAR(40));
"""
COPYING = f"INSERT INTO trail VALUES ({PHONE}000 + OLD.id, OLD.name); INSERT INTO unkeyed VALUES (OLD.email);"
SETTINGS = f"""{API}
[databases.second]
url = "{{second}}"
users = ["everyone"]
[rollouts.both]
stages = [["shop"], ["second"]]
"""


def fill(url, engine, people=range(1, 9)):
    rows = {
        "people": [f"({n}, '{CANARY} {n}', '{CANARY}{n}@mail.example', '{CANARY}-hash')" for n in people],
        "mailboxes": [f"('{CANARY}{n}@box.example', {n})" for n in people],
        "phones": [f"({PHONE}{n}, {n})" for n in people],
        "visits": [f"({n}, '/{CANARY}/{n}')" for n in range(1, 61)],
    }
    inserts = "".join(f"INSERT INTO {table} VALUES {', '.join(values)};\n" for table, values in rows.items())
    run_script(url, PEOPLE + inserts + trigger(engine, "copying", "AFTER DELETE ON people", COPYING))


def erase(sql, tool="change_database"):
    return call(tool, database="shop", sql=sql, reason="GDPR", keep="nothing")


def receipts_of(world, url):
    """As they are stored, and opened with every key in the store."""
    found = run_sql(url, "SELECT * FROM foureyes_receipts")
    previews = [
        json.loads(each) for (each,) in world.stored("SELECT preview FROM foureyes_requests WHERE preview IS NOT NULL")
    ]
    keys = [step["plan"].get(images.KEY) for each in previews for step in (each, *each["steps"])]
    sealed = [part for row in found for part in (row[4] or "").split(".") if part]
    opened = [images.unpacked_json(each) for part in sealed for key in keys if (each := images.decrypt(part, key))]
    assert len(opened) == len(sealed) > 0
    return str([found, opened]), [key for key in keys if key]


def store_of(world):
    stored = world.everything_stored()
    if world.store.is_sqlite:
        file = world.folder / make_url(world.state_url).database
        stored += "".join(each.read_bytes().decode("latin-1") for each in file.parent.glob(f"{file.name}*"))
    return stored


def slack_of(world):
    """Every call to it, so also what was posted and then replaced."""
    return str([world.slack.calls, [file.data for each in world.slack.messages() for file in each.files]])


@pytest.fixture
def logged(caplog):
    caplog.set_level(logging.DEBUG)
    with structlog.testing.capture_logs() as entries:
        yield lambda: str(entries) + caplog.text


@pytest.fixture(params=ENGINES)
def erasing(request, new_store, new_database, tmp_path):
    engine = request.param
    world = World(tmp_path, new_store("postgres" if engine == "postgres" else "sqlite"), new_database(engine))
    world.second_url = new_database("sqlite")
    fill(world.shop_url, engine)
    fill(world.second_url, "sqlite")
    yield world.start(SETTINGS.format(second=world.second_url))
    world.close()
    assert world.slack.violations == []


def test_no_value_of_an_erased_row_is_left_anywhere(logged, erasing):
    world, said = erasing, []

    def left():
        return [number for (number,) in world.sql("SELECT id FROM people ORDER BY id")]

    # From the model, with errors that would quote rows, cascades, a trigger that copies, and drift.
    world.model.script(
        erase("UPDATE people SET name = NULL WHERE id = 1"),
        erase("INSERT INTO people SELECT 99, name, email, NULL FROM people WHERE id = 1"),
        erase("DELETE FROM people WHERE id = 1"),
        "Erased.",
    )
    thread = world.mention("erase person 1")
    assert world.preview(thread.card).no_undo == NO_UNDO and "no undo" in thread.card.text
    assert "id: 1" in thread.card.text
    assert "may copy" in thread.card.text
    world.sql(f"UPDATE people SET name = '{CANARY} moved' WHERE id = 1")
    assert world.request(world.approve(thread.card)).revision.number == 2
    assert 1 in left()
    assert "Undo" not in world.approve(thread.card).buttons
    assert [each.startswith("Error") for each in world.results_seen()] == [True, True, False]
    assert "cannot be undone" in world.command("undo 1").text

    # A script that anonymises, and whose checks read the rows.
    script = (
        "SELECT * FROM people WHERE id = 2; UPDATE people SET name = 'erased', email = NULL WHERE id = 2; "
        "SELECT count(*) AS boxes, max(email) FROM mailboxes"
    )
    assert "7 | (masked)" in world.approve(world.command(f"sql shop keep=nothing {script}").card).text
    assert world.sql("SELECT name, email FROM people WHERE id = 2") == [("erased", None)]

    # A cut-off by the clock, on a key that is personal.
    by_clock = "DELETE FROM mailboxes WHERE person_id = 2 AND CURRENT_TIMESTAMP > '2020-01-01'"
    world.approve(world.command(f"sql shop keep=nothing {by_clock}").card)
    assert world.sql("SELECT * FROM mailboxes WHERE person_id = 2") == []

    # Rehearsed, through HTTP.
    program = Program(world)
    asked = {"database": "shop", "reason": "GDPR", "keep": "nothing"}
    said.append(program.call("change_database", sql="DELETE FROM people WHERE id = 3", **asked).json())
    world.click(world.approver, card(world, said[-1]["id"]), "Rehearse")
    assert "trail: insert 1 row by a trigger" in card(world, said[-1]["id"]).text
    assert world.preview(card(world, said[-1]["id"])).no_undo == NO_UNDO
    world.approve(card(world, said[-1]["id"]))

    # In batches, through MCP. Their place among personal keys could not be kept.
    said.append(program.mcp("change_in_batches", sql="DELETE FROM people WHERE id IN (4, 5)", **asked))
    assert "Undo will keep" not in card(world, said[-1]["id"]).text
    world.approve(card(world, said[-1]["id"]))
    assert "personal" in world.command("batch shop keep=nothing DELETE FROM phones WHERE person_id > 0").text

    # A rollout, through `foureyes submit`, with more keys than a card holds.
    arguments = ["submit", "--database", "both", "--reason", "GDPR", "--keep", "nothing"]
    script = "DELETE FROM people WHERE id = 6; DELETE FROM visits WHERE id > 20"
    said.append(
        CliRunner()
        .invoke(cli.main, arguments, script, {"FOUREYES_URL": world.url, "FOUREYES_TOKEN": program.token})
        .output
    )
    world.approve(card(world, int(said[-1].split()[1].rstrip(":"))))
    assert any(b'"id=60"' in file.data for each in world.slack.messages() for file in each.files)
    assert run_sql(world.second_url, "SELECT count(*) FROM people") == [(7,)]

    # With no exact preview, rehearsed.
    world.start(SETTINGS.format(second=world.second_url) + "[sql]\npreview_rows = 2")
    inexact = world.command("sql shop DELETE FROM people WHERE id = 7 keep=nothing")
    assert not world.preview(inexact.card).exact
    world.click(world.approver, inexact.card, "Rehearse")
    world.approve(inexact.card)

    assert "no values" in world.command("changes shop people 1").text
    assert left() == [2, 8]
    numbers = [number for (number,) in world.stored("SELECT id FROM foureyes_requests WHERE status = 'applied'")]
    said += [program.get(each["id"]).json() for each in said[:2]]
    assert len(numbers) == 7
    assert not [
        name
        for name in inspect(create_engine(world.shop_url, poolclass=NullPool)).get_table_names()
        if name.startswith("foureyes_undo")
    ]
    receipts, keys = receipts_of(world, world.shop_url)
    shown = {"Slack": slack_of(world), "model": json.dumps(world.model.requests), "API": str(said), "logs": logged()}
    kept = {"store": store_of(world), "receipts": receipts + receipts_of(world, world.second_url)[0]}
    for name, place in (shown | kept).items():
        # What was typed is kept, so this shows that the right place is being searched.
        assert "people" in place or (name == "logs" and "applied" in place), name
        assert not [
            place[max(0, at - 200) : at + 50] for each in (CANARY, PHONE) if (at := place.lower().find(each)) >= 0
        ], name
    assert not [name for name, place in shown.items() for key in keys if key in place]


def test_the_same_search_finds_the_values_of_a_change_that_keeps_its_undo(small_world):
    world = small_world
    fill(world.shop_url, "sqlite")
    world.start(model=False)

    world.approve(world.command("sql DELETE FROM people WHERE id = 1").card)

    for place in (slack_of(world), store_of(world), receipts_of(world, world.shop_url)[0]):
        assert CANARY in place
        assert PHONE in place
    assert f"{CANARY}-hash" not in slack_of(world) + store_of(world)


def test_an_edit_to_nothing_takes_back_the_rows_and_files_and_says_that_they_were_shown(small_world):
    world = small_world
    fill(world.shop_url, "sqlite")
    world.start(model=False)
    thread = world.command("sql DELETE FROM visits")
    assert [CANARY in file.content for each in thread.messages for file in each.files] == [True]

    assert world.edit(thread.card, world.requester, keep="nothing") == {}

    assert "Before an edit" in thread.card.text
    assert CANARY not in thread.text + world.everything_stored()
    assert [CANARY in file.content for each in thread.messages for file in each.files] == [False]

    assert world.edit(thread.card, world.requester, keep="undo") == {}
    assert CANARY in thread.card.text
    assert world.preview(thread.card).no_undo is None
    world.slack.fail("files.delete", "file_deleting_disabled")
    assert world.edit(thread.card, world.requester, keep="nothing") == {}
    assert "could not be deleted" in thread.text

    assert "Undo" not in world.approve(thread.card).buttons
    assert world.sql("SELECT * FROM visits") == []
    assert CANARY not in world.everything_stored() + receipts_of(world, world.shop_url)[0]


def test_keep_is_read_as_people_type_it_and_a_slip_shows_no_row(small_world):
    world = small_world.start("[[approvals.rules]]\ntable = 'orders'\nrequired = 0", model=False)
    sql = "DELETE FROM orders WHERE id = 12"
    typed = [
        f"sql keep=nothing {sql}",
        f"sql Keep = “Nothing” shop ```{sql}```",
        f"sql shop {sql}; keep=nothing",
        f"batch shop keep=nothing {sql}",
        f"call change_database database=shop sql={sql} keep=NOTHING",
    ]
    slips = [
        f"sql keep=nothng {sql}",
        f"sql shopp keep=nothing {sql}",
        f"sql {sql} keep=none",
        "sql keep=nothing SELECT * FROM orders",
    ]

    assert [world.preview(world.command(each).card).no_undo for each in typed] == [NO_UNDO] * len(typed)
    assert world.preview(attach(world, "sql shop keep=nothing", {"erase.sql": sql}).card).no_undo == NO_UNDO
    for each in slips:
        assert world.mention(each).cards == []
    world.sql("CREATE TABLE flags (id INT PRIMARY KEY, keep INT)", "INSERT INTO flags VALUES (1, 0)")
    column = world.command("call change_database database=shop sql=UPDATE flags SET keep = 1 reason=A column")
    assert world.preview(column.card).no_undo is None
    assert "three" not in slack_of(world)
    assert len(world.sql("SELECT * FROM orders")) == 3, "no rule lets it run unseen"
