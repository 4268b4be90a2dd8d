"""What one file alone may do. import-linter checks the layers themselves."""

import ast
import inspect
import re
from pathlib import Path
from typing import get_args

import pytest
from dbos._context import current_owner_xid
from dbos._core import ActiveWorkflowById
from dbos._schemas.system_database import SystemSchema
from dbos._sys_db import SystemDatabase
from dbos._sys_db_postgres import PostgresSystemDatabase

from foureyes.approvals import lifecycle
from foureyes_graphs import graph

ROOT = Path(__file__).parents[2]
SOURCES = {
    str(file.relative_to(ROOT / folder)): file.read_text()
    for folder in ("bot/foureyes", "graphs")
    for file in (ROOT / folder).rglob("*.py")
    if not {"playground", "versions"} & set(file.parts)
}


def lifecycle_diagram():
    """The table as a diagram. The ways that nearly every status shares are drawn once, from `applying`."""
    shared = {*lifecycle._STOPPED_HALFWAY.values(), *lifecycle._RAN_AFTER_ALL.values()}
    ways = [
        f"    {start.replace(' ', '_')} --> {end.replace(' ', '_')}: {why}\n"
        for start, onward in lifecycle.TRANSITIONS.items()
        for end, why in onward.items()
        if start == "applying" or why not in shared
    ]
    return "".join(["stateDiagram-v2\n    [*] --> pending\n", *ways])


def test_only_the_lifecycle_assigns_a_status():
    def assigns(source):
        nodes = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Attribute))
        return any(node.attr == "status" and isinstance(node.ctx, ast.Store) for node in nodes)

    ours = {name: source for name, source in SOURCES.items() if "foureyes.approvals" in source or "approvals/" in name}
    assert [name for name, source in ours.items() if assigns(source)] == ["approvals/lifecycle.py"]


def test_the_lifecycle_covers_every_status_and_the_docs_draw_it():
    assert set(lifecycle.TRANSITIONS) == set(get_args(lifecycle.Status))
    assert lifecycle_diagram() in (ROOT / "docs" / "architecture.md").read_text()


@pytest.mark.parametrize(
    ("private", "file"),
    [
        (r"dbos\._|workflow_status|owner_xid", "runtime/dbos_internals.py"),
        (
            r"langgraph\S*\._|branch:to:|_cursor\b\(|checkpoint_(writes|blobs)|FROM checkpoints",
            "storage/checkpoints/langgraph_internals.py",
        ),
    ],
)
def test_a_library_s_private_names_are_used_in_one_file(private, file):
    assert [name for name, source in SOURCES.items() if re.search(private, source)] == [file]


def test_dbos_still_has_what_we_rely_on():
    used = {"workflow_uuid", "status", "owner_xid", "executor_id", "created_at", "recovery_attempts"}
    used |= {"queue_name", "queue_partition_key", "authenticated_user"}

    assert used <= set(SystemSchema.workflow_status.c.keys())
    assert next(iter(inspect.signature(current_owner_xid).parameters)) == "workflow_id"
    assert hasattr(ActiveWorkflowById(), "on_idle")
    for skipped in ("poll_queue", "_is_latest_version", "list_queues", "cancel_timed_out_workflows"):
        assert hasattr(SystemDatabase, skipped)
    assert "self._claim_lock(" in inspect.getsource(SystemDatabase.start_queued_workflows)


def test_dbos_takes_a_job_under_a_lock_that_begins_its_transaction():
    """`storage/pipelining.py` begins a transaction only at a statement that it can tell from a plain read."""
    assert "pg_try_advisory_xact_lock" in inspect.getsource(PostgresSystemDatabase._partition_locks)


def test_langgraph_still_has_what_we_rely_on():
    """`tests/bot/storage/test_checkpoints.py` runs our SQL on its tables."""
    assert "branch:to:begin" in graph.build().channels
