"""Loading `[tools] modules`."""

import importlib
import importlib.util
import sys
import traceback
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from langchain_core.tools import BaseTool
from pydantic import BaseModel, PydanticUserError

from foureyes.settings import SettingsError
from foureyes_tools import Approved, GuardedTool, Preview, ReadOnlyTool, Tool
from foureyes_tools.event_loop import awaited


def load(source: str, read_only: Collection[str]) -> Iterator[Tool]:
    """The tools of one file or module."""
    found = {id(each): each for each in vars(_import(source)).values() if isinstance(each, Tool | BaseTool)}
    if not found:
        raise SettingsError(f"tools.modules: {source} holds no tool. Decorate a function with @guarded or @read_only.")
    for each in found.values():
        tool = each if isinstance(each, Tool) else _adopt(each, each.name in read_only, source)
        if isinstance(each, GuardedTool) and each.name in read_only:
            raise SettingsError(f"tools.read_only is for LangChain tools, and {each.name} is @guarded. Remove it.")
        if isinstance(tool, GuardedTool) and not tool.can_apply:
            raise SettingsError(f"{source}: {tool.name} has no apply step. Add a function under @{tool.name}.apply.")
        try:
            tool.schema()
        except PydanticUserError:
            raise SettingsError(f"{source}: a parameter of {tool.name} has a type that JSON cannot hold.") from None
        yield tool


def _import(source: str) -> ModuleType:
    is_file = source.endswith(".py")
    if is_file and not Path(source).is_file():
        raise SettingsError(f"tools.modules: there is no file {source}. A relative path starts at the settings file.")
    try:
        return _run_file(Path(source)) if is_file else importlib.import_module(source)
    except (Exception, SystemExit) as error:
        raise SettingsError(f"tools.modules: {_place(error, source)}: {type(error).__name__}: {error}") from None


def _run_file(path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(f"foureyes_own_{path.stem}", path)
    assert spec is not None and spec.loader is not None
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    # Last, so that the file can import its neighbours, but they cannot hide a library.
    sys.path.append(str(path.parent))
    spec.loader.exec_module(module)
    return module


def _place(error: BaseException, source: str) -> str:
    if isinstance(error, SyntaxError) and error.filename:
        return f"{error.filename}, line {error.lineno}"
    stem = source if source.endswith(".py") else source.replace(".", "/")
    own = [frame for frame in traceback.extract_tb(error.__traceback__) if stem in frame.filename]
    return f"{own[-1].filename}, line {own[-1].lineno}" if own else source


def _adopt(theirs: BaseTool, is_read: bool, source: str) -> Tool:
    """A LangChain tool has no preview, so its card shows the arguments."""

    def run(**arguments: Any) -> str:
        try:
            return str(theirs.invoke(arguments))
        except NotImplementedError:
            if not _is_only_async(theirs):
                raise
        return str(awaited(theirs.ainvoke(arguments)))

    def preview(**_: Any) -> Preview:
        return Preview(f"Run {theirs.name}", inexact="This tool cannot show what it will change.")

    def apply(_: Approved, /, **arguments: Any) -> str:
        return run(**arguments)

    function: Callable[..., Any] = run if is_read else preview
    function.__name__, function.__doc__ = theirs.name, theirs.description
    tool = _with_parameters(function, theirs, is_read, source)
    if isinstance(tool, GuardedTool):
        tool.apply(apply)
    return tool


def _is_only_async(theirs: BaseTool) -> bool:
    """The default `_arun` would run the plain function a second time."""
    if hasattr(theirs, "coroutine"):
        return not getattr(theirs, "func", None)
    return type(theirs)._arun is not BaseTool._arun


def _with_parameters(function: Callable[..., Any], theirs: BaseTool, is_read: bool, source: str) -> Tool:
    schema = theirs.tool_call_schema
    if isinstance(schema, dict):
        # Few need it, and it is slow to import.
        from foureyes_tools.outside.schemas import JsonGuardedTool, JsonReadOnlyTool, JsonSchema

        tool = JsonReadOnlyTool(function, BaseModel) if is_read else JsonGuardedTool(function, BaseModel)
        try:
            tool.accepts = JsonSchema(schema)
        except ValueError as error:
            raise SettingsError(f"{source}: {theirs.name} {error}.") from None
        return tool
    if not issubclass(schema, BaseModel):
        raise SettingsError(f"{source}: {theirs.name} needs typed parameters, or an args_schema of pydantic 2 or JSON.")
    parameters = type(schema.__name__, (schema,), {"model_config": {"extra": "forbid"}})
    return ReadOnlyTool(function, parameters) if is_read else GuardedTool(function, parameters)
