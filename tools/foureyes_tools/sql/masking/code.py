"""Following masked columns through a routine or a DO block, one query at a time.

No query in the code may hand a masked value on. Its variables, results and errors then hold none.
"""

import re
from collections.abc import Iterator, Sequence

from foureyes_tools.sql.lexer import Token, code_of, shape_of, tokens_of
from foureyes_tools.sql.masking.origins import Origins
from foureyes_tools.sql.masking.refusals import Misuse
from foureyes_tools.sql.refusal import Refused
from foureyes_tools.sql.statements import Statement, statement_of

_VERBS = {"SELECT", "PERFORM", "WITH", "INSERT", "REPLACE", "UPDATE", "DELETE", "MERGE"}
_DEPTH = {"(": 1, ")": -1}


def check_code(origins: Origins, statement: Statement) -> None:
    if statement.code is None:
        raise Refused(
            "This database has masked columns, and a routine that this runs could read them: it builds SQL, or its "
            "body is hidden from this account. Grant the account sight of it, or send the statements themselves."
        )
    grammar = origins.dialect.grammar
    verb = tokens_of(statement.text, grammar)[0].word
    # A CALL's arguments can hold queries too.
    for body in (*statement.code, *([statement.text] if verb == "CALL" else [])):
        tokens = tokens_of(body, grammar)
        origins.check_server_functions(frozenset(token.name.casefold() for token in tokens))
        for before, query in _queries(origins, tokens):
            # Whoever types a block could try one guess after another in a loop.
            _check_query(origins, query, returns=before != "EXISTS (", trusts_variables=verb != "DO")


def _queries(origins: Origins, tokens: Sequence[Token]) -> Iterator[tuple[str, Sequence[Token]]]:
    """Each query or row change that stands in no other, with the two words before it."""
    at = 0
    while at < len(tokens):
        token, after = tokens[at], shape_of(tokens[at + 1 : at + 4])
        is_function = token.word in ("INSERT", "REPLACE") and after.startswith("(")
        if token.word in _VERBS and not is_function:
            end = _end_of(tokens, at)
            yield shape_of(tokens[max(at - 2, 0) : at]), tokens[at:end]
            at = end
            continue
        if origins.is_source(token) and not re.match(r"(\. \S+ )?%", after):
            raise Refused(f"This database has masked columns, and its code uses {token.text} outside a query.")
        at += 1


def _end_of(tokens: Sequence[Token], start: int) -> int:
    depth = 0
    for at in range(start, len(tokens)):
        depth += _DEPTH.get(tokens[at].text, 0)
        if depth < 0 or tokens[at].text == ";" or (not depth and tokens[at].word == "LOOP"):
            return at
    return len(tokens)


def _check_query(origins: Origins, tokens: Sequence[Token], *, returns: bool, trusts_variables: bool) -> None:
    if not any(map(origins.is_source, tokens)):
        return
    text = code_of(list(_without_into(tokens)), tokens[0].start)
    if tokens[0].word == "PERFORM":
        text, returns = f"SELECT {text[len('PERFORM') :]}", False
    query = statement_of(origins.target, text, tokens_of(text, origins.dialect.grammar), alone=False)
    origin = origins.trace(query, query.tree, in_code=True, trusts_variables=trusts_variables).origin
    if origin and returns:
        raise Misuse(origin, "read into a variable or returned by a routine")


def _without_into(tokens: Sequence[Token]) -> Iterator[Token]:
    """Without the list of variables that a query fills."""
    skipping, reads = False, False
    for before, token in zip([tokens[0], *tokens], tokens, strict=False):
        reads = token.word in ("SELECT", "RETURNING") or (reads and token.word not in ("INSERT", "MERGE"))
        listed = before.word in ("INTO", "STRICT", ",", ".", "@") or token.text in (",", ".")
        skipping = (token.word == "INTO" and reads) or (skipping and listed)
        if not skipping:
            yield token
