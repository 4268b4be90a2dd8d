"""Breaking the glass, and `self_approval` on a rule, with no Slack."""

from contextlib import closing
from dataclasses import replace
from datetime import timedelta

import pytest
from pydantic import ValidationError

from foureyes.approvals import audit, break_glass, decisions, freeze, quorum
from foureyes.approvals.decisions import Click
from foureyes.approvals.overview import overview
from foureyes.approvals.people import NotAllowed, Roster
from foureyes.approvals.policy import Policy, Rule
from foureyes.storage.migrate import migrate
from foureyes.storage.store import Store
from foureyes_tools import Preview, Touch, guarded
from foureyes_tools.contract import BadArguments
from foureyes_tools.sql.target import parse_url
from tests.bot.approvals.support import APPROVER, REQUESTER, SECOND, Desk

ROWS = {"events": 600, "copies": 5000}


class Night(Desk):
    def __init__(self, store):
        self.stock, self.ran, self.calls, self.on_call = 0, [], [], {REQUESTER}

        @guarded(risk="high")
        def take(tables: str = "stock") -> Preview:
            touches = [Touch(each, ["update"], ROWS.get(each, 1)) for each in tables.split()]
            return Preview("Take", {"stock": self.stock}, statement=f"TAKE {tables}", touches=touches)

        take.apply(lambda approved, tables: self.ran.append(tables))
        take.undo(lambda approved, tables: self.ran.append("undo"))
        super().__init__(store, [take])
        self.approvals.people.roster = lambda names, fresh=False: Roster({"S0ONCALL": frozenset(self.on_call)})
        self.approvals.requests._scheduler.call_reviewers = lambda _, *call: self.calls.append(call)
        self.settings()

    def settings(self, *rules, **more):
        usual = {"channel": "C01", "approvers": (APPROVER, SECOND), "break_glass": "S0ONCALL", "rules": rules}
        self.approvals = replace(self.approvals, policy=Policy(**usual | more))

    def press(self, request, by=REQUESTER, reason="Checkout is down"):
        break_glass.press(self.approvals, Click(by, request.id, request.revision.number), reason)

    def breaks(self, request):
        self.press(request)
        return self.advance(request)

    def to_review(self, user):
        return [request.id for request, _ in overview(self.approvals, user).to_review]


@pytest.fixture(scope="module")
def store(new_database):
    with closing(Store(parse_url(new_database("sqlite")), timedelta(seconds=30))) as store:
        migrate(store)
        yield store


@pytest.fixture
def night(store):
    night = Night(store)
    yield night
    night.settings()
    freeze.set_frozen(night.approvals, APPROVER, False)


CHANGES = {
    "left the group": lambda night: night.on_call.clear(),
    "setting removed": lambda night: night.settings(break_glass=()),
    "switched off": lambda night: night.settings({"table": "orders", "break_glass": False}),
    "switched off where no vote is needed": lambda night: night.settings(
        {"table": "orders", "required": 0, "break_glass": False}
    ),
    "denied": lambda night: night.settings({"table": "orders", "deny": True}),
    "frozen": lambda night: freeze.set_frozen(night.approvals, APPROVER, True),
}


@pytest.mark.parametrize("change", CHANGES)
def test_what_forbids_it_holds_before_and_after_the_press(night, change):
    early, late = night.propose("take", tables="stock orders"), night.propose("take", tables="stock orders")
    assert break_glass.is_offered(night.approvals, late)
    night.press(early)

    CHANGES[change](night)

    with pytest.raises(NotAllowed):
        night.press(late)
    assert night.advance(early).status == {"denied": "failed", "frozen": "frozen"}.get(change, "pending")
    assert (night.advance(late).breaks, night.ran) == ([], [])
    assert night.events(late)[-1] == "refusal"
    assert early.id in night.to_review(APPROVER)
    freeze.set_frozen(night.approvals, APPROVER, False)
    assert not night.advance(early).has_begun


