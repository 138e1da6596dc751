"""Our part of dsh's page, in Chromium on real `dsh web`.

\b
ring   how soon the ring follows a step
idle   the CPU time of an idle page, with and without our part
kills  whether dsh starts and its page loads after a kill at each step of connect, an upgrade and
       disconnect
"""

import time
from contextlib import closing, suppress
from statistics import median
from typing import Any

import click
import psutil

from bench.measure import machine, verdict
from bench.scratch import p95, scratch_rig
from ctxtray.settings.file import save_settings
from tests.support.browser import (
    BROWSER_FIX_ROW,
    BUTTON,
    chromium,
    expect,
    expect_page,
    log_in,
    show,
)
from tests.support.harness import Rig, wait_for
from tests.support.interruptions import DEEDS, interrupted_states, restore
from tests.support.model import Reply

_STEPS = 20
_STEP_SECONDS = 2
_SETTLING_SECONDS = 60  # dsh and Chromium collect their garbage for a while after a load
_IDLE_SECONDS = 60
_NOTE_CHANGES = """button => {
    window.changes = []
    const observer = new MutationObserver(() => window.changes.push(Date.now()))
    observer.observe(button, { attributeFilter: ['data-percent'] })
}"""


def ring(browser: Any) -> None:
    """Time each step of a turn, from its result's event to the ring's first change after that."""
    with scratch_rig() as rig:
        dsh, session = _start(rig)
        tab = log_in(browser, dsh)
        show(tab, dsh, session.id)
        expect(tab.locator(BUTTON)).to_have_attribute("data-phase", "ready")
        tab.locator(BUTTON).evaluate(_NOTE_CHANGES)

        def read_slowly(_request: object) -> Reply:
            time.sleep(_STEP_SECONDS)
            reply: Reply = rig.reads(size=6000)
            return reply

        rig.model.script(*[read_slowly] * _STEPS)
        session.say("Read on")
        tab.wait_for_timeout(1000 * _STEP_SECONDS)
        changes = tab.evaluate("window.changes")
        results = [event["time"] for event in rig.events(kind="tool/result")[-_STEPS:]]
        tab.context.close()
    delays = [min(at for at in changes if at > result) - result for result in results]
    print(
        f"The ring follows a step in {median(delays):.0f} ms at the median, {p95(delays):.0f} ms "
        f"at the 95th percentile and {max(delays)} ms at worst: "
        + verdict("1 s", max(delays) < 1000)
    )


def idle(browser: Any) -> None:
    """Print each process's share of a core while a tab shows an idle session."""
    with scratch_rig() as rig:
        dsh, session = _start(rig)
        tab = log_in(browser, dsh)
        show(tab, dsh, session.id)
        chromiums = [each for each in psutil.Process().children(True) if "chrom" in each.name()]
        groups = [chromiums, [psutil.Process(dsh.pid)], [psutil.Process(rig.engines()[0].pid)]]
        print("| Idle page | Chromium | dsh | Engine |\n|---|---|---|---|")
        for label, wanted in (("With our part", True), ("Without", False)):
            save_settings({"pageButton": wanted})
            expect(tab.locator(BUTTON)).to_have_count(int(wanted))
            tab.wait_for_timeout(1000 * _SETTLING_SECONDS)
            before = [_cpu_seconds(group) for group in groups]
            tab.wait_for_timeout(1000 * _IDLE_SECONDS)
            used = [_cpu_seconds(group) - old for group, old in zip(groups, before, strict=True)]
            cells = " | ".join(f"{seconds / _IDLE_SECONDS:.2%}" for seconds in used)
            print(f"| {label} | {cells} |")
        tab.context.close()


def kills(browser: Any) -> None:
    """Start dsh on each state that a kill can leave. A page that fails ends with a traceback."""
    with scratch_rig(connected=False) as rig:
        states = {deed: interrupted_states(rig.home, deed) for deed in DEEDS}
        for deed in DEEDS:
            for state in states[deed]:
                restore(rig.home, state)
                with closing(rig.start("web", rows=[BROWSER_FIX_ROW])) as dsh:
                    tab = log_in(browser, dsh)
                    expect_page(tab)
                    tab.context.close()
                wait_for(lambda: not rig.engines())
            print(f"{deed}: dsh started and its page loaded in all {len(states[deed])} states")


def _start(rig: Rig) -> tuple[Any, Any]:
    """Start dsh, and return it with a session that has had one turn."""
    dsh = rig.start("web", window=200_000, rows=[BROWSER_FIX_ROW])
    session = dsh.new()
    rig.model.script(rig.reads())
    session.say("Read the ledger")
    return dsh, session


def _cpu_seconds(processes: list[psutil.Process]) -> float:
    total = 0.0
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            times = process.cpu_times()
            total += times.user + times.system
    return total


_PARTS = {"ring": ring, "idle": idle, "kills": kills}


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(list(_PARTS)))
def main(parts: tuple[str, ...]) -> None:
    print(machine())
    with chromium() as browser:
        for name in parts or _PARTS:
            _PARTS[name](browser)


if __name__ == "__main__":
    main()
