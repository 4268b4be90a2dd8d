"""Running one INSERT or UPDATE on a shadow, so that the server itself does the rounding, defaults and checks."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from sqlglot import exp

from foureyes_tools.errors import ToolError
from foureyes_tools.sql.changes import rows
from foureyes_tools.sql.changes.overlay import FETCHED_BYTES, Overlay, TrackedRow, images_by_number, search_for
from foureyes_tools.sql.changes.predictions import Prediction
from foureyes_tools.sql.changes.side_effects import SideEffects
from foureyes_tools.sql.changes.unknowns import set_by_triggers, triggers_on
from foureyes_tools.sql.changes.writes import Edits
from foureyes_tools.sql.dialects.changing import ROW_NUMBER
from foureyes_tools.sql.tables import Image, Inexact, Unique, differing, may_mention


class ShadowResult(NamedTuple):
    content: list[TrackedRow]
    """The rows that the statement started with."""
    kept: dict[TrackedRow, Image]
    """Those of them that are still there, as they are now."""
    added: list[Image]
    affected: int


class ShadowRun:
    def __init__(self, overlay: Overlay, side_effects: SideEffects, prediction: Prediction, edits: Edits) -> None:
        self._overlay = overlay
        self._session = overlay.session
        self._side_effects = side_effects
        self._prediction = prediction
        self._write = write = prediction.write
        self._table = table = write.table
        self._edits = {**edits, **(write.also_where(prediction.condition) if prediction.condition else {})}
        self._assigned = {name for name, _ in write.assignments}
        self._changing = table.derived_from(self._assigned | table.stamped_columns)
        self._uniques = [unique for unique in table.uniques if self._is_at_stake(unique)]
        self._clashes_known = False

    def settle(self, content: list[TrackedRow]) -> ShadowResult:
        """Run until the shadow holds every row that the outcome clashes with."""
        self._require_known_clashes()
        shadow = self._overlay.shadow(self._table)
        while True:
            name = shadow.hold(images_by_number(content))
            shadow.forget()
            self._start_numbering(name)
            self._require_one_source_each(name)
            affected = self._run_on(name)
            held = set(content)
            clashing = [row for row in self._clashing(name, content, affected) if row not in held]
            self._clashes_known = True
            if not clashing:
                return self._read(name, content, affected)
            content = content + clashing

    def _is_at_stake(self, unique: Unique) -> bool:
        if any(may_mention(unique.definition, name) for name in self._changing):
            return True
        return self._write.event == "insert" and not set(unique.columns).intersection(self._prediction.numbered)

    def _require_known_clashes(self) -> None:
        if not self._write.reacts_to_clashes:
            return
        if self._table.partial_uniques:
            raise Inexact(f"The partitions of {self._table.name} have unique keys of their own.")
        for name in sorted(self._table.derived_from(set_by_triggers(self._session, self._table, "insert"))):
            if any(may_mention(unique.definition, name) for unique in self._uniques):
                raise Inexact(f"Which rows clash depends on the value that a trigger gives {name}.")

    def _start_numbering(self, shadow: str) -> None:
        table = self._table
        serials = [name for name, column in table.columns.items() if column.serial]
        if self._prediction.numbered or self._assigned.intersection(serials):
            used = (row.current[name] or "" for row in self._overlay.live(table) if row.current for name in serials)
            self._session.start_numbering(table, shadow, max(map(int, filter(str.isdecimal, used)), default=0))

    def _require_one_source_each(self, shadow: str) -> None:
        """Where a join gives a row several partners, the server takes the values of any one of them."""
        write = self._write
        read = [column for _, value in write.assignments for column in value.find_all(exp.Column)]
        own = write.target.node.alias_or_name
        foreign = any(each.table != own if each.table else not self._table.named([each.name]) for each in read)
        if write.event == "update" and write.joined and foreign:
            edits = {**self._edits, **write.onto(shadow)}
            where, number = write.clause("WHERE", edits), f"{write.alias}.{ROW_NUMBER}"
            sources = write.sources({span: text for span, text in edits.items() if span[0] < span[1]})
            values = [write.cut(span, {}) for span in write.spans_of(read)]
            pairs = ", ".join([f"{number} AS {ROW_NUMBER}", *(f"{v} AS v{at}" for at, v in enumerate(values))])
            distinct = f"SELECT DISTINCT {pairs} FROM {sources} {where and f'WHERE {where}'}"
            if self._session.rows(
                f"{write.prefix(edits)}SELECT 1 FROM ({distinct}) AS pairs "
                f"WHERE {ROW_NUMBER} IS NOT NULL GROUP BY {ROW_NUMBER} HAVING COUNT(*) > 1 LIMIT 1"
            ):
                raise Inexact(f"Its join gives a row of {self._table.name} several values, and any of them may win.")

    def _run_on(self, shadow: str) -> int:
        session, write = self._session, self._write
        sql = write.without_returning({**self._edits, **write.onto(shadow)})
        try:
            if write.event == "update" and write.joined:
                return session.run_joined(sql, plain=write.plain).affected
            return session.run_original(sql).affected
        except session.driver_error as error:
            rejection = session.rejection(error)
            if rejection is None:
                raise
            said = re.sub(rf"{shadow}\b", lambda _: self._table.name, str(session.explain(error)))
            if doubt := self._doubt(str(error), duplicate=rejection == "duplicate"):
                said = said.removesuffix(" Nothing was changed.")
                raise Inexact(f"It failed on a copy of the rows, and may fail when applied: {doubt}. {said}") from None
            raise ToolError(said) from None

    def _doubt(self, error: str, *, duplicate: bool) -> str | None:
        """Why the real table might take what the shadow turned down."""
        session, write, table = self._session, self._write, self._table
        if any(trigger.opaque for trigger in triggers_on(session, table, write.event)):
            return "that depends on a trigger"
        by_triggers = set_by_triggers(session, table, write.event)
        by_triggers |= set_by_triggers(session, table, "update") if self._assigned else set()
        if session.triggers(table) is None and write.event == "insert":
            by_triggers = set(table.stored_columns) - {*write.inserted_columns, *self._prediction.numbered}
        rules = [unique.definition for unique in self._uniques] if duplicate else table.checks
        for name in sorted(table.derived_from(by_triggers)):
            if any(may_mention(text, name) for text in (error.partition("\n")[0], *rules)):
                return f"that depends on the value that a trigger gives {name}"
        if not duplicate:
            return None
        if self._side_effects.may_make_room(write):
            return "a trigger may move the other row out of the way"
        if write.reacts_to_clashes and not self._clashes_known:
            return "its rows clash with each other"
        moves = (exp.Add, exp.Sub, exp.Mul, exp.Neg, exp.Case, exp.If, exp.Select)
        shifted = [
            name for name, value in write.assignments if value.find(*moves) or (write.joined and value.find(exp.Column))
        ]
        if len(self._prediction.matched) > 1 and any(may_mention(text, name) for text in rules for name in shifted):
            return None if write.tree.args.get("order") else "that depends on the order in which the server visits them"
        return None

    def _clashing(self, shadow: str, content: list[TrackedRow], affected: int) -> list[TrackedRow]:
        table, found = self._table, []
        if self._write.reacts_to_clashes and len(self._uniques) > 1 and not self._clashes_known:
            # A row that was merged into another of the same statement never shows what else it clashes with.
            added = self._session.rows(f"SELECT COUNT(*) FROM {shadow} WHERE {ROW_NUMBER} IS NULL")[0][0]
            if self._write.event == "insert" and affected > added:
                raise Inexact(f"Its rows clash with each other, and {table.name} has several unique keys.")
        for unique in self._uniques:
            for row in self._overlay.find(table, search_for(table, _clashes_with(shadow, unique))):
                guessed = [name for name in row.unknown if may_mention(unique.definition, name)]
                if guessed and row not in content:
                    raise Inexact(f"Whether rows clash depends on {min(guessed)}, which is only set when applied.")
                found.append(row)
        return list(dict.fromkeys(found))

    def _read(self, shadow: str, content: list[TrackedRow], affected: int) -> ShadowResult:
        session, overlay, table = self._session, self._overlay, self._table
        updates = self._write.event == "update"
        columns = [
            name for name, each in table.columns.items() if not (updates and each.large) or name in self._changing
        ]
        count, total, largest = len(content), 0, 0
        if not updates or any(table.columns[name].large for name in columns):
            size = rows.large_size_of(session, table, columns, "t")
            count, total, largest = session.rows(f"SELECT COUNT(*), SUM({size}), MAX({size}) FROM {shadow} AS t")[0]
        overlay.require_within_limit(count - len(content))
        # What takes the place of a value has been allowed for with that value.
        before = sum(len(row.current[name] or "") for row in content if row.current for name in columns)
        overlay.reserve(max(0, int(total or 0) - before), largest or 0, max(0, count - len(content)) * len(columns))
        kept, added = {}, []
        for number, *values in self._fetch(shadow, columns, pieces=int(total or 0) // FETCHED_BYTES + 1):
            image = dict(zip(columns, rows.decoded(session, values), strict=True))
            if number is None:
                added.append(image)
                continue
            row = overlay.rows[table][number]
            changed = differing(image, row.current or {})
            if garbled := changed - self._changing - row.unknown:
                raise Inexact(f"A copy of {table.name} does not keep the value of {min(garbled)} as it is.")
            kept[row] = {**(row.current or {}), **{name: image[name] for name in changed}}
        return ShadowResult(content, kept, added, affected)

    def _fetch(self, shadow: str, columns: list[str], *, pieces: int) -> Iterator[Sequence[Any]]:
        """In pieces, because a driver holds several copies of what it is reading."""
        select = f"SELECT {ROW_NUMBER}, {rows.reading(self._session, self._table, columns)} FROM {shadow}"
        for piece in range(pieces):
            yield from self._session.rows(f"{select} WHERE COALESCE({ROW_NUMBER}, 0) % {pieces} = {piece}")


def _clashes_with(shadow: str, unique: Unique) -> str:
    """The condition that a row could not stand beside one of the shadow's."""
    covered = f"({unique.predicate})" if unique.predicate else "1 = 1"
    parts = ", ".join(unique.expressions)
    equal = f"({parts}) IN (SELECT {parts} FROM {shadow} WHERE {covered})"
    if not unique.operators and not unique.nulls_clash:
        return f"{equal} AND {covered}"
    theirs = {f"foureyes_part_{at}": f"({each})" for at, each in enumerate(unique.expressions)}
    tests = [
        f"({part} {operator} {name}{f' OR {part} IS NULL AND {name} IS NULL' * unique.nulls_clash})"
        for (name, part), operator in zip(theirs.items(), unique.operators or ["="] * len(theirs), strict=True)
    ]
    others = f"(SELECT {parts} FROM {shadow} WHERE {covered}) AS other ({', '.join(theirs)})"
    return f"EXISTS (SELECT 1 FROM {others} WHERE {' AND '.join(tests)}) AND {covered}"
