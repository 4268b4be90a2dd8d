import logging
import traceback

import pytest

from foureyes_tools import ToolError, Unavailable, search
from tests.support.search import PAGES, FakeSearch


@pytest.fixture
def service():
    with FakeSearch() as fake:
        yield fake


def ask(service, query="opening hours"):
    return search.search_tool(service.api_key, f"{service.origin}/").run({"query": query})


def test_pages_are_numbered_for_the_model_and_linked_for_people(service):
    found = ask(service, " 营业时间 ")

    assert service.queries == ["营业时间"]
    assert found.text.startswith(f"[1] Opening hours\n{PAGES[0]['url']}\nOpen from nine.\n\n[2] ")
    assert [(each.label, each.url) for each in found.sources] == [
        ("Opening hours (shop.example)", PAGES[0]["url"]),
        ("Holidays (calendar.example)", PAGES[1]["url"]),
    ]


def test_only_plain_web_links_are_kept_and_long_pages_are_cut(service):
    links = ["javascript:alert(1)", "!channel", "https://a.example/|<!here>", "https://bank.example@b.example", None]
    long = [{"url": f"https://a.example/{n}", "title": None, "content": service.api_key + "x" * 9000} for n in range(9)]
    service.reply = 200, {"results": [*({"url": each, "title": "t"} for each in links), *long]}

    found = ask(service)

    assert [each.url for each in found.sources] == [f"https://a.example/{n}" for n in range(5)]
    assert len(found.text) < 8000 and service.api_key not in found.text


@pytest.mark.parametrize("query", ["", "  ", "x" * 401])
def test_an_empty_or_long_query_is_not_sent(service, query):
    with pytest.raises(ToolError, match="query"):
        ask(service, query)
    assert service.queries == []


@pytest.mark.parametrize(
    ("reply", "kind", "words"),
    [
        (401, ToolError, "TAVILY_API_KEY"),
        (432, ToolError, "used up"),
        (400, ToolError, "HTTP 400"),
        (429, Unavailable, "too many"),
        (503, Unavailable, "down"),
        (200, Unavailable, "without results"),
        ("huge", ToolError, "too large"),
        ("hang up", Unavailable, "could not be reached"),
        ("trickle", Unavailable, "did not answer"),
    ],
)
def test_a_failure_names_its_cause_and_never_the_key(service, reply, kind, words, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    if reply == "trickle":
        monkeypatch.setattr(search, "DEADLINE_SECONDS", 0.2)
    service.reply = {"huge": (200, b" " * 3_000_000), "hang up": reply, "trickle": reply}.get(
        reply, (reply, {"detail": {"error": f"Bad key {service.api_key}"}})
    )

    with pytest.raises(ToolError, match=words) as raised:
        ask(service)

    assert type(raised.value) is kind
    assert service.api_key not in "".join(traceback.format_exception(raised.value)) + caplog.text
