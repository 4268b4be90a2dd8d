"""Scripts on SQLite, which has no routines and no variables."""

import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Any

from foureyes_tools.sql.dialects.base import Stream
from foureyes_tools.sql.dialects.scripting import Scripting, Setting
from foureyes_tools.sql.lexer import Token, shape_of
from foureyes_tools.sql.target import Target

_SWITCHED_ON = r"PRAGMA (FOREIGN_KEYS|DEFER_FOREIGN_KEYS) [=(] (ON|1|TRUE|YES)( \))?"


class SQLiteScripting(Scripting):
    transactional_admin = r"(ANALYZE|REINDEX|PRAGMA (USER_VERSION|APPLICATION_ID))\b"

    def settings_in(self, target: Target, text: str, tokens: Sequence[Token]) -> list[Setting] | None:
        found = re.fullmatch(_SWITCHED_ON, shape_of(tokens[:6]))
        if not found:
            return None
        return [] if found[1] == "FOREIGN_KEYS" else [Setting("defer_foreign_keys", "order", text)]

    def results(self, connection: Any, sql: str, *, is_query: bool) -> Iterator[Stream]:
        with closing(connection.execute(sql)) as cursor:
            yield [column[0] for column in cursor.description or ()], cursor
