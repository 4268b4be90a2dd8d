"""Triggers are named on the card, and what they do to their own row is allowed for."""

import pytest

from foureyes_tools import Drifted
from foureyes_tools.preview import SET_WHEN_APPLIED
from foureyes_tools.sql.target import Limits

MYSQL = "CREATE TRIGGER touch BEFORE UPDATE ON customers FOR EACH ROW SET NEW.visits = OLD.visits + 1"
PLPGSQL = """
CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {} END $$;
CREATE TRIGGER touch BEFORE UPDATE ON customers FOR EACH ROW EXECUTE FUNCTION touch()"""
TOUCH = {
    "mariadb": MYSQL,
    "mysql": MYSQL,
    "postgres": PLPGSQL.format("NEW.visits := OLD.visits + 1; RETURN NEW;"),
    "sqlite": "CREATE TRIGGER touch AFTER UPDATE OF name ON customers "
    "BEGIN UPDATE customers SET visits = visits + 1 WHERE id = NEW.id; END",
}
MYSQL_START = "CREATE TRIGGER begun BEFORE INSERT ON customers FOR EACH ROW SET NEW.visits = 50"
START = {
    "mariadb": MYSQL_START,
    "mysql": MYSQL_START,
    "postgres": PLPGSQL.format("NEW.visits := 50; RETURN NEW;").replace("touch", "begun").replace("UPDATE", "INSERT"),
    "sqlite": "CREATE TRIGGER begun AFTER INSERT ON customers "
    "BEGIN UPDATE customers SET visits = 50 WHERE id = NEW.id; END",
}
RENAME = "UPDATE customers SET name = 'Anne' WHERE id = 1"


def test_a_column_that_a_trigger_sets_is_set_when_applied(shop):
    earlier = shop.preview(RENAME)
    shop.create(TOUCH[shop.engine])
    with pytest.raises(Drifted):
        shop.apply(earlier)

    preview = shop.preview(RENAME)
    assert preview.changes[0].rows[0].after == {"name": "Anne", "visits": SET_WHEN_APPLIED}
    assert "touch on customers" in preview.warnings[0]
    assert preview.fires_triggers and not earlier.fires_triggers
    assert shop.having(limits=Limits(preview_rows=1)).preview("UPDATE customers SET name = 'A'").fires_triggers
    assert "sets visits" in preview.warnings[1] and "Undo" in preview.warnings[1]
    applied = shop.apply(preview)
    assert shop.preview_undo(applied).fires_triggers
    shop.undo(applied)
    assert shop.value("SELECT name FROM customers WHERE id = 1") == "Ann"


def test_the_card_of_a_delete_says_what_triggers_will_do_to_its_undo(shop):
    shop.create(TOUCH[shop.engine]).create(START[shop.engine])
    shop.run("UPDATE customers SET visits = 7 WHERE id = 3")

    preview = shop.preview("DELETE FROM customers WHERE id = 3")

    assert not preview.fires_triggers
    assert "sets visits" in preview.warnings[0] and "begun on customers" in preview.warnings[1]
    shop.undo(shop.apply(preview))
    assert shop.value("SELECT name FROM customers WHERE id = 3") == "Pat"


@pytest.mark.parametrize("engine", ["mysql"])
def test_triggers_that_cannot_be_seen_are_not_known_to_fire(shop):
    preview = shop.account("SELECT, UPDATE, CREATE TEMPORARY TABLES").preview(RENAME)

    assert "Triggers unknown" in preview.warnings[0] and not preview.fires_triggers


@pytest.mark.parametrize("engine", ["postgres"])
def test_an_upsert_fires_the_insert_trigger_for_a_row_that_it_updates(shop):
    shop.create(START["postgres"])
    sql = "INSERT INTO customers (id, name) VALUES (1, 'A') ON CONFLICT (id) DO UPDATE SET name = 'Anne'"

    assert shop.preview(sql).fires_triggers


@pytest.mark.parametrize("engine", ["postgres"])
def test_a_trigger_that_may_skip_rows_makes_the_preview_inexact(shop):
    shop.create(PLPGSQL.format("RETURN NULL;"))

    assert "trigger touch" in shop.preview(RENAME).inexact


@pytest.mark.parametrize("engine", ["postgres"])
def test_a_result_that_differs_from_the_card_is_rolled_back(shop):
    shop.create(PLPGSQL.format("touch.NEW.name := 'Other'; RETURN NEW;"))

    with pytest.raises(Drifted, match="in name") as raised:
        shop.change(RENAME)
    assert shop.value("SELECT name FROM customers WHERE id = 1") == "Ann"

    assert not raised.value.preview.exact
    shop.apply(raised.value.preview)
    assert shop.outcome.changes[0].rows[0].after == {"name": "Other"}
