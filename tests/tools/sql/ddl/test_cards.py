"""What the card of a schema change says, and which statements get none."""

from datetime import timedelta

import pytest

from foureyes_tools import Drifted, ToolError
from foureyes_tools.sql.changes import prune_receipts
from foureyes_tools.sql.changes.session import connect
from foureyes_tools.sql.ddl.data import keeps_values
from foureyes_tools.sql.dialects.ddl import Part
from tests.tools.sql.changes.support import MYSQLS, SERVERS
from tests.tools.sql.ddl.support import card, catalog, on, open_transaction, said

POSTGRES = [
    "ALTER TABLE orders ADD a int NOT NULL DEFAULT 5",
    "ALTER TABLE public.orders ADD a float DEFAULT random()",
    'ALTER TABLE ONLY "orders" ALTER status TYPE varchar(30)',
    "ALTER TABLE orders ALTER status TYPE varchar(5)",
    "ALTER TABLE orders ALTER customer_id TYPE bigint",
    "ALTER TABLE notes ALTER body SET NOT NULL",
    "ALTER TABLE orders ADD CONSTRAINT c CHECK (id > 0)",
    "ALTER TABLE orders ADD CONSTRAINT c CHECK (id > 0) NOT VALID",
    "ALTER TABLE notes ADD FOREIGN KEY (id) REFERENCES customers",
    "ALTER TABLE notes ADD FOREIGN KEY (id) REFERENCES public.customers (id) NOT VALID",
    "ALTER TABLE notes VALIDATE CONSTRAINT later",
    "ALTER TABLE orders ADD UNIQUE (placed)",
    "ALTER TABLE orders DROP CONSTRAINT orders_customer_id_fkey",
    "ALTER TABLE customers DROP CONSTRAINT customers_email_key, DROP visits",
    "ALTER TABLE orders RENAME status TO state",
    "ALTER TABLE orders SET (fillfactor = 70)",
    "ALTER TABLE orders ALTER status SET STATISTICS 50",
    "ALTER TABLE orders DISABLE TRIGGER USER",
    "ALTER TABLE items SET UNLOGGED",
    "CREATE INDEX ON orders (lower(status)) WHERE id > 1",
    "DROP INDEX by_body",
]
BLOCKS = {
    "AccessExclusiveLock": "blocks reads and writes",
    "ShareRowExclusiveLock": "blocks writes",
    "ShareLock": "blocks writes",
}


@on("postgres")
def test_postgres_does_to_the_real_table_what_the_card_said(shop, subtests):
    shop.run("ALTER TABLE notes ADD CONSTRAINT later CHECK (id > 0) NOT VALID", "CREATE INDEX by_body ON notes (body)")
    before = catalog(shop)
    for sql in POSTGRES:
        with subtests.test(sql), shop.admin.connect() as connection:
            line = next(each for each in card(shop, sql).warnings if each.startswith(("Instant", "It scans", "It re")))
            table = next(name for name in before if f" {name} (" in line)
            run = connection.exec_driver_sql
            measure = f"SELECT pg_relation_filenode('{table}'), pg_stat_get_xact_numscans('{table}'::regclass)"
            run("BEGIN")
            file, scans = run(measure).one()
            run(sql)
            new_file, new_scans = run(measure).one()
            held = run(f"SELECT mode FROM pg_locks WHERE pid = pg_backend_pid() AND relation = '{table}'::regclass")
            modes = held.scalars().all()
            run("ROLLBACK")
            assert line.startswith(
                "It rewrites" if file != new_file else "It scans" if new_scans > scans else "Instant"
            )
            blocks = next((words for mode, words in BLOCKS.items() if mode in modes), None)
            assert blocks in line if blocks else "blocks" not in line
    assert catalog(shop) == before


