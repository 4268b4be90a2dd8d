"""The measures of a process under load, and at rest. Each yields rows of the table."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import mean, median

from tests.benchmarks.bots.processes import FOUREYES
from tests.benchmarks.bots.report import Row, at_most, spread
from tests.benchmarks.bots.sizes import SLOW_MODEL

_EVENTS_AN_HOUR = 30_000
# Slack sends a mention as `app_mention` and as `message`. Clicks come on top, and its ceiling does not count them.
_CYCLES_A_SECOND = _EVENTS_AN_HOUR / 3600 / 2
_RAMP_SECONDS = 3
_QUICK_ACK = 0.3
_MANY_THREADS = 100
_CYCLES_AT_ONCE = 4
_CROWD = 32
_JOBS_LEFT = "SELECT 1 FROM dbos.workflow_status WHERE status IN ('ENQUEUED', 'PENDING') LIMIT 1"


def idle(rig):
    before = {name: bot.cpu_seconds for name, bot in rig.bots.items()}
    seconds = rig.sizes.idle_seconds
    time.sleep(seconds)
    shares = {name: (bot.cpu_seconds - before[name]) / seconds for name, bot in rig.bots.items()}
    sizes = {name: bot.megabytes for name, bot in rig.bots.items()}
    cells = {name: f"{share:.1%}" for name, share in shares.items()}
    yield Row(f"Idle CPU over {seconds:g} s", cells, "under 5% of a core", cells[FOUREYES], shares[FOUREYES] < 0.05)
    cells = {name: f"{size:.0f} MB" for name, size in sizes.items()}
    yield Row("Idle resident memory, once warm", cells, "under 250 MB", cells[FOUREYES], sizes[FOUREYES] < 250)


def burst(rig):
    count, bots = rig.sizes.conversations, rig.bots
    widened = {kind: {"kind": kind, "threads": _MANY_THREADS} for kind in rig.kinds if kind != FOUREYES}
    usual, wide = {name: [] for name in bots}, {name: [] for name in widened}
    with rig.started(widened) as wide_bots, rig.model_taking(SLOW_MODEL):
        for number in range(rig.sizes.bursts):
            for name, bot in bots.items():
                # On Bolt's five threads the model alone sets the time, so one long run tells it.
                if name == FOUREYES or number == 0:
                    usual[name].append(rig.driver.questions_at_once(bot, count))
            for name, bot in wide_bots.items():
                wide[name].append(rig.driver.questions_at_once(bot, count))
    ours, plain = median(usual[FOUREYES]), median(usual["plain"]) if "plain" in usual else None
    measure = f"{count} questions at once, each a look-up and two slow model calls, to the last answer"
    cells = {name: spread(each) for name, each in usual.items()}
    yield at_most(measure, cells, 0.5, "the plain bot on Bolt's defaults", ours, plain)
    if wide:
        cells = {FOUREYES: cells[FOUREYES]} | {name: spread(each) for name, each in wide.items()}
        found = f"{ours / median(wide['plain']):.3g}×" if "plain" in wide else ""
        yield Row(f"… with {_MANY_THREADS} listener threads in the baselines", cells, found=found)


def ceiling(rig):
    """Asks arrive on a fixed schedule, whether or not the bot keeps up."""
    bot, seconds, acks_before = rig.bots[FOUREYES], rig.sizes.ceiling_seconds, len(rig.slack.acks)
    cpu_before = bot.cpu_seconds
    with rig.model_taking(SLOW_MODEL):
        runs, backlog = _on_schedule(rig, bot, round(seconds * _CYCLES_A_SECOND))
    cpu = (bot.cpu_seconds - cpu_before) / len(runs)
    failures = [run.exception() for run in runs if run.exception()]
    if failures:
        print(f"{len(failures)} cycles failed. The first: {failures[0]}", file=sys.stderr)
    steady = backlog[round(_RAMP_SECONDS * _CYCLES_A_SECOND) :]
    fifth = max(len(steady) // 5, 1)
    first, last = mean(steady[:fifth]), mean(steady[-fifth:])
    times = [run.result().total for run in runs if not run.exception()]
    yield Row(
        f"{_EVENTS_AN_HOUR:,} events and {_EVENTS_AN_HOUR // 2:,} clicks an hour for {seconds:g} s, slow model",
        {FOUREYES: f"a cycle takes {spread(times) if times else 'for ever'}; {len(failures)} failed"},
        "no growing backlog (last fifth at most 1.25× the first)",
        f"{first:.1f}, then {last:.1f} under way",
        not failures and last <= 1.25 * first,
    )
    acks = sorted(ack.seconds for ack in rig.slack.acks[acks_before:])
    quick = mean(each <= _QUICK_ACK for each in acks)
    cell = f"{spread(acks)}; 99th percentile {acks[int(len(acks) * 0.99)] * 1000:,.0f} ms"
    yield Row("… its acks", {FOUREYES: cell}, f"99% within {_QUICK_ACK * 1000:.0f} ms", f"{quick:.1%}", quick >= 0.99)
    share = f"{cpu * 1000:.0f} ms, or {cpu * _CYCLES_A_SECOND:.0%} of a core"
    yield Row("… mean CPU time of a cycle", {FOUREYES: share})


def throughput(rig):
    """A crowd that always has a cycle under way, with an instant model."""
    replica = {"kind": FOUREYES, "state": rig.postgres.new_database()}
    with rig.started({"first": replica}) as one:
        yield _most_cycles(rig, "one replica", [*one.values()])
        with rig.started({"second": replica}) as other:
            yield _most_cycles(rig, "two replicas", [*one.values(), *other.values()])


def _most_cycles(rig, title, bots):
    def keep_going(_):
        done = 0
        while time.monotonic() < started + rig.sizes.throughput_seconds:
            rig.driver.cycle(bots[0], crowded=True)
            done += 1
        return done

    def spent():
        return [sum(bot.cpu_seconds for bot in bots), rig.postgres_cpu_seconds(), time.process_time()]

    rig.driver.turn_to(*bots)
    before, started = spent(), time.monotonic()
    with ThreadPoolExecutor(_CROWD) as pool:
        cycles = sum(pool.map(keep_going, range(_CROWD)))
    rate = cycles / (time.monotonic() - started)
    ours, store, driver = (f"{(b - a) / cycles * 1000:.0f} ms" for a, b in zip(before, spent(), strict=True))
    cell = f"{rate:.1f} (n={cycles:,}). CPU for each: bots {ours}, store {store}, driver and stand-ins {driver}"
    return Row(f"Cycles a second on {title}, with {_CROWD} always under way", {FOUREYES: cell})


def memory(rig):
    """The cycles that this process ran for other measures count, which keeps a full run short."""
    bot, wanted = rig.bots[FOUREYES], rig.sizes.memory_cycles
    rig.driver.turn_to(bot)
    with ThreadPoolExecutor(_CYCLES_AT_ONCE) as pool:
        list(pool.map(lambda _: rig.driver.cycle(bot), range(wanted - bot.cycles)))
    sizes = bot.memory_samples
    fifths = [median(sizes[len(sizes) * part // 5 : len(sizes) * (part + 1) // 5]) for part in range(5)]
    cell = f"{', '.join(f'{each:.0f}' for each in fifths)} MB"
    measure = f"Resident memory in each fifth of {bot.cycles:,} cycles"
    yield at_most(measure, {FOUREYES: cell}, 1.05, "the second fifth (flat)", fifths[-1], fifths[1])


def _on_schedule(rig, bot, count):
    """The finished cycles, and how many were under way as each began."""
    rig.driver.turn_to(bot)
    runs, under_way, backlog, started = [], [], [], time.monotonic()
    with ThreadPoolExecutor(count) as pool:
        for number in range(count):
            time.sleep(max(started + number / _CYCLES_A_SECOND - time.monotonic(), 0))
            runs.append(pool.submit(rig.driver.cycle, bot, crowded=True))
            under_way = [run for run in (*under_way, runs[-1]) if not run.done()]
            backlog.append(len(under_way))
    rig.slack.wait_delivered(120)
    # The jobs of cycles that failed must not run in the next measure's time.
    deadline = time.monotonic() + 120
    while bot.stored(_JOBS_LEFT) and time.monotonic() < deadline:
        time.sleep(1)
    return runs, backlog
