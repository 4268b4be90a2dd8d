"""The fence, pruning and losses, on each place that can keep a checkpoint."""

import asyncio
import sys
import tomllib
from contextlib import ExitStack, closing, contextmanager
from datetime import timedelta
from types import SimpleNamespace

import pytest
from langgraph.checkpoint.base import empty_checkpoint
from langgraph.checkpoint.conformance import checkpointer_test, validate
from langgraph.types import Interrupt

from foureyes.common.errors import SettingsError, StoreError
from foureyes.settings.loading import parse
from foureyes.setup.checks import checkpoints as doctor
from foureyes.storage.checkpoints import Bookmark, Checkpoints, CheckpointsUnavailable, in_store
from foureyes.storage.checkpoints.redis import RedisSaver
from foureyes.storage.fence import Claim, LostClaim, current_claim
from foureyes.storage.server_url import ServerUrl
from foureyes.storage.store import Store
from foureyes_tools.sql.target import parse_url
from tests.scenarios.conftest import new_store  # noqa: F401
from tests.support.checkpoint_servers import checkpoint_server  # noqa: F401
from tests.support.servers import ROOT, free_port, run_sql

THREAD = "T1:C1:1.0"
EVERYWHERE = [("sqlite", None), ("postgres", None), ("sqlite", "redis"), ("postgres", "mongodb")]
ON_SERVERS = EVERYWHERE[2:]


class Installation:
    def __init__(self, stack, url, server):
        self.stack, self.url, self.server = stack, url, server
        self.store = stack.enter_context(closing(Store(parse_url(url), timedelta(seconds=30))))
        self.start(server)

    def start(self, server=None, previous=None):
        urls = [each and ServerUrl.parse(each.url) for each in (server, previous)]
        self.checkpoints = self.stack.enter_context(closing(Checkpoints(self.store, *urls)))
        self.checkpoints.start()

    @contextmanager
    def job(self, held=True):
        mark = "?" if self.store.is_sqlite else "%s"
        claim = current_claim.set(Claim("job", "job" if held else "lost", f"SELECT 1 WHERE {mark} = {mark}"))
        try:
            yield
        finally:
            current_claim.reset(claim)

    def bookmark(self):
        return Bookmark(self.checkpoints, THREAD)

    def say(self, words, held=True, **more):
        checkpoint = empty_checkpoint() | {"channel_values": {"turn": [words]}, "channel_versions": {"turn": words}}
        with self.job(held):
            self.bookmark().put(checkpoint | more, {})

    def said(self):
        saved = self.bookmark().get()
        return saved and saved.checkpoint["channel_values"]["turn"][0]

    def counts(self):
        """Of checkpoints in the store, and on the server."""
        return run_sql(self.url, "SELECT count(*) FROM checkpoints")[0][0], self.server.count() if self.server else 0


@pytest.fixture
def install(new_store, checkpoint_server):  # noqa: F811
    with ExitStack() as stack:
        yield lambda store, kind: Installation(stack, new_store(store), kind and checkpoint_server(kind))


@pytest.mark.parametrize("places", EVERYWHERE, ids=str)
def test_a_replica_that_lost_its_job_cannot_move_pause_or_delete_a_conversation(install, places):
    bot = install(*places)
    with pytest.raises(LostClaim):
        bot.say("stale first", held=False)
    assert bot.said() is None
    bot.say("one")

    with pytest.raises(LostClaim):
        bot.say("stale", held=False)
    with bot.job(held=False), pytest.raises(LostClaim):
        bot.bookmark().pause("task", [Interrupt({"request": 7}, "id")])
    with bot.job(held=False), pytest.raises(LostClaim):
        bot.checkpoints.forget(THREAD)

    assert (bot.said(), bot.bookmark().get().pending_writes) == ("one", [])
    bot.say("two")
    assert (bot.said(), bot.counts()) == ("two", (0, 1) if bot.server else (1, 0))
    with bot.job():
        bot.checkpoints.forget(THREAD)
    assert (bot.said(), bot.bookmark().lost, bot.counts()) == (None, None, (0, 0))


@pytest.mark.parametrize("places", ON_SERVERS, ids=str)
def test_a_replica_that_stalls_after_the_fence_does_not_prune_its_successor_s_work(install, places, monkeypatch):
    bot, accept = install(*places), in_store.accept
    bot.say("one")

    def stall(*arguments):
        accept(*arguments)
        monkeypatch.undo()
        bot.say("three")

    monkeypatch.setattr(in_store, "accept", stall)
    bot.say("two")

    assert (bot.said(), bot.counts()) == ("three", (0, 1))


@pytest.mark.parametrize("places", EVERYWHERE, ids=str)
def test_a_conversation_goes_on_after_a_replica_whose_clock_was_ahead(install, places):
    bot = install(*places)
    bot.say("one", id=f"f{empty_checkpoint()['id'][1:]}")

    bot.say("two")

    assert (bot.said(), sum(bot.counts())) == ("two", 1)


