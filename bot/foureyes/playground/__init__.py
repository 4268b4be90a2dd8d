"""A local stand-in for Slack, its web page, and the demo that runs on them."""
