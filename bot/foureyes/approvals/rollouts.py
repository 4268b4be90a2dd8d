"""A rollout: one change on several databases, as a plan with the steps of each in turn."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from foureyes.approvals import differences
from foureyes.approvals.lifecycle import DECLINED
from foureyes.approvals.people import NotAllowed
from foureyes.approvals.plan import Step, is_bounded
from foureyes.approvals.request import UNCHANGED, Request
from foureyes.approvals.service import Approvals
from foureyes.common.values import counted
from foureyes_tools import Drifted, Outcome, Preview, TableChange, Tool, ToolError, Unavailable
from foureyes_tools.errors import ChangesNothing

_NO_ROWS = {"no_rows": True}
_NOTHING = "No row to change"


def stages_of(approvals: Approvals, request: Request) -> list[list[str]]:
    """Empty unless it is a rollout. Once it has begun, the settings no longer have a say."""
    if request.undoes or request.has_begun:
        return (approvals.requests.get(request.undoes) if request.undoes else request).revision.stages
    name = approvals.tool(request.tool).database_of(request.revision.arguments)
    rollout = approvals.access.rollouts.get(name or "")
    return [list(stage) for stage in rollout.stages] if rollout else []


def preview(approvals: Approvals, request: Request) -> Preview:
    """The steps that ran stay as they were shown, and the rest is previewed now. Raises `ToolError`."""
    tool, arguments, ran = approvals.tool(request.tool), request.revision.arguments, len(request.progress.steps)
    databases = [name for stage in request.revision.stages for name in stage]
    for database in databases:
        approvals.access.require(request.requester, request.origin.channel, tool, database)
    shown = approvals.requests.with_preview(request.id)[1].steps if ran else ()
    steps = list(shown[:ran])
    for database in databases:
        asked = {**arguments, "database": database}
        if any(step.database == database for step in shown[:ran]):
            asked["sql"] = ";\n".join(step.statement or "" for step in shown[ran:] if step.database == database)
        if asked["sql"]:
            steps += _steps_on(tool, asked)
    if all(map(changes_nothing, steps)):
        raise ToolError(f"This would change nothing on any of {', '.join(databases)}. Nothing ran.")
    # The tool's own form of the statement, as it was cleaned of markup, unless it was split into steps.
    whole = next((on[0].statement for on in _by_database(steps).values() if _is_whole(on)), arguments["sql"])
    return Preview("", statement=whole, changes=[each for step in steps for each in _named(step)], steps=steps)


def assess(request: Request, preview: Preview) -> Preview:
    """Returns the whole as its steps now add up, and notes each database's own facts on the revision."""
    revision, by_database = request.revision, _by_database(preview.steps)
    changes = [each for step in preview.steps for each in _named(step)]
    whole = replace(preview, location=None, changes=changes, sampled=any(step.sampled for step in preview.steps))
    whole = whole if request.undoes else _added_up(whole, by_database)
    parts = tuple(
        revision.facts.model_copy(
            update={
                "database": database,
                "touches": [touch for step in steps for touch in step.touches],
                "exact": all(step.exact for step in steps),
                "bounded": all(step.exact or is_bounded(step) for step in steps),
                "parts": (),
            }
        )
        for database, steps in by_database.items()
    )
    revision.facts = revision.facts.model_copy(update={"parts": parts, "touches": whole.touches, "exact": whole.exact})
    revision.summary, revision.step_databases = whole.summary, [step.database or "" for step in preview.steps]
    revision.differences = {} if request.undoes else differences.among(by_database)
    return replace(whole, database=request.database)


def require_one_channel(approvals: Approvals, request: Request) -> None:
    """One card shows every database's rows, so it cannot go to a channel that is meant for only some of them."""
    channels = approvals.access.approvals_channels(request.database)
    if len(channels) > 1 and (request.origin.private or request.revision.restricted_rows):
        raise NotAllowed(
            f"The databases of {request.database} have different approvals channels, so its card has no place, and "
            f"nothing ran. Ask in a channel, or have `rollouts.{request.database}.approvals_channel` set."
        )


def changes_nothing(step: Preview) -> bool:
    return step.plan == _NO_ROWS


def pass_over(tool: Tool, step: Step) -> Outcome:
    """A database that had no row to change must still have none, or the rollout would miss them."""
    if all(map(changes_nothing, _steps_on(tool, {**step.arguments, "sql": step.preview.statement}))):
        return Outcome(f"{_NOTHING}.", no_undo=UNCHANGED)
    raise Drifted(f"{step.preview.database} now has rows to change, and the card showed none.")


