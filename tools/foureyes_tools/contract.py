"""Turning typed functions into tools. Built-in tools and a team's own use the same two decorators."""

import inspect
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, TypeVar, get_type_hints

from pydantic import BaseModel, ConfigDict, ValidationError, create_model

from foureyes_tools.errors import Drifted, ToolError, Unavailable, cannot_undo
from foureyes_tools.event_loop import awaited
from foureyes_tools.preview import NO_UNDO_OF_UNDO, Preview, Touch
from foureyes_tools.requester import asked_by
from foureyes_tools.results import Applied, Approved, Outcome, Result

Arguments = Mapping[str, Any]
Risk = Literal["read", "low", "high"]
Previewing = Callable[..., Preview | Awaitable[Preview]]
Function = TypeVar("Function", bound=Callable[..., Any])
LEFT_OUT: Any = object()
"""The value of an optional input that a person has left empty, which is neither null nor empty text."""


class BadArguments(ToolError):
    def __init__(self, tool: str, problems: Mapping[str, str], advice: str = "") -> None:
        listed = "; ".join(f"{name}: {problem}" for name, problem in problems.items())
        super().__init__(f"The arguments of {tool} are wrong, so nothing ran. {listed}. {advice}".strip())
        self.problems = problems


class Tool:
    """What both kinds of tool share. The function's signature is the schema for the model, `call` and Edit."""

    risk: Risk
    for_the_request: tuple[str, ...] = ()
    """Parameters that foureyes has added for itself, such as `run_at`. The tool's functions never get them."""
    sends_out = False
    """Its arguments leave the company, so the requester sees them first once a conversation has read data."""
    users: Sequence[str] | None = None
    """Who may use it, unless the settings name people for this very tool."""

    def __init__(self, function: Callable[..., Any], parameters: type[BaseModel] | None = None) -> None:
        self.name: str = function.__name__
        self.description = inspect.getdoc(function) or self.name
        self.parameters = parameters or _parameters_of(function)
        self.database: str | Callable[[Arguments], str] | None = None
        """The configured database that a call reaches, or how to tell it from the arguments."""
        self._declared, self._function = function, _plain(function)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._declared(*args, **kwargs)

    def schema(self) -> dict[str, Any]:
        """A new copy of its arguments' JSON Schema. It has `properties`, and any `$ref` leads into `$defs`."""
        return {"properties": {}, **self.parameters.model_json_schema()}

    def validate(self, arguments: Arguments) -> dict[str, Any]:
        """The arguments as plain JSON with defaults filled in, so that equal calls compare equal."""
        return self._parse(given(arguments)).model_dump(mode="json")

    def database_of(self, arguments: Arguments) -> str | None:
        return self.database(arguments) if callable(self.database) else self.database

    def preview(self, arguments: Arguments) -> Preview:
        raise NotImplementedError

    def _typed(self, arguments: Arguments) -> dict[str, Any]:
        return {name: value for name, value in self._parse(arguments) if name not in self.for_the_request}

    def _parse(self, arguments: Arguments) -> BaseModel:
        try:
            return self.parameters.model_validate(arguments)
        except ValidationError as error:
            problems = {
                str(problem["loc"][0]) if problem["loc"] else "arguments": problem["msg"].removeprefix("Value error, ")
                for problem in error.errors()
            }
            names = list(self.parameters.model_fields)
            misnamed = any(problem["type"] == "extra_forbidden" for problem in error.errors())
            advice = f"It takes {', '.join(names) or 'no arguments'}." if misnamed else ""
            raise BadArguments(self.name, problems, advice) from None


class ReadOnlyTool(Tool):
    risk = "read"
    _describe: Callable[..., Preview] | None = None

    def describe(self, step: Function) -> Function:
        """Optional: say what a call would read, without reading it, so that rules can match its tables."""
        self._describe = _plain(step)
        return step

    def preview(self, arguments: Arguments) -> Preview:
        if self._describe:
            return self._describe(**self._typed(arguments))
        return Preview(f"Run {self.name}", database=self.database_of(arguments), touches=[Touch(None, ["read"])])

    def run(self, arguments: Arguments) -> Result:
        result = self._function(**self._typed(arguments))
        return result if isinstance(result, Result) else Result(str(result))


