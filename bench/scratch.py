"""Real dsh on a throw-away home, as the tests run it."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import quantiles
from unittest.mock import patch

import click

from ctxtray.connection.install import connect
from ctxtray.paths import DshHome
from tests.support.harness import FLAVOURS, Rig

flavour_option = click.option(
    "--dsh", "flavour", type=click.Choice(FLAVOURS), default="sdk", show_default=True
)


@contextmanager
def scratch_rig(*, connected: bool = True, **environment: str) -> Iterator[Rig]:
    """Yield a rig on a temporary home, with the environment pointed at it."""
    with tempfile.TemporaryDirectory(prefix="ctxtray-bench-") as folder:
        root = Path(folder)
        places = {
            "HOME": "user",
            "CTXTRAY_HOME": "ctxtray",
            "DSH_HOME": "dsh",
            "XDG_DATA_HOME": "data",
        }
        for place in places.values():
            (root / place).mkdir()
        paths = {name: str(root / place) for name, place in places.items()}
        with (
            patch.dict(os.environ, paths, LANGUAGE="en", **environment),
            Rig(DshHome(root / "dsh")) as rig,
        ):
            if connected:
                connect(rig.home)
            yield rig


def p95(values: Sequence[float]) -> float:
    return quantiles(values, n=20, method="inclusive")[-1]
