"""What depends on the objects that a statement drops, by PostgreSQL's own record of it."""

from collections.abc import Iterator

from foureyes_tools.sql.ddl.commands import Action, Command
from foureyes_tools.sql.dialects.ddl import Dependents, SchemaChanges, naming, taken_away

# A view depends on things through its rule. `owned` holds along a path of objects that go without being asked.
# The walk leaves out the tables in which the server keeps long values, and so their indexes.
_DEPENDENTS = """
WITH RECURSIVE found(class, id, part, owned, internal, root) AS (
    SELECT class::oid, id::oid, part::int, true, true, true FROM ({roots}) AS roots(class, id, part)
    UNION
    SELECT CASE WHEN r.oid IS NULL THEN classid ELSE 'pg_class'::regclass::oid END, coalesce(ev_class, objid),
           objsubid, owned AND deptype <> 'n', deptype = 'i', false
    FROM found JOIN pg_depend ON (refclassid, refobjid) = (class, id) AND part IN (0, refobjsubid)
    LEFT JOIN pg_rewrite r ON classid = 'pg_rewrite'::regclass AND r.oid = objid AND rulename = '_RETURN'
    WHERE ev_class IS DISTINCT FROM id AND NOT EXISTS (
        SELECT FROM pg_class WHERE classid = 'pg_class'::regclass AND oid = objid AND relkind = 't')
)
SELECT pg_describe_object(class, id, part), bool_or(owned) FROM found f
WHERE class <> 'pg_attrdef'::regclass OR NOT EXISTS (
    SELECT FROM found o WHERE (o.class, o.id) = (f.class, f.id) AND o.owned)
GROUP BY class, id, part
HAVING NOT bool_or(internal) AND NOT EXISTS (
    SELECT FROM found whole WHERE (whole.class, whole.id, whole.part) = (f.class, f.id, 0) AND f.part <> 0)
ORDER BY 1 DESC LIMIT 200"""
_FUNCTIONS = """
SELECT 'function ' || proname, prosrc FROM pg_proc p JOIN pg_language l ON l.oid = prolang
WHERE lanname NOT IN ('c', 'internal')
AND pronamespace NOT IN ('pg_catalog'::regnamespace, 'information_schema'::regnamespace)"""
_TRIGGER_FUNCTIONS = """
SELECT 'function ' || proname, relname || ' ' || prosrc FROM pg_trigger JOIN pg_proc p ON p.oid = tgfoid
JOIN pg_class c ON c.oid = tgrelid WHERE NOT tgisinternal"""


def of(server: SchemaChanges, command: Command) -> Dependents:
    session, found = server.session, Dependents()
    if roots := [root for action in command.actions if action.verb == "drop" for root in _roots(server, action)]:
        whole_table = command.form == "drop" and command.actions[0].kind == "table"
        for label, owned in session.rows(_DEPENDENTS.format(roots=" UNION ALL ".join(roots))):
            # That a table's own indexes and constraints go with it needs no saying.
            if not (owned and whole_table and label.startswith(("index", "constraint", "sequence"))):
                (found.dropped if owned else found.blocking).append(label)
    for action in command.actions:
        if action.verb == "retype":
            column = " UNION ALL ".join(_roots(server, action))
            found.blocking += [
                label
                for (label,) in session.rows(
                    "SELECT DISTINCT 'view ' || ev_class::regclass FROM pg_depend JOIN pg_rewrite r ON r.oid = objid "
                    f"WHERE classid = 'pg_rewrite'::regclass AND (refclassid, refobjid, refobjsubid) IN ({column})"
                )
            ]
    if gone := taken_away(command):
        columns = any(action.kind == "column" for action in gone)
        code = session.rows(f"{_FUNCTIONS} UNION ALL {_TRIGGER_FUNCTIONS}" if columns else _FUNCTIONS)
        found.naming = list(dict.fromkeys(naming(command, code)))
    return found


def _roots(server: SchemaChanges, action: Action) -> Iterator[str]:
    """Queries for (catalog, oid, column)."""
    text, subject = server.session.text, action.subject
    relation = f"to_regclass({text(server.sql(server.resolve(subject)))})"
    written = text(".".join(server.session.quote(part) for part in (subject.schema, subject.name) if part))
    if action.kind == "column":
        yield (
            "SELECT 'pg_class'::regclass::oid, attrelid, attnum::int FROM pg_attribute "
            f"WHERE attrelid = {relation} AND attname = {text(action.name)}"
        )
    elif action.kind == "constraint":
        yield (
            "SELECT 'pg_constraint'::regclass::oid, oid, 0 FROM pg_constraint "
            f"WHERE conrelid = {relation} AND conname = {text(action.name)}"
        )
    elif action.kind in ("type", "domain"):
        yield f"SELECT 'pg_type'::regclass::oid, to_regtype({written})::oid, 0"
    elif action.kind == "schema":
        yield f"SELECT 'pg_namespace'::regclass::oid, to_regnamespace({written})::oid, 0"
    elif action.kind in ("function", "procedure"):  # NULL if the name is overloaded.
        yield f"SELECT 'pg_proc'::regclass::oid, to_regproc({written})::oid, 0"
    else:
        yield f"SELECT 'pg_class'::regclass::oid, {relation}::oid, 0"
