"""What `keep = "nothing"` means for a request. Its tool sees to the rows."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from foureyes.approvals.request import Request
from foureyes_tools import Preview

_TOOLS = ("change_database", "change_in_batches")
_FOR_GOOD = "It keeps nothing: no value of its rows is shown or stored, and there is no undo."
_SHOWN_BEFORE = (
    "Before an edit, this card showed the values of its rows. Whoever saw or saved them then may still have them."
)


def keeps_nothing(request: Request) -> bool:
    return request.tool in _TOOLS and _asks_for_nothing(request.revision.arguments)


def showed_values_before(request: Request) -> bool:
    """It keeps nothing now, and an earlier revision did not."""
    revision = request.revision
    return keeps_nothing(request) and revision.number > 1 and not all(map(_asks_for_nothing, revision.superseded))


def with_warning(request: Request, shown: Preview) -> Preview:
    if not keeps_nothing(request):
        return shown
    first = [_FOR_GOOD, _SHOWN_BEFORE] if showed_values_before(request) else [_FOR_GOOD]
    return replace(shown, warnings=list(dict.fromkeys([*first, *shown.warnings])))


def _asks_for_nothing(arguments: Mapping[str, Any]) -> bool:
    return arguments.get("keep") == "nothing"
