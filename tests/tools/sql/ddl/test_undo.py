"""Taking a schema change back."""

import pytest

from foureyes_tools import Drifted, ToolError
from tests.tools.sql.ddl.support import card, catalog, on

EVERYWHERE = [
    "CREATE INDEX by_status ON orders (status)",
    "ALTER TABLE orders ADD COLUMN tag VARCHAR(9) NOT NULL DEFAULT 'a'",
    "CREATE TABLE tags (id INT PRIMARY KEY, order_id INT, FOREIGN KEY (order_id) REFERENCES orders (id))",
    "ALTER TABLE customers RENAME COLUMN name TO called",
    "ALTER TABLE notes RENAME TO remarks",
]
ON_SERVERS = [
    "ALTER TABLE orders ADD UNIQUE (placed), ADD a INT",
    "ALTER TABLE notes ADD CHECK (id > 0)",
    "ALTER TABLE loose ADD FOREIGN KEY (b) REFERENCES customers (id) ON DELETE CASCADE",
    "ALTER TABLE loose ADD PRIMARY KEY (a)",
    "ALTER TABLE loose DROP CONSTRAINT positive",
    "ALTER TABLE loose DROP CONSTRAINT of_order",
]
ON_POSTGRES = [
    "DROP INDEX by_name",
    "DROP INDEX CONCURRENTLY by_name",
    "CREATE INDEX CONCURRENTLY ON public.orders (lower(status))",
    "ALTER INDEX by_name RENAME TO names",
    "ALTER TABLE loose RENAME CONSTRAINT positive TO above_zero",
    'ALTER TABLE notes ADD "Buyer" int UNIQUE REFERENCES customers',
    "ALTER TABLE customers DROP CONSTRAINT customers_email_key",
    "ALTER TABLE items DROP CONSTRAINT items_pkey",
]
ON_MYSQL = [
    "DROP INDEX by_name ON customers",
    "CREATE INDEX wider ON orders (customer_id, status)",
    "ALTER TABLE customers RENAME INDEX by_name TO names",
    "ALTER TABLE customers CHANGE visits seen INT NOT NULL DEFAULT 0",
    "RENAME TABLE notes TO spare, loose TO notes, spare TO loose",
    "ALTER TABLE notes DROP PRIMARY KEY",
]


def test_an_undo_leaves_the_schema_and_the_rows_as_they_were(shop, subtests):
    shop.create(
        "CREATE INDEX by_name ON customers (name, visits DESC);"
        "CREATE TABLE loose (a INT, b INT, c INT, CONSTRAINT positive CHECK (b > 0), "
        "CONSTRAINT of_order FOREIGN KEY (c) REFERENCES orders (id)); INSERT INTO loose VALUES (1, 1, 1)"
    )
    own = {"sqlite": ["DROP INDEX by_name"], "postgres": ON_SERVERS + ON_POSTGRES}
    rows = shop.snapshot()
    for sql in EVERYWHERE + own.get(shop.engine, ON_SERVERS + ON_MYSQL):
        with subtests.test(sql):
            before, preview = catalog(shop), card(shop, sql)
            assert not preview.no_undo
            applied = shop.apply(preview)
            assert catalog(shop) != before
            undo = shop.preview_undo(applied)
            assert "lost" not in " ".join(undo.warnings) and undo.no_undo
            shop.undo(applied, undo)
            assert catalog(shop) == before, undo.statement
            with pytest.raises(ToolError, match="cannot be undone"):
                shop.preview_undo(applied)
    assert shop.snapshot() == rows


@on("postgres", "sqlite")
def test_a_script_is_undone_last_first(shop):
    before = catalog(shop)
    applied = shop.change(
        "ALTER TABLE notes ADD a INT; CREATE INDEX by_a ON notes (a); ALTER TABLE notes RENAME COLUMN a TO b;"
        "ALTER TABLE notes RENAME TO remarks; CREATE TABLE notes (id INT)"
    )
    shop.undo(applied)
    assert catalog(shop) == before


def test_the_undos_card_says_what_was_written_since_and_loses_no_more(shop):
    column = shop.change("ALTER TABLE orders ADD tag VARCHAR(9) DEFAULT 'a'")
    table = shop.change("CREATE TABLE tags (id INT)")
    for applied, write, count in (
        (column, "UPDATE orders SET tag = 'A' WHERE id < 3", "2 values"),
        (table, "INSERT INTO tags VALUES (1)", "1 row"),
    ):
        harmless = shop.preview_undo(applied)
        shop.run(write)
        with pytest.raises(Drifted):
            shop.undo(applied, harmless)
        truthful = shop.preview_undo(applied)
        assert f"lost: {count}" in truthful.warnings[0]
        assert any("delete" in touch.kinds for touch in truthful.touches)
        shop.undo(applied, truthful)
    assert "tags" not in shop.tables() and len(shop.run("SELECT * FROM orders")[0]) == 4


def test_an_undo_is_refused_once_its_object_has_changed(shop):
    column = shop.change("ALTER TABLE orders ADD tag INT")
    index = shop.change("CREATE INDEX mine ON orders (status)")
    shop.run("ALTER TABLE orders ADD unrelated INT")
    cards = [shop.preview_undo(column), shop.preview_undo(index)]
    shop.run("DROP INDEX mine" + " ON orders" * shop.is_mysql, "CREATE INDEX mine ON orders (tag)")
    before = catalog(shop)
    for applied, stale in zip((column, index), cards, strict=True):
        with pytest.raises(ToolError, match=r"changed since.*mine"):
            shop.preview_undo(applied)
        with pytest.raises(Drifted):
            shop.undo(applied, stale)
    assert catalog(shop) == before


def test_what_was_there_already_is_not_undone(shop):
    preview = card(shop, "CREATE TABLE IF NOT EXISTS tags (id INT)")
    shop.run("CREATE TABLE tags (id INT)")
    applied = shop.apply(preview)
    assert shop.outcome.no_undo and card(shop, preview.statement).no_undo
    with pytest.raises(ToolError):
        shop.undo(applied)
    assert "tags" in shop.tables()


@on("postgres")
def test_a_dropped_index_comes_back_with_its_comment_and_its_partitions(empty):
    empty.create(
        "CREATE TABLE log (id int) PARTITION BY RANGE (id); CREATE TABLE rest PARTITION OF log DEFAULT;"
        "CREATE INDEX by_id ON log (id); COMMENT ON INDEX by_id IS 'for reports'"
    )
    empty.undo(empty.change("DROP INDEX by_id"))
    assert empty.value("SELECT obj_description('by_id'::regclass)") == "for reports"
    assert empty.value("SELECT count(*) FROM pg_indexes WHERE tablename = 'rest'") == 1


@on("postgres", "mariadb")
def test_what_has_no_true_inverse_says_so_beforehand(shop):
    retype = "MODIFY visits BIGINT" if shop.is_mysql else "ALTER visits TYPE bigint"
    for sql in (f"ALTER TABLE customers {retype}", "TRUNCATE items", "CREATE TABLE copy AS SELECT * FROM items"):
        assert card(shop, sql).no_undo
