"""SQL that names an attached file, on each engine."""

from contextlib import contextmanager

import pytest

from foureyes_tools import ToolError
from foureyes_tools.sql import reading
from foureyes_tools.sql.attached import matching, sheets, stand_ins
from foureyes_tools.sql.batches import running
from foureyes_tools.sql.changes.plans import preview_change
from tests.support.proxies import PgBouncer
from tests.tools.sql.batches.support import Run
from tests.tools.sql.changes.support import ENGINES, MYSQLS, Database

BIG = 9007199254740993  # The first whole number that a float cannot hold.
TABLES = f"""
CREATE TABLE items (id BIGINT PRIMARY KEY, code VARCHAR(8), label VARCHAR(40), price DECIMAL(10, 2), due DATE);
INSERT INTO items (id, code, label) VALUES (1, '007', 'a'), (2, '7', 'b'), ({BIG - 1}, '7x', 'c'), ({BIG}, '70', 'd');
CREATE TABLE people (id INT PRIMARY KEY, email VARCHAR(40), visits INT);
INSERT INTO people VALUES (1, 'ann@secret.example', 0), (2, 'bo@secret.example', 0);
"""


@pytest.fixture(scope="module", params=ENGINES)
def shop(request, new_database):
    database = Database(request.param, new_database(request.param)).create(TABLES)
    yield database
    database.drop()


@contextmanager
def attached(content, name="fixes.csv"):
    sheet = sheets.read(name, content.encode())
    with stand_ins.using({sheets.table_name(name): lambda: sheet}) as files:
        yield files


def rows(database, sql):
    return [tuple(row) for row in reading.read(database.target, sql).table.rows]


def join_update(database, table, assignments, on):
    if database.is_mysql:
        return f"UPDATE {table} t JOIN fixes f ON {on} SET " + ", ".join(f"t.{each} = f.{each}" for each in assignments)
    return (
        f"UPDATE {table} AS t SET "
        + ", ".join(f"{each} = f.{each}" for each in assignments)
        + f" FROM fixes f WHERE {on}"
    )


@pytest.mark.parametrize(
    ("content", "condition", "labels"),
    [
        (f"id\n{BIG}\n001\n", "id IN (SELECT id FROM fixes)", "ad"),
        ("code\n007\n", "code IN (SELECT code FROM fixes)", "a"),
        ("code\n7\n", "code IN (SELECT * FROM FIXES)", "b"),
        ("n\n7\n", "EXISTS (SELECT 1 FROM (SELECT n AS m FROM fixes) d WHERE d.m = items.code)", "b"),
        ("id,code\n1,007\n2,8\n", "(id, code) IN (SELECT id, code FROM fixes)", "a"),
        ("label\nB\n", "LOWER(label) IN (SELECT LOWER(label) FROM fixes)", "b"),
        ("id,code\n1,70\n", "id IN (SELECT id FROM fixes) OR code IN (SELECT code FROM fixes)", "ad"),
        ("id,code\n,7\n1,\n", "id IN (SELECT id FROM fixes WHERE code IS NULL)", "a"),
    ],
)
def test_a_column_is_compared_as_the_real_column_is(shop, content, condition, labels):
    with attached(content):
        found = rows(shop, f"SELECT label FROM items WHERE {condition} ORDER BY label")
    assert "".join(label for (label,) in found) == labels


def test_a_join_sets_values_and_is_undone_without_the_file(shop):
    text = "x'); DROP TABLE items; -- \\' \"é😀\" {a,b} %s :n"[:40]
    quoted = text.replace('"', '""')
    content = f'id;code;label;price;due\n{BIG};00012;"{quoted}";1.234,50;2024-02-29\n1;;NULL;0,5;\n404;1;x;1;\n'
    sql, before = join_update(shop, "items", ["code", "label", "price", "due"], "f.id = t.id"), shop.snapshot()
    with attached(content) as files:
        preview = shop.preview(sql)
        notes = matching.notes_on(files.uses)
    assert preview.exact and preview.statement == sql and preview.rows == 2, preview.inexact
    assert [touch.table for touch in preview.touches] == ["items"]
    assert len(notes) == 1 and notes[0].startswith("1 of 3 rows") and "line 4" in notes[0]

    with attached(content):
        applied = shop.apply(preview)
    found = shop.run(f"SELECT code, label, price, due FROM items WHERE id IN (1, {BIG}) ORDER BY id")
    assert [(code, label, float(price), due and str(due)) for code, label, price, due in found] == [
        (None, "NULL", 0.5, None),
        ("00012", text.strip(), 1234.5, "2024-02-29"),
    ]
    shop.undo(applied)
    assert shop.snapshot() == before


