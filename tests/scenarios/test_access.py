"""Who may ask, who may approve, and where."""

from foureyes.slack.posting import SHARED
from foureyes_graphs import prompts
from tests.support.model import call
from tests.support.world import APPROVALS, OPS, query

UPDATE = "sql UPDATE customers SET balance = 0 WHERE id = 1"
RUNBOOK = """
[databases.shop]
users = ["U0REQUESTER"]
[runbooks.empty_account]
database = "shop"
description = "Set one customer's balance to zero."
sql = "UPDATE customers SET balance = 0 WHERE email = :email"
parameters = { email = "text" }
users = ["U0BYSTANDER"]
"""


def test_guests_outsiders_and_bots_are_refused(small_world):
    world = small_world.start('approvals.approvers = ["U0APPROVER", "U0GUEST", "U0OUTSIDER"]')
    guest = world.slack.add_person("U0GUEST", "Guest", guest=True)
    outsider = world.slack.add_person("U0OUTSIDER", "Outsider", team="T0OTHER")
    robot = world.slack.add_person("U0ROBOT", "Another bot", bot=True)
    card = world.command(UPDATE).card

    for person in (guest, outsider):
        assert world.mention("sql SELECT name FROM customers", by=person).messages == []
        assert world.refused(person) == "ask"
        world.approve(card, by=person)
    assert world.mention("sql SELECT name FROM customers", by=robot).messages == []

    assert world.balances()[0] == 100
    assert "members" in guest.open_home().text
    assert len(world.audit("refusal")) == 4


def test_nothing_is_posted_in_a_channel_shared_with_another_company(small_world):
    world = small_world.start()
    world.slack.add_channel("C0SHARED", "shared", shared=True)

    world.mention("sql SELECT name FROM customers", channel="C0SHARED")
    world.command("sql SELECT name FROM customers", channel="C0SHARED")

    assert world.posted_in("C0SHARED") == []
    assert world.told(world.requester).text == SHARED
    world.slack.add_channel(APPROVALS, "approvals", shared=True)
    assert "another company" in world.dm(UPDATE).text
    assert world.posted_in(APPROVALS) == []


def test_a_channel_shared_after_the_request_gets_no_more_data(small_world):
    world = small_world.start()
    world.model.script(query("SELECT 1"), call("ask_human", question="Which?", choices=["All"]))
    thread = world.mention("list customers")
    world.slack.add_channel(OPS, "ops", shared=True)
    world.start()
    world.model.script(query("SELECT name FROM customers"), "They are First, Second and Third.")

    world.click(world.requester, thread.last, "All")

    assert "Third" not in world.slack.transcript()
    assert thread.last.text == SHARED


def test_a_database_is_for_its_users_even_in_someone_elses_thread(world):
    world.slack.add_group("S0DBAS", "dbas", [world.requester])
    world.start('databases.shop.users = ["S0DBAS"]').store_cities()
    thread = world.mention("sql SELECT 1 AS one")
    world.model.script([query("SELECT name FROM customers"), call("query_weather_from_db", city_name="London")], "No.")

    thread.mention("list the customers", by=world.bystander)

    asked = world.model.requests[0]
    assert "balance" not in asked["messages"][0]["content"]
    assert [each["function"]["name"] for each in asked["tools"]] == ["get_weather", "ask_human"]
    refused = [each for each in world.audit("refusal") if each["person"] == "U0BYSTANDER"]
    assert [each["tool"] for each in refused] == ["query_database", "query_weather_from_db"]
    assert world.results_seen()[1:] == [prompts.ERROR.format(error=each["reason"]) for each in refused]
    assert all("database shop" in each["reason"] for each in refused)
    assert "Third" not in thread.text
    assert world.command(UPDATE, by=world.bystander).cards == []


def test_a_database_can_be_limited_to_channels_and_have_its_own_approvals_channel(small_world):
    world = small_world
    world.slack.add_channel("C0DBA", "dba")
    world.start('databases.shop.channels = ["C0DBA"]')

    assert "<#C0DBA>" in world.command(UPDATE).text
    assert "<#C0DBA>" in world.dm(UPDATE).text
    assert (len(world.audit("refusal")), world.audit("request")) == (2, [])
    assert "Approve" in world.command(UPDATE, channel="C0DBA").card.buttons

    world.start('databases.shop.approvals_channel = "C0DBA"').dm(UPDATE)
    assert world.posted_in(APPROVALS) == []
    assert "Approve" in world.posted_in("C0DBA")[-1].buttons


