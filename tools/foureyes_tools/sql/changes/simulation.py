"""Working out what statements would do, without writing to a real table.

A DELETE only needs its rows found. An INSERT or UPDATE runs on a shadow: a temporary table that holds just the rows
in question, so that the server itself does the rounding, the defaults and the checks. Apply does all this again while
it holds the locks, which is how it sees drift.
"""

import re
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace

from foureyes_tools.errors import ToolError
from foureyes_tools.sql.changes import rows
from foureyes_tools.sql.changes.cascades import Cascades
from foureyes_tools.sql.changes.overlay import Overlay, Row, Search, search_for
from foureyes_tools.sql.changes.session import ChangeSession
from foureyes_tools.sql.changes.steps import Effect, Step
from foureyes_tools.sql.changes.unknowns import Unknowns, require_repeatable, set_by_triggers
from foureyes_tools.sql.changes.writes import Edits, Span, Write
from foureyes_tools.sql.dialects.changing import ROW_NUMBER
from foureyes_tools.sql.statements import Statement
from foureyes_tools.sql.tables import Image, Inexact, differing, mentions


class Simulation:
    """Raises `Inexact`, or `ToolError` if the statements would fail."""

    def __init__(self, session: ChangeSession, statements: Sequence[Statement], *, locking: bool) -> None:
        self.session = session
        self.overlay = Overlay(session, locking=locking)
        self.steps: list[Step] = []
        cascades = Cascades(self.overlay)
        try:
            for statement in statements:
                step = self._step(Write(session, statement))
                self.steps.append(step)
                cascades.follow(step)
                self.overlay.require_within_limit(sum(row.touched for row in self.overlay.all_rows()))
                # At apply the server is about to check the foreign keys itself.
                if not locking:
                    cascades.check(step, last=len(self.steps) == len(statements))
        except session.driver_error as error:
            if not session.is_obstacle(error):
                raise
            said = str(session.explain(error)).removesuffix(" Nothing was changed.")
            raise Inexact(f"It could not be rehearsed on temporary tables. {said}") from None

    def _step(self, write: Write) -> Step:
        write.table.require_exact()
        require_repeatable(write, first=not self.steps)
        if write.event != "insert" and (write.ignores_errors or write.tree.args.get("alternative")):
            raise Inexact("Which rows it skips or replaces depends on the order in which the server visits them.")
        with ExitStack() as views:
            edits: dict[Span, str] = {}
            for reference in write.references:
                if reference is not write.target and self.overlay.is_changed(reference.table):
                    edits |= write.pointed(reference, views.enter_context(self.overlay.view(reference.table)))
            rehearsal = _Rehearsal(self.overlay, write, edits)
            {"insert": rehearsal.insert, "update": rehearsal.update, "delete": rehearsal.delete}[write.event]()
        return rehearsal.step


def search_of(write: Write, edits: Edits) -> Search:
    """The rows that an UPDATE or DELETE matches, whatever its LIMIT."""
    return Search(
        lambda shadow: write.sources({**edits, **write.onto(shadow)} if shadow else edits),
        write.alias,
        write.clause("WHERE", edits),
        prefix=write.prefix(edits),
        joined=write.joined,
    )


def limit_of(write: Write) -> int | None:
    text = write.clause("LIMIT", {}).strip()
    if text and not text.isdecimal():
        raise Inexact("Its LIMIT is not a plain number.")
    return int(text) if text else None


