"""What the statements and errors of SQLite mean."""

import re
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import ClassVar

from foureyes_tools.sql import lexer
from foureyes_tools.sql.dialects.base import (
    Category,
    Dialect,
    Failure,
    ReadSession,
    Trouble,
    single_quoted,
    withheld,
)
from foureyes_tools.sql.dialects.sqlite.reading import OTHER_SETTINGS, REPORTS, STORED_SETTINGS, SQLiteReadSession
from foureyes_tools.sql.dialects.sqlite.scripting import SQLiteScripting
from foureyes_tools.sql.target import Target

_PRAGMA = r"PRAGMA (?:MAIN \. )?"
_TROUBLES: dict[Trouble, str] = {
    "connection": "SQLITE_(CANTOPEN|IOERR|NOTADB)",
    "lock": "SQLITE_(BUSY|LOCKED)",
    "timeout": "SQLITE_INTERRUPT",
    "read only": "SQLITE_(READONLY|AUTH)",
}
_FREE_OF_VALUES = (
    r"no such (table|column|function|index)|near \"|ambiguous column|[A-Z ]+ constraint failed|misuse of|incomplete"
    r"|wrong number of|(table|index|view) \S+ (has|already)|duplicate column|datatype mismatch|malformed JSON$"
)


class SQLite(Dialect):
    title = "SQLite"
    scripting = SQLiteScripting()
    grammar = lexer.grammar(
        comment=rf"--[^\n]*|{lexer.BLOCK_COMMENT}",
        string=lexer.quoted_by("'"),
        quoted=lexer.quoted_by('"') + "|" + lexer.quoted_by("`") + r"|\[[^\]]*\](?!\])",
    )
    commands: ClassVar[Mapping[str, Category]] = {
        rf"{_PRAGMA}(?:{REPORTS}|(?:{STORED_SETTINGS}|{OTHER_SETTINGS})$)": "read",
        "(?:CREATE|ALTER|DROP) (?:UNIQUE |VIRTUAL )?(?:TABLE|INDEX|VIEW|TRIGGER)": "schema",
        rf"VACUUM|ANALYZE|REINDEX|{_PRAGMA}(?:{STORED_SETTINGS}|OPTIMIZE|WAL_CHECKPOINT|INCREMENTAL_VACUUM)": "admin",
    }
    refusals: ClassVar[Mapping[str, str]] = {
        r"^(ATTACH|DETACH|VACUUM .*INTO)\b": "It opens or creates another file.",
        rf"^{_PRAGMA}({OTHER_SETTINGS}) [=(]": "It changes the connection, whose settings are those of foureyes.",
        r"\. '…'|'…' \.": "A name is in single quotes. Use double quotes.",
        r"\bIN [^(]": "Write IN (SELECT … FROM table), not IN table.",
    }
    explain = "EXPLAIN (?:QUERY PLAN )?"
    compound = r"CREATE TRIGGER\b"
    refused_functions: ClassVar[Mapping[str, str]] = {
        "load_extension|fts3_tokenizer|readfile|writefile": "reaches files or code on the server",
    }
    system_tables = r"(sqlite|pragma)_\w+|dbstat"
    credential_tables = r"\w*\.sqlite_(dbpage|user)"
    reads_names_as_text = True
    value_columns = frozenset({"sample"})

    @contextmanager
    def session(self, target: Target, *, writer: bool, plans_write: bool) -> Iterator[ReadSession]:
        url = target.url if writer else target.read_url or target.url
        uri = f"{Path(str(url.database)).absolute().as_uri()}?mode=ro"
        with closing(
            sqlite3.connect(uri, uri=True, timeout=target.limits.lock_timeout, isolation_level=None)
        ) as driver:
            yield SQLiteReadSession(driver, target.limits)

    def is_other_database(self, qualifiers: Sequence[str], database: str) -> bool:
        return any(name.casefold() != "main" for name in qualifiers)

    def text_literal(self, value: str) -> str:
        return f"CAST(X'{value.encode().hex()}' AS TEXT)" if "\0" in value else single_quoted(value)

    def failure(self, error: BaseException) -> Failure:
        code, message = getattr(error, "sqlite_errorname", type(error).__name__), str(error)
        trouble: Trouble = next((name for name, codes in _TROUBLES.items() if re.match(codes, code)), "statement")
        raised = code == "SQLITE_CONSTRAINT_TRIGGER"  # Since 3.47 a trigger can compute its message.
        safe = trouble != "statement" or (re.match(_FREE_OF_VALUES, message) and not raised)
        return Failure(trouble, message, message if safe else withheld(code))