def named(step: Step, outcome: Outcome) -> Outcome:
    """With the database's name on all that the card shows of it."""
    name = step.preview.database
    changes = _named(replace(step.preview, changes=outcome.changes))
    notes = [f"{name}: {note}" for note in outcome.notes]
    return replace(outcome, summary=f"{name}: {outcome.summary}", changes=changes, notes=notes)


def can_go_on(request: Request) -> bool:
    """Not once any of it has been undone, since the rest would then leave the databases unlike each other."""
    untouched = request.undo is None or request.undo.status in (*DECLINED, "failed")
    undone = any(step.undone_by for step in request.progress.steps.values())
    stopped = request.is_rollout and not request.undoes and request.status == "partly applied"
    return stopped and untouched and not undone and len(request.steps_done) < len(request.revision.step_databases)


def votes_hold(request: Request, shown: Preview, fresh: Preview, now: float) -> bool:
    """After a failure that nobody chose, votes hold for as long as a card would wait, and for the same plan only."""
    failed_at, lasts = request.progress.failed_at, request.revision.terms.expires
    # Going on without approval takes a new reason, and a new call to the approvers.
    if failed_at is None or request.broken_glass or (lasts and now > failed_at + lasts.total_seconds()):
        return False
    # A step's `plan` is salted anew by each preview. The old one runs, so it still catches what no card can show.
    seen = [[replace(step, plan={}).to_json() for step in each.steps] for each in (shown, fresh)]
    return seen[0] == seen[1]


def stops_at_drift(request: Request, step: Step) -> bool:
    """Where Resume had found nothing changed, stopping again would lead round in a circle, so it asks again."""
    return request.is_rollout and request.has_changed and step.index != request.progress.resumed_step


def _steps_on(tool: Tool, arguments: Mapping[str, Any]) -> list[Preview]:
    database = arguments["database"]
    try:
        found = tool.preview(arguments)
    except ChangesNothing:
        return [Preview(_NOTHING, statement=arguments["sql"], database=database, exactly_once=True, plan=_NO_ROWS)]
    except ToolError as error:
        kind = Unavailable if isinstance(error, Unavailable) else ToolError
        raise kind(f"On {database}: {error}") from None
    if not found.steps:
        return [replace(found, database=database)]
    first, *rest = (replace(step, database=database) for step in found.steps)
    return [replace(first, warnings=found.warnings), *rest]


def _by_database(steps: Sequence[Preview]) -> dict[str, list[Preview]]:
    names = dict.fromkeys(step.database or "" for step in steps)
    return {name: [step for step in steps if step.database == name] for name in names}


def _is_whole(steps: Sequence[Preview]) -> bool:
    return len(steps) == 1 and not changes_nothing(steps[0])


def _named(step: Preview) -> list[TableChange]:
    return [replace(change, table=f"{step.database}.{change.table}") for change in step.changes]


def _added_up(whole: Preview, by_database: Mapping[str, Sequence[Preview]]) -> Preview:
    steps = whole.steps
    inexact = list(_by_whom({name: [step.inexact for step in on if step.inexact] for name, on in by_database.items()}))
    warnings = _by_whom({name: [each for step in on for each in step.warnings] for name, on in by_database.items()})
    real = [step for step in steps if not changes_nothing(step)]
    return replace(
        whole,
        summary=_summary(by_database),
        touches=[touch for step in steps for touch in step.touches],
        warnings=[*warnings, *inexact[1:]],
        fires_triggers=any(step.fires_triggers for step in steps),
        inexact=inexact[0] if inexact else None,
        no_undo=real[0].no_undo if all(step.no_undo for step in real) else None,
        exactly_once=all(step.exactly_once for step in steps),
        too_large=any(step.too_large for step in steps),
        stoppable=any(step.stoppable for step in steps),
    )


def _summary(by_database: Mapping[str, Sequence[Preview]]) -> str:
    each = {"; ".join(step.summary for step in steps) for steps in by_database.values()}
    databases = counted(len(by_database), "database")
    if len(each) == 1:
        return f"{each.pop()}, on each of {databases}"
    counts = [0 if changes_nothing(step) else differences.rows_of(step) for on in by_database.values() for step in on]
    rows = "" if None in counts else f", {counted(sum(filter(None, counts)), 'row')} in all"
    return f"Roll out a change to {databases}{rows}"


def _by_whom(said: Mapping[str, Sequence[str]]) -> Iterator[str]:
    """Each sentence once, after the databases of which it is said, unless that is all of them."""
    for sentence in dict.fromkeys(each for sentences in said.values() for each in sentences):
        where = [name for name, sentences in said.items() if sentence in sentences]
        yield sentence if len(where) == len(said) else f"{', '.join(where)}: {sentence}"
