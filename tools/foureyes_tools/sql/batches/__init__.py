"""A large change as many short transactions, split by key. docs/batches.md has the promises."""

from collections.abc import Callable, Mapping
from typing import Any

from foureyes_tools.contract import GuardedTool
from foureyes_tools.sql.batches.applying import apply
from foureyes_tools.sql.batches.images import prune_images
from foureyes_tools.sql.batches.outcomes import find_receipt
from foureyes_tools.sql.batches.previewing import preview, with_offer
from foureyes_tools.sql.batches.undoing import preview_undo, undo
from foureyes_tools.sql.target import Target

__all__ = ["add_steps", "apply", "find_receipt", "preview", "preview_undo", "prune_images", "undo", "with_offer"]


def add_steps(tool: GuardedTool, target_of: Callable[[Mapping[str, Any]], Target]) -> GuardedTool:
    """Give a tool whose function returns `preview(...)` its other steps."""
    tool.checks_drift = True
    tool.apply(lambda approved, /, **arguments: apply(target_of(arguments), approved))
    tool.undo(lambda approved, /, **arguments: undo(target_of(arguments), approved))
    tool.undo_preview(lambda applied, /, **arguments: preview_undo(target_of(arguments), applied))
    tool.receipt(lambda approved, /, **arguments: find_receipt(target_of(arguments), approved))
    return tool
