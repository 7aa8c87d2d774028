"""The one exception that bornlm raises on purpose."""


class BornlmError(ValueError):
    """A problem that the user can fix. The message is one line: what was wrong, where, and what to do."""
