"""The card for a change in batches: exact counts, a sample of the rows, the range of keys and what undo takes."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from sqlglot import exp

from foureyes_tools.errors import ChangesNothing, ToolError
from foureyes_tools.preview import MASKED, Cell, Kind, Preview, TableChange, Touch
from foureyes_tools.sql import masking
from foureyes_tools.sql.batches import clock, outcomes
from foureyes_tools.sql.batches.dialects import batching_of
from foureyes_tools.sql.batches.parts import BatchParts
from foureyes_tools.sql.batches.plan import Plan
from foureyes_tools.sql.batches.receipts import Position
from foureyes_tools.sql.batches.splitting import Split, refusal, require_one_write
from foureyes_tools.sql.changes import (
    display,
    erasing,
    images,
    previewing,
    rows,
    scripts,
    touching,
    volatility,
    warnings,
)
from foureyes_tools.sql.changes.capture import capture_of
from foureyes_tools.sql.changes.session import ChangeSession, connect
from foureyes_tools.sql.changes.writes import Write
from foureyes_tools.sql.dialects.batches import IMAGES, Batching
from foureyes_tools.sql.dialects.connection import RECEIPTS
from foureyes_tools.sql.refusal import Refused
from foureyes_tools.sql.statements import Statement, parse
from foureyes_tools.sql.tables import REVERSE, Event, Inexact, Table, Values, may_mention
from foureyes_tools.sql.target import Target

SAMPLE_ROWS = 5
_MEASURED_ROWS = 1000
_BYTES_FOR_EACH_IMAGE = 50
"""Its header, its batch's number and its entry in the index."""
_TIMEOUTS_FOR_COUNTING = 10
_UPDATE = re.compile(r"(?is)\bUPDATE\b([^;]*?)\bSET\b([^;]*?)(?:\bWHERE\b((?:(?!\bWHERE\b)[^;])*))?;")
_OWN_ROWID = r"\s*rowid\s*=\s*(NEW|OLD)\W+rowid\s*"


def preview(target: Target, sql: str, shown: Preview | None = None, position: Position | None = None) -> Preview:
    """With the card `shown`, it is of the same run: what `position` says is done, and all that now lies ahead."""
    earlier = Plan.of(shown) if shown else None
    if shown and earlier:
        earlier.keeps_images &= shown.no_undo is None
    statement = require_one_write(scripts.resolve(target, scripts.parse_with_files(target, sql), thorough=True))
    scripts.check_masks(target, [statement])
    limits = target.limits
    with connect(target, min(limits.long_timeout, _TIMEOUTS_FOR_COUNTING * limits.write_timeout)) as session:
        session.forbid_writes()
        session.require_writable()
        scripts.have_checked(session, [statement])
        if not session.can_keep_receipts():
            raise refusal(f"this account cannot use {RECEIPTS}, which says where a run stands. Run `foureyes doctor`")
        try:
            card, sample = _card(session, statement, earlier, position)
        except Inexact as reason:
            raise refusal(str(reason)[0].lower() + str(reason)[1:-1]) from None
    said = shown.warnings if shown else [*warnings.missing_where([statement]), *statement.warnings, *card.warnings]
    return replace(card, statement=sql.strip(), warnings=said, changes=_sample(target, sample))


def with_offer(target: Target, shown: Preview) -> Preview:
    """An ordinary change's preview, marked if it is too large to be exact and looks as if it could be split."""
    if shown.exact or shown.steps or (shown.bound is not None and shown.bound <= target.limits.preview_rows):
        return shown
    tree, *more = (each.tree for each in parse(target, shown.statement or ""))
    selects = isinstance(tree, exp.Insert) and isinstance(tree.expression, exp.Select)
    return replace(shown, too_large=not more and (selects or isinstance(tree, exp.Update | exp.Delete)))


def split_of(batching: Batching, statement: Statement, times: dict[str, str]) -> tuple[Split, list[str]]:
    """With its times fixed, as `clock.fixed` does that."""
    session = batching.session
    write = Write(session, statement)
    sql, said = clock.fixed(write, batching, times)
    if said:
        fixed = parse(session.target, sql)[0]
        write = Write(session, replace(statement, text=fixed.text, tree=fixed.tree))
    return Split(write, batching), said


def triggers_of(parts: BatchParts, session: ChangeSession) -> list[str]:
    return warnings.about_triggers(session, parts.fired)


def why_triggers_prevent_undo(session: ChangeSession, parts: Sequence[tuple[Table, Event]]) -> str | None:
    for table, event in parts:
        triggers = session.triggers(table)
        if triggers is None:
            return f"This account cannot see whether {table.name} has triggers."
        if names := sorted({each.name for each in triggers if each.events & {event, REVERSE[event]}}):
            return f"{table.name} has the trigger {names[0]}, and an undo in batches does not follow what triggers do."
    return None


