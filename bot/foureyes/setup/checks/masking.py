"""Which columns are masked for their names, and which others may be worth masking."""

import json
from collections.abc import Iterator, Sequence

from foureyes.setup.findings import Finding, note
from foureyes_tools import ToolError
from foureyes_tools.sql.masking.suggestions import by_their_names
from foureyes_tools.sql.target import Target

_MOST_NAMED = 40


def advice(target: Target) -> Iterator[Finding]:
    try:
        secrets, others = by_their_names(target)
    except ToolError:
        return  # The check of its accounts says why.
    setting = f"databases.{target.name}"
    if secrets:
        yield note(
            f"These are hidden for their names: {_listed(secrets)}. A query can get round that, unless they are in "
            f"{setting}.masked. One that holds no secret goes in {setting}.unmasked."
        )
    if others:
        yield note(
            f"These look personal or secret, and are shown: {_listed(others)}. "
            f"Add each to {setting}.masked, or to {setting}.unmasked if it is safe."
        )


def _listed(names: Sequence[str]) -> str:
    """As the settings take them."""
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return json.dumps(names[:_MOST_NAMED], ensure_ascii=False) + more
