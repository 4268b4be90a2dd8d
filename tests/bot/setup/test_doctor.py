import uuid

import pytest
from sqlalchemy import make_url

from foureyes.setup.checks import cards
from foureyes.setup.manifest import SCOPES
from foureyes.slack.blocks import Post
from foureyes_tools.sql.dialects.sqlite.batches import SQLiteBatching
from tests.support.model import status
from tests.support.servers import free_port, run_sql


def as_account(url, name, password="hunter2"):
    return make_url(url).set(username=name, password=password).render_as_string(hide_password=False)


def test_a_sound_install_passes_and_nothing_is_changed(install):
    install.model.script("ok")

    report = install.doctor(more='masked = ["customers.email"]', DEEPSEEK_API_KEY=install.model.api_key)

    assert report.findings and report.findings == [each for each in report.findings if each.startswith("ok")]
    assert len(install.model.requests) == 1 and install.weather.requests
    assert sorted(each.name for each in install.folder.iterdir()) == [".env", "foureyes.toml"]
    assert install.slack.messages() == [] and install.slack.connected == 0


def test_the_model_is_sent_the_fields_that_the_bot_would_send(install):
    install.model.script("ok")
    more = '[model]\nmax_tokens = 77\ndrop_fields = ["temperature", "thinking"]\nextra_fields = { seed = 1 }'

    assert install.doctor(more=more, DEEPSEEK_API_KEY=install.model.api_key).failures == []

    [sent] = install.model.requests
    assert {name: sent[name] for name in sent.keys() - {"model", "messages"}} == {"max_tokens": 77, "seed": 1}


def test_no_model_key_is_a_note(install):
    report = install.doctor()

    assert report.failures == [] and "DEEPSEEK_API_KEY" in report.at("note")[0]


def test_one_failure_hides_no_other(install):
    install.model.script(status(401))
    install.weather.status = 401

    report = install.doctor(
        more="""masked = ["customers.emial"]
        [tools]
        modules = ["absent.py"]
        [[approvals.rules]]
        database = "shop"
        table = "custmers"
        """,
        SLACK_BOT_TOKEN="",
        SLACK_APP_TOKEN="",
        DEEPSEEK_API_KEY=install.model.api_key,
        FOUREYES_STATE__URL="sqlite:///absent/state.db",
    )

    causes = ["SLACK_BOT_TOKEN", "SLACK_APP_TOKEN", "refused the key", "HTTP 401", "absent does not exist"]
    causes += ["Did you mean customers.email?", "absent.py", "Did you mean customers?"]
    assert [cause in failure for cause, failure in zip(causes, report.failures, strict=True)] == [True] * 8


def test_wrong_settings_still_let_the_tokens_be_checked(install):
    report = install.doctor(more="userz = []", SLACK_APP_TOKEN="xapp-revoked")

    assert "mean users?" in report.failures[0] and "SLACK_APP_TOKEN" in report.failures[1]


def test_a_stray_character_in_a_token_still_lets_the_databases_be_checked(install):
    report = install.doctor(SLACK_BOT_TOKEN="“xoxb-1”")

    assert "stray character" in report.failure and "previews, receipts and undo" in report.text
    assert install.slack.calls == []


def test_swapped_tokens_are_both_named(install):
    report = install.doctor(SLACK_BOT_TOKEN=install.slack.app_token, SLACK_APP_TOKEN=install.slack.bot_token)

    assert "xoxb-" in report.failures[0] and "connections:write" in report.failures[1]


def test_slack_out_of_reach_is_not_blamed_on_the_token(install):
    report = install.doctor(
        SLACK_API_URL=f"http://127.0.0.1:{free_port()}/api", SLACK_APP_TOKEN="", SLACK_SIGNING_SECRET="5ec2e7"
    )

    assert "did not answer" in report.failure and "network" in report.failure


def test_missing_scopes_are_listed_with_what_they_cost(install):
    install.slack.scopes = set(SCOPES) - {"files:write", "groups:history"}

    failure = install.doctor().failure

    assert "files:write, so it cannot attach" in failure and "groups:history" in failure and "reinstall" in failure