def test_only_the_requester_breaks_it_once_and_with_a_reason(night):
    night.on_call.add(SECOND)
    request = night.propose("take")
    with pytest.raises(NotAllowed, match="Only its requester"):
        night.press(request, by=SECOND)
    with pytest.raises(BadArguments):
        night.press(request, reason=" \u200b. ")

    night.press(request)
    with pytest.raises(NotAllowed, match="already approved"):
        night.press(request)

    assert (night.advance(request).status, night.ran, len(night.calls)) == ("applied", ["stock"], 1)
    entries = [each for each in audit.entries(night.approvals.requests.store) if each.get("request") == request.id]
    assert [each["event"] for each in entries if each.get("break_glass") and each["event"] != "refusal"] == [
        "break_glass",
        "outcome",
    ]


def test_an_expired_request_cannot_be_broken(night):
    request = night.propose("take")
    night.approvals.requests.clock = lambda: request.revision.expires_at
    with pytest.raises(NotAllowed, match="expired"):
        night.press(request)


def test_it_covers_one_revision_and_a_review_covers_the_breaks_that_were_shown(night):
    first = night.propose("take", tables="stock")
    edited = night.do(decisions.edit, first, {"tables": "orders"})
    with pytest.raises(NotAllowed, match="revision 2"):
        night.press(first)

    night.stock += 1
    drifted = night.breaks(edited)
    assert (drifted.status, drifted.broken_glass, night.ran) == ("pending", None, [])
    assert (night.breaks(drifted).status, night.ran) == ("applied", ["orders"])

    with pytest.raises(NotAllowed, match="broken again"):
        break_glass.review(night.approvals, Click(APPROVER, first.id, 2))
    break_glass.review(night.approvals, Click(APPROVER, first.id, 3))
    assert [each.reviewed_by for each in night.advance(first).breaks] == [APPROVER, APPROVER]


def test_an_undo_needs_its_own_break(night):
    undo = night.undo(night.breaks(night.propose("take")))
    assert undo.status == "pending"
    assert (night.breaks(undo).status, night.ran) == ("applied", ["stock", "undo"])


def test_the_rules_approvers_review_it_and_never_the_requester(night):
    night.settings({"approvers": ["S0ONCALL", SECOND], "required": 2, "self_approval": True})
    request = night.breaks(night.propose("take"))
    assert [request.id in night.to_review(each) for each in (REQUESTER, APPROVER, SECOND)] == [False, False, True]

    for user in (REQUESTER, APPROVER):
        with pytest.raises(NotAllowed):
            night.do(break_glass.review, request, by=user)
    night.do(break_glass.review, request, by=SECOND)

    assert request.id not in night.to_review(SECOND)
    with pytest.raises(NotAllowed, match="already"):
        night.do(break_glass.review, request, by=SECOND)


def test_a_rule_whose_group_holds_only_the_requester_leaves_the_review_to_the_general_approvers(night):
    night.settings({"approvers": "S0ONCALL"})
    request = night.breaks(night.propose("take"))

    assert (request.status, request.id in night.to_review(APPROVER)) == ("applied", True)
    assert night.do(break_glass.review, request).unreviewed == []


def test_what_too_few_could_approve_is_asked_only_if_it_can_be_broken_and_reviewed(night):
    night.settings(approvers=(REQUESTER, APPROVER), required=2)
    request = night.approve(night.propose("take"))
    assert (request.status, night.breaks(request).status) == ("pending", "applied")

    for change in ({"approvers": "S0ONCALL"}, {"break_glass": SECOND}, {"rules": [{"break_glass": False}]}):
        night.settings(**{"approvers": (REQUESTER, APPROVER), "required": 2} | change)
        with pytest.raises(NotAllowed, match="Nobody could approve"):
            night.propose("take")


def test_a_call_that_is_repeated_sets_one_reminder_and_a_review_ends_them(night):
    request = night.breaks(night.propose("take"))
    requests = night.approvals.requests

    assert all(break_glass.take_call(requests, request.id, 1, call) for call in (0, 0, 1, 0, 1))
    night.do(break_glass.review, request)

    assert break_glass.take_call(requests, request.id, 1, 2) is None
    assert night.calls == [(request.id, 1, 0, 0), (request.id, 1, 1, 86400), (request.id, 1, 2, 86400)]


