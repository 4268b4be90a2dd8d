"""A script of DDL and row changes on MySQL, which is a plan of several steps."""

import pytest

from tests.support.world import change

SCRIPT = """UPDATE customers SET balance = balance + 1 WHERE id = 1;
CREATE TABLE tags (id INTEGER PRIMARY KEY);
UPDATE orders SET note = 'new' WHERE id = 10"""
FAILS = "CREATE UNIQUE INDEX one_each ON orders (customer_id); DELETE FROM orders WHERE id = 12"


@pytest.fixture(params=["mysql", "mariadb"])
def world(request, world_on):
    return world_on(request.param).start()


def notes(world):
    return [note for (note,) in world.sql("SELECT note FROM orders ORDER BY id")]


def test_a_script_of_ddl_and_rows_runs_step_by_step_on_one_approval(world):
    world.approve(world.mention("sql ALTER TABLE orders ADD tag VARCHAR(9); UPDATE orders SET tag = 'a'").card)

    assert world.status() == "applied"
    assert world.sql("SELECT count(tag) FROM orders") == [(3,)]


def test_a_failure_in_the_middle_is_partly_applied_and_its_steps_are_undone_last_first(world):
    world.model.script(change(f"{SCRIPT}; {FAILS}"), "Some of it ran.")

    card = world.approve(world.mention("migrate").card)

    assert (world.status(card), world.request().steps_done) == ("partly applied", [0, 1, 2])
    assert [f"Step {number} ran" in card.text for number in range(1, 6)] == [True, True, True, False, False]
    assert "Step 3 ran" in world.results_seen()[0]
    assert "Nothing was changed" not in card.text + world.results_seen()[0]
    assert (world.balances(), notes(world)) == ([101, 200, 300], ["new", "two", "three"])

    world.approve(world.click(world.requester, card, "Undo").card)

    assert (world.balances(), notes(world)) == ([100, 200, 300], ["one", "two", "three"])
    assert world.request(2).revision.reverses == [2, 1, 0]
    assert world.sql("SHOW TABLES LIKE 'tags'") == []
    assert "Undo" not in world.slack.current(card).buttons


@pytest.mark.parametrize(
    "script",
    [
        "CREATE INDEX by_id ON orders (id, customer_id); UPDATE orders SET note = 'new' WHERE id > 10",
        "ALTER TABLE orders ADD tag VARCHAR(9); UPDATE orders SET tag = 'a', note = 'new' WHERE tag IS NULL",
        "CREATE TABLE kept (id INTEGER PRIMARY KEY); INSERT INTO kept SELECT id FROM orders; DELETE FROM orders",
    ],
)
def test_a_later_step_on_the_same_table_has_a_bound_and_is_undone(world, script):
    thread = world.mention(f"sql {script}")
    assert world.approvals.requests.with_preview(1)[1].steps[1].bound >= 3

    card = world.approve(thread.card)
    assert notes(world) != ["one", "two", "three"]
    world.approve(world.click(world.requester, card, "Undo").card)

    assert notes(world) == ["one", "two", "three"]


@pytest.mark.parametrize("where", ["note IS NULL", "tag IS NULL"])
def test_a_later_step_that_passes_its_bound_asks_again_for_the_rest(world, where):
    world.start("sql.preview_rows = 2")
    more = "INSERT INTO orders (id) VALUES (20), (21), (22), (23)"
    thread = world.mention(f"sql {more}; ALTER TABLE orders ADD tag TEXT; UPDATE orders SET note = 'x' WHERE {where}")

    card = world.approve(thread.card)
    request = world.request()
    assert (request.status, request.steps_done, "x" in notes(world)) == ("pending", [0, 1], False)

    assert world.status(world.approve(card)) == "applied"
    assert (len(notes(world)), notes(world)[-1]) == (7, "x")
