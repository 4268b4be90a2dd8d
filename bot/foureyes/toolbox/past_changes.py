"""Finding the changes to a table or a row in the index, and settling what each of them did."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import chain

from foureyes.approvals import change_index, plan
from foureyes.approvals.change_index import ANY_ROW, WHOLE_TABLE, Entry, Subject
from foureyes.approvals.request import Request
from foureyes.approvals.service import Approvals
from foureyes_tools import Outcome, Preview, TableChange
from foureyes_tools.past import Key, keys_of, whole_number
from foureyes_tools.sql.batches.finding import find_row
from foureyes_tools.sql.named_table import NamedTable
from foureyes_tools.sql.target import Target
from foureyes_tools.sql.typed_keys import is_text, is_uuid

PAGE = 10
ROWS = 3
_MOST_UNCERTAIN = 5
_ENTRIES_READ = 200
_BATCHES_ASKED = 10
_UNDER_WAY = ("applying", "paused", "scheduled", "unconfirmed", "unknown")


@dataclass(frozen=True)
class PastStep:
    request: Request
    entry: Entry
    certain: bool
    shown: Preview | None
    """None once retention has dropped it, and the values with it."""
    changes: Sequence[TableChange] = ()
    """Its first rows, not yet masked by today's settings."""
    more_rows: bool = False
    erased: bool = False
    """A later change that kept nothing may have reached a row, which is therefore left out of `changes`."""
    may_quote_erased: bool = False
    """Its statement is also about other rows, in a table that such a change has reached."""


@dataclass
class Found:
    steps: list[PastStep] = field(default_factory=list)
    key: Key | None = None
    more: bool = False
    more_uncertain: bool = False
    other_case: bool = False
    """A key that differs in case alone has changes."""


