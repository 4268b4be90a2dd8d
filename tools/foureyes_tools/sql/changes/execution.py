"""Running the original statements, and checking after each that it did what the simulation said."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from foureyes_tools.errors import Drifted, ToolError
from foureyes_tools.sql.changes import display, rows
from foureyes_tools.sql.changes.images import Entry, entry_of
from foureyes_tools.sql.changes.overlay import Row
from foureyes_tools.sql.changes.simulation import Simulation
from foureyes_tools.sql.changes.steps import Effect, Step, by_table
from foureyes_tools.sql.dialects.connection import Reply
from foureyes_tools.sql.tables import Image, Table, Values, differing, values_of


class Execution:
    def __init__(self, simulation: Simulation) -> None:
        self.session = simulation.session
        self._steps = simulation.steps
        self._actual = {row: row.original for row in simulation.overlay.all_rows()}
        self._numbers = {row: number for number, row in enumerate(self._actual)}

    def run(self) -> list[list[Entry]]:
        """The undo images of each statement."""
        return [self._run(step) for step in self._steps]

    def _run(self, step: Step) -> list[Entry]:
        effects = [*step.effects.values(), *(each for each in step.spared if each.row not in step.effects)]
        keyless = [each for each in effects if each.before is None and each.unknown.intersection(each.row.table.key)]
        # A count cannot tell whether a row that was to stay as it is gave its place to another.
        reply = self._send(step, returning=bool(keyless or step.spared))
        if step.affected is not None and reply.affected > step.affected:
            raise Drifted(f"More rows of {step.write.table.name} matched than the preview showed.")
        found: dict[Row, Image | None] = {}
        for table, members in by_table(effects).items():
            found |= self._read_back(table, members, {each.row for each in keyless})
        if keyless or step.spared:
            found |= self._identify(step, keyless, reply, found)
        entries = []
        for effect in effects:
            before, after = self._actual[effect.row], found[effect.row]
            self._verify(effect, after)
            self._actual[effect.row] = after
            if before != after:
                entries.append(entry_of(self._numbers[effect.row], effect, before, after))
        return entries

    def _send(self, step: Step, *, returning: bool) -> Reply:
        write, session = step.write, self.session
        if not session.has_returning or not (returning or write.tree.args.get("returning")):
            return session.run_original(write.text)
        key = rows.reading(session, write.table, write.table.key, write.alias if session.qualifies_returning else "")
        return session.run_original(f"{write.without_returning({})} RETURNING {key}")

    def _read_back(self, table: Table, effects: Sequence[Effect], keyless: Collection[Row]) -> dict[Row, Image | None]:
        keys = {each.row: self._key_after(each) for each in effects if each.row not in keyless}
        stored = rows.fetch(self.session, table, keys.values())
        # A deleted row's key may now belong to another row of this statement.
        taken = {keys[each.row] for each in effects if each.after and each.row in keys}
        reused = {each.row for each in effects if each.after is None and keys[each.row] in taken}
        return {row: None if row in reused else stored.get(key) for row, key in keys.items()}

    def _key_after(self, effect: Effect) -> Values:
        actual, key = self._actual[effect.row] or {}, effect.row.table.key
        if effect.after is None:
            return values_of(actual, key)
        return tuple(actual[name] if name in effect.unsettled else effect.after[name] for name in key)

    def _identify(
        self, step: Step, keyless: Sequence[Effect], reply: Reply, found: dict[Row, Image | None]
    ) -> dict[Row, Image | None]:
        """Find the inserted rows whose keys the server chose."""
        table = step.write.table
        known = {table.key_of(image) for row, image in found.items() if image and row.table == table}
        keys = [key for key in self._reported_keys(step, len(keyless), reply) if key not in known]
        if len(keys) > len(keyless):
            raise Drifted(f"Other rows of {table.name} matched than the preview showed.")
        if not keyless:
            return {}
        columns = [name for name in table.columns if name not in keyless[0].unknown]
        candidates = defaultdict(list)
        for image in rows.fetch(self.session, table, keys).values():
            candidates[values_of(image, columns)].append(image)
        paired: dict[Row, Image | None] = {}
        for each in keyless:
            alike = candidates[values_of(each.after or {}, columns)]
            paired[each.row] = alike.pop(0) if alike else None
        # Rows left over differ from the preview. Pairing them anyway lets the check name the column.
        others = (image for alike in candidates.values() for image in alike)
        return {row: image or next(others, None) for row, image in paired.items()}

    def _reported_keys(self, step: Step, inserted: int, reply: Reply) -> list[Values]:
        session, table, found = self.session, step.write.table, reply.rows
        if not session.has_returning and inserted:
            serial = session.listed(step.numbered)
            found = session.rows(
                f"SELECT {rows.reading(session, table, table.key)} FROM {table.sql} AS t "
                f"WHERE {serial} >= {reply.first_id} ORDER BY t.{serial} LIMIT {inserted}"
            )
        elif not session.has_returning:
            found = []
        return [rows.decoded(session, row) for row in found]

    def _verify(self, effect: Effect, actual: Image | None) -> None:
        table, triggers = effect.row.table, self.session.triggers(effect.row.table)
        if effect.after is None or actual is None:
            if effect.after is not actual:
                raise self._mismatch(table, "changed other rows than the preview showed")
            return
        wrong = differing(effect.after, actual) - effect.unsettled
        if effect.before and triggers is None:
            # The card warned of unknown triggers. They may fill in what it did not show, and undo restores that too.
            wrong &= effect.written | differing(effect.before, effect.after)
        if wrong:
            raise self._mismatch(
                table, f"stored other values in {display.listing(sorted(wrong))} than the preview showed"
            )

    def _mismatch(self, table: Table, what: str) -> ToolError:
        """Not `Drifted`: the rows were locked and as shown, so asking again would end the same way."""
        if self.session.triggers(table) is None:
            advice = f"A trigger may be the cause. With the TRIGGER grant on {table.name}, a preview allows for it."
        else:
            advice = "A trigger, or a join that gives one row several values, may be the cause."
        return ToolError(f"On {table.name} the statement {what}, so it was rolled back. Nothing was changed. {advice}")
