"""Everything about PostgreSQL."""
