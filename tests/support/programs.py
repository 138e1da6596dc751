"""Tests that need a program of the system's."""

import os
import shutil
import sys

import pytest


def needs(*programs):
    """Return a mark for such a test. `conftest.py` acts on it."""
    return pytest.mark.needs(*programs)


def require(*programs):
    """Skip the test if a program is missing. Under CI on Linux, which has them all, fail it."""
    missing = [program for program in programs if not shutil.which(program)]
    if missing:
        reason = f"not installed: {', '.join(missing)}"
        if os.environ.get("CI") and sys.platform == "linux":
            pytest.fail(reason)
        pytest.skip(reason)
