"""Finding the parts of a statement among its tokens."""

from collections.abc import Iterator, Sequence

from foureyes_tools.sql.lexer import Token

_DEPTH = {"(": 1, ")": -1, "[": 1, "]": -1}


def top_level(tokens: Sequence[Token]) -> Iterator[Token]:
    """The tokens outside all brackets, and the outermost brackets themselves."""
    depth = 0
    for token in tokens:
        before, depth = depth, depth + _DEPTH.get(token.text, 0)
        if 0 in (before, depth):
            yield token


def split_bracketed(tokens: Sequence[Token]) -> list[list[Token]]:
    """The items of the first list in brackets."""
    items: list[list[Token]] = [[]]
    depth = 0
    for token in tokens:
        before, depth = depth, depth + _DEPTH.get(token.text, 0)
        if before and not depth:
            break
        if depth == 1 and token.text == ",":
            items.append([])
        elif before:
            items[-1].append(token)
    return items
