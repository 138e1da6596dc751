import pytest
from msgspec.structs import replace

from ctxtray.rules.session.state import Session
from ctxtray.rules.status import status_of
from ctxtray.rules.toasts.attention import update_attention
from ctxtray.settings import Settings

START = 10**12
HOUR = 3_600_000


def status(activity, since):
    return replace(
        status_of(Session("s1", 4), Settings()),
        activity=activity,
        activity_since=since,
        updated_at=since,
    )


def told(*readings):
    """Whether a toast shows after each (status, time)."""
    known = None
    shown = []
    for reading, now in readings:
        known = update_attention(known, reading, Settings(), now, started_at=START, wanted=True)
        shown.append(known.shows(now + 500))
    return shown


@pytest.mark.parametrize(
    ("since", "now", "shown"),
    [
        (START - 1, START, False),
        (START + HOUR, START, False),
        (START + 1, START + HOUR, False),
        (START + HOUR, START + HOUR + 200, True),
    ],
)
def test_a_session_seen_for_the_first_time_tells_only_what_has_just_happened(since, now, shown):
    assert told((status("failed", since), now)) == [shown]


def test_an_old_event_stays_old_when_the_clock_reaches_it():
    failed = status("failed", START + HOUR)
    assert told((failed, START), (failed, START + HOUR)) == [False, False]


@pytest.mark.parametrize("skew", [-HOUR, HOUR])
def test_a_change_that_was_watched_is_told_whatever_the_clocks_say(skew):
    assert told(
        (status("working", START + skew), START), (status("waiting", START + skew + 1), START)
    ) == [False, True]


def test_a_wait_that_returns_with_its_dsh_is_not_told_again():
    waiting = status("waiting", START + 1)
    stopped = replace(waiting, activity="stopped")
    assert told((waiting, START + 2), (stopped, START + 3), (waiting, START + 4)) == [
        True,
        False,
        False,
    ]


def test_a_wait_that_dsh_settles_by_itself_is_never_shown():
    known = update_attention(
        None, status("waiting", START), Settings(), START, started_at=START, wanted=True
    )
    assert (known.shows(START + 200), known.shows(START + 500)) == (False, True)
