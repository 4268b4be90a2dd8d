"""Rows that are larger than a whole result may be."""

import tracemalloc

import pytest

from foureyes_tools.preview import MASKED
from foureyes_tools.sql.reading import read
from foureyes_tools.sql.target import Limits
from tests.tools.sql.changes.support import ENGINES


def repeated(engine, text, times):
    return f"replace(hex(zeroblob({times})), '00', '{text}')" if engine == "sqlite" else f"repeat('{text}', {times})"


@pytest.mark.parametrize("engine", ENGINES)
def test_the_row_is_shown_with_its_long_values_cut(shop, engine):
    binary = {"postgres": "bytea", "sqlite": "BLOB"}.get(engine, "LONGBLOB")
    shop.run(f"CREATE TABLE files (id INT, body TEXT, data {binary}, secret TEXT)")
    data = repeated(engine, "A", 30_000) + ("::bytea" if engine == "postgres" else "")
    shop.run(
        f"INSERT INTO files VALUES (1, 'short', NULL, ''), (2, {repeated(engine, '张', 20_000)}, NULL, 's'), "
        f"(3, '', {f'CAST({data} AS BLOB)' if engine == 'sqlite' else data}, 's'), (4, '9:x', NULL, NULL)"
    )
    target = shop.having(limits=Limits(max_bytes=40_000), masked=["files.secret"]).target

    result = read(target, "SELECT id, body, data, secret, body FROM files ORDER BY id DESC -- newest first")

    last, with_data, with_body, first = result.table.rows
    assert list(result.table.columns) == ["id", "body", "data", "secret", "body"]
    assert (first, last) == (["1", "short", None, MASKED, "short"], ["4", "9:x", None, MASKED, "9:x"])
    assert with_body[1].startswith("张" * 300) and "60,000 bytes" in with_body[1]
    assert with_data[2][2:].startswith("41" * 400) and "cut from" in with_data[2]
    assert "cut" in result.table.cut and result.table.cut in result.text


@pytest.mark.parametrize("engine", ["postgres", "mysql"])
@pytest.mark.parametrize("size", [40_000_000, 0xFFFFFF - 8], ids=["several packets", "exactly one packet"])
def test_a_huge_value_takes_no_memory(shop, size):
    tracemalloc.start()
    try:
        result = read(shop.target, f"SELECT id, repeat('x', {size}), 7 FROM people WHERE id < 3 ORDER BY id")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()

    assert [(row[0], row[2]) for row in result.table.rows] == [("1", "7"), ("2", "7")]
    assert f"{size:,}" in result.table.rows[1][1]
    assert peak < 15_000_000


def test_other_values_are_printed_as_the_server_prints_them(shop):
    values = r"'a'::char(3), '10.0.0.1'::inet, ROW(NULL, NULL), NULL::jsonb, ARRAY[true], 1.50, '\x01'::bytea, true"

    assert read(shop.target, f"SELECT {values}").table.rows == [
        ["a  ", "10.0.0.1", "(,)", None, "{t}", "1.50", r"\x01", "true"]
    ]
