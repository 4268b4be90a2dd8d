"""A script of DDL and row changes on MySQL, which is a plan of several steps."""

from contextlib import closing

import pytest

from tests.support.world import SHOP, World, change

SCRIPT = """UPDATE customers SET balance = balance + 1 WHERE id = 1;
ALTER TABLE orders ADD tag VARCHAR(9);
UPDATE customers SET balance = balance * 2 WHERE id IN (1, 2)"""
FAILS = "CREATE UNIQUE INDEX one_each ON orders (customer_id); DELETE FROM orders WHERE id = 12"


@pytest.fixture(params=["mysql", "mariadb"])
def world(request, new_store, new_database, tmp_path):
    with closing(World(tmp_path, new_store("sqlite"), new_database(request.param))) as world:
        world.sql(*SHOP)
        yield world.start()
        assert world.slack.violations == []


def undo(world, card):
    world.approve(world.click(world.requester, world.slack.current(card), "Undo").card)


def test_a_script_of_ddl_and_rows_runs_step_by_step_on_one_approval(world):
    card = world.approve(world.mention(f"sql {SCRIPT}").card)

    assert world.approvals.requests.get(1).status == "applied"
    assert world.balances() == [202, 400, 300]
    assert world.sql("SELECT count(tag) FROM orders") == [(0,)]
    assert "Undo" in card.buttons


def test_a_failure_in_the_middle_is_partly_applied_and_its_row_changes_are_undone_last_first(world):
    world.model.script(change(f"{SCRIPT}; {FAILS}"), "Some of it ran.")
    thread = world.mention("migrate")

    card = world.approve(thread.card)

    assert "Partly applied" in card.text
    assert [f"Step {number} ran" in card.text for number in range(1, 6)] == [True, True, True, False, False]
    assert "Step 3 ran" in world.results_seen()[0]
    assert (world.balances(), len(world.sql("SELECT id FROM orders"))) == ([202, 400, 300], 3)

    # Step 1's row was changed again by step 3, so its undo cannot be previewed until that one is reversed.
    undo(world, card)
    assert world.balances() == [101, 200, 300]
    undo(world, card)
    assert world.balances() == [100, 200, 300]
    assert "Undo" not in world.slack.current(card).buttons


def test_steps_on_different_rows_are_undone_by_one_request(world):
    card = world.approve(world.mention(f"sql {SCRIPT.replace('IN (1, 2)', '= 2')}; {FAILS}").card)

    undo(world, card)

    assert world.balances() == [100, 200, 300]
    assert world.approvals.requests.get(2).revision.reverses == [2, 0]
