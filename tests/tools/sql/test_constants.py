"""Numbers that a statement spells out, and numbers that it reads."""

import pytest
from sqlalchemy import make_url

from foureyes_tools.sql.constants import constant_columns
from foureyes_tools.sql.statements import parse_read
from foureyes_tools.sql.target import Target

WRITTEN = [
    "SELECT k, 5 AS n FROM t",
    "SELECT k, round(-(2 + 3.5), 1)::int AS n FROM t",
    "SELECT k, max(7) AS n FROM t GROUP BY k",
    "SELECT k, count(*) AS n FROM t GROUP BY k UNION ALL SELECT 'forecast', 70",
    "SELECT k, CASE k WHEN 'a' THEN 40 ELSE 60 END AS n FROM t",
    "SELECT k, (SELECT 9 FROM t LIMIT 1) AS n FROM t",
    "SELECT k, n FROM (VALUES ('a', 4), ('b', 6)) AS v (k, n) WHERE EXISTS (SELECT 1 FROM t)",
    "SELECT t.k, sum(v.column2) AS n FROM t JOIN (VALUES ('a', 4)) AS v ON v.column1 = t.k GROUP BY 1",
    "WITH v (k, n) AS (VALUES ('a', 4)) SELECT v.* FROM v JOIN t USING (k)",
    "WITH a AS (SELECT k, 4 AS m FROM t), b AS (SELECT * FROM a) SELECT k, x.m * 2 AS n FROM b AS x",
    "SELECT * FROM (SELECT k, id AS n FROM t UNION SELECT 'b', 3) AS u",
]
READ = [
    "SELECT * FROM t",
    "SELECT k, 100.0 * n / 7 AS n FROM t",
    "SELECT k, sum(1) AS n FROM t GROUP BY k",
    "SELECT k, count(1) AS n FROM t GROUP BY k UNION ALL SELECT 'none', 0",
    "SELECT k, sum(CASE WHEN paid THEN 1 ELSE 0 END) AS n FROM t GROUP BY k",
    "SELECT k, sum(f) AS n FROM (SELECT k, CASE WHEN paid THEN 1 ELSE 0 END AS f FROM t) AS s GROUP BY k",
    "SELECT k, sum(f) AS n FROM (SELECT k, 1 AS f FROM t UNION ALL SELECT k, -1 FROM u) AS s GROUP BY k",
    "SELECT k, CASE WHEN n > 9 THEN 9 ELSE n END AS n FROM t",
    "SELECT k, coalesce((SELECT count(*) FROM u WHERE u.k = t.k), 0) AS n FROM t",
    "SELECT k, row_number() OVER () AS n FROM t",
    "SELECT k, stock_of(3) AS n FROM t",
    "SELECT k, pg_relation_size('t') / 1024 AS n FROM t",
    "SELECT v.k, t.n FROM (VALUES ('a', 1)) AS v (k, n) JOIN t USING (k)",
    "SELECT k, count(*) FILTER (WHERE paid) AS n FROM t GROUP BY k",
    "WITH RECURSIVE r AS (SELECT k, 1 AS n FROM t UNION ALL SELECT k, n + 1 FROM r WHERE n < 3) SELECT k, n FROM r",
]


@pytest.mark.parametrize("sql", [*WRITTEN, *READ])
def test_a_number_is_traced_to_the_statement_or_to_the_rows(sql):
    statement = parse_read(Target("shop", make_url("postgresql://localhost/unused")), sql)

    assert ("n" in constant_columns(statement, ["k", "n"])) == (sql in WRITTEN)