class Search:
    def __init__(
        self, approvals: Approvals, target: Target, table: NamedTable, keys: Sequence[Key], before: int | None
    ) -> None:
        """`keys` are the forms that one typed key may have. With none, it searches the whole table."""
        self._requests, self._target, self._table, self._keys = approvals.requests, target, table, keys
        self._stored, self._last_erasure_in = cache(self._load), cache(self._find_last_erasure)
        self._before, self._until = before, None
        self._found = Found(key=next(iter(keys), None))
        if before is not None:
            last = self._requests.get(before)
            with self._requests.store.read() as connection:
                wrote_at = change_index.time_of(connection, self._subjects(WHOLE_TABLE), last)
            self._until = wrote_at or last.progress.ended_at or last.progress.started_at

    def run(self) -> Found:
        found = self._found
        entries = self._of_row() if self._keys else self._entries(WHOLE_TABLE)
        found.more = len(entries) >= _ENTRIES_READ
        for step in self._steps(entries, certain=True):
            if len({each.request.id for each in (*found.steps, step)}) > PAGE:
                found.more = True
                break
            found.steps.append(step)
        # The next page starts where this one ends, so nothing older may be on this one.
        since = found.steps[-1].entry.at if found.more and found.steps else 0
        found.steps += self._with_unknown_rows(since)
        found.steps.sort(key=lambda each: (each.entry.at, each.request.id, each.entry.step), reverse=True)
        erasures = self._entries(WHOLE_TABLE, erased=True) if found.steps else []
        found.steps = [self._first_rows(step, erasures[0].at if erasures else 0) for step in found.steps]
        return found

    def _first_rows(self, step: PastStep, last_erasure: float) -> PastStep:
        """Showing an earlier change would bring the values of an erased row back into Slack."""

        def is_erased(keys: Sequence[Key | None]) -> bool:
            if last_erasure <= step.entry.at:
                return False
            known = [key for key in keys if key]
            later = [each for key in known for each in self._entries(key, erased=True)]
            later += [each for each in self._entries(ANY_ROW, erased=True) if _may_cover(each, known)]
            # A row that got another key may have been erased under that one.
            moves = (each for key in known for each in self._entries(key, paged=False) if each.detail.new_keys)
            moved = (each for each in moves if each.at < last_erasure)
            return not known or any(each.at > step.entry.at for each in chain(later, moved))

        rows = [replace(change, rows=[row]) for change in step.changes for row in change.rows[: ROWS + 1]]
        kept = [each for each in rows[:ROWS] if not is_erased(keys_of(each.rows[0]))]
        erased = len(kept) < len(rows[:ROWS]) or (not rows and is_erased(self._keys))
        touches = step.request.revision.facts.of(self._target.name).touches
        own = [each.rows for each in touches if each.table == step.entry.table]
        erasures = [self._last_erasure_in(each.table) for each in touches if each.table != step.entry.table]
        erasures += [] if own == [len(kept)] else [last_erasure]
        quotes = any(at > step.entry.at for at in erasures)
        return replace(step, changes=kept, more_rows=len(rows) > ROWS, erased=erased, may_quote_erased=quotes)

    def _find_last_erasure(self, table: str | None) -> float:
        subject = Subject(self._target.name, table, WHOLE_TABLE, erased=True)
        with self._requests.store.read() as connection:
            return next((each.at for each in change_index.newest(connection, [subject], (), None, 1)), 0)

    def _subjects(self, about: Key | str, *, erased: bool = False) -> list[Subject]:
        table = self._table
        tables = [table.id, *table.children, *(table.parents if self._keys or erased else ())]
        return [Subject(self._target.name, each.name, about, self._schemas(each.schema), erased) for each in tables]

    def _schemas(self, schema: str) -> tuple[str, ...]:
        """An entry has none on PostgreSQL if it is not known, and on MySQL if it is the target's own database."""
        if self._target.dialect == "mysql":
            return ("",) if self._table.exists else (schema, schema.lower())
        return ("", schema) if schema and self._target.dialect == "postgres" else ()

    def _entries(
        self, about: Key | str, *, any_table: bool = False, erased: bool = False, paged: bool = True
    ) -> list[Entry]:
        subjects = [Subject(self._target.name, None, about)] if any_table else self._subjects(about, erased=erased)
        until = self._until if paged and not erased else None
        with self._requests.store.read() as connection:
            return change_index.newest(connection, subjects, self._table.other_spellings, until, _ENTRIES_READ)

    def _of_row(self) -> list[Entry]:
        for key in self._keys:
            entries = self._entries(key)
            if spelt := [
                each for each in entries if self._ignores_case(key) or each.spelling == change_index.spelling_of(key)
            ]:
                self._found.key, self._found.other_case, self._keys = key, False, [key]
                return spelt
            self._found.other_case |= bool(entries)
        return []

    def _ignores_case(self, key: Key) -> bool:
        types = (self._table.key or {}).values()
        exact = [value for value, kind in zip(key, types, strict=False) if is_text(kind) and "citext" not in kind]
        return self._target.dialect == "mysql" or all(map(is_uuid, exact))

    def _with_unknown_rows(self, since: float) -> Iterator[PastStep]:
        entries = [*(self._entries(ANY_ROW) if self._keys else ()), *self._entries(ANY_ROW, any_table=True)]
        self._found.more_uncertain = len(entries) >= _ENTRIES_READ
        listed = {(each.request.id, each.entry.step) for each in self._found.steps}
        ran = [each for each in entries if not each.detail.expected]
        elsewhere = {(each.request, each.step) for each in ran}
        elsewhere -= {(each.request, each.step) for each in ran if self._is_in_range(each)}
        entries = [each for each in entries if each.at >= since and (each.request, each.step) not in listed]
        entries.sort(key=lambda each: each.at, reverse=True)
        uncertain, ask = 0, cache(self._ask_images)
        for step in self._steps(filter(self._is_in_range, entries), certain=False):
            request, changes = step.request, None
            # An undo writes no row that its change did not.
            reversed_step = (request.undoes, request.revision.reverses[step.entry.step]) if request.undoes else None
            if reversed_step in elsewhere:
                continue
            if step.shown and step.shown.resumable and self._keys and ask.cache_info().currsize < _BATCHES_ASKED:
                changes = ask(*(reversed_step or (request.id, step.entry.step)), step.entry.table)
            if changes and not request.undoes:
                detail = step.entry.detail.model_copy(
                    update={"kinds": (changes[0].kind,), "cause": "cascade" if changes[0].cascade else ""}
                )
                yield replace(step, entry=replace(step.entry, detail=detail), certain=True, changes=changes)
            elif changes != []:
                if (uncertain := uncertain + 1) > _MOST_UNCERTAIN:
                    self._found.more_uncertain = True
                    return
                yield step

    def _is_in_range(self, entry: Entry) -> bool:
        return _may_cover(entry, self._keys)

    def _ask_images(self, number: int, index: int, table: str) -> list[TableChange] | None:
        request, preview, _ = self._stored(number)
        if preview is None or "batches" not in (step := plan.steps_of(request, preview)[index]).preview.plan:
            return None
        return find_row(self._target, step.key, step.preview, table, self._keys)

    def _steps(self, entries: Iterable[Entry], *, certain: bool) -> Iterator[PastStep]:
        seen = set()
        for entry in entries:
            if (entry.request, entry.step) in seen or entry.request == self._before:
                continue
            request, preview, outcomes = self._stored(entry.request)
            ran = request.progress.steps.get(entry.step)
            settled = (ran and not ran.unfinished) or request.status not in _UNDER_WAY
            if entry.detail.expected and settled:
                continue
            seen.add((entry.request, entry.step))
            steps = plan.steps_of(request, preview)[entry.step :] if preview else []
            shown = steps[0].preview if steps else None
            changes = self._changes(entry, shown, outcomes.get(entry.step)) if certain else []
            yield PastStep(request, entry, certain and not entry.detail.expected, shown, changes)

    def _changes(self, entry: Entry, shown: Preview | None, outcome: Outcome | None) -> list[TableChange]:
        """An outcome lists its first rows as they were written. An exact preview has the rest."""
        previewed = shown.changes if shown and shown.exact else ()
        for changes in (outcome.changes if outcome else (), previewed):
            named = (each for each in changes if each.table in (entry.table, f"{self._target.name}.{entry.table}"))
            own = (each for each in named if each.schema in ("", entry.schema))
            narrowed = [replace(each, rows=[row for row in each.rows if self._is_wanted(keys_of(row))]) for each in own]
            if found := [each for each in narrowed if each.rows]:
                return found
        return []

    def _is_wanted(self, keys: Sequence[Key | None]) -> bool:
        if not self._keys:
            return True
        wanted = self._keys[0]
        fold = str.casefold if self._ignores_case(wanted) else str
        return any(key and [*map(fold, key)] == [*map(fold, wanted)] for key in keys)

    def _load(self, number: int) -> tuple[Request, Preview | None, dict[int, Outcome]]:
        with self._requests.read() as queries:
            request, preview = queries.with_kept_preview(number)
            return request, preview, queries.outcomes(number) if preview else {}


def _may_cover(entry: Entry, keys: Sequence[Key]) -> bool:
    if not (keys and entry.detail.between):
        return True
    first, last = entry.detail.between
    return any((number := whole_number(key[0])) is not None and first <= number <= last for key in keys)
