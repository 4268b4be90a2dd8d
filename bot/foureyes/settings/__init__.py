"""`foureyes.toml` and the environment, checked before anything starts."""

from foureyes.common.errors import SettingsError
from foureyes.settings.loading import load
from foureyes.settings.sections import Secrets, Settings

__all__ = ["Secrets", "Settings", "SettingsError", "load"]
