"""Changing a database: exact previews, applies that happen once, and undo. docs/sql-changes.md has the promises."""

from collections.abc import Callable, Mapping
from typing import Any

from foureyes_tools.contract import GuardedTool
from foureyes_tools.sql.changes.applying import apply, rehearse
from foureyes_tools.sql.changes.previewing import preview
from foureyes_tools.sql.changes.receipt_table import check_grants, prune_receipts
from foureyes_tools.sql.changes.receipts import find_receipt, search_receipts
from foureyes_tools.sql.changes.undoing import preview_undo, undo
from foureyes_tools.sql.target import Target

__all__ = [
    "add_steps",
    "apply",
    "check_grants",
    "find_receipt",
    "preview",
    "preview_undo",
    "prune_receipts",
    "rehearse",
    "search_receipts",
    "undo",
]


def add_steps(tool: GuardedTool, target_of: Callable[[Mapping[str, Any]], Target]) -> GuardedTool:
    """Give a tool whose function returns `preview(...)` its other steps."""
    tool.checks_drift = True
    tool.apply(lambda approved, /, **arguments: apply(target_of(arguments), approved))
    tool.undo(lambda approved, /, **arguments: undo(target_of(arguments), approved))
    tool.undo_preview(lambda applied, /, **arguments: preview_undo(target_of(arguments), applied))
    tool.receipt(lambda approved, /, **arguments: find_receipt(target_of(arguments), approved))
    tool.receipt_search(lambda prefix, /, **arguments: search_receipts(target_of(arguments), prefix))
    tool.rehearsal(lambda approved, /, **arguments: rehearse(target_of(arguments), approved))
    return tool
