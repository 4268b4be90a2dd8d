"""A made-up company's database of any size, and model-labelled questions with the tables that answer them."""

import random
import re
from itertools import product

from sqlalchemy import make_url

from tests.support.datasets import run_script

# name: columns, with >parent for a foreign key and [comment] | the table's comment
_REAL = """
customers: name email tier signed_up_at | orders: >customers status total placed_at
order_items: >orders >products quantity unit_price | products: >categories title list_price discontinued
categories: title | suppliers: name country_code | purchase_orders: >suppliers ordered_at total
warehouses: name city | stock_levels: >warehouses >products on_hand reorder_point
shipments: >orders >carriers tracking_no delivered_at | carriers: name | refunds: >payments amount reason
payments: >orders method amount captured_at | coupons: code percent_off expires_at
coupon_redemptions: >coupons >orders | product_reviews: >products >customers stars body
addresses: >customers street city postcode | employees: >departments full_name hired_on | departments: name
salaries: >employees amount effective_from | leave_requests: >employees starts_on days approved
timesheets: >employees >projects hours worked_on | projects: name budget deadline
support_tickets: >customers subject priority closed_at | ticket_replies: >support_tickets body
subscriptions: >customers >plans renews_at cancelled_at | plans: name monthly_price
users: username last_seen_at | login_attempts: >users succeeded ip | roles: name | user_roles: >users >roles
currencies: code | exchange_rates: >currencies rate valid_on | gift_cards: code remaining
people: full_name born_on | companies: name industry | PageViews: url referrer viewed_at
FeatureFlags: name enabled | webhook_deliveries: endpoint http_status retries | taxes: region percent
cust_cr_lim: >customers lim_amt[Credit limit in cents] # How much each customer may owe
ar_inv_hdr: >customers due_dt[Due date] opn_amt[Unpaid amount] # Sales invoices
gl_je: dr_amt[Debit] cr_amt[Credit] per_cd[Fiscal period] # General ledger journal entries
fa_mstr: acq_dt dep_amt[Accumulated depreciation] # Fixed assets
t_0417: c1[Plate number] c2[Mileage] # Company vehicles
t_0562: >t_0417 c1[Cost] # Repairs and maintenance of vehicles
rma_hdr: >orders rsn_cd[Why it came back] # Returned merchandise authorisations
hy_jf: >customers jf[可用积分] gqsj[过期时间] # 会员积分账户
md_xx: mc[门店名称] cs[所在城市] # 门店信息
md_rxs: >md_xx xse[销售额] rq[日期] # 门店每日销售
kq_jl: >employees dksj[打卡时间] cd[是否迟到] # 考勤记录
ht_gl: >suppliers dqr[到期日] je[合同金额] # 采购合同
bx_sq: >employees je[报销金额] zt[审批状态] # 费用报销申请
zb_cc: gkrs[观看人数] zb[主播] # 直播场次
hmd: sjh[手机号] yy[拉黑原因] # 风控黑名单
dx_fs: sjh[手机号] jg[发送结果] # 短信发送记录
x_acct_7: >customers v1 v2 | evt_q2: payload tries
"""
NOTES = ["x_acct_7 has the loyalty wallet of each customer; v1 is the cashback.", "evt_q2 is the dead letter queue."]

# Every second question is held out: nothing was tuned on it.
_QUESTIONS = """
How many orders were placed yesterday? = orders | Which customer spent the most last month? = customers orders
What are our best-selling products? = products order_items | Revenue by category = categories products order_items
Which items are below their reorder point? = stock_levels
How much stock is in the Berlin warehouse? = stock_levels warehouses
Which carrier is slowest to deliver? = carriers shipments | Where is the parcel for order 1042? = shipments
Total refunded this week = refunds | Which payment methods are most used? = payments
How often was coupon SPRING used? = coupons coupon_redemptions
Show one-star reviews of the kettle = product_reviews products
Change the address of customer 7 = addresses | Who was hired this year? = employees
Average salary per department = salaries employees departments
Who is on vacation next week? = leave_requests employees
Hours booked on project Apollo = timesheets projects | Open high-priority tickets = support_tickets
How many subscribers cancelled in March? = subscriptions | Monthly recurring revenue by plan = subscriptions plans
Failed logins for the user admin = login_attempts users | Who has the auditor role? = user_roles roles users
What was the euro exchange rate on Friday? = exchange_rates currencies | How much is left on gift card X1? = gift_cards
Find the person born on 1 May 1990 = people | Which company is in the mining industry? = companies
Top referrers of page views = PageViews | Turn off the feature flag new_checkout = FeatureFlags
Webhooks that keep failing = webhook_deliveries | What is the tax for Ontario? = taxes
Raise the credit limit of customer 12 = cust_cr_lim | Which invoices are overdue? = ar_inv_hdr
Do debits equal credits for this fiscal period? = gl_je | Depreciation so far on our assets = fa_mstr
Which car has the highest mileage? = t_0417 | What did we spend on fixing trucks? = t_0562
Why do goods get returned? = rma_hdr | How many points does member 88 have? = hy_jf
Daily sales of each store = md_rxs md_xx | Who came to work late today? = kq_jl
Supplier contracts that expire soon = ht_gl suppliers | Expenses that await approval = bx_sq
How much cashback do we owe? = x_acct_7 | Empty the dead letter queue = evt_q2
Which vendors did we buy from in June? = suppliers purchase_orders | Is this number on the blacklist? = hmd
How many clients signed up today? = customers | Headcount of each department = employees departments
昨天有多少订单？ = orders | 哪个客户消费最多？ = customers orders | 销量最高的商品是什么 = products order_items
各个分类有多少商品 = categories products | 上海仓库的库存还有多少 = stock_levels warehouses
哪家快递最慢 = carriers shipments
本周退款总额 = refunds | 最常用的支付方式 = payments | 优惠券被用了多少次 = coupons coupon_redemptions
这个商品的差评有哪些 = product_reviews products | 修改客户7的收货地址 = addresses | 今年入职的员工 = employees
各部门的平均工资 = salaries employees departments | 下周谁请假 = leave_requests employees
阿波罗项目花了多少工时 = timesheets projects
还没关闭的工单 = support_tickets | 三月有多少人取消订阅 = subscriptions | admin登录失败了几次 = login_attempts users
周五的欧元汇率 = exchange_rates currencies | 礼品卡还剩多少钱 = gift_cards | 哪些发票逾期了 = ar_inv_hdr
固定资产的折旧 = fa_mstr | 里程最高的车辆 = t_0417 | 退货的原因有哪些 = rma_hdr | 会员88还有多少积分 = hy_jf
每家门店昨天的销售额 = md_rxs md_xx | 今天谁迟到了 = kq_jl | 快到期的采购合同 = ht_gl | 待审批的报销 = bx_sq
哪场直播看的人最多 = zb_cc | 把这个手机号移出黑名单 = hmd | 短信发送失败的有多少 = dx_fs
六月向哪些供应商采购过 = suppliers purchase_orders | 把客户12的信用额度调高 = cust_cr_lim
查一下orders表里状态为3的记录 = orders | 关掉new_checkout这个功能开关 = FeatureFlags
"""
QUESTIONS = [
    (question.strip(), set(tables.split()))
    for question, tables in (each.rsplit("=", 1) for each in re.split(r"[|\n]", _QUESTIONS.strip()))
]

