"""Upgrade from an earlier commit to this checkout, print the figures, and exit non-zero if anything went wrong."""

import shutil
import signal
import tempfile
from contextlib import ExitStack
from itertools import product
from pathlib import Path

import click

from tests.formats.upgrade.releases import export
from tests.formats.upgrade.trial import STOPS, Upgrade
from tests.support.servers import MariaDB, PostgreSQL

STORES = ("postgres", "sqlite")


@click.command()
@click.option("--from", "commit", default="6d065be", show_default=True, help="The commit to upgrade from.")
@click.option("--store", "stores", type=click.Choice(STORES), multiple=True, default=STORES, help="Both, if not given.")
@click.option("--stop", "stops", type=click.Choice(list(STOPS)), multiple=True, default=list(STOPS), help="Likewise.")
@click.option("--requests", type=click.IntRange(1), default=12, show_default=True, help="Before it, and again after.")
@click.option("--seed", default=1, show_default=True, help="Fixes the requests, not their timing.")
def main(commit, stores, stops, requests, seed):
    # So that the servers and replicas are stopped too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    folder, failed = Path(tempfile.mkdtemp(prefix="foureyes-upgrade-")), False
    click.echo(f"The logs and Slack's transcripts are in {folder}, and stay there if it fails.")
    old = export(commit, folder / "old")
    with ExitStack() as stack:
        servers = {}
        for name, kind in {"pg": PostgreSQL, "maria": MariaDB}.items() if "postgres" in stores else ():
            servers[name] = kind()
            stack.callback(servers[name].destroy)
        for store, stop in product(stores, stops):
            upgrade = Upgrade(old, folder / f"{store}-{stop}", servers if store == "postgres" else {}, seed)
            figures, problems = upgrade.run(STOPS[stop], requests)
            click.echo(f"{store}, {stop}: {figures}; {len(problems)} problems")
            for problem in problems:
                click.echo(f"    {problem[:700]}")
            failed = failed or bool(problems)
    if failed:
        raise click.ClickException("The upgrade failed.")
    shutil.rmtree(folder)
    click.echo("The upgrade passed.")


if __name__ == "__main__":
    main()
