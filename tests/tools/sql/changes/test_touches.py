"""Policy learns of every table that a statement reads or changes, whatever name it goes by."""

import pytest

from foureyes_tools.sql import reading
from tests.tools.sql.changes.support import MYSQLS

VIEWS = """
CREATE VIEW recent AS SELECT id, status FROM orders WHERE id > 1;
CREATE VIEW newest AS SELECT id, status FROM recent WHERE id > 2"""
ANYWHERE = "None: insert update delete"
EVERYWHERE = {
    "CREATE TABLE copy AS SELECT c.name FROM customers c, orders o": [
        "copy: schema",
        "customers: read",
        "orders: read",
    ],
    "CREATE VIEW shown AS SELECT * FROM recent": ["shown: schema", "recent: read", "orders: read"],
    "INSERT INTO notes (id) SELECT id FROM newest": ["notes: insert", "newest: read", "recent: read", "orders: read"],
    "UPDATE customers SET visits = 1 WHERE id = 1; INSERT INTO notes (id, body) SELECT 7, MIN(name) FROM customers": [
        *("customers: update", "notes: insert", "customers: read")
    ],
    "DROP VIEW newest": ["newest: schema delete"],
}
SERVERS = {
    "DELETE FROM newest": ["newest: delete", "recent: delete", "orders: delete", "items: delete", "notes: update"],
    "UPDATE notes SET body = noisy() WHERE id = 1": ["notes: update", ANYWHERE],
}
MYSQL = {
    **SERVERS,
    "UPDATE notes n JOIN orders o ON o.id = n.order_id JOIN customers c ON c.id = o.customer_id "
    "SET n.body = c.name, o.status = 'x'": ["notes: update", "orders: update", "customers: read"],
    "CREATE EVENT nightly ON SCHEDULE EVERY 1 DAY DO UPDATE notes SET body = ''": ["None: schema insert update delete"],
}
ONLY = {
    "sqlite": {"DELETE FROM recent": ["recent: delete", "orders: delete", ANYWHERE, "items: delete", "notes: update"]},
    "postgres": {
        **SERVERS,
        "MERGE INTO notes USING customers c ON c.id = notes.id WHEN MATCHED THEN UPDATE SET body = c.name "
        "WHEN NOT MATCHED THEN INSERT (id) VALUES (c.id)": ["notes: update insert", "customers: read"],
        "WITH gone AS (DELETE FROM items USING orders RETURNING line) INSERT INTO notes (id) SELECT line FROM gone": [
            *("notes: insert", "items: delete", "orders: read")
        ],
        "SELECT name INTO copy FROM customers": ["copy: schema", "customers: read"],
        "CREATE TABLE copy AS TABLE customers": ["copy: schema", "customers: read"],
        "DELETE FROM log_low": ["log_low: delete", "log: delete"],
        "TRUNCATE log_low": ["log_low: schema delete", "log: schema delete"],
        "INSERT INTO notes (id) SELECT id FROM log_low": ["notes: insert", "log_low: read", "log: read"],
        "INSERT INTO ruled VALUES (1)": ["ruled: insert", ANYWHERE],
        "DROP SCHEMA public CASCADE": ["None: schema delete"],
    },
    **dict.fromkeys(MYSQLS, MYSQL),
}
EXTRAS = {
    "sqlite": "CREATE TRIGGER instead INSTEAD OF DELETE ON recent BEGIN DELETE FROM notes; END",
    "postgres": """
        CREATE FUNCTION noisy() RETURNS text LANGUAGE sql AS 'SELECT 1::text';
        CREATE TABLE log (id INT PRIMARY KEY) PARTITION BY RANGE (id);
        CREATE TABLE log_low PARTITION OF log FOR VALUES FROM (0) TO (9); INSERT INTO log VALUES (5);
        CREATE TABLE ruled (id INT PRIMARY KEY); CREATE RULE also AS ON INSERT TO ruled DO ALSO DELETE FROM notes""",
    **dict.fromkeys(MYSQLS, "CREATE FUNCTION noisy() RETURNS TEXT NO SQL RETURN 'x'"),
}


def touched(preview):
    return sorted(f"{touch.table}: {' '.join(touch.kinds)}" for touch in preview.touches)


def test_touches_reach_behind_views_partitions_and_sources(shop, subtests):
    shop.create(VIEWS).create(EXTRAS[shop.engine])
    for sql, expected in (EVERYWHERE | ONLY[shop.engine]).items():
        if sql.startswith("MERGE") and int(shop.value("SHOW server_version_num")) < 150_000:
            continue
        with subtests.test(sql):
            assert touched(shop.preview(sql)) == sorted(expected)

    assert shop.preview("INSERT INTO notes (id) SELECT id FROM newest").rows == 1
    assert touched(reading.describe(shop.target, "SELECT * FROM newest")) == [
        *("newest: read", "orders: read", "recent: read")
    ]
    if shop.engine == "postgres":
        assert shop.preview("INSERT INTO ruled VALUES (1)").fires_triggers


@pytest.mark.parametrize("engine", MYSQLS)
def test_a_view_whose_definition_is_hidden_could_lead_anywhere(shop):
    blind = shop.create(VIEWS).account("SELECT, DELETE")

    assert touched(blind.preview("DELETE FROM recent")) == ["None: delete", "recent: delete"]
    assert touched(reading.describe(blind.target, "SELECT * FROM recent")) == ["None: read", "recent: read"]
