"""Fixing a statement's cut-offs by the clock, so that every batch means the same moment."""

import re
from collections.abc import Iterator, Sequence

from foureyes_tools.sql.changes.writes import Span, Write
from foureyes_tools.sql.clauses import top_level
from foureyes_tools.sql.dialects.batches import Batching
from foureyes_tools.sql.lexer import Token

_KEYWORD = re.compile(r"(CURRENT|UTC)_\w+|LOCALTIME\w*")
_TAKES_A_VALUE = {"UNIX_TIMESTAMP", "DATE", "TIME", "DATETIME", "JULIANDAY", "UNIXEPOCH"}
_ENDS_A_VALUE = {",", "WHERE", "FROM", "AS", "RETURNING"}
_SQLITE_NOW = "strftime('%Y-%m-%d %H:%M:%f', 'now')"


def fixed(write: Write, batching: Batching, times: dict[str, str]) -> tuple[str, list[str]]:
    """The statement with literals for the clock, and a phrase about each. `SET at = now()` stays as it is.

    What `times` does not have yet is asked of the server, and added to it.
    """
    edits: dict[Span, str] = {}
    said = {}
    for span, call, is_only_stored in _clocks(write, batching):
        if is_only_stored:
            continue
        if call not in times:
            times[call] = batching.time_now(call)
        edits[span] = f" {times[call]} "
        shown = re.search(r"\d[-\d :.+]*", times[call])
        said[call] = f"{write.text[slice(*span)]} is {shown[0] if shown else times[call]}"
    return write.cut((0, len(write.text)), edits).strip(), list(said.values())


def is_stored(write: Write, batching: Batching) -> bool:
    """Whether it stores the time, which `fixed` leaves for each batch to read."""
    return any(is_only_stored for *_, is_only_stored in _clocks(write, batching))


def _clocks(write: Write, batching: Batching) -> Iterator[tuple[Span, str, bool]]:
    tokens, stored = write.tokens, _stored_values(write)
    sqlite = write.session.target.dialect == "sqlite"

    def is_only_stored(first: int, last: int) -> bool:
        return tokens[first].start in stored and (last + 1 == len(tokens) or tokens[last + 1].word in _ENDS_A_VALUE)

    for at, token in enumerate(tokens[1:], 1):
        if sqlite and token.text.lower() == "'now'":
            if call := _time_function(tokens, at):
                yield (token.start, token.end), _SQLITE_NOW, is_only_stored(call, at + 1)
        elif token.kind == "word" and tokens[at - 1].text != "." and re.fullmatch(batching.clock, token.word):
            last = _end_of_call(tokens, at)
            if last is not None:
                span = token.start, tokens[last].end
                yield span, write.text[slice(*span)].upper(), is_only_stored(at, last)


def _end_of_call(tokens: Sequence[Token], at: int) -> int | None:
    following = tokens[at + 1 : at + 4]
    shape = [each.kind if each.kind == "number" else each.text for each in following]
    if shape[:2] == ["(", ")"]:
        return at + 2
    if shape == ["(", "number", ")"] and tokens[at].word not in _TAKES_A_VALUE:
        return at + 3
    return at if _KEYWORD.fullmatch(tokens[at].word) and shape[:1] != ["("] else None


def _time_function(tokens: Sequence[Token], at: int) -> int | None:
    """Where the function is that takes this token for a time."""
    if tokens[at - 1].text == "(":
        return at - 2 if tokens[at - 2].word in _TAKES_A_VALUE else None
    return at - 4 if at >= 4 and tokens[at - 1].text == "," and tokens[at - 4].word == "STRFTIME" else None


def _stored_values(write: Write) -> set[int]:
    """Where each value of the SET or SELECT list starts."""
    starts, listing, previous = set(), False, ""
    for token in top_level(write.tokens):
        if listing and previous in (("=",) if write.event == "update" else ("SELECT", ",")):
            starts.add(token.start)
        listing = token.word in ("SET", "SELECT") or (listing and token.word not in ("FROM", "WHERE"))
        previous = token.word
    return starts
