"""Failures that are reported to the user as a message, with no traceback."""


class StreamNBError(Exception):
    """The work failed. A command exits with status 1."""


class ConfigError(StreamNBError):
    """The config or the call is wrong. A command exits with status 2."""


class RegistryAway(StreamNBError):
    """Schema Registry cannot be asked. The service waits for it."""


class FormatError(StreamNBError):
    """Stored bytes are cut short, altered, foreign or of a newer format."""
