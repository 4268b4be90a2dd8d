"""Keeping secrets that people paste out of all that is stored, logged or shown."""

import re

TOKEN = re.compile(r"fe_[0-9a-f]{48}")
_ACCOUNT_STATEMENT = re.compile(
    r"\b(?:(?:CREATE|ALTER)\s+(?:USER|ROLE)|GRANT|SET\s+PASSWORD|CHANGE\s+(?:MASTER|REPLICATION))\b", re.I
)
_PASSWORD = re.compile(
    r"""(IDENTIFIED\s+(?:(?:WITH|VIA)\s+\S+\s+)?(?:BY|AS|USING)\s*|PASSWORD(?:\s+FOR\s+\S+)?\s*[(=]?\s*)"""
    r"""(?:'(?:[^']|'')*'|"[^"]*"|[‘“][^’”]*[’”])""",
    re.IGNORECASE,
)


def without_secrets(text: str) -> str:
    """A statement that sets a password is refused later. Until then it must not be quoted, stored or sent on."""
    if _ACCOUNT_STATEMENT.search(text):
        text = _PASSWORD.sub(r"\1'***'", text)
    return TOKEN.sub("fe_***", text)
