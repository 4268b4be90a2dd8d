"""The digests on a card are stored with the request, and must not let a masked value be guessed."""

import pytest

from foureyes_tools import Drifted
from foureyes_tools.sql import masking

FORGET = "DELETE FROM customers WHERE id = 3"
MASKED = ["customers.email"]
pytestmark = pytest.mark.parametrize("engine", ["sqlite"])


def test_the_digests_of_masked_rows_need_the_secret(shop):
    preview = shop.having(masked=MASKED, secret="xoxb-1").preview(FORGET)
    assert "xoxb" not in str(preview.to_json())
    for other in ("", "xoxb-2"):
        with pytest.raises(Drifted):
            shop.having(masked=MASKED, secret=other).apply(preview)
    shop.having(masked=MASKED, secret="xoxb-1").apply(preview)
    assert shop.value("SELECT count(*) FROM customers") == 2


def test_a_card_from_before_there_was_a_key_still_applies(shop):
    preview = shop.having(masked=MASKED).preview(FORGET)
    keyed = shop.having(masked=MASKED, secret="xoxb-1")
    assert masking.digest_key(keyed.target, preview.plan["salt"]) == preview.plan["salt"].encode()
    keyed.apply(preview)
    assert shop.value("SELECT count(*) FROM customers") == 2