@on(*MYSQLS)
def test_mysql_runs_with_the_algorithm_that_the_card_named(shop, subtests):
    cases = {
        "ALTER TABLE customers ADD a INT": ("Instant", "ALGORITHM=INSTANT"),
        "CREATE INDEX by_a ON customers (a)": ("It scans", "LOCK=NONE"),
        "DROP INDEX by_a ON customers": ("Instant", "ALGORITHM="),
        "CREATE INDEX by_b ON customers (a) LOCK = SHARED": ("blocks writes", "LOCK=SHARED"),
        "ALTER TABLE customers MODIFY visits BIGINT NOT NULL": ("It rewrites", "ALGORITHM=COPY", "gh-ost"),
        "ALTER TABLE customers FORCE": ("It rewrites", "ALGORITHM=INPLACE, LOCK=NONE"),
        "ALTER TABLE customers ADD b INT, ALGORITHM=COPY": ("It rewrites", "ALGORITHM=COPY"),
        f"ALTER TABLE {shop.target.url.database}.orders ADD INDEX (status)": ("It scans",),
        "ALTER TABLE notes ADD CONSTRAINT fk FOREIGN KEY (id) REFERENCES customers (id)": ("It rewrites",),
        "ALTER TABLE notes DROP FOREIGN KEY fk": ("Instant",),
        "ALTER TABLE notes ADD CONSTRAINT positive CHECK (id > 0)": ("It rewrites",),
        "ALTER TABLE notes DROP CONSTRAINT positive": ("Instant",),
        "ALTER TABLE orders RENAME COLUMN customer_id TO buyer": ("Instant",),
        "ALTER TABLE orders RENAME COLUMN id TO number": ("Instant",),
        "CREATE FULLTEXT INDEX words ON notes (body)": ("blocks writes",),
    }
    for sql, expected in cases.items():
        with subtests.test(sql):
            preview = card(shop, sql)
            assert all(words in " ".join(preview.warnings) for words in expected), preview.warnings
            shop.apply(preview)
    assert sorted(shop.tables()) == ["customers", "items", "notes", "orders"]
    with pytest.raises(ToolError, match=r"cannot work.*ALGORITHM"):
        card(shop, "ALTER TABLE customers MODIFY visits INT, ALGORITHM=INSTANT")


@on(*MYSQLS)
def test_mysql_asks_again_rather_than_take_a_heavier_algorithm(shop):
    preview = card(shop, "ALTER TABLE customers MODIFY name VARCHAR(30) NOT NULL")
    assert "Instant" in preview.warnings[0]
    shop.run("ALTER TABLE customers MODIFY name VARCHAR(40) NOT NULL")
    before = catalog(shop)
    with pytest.raises(Drifted) as drift:
        shop.apply(preview)
    assert catalog(shop) == before
    assert "ALGORITHM=COPY" in " ".join(drift.value.preview.warnings)
    shop.apply(drift.value.preview)
    assert catalog(shop) != before


def test_a_statement_that_cannot_work_gets_no_card(shop, subtests):
    shop.run("CREATE INDEX by_status ON orders (status)")
    before = catalog(shop)
    cases = [
        "CREATE INDEX i ON orders (nope)",
        "CREATE INDEX by_status ON orders (placed)",
        "ALTER TABLE orders ADD status INT",
        "ALTER TABLE orders DROP COLUMN nope",
        "ALTER TABLE orders RENAME COLUMN nope TO other",
        "CREATE TABLE orders (id INT)",
        "CREATE TABLE fresh (id INT, id INT)",
        "DROP INDEX nope" + " ON orders" * shop.is_mysql,
        "ALTER TABLE orders ADD tag INT; CREATE INDEX i ON orders (tagg)",
    ]
    if shop.engine != "sqlite":
        cases += [
            "ALTER TABLE orders DROP CONSTRAINT nope",
            "ALTER TABLE orders ADD FOREIGN KEY (id) REFERENCES nope (id)",
            "ALTER TABLE orders ADD FOREIGN KEY (nope) REFERENCES customers (id)",
            "DROP TABLE customers",
            "TRUNCATE customers",
        ]
    for sql in cases:
        with subtests.test(sql), pytest.raises(ToolError, match="Nothing"):
            card(shop, sql)
    assert catalog(shop) == before


def test_a_script_may_name_what_it_creates_and_frees(shop):
    plan = card(
        shop,
        "CREATE TABLE tags (id INT PRIMARY KEY, order_id INT, FOREIGN KEY (order_id) REFERENCES orders (id));"
        "ALTER TABLE tags ADD label VARCHAR(9); ALTER TABLE tags RENAME TO labels;"
        "CREATE INDEX by_label ON labels (label); CREATE TABLE tags (id INT);"
        "DROP TABLE labels; DROP TABLE items; DROP TABLE notes; DROP TABLE orders",
    )
    assert "could not be asked" not in " ".join(plan.warnings), plan.warnings
    assert any(line.startswith("Statement 4: It scans") for line in plan.warnings)
    for step in plan.steps or [plan]:
        shop.apply(step)
    assert sorted(shop.tables()) == ["customers", "tags"]


