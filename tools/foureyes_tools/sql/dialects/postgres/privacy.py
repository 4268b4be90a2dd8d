"""Keeping foureyes's own tables from other accounts on PostgreSQL. They hold copies of rows."""

from collections.abc import Mapping
from typing import Any

from foureyes_tools.sql.dialects.base import single_quoted
from foureyes_tools.sql.dialects.scripting import Rows

# For a table that does not exist yet, those to whom default privileges would grant it.
_GRANTEES = """
WITH own AS (SELECT relowner, relacl FROM pg_class WHERE oid = to_regclass({table})),
grants AS (
    SELECT relowner AS owner, (aclexplode(relacl)).grantee FROM own
    UNION SELECT relowner, (aclexplode(attacl)).grantee FROM own, pg_attribute WHERE attrelid = to_regclass({table})
    UNION SELECT defaclrole, (aclexplode(defaclacl)).grantee FROM pg_default_acl
    WHERE defaclobjtype = 'r' AND NOT EXISTS (SELECT FROM own))
SELECT DISTINCT CASE WHEN grantee = 0 THEN 'PUBLIC' ELSE grantee::regrole::text END FROM grants
WHERE grantee <> owner AND (grantee = 0 OR pg_get_userbyid(grantee) <> current_user
    AND (pg_has_role(owner, 'USAGE') OR NOT pg_has_role(grantee, 'USAGE'))) ORDER BY 1"""
_READERS_OF_ALL = """
SELECT m.member::regrole::text FROM pg_auth_members m, pg_class c
WHERE c.oid = to_regclass({table}) AND NOT c.relrowsecurity AND m.roleid = to_regrole('pg_read_all_data')
  AND pg_get_userbyid(m.member) <> current_user ORDER BY 1"""
_OWN_TABLES = """
SELECT oid::regclass::text FROM pg_class
WHERE relkind = 'r' AND relname ~ '^foureyes_' AND relnamespace = to_regnamespace(quote_ident(current_schema()))
ORDER BY 1"""
_PUBLICATIONS = """
SELECT quote_ident(p.pubname), p.puballtables, to_jsonb(p), quote_ident(current_schema()),
    (SELECT string_agg(format('%I.%I', schemaname, tablename), ', ' ORDER BY schemaname, tablename)
     FROM pg_publication_tables t WHERE t.pubname = p.pubname AND tablename !~ '^foureyes_'
     AND (p.puballtables OR schemaname = current_schema())),
    (SELECT string_agg(prrelid::regclass::text, ', ') FROM pg_publication_rel JOIN pg_class c ON c.oid = prrelid
     WHERE prpubid = p.oid AND relname ~ '^foureyes_')
FROM pg_publication p ORDER BY 1"""
_OF_THIS_SCHEMA = """
SELECT quote_ident(pubname) FROM pg_publication_namespace JOIN pg_publication p ON p.oid = pnpubid
WHERE pnnspid = to_regnamespace(quote_ident(current_schema()))"""


def own_tables(rows: Rows) -> list[str]:
    return [name for (name,) in rows(_OWN_TABLES)]


def grantees(rows: Rows, table: str) -> list[str]:
    """Other than the owner, this account, and the roles through which this account has its own grant."""
    return [name for (name,) in rows(_GRANTEES.format(table=single_quoted(table)))]


def readers(rows: Rows, table: str) -> list[str]:
    of_all = [name for (name,) in rows(_READERS_OF_ALL.format(table=single_quoted(table)))]
    return list(dict.fromkeys([*grantees(rows, table), *of_all]))


def revoking(rows: Rows, table: str) -> list[str]:
    others = grantees(rows, table)
    return [f"REVOKE ALL ON {table} FROM {', '.join(others)} CASCADE"] if others else []


def making_private(rows: Rows, table: str) -> list[str]:
    """The policy also holds against pg_read_all_data, and against a later GRANT SELECT ON ALL TABLES."""
    may_write = f"has_table_privilege({single_quoted(table)}::regclass, 'INSERT')"
    return [
        *revoking(rows, table),
        f"ALTER TABLE {table} ENABLE ROW LEVEL SECURITY",
        f"DROP POLICY IF EXISTS foureyes ON {table}",
        f"CREATE POLICY foureyes ON {table} USING ({may_write})",
    ]


def publications(rows: Rows) -> list[tuple[str, str]]:
    """Each that takes in our tables, with statements that leave them out and publish the others as before."""
    [(has_schemas,)] = rows("SELECT to_regclass('pg_catalog.pg_publication_namespace') IS NOT NULL")
    of_schema = {name for (name,) in rows(_OF_THIS_SCHEMA)} if has_schemas else set()
    found = []
    for name, everything, options, schema, others, listed in rows(_PUBLICATIONS):
        steps = [f"ALTER PUBLICATION {name} DROP TABLE {listed}"] if listed else []
        if everything:
            tables = f" FOR TABLE {others}" if others else ""
            steps += [f"DROP PUBLICATION {name}", f"CREATE PUBLICATION {name}{tables} WITH ({_options(options)})"]
        elif name in of_schema:
            steps.append(f"ALTER PUBLICATION {name} DROP TABLES IN SCHEMA {schema}")
            steps += [f"ALTER PUBLICATION {name} ADD TABLE {others}"] if others else []
        if steps:
            found.append((name, f"BEGIN; {'; '.join(steps)}; COMMIT;"))
    return found


def _options(publication: Mapping[str, Any]) -> str:
    events = ", ".join(each for each in ("insert", "update", "delete", "truncate") if publication[f"pub{each}"])
    generated = ", publish_generated_columns = stored" if publication.get("pubgencols") == "s" else ""
    return f"publish = '{events}', publish_via_partition_root = {str(publication['pubviaroot']).lower()}{generated}"
