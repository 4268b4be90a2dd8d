"""How the API says no."""

from collections.abc import Iterator
from contextlib import contextmanager

import structlog

from foureyes.api.replies import ErrorReply
from foureyes.approvals.people import NotAllowed, Unconfirmed
from foureyes.approvals.tokens import InvalidToken
from foureyes.common import logs
from foureyes.storage.store import OUTAGES
from foureyes_tools import ToolError, Unavailable
from foureyes_tools.contract import BadArguments

_log = structlog.get_logger()
STATUSES = {
    "bad_request": 400,
    "invalid_token": 401,
    "forbidden": 403,
    "not_found": 404,
    "method_not_allowed": 405,
    "key_reused": 409,
    "too_late": 409,
    "too_large": 413,
    "bad_arguments": 422,
    "refused": 422,
    "too_many": 429,
    "fault": 500,
    "unavailable": 503,
}


class ApiError(Exception):
    def __init__(self, code: str, message: str, retry_after: int = 2) -> None:
        super().__init__(message)
        self.http_status, self.reply = STATUSES[code], ErrorReply(error=code, message=message)
        self.headers = {"Retry-After": str(retry_after)} if self.http_status in (429, 503) else {}
        if self.http_status == 401:
            self.headers["WWW-Authenticate"] = 'Bearer realm="foureyes"'


@contextmanager
def as_api_errors() -> Iterator[None]:
    try:
        yield
    except ApiError:
        raise
    except InvalidToken as error:
        raise ApiError("invalid_token", f"{error} Tokens are made in Slack, with `token new <name>`.") from None
    except (Unconfirmed, Unavailable) as error:
        raise ApiError("unavailable", str(error)) from None
    except NotAllowed as error:
        raise ApiError("forbidden", str(error)) from None
    except ToolError as error:
        raise ApiError("bad_arguments" if isinstance(error, BadArguments) else "refused", str(error)) from None
    except OUTAGES as error:
        _log.warning("api_store_unavailable", **logs.fault(error))
        raise ApiError("unavailable", "The bot's store is out of reach. Try again, with the same key.") from None
    except Exception as error:
        _log.error("api_fault", **logs.fault(error))
        message = f"The bot hit a fault of its own ({type(error).__name__}). Its log says where."
        raise ApiError("fault", message) from None
