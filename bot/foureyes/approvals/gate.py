"""Opening a request, and giving it a new revision after an edit or drift."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from foureyes.approvals import pauses, quorum, timers, undoing
from foureyes.approvals.ledger import Transaction
from foureyes.approvals.office import Office, running
from foureyes.approvals.people import NotAllowed, Roster
from foureyes.approvals.policy import Facts, judge
from foureyes.approvals.request import Place, Purpose, Request
from foureyes.storage.tables import requests
from foureyes_tools import Kind, Preview, Tool, ToolError, Touch

_AUTOMATIC_REVISIONS = 3
_HOUR = 3600
_REVERSE: dict[Kind, Kind] = {"insert": "delete", "delete": "insert"}


@dataclass(frozen=True)
class Asking:
    place: Place
    slot: str
    purpose: Purpose
    tool: str
    arguments: dict[str, Any]
    requester: str
    author: str
    words: str
    by_model: bool = False
    rewound: bool = False
    private: bool = False


def needs_request(office: Office, tool: Tool, arguments: Mapping[str, Any]) -> bool:
    if tool.risk != "read":
        return True
    if not office.policy.rules:
        return False
    with running(tool):
        return not judge(office.policy, _facts(tool, arguments, tool.preview(arguments))).automatic


def open_request(office: Office, asking: Asking) -> Request:
    """Raises `ToolError` where there is to be no request. Asked again after a crash, it returns the same one."""
    same = (requests.c.conversation == asking.place.conversation, requests.c.slot == asking.slot)
    if existing := office.ledger.find(*same):
        return existing[0]
    request = Request(
        **vars(asking),
        created_at=office.ledger.clock(),
        summary="",
        facts=Facts(tool=asking.tool, database=None, risk="read"),
    )
    if asking.purpose == "call" and asking.tool == undoing.TOOL:
        undone = undoing.undoable(office, asking.arguments["request"], asking.requester, asking.place.channel)
        request.undoes, request.tool, request.arguments = undone.id, undone.tool, undone.arguments
    preview = _prepare(office, request)
    with office.ledger.change() as transaction:
        if request.undoes:
            undoing.require_no_other(transaction.get(request.undoes))
        _judge(office, transaction, request, preview)
        transaction.add(request, preview)
        _announce(transaction, "request", request.requester, request, preview)
        transaction.link_undo(request)
    return request


def revise(office: Office, request_id: int) -> None:
    request = office.ledger.get(request_id)
    if request.status != "revising":
        return
    edit = request.edit if request.edit and not request.edit.problem else None
    if edit:
        request.superseded.append(request.arguments)
        request.arguments, request.asks_again = edit.arguments, None
        request.author = request.edited_by = edit.by
    request.revision += 1
    try:
        preview = _prepare(office, request)
    except ToolError as error:
        _keep_or_fail(office, request_id, str(error))
        return
    with office.ledger.change() as transaction:
        stored = transaction.get(request_id)
        # It may have been cancelled while the preview was made.
        if stored.status == "revising":
            request.version, request.copies, request.edit = stored.version, stored.copies, None
            _judge(office, transaction, request, preview)
            transaction.save(request, preview)
            _announce(transaction, "revision", edit.by if edit else None, request, preview)


def _keep_or_fail(office: Office, request_id: int, problem: str) -> None:
    with office.ledger.change() as transaction:
        request = transaction.get(request_id)
        if request.status != "revising":
            return
        if request.edit and not request.edit.problem:
            request.status, request.edit.problem = "pending", problem
            transaction.record("refusal", request.edit.by, request, action="edit", arguments=request.edit.arguments)
            transaction.save(request)
        else:
            transaction.end(request, "failed", outcome=f"{request.asks_again or ''} {problem}".strip())


def _prepare(office: Office, request: Request) -> Preview:
    """All of a revision that takes time, done before the transaction."""
    if request.purpose == "call":
        tool = office.tool(request.tool)
        preview = office.preview(tool, request.arguments, request.undoes)
        request.facts = _facts(tool, request.arguments, preview, undo=bool(request.undoes))
        office.require_access(request)
        preview = _without_forbidden_undo(office, request, preview)
        _guard_rows(office, request, preview)
        request.undoable = tool.risk != "read" and not request.undoes and preview.no_undo is None
        what = preview.statement if preview.statement and not request.undoes else [tool.name, request.arguments]
        change = json.dumps([request.database, request.undoes, what], sort_keys=True)
        request.fingerprint = hashlib.sha256(change.encode()).hexdigest()[:32]
    else:
        preview = pauses.preview(request.purpose, request.tool, request.arguments)
    request.summary = preview.summary
    if request.purpose == "call":
        request.not_automatic = _why_people(office, request, preview)
        request.facts = request.facts.model_copy(update={"by_people": request.not_automatic is not None})
    _place(office, request)
    return preview


def _facts(tool: Tool, arguments: Mapping[str, Any], preview: Preview, undo: bool = False) -> Facts:
    return Facts(
        tool=tool.name,
        database=tool.database_of(arguments) or preview.database,
        risk="high" if undo else tool.risk,
        touches=preview.touches,
        exact=preview.exact,
        is_sql=preview.statement is not None,
    )


def _without_forbidden_undo(office: Office, request: Request, preview: Preview) -> Preview:
    """The card must not promise an undo that policy would then refuse."""
    reverse = [
        Touch(touch.table, [_REVERSE.get(kind, kind) for kind in touch.kinds], touch.rows)
        for touch in preview.touches
        if "read" not in touch.kinds
    ]
    denied_by = judge(office.policy, request.facts.model_copy(update={"touches": reverse, "risk": "high"})).denied_by
    if not denied_by or preview.no_undo or request.facts.risk == "read":
        return preview
    return replace(preview, no_undo=f"Policy forbids the change that would reverse it ({denied_by}).")


def _guard_rows(office: Office, request: Request, preview: Preview) -> None:
    """A preview shows rows before anyone has voted, so it must not be a way round a rule on reading them."""
    if not preview.changes:
        return
    tables = [Touch(touch.table, ["read"]) for touch in preview.touches]
    reading = judge(office.policy, request.facts.model_copy(update={"touches": tables, "risk": "read", "tool": ""}))
    if reading.denied_by:
        raise NotAllowed(f"Its preview would show rows that policy forbids reading ({reading.denied_by}). Nothing ran.")
    if not reading.automatic:
        channel = office.approvals_channel(request.database)
        if request.revision > 1 and not request.away and channel != request.place.channel:
            raise NotAllowed("Its preview would show rows that need approval to be read. Ask for it as a new request.")
        request.guarded_rows, request.away = True, None if channel == request.place.channel else channel


def _why_people(office: Office, request: Request, preview: Preview) -> str | None:
    """Why this may not be approved automatically, where the rules would allow that."""
    if request.facts.risk != "read":
        ran = (requests.c.fingerprint == request.fingerprint, requests.c.status.in_(["applied", "unknown"]))
        earlier = office.ledger.find(*ran, limit=1)
        request.repeats = (earlier[0].id, earlier[0].status) if earlier else None
    reasons = {
        "it is an undo": request.undoes is not None,
        "it was edited": request.edited_by is not None,
        "feedback led to it": request.author != request.requester,
        "it has no exact preview": not preview.exact,
        "it fires triggers, whose effects no rule can see": preview.fires_triggers,
        "the same change may have run before": request.repeats and (request.rewound or request.repeats[1] == "unknown"),
        "its rows keep changing": request.revision > _AUTOMATIC_REVISIONS,
    }
    return next((why for why, holds in reasons.items() if holds), request.not_automatic)


def _rows_written(request: Request) -> int | None:
    counts = [touch.rows for touch in request.facts.touches if list(touch.kinds) != ["read"]]
    return None if None in counts else sum(filter(None, counts))


def _place(office: Office, request: Request) -> None:
    """Refuse what cannot be approved, and choose the card's channel."""
    policy, terms = office.policy, quorum.terms_for(office.policy, request)
    if terms.denied_by:
        raise NotAllowed(f"Policy forbids this ({terms.denied_by}), so nothing ran.")
    if terms.automatic or request.for_requester:
        return
    roster = office.roster_for(request)
    if not quorum.is_possible(policy, request, roster):
        raise NotAllowed(
            "Nobody could approve this, so nothing ran: it needs more approvers than there are, and a requester's own "
            "vote counts only with `self_approval`. Ask whoever runs foureyes to add an approver or to turn that on."
        )
    if _must_leave_dm(office, request, roster):
        request.away = office.approvals_channel(request.database)
        if office.people.is_shared(request.away):
            raise NotAllowed(
                "The approvals channel is shared with another company, so no card was posted and nothing ran."
            )


