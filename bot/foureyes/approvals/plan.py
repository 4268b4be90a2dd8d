"""A revision's plan: its steps, and the key under which each leaves its receipt."""

import hashlib
import json
from dataclasses import dataclass

from foureyes.approvals.request import Request
from foureyes_tools import Applied, Preview


@dataclass(frozen=True)
class Step:
    index: int
    key: str
    preview: Preview


def steps_of(request: Request, preview: Preview) -> list[Step]:
    key = request.revision.receipt_key
    if not preview.steps:
        return [Step(0, key, preview)]
    return [Step(index, f"{key}.{index}", each) for index, each in enumerate(preview.steps)]


def steps_left(request: Request, preview: Preview) -> list[Step]:
    return [step for step in steps_of(request, preview) if step.index not in request.steps_done]


def applied_step(request: Request, preview: Preview, index: int) -> Applied:
    step = steps_of(request, preview)[index]
    return Applied(step.key, step.preview, request.progress.steps[index].receipt)


def what_is_asked(request: Request, preview: Preview) -> str:
    """A digest that drift leaves alone, and so does rewording the reason given for a statement."""
    arguments = dict(request.revision.arguments)
    if preview.statement is not None:
        arguments.pop("reason", None)
    return hashlib.sha256(json.dumps([arguments, request.revision.reverses], sort_keys=True).encode()).hexdigest()[:16]


def receipt_key(request: Request, preview: Preview) -> str:
    """A receipt vouches for one change only, and a restored store, asking for that change again, finds it."""
    return f"{request.key}-{what_is_asked(request, preview)}"
