"""What a card says about a schema statement. The gravest comes first, since a card shows only so many lines."""

from collections.abc import Iterator, Sequence

from foureyes_tools.sql.changes.display import count_of, listing
from foureyes_tools.sql.ddl import data
from foureyes_tools.sql.ddl.data import Loss
from foureyes_tools.sql.ddl.findings import DdlFinding
from foureyes_tools.sql.dialects.ddl import Blocker, DdlEffect

_DOES = {"scans": "It scans", "rewrites": "It rewrites", "in place": "It works in place, which may mean a rebuild of"}
_REMOVES_ROWS = r"(DROP|TRUNCATE|DISCARD) (PARTITION|TABLESPACE)|ALTER (ONLINE )?IGNORE|CREATE OR REPLACE TABLE"


def lines_of(finding: DdlFinding, *, of_undo: bool) -> Iterator[tuple[str, bool]]:
    """Each line, and whether it is grave: the statement will fail, or may lose data."""
    if finding.already_there:
        name = finding.command.actions[0].name
        yield f"{name} is there already, perhaps with another definition. Nothing changes.", False
        return
    yield from ((f"It will fail as things stand: {obstacle}.", True) for obstacle in finding.obstacles)
    for loss in finding.losses:
        yield _of_undo(loss) if of_undo else _lost(finding, loss), loss.count != 0 or not (of_undo or finding.settled)
    if finding.command.has(_REMOVES_ROWS):
        yield f"Data may be lost: it removes rows of {_tables(finding)}, which were not counted.", True
    yield from ((line, True) for line in _about_types(finding))
    yield from _about_dependents(finding)
    yield from ((line, False) for line in _about_running(finding))


def _about_running(finding: DdlFinding) -> Iterator[str]:
    if finding.effect:
        yield _about_effect(finding, finding.effect)
    elif finding.not_asked:
        about = f" It concerns {_tables(finding)}." if finding.sizes else ""
        yield f"The server could not be asked how long this takes or whom it holds up: {finding.not_asked}.{about}"
    if finding.invalid_index:
        yield f"An earlier attempt left {finding.invalid_index.name} invalid. It is dropped first, and built again."
    if finding.safer:
        yield f"Safer: {finding.safer}"
    if finding.blockers:
        yield f"Just now it would have to wait for {blockers_named(finding.blockers)}."


def blockers_named(blockers: Sequence[Blocker]) -> str:
    more = f" and {len(blockers) - 2:,} more" if len(blockers) > 2 else ""
    return ", ".join(map(str, blockers[:2])) + more


def name_of(loss: Loss) -> str:
    return ".".join(filter(None, (loss.table.name, loss.column)))


def _tables(finding: DdlFinding) -> str:
    sized = [f"{table.name} ({size})" if str(size) else table.name for table, size in finding.sizes.items()]
    return listing(sized or finding.command.statement.tables[:1] or ["the table"])


def _about_effect(finding: DdlFinding, effect: DdlEffect) -> str:
    if effect.work == "instant":
        lock = "" if effect.blocks == "nothing" else f" It blocks {effect.blocks} for a moment."
        said = f"Instant, on {_tables(finding)}.{lock}"
    else:
        lock = "while reads and writes go on" if effect.blocks == "nothing" else f"and blocks {effect.blocks} meanwhile"
        said = f"{_DOES[effect.work]} {_tables(finding)}, {lock}."
    return " ".join(filter(None, (said, effect.others, effect.options and f"It is held to {effect.options}.")))


def _lost(finding: DdlFinding, loss: Loss) -> str:
    noun = "value" if loss.column else "row"
    if loss.count is None:
        size = str(finding.sizes[loss.table])
        return f"Data is lost: every {noun} of {name_of(loss)}{f' ({size})' if size else ''}."
    if not loss.count:
        later = "" if finding.settled else " Any that the statements before it write are lost."
        return f"{name_of(loss)} holds no {noun}s{'.' if finding.settled else ' now.'}{later}"
    return f"Data is lost: {count_of(loss.count, noun)} of {name_of(loss)}."


def _of_undo(loss: Loss) -> str:
    noun = "value" if loss.column else "row"
    if loss.count is None:
        return f"Any data written to {name_of(loss)} since is lost. It could not be counted."
    if not loss.count:
        return f"{name_of(loss)} holds {'only its default' if loss.default else f'no {noun}s'}."
    return f"Data written since is lost: {count_of(loss.count, noun)} of {name_of(loss)}."


def _about_types(finding: DdlFinding) -> Iterator[str]:
    computed = {action.name for action in finding.command.actions if action.verb == "retype" and action.has("USING")}
    for name, (old, new) in finding.effect.retyped.items() if finding.effect else ():
        if finding.sizes and (name in computed or not data.keeps_values(old, new)):
            yield (
                f"Data may be lost: {name} goes from {old.type} to {new.type}. "
                "A value that does not fit is rounded or cut, or makes it fail."
            )


def _about_dependents(finding: DdlFinding) -> Iterator[tuple[str, bool]]:
    dependents = finding.dependents
    if finding.command.form == "truncate" and dependents.blocking:
        yield f"Data is lost: CASCADE also empties the tables with {listing(dependents.blocking)}.", True
    elif going := [*dependents.blocking, *dependents.dropped]:
        yield f"What depends on it is dropped or changed too: {listing(going)}.", False
    if not dependents.known:
        yield "The server could not be asked what depends on it.", False
    if dependents.naming:
        yield f"What names it may stop working: {listing(dependents.naming)}.", False
