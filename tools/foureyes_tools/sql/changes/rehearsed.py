"""The card that shows what a rehearsal did, and holding an apply to it."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from foureyes_tools.preview import Kind, Preview, Touch
from foureyes_tools.sql import masking
from foureyes_tools.sql.changes import counting, display, promises, volatility
from foureyes_tools.sql.changes.capture import Capture, Captured, Change
from foureyes_tools.sql.changes.performing import Performed
from foureyes_tools.sql.lexer import mentions
from foureyes_tools.sql.statements import Statement
from foureyes_tools.sql.tables import EVENTS, Event, Table, differing

_ROLLED_BACK = (
    "These rows are from a rehearsal, which was rolled back. It cannot give back the ids and sequence values that it "
    "used, nor anything that a trigger or routine did outside the database."
)
_MAY_DIFFER = "These may get other values when it runs: "
_OTHER_ROWS = "It picks its rows by the clock or by chance, so it may change other rows than these."
_TIME = re.compile(r"\d{4}-\d\d-\d\d|\d\d:\d\d:\d\d|\d{7}")
_ROWS, _BEFORE = "rows", "before"


class Rehearsed:
    """One run, as digests by table, event and column. They are safe to store."""

    def __init__(self, shown: Preview, performed: Performed) -> None:
        assert performed.capture and performed.captured
        self._shown = shown
        self._performed = performed
        self._capture: Capture = performed.capture
        self._captured: Captured = performed.captured
        self._held: Mapping[str, Any] = shown.plan.get("rehearsal", {})
        target, reach = self._capture.session.target, self._capture.reach
        near_secrets = bool(self._capture.session.tables_with_secrets())
        self._salt = self._held.get("salt") or masking.new_salt(target, near_secrets=near_secrets)
        self._secret = masking.digest_key(target, self._salt)
        self._code = ";".join([*reach.texts, *reach.bodies])
        self._groups: defaultdict[str, list[Change]] = defaultdict(list)
        self._tables: dict[str, tuple[Table, Event]] = {}
        for table, changes in self._captured.rows.items():
            for change in changes:
                group = json.dumps([*table.id, change.event])
                self._groups[group].append(change)
                self._tables[group] = table, change.event
        self._digests = {group: self._digests_of(group) for group in self._groups}
        self._loose = {*self._held.get("loose", ()), *self._unsteady()}
        """Columns, as `table.column`, whose values are not held."""
        self._any_rows = bool(self._held.get("any_rows")) or self._picks_by_chance()

    def difference(self) -> str | None:
        """How this run differs from the card's rehearsal. What has proved not to repeat is not held again."""
        then, now = self._held["digests"], self._digests
        counted = sorted(table.name for table in self._captured.counted)
        moved = {json.loads(each)[1] for each in {*then, *now} if self._rows_differ(then.get(each), now.get(each))}
        moved |= set(counted) ^ set(self._held["counted"])
        if self._any_rows:
            moved -= {touch.table for touch in self._shown.touches}
        if moved:
            self._any_rows |= not self._shown.exact and volatility.reads_clock(self._code)
            return f"It would now change other rows of {display.listing(sorted(moved))} than in the rehearsal."
        columns = []
        for group, (table, _) in () if self._any_rows else self._tables.items():
            same_start = then[group].get(_BEFORE) == now[group].get(_BEFORE)
            old, new = then[group].get("columns", {}), now[group].get("columns", {})
            labels = {f"{table.name}.{name}" for name in {*old, *new} if old.get(name) != new.get(name)} - self._loose
            columns += sorted(labels)
            if same_start or table in self._captured.by_triggers:
                self._loose |= labels
        return (
            f"It would now store other values in {display.listing(columns)} than in the rehearsal." if columns else None
        )

    def preview(self, statements: Sequence[Statement]) -> Preview:
        shown, captured, limit = self._shown, self._captured, self._capture.session.target.limits.preview_rows
        changes, cut = display.cut(self._performed.changes, limit)
        own = sum(len(each) for table, each in captured.rows.items() if table not in captured.by_triggers)
        own += sum(each.rows or 0 for table, each in captured.counted.items() if table not in captured.by_triggers)
        bound = None if shown.exact else counting.bound_of(own)
        if bound is not None and all(shown.plan["counted"]):
            # That bound is on rows matched, of which some may keep their values.
            bound = max(bound, shown.bound or 0)
        earlier = set(self._held.get("warnings", ()))
        added = [_ROLLED_BACK, *self._caveats(), *display.notes_on(captured), *cut]
        kept = [each for each in shown.warnings if each not in earlier and not each.startswith(promises.UNSHOWN)]
        held = {
            "salt": self._salt,
            "digests": self._digests,
            "counted": sorted(table.name for table in captured.counted),
            "loose": sorted(self._loose),
            "any_rows": self._any_rows,
            "warnings": added,
        }
        return replace(
            shown,
            summary=display.summary_of(self._performed.changes) or shown.summary,
            changes=changes,
            touches=self._touches(statements),
            warnings=[*kept, *added],
            estimate=None if shown.exact else own,
            bound=bound,
            rehearsed=True,
            rehearsable=False,
            plan={**shown.plan, "rehearsal": held},
        )

    def _caveats(self) -> Iterator[str]:
        if self._any_rows:
            yield _OTHER_ROWS
        if not self._captured.rows and not self._captured.counted:
            yield "No row changed in the rehearsal."
        logs = [f"the new rows of {table.name}" for table in self._captured.logs if table in self._captured.rows]
        if loose := [*sorted(self._loose), *logs]:
            yield f"{_MAY_DIFFER}{', '.join(loose)}."

    def _touches(self, statements: Sequence[Statement]) -> list[Touch]:
        captured, found = self._captured, []
        for table, changes in captured.rows.items():
            kinds: list[Kind] = list(dict.fromkeys(each.event for each in changes))
            found.append(Touch(table.name, kinds, None if self._any_rows else len(changes)))
        for table, counted in captured.counted.items():
            found.append(Touch(table.name, ["insert"] if counted.only_added else EVENTS, counted.rows))
        names = {touch.table for touch in found}
        unsure = self._any_rows or captured.unseen or captured.unseen_additions
        named = {name.casefold() for each in statements if not each.opaque for name in each.tables}
        for touch in self._shown.touches:
            # A rule about a view, a partition or a table that is read still applies.
            if list(touch.kinds) == ["read"] or (touch.table not in names and (touch.table or "").casefold() in named):
                found.append(replace(touch, rows=0))
            elif unsure and touch.table not in names:
                found.append(replace(touch, rows=None))
        return found

    def _digests_of(self, group: str) -> dict[str, Any]:
        (table, event), changes = self._tables[group], self._groups[group]
        found: dict[str, Any] = {"count": len(changes)}
        if table in self._captured.logs:
            return found
        keys = [table.key_of(each.before) if each.before else () for each in changes]
        values: defaultdict[str, list[Any]] = defaultdict(list)
        for key, (before, after) in zip(keys, changes, strict=True):
            for name in differing(before, after) if before and after else table.columns:
                values[name].append((key, (before or {}).get(name), (after or {}).get(name)))
        starts = [(name, *each[:2]) for name, members in values.items() for each in members]
        found[_ROWS], found[_BEFORE] = self._digest(keys), self._digest(starts if event != "insert" else [])
        return found | {"columns": {name: self._digest(members) for name, members in values.items()}}

    def _digest(self, items: Collection[Any]) -> str:
        text = "".join(sorted(map(json.dumps, items)))
        return hashlib.blake2b(text.encode(), key=self._secret, digest_size=12).hexdigest()

    @staticmethod
    def _rows_differ(then: Mapping[str, Any] | None, now: Mapping[str, Any] | None) -> bool:
        return not then or not now or (then["count"], then.get(_ROWS)) != (now["count"], now.get(_ROWS))

    def _picks_by_chance(self) -> bool:
        filters = re.findall(r"\b(?:WHERE|ORDER BY|TABLESAMPLE)\b[^;]*", self._code, re.IGNORECASE)
        chance = re.compile(r"\b(rand|random)\s*\(|^TABLESAMPLE", re.IGNORECASE)
        return not self._shown.exact and any(map(chance.search, filters))

    def _unsteady(self) -> Iterator[str]:
        """A first guess at the columns that get another value each time. `difference` adds those that it misses."""
        clock = volatility.reads_clock(self._code)
        random = [piece for piece in re.split(r";|,(?=\s*[\w.\"`]+\s*:?=)", self._code) if volatility.is_random(piece)]
        inserted = {table.id for table, event in self._tables.values() if event == "insert"}
        for group, (table, event) in self._tables.items():
            found = {name for key in table.parents if key.parent in inserted for name in key.columns}
            changed = self._digests[group].get("columns", ()) if event != "delete" else ()
            for name in changed:
                column, values = table.columns[name], [(each.after or {})[name] or "" for each in self._groups[group]]
                by_default = column.on_update or (event == "insert" and (column.serial or column.unknown_default))
                by_clock = clock and any(map(_TIME.search, values))
                by_chance = any(mentions(piece, table.name if event == "insert" else name) for piece in random)
                if by_default or by_clock or by_chance:
                    found.add(name)
            yield from (f"{table.name}.{name}" for name in table.derived_from(found) if name in changed)
