"""What the usual lock and vacuum queries do with the text of other connections' statements.

That text is masked, because it can quote any row. Trimming it gives a masked value, and looking for the server's own
words in it gives nothing away.
"""

import re

from sqlglot import exp

from foureyes_tools.sql.masking.expressions import is_constant

# None of them can fail on account of the text, so an error tells nothing about it.
_TRIMS = (
    *(exp.Left, exp.Right, exp.Substring, exp.Trim, exp.Replace, exp.RegexpReplace, exp.Lower, exp.Upper),
    *(exp.Coalesce, exp.Concat, exp.DPipe, exp.Paren, exp.Cast, exp.SplitPart, exp.Translate, exp.Pad),
)
TRIM_NAMES = ("substr", "btrim", "ltrim", "rtrim", "lpad", "rpad", "text", "varchar", "bpchar")
"""What PostgreSQL may call such a column, where sqlglot has another name for the function."""
_MATCHES = (exp.Like, exp.ILike, exp.RegexpLike, exp.RegexpILike)
_SERVER_WORDS = (
    r"autovacuum|vacuum|analyze|full|to prevent wraparound|idle|in transaction|insufficient privilege|start_replication"
    r"|pg_stat_activity|pg_locks|pg_catalog|information_schema|processlist|select|insert|update|delete|alter|create"
    r"|drop|table|(re)?index|concurrently|copy|begin|commit|rollback"
)


def trimmed_column(node: exp.Expr) -> exp.Column | None:
    """The one column in an expression that only cuts, joins or tidies text."""
    while isinstance(node, _TRIMS):
        parts = [each for each in node.iter_expressions() if not _is_fixed(each)]
        to_text = not isinstance(node, exp.Cast) or node.to.is_type(*exp.DataType.TEXT_TYPES)
        if len(parts) != 1 or not to_text or (parts[0].arg_key != "this" and not _joins(node)):
            return None
        node = parts[0]
        if isinstance(node, exp.Column):
            return node
    return None


def may_stay_unnamed(item: exp.Expr) -> bool:
    """The server makes up a name for it, by which an outer query, ORDER BY or HAVING could read it."""
    outermost = item.parent is item.root() and not isinstance(item, exp.Alias)
    return outermost and all(each.is_star or each.name.isidentifier() for each in item.root().find_all(exp.Column))


def looks_for_server_words(column: exp.Expr) -> bool:
    while isinstance(column.parent, exp.Lower | exp.Upper):
        column = column.parent
    test = column.parent
    if not isinstance(test, _MATCHES) or column is not test.this or not isinstance(test.expression, exp.Literal):
        return False
    alone = not isinstance(test.parent, exp.Binary) or isinstance(test.parent, exp.Connector)
    return alone and bool(re.fullmatch(rf"({_SERVER_WORDS}|\.\*|[%^: <>()])*", test.expression.name, re.IGNORECASE))


def _is_fixed(node: exp.Expr) -> bool:
    is_character = isinstance(node, exp.Chr) and all(map(is_constant, node.expressions))
    return is_constant(node) or is_character or isinstance(node, exp.DataType)


def _joins(node: exp.Expr) -> bool:
    return isinstance(node, exp.Concat | exp.DPipe | exp.Coalesce)
