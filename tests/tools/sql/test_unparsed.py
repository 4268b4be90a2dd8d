"""Valid statements that sqlglot cannot parse are judged by their tokens."""

import pytest

from foureyes_tools.sql import lexer, unparsed
from foureyes_tools.sql.dialects import DIALECTS
from foureyes_tools.sql.statements import Refused, parse
from tests.support.shared import OUR_DATA, read_cases
from tests.tools.sql.databases import OFFLINE

ROWS = "JSON_TABLE('[{}]', '$[*]' COLUMNS (a INT PATH '$.a' DEFAULT '0' ON EMPTY)) j"


@pytest.mark.parametrize(
    ("dialect", "sql", "category", "tables", "kinds"),
    [
        ("postgres", "SELECT 1 FROM a, (b JOIN s.c USING (x)), LATERAL (TABLE d) e WHERE x <% y", "read", "abcd", "r"),
        (
            "postgres",
            "SELECT extract(day FROM o.at) FROM a o WHERE x <% y AND y IS DISTINCT FROM o.z",
            "read",
            "a",
            "r",
        ),
        (
            "postgres",
            "INSERT INTO a (x[1]) SELECT 1 FROM b ON CONFLICT (x) DO UPDATE SET y = 1, z = 2",
            "write",
            "ab",
            "iu",
        ),
        ("postgres", "WITH d AS (DELETE FROM ONLY a USING b WHERE x <% y RETURNING 1) SELECT 1", "write", "ab", "d"),
        ("mysql", f"SELECT 1 FROM {ROWS}, a USE INDEX FOR ORDER BY (i), b", "read", "ab", "r"),
        ("mysql", "UPDATE IGNORE a, b SET x = DEFAULT(x), y = REPLACE(y, 1, 2)", "write", "ab", "u"),
        (
            "sqlite",
            "INSERT OR REPLACE INTO 'a' VALUES (1) ON CONFLICT (x) DO NOTHING ON CONFLICT DO NOTHING",
            "write",
            "a",
            "id",
        ),
    ],
)
def test_its_class_tables_and_kinds_are_found(dialect, sql, category, tables, kinds):
    [statement] = parse(OFFLINE[dialect], sql)
    assert statement.tree is None
    found = (statement.category, "".join(statement.tables), "".join(kind[0] for kind in statement.kinds))
    assert found == (category, tables, kinds)


@pytest.mark.parametrize(
    ("dialect", "sql", "reason"),
    [
        ("mysql", f"SELECT 1 FROM {ROWS}, mysql.user", "credentials"),
        ("mysql", f"SELECT 1 FROM {ROWS} JOIN (hr.staff)", "another database"),
        ("mysql", f"SELECT 1 FROM {ROWS}, foureyes_receipts", "receipts"),
        ("mysql", f"SELECT sleep(1) FROM {ROWS}", "holds a connection"),
        ("mysql", f"SELECT 1 FROM {ROWS} INTO OUTFILE 'a'", "writes a file"),
        ("postgres", "SELECT 1 FROM a WHERE x <% y FOR NO KEY UPDATE", "locks rows"),
        ("postgres", "SELECT * INTO b FROM a WHERE x <% y", "INTO"),
        ("postgres", "SELECT 1 FROM a set, pg_authid WHERE x <% y", "credentials"),
        ("postgres", "UPDATE pg_class SET a = 1 WHERE x <% y", "only reads"),
        ("postgres", "EXPLAIN ANALYZE DELETE FROM a WHERE x <% y", "really run"),
    ],
)
def test_the_refusals_hold(dialect, sql, reason):
    with pytest.raises(Refused, match=reason):
        parse(OFFLINE[dialect], sql)


def test_the_tokens_never_tell_less_than_the_tree():
    compared = 0
    for case in read_cases(OUR_DATA / "sql/cases.jsonl") + read_cases(OUR_DATA / "changes/cases.jsonl"):
        name = {"postgresql": "postgres", "mariadb": "mysql"}.get(case.get("engine")) or case.get("engine")
        target = OFFLINE[name or case["dialect"]]
        dialect = DIALECTS[target.dialect]
        try:
            statements = parse(target, case["sql"])
        except Refused:
            continue
        for statement in (each for each in statements if each.tree and each.category in ("read", "write")):
            tokens = lexer.tokens_of(statement.text, dialect.grammar)
            assert {each.label(dialect) for each in unparsed.tables_in(tokens, dialect)} >= set(statement.tables), case[
                "sql"
            ]
            assert set(unparsed.kinds_in(tokens)) >= set(statement.kinds) - {"read"}, case["sql"]
            assert statement.category == "read" or unparsed.written_in(tokens, dialect), case["sql"]
            compared += 1
    assert compared > 100
