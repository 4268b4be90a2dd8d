"""Triggers are named on the card, and what they do to their own row is allowed for."""

import pytest

from foureyes_tools import Drifted, ToolError
from foureyes_tools.preview import SET_WHEN_APPLIED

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
RENAME = "UPDATE customers SET name = 'Anne' WHERE id = 1"


def test_a_column_that_a_trigger_sets_is_set_when_applied(shop):
    earlier = shop.preview(RENAME)
    shop.create(TOUCH[shop.engine])
    with pytest.raises(Drifted):
        shop.apply(earlier)

    preview = shop.preview(RENAME)
    assert preview.changes[0].rows[0].after == {"name": "Anne", "visits": SET_WHEN_APPLIED}
    assert "the trigger touch on customers" in preview.warnings[0]
    assert preview.warnings[1] == "Undo is not exact: a trigger sets visits in customers again."
    shop.undo(shop.apply(preview))
    assert shop.value("SELECT name FROM customers WHERE id = 1") == "Ann"


@pytest.mark.parametrize("engine", ["postgres"])
def test_a_trigger_that_may_skip_rows_makes_the_preview_inexact(shop):
    shop.create(PLPGSQL.format("RETURN NULL;"))

    assert "trigger touch may change or skip" in shop.preview(RENAME).inexact


@pytest.mark.parametrize("engine", ["postgres"])
def test_a_result_that_differs_from_the_card_is_rolled_back(shop):
    shop.create(PLPGSQL.format("""RETURN jsonb_populate_record(NEW, '{"name": "Other"}');"""))

    with pytest.raises(ToolError, match="stored other values in name"):
        shop.change(RENAME)
    assert shop.value("SELECT name FROM customers WHERE id = 1") == "Ann"