def test_a_reader_that_meets_a_prune_reads_again(install, monkeypatch):
    bot, get = install("sqlite", None), in_store.get
    bot.say("one")

    def late(*arguments):
        monkeypatch.undo()
        bot.say("two")
        return get(*arguments)

    monkeypatch.setattr(in_store, "get", late)

    assert bot.said() == "two"


@pytest.mark.parametrize("places", ON_SERVERS, ids=str)
@pytest.mark.parametrize("mishap", ["emptied", "rolled back", "damaged"])
def test_only_the_accepted_checkpoint_will_do(install, places, mishap):
    bot = install(*places)
    bot.say("one")
    backup = bot.server.backup()
    bot.say("two")

    if mishap == "damaged":
        bot.server.damage()
    else:
        bot.server.restore(backup if mishap == "rolled back" else ())

    assert (bot.said(), bool(bot.bookmark().lost)) == (None, True)
    bot.say("three")
    assert (bot.said(), bot.counts()) == ("three", (0, 1))


@pytest.mark.parametrize("value", [b"", b"other:data", b"pickle:data", b"msgpack:\x07", b"msgpack:\x93\x01\x02\xc0"])
def test_whatever_stands_in_a_checkpoint_s_place_counts_as_a_loss(install, value):
    bot = install("sqlite", "redis")
    bot.say("one")
    with bot.server.client() as client:
        [key] = client.keys()
        client.hset(key, *client.hkeys(key), value)

    assert bot.bookmark().lost


def test_only_one_reader_at_a_time_waits_for_a_server_that_hangs(install, monkeypatch):
    bot, get = install("sqlite", "redis"), RedisSaver.get_tuple
    bot.say("one")
    asked = []

    def hang(*_):
        asked.append(True)
        if len(asked) == 2:
            with pytest.raises(CheckpointsUnavailable):
                bot.said()
        raise TimeoutError

    monkeypatch.setattr(RedisSaver, "get_tuple", hang)
    for _ in range(2):
        with pytest.raises(CheckpointsUnavailable):
            bot.said()
    assert len(asked) == 2

    def alongside_another(*arguments):
        monkeypatch.undo()
        assert bot.said() == "one"
        return get(*arguments)

    monkeypatch.undo()
    assert bot.said() == "one"
    monkeypatch.setattr(RedisSaver, "get_tuple", alongside_another)
    assert bot.said() == "one"


def test_a_checkpoint_without_one_of_its_channels_is_lost(install):
    bot = install("postgres", None)
    bot.say("one")
    bot.say("two")
    assert run_sql(bot.url, "DELETE FROM checkpoint_blobs RETURNING version") == [("two",)]

    assert bot.bookmark().lost


@pytest.mark.parametrize("places", ON_SERVERS, ids=str)
def test_two_installations_share_a_server_and_a_thread(install, places):
    ours, theirs = install(*places), install(*places)
    ours.say("ours")
    theirs.say("theirs")
    assert (ours.said(), theirs.said()) == ("ours", "theirs")

    with theirs.job():
        theirs.checkpoints.forget(THREAD)

    assert (ours.said(), ours.counts()) == ("ours", (0, 1))


def test_a_conversation_follows_the_setting_and_leaves_no_copy(install, checkpoint_server):  # noqa: F811
    bot, redis, mongodb = install("sqlite", None), checkpoint_server("redis"), checkpoint_server("mongodb")
    bot.say("start")
    moves = [(redis, None, (0, 1, 0)), (redis, redis, (0, 1, 0)), (mongodb, redis, (0, 0, 1))]

    for number, (server, previous, counts) in enumerate([*moves, (None, mongodb, (1, 0, 0))]):
        before = bot.said()
        bot.start(server, previous)
        assert bot.said() == before
        bot.say(str(number))
        assert (bot.said(), (bot.counts()[0], redis.count(), mongodb.count())) == (str(number), counts)


def test_a_full_redis_leaves_the_checkpoint_to_the_store(install):
    bot = install("sqlite", "redis")
    bot.say("one")

    with bot.server.client() as client:
        client.config_set("maxmemory", 1)
        try:
            bot.say("two")
        finally:
            client.config_set("maxmemory", 0)

    assert (bot.said(), bot.counts()[0]) == ("two", 1)


def test_the_documented_rights_are_enough_on_redis(install, tmp_path):
    bot = install("sqlite", "redis")
    with bot.server.client() as client:
        client.execute_command("ACL SETUSER few on >word ~foureyes:* +hset +hgetall +hkeys +hdel")
    few = SimpleNamespace(url=f"redis://few:word@127.0.0.1:{bot.server.port}/0")
    bot.start(few)

    bot.say("one")
    bot.say("two")

    assert (bot.said(), bot.counts()) == ("two", (0, 1))
    assert [each.level for each in findings(tmp_path, checkpoints=few.url)] == ["ok"]


def findings(tmp_path, **state):
    written = {"state": state, "approvals": {"channel": "C0APPROVALS", "approvers": ["U0APPROVER"]}}
    return list(doctor.check(parse(written, tmp_path / "foureyes.toml", {})))


