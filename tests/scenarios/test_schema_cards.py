"""What an approver is shown of a schema change."""

import json

import pytest

from foureyes.approvals.policy import Facts, Terms
from foureyes.approvals.request import Origin, Proposal, Request, Revision
from foureyes.slack import modals
from foureyes.slack.cards.buttons import confirmation
from foureyes_tools import Preview
from foureyes_tools.preview import NO_ROWS

DDL = Preview("Drop a", inexact=NO_ROWS, warnings=["Data is lost: 3 rows of a.", "Instant."])


def test_a_schema_change_opens_with_what_it_will_do(small_world):
    card = small_world.start().command("sql ALTER TABLE customers DROP COLUMN balance").card

    assert "No exact preview" not in card.text
    assert card.text.partition("⚠️ ")[2].startswith("Data is lost")
    assert "Approve this schema change?" in json.dumps(card.blocks)


@pytest.mark.parametrize(
    ("other", "is_described"),
    [(Preview("Update"), True), (DDL, True), (Preview("Update", inexact="The table has no key."), False)],
)
def test_a_schema_step_does_not_hide_that_a_later_step_is_inexact(other, is_described):
    plan = Preview("Two steps", inexact=NO_ROWS, warnings=DDL.warnings, steps=[DDL, other])

    assert (confirmation(plan)[1] == DDL.warnings[0]) == is_described


def test_edit_does_not_offer_another_database(small_world):
    card = small_world.start().command("sql ALTER TABLE customers ADD COLUMN tier TEXT").card

    small_world.click(small_world.approver, card, "Edit")

    assert "sql" in small_world.approver.modal.inputs and "database" not in small_world.approver.modal.inputs


@pytest.mark.parametrize("restricted", [False, True])
def test_break_glass_repeats_a_warning_only_to_a_requester_who_may_see_the_preview(restricted):
    origin, facts = Origin(id="T01:C01:1", channel="C01"), Facts(tool="t", database="shop", risk="high")
    proposal = Proposal(origin=origin, call_id="1", tool="t", requester="U0ASKER", words="", by_model=False)
    revision = Revision(arguments={}, author="U0ASKER", summary="Drop a", facts=facts, terms=Terms(requirements=[]))
    revision.restricted_rows = restricted
    request = Request(created_at=0, proposal=proposal, status="pending", revision=revision)

    assert (DDL.warnings[0] in json.dumps(modals.break_glass(request, DDL, [], {}))) != restricted


def test_a_statement_that_changes_no_rows_is_not_said_to_lack_a_preview(world_on):
    world = world_on("postgres")
    world.sql("CREATE PROCEDURE wipe() LANGUAGE sql AS 'DELETE FROM orders'")
    lacks = {
        "VACUUM": False,
        "GRANT SELECT ON orders TO public": False,
        "VACUUM orders; ANALYZE customers": False,
        "ANALYZE orders; DELETE FROM orders": True,
        "CALL wipe()": True,
        "WITH gone AS (DELETE FROM orders RETURNING id) SELECT pg_cancel_backend(0) FROM gone": True,
    }
    world.start()

    cards = {sql: world.command(f"sql {sql}").card for sql in lacks}

    assert {sql: "exact preview" in json.dumps(card.blocks) for sql, card in cards.items()} == lacks
