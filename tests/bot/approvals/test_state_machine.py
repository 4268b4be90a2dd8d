"""Whatever people and time do, nothing is applied without a valid quorum or break on that exact revision."""

import shutil
from collections import Counter
from contextlib import closing, suppress
from dataclasses import replace
from datetime import timedelta
from itertools import count

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from foureyes.approvals import audit, break_glass, decisions, freeze, proposing, runner, timers
from foureyes.approvals.access import Access
from foureyes.approvals.decisions import Click
from foureyes.approvals.people import Roster
from foureyes.approvals.policy import Policy
from foureyes.approvals.repository import Repository
from foureyes.approvals.request import Origin, Proposal
from foureyes.approvals.service import Approvals
from foureyes.storage.migrate import migrate
from foureyes.storage.store import Store
from foureyes_tools import Preview, ToolError, Touch, guarded
from foureyes_tools.sql.target import parse_url
from tests.bot.approvals.support import NoJobs

REQUESTER, APPROVERS = "U0ASKER", ("U0ONE", "U0TWO", "U0THREE")
PEOPLE = st.sampled_from((*APPROVERS, *APPROVERS, REQUESTER, "U0STRANGER"))
MANY, LIFE = 3, 100
# Explaining a failure traces every line, which takes many minutes.
QUICK = settings(
    max_examples=30, stateful_step_count=40, phases=[Phase.generate, Phase.shrink], report_multiple_bugs=False
)


