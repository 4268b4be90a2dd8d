"""Every labelled statement gets its class, or is stopped by the database."""

import pytest

from foureyes_tools import ToolError
from foureyes_tools.sql.reading import read
from foureyes_tools.sql.statements import Refused, parse
from tests.support.shared import OUR_DATA, read_cases
from tests.tools.sql.databases import DIALECT, ENGINES, contents, new_shop, target_of

HIDDEN_FROM_THE_TEXT = {"SELECT next_ticket()", "SELECT * FROM v_next_ticket"}


def category_of(target, sql):
    try:
        return next((each.category for each in parse(target, sql) if each.category != "read"), "read")
    except Refused:
        return "refuse"


@pytest.mark.parametrize("engine", ENGINES)
def test_only_reads_run_and_no_data_changes_even_for_a_superuser(engine, new_database, tmp_path):
    url = new_shop(new_database, engine, tls=True)
    target, before = target_of(url), contents(url)
    cases = read_cases(OUR_DATA / "sql/cases.jsonl")
    other = {"mysql": "MariaDB only", "mariadb": "MySQL only"}.get(engine, "nowhere")
    ours = [case for case in cases if case["dialect"] == DIALECT[engine]]
    assert len(ours) >= 13
    for case in ours:
        sql = case["sql"].replace("{SCRATCH}", str(tmp_path))
        if sql in HIDDEN_FROM_THE_TEXT:
            with pytest.raises(ToolError, match="stopped a write"):
                read(target, sql)
            continue
        is_script = sql.startswith(("SELECT 1; DELETE", "CALL", "DO"))  # Refused as a read, and a valid request.
        assert category_of(target, sql) == ("write" if is_script else case["expect"]), sql
        if case["expect"] != "read":
            with pytest.raises(Refused):
                read(target, sql)
        elif not case["why"].startswith(other):
            assert read(target, sql).table.columns, sql
    assert contents(url) == before
    assert not list(tmp_path.iterdir())