def test_each_channel_must_exist_have_the_bot_and_not_be_shared(install):
    install.slack.add_channel("C0APPROVALS", "approvals", bot_is_member=False)
    install.slack.add_channel("C0SHARED", "partners", shared=True)

    absent, shared, unknown = install.doctor(more='approvals_channel = "C0SHARED"\nchannels = ["C0NONE"]').failures

    assert absent.startswith("approvals.channel: #approvals") and "/invite" in absent
    assert shared.startswith("databases.shop.approvals_channel: #partners is shared")
    assert unknown.startswith("databases.shop.channels: the bot finds no channel C0NONE")


def test_a_rollouts_approvals_channel_is_checked_too(install):
    failure = install.doctor(more='[rollouts.all]\nstages = [["shop"]]\napprovals_channel = "C0NONE"').failure

    assert failure.startswith("rollouts.all.approvals_channel:") and "C0NONE" in failure


def test_people_must_be_full_members_and_groups_readable(install):
    install.slack.add_person("U0GUEST", "Guest", guest=True)
    install.slack.add_group("S0EMPTY", "empty", [])

    report = install.doctor(FOUREYES_DATABASES__SHOP__USERS="U0GUEST,U0NOBODY,S0NONE,S0EMPTY")

    guest, nobody, group = report.failures
    assert "U0GUEST is a guest" in guest and "user_not_found" in nobody and "no_such_subteam" in group
    assert "S0EMPTY is empty" in report.at("warn")[0]
    assert install.doctor(more='[api]\nusers = ["S0NONE"]').failure.startswith("api.users")
    on_call = '[approvals]\nchannel = "C0APPROVALS"\napprovers = ["U0APPROVER"]\nbreak_glass = ["S0NONE"]'
    on_call += '\n[[approvals.rules]]\napprovers = ["requester"]\n[databases.shop]\nusers = "everyone"'
    assert install.doctor(settings=on_call).failure.startswith("approvals.break_glass")


@pytest.mark.parametrize(
    ("approvals", "users", "level", "words"),
    [
        ('approvers = ["U0APPROVER", "S0DBAS"]\nrequired = 3', "everyone", "FAIL", "3 approvals and has 2 approvers"),
        ('approvers = ["S0DBAS"]\n[[approvals.rules]]\nrequired = 3', "everyone", "FAIL", "rules[1] needs 3"),
        ('approvers = ["U0APPROVER"]', "U0APPROVER", "FAIL", "self_approval = true"),
        ('approvers = ["U0APPROVER"]', "everyone", "warn", "made by an approver cannot be approved"),
        ('approvers = ["U0APPROVER"]\nrequired = 0', "everyone", "warn", "no approval"),
    ],
)
def test_a_quorum_must_be_reachable(install, approvals, users, level, words):
    install.slack.add_group(
        "S0DBAS", "dbas", ["U0APPROVER", "U0SECOND", install.slack.add_person("U0G", "Guest", True)]
    )

    report = install.doctor(
        settings=f'[databases.shop]\nusers = "{users}"\n[approvals]\nchannel = "C0APPROVALS"\n{approvals}'
    )

    assert [words in each for each in report.at(level)] == [True], report.text


def test_rules_may_name_real_tables_in_any_case_and_the_weather_table(install):
    rule = '[[approvals.rules]]\ntable = ["Customers", "main.customers", "weather"]\n'
    assert install.doctor(more=rule).failures == []

    assert "no table weather in shop" in install.doctor(more=f'{rule}database = "shop"').failure


