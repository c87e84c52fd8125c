"""The one kind of failure that is shown to people without a traceback."""

UNEXPECTED_FAULT = "The sync failed unexpectedly; the server's log has the cause"


class QuorumError(Exception):
    """Something the user can fix. The message says what is wrong and what to do, and holds no secret."""
