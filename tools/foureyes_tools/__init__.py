"""The tool contract. The names in `__all__` are public; the submodules are private."""

from foureyes_tools.contract import GuardedTool, ReadOnlyTool, Tool, guarded, read_only
from foureyes_tools.errors import Drifted, OutcomeUnknown, ToolError, Unavailable, Unfinished
from foureyes_tools.preview import Cell, Kind, Note, Preview, RowChange, TableChange, Touch
from foureyes_tools.requester import asked_by, current_requester
from foureyes_tools.results import Applied, Approved, Credit, Outcome, Progress, Result, Table

__all__ = [
    "Applied",
    "Approved",
    "Cell",
    "Credit",
    "Drifted",
    "GuardedTool",
    "Kind",
    "Note",
    "Outcome",
    "OutcomeUnknown",
    "Preview",
    "Progress",
    "ReadOnlyTool",
    "Result",
    "RowChange",
    "Table",
    "TableChange",
    "Tool",
    "ToolError",
    "Touch",
    "Unavailable",
    "Unfinished",
    "asked_by",
    "current_requester",
    "guarded",
    "read_only",
]
