"""The routes under `/api/v1`, and `/mcp` beside them."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Annotated, Any

from pydantic import BaseModel, Field, TypeAdapter, ValidationError
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route
from starlette.types import Receive, Scope, Send

from foureyes.api import openapi
from foureyes.api.actions import Actions
from foureyes.api.errors import ApiError
from foureyes.api.mcp_server import OWN_TOOLS, McpEndpoint
from foureyes.api.replies import Call, ReadReply, ToolsReply
from foureyes.api.server import LARGEST_BODY
from foureyes.api.service import LONGEST_WAIT, ApiService, Caller
from foureyes.api.showing import Showing
from foureyes.approvals.service import Approvals
from foureyes.approvals.tokens import Tokens
from foureyes.common.redaction import without_secrets
from foureyes.settings import Settings, SettingsError

Handler = Callable[[Caller, Request], Awaitable[Response]]
_WAIT: TypeAdapter[float] = TypeAdapter(Annotated[float, Field(ge=0, allow_inf_nan=False)])
_LONGEST_KEY = 255
_ANY_METHOD = ("GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")


class HttpApi:
    """The server's `ApiRoutes`."""

    def __init__(self, approvals: Approvals, settings: Settings, hidden: Mapping[str, Sequence[str]]) -> None:
        if taken := sorted(OWN_TOOLS.keys() & approvals.tools.keys()):
            raise SettingsError(f"The API has a tool {taken[0]} of its own. Rename yours.")
        unshared = {name for name, each in settings.databases.items() if not each.share_rows}
        actions = Actions(approvals, Showing(approvals, unshared), settings.limits, hidden)
        self._service = ApiService(Tokens(approvals, settings.api.users, settings.api.token_lifetime), actions)
        self._mcp = McpEndpoint(self._service)
        self.routes: Sequence[BaseRoute] = [
            self._route("POST", "/api/v1/calls", self._call),
            self._route("GET", "/api/v1/requests/{id}", self._get),
            self._route("POST", "/api/v1/requests/{id}/cancel", self._cancel),
            self._route("GET", "/api/v1/tools", self._tools),
            self._route("GET", "/api/v1/openapi.json", self._openapi),
            self._route(None, "/api/{rest:path}", _no_route),
            Route("/mcp", self),
            Route("/mcp/", self),
        ]

    def running(self) -> AbstractAsyncContextManager[None]:
        return self._mcp.running()

    def end_waits(self) -> None:
        self._service.waits.close()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """`/mcp`, where the SDK writes the response."""
        request = Request(scope, receive)
        try:
            async with self._service.admitted(request.headers.get("Authorization")) as caller:
                _require_small(int(request.headers.get("Content-Length", 0)))
                await self._mcp.handle(caller, scope, receive, send)
        except ApiError as error:
            await _refusal(error)(scope, receive, send)

    def _route(self, method: str | None, path: str, handler: Handler) -> Route:
        async def endpoint(request: Request) -> Response:
            try:
                async with self._service.admitted(request.headers.get("Authorization")) as caller:
                    if method not in (None, request.method):
                        error = ApiError("method_not_allowed", f"{path} takes only {method}. Nothing was done.")
                        error.headers["Allow"] = str(method)
                        raise error
                    return await handler(caller, request)
            except ApiError as error:
                return _refusal(error)

        return Route(path, endpoint, methods=_ANY_METHOD)

    async def _call(self, caller: Caller, request: Request) -> Response:
        key = request.headers.get("Idempotency-Key")
        if key is not None and not 0 < len(key) <= _LONGEST_KEY:
            raise ApiError("bad_request", f"An Idempotency-Key has 1 to {_LONGEST_KEY} characters. Nothing ran.")
        made = await self._service.call(caller, await _call_in(request), key, by_agent=False)
        if isinstance(made, ReadReply):
            return _json(made)
        return _json(await self._service.first_reply(caller, made), 202, {"Location": f"/api/v1/requests/{made.id}"})

    async def _get(self, caller: Caller, request: Request) -> Response:
        try:
            wait = _WAIT.validate_python(request.query_params.get("wait", 0))
        except ValidationError:
            raise ApiError("bad_request", f"`wait` is a number of seconds, from 0 to {LONGEST_WAIT}.") from None
        return _json(await self._service.get(caller, _id_in(request), wait))

    async def _cancel(self, caller: Caller, request: Request) -> Response:
        return _json(await self._service.cancel(caller, _id_in(request)))

    async def _tools(self, caller: Caller, _: Request) -> Response:
        return _json(ToolsReply(tools=await self._service.tools(caller)))

    async def _openapi(self, caller: Caller, _: Request) -> Response:
        return JSONResponse(openapi.document(await self._service.tools(caller)))


async def _no_route(*_: object) -> Response:
    raise ApiError(
        "not_found", "There is no such route. /api/v1/openapi.json lists them. Votes and edits are in Slack."
    )


async def _call_in(request: Request) -> Call:
    _require_small(int(request.headers.get("Content-Length", 0)))
    body = bytearray()
    async for part in request.stream():
        body += part
        _require_small(len(body))
    try:
        return Call.model_validate_json(body.removeprefix(b"\xef\xbb\xbf"))
    except ValidationError as error:
        problems = "; ".join(": ".join([*map(str, each["loc"]), each["msg"]]) for each in error.errors()[:5])
        shape = 'The body must be JSON, as in {"tool": "…", "arguments": {…}}'
        raise ApiError("bad_request", f"{shape}, so nothing ran. {without_secrets(problems)[:500]}.") from None


def _require_small(size: int) -> None:
    if size > LARGEST_BODY:
        raise ApiError("too_large", f"Nothing ran. A body may have at most {LARGEST_BODY:,} bytes.")


def _id_in(request: Request) -> int:
    text: str = request.path_params["id"]
    if not (text.isascii() and text.isdigit() and len(text) < 19):
        raise ApiError("not_found", "There is no such request. Its id is the number that the call returned.")
    return int(text)


def _json(reply: BaseModel, status: int = 200, headers: dict[str, Any] | None = None) -> Response:
    headers = {"Cache-Control": "no-store", **(headers or {})}
    return Response(reply.model_dump_json(), status, headers, "application/json")


def _refusal(error: ApiError) -> Response:
    return _json(error.reply, error.http_status, error.headers)
