"""Changes in batches that wait for a window, or are rolled out."""

from tests.scenarios.later.conftest import at
from tests.scenarios.later.test_rollouts import NAMES, shards  # noqa: F401
from tests.scenarios.test_batches import RAISE, ROWS, gate, held_after, hits, reaches, started  # noqa: F401

NIGHTS = '[[approvals.rules]]\ntable = "events"\nwindow = "02:00-05:00 UTC"'


def test_it_pauses_when_its_window_closes_and_goes_on_in_the_next(small_world, clock, gate):  # noqa: F811
    clock.set("2027-03-04T04:00Z")
    world = started(small_world, NIGHTS)
    thread = world.mention(f"batch {RAISE}")
    held_after(world, gate, 2, thread)

    clock.set("2027-03-04T05:00Z")
    gate.open()
    reaches(world, "scheduled")
    assert (hits(world), thread.card.buttons) == ({0: 30, 1: 10}, ["Cancel"])
    assert world.request().progress.wait.until == at("2027-03-05T02:00Z")
    world.start(NIGHTS)
    clock.go_to(world, "2027-03-05T02:00Z")

    reaches(world, "applied")
    assert (hits(world), len(world.audit("vote"))) == ({1: ROWS}, 1)
    assert thread.text.count("Request 1: done") == 1


def test_it_takes_a_time_and_can_be_cancelled_between_windows_and_undone(small_world, clock, gate):  # noqa: F811
    world = started(small_world, NIGHTS)
    thread = world.mention(f"call change_in_batches database=shop run_at=04:00 sql={RAISE}")
    world.approve(thread.card)
    assert (world.status(), hits(world)) == ("scheduled", {0: ROWS})
    gate.close_after(1)
    world.stop()
    clock.go_to(world, "2027-03-04T04:00Z")
    world.start(NIGHTS)
    assert gate.held.wait(60)
    clock.set("2027-03-04T05:00Z")
    gate.open()
    reaches(world, "scheduled")

    world.click(world.requester, thread.card, "Cancel")
    assert (world.status(), hits(world)) == ("partly applied", {0: 35, 1: 5})
    clock.go_to(world, "2027-03-05T02:00Z")
    world.approve(world.click(world.requester, thread.card, "Undo").card)

    reaches(world, "applied", 2)
    assert hits(world) == {0: ROWS}


def test_a_rollout_in_batches_is_stopped_resumed_and_undone_with_no_row_changed_twice(shards, gate):  # noqa: F811
    rows = ", ".join(f"({number}, 0)" for number in range(20))
    for name in NAMES:
        shards.sql(
            name, "CREATE TABLE events (id INTEGER PRIMARY KEY, hits INTEGER)", f"INSERT INTO events VALUES {rows}"
        )
    world = shards.start()

    def counts():
        return [dict(shards.sql(name, "SELECT hits, count(*) FROM events GROUP BY hits")) for name in NAMES]

    thread = world.mention(f"batch everywhere {RAISE}")
    assert "20 rows" in thread.card.text and "update 5 rows" not in thread.card.text
    assert "it pauses and asks again" in thread.card.text
    held_after(world, gate, 7, thread)
    shards.press(thread.card, "Stop")
    reaches(world, "partly applied")
    first, second, third = counts()
    assert (first, set(second), third) == ({1: 20}, {0, 1}, {0: 20})

    gate.open()
    world.approve(shards.press(thread.card, "Resume"))
    reaches(world, "applied")
    assert counts() == [{1: 20}] * 3
    world.approve(shards.press(thread.card, "Undo"))
    reaches(world, "applied", 2)
    assert counts() == [{0: 20}] * 3