@pytest.mark.parametrize(
    ("overall", "tables", "alone"),
    [
        (False, "staging", True),
        (False, "other", False),
        (False, "staging other", False),
        (False, "staging notes", True),
        (True, "other", True),
        (True, "production", False),
        (True, "staging production", False),
    ],
)
def test_self_approval_on_a_rule_carries_no_other_table(night, overall, tables, alone):
    rules = [{"table": "staging", "self_approval": True}, {"table": "production", "self_approval": False}]
    night.settings(*rules, {"table": "notes", "required": 0}, self_approval=overall, approvers=(REQUESTER, APPROVER))
    request = night.propose("take", tables=tables)
    assert break_glass.is_offered(night.approvals, request) is not alone
    assert len(request.revision.terms.strictest) == 1

    assert quorum.is_met(night.approvals.policy, request, Roster(), [REQUESTER]) is alone
    assert night.approve(request, by=REQUESTER if alone else APPROVER).status == "applied"


def test_an_edit_that_takes_a_table_out_of_automatic_approval_needs_someone_else(night):
    rules = [{"table": "staging", "self_approval": True}, {"table": "notes", "required": 0}]
    night.settings(*rules, approvers=(REQUESTER, APPROVER))
    asked = night.propose("take", tables="staging")
    request = night.do(decisions.edit, asked, {"tables": "staging notes"}, by=REQUESTER)

    assert night.approve(request, by=REQUESTER).status == "pending"
    assert night.approve(request).status == "applied"


@pytest.mark.parametrize("alone", [{"approvers": "requester"}, {"approvers": REQUESTER, "self_approval": True}])
def test_a_table_that_one_person_may_approve_carries_nothing_past_the_limits_on_automatic_approval(night, alone):
    night.settings({"table": "copies", **alone}, {"table": "events", "required": 0})
    # Past the hour in which other tests spent this requester's budget.
    later = night.approvals.requests.clock() + 7200 * len(alone)
    night.approvals.requests.clock = lambda: later
    first, over_budget = (night.propose("take", tables="copies events") for _ in range(2))
    edited = night.do(decisions.edit, night.propose("take", tables="copies"), {"tables": "events copies"}, by=REQUESTER)

    assert night.approve(first, by=REQUESTER).status == "applied"
    for request in (over_budget, edited):
        assert night.approve(request, by=REQUESTER).status == "pending"
        assert night.approve(request).status == "applied"


def test_an_own_vote_counts_under_the_rule_that_allows_it_and_no_other(night):
    night.settings({"table": "staging", "approvers": REQUESTER, "self_approval": True})
    request = night.propose("take", tables="staging other")

    assert night.approve(request).status == "pending"
    assert request.id in [each.id for each in overview(night.approvals, REQUESTER).waiting]
    assert night.approve(request, by=REQUESTER).status == "applied"
    with pytest.raises(NotAllowed, match="self_approval"):
        night.approve(night.propose("take"), by=REQUESTER)


def test_the_requester_as_an_approver_gives_one_of_the_approvals(night):
    night.settings({"approvers": ["requester", SECOND], "required": 2})
    request = night.propose("take")

    with pytest.raises(NotAllowed):
        night.approve(request, by=APPROVER)
    assert night.approve(request, by=REQUESTER).status == "pending"
    assert night.approve(request, by=SECOND).status == "applied"


@pytest.mark.parametrize("rule", [{"required": 2}, {"required": 0}, {"self_approval": False}])
def test_a_rule_that_the_requester_confirms_cannot_contradict_itself(rule):
    with pytest.raises(ValidationError, match="requester"):
        Rule(approvers="requester", **rule)


@pytest.mark.parametrize("way", ["self_approval", "break_glass"])
def test_a_rule_that_denies_promises_no_way_round(way):
    with pytest.raises(ValidationError, match="overrides"):
        Rule(deny=True, **{way: True})
