"""Jobs on DBOS: running them, taking them over, and clearing away old data."""
