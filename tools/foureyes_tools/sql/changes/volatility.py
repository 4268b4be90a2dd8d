"""Whether SQL that is not parsed, such as a routine's body, may do something else each time it runs."""

import re

_CLOCK = re.compile(
    r"\b(now|today|sysdate|cur(date|time)|(current|utc)_(date|time|timestamp)|local(time|timestamp)|timeofday"
    r"|(clock|statement|transaction|unix)_timestamp|unixepoch)\b|\b(age|date|time|datetime|julianday)\s*\(\s*\)",
    re.IGNORECASE,
)
_RANDOM = re.compile(
    r"\b(rand|random\w*|gen_random\w*|gen_salt|uuid\w*|sys_guid|nextval|currval|lastval|last_insert_\w+|txid_\w+"
    r"|pg_current_\w+|pg_backend_pid|connection_id)\s*\(|\bTABLESAMPLE\b|\bNEXT VALUE FOR\b",
    re.IGNORECASE,
)
_VARYING = re.compile(
    r"(?i)\b(?:(?:now|sysdate|cur(?:date|time)|timeofday|\w+_timestamp|rand|random|\w*uuid\w*)\s*\(\s*\d?\s*\)"
    r"|(?:current|utc)_(?:date|time|timestamp)\b|localtime)|'now'"
)
_EFFECTS = re.compile(r"\b(nextval|setval)\s*\(|\bNEXT VALUE FOR\b|@\w+\s*:=", re.IGNORECASE)


def reads_clock(sql: str) -> bool:
    return bool(_CLOCK.search(sql))


def is_random(sql: str) -> bool:
    """Ids and the like count as random."""
    return bool(_RANDOM.search(sql))


def may_vary(sql: str) -> bool:
    """Stricter than those two, for it costs an exact preview: a column called `today` does not count."""
    return bool(_VARYING.search(sql))


def has_effects(sql: str) -> bool:
    """Evaluating it once more, to count, would change what the statement does."""
    return bool(_EFFECTS.search(sql))
