"""What an error of MySQL or MariaDB means, and whether its message can quote a row."""

import re

from pymysql.constants import ER

from foureyes_tools.sql.dialects.base import Failure, Trouble, withheld

_TROUBLES: dict[Trouble, set[int]] = {
    "connection": {0, 1040, 1053, 1203, 1927, 2002, 2003, 2006, 2013, 2026, 2055, 4031},
    # For an account that does not exist, MySQL 8.4 picks a plugin at random and may report it missing (1524).
    "login": {1044, 1045, 1049, 1130, 1524, 1698, 1862, 3118, 4151},
    "lock": {1205, 1213, 3572},
    "timeout": {1317, 1969, 3024},
    "read only": {1792},
}
_NAME = r"['`]?[\w$.` -]+['`]?"
# These messages hold names and the statement's own text. Any other may quote a row. SIGNAL can give any text any
# number, so a message counts as the server's own only if it has the server's SQLSTATE and wording too.
_FREE_OF_VALUES: dict[str, dict[int, str]] = {
    "23000": {
        1048: rf"Column {_NAME} cannot be null",
        1052: rf"Column {_NAME} in [\w ]+ is ambiguous",
        1451: r"Cannot delete or update a parent row: a foreign key constraint fails( \(`.*\))?",
        1452: r"Cannot add or update a child row: a foreign key constraint fails( \(`.*\))?",
        4025: rf"CONSTRAINT {_NAME} failed for {_NAME}",
    },
    "42...": {
        1044: r"Access denied for user '.*' to database '.*'",
        1049: rf"Unknown database {_NAME}",
        1050: rf"Table {_NAME} already exists",
        1051: r"Unknown table '.*'",
        1054: r"Unknown column '.*' in '[\w /]+'",
        1055: r"Expression #\d+ of .*only_full_group_by|.* isn't in GROUP BY",
        1056: r"Can't group on '.*'",
        1060: r"Duplicate column name '.*'",
        1061: rf"Duplicate key name {_NAME}",
        1064: r"You have an error in your SQL syntax; .* at line \d+",
        1066: rf"Not unique table/alias: {_NAME}",
        1072: rf"Key column {_NAME} doesn't exist in table",
        1091: r"Can't DROP .*; check that .*exists",
        1109: rf"Unknown table {_NAME} in [\w ]+",
        1140: r"In aggregated query without GROUP BY, .*only_full_group_by|Mixing of GROUP columns .* GROUP BY clause",
        1142: r"[A-Z ,]+ command denied to user '.*' for table .*",
        1143: r"[A-Z ]+ command denied to user '.*' for column .*",
        1146: rf"Table {_NAME} doesn't exist",
        1176: rf"Key {_NAME} doesn't exist in table {_NAME}",
        1203: r"User \S+ already has more than .* connections",
        1227: r"Access denied; you need .* for this operation",
        1235: r"This version of \w+ doesn't yet support '.*'",
        1248: r"Every derived table must have its own alias",
        1305: rf"(FUNCTION|PROCEDURE) {_NAME} does not exist",
        1318: rf"Incorrect number of arguments for {_NAME}; expected \d+, got \d+",
        1370: r"[\w ]+ command denied to user '.*' for routine .*",
        1582: rf"Incorrect parameter count in the call to native function {_NAME}",
        1630: rf"FUNCTION {_NAME} does not exist\. Check the .* Manual",
        1701: r"Cannot truncate a table referenced in a foreign key constraint \(.*\)",
    },
    "21...|22...|01000": {
        1136: r"Column count doesn't match value count at row \d+",
        1222: r"The used SELECT statements have a different number of columns",
        1241: r"Operand should contain \d+ column\(s\)",
        1242: r"Subquery returns more than 1 row",
        1264: rf"Out of range value for column {_NAME} at row \d+",
        1265: rf"Data truncated for column {_NAME} at row \d+",
        1365: r"Division by 0",
        1406: rf"Data too long for column {_NAME} at row \d+",
    },
    "HY000|0A000|25006|28000|08...|70100": {
        1040: r"Too many connections",
        1045: r"Access denied for user '.*' \(using password: \w+\)",
        1053: r"Server shutdown in progress",
        1093: r"You can't specify target table .* clause|Table .* is specified twice, .* for data",
        1111: r"Invalid use of group function",
        1130: r"Host '.*' is not allowed to connect to this \w+ server",
        1193: rf"Unknown system variable {_NAME}",
        1267: r"Illegal mix of collations \(.*\) for operation '.*'",
        1288: rf"The target table {_NAME} of the \w+ is not updatable",
        1290: r"The \w+ server is running with the .* option so it cannot execute this statement",
        1356: rf"View {_NAME} references invalid table.* use them",
        1364: rf"Field {_NAME} doesn't have a default value",
        1524: rf"Plugin {_NAME} is not loaded",
        1698: r"Access denied for user '.*'",
        1792: r"Cannot execute statement in a READ ONLY transaction\.?",
        1845: r"\S+ is not supported for this operation\. Try .*",
        1846: r"\S+ is not supported\. Reason: .*",
        1862: r"Your password has expired\..*",
        1927: r"Connection was killed",
        3065: r"Expression #\d+ of ORDER BY clause .* DISTINCT",
        3105: rf"The value specified for generated column {_NAME} in table {_NAME} is not allowed\.",
        3118: r"Access denied for user '.*'\. Account is locked\.",
        3730: rf"Cannot drop table {_NAME} referenced by a foreign key constraint {_NAME} on table {_NAME}\.",
        3819: rf"Check constraint {_NAME} is violated\.",
        4151: r"Access denied, this account is locked",
    },
}
_ERROR_NAMES = {code: name.lower().replace("_", " ") for name, code in vars(ER).items() if isinstance(code, int)}


def failure_of(error: BaseException) -> Failure:
    code, text = error.args[:2] if len(error.args) > 1 else (2013, str(error))
    state = getattr(error, "sqlstate", None)
    trouble: Trouble = next((name for name, codes in _TROUBLES.items() if code in codes), "statement")
    if state and state.startswith("45"):  # The class that is set aside for SIGNAL.
        trouble = "statement"
    message = f"{text} (error {code})"
    # Without a SQLSTATE it comes from the driver, or from a server that has not let it in yet.
    if (trouble != "statement" and not state) or _is_servers_own(code, state or "", str(text)):
        return Failure(trouble, message, message)
    if code == ER.DUP_ENTRY and state == "23000" and (key := re.search(r" for key '[\w$.]*'$", text)):
        return Failure(trouble, message, f"Duplicate entry{key[0]} (error {code})")
    return Failure(trouble, message, withheld(f"error {code}, {_ERROR_NAMES.get(code, 'see the manual')}"))


def _is_servers_own(code: int, state: str, text: str) -> bool:
    return any(
        code in wordings and re.fullmatch(states, state) and re.fullmatch(wordings[code], text, re.DOTALL)
        for states, wordings in _FREE_OF_VALUES.items()
    )
