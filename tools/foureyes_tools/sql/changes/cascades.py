"""Foreign keys: the rows that they change too, and the changes that they forbid."""

from collections import deque
from collections.abc import Collection, Iterator, Sequence

from foureyes_tools.errors import ToolError
from foureyes_tools.sql.changes import display, rows
from foureyes_tools.sql.changes.overlay import Overlay, TrackedRow, search_for
from foureyes_tools.sql.changes.predictions import Effect, Prediction, by_table
from foureyes_tools.sql.changes.side_effects import SideEffects
from foureyes_tools.sql.changes.unknowns import set_by_triggers, triggers_on
from foureyes_tools.sql.tables import PASSIVE, ForeignKey, Image, Inexact, Table, Values, differing, values_of


class Cascades:
    def __init__(self, overlay: Overlay, side_effects: SideEffects) -> None:
        self.overlay = overlay
        self._side_effects = side_effects
        self.session = overlay.session
        self._vacated: list[tuple[ForeignKey, str, set[Values]]] = []
        self._needed: list[tuple[ForeignKey, set[Values]]] = []

    def follow(self, prediction: Prediction) -> None:
        """Add to the prediction what its foreign keys do, parents before their children."""
        waiting = deque(by_table(prediction.effects.values()).items())
        self._require_predictable(prediction.write.table, prediction.spared)
        while waiting:
            table, effects = waiting.popleft()
            if is_parent := any(map(may_have_children, effects)):
                self.session.read_ahead(table)
            self._require_predictable(table, effects)
            if not is_parent:
                continue
            for key in self.session.children(table):
                if more := [*self._on_delete(prediction, key, effects), *self._on_update(prediction, key, effects)]:
                    waiting.append((more[0].row.table, more))
            self.overlay.require_within_limit(len(prediction.effects))

    def check(self, prediction: Prediction, *, last: bool) -> None:
        """Raise if a row would be left without its parent. Deferred keys wait for the last statement."""
        for table, effects in by_table(prediction.effects.values()).items():
            self._needed += [(key, _needed_parents(key, effects)) for key in table.parents if key.enforced]
        blocking: list[str] = []
        for key, rule, values in self._vacated:
            strict = rule == "RESTRICT" or self.session.checks_keys_by_row
            if strict or last or not key.deferred:
                for problem in self._left_behind(key, values, strict=strict):
                    self._require_sure(problem, key)
                    blocking.append(problem)
        if blocking:
            raise ToolError(
                f"This would fail: {display.listing(list(dict.fromkeys(blocking)), '; ')}. "
                "Nothing was changed. Delete or move those rows first, in the same request."
            )
        for key, values in self._needed:
            if (last or not key.deferred) and (orphan := self._orphan(key, values)):
                child = self.session.require_table(key.child)
                which = display.mention(self.session, child, key.columns, orphan)
                problem = f"{child.name} would refer to a row of {key.parent.name} that does not exist ({which})"
                if prediction.write.ignores_errors:
                    raise Inexact(f"{problem}, and IGNORE may skip such rows.")
                self._require_sure(problem, key)
                parents = self.overlay.live(self.session.require_table(key.parent))
                if any(row.unknown.intersection(key.referenced) for row in parents):
                    raise Inexact(f"{problem}, unless a row that it adds gets that value.")
                raise ToolError(f"This would fail: {problem}. Nothing was changed.")
        self._vacated = [each for each in self._vacated if each[0].deferred and each[1] != "RESTRICT"]
        self._needed = [each for each in self._needed if each[0].deferred]

    def _require_sure(self, problem: str, key: ForeignKey) -> None:
        if any(self._side_effects.may_change(self.session.table(each)) for each in (key.child, key.parent)):
            raise Inexact(f"It will fail unless a trigger sees to this: {problem}.")

    def _orphan(self, key: ForeignKey, values: Collection[Values]) -> Values | None:
        if key.deferred and values:
            values = self.overlay.holding(self.session.require_table(key.child), key.columns, values)
        return _missing_parent(self.overlay, key, values)

    def _left_behind(self, key: ForeignKey, values: Collection[Values], *, strict: bool) -> Iterator[str]:
        child = self.session.require_table(key.child)
        held = self.overlay.holding(child, key.columns, values) if child.readable else set()
        orphan = min(held, key=str, default=None) if strict else _missing_parent(self.overlay, key, held)
        if orphan:
            which = display.mention(self.session, child, key.columns, orphan)
            yield f"rows of {child.name} still refer to {key.parent.name} ({which})"

    def _require_predictable(self, table: Table, effects: Sequence[Effect]) -> None:
        fired = {each.event for each in effects if not each.cascade or self.session.cascades_fire_triggers}
        for trigger in (each for event in fired for each in triggers_on(self.session, table, event) if each.opaque):
            raise Inexact(
                f"The trigger {trigger.name} may change or skip rows of {table.name}, and foureyes cannot tell how."
            )

    def _on_delete(self, prediction: Prediction, key: ForeignKey, effects: Sequence[Effect]) -> Iterator[Effect]:
        gone = {values_of(each.before, key.referenced) for each in effects if each.before and _is_deleted(each)}
        replaced = {values_of(each.before, key.referenced) for each in effects if each.before and each.replaced}
        if replaced and self.session.cascades_as_statements and self._children(key, "CASCADE", replaced):
            raise Inexact(f"This server may or may not carry a REPLACE on to the rows of {key.child.name}.")
        for row in self._children(key, key.on_delete, gone):
            if key.on_delete == "CASCADE":
                yield prediction.record(Effect(row, row.current, None, cascade=True))
            else:
                yield prediction.record(self._repointed(row, dict.fromkeys(key.columns)))

    def _on_update(self, prediction: Prediction, key: ForeignKey, effects: Sequence[Effect]) -> Iterator[Effect]:
        moves = {}
        for each in effects:
            if each.before and each.after and not each.replaced:
                if each.unknown.intersection(key.referenced):
                    raise Inexact(f"{key.child.name} refers to a value that is only set when applied.")
                if differing(each.before, each.after).intersection(key.referenced):
                    moves[values_of(each.before, key.referenced)] = values_of(each.after, key.referenced)
        if key.on_update != "CASCADE":
            for row in self._children(key, key.on_update, moves):
                yield prediction.record(self._repointed(row, dict.fromkeys(key.columns)))
            return
        # All are found before any is moved, because one parent may take over the value of another.
        children = self._children(key, "CASCADE", moves)
        moved = {row: moves.get(values_of(row.current or {}, key.columns)) for row in children}
        if None in moved.values():  # A collation matched values that are spelt differently.
            moved = {row: new for old, new in moves.items() for row in self._children(key, "CASCADE", [old])}
        for row, new in moved.items():
            yield prediction.record(self._repointed(row, dict(zip(key.columns, new or (), strict=True))))

    def _children(self, key: ForeignKey, rule: str, values: Collection[Values]) -> list[TrackedRow]:
        """The rows that `rule` changes."""
        values = {each for each in values if None not in each}
        if not values:
            return []
        if rule in PASSIVE:
            self._vacated += [(key, rule, values)] * (key.enforced and not key.flaw)
            return []
        if key.flaw:
            raise Inexact(f"A foreign key of {key.child.name} {key.flaw}, which a preview cannot follow.")
        child = self.session.require_table(key.child)
        if child.readable and (child.flaw or not child.key) and not self.overlay.holding(child, key.columns, values):
            return []
        child.require_exact()
        found = self.overlay.find(child, search_for(child, rows.among(self.session, child, key.columns, values)))
        if found and rule == "SET DEFAULT":
            raise Inexact(f"A foreign key of {child.name} resets columns in a way that a preview cannot follow.")
        return found

    def _repointed(self, row: TrackedRow, values: Image) -> Effect:
        table, fires = row.table, self.session.cascades_fire_triggers
        by_triggers = set_by_triggers(self.session, table, "update") if fires else set()
        unknown = table.derived_from(by_triggers | set(values)) - set(values)
        row.watched |= {*values, *table.key}
        after = {**(row.current or {}), **values}
        return Effect(row, row.current, after, frozenset(unknown), frozenset(values), cascade=True)


