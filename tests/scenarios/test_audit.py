"""The audit log, as people make it in Slack and read it on the command line."""

import csv
import io
import json
import re

import pytest
from click.testing import CliRunner

from foureyes.cli import main
from foureyes.playground.standin import NotAcked
from tests.support.servers import run_sql


@pytest.fixture
def audit(world, monkeypatch):
    """After a day's work, runs `foureyes audit …`."""
    world.start(model=False)
    world.command("sql SELECT name FROM customers WHERE name = '=1+1'")
    world.thread = world.command("sql UPDATE customers SET balance = 0")
    world.approve(world.thread.card, by=world.bystander)
    world.edit(world.thread.card, by=world.requester, sql="UPDATE customers SET balance = 0 WHERE id = 1")
    world.approve(world.thread.card)
    config = world.folder / "foureyes.toml"
    config.write_text(f'state.url = "{world.state_url}"\n[approvals]\nchannel = "C01"\napprovers = ["U01"]')
    monkeypatch.chdir(world.folder)
    return lambda *arguments: CliRunner().invoke(main, ["audit", *arguments, "--config", str(config)])


def test_export_lists_every_event_and_filters(world, audit):
    def events(*filters):
        return [
            json.loads(line)["event"] for line in audit("export", "--format", "jsonl", *filters).stdout.splitlines()
        ]

    assert events() == ["query", "request", "refusal", "edit", "revision", "vote", "outcome"]
    assert events("--person", "U0APPROVER") == ["vote"]
    assert events("--database", "shop", "--since", "1h") == events()
    assert events("--database", "other") == events("--until", "2020-01-01") == events("--since", "2999-01-01") == []
    assert "shop" in audit("export", "--database", "shpo").stderr
    assert "member id" in audit("export", "--person", "Ann").stderr
    assert not audit("export", "--database", "shop", "--person", "U0APPROVER", "--until", "2020-01-01").stderr
    rows = list(csv.DictReader(io.StringIO(audit("export").stdout)))
    assert [row["person"] for row in rows[2:6]] == ["U0BYSTANDER", "U0REQUESTER", "U0REQUESTER", "U0APPROVER"]
    assert json.loads(rows[4]["detail"])["statement"] == "UPDATE customers SET balance = 0 WHERE id = 1"
    assert "write a date" in audit("export", "--since", "last week").output


def test_verify_names_the_first_entry_that_is_cut_off_missing_or_altered(world, audit):
    [on_card] = re.findall(r"audit (\w{12})", world.thread.card.text)
    world.stop()
    assert audit("verify", "--hash", on_card).exit_code == 0

    run_sql(world.state_url, "DELETE FROM foureyes_audit WHERE seq = 7")
    assert audit("verify").exit_code == 0
    tampering = {
        "cut off after entry 6": "SELECT 1",
        "Entry 4 is missing": "DELETE FROM foureyes_audit WHERE seq = 4",
        "Entry 3 was altered": "UPDATE foureyes_audit SET entry = replace(entry, 'U0BYSTANDER', 'U0SECOND')",
    }
    for finding, statement in tampering.items():
        run_sql(world.state_url, statement)
        result = audit("verify", "--hash", on_card)
        assert (result.exit_code, finding in result.output) == (1, True)


def test_a_vote_whose_audit_entry_cannot_be_written_does_not_count(world, monkeypatch):
    thread = world.start().command("sql UPDATE customers SET balance = 0 WHERE id = 1")
    with monkeypatch.context() as patch:
        patch.setattr("foureyes.approvals.audit.link", lambda *_: None)
        with pytest.raises(NotAcked):
            world.approver.click(thread.card, "Approve")
    world.idle()

    assert world.request().revision.votes == []
    assert world.balances()[0] == 100
    world.slack.violations.clear()
