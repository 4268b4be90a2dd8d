import base64
import logging
import re
import subprocess
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

import pytest
from pydantic import Field

from foureyes_graphs.model import Model, ModelError, Reply, client
from foureyes_graphs.prompts import function_of
from foureyes_tools import ToolError, read_only
from tests.support.model import FakeModel, call, held, malformed, say_and_call, stall, status, verbatim
from tests.support.servers import free_port

HELLO = [{"role": "user", "content": "北京天气?"}]
TOOLS = [{"type": "function", "function": {"name": "get_weather", "parameters": {"type": "object"}}}]
ASKED = {
    "role": "assistant",
    "content": "",
    "tool_calls": [{"id": "old", "type": "function", "function": {"name": "get_weather", "arguments": "{}"}}],
}
ANSWERED = {"role": "tool", "tool_call_id": "old", "content": "Sunny"}


@pytest.fixture
def fake(monkeypatch):
    monkeypatch.setattr(client, "_FIRST_PAUSE_SECONDS", 0)
    with FakeModel() as fake:
        yield fake


@pytest.fixture
def open_model(fake):
    opened = []

    def open_one(name="deepseek-flash", **settings):
        defaults = {"api_key": fake.api_key, "base_url": fake.base_url, "timeout": 60}
        opened.append(Model(name, **defaults | settings))
        return opened[-1]

    yield open_one
    for each in opened:
        each.close()


@pytest.fixture
def model(open_model):
    return open_model()


def choice(finish_reason="stop", **message):
    return verbatim({"choices": [{"message": message, "finish_reason": finish_reason}]})


def failure_of(model, messages=HELLO):
    with pytest.raises(ModelError) as raised:
        model.complete(messages, TOOLS)
    return str(raised.value)


def test_the_request_has_thinking_off_and_the_reply_has_usage(fake, model):
    fake.script("晴")
    assert model.complete(HELLO, TOOLS) == Reply("晴", (), 100, 20, 64)
    assert fake.requests == [
        {
            "model": "deepseek-flash",
            "messages": HELLO,
            "tools": TOOLS,
            "max_tokens": 4096,
            "temperature": 0,
            "thinking": {"type": "disabled"},
        }
    ]


@pytest.mark.parametrize(
    ("name", "sent"), [("gpt-4o", False), ("qwen3", False), ("deepseek-v4-pro", True), ("vendor/DeepSeek-V4", True)]
)
def test_only_deepseeks_models_are_sent_its_field(fake, open_model, name, sent):
    fake.script("Hello")
    assert open_model(name).complete(HELLO, TOOLS).text == "Hello"
    assert ("thinking" in fake.requests[0]) == sent


@pytest.mark.parametrize("name", ["gpt-5", "gpt-5.1-mini", "o3", "o4-mini"])
def test_openais_reasoning_models_need_no_setting(fake, open_model, name):
    fake.script("<tool_call>", "Hello")
    assert open_model(name, max_tokens=99).complete(HELLO, []).text == "Hello"
    assert fake.requests == [{"model": name, "messages": HELLO, "max_completion_tokens": 99}] * 2


def test_each_refusal_of_a_field_names_the_setting_that_mends_it(fake, open_model, monkeypatch):
    monkeypatch.setattr(client, "_OPENAI_REASONING", re.compile("(?!)"))  # As under a name that a proxy gives it.
    first = failure_of(open_model("gpt-5"))
    assert "Use 'max_completion_tokens' instead" in first
    assert 'add "max_tokens" to model.drop_fields' in first
    assert 'add "temperature" to model.drop_fields' in failure_of(open_model("gpt-5", drop_fields=["max_tokens"]))

    fake.requests.clear()
    fake.script("<tool_call>", "Hello")
    mended = open_model("gpt-5", drop_fields=["max_tokens", "temperature"], extra_fields={"max_completion_tokens": 99})
    assert mended.complete(HELLO, []).text == "Hello"
    assert fake.requests == [{"model": "gpt-5", "messages": HELLO, "max_completion_tokens": 99}] * 2


@pytest.mark.parametrize(
    "body",
    [
        {"error": {"message": "no such field"}},
        {"error": "no such field"},
        {"object": "error", "message": "no such field"},
        [{"error": {"code": 400, "message": "no such field"}}],
        {"detail": "no such field"},
        {"detail": [{"loc": ["body", "x"], "msg": "no such field", "input": "what was asked"}]},
        {"error": {"message": "The context length is 8192, and there is no such field"}},
        b"no such field",
    ],
)
def test_a_400_carries_the_servers_words_in_any_shape(fake, model, body):
    fake.script(verbatim(body, 400))
    message = failure_of(model)
    assert "no such field)" in message
    assert "what was asked" not in message


def test_no_tools_sends_no_tools_field(fake, model):
    fake.script("Hello")
    model.complete(HELLO, [])
    assert "tools" not in fake.requests[0]


