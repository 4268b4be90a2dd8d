"""A request's card as the model may read it, for a question that is asked under it."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from foureyes.approvals import masking
from foureyes.approvals.keeping import keeps_nothing
from foureyes.approvals.lifecycle import DECLINED
from foureyes.approvals.request import Origin, Request
from foureyes.conversations import effects, outcomes
from foureyes.conversations.service import Conversations
from foureyes_graphs import turns
from foureyes_graphs.host import Card, Options
from foureyes_tools import Cell, Note, Preview, TableChange

_MOST_ROWS = 10
_LONGEST_CELL = 100
_LONGEST_CALL = 3000


def for_model(
    conversations: Conversations, origin: Origin, number: int, asker: str, consented: Sequence[str]
) -> Card | None:
    """From the store at each call, so that it follows today's status, access and masking."""
    approvals = conversations.approvals
    with approvals.requests.read() as queries:
        request, preview = queries.with_preview(number)
        ran = queries.outcomes(number) if request.is_write and request.has_begun else {}
    if not request.is_call:
        return None
    lines = [f"Request {request.id} {effects.state_of(request)}."]
    if why := _why_withheld(conversations, request, asker, consented):
        return Card(f"{lines[0]} Its details are left out, because {why}.")
    # An undo has the arguments of the request that it undoes.
    original = (request.undoes and approvals.requests.find(request.undoes)) or request
    if masking.hides_more(approvals, request) or _may_quote_hidden(conversations, original):
        # Any of its words could quote a value that is masked now. Only what a person typed is passed on.
        typed = [] if original.proposal.by_model else [_call(request)]
        return Card("\n".join([*lines, *typed, *_people(request), "The rest is left out: more is masked now."]))
    shared = _shares_rows(conversations, request)
    lines += [request.revision.summary, f"Rows: {'unknown' if preview.rows is None else preview.rows}"]
    lines += [_call(request), *_people(request)]
    if request.status == "applied" or (not request.revision.restricted_rows and (shared or request.status in DECLINED)):
        lines += [f"Outcome: {outcome}"] if (outcome := outcomes.outcome_of(request)) else []
    if shared and _may_show_rows(conversations, request, origin, asker):
        lines += _rows(request, preview, [change for _, each in sorted(ran.items()) for change in each.changes])
    return Card(turns.bounded("\n".join(lines)), request.database)


def _why_withheld(conversations: Conversations, request: Request, asker: str, consented: Sequence[str]) -> str | None:
    approvals, options = conversations.approvals, conversations.options
    tool = approvals.tools.get(request.tool)
    may_use = tool and all(approvals.access.allows(asker, None, tool, each) for each in request.databases)
    approvers = request.revision.terms.approvers
    if not may_use and not approvals.people.roster(approvers).covers(approvers, asker):
        return "this person may neither make nor approve such a request"
    if not request.proposal.by_model and options.consent and request.requester not in consented:
        return "its requester has not consented to send them to you"
    return "it has a held phrase" if has_held_phrase(request, options) else None


def _may_quote_hidden(conversations: Conversations, request: Request) -> bool:
    """A new preview follows the new masking, but the arguments stay as the model wrote them."""
    hiding, sources = conversations.masking, request.proposal.sources
    if sources is None:
        # It was stored before this was recorded, so it counts as having seen everything.
        sources = {name: [] for name in request.databases if name and name in hiding.hidden}
    return request.proposal.by_model and hiding.is_outdated(sources)


def has_held_phrase(request: Request, options: Options) -> bool:
    return bool(turns.held_phrase(" ".join(_typed(request)), options.held_phrases))


def _typed(request: Request) -> Iterator[str]:
    """What people wrote into it, and nobody has screened."""
    if not request.proposal.by_model:
        yield request.proposal.words
    if not request.proposal.by_model or request.revision.edited_by:
        yield from map(str, request.revision.arguments.values())
    if request.status == "rejected":
        yield request.progress.outcome


def _shares_rows(conversations: Conversations, request: Request) -> bool:
    targets = (
        conversations.targets.get(name) for name in conversations.approvals.access.databases_in(request.database)
    )
    return all(target and target.share_rows for target in targets)


def _may_show_rows(conversations: Conversations, request: Request, origin: Origin, asker: str) -> bool:
    """Where the card itself shows them, or the asker could read them anyway. Its short form has none."""
    if not request.database or request.revision.restricted_rows:
        return False
    for name in filter(None, request.databases):
        # A rule on reading may be newer than the request.
        target, touches = conversations.targets.get(name or ""), request.revision.facts.of(name).touches
        if target is None or not all(target.reads_freely(each.table) for each in touches if each.table):
            return False
    in_full = request.origin.id == origin.id and request.audience == "origin" and not request.revision.terms.automatic
    if in_full or origin.channel == conversations.approvals.approvals_channel(request.database):
        return True
    return set(request.databases) <= set(conversations.usable_databases(asker, origin.channel))


def _call(request: Request) -> str:
    """Not as JSON: a model that quoted that would seem to have written a call as text."""
    arguments = "\n".join(f"{name}: {value}" for name, value in request.revision.arguments.items() if value != "")
    undoes = f"It undoes request {request.undoes}, which was:\n" if request.undoes else ""
    return f"{undoes}Tool: {request.tool}\n{arguments[:_LONGEST_CALL]}"


def _people(request: Request) -> Iterator[str]:
    token = f", with the token {request.origin.token}" if request.origin.token else ""
    yield f"Asked by {request.requester}{token}"
    if editor := request.revision.edited_by:
        yield f"Edited by {editor}"
    if voters := request.revision.voters:
        yield f"Approved by {', '.join(voters)}"
    for broken in request.breaks:
        review = f"Reviewed by {broken.reviewed_by}" if broken.reviewed_by else "Not yet reviewed"
        yield f"Its requester broke the glass, to run revision {broken.revision} with no approval. {review}."
    if request.status in DECLINED and request.progress.decided_by:
        yield f"Ended by {request.progress.decided_by}"
    if request.undo:
        yield f"Request {request.undo.request}, to undo it, is {request.undo.status}."


def _rows(request: Request, preview: Preview, really: Sequence[TableChange]) -> Iterator[str]:
    # Rows that are to leave no copy must not reach the model's provider, nor the conversation's memory.
    if keeps_nothing(request):
        return
    changes = really or [change for each in preview.steps or [preview] for change in each.changes]
    rows = ((change, row) for change in changes for row in change.rows)
    for index, (change, row) in enumerate(islice(rows, _MOST_ROWS)):
        if index == 0:
            yield f"Rows {'that changed' if really else 'in its preview'}, at most {_MOST_ROWS}:"
        parts = {"key": row.key, "before": row.before, "after": row.after}
        shown = {name: _cells(cells) for name, cells in parts.items() if cells}
        yield f"{change.kind} {change.table} {turns.as_json(shown)}"


def _cells(cells: Mapping[str, Cell]) -> dict[str, str | None]:
    return {
        name: f"({cell.note})" if isinstance(cell, Note) else cell and cell[:_LONGEST_CELL]
        for name, cell in cells.items()
    }
