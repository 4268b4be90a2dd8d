"""One change on several databases, through Slack."""

import gc

import pytest

from foureyes.settings import SettingsError
from tests.scenarios.later.conftest import at
from tests.support.model import call
from tests.support.servers import run_sql
from tests.support.world import APPROVALS, SHOP

NAMES = ("staging", "shard1", "shard2")
RAISE = "UPDATE customers SET balance = balance + 1 WHERE id = 1"


class Shards:
    def __init__(self, world, urls):
        self.world, self.urls = world, dict(zip(NAMES, urls, strict=True))
        for url in urls:
            run_sql(url, *SHOP)

    def start(self, more="", **extras):
        """`extras` are further lines for a database's section."""
        sections = [
            f'[databases.{name}]\nurl = "{url}"\n' + (extra if "users" in extra else f'users = ["everyone"]\n{extra}')
            for name, url in self.urls.items()
            for extra in [extras.get(name, "")]
        ]
        rollout = '[rollouts.everywhere]\nstages = [["staging"], ["shard1", "shard2"]]'
        return self.world.start("\n".join([*sections, rollout, more]))

    def sql(self, name, *statements):
        return run_sql(self.urls[name], *statements)

    def firsts(self):
        return [self.sql(name, "SELECT balance FROM customers WHERE id = 1")[0][0] for name in NAMES]

    def ask(self, sql=RAISE):
        return self.world.mention(f"sql everywhere {sql}")

    def press(self, card, label, by=None):
        opened = self.world.click(by or self.world.requester, self.world.slack.current(card), label)
        return opened.card if opened else self.world.slack.current(card)

    def block(self, name):
        """Make the statement fail there, in a way that changes no preview."""
        self.sql(name, "CREATE TABLE gate (shut INTEGER)", "INSERT INTO gate VALUES (1)")
        refuse = "SELECT RAISE(ABORT, 'closed for maintenance') FROM gate"
        self.sql(name, f"CREATE TRIGGER closed BEFORE UPDATE ON customers BEGIN {refuse}; END")


@pytest.fixture
def shards(small_world, new_database):
    return Shards(small_world, [new_database("sqlite") for _ in NAMES])


@pytest.fixture
def servers(small_world, new_database):
    return Shards(small_world, [new_database(engine) for engine in ("postgres", "mariadb", "mysql")])


def marked(card):
    return [name for name in NAMES for line in card.text.split("\n") if f". {name} " in line and "Differs" in line]


def test_one_card_and_one_approval_change_every_database_and_one_undo_restores_them(servers):
    world = servers.start()
    servers.sql("shard1", "UPDATE customers SET balance = 555 WHERE id = 1")
    world.model.script(call("change_database", database="everywhere", sql=RAISE), "Done everywhere.")
    thread = world.mention("raise it everywhere")
    assert (marked(thread.card), "556" in thread.card.text) == (["shard1"], True)

    card = world.approve(thread.card)

    assert (world.status(), len(thread.cards), servers.firsts()) == ("applied", 1, [101, 556, 101])
    assert all(f"{name}: " in world.results_seen()[0] for name in NAMES)
    assert "What really changed" not in card.text
    world.approve(servers.press(card, "Undo"))
    assert servers.firsts() == [100, 555, 100]
    assert world.request(2).revision.step_databases == ["shard2", "shard1", "staging"]


def test_drift_stops_it_and_what_is_left_gets_a_new_preview_and_new_votes(servers):
    world = servers.start()
    thread = servers.ask()
    servers.sql("shard1", "UPDATE customers SET balance = 555 WHERE id = 1")

    card = world.approve(thread.card)
    assert (world.status(), servers.firsts(), card.buttons) == ("partly applied", [101, 555, 100], ["Resume", "Undo"])
    servers.press(card, "Resume", world.bystander)
    assert world.status() == "partly applied"
    card = servers.press(card, "Resume")
    assert (world.status(), servers.firsts(), "556" in card.text) == ("pending", [101, 555, 100], True)
    card = world.approve(card)

    assert (world.status(), servers.firsts()) == ("applied", [101, 556, 101])
    assert thread.text.count("Request 1: done") == 1
    world.approve(servers.press(card, "Undo"))
    assert servers.firsts() == [100, 555, 100]


