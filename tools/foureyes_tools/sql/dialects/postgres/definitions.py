"""Reading tables, keys and triggers from PostgreSQL's catalog.

A column that only some versions have is read through `to_jsonb`.
"""

import re
from collections.abc import Sequence
from typing import Any

from foureyes_tools.sql.dialects import DIALECTS
from foureyes_tools.sql.tables import PASSIVE, ForeignKey, TableId, Trigger, Unique, assigned_in, without_comments

_ACTIONS = {"a": "NO ACTION", "r": "RESTRICT", "c": "CASCADE", "n": "SET NULL", "d": "SET DEFAULT"}
EVENT_BITS = {"insert": 4, "delete": 8, "update": 16}
_BEFORE_EACH_ROW = 3
_FIELD = r'\bNEW\.("[^"]+"|\w+)'
_ASSIGNED = rf"(?:;|\b(?:BEGIN|THEN|ELSE|LOOP|FOR|FOREACH|DIAGNOSTICS)\b)\s*{_FIELD}"
_TARGET_LISTS = r'(?i)\bINTO\s+(?:STRICT\s+)?((?:[\w."]+\s*,\s*)*[\w."]+)|\bCALL\b([^;]*)'
# Compiled trigger functions that come with the server, and do no more than set the column that they are given.
_SET_FIRST_ARGUMENT = {"moddatetime", "insert_username", "tsvector_update_trigger", "tsvector_update_trigger_column"}
_FIRES = "tgenabled IN ('A', CASE current_setting('session_replication_role') WHEN 'replica' THEN 'R' ELSE 'O' END)"
_WITH_PARTITIONS = "(SELECT {table} UNION SELECT relid FROM pg_partition_tree({table}))"

