"""Digests of JSON values. Some are stored, so how they are made must not change."""

import hashlib
import json


def digest_of(value: object, length: int = 32) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:length]
