"""The undo of a schema change: a schema change itself, with a card like any other."""

from dataclasses import replace

from foureyes_tools.errors import ToolError
from foureyes_tools.preview import NO_UNDO_OF_UNDO, Preview
from foureyes_tools.results import Applied, Approved, Outcome
from foureyes_tools.sql.changes import display, previewing, scripts
from foureyes_tools.sql.changes.session import connect
from foureyes_tools.sql.ddl import applying, describing, inverse
from foureyes_tools.sql.ddl.servers import server_of
from foureyes_tools.sql.target import Target


def is_for(applied: Applied) -> bool:
    return inverse.KEY in applied.receipt


def preview(target: Target, applied: Applied) -> Preview:
    found = inverse.inverse_of(applied)
    if target.location != applied.preview.location:
        raise ToolError(f"This cannot be undone: it ran at {applied.preview.location}. Nothing was changed.")
    with connect(target, target.limits.write_timeout) as session:
        session.forbid_writes()
        changed = list(found.changed_since(server_of(session)))
    if changed:
        raise ToolError(
            f"This cannot be undone, because the schema changed since: {display.listing(changed, '; ')}. "
            "Nothing was changed. Undo that first, or ask for the change you want."
        )
    sql = ";\n".join(found.statements)
    bare = previewing.preview(target, sql, describe=False)
    [shown] = describing.described(target, [(scripts.load(target, sql), bare)], of_undo=True)
    return replace(shown, summary=f"Undo: {applied.preview.summary}", no_undo=NO_UNDO_OF_UNDO)


def undo(target: Target, approved: Approved) -> Outcome:
    return applying.apply(target, approved, scripts.load(target, approved.preview.statement or ""))