@pytest.mark.parametrize("places", ON_SERVERS, ids=str)
def test_doctor_and_start_up_name_a_wrong_password_without_showing_it(install, places, tmp_path):
    bot = install(*places)
    wrong = bot.server.url.replace("s3cret", "s3cret-not")

    assert [each.level for each in findings(tmp_path, checkpoints=bot.server.url)] == ["ok"]
    [refused] = findings(tmp_path, checkpoints=wrong)
    with closing(Checkpoints(bot.store, ServerUrl.parse(wrong))) as checkpoints, pytest.raises(StoreError) as stopped:
        checkpoints.start()

    assert (refused.level, bot.counts()) == ("FAIL", (0, 0))
    for said in (refused.text, str(stopped.value)):
        assert ("did not accept the account" in said, "s3cret" in said) == (True, False)


def test_doctor_warns_of_what_would_lose_conversations(install, tmp_path):
    bot = install("sqlite", "redis")
    bot.say("one")
    with bot.server.client() as client:
        client.config_set("maxmemory", "1gb", "maxmemory-policy", "allkeys-lru")
        evicting = findings(tmp_path, url=bot.url, checkpoints=bot.server.url)
        client.config_set("maxmemory", 0, "maxmemory-policy", "noeviction")

    [unnamed] = findings(tmp_path, url=bot.url)
    [down] = findings(tmp_path, checkpoints=f"redis://127.0.0.1:{free_port()}")

    assert [each.level for each in (*evicting, unnamed, down)] == ["ok", "warn", "warn", "FAIL"]
    assert "Redis holds 1 conversation" in unnamed.text


@pytest.mark.parametrize(
    "url",
    [
        "redis://:s3cret@word@127.0.0.1:1/0",
        "redis://:s3cret/word@127.0.0.1:1/0",
        "redis://:s3cret#word@127.0.0.1:1/0",
        "redis://:s3cret@127.0.0.1:1/threads",
        "redis://:s3cret@127.0.0.1:99999/0",
        "redis://:s3cret@127.0.0.1:1/0?ssl=true",
        "redis://:s3cret@127.0.0.1:1/0?decode_responses=true",
        "mongodb://bot:s3cret?word@127.0.0.1:1/threads",
        "mongodb://bot:s3cret:word@127.0.0.1:1/threads",
        "mongodb://bot:s3cret@127.0.0.1:1/threads?w=0",
        "mongodb://bot:s3cret@127.0.0.1:1/threads?tsl=true",
        "postgresql://bot:s3cret@127.0.0.1:1/threads",
        "bot:s3cret@127.0.0.1:1",
    ],
)
def test_a_malformed_url_is_refused_without_its_password(url):
    with pytest.raises((ValueError, SettingsError)) as refusal:
        Checkpoints(None, ServerUrl.parse(url))

    assert "s3cret" not in str(refusal.value)


def test_a_url_keeps_its_passwords_to_itself(tmp_path):
    url = " rediss://bot:s3cret%2Fone@127.0.0.1:1/2?ssl_password=s3cret-two "
    written = {"approvals": {"channel": "C0APPROVALS", "approvers": ["U0APPROVER"]}}

    settings = parse(written, tmp_path / "foureyes.toml", {"FOUREYES_STATE__CHECKPOINTS": url})

    assert "s3cret" not in f"{settings!r} {settings.state.checkpoints}"
    assert set(settings.passwords()) == {"s3cret%2Fone", "s3cret/one", "s3cret-two"}


@pytest.mark.parametrize(("kind", "package"), [("redis", "redis"), ("mongodb", "pymongo")])
def test_a_missing_extra_is_named(kind, package, monkeypatch):
    monkeypatch.delitem(sys.modules, f"foureyes.storage.checkpoints.{kind}", raising=False)
    monkeypatch.setitem(sys.modules, package, None)

    with pytest.raises(SettingsError, match=rf"pip install 'foureyes\[{kind}\]'"):
        Checkpoints(None, ServerUrl.parse(f"{kind}://127.0.0.1:1"))
    assert kind in tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]


class AwaitedRedisSaver(RedisSaver):
    """The suite calls only the asynchronous methods, and the bot only the others."""

    async def aput(self, *arguments):
        return self.put(*arguments)

    async def aput_writes(self, *arguments, **named):
        return self.put_writes(*arguments, **named)

    async def aget_tuple(self, config):
        return self.get_tuple(config)

    async def alist(self, config, **named):
        for each in self.list(config, **named):
            yield each

    async def adelete_thread(self, thread_id):
        return self.delete_thread(thread_id)


def test_the_redis_saver_passes_langgraph_s_conformance_suite(checkpoint_server):  # noqa: F811
    @checkpointer_test(name="RedisSaver")
    async def saver():
        with checkpoint_server("redis").client() as client:
            yield AwaitedRedisSaver(client)

    report = asyncio.run(validate(saver))

    assert report.passed_all_base(), report.to_dict()
    assert sum(each.tests_passed for each in report.results.values()) >= 50