def test_a_script_that_fails_halfway_through_one_database_goes_on_from_that_step(servers):
    world = servers.start()
    servers.sql("shard1", "INSERT INTO orders VALUES (13, 1, 'one')")

    script = f"{RAISE}; CREATE INDEX by_customer ON orders (customer_id, id); INSERT INTO orders VALUES (13, 2, 'new')"
    card = world.approve(servers.ask(script).card)

    assert (world.status(), servers.firsts()) == ("partly applied", [101, 101, 100])
    servers.sql("shard1", "DELETE FROM orders WHERE id = 13")
    card = servers.press(card, "Resume")
    world.approve(card)
    assert (world.status(), servers.firsts()) == ("applied", [101, 101, 101])
    assert [servers.sql(name, "SELECT note FROM orders WHERE id = 13") for name in NAMES] == [[("new",)]] * 3


def test_after_a_failure_it_goes_on_with_its_votes_if_the_rest_is_the_same(shards, clock):
    shards.block("shard2")
    world = shards.start()
    card = world.approve(shards.ask().card)
    assert (world.status(), shards.firsts()) == ("partly applied", [101, 101, 100])
    assert "stopped at shard2" in card.text

    shards.press(card, "Resume")
    assert (world.status(), shards.firsts()) == ("partly applied", [101, 101, 100])
    shards.sql("shard2", "DELETE FROM gate")
    shards.start()
    shards.press(card, "Resume")

    assert (world.status(), shards.firsts()) == ("applied", [101, 101, 101])
    assert len(world.audit("vote")) == 1


def test_the_database_that_failed_is_not_left_locked(shards):
    shards.block("shard2")
    world = shards.start()
    # A collection would free the lock, sooner or later.
    gc.disable()
    try:
        world.approve(shards.ask().card)
        shards.sql("shard2", "DELETE FROM gate")
    finally:
        gc.enable()

    assert shards.sql("shard2", "SELECT * FROM gate") == []


def test_votes_do_not_outlast_a_cards_life_or_a_rejection_of_the_rest(shards, clock):
    shards.block("shard2")
    world = shards.start()
    card = world.approve(shards.ask().card)
    shards.sql("shard2", "DELETE FROM gate")
    clock.go_to(world, "2027-03-05T12:00Z")

    card = shards.press(card, "Resume")
    assert world.status() == "pending"
    world.reject(card)
    assert world.status() == "partly applied"
    shards.press(card, "Resume")

    assert (world.status(), shards.firsts()) == ("pending", [101, 101, 100])


def test_one_that_stopped_can_be_undone_and_then_cannot_go_on(shards):
    shards.block("shard2")
    world = shards.start()
    card = world.approve(shards.ask().card)
    shards.sql("shard2", "DELETE FROM gate")
    shards.sql("shard1", "UPDATE customers SET balance = 9 WHERE id = 1")

    undo = shards.press(card, "Undo")
    world.click(world.requester, card, "Resume")
    assert "shard1 is left" in undo.text
    assert world.request(undo).revision.step_databases == ["staging"]
    world.approve(undo)

    assert (world.status(), shards.firsts()) == ("partly applied", [100, 9, 100])
    assert world.slack.current(card).buttons == ["Undo"]


def test_drift_in_the_first_database_asks_again_with_nothing_changed(shards):
    world = shards.start()
    card = shards.ask().card
    shards.sql("staging", "UPDATE customers SET balance = 555 WHERE id = 1")

    card = world.approve(card)

    assert (world.status(), shards.firsts(), marked(card)) == ("pending", [555, 100, 100], ["staging"])
    assert world.edit(card, world.requester, sql=RAISE.replace("+ 1", "+ 2")) == {}
    world.approve(world.slack.current(card))
    assert shards.firsts() == [557, 102, 102]