@on(*SERVERS)
def test_a_partitioned_table_is_not_refused(empty):
    if empty.is_mysql:
        empty.run("CREATE TABLE log (id INT, a INT) PARTITION BY RANGE (id) (PARTITION low VALUES LESS THAN (9))")
        more = "ALTER TABLE log ADD PARTITION (PARTITION high VALUES LESS THAN (99))"
    else:
        empty.run(
            "CREATE TABLE log (id INT, a INT) PARTITION BY RANGE (id)",
            "CREATE TABLE low PARTITION OF log FOR VALUES FROM (0) TO (9)",
            "CREATE TABLE high (id INT, a INT)",
        )
        more = "ALTER TABLE log ATTACH PARTITION high FOR VALUES FROM (9) TO (99)"
    empty.run("INSERT INTO log VALUES (1, 1), (2, 2)")
    assert "It scans log (2 rows" in said(empty, "CREATE INDEX by_a ON log (a)")
    for sql in (more, "CREATE INDEX by_a ON log (a)", "ALTER TABLE log ADD b INT"):
        empty.apply(card(empty, sql))
    empty.run("INSERT INTO log VALUES (50, 1, 1)")


def test_the_card_counts_what_is_lost_and_holds_the_change_to_it(shop):
    shop.run("ALTER TABLE customers ADD phone VARCHAR(9)", "UPDATE customers SET phone = '5550100' WHERE id < 3")
    preview = card(shop, "ALTER TABLE customers DROP COLUMN phone")
    assert "lost: 2 values of customers.phone" in preview.warnings[0] and preview.no_undo
    assert "lost: 3 rows of items" in said(shop, "DROP TABLE items")
    shop.run("UPDATE customers SET phone = '5550100'")
    with pytest.raises(Drifted, match="3 values"):
        shop.apply(preview)
    assert shop.value("SELECT count(phone) FROM customers") == 3


def test_the_card_names_what_depends_on_a_dropped_table(shop):
    shop.run("CREATE VIEW bodies AS SELECT body FROM notes")
    assert "view bodies" in said(shop, "DROP TABLE notes" + " CASCADE" * (shop.engine == "postgres"))


@on("postgres")
def test_cascade_drops_no_more_than_the_card_listed(shop):
    shop.run("CREATE VIEW a AS SELECT body FROM notes", "CREATE VIEW b AS TABLE a", "CREATE INDEX i ON notes (body)")
    for sql in ("ALTER TABLE notes DROP body", "ALTER TABLE notes ALTER body TYPE varchar(9)", "DROP VIEW a"):
        with pytest.raises(ToolError, match=r"cannot work.*view"):
            card(shop, sql)
    preview = card(shop, "ALTER TABLE notes DROP body CASCADE")
    assert all(name in " ".join(preview.warnings) for name in ("view a", "view b", "index i"))
    shop.run("CREATE VIEW c AS TABLE b")
    with pytest.raises(Drifted, match="view c"):
        shop.apply(preview)


@on("postgres")
def test_a_dropped_schema_lists_its_tables_and_not_the_servers_own(shop):
    shop.run("CREATE SCHEMA attic", "CREATE TABLE attic.letters (body text)")

    warnings = said(shop, "DROP SCHEMA attic CASCADE")

    assert "attic.letters" in warnings and "pg_toast" not in warnings


@on("postgres")
def test_the_card_gives_the_safer_form(shop):
    assert "CONCURRENTLY" in said(shop, "CREATE INDEX ON orders (status)")
    assert "NOT VALID" in said(shop, "ALTER TABLE notes ADD FOREIGN KEY (id) REFERENCES customers")
    assert "Safer" not in said(shop, "CREATE INDEX CONCURRENTLY ON orders (status)")
    assert "Safer" not in said(shop, "ALTER TABLE orders ADD a int")
    assert "one transaction" in said(shop, "ALTER TABLE orders ADD a int; UPDATE orders SET a = 1")
    assert "numeric(10,2) to integer" in said(shop, "ALTER TABLE customers ALTER balance TYPE int")


def test_rows_in_the_way_are_counted_unless_they_are_masked(shop):
    sql = "CREATE UNIQUE INDEX one_each ON orders (status)"
    assert "will fail" in said(shop, sql)
    assert "will fail" not in said(shop, "CREATE UNIQUE INDEX one_each ON orders (placed)")
    masked = shop.having(masked=["orders.status"])
    preview = card(masked, sql)
    with pytest.raises(ToolError) as failure:
        masked.apply(preview)
    assert "will fail" not in str(preview.warnings) and "new" not in str(failure.value)


