"""What a token is told of a read or a request. An agent is a model, so it gets no row that the model would not."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime

from foureyes.api.replies import BrokenGlass, ReadResult, RequestReply, Rows
from foureyes.approvals import masking
from foureyes.approvals.lifecycle import MAY_HAVE_RUN
from foureyes.approvals.request import Request
from foureyes.approvals.service import Approvals
from foureyes.common.values import counted
from foureyes_tools import Note, Result, Table

_WITHHELD = "Its details can quote rows that this token may not see, so they are only on its card in Slack."
_NEXT = {
    "pending": "People are deciding in Slack, and nothing has run. Wait for it, and do not ask again.",
    "scheduled": "It is approved, and runs at the time in `runs_at`. Do not ask again.",
    "frozen": "It is approved, but writes are frozen. People will decide again afterwards. Do not ask again.",
    "applied": "It is done.",
    "rejected": "Nothing ran. Do not ask for the same again. `outcome` has the reason, if one was given.",
    "cancelled": "Nothing ran.",
    "expired": "Nobody decided in time, and nothing ran. Ask again if it is still wanted.",
    "failed": "Nothing was changed. `outcome` says why.",
    "partly applied": "Only some of it ran, and `outcome` says which. Do not ask for all of it again.",
    "unknown": "It may or may not have run. A person must check before it is asked for again.",
}


@dataclass(frozen=True)
class Showing:
    approvals: Approvals
    unshared: Collection[str]
    """The databases whose rows no model may see."""

    def result(self, found: Result, database: str | None) -> ReadResult:
        credit = f"{found.credit.label} ({found.credit.url})" if found.credit else None
        if found.table is None or database is None:
            # A tool's table is for people, unless a database's settings say that its rows are shared.
            return ReadResult(text=found.text, credit=credit)
        rows, text = self._rows(found.table, database), found.text
        # A list of changes says who and when in its text, which has no value where rows are not shared.
        if rows.rows is None and not found.changes:
            text = (
                f"{counted(rows.row_count, 'row')}. {database} shares no rows with programs. People can ask in Slack."
            )
        return ReadResult(text=text, credit=credit, **rows.model_dump())

    def request(self, number: int) -> RequestReply:
        approvals = self.approvals
        with approvals.requests.read() as queries:
            request, preview = queries.with_preview(number)
            was_read = request.status == "applied" and not request.is_write
            found = queries.result(number) if was_read else None
            ran = queries.outcomes(number) if request.is_write and request.status == "applied" else {}
        revision, database = request.revision, request.database
        if masking.hides_more(approvals, request):
            (request, preview), found, ran = masking.without_rows(request, preview), None, {}
        tables = (
            [] if revision.restricted_rows else [table for _, each in sorted(ran.items()) for table in each.results]
        )
        done = request.is_settled
        advice = _NEXT.get(request.status if done or request.is_open else "", "It has not ended yet. Wait for it.")
        if was_read and found is None:
            advice = "Its rows are no longer kept, or masking has changed since. Ask again if they are still wanted."
        if request.other_runs and done and request.status not in MAY_HAVE_RUN:
            advice = "An earlier revision of it ran, as `outcome` says. A person must check before you ask again."
        if undone_by := _undone_by(request):
            advice = f"It ran, but people have since undone it with request {undone_by}. Ask them before you ask again."
        if revision.edited_by:
            advice = f"A person edited it: `statement` and `arguments` have replaced yours. {advice}"
        wait = request.progress.wait if request.status == "scheduled" else None
        return RequestReply(
            id=request.id,
            status=request.status,
            done=done,
            next=advice,
            tool=request.tool,
            database=database,
            summary=revision.summary,
            statement=preview.statement,
            arguments=revision.arguments,
            rows=preview.rows,
            revision=revision.number,
            edited_by=revision.edited_by,
            approved_by=revision.voters,
            decided_by=request.progress.decided_by,
            break_glass=_broken_glass(request),
            expires_at=_written(revision.expires_at if request.status == "pending" else None),
            runs_at=_written(wait.until if wait else None),
            outcome=_outcome(request),
            undone_by=undone_by,
            result=self.result(found, database) if found else None,
            checks=[self._rows(table, database) for table in tables],
        )

    def _rows(self, table: Table, database: str | None) -> Rows:
        shown = Rows(columns=list(table.columns), rows=None, row_count=len(table.rows), cut=table.cut)
        if database and not set(self.approvals.access.databases_in(database)) & set(self.unshared):
            shown.rows = [[{cell.note: True} if isinstance(cell, Note) else cell for cell in row] for row in table.rows]
        return shown


def _written(at: float | None) -> str | None:
    return datetime.fromtimestamp(int(at), UTC).isoformat() if at else None


def _broken_glass(request: Request) -> BrokenGlass | None:
    if not request.breaks:
        return None
    last = request.breaks[-1]
    return BrokenGlass(
        by=request.requester,
        at=_written(last.at),
        revision=last.revision,
        reason=last.reason,
        reviewed_by=last.reviewed_by,
        reviewed_at=_written(last.reviewed_at),
    )


def _undone_by(request: Request) -> int | None:
    if request.undo and request.undo.status in MAY_HAVE_RUN:
        return request.undo.request
    return next((step.undone_by for step in request.progress.steps.values() if step.undone_by), None)


def _outcome(request: Request) -> str | None:
    outcome = request.progress.outcome
    if request.status == "applied":
        return outcome or None
    if request.revision.restricted_rows:
        return _WITHHELD if outcome else None
    ran = (f"Step {index + 1} ran: {step.summary}" for index, step in sorted(request.progress.steps.items()))
    return " ".join(filter(None, [*request.other_runs, *ran, outcome])) or None
