"""What other accounts can read of ours, and what row-level security hides from us."""

import zlib
from contextlib import suppress
from dataclasses import replace

import pytest
from sqlalchemy.exc import DBAPIError

from foureyes_tools.sql import grants
from foureyes_tools.sql.changes import images
from foureyes_tools.sql.reading import read
from foureyes_tools.sql.target import Limits
from tests.support.servers import run_sql

CHANGE = "UPDATE people SET name = 'Al' WHERE id = 1"
RECEIPTS = "SELECT images FROM foureyes_receipts"


def mend(shop, findings):
    assert findings
    shop.run(*(statement for _, fix in findings for statement in fix.split(";") if statement.strip()))


def test_default_privileges_do_not_reach_the_receipts(shop):
    reporter = shop.account("SELECT").target.url
    shop.run(f"ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT ALL ON TABLES TO {reporter.username}, PUBLIC")

    applied = shop.change(CHANGE)

    with pytest.raises(DBAPIError, match="permission denied"):
        run_sql(reporter, RECEIPTS)
    assert grants.check(shop.target) == []
    shop.run(f"GRANT SELECT ON ALL TABLES IN SCHEMA public TO {reporter.username}")
    assert run_sql(reporter, RECEIPTS) == []
    shop.undo(applied)


@pytest.mark.parametrize("engine", ["postgres", "mariadb", "mysql"])
def test_doctor_finds_an_exposed_table_and_its_statement_mends_it(shop, engine):
    applied = shop.change(CHANGE)
    if engine == "postgres":
        shop.run("ALTER TABLE foureyes_receipts DISABLE ROW LEVEL SECURITY")
    reporter = shop.account("SELECT", on="foureyes_receipts").target.url
    assert run_sql(reporter, RECEIPTS)

    mend(shop, grants.check(shop.target))

    with pytest.raises(DBAPIError, match="denied"):
        run_sql(reporter, RECEIPTS)
    assert grants.check(shop.target) == []
    shop.undo(applied)


def test_a_publication_that_takes_in_the_receipts_is_reported_beforehand(shop):
    shop.run("CREATE PUBLICATION everything FOR ALL TABLES")
    try:
        assert any("everything" in warning for warning in shop.preview(CHANGE).warnings)
        mend(shop, grants.cautions(shop.target))
        shop.change(CHANGE)

        assert shop.run("SELECT tablename FROM pg_publication_tables") == [("people",)]
        assert grants.cautions(shop.target) == []
    finally:
        shop.run("DROP PUBLICATION everything")


@pytest.mark.parametrize(
    "published",
    [
        "ALL TABLES WITH (publish = 'insert')",
        "TABLES IN SCHEMA public",
        "TABLE foureyes_receipts, people (id, visits) WHERE (id > 1)",
    ],
)
def test_the_mend_of_a_publication_publishes_all_else_as_before(shop, published):
    if "ALL" not in published and int(shop.value("SHOW server_version_num")) < 150_000:
        pytest.skip("PostgreSQL 15 brought these.")
    of_people = (
        "SELECT to_jsonb(t), pubinsert, pubdelete FROM pg_publication_tables t JOIN pg_publication USING (pubname)"
    )
    if "receipts" in published:
        shop.change(CHANGE)
    shop.run(f"CREATE PUBLICATION feed FOR {published}")
    try:
        before = shop.run(f"{of_people} WHERE tablename = 'people'")

        mend(shop, grants.cautions(shop.target))
        shop.change("DELETE FROM people WHERE id = 3")

        assert shop.run(of_people) == before
        assert grants.cautions(shop.target) == []
    finally:
        shop.run("DROP PUBLICATION feed")


def test_doctor_finds_a_grant_on_one_column(shop):
    shop.change(CHANGE)
    shop.run("ALTER TABLE foureyes_receipts DISABLE ROW LEVEL SECURITY")
    shop.run("GRANT SELECT (images) ON foureyes_receipts TO PUBLIC")

    mend(shop, grants.check(shop.target))

    assert not shop.value("SELECT has_column_privilege('public', 'foureyes_receipts', 'images', 'SELECT')")


