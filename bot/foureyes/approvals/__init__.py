"""Requests, from proposal to outcome. This package knows no Slack, LangGraph or DBOS."""