class GuardedTool(Tool):
    """The decorated function makes the preview and changes nothing. The `apply` step makes the change."""

    def __init__(
        self,
        function: Previewing,
        parameters: type[BaseModel] | None = None,
        *,
        risk: Literal["low", "high"] = "high",
        honours_key: bool = False,
        checks_drift: bool = False,
        during_freeze: bool = False,
    ) -> None:
        if risk not in ("low", "high"):
            raise ValueError(f'risk must be "low" or "high", not {risk!r}')
        super().__init__(function, parameters)
        self.risk = risk
        self.honours_key = honours_key
        self.checks_drift = checks_drift
        self.during_freeze = during_freeze
        self._apply: Callable[..., Any] | None = None
        self._undo: Callable[..., Any] | None = None
        self._undo_preview: Callable[..., Preview] | None = None
        self._rehearsal: Callable[..., Preview] | None = None
        self._receipt: Callable[..., Outcome | None] | None = None
        self._receipt_search: Callable[..., Mapping[str, Outcome]] | None = None

    def apply(self, step: Function) -> Function:
        """Required: `step(approved, **arguments)` makes the change and returns a sentence or an `Outcome`."""
        self._apply = _plain(step)
        return step

    def undo(self, step: Function) -> Function:
        """Optional: `step(approved, **arguments)` restores what `approved.undoes.preview.before` showed."""
        self._undo = _plain(step)
        return step

    def undo_preview(self, step: Function) -> Function:
        """Optional: `step(applied, **arguments)` previews the undo, in place of swapping before and after."""
        self._undo_preview = _plain(step)
        return step

    def rehearsal(self, step: Function) -> Function:
        """Optional: `step(approved, **arguments)` makes the change, rolls it back and previews what it did."""
        self._rehearsal = _plain(step)
        return step

    def receipt(self, step: Function) -> Function:
        """Optional: `step(approved, **arguments)` gives the `Outcome` stored under `approved.key`, or None if
        nothing ran under it. It changes nothing, and waits for an attempt that is still in flight."""
        self._receipt = _plain(step)
        return step

    def receipt_search(self, step: Function) -> Function:
        """Optional: `step(prefix, **arguments)` gives, by key, each stored `Outcome` whose key starts with `prefix`."""
        self._receipt_search = _plain(step)
        return step

    def search_receipts(self, prefix: str, arguments: Arguments) -> Mapping[str, Outcome]:
        return self._receipt_search(prefix, **self._typed(arguments)) if self._receipt_search else {}

    @property
    def keeps_receipts(self) -> bool:
        return self._receipt is not None

    def find_receipt(self, approved: Approved, arguments: Arguments) -> Outcome | None:
        if self._receipt is None:
            raise ToolError(f"{self.name} keeps no receipts, so it cannot say whether this ran.")
        return self._receipt(approved, **self._typed(arguments))

    def rehearse(self, approved: Approved, arguments: Arguments) -> Preview:
        if self._rehearsal is None or not approved.preview.rehearsable:
            raise ToolError("This cannot be rehearsed. Nothing ran.")
        with asked_by(approved.requester):
            return self._rehearsal(approved, **self._typed(arguments))

    @property
    def can_apply(self) -> bool:
        return self._apply is not None

    def preview(self, arguments: Arguments) -> Preview:
        preview = self._function(**self._typed(arguments))
        if not isinstance(preview, Preview):
            raise ToolError(f"{self.name} returned no Preview, so nothing ran. Its author needs to mend it.")
        return replace(
            preview,
            database=preview.database or self.database_of(arguments),
            exactly_once=preview.exactly_once or self.honours_key,
            no_undo=preview.no_undo or (None if self._undo else "This tool has no undo step."),
        )

    def preview_undo(self, applied: Applied, arguments: Arguments) -> Preview:
        if self._undo_preview:
            return self._undo_preview(applied, **self._typed(arguments))
        done, unchecked = applied.preview.to_json(), None
        try:
            now = self.preview(arguments).to_json()["before"]
        except Unavailable:
            raise
        except ToolError:
            # A tool may well refuse to repeat itself ("already locked"), which is no reason to refuse its undo.
            now, unchecked = {}, "The tool could not check that these values still hold."
        moved = [name for name, value in done["after"].items() if name in now and now[name] != value]
        if moved:
            raise cannot_undo(f"{', '.join(moved)} changed since")
        return replace(
            applied.preview,
            summary=f"Undo: {applied.preview.summary}",
            before=done["after"],
            after=done["before"],
            inexact=unchecked or applied.preview.inexact,
            no_undo=NO_UNDO_OF_UNDO,
        )

    def check_drift(self, approved: Approved, arguments: Arguments) -> None:
        """Preview again and compare, unless the tool does so itself while it holds its locks."""
        if self.checks_drift:
            return
        try:
            with asked_by(approved.requester):
                fresh = self.preview_undo(approved.undoes, arguments) if approved.undoes else self.preview(arguments)
        except Unavailable:
            raise
        except ToolError as error:
            raise Drifted(str(error)) from error
        now, shown = fresh.to_json(), approved.preview.to_json()
        if now != shown:
            moved = [
                f"{name} is now {value}, not {shown['before'].get(name)}"
                for name, value in now["before"].items()
                if shown["before"].get(name) != value
            ]
            raise Drifted(f"{'; '.join(moved) or 'The preview is no longer the same'}.")

    def run(self, approved: Approved, arguments: Arguments) -> Outcome:
        """Apply the change, or undo the one that `approved.undoes` names."""
        step = self._undo if approved.undoes else self._apply
        if step is None:
            raise ToolError(f"{self.name} has no such step any more. Nothing was changed.")
        with asked_by(approved.requester):
            outcome = step(approved, **self._typed(arguments))
        return outcome if isinstance(outcome, Outcome) else Outcome("Done." if outcome is None else str(outcome))