class Machine(RuleBasedStateMachine):
    def __init__(self, store, seen):
        super().__init__()
        self.store, self.seen, self.calls = store, seen, count()
        self.now, self.stock, self.frozen, self.applied = 0.0, 0, False, []
        # The requester is in the group, which must not let their vote count.
        self.group, self.on_call = {REQUESTER, *APPROVERS}, {REQUESTER, "U0ONE"}

    def teardown(self):
        with closing(self.store):
            assert audit.verify(self.store).problem is None

    def require_member(self, user): ...

    def roster(self, names, fresh=False):
        return Roster({"S0GROUP": frozenset(self.group), "S0ONCALL": frozenset(self.on_call)})

    def policy(self, required, self_approval):
        rules = [{"min_rows": MANY, "required": required + 1, "break_glass": False}]
        return Policy(
            channel="C01",
            approvers="S0GROUP",
            break_glass="S0ONCALL",
            required=required,
            self_approval=self_approval,
            rules=rules,
            expires=f"{LIFE}s",
        )

    @initialize(required=st.integers(0, 2), self_approval=st.booleans())
    def start(self, required, self_approval):
        @guarded(risk="high")
        def take(rows: int) -> Preview:
            return Preview("Take", {"stock": self.stock}, {"rows": rows}, touches=[Touch("stock", ["update"], rows)])

        take.apply(self.check_and_apply)
        requests, policy = Repository(self.store, NoJobs(), lambda: self.now), self.policy(required, self_approval)
        self.approvals = Approvals(requests, policy, {"take": take}, Access({}, {}, self), self, None, timedelta(0))
        self.ask(1)

    def ask(self, rows):
        proposal = Proposal(origin=Origin(id="thread"), call_id=str(next(self.calls)), requester=REQUESTER, tool="take")
        self.id = proposing.propose(self.approvals, proposal, {"rows": rows}).id
        self.rows, self.author, self.edited, self.ended, self.proposed = rows, REQUESTER, False, False, None
        self.reviewed = False
        self.show()

    def show(self):
        """The machine's own account of the revision, kept apart from the store's."""
        self.revision = self.approvals.requests.get(self.id).revision.number
        self.votes, self.broken, self.shown_stock, self.shown_at = set(), False, self.stock, self.now

    def check_and_apply(self, approved, rows):
        policy = self.approvals.policy
        required = policy.required + (rows >= MANY)
        counted = self.votes & self.group - (set() if policy.self_approval else {REQUESTER})
        others = (self.votes & (self.group | {REQUESTER})) - {self.author}
        # Drift makes a new revision, which the runner applies in the same run if it needs no votes.
        if self.approvals.requests.get(self.id).revision.number != self.revision:
            self.show()
            counted = others = set()
        broken = self.broken and REQUESTER in self.on_call and rows < MANY
        with self.approvals.requests.read() as queries:
            awaits_review = self.id in [each.id for each in queries.unreviewed()]
        self.applied.append(
            {
                "once": not self.ended,
                "as shown": (rows, self.stock) == (self.rows, self.shown_stock),
                "not frozen": not self.frozen,
                "quorum": broken or len(counted) >= max(required, self.edited),
                "four eyes": broken or policy.self_approval or bool(others) or not (required or self.edited),
                "review": not self.broken or awaits_review != self.reviewed,
            }
        )
        self.ended = True
        self.seen["broken" if broken else "edited" if self.edited else "by votes" if self.votes else "automatic"] += 1

    @rule(user=PEOPLE, stale=st.sampled_from([0, 0, 0, 1]))
    def approve(self, user, stale):
        with suppress(ToolError):
            decisions.approve(self.approvals, Click(user, self.id, self.revision - stale))
            if not stale and self.now < self.shown_at + LIFE:
                self.votes.add(user)

    @rule(user=st.sampled_from([REQUESTER, REQUESTER, "U0ONE"]), stale=st.sampled_from([0, 0, 0, 1]))
    def break_the_glass(self, user, stale):
        with suppress(ToolError):
            break_glass.press(self.approvals, Click(user, self.id, self.revision - stale), "It is down")
            assert (user, stale, self.frozen) == (REQUESTER, 0, False)
            assert user in self.on_call and self.rows < MANY and self.now < self.shown_at + LIFE
            self.broken, self.reviewed = True, False

    @rule(user=PEOPLE)
    def review(self, user):
        with suppress(ToolError):
            break_glass.review(self.approvals, Click(user, self.id))
            assert user in self.group - {REQUESTER}
            self.reviewed = True

    @rule()
    def hand_over(self):
        self.on_call ^= {REQUESTER}

    @rule(users=st.permutations(APPROVERS))
    def several_approve(self, users):
        for user in users[:2]:
            self.approve(user, 0)

    @rule(user=PEOPLE, rows=st.integers(1, 4))
    def edit(self, user, rows):
        with suppress(ToolError):
            decisions.edit(self.approvals, Click(user, self.id, self.revision), {"rows": rows}, "C01")
            self.proposed = user, rows

    @rule(user=PEOPLE, end=st.sampled_from([decisions.reject, decisions.cancel]))
    def refuse(self, user, end):
        with suppress(ToolError):
            end(self.approvals, Click(user, self.id, self.revision))
            self.ended = True

    @rule()
    def drift(self):
        self.stock += 1

    @rule(seconds=st.sampled_from([1, LIFE]), timer_fires=st.booleans())
    def wait(self, seconds, timer_fires):
        self.now += seconds
        if timer_fires:
            timers.fire(self.approvals.requests, self.id, self.revision, chasing=True)

    @rule(frozen=st.booleans())
    def set_freeze(self, frozen):
        freeze.set_frozen(self.approvals, "U0ONE", frozen)
        self.frozen = frozen

    @rule(required=st.integers(0, 2), self_approval=st.booleans(), leaves=st.booleans())
    def change_policy(self, required, self_approval, leaves):
        self.approvals = replace(self.approvals, policy=self.policy(required, self_approval))
        self.group = {REQUESTER, *APPROVERS} - ({"U0THREE"} if leaves else set())

    @rule(rows=st.integers(1, 2))
    def run_job(self, rows):
        request = runner.advance(self.approvals, self.id)
        if request.revision.number != self.revision:
            if self.proposed:
                (self.author, self.rows), self.edited = self.proposed, True
            self.show()
        self.proposed = None
        if not request.is_open:
            self.ask(rows)

    @rule(users=st.permutations(APPROVERS))
    def approve_and_run(self, users):
        self.several_approve(users)
        self.run_job(1)

    @rule(user=PEOPLE, rows=st.integers(1, 4))
    def edit_and_preview(self, user, rows):
        self.edit(user, rows)
        self.run_job(1)

    @invariant()
    def every_apply_was_allowed(self):
        assert all(all(checks.values()) for checks in self.applied), self.applied


# Hypothesis gives shrinking up to five minutes.
@pytest.mark.timeout(420)
def test_nothing_is_applied_without_a_valid_quorum_on_its_revision(new_database):
    migrated, url, seen = parse_url(new_database("sqlite")), parse_url(new_database("sqlite")), Counter()
    with closing(Store(migrated, timedelta(seconds=30))) as store:
        migrate(store)

    def new_machine():
        """On a store of its own, since a failure shrinks only if its steps alone bring it about."""
        shutil.copy(migrated.database, url.database)
        return Machine(Store(url, timedelta(seconds=30)), seen)

    run_state_machine_as_test(new_machine, settings=QUICK)
    by_search = seen.total()

    # Each way to run is also walked directly, so that the checks above cannot pass by never being reached.
    for required, editor in ((0, None), (1, None), (1, "U0ONE"), (2, None)):
        machine = new_machine()
        machine.start(required, False)
        if editor:
            machine.edit_and_preview(editor, 2)
        if required == 2:
            machine.break_the_glass(REQUESTER, 0)
        machine.approve_and_run(APPROVERS)
        machine.every_apply_was_allowed()
        assert len(machine.applied) == 1
        machine.teardown()
    assert by_search > 10
    assert min(seen[way] for way in ("automatic", "by votes", "edited", "broken")) > 0
