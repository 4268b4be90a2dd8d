"""What stops a command before it has changed anything."""


class StartupError(Exception):
    """The message says what is wrong and how to mend it, and holds no secret."""


class SettingsError(StartupError):
    pass


class StoreError(StartupError):
    pass
