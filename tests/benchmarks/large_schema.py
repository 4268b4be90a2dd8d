"""Thousands of tables: `python -m tests.benchmarks.large_schema ENGINE [TABLES]`."""

import sys
import time
from contextlib import ExitStack
from statistics import median
from tempfile import TemporaryDirectory

from foureyes_tools.sql import schema
from foureyes_tools.sql.target import Target, parse_url
from tests.support import large_schema
from tests.support.outlines import outline_of
from tests.support.servers import SERVERS


def measure(url, count):
    large_schema.create(url, count)
    target, started = Target("shop", parse_url(url), notes=large_schema.NOTES), time.perf_counter()
    outline_of(target)
    print(f"Reading the catalog of {count:,} tables: {time.perf_counter() - started:.2f} s")
    seconds, sizes, groups = [], [], {}
    for number, (question, needed) in enumerate(large_schema.QUESTIONS):
        started = time.perf_counter()
        text = schema.describe_all([target], [question])[target.name]
        seconds.append(time.perf_counter() - started)
        sizes.append(len(text))
        offered, wanted = large_schema.offered(text), set(map(str.casefold, needed))
        group = ("held out" if number % 2 else "tuning", "English" if question.isascii() else "Chinese")
        groups.setdefault(group, []).append((wanted <= set(offered), bool(wanted & set(offered[:3]))))
        if not number % 2 and not wanted <= set(offered):
            print(f"  Missed {sorted(wanted - set(offered))} for: {question} (offered {offered[:5]})")
    print(f"Choosing: median {median(seconds) * 1000:.0f} ms. Largest text: {max(sizes):,} characters")
    for group, found in sorted(groups.items()):
        every, early = (sum(each) for each in zip(*found, strict=True))
        print(f"{', '.join(group)}: every table for {every} of {len(found)}; one among the first three for {early}")


def main(engine, count="5000"):
    with ExitStack() as stack:
        if engine == "sqlite":
            url = f"sqlite:///{stack.enter_context(TemporaryDirectory())}/shop.db"
        else:
            server = SERVERS[engine]()
            stack.callback(server.destroy)
            url = server.new_database()
        measure(url, int(count))


if __name__ == "__main__":
    main(*sys.argv[1:])
