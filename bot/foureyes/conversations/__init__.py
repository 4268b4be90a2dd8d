"""Carrying out jobs: this is where the graph, approvals and Slack meet."""
