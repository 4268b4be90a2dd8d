"""What a preview sends and fetches grows in step with the request, and large values stay on the server."""

from collections import Counter

import pytest

from foureyes_tools.sql import memory
from foureyes_tools.sql.changes import overlay
from foureyes_tools.sql.dialects.connection import WriteConnection
from foureyes_tools.sql.target import Limits
from tests.tools.sql.changes.support import counts


@pytest.fixture
def traffic(monkeypatch):
    seen, run = Counter(), WriteConnection.run

    def counted(self, sql):
        reply = run(self, sql)
        fetched = sum(len(str(value)) for row in reply.rows for value in row)
        seen.update(trips=1, sent=len(sql), rows=len(reply.rows), fetched=fetched)
        return reply

    monkeypatch.setattr(WriteConnection, "run", counted)
    return seen


def test_a_script_costs_the_same_for_each_statement(empty, traffic):
    empty.create("CREATE TABLE t (id INT PRIMARY KEY, code INT UNIQUE, n INT)")
    empty.run("INSERT INTO t VALUES " + ", ".join(f"({n}, {n}, 0)" for n in range(200)))
    forms = [
        "UPDATE t SET code = code + 1000 WHERE id = {}",
        "DELETE FROM t WHERE id = {}",
        "INSERT INTO t VALUES (500 + {0}, 500 + {0}, 0)",
    ]
    costs = []
    for numbers in (range(15), range(15, 75)):
        traffic.clear()
        preview = empty.preview("; ".join(forms[n % 3].format(n) for n in numbers))
        empty.apply(preview)
        assert preview.rows == len(numbers)
        costs.append(dict(traffic))

    assert all(costs[1][measure] <= 4.4 * costs[0][measure] for measure in costs[0]), costs


def test_an_update_of_heavy_rows_fetches_only_the_columns_that_it_needs(empty, traffic, monkeypatch):
    monkeypatch.setattr(overlay, "MAX_BYTES", 100_000)
    empty.create(
        "CREATE TABLE t (id INT PRIMARY KEY, body TEXT NOT NULL, n INT DEFAULT 2, most INT, "
        "twice INT GENERATED ALWAYS AS (n * 2) STORED, CHECK (n <= most)); CREATE INDEX by_most ON t (most)"
    )
    empty.run(
        "INSERT INTO t (id, body, n, most) VALUES " + ", ".join(f"({n}, '{'x' * 50_000}', 0, 5)" for n in range(4))
    )

    preview = empty.preview(
        "UPDATE t SET n = {}; UPDATE t SET n = n + 1 WHERE twice = 4 AND id < 3".format(
            2 if empty.engine == "sqlite" else "DEFAULT"
        )
    )

    assert traffic["fetched"] < 50_000
    assert [row.after["twice"] for row in preview.changes[0].rows] == ["6", "6", "6", "4"]
    empty.undo(empty.apply(preview))
    assert empty.run("SELECT DISTINCT n, LENGTH(body) FROM t") == [(0, 50_000)]
    assert "too large" in empty.preview("DELETE FROM t").inexact
    assert counts(empty.preview("DELETE FROM t WHERE id = 1")) == {("t", "delete", False): 1}


@pytest.mark.parametrize("engine", ["postgres", "mariadb"])
def test_a_huge_result_is_never_fetched(shop, traffic):
    if shop.is_mysql:
        shop.run("ALTER TABLE notes MODIFY body LONGTEXT")

    assert "too large" in shop.preview("UPDATE notes SET body = REPEAT('x', 5000000)").inexact
    assert traffic["fetched"] < 50_000


@pytest.mark.parametrize("engine", ["sqlite"])
def test_large_previews_take_turns_and_show_long_texts_cut(shop, monkeypatch):
    monkeypatch.setattr(overlay, "MAX_BYTES", 100_000)
    shop.run(f"UPDATE notes SET body = '{'x' * 30_000}a'")
    large = "UPDATE notes SET body = REPLACE(body, 'a', 'b')"

    assert memory.take_turn(0)
    assert not shop.having(limits=Limits(write_timeout=0.5)).preview(large).exact
    assert shop.preview("UPDATE customers SET visits = 1").exact
    memory.end_turn()
    [row] = shop.round_trip(large).changes[0].rows

    assert row.before != row.after and len(row.after["body"]) < 11_000
    assert memory.take_turn(0)
