"""One trial: three replicas, two database servers, a pooler, people at work, and faults at a steady pace."""

import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import count
from threading import Event

from foureyes.playground.standin import StandIn
from tests.support.checkpoint_servers import CHECKPOINT_SERVERS
from tests.support.model import FakeModel
from tests.support.processes import Replicas, eventually
from tests.support.proxies import PgBouncer, Proxy
from tests.support.servers import MariaDB, PostgreSQL
from tests.trials.accounts import ROLLOUT, Accounts
from tests.trials.cards import cards_in
from tests.trials.checker import UNANSWERED, WRONG, Checker, Problem
from tests.trials.faults import CHECKPOINT_MIX, MIX, TAKEOVER_SECONDS, Faults
from tests.trials.people import EXPIRES_SECONDS, Record, Team, scripted_model

_OVERLAPPING_FAULTS = 2
_ASKS_PER_REQUEST = 10


@dataclass(frozen=True)
class Plan:
    seed: int = 1
    requests: int = 1000
    faults: int = 200
    without: str | None = None
    checkpoints: str | None = None
    """The kind of server that keeps them, in place of the store."""
    only: tuple[str, ...] = ()
    """These kinds of fault in turn, in place of the mix."""
    at: str | None = None
    """One point to aim at, in place of them all."""
    teams: int = 8
    replicas: int = 3
    mariadb: bool = True
    """Without it both targets are on PostgreSQL, which is quicker to set up."""
    patience: float = 60
    """How long people wait for anything, and how long the bot has to settle at the end."""
    limit: float = 1800
    """No request or fault starts after this many seconds."""


@dataclass(frozen=True)
class Result:
    problems: list
    cards: list
    record: Record
    faults: Counter
    aimed: Counter
    second_copies: int
    seconds: float


