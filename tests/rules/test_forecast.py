from itertools import accumulate

import pytest

from ctxtray.rules.session.state import RequestSize, Session
from ctxtray.rules.status import Forecast, forecast


def growing_by(*steps):
    prompts = accumulate(steps, initial=10_000)
    return Session(
        "s1",
        4,
        request_sizes=[
            RequestSize(seq, 5000 * seq, prompt, 1) for seq, prompt in enumerate(prompts)
        ],
    )


def test_steady_growth_gives_steps_and_time():
    assert forecast(growing_by(900, 1100, 1000, 1000), 20_000) == Forecast(20, 100)


@pytest.mark.parametrize(
    "steps",
    [
        (1000, 1000, 1000),
        (100, 100, 100, 1000, 1000, 1000),
        (100, 100, 9000, 100, 100),
        (0, 0, 0, 0),
    ],
    ids=["too few", "speeding up", "one jump", "still"],
)
def test_there_is_no_forecast_from_unsteady_growth(steps):
    assert forecast(growing_by(*steps), 20_000) is None
