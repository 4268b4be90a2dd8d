"""A revision's plan: its steps, and the key under which each leaves its receipt."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from foureyes.approvals.request import Request
from foureyes.common.digests import digest_of
from foureyes_tools import Applied, Preview


@dataclass(frozen=True)
class Step:
    index: int
    key: str
    preview: Preview
    arguments: Mapping[str, Any]
    """What its tool is called with. In a rollout they name the step's own database."""


def steps_of(request: Request, preview: Preview) -> list[Step]:
    key, arguments = request.revision.receipt_key, request.revision.arguments
    if not preview.steps:
        return [Step(0, key, preview, arguments)]
    return [
        Step(
            index, f"{key}.{index}", each, arguments | {"database": each.database} if request.is_rollout else arguments
        )
        for index, each in enumerate(preview.steps)
    ]


def steps_left(request: Request, preview: Preview) -> list[Step]:
    return [step for step in steps_of(request, preview) if step.index not in request.steps_done]


def with_step(preview: Preview, index: int, observed: Preview) -> Preview:
    """The plan with a new preview of one step. Its card is drawn from the whole, so that follows too."""
    if not preview.steps:
        return observed
    steps = [observed if at == index else each for at, each in enumerate(preview.steps)]
    outdated = set(preview.steps[index].warnings).difference(*(each.warnings for each in steps))
    return replace(
        preview,
        steps=steps,
        changes=[change for each in steps for change in each.changes],
        touches=[touch for each in steps for touch in each.touches],
        warnings=[each for each in dict.fromkeys([*preview.warnings, *observed.warnings]) if each not in outdated],
        inexact=observed.inexact or preview.inexact,
        no_undo=preview.no_undo or observed.no_undo,
    )


def applied_step(request: Request, preview: Preview, index: int) -> Applied:
    step = steps_of(request, preview)[index]
    return Applied(step.key, step.preview, request.progress.steps[index].receipt)


def what_is_asked(request: Request, preview: Preview) -> str:
    """A digest that drift leaves alone, and so do another time and another reason for the same statement."""
    arguments = dict(request.revision.arguments)
    if preview.statement is not None:
        arguments.pop("reason", None)
    if request.revision.timing.written:
        arguments.pop("run_at", None)
    return digest_of([request.tool, arguments, request.revision.reverses], 16)


def receipt_key(request: Request, preview: Preview) -> str:
    """A receipt vouches for one change only, and a restored store, asking for that change again, finds it."""
    return f"{request.key}-{what_is_asked(request, preview)}"


def revision_key_in(key: str) -> str:
    """The `receipt_key` with which a step's key starts. In format 1 it has no digest."""
    found = re.match(r"[0-9a-f]{32}(-[0-9a-f]{16})?", key)
    return found[0] if found else key


def is_bounded(preview: Preview) -> bool:
    """A change in batches, or its undo: it shows only a sample, but has counted every table and keeps to that."""
    return preview.resumable and preview.sampled