def test_a_wrong_password_and_then_missing_grants_are_mended_by_their_fixes(install, new_database):
    url, account = new_database("mariadb"), f"w{uuid.uuid4().hex[:8]}"
    run_sql(
        url,
        "CREATE TABLE customers (id INTEGER PRIMARY KEY)",
        f"CREATE USER {account}@'127.0.0.1' IDENTIFIED BY 'hunter2'",
        f"GRANT SELECT, INSERT, UPDATE, DELETE ON {make_url(url).database}.* TO {account}@'127.0.0.1'",
    )
    wrong = install.doctor(FOUREYES_DATABASES__SHOP__URL=as_account(url, account, "hunter2x"))
    assert "databases.shop.url" in wrong.failure and "password" in wrong.failure

    install.variables["FOUREYES_DATABASES__SHOP__URL"] = as_account(url, account)
    fixes = "".join(failure.partition("Fix: ")[2] for failure in install.doctor().failures)
    assert "foureyes_receipts" in fixes
    run_sql(url, *filter(str.strip, fixes.split(";")))

    assert install.doctor().failures == []
    assert "can write" in install.doctor(FOUREYES_DATABASES__SHOP__READ_URL=as_account(url, account)).failure


def test_a_postgres_store_is_checked_without_being_migrated(install, new_database):
    url, account = new_database("postgres"), f"s{uuid.uuid4().hex[:8]}"
    run_sql(url, f"CREATE ROLE {account} LOGIN")
    install.variables["FOUREYES_STATE__URL"] = as_account(url, account)

    report = install.doctor()
    assert "each replica" in report.at("warn")[0]
    run_sql(url, *filter(str.strip, report.failure.partition("Fix: ")[2].split(";")))

    mended = install.doctor(FOUREYES_WEATHER__DATABASE="shop")
    assert (mended.failures, mended.at("warn")) == ([], [])
    assert run_sql(url, "SELECT count(*) FROM pg_tables WHERE schemaname IN ('public', 'dbos')") == [(0,)]
    run_sql(url, "CREATE TABLE foureyes_version (version_num TEXT)")
    assert "belong to postgres" in install.doctor().failure
    run_sql(url, f"ALTER ROLE {account} SET default_transaction_read_only = on")
    assert "is read-only" in install.doctor().failure


def test_a_store_that_is_down_or_is_no_database_fails(install):
    down = install.doctor(FOUREYES_STATE__URL=f"postgresql://bot:hunter2@127.0.0.1:{free_port()}/state")
    (install.folder / "foureyes.db").write_text("not a database, and long enough to be read as a header")

    assert "state.url" in down.failure and "not a database" in install.doctor().failure


def test_a_running_bot_carries_on_and_a_newer_format_is_noticed(install, small_world):
    thread = small_world.start().command("sql shop DELETE FROM orders WHERE id = 12")
    install.variables["FOUREYES_STATE__URL"] = small_world.state_url

    assert "this release reads its format" in install.doctor().text

    assert small_world.status(small_world.approve(thread.card)) == "applied"
    run_sql(small_world.state_url, "UPDATE foureyes_version SET version_num = 'later'")
    assert "newer release" in install.doctor().failure


def test_sample_cards_go_to_slack_only_when_asked_and_a_refused_one_fails(install, monkeypatch):
    def sent():
        return [each.args for each in install.slack.calls if each.method == "blocks.validate"]

    assert install.doctor().failures == [] and sent() == []
    assert install.doctor("--validate-cards").failures == []
    assert len(sent()) == len(cards.samples()) and '"table"' in str(sent()).replace("'", '"')

    monkeypatch.setattr(cards.requests, "stub", lambda *_: Post("Short", [{"type": "section"}]))
    assert "short card" in install.doctor("--validate-cards").failure


def test_each_replica_is_asked_for_its_lag(install, monkeypatch):
    run_sql(f"sqlite:///{install.folder}/copy.db", "CREATE TABLE customers (id INTEGER)")
    more = 'replica_urls = ["sqlite:///absent.db", "sqlite:///copy.db"]\nmax_lag = "5s"'

    def about_the_copy(lag):
        monkeypatch.setattr(SQLiteBatching, "lag", staticmethod(lambda _: lag))
        report = install.doctor(more=more)
        assert ["absent.db" in each for each in report.failures] == [True]
        return [each.split()[0] for each in report.findings if "copy.db" in each]

    assert [about_the_copy(lag) for lag in (None, 6, 1)] == [["warn"], ["warn"], ["ok"]]
