"""Running an exactly previewed change, and checking that what was captured is what the simulation said."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

from foureyes_tools.sql.changes import display, rows
from foureyes_tools.sql.changes.capture import Capture, Captured, Change
from foureyes_tools.sql.changes.overlay import TrackedRow
from foureyes_tools.sql.changes.predictions import Prediction
from foureyes_tools.sql.changes.running import ScriptRun
from foureyes_tools.sql.changes.simulation import Simulation
from foureyes_tools.sql.dialects.connection import DriverReply
from foureyes_tools.sql.tables import Image, Table, Values, differing, values_of


class Mismatch(Exception):
    """The server did not do what was simulated. Either another writer came between, or the preview is wrong."""


class Execution:
    def __init__(self, simulation: Simulation, capture: Capture, script: ScriptRun) -> None:
        self.session = simulation.session
        self._predictions = simulation.predictions
        self._capture = capture
        self._script = script
        self._rows: defaultdict[Table, dict[TrackedRow, set[str]]] = defaultdict(dict)
        """With the columns that the statements assign."""
        for effect in (
            each for prediction in self._predictions for each in (*prediction.effects.values(), *prediction.spared)
        ):
            self._rows[effect.row.table].setdefault(effect.row, set()).update(effect.written)

    @property
    def written(self) -> dict[Table, set[str]]:
        return {table: set().union(*members.values()) for table, members in self._rows.items()}

    def run(self) -> Captured:
        for table, members in self._rows.items():
            self._name(table, members)
        for prediction in self._predictions:
            self._send(prediction)
        captured = self._capture.difference()
        for table in dict.fromkeys([*self._rows, *captured.rows, *captured.counted]):
            self._verify(table, captured)
        return captured

    def _name(self, table: Table, members: Collection[TrackedRow]) -> None:
        # All old rows first, because one may take over the key of another.
        for row in members:
            self._capture.know(table, [row.original] if row.original else [], cascade=row.cascade and row.touched)
        for row in members:
            if (key := _key_after(row)) and not row.original:
                self._capture.expect(table, [key])
            elif key and row.original and key != table.key_of(row.original):
                self._capture.move(table, table.key_of(row.original), key)

    def _send(self, prediction: Prediction) -> None:
        session, write, table = self.session, prediction.write, prediction.write.table
        effects = prediction.effects.values()
        unkeyed = sum(each.before is None and bool(each.unknown.intersection(table.key)) for each in effects)
        # A count cannot tell whether a row that was to stay as it is gave its place to another.
        returning = session.has_returning and (unkeyed or prediction.spared or write.tree.args.get("returning"))
        sql = prediction.text
        if returning:
            key = rows.reading(session, table, table.key, write.alias if session.qualifies_returning else "")
            sql = f"{write.without_returning({}) if sql == write.text else sql} RETURNING {key}"
        reply = self._script.send(write.statement, sql)
        if prediction.affected is not None and reply.affected > prediction.affected:
            raise Mismatch(f"More rows of {table.name} matched than the preview showed.")
        if returning:
            self._capture.expect(table, (rows.decoded(session, row) for row in reply.rows))
        elif unkeyed:
            self._capture.expect(table, self._numbered_keys(prediction, unkeyed, reply))
        events = [each.event for each in effects if not each.cascade]
        self._capture.sent.update(events)
        self._capture.matched += events.count("update") + len(prediction.spared)
        if write.event == "insert":  # An upsert first tries to insert the rows that it updates.
            self._capture.sent["insert"] += events.count("update") + len(prediction.spared)

    def _numbered_keys(self, prediction: Prediction, inserted: int, reply: DriverReply) -> list[Values]:
        """For a server that only reports the first id."""
        session, table = self.session, prediction.write.table
        serial = session.listed(prediction.numbered)
        since = f"{serial} >= {reply.first_id}"
        # While INSERT … SELECT runs, others may take ids between its own.
        if inserted > 1 and prediction.write.query({}):
            return self._capture.keys_added(table, since)
        found = session.rows(
            f"SELECT {rows.reading(session, table, table.key)} FROM {table.sql} AS t "
            f"WHERE {since} ORDER BY t.{serial} LIMIT {inserted}"
        )
        return [rows.decoded(session, row) for row in found]

    def _verify(self, table: Table, captured: Captured) -> None:
        reach, members = self._capture.reach, self._rows.get(table, {})
        by_code = reach.hidden or table in reach.unnamed or (reach.runs_code and not members)
        if table in captured.counted and not by_code:
            raise _other_rows(table)
        if not members:
            if not by_code:
                raise _other_rows(table)
            return
        table = next(iter(members)).table
        changes = self._capture.named_changes(table) if table in captured.counted else captured.rows.get(table, ())
        originals = {table.key_of(row.original): row.original for row in members if row.original}
        now = _after(table, originals, changes)
        strangers = {table.key_of(each.before) for each in changes if each.before} - set(originals)
        for row, written in members.items():
            if key := _key_after(row):
                if key not in now or (key in strangers and not by_code):
                    raise _other_rows(table)
                self._compare(row, now.pop(key), written if by_code else None)
        added = {key: image for key, image in now.items() if key not in strangers}
        left = self._take_unkeyed(table, [row for row in members if row.current and not _key_after(row)], added)
        if any(key in originals for key in left) or ((left or strangers) and not by_code):
            raise _other_rows(table)

    def _compare(self, row: TrackedRow, actual: Image, written: set[str] | None) -> None:
        """With `written`, code may fill in what the card did not show."""
        wrong = differing(row.current or {}, actual) - row.unknown
        if written is not None:
            wrong &= {*written, *row.changed_columns}
        if wrong:
            columns = display.listing(sorted(wrong))
            raise Mismatch(f"On {row.table.name} it stored other values in {columns} than the preview showed.")

    def _take_unkeyed(
        self, table: Table, expected: Sequence[TrackedRow], added: dict[Values, Image]
    ) -> dict[Values, Image]:
        """Find by their values the new rows whose keys the server chose, and give the rows that are left."""
        groups: defaultdict[tuple[str, ...], list[TrackedRow]] = defaultdict(list)
        for row in expected:
            groups[tuple(name for name in table.columns if name not in row.unknown)].append(row)
        added = dict(added)
        for columns in sorted(groups, key=len, reverse=True):
            wanted = Counter(values_of(row.current or {}, columns) for row in groups[columns])
            for key, image in list(added.items()):
                if wanted[values_of(image, columns)] > 0:
                    wanted[values_of(added.pop(key), columns)] -= 1
            for row in (row for row in groups[columns] if wanted[values_of(row.current or {}, columns)] > 0):
                for image in list(added.values())[:1]:
                    self._compare(row, image, None)
                raise _other_rows(table)
        return added


def _key_after(row: TrackedRow) -> Values | None:
    """None for a row that is deleted, or whose key the server will choose."""
    return row.table.key_of(row.current) if row.current and not row.unknown.intersection(row.table.key) else None


def _after(table: Table, originals: dict[Values, Image], changes: Sequence[Change]) -> dict[Values, Image]:
    gone = {table.key_of(each.before) for each in changes if each.before}
    kept = {key: image for key, image in originals.items() if key not in gone}
    return kept | {table.key_of(each.after): each.after for each in changes if each.after}


def _other_rows(table: Table) -> Mismatch:
    return Mismatch(f"Other rows of {table.name} matched than the preview showed.")