class Trial:
    def __init__(self, plan, folder, tell=lambda progress: None):
        self.plan, self.folder, self.record, self._tell = plan, folder, Record(), tell
        self._asks, self._made, self._faults_over = count(), 0, Event()
        self._interrupted = False

    def run(self):
        with ExitStack() as stack:
            self._set_up(stack)
            self._began = time.monotonic()
            with ThreadPoolExecutor(len(self._teams)) as pool, ThreadPoolExecutor(_OVERLAPPING_FAULTS) as faulting:
                working = [pool.submit(self._work, team) for team in self._teams]
                try:
                    self._inject_faults(faulting)
                except BaseException:
                    self._interrupted = True
                    raise
                finally:
                    self._faults_over.set()
            for each in working:
                each.result()
            return self._result()

    def _set_up(self, stack):
        plan = self.plan
        postgres = PostgreSQL()
        stack.callback(postgres.destroy)
        second = MariaDB() if plan.mariadb else postgres
        if plan.mariadb:
            stack.callback(second.destroy)
        # Slack tries an event for minutes. These are as many chances, sooner.
        self._slack = slack = stack.enter_context(StandIn(retry_delays=(0, 0.5, *[1] * 60)))
        if plan.seed % 2 == 0:
            # A workspace without the agent status, where a progress line is posted and deleted.
            slack.scopes = set(slack.scopes) - {"assistant:write"}
        self._model = stack.enter_context(FakeModel(scripted_model, latency=0.05))
        urls = {"pg": postgres.new_database(), "maria" if plan.mariadb else "direct": second.new_database()}
        self._room = _ASKS_PER_REQUEST * (plan.requests + plan.faults + plan.teams)
        self._accounts = Accounts(urls, self._room)
        stack.callback(self._accounts.close)
        self._teams = [Team(number, slack, self._accounts, self.record, plan.patience) for number in range(plan.teams)]
        self._approvers = {each.id for team in self._teams for each in team.approvers}
        self._pooler, self._pooled = PgBouncer(postgres, pool_size=20), urls["pg"]
        stack.callback(self._pooler.destroy)
        proxies = [stack.enter_context(closing(Proxy(each.port))) for each in (self._pooler, second)]
        hosted = {name: proxy.through(url) for (name, url), proxy in zip(urls.items(), proxies, strict=True)}
        settings, keeper = self._settings(postgres.new_database(), hosted), None
        if plan.checkpoints:
            keeper = CHECKPOINT_SERVERS[plan.checkpoints]()
            stack.callback(keeper.destroy)
            settings["state"]["checkpoints"] = keeper.url
        replicas = Replicas(self.folder, settings, slack, self._model)
        stack.callback(replicas.close)
        replicas.start(plan.replicas, plan.without)
        self._faults = Faults(replicas, slack, postgres, second, self._pooler, proxies, plan.without, plan.at, keeper)

    def _settings(self, store, urls):
        return {
            "state": {"url": store, "takeover_after": f"{TAKEOVER_SECONDS}s"},
            "server": {"port": 0, "drain": "3s"},
            "weather": {"base_url": self._model.origin},
            "databases": {name: {"url": url, "users": ["everyone"]} for name, url in urls.items()},
            "rollouts": {ROLLOUT: {"stages": [[name] for name in urls]}},
            "approvals": {
                "channel": self._slack.add_channel("C0APPROVALS", "approvals"),
                "approvers": sorted(self._approvers),
                "rules": [{"table": "lapsing", "required": 1, "expires": f"{EXPIRES_SECONDS}s"}],
            },
        }

    @property
    def _is_late(self):
        return self._interrupted or time.monotonic() - self._began > self.plan.limit

    def _work(self, team):
        while (self._made < self.plan.requests or not self._faults_over.is_set()) and not self._is_late:
            if (number := next(self._asks)) >= self._room:
                return
            if team.make_request(random.Random(f"{self.plan.seed}/request/{number}")):
                self._made += 1

    def _inject_faults(self, pool):
        plan = self.plan
        # Dealt from shuffled decks, so that a full run has every kind in its stated share.
        dice, kinds = random.Random(f"{plan.seed}/faults"), list(plan.only) * plan.faults
        mix = MIX | CHECKPOINT_MIX if plan.checkpoints else MIX
        while len(kinds) < plan.faults:
            kinds += dice.sample(list(Counter(mix).elements()), sum(mix.values()))

        def inject(number):
            due = number * plan.requests / plan.faults
            eventually(lambda: self._made >= due or self._is_late, plan.limit)
            if not self._is_late:
                self._faults.inject(kinds[number], random.Random(f"{plan.seed}/fault/{number}"))
                self._tell(f"{time.monotonic() - self._began:5.0f} s: {self._made} asked, {kinds[number]}")

        list(pool.map(inject, range(plan.faults)))

    def _check(self):
        return Checker(self._slack.messages(), self.record, self._accounts.changes(), self._approvers)

    def _result(self):
        slack = self._slack
        slack.wait_delivered(120)
        # Long enough for the last takeover, so that a late repeat is seen too.
        time.sleep(TAKEOVER_SECONDS + 1)
        eventually(lambda: not self._check().problems() and not slack.working, self.plan.patience, pause=1)
        checker = self._check()
        problems = checker.problems()
        problems += [Problem(WRONG, f"the agent status was left on in {thread}") for thread in sorted(slack.working)]
        problems += [Problem(UNANSWERED, f"never acked: {event['event']}") for event in slack.lost_events]
        problems += [Problem(UNANSWERED, "the model was sent a broken history") for _ in self._model.rejected]
        problems += [
            Problem(WRONG, f"left on the pooler: {each}") for (each,) in self._pooler.left_behind(self._pooled)
        ]
        (self.folder / "slack.txt").write_text(slack.transcript())
        copies = len(cards_in(slack.messages())) - len(checker.cards)
        seconds = time.monotonic() - self._began
        return Result(problems, checker.cards, self.record, self._faults.counts, self._faults.aimed, copies, seconds)