def test_inserts_deletes_and_scripts_read_it(shop):
    with attached("id,code\n1,01\n50,050\n"):
        for sql in (
            "INSERT INTO items (id, code) SELECT id, code FROM fixes WHERE id NOT IN (SELECT id FROM items)",
            "WITH w AS (SELECT * FROM fixes) DELETE FROM items WHERE id IN (SELECT id FROM w)"
            if shop.engine != "mariadb"
            else "DELETE t FROM items t JOIN fixes USING (id)",
            "-- DELETE FROM items WHERE id IN (SELECT id FROM fixes)\n"
            "DELETE FROM items WHERE id IN (SELECT id FROM fixes); SELECT count(*) FROM fixes",
        ):
            preview_change(shop.target, sql)
            assert shop.round_trip(sql).rows == 1


def test_a_change_in_batches_reads_it_in_every_stretch(shop, monkeypatch):
    monkeypatch.setattr(running, "FIRST_ROWS", 1)
    monkeypatch.setattr(running, "STRETCH_SECONDS", 0)
    content, before = f"id,label\n1,x\n{BIG},y\n404,z\n", shop.snapshot(["items"])
    changes = {
        join_update(shop, "items", ["label"], "f.id = t.id"): "xbcy",
        "DELETE FROM items WHERE id IN (SELECT id FROM fixes)": "bc",
    }
    for sql, labels in changes.items():
        with attached(content):
            run, outcome = Run(shop, sql), None
        assert run.counts == {"items": 2} and run.shown.changes and not run.shown.no_undo
        while outcome is None:
            with attached(content):
                outcome = run.stretch()
        assert run.waits, "one stretch did it all"
        assert "".join(label for (label,) in shop.run("SELECT label FROM items ORDER BY id")) == labels
        run.undo().finish()
        assert shop.snapshot(["items"]) == before


def test_a_value_that_is_too_long_is_not_cut(shop):
    if shop.engine != "sqlite":
        with attached("id,code\n1,123456789\n"), pytest.raises(ToolError, match=r"too long|truncated"):
            shop.preview(join_update(shop, "items", ["code"], "f.id = t.id"))


def test_one_key_with_two_values_is_pointed_out(shop):
    with attached("id,label\n1,x\n1,x\n1,y\n") as files:
        assert not shop.preview(join_update(shop, "items", ["label"], "f.id = t.id")).exact
        assert "different values (line 4)" in matching.notes_on(files.uses)[1]


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM fixes",
        "UPDATE fixes SET id = 2",
        "INSERT INTO fixes (id) VALUES (2)",
        "DROP TABLE fixes",
        "CREATE TABLE fixes (id INT)",
        "CREATE VIEW kept AS SELECT id FROM fixes",
    ],
)
def test_it_cannot_be_changed_or_kept(shop, sql):
    with attached("id\n1\n"), pytest.raises(ToolError, match="attached file"):
        preview_change(shop.target, sql)


def test_it_does_not_hide_a_real_table(shop):
    with attached("id\n1\n", "People.csv"):
        with pytest.raises(ToolError, match="both an attached file and a table"):
            rows(shop, "SELECT id FROM people")
        schema = {"sqlite": "main", "postgres": "public"}.get(shop.engine, shop.target.url.database)
        assert rows(shop, f"SELECT count(*) FROM {schema}.people") == [("2",)]


def test_it_is_no_way_to_try_values_against_a_masked_column(shop):
    masked = shop.having(masked=["people.email"])
    with attached("id,email\n1,ann@secret.example\n"):
        for sql in (
            "SELECT id FROM people WHERE email IN (SELECT email FROM fixes)",
            "SELECT f.id FROM people p JOIN fixes f ON f.email = p.email",
            "SELECT p.id FROM people p JOIN fixes USING (email)",
            "SELECT id FROM people WHERE email = (SELECT email FROM fixes)",
        ):
            with pytest.raises(ToolError, match="masked"):
                rows(masked, sql)
        with pytest.raises(ToolError, match="masked"):
            preview_change(masked.target, "DELETE FROM people WHERE email IN (SELECT email FROM fixes)")
        assert "secret" not in str(rows(masked, "SELECT p.email FROM people p JOIN fixes f ON f.id = p.id"))
        assert "bo@" not in str(preview_change(masked.target, "DELETE FROM people WHERE id > (SELECT id FROM fixes)"))


def test_an_account_with_only_select_reads_it(shop):
    reader = shop if shop.engine == "sqlite" else shop.account("SELECT")
    with attached("id,zip\n2,01234\n"):
        assert rows(reader, "SELECT label, zip FROM items JOIN fixes ON fixes.id = items.id") == [("b", "01234")]


