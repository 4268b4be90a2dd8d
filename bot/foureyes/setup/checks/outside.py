"""The MCP servers and the web search."""

from collections.abc import Iterator

from foureyes.common.values import counted
from foureyes.settings import Secrets, Settings
from foureyes.setup.findings import Finding, failure, ok, warning
from foureyes.toolbox.servers import AllTools
from foureyes_tools import ToolError
from foureyes_tools.search import search_tool

_LONGEST_WAIT = 30
_MANY_TOOLS = 128


def servers(tools: AllTools) -> Iterator[Finding]:
    """Starts each server and lists its tools. It calls none."""
    with tools.connected(_LONGEST_WAIT):
        found = [finding for name in tools.servers for finding in _server(tools, name)]
    yield from found
    if len(tools) > _MANY_TOOLS:
        text = f"There are {len(tools)} tools in all, and a model's API may refuse more than {_MANY_TOOLS}."
        yield warning(text, "List the ones that you need in mcp_servers.<name>.tools.")


def search(settings: Settings, secrets: Secrets) -> Iterator[Finding]:
    try:
        search_tool(secrets.tavily_api_key or "", settings.search.base_url).run({"query": "weather in London"})
    except ToolError as error:
        yield failure(str(error), "Check the network, TAVILY_API_KEY and [search], or remove the key.")
    else:
        yield ok("Tavily answers.")


def _server(tools: AllTools, name: str) -> Iterator[Finding]:
    server = tools.servers[name]
    if server.listed is None:
        connection = server.connection
        said = f" It last wrote: {connection.clues.last_line}" if connection.clues.last_line else ""
        fix = f"Check [mcp_servers.{name}]. The bot starts without it, and keeps trying."
        yield failure(f"The MCP server {name} {connection.problem}.{said}", fix)
        return
    offered = [tool for each, tool in server.tools.items() if each in tools]
    yield ok(f"The MCP server {name} has {counted(len(offered), 'tool')}.")
    for title, reads in (("Run at once", True), ("Need approval", False)):
        if names := [tool.name for tool in offered if (tool.risk == "read") is reads]:
            yield ok(f"{title}: {', '.join(names)}.")
    for tool, why in server.unusable.items():
        yield warning(f"{tool} of {name} {why}, so it is left out.", "Ask the server's author to mend it.")
    yield from map(failure, tools.misnamed(name))
