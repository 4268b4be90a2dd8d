"""The tool `find_changes`: who changed a table or a row, as far as today's settings let that be shown."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Protocol

from pydantic import Field, create_model

from foureyes.approvals import masking
from foureyes.approvals.keeping import keeps_nothing
from foureyes.approvals.request import Request
from foureyes.approvals.service import Approvals
from foureyes.toolbox.past_changes import ROWS, Found, PastStep, Search
from foureyes.toolbox.past_statements import Statements
from foureyes_tools import Cell, Preview, Result, RowChange, Table, Tool, ToolError, Touch, Unavailable, read_only
from foureyes_tools.past import PastChange
from foureyes_tools.preview import MASKED
from foureyes_tools.sql import named_table
from foureyes_tools.sql.changes import display
from foureyes_tools.sql.lineage import Lineage
from foureyes_tools.sql.named_table import NamedTable
from foureyes_tools.sql.near_names import did_you_mean
from foureyes_tools.sql.target import Target
from foureyes_tools.sql.typed_keys import read_key

_ONLY_OURS = "Only changes made through foureyes are listed: the application's own writes are not in it."
_COLUMNS = ["when", "request", "change", "asked by", "approved by", "statement", "values", "remarks", "link"]
_DONE = {"insert": "Inserted", "update": "Updated", "delete": "Deleted"}
_LONGEST_VALUE, _LONGEST_FOR_MODEL = 1000, 600


class Cards(Protocol):
    """What only Slack knows."""

    def links(self, requests: Sequence[Request]) -> Mapping[int, str]: ...

    def name_of(self, user: str) -> str: ...


class ChangeFinder:
    """Its tool is made with the others, before there is a store to search."""

    def __init__(self, targets: Mapping[str, Target]) -> None:
        self._targets = targets

    def search_in(self, approvals: Approvals, cards: Cards) -> None:
        self._approvals, self._cards = approvals, cards

    def tool(self) -> Tool:
        @read_only
        def find_changes(
            database: str,
            table: Annotated[str, Field(min_length=1, max_length=300)],
            key: Annotated[
                str | None, Field(max_length=2000, description='A primary key, as "42" or "a=1, b=2". Empty for all.')
            ] = None,
            before: Annotated[int | None, Field(gt=0, description="A request's number, for older changes.")] = None,
        ) -> Result:
            """Find who changed a row or a table through foureyes, when, with what statement, and the values before
            and after."""
            return self._find(self._targets[database], table, (key or "").strip(), before)

        @find_changes.describe
        def describe(database: str, table: str, key: str | None, before: int | None) -> Preview:
            """It shows rows, so the rules on reading the table hold for it."""
            target = self._targets[database]
            name = named_table.table_id_of(target, table).name
            try:
                tables = Lineage.of(target, writer=False).read_through([name])
            except Unavailable:
                tables = [name]
            summary = f"Find the changes to {name}{f' for the key {key}' if key else ''}"
            touches = [Touch(each, ["read"]) for each in tables]
            return Preview(summary, database=database, location=target.location, touches=touches)

        names: Any = tuple(self._targets)
        choice: Any = (Literal[names], Field(json_schema_extra={"enum": list(names)}))
        find_changes.parameters = create_model(find_changes.name, __base__=find_changes.parameters, database=choice)
        find_changes.database = lambda arguments: str(arguments.get("database"))
        return find_changes

    def _find(self, target: Target, name: str, typed: str, before: int | None) -> Result:
        table = named_table.look_up(target, name)
        keyless = bool(typed) and table.key == {}
        keys = read_key(typed, table.key) if typed and not keyless else []
        found = Search(self._approvals, target, table, keys, before).run()
        if table.exists is False and not before and not any(step.entry.table for step in found.steps):
            advice = did_you_mean(target, table.label)
            raise ToolError(f"{target.name} has no table {table.label}, and no such change is recorded.{advice}")
        links = self._cards.links([step.request for step in found.steps])
        statements = Statements(self._approvals, target, table)
        changes = [
            self._shown(target, table, step, statements.of(step), bool(keys), links.get(step.request.id))
            for step in found.steps
        ]
        row = _label(table, found) if keys else ""
        title = f"Changes to {table.label}{f', {row}' if row else ''} on {target.name}"
        notes = [f"{table.label} has no key, so these are the changes to any of its rows."] if keyless else []
        notes += _notes(target, table, found, typed if keys else "")
        if not changes:
            return Result(" ".join(["No change is recorded.", *notes]), title=title)
        lines = [f"{title}, newest first. People see this list.", *notes]
        lines += [_for_model(each, target.share_rows) for each in changes]
        listed = Table(_COLUMNS, [_cells(each) for each in changes], " ".join(notes))
        return Result("\n".join(lines), title=title, table=listed, changes=changes)

    def _shown(
        self, target: Target, table: NamedTable, step: PastStep, statement: str, of_row: bool, link: str | None
    ) -> PastChange:
        request = step.request
        rows = list(self._masked(target, table, step))
        remarks = list(_remarks(step))
        if keeps_nothing(request):
            rows, remarks = [], [*remarks, "It kept no values."]
        elif step.erased:
            remarks.append("Values are left out, because a later change that kept nothing may have erased them.")
        elif step.shown is None:
            remarks.append("Its values are no longer kept.")
        elif step.more_rows and rows:
            remarks.append(f"The first {ROWS} rows are shown.")
        elif of_row and step.certain and not step.changes:
            remarks.append("It was too large for this row's values to be kept.")
        return PastChange(
            request=request.id,
            at=step.entry.at,
            what=_what(step, of_row),
            certain=step.certain,
            requester=self._cards.name_of(request.requester),
            approvers=list(map(self._cards.name_of, request.revision.voters)),
            statement=statement,
            rows=rows,
            remarks=remarks,
            link=link,
        )

    def _masked(self, target: Target, table: NamedTable, step: PastStep) -> Iterator[RowChange]:
        """Once more is masked than was then, a column may have been renamed since, or filled by a trigger from one."""
        outdated = masking.may_reveal(self._approvals, step.request)
        with_code = any(each.by_trigger for each in step.changes) or bool(step.shown and step.shown.fires_triggers)

        def cell(name: str, value: Cell, *, of_key: bool) -> Cell:
            unsure = outdated and (name not in table.plain or (with_code and not of_key))
            if unsure or name in table.masked or target.is_secret(table.id.name, name):
                return MASKED
            return f"{value[:_LONGEST_VALUE]}…" if isinstance(value, str) and value[_LONGEST_VALUE:] else value

        for row in () if table.no_values else (row for change in step.changes for row in change.rows):
            sides = (row.key, row.before, row.after)
            key = table.key or ()
            yield RowChange(*({n: cell(n, v, of_key=n in key) for n, v in side.items()} for side in sides))


def _label(table: NamedTable, found: Found) -> str:
    values = found.key or ()
    if table.key and len(table.key) == len(values):
        return display.label_of(dict(zip(table.key, values, strict=True)))
    return f"key {', '.join(map(display.text_of, values))}"


def _notes(target: Target, table: NamedTable, found: Found, typed: str) -> Iterator[str]:
    if table.no_values and found.steps:
        yield table.no_values
    if found.other_case:
        yield "A key that differs from this one in case alone has changes."
    if (found.more or found.more_uncertain) and found.steps:
        uncertain = [each for each in found.steps if not each.certain]
        last = (uncertain if found.more_uncertain and uncertain else found.steps)[-1].request.id
        yield f"For older ones: `{' '.join(filter(None, ['changes', target.name, table.label, typed]))} before {last}`."
    elif found.more_uncertain:
        yield f"Only the newest large changes were searched. `changes {target.name} {table.label}` lists them all."
    yield _ONLY_OURS


def _what(step: PastStep, of_row: bool) -> str:
    request, detail = step.request, step.entry.detail
    ran = request.progress.steps.get(step.entry.step)
    summary = ran.summary if ran and not detail.expected else f"{(step.shown or request.revision).summary}."
    if not step.certain:
        return f"May have changed {'this row' if of_row else 'it'}. {summary}"
    if not of_row:
        return summary
    return (
        f"{_DONE.get(detail.kinds[0], 'Changed')} this row{f', by {detail.cause}' if detail.cause else ''}. {summary}"
    )


def _remarks(step: PastStep) -> Iterator[str]:
    request = step.request
    ran = request.progress.steps.get(step.entry.step)
    if request.status in ("unknown", "unconfirmed") and step.entry.detail.expected:
        yield "It is not known whether it ran."
    elif request.status != "applied":
        yield f"The request is {'still running' if request.status == 'applying' else request.status}."
    if not step.certain and not step.entry.detail.expected:
        yield "Which rows it reached is not recorded."
    if ran and ran.undone_by:
        yield f"Undone by request {ran.undone_by}."
    if request.broken_glass:
        yield "Its requester broke the glass."
    if request.revision.edited_by:
        yield "It was edited before it ran."
    if request.origin.token:
        yield f"Asked through the token {request.origin.token}."


def _values(change: PastChange) -> str:
    return "; ".join(f"{display.label_of(row.key) or 'a row'}: {', '.join(_differences(row))}" for row in change.rows)


def _differences(row: RowChange) -> Iterator[str]:
    for name in {**row.before, **row.after}:
        before, after = (_text(side[name]) if name in side else "(no row)" for side in (row.before, row.after))
        yield f"{name} {before} → {after}"


def _text(cell: Cell) -> str:
    return repr(cell) if isinstance(cell, str) and not cell.isdecimal() else display.text_of(cell)


def _when(change: PastChange) -> str:
    return datetime.fromtimestamp(int(change.at), UTC).isoformat()


def _cells(change: PastChange) -> list[Cell]:
    people = [change.requester, ", ".join(change.approvers)]
    details = [change.statement, _values(change), " ".join(change.remarks), change.link]
    return [_when(change), str(change.request), change.what, *people, *details]


def _for_model(change: PastChange, share_rows: bool) -> str:
    approved = f"approved by {', '.join(change.approvers)}" if change.approvers else "with no vote"
    parts = [f"Request {change.request}, {_when(change)}, asked by {change.requester}, {approved}: {change.what}"]
    if share_rows:
        parts += [f"Statement: {change.statement!r}.", *([f"Values: {_values(change)}."] if change.rows else [])]
    clipped = (f"{each[:_LONGEST_FOR_MODEL]}…" if each[_LONGEST_FOR_MODEL:] else each for each in parts)
    return " ".join([*clipped, *change.remarks])