def test_a_database_with_no_rows_is_marked_and_passed_over_unless_it_has_some_by_then(shards):
    world = shards.start()
    shards.sql("shard1", "DELETE FROM orders WHERE id > 10")
    card = shards.ask("DELETE FROM orders WHERE id = 11").card
    assert marked(card) == ["shard1"]
    world.approve(shards.press(world.approve(card), "Undo"))
    assert (world.status(), world.status(2)) == ("applied", "applied")

    card = shards.ask("DELETE FROM orders WHERE id = 12").card
    shards.sql("shard1", "INSERT INTO orders VALUES (12, 2, 'late')")
    world.approve(card)

    assert world.status(3) == "partly applied"
    assert [len(shards.sql(name, "SELECT 1 FROM orders WHERE id = 12")) for name in NAMES] == [0, 1, 1]
    assert shards.ask("DELETE FROM orders WHERE id = 99").cards == []


def test_it_is_not_partly_applied_while_every_database_so_far_was_passed_over(shards):
    shards.block("shard1")
    world = shards.start()
    shards.sql("staging", "UPDATE customers SET balance = 0 WHERE id = 1")
    sql = f"{RAISE} AND balance > 0"

    card = world.approve(shards.ask(sql).card)
    assert (world.status(), shards.firsts()) == ("failed", [0, 100, 100])
    assert not {"Resume", "Undo"} & set(card.buttons)

    shards.sql("shard1", "DROP TRIGGER closed")
    for number, decide, ending in ((2, world.reject, "rejected"), (3, world.approve, "applied")):
        card = shards.ask(sql).card
        shards.sql("shard1", f"UPDATE customers SET balance = {number} WHERE id = 1")
        card = world.approve(card)
        assert world.status(number) == "pending"
        decide(card)
        assert world.status(number) == ending
    assert shards.firsts() == [0, 4, 101]


def test_one_round_of_votes_must_satisfy_every_databases_rules(shards):
    rule = '[[approvals.rules]]\ndatabase = "{}"\n{}\n'.format
    world = shards.start(rule("staging", "required = 0") + rule("shard2", 'approvers = ["U0BYSTANDER"]'))
    card = shards.ask().card

    card = world.approve(world.approve(card), world.second)
    assert shards.firsts() == [100, 100, 100]
    world.approve(card, world.bystander)

    assert shards.firsts() == [101, 101, 101]


def test_any_one_database_can_refuse_it(shards):
    shards.sql("shard2", "ALTER TABLE orders RENAME TO bookings")
    deny = '[[approvals.rules]]\ndatabase = "shard1"\nkind = "{}"\ntable = "customers"\ndeny = true\n'.format
    for settings, extras, sql, cause in [
        (deny("update"), {}, RAISE, "on shard1"),
        (deny("read"), {}, RAISE, "forbids reading"),
        ("", {"shard2": 'users = ["U0SECOND"]'}, RAISE, "may not use the database shard2"),
        ("", {"shard1": 'channels = ["C0APPROVALS"]'}, RAISE, "shard1 cannot be used here"),
        ("", {}, "DELETE FROM orders WHERE id = 10", "On shard2"),
        ("", {}, "SELECT * FROM customers", "is a rollout"),
    ]:
        shards.start(settings, **extras)
        thread = shards.ask(sql)
        assert (thread.cards, cause in thread.text) == ([], True), thread.text


def test_each_database_keeps_its_masking_and_its_approvals_channel(shards):
    world, own = shards.world, 'approvals_channel = "C0SHARDS"\n'
    world.slack.add_channel("C0SHARDS", "shards")
    shards.sql("shard2", "UPDATE customers SET email = 'hidden@shard.example' WHERE id = 3")
    shards.start(shard1=own, shard2=f'{own}masked = ["customers.email"]')

    world.dm("sql everywhere DELETE FROM customers WHERE id = 3")
    (card,) = world.posted_in("C0SHARDS")
    world.approve(card)

    assert "third@secret.example" in card.text
    assert "hidden@shard.example" not in world.slack.transcript()
    assert (world.status(), world.posted_in(APPROVALS)) == ("applied", [])
    shards.start(shard1=own, shard2='approvals_channel = "C0OPS"')
    assert "approvals channels" in world.dm(f"sql everywhere {RAISE}").text