@on(*SERVERS)
def test_with_few_grants_the_card_says_that_the_server_was_not_asked(shop):
    limited = shop.account("SELECT, INSERT, CREATE, ALTER" if shop.is_mysql else "SELECT")
    if not shop.is_mysql:
        with pytest.raises(ToolError, match="owner"):
            card(limited, "ALTER TABLE notes ADD a INT")
        shop.run(f"ALTER TABLE notes OWNER TO {limited.target.url.username}")
    preview = card(limited, "ALTER TABLE notes ADD a INT")
    assert "could not be asked" in preview.warnings[0] and "Instant" not in str(preview.warnings)
    limited.apply(preview)
    assert shop.run("SELECT a FROM notes") == [(None,)]
    assert len(shop.tables()) == 4


@on(*SERVERS)
def test_a_preview_does_not_wait_for_the_applications_transaction(shop):
    with open_transaction(shop, "UPDATE orders SET status = 'held'", "UPDATE customers SET visits = 1"):
        assert "Instant" in said(shop, "ALTER TABLE orders ADD a INT")
        assert "could not" not in said(shop, "ALTER TABLE notes ADD FOREIGN KEY (id) REFERENCES customers (id)")


@on("mariadb")
def test_a_copy_that_a_crash_left_is_dropped_and_one_in_use_is_not(shop):
    dead, alive = (f"foureyes_trial_{digit * 16}" for digit in "01")
    with connect(shop.target, 30) as other:
        other.run(f"SELECT GET_LOCK('{alive}', 0)")
        for sweep in (
            lambda: card(shop, "ALTER TABLE notes ADD a INT"),
            lambda: prune_receipts(shop.target, timedelta()),
        ):
            shop.run(f"CREATE TABLE {dead}_0 (a INT)", f"CREATE TABLE IF NOT EXISTS {alive}_0 (a INT)")
            sweep()
            assert [name for name in shop.tables() if name.startswith("foureyes")] == [f"{alive}_0"]


def test_only_a_wider_type_passes_without_a_warning():
    def keeps(old, new):
        return keeps_values(Part("column", "a", old, old), Part("column", "a", new, new))

    wider = ["int(11)>bigint(20)", "int unsigned>bigint", "varchar(5)>text", "decimal(5,2)>decimal(6,3)"]
    narrower = ["bigint>integer", "int>int unsigned", "text>varchar(5)", "decimal(5,2)>decimal(5,1)", "datetime>date"]
    assert all(keeps(*pair.split(">")) for pair in wider)
    assert not any(keeps(*pair.split(">")) for pair in narrower)


@on(*MYSQLS)
def test_a_statement_whose_grant_is_missing_gets_no_card(shop):
    limited = shop.account("SELECT, INSERT, UPDATE, DELETE")
    needs = {
        "ALTER TABLE notes ADD a INT": "ALTER",
        "RENAME TABLE notes TO memos": "ALTER",
        "CREATE INDEX by_id ON notes (id)": "INDEX",
        "CREATE TABLE memos (id INT PRIMARY KEY)": "CREATE",
        "TRUNCATE notes": "DROP",
        "DROP TABLE notes": "DROP",
    }
    for sql, grant in needs.items():
        with pytest.raises(ToolError, match=f"{grant} (grant|command denied)"):
            card(limited, sql)

    url = limited.target.url
    shop.run(f"GRANT ALTER ON {url.database}.notes TO {url.username}@localhost")
    limited.apply(card(limited, "ALTER TABLE notes ADD a INT"))
    assert shop.run("SELECT a FROM notes") == [(None,)]


@on(*MYSQLS)
def test_a_grant_through_a_role_within_a_role_counts(shop):
    limited = shop.account("SELECT")
    name, database = limited.target.url.username, limited.target.url.database
    is_mariadb = "MariaDB" in shop.run("SELECT VERSION()")[0][0]
    shop.run(
        f"CREATE ROLE inner_{name}, outer_{name}",
        f"GRANT ALTER ON {database}.* TO inner_{name}",
        f"GRANT inner_{name} TO outer_{name}",
        f"GRANT outer_{name} TO {name}@localhost",
        f"SET DEFAULT ROLE outer_{name} {'FOR' if is_mariadb else 'TO'} {name}@localhost",
    )
    limited.apply(card(limited, "ALTER TABLE notes ADD a INT"))
    assert shop.run("SELECT a FROM notes") == [(None,)]


@on("postgres")
def test_a_loss_comes_first_whatever_the_other_tables_are_called(shop):
    shop.run("CREATE TABLE lost_items (id int PRIMARY KEY)")

    first = card(shop, "ALTER TABLE lost_items ADD a int; ALTER TABLE customers DROP visits").warnings[0]

    assert "customers.visits" in first
