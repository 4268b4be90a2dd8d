"""Working out what statements would do, without writing to a real table.

A DELETE only needs its rows found. An INSERT or UPDATE runs on a shadow. Apply does all this again while it holds the
locks, which is how it sees drift.
"""

import logging
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache

from sqlglot import exp

from foureyes_tools.errors import ToolError, without_reassurance
from foureyes_tools.sql.changes import rows, scripts
from foureyes_tools.sql.changes.cascades import Cascades
from foureyes_tools.sql.changes.narrowing import narrowed_tables
from foureyes_tools.sql.changes.overlay import Bulky, Overlay, Search, TrackedRow, search_for
from foureyes_tools.sql.changes.predictions import Effect, Prediction
from foureyes_tools.sql.changes.session import ChangeSession
from foureyes_tools.sql.changes.shadow_runs import ShadowResult, ShadowRun
from foureyes_tools.sql.changes.side_effects import SideEffects
from foureyes_tools.sql.changes.unknowns import Unknowns, require_repeatable, set_by_triggers
from foureyes_tools.sql.changes.writes import Edits, Write
from foureyes_tools.sql.statements import Statement
from foureyes_tools.sql.tables import Inexact, Values, differing

_log = logging.getLogger(__name__)


class Simulation:
    """Raises `ToolError` only if the statements are sure to fail, or the server is. Any other failure is `Inexact`."""

    def __init__(
        self,
        session: ChangeSession,
        statements: Sequence[Statement],
        *,
        locking: bool,
        only: Mapping[int, Collection[Values]] | None = None,
    ) -> None:
        """`only` gives, by a statement's place, the keys of the only rows that it may pick."""
        self.session = session
        self.predictions: list[Prediction] = []
        self.overlay = Overlay(session, locking=locking)
        self._only = only or {}
        narrowed = cache(lambda: narrowed_tables(session, statements))
        self.overlay.may_narrow = lambda: bool(narrowed())
        try:
            try:
                self._run(statements)
            except Bulky:
                self.overlay.drop_shadows()
                self.predictions, self.overlay = [], Overlay(session, locking=locking, narrowed=narrowed())
                self._run(statements)
            self.overlay.drop_shadows()
        except (Inexact, ToolError):
            raise
        except session.driver_error as error:
            if session.trouble(error) in ("connection", "lock", "timeout") or session.is_interrupted:
                raise
            said = without_reassurance(session.explain(error))
            said = re.sub(r"foureyes_shadow_\d+", "copy", said)
            raise Inexact(f"Its rows could not be worked out on temporary tables. {said}") from None
        except Exception as error:
            # Without its message, which may hold a masked value.
            _log.warning("A preview failed with %s, and is inexact.", type(error).__name__)
            raise Inexact("foureyes could not work out its rows.") from None

    def _run(self, statements: Sequence[Statement]) -> None:
        side_effects = SideEffects(self.session)
        cascades = Cascades(self.overlay, side_effects)
        touched: set[TrackedRow] = set()
        for statement in statements:
            scripts.foresee(self.session, statement)
            write = Write(self.session, statement, self.overlay.narrowed)
            side_effects.require_unaffected(write)
            prediction = self._predict(write, side_effects)
            self.predictions.append(prediction)
            cascades.follow(prediction)
            side_effects.note(prediction)
            touched.update(prediction.effects)
            self.overlay.require_within_limit(len(touched))
            # At apply the server is about to check the foreign keys itself.
            if not self.overlay.locking:
                cascades.check(prediction, last=len(self.predictions) == len(statements))

    def _predict(self, write: Write, side_effects: SideEffects) -> Prediction:
        write.table.require_exact()
        require_repeatable(write, first=not self.predictions)
        if write.event != "insert" and (write.ignores_errors or write.tree.args.get("alternative")):
            raise Inexact("Which rows it skips or replaces depends on the order in which the server visits them.")
        local = {cte.alias.casefold() for cte in write.find_all(exp.CTE)}
        if any(table.name.casefold() in local for table in self.overlay.rows):
            raise Inexact("Its WITH has the name of a table that a statement before it uses.")
        edits = {**write.without_locks(), **write.whole_rows()}
        changed = [
            each for each in write.references if each is not write.target and self.overlay.is_changed(each.table)
        ]
        for copy, reference in enumerate(changed, 1):
            hidden = any(not (each.listed or each.generated) for each in reference.table.columns.values())
            if hidden and write.find_all(exp.Star):
                raise Inexact(f"It reads * after {reference.table.name}, which has invisible columns, was changed.")
            edits |= write.pointed(reference, self.overlay.view(reference.table, copy))
        prediction = Prediction(write, condition=self._condition(write))
        statement = _StatementSimulation(self.overlay, side_effects, prediction, edits)
        {"insert": statement.insert, "update": statement.update, "delete": statement.delete}[write.event]()
        return prediction

    def _condition(self, write: Write) -> str:
        table, keys = write.table, self._only.get(len(self.predictions))
        # A row that the request itself adds has no key yet to be named by.
        if keys is None or write.event == "insert" or any(row.original is None for row in self.overlay.live(table)):
            return ""
        now = [
            table.key_of(row.current) if (row := self.overlay.at(table, key)) and row.current else key for key in keys
        ]
        return rows.among(self.session, table, table.key, now, write.alias) if now else "1 = 0"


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


