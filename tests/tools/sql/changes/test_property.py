"""Generated rows and statements, on a server in another time zone: the preview is true, and the undo exact."""

import json
import re
import struct

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from foureyes_tools import ToolError
from foureyes_tools.sql.dialects import DIALECTS

MYSQL = """
CREATE TABLE `订单 Items` (
    `Id` INT, `区` VARCHAR(8), `Price` DECIMAL(30, 10), f FLOAT, d DOUBLE, `数据` BLOB, bits BIT(9), doc JSON,
    words TEXT, seen TIMESTAMP(6) NULL, n INT, twice BIGINT GENERATED ALWAYS AS (n * 2) STORED,
    changed TIMESTAMP(6) NOT NULL DEFAULT '2001-01-01 00:00:00' ON UPDATE CURRENT_TIMESTAMP(6),
    PRIMARY KEY (`Id`, `区`))"""
POSTGRES = """
CREATE TABLE "订单 Items" (
    "Id" INT, "区" VARCHAR(8), "Price" DECIMAL(30, 10), f REAL, d FLOAT8, "数据" BYTEA, bits BIT(9), doc JSONB,
    words TEXT, seen TIMESTAMPTZ, n INT, twice BIGINT GENERATED ALWAYS AS (n * 2) STORED, PRIMARY KEY ("Id", "区"))"""
SQLITE = POSTGRES.replace("BYTEA", "BLOB").replace("JSONB", "TEXT")
COLUMNS = ["Price", "f", "d", "数据", "bits", "doc", "words", "seen", "n"]
TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0") | st.sampled_from("'\"\\%:?|张 "), max_size=8)
KEYS = st.tuples(st.integers(0, 4), st.sampled_from(["'东'", "'b'"]))


def literals(database):
    dialect = DIALECTS[database.target.dialect]
    bits = "{}" if database.engine == "sqlite" else "B'{:09b}'"
    documents = st.none() | TEXT | st.fixed_dictionaries({"z": TEXT, "键": st.tuples(st.integers(-(2**60), 2**60))})
    each = {
        "Price": st.decimals(-(10**18), 10**18, places=10).map("{:f}".format),
        "f": st.floats(-1e30, 1e30).map(lambda x: f"{struct.unpack('f', struct.pack('f', x))[0]:.17e}"),
        "d": st.floats(-1e300, 1e300, allow_subnormal=False).map("{:.17e}".format),
        "数据": st.binary(max_size=80).map(dialect.bytes_literal),
        "bits": st.integers(0, 511).map(bits.format),
        "doc": documents.map(json.dumps).map(dialect.text_literal),
        "words": TEXT.map(dialect.text_literal),
        "seen": st.integers(0, 999_999).map("'2026-11-01 01:30:00.{:06}'".format),
        "n": st.integers(-1000, 1000).map(str),
    }
    return {name: st.just("NULL") | values | values for name, values in each.items()}


def rows_of(values):
    def spell(rows):
        return ", ".join(f"({n}, {area}, {', '.join(row[c] for c in COLUMNS)})" for (n, area), row in rows.items())

    return st.dictionaries(KEYS, st.fixed_dictionaries(values), min_size=1, max_size=3).map(spell)


def statements(database, values, q):
    table, names = q("订单 Items"), ", ".join(map(q, ["Id", "区", *COLUMNS]))
    where = st.sampled_from(["1 = 1", f"{q('Id')} < 3", f"{q('区')} = '东'", "n IS NULL OR n > 0"])
    assignment = st.sampled_from(COLUMNS).flatmap(lambda c: values[c].map(lambda value: (c, value)))
    computed = st.sampled_from([("n", "n + 1"), ("Price", f"{q('Price')} / 3"), ("seen", "CURRENT_TIMESTAMP")])
    assignments = st.lists(assignment | computed, min_size=1, max_size=4).map(
        lambda pairs: ", ".join(f"{q(name)} = {value}" for name, value in dict(pairs).items())
    )
    clash = "ON DUPLICATE KEY UPDATE" if database.is_mysql else f"ON CONFLICT ({q('Id')}, {q('区')}) DO UPDATE SET"
    insert = f"INSERT INTO {table} ({names}) VALUES"
    one = st.one_of(
        st.builds(lambda a, w: f"UPDATE {table} SET {a} WHERE {w}", assignments, where),
        where.map(lambda w: f"DELETE FROM {table} WHERE {w}"),
        where.map(lambda w: f"UPDATE {table} SET {q('Id')} = {q('Id')} + 10 WHERE ({w}) AND {q('Id')} < 5"),
        st.builds(lambda r, a: f"{insert} {r} {clash} {q(a[0])} = {a[1]}", rows_of(values), assignment),
    )
    return insert, st.lists(one, min_size=1, max_size=3).map("; ".join)


@pytest.fixture
def abroad(empty):
    """Sessions start in another time zone than the test's own."""
    if empty.is_mysql:
        return empty.having(f"{empty.url}?init_command=SET+time_zone%3D'%2B08:00'")
    if empty.engine == "postgres":
        empty.run(f"ALTER DATABASE {empty.target.url.database} SET timezone = 'America/New_York'")
    return empty


def test_generated_changes_are_previewed_truly_and_undone_exactly(abroad):
    abroad.create(MYSQL if abroad.is_mysql else POSTGRES if abroad.engine == "postgres" else SQLITE)
    q = ("`{}`" if abroad.is_mysql else '"{}"').format
    values = literals(abroad)
    insert, requests = statements(abroad, values, q)
    # CHECKSUM TABLE is not stable for JSON, and a FLOAT's text is rounded.
    extra = ", CAST(f AS DOUBLE)" if abroad.is_mysql else ""
    abroad.snapshot = lambda _: sorted(map(repr, abroad.run(f"SELECT t.*{extra} FROM {q('订单 Items')} t")))
    done = []

    @settings(max_examples=25, phases=[Phase.generate])
    @given(rows_of(values), requests)
    def check(rows, sql):
        abroad.run(f"DELETE FROM {q('订单 Items')}", f"{insert} {rows}")
        before = abroad.snapshot(None)
        try:
            preview = abroad.preview(sql)
        except ToolError as error:
            assert re.search("(?i)would change nothing|duplicate|unique", str(error)), error
            return
        assert preview.exact, preview.inexact
        applied = abroad.apply(preview)
        net = sum(len(c.rows) * {"insert": 1, "update": 0, "delete": -1}[c.kind] for c in preview.changes)
        assert len(abroad.snapshot(None)) == len(before) + net
        if abroad.snapshot(None) != before:
            abroad.undo(applied)
            done.append(sql)
        assert abroad.snapshot(None) == before

    check()
    assert len(done) >= 10
