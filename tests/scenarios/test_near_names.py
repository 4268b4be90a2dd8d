"""A mistyped table name."""

import pytest

from tests.support.model import call
from tests.tools.sql.databases import ENGINES, new_account

MISTYPED = [
    "changes {} 10",
    "sql SELECT * FROM {}",
    "sql DELETE FROM {} WHERE id = 1",
    "sql ALTER TABLE {} ADD COLUMN tier INT",
    "batch DELETE FROM {} WHERE id > 1",
    "call describe_tables database=shop tables={}",
]


def answers(world, name):
    return [world.command(each.format(name)).text for each in MISTYPED]


@pytest.mark.parametrize("engine", ENGINES)
def test_the_near_name_is_suggested_unless_a_rule_holds_its_table_back(world_on, engine):
    world = world_on(engine).start('[[approvals.rules]]\nkind = "read"\ntable = "customers"\ndeny = true')

    assert [each for each in answers(world, "ordres") if "Did you mean orders?" not in each] == []
    assert [each for each in answers(world, "custmers") if "customers" in each or "custmers" not in each] == []


def test_a_table_that_the_read_account_may_not_read_is_not_suggested(world_on):
    world = world_on("postgres")
    world.start(f'[databases.shop]\nread_url = "{new_account(world.shop_url, "SELECT ON orders")}"')

    assert "Did you mean orders?" in world.command("sql SELECT * FROM ordres").text
    assert "customers" not in str(answers(world, "custmers"))


@pytest.mark.parametrize("names", [["orders", "customers"], '["orders", "customers"]'])
def test_describe_tables_takes_a_list(small_world, names):
    small_world.start().model.script(call("describe_tables", database="shop", tables=names), "Two tables.")

    small_world.mention("Describe them")

    assert all(column in small_world.results_seen()[0] for column in ("customer_id", "balance"))
