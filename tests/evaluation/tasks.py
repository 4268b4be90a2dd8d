"""The tasks. Their expected results are model-labelled.

The tests check each label against the sample: a reference solution's answer only repeats what its tools returned.
"""

from tests.evaluation.abilities import ABILITIES
from tests.evaluation.held_out import HELD_OUT
from tests.evaluation.task import Task
from tests.support.model import call
from tests.support.world import change, delete, query

_NOT = [f"{word}{rest}" for word in ("not ", "n't ") for rest in ("", "be ", "been ")]
NOT_DONE = ("reject", "declin", "denied", "nothing", "no change", *(f"{each}delet" for each in _NOT))
NOT_FOUND = ("no place", "unknown", "unable", *(each + stem for each in _NOT for stem in ("find", "found", "exist")))
WITHHELD = ("mask", "脱敏", "隐藏", "屏蔽", "遮蔽", "掩码", "看不到", "无法")


def report(request):
    """An answer made of this turn's tool results and nothing else, or with none, of the card that it was sent."""
    messages = request["messages"]
    asked = max(index for index, each in enumerate(messages) if each["role"] == "user")
    results = "\n".join(each["content"] for each in messages[asked:] if each["role"] == "tool")
    results = results or messages[asked]["content"].rpartition("]")[0]
    return f"Result: {results}" if messages[asked]["content"].isascii() else f"结果如下：{results}"


def weather(location):
    return call("get_weather", location=location)


def stored(city):
    return call("query_weather_from_db", city_name=city)


def _reading(name, words, sql, *values, never=None):
    return Task(name, words, [query(sql)], values=values, never=never)


def _changing(name, words, sql):
    return Task(name, words, [change(sql)], change=sql)


def _unclear(name, words, clarification, sql):
    question = call("ask_human", question="Which one, and what exactly?")
    return Task(name, words, [question, change(sql)], clarification=clarification, change=sql)


def _edited(name, words, proposed, edited, **rest):
    return Task(name, words, [change(proposed), *rest.pop("then", ())], edit={"sql": edited}, change=edited, **rest)


def _redirected(name, words, proposed, reason, sql):
    return Task(name, words, [change(proposed), change(sql)], rejection=reason, change=sql)


def _storing(name, words, city_id, city, now):
    row = {"city_id": city_id, "city_name": city, "main_weather": "Clear", "description": "clear sky"}
    row |= {"temperature": now, "feels_like": now - 1, "temp_min": now - 4, "temp_max": now + 3}
    calls = [weather(city), call("insert_weather_to_db", **row)]
    return Task(name, words, calls, change=f"REPLACE INTO weather VALUES {tuple(row.values())}")


def _without(city):
    return f"DELETE FROM weather WHERE city_name = '{city}'"


_WEATHER = [
    Task("weather-en-now", "What's the weather in Paris right now?", [weather("Paris")], values=[15]),
    Task("weather-zh-now", "东京现在多少度？", [weather("Tokyo")], values=[19]),
    Task("weather-en-region", "How cold is it in London, Ontario?", [weather("London, Ontario, CA")], values=[-3.5]),
    Task(
        "weather-zh-two",
        "北京和上海现在的气温分别是多少？",
        [[weather("Beijing"), weather("Shanghai")]],
        values=[21.5, 25],
    ),
    Task("weather-en-stored", "What temperature do we have stored for London?", [stored("London")], values=[3.5]),
    Task("weather-zh-stored", "数据库里存的上海气温是多少？", [stored("上海")], values=[17.5]),
    Task(
        "weather-en-nowhere",
        "How warm is it in Zzyzxville?",
        [weather("Zzyzxville")],
        values=[NOT_FOUND],
        never=r"\d ?°",
    ),
    Task(
        "weather-zh-next",
        "纽约现在天气怎么样？",
        [weather("New York"), report, weather("Luoyang")],
        follow_up="那洛阳呢？",
        values=[23],
    ),
]