class _StatementSimulation:
    """Fills in one prediction."""

    def __init__(self, overlay: Overlay, side_effects: SideEffects, prediction: Prediction, edits: Edits) -> None:
        self.overlay = overlay
        self.session = overlay.session
        self.side_effects = side_effects
        self.prediction = prediction
        self.write = write = prediction.write
        self.table = write.table
        self.edits = edits
        read = {each.table for each in write.references if each is not write.target or write.assignments}
        earlier = set().union(*(row.unknown for table in read for row in overlay.live(table)))
        self.unknowns = Unknowns(write, earlier)
        self.assigned = frozenset(name for name, _ in write.assignments)

    def delete(self) -> None:
        for row in self._matches():
            self.prediction.record(Effect(row, row.current, None))

    def update(self) -> None:
        if matched := self._matches():
            self._record(self._settle(matched), set(matched))

    def insert(self) -> None:
        self._require_bounded_source()
        self.prediction.numbered = self.unknowns.numbered
        unknown_key = self.unknowns.inserted & set(self.table.key)
        if unknown_key and not self.session.has_returning and not unknown_key & self.unknowns.numbered:
            raise Inexact(f"The key of {self.table.name} is set when applied, and the server does not report it.")
        start = self._highest_row()
        result = self._settle(start)
        conflict = self.write.tree.args.get("conflict")
        certain = self.assigned and conflict and not conflict.args.get("where")
        self._record(result, set(result.content[len(start) :]) if certain else set())
        # MySQL counts an upserted row as 0, 1 or 2, and it locks the gaps, so there the count is not needed.
        self.prediction.affected = result.affected if self.session.has_returning else None

    def _settle(self, content: list[TrackedRow]) -> ShadowResult:
        return ShadowRun(self.overlay, self.side_effects, self.prediction, self.edits).settle(content)

    def _matches(self) -> list[TrackedRow]:
        search, limit = search_of(self.write, self.edits), limit_of(self.write)
        if self.prediction.condition:
            search = replace(search, where=f"({search.where or '1 = 1'}) AND {self.prediction.condition}")
        matched = self.overlay.find(self.table, search) if limit is None else self._first(search, limit)
        self._require_no_guessed_id(matched)
        for row in matched:
            row.watched |= self.write.named_columns | set(self.table.key)
        self.prediction.affected, self.prediction.matched = len(matched), matched
        return matched

    def _first(self, search: Search, limit: int) -> list[TrackedRow]:
        """The rows within a LIMIT are certain if they are the same whichever way ties are broken."""
        given = self.write.clause("ORDER", self.edits)

        def ordered(direction: str) -> list[TrackedRow]:
            key = ", ".join(f"{search.alias}.{self.session.quote(name)} {direction}" for name in self.table.key)
            order = f"ORDER {given}, {key}" if given else f"ORDER BY {key}"
            return self.overlay.find(self.table, replace(search, order=order, limit=limit))

        # Without an order, the server need not sort all that match to tell that there are too many.
        matched = ordered("ASC") if given else self.overlay.find(self.table, replace(search, limit=limit + 1))
        if len(matched) > limit or (given and len(matched) == limit and set(ordered("DESC")) != set(matched)):
            raise Inexact(f"LIMIT could pick any of the matching rows. End ORDER BY with {', '.join(self.table.key)}.")
        return matched

    def _require_no_guessed_id(self, matched: Sequence[TrackedRow]) -> None:
        """A number in WHERE may be meant for a row that the request adds, whose id in a shadow is only a stand-in."""
        where = self.write.tree.args.get("where")
        tests = [each for each in (where.find_all(exp.Predicate) if where else ()) if each.find(exp.Literal)]
        compared = self.table.named(each.this.name for each in tests if isinstance(each.this, exp.Column))
        serials = {name for name in compared if self.table.columns[name].serial}
        if any(row.unknown & serials for row in matched or self.overlay.live(self.table)):
            raise Inexact(f"It picks rows by {min(serials)}, which for a new row is only set when applied.")

    def _highest_row(self) -> list[TrackedRow]:
        """Where ids continue from the largest, the shadow needs that row, or it would hand out ids that are taken."""
        if not (self.session.numbers_from_rows and self.prediction.numbered):
            return []
        order = f"ORDER BY {self.session.listed(self.table.key)} DESC"
        return self.overlay.find(self.table, search_for(self.table, "", order, 1))

    def _require_bounded_source(self) -> None:
        query = self.write.query(self.edits)
        if query and not self.overlay.locking:
            beyond = f"SELECT 1 FROM ({query}) AS source LIMIT 1 OFFSET {self.overlay.limit}"
            # MySQL refuses a subquery with two columns of one name. The run on the shadow reports any real fault.
            with suppress(self.session.driver_error):
                found = self.session.rows(self.write.prefix(self.edits) + beyond)
                self.overlay.require_within_limit(self.overlay.limit + len(found))

    def _record(self, result: ShadowResult, matched: set[TrackedRow]) -> None:
        table, prediction, kept = self.table, self.prediction, result.kept
        removed = {table.key_of(row.current): row for row in result.content if row not in kept and row.current}
        by_triggers = set_by_triggers(self.session, table, "update") if self.assigned else set()
        certain = table.derived_from(self.unknowns.assigned | by_triggers)
        unknown = frozenset(table.derived_from(certain | (table.stamped_columns - self.assigned)))
        for row, after in kept.items():
            # A clock value counts as a change even if it is the same this second.
            if differing(row.current or {}, after) or (certain and row in matched):
                if unknown & set(table.key):
                    raise Inexact(f"It gives the key of {table.name} a value that is only set when applied.")
                row.watched |= self.write.named_columns
                prediction.record(Effect(row, row.current, after, unknown, self.assigned))
            elif row in matched:
                prediction.spare(row)
        for after in result.added:
            old = None if self.unknowns.inserted & set(table.key) else removed.pop(table.key_of(after), None)
            row = old or self.overlay.add(TrackedRow(table, None, None))
            row.watched |= set(table.columns)
            inserted, written = frozenset(self.unknowns.inserted), frozenset(table.stored_columns)
            prediction.record(Effect(row, row.current, after, inserted, written, replaced=bool(old)))
        for row in removed.values():
            prediction.record(Effect(row, row.current, None))
