"""Everyday changes on common schemas, and kinds that once went wrong, through an account that is no superuser.

Each line of `tests/data/changes/cases.jsonl` has a `setup`, the `sql` that is asked for and what to `expect`:

- `undone`: it runs, and its undo brings every table back, apart from logs and timestamps that triggers set
- `honest`: the same, or it runs and its card said beforehand that there is no undo
- `runs`: it gets a card and runs
- `read`: it is answered with `rows`

`since` is the first PostgreSQL version that has its syntax.
The cases are model-labelled. Those on Django's and Sakila's tables are read from beside the checkout.
"""

import functools
import re
import uuid

import pytest

from foureyes_tools import Applied, Approved
from foureyes_tools.sql.tools import sql_tools
from tests.support.servers import run_sql
from tests.support.shared import DATA, OUR_DATA, read_cases, shared_data
from tests.tools.sql.changes.dumps import assert_restored, dump
from tests.tools.sql.changes.support import Database, stored

OUTSIDE = "changes/cases.jsonl"
LOGS = {"audit_log", "deleted_records"}
SET_BY_TRIGGERS = {
    "supabase: updated_at plpgsql trigger": ["updated_at"],
    "supabase: updated_at by moddatetime": ["updated_at"],
}


def parameter(case):
    engine = case["engine"].replace("postgresql", "postgres")
    return pytest.param(engine, case, id=f"{engine}-" + "_".join(re.findall(r"\w+", case["name"])))


def outside_cases():
    cases = read_cases(DATA / OUTSIDE) if (DATA / OUTSIDE).exists() else []
    return [case for case in cases if case["name"].startswith(("django:", "sakila:"))]


@pytest.fixture(scope="module")
def owned_postgres(new_database):
    """One database for every case, because making one costs more than a case does."""

    @functools.cache
    def get():
        database, owner = Database("postgres", new_database("postgres")), f"u{uuid.uuid4().hex[:10]}"
        database.run(f"CREATE USER {owner}", f"ALTER DATABASE {database.target.url.database} OWNER TO {owner}")
        return database, owner

    return get


@pytest.fixture
def database(engine, case, new_database, owned_postgres):
    settings = {"masked": case.get("masked", ())}
    if engine == "postgres":
        admin, owner = owned_postgres()
        if int(admin.value("SHOW server_version_num")) < case.get("since", 0) * 10_000:
            pytest.skip(f"It needs PostgreSQL {case['since']}.")
        admin.run(
            f"DROP OWNED BY {owner} CASCADE; DROP SCHEMA IF EXISTS public CASCADE; "
            f"CREATE SCHEMA public AUTHORIZATION {owner}"
        )
        roles = ("NONE" if sql.startswith("CREATE EXTENSION") else owner for sql in case["setup"])
        run_sql(admin.url, *(f"SET ROLE {role}; {sql}" for role, sql in zip(roles, case["setup"], strict=True)))
        yield admin.having(str(admin.target.url.set(username=owner)), **settings)
        return
    admin = Database(engine, new_database(engine), **settings)
    run_sql(admin.url, *case["setup"])
    owner = admin.account("ALL", **settings) if admin.is_mysql else admin
    if "sys." in case["sql"]:
        admin.run(f"GRANT EXECUTE ON sys.* TO {owner.target.url.username}@localhost")
    yield owner
    admin.drop()


def test_the_outside_cases_are_there():
    assert shared_data(OUTSIDE) and outside_cases()


@pytest.mark.parametrize(
    ("engine", "case"), [parameter(case) for case in read_cases(OUR_DATA / "changes/cases.jsonl") + outside_cases()]
)
def test_case(database, case):
    tools = {tool.name: tool for tool in sql_tools({"shop": database.target})}
    arguments = {"database": "shop", "sql": case["sql"]}
    if case["expect"] == "read":
        assert [list(row) for row in tools["query_database"].run(arguments).table.rows] == case["rows"]
        return

    tool, stamps = tools["change_database"], SET_BY_TRIGGERS.get(case["name"], ())
    before = dump(database, without=stamps)
    preview = stored(tool.preview(arguments))
    applied = []
    for step in preview.steps or [preview]:
        key = uuid.uuid4().hex
        outcome = tool.run(Approved(key, step), arguments)
        applied.append((Applied(key, step, outcome.receipt), outcome))
    if case["expect"] == "runs":
        return
    assert dump(database, without=stamps) != before
    if case["expect"] == "honest" and preview.no_undo:
        return

    assert not preview.no_undo
    for change, outcome in reversed(applied):
        assert not outcome.no_undo
        card = stored(tool.preview_undo(change, arguments))
        tool.run(Approved(uuid.uuid4().hex, card, undoes=change), arguments)
    assert_restored(before, dump(database, without=stamps), LOGS)