@pytest.mark.parametrize("engine", MYSQLS)
def test_text_meets_columns_of_any_collation(new_database, engine):
    collations = ["utf8mb4_unicode_ci", "utf8mb4_bin", "utf8mb3_general_ci", "latin1_swedish_ci"]
    columns = ", ".join(f"c{at} VARCHAR(9) COLLATE {each}" for at, each in enumerate(collations))
    database = Database(engine, new_database(engine)).create(f"CREATE TABLE t (id INT PRIMARY KEY, {columns})")
    database.run("INSERT INTO t VALUES (1, 'é', 'é', 'é', 'é'), (2, '?', '?', '?', '?')")
    for at in range(len(collations)):
        for content in ("name\né\n", "name\né\n😀\n"):
            with attached(content):
                assert rows(database, f"SELECT id FROM t WHERE c{at} IN (SELECT name FROM fixes)") == [("1",)]
    with attached("name,id\né,1\n"):
        sql = "UPDATE fixes f JOIN t ON t.c0 = f.name SET t.c1 = 'x'"
        assert database.round_trip(sql).rows == 1
        with pytest.raises(ToolError, match="attached file"):
            database.preview("UPDATE t JOIN fixes f ON t.id = f.id SET f.name = 'x'")
    database.drop()


def test_behind_a_pooler_it_sets_uuids_enums_and_booleans_and_leaves_nothing(new_database, server):
    key = "0b6f7a52-52d1-4c0e-9d0a-3f1c8b7e6a11"
    database = Database("postgres", new_database("postgres"))
    database.run(
        "CREATE TYPE mood AS ENUM ('calm', 'cross')",
        "CREATE TABLE accounts (id uuid PRIMARY KEY, mood mood, active boolean, seen timestamptz)",
        f"INSERT INTO accounts (id) VALUES ('{key}')",
    )
    pooler = PgBouncer(server("postgres"))
    try:
        pooled = database.having(pooler.through(database.url))
        with attached(f"id,mood,active,seen\n{key.upper()},cross,TRUE,2024-01-01T02:00:00+02:00\n") as files:
            pooled.change(join_update(database, "accounts", ["mood", "active", "seen"], "f.id = t.id"))
            assert "each has a match" in matching.notes_on(files.uses)[0]
            assert rows(pooled, "SELECT a.mood FROM accounts a JOIN fixes USING (id)") == [("cross",)]
        assert pooler.left_behind(database.url) == []
    finally:
        pooler.destroy()
    assert database.run("SELECT active, seen = '2024-01-01 00:00Z' FROM accounts") == [(True, True)]


def test_text_that_looks_like_a_number_is_kept_where_it_is_used_as_text(shop):
    joined = "CONCAT('v', {})" if shop.is_mysql else "'v' || {}"
    choice = "IIF(id > 0, phone, '')" if shop.engine == "sqlite" else "CASE WHEN id > 0 THEN phone END"
    with attached("id,version,phone\n9,1.10,555 123 456\n10,2.5,555 123 457\n"):
        texts = ", ".join(map(joined.format, ("id", "version", "phone")))
        found = rows(shop, f"SELECT {texts} FROM fixes ORDER BY id")
        assert found == [("v9", "v1.10", "v555 123 456"), ("v10", "v2.5", "v555 123 457")]
        assert rows(shop, f"SELECT {joined.format('version')} FROM fixes WHERE version > 10") == []
        later = f"SELECT 50, 'x', 'x' UNION ALL SELECT id, version, {choice} FROM fixes"
        (inserted,) = shop.preview(f"INSERT INTO items (id, code, label) {later}").changes
    assert ("1.10", "555 123 456") in {(each.after["code"], each.after["label"]) for each in inserted.rows}


def test_money_and_domains_neither_cut_nor_guess(new_database):
    database = Database("postgres", new_database("postgres"))
    database.run(
        "CREATE DOMAIN short AS varchar(3)",
        "CREATE DOMAIN tag AS short",
        "CREATE DOMAIN due AS date",
        "CREATE DOMAIN amount AS numeric(9, 2)",
        "CREATE TABLE bills (id int PRIMARY KEY, tag tag, due due, net amount, fee money)",
        "INSERT INTO bills (id) VALUES (1)",
    )
    with attached("id;tag;due;net;fee\n1;abcdef;01/02/2024;2,25;1,50\n"):
        database.change(join_update(database, "bills", ["net", "fee"], "f.id = t.id"))
        assert rows(database, "SELECT b.id FROM bills b JOIN fixes USING (net, fee)") == [("1",)]
        for column, cause in (("tag", "too long"), ("due", "year first")):
            with pytest.raises(ToolError, match=cause):
                database.change(join_update(database, "bills", [column], "f.id = t.id"))
    assert database.run("SELECT tag, due, net::text, fee::numeric::text FROM bills") == [(None, None, "2.25", "1.50")]


@pytest.mark.parametrize("selected", ["id", "DISTINCT ID", "id + 0"])
def test_a_column_that_the_file_lacks_is_not_taken_from_the_outer_table(shop, selected):
    with attached("Item ID\n1\n"):
        with pytest.raises(ToolError, match=r"no column .* item_id"):
            shop.preview(f"DELETE FROM items WHERE id IN (SELECT {selected} FROM fixes)")
        assert rows(shop, "SELECT (SELECT id + item_id FROM fixes) FROM items WHERE id = 2") == [("3",)]
