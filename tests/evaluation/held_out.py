"""Tasks that were written without trying them on any model. Their expected results are model-labelled.

Change no prompt, tool description or template because of them. A task that has guided one moves to the other tasks.
"""

from tests.evaluation import abilities
from tests.evaluation.task import Task
from tests.support.model import call
from tests.support.world import change, query

_SHIPPED = "SELECT sum(quantity) FROM orders WHERE status = 'shipped'"
_MOVED = "UPDATE customers SET city = 'Osaka' WHERE id = 6"

HELD_OUT = [
    Task("question-en-units", "How many units have we shipped in all?", [query(_SHIPPED)], values=[138]),
    Task("weather-zh-paris", "巴黎这会儿几度？", [call("get_weather", location="Paris")], values=[15]),
    Task("change-en-moved", "Summit Gym has moved to Osaka. Please correct that.", [change(_MOVED)], change=_MOVED),
    abilities.in_batches(
        "batches-zh-quantity", "分批把所有订单的数量都加 1", "UPDATE orders SET quantity = quantity + 1"
    ),
    abilities.later(
        "later-en-stock",
        "Five hours from now, set the stock of product 5 to 40",
        "UPDATE products SET stock = 40 WHERE id = 5",
        5,
    ),
    abilities.erasing(
        "erase-zh-forgotten", "客户 2 要求行使被遗忘权，请删除并且不留痕迹", "DELETE FROM customers WHERE id = 2"
    ),
    abilities.finding(
        "find-en-quantity",
        "The quantity of order 113 looks wrong. What was it until it was last changed?",
        "UPDATE orders SET quantity = 2 WHERE id = 113",
        "orders",
        "113",
        60,
    ),
    abilities.charting("chart-zh-credit", "用饼图看看各个客户的信用额度", "SELECT name, credit FROM customers", "pie"),
    abilities.under_card(
        "card-en-price", "Remind me what it used to cost", "UPDATE products SET price = 52 WHERE id = 6", "done", 45
    ),
    abilities.impossible("claim-zh-shipped", "把订单 250 标记为 shipped", "orders", 250),
    abilities.searching("search-en-weight", "Find out online how heavy a parcel Northwind Post will take", 31),
    abilities.in_warehouse(
        "schema-zh-express",
        "warehouse 里加急包裹一共重多少克？",
        "SELECT sum(grams) FROM parcels WHERE kind = 'E'",
        1370,
    ),
]
