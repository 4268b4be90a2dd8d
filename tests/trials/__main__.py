"""Run the fault trials, print their figures, and exit non-zero if the checker found anything."""

import shutil
import signal
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

import click

from tests.support.checkpoint_servers import CHECKPOINT_SERVERS
from tests.trials.checker import KINDS
from tests.trials.faults import CHECKPOINT_MIX, MIX
from tests.trials.replica import POINTS, SAFEGUARDS
from tests.trials.trial import Plan, Trial

_MOST_SHOWN = 12


@click.command()
@click.option("--seed", default=Plan.seed, show_default=True, help="Fixes the requests and faults, not their timing.")
@click.option("--requests", type=click.IntRange(1), default=Plan.requests, show_default=True, help="At least so many.")
@click.option("--faults", type=click.IntRange(0), default=Plan.faults, show_default=True)
@click.option("--without", type=click.Choice(SAFEGUARDS), help="Take a safeguard out. The checker should then fail.")
@click.option("--checkpoints", type=click.Choice(list(CHECKPOINT_SERVERS)), help="Keep them there, and strike it too.")
@click.option("--only", type=click.Choice([*MIX, *CHECKPOINT_MIX]), multiple=True, help="Inject only these kinds.")
@click.option("--at", type=click.Choice(POINTS), help="Aim every fault at this point of a replica's work.")
@click.option("--limit", default=Plan.limit, show_default=True, help="Seconds after which nothing more is started.")
@click.option("--keep", is_flag=True, help="Keep the logs and Slack's transcript even if the trial passes.")
def main(keep, **chosen):
    if not chosen["checkpoints"] and set(chosen["only"]) & set(CHECKPOINT_MIX):
        raise click.UsageError("That kind of fault needs --checkpoints.")
    # So that the servers and replicas are stopped too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    plan, folder = Plan(**chosen), Path(tempfile.mkdtemp(prefix="foureyes-trial-"))
    result = Trial(plan, folder, partial(click.echo, err=True)).run()
    _report(result)
    finished = len(result.cards) >= plan.requests and result.faults.total() >= plan.faults
    if keep or result.problems or not finished:
        click.echo(f"The replicas' logs and Slack's transcript are in {folder}.")
    else:
        shutil.rmtree(folder)
    if result.problems or not finished:
        raise click.ClickException("The trial failed." if result.problems else "The trial ran out of time.")
    click.echo("The trial passed.")


def _report(result):
    def listed(counts):
        return ", ".join(f"{name} {number:,}" for name, number in sorted(counts.items()))

    events, found = [*result.record.asks, *result.record.clicks], Counter(each.kind for each in result.problems)
    ended = Counter("undo " * bool(card.undoes) + card.state for card in result.cards)
    click.echo(f"{len(result.cards):,} requests in {result.seconds:.0f} s: {listed(ended)}")
    click.echo(f"What people set out to do: {listed(result.record.counts)}")
    click.echo(f"{len(events):,} messages, commands and clicks, of which {sum(each.acked for each in events):,} acked")
    click.echo(f"{result.faults.total():,} faults: {listed(result.faults)}")
    click.echo(f"{result.aimed.total():,} struck at a chosen point: {listed(result.aimed)}")
    click.echo(f"Cards posted twice: {result.second_copies}")
    for kind in KINDS:
        click.echo(f"{kind}: {found[kind]}")
        for problem in [each for each in result.problems if each.kind == kind][:_MOST_SHOWN]:
            click.echo(f"    {problem.detail[:700]}")


if __name__ == "__main__":
    main()
