"""`search_web`, on Tavily."""

import asyncio
import re
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import BaseModel, StringConstraints, ValidationError

from foureyes_tools.contract import ReadOnlyTool, read_only
from foureyes_tools.errors import ToolError, Unavailable
from foureyes_tools.https import tls
from foureyes_tools.results import Credit, Result

TOOL = "search_web"
DEADLINE_SECONDS = 20.0
_ADDRESS = "https://api.tavily.com"
_MOST_RESULTS = 5
_LARGEST_REPLY = 2_000_000
# Only what can stand in a Slack link as it is. Five results must also fit in what the model is sent of one.
_LINK = re.compile(r"https?://[^\s<>|\\/@?#]+(?:[/?#][^\s<>|]*)?")
_LONGEST_LINK, _LONGEST_TITLE, _LONGEST_EXCERPT = 500, 120, 900

Query = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=400)]


class _Page(BaseModel):
    url: str | None = None
    title: str | None = None
    content: str | None = None


class _Reply(BaseModel):
    results: list[_Page]


def search_tool(key: str, base_url: str | None = None) -> ReadOnlyTool:
    url = f"{(base_url or _ADDRESS).rstrip('/')}/search"

    @read_only
    async def search_web(query: Query) -> Result:
        """Search the public web. The query leaves the company, so put no private data in it."""
        return _result(query, _pages(*await _post(url, key, query)), key)

    search_web.sends_out = True
    return search_web


async def _post(url: str, key: str, query: str) -> tuple[int, bytes]:
    """Asynchronous, since only so can a deadline stop a reply that trickles."""
    import httpx

    asked, body = {"query": query, "max_results": _MOST_RESULTS}, bytearray()
    try:
        async with (
            asyncio.timeout(DEADLINE_SECONDS),
            httpx.AsyncClient(timeout=None, verify=tls()) as client,
            client.stream("POST", url, json=asked, headers={"Authorization": f"Bearer {key}"}) as response,
        ):
            async for chunk in response.aiter_bytes():
                body += chunk
                if len(body) > _LARGEST_REPLY:
                    raise ToolError("Tavily's reply was too large to read. Check search.base_url if it is set.")
    except TimeoutError:
        raise Unavailable(f"Tavily did not answer within {DEADLINE_SECONDS:g} seconds. Try again later.") from None
    except (httpx.HTTPError, httpx.InvalidURL):
        raise Unavailable("Tavily could not be reached. Try again in a minute.") from None
    return response.status_code, bytes(body)


def _pages(status: int, body: bytes) -> list[_Page]:
    """No error quotes the reply, which may repeat the key."""
    if status in (401, 403):
        raise ToolError(f"Tavily refused access (HTTP {status}). Check TAVILY_API_KEY.")
    if status in (432, 433):
        raise ToolError(f"The Tavily account has used up its searches (HTTP {status}). Raise its limit, or wait.")
    if status == 429:
        raise Unavailable("Tavily has had too many requests from here (HTTP 429). Try again later.")
    if status >= 500:
        raise Unavailable(f"Tavily is down or overloaded (HTTP {status}). Try again in a minute.")
    if status != 200:
        raise ToolError(f"Tavily answered HTTP {status}. Check the query, and search.base_url if it is set.")
    try:
        return _Reply.model_validate_json(body).results
    except ValidationError:
        raise Unavailable("Tavily sent a reply without results. Try again in a minute.") from None


def _result(query: str, pages: list[_Page], key: str) -> Result:
    def line(text: str | None, longest: int) -> str:
        return " ".join((text or "").replace(key, "[hidden]").replace("\0", " ").split())[:longest]

    found: list[str] = []
    sources: list[Credit] = []
    for page in pages:
        if page.url and key not in page.url and (host := _host_of(page.url)) and len(sources) < _MOST_RESULTS:
            title = line(page.title, _LONGEST_TITLE)
            # A page chooses its own title, so the label also says where the link really leads.
            sources.append(Credit(f"{title} ({host})" if title else host, page.url))
            found.append(f"[{len(sources)}] {title}\n{page.url}\n{line(page.content, _LONGEST_EXCERPT)}")
    return Result("\n\n".join(found) or f"The web search for “{query}” found nothing.", sources=sources)


def _host_of(link: str) -> str | None:
    try:
        fits = len(link) <= _LONGEST_LINK and link.isprintable() and _LINK.fullmatch(link)
        return urlsplit(link).hostname if fits else None
    except ValueError:
        return None