# Looking a name up the usual way fails in a schema that the account may not use, such as an audit trigger's.
RELATION = """
SELECT c.oid::bigint, n.nspname::text, c.relname::text, c.relkind::text,
       has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(n.oid, 'USAGE'),
       row_security_active(c.oid), EXISTS (SELECT FROM pg_rewrite WHERE ev_class = c.oid AND ev_type <> '1'),
       c.relispartition OR c.relkind = 'r' AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid),
       ARRAY(SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = c.oid AND contype = 'c'),
       c.relkind = 'p' AND EXISTS (
           SELECT FROM pg_partition_tree(c.oid) JOIN pg_index ON indrelid = relid JOIN pg_class i ON i.oid = indexrelid
           WHERE relid <> c.oid AND (indisunique OR indisexclusion) AND NOT i.relispartition),
       CASE c.relkind WHEN 'v' THEN pg_get_viewdef(c.oid) ELSE '' END
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE {which}"""
# Given a table, pg_get_expr takes time for each of its columns. A default names none, so it is given no table.
COLUMNS = r"""
SELECT a.attname::text,
       CASE WHEN t.typname = 'bpchar' AND a.atttypmod >= 0 THEN 'character'
            ELSE coalesce(base.typname, t.typname)::text END,
       NOT a.attnotnull,
       CASE WHEN a.attgenerated <> '' THEN pg_get_expr(d.adbin, d.adrelid) END,
       a.attidentity <> '' OR coalesce(given.value ~ '^nextval\([^()]*\)$', false),
       coalesce(d.adbin::text, t.typdefaultbin::text, '') LIKE '%SQLVALUEFUNCTION%'
       OR coalesce(given.value, '') ~* '''(now|today|tomorrow|yesterday)''::text' OR EXISTS (
           SELECT FROM regexp_matches(coalesce(d.adbin, t.typdefaultbin)::text, ':(?:op)?funcid (\d+)', 'g') m
           JOIN pg_proc p ON p.oid = m[1]::oid WHERE p.provolatile <> 'i'),
       a.attlen < 0 AND t.typname <> 'numeric'
FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid
LEFT JOIN pg_type base ON base.oid = t.typbasetype AND base.typname <> 'bpchar'
LEFT JOIN pg_attrdef d ON d.adrelid = a.attrelid AND d.adnum = a.attnum
CROSS JOIN LATERAL (SELECT CASE a.attgenerated WHEN '' THEN pg_get_expr(d.adbin, 0) END) given (value)
WHERE a.attrelid = {table} AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum"""
DEFAULTS = """
SELECT attname::text, pg_get_expr(adbin, 0) FROM pg_attrdef JOIN pg_attribute ON attrelid = adrelid AND attnum = adnum
WHERE adrelid = {table} AND attgenerated = ''"""
UNIQUES = """
SELECT ARRAY(SELECT pg_get_indexdef(indexrelid, k + 1, false) || coalesce((
                 SELECT ' COLLATE ' || collnamespace::regnamespace || '.' || quote_ident(collname)
                 FROM pg_collation WHERE oid = indcollation[k] AND NOT collisdeterministic), '')
             FROM generate_series(0, indnkeyatts - 1) k ORDER BY k),
       ARRAY(SELECT attname::text FROM generate_series(0, indnkeyatts - 1) k
             JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[k] ORDER BY k),
       pg_get_expr(indpred, indrelid), indisunique AND indimmediate AND indisvalid,
       ARRAY(SELECT format('OPERATOR(%s.%s)', oprnamespace::regnamespace, oprname)
             FROM pg_constraint, unnest(conexclop) WITH ORDINALITY u (operator, place)
             JOIN pg_operator o ON o.oid = operator WHERE conindid = indexrelid AND conrelid = indrelid ORDER BY place),
       coalesce((to_jsonb(i) ->> 'indnullsnotdistinct')::bool, false)
FROM pg_index i WHERE indrelid = {table} AND (indisunique OR indisexclusion) AND indisready
ORDER BY NOT indisprimary, indexrelid"""
FIRST_IN_INDEX = """
SELECT attname::text FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[0]
WHERE indrelid = {table} AND indisvalid AND indpred IS NULL"""
# A deferred constraint may be broken between statements, so it is left to the commit.
INDEX_DEFINITIONS = """
SELECT k.conname::text, coalesce(pg_get_constraintdef(k.oid), pg_get_indexdef(i.indexrelid)), c.relname::text
FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid
LEFT JOIN pg_constraint k ON k.conindid = i.indexrelid AND k.contype IN ('p', 'u', 'x')
WHERE i.indrelid = {table} AND (i.indisunique OR i.indisexclusion) AND i.indisready
  AND k.condeferred IS NOT TRUE"""
# A foreign key works through triggers. They can be disabled, and one that is NOT ENFORCED has none.
FOREIGN_KEYS = f"""
SELECT cn.nspname::text, c.relname::text,
       ARRAY(SELECT attname::text FROM unnest(k.conkey) WITH ORDINALITY u (number, place)
             JOIN pg_attribute ON attrelid = k.conrelid AND attnum = number ORDER BY place),
       pn.nspname::text, p.relname::text,
       ARRAY(SELECT attname::text FROM unnest(k.confkey) WITH ORDINALITY u (number, place)
             JOIN pg_attribute ON attrelid = k.confrelid AND attnum = number ORDER BY place),
       k.confdeltype::text, k.confupdtype::text, k.condeferred,
       to_jsonb(k) ->> 'confdelsetcols' IS NOT NULL, coalesce((to_jsonb(k) ->> 'conperiod')::bool, false),
       k.{{side}} <> {{table}},
       ARRAY(WITH RECURSIVE family AS (
                 SELECT k.oid UNION SELECT f.oid FROM pg_constraint f JOIN family ON f.conparentid = family.oid)
             SELECT DISTINCT {_FIRES} FROM family JOIN pg_trigger ON tgconstraint = family.oid
             JOIN pg_proc f ON f.oid = tgfoid WHERE starts_with(proname, 'RI_FKey_check') = ('{{side}}' = 'conrelid'))
FROM pg_constraint k
JOIN pg_class c ON c.oid = k.conrelid JOIN pg_namespace cn ON cn.oid = c.relnamespace
JOIN pg_class p ON p.oid = k.confrelid JOIN pg_namespace pn ON pn.oid = p.relnamespace
WHERE k.contype = 'f' AND k.conparentid = 0 AND k.{{side}} IN {_WITH_PARTITIONS} ORDER BY k.oid"""
TRIGGERS = f"""
SELECT DISTINCT t.tgname::text, t.tgtype, l.lanname::text, p.prosrc, t.tgargs
FROM pg_trigger t JOIN pg_proc p ON p.oid = t.tgfoid JOIN pg_language l ON l.oid = p.prolang
WHERE t.tgrelid IN {_WITH_PARTITIONS} AND NOT t.tgisinternal AND {_FIRES} ORDER BY 1"""


