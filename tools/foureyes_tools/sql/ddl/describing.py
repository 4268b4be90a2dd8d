"""Adding to a preview what the server says about its schema statements."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import islice

from foureyes_tools.preview import NO_ROWS, Preview
from foureyes_tools.sql.changes.session import connect
from foureyes_tools.sql.ddl import inverse, lines
from foureyes_tools.sql.ddl.commands import command_of, is_schema_change
from foureyes_tools.sql.ddl.findings import DdlFinding, findings_of
from foureyes_tools.sql.ddl.servers import server_of
from foureyes_tools.sql.ddl.terms import DdlTerms, with_terms
from foureyes_tools.sql.dialects import DIALECTS
from foureyes_tools.sql.dialects.connection import Interrupted
from foureyes_tools.sql.statements import Statement
from foureyes_tools.sql.target import Target


def described(
    target: Target,
    steps: Sequence[tuple[Sequence[Statement], Preview]],
    *,
    refused: Collection[str] = (),
    of_undo: bool = False,
) -> list[Preview]:
    """The steps of one script, each with all its statements. Raises `CannotWork`."""
    dialect = DIALECTS[target.dialect]
    script = [statement for statements, _ in steps for statement in statements]
    if not any(is_schema_change(statement, dialect) for statement in script):
        return [shown for _, shown in steps]
    try:
        with connect(target, target.limits.write_timeout) as session:
            session.forbid_writes()
            findings = findings_of(server_of(session), script, refused, of_undo=of_undo)
    except Interrupted:
        late = f"it gave no answer within {target.limits.write_timeout:g} s"
        findings = [
            DdlFinding(command_of(each, dialect), not_asked=late) if is_schema_change(each, dialect) else None
            for each in script
        ]
    numbered = iter(enumerate(findings, 1))
    return [
        _with(shown, statements, list(islice(numbered, len(statements))), len(script) > 1, refused, of_undo)
        for statements, shown in steps
    ]


def _with(
    shown: Preview,
    statements: Sequence[Statement],
    numbered: Sequence[tuple[int, DdlFinding | None]],
    is_script: bool,
    refused: Collection[str],
    of_undo: bool,
) -> Preview:
    findings = [finding for _, finding in numbered if finding]
    if not findings:
        return shown
    weighed = [
        (f"Statement {number}: {line}" if is_script else line, is_grave)
        for number, finding in numbered
        if finding
        for line, is_grave in lines.lines_of(finding, of_undo=of_undo)
    ]
    said = [line for line, _ in sorted(weighed, key=lambda each: not each[1])]
    changes = [each for each in statements if each.is_change]
    terms = DdlTerms(
        options=findings[0].effect.options if findings[0].effect else "",
        refused=list(refused),
        losses=[loss for each in findings if each.settled for loss in each.losses if loss.count is not None],
        counts_under_lock=len(statements) == len(findings) and all(map(_only_removes, findings)),
        dependents=[label for each in findings for label in each.dependents.blocking]
        if all(each.settled for each in findings)
        else None,
        invalid_indexes=[each.invalid_index for each in findings if each.invalid_index],
        large=any(not size.counted for each in findings for size in each.sizes.values()),
    )
    return replace(
        shown,
        warnings=[*said, *_about_transaction(numbered, statements), *shown.warnings],
        inexact=NO_ROWS if len(changes) == len(findings) else shown.inexact,
        # The lines above give the size. An estimate is for the rows that a statement removes.
        estimate=None if shown.bound is None else shown.estimate,
        no_undo=inverse.why_none(findings, with_other_changes=len(changes) > len(findings)),
        plan=with_terms(shown, terms),
    )


def _only_removes(finding: DdlFinding) -> bool:
    """Then the lock, taken a little early, holds nobody up for much longer than the card says."""
    removes = all(action.verb in ("drop", "empty") for action in finding.command.actions)
    return removes and finding.effect is not None and finding.effect.work == "instant"


def _about_transaction(
    numbered: Sequence[tuple[int, DdlFinding | None]], statements: Sequence[Statement]
) -> Iterator[str]:
    """An instant change is not brief if its lock must wait for a long statement after it."""
    holder: tuple[int, str] | None = None
    for (number, finding), statement in zip(numbered, statements, strict=True):
        effect = finding.effect if finding else None
        if holder and (statement.category == "write" or (effect and effect.work != "instant")):
            yield f"It is one transaction, so statement {holder[0]} blocks {holder[1]} until the whole script is done."
            return
        if finding and effect and finding.sizes and effect.blocks != "nothing" and not holder:
            holder = (number, effect.blocks)
