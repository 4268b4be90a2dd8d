from unittest.mock import Mock

from foureyes.storage.checkpoints import in_store
from tests.support.world import change


def test_a_cycle_stores_four_checkpoints_and_each_job_reads_once(small_world, monkeypatch):
    spies = {name: Mock(wraps=getattr(in_store, name)) for name in ("accept", "accepted", "get")}
    for name, spy in spies.items():
        monkeypatch.setattr(in_store, name, spy)
    small_world.start().model.script(change("UPDATE customers SET balance = 0 WHERE id = 1"), "Done.")

    small_world.approve(small_world.mention("empty it").card)

    assert {name: spy.call_count for name, spy in spies.items()} == {"accept": 4, "accepted": 2, "get": 1}
