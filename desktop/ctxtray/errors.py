"""Expected errors, which are shown to the user without a traceback.

A message should give the cause, and then what to do about it.
"""


class CtxtrayError(Exception):
    """Something was refused or has failed. The command line exits with `exit_code`."""

    exit_code = 1


class UsageError(CtxtrayError):
    """The command's arguments or the settings are invalid."""

    exit_code = 2
