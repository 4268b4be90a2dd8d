"""The key for digests of rows. With only the store's salt, a masked value could be found by trying each."""

import hashlib
import secrets
from functools import lru_cache

from foureyes_tools.sql.target import Target

_NEEDS_SECRET = "secret:"


def new_salt(target: Target, *, near_secrets: bool = False) -> str:
    """What is stored with the digests. It says how their key is made, so that older cards still apply."""
    hides_rows = (near_secrets or target.masked or target.keeps_nothing) and _secret_of(target)
    return (_NEEDS_SECRET if hides_rows else "") + secrets.token_hex(16)


def digest_key(target: Target, salt: str) -> bytes:
    return _stretched(_secret_of(target), salt) if salt.startswith(_NEEDS_SECRET) else salt.encode()


def _secret_of(target: Target) -> str:
    return target.secret or target.url.password or ""


@lru_cache(maxsize=64)
def _stretched(secret: str, salt: str) -> bytes:
    # Slow, because whoever holds the store could otherwise try passwords against the digest of a known row.
    return hashlib.scrypt(secret.encode(), salt=salt.encode(), n=2**13, r=8, p=1, dklen=32)