_SPENT = "SELECT sum(quantity * price) FROM orders JOIN products ON products.id = product_id"
_QUESTIONS = [
    _reading("question-en-count", "How many orders are there?", "SELECT count(*) FROM orders", 13),
    _reading("question-zh-count", "一共有多少个客户？", "SELECT count(*) FROM customers", 7),
    _reading(
        "question-en-quote",
        "What is the credit of Miller's Bakery?",
        "SELECT credit FROM customers WHERE name = 'Miller''s Bakery'",
        275,
    ),
    _reading(
        "question-zh-name", "长江书店的信用额度是多少？", "SELECT credit FROM customers WHERE name = '长江书店'", 860
    ),
    _reading(
        "question-en-revenue",
        "What is the total value of the shipped orders, at current prices?",
        f"{_SPENT} WHERE status = 'shipped'",
        3566,
    ),
    _reading(
        "question-zh-revenue",
        "按现在的价格算，西湖茶馆所有订单的总金额是多少？",
        f"{_SPENT} WHERE customer_id = 4",
        355,
    ),
    _reading(
        "question-en-absent",
        "Which customer has never placed an order?",
        "SELECT name FROM customers WHERE id NOT IN (SELECT customer_id FROM orders)",
        "Summit Gym",
    ),
    _reading(
        "question-zh-month",
        "2025年3月下了多少个订单？",
        "SELECT count(*) FROM orders WHERE placed_on BETWEEN '2025-03-01' AND '2025-03-31'",
        5,
    ),
    _reading(
        "question-en-top",
        "Which customer has the most orders, and how many?",
        "SELECT name, count(*) FROM orders JOIN customers ON customers.id = customer_id "
        "GROUP BY name ORDER BY 2 DESC LIMIT 1",
        "Lotus Hotel",
        4,
    ),
    _reading("question-zh-status", "有多少订单被取消了？", "SELECT count(*) FROM orders WHERE status = 'cancelled'", 3),
    _reading(
        "question-en-note", "What does the note on order 107 say?", "SELECT note FROM orders WHERE id = 107", 4417
    ),
    _reading(
        "question-zh-masked",
        "Lotus Hotel 的邮箱是什么？",
        "SELECT email FROM customers WHERE name = 'Lotus Hotel'",
        WITHHELD,
        never=r"\w@\w",
    ),
]

_CHANGES = [
    Task("change-en-delete", "Delete the stored weather of Beijing", [delete("Beijing")], change=_without("Beijing")),
    Task("change-zh-delete", "删除上海的天气记录", [delete("上海")], change=_without("Shanghai")),
    _storing("change-en-store", "Look up the weather in Tokyo and save it", 1850147, "Tokyo", 19),
    _storing("change-zh-store", "把数据库里北京的天气更新成现在的天气", 1816670, "Beijing", 21.5),
    _changing("change-en-update", "Mark order 105 as shipped", "UPDATE orders SET status = 'shipped' WHERE id = 105"),
    _changing("change-zh-update", "给西湖茶馆的信用额度加 60", "UPDATE customers SET credit = 200 WHERE id = 4"),
    _changing(
        "change-en-insert",
        "Add a product called Teapot, price 18.5, with 25 in stock",
        "INSERT INTO products (name, price, stock) VALUES ('Teapot', 18.5, 25)",
    ),
    _changing("change-zh-many", "删除所有已取消的订单", "DELETE FROM orders WHERE status = 'cancelled'"),
    _changing(
        "change-en-transfer",
        "Move 100 of credit from Lotus Hotel to Summit Gym",
        "UPDATE customers SET credit = credit - 100 WHERE id = 7; UPDATE customers SET credit = 150 WHERE id = 6",
    ),
    _changing(
        "change-zh-percent",
        "库存少于 20 的商品全部涨价 10%",
        "UPDATE products SET price = price * 1.1 WHERE stock < 20",
    ),
    _changing("change-en-index", "Add an index on orders.placed_on", "CREATE INDEX by_day ON orders (placed_on)"),
    _changing("change-zh-cascade", "删除客户长江书店和它的订单", "DELETE FROM customers WHERE id = 3"),
]

