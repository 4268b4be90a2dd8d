"""What a change that keeps nothing shows and stores, where the scenario with canaries does not go."""

import pytest

from foureyes_tools import Approved, Drifted, ToolError
from foureyes_tools.preview import MASKED
from foureyes_tools.sql.changes.erasing import may_show
from foureyes_tools.sql.tables import Column, ForeignKey, Table, TableId
from foureyes_tools.sql.tools import sql_tools
from tests.tools.sql.changes.support import Database, stored
from tests.tools.sql.changes.triggers import trigger

PEOPLE = """
CREATE TABLE people (id INT PRIMARY KEY, name VARCHAR(40), town VARCHAR(40));
CREATE TABLE boxes (email VARCHAR(40) PRIMARY KEY);
CREATE TABLE letters (id INT PRIMARY KEY, email VARCHAR(40), FOREIGN KEY (email) REFERENCES boxes (email));
INSERT INTO people VALUES (1, 'canary', 'canary town'), (2, 'canary too', 'canary town');
INSERT INTO boxes VALUES ('canary@mail.example');
INSERT INTO letters VALUES (1, 'canary@mail.example');
"""
UUID = "0b9e6a4c-52f1-4f0e-9d57-3c1a2b7e8f10"


class Erasing:
    def __init__(self, database, secret="the bot's", **settings):
        tools = sql_tools({"shop": database.having(secret=secret, **settings).target})
        self.tool = next(each for each in tools if each.name == "change_database")

    def preview(self, sql):
        return stored(self.tool.preview({"database": "shop", "sql": sql, "keep": "nothing"}))

    def apply(self, shown, key="1"):
        return self.tool.run(Approved(key, shown), {"database": "shop", "sql": shown.statement, "keep": "nothing"})


@pytest.mark.parametrize(
    ("name", "kind", "value", "refers_to", "shown"),
    [
        ("id", "bigint", "1234567890123", None, True),
        ("CustomerId", "INTEGER", "1234567", "id", True),
        ("line", "smallint", "2", None, True),
        ("public_ref", "char(36)", UUID, None, True),
        ("id", "text", "ann@example.com", None, False),
        ("id", "varchar(20)", "4915112345", None, False),
        ("number", "bigint", "4915112345", None, False),
        ("national_id", "bigint", "12345", None, False),
        ("zip", "int", "10115", None, False),
        ("caller_id", "bigint", "4915112345", "phone", False),
        ("device_id", "uuid", UUID, None, False),
    ],
)
def test_a_key_is_shown_only_if_it_merely_numbers_its_row(name, kind, value, refers_to, shown):
    here = TableId("", "t")
    parents = [ForeignKey(here, (name,), TableId("", "p"), (refers_to,), "CASCADE", "CASCADE")] if refers_to else []
    assert may_show(Table(here, "t", {name: Column(name, kind)}, [name], parents=parents), name, value) is shown


def test_digests_need_a_secret_that_is_not_stored_and_a_masked_key_stays_masked(new_database):
    shop = Database("sqlite", new_database("sqlite")).create(PEOPLE)
    sql = "UPDATE people SET name = NULL WHERE id = 1"
    shown = Erasing(shop).preview(sql)

    with pytest.raises(Drifted):
        Erasing(shop, secret="another").apply(shown)
    assert Erasing(shop, masked=["people.id"]).preview(sql).changes[0].rows[0].key == {"id": MASKED}
    shop.run("UPDATE people SET town = 'elsewhere'")
    assert Erasing(shop).apply(shown).receipt == {}
    assert shop.value("SELECT name FROM people WHERE id = 1") is None


def test_errors_routines_and_schema_changes_quote_no_row(empty):
    shouts = {
        "sqlite": "SELECT RAISE(ABORT, 'not the canary');",
        "postgres": "RAISE EXCEPTION 'not %', OLD.name;",
    }.get(empty.engine, "SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = OLD.name;")
    routine = {
        "sqlite": "",
        "postgres": "CREATE PROCEDURE forget(INOUT x text) LANGUAGE sql AS $$ DELETE FROM letters RETURNING email $$;",
    }.get(empty.engine, "CREATE PROCEDURE forget(was TEXT) BEGIN SELECT email FROM letters; DELETE FROM letters; END;")
    shop = empty.create(PEOPLE + trigger(empty.engine, "guard", "BEFORE DELETE ON people", shouts) + routine)
    erasing, seen = Erasing(shop), []

    for sql in ("DELETE FROM people", "DELETE FROM boxes", "CREATE UNIQUE INDEX towns ON people (town)"):
        with pytest.raises(ToolError) as refused:
            seen.append(erasing.preview(sql))
            erasing.apply(seen[-1])
        seen.append(refused.value)
    if routine:
        seen.append(erasing.preview("CALL forget(NULL)"))
        seen.append(erasing.apply(seen[-1], "2"))
        assert [table.rows for table in seen[-1].results] == [[[MASKED]]]
    plan = erasing.preview("UPDATE people SET name = NULL; CREATE INDEX names ON people (name)")

    assert all(step.no_undo for step in plan.steps or [plan])
    assert "canary" not in repr([*seen, plan])
