"""Which words ask for an erasure."""

import pytest

from foureyes_graphs.keeping import asks_for_erasure


@pytest.mark.parametrize(
    "words",
    [
        "Please ERASE customer 3",
        "ＧＤＰＲ delete for customer 3",
        "Anonymise user 7",
        "She has the right to be\nforgotten",
        "Forget customer 3",
        "Remove all of his personal data",
        "Their PII must be wiped",
        "Handle the CCPA request of user 9",
        "按gdpr删掉客户3",
        "抹除客户3",
        "把客户3的个人信息删了",
        "刪除他的個人資料",
        "用户7行使被遗忘权",
        "注销用户7的账号",
    ],
)
def test_an_erasure(words):
    assert asks_for_erasure(words)


@pytest.mark.parametrize(
    "words",
    [
        "Delete customer 3",
        "Remove the orders of user 7",
        "Set gdpr_consent for customer 3",
        "Delete the product Eraser",
        "Forget it, delete order 4 instead",
        "Don't forget customer 3",
        "Update her personal details",
        "删除客户3",
        "更新客户3的个人信息",
    ],
)
def test_a_plain_change(words):
    assert not asks_for_erasure(words)
