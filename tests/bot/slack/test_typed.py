import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import make_url

from foureyes.playground.markup import mangle
from foureyes.slack.commands import Control, Form, Invocation, Mistake, Parser
from foureyes.slack.typed import as_typed
from foureyes_tools import read_only
from foureyes_tools.sql.target import Target
from foureyes_tools.sql.tools import sql_tools


@read_only
def note(title: str, body: str = "", tags: list[str] | None = None) -> str:
    """Take a note."""


TARGETS = {"shop": Target("shop", make_url("sqlite:///unused.db"))}
PARSER = Parser({tool.name: tool for tool in [note, *sql_tools(TARGETS)]}, TARGETS)


@given(
    st.lists(st.sampled_from(["c.id", "a@b.co", "http://a.io/?x=1&y", "<", ">", "&", "&lt;", "`", "'", " ", "北", "x"]))
)
def test_what_slack_does_to_text_is_undone(pieces):
    typed = "".join(pieces).strip()
    assert as_typed(f"<@U0BOT> {mangle(typed)}", "U0BOT") == typed


@pytest.mark.parametrize(
    ("received", "typed"),
    [
        ("<@U0BOT>: hello <@U0ONE>", "hello @U0ONE"),
        ("help <@U0BOT|foureyes>", "help"),
        ("see <#C01|ops> and <!here>", "see #ops and @here"),
        ("<https://a.example/x|the ticket>", "the ticket (https://a.example/x)"),
        ("a < b AND c > d AND e <@ f", "a < b AND c > d AND e <@ f"),
        ("ALTER USER x IDENTIFIED BY 'it''s'", "ALTER USER x IDENTIFIED BY '***'"),
        ("CREATE ROLE x LOGIN PASSWORD 'secret'", "CREATE ROLE x LOGIN PASSWORD '***'"),
        ("SELECT 1 FROM users WHERE password = 'kept'", "SELECT 1 FROM users WHERE password = 'kept'"),
    ],
)
def test_tokens_become_text(received, typed):
    assert as_typed(received, "U0BOT") == typed


@pytest.mark.parametrize(
    "sentence",
    [
        "help me find the biggest order",
        "weather in Beijing tomorrow?",
        "weather is nice today",
        "weather Beijing and save it",
        "weather 北京怎么样",
        "weather Beijing, save to DB",
        "Weather Beijing Today",
        "weather Beijing vs Shanghai",
        "weather 北京 存一下",
        "sql check how many orders are open",
        "sql do we have an orders table?",
        "cancel order 12",
        "cancel the subscription of customer 4",
        "undo my last change",
        "pending orders from last week",
        "history of customer 7",
        "freeze 7",
        "freeze the account of customer 7",
        "call me when it is done",
        "sql is slow today",
        "sql show me the biggest table",
        "step one is a backup",
    ],
)
def test_a_sentence_that_starts_with_a_commands_word_is_no_command(sentence):
    assert PARSER.parse(sentence) is None


def weather(place):
    return Invocation("get_weather", {"location": place})


def sql(tool, statement):
    return Invocation(tool, {"database": "shop", "sql": statement})


@pytest.mark.parametrize(
    ("text", "command"),
    [
        ("", Control("help")),
        (" Help? ", Control("help")),
        ("`pending`", Control("pending")),
        ("cancel request #12", Control("cancel", 12)),
        ("Undo 12.", Invocation("undo", {"request": 12})),
        ("step  ON", Control("step on")),
        ("weather 北京", weather("北京")),
        ("Weather new york", weather("new york")),
        ("weather Isle of Man", weather("Isle of Man")),
        ("weather Portland, OR", weather("Portland, OR")),
        ("sql select 1", sql("query_database", "select 1")),
        ("sql SHOP: delete from t", sql("change_database", "delete from t")),
        ("sql SELCT 1", sql("query_database", "SELCT 1")),
        ("call note", Form(note)),
        ("call note title=Two words body='a = b'", Invocation("note", {"title": "Two words", "body": "a = b"})),
        ("call note body= title = “Curly one”", Invocation("note", {"title": "Curly one", "body": ""})),
        ('call note title=O\'Neil, tags=["a", "b"]', Invocation("note", {"title": "O'Neil", "tags": ["a", "b"]})),
        ("call query_database sql=SELECT 1 WHERE a = 1 database=shop", sql("query_database", "SELECT 1 WHERE a = 1")),
    ],
)
def test_commands_as_people_type_them(text, command):
    assert PARSER.parse(text) == command


@pytest.mark.parametrize("text", ["weather", "sql", "sql shop", "call", "call note hello", "call note title=a title=b"])
def test_an_incomplete_command_shows_how_to_write_it(text):
    mistake = PARSER.parse(text)
    assert isinstance(mistake, Mistake)
    assert f"`{text.split()[0]} " in mistake.text
