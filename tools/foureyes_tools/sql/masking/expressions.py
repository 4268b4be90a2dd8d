"""What an expression may do with a masked column: compare it for equality, or count it."""

from sqlglot import exp

_CONSTANTS = (exp.Literal, exp.Null, exp.Boolean, exp.HexString, exp.National, exp.ByteString, exp.RawString)


def is_constant(node: exp.Expr | None) -> bool:
    if isinstance(node, exp.Paren | exp.Neg | exp.Cast):
        return is_constant(node.this)
    return isinstance(node, _CONSTANTS) or (isinstance(node, exp.Introducer) and is_constant(node.expression))


def compared_with(column: exp.Expr) -> list[exp.Expr] | None:
    """What the column is tested for equality with, or None if anything else is done with it."""
    while type(column.parent) is exp.Paren:  # MySQL puts brackets around everything in a view.
        column = column.parent
    test = column.parent
    if isinstance(test, exp.Count):
        return []
    if isinstance(test, exp.Distinct) and isinstance(test.parent, exp.Count):
        return [column]  # Its values are compared with one another.
    if test is None or not _stands_alone(test):
        return None
    if isinstance(test, exp.EQ | exp.NEQ | exp.NullSafeEQ | exp.NullSafeNEQ | exp.Is):
        return [test.expression if column is test.this else test.this]
    if isinstance(test, exp.In) and column is test.this:
        return [test.args["query"]] if test.args.get("query") else list(test.expressions) or None
    return None


def _stands_alone(test: exp.Expr) -> bool:
    """In `'m' < email IN (1)` the servers and sqlglot disagree about which operator comes first."""
    around = test.parent
    while isinstance(around, exp.Not):
        around = around.parent
    assigned = isinstance(around, exp.EQ) and isinstance(around.parent, exp.Update | exp.OnConflict)
    operator = isinstance(around, exp.Binary | exp.Predicate | exp.Neg | exp.BitwiseNot)
    return assigned or isinstance(around, exp.Connector) or not operator


def positions_in(term: exp.Expr) -> list[int | None]:
    """The output columns that an ORDER BY or GROUP BY term names by number; None for one that is unclear."""
    if isinstance(term, exp.Order | exp.Group | exp.Tuple | exp.Rollup | exp.Cube | exp.GroupingSets | exp.Paren):
        return [position for part in term.iter_expressions() for position in positions_in(part)]
    if isinstance(term, exp.Ordered | exp.Collate):
        return positions_in(term.this)
    if isinstance(term, exp.Literal) and term.is_int:
        return [int(term.name) - 1]
    # SQLite also takes 0x02 and likely(2) for a column's number.
    constant = term.find(exp.Literal, exp.HexString) and not term.find(exp.Column, exp.AggFunc)
    return [None] if constant else []


def is_assignment(node: exp.EQ) -> bool:
    return isinstance(node.parent, exp.Update | exp.OnConflict) and node.arg_key == "expressions"


def keeps_value(assignment: exp.EQ) -> bool:
    """An upsert's `email = excluded.email` or `email = VALUES(email)`, which stores what the statement gave."""
    value = assignment.expression
    if isinstance(value, exp.Anonymous) and value.name.upper() in ("VALUES", "VALUE") and len(value.expressions) == 1:
        return bool(value.expressions[0].name == assignment.this.name)
    insert = assignment.find_ancestor(exp.Insert)
    new_row = {"excluded", insert.expression.alias.lower()} if insert and insert.expression else set()
    given = isinstance(value, exp.Column) and bool(value.table) and value.table.lower() in new_row
    return given and value.name == assignment.this.name and not (insert and insert.find(exp.Select))