@pytest.mark.parametrize("engine", ["postgres", "mariadb"])
def test_doctor_finds_the_unencrypted_images_of_an_earlier_release(shop):
    preview = shop.preview(CHANGE)
    shop.apply(replace(preview, plan={name: value for name, value in preview.plan.items() if name != images.KEY}))
    newer = shop.change("DELETE FROM people WHERE id = 3")
    assert "Ann" in readable(shop)

    mend(shop, grants.cautions(shop.target))

    assert "Ann" not in readable(shop)
    assert grants.cautions(shop.target) == []
    shop.undo(newer)


@pytest.mark.parametrize("engine", ["postgres", "mariadb"])
def test_no_part_of_a_receipt_quotes_a_row(shop):
    shop.run("CREATE TABLE nicknames (name VARCHAR(20) PRIMARY KEY)")
    for sql in (
        "INSERT INTO nicknames VALUES ('Ann')",
        "UPDATE nicknames SET name = CONCAT(name, 'ie') WHERE name = 'Ann'; SELECT name FROM nicknames",
        "UPDATE people SET name = CONCAT('Ann', LEFT(MD5(CONCAT('', NOW())), 3)) WHERE name = 'Ann'",
        "DELETE FROM nicknames WHERE name = 'Annie'",
    ):
        applied = shop.change(sql)
        assert "Ann" not in readable(shop), sql
    shop.undo(applied)

    assert "Ann" not in readable(shop)


def readable(shop):
    """All that a subscriber, or an account with a grant on the database, can get out of the receipts."""
    found = shop.run("SELECT request_key, applied_at, summary, undone_by FROM foureyes_receipts")
    for (stored,) in shop.run(f"{RECEIPTS} WHERE images IS NOT NULL"):
        for part in stored.split("."):
            with suppress(zlib.error):
                found.append(images.unpacked_json(part.removeprefix("v2:")))
    return str(found)


@pytest.fixture
def filtered(shop):
    shop.run(
        "ALTER TABLE people ENABLE ROW LEVEL SECURITY",
        "CREATE POLICY some_rows ON people USING (id > 1)",
        "CREATE TABLE plain (id int)",
        "CREATE FUNCTION total() RETURNS bigint LANGUAGE plpgsql STABLE AS 'BEGIN RETURN count(*) FROM people; END'",
    )
    return shop.account("SELECT", limits=Limits(max_rows=1))


@pytest.mark.parametrize("sql", ["SELECT count(*) FROM people", "SELECT total()", "SELECT * FROM people"])
def test_a_result_says_that_policies_may_hide_rows(shop, filtered, sql):
    result = read(filtered.target, sql)

    assert "Row-level security" in result.table.cut and "Row-level security" in result.text
    assert read(shop.target, sql).table.cut is None
    assert read(filtered.target, "SELECT count(*) FROM plain").table.cut is None


def test_a_card_and_its_outcome_say_that_policies_may_hide_rows(shop, filtered):
    writer = shop.account("SELECT, UPDATE")

    preview = writer.preview(CHANGE)
    writer.apply(preview)

    assert "Row-level security" in " ".join(preview.warnings)
    assert "Row-level security" in " ".join(writer.outcome.notes)


def test_a_view_is_filtered_as_its_owner(shop, filtered):
    shop.run("CREATE VIEW names AS TABLE people", f"ALTER VIEW names OWNER TO {filtered.target.url.username}")

    table = read(shop.target, "SELECT count(*) FROM names").table

    assert table.rows == [["2"]] and "people" in table.cut


def test_doctor_gives_the_statement_that_shows_every_row(shop, filtered):
    mend(shop, grants.cautions(filtered.target))

    table = read(filtered.target, "SELECT count(*) FROM people").table
    assert (table.rows, table.cut) == ([["3"]], None)


def test_policies_are_named_on_a_table_that_the_account_can_read_only_in_part(shop, filtered):
    writer = shop.account("UPDATE")
    shop.run(f"GRANT SELECT (id) ON people TO {writer.target.url.username}")

    assert any("Row-level security" in each for each in writer.preview(CHANGE).warnings)


@pytest.mark.parametrize("engine", ["postgres", "mariadb", "mysql"])
def test_doctor_says_when_batches_would_have_no_undo(shop, engine):
    if engine == "postgres":
        shop.run("REVOKE CREATE ON SCHEMA public FROM PUBLIC")
    writer = shop.account("SELECT, INSERT, UPDATE, DELETE")

    assert grants.why_batches_have_no_undo(writer.target)
    assert grants.why_batches_have_no_undo(shop.target) is None
