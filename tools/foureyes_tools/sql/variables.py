"""The @variables of MySQL and MariaDB: which a statement sets, and which it reads."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from foureyes_tools.sql.lexer import Token, shape_of, split_list
from foureyes_tools.sql.refusal import Refused


@dataclass(frozen=True)
class VariableUse:
    tokens: Sequence[Token]
    """For `SET @a = …` and `SELECT … INTO @a`, the query that gives the values, with each token in its place."""
    assigns: frozenset[str] = frozenset()
    uses: frozenset[str] = frozenset()
    only_assigns: bool = False
    """It returns no rows."""


def use_in(tokens: Sequence[Token]) -> VariableUse:
    words = ["", *(token.word for token in tokens), "", ""]
    marks = [at for at in range(len(tokens) - 1) if words[at + 1] == "@" and "@" not in (words[at], words[at + 2])]
    if not marks or words[1] not in ("SET", "SELECT", "WITH", "(", "INSERT", "REPLACE", "UPDATE", "DELETE", "CALL"):
        return VariableUse(tokens)
    targets: list[int] = []
    left_out: set[int] = set()
    if words[1:3] == ["SET", "@"] and 1 in marks:
        for item in split_list(tokens[1:]):
            if not re.match(r"@ \S+ :?= ", shape_of(item[:4])):
                raise Refused("Set @variables and settings in statements of their own, as in SET @id = 7.")
            targets.append(at := tokens.index(item[0]))
            left_out |= {at, at + 1, at + 2}
    elif words[1] == "SET":
        return VariableUse(tokens)
    for at in marks:
        if words[at] == "INTO" or (words[at] == "," and at - 3 in targets and words[1] != "SET"):
            targets.append(at)
            left_out |= {at - 1, at, at + 1}
    inline = [at for at in marks if words[at + 3] == ":=" or words[1] == "CALL"]  # A procedure can set its arguments.
    query = [token for at, token in enumerate(tokens) if at not in left_out]
    if words[1] == "SET":
        query[0] = replace(query[0], text="SELECT")
    return VariableUse(
        query,
        frozenset(_name(tokens[at + 1]) for at in (*targets, *inline)),
        frozenset(_name(tokens[at + 1]) for at in marks if at not in targets and words[at + 3] != ":="),
        only_assigns=bool(targets),
    )


def _name(token: Token) -> str:
    return (token.name or token.text.strip("'\"")).casefold()
