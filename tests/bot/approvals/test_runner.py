"""A request runs itself: no Slack and no graph take part in these."""

from contextlib import closing
from dataclasses import replace
from datetime import timedelta

import pytest

from foureyes.approvals import decisions, freeze, runner
from foureyes.approvals.people import NotAllowed
from foureyes.storage.migrate import migrate
from foureyes.storage.store import Store
from foureyes_tools import Drifted, Outcome, OutcomeUnknown, Preview, Table, ToolError, Touch, Unavailable, guarded
from foureyes_tools.sql.target import Target, parse_url
from foureyes_tools.sql.tools import sql_tools
from tests.bot.approvals.support import APPROVER, REQUESTER, SECOND, Desk
from tests.support.servers import run_sql
from tests.support.world import SHOP


class Crash(BaseException):
    """Stands for the death of the process."""


class Warehouse:
    """A tool whose plan has a step for each letter. `trouble` scripts what goes wrong at a step, attempt by attempt."""

    def __init__(self, exactly_once=True):
        self.log, self.receipts, self.trouble, self.reachable = [], {}, {}, True

        @guarded(risk="high", checks_drift=True)
        def ship(letters: str) -> Preview:
            steps = [
                Preview(each, exactly_once=exactly_once, no_undo="Final." if each.isupper() else None)
                for each in letters
            ]
            return Preview("Ship", steps=steps, rehearsable=True, touches=[Touch("parcels", ["update"], 1)])

        ship.apply(self._apply)
        ship.undo(self._apply)
        ship.undo_preview(lambda applied, letters: Preview(f"-{applied.preview.summary}", exactly_once=True))
        ship.receipt(self._find)
        ship.rehearsal(self._rehearse)
        self.tool = ship

    def _apply(self, approved, letters):
        name = approved.preview.summary
        if approved.key in self.receipts:
            return self.receipts[approved.key]
        before, after = (self.trouble.get(name) or [(None, None)]).pop(0)
        self._suffer(before)
        approved.confirm()
        self.log.append(name)
        self.receipts[approved.key] = Outcome(f"Shipped {name}.", results=[Table(["parcel"], [[name]])])
        self._suffer(after)
        return self.receipts[approved.key]

    def _suffer(self, trouble):
        if isinstance(trouble, BaseException):
            raise trouble
        if trouble:
            trouble()

    def _find(self, approved, letters):
        if not self.reachable:
            raise Unavailable("The warehouse is away.")
        return self.receipts.get(approved.key)

    def _rehearse(self, approved, letters):
        touches = [*approved.preview.touches, Touch("ledger", ["insert"], 3)]
        return replace(approved.preview, touches=touches, rehearsed=True, rehearsable=False)


@pytest.fixture(scope="module")
def store(new_database):
    with closing(Store(parse_url(new_database("sqlite")), timedelta(seconds=30))) as opened:
        migrate(opened)
        yield opened


@pytest.fixture
def warehouse():
    return Warehouse()


@pytest.fixture
def desk(store, warehouse):
    desk = Desk(store, [warehouse.tool])
    yield desk
    freeze.set_frozen(desk.approvals, APPROVER, False)


def test_a_token_s_request_is_proposed_approved_applied_and_undone(store, new_database):
    url = new_database("sqlite")
    run_sql(url, *SHOP)
    desk = Desk(store, sql_tools({"shop": Target("shop", parse_url(url))}))

    request = desk.propose("change_database", database="shop", sql="DELETE FROM orders WHERE id = 10", reason="")
    assert (request.status, request.audience) == ("pending", "approvers")
    assert len(run_sql(url, "SELECT id FROM orders")) == 3

    assert desk.approve(request).status == "applied"
    assert len(run_sql(url, "SELECT id FROM orders")) == 2
    assert desk.events(request) == ["request", "vote", "outcome"]
    assert desk.approve(desk.undo(request)).status == "applied"
    assert len(run_sql(url, "SELECT id FROM orders")) == 3


def test_each_step_runs_under_its_own_key_and_its_rows_are_kept(desk, warehouse):
    request = desk.approve(desk.propose("ship", letters="abc"))

    assert (request.status, warehouse.log, len(warehouse.receipts)) == ("applied", ["a", "b", "c"], 3)
    assert max(map(len, warehouse.receipts)) <= 64
    with desk.approvals.requests.read() as queries:
        assert queries.outcomes(request.id)[2].results[0].rows == [["c"]]


