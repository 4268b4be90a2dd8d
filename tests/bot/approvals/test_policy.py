import re
import tomllib
from datetime import timedelta
from pathlib import Path

import pytest

from foureyes.approvals.policy import Facts, Policy, judge
from foureyes.settings.loading import parse
from foureyes_tools import Touch

DOCS = Path(__file__).parents[3] / "docs"


def policy(*rules, **defaults):
    return Policy(channel="C01", approvers=["U01"], rules=rules, **defaults)


def facts(*touches, tool="change_database", risk="high", **more):
    touches = [Touch(table, kinds.split(), rows) for table, kinds, rows in touches]
    return Facts(tool=tool, database="shop", risk=risk, touches=touches, **more)


def needed(chosen, known):
    terms = judge(chosen, known)
    return "denied" if terms.denied_by else max((each.required for each in terms.requirements), default=0)


SMALL = {"max_rows": 10, "required": 0}
BIG = {"min_rows": 100, "required": 2}


@pytest.mark.parametrize(
    ("rules", "known", "expected"),
    [
        ([], facts(("t", "update", 1)), 1),
        ([], facts(("t", "insert", 1), risk="low"), 0),
        ([SMALL, BIG], facts(("t", "update", 10)), 0),
        ([SMALL, BIG], facts(("t", "update", 11)), 1),
        ([SMALL, BIG], facts(("t", "update", 100)), 2),
        ([SMALL, BIG], facts(("t", "update", None)), 2),
        ([SMALL, BIG], facts(("t", "update", 1), exact=False), 2),
        ([SMALL, BIG], facts(tool="scale"), 2),
        ([SMALL], facts(("t", "update", 6), ("T", "delete", 6)), 1),
        ([SMALL], facts(("t", "update", 6), ("t", "read", None)), 0),
        ([{"required": 3}, SMALL], facts(("t", "update", 1)), 3),
        ([{"table": "a", "required": 0}], facts(("a", "delete", 1), ("b", "delete", 1)), 1),
        ([{"kind": "insert", "required": 0}], facts(("t", "insert delete", 1)), 1),
        (
            [{"kind": "schema", "required": 0}, {"kind": "delete", "deny": True}],
            facts(("t", "schema delete", None)),
            "denied",
        ),
        ([{"table": "public.Orders", "deny": True}], facts(("orders", "update", 1)), "denied"),
        ([{"table": "a.orders", "deny": True}], facts(("b.orders", "update", 1)), 1),
        ([{"table": "t", "kind": "delete", "deny": True}], facts((None, "schema delete", None), is_sql=True), "denied"),
        ([{"table": "t", "deny": True}], facts((None, "admin", None), is_sql=True), 1),
        ([{"table": "t", "kind": "read"}], facts((None, "read", None), risk="read", is_sql=True), 1),
        ([{"table": "t", "kind": "read"}], facts((None, "read", None), risk="read", tool="get_weather"), 0),
        ([{"kind": "read", "min_rows": 9, "deny": True}], facts(("t", "insert", 1), ("s", "read", 0)), "denied"),
        ([{"database": "other", "deny": True}], facts(("t", "update", 1)), 1),
        ([{"exact": False, "required": 2}], facts(("t", "update", None), exact=False), 2),
        ([{"risk": "low", "required": 1}], facts(("t", "insert", 1), risk="low"), 1),
        ([{"required": 0}], facts(("t", "update", 1), by_people=True), 1),
        ([{"table": "t", "required": 2}], facts(("t", "read", None), tool="query_database", risk="read"), 0),
        ([{"table": "t", "kind": "read"}], facts(("t", "read", None), tool="query_database", risk="read"), 1),
        ([{"tool": "table_sizes"}], facts(tool="table_sizes", risk="read"), 1),
        ([{"table": "s", "kind": "read", "deny": True}], facts(("t", "insert", 1), ("s", "read", None)), "denied"),
    ],
)
def test_what_a_request_needs(rules, known, expected):
    assert needed(policy(*rules), known) == expected


def test_each_table_brings_its_own_approvers_and_the_soonest_expiry_holds():
    rules = {"table": "a", "approvers": ["S0A"], "expires": "never"}, {"table": "b", "required": 2, "expires": "1h"}

    terms = judge(policy(*rules), facts(("a", "update", 1), ("b", "update", 1), ("c", "update", 1)))

    assert [(each.approvers, each.required) for each in terms.strictest] == [(("U01",), 2), (("S0A",), 1)]
    assert terms.expires == timedelta(hours=1)
    assert judge(policy(*rules), facts(("a", "update", 1))).expires is None


def test_the_policy_pages_examples_load_and_do_what_it_says():
    found = re.findall(r"### (Solo|Small team|Regulated)\n.*?```toml\n(.*?)```", (DOCS / "policy.md").read_text(), re.S)
    solo, team, regulated = (parse(tomllib.loads(text), Path("x.toml"), {}).approvals for _, text in found)
    one_row, many = facts(("orders", "update", 1)), facts(("orders", "delete", 500))
    index = facts(("orders", "schema", None), exact=False)

    assert (solo.self_approval, needed(solo, many)) == (True, 1)
    assert [needed(team, each) for each in (facts(("notes", "update", 1)), one_row, many, index)] == [0, 1, 2, 2]
    assert [needed(regulated, each) for each in (one_row, facts(("ledger", "delete", 1)))] == [2, "denied"]
    assert needed(regulated, facts(("salaries", "read", None), risk="read")) == 1