class _Rehearsal:
    """One statement."""

    def __init__(self, overlay: Overlay, write: Write, edits: Edits) -> None:
        self.overlay = overlay
        self.session = overlay.session
        self.write = write
        self.table = write.table
        self.edits = edits
        self.step = Step(write)
        read = [each.table for each in write.references if each is not write.target or write.assignments]
        earlier = {name for table in read for row in overlay.live(table) for name in row.unknown}
        self.unknowns = Unknowns(write, earlier)
        self.assigned = frozenset(name for name, _ in write.assignments)

    def delete(self) -> None:
        for row in self._matches():
            self.step.record(Effect(row, row.current, None))

    def update(self) -> None:
        matched = self._matches()
        if not matched:
            return
        content, results, _ = self._settle(list(dict.fromkeys(matched + self.overlay.live(self.table))))
        self._record(content, results, set(matched))

    def insert(self) -> None:
        self._require_bounded_source()
        self.step.numbered = self.unknowns.numbered
        unknown_key = self.unknowns.inserted & set(self.table.key)
        if unknown_key and not self.session.has_returning and not unknown_key & self.unknowns.numbered:
            raise Inexact(f"The key of {self.table.name} is set when applied, and the server does not report it.")
        start = self.overlay.live(self.table) + self._highest_row()
        content, results, affected = self._settle(start)
        conflict = self.write.tree.args.get("conflict")
        certain = self.assigned and conflict and not conflict.args.get("where")
        self._record(content, results, set(content[len(start) :]) if certain else set())
        # MySQL counts an upserted row as 0, 1 or 2, and it locks the gaps, so there the count is not needed.
        self.step.affected = affected if self.session.has_returning else None

    def _matches(self) -> list[Row]:
        search, limit = search_of(self.write, self.edits), limit_of(self.write)
        order = self.write.tree.args.get("order")
        ordered = (
            self.table.named(each.this.name for each in order.expressions if each.this.key == "column") if order else ()
        )
        if limit is not None and set(self.table.key) <= set(ordered):
            search = replace(search, order=f"ORDER {self.write.clause('ORDER', self.edits)}", limit=limit)
        elif limit is not None:
            search = replace(search, limit=limit + 1)
        matched = self.overlay.find(self.table, search)
        if limit is not None and len(matched) > limit:
            raise Inexact(f"LIMIT could pick any of the matching rows. End ORDER BY with {', '.join(self.table.key)}.")
        for row in matched:
            row.watched |= self.write.named_columns | set(self.table.key)
        self.step.affected = len(matched)
        return matched

    def _highest_row(self) -> list[Row]:
        """Where ids continue from the largest, the shadow needs that row, or it would hand out ids that are taken."""
        if not (self.session.numbers_from_rows and self.step.numbered):
            return []
        order = f"ORDER BY {self.session.listed(self.table.key)} DESC"
        return self.overlay.stored(self.table, search_for(self.table, "", order, 1))

    def _require_bounded_source(self) -> None:
        query = self.write.query(self.edits)
        if query and not self.overlay.locking:
            beyond = f"SELECT 1 FROM ({query}) AS source LIMIT 1 OFFSET {self.overlay.limit}"
            # MySQL refuses a subquery with two columns of one name. The run on the shadow reports any real fault.
            with suppress(self.session.driver_error):
                found = self.session.rows(self.write.prefix(self.edits) + beyond)
                self.overlay.require_within_limit(self.overlay.limit + len(found))

    def _settle(self, content: list[Row]) -> tuple[list[Row], list[tuple[int | None, Image]], int]:
        """Run on a shadow until it holds every real row that the outcome clashes with."""
        session, table = self.session, self.table
        while True:
            with self.overlay.shadow(table, content, constrained=True) as shadow:
                if self.step.numbered or self.assigned & {name for name, each in table.columns.items() if each.serial}:
                    session.start_numbering(table, shadow)
                affected = self._run_on(shadow)
                found = session.rows(
                    f"SELECT {ROW_NUMBER}, {rows.reading(session, table, table.columns)} FROM {shadow} "
                    f"LIMIT {len(content) + self.overlay.limit + 1}"
                )
                self.overlay.require_within_limit(len(found) - len(content))
                results = [(number, rows.image_of(session, table, values)) for number, *values in found]
                held = set(content)
                clashing = [row for row in self._clashing(shadow) if row not in held]
            if not clashing:
                return content, results, affected
            content = content + clashing

    def _run_on(self, shadow: str) -> int:
        edits = {**self.edits, **self.write.onto(shadow)}
        sql = self.write.without_returning(edits)
        try:
            if self.write.event == "update" and self.write.joined:
                return self.session.run_joined(sql, plain=self.write.plain).affected
            return self.session.run_original(sql).affected
        except self.session.driver_error as error:
            if self.session.is_obstacle(error) or self.session.trouble(error) != "statement":
                raise
            for name in set_by_triggers(self.session, self.table, self.write.event):
                if mentions(str(error).partition("\n")[0], name):
                    raise Inexact(f"It depends on the value that a trigger gives {name}.") from None
            raise ToolError(
                re.sub(rf"{shadow}\b", lambda _: self.table.name, str(self.session.explain(error)))
            ) from None

    def _clashing(self, shadow: str) -> list[Row]:
        changing = self.table.derived_from(self.assigned)
        found: list[Row] = []
        for unique in self.table.uniques:
            parts = ", ".join(unique.expressions)
            definition = f"{parts} {unique.predicate}"
            at_stake = self.write.event == "insert" or any(mentions(definition, name) for name in changing)
            if at_stake and not set(unique.columns).intersection(self.step.numbered):
                covered = f"({unique.predicate})" if unique.predicate else "1 = 1"
                where = f"({parts}) IN (SELECT {parts} FROM {shadow} WHERE {covered}) AND {covered}"
                found += self.overlay.stored(self.table, search_for(self.table, where))
        return list(dict.fromkeys(found))

    def _record(self, content: Sequence[Row], results: Sequence[tuple[int | None, Image]], matched: set[Row]) -> None:
        table, step = self.table, self.step
        kept = {content[number]: image for number, image in results if number is not None}
        removed = {table.key_of(row.current): row for row in content if row not in kept and row.current}
        by_triggers = set_by_triggers(self.session, table, "update") if self.assigned else set()
        certain = table.derived_from(self.unknowns.assigned | by_triggers)
        unknown = frozenset(table.derived_from(certain | (table.stamped_columns - self.assigned)))
        for row, after in kept.items():
            # A clock value counts as a change even if it is the same this second.
            if differing(row.current or {}, after) or (certain and row in matched):
                if unknown & set(table.key):
                    raise Inexact(f"It gives the key of {table.name} a value that is only set when applied.")
                row.watched |= self.write.named_columns
                step.record(Effect(row, row.current, after, unknown, self.assigned))
            elif row in matched:
                step.spare(row)
        for after in (image for number, image in results if number is None):
            old = None if self.unknowns.inserted & set(table.key) else removed.pop(table.key_of(after), None)
            row = old or self.overlay.add(Row(table, None, None))
            row.watched |= set(table.columns)
            inserted, written = frozenset(self.unknowns.inserted), frozenset(table.stored_columns)
            step.record(Effect(row, row.current, after, inserted, written, replaced=bool(old)))
        for row in removed.values():
            step.record(Effect(row, row.current, None))