def may_have_children(effect: Effect) -> bool:
    """Whether it takes away a value that a foreign key could refer to."""
    if effect.before is None or effect.after is None or effect.replaced:
        return effect.before is not None
    columns = effect.row.table.columns
    return any(columns[name].referable for name in differing(effect.before, effect.after) | effect.unknown)


def _needed_parents(key: ForeignKey, effects: Sequence[Effect]) -> set[Values]:
    needed = {
        values_of(each.after, key.columns)
        for each in effects
        if each.after
        and not each.unknown.intersection(key.columns)
        and (each.before is None or differing(each.before, each.after).intersection(key.columns))
    }
    return {each for each in needed if None not in each}


def _missing_parent(overlay: Overlay, key: ForeignKey, values: Collection[Values]) -> Values | None:
    parent = overlay.session.table(key.parent) if values else None
    if parent is None or not parent.readable:
        return None
    for each in sorted(set(values) - overlay.holding(parent, key.referenced, values), key=str):
        # The parent may spell it differently, and only the server knows whether that is the same.
        if overlay.stored_values(parent, key.referenced, [each]):
            continue
        search = search_for(parent, rows.among(overlay.session, parent, key.referenced, [each]))
        if not overlay.live(parent) or not overlay.find(parent, search):
            return each
    return None


def _is_deleted(effect: Effect) -> bool:
    return effect.after is None or effect.replaced