def _card(
    session: ChangeSession, statement: Statement, earlier: Plan | None, position: Position | None
) -> tuple[Preview, str]:
    target = session.target
    times = dict(earlier.times) if earlier else {}
    split, about_times = split_of(batching_of(session), statement, times)
    split.check()
    parts = BatchParts(split)
    _check_triggers(split, parts)
    after = earlier.reveal(target, position.after) if earlier and position and position.after else None
    ahead = split.compared(">", after) if after else "1 = 1"
    first, last = split.nth_match(ahead), split.nth_match(ahead, backwards=True)
    if first is None or last is None:
        raise ChangesNothing("This would change nothing: no row matches. Nothing ran.")
    ahead = f"{split.compared('>=', first)} AND {split.compared('<=', last)}"
    counts = _counts(split, parts, ahead)
    done = position.counts if position else [0] * len(counts)
    if target.keeps_nothing and any(MASKED in _cells(split, key).values() for key in (first, last)):
        name = split.table.name
        raise refusal(f"it would have to keep its place among the keys of {name}, which are masked or may be personal")
    no_undo = erasing.NO_UNDO if target.keeps_nothing else _why_no_undo(split, parts)
    masked = display.hidden_columns(session, split.table).intersection(split.table.key)
    plan = earlier or Plan(
        times=times,
        parts=parts.kept,
        triggers=triggers_of(parts, session),
        keeps_images=no_undo is None,
        counts=counts,
        secret=images.new_key(),
        salt=masking.new_salt(target, near_secrets=True) if masked else None,
    )
    if plan.parts != parts.kept:
        raise ToolError("The columns or foreign keys of its tables have changed since the preview. Nothing ran.")
    totals = [sum(pair) for pair in zip(done, counts, strict=True)]
    plan = plan.model_copy(
        update={"counts": totals, "first": plan.hide(target, first), "last": plan.hide(target, last)}
    )
    space = f" Undo will keep about {_space(split, parts, plan, ahead)} in {target.name}." if plan.keeps_images else ""
    so_far = f"{display.count_of(sum(done))} changed so far, and {sum(counts):,} to go. " if any(done) else ""
    card = Preview(
        f"{outcomes.summary_of(plan, totals)}, in batches",
        database=target.name,
        location=target.location,
        touches=[*_touches(parts, totals), *touching.read_by(session, [split.write])],
        warnings=list(_warnings(split, parts, about_times)),
        fires_triggers=warnings.any_known(session, parts.fired),
        inexact=f"{so_far}It is not atomic: each batch commits by itself, and stays if a later one fails or is "
        f"stopped. It covers {split.table.name} from {_label(split, first)} to {_label(split, last)}.{space}",
        no_undo=None if plan.keeps_images else no_undo or "No undo images were kept of its first batches.",
        exactly_once=True,
        stoppable=True,
        resumable=True,
        sampled=True,
        bound=sum(totals),
        plan=plan.stored(),
    )
    keys = filter(None, (split.nth_match(ahead, number + 1) for number in range(min(SAMPLE_ROWS, sum(counts)))))
    return card, split.statement(rows.among(session, split.table, split.table.key, list(keys), split.alias))


def _counts(split: Split, parts: BatchParts, ahead: str) -> list[int]:
    counts = [parts.count(part, ahead) if part.ways else split.count(ahead) for part in parts.all]
    for part, count in zip(parts.all, counts, strict=True):
        if count and part.is_loop:
            raise refusal(f"a foreign key carries it back to {part.table.name}, whose rows other batches change")
        if count and part.ways and split.reads(part.table):
            raise refusal(f"it reads rows of {part.table.name} that an earlier batch would have changed by cascade")
    for part in parts.blockers:
        if count := parts.count(part, ahead):
            stops = f"a foreign key stops it, as {part.table.name} has {display.count_of(count)} referring to its rows"
            raise refusal(stops)
    return counts


def _check_triggers(split: Split, parts: BatchParts) -> None:
    reach = capture_of(split.session, parts.fired).reach
    for table in reach.by_triggers:
        # SQLite's triggers set their own row's columns with an UPDATE.
        own_row = split.session.target.dialect == "sqlite" and reach.unnamed[table] == {"update"}
        harmless = own_row and table == split.write.table and not _sets_what_is_read(split, reach.bodies)
        if (table == split.table and not harmless) or split.reads(table):
            raise refusal(f"its triggers write to {table.name}, which later batches read")


def _sets_what_is_read(split: Split, bodies: Sequence[str]) -> bool:
    """Whether a SQLite trigger sets a column that the statement names, in other rows of the table than its own."""
    table = split.table
    own_row = [rf"\W*{re.escape(name)}\W*=\s*(NEW|OLD)\W+{re.escape(name)}\W*" for name in table.key]
    for name, assignments, where in (found for body in bodies for found in _UPDATE.findall(body)):
        is_own = any(re.fullmatch(each, where, re.IGNORECASE) for each in (r"\s*AND\b".join(own_row), _OWN_ROWID))
        assigned = table.derived_from(table.named(re.findall(r"(\w+)\W?\s*=", assignments)))
        if may_mention(name, table.name) and not is_own and assigned & split.write.named_columns:
            return True
    return False