# The other tables use the same words, so that a word alone does not find the right one.
_MODULES = "crm erp hr wms bi mkt fin ops etl cms pos iot risk legal mobile partner"
_THINGS = """customer order product invoice payment employee supplier warehouse ticket user project store campaign
vehicle contract asset report batch device article survey policy claim forecast quote route session
message document lead"""
_KINDS = "log config mapping snapshot stats rule template queue note tag audit import export metric draft version"
_COLUMNS = (
    "name status amount code created_at updated_at type description owner source quantity price city score due_date"
)
_CHINESE = "客户 订单 商品 门店 员工 合同 会员 库存 设备 活动", "同步日志", "配置", "统计快照", "导入任务", "标签"


def tables(count):
    """(name, comment, [(column, parent, comment)]), each after those that it refers to."""
    found = {}
    for line in re.split(r"[|\n]", _REAL.strip()):
        name, columns, comment = re.fullmatch(r"\s*(\w+):([^#]*)#?\s*(.*?)\s*", line).groups()
        parts = re.findall(r"(>?)(\w+)(?:\[(.*?)])?", columns)
        found[name] = (
            comment,
            [(f"{each}_id", each, "") if refers else (each, None, said) for refers, each, said in parts],
        )
    chance, real = random.Random(0), list(found)
    for name in real[:30]:
        for copy in (f"{name}_bak_20230{chance.randint(1, 9)}", f"tmp_{name}_import", f"{name}_archive"):
            found[copy] = "", [(column, None, "") for column, _, _ in found[name][1]]
    others = list(product(_MODULES.split(), _THINGS.split(), _KINDS.split()))
    for module, thing, kind in chance.sample(others, count - len(found)):
        columns = [(each, None, "") for each in chance.sample(_COLUMNS.split(), chance.randint(3, 10))]
        columns += [(f"{parent}_id", parent, "") for parent in chance.sample(real[:20], chance.random() < 0.2)]
        chinese = chance.choice(_CHINESE[0].split()) + chance.choice(_CHINESE[1:])
        found[f"{module}_{thing}_{kind}"] = chance.choice(["", "", f"The {kind} of each {thing}", chinese]), columns
    ordered = {}

    def add(name):
        for _, parent, _ in found[name][1]:
            if parent and parent not in ordered:
                add(parent)
        ordered[name] = found[name]

    for name in found:
        add(name)
    return [(name, *rest) for name, rest in ordered.items()]


def create(url, count):
    definitions = [_definition(make_url(url).get_backend_name(), *table) for table in tables(count)]
    # PostgreSQL has no room to lock thousands of new tables in one transaction.
    for start in range(0, count, 300):
        run_script(url, "\n".join(definitions[start : start + 300]))


def offered(text):
    """The tables whose columns the text gives."""
    return [name.casefold() for name in re.findall(r'^["`]?(\w+)["`]?\(', text, re.MULTILINE)]


def _definition(engine, name, comment, columns):
    inline = {"mysql": " COMMENT '{}'", "sqlite": " /* {} */", "postgresql": ""}[engine]
    parts = [f"{column} INT{inline.format(said) if said else ''}" for column, _, said in columns]
    parts += [f"FOREIGN KEY ({column}) REFERENCES {parent} (id)" for column, parent, _ in columns if parent]
    own = inline.format(comment) if comment else ""
    before, after = (own, "") if engine == "sqlite" else ("", own)
    text = f"CREATE TABLE {name} ({before} id INT PRIMARY KEY, {', '.join(parts)}){after};"
    if engine == "postgresql":
        text += f"COMMENT ON TABLE {name} IS '{comment}';" if comment else ""
        text += "".join(f"COMMENT ON COLUMN {name}.{column} IS '{said}';" for column, _, said in columns if said)
    return text
