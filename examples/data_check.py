"""A data check in three steps: write test cases for a table, run them, and report.

Each step is a tool, and the agent calls them in turn. The second is guarded, so the cases wait on a card where a person
can edit them. It stores its counts, so the third can be replayed without running the cases again.

It expects CHECKED_URL in the environment, and this table beside those that it checks:

    CREATE TABLE case_results (run VARCHAR(64), number INTEGER, test TEXT, failing BIGINT, PRIMARY KEY (run, number));

This rule leaves the decision to whoever asked:

    [[approvals.rules]]
    name = "review your test cases"
    tool = "run_cases"
    approvers = ["requester"]

It reads past foureyes's masking, and counts can give a value away, so let that account read no masked column.
"""

import operator
import os
import re
from decimal import Decimal

import sqlalchemy as sa
from sqlalchemy.exc import NoSuchTableError

from foureyes_tools import Approved, Preview, Result, Table, ToolError, Touch, guarded, read_only

checked = sa.create_engine(os.environ["CHECKED_URL"])
RESULTS = sa.table("case_results", *map(sa.column, ("run", "number", "test", "failing")))
COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
FORMS = "`id is unique`, `name is not null`, `total >= 0` or `status in paid, unpaid`"
MOST_CASES = 50


@read_only
def write_cases(table: str) -> str:
    """Step 1 of a data check: draft test cases from a table's columns. Add to them, and pass them to run_cases."""
    cases = []
    for column in reflected(table).columns:
        if not column.primary_key:
            cases.append(f"{column.name} >= 0" if is_number(column) else f"{column.name} is not null")
        if "email" in column.name:
            cases.append(f"{column.name} is unique")
    return "\n".join(cases[:MOST_CASES])


@guarded(risk="high", honours_key=True)
def run_cases(table: str, cases: str) -> Preview:
    """Step 2 of a data check: count the rows that fail each case. Then call report_cases.

    One case a line, such as `id is unique`, `name is not null`, `total >= 0` or `status in paid, unpaid`.
    """
    lines = list(queries(table, cases))
    return Preview(
        f"Run {len(lines)} test case{'s' * (len(lines) > 1)} on {table}",
        statement="\n".join(lines),
        touches=[Touch(table, ["read"]), Touch(RESULTS.name, ["insert"], len(lines))],
        no_undo="It only stores its counts.",
    )


@run_cases.apply
def count_failures(approved: Approved, table: str, cases: str) -> str:
    with checked.begin() as connection:
        if not connection.execute(sa.select(RESULTS.c.run).where(RESULTS.c.run == approved.key)).first():
            for number, (case, query) in enumerate(queries(table, cases).items(), 1):
                failing = connection.execute(query).scalar_one()
                connection.execute(RESULTS.insert().values(run=approved.key, number=number, test=case, failing=failing))
            approved.confirm()
    return f"The results are stored as run {approved.key}."


@read_only
def report_cases(run: str) -> Result:
    """Step 3 of a data check: report the stored results of a run. It does not run the cases again."""
    stored = sa.select(RESULTS.c.test, RESULTS.c.failing).where(RESULTS.c.run == run.strip(" ."))
    with checked.connect() as connection:
        found = connection.execute(stored.order_by(RESULTS.c.number)).all()
    if not found:
        raise ToolError(f"There is no run {run}. The card of run_cases names it.")
    title = f"{sum(not failing for _, failing in found)} of {len(found)} cases passed"
    rows = [[case, "failed" if failing else "passed", str(failing)] for case, failing in found]
    lines = [f"{case}: {verdict}, failing rows: {failing}" for case, verdict, failing in rows]
    return Result("\n".join([title, *lines]), title=title, table=Table(["Case", "Result", "Failing rows"], rows))


def reflected(name: str) -> sa.Table:
    try:
        return sa.Table(name.strip(), sa.MetaData(), autoload_with=checked)
    except NoSuchTableError:
        raise ToolError(f"There is no table {name}. Nothing ran.") from None


def is_number(column: sa.Column) -> bool:
    return isinstance(column.type, sa.Integer | sa.Numeric | sa.Float)


def queries(table: str, cases: str) -> dict[str, sa.Select]:
    lines, source = [" ".join(line.split()) for line in cases.splitlines() if line.strip()], reflected(table)
    if not 0 < len(lines) <= MOST_CASES:
        raise ToolError(f"Write 1 to {MOST_CASES} cases, one a line, such as {FORMS}. Nothing ran.")
    return {line: sa.select(sa.func.count()).select_from(source).where(fails(source, line)) for line in lines}


def fails(table: sa.Table, case: str) -> sa.ColumnElement[bool]:
    """A case never becomes SQL text: its column is looked up, and its values are bound."""
    parts = re.fullmatch(r"(.+?) ?(?: (is not null|is unique)| in (.+)|([<>]=?) ?(-?\d+(?:\.\d+)?))", case, re.I)
    if not parts:
        raise ToolError(f"“{case}” is not a case. Write it like {FORMS}. Nothing ran.")
    name, state, choices, sign, number = parts.groups()
    column = next((each for each in table.columns if each.name.casefold() == name.casefold()), None)
    if column is None:
        raise ToolError(f"{table.name} has no column {name}. Nothing ran.")
    if choices:
        return sa.cast(column, sa.Text).not_in([each.strip() for each in choices.split(",")])
    if sign and not is_number(column):
        raise ToolError(f"{name} holds no numbers, so “{case}” cannot be checked. Nothing ran.")
    if sign:
        return ~COMPARISONS[sign](column, sa.literal(Decimal(number)))
    if state.lower() == "is not null":
        return column.is_(None)
    return column.in_(sa.select(column).group_by(column).having(sa.func.count() > 1).correlate(None))