def _why_no_undo(split: Split, parts: BatchParts) -> str | None:
    session, write = split.session, split.write
    if why := why_triggers_prevent_undo(session, [(part.table, part.event) for part in parts.all]):
        return why
    for part, kept in zip(parts.all, parts.kept, strict=True):
        table = part.table
        if table.flaw or (not table.key and part.event != "delete"):
            return f"{table.name} {table.flaw or 'has no key, so its rows cannot be told apart'}."
        if not session.may(REVERSE[part.event], table) or not session.may("update", table):
            return f"This account may not lock the rows of {table.name}, or put them back."
        if part.event == "update" and part.ways and set(part.ways[0][1].columns) & set(table.key):
            return f"A foreign key changes the key of {table.name}."
        if any(set(key.referenced) - set(kept.columns) for each in parts.all for p, key in each.ways if p is part):
            return f"A foreign key refers to a generated column of {table.name}."
    refers_to_itself = any(session.table(key.parent) == write.table for key in write.table.parents)
    if not parts.in_order or (write.event == "insert" and refers_to_itself):
        return "Its rows may refer to each other, so they cannot be put back in batches."
    if write.event == "delete" and session.blind_spots(write.table):
        return "Its cascades may reach tables that this account cannot see."
    if write.event == "insert":
        repeatable = not write.reacts_to_clashes and not volatility.is_random(write.text)
        if why := split.batching.why_inserts_unseen(write.table, split.given_columns, repeatable=repeatable):
            return why
    return split.batching.why_no_images(IMAGES)


def _warnings(split: Split, parts: BatchParts, times: Sequence[str]) -> Iterator[str]:
    session, write = split.session, split.write
    if times:
        yield f"The time is fixed for all its batches: {display.listing(times)}."
    if clock.is_stored(write, split.batching):
        yield "Each batch stores its own time, so the rows will not all get the same one. For that, write the time out."
    if write.event == "insert" and write.reacts_to_clashes:
        yield "Rows that clash with others are skipped, so it may insert fewer."
    yield from triggers_of(parts, session)
    if session.target.keeps_nothing:
        yield from erasing.about_copies([table.name for table in capture_of(session, parts.fired).reach.by_triggers])
    yield from session.blind_spots(write.table) if write.event == "delete" else ()
    yield from warnings.about_row_security(session, [write.statement])
    yield from session.receipt_warnings()


def _touches(parts: BatchParts, counts: Sequence[int]) -> list[Touch]:
    found: dict[str, tuple[list[Kind], int]] = {}
    for part, count in zip(parts.all, counts, strict=True):
        if count:
            kinds, before = found.get(part.table.name, ([], 0))
            found[part.table.name] = list(dict.fromkeys([*kinds, part.event])), before + count
    return [Touch(name, kinds, count) for name, (kinds, count) in found.items()]


def _label(split: Split, key: Values) -> str:
    return display.label_of(_cells(split, key))


def _cells(split: Split, key: Values) -> dict[str, Cell]:
    table = split.table
    return display.Cells(split.session, table).of(dict(zip(table.key, key, strict=True)), table.key)


def _space(split: Split, parts: BatchParts, plan: Plan, ahead: str) -> str:
    """From the sizes of some rows of each table."""
    session, total = split.session, 0.0
    for part, kept, count in zip(parts.all, plan.parts, plan.counts, strict=True):
        # What an INSERT adds is not there yet, so the rows that it reads stand in.
        table, columns = (split.table, split.table.columns) if part.event == "insert" else (part.table, kept.columns)
        size = rows.size_of(session, columns, "t" if part.ways else split.alias)
        some = f"SELECT {size} AS size FROM {table.sql} AS t" if part.ways else split.matches(f"{size} AS size", ahead)
        average = session.rows(f"SELECT AVG(size) FROM ({some} LIMIT {_MEASURED_ROWS}) AS measured")[0][0]
        total += count * (float(average or 0) + _BYTES_FOR_EACH_IMAGE) * (2 if part.event == "update" else 1)
    unit, name = next(each for each in ((1e9, "GB"), (1e6, "MB"), (1e3, "kB")) if total >= each[0] or each[0] == 1e3)
    return f"{max(total / unit, 0.1):,.1f} {name}"


def _sample(target: Target, sql: str) -> list[TableChange]:
    """The exact preview of its first rows, which also finds a value that the server would refuse."""
    try:
        return display.cut(previewing.preview(target, sql).changes, 4 * SAMPLE_ROWS)[0]
    except (Refused, ChangesNothing):
        return []
