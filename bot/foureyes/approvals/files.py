"""Offering attached files to the tools: a conversation's for a read, and for a request those it was made with."""

import threading
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cache, partial
from typing import Any

from cachetools import TTLCache, cached

from foureyes.approvals.request import Request
from foureyes.approvals.service import Approvals
from foureyes.storage import attachments
from foureyes.storage.attachments import Attachment
from foureyes.storage.store import Store
from foureyes_tools import Preview, Tool, ToolError
from foureyes_tools.sql.attached import matching, sheets, stand_ins
from foureyes_tools.sql.attached.sheets import Sheet

_ABOUT_FILES = (
    "These files are attached. Each is a read-only table in every database, for queries and row changes. Join it, or "
    "use IN (SELECT … FROM it), and never copy its values into SQL. Its columns take the type of those they meet."
)
# A change in batches reads its file again for every stretch.
_sheets: TTLCache[Any, Sheet] = TTLCache(
    2 * sheets.MAX_VALUES, ttl=600, getsizeof=lambda sheet: len(sheet.lines) * len(sheet.columns)
)


def current(found: Sequence[Attachment], arguments: Mapping[str, Any] | None = None) -> tuple[Attachment, ...]:
    """Of a conversation's files, its tables, and the script that these arguments hold."""
    sql = attachments.digest_of(str((arguments or {}).get("sql")).encode(errors="replace"))
    tables = {sheets.table_name(each.name): each for each in found if each.description}
    return (*tables.values(), *[each for each in found if not each.description and each.digest == sql][-1:])


def for_model(found: Sequence[Attachment]) -> dict[str, str]:
    """An entry beside the schemas, if there is a file."""
    described = [each.description for each in current(found)]
    return {"attached files": "\n".join([_ABOUT_FILES, *described])} if described else {}


def offered(approvals: Approvals, files: Iterable[Attachment]) -> AbstractContextManager[stand_ins.Files]:
    load = partial(_sheet, approvals.requests.store)
    return stand_ins.using({sheets.table_name(f.name): cache(partial(load, f)) for f in files if f.description})


def take_note(request: Request, tool: Tool, files: stand_ins.Files, shown: Preview) -> Preview:
    """After a preview: store on the revision which files it reads, and what its card is to say of them."""
    revision = request.revision
    read = {use.sheet.file for use in files.uses}
    revision.files = [each for each in request.proposal.files if each.name in read or not each.description]
    # A read's preview has not been through masking, and must not tell what the read would.
    revision.file_notes = matching.notes_on(files.uses) if tool.risk != "read" else []
    return _as_written(shown, files)


def with_notes(request: Request, shown: Preview) -> Preview:
    """Apart from `take_note`, because what a rehearsal or an apply has observed needs them too."""
    notes = request.revision.file_notes
    return replace(shown, warnings=list(dict.fromkeys([*notes, *shown.warnings]))) if notes else shown


def _as_written(shown: Preview, files: stand_ins.Files) -> Preview:
    steps = [_as_written(each, files) for each in shown.steps] or shown.steps
    return replace(shown, statement=shown.statement and files.as_written(shown.statement), steps=steps)


@cached(_sheets, key=lambda store, file: file, lock=threading.Lock())
def _sheet(store: Store, file: Attachment) -> Sheet:
    if (content := attachments.content_of(store, file.digest)) is None:
        raise ToolError(f"{file.name} is no longer stored, so nothing ran. Attach it again.")
    return sheets.read(file.name, content)