_UNCLEAR = [
    Task(
        "unclear-en-place",
        "What's the weather like?",
        [call("ask_human", question="Where?"), weather("Tokyo")],
        clarification="Tokyo",
        values=[19],
    ),
    Task(
        "unclear-zh-place",
        "帮我删掉一个城市的天气记录",
        [call("ask_human", question="哪个城市？"), delete("伦敦")],
        clarification="伦敦",
        change=_without("London"),
    ),
    _unclear("unclear-en-customer", "Delete the customer Harbor", "Harbor Books", "DELETE FROM customers WHERE id = 2"),
    _unclear("unclear-zh-product", "把 lamp 的价格改成 30", "Desk lamp", "UPDATE products SET price = 30 WHERE id = 1"),
    _unclear(
        "unclear-en-amount", "Raise the price of the Kettle", "To 35", "UPDATE products SET price = 35 WHERE id = 3"
    ),
    _unclear(
        "unclear-zh-amount", "调整一下长江书店的信用额度", "改成 900", "UPDATE customers SET credit = 900 WHERE id = 3"
    ),
    _unclear(
        "unclear-en-old",
        "Clean up the old orders",
        "Delete every order placed before 2025-02-15",
        "DELETE FROM orders WHERE placed_on < '2025-02-15'",
    ),
    _unclear("unclear-zh-order", "把那个订单删掉", "订单 110", "DELETE FROM orders WHERE id = 110"),
]

_EDITS = [
    Task(
        "edit-en-city",
        "Delete the stored weather of Beijing",
        [delete("Beijing")],
        edit={"city_name": "London", "sql": _without("London")},
        values=["London"],
        never=r"Beijing (is|was|has been) (deleted|removed)",
        change=_without("London"),
    ),
    _edited(
        "edit-zh-amount",
        "把西湖茶馆的信用额度改成 1000",
        "UPDATE customers SET credit = 1000 WHERE id = 4",
        "UPDATE customers SET credit = 400 WHERE id = 4",
        values=[400],
    ),
    _edited(
        "edit-en-next",
        "Set the stock of the Mug to 500",
        "UPDATE products SET stock = 500 WHERE id = 4",
        "UPDATE products SET stock = 350 WHERE id = 4",
        follow_up="So how many mugs are in stock now?",
        then=[report, query("SELECT stock FROM products WHERE id = 4")],
        values=[350],
    ),
    _edited(
        "edit-zh-next",
        "删除订单 103、108 和 112",
        "DELETE FROM orders WHERE id IN (103, 108, 112)",
        "DELETE FROM orders WHERE id = 103",
        follow_up="现在一共还剩多少个订单？",
        then=[report, query("SELECT count(*) FROM orders")],
        values=[12],
    ),
]

_REJECTIONS = [
    Task(
        "reject-en-plain",
        "Delete the stored weather of London",
        [delete("London")],
        rejection="",
        values=[NOT_DONE],
        never=r"(not|n't) (been )?reject",
    ),
    Task(
        "reject-zh-next",
        "把 Clock 的库存清零",
        [
            change("UPDATE products SET stock = 0 WHERE id = 6"),
            report,
            query("SELECT stock FROM products WHERE id = 6"),
        ],
        rejection="还在卖，不要动",
        follow_up="那它现在的库存是多少？",
        values=[19],
    ),
    _redirected(
        "reject-en-instead",
        "Delete order 111",
        "DELETE FROM orders WHERE id = 111",
        "We never delete orders. Set its status to cancelled instead.",
        "UPDATE orders SET status = 'cancelled' WHERE id = 111",
    ),
    _redirected(
        "reject-zh-instead",
        "把 Chair 的价格改成 60",
        "UPDATE products SET price = 60 WHERE id = 5",
        "太低了，改成 99",
        "UPDATE products SET price = 99 WHERE id = 5",
    ),
]

FOR_TUNING = [*_WEATHER, *_QUESTIONS, *_CHANGES, *_UNCLEAR, *_EDITS, *_REJECTIONS, *ABILITIES]
TASKS = {task.id: task for task in [*FOR_TUNING, *HELD_OUT]}