@pytest.mark.parametrize("error", [ToolError("No."), Drifted("Moved.")])
def test_a_plan_that_stops_halfway_is_partly_applied_and_undone_last_first(desk, warehouse, error):
    warehouse.trouble["d"] = [(error, None)]
    request = desk.approve(desk.propose("ship", letters="aBcde"))
    assert (request.status, sorted(request.progress.steps)) == ("partly applied", [0, 1, 2])

    undo = desk.undo(request)
    assert desk.preview(undo).warnings == ["Step 2 stays: Shipped B."]
    assert desk.approve(undo).status == "applied"
    assert warehouse.log == ["a", "B", "c", "-c", "-a"]
    with pytest.raises(NotAllowed, match="already undone"):
        desk.undo(request)


def test_a_step_that_a_later_one_overwrote_waits_for_a_second_undo(desk, warehouse):
    def undo_preview(applied, letters):
        if applied.preview.summary == "a" and "-b" not in warehouse.log:
            raise ToolError("Its rows have changed since.")
        return Preview(f"-{applied.preview.summary}")

    warehouse.tool.undo_preview(undo_preview)
    request = desk.approve(desk.propose("ship", letters="ab"))

    first = desk.undo(request)
    assert "Step 1 is not undone" in desk.preview(first).warnings[0]
    desk.approve(first)
    desk.approve(desk.undo(request))

    assert warehouse.log == ["a", "b", "-b", "-a"]


def test_an_undo_that_stops_halfway_leaves_the_rest_for_another(desk, warehouse):
    request = desk.approve(desk.propose("ship", letters="abc"))
    warehouse.trouble["-b"] = [(ToolError("No."), None)]

    assert desk.approve(desk.undo(request)).status == "partly applied"
    assert desk.approve(desk.undo(request)).status == "applied"
    assert warehouse.log == ["a", "b", "c", "-c", "-b", "-a"]


@pytest.mark.parametrize("exactly_once", [True, False])
@pytest.mark.parametrize("trouble", [(Crash(), None), (None, Crash())], ids=["before", "after"])
def test_a_crash_in_a_plan_repeats_no_step(store, exactly_once, trouble):
    warehouse = Warehouse(exactly_once)
    desk, warehouse.trouble["b"] = Desk(store, [warehouse.tool]), [trouble]
    request = desk.propose("ship", letters="abc")
    with pytest.raises(Crash):
        desk.approve(request)

    request = desk.advance(request)

    assert request.status == ("applied" if exactly_once else "unknown")
    assert "".join(warehouse.log) == ("abc" if exactly_once else "ab" if trouble[1] else "a")


@pytest.mark.parametrize("goes_on", [True, False])
@pytest.mark.parametrize("cause", ["freeze", "outage"])
def test_a_plan_that_is_held_up_asks_again_for_the_steps_that_are_left(desk, warehouse, cause, goes_on):
    held_up = Unavailable("Away.") if cause == "outage" else lambda: freeze.set_frozen(desk.approvals, APPROVER, True)
    warehouse.trouble["b"] = [(held_up, None)]
    request = desk.approve(desk.propose("ship", letters="abc"))
    freeze.set_frozen(desk.approvals, APPROVER, False)
    request = desk.advance(request)
    assert (request.status, request.revision.votes, request.editable, warehouse.log) == ("pending", [], False, ["a"])

    request = desk.do(decisions.approve if goes_on else decisions.reject, request)

    assert (request.status, "".join(warehouse.log)) == (("applied", "abc") if goes_on else ("partly applied", "a"))


def test_stop_ends_a_plan_between_steps(desk, warehouse):
    request = desk.propose("ship", letters="abc")
    warehouse.trouble["a"] = [(None, lambda: decisions.stop(desk.approvals, decisions.Click(REQUESTER, request.id)))]

    assert (desk.approve(request).status, warehouse.log) == ("partly applied", ["a"])


