"""The TLS context of the model's and the weather services' clients."""

from functools import cache
from ssl import SSLContext


@cache
def tls() -> SSLContext:
    """Shared, because loading the trusted certificates takes a tenth of a second."""
    from httpx import create_ssl_context

    return create_ssl_context()
