"""A rollout's databases on its card: what each would do, which stands out, and how far it has got."""

from foureyes.approvals.request import Request
from foureyes.slack import blocks
from foureyes.slack.blocks import Block, File, span, words
from foureyes_tools import Preview

_ROOM = 3200
_AROUND_A_LINE = 70
_NEXT = {
    "applying": "⏳ running",
    "unconfirmed": "❓ may have run",
    "unknown": "❓ may have run",
    "partly applied": "❌ stopped here",
    "failed": "❌ stopped here",
}


def room_for(request: Request, preview: Preview) -> int:
    """The same whatever the lines say of progress, so that the rows below keep their room for the whole revision."""
    lines = [_line(request, index, step) for index, step in enumerate(preview.steps)] if request.is_rollout else []
    return min(sum(len(line) + _AROUND_A_LINE for line in lines), _ROOM)


def databases(request: Request, preview: Preview, name: str) -> tuple[list[Block], list[File]]:
    if not request.is_rollout or not preview.steps:
        return [], []
    marked = request.revision.differences
    plain = [_line(request, index, step) for index, step in enumerate(preview.steps)]
    # Those that stand out are the last to be left to the file.
    order = sorted(range(len(plain)), key=lambda index: preview.steps[index].database not in marked)
    kept, room = set(), _ROOM
    for index in order:
        if (room := room - len(plain[index]) - _AROUND_A_LINE) >= 0:
            kept.add(index)
    parts: list[Block] = []
    for index in sorted(kept):
        styles = ["bold"] if preview.steps[index].database in marked else []
        parts.append(span("\n" * bool(parts) + plain[index] + _state(request, index), *styles))
    drawn = [blocks.rich(words(*parts))]
    if len(kept) == len(plain):
        return drawn, []
    file = File(f"{name}-databases.txt", "\n".join(plain).encode())
    done = f" {len(request.progress.steps)} have run." if request.progress.steps else ""
    note = f"📎 These are {len(kept)} of {len(plain)} steps.{done} All are attached in this thread as `{file.name}`."
    return [*drawn, blocks.context(note)], [file]


def _line(request: Request, index: int, step: Preview) -> str:
    name, stages = step.database or "", request.revision.stages
    stage = next((number for number, names in enumerate(stages, 1) if name in names), 0)
    about = [f"stage {stage}"] if len(stages) > 1 and not request.undoes else []
    about += [blocks.clip(step.location, 60)] if step.location else []
    how = request.revision.differences.get(name)
    mark = f" ⚠️ Differs from the rest: {how}." if how else ""
    where = f" ({', '.join(about)})" if about else ""
    return f"{index + 1}. {name}{where}: {blocks.clip(step.summary, 120)}.{mark}"


def _state(request: Request, index: int) -> str:
    ran = request.progress.steps
    if index in ran:
        part = " ⏳ done in part" if request.is_open else " ❌ done in part"
        return " ↩️ undone" if ran[index].undone_by else part if ran[index].unfinished else " ✅ done"
    if index == len(request.steps_done) and request.status in _NEXT:
        return f" {_NEXT[request.status]}"
    return "" if not ran else " (still to run)" if request.is_open else " (did not run)"
