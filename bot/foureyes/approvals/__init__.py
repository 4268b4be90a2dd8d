"""Requests, policy, decisions and the audit log. Nothing here knows Slack or LangGraph."""
