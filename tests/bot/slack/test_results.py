"""Which results are shown as code, and which as a table."""

import pytest

from foureyes.slack import blocks, replies
from foureyes_tools import Result, Table
from foureyes_tools.preview import MASKED

PLAN = "Gather  (rows=100)\n  ->  Seq Scan on plays\n        Filter: (track_id = 5)"
DEFINITION = "CREATE TABLE `a` (\n  `id` int NOT NULL\n)"


def post(statement, columns, rows):
    return replies.result(Result("", statement=statement, table=Table(columns, rows)), with_text=True)


@pytest.mark.parametrize(
    ("statement", "columns", "rows", "text"),
    [
        ("explain select 1", ["QUERY PLAN"], [[line] for line in PLAN.splitlines()], PLAN),
        ("EXPLAIN ANALYZE SELECT 1", ["EXPLAIN"], [[f"{PLAN}\n"]], PLAN),
        ("show create table a", ["Table", "Create Table"], [["a", DEFINITION]], DEFINITION),
    ],
)
def test_a_plan_or_a_definition_keeps_its_lines(statement, columns, rows, text):
    drawn = post(statement, columns, rows)

    assert drawn.blocks[1:] == [blocks.rich(blocks.code(text))]
    assert not drawn.files


def test_a_long_plan_is_attached_whole():
    lines = [f"  ->  Seq Scan on part_{number}" for number in range(500)]

    [file] = post("EXPLAIN SELECT 1", ["QUERY PLAN"], [[line] for line in lines]).files

    assert file == blocks.File("result.txt", "\n".join(lines).encode())


@pytest.mark.parametrize(
    ("statement", "columns", "rows"),
    [
        ('SELECT note AS "QUERY PLAN" FROM a', ["QUERY PLAN"], [[" a"]]),
        ("EXPLAIN SELECT 1", ["id", "select_type"], [["1", "SIMPLE"]]),
        ("EXPLAIN SELECT 1", ["QUERY PLAN"], [["Result"], [MASKED]]),
        ("SHOW CREATE PROCEDURE p", ["Procedure", "Create Procedure"], [["p", None]]),
    ],
)
def test_anything_else_stays_a_table(statement, columns, rows):
    assert post(statement, columns, rows).blocks[1]["type"] == "table"
