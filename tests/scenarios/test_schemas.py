"""Notes, comments and a large schema on their way to the model."""

from tests.support import large_schema
from tests.support.datasets import run_script
from tests.support.world import query

SETTINGS = """
[databases.shop]
notes = "In orders, status 3 means refunded, and 4 lost."
[databases.erp]
url = "{erp}"
users = ["U0REQUESTER"]
notes = ["x_acct_7 is for cashback."]
[[approvals.rules]]
kind = "read"
table = "ht_gl"
deny = true
"""


def test_the_model_gets_the_tables_notes_and_comments_that_this_person_may_use(small_world, new_database):
    large_schema.create(erp := new_database("sqlite"), 600)
    run_script(small_world.shop_url, "CREATE TABLE kinds (code INT /* 7 is a gift */)")
    world = small_world.start(SETTINGS.format(erp=erp))
    world.model.script(query("SELECT 1"), "Two.", "Three.", "No idea.")

    world.mention("今天谁迟到了？ Also see ht_gl.").mention("and yesterday?")
    world.mention("今天谁迟到了？", by=world.bystander)

    first, second, follow_up, outsider = (each["messages"][0]["content"] for each in world.model.requests)
    assert first == second, "the provider can cache a turn's prompt"
    for text in (first, follow_up):
        assert {"kq_jl", "ht_gl"} <= set(large_schema.offered(text))
        assert "是否迟到" in text and "is for cashback" in text and "合同金额" not in text
    assert "- In orders, status 3 means refunded, and 4 lost." in outsider and "7 is a gift" in outsider
    assert "kq_jl" not in outsider and "cashback" not in outsider
