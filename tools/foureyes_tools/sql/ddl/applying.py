"""Applying a request that changes the schema, or the undo of one."""

from collections.abc import Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import replace
from functools import partial

from foureyes_tools.errors import Drifted
from foureyes_tools.preview import Preview
from foureyes_tools.results import Approved, Outcome
from foureyes_tools.sql import schema
from foureyes_tools.sql.changes import counting, display, previewing, receipts, scripts
from foureyes_tools.sql.changes.inexact_execution import InexactExecution, PastBound
from foureyes_tools.sql.changes.running import ScriptRun
from foureyes_tools.sql.changes.session import connect
from foureyes_tools.sql.ddl import concurrently, data, describing, findings, inverse, lines, waiting
from foureyes_tools.sql.ddl.commands import Command, command_of, is_schema_change
from foureyes_tools.sql.ddl.servers import server_of
from foureyes_tools.sql.ddl.terms import terms_of
from foureyes_tools.sql.dialects import DIALECTS
from foureyes_tools.sql.dialects.ddl import Blocker, SchemaChanges
from foureyes_tools.sql.statements import Statement
from foureyes_tools.sql.target import Target


class _OptionsRefused(Exception):
    """The real table needs more than its copy did."""


def apply(target: Target, approved: Approved, statements: Sequence[Statement]) -> Outcome:
    change = _Change(target, approved, statements)
    try:
        return waiting.with_retries(target, approved, change.schema_commands, change.attempt)
    except _OptionsRefused:
        options = terms_of(approved.preview).options
        raise Drifted(f"The real table cannot do this with {options}.", preview=_without(target, approved)) from None
    finally:
        schema.forget(target)


def _without(target: Target, approved: Approved) -> Preview:
    """The next card, which rules out the options that were just refused."""
    terms, sql = terms_of(approved.preview), approved.preview.statement or ""
    bare = previewing.preview(target, sql, describe=False)
    script = list(scripts.in_order(scripts.load(target, sql)))
    refused, of_undo = [*terms.refused, terms.options], approved.undoes is not None
    [shown] = describing.described(target, [(script, bare)], refused=refused, of_undo=of_undo)
    return replace(shown, summary=approved.preview.summary, no_undo=approved.preview.no_undo)


class _Change:
    def __init__(self, target: Target, approved: Approved, statements: Sequence[Statement]) -> None:
        dialect = DIALECTS[target.dialect]
        self._target, self._approved, self._shown = target, approved, approved.preview
        self._terms = terms_of(approved.preview)
        self._commands = [command_of(statement, dialect) for statement in statements]
        self.schema_commands = [each for each in self._commands if is_schema_change(each.statement, dialect)]
        self._index_work: concurrently.IndexWork | None = None

    def attempt(self, blockers: Sequence[Blocker]) -> Outcome:
        target, approved, shown = self._target, self._approved, self._shown
        if concurrently.is_index_work(self._commands[0]):
            self._index_work = concurrently.IndexWork(target, approved, self._commands[0])
        with (
            self._index_work.cleaning_up() if self._index_work else nullcontext(),
            connect(target, target.limits.long_timeout, approved.stop_requested) as session,
        ):
            session.sealed = shown.plan.get("sealed", False)
            server = server_of(session)
            if target.dialect == "sqlite":  # There the receipt needs the same lock as the change.
                server.wait_briefly(blockers)
            work = partial(self._work, server, blockers)
            if shown.exactly_once:
                return receipts.once(session, approved, partial(receipts.require_same_place, target, shown), work)
            receipts.require_same_place(target, shown)
            if not shown.plan["atomic"]:
                return work()[0]
            session.begin()
            outcome, _ = work()
            receipts.commit(session, approved)
            return outcome

    def _work(self, server: SchemaChanges, blockers: Sequence[Blocker]) -> tuple[Outcome, None]:
        session, shown, undoes = server.session, self._shown, self._approved.undoes
        atomic, alone = shown.plan["atomic"], len(self._commands) == 1
        if not self._commands[0].is_concurrent:
            server.wait_briefly(blockers)
        self._require_as_shown(server)
        online = alone and (self._commands[0].is_concurrent or self._terms.large)
        recorder = None if shown.no_undo or undoes else inverse.Recorder(server, atomic=atomic, online=online)
        script = ScriptRun(session)
        if not atomic:
            self._approved.confirm()
        for command in self._commands:
            with ExitStack() as stack:
                if recorder:
                    stack.enter_context(recorder.around(command))
                if self._index_work:
                    stack.enter_context(self._index_work.running(server))
                stack.enter_context(waiting.showing_progress(self._target, self._approved, command))
                self._send(server, script, command)
        notes = list(concurrently.about_partitions(server, self._commands)) if atomic else []
        receipt, no_undo = recorder.result() if recorder else ({}, None)
        if undoes and undoes.preview.exactly_once and shown.exactly_once:
            receipts.mark_undone(session, undoes, self._approved.key)
        ran = "The statement ran." if alone else f"All {len(self._commands)} statements ran."
        summary = "The schema change was undone." if undoes else ran
        return Outcome(summary, receipt, notes=notes, results=script.results, no_undo=no_undo), None

    def _require_as_shown(self, server: SchemaChanges) -> None:
        session, shown, terms = server.session, self._shown, self._terms
        undoes = self._approved.undoes
        if terms.counts_under_lock:
            server.lock(list(dict.fromkeys(loss.table for loss in terms.losses)))
        if undoes and (changed := list(inverse.inverse_of(undoes).changed_since(server))):
            raise Drifted(f"The schema changed since: {display.listing(changed, '; ')}.")
        for loss in terms.losses:
            if (now := data.recounted(server, loss)) > counting.bound_of(loss.count or 0):
                amount = display.count_of(now, "value" if loss.column else "row")
                raise Drifted(f"It would now lose {amount} of {lines.name_of(loss)}, and the card said {loss.count:,}.")
        if len(self._commands) == 1 and not terms.losses:
            statement = self._commands[0].statement
            try:
                InexactExecution(session, [statement], shown, shown.bound).count(statement, 0)
            except PastBound as error:
                raise Drifted(str(error)) from None
        for command in (each for each in self.schema_commands if each.cascades and terms.dependents is not None):
            blocking = findings.dependents_of(server, command).blocking
            if new := [label for label in blocking if label not in (terms.dependents or ())]:
                raise Drifted(f"CASCADE would now also reach {display.listing(new)}.")

    def _send(self, server: SchemaChanges, script: ScriptRun, command: Command) -> None:
        session, options = server.session, self._terms.options
        try:
            concurrently.drop_leftover(server, command, self._terms.invalid_indexes)
            script.send(command.statement, server.with_options(command, options) if options else None)
        except session.driver_error as error:
            trouble = session.trouble(error)
            if self._shown.plan["atomic"]:
                raise
            if options and server.refuses_options(error):
                raise _OptionsRefused from None
            before_it_began = trouble == "lock" and not command.is_concurrent
            if trouble != "connection" and (
                self._index_work or before_it_began or session.fails_whole(command.statement, command.shape, error)
            ):
                raise
            raise session.unknown_outcome(error) from None
