"""The pauses that are not a call's approval: what their cards show, and what Edit may change."""

import json
from collections.abc import Mapping
from typing import Any

from foureyes.approvals.request import Purpose
from foureyes_tools import Preview, Tool, read_only


@read_only
def result(result: str) -> None:
    """What the model will be told that a tool returned."""


@read_only
def draft(answer: str) -> None:
    """The agent's answer, before anyone else sees it."""


FORMS: Mapping[Purpose, Tool] = {"result": result, "draft": draft}


def preview(purpose: Purpose, tool: str, arguments: Mapping[str, Any]) -> Preview:
    """`statement` carries the text under review, so that it is shown whole or attached, as SQL is."""
    if purpose == "question":
        return Preview(arguments["question"])
    if purpose == "step":
        listed = (f"{name} = {_written(value)}" for name, value in arguments.items())
        return Preview(f"Next step: {tool}", statement="\n".join(listed))
    if purpose == "result":
        return Preview(f"What the model will see from {tool}", statement=arguments["result"])
    if purpose == "draft":
        return Preview("Draft answer", statement=arguments["answer"])
    if purpose == "held":
        summary = f"Pass a message that contains “{arguments['phrase']}” to the model"
        return Preview(summary, statement=arguments["message"])
    provider_sees = "It will receive this thread's messages to foureyes, database schemas and the results of tools."
    return Preview("Send this conversation to the model provider?", warnings=[provider_sees])


def _written(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
