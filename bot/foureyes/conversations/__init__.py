"""Hosting the graph: its calls go to approvals, and its words to a `Chat`. This package knows no Slack."""
