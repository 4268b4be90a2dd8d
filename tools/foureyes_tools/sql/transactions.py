"""The BEGIN and COMMIT that people write around a script, which say what happens anyway."""

import re
from collections.abc import Sequence

from foureyes_tools.sql.lexer import Token, shape_of
from foureyes_tools.sql.refusal import Refused

_Tokens = Sequence[Token]

_ISOLATION = r"ISOLATION LEVEL (SERIALIZABLE|REPEATABLE READ|READ (UN)?COMMITTED)"
_MODES = rf"( (, )?({_ISOLATION}|READ WRITE|WITH CONSISTENT SNAPSHOT))*"
_BEGIN = rf"(BEGIN( DEFERRED| IMMEDIATE| EXCLUSIVE)?( WORK| TRANSACTION)?|START TRANSACTION){_MODES}"
_COMMIT = r"(COMMIT|END)( WORK| TRANSACTION)?"
_AUTOCOMMIT_OFF = r"SET (SESSION |@ @ )?AUTOCOMMIT = (0|OFF|FALSE)"
_SETS_MODES = rf"SET (SESSION |LOCAL )?TRANSACTION{_MODES}"
_CHANGES_ROWS = r"(INSERT|UPDATE|DELETE|REPLACE|MERGE|WITH|CALL|DO)\b"


def unwrapped(parts: Sequence[_Tokens]) -> tuple[list[_Tokens], tuple[str, ...]]:
    """The statements without one pair of BEGIN and COMMIT, and a warning for what of them is not followed."""
    shapes = [shape_of(part[:14]) for part in parts]
    begins = [at for at, shape in enumerate(shapes) if re.fullmatch(f"{_BEGIN}|{_AUTOCOMMIT_OFF}", shape)]
    commits = [at for at, shape in enumerate(shapes) if re.fullmatch(_COMMIT, shape)]
    modes = [at for at, shape in enumerate(shapes) if re.fullmatch(_SETS_MODES, shape)]
    if any(re.match(r"(ROLLBACK|ABORT)\b(?!.* TO )", shape) for shape in shapes):
        raise Refused("It has a ROLLBACK, and a request is for a change that stays. Its card shows what it would do.")
    if begins and not commits:
        raise Refused("It opens a transaction and never ends it. Add COMMIT, or leave out both.")
    if commits:
        within = range(begins[-1], commits[0]) if begins else range(0)
        changes = [at for at, shape in enumerate(shapes) if re.match(_CHANGES_ROWS, shape)]
        if len(commits) > 1 or not within or any(at not in within for at in changes):
            raise Refused(
                "A request is one transaction, so it can have one BEGIN and one COMMIT, around all its row changes. "
                "Leave them out, or ask for each transaction by itself."
            )
    isolated = any(re.search(_ISOLATION, shapes[at]) for at in (*begins, *modes))
    warnings = ("It names an isolation level, which is not used: foureyes runs it at its own.",) if isolated else ()
    left_out = {*begins, *commits, *modes}
    return [part for at, part in enumerate(parts) if at not in left_out], warnings
