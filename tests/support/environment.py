"""A developer's own keys must never take a test to a real service."""

import os

_PREFIXES = ("SLACK_", "DEEPSEEK_", "OPENWEATHER_", "TAVILY_", "OPENAI_", "FOUREYES_", "LANGSMITH_", "LANGCHAIN_")


def clear_keys():
    for name in [name for name in os.environ if name.startswith(_PREFIXES)]:
        del os.environ[name]