def read_only(function: Callable[..., Any]) -> ReadOnlyTool:
    """A tool that changes nothing and runs at once. It returns text or a `Result`."""
    return ReadOnlyTool(function)


def guarded(
    risk: Literal["low", "high"] = "high",
    *,
    honours_key: bool = False,
    checks_drift: bool = False,
    during_freeze: bool = False,
) -> Callable[[Previewing], GuardedTool]:
    """A tool whose calls become requests.

    `honours_key`: the apply step takes effect once per `approved.key`, so it may be called again after a crash.
    `checks_drift`: the apply step compares with `approved.preview` itself, and raises `Drifted`.
    `during_freeze`: it may run while writes are frozen.
    """
    if callable(risk):
        raise TypeError('write @guarded(risk="high"), with the brackets')
    return lambda function: GuardedTool(
        function, risk=risk, honours_key=honours_key, checks_drift=checks_drift, during_freeze=during_freeze
    )


def given(arguments: Arguments) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if value is not LEFT_OUT}


def _plain(step: Callable[..., Any]) -> Callable[..., Any]:
    """The step as a function that has finished when it returns."""
    # Calling a generator would run none of its body, and look like success.
    if inspect.isgeneratorfunction(step) or inspect.isasyncgenfunction(step):
        raise TypeError(f"{step.__name__} must return its result, without yield")
    return lambda *args, **kwargs: awaited(step(*args, **kwargs))


def _parameters_of(function: Callable[..., Any]) -> type[BaseModel]:
    hints = get_type_hints(function, include_extras=True)
    fields: dict[str, Any] = {}
    for name, parameter in inspect.signature(function).parameters.items():
        if name not in hints or parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            raise TypeError(f"{function.__name__}: the parameter {name} must be named and have a type annotation")
        fields[name] = (hints[name], ... if parameter.default is parameter.empty else parameter.default)
    return create_model(function.__name__, __config__=PARAMETER_RULES, **fields)


PARAMETER_RULES = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)
