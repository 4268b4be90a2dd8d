"""Approvals on a real store, with no Slack, graph or queue."""

from datetime import timedelta
from itertools import count

from foureyes.approvals import audit, decisions, proposing, runner, undoing
from foureyes.approvals.access import Access, DatabaseAccess
from foureyes.approvals.decisions import Click
from foureyes.approvals.people import Roster
from foureyes.approvals.policy import Policy
from foureyes.approvals.repository import Repository
from foureyes.approvals.request import Origin, Proposal
from foureyes.approvals.service import Approvals

REQUESTER, APPROVER, SECOND = "U0ASKER", "U0ONE", "U0TWO"
_calls = count()


class NoJobs:
    """The test plays the jobs itself."""

    def resume(self, *_): ...
    def redraw(self, *_): ...
    def set_timer(self, *_, **__): ...
    def recheck(self, *_): ...
    def stretch(self, *_): ...
    def call_reviewers(self, *_): ...
    def wake(self, **_): ...


class Everyone:
    def require_member(self, user): ...

    def roster(self, names, fresh=False):
        return Roster()

    def time_zone(self, user):
        return "UTC"

    def is_shared(self, channel):
        return False


class Desk:
    """Each action returns the request once the runner has done all that it can."""

    def __init__(self, store, tools, retry_for=0, **policy):
        people, policy = Everyone(), Policy(channel="C01", approvers=(APPROVER, SECOND), **policy)
        access = Access({"shop": DatabaseAccess(["everyone"])}, {}, people)
        by_name, requests = {tool.name: tool for tool in tools}, Repository(store, NoJobs())
        self.approvals = Approvals(requests, policy, by_name, access, people, None, timedelta(seconds=retry_for))

    def propose(self, tool, **arguments):
        origin = Origin(kind="token", id="ci", private=True)
        proposal = Proposal(origin=origin, call_id=str(next(_calls)), requester=REQUESTER, tool=tool)
        return self.advance(proposing.propose(self.approvals, proposal, arguments))

    def undo(self, request):
        return self.propose(undoing.TOOL, request=request.id)

    def do(self, action, request, *more, by=APPROVER):
        action(self.approvals, Click(by, request.id), *more)
        return self.advance(request)

    def approve(self, request, by=APPROVER):
        return self.do(decisions.approve, request, by=by)

    def advance(self, request):
        return runner.advance(self.approvals, request.id)

    def preview(self, request):
        return self.approvals.requests.with_preview(request.id)[1]

    def events(self, request):
        entries = audit.entries(self.approvals.requests.store)
        return [entry["event"] for entry in entries if entry.get("request") == request.id]
