"""The bot beside poolers, other accounts and a database that hangs."""

import json
from contextlib import closing

import pytest
from sqlalchemy.exc import DBAPIError

from foureyes.common.errors import StoreError
from foureyes.settings import Secrets
from foureyes.setup.checks import store as store_check
from foureyes.toolbox import Toolbox
from foureyes_tools import Approved, Drifted
from foureyes_tools.sql import changes
from tests.support.model import call
from tests.support.proxies import PgBouncer, Proxy
from tests.support.servers import run_sql
from tests.support.world import ADD_TEN, SHOP, TYPED_ADD_TEN, World, query
from tests.tools.sql.databases import new_account


@pytest.fixture(scope="module")
def poolers(server):
    started = {
        "transaction": PgBouncer(server("postgres")),
        "session": PgBouncer(server("postgres"), "session", pool_size=40),
    }
    yield started
    for each in started.values():
        each.destroy()


def test_a_change_and_its_undo_with_the_store_and_the_database_behind_poolers(poolers, new_database, tmp_path):
    store, shop = new_database("postgres"), new_database("postgres")
    reporter = new_account(store)
    run_sql(store, "ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO PUBLIC")
    with closing(World(tmp_path, poolers["session"].through(store), poolers["transaction"].through(shop))) as world:
        world.sql(*SHOP)

        card = world.approve(world.start().mention(TYPED_ADD_TEN).card)
        assert world.balances() == [110, 200, 300]
        world.approve(world.click(world.requester, card, "Undo").card)

        assert world.balances() == [100, 200, 300]
        assert poolers["transaction"].left_behind(shop) == []
        assert world.stored("SHOW idle_in_transaction_session_timeout") == [("10s",)]
        for table in ("foureyes_requests", "checkpoints"):
            with pytest.raises(DBAPIError, match="permission denied"):
                run_sql(reporter, f"SELECT FROM {table}")
        assert [each.level for each in store_check.check(world.bot.settings)] == ["ok"]
        run_sql(store, "GRANT SELECT ON checkpoints TO PUBLIC")
        assert "REVOKE ALL ON checkpoints FROM PUBLIC" in list(store_check.check(world.bot.settings))[-1].fix


def test_a_store_in_transaction_mode_is_refused_and_left_alone(poolers, new_database, tmp_path):
    store = new_database("postgres")

    world = World(tmp_path, poolers["transaction"].through(store), new_database("sqlite"))
    with closing(world), pytest.raises(StoreError, match="transaction mode"):
        world.start()

    assert poolers["transaction"].left_behind(store) == []
    assert run_sql(store, "SELECT tablename FROM pg_tables WHERE schemaname IN ('public', 'dbos')") == []


@pytest.fixture
def slow(small_world, server, new_database):
    """A second database, behind a proxy."""
    url = new_database("mariadb")
    run_sql(url, *SHOP)
    with closing(Proxy(server("mariadb").port)) as proxy:
        proxy.balance = lambda: run_sql(url, "SELECT balance FROM customers WHERE id = 1")[0][0]
        hosted = f"{proxy.through(url)}?connect_timeout=600"
        small_world.start(
            f'[databases.slow]\nurl = "{hosted}"\nusers = ["everyone"]\nconnections = 3\n[model]\nconcurrency = 1'
        )
        yield proxy


def test_while_one_database_hangs_another_is_answered(small_world, slow):
    world = small_world
    slow.hang()
    world.patient = False
    # More than there are job slots.
    for _ in range(70):
        world.mention("sql slow SELECT 1")
    world.model.script(query("SELECT count(*) FROM customers"), "There are three.")

    thread = world.mention("How many customers are there?", by=world.bystander)

    world.until(lambda: "There are three." in thread.text)
    assert slow.hangs and slow.accepted <= 3
    slow.resume()
    world.idle()


def test_freeze_is_answered_while_a_change_hangs_and_the_change_does_not_commit(small_world, slow):
    world = small_world
    thread = world.mention(f"sql slow {ADD_TEN}")
    slow.hang()
    world.patient = False
    world.approver.click(thread.card, "Approve")
    world.until(lambda: slow.open)

    world.mention("freeze", by=world.approver)
    world.until(lambda: world.audit("freeze"))
    slow.resume()
    world.idle()

    assert slow.balance() == 100
    world.patient = True
    world.mention("unfreeze", by=world.approver)
    world.approve(thread.card)
    assert slow.balance() == 110


@pytest.mark.parametrize("number", [2**64, -(10**400)], ids=["65 bits", "huge"])
def test_a_number_too_large_for_a_checkpoint_ends_in_an_answer(small_world, number):
    world = small_world.start()
    world.model.script(call("query_weather_from_db", city_name="Paris", rows=[{"id": number}]), "No such row.", "Hi.")

    thread = world.mention("Is it stored?")
    assert thread.last.text == "No such row."
    assert str(number) in json.dumps(world.model.requests[-1])
    values = "main_weather=a description=b temperature=1 feels_like=1 temp_min=1 temp_max=1"
    thread.mention(f"call insert_weather_to_db city_id={number} city_name=Paris {values}")
    assert "city_id" in thread.last.text

    thread.mention("hello")
    assert thread.last.text == "Hi."


def test_the_digests_of_masked_rows_are_keyed_by_the_bots_token(small_world):
    bot = small_world.start().bot
    shop = bot.settings.databases["shop"].model_copy(update={"masked": ["customers.name"]})
    settings = bot.settings.model_copy(update={"databases": {"shop": shop}})

    def target(token):
        return Toolbox(
            settings, Secrets(slack_bot_token=token, openweather_api_key="unused"), small_world.folder
        ).targets["shop"]

    preview = changes.preview(target("xoxb-one"), "DELETE FROM customers WHERE id = 3")
    with pytest.raises(Drifted):
        changes.apply(target("xoxb-two"), Approved("key", preview))
    changes.apply(target("xoxb-one"), Approved("key", preview))
    assert bot.toolbox.targets["shop"].secret == small_world.slack.bot_token