@pytest.mark.parametrize("ran", [True, False])
def test_a_lost_reply_is_settled_by_the_receipt_at_once(desk, warehouse, ran):
    warehouse.trouble["a"] = [(None, OutcomeUnknown()) if ran else (OutcomeUnknown(), None)]

    assert (desk.approve(desk.propose("ship", letters="ab")).status, warehouse.log) == ("applied", ["a", "b"])


@pytest.mark.parametrize(
    ("ran", "reachable", "status"), [(True, True, "applied"), (False, True, "cancelled"), (True, False, "unknown")]
)
@pytest.mark.parametrize(("action", "by"), [(decisions.close, APPROVER), (decisions.cancel, REQUESTER)])
def test_closing_an_unconfirmed_request_looks_at_its_receipt_first(desk, warehouse, ran, reachable, status, action, by):
    warehouse.trouble["a"], warehouse.reachable = [(None, OutcomeUnknown()) if ran else (OutcomeUnknown(), None)], False
    request = desk.approve(desk.propose("ship", letters="a"))
    assert request.status == "unconfirmed"
    with pytest.raises(NotAllowed):
        desk.do(action, request, by="U0STRANGER")

    warehouse.reachable = reachable

    assert (desk.do(action, request, by=by).status, warehouse.log) == (status, ["a"] * ran)


@pytest.mark.parametrize(("ran", "status"), [(True, "applied"), (False, "failed")])
def test_giving_up_on_a_job_looks_at_the_receipt(desk, warehouse, ran, status):
    warehouse.trouble["a"] = [(None, Crash()) if ran else (Crash(), None)]
    request = desk.propose("ship", letters="a")
    with pytest.raises(Crash):
        desk.approve(request)

    runner.abandon(desk.approvals, request.id)

    assert (desk.advance(request).status, warehouse.log) == (status, ["a"] * ran)


def test_a_rehearsal_makes_the_next_revision_by_the_same_author_and_policy_judges_it(store, warehouse):
    desk = Desk(store, [warehouse.tool], required=2, rules=[{"table": "ledger", "approvers": [SECOND], "required": 1}])
    request = desk.approve(desk.propose("ship", letters="a"))
    with pytest.raises(NotAllowed):
        desk.do(decisions.rehearse, request, by=REQUESTER)

    revision = desk.do(decisions.rehearse, request).revision

    assert (revision.number, revision.author, revision.votes, warehouse.log) == (2, REQUESTER, [], [])
    assert (SECOND,) in [each.approvers for each in revision.terms.requirements]
    assert desk.preview(request).rehearsed
    assert desk.events(request)[-2:] == ["rehearsal", "revision"]
    with pytest.raises(NotAllowed, match="cannot be rehearsed"):
        desk.do(decisions.rehearse, request)


def test_a_freeze_refuses_a_rehearsal_even_one_already_asked_for(desk):
    request = desk.propose("ship", letters="a")
    decisions.rehearse(desk.approvals, decisions.Click(APPROVER, request.id))
    freeze.set_frozen(desk.approvals, APPROVER, True)

    request = desk.advance(request)

    assert (request.status, request.revision.number, "frozen" in request.amendment.problem) == ("pending", 1, True)
    with pytest.raises(NotAllowed, match="frozen"):
        desk.do(decisions.rehearse, request)


def test_what_an_apply_observed_becomes_the_next_preview(desk, warehouse):
    observed = Preview("a", touches=[Touch("parcels", ["update"], 9)], exactly_once=True)
    warehouse.trouble["a"] = [(Drifted("More rows.", preview=observed), None)]

    request = desk.approve(desk.propose("ship", letters="ab"))

    assert (request.status, request.revision.number, desk.preview(request).rows) == ("pending", 2, 9)


@pytest.mark.parametrize(("outages", "retry_for", "status"), [(1, 30, "applied"), (99, 0, "pending")])
def test_a_preview_that_is_unavailable_at_apply_is_retried_and_then_asks_again(store, outages, retry_for, status):
    replies, applied = iter([None, *[Unavailable("Away.")] * outages]), []

    @guarded(risk="high")
    def lock(user: str) -> Preview:
        if error := next(replies, None):
            raise error
        return Preview("Lock")

    lock.apply(lambda approved, user: applied.append(user))
    desk = Desk(store, [lock], retry_for)

    assert desk.approve(desk.propose("lock", user="u")).status == status
    assert len(applied) == (status == "applied")