def unique_of(row: Sequence[Any]) -> Unique:
    expressions, names, where, always, operators, nulls_clash = row
    whole = always and not where and len(names) == len(expressions)
    return Unique(expressions, names if whole else (), where, operators=operators, nulls_clash=nulls_clash)


def parent_keys(rows: Sequence[Sequence[Any]]) -> list[ForeignKey]:
    return [_foreign_key(row) for row in rows if not row[11]]


def child_keys(rows: Sequence[Sequence[Any]]) -> list[ForeignKey]:
    """Without those that do nothing, and those that only forbid by a rule which is left to the server."""
    keys = (_foreign_key(row) for row in rows if any(row[12]))
    return [key for key in keys if key.enforced or {key.on_delete, key.on_update} - set(PASSIVE)]


def trigger_of(name: str, bits: int, language: str, source: str, arguments: bytes) -> Trigger:
    events = frozenset(event for event, bit in EVENT_BITS.items() if bits & bit)
    if language in ("c", "internal"):
        function = re.sub("_byid$", "", source).replace("_bycolumn", "_column")
        if function in _SET_FIRST_ARGUMENT:
            first = arguments.partition(b"\0")[0].decode(errors="replace")
            return Trigger(name, events, frozenset({first.casefold()}), body="")
    body = source if language == "plpgsql" else None
    if bits & _BEFORE_EACH_ROW != _BEFORE_EACH_ROW:
        return Trigger(name, events, body=body)
    code = without_comments(body or "", DIALECTS["postgres"].grammar)
    targets = " ".join(map("".join, re.findall(_TARGET_LISTS, code)))
    replaces = re.search(r"(?i)\bNEW\s*:?=", code) or re.search(r"(?i)\bNEW\b(?!\.)", targets)
    sets = assigned_in(code, _ASSIGNED) | assigned_in(targets, _FIELD)
    return Trigger(name, events, sets, opaque=bool(replaces) or not _returns_its_row(code, events), body=body)


def _returns_its_row(code: str, events: frozenset[str]) -> bool:
    """NEW is NULL in a delete, which skips the row, and OLD in an update takes the change back."""
    returned = {re.sub(r"\s", "", each).upper() for each in re.findall(r"(?i)\bRETURN\b([^;]*);", code)}
    needed = {"OLD" if event == "delete" else "NEW" for event in events}
    by_event = returned == {"NEW", "OLD"} and re.search(r"(?i)\bTG_OP\s*(=|<>|!=)\s*'DELETE'", code)
    return returned == {"COALESCE(NEW,OLD)"} or (returned == needed and len(needed) == 1) or bool(by_event)


def _foreign_key(row: Sequence[Any]) -> ForeignKey:
    on_delete, on_update, deferred, some_columns, period, of_partition, firing = row[6:]
    flaws = {"has some of its triggers disabled": len(firing) > 1, "refers to one partition": of_partition}
    return ForeignKey(
        TableId(*row[:2]),
        tuple(row[2]),
        TableId(*row[3:5]),
        tuple(row[5]),
        on_delete="SET DEFAULT" if some_columns else _ACTIONS[on_delete],
        on_update=_ACTIONS[on_update],
        deferred=deferred,
        enforced=firing == [True] and not period and not of_partition,
        flaw=next((flaw for flaw, found in flaws.items() if found), None),
    )
