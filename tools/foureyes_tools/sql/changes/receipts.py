"""Receipts, which say in the user's own database whether a request ran, and hold its undo images."""

from collections.abc import Callable
from dataclasses import replace

from pydantic import TypeAdapter

from foureyes_tools.errors import Drifted, OutcomeUnknown, cannot_undo
from foureyes_tools.preview import MASKED, Preview
from foureyes_tools.results import Applied, Approved, Outcome
from foureyes_tools.sql.changes import images, receipt_table
from foureyes_tools.sql.changes.session import ChangeSession, connect
from foureyes_tools.sql.dialects.connection import RECEIPTS
from foureyes_tools.sql.target import Target

_Work = Callable[[], tuple[Outcome, str | None]]
"""Makes the change inside the transaction, and gives its outcome and its packed undo images."""

_OUTCOME: TypeAdapter[Outcome] = TypeAdapter(Outcome)
_THEN = "."
"""In the column `images`, it parts the undo images from the outcome, which quotes rows too."""


def earlier_outcome(session: ChangeSession, approved: Approved) -> Outcome | None:
    """Raises the driver's error if the table is missing."""
    found = session.rows(
        f"SELECT summary, digest, images, undone_by FROM {RECEIPTS} WHERE {_is(session, approved.key)}"
    )
    return _outcome(approved, *found[0]) if found else None


def find_receipt(target: Target, approved: Approved) -> Outcome | None:
    """What ran under the key, once any attempt that is still in flight has ended. It changes nothing."""
    with connect(target, target.limits.write_timeout) as session:
        try:
            if not (outcome := earlier_outcome(session, approved)):
                session.begin()
                outcome = _claim(session, approved)
                session.rollback()
        except session.driver_error as error:
            if session.trouble(error) == "lock":
                raise _in_flight(target) from None
            if not session.is_missing_table(error):
                raise
            outcome = None
    if outcome is None and approved.preview.location not in (None, target.location):
        raise OutcomeUnknown(f"{target.name} is no longer at {approved.preview.location}, where its receipt would be.")
    return outcome


def search_receipts(target: Target, prefix: str) -> dict[str, Outcome]:
    """Only their summaries, because the rest is encrypted for a preview that may be lost. `prefix` is hexadecimal."""
    with connect(target, target.limits.write_timeout) as session:
        like = session.text(f"{prefix}%")
        try:
            found = session.rows(
                f"SELECT request_key, summary, undone_by FROM {RECEIPTS} WHERE request_key LIKE {like}"
            )
        except session.driver_error as error:
            if session.is_missing_table(error) or (
                session.trouble(error) == "statement" and not session.can_keep_receipts()
            ):
                return {}
            raise
    return {key: Outcome(summary or "", undone=undone_by is not None) for key, summary, undone_by in found}


def once(session: ChangeSession, approved: Approved, check: Callable[[], None], work: _Work) -> Outcome:
    """Do the work and write its receipt in one transaction, unless the receipt is there already.

    `check` may refuse, but only after the receipt has been looked for: what has run must be reported as run.
    """
    try:
        if outcome := earlier_outcome(session, approved):
            return outcome
    except session.driver_error as error:
        if not session.is_missing_table(error):
            raise
        check()
        receipt_table.create(session)
    session.begin()
    if outcome := _claim(session, approved):
        return outcome
    check()
    outcome, packed = work()
    key = approved.preview.plan.get(images.KEY)
    rows = images.encrypt(packed, key) if packed else ""
    digest = images.digest_of(rows) if packed else None
    stored = rows + _THEN + images.encrypt(images.packed_json(_OUTCOME.dump_python(outcome, mode="json")), key)
    session.run(
        f"UPDATE {RECEIPTS} SET summary = {session.text(outcome.summary)}, images = '{stored}', "
        f"digest = {session.text(digest) if digest else 'NULL'} WHERE {_is(session, approved.key)}"
    )
    commit(session, approved)
    return _outcome(approved, outcome.summary, digest, stored)


def require_same_place(target: Target, shown: Preview) -> None:
    if target.location != shown.location:
        raise Drifted(f"{target.name} is now at {target.location}, not at {shown.location}.")


def commit(session: ChangeSession, approved: Approved) -> None:
    session.disarm()
    approved.confirm()
    session.commit(f"{session.target.name} did not confirm the commit, so it may have happened.")


def images_of(session: ChangeSession, applied: Applied, *, lock: bool) -> images.Images:
    try:
        found = session.rows(
            f"SELECT images, undone_by FROM {RECEIPTS} AS t WHERE {_is(session, applied.key)} "
            f"{session.lock('t') if lock else ''}"
        )
    except session.driver_error as error:
        if not session.is_missing_table(error):
            raise
        found = []
    if not found:
        raise cannot_undo(f"its receipt is no longer in {session.target.name}")
    stored, undone_by = found[0]
    if undone_by:
        raise cannot_undo("it has been undone already")
    if stored is None:
        raise cannot_undo("its undo images have been pruned")
    rows = stored.partition(_THEN)[0]
    if not rows and "digest" not in applied.receipt:
        raise cannot_undo("no undo images were kept of it")
    intact = images.digest_of(rows) == applied.receipt.get("digest")
    if not intact or (packed := images.decrypt(rows, applied.preview.plan.get(images.KEY))) is None:
        raise cannot_undo("its undo images do not match their digest: someone has altered them")
    masked: dict[str, list[str]] = {}
    for change in _stored_outcome(applied.preview, "", stored).changes:
        cells = (cell for row in change.rows for side in (row.key, row.before, row.after) for cell in side.items())
        masked.setdefault(change.table, []).extend({name for name, value in cells if value == MASKED})
    return images.unpack(packed)._replace(masked=masked)


def mark_undone(session: ChangeSession, applied: Applied, by: str) -> None:
    session.run(
        f"UPDATE {RECEIPTS} SET undone_by = {session.text(by)}, images = NULL WHERE {_is(session, applied.key)}"
    )


def _claim(session: ChangeSession, approved: Approved) -> Outcome | None:
    """Insert the receipt. Unlike a SELECT, this waits for an earlier attempt that is still in flight."""
    key, now = approved.key, receipt_table.time_text()
    try:
        session.run(f"INSERT INTO {RECEIPTS} (request_key, applied_at) VALUES ({session.text(key)}, '{now}')")
    except session.driver_error as error:
        if session.trouble(error) == "lock":
            raise _in_flight(session.target) from None
        session.rollback()
        if session.is_violation(error) and (outcome := earlier_outcome(session, approved)):
            return outcome
        raise
    return None


def _is(session: ChangeSession, key: str) -> str:
    return f"request_key = {session.text(key)}"


def _outcome(
    approved: Approved, summary: str, digest: str | None, stored: str | None, undone_by: str | None = None
) -> Outcome:
    outcome = _stored_outcome(approved.preview, summary, stored)
    receipt = {**outcome.receipt, **({"digest": digest} if digest else {})}
    return replace(outcome, receipt=receipt, undone=undone_by is not None)


def _stored_outcome(shown: Preview, summary: str, stored: str | None) -> Outcome:
    """Once the images are pruned or undone, only the summary is left."""
    packed = images.decrypt((stored or "").partition(_THEN)[2], shown.plan.get(images.KEY))
    return _OUTCOME.validate_python(images.unpacked_json(packed)) if packed else Outcome(summary)


def _in_flight(target: Target) -> OutcomeUnknown:
    return OutcomeUnknown(f"An earlier attempt may still be running on {target.name}.")
