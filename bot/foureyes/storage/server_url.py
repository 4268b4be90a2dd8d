"""The URL of a Redis or MongoDB server. Apart from `checkpoints`, so that reading the settings imports no LangGraph."""

import re
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import unquote

from foureyes.common.values import PLACEHOLDER

NAMES = {"redis": "Redis", "mongodb": "MongoDB"}
"""By kind, which is also the name of the extra."""

_KINDS = {"redis": "redis", "rediss": "redis", "mongodb": "mongodb", "mongodb+srv": "mongodb"}
_EXAMPLES = '"redis://:password@host:6379/0" or "mongodb://account:password@host/foureyes"'
_HOST = r"(?:[\w.-]+|\[[0-9a-fA-F:.]+\])(?::\d{1,5})?"
_AFTER_SCHEME = re.compile(
    rf"(?:(?P<account>[^@/?#\s]*)@)?(?P<hosts>{_HOST}(?:,{_HOST})*)(?P<path>/[\w-]*)?(?:\?(?P<options>[^@#\s]*))?"
)


@dataclass(frozen=True)
class ServerUrl:
    kind: str
    shown: str
    """Without the account and the options."""
    text: str = field(repr=False)
    passwords: tuple[str, ...] = field(repr=False)

    @classmethod
    def parse(cls, written: object) -> Self:
        """Its errors quote nothing, since any part of a malformed URL may be a password."""
        scheme, _, rest = str(written).strip().partition("://")
        scheme = scheme.lower()
        if PLACEHOLDER in str(written):
            raise ValueError(f"{PLACEHOLDER} is a placeholder; replace it, as in {_EXAMPLES}")
        if scheme not in _KINDS:
            raise ValueError(f"write a URL such as {_EXAMPLES}, or leave it out to keep checkpoints in the store")
        if not (parts := _AFTER_SCHEME.fullmatch(rest)):
            raise ValueError("the URL cannot be read; in a password, write @ as %40, / as %2F, ? as %3F and # as %23")
        kind, path = _KINDS[scheme], parts["path"] or ""
        # The client would quietly take database 0.
        if kind == "redis" and ("," in parts["hosts"] or not re.fullmatch(r"/?\d*", path)):
            raise ValueError('a Redis URL has one host, and a number for its database, as in "redis://host:6379/0"')
        found = [(parts["account"] or "").partition(":")[2], *re.findall(r"(?i)password=([^&;]*)", rest)]
        passwords = tuple(spelling for each in found if each for spelling in (each, unquote(each)))
        return cls(kind, f"{scheme}://{parts['hosts']}{path}", f"{scheme}://{rest}", passwords)

    def __str__(self) -> str:
        return f"{NAMES[self.kind]} at {self.shown}"