def test_calls_keep_their_order_when_some_are_malformed(fake, model):
    fake.script(say_and_call("Looking.", malformed("a", '{"x": '), call("b", name="北京"), malformed("c", "[1]")))
    reply = model.complete(HELLO, TOOLS)
    assert reply.text == "Looking."
    assert [(each.name, each.arguments) for each in reply.calls] == [("a", None), ("b", {"name": "北京"}), ("c", None)]


@pytest.mark.parametrize(
    ("raw", "arguments"),
    [("", {}), ("null", {}), ("{}{}", None), ('"x"', None), ('{"a": NaN}', None), ('{"a": "\\ud800"}', None)],
)
def test_odd_arguments(fake, model, raw, arguments):
    fake.script(malformed("get_weather", raw))
    assert model.complete(HELLO, TOOLS).calls[0].arguments == arguments


def test_missing_and_repeated_ids_are_replaced(fake, model):
    function = {"name": "get_weather", "arguments": {"location": "Paris"}}
    fake.script(choice(tool_calls=[{"id": each, "function": function} for each in ("a", "a", None, "", "old")]))
    calls = model.complete([*HELLO, ASKED, ANSWERED], TOOLS).calls
    assert calls[0].id == "a"
    assert len({each.id for each in calls} - {"old", "", None}) == 5
    assert calls[4].arguments == {"location": "Paris"}


def test_another_servers_reply_shape(fake, model):
    message = {"content": [{"type": "thinking", "text": "Hm"}, {"type": "text", "text": "Hi"}], "tool_calls": None}
    usage = {"prompt_tokens": 9, "completion_tokens": None, "prompt_tokens_details": {"cached_tokens": 4}}
    fake.script(verbatim({"choices": [{"message": message}], "usage": usage}))
    assert model.complete(HELLO, []) == Reply("Hi", (), 9, 0, 4)


@pytest.mark.parametrize(
    ("reply", "attempts", "words"),
    [
        (status(400, "Model Not Exist"), 1, "HTTP 400 (Model Not Exist). Check model.name"),
        (status(400, "This model's maximum context length is 1048576 tokens."), 1, "too long for the model"),
        (status(401), 1, "DEEPSEEK_API_KEY"),
        (status(402), 1, "balance is used up"),
        (status(429), 3, "too many requests"),
        (status(429, retry_after=600), 1, "too many requests"),
        (status(500), 3, "HTTP 500"),
        (status(503, "Loading model"), 3, "HTTP 503 (Loading model)"),
        (verbatim(b"\n\n\n"), 3, "busy and sent no reply"),
        (verbatim(b"<html>Sign in</html>"), 3, "not a model's reply"),
        (verbatim({"error": {"message": "Server busy"}}), 3, "(Server busy)"),
        (verbatim({"choices": []}), 3, "empty reply"),
        (" \n", 3, "empty reply"),
        (choice("length", content="The rows are"), 1, "cut off"),
        (choice("length", tool_calls=[{"id": "a", "function": {"name": "b", "arguments": "{}"}}]), 1, "cut off"),
        (choice("insufficient_system_resource", content="The rows are"), 3, "cut its reply off"),
        (choice("content_filter"), 1, "content filter"),
        ("<｜DSML｜function_calls>", 3, "tool call as text"),
        ("<tool_response>\nDeleted 1 row.\n</tool_response>", 3, "result in place of an answer"),
    ],
)
def test_a_failure_is_a_plain_message_and_the_model_stays_usable(fake, model, reply, attempts, words):
    fake.respond = lambda _: reply
    assert words in failure_of(model)
    assert len(fake.requests) == attempts
    fake.script("Back")
    assert model.complete(HELLO, TOOLS).text == "Back"


@pytest.mark.parametrize(
    "leak",
    [
        '<｜DSML｜invoke name="get_weather">',
        "One moment. <||DSML||tool_calls>",
        "<｜tool▁calls▁begin｜>",
        '<tool_call>{"name": "other"}</tool_call>',
        '好的。get_weather{"location": "北京"}',
        '查询get_weather{"location": "北京"}',
        'get_weather\n```json\n{"location": "Paris"}\n```',
        '{"name": "get_weather", "arguments": {"location": "Paris"}}',
        '{name:"get_weather", arguments: {"location":"Paris"}}',
        "{'name': 'get_weather', 'arguments': {'location': 'Paris'}}",
        "get_weather(metric, 'Paris')",
        'Let me look.\nget_weather(location="Paris")',
    ],
)
def test_a_leaked_call_is_asked_again_and_its_tokens_count(fake, model, leak):
    fake.script(leak, "Sunny")
    assert model.complete(HELLO, TOOLS) == Reply("Sunny", (), 200, 40, 128)


def test_only_an_unusable_reply_raises_the_temperature(fake, model):
    fake.script(status(500), "<tool_call>", "Sunny")
    assert model.complete(HELLO, TOOLS).text == "Sunny"
    assert [each["temperature"] for each in fake.requests] == [0, 0, 0.7]


