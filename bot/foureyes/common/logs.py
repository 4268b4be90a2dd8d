"""Structured logs that hold neither secrets nor row values."""

import logging
import sys
import traceback
from collections.abc import Iterable, MutableMapping
from typing import Any

import structlog

from foureyes.common.redaction import TOKEN

# At lower levels these print URLs, payloads and statements.
_LIBRARIES = ("dbos", "alembic", "httpx", "httpcore", "openai", "slack_bolt", "slack_sdk", "uvicorn", "sqlalchemy")
_SHORTEST_SECRET = 4
FULL, READ_ONLY = "full", "read-only"
_MEANINGS = {"SQLITE_FULL": FULL, "53100": FULL, "SQLITE_READONLY": READ_ONLY, "25006": READ_ONLY}


def fault(error: BaseException) -> dict[str, Any]:
    """An exception's type and place, without its message, which can quote a row or a key."""
    frames = traceback.extract_tb(error.__traceback__)[-6:]
    place = [f"{each.filename}:{each.lineno}" for each in frames]
    return {"error": type(error).__name__, **({"cause": known} if (known := cause(error)) else {}), "at": place}


def cause(error: BaseException | None) -> str | None:
    """What a database driver's error means, from its code alone."""
    driver = getattr(error, "orig", error)
    code = getattr(driver, "sqlite_errorname", None) or getattr(driver, "sqlstate", None)
    if not code:
        return None
    meaning = next((words for start, words in _MEANINGS.items() if code.startswith(start)), type(driver).__name__)
    return f"{meaning} ({code})"


def configure(level: str, as_json: bool, secrets: Iterable[str | None]) -> None:
    hidden = sorted({each for each in secrets if each and len(each) >= _SHORTEST_SECRET}, key=len, reverse=True)

    def scrub(_: Any, __: str, entry: MutableMapping[str, Any]) -> MutableMapping[str, Any]:
        raised = entry.pop("exc_info", None)
        if isinstance(raised, tuple) and raised[1]:
            entry.update(fault(raised[1]))
        # Libraries put a failed statement and its values after the first line.
        message = str(entry["event"]).partition("\n")[0]
        for secret in hidden:
            message = message.replace(secret, "[hidden]")
        return {**entry, "event": TOKEN.sub("[hidden]", message)}

    shared: list[Any] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
    ]
    renderer = structlog.processors.JSONRenderer() if as_json else structlog.dev.ConsoleRenderer(colors=False)
    formatter = structlog.stdlib.ProcessorFormatter
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(
        formatter(foreign_pre_chain=shared, processors=[formatter.remove_processors_meta, scrub, renderer])
    )
    # Not the logger "foureyes" itself: Bolt takes that one for its app, and resets its level at the first event.
    ours = logging.getLogger("foureyes.log")
    ours.setLevel(level.upper())
    structlog.configure(
        processors=[structlog.stdlib.filter_by_level, *shared, formatter.wrap_for_formatter],
        logger_factory=lambda: ours,
        wrapper_class=structlog.stdlib.BoundLogger,
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    for name in _LIBRARIES:
        library = logging.getLogger(name)
        library.handlers, library.propagate = [handler], False
        library.setLevel(logging.WARNING)
    for name in ("sqlglot", "mcp", "uvicorn.error"):
        logging.getLogger(name).setLevel(logging.ERROR)
    # Bolt warns at every start that it will not read SLACK_BOT_TOKEN itself, which reads as if the token were unused.
    logging.getLogger("slack_bolt.App").addFilter(lambda record: "`token`" not in record.getMessage())
