"""Taking passwords and values out of text that the server reports, such as other connections' statements."""

import re

from foureyes_tools.sql.dialects import DIALECTS
from foureyes_tools.sql.lexer import scan
from foureyes_tools.sql.target import Target

_PASSWORD = re.compile(
    r"\bIDENTIFIED\s+(?:BY|WITH|VIA)\b|\bSET\s+PASSWORD\b|PASSWORD\s*(?:=|\(|E?'|\$)|://[^\s:/@]+:(?=[^\s@]+@)",
    re.IGNORECASE,
)


def without_passwords(text: str) -> str:
    """The text up to where a password or its hash would start."""
    found = _PASSWORD.search(text)
    return f"{text[: found.end()]} … (password left out)" if found else text


def without_values(target: Target, sql: str) -> str:
    """The statement with `?` for each literal, and without comments."""
    pieces: list[str] = []
    for token in scan(sql, DIALECTS[target.dialect].grammar):
        # The server cuts long statements mid-string, and another connection may read backslashes differently.
        unclosed = token.kind == "stray" or (token.text == "$" and not sql[token.end : token.end + 1].isdigit())
        if unclosed or (token.kind == "string" and "\\" in token.text):
            return "".join(pieces) + "? …"
        pieces.append({"string": "?", "number": "?", "comment": " "}.get(token.kind, token.text))
    return "".join(pieces)
