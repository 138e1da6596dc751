import pytest

from ctxtray.link.install import connect
from tests.support.harness import FLAVOURS, Rig


@pytest.fixture
def rig(home):
    """A connected home, ready for `rig.start()`."""
    connect(home)
    with Rig(home) as made:
        yield made


@pytest.fixture(params=FLAVOURS)
def flavour(request):
    return request.param