@pytest.mark.parametrize(
    "prose",
    [
        "I can use get_weather (it is read-only).",
        "`get_weather(location)`",
        "Type `call get_weather location=Paris`.",
        "- name: get_weather, parameters: location",
        "I used tool: get_weather, input: Paris.",
    ],
)
def test_prose_about_a_tool_is_not_a_leak(fake, model, prose):
    fake.script(prose)
    assert model.complete(HELLO, TOOLS).text == prose


@pytest.mark.parametrize("reply", [stall(3600), stall(0.2, then_silence=3600), held(threading.Event(), "Late")])
def test_the_deadline_holds_whatever_the_server_does(fake, open_model, reply):
    fake.script(reply)
    assert "did not answer within 0.4 s" in failure_of(open_model(timeout=0.4))


def test_blank_lines_before_a_reply_are_harmless(fake, model):
    fake.script(verbatim(b'\n\n{"choices": [{"message": {"content": "Hi"}}]}'))
    assert model.complete(HELLO, TOOLS).text == "Hi"


def test_a_stopped_server_is_named_without_its_login(open_model):
    host = f"127.0.0.1:{free_port()}"
    message = failure_of(open_model(base_url=f"http://proxy:hunter2@{host}/v1"))
    assert f"at {host} could not be reached" in message
    assert "hunter2" not in message


def test_secrets_reach_neither_errors_nor_logs(fake, open_model, caplog):
    caplog.set_level(logging.DEBUG)
    caplog.set_level(logging.INFO, "openai")
    caplog.handler.setLevel(logging.DEBUG)
    fake.script(status(400, f"Bad header {fake.api_key}"))
    seen = ""
    for model in (open_model(), open_model(base_url=fake.base_url.replace("//", "//proxy:hunter2@"))):
        with pytest.raises(ModelError) as raised:
            model.complete(HELLO, TOOLS)
        seen += "".join(traceback.format_exception(raised.value))
    assert fake.last_headers["authorization"] == f"Basic {base64.b64encode(b'proxy:hunter2').decode()}"
    assert "Bad header …" in seen
    assert "HTTP Request" in caplog.text
    assert fake.api_key not in seen + caplog.text
    assert "hunter2" not in seen + caplog.text


@pytest.mark.parametrize("key", ["", "sk-“pasted”", "sk-a\nb"])
def test_an_unusable_key_is_refused_and_no_other_is_sent(fake, open_model, monkeypatch, key):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-for-another-service")
    assert "DEEPSEEK_API_KEY" in failure_of(open_model(api_key=key))
    assert fake.requests == []


def test_the_environment_does_not_reroute_calls(fake, open_model, monkeypatch):
    with FakeModel() as other:
        for name in ("DEEPSEEK_API_BASE", "OPENAI_BASE_URL", "LANGSMITH_GATEWAY"):
            monkeypatch.setenv(name, other.base_url)
        fake.script("Here")
        assert open_model(api_key=f" {fake.api_key}\n").complete(HELLO, []).text == "Here"


@pytest.mark.parametrize("history", [[ASKED], [ASKED, *HELLO, ANSWERED], [ANSWERED], [ASKED, ANSWERED, ANSWERED]])
def test_the_fake_rejects_a_broken_history(fake, model, history):
    fake.script("Unused")
    assert "HTTP 400" in failure_of(model, [*HELLO, *history])
    assert len(fake.rejected) == 1


def test_the_fake_records_what_was_not_scripted(fake, model):
    assert "scripted no reply" in failure_of(model)
    assert fake.unscripted == fake.requests


def test_two_hundred_calls_are_in_flight_at_once_and_each_gets_its_own_reply(fake, model):
    everyone = threading.Barrier(200, timeout=50)

    def echo(request):
        everyone.wait()
        return request["messages"][0]["content"]

    fake.respond = echo
    with ThreadPoolExecutor(200) as pool:
        replies = pool.map(lambda n: model.complete([{"role": "user", "content": str(n)}], []).text, range(200))
    assert list(replies) == [str(n) for n in range(200)]


def test_a_closed_model_refuses(model):
    model.close()
    assert "shutting down" in failure_of(model)


def test_start_up_does_not_load_the_client_libraries():
    code = (
        "import sys; from foureyes_graphs.model import Model; Model('m', 'key', 'http://127.0.0.1', 1).close();"
        "print({'openai', 'langchain_deepseek'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_long_limits_are_enforced_but_not_sent():
    long, short = Annotated[str, Field(max_length=2000)], Annotated[str, Field(max_length=75)]

    @read_only
    def note(title: short, lines: Annotated[list[long], Field(max_length=5000)], maxLength: long | None = None) -> str:
        """Take a note."""
        return title

    assert function_of(note)["function"]["parameters"]["properties"] == {
        "title": {"type": "string", "maxLength": 75},
        "lines": {"type": "array", "items": {"type": "string"}},
        "maxLength": {"anyOf": [{"type": "string"}, {"type": "null"}], "default": None},
    }
    with pytest.raises(ToolError, match="lines"):
        note.validate({"title": "Long", "lines": ["x" * 2001]})
