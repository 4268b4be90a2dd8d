"""Requests that were previewed under other masking than the settings now ask for."""

from dataclasses import replace

from foureyes.approvals import assessing, lifecycle
from foureyes.approvals.request import Request
from foureyes.approvals.service import Approvals
from foureyes_tools import Drifted, Preview, ToolError, Unavailable

_CHANGED = "Masking has changed since it was previewed."
_REASON_HIDDEN = "The reason is not shown, because it could quote a value that is masked now."


def is_outdated(approvals: Approvals, request: Request) -> bool:
    return request.is_write and request.revision.masked != approvals.masked_in(request.database)


def may_reveal(approvals: Approvals, request: Request) -> bool:
    """Its stored rows may hold a value that is masked now, in any column."""
    return request.is_write and hides_more(approvals, request)


def hides_more(approvals: Approvals, request: Request) -> bool:
    """Than when it was previewed."""
    return not set(approvals.masked_in(request.database)) <= set(request.revision.masked)


def without_rows(request: Request, preview: Preview) -> tuple[Request, Preview]:
    """Copies for showing, without anything that can quote a row."""
    bare = request.model_copy(deep=True)
    bare.revision.asks_again = None
    if bare.amendment and bare.amendment.problem:
        bare.amendment.problem = _REASON_HIDDEN
    if request.status not in ("applied", *lifecycle.DECLINED) and request.progress.outcome:
        bare.progress.outcome = _REASON_HIDDEN
    hidden = [f"Its rows are not shown. {_CHANGED}"] if preview.statement or preview.changes else preview.warnings
    return bare, replace(preview, changes=(), warnings=hidden)


def require_current(approvals: Approvals, request: Request, shown: Preview) -> None:
    """Raises `Drifted`, or `Unavailable`, unless today's masking allows the change and gives the same preview."""
    if not is_outdated(approvals, request):
        return
    if request.progress.steps:
        raise ToolError(f"{_CHANGED} Ask for the rest again.")
    try:
        fresh = assessing.preview_of(approvals, request)
    except Unavailable:
        raise
    except ToolError:
        raise Drifted(_CHANGED) from None
    if fresh.to_json()["changes"] != shown.to_json()["changes"]:
        raise Drifted(_CHANGED)
    with approvals.requests.change() as transaction:
        if (stored := transaction.get(request.id)).revision.number == request.revision.number:
            stored.revision.masked = approvals.masked_in(request.database)
            transaction.save(stored)


def review(approvals: Approvals, request_id: int) -> None:
    """Have a waiting request previewed again if masking bears on it. Otherwise it keeps its revision and votes."""
    request, shown = approvals.requests.with_preview(request_id)
    try:
        if request.status == "pending":
            require_current(approvals, request, shown)
    except ToolError:
        # The same check comes again before anything runs.
        return
    except Drifted as drift:
        with approvals.requests.change() as transaction:
            if (stored := transaction.get(request_id)).status == "pending":
                lifecycle.move(stored, "revising")
                stored.revision.asks_again, stored.amendment = str(drift), None
                transaction.record("drift", None, stored)
                transaction.save(stored)
                transaction.resume(stored.origin, stored.id)