def _must_leave_dm(office: Office, request: Request, roster: Roster) -> bool:
    """Nobody else sees a direct message, so a card stays there only if the requester's own vote is enough."""
    in_dm = request.place.direct and not request.away
    return in_dm and not quorum.is_met(office.policy, request, roster, [request.requester])


def _judge(office: Office, transaction: Transaction, request: Request, preview: Preview) -> None:
    request.votes, request.decided_at, request.decided_by = [], None, None
    request.terms, already = quorum.terms_for(office.policy, request), request.automatic_rows
    request.automatic_rows = 0
    if request.terms.automatic and preview.statement:
        # Under the lock, because the same person's other conversations spend the budget too.
        spent = transaction.automatic_rows(request.requester, transaction.now - _HOUR) - already
        budget, rows = office.policy.automatic_rows_per_hour, _rows_written(request)
        if rows is None or spent + rows > budget:
            raise_to_people(office, request, f"it is over the budget of {budget:,} rows an hour")
        else:
            request.automatic_rows = rows
    request.status = "approved" if request.terms.automatic else "pending"
    timers.reset(transaction, request)


def raise_to_people(office: Office, request: Request, why: str) -> None:
    """Take a request that was, or would be, approved automatically to the approvers."""
    request.not_automatic, request.automatic_rows = request.not_automatic or why, 0
    request.facts = request.facts.model_copy(update={"by_people": True})
    request.terms = quorum.terms_for(office.policy, request)
    # Slack cannot be asked about groups under the lock, so a requester who approves through one goes to the channel.
    if _must_leave_dm(office, request, Roster()):
        request.away = office.approvals_channel(request.database)


def _announce(transaction: Transaction, event: str, by: str | None, request: Request, preview: Preview) -> None:
    detail: dict[str, Any] = {"purpose": request.purpose, "rules": [each.rule for each in request.terms.requirements]}
    if not request.for_requester:
        detail |= {"arguments": request.arguments, "summary": preview.summary, "statement": preview.statement}
        detail |= {"rows": preview.rows, "exact": preview.exact, "author": request.author, "undoes": request.undoes}
    transaction.record(event, by, request, **detail)
    if request.status == "approved":
        transaction.record("decision", None, request, decision="approved automatically")
    else:
        timers.start(transaction, request)