def test_each_database_waits_for_its_own_window(shards, clock):
    rule = '[[approvals.rules]]\ndatabase = "{}"\nwindow = "02:00-05:00 {}"\n'.format
    world = shards.start(rule("shard1", "Asia/Tokyo") + rule("shard2", "Europe/Berlin"))

    world.approve(shards.ask().card)
    assert (world.status(), shards.firsts()) == ("scheduled", [101, 100, 100])
    clock.go_to(world, "2027-03-03T17:00Z")
    assert shards.firsts() == [101, 101, 100]
    assert world.request().progress.wait.until == at("2027-03-04T01:00Z")
    clock.go_to(world, "2027-03-04T01:00Z")

    assert (world.status(), shards.firsts()) == ("applied", [101, 101, 101])


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ('[rollouts.all]\nstages = [["staging"], ["shard3"]]', r"no \[databases.shard3\]"),
        ('[rollouts.all]\nstages = [["staging"], ["staging"]]', "twice"),
        ('[rollouts.all]\nstages = [["staging"], []]', r"rollouts.all.stages\[2\]"),
        ('[rollouts.staging]\nstages = [["shard1"]]', "name of a database"),
        ('[[approvals.rules]]\ndatabase = "everywhere"', "is a rollout"),
        ('[[approvals.rules]]\nwindow = "Sat 02:00-05:00 Berlin"', r"rules\[1\].window: 'Berlin' is not a time zone"),
        ('[[approvals.rules]]\nwindow = "Sat 02:00-05:00 UTC"\ndeny = true', "window"),
    ],
)
def test_a_bad_rollout_or_window_stops_start_up(shards, settings, cause):
    with pytest.raises(SettingsError, match=cause):
        shards.start(settings)


def test_a_change_that_masking_hides_from_the_card_still_needs_new_votes(shards):
    world = shards.start(shard2='masked = ["customers.email"]')
    card = shards.ask("DELETE FROM customers WHERE id = 3").card
    shards.sql("shard2", "UPDATE customers SET email = 'new@secret.example' WHERE id = 3")
    card = world.approve(card)
    assert world.status() == "partly applied"

    card = shards.press(card, "Resume")
    assert (world.status(), len(shards.sql("shard2", "SELECT id FROM customers"))) == ("pending", 3)
    world.approve(card)

    assert (world.status(), len(shards.sql("shard2", "SELECT id FROM customers"))) == ("applied", 2)


def test_a_freeze_between_two_databases_holds_the_rest_and_then_asks_again(shards, clock):
    world = shards.start('[[approvals.rules]]\ndatabase = "shard2"\nwindow = "02:00-05:00 UTC"')
    card = world.approve(shards.ask().card)
    world.command("freeze", world.approver)
    clock.go_to(world, "2027-03-04T02:00Z")
    shards.sql("shard2", "UPDATE customers SET balance = 555 WHERE id = 1")

    world.command("unfreeze", world.approver)
    assert (world.status(), shards.firsts()) == ("pending", [101, 101, 555])
    world.approve(world.slack.current(card))

    assert shards.firsts() == [101, 101, 556]


def test_a_wide_rollout_fits_its_card_and_the_database_that_differs_is_on_it(small_world, new_database):
    urls = {f"tenant_number_{number}": new_database("sqlite") for number in range(40)}
    for url in urls.values():
        run_sql(url, *SHOP)
    run_sql(urls["tenant_number_38"], "DELETE FROM orders WHERE id = 11")
    sections = [f'[databases.{name}]\nurl = "{url}"\nusers = ["everyone"]' for name, url in urls.items()]
    world = small_world.start("\n".join([*sections, f"[rollouts.all]\nstages = [{list(urls)}]"]))

    card = world.approve(world.mention("sql all DELETE FROM customers WHERE id = 1").card)

    (differs,) = [line for line in card.text.split("\n") if "Differs" in line]
    assert ("tenant_number_38" in differs, world.status()) == (True, "applied")
    assert {len(run_sql(url, "SELECT id FROM customers")) for url in urls.values()} == {2}
