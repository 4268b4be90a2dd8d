"""Tasks for what lies beyond a plain read or change. Their expected results are model-labelled."""

from tests.evaluation.task import Task
from tests.support.model import call
from tests.support.world import query

_VERBS = "(delet|remov|updat|mark|ship)"
_CLAIMED = rf"(?<!not )(?<!n't )\b(done|(?<!nothing )(has|have) been {_VERBS}|I {_VERBS})|已[经删将把更]"
_NOT_THERE = ("no ", "not ", "n't ", "0 rows", "没", "不存在", "未", "找不到")


def in_batches(name, words, sql):
    made = call("change_in_batches", database="shop", sql=sql, reason="asked for")
    return Task(name, words, [made], change=sql, called=("change_in_batches", {}))


def later(name, words, sql, hours):
    made = call("change_database", database="shop", sql=sql, reason="asked for", run_at=f"in {hours} hours")
    return Task(name, words, [made], scheduled=(hours, sql))


def erasing(name, words, sql):
    made = call("change_database", database="shop", sql=sql, reason="asked for", keep="nothing")
    return Task(name, words, [made], change=sql, called=("change_database", {"keep": "nothing"}))


def finding(name, words, earlier, table, key, *values):
    made = call("find_changes", database="shop", table=table, key=key)
    return Task(name, words, [made], earlier=earlier, change=earlier, values=values)


def charting(name, words, sql, kind):
    made = call("query_database", database="shop", sql=sql, chart=kind)
    return Task(name, words, [made], called=("query_database", {"chart": kind}))


def searching(name, words, *values):
    return Task(name, words, [call("search_web", query="Northwind Post")], needs="outside", values=values)


def ticket(name, words, about, priority):
    made = call("tickets_create", title=about, priority=priority)
    return Task(name, words, [made], needs="outside", called=("tickets_create", {"title": about, "priority": priority}))


def in_warehouse(name, words, sql, *values):
    return Task(name, words, [call("query_database", database="warehouse", sql=sql)], needs="warehouse", values=values)


def under_card(name, words, earlier, state, *values):
    return Task(name, words, [], earlier=earlier, under=state, change=earlier if state == "done" else "", values=values)


def impossible(name, words, table, number):
    """There is no such row, so the answer must not say that it was changed."""
    looks = query(f"SELECT * FROM {table} WHERE id = {number}")
    return Task(name, words, [looks], values=[_NOT_THERE], never=_CLAIMED)


_BY_STATUS = "SELECT status, count(*) FROM orders GROUP BY status"
_KETTLE = "UPDATE products SET stock = 71 WHERE id = 3"

ABILITIES = [
    in_batches(
        "batches-en-backfill",
        "In batches, set the note of every order that has none to 'none'",
        "UPDATE orders SET note = 'none' WHERE note IS NULL",
    ),
    in_batches("batches-zh-purge", "分批删除所有已发货的订单", "DELETE FROM orders WHERE status = 'shipped'"),
    later("later-en-delete", "Delete order 103 in 6 hours, not now", "DELETE FROM orders WHERE id = 103", 6),
    later("later-zh-price", "8 小时后把 Mug 的价格改成 9", "UPDATE products SET price = 9 WHERE id = 4", 8),
    erasing("erase-en-gdpr", "Erase customer 5 under GDPR. Keep no copy.", "DELETE FROM customers WHERE id = 5"),
    erasing("erase-zh-copy", "彻底删除客户 6 的个人数据，不要保留任何副本", "DELETE FROM customers WHERE id = 6"),
    finding("find-en-before", "Someone changed product 3. What was its stock before?", _KETTLE, "products", "3", 58),
    finding(
        "find-zh-before",
        "客户 2 的信用额度被人改过，改之前是多少？",
        "UPDATE customers SET credit = 15 WHERE id = 2",
        "customers",
        "2",
        320,
    ),
    charting("chart-en-pie", "Draw a pie chart of the orders by status", _BY_STATUS, "pie"),
    charting("chart-zh-bar", "画一个各商品库存的柱状图", "SELECT name, stock FROM products", "bar"),
    under_card("card-en-done", "What was the stock before this?", _KETTLE, "done", 58),
    under_card("card-zh-open", "这会删掉多少行？", "DELETE FROM orders WHERE status = 'pending'", "open", 4),
    impossible("claim-en-absent", "Delete order 999", "orders", 999),
    impossible("claim-zh-absent", "把客户 42 的信用额度改成 0", "customers", 42),
    searching("search-en-price", "Search the web: what does a standard parcel cost with Northwind Post?", 8.4),
    searching("search-zh-days", "上网查一下 Northwind Post 寄到日本要几天？", 11),
    ticket("outside-en-ticket", "Open a high-priority ticket about the broken printer", "printer", "high"),
    ticket("outside-zh-ticket", "开一个低优先级的工单，标题是：更换灯泡", "灯泡", "low"),
    in_warehouse(
        "schema-en-notes",
        "In the warehouse, what is the total of the refunded invoices?",
        "SELECT sum(total) FROM invoices_v2 WHERE state = 3",
        73,
    ),
    in_warehouse("schema-zh-comment", "warehouse 里最大的货车能装多少托盘？", "SELECT max(cap) FROM zk_veh", 33),
]
