"""The benchmark still runs. Nothing here depends on how fast."""

from dataclasses import replace

import pytest

from foureyes.approvals import audit
from foureyes.settings.sections import State
from foureyes.storage.store import Store
from tests.benchmarks.bots import cycles, report
from tests.benchmarks.bots.__main__ import MEASURES
from tests.benchmarks.bots.filling import fill
from tests.benchmarks.bots.processes import BOTS, FOUREYES
from tests.benchmarks.bots.rig import Rig
from tests.benchmarks.bots.sizes import QUICK

TINY = replace(QUICK, warm_up=1, instant_cycles=1, idle_seconds=0.1, turns=(1, 2, 3), turns_timed=1)


# Three bots start here, which a loaded machine makes slow.
@pytest.mark.timeout(600)
def test_all_three_bots_go_through_the_cycle_and_the_store_can_be_filled(server, tmp_path):
    with Rig(tmp_path, server("postgres"), server("mariadb"), BOTS, TINY, deadline=60) as rig:
        rows = [row for name in ("idle", "instant", "slash", "thread") for row in MEASURES[name](rig)]

        assert all(set(row.cells) == set(BOTS) for row in rows)
        assert {report.line(row, BOTS).count("|") for row in rows} == {report.heading(rig).splitlines()[-1].count("|")}
        assert [bot.cycles for bot in rig.bots.values()] == [6, 6, 6]
        assert rig.model_calls == 2 * 18
        bot = rig.bots[FOUREYES]
        assert len(cycles.outcomes([rig.driver.cycle_alone(bot)])) == 1

        rig.driver.leave_open(bot)
        assert fill(bot.state, 5, 200) == (5, 5, 200)
        state = State(url=bot.state)
        store = Store(state.url, state.takeover_after)
        assert audit.verify(store).problem is None
        store.close()
        assert rig.slack.violations == []
