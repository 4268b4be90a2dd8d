"""`async` steps, and LangChain tools that are async or bring a JSON Schema."""

import asyncio
from contextvars import ContextVar

import pytest

from foureyes.toolbox import own_tools
from foureyes_tools import Applied, Approved, ToolError, event_loop, read_only

MODULE = '''
import asyncio
from langchain_core.tools import BaseTool, StructuredTool, tool
from foureyes_tools import Preview, guarded

loops = set()

@guarded()
async def move(to: str) -> Preview:
    loops.add(asyncio.get_running_loop())
    return Preview(f"Move to {to}")

@move.undo_preview
async def back(applied, to):
    return await move("the start")

@move.apply
async def apply(approved, to):
    await asyncio.sleep(0)
    loops.add(asyncio.get_running_loop())
    return f"Moved on {len(loops)} loop."

@tool
async def fetch(name: str) -> str:
    """Fetch."""
    return f"fetched {name}"

class Awaiting(BaseTool):
    def _run(self, name: str):
        raise NotImplementedError
    async def _arun(self, name: str):
        return f"awaited {name}"

class Failing(BaseTool):
    runs: int = 0
    def _run(self, name: str):
        self.runs += 1
        raise NotImplementedError(f"run {self.runs}")

async def count(**arguments):
    return repr(arguments)

awaiting, failing = Awaiting(name="awaiting", description=""), Failing(name="failing", description="")
schema = {"type": "object", "properties": {"page-size": {"type": "integer"}}}
counting = StructuredTool(name="counting", description="Count.", args_schema=schema, coroutine=count)
'''


@pytest.fixture
def tools(tmp_path):
    (tmp_path / "mine.py").write_text(MODULE)
    return {each.name: each for each in own_tools.load(str(tmp_path / "mine.py"), ["fetch"])}


def apply(tool, arguments):
    return tool.run(Approved("key", tool.preview(arguments)), arguments).summary


def test_async_steps_finish_share_one_loop_and_can_await_each_other(tools):
    move = tools["move"]

    assert apply(move, {"to": "b"}) == "Moved on 1 loop."
    assert move.preview_undo(Applied("key", move.preview({"to": "b"})), {"to": "b"}).summary == "Move to the start"


def test_langchain_tools_run_once_in_whichever_way_they_can(tools):
    assert tools["fetch"].run({"name": "a"}).text == "fetched a"
    assert apply(tools["awaiting"], {"name": "a"}) == "awaited a"
    assert apply(tools["counting"], {"page-size": "2"}) == "{'page-size': 2}"
    with pytest.raises(NotImplementedError, match="run 1"):
        apply(tools["failing"], {"name": "a"})


def test_a_step_that_hangs_has_been_cancelled_when_its_caller_hears_of_it(monkeypatch):
    monkeypatch.setattr(event_loop, "DEADLINE_SECONDS", 0.01)
    rolled_back = []

    @read_only
    async def step():
        try:
            await asyncio.Event().wait()
        finally:
            await asyncio.sleep(0.01)
            rolled_back.append(True)

    with pytest.raises(TimeoutError):
        step.run({})
    assert rolled_back


def test_a_step_sees_its_jobs_context_and_cannot_stop_the_loop():
    job = ContextVar("job")

    @read_only
    async def step(leave: bool):
        raise SystemExit if leave else ToolError(job.get())

    job.set("this job")
    with pytest.raises(RuntimeError):
        step.run({"leave": True})
    with pytest.raises(ToolError, match="this job"):
        step.run({"leave": False})
