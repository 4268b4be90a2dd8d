"""Reading and changing the user's own databases. Private to foureyes."""
