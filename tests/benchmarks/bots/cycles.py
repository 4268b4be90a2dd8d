"""The measures that run one cycle at a time. Each yields rows of the table."""

import time
from contextlib import ExitStack, contextmanager
from statistics import median

from tests.benchmarks.bots.driver import Failed
from tests.benchmarks.bots.filling import fill
from tests.benchmarks.bots.processes import FOUREYES
from tests.benchmarks.bots.report import Row, at_most, spread
from tests.benchmarks.bots.sizes import SLOW_MODEL
from tests.benchmarks.bots.wire import Wire

_PLAIN = "the plain bot"
_NETWORK_SECONDS = 0.001
_COUNTED = {
    "Round trips to the store": 80,
    "Round trips to the target": 30,
    "New connections to the target": None,
    "Model calls": None,
    "Calls to Slack": None,
}
_IDLE_TRIPS = 10
_CHECKPOINT_BYTES = """
    SELECT sum(size) FROM (
        SELECT thread_id, octet_length(checkpoint::text) + octet_length(metadata::text) AS size FROM checkpoints
        UNION ALL SELECT thread_id, octet_length(blob) FROM checkpoint_blobs
        UNION ALL SELECT thread_id, octet_length(blob) FROM checkpoint_writes
    ) AS stored WHERE thread_id LIKE '%:{thread}'"""


def instant(rig):
    cycles, cpu = rig.driver.alternate(rig.bots, rig.sizes.instant_cycles)
    yield _beside_plain("Ask, card, approve, answer, with an instant model", _part(cycles, "total"), 2.5)
    yield Row("… of which ask to card", _spreads(_part(cycles, "to_card")))
    yield Row("… of which click to answer", _spreads(_part(cycles, "to_answer")))
    yield Row("… mean CPU time of the bot's process", {name: f"{each * 1000:.0f} ms" for name, each in cpu.items()})


def slash(rig):
    cycles, _ = rig.driver.alternate(rig.bots, rig.sizes.instant_cycles, slash=True)
    yield _beside_plain("The cycle from a slash command, with an instant model", _part(cycles, "total"), 2.5)


def slow(rig):
    with rig.model_taking(SLOW_MODEL):
        cycles, _ = rig.driver.alternate(rig.bots, rig.sizes.slow_cycles)
    yield _beside_plain(f"The cycle with {SLOW_MODEL * 1000:.0f} ms per model call", _part(cycles, "total"), 1.1)
    # A baseline's card shows the decision, and its answer is the first word of the outcome.
    shown = _part(cycles, "to_answer") | {FOUREYES: outcomes(cycles[FOUREYES])}
    yield _beside_plain("Click to the outcome on the card (baselines: to the answer), with that model", shown, 0.25)


def thread(rig):
    early, middle, last = rig.sizes.turns
    roots, times, stored = {}, {name: [] for name in rig.bots}, {middle: {}, last: {}}
    for turn in range(1, last + 1):
        for name, bot in rig.bots.items():
            timed = abs(turn - early) <= rig.sizes.turns_timed // 2 or turn > last - rig.sizes.turns_timed
            rig.driver.turn_to(bot)
            cycle = (rig.driver.cycle_alone if timed else rig.driver.cycle)(bot, thread=roots.get(name))
            roots[name] = cycle.thread
            times[name] += [cycle.total] if timed else []
            if turn in stored:
                stored[turn][name] = _checkpoint_bytes(bot, cycle.thread)
    first = {name: each[: rig.sizes.turns_timed] for name, each in times.items()}
    final = {name: each[rig.sizes.turns_timed :] for name, each in times.items()}
    yield Row(f"A cycle around turn {early} of one thread", _spreads(first))
    medians = median(final[FOUREYES]), median(first[FOUREYES])
    yield at_most(f"A cycle up to turn {last} of that thread", _spreads(final), 1.5, f"turn {early}", *medians)
    for turn, share in ((middle, 1 / 10), (last, 1 / 50)):
        sizes = stored[turn]
        cells = {name: f"{size / 1e6:,.2f} MB" for name, size in sizes.items()}
        yield at_most(f"Checkpoints after {turn} turns", cells, share, _PLAIN, sizes[FOUREYES], sizes.get("plain"))


