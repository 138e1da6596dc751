import mmap
import re

import pytest
from deepseek_harness_runtime import bundled_runtime_path

from ctxtray.rules.policy.lines import NOMINAL_WINDOWS, SummaryConfig, limit_tokens, lines_for
from ctxtray.rules.session.state import Closing, Route, Session
from ctxtray.settings import Settings

DSH = SummaryConfig(headroom_tokens=65_536)


def session(window, reserve, *, model="m1", version=4, **state):
    return Session("s1", version, route=Route("acme", model, reserve, window), **state)


def after_rollover(window, reserve, opening_tokens):
    return session(
        window,
        reserve,
        closings=[Closing(1, "rollover", "k", 0, 1, 1)],
        opening_tokens=opening_tokens,
    )


@pytest.mark.parametrize(
    ("window", "reserve", "line"), [(1_000_000, 384_000, 607_808), (272_000, 128_000, 135_808)]
)
def test_the_rollover_line(window, reserve, line):
    lines = lines_for(session(window, reserve), Settings(), None)
    assert lines.rollover_line == line
    assert limit_tokens(lines, auto=True) == line + 8192


@pytest.mark.parametrize(("model", "line"), [("m1", 30_000), ("m2", 50_000)])
def test_a_model_s_ratio_comes_before_its_provider_s(model, line):
    settings = Settings(
        provider_thresholds={"acme": 0.5}, model_thresholds={"acme/m1": 0.3, "other/m2": 0.4}
    )
    assert lines_for(session(100_000, 4000, model=model), settings, None).rollover_line == line


def test_no_route_in_dsh_s_catalogue_offers_more_than_the_nominal_size():
    entry = re.compile(rb'"id":"(?:[^"]*/)?([^"/]+)","name":.{0,1500}?"contextWindow":(\d+)')
    with (
        bundled_runtime_path().open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as runtime,
    ):
        offers = [(name.decode(), int(size)) for name, size in entry.findall(runtime)]
    for model, nominal in NOMINAL_WINDOWS.items():
        assert nominal >= max(size for name, size in offers if name == model), model


def test_a_prompt_that_the_provider_accepted_outranks_the_nominal_size():
    lines = lines_for(
        session(1_000_000, 0, model="kimi-k2.7-code", max_accepted_tokens=300_000), Settings(), None
    )
    assert (lines.window, lines.window_source) == (1_000_000, "declared")


@pytest.mark.parametrize(
    ("found", "host_line"),
    [
        (session(1_000_000, 256_000), 678_464),
        (session(1_000_000, 256_000, version=3), 800_000),
        (session(80_000, 4000), None),
        (session(1_000_000, 256_000, max_uncompacted_tokens=700_000), None),
    ],
    ids=["default", "dsh 0.1.5", "under the retained tail", "passed with no attempt"],
)
def test_dsh_s_own_line(found, host_line):
    lines = lines_for(found, Settings(), None)
    assert lines.host_line == host_line
    assert limit_tokens(lines, auto=False) == min(host_line or 10**9, lines.usable_window)


def test_where_dsh_cannot_stand_down_our_lines_move_below_its_own():
    found = after_rollover(1_000_000, 256_000, 650_000)
    host = SummaryConfig(headroom_tokens=65_536, yields=False)
    lines = lines_for(found, Settings(), host)
    assert lines.trigger_line < lines.host_line


@pytest.mark.parametrize(
    ("model", "entry", "expected"),
    [
        ("m1", 200_000, (200_000, "override", True)),
        ("m1", 2_000_000, (1_000_000, "override", False)),
        ("kimi-k2.7-code", None, (262_144, "nominal", True)),
        ("m1", None, (1_000_000, "declared", None)),
    ],
)
def test_a_real_window_never_enlarges(model, entry, expected):
    settings = Settings(real_windows={f"acme/{model}": entry} if entry else {})
    lines = lines_for(session(1_000_000, 0, model=model), settings, None)
    assert (lines.window, lines.window_source, lines.window_inflated) == expected


@pytest.mark.parametrize(
    ("found", "min_added", "trigger"),
    [
        (session(100_000, 4000), 100_000, 83_192),
        (after_rollover(100_000, 4000, 10_000), 100_000, 87_808),
        (after_rollover(100_000, 4000, 10_000), 0, 83_192),
        (after_rollover(1_000_000, 0, 700_000), 100_000, 800_000),
        (after_rollover(32_000, 4000, 10_000), 100_000, 28_000),
    ],
    ids=["first window", "capped", "off", "holds", "small window"],
)
def test_the_debounce_never_passes_the_usable_window(found, min_added, trigger):
    settings = Settings(min_added_tokens=min_added)
    assert limit_tokens(lines_for(found, settings, DSH), auto=True) == trigger
