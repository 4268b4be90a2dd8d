"""Awkward definitions and statements: the preview shows what really happens, or says that it is inexact."""

import random

import pytest
from sqlalchemy.exc import DBAPIError

from foureyes_tools import ToolError
from tests.support.servers import run_sql
from tests.tools.sql.changes.awkward_cases import CASES, EXACT, INEXACT, REFUSED
from tests.tools.sql.changes.dumps import dump
from tests.tools.sql.changes.truth import assert_true, run_directly

ROUNDS = 25


@pytest.mark.parametrize(
    ("engine", "since", "setup", "requests"),
    [
        pytest.param(engine, int(since or 0), setup, requests, id=f"{engine}-{name.replace(' ', '_')}")
        for engines, name, setup, requests in CASES
        for engine, _, since in (each.partition("-") for each in engines.split())
    ],
)
def test_the_preview_is_true_or_inexact(empty, since, setup, requests):
    serial = {"sqlite": "INTEGER PRIMARY KEY AUTOINCREMENT", "postgres": "serial PRIMARY KEY"}
    setup = setup.replace("SERIAL_KEY", serial.get(empty.engine, "INT PRIMARY KEY AUTO_INCREMENT"))
    try:
        run_sql(empty.url, *filter(str.strip, setup.split(";;")))
    except DBAPIError:
        if since and int(empty.value("SHOW server_version_num")) < since * 10_000:
            return  # This server cannot have such a table.
        raise

    for sql, expected in requests.items():
        if expected == REFUSED:
            with pytest.raises(ToolError, match="answered"):
                empty.preview(sql)
            with pytest.raises(Exception, match=r"(?i)constraint|duplicate"):
                empty.run(sql)
            continue
        preview = empty.preview(sql.replace(";;", ";"))
        assert (EXACT if preview.exact else INEXACT) == expected, (sql, preview.inexact)
        assert_true(empty, sql, preview)


@pytest.mark.parametrize("engine", ["sqlite"])
def test_a_fault_of_our_own_blocks_nothing(shop, monkeypatch):
    monkeypatch.setattr("foureyes_tools.sql.changes.shadows.Shadow.hold", lambda *_: {}["secret"])

    preview = shop.preview("UPDATE customers SET visits = 1 WHERE id = 1")
    shop.apply(preview)

    assert not preview.exact and "secret" not in preview.inexact
    assert shop.value("SELECT SUM(visits) FROM customers") == 1


def generated_statement(database, dice):
    a, b, c, d = (dice.randint(1, 7) for _ in range(4))
    where = dice.choice(
        [f"id = {a}", f"id > {a}", f"n = {a % 3}", f"code < {a}", "id IN (SELECT p FROM c WHERE n < 2)"]
    )
    values = f"INTO p VALUES ({a}, {b}, 0), ({c}, {d}, 1)"
    merge = "ON DUPLICATE KEY UPDATE" if database.is_mysql else "ON CONFLICT (id) DO UPDATE SET"
    return dice.choice(
        [
            f"UPDATE p SET n = n + 1 WHERE {where}",
            f"UPDATE p SET code = {b} WHERE id = {a}",
            f"UPDATE p SET id = {b} WHERE id = {a}",
            f"DELETE FROM p WHERE {where}",
            f"INSERT INTO p VALUES ({a}, NULL, {b % 3})",
            f"INSERT {values} {merge} n = p.n + 1",
            f"INSERT IGNORE {values}" if database.is_mysql else f"INSERT {values} ON CONFLICT DO NOTHING",
            f"REPLACE {values}" if database.engine != "postgres" else f"DELETE FROM c WHERE p = {a}",
            f"UPDATE c SET n = (SELECT COUNT(*) FROM p WHERE p.n <= c.n) WHERE id > {a}",
            f"UPDATE c SET p = {b} WHERE id = {a}",
            f"INSERT INTO c SELECT {10 + a}, MAX(id), 0 FROM p",
        ]
    )


def test_generated_scripts_are_shown_truly_and_refused_only_if_they_fail(empty):
    empty.create("""
        CREATE TABLE p (id INT PRIMARY KEY, code INT UNIQUE, n INT CHECK (n < 4));
        CREATE TABLE c (
            id INT PRIMARY KEY, p INT, n INT, FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE ON UPDATE CASCADE)""")
    dice, exact = random.Random(1), 0
    for _ in range(ROUNDS):
        empty.run(
            "DELETE FROM c",
            "DELETE FROM p",
            "INSERT INTO p VALUES (1, 2, 0), (2, 3, 1), (4, NULL, 2), (5, 5, 1)",
            "INSERT INTO c VALUES (1, 1, 0), (2, 1, 2), (3, 4, 1), (6, NULL, 1)",
        )
        sql = ";; ".join(generated_statement(empty, dice) for _ in range(dice.randint(1, 4)))
        try:
            preview = empty.preview(sql.replace(";;", ";"))
        except ToolError as error:
            before, ran = dump(empty), runs(empty, sql)
            assert dump(empty) == before and ran == ("change nothing" in str(error)), (sql, error)
            continue
        if preview.exact:
            exact += 1
            assert_true(empty, sql, preview)
    assert exact > ROUNDS / 3


def runs(database, sql):
    try:
        run_directly(database, sql)
    except DBAPIError:
        return False
    return True
