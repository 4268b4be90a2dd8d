from tests.tools.sql.changes.conftest import empty, engine, reused, shop  # noqa: F401
