import gc
import os
import uuid

import pytest
from hypothesis import HealthCheck, settings

from tests.support.environment import clear_keys
from tests.support.servers import SERVERS, MissingBinary

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
clear_keys()


def pytest_addoption(parser):
    parser.addoption("--no-servers", action="store_true", help="skip the tests that ask for a database server")


def pytest_collection_modifyitems(config, items):
    # Left out and not skipped, since CI allows no skips and has PostgreSQL 15.
    if os.environ.get("TEST_POSTGRES") != "18":
        config.hook.pytest_deselected(items=[each for each in items if "postgres_18" in each.fixturenames])
        items[:] = [each for each in items if "postgres_18" not in each.fixturenames]


def pytest_collection_finish():
    # The imported libraries are a million objects, which every full collection would otherwise walk.
    gc.freeze()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"CI allows no skips: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def server(pytestconfig):
    """`server("postgres" | "mariadb" | "mysql")`, started on first use."""
    running = {}

    def get(name):
        if pytestconfig.getoption("no_servers"):
            pytest.skip("--no-servers was given")
        if name not in running:
            try:
                running[name] = SERVERS[name]()
            except MissingBinary as missing:
                pytest.skip(str(missing))
        return running[name]

    yield get
    for each in running.values():
        each.destroy()


@pytest.fixture(scope="session")
def new_database(server, tmp_path_factory):
    """`new_database(engine)` gives the URL of an empty database on one of the four engines."""

    def create(engine):
        if engine == "sqlite":
            path = tmp_path_factory.mktemp("sqlite") / f"{uuid.uuid4().hex[:8]}.db"
            path.touch()
            return f"sqlite:///{path}"
        return server(engine).new_database()

    return create
