"""SQLite has no COMMENT, but it keeps the SQL comments in a table's definition."""

import re

_PIECE = re.compile(
    r"""--(?P<line>[^\n]*)|/\*(?P<block>.*?)\*/|'(?:[^']|'')*'|"(?:[^"]|"")*"|`[^`]*`|\[[^]]*]|[\w$]+|[(),\n]""",
    re.DOTALL,
)


def comments_in(definition: str) -> list[tuple[str | None, str]]:
    """By column, with None for the table. One at the end of a line is about that line, and any other about the next."""
    if "--" not in definition and "/*" not in definition:
        return []
    found: dict[str | None, list[str]] = {}
    column, waiting = None, list[str]()
    depth, expects_name, own_line = 0, True, False
    for piece in _PIECE.finditer(definition):
        text = piece[0]
        if piece.lastgroup:
            is_ahead = own_line and expects_name and depth == 1
            (waiting if is_ahead else found.setdefault(column, [])).append(piece[piece.lastgroup].strip())
            continue
        own_line = text == "\n"
        depth += (text == "(") - (text == ")")
        if depth == 1 and text == ",":
            expects_name = True
        elif depth == 1 and expects_name and text not in "()\n":
            column, expects_name = text.strip("\"`[]'"), False
            found.setdefault(column, []).extend(waiting)
            waiting = []
    return [(name, " ".join(texts)) for name, texts in found.items() if any(texts)]
