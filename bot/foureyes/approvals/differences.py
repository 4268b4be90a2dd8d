"""Which databases of a rollout are unlike the rest, since an approver will not compare eight previews by eye."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence

from foureyes_tools import Preview

_FAR_MORE = 10
Steps = Sequence[Preview]


def among(databases: Mapping[str, Steps]) -> dict[str, str]:
    """Each database that stands out, and how. Where no two are alike, as shards' rows are not, none does."""
    found = {name: "no row to change" for name, steps in databases.items() if not _effects(steps)}
    rest = {name: steps for name, steps in databases.items() if name not in found}
    for name, steps in rest.items():
        others = [_count(each) for other, each in rest.items() if other != name]
        if any(others) and _count(steps) >= _FAR_MORE * max(others):
            found[name] = "far more rows"
    aspects: list[tuple[str, Callable[[Steps], Hashable]]] = [
        ("other tables, triggers or limits", _effects),
        ("another number of rows", _count),
        *([("other rows or values", _values)] if len(rest) > 2 else []),
    ]
    for how, aspect in aspects if len(rest) > 1 else ():
        seen = {name: aspect(steps) for name, steps in rest.items()}
        ((usual, alike),) = Counter(seen.values()).most_common(1)
        # Of two, the first is the one that the second is compared with.
        if alike * 2 > len(rest) or len(rest) == 2:
            found = {name: how for name, each in seen.items() if each != usual} | found
    return found


def rows_of(step: Preview) -> int | None:
    """How many rows it writes, if that is known."""
    counts = [touch.rows for touch in step.touches if list(touch.kinds) != ["read"]]
    return sum(filter(None, counts)) if counts and None not in counts else None


def _effects(steps: Steps) -> frozenset[Hashable]:
    return frozenset(
        (touch.table, *sorted(touch.kinds), step.exact, step.fires_triggers, step.no_undo is None)
        for step in steps
        for touch in step.touches
    )


def _count(steps: Steps) -> int:
    return sum(rows_of(step) or step.estimate or 0 for step in steps)


def _values(steps: Steps) -> frozenset[Hashable]:
    return frozenset(
        (change.table, frozenset(row.key.items()), frozenset(row.before.items()), frozenset(row.after.items()))
        for step in steps
        for change in step.changes
        for row in change.rows
    )
