"""Keeping the values of masked columns inside the database. docs/masking.md has the rules."""

from foureyes_tools.sql.masking.by_name import secrets_in_result
from foureyes_tools.sql.masking.digests import digest_key, new_salt
from foureyes_tools.sql.masking.reads import Mask, mask_for
from foureyes_tools.sql.masking.writes import check_script, masked_in_previews

__all__ = [
    "Mask",
    "check_script",
    "digest_key",
    "mask_for",
    "masked_in_previews",
    "new_salt",
    "secrets_in_result",
]
