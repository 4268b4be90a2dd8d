import pytest
from hypothesis import given
from hypothesis import strategies as st

from foureyes.playground.markup import mangle, parse


@pytest.mark.parametrize(
    ("typed", "received"),
    [
        ("a < b && c > d &lt;", "a &lt; b &amp;&amp; c &gt; d &amp;lt;"),
        ("`SELECT c.id, c.price`", "`SELECT <http://c.id|c.id>, c.price`"),
        ("c.id_old, c.identity, 1.5", "c.id_old, c.identity, 1.5"),
        ("email = 'a.b@c.co'", "email = '<mailto:a.b@c.co|a.b@c.co>'"),
        ("(https://a.example/?x=1&y=2)", "(<https://a.example/?x=1&amp;y=2>)"),
        ("查apple.com", "查<http://apple.com|apple.com>"),
        ("<@U1> @here <!channel>", "<@U1> <!here> &lt;!channel&gt;"),
    ],
)
def test_typed_text_is_mangled_as_in_slack(typed, received):
    assert mangle(typed) == received


@given(
    st.lists(st.sampled_from(["c.id", "a@b.co", "https://a.example", "&amp;", "@here", *"<>&|' \n.北"])).map("".join)
)
def test_mangled_text_reads_as_it_was_typed(typed):
    assert "".join(span.text for span in parse(mangle(typed), markup=False)) == typed


@pytest.mark.parametrize(
    ("text", "spans"),
    [
        ("*a _b_*", [("a ", ("bold",)), ("b", ("bold", "italic"))]),
        ("feels_like, temp_min, 2 * 3 * 4", [("feels_like, temp_min, 2 * 3 * 4", ())]),
        ("`*a*`", [("*a*", ("code",))]),
        ("_<https://a.example/_x_|a>_", [("a", ("italic",))]),
        ("```\na\n```\n&gt; b", [("a\n", ("pre",)), ("b\n", ("quote",))]),
    ],
)
def test_styles(text, spans):
    assert [(span.text, span.styles) for span in parse(text)] == spans
