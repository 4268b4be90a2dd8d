"""Schema changes: what their card says, how they wait for locks, and their undo. See docs/schema-changes.md."""
