"""SQLite."""

import re
from collections.abc import Mapping, Sequence
from typing import ClassVar

from foureyes_tools.sql import lexer
from foureyes_tools.sql.dialects.base import Category, Dialect, Failure, Trouble, single_quoted, withheld

_PRAGMA = r"PRAGMA (?:MAIN \. )?"
_REPORTS = (
    "TABLE_X?INFO|TABLE_LIST|INDEX_X?INFO|INDEX_LIST|FOREIGN_KEY_(?:LIST|CHECK)|INTEGRITY_CHECK|QUICK_CHECK"
    "|(?:DATABASE|COLLATION|FUNCTION|MODULE|PRAGMA)_LIST|COMPILE_OPTIONS|PAGE_COUNT|FREELIST_COUNT"
)
_STORED_SETTINGS = "JOURNAL_MODE|USER_VERSION|APPLICATION_ID|AUTO_VACUUM|PAGE_SIZE"
_OTHER_SETTINGS = (
    "SCHEMA_VERSION|DATA_VERSION|ENCODING|FOREIGN_KEYS|SYNCHRONOUS|CACHE_SIZE|BUSY_TIMEOUT|QUERY_ONLY|LOCKING_MODE"
    "|MAX_PAGE_COUNT|MMAP_SIZE|TEMP_STORE|WAL_AUTOCHECKPOINT|JOURNAL_SIZE_LIMIT|SECURE_DELETE|RECURSIVE_TRIGGERS"
)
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
    grammar = lexer.grammar(
        comment=rf"--[^\n]*|{lexer.BLOCK_COMMENT}",
        string=lexer.quoted_by("'"),
        quoted=lexer.quoted_by('"') + "|" + lexer.quoted_by("`") + r"|\[[^\]]*\](?!\])",
    )
    commands: ClassVar[Mapping[str, Category]] = {
        rf"{_PRAGMA}(?:{_REPORTS}|(?:{_STORED_SETTINGS}|{_OTHER_SETTINGS})$)": "read",
        "(?:CREATE|ALTER|DROP) (?:UNIQUE |VIRTUAL )?(?:TABLE|INDEX|VIEW|TRIGGER)": "schema",
        rf"VACUUM|ANALYZE|REINDEX|{_PRAGMA}(?:{_STORED_SETTINGS}|OPTIMIZE|WAL_CHECKPOINT|INCREMENTAL_VACUUM)": "admin",
    }
    refusals: ClassVar[Mapping[str, str]] = {
        r"^(ATTACH|DETACH|VACUUM .*INTO)\b": "It opens or creates another file.",
        rf"^{_PRAGMA}({_OTHER_SETTINGS}) [=(]": "It changes the connection, and each statement has one of its own.",
        r"\. '…'|'…' \.": "A name is in single quotes. Use double quotes.",
    }
    explain = "EXPLAIN (?:QUERY PLAN )?"
    compound = r"CREATE TRIGGER\b"
    refused_functions: ClassVar[Mapping[str, str]] = {
        "load_extension|fts3_tokenizer|readfile|writefile": "reaches files or code on the server",
    }
    system_tables = r"(sqlite|pragma)_\w+|dbstat"
    credential_tables = r"\w*\.sqlite_(dbpage|user)"

    def is_other_database(self, qualifiers: Sequence[str], database: str) -> bool:
        return any(name.casefold() != "main" for name in qualifiers)

    def text_literal(self, value: str) -> str:
        return f"CAST(X'{value.encode().hex()}' AS TEXT)" if "\0" in value else single_quoted(value)

    def failure(self, error: BaseException) -> Failure:
        code, message = getattr(error, "sqlite_errorname", type(error).__name__), str(error)
        trouble = next((name for name, codes in _TROUBLES.items() if re.match(codes, code)), "statement")
        safe = trouble != "statement" or re.match(_FREE_OF_VALUES, message)
        return Failure(trouble, message, message if safe else withheld(code))
