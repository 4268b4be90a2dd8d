"""Getting back what a person typed from what Slack delivers."""

import re

from foureyes.common.redaction import without_secrets

_TOKEN = re.compile(r"<([@#!][^\s<>|]+|(?:https?|mailto|tel|ftp):[^\s<>|]+)(?:\|([^<>]*))?>")


def as_typed(text: str, bot_user: str) -> str:
    addressed = re.sub(rf"^\s*<@{bot_user}(\|[^>]*)?>[\s:,，：]*|<@{bot_user}(\|[^>]*)?>", "", text)
    unwrapped = _TOKEN.sub(_unwrap, addressed)
    # &amp; last, or a typed "&lt;" would turn into "<".
    return without_secrets(unwrapped.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&").strip())


def _unwrap(token: re.Match[str]) -> str:
    target, label = token[1], token[2]
    if target[0] in "@#!":
        sign = "#" if target[0] == "#" else "@"
        return f"{sign}{(label or target[1:]).removeprefix('@')}"
    if not label:
        return target.removeprefix("mailto:")
    # Slack links c.id or an address by itself, and then the label is what was typed.
    by_itself = not target.startswith("http") or target.rstrip("/").lower().endswith(label.rstrip("/").lower())
    return label if by_itself else f"{label} ({target})"