def store(rig):
    sizes = rig.sizes
    with rig.started({name: {"kind": FOUREYES} for name in ("empty", "full")}) as bots:
        rig.driver.leave_open(bots["full"])
        time.sleep(0.5)
        held = fill(bots["full"].state, sizes.open_requests, sizes.audit_entries)
        if held != (sizes.open_requests, sizes.open_requests, sizes.audit_entries):
            raise Failed(f"The filled store holds {held} open requests, timers and audit entries.")
        rig.warm(bots)
        cycles, _ = rig.driver.alternate(bots, sizes.store_clicks)
    empty, full = outcomes(cycles["empty"]), outcomes(cycles["full"])
    yield Row("Click to the outcome on the card, with an empty store", {FOUREYES: spread(empty)})
    measure = f"… with {sizes.open_requests:,} open requests and {sizes.audit_entries:,} audit entries"
    yield at_most(measure, {FOUREYES: spread(full)}, 1.2, "an empty store", median(full), median(empty))


def distant(rig):
    with _relayed(rig, _NETWORK_SECONDS) as (bots, _), rig.model_taking(SLOW_MODEL):
        cycles, _ = rig.driver.alternate(bots, rig.sizes.slow_cycles)
    measure = f"The cycle with that model, and {_NETWORK_SECONDS * 1000:g} ms more for each round trip to a database"
    yield _beside_plain(measure, _part(cycles, "total"), 1.1)


def trips(rig):
    with _relayed(rig, 0) as (bots, wires):
        resting = _rates(rig, wires, lambda: time.sleep(rig.sizes.idle_seconds))[0]
        counts = {kind: _per_cycle(rig, wires, kind, bot, resting[kind]) for kind, bot in bots.items()}
    for column, (title, most) in enumerate(_COUNTED.items()):
        found = {kind: each[column] for kind, each in counts.items()}
        yield _count(f"{title} per cycle (mean of {rig.sizes.counted_cycles})", found, most)
    idle = {kind: each[0] for kind, each in resting.items()}
    yield _count("Round trips to the store per idle second, subtracted above", idle, _IDLE_TRIPS)


def _count(measure, found, most):
    cells = {kind: f"{each:.1f}" for kind, each in found.items()}
    if most is None:
        return Row(measure, cells)
    return Row(measure, cells, f"at most {most}", cells[FOUREYES], found[FOUREYES] <= most)


@contextmanager
def _relayed(rig, delay):
    """Processes of their own, because a relay would slow the other measures."""
    with ExitStack() as stack:
        wires = {
            kind: [stack.enter_context(Wire(url, delay)) for url in (rig.postgres.new_database(), rig.target)]
            for kind in rig.kinds
        }
        options = {kind: {"kind": kind, "state": two[0].url, "target": two[1].url} for kind, two in wires.items()}
        yield stack.enter_context(rig.started(options)), wires


def _per_cycle(rig, wires, kind, bot, resting):
    def run():
        rig.driver.alternate({kind: bot}, rig.sizes.counted_cycles)
        time.sleep(0.3)

    busy, seconds = _rates(rig, wires, run)
    return [(rate - idle) * seconds / rig.sizes.counted_cycles for rate, idle in zip(busy[kind], resting, strict=True)]


def _rates(rig, wires, action):
    """Each bot's counts per second during the action, and how long it took."""

    def counts():
        calls = rig.model_calls, len(rig.slack.calls)
        return {kind: (a.trips, b.trips, b.connections, *calls) for kind, (a, b) in wires.items()}

    before, started = counts(), time.monotonic()
    action()
    after, seconds = counts(), time.monotonic() - started
    return {
        kind: [(b - a) / seconds for a, b in zip(before[kind], after[kind], strict=True)] for kind in wires
    }, seconds


def _checkpoint_bytes(bot, root):
    # The answer is posted before the last checkpoint is written and the older ones are pruned.
    time.sleep(0.5)
    return bot.stored(_CHECKPOINT_BYTES.format(thread=root))[0][0]


def outcomes(cycles):
    if any(cycle.outcome is None for cycle in cycles):
        raise Failed("foureyes answered before its card showed the outcome.")
    return [cycle.outcome for cycle in cycles]


def _part(cycles, name):
    return {bot: [getattr(cycle, name) for cycle in each] for bot, each in cycles.items()}


def _spreads(times):
    return {name: spread(each) for name, each in times.items()}


def _beside_plain(measure, times, limit):
    plain = median(times["plain"]) if "plain" in times else None
    return at_most(measure, _spreads(times), limit, _PLAIN, median(times[FOUREYES]), plain)
