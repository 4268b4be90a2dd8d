"""A cut-off by the clock, such as `expires < now()`, means the rows that the card showed."""

import hashlib
import json
from collections.abc import Collection, Sequence
from typing import Any

from foureyes_tools.preview import Preview
from foureyes_tools.sql import masking
from foureyes_tools.sql.changes import display, rows
from foureyes_tools.sql.changes.predictions import Prediction
from foureyes_tools.sql.changes.session import ChangeSession
from foureyes_tools.sql.changes.simulation import search_of
from foureyes_tools.sql.changes.unknowns import cuts_off_by_clock
from foureyes_tools.sql.changes.writes import Write
from foureyes_tools.sql.statements import Statement
from foureyes_tools.sql.tables import Values

WARNING = "It picks rows by the clock. Only the rows shown will change, and not those that match by the time it runs."


def plan_of(session: ChangeSession, predictions: Sequence[Prediction], salt: str) -> dict[str, Any]:
    """By the number of each such statement, its rows' keys. Masked keys are kept as digests."""
    found: dict[str, Any] = {}
    for number, prediction in enumerate(predictions):
        table = prediction.write.table
        if prediction.write.event != "insert" and cuts_off_by_clock(prediction.write):
            keys = [table.key_of(row.original) for row in prediction.matched if row.original]
            if session.target.keeps_nothing or display.hidden_columns(session, table).intersection(table.key):
                found[str(number)] = {"digests": [_digest(session, salt, key) for key in keys]}
            else:
                found[str(number)] = {"keys": keys}
    return found


def keys_of(session: ChangeSession, statements: Sequence[Statement], shown: Preview) -> dict[int, Collection[Values]]:
    found: dict[int, Collection[Values]] = {}
    for number, kept in shown.plan.get("cut_offs", {}).items():
        if "keys" in kept:
            found[int(number)] = [tuple(key) for key in kept["keys"]]
            continue
        write, digests = Write(session, statements[int(number)]), set(kept["digests"])
        sql = search_of(write, {}).select(rows.reading(session, write.table, write.table.key, write.alias), None)
        keys = (rows.decoded(session, row) for row in session.rows(sql))
        found[int(number)] = [key for key in keys if _digest(session, shown.plan["salt"], key) in digests]
    return found


def _digest(session: ChangeSession, salt: str, key: Values) -> str:
    secret = masking.digest_key(session.target, salt)
    return hashlib.blake2b(json.dumps(key).encode(), key=secret, digest_size=12).hexdigest()