def test_a_runbooks_users_get_its_form_and_undo_but_no_free_sql(world):
    world.start(RUNBOOK, model=False)
    support = world.bystander

    assert "database shop" in world.command("sql SELECT 1", by=support).text
    assert (len(world.audit("refusal")), world.audit("query")) == (1, [])
    world.command("call empty_account")
    assert (world.requester.modal, "use empty_account" in world.told(world.requester).text) == (None, True)

    world.command("call empty_account", by=support)
    assert "change nothing" in world.opening(lambda: support.submit({"email": "' OR '1'='1"})).text
    world.click(support, world.dm("call empty_account", by=support).last, "Open form")
    world.submit(support, {"email": "second@secret.example"})
    card = world.approve(world.posted_in(APPROVALS)[0])
    assert world.balances() == [100, 0, 300]

    world.click(world.second, card, "Undo")
    assert (world.refused(world.second), world.request(card).undo) == ("undo", None)
    assert "empty_account" in world.told(world.second).text
    world.approve(world.click(support, card, "Undo").card)
    assert world.balances() == [100, 200, 300]


def test_a_groups_members_are_checked_at_each_click_and_submit(small_world):
    world = small_world
    world.slack.add_group("S0DBAS", "dbas", [world.approver, world.second])
    thread = world.start('approvals.approvers = ["S0DBAS"]').command(UPDATE)
    assert "S0DBAS" in thread.card.pings
    world.click(world.approver, thread.card, "Reject")

    world.slack.add_group("S0DBAS", "dbas", [world.second])
    assert set(world.submit(world.approver)) == {"reason"}
    assert [(each["person"], each["action"]) for each in world.audit("refusal")] == [("U0APPROVER", "reject")]
    world.approve(thread.card)
    world.slack.fail("usergroups.users.list", "plan_upgrade_required")
    world.approve(thread.card, by=world.second)

    assert (world.refused(world.second), world.audit("vote")) == ("approve", [])
    assert "confirm" in world.told(world.second).text
    assert world.balances()[0] == 100
    world.approve(thread.card, by=world.second)
    assert world.balances()[0] == 0


def test_a_vote_stops_counting_when_its_voter_leaves_the_group(small_world):
    world = small_world
    world.slack.add_group("S0DBAS", "dbas", [world.approver, world.second, world.bystander])
    thread = world.start('[approvals]\napprovers = ["S0DBAS"]\nrequired = 2').command(UPDATE)
    world.approve(thread.card)

    world.slack.add_group("S0DBAS", "dbas", [world.second, world.bystander])
    world.approve(thread.card, by=world.second)

    assert world.balances()[0] == 100
    world.approve(thread.card, by=world.bystander)
    assert world.balances()[0] == 0


def test_pending_and_home_show_each_person_only_what_they_may_use(world):
    world.start('databases.shop.users = ["U0REQUESTER", "U0APPROVER"]')
    world.approve(world.command(UPDATE).card)
    card = world.command("sql DELETE FROM orders WHERE id = 10").card

    def sections(text):
        waiting, _, rest = text.partition("You asked for")
        return ["Request 2" in waiting, "Request 2" in rest, "Request 1" in rest.partition("Recent changes")[2]]

    world.command("pending", by=world.approver)
    assert sections(world.told(world.approver).text) == [True, False, True]
    assert sections(world.approver.open_home().text) == [True, False, True]
    assert sections(world.requester.open_home().text) == [False, True, True]
    assert sections(world.bystander.open_home().text) == [False, False, False]
    assert card.ts.replace(".", "") in str(world.approver.home.blocks)
    assert world.mention("pending").messages == []


def test_a_job_waits_out_a_slack_fault_instead_of_refusing(small_world):
    world = small_world
    world.slack.add_group("S0DBAS", "dbas", [world.requester])
    world.start('databases.shop.users = ["S0DBAS"]')
    world.slack.fail("usergroups.users.list", "invalid_auth", 3)

    assert "Approve" in world.command(UPDATE).card.buttons
