"""Errors whose text is meant for the person: the cause, then the remedy."""


class CtxtrayError(Exception):
    """A refusal or a failure."""

    exit_code = 1


class UsageError(CtxtrayError):
    """Bad usage or bad settings."""

    exit_code = 2
