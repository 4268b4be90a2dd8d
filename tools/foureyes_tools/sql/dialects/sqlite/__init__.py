"""Everything about SQLite."""
