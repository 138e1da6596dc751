import errno
import os
import shutil
import sys
import time
from collections import Counter
from pathlib import Path

import pytest

from ctxtray.archive import tracker
from ctxtray.archive.readings import read_session
from ctxtray.archive.usage_record import merged, read_record
from ctxtray.clock import now_ms
from ctxtray.commands.inbox import EXPIRY_MS, Inbox, new_command
from ctxtray.connection import install
from ctxtray.connection.dsh_facts import LOG_STORE, DshFacts, save_facts
from ctxtray.connection.presence import Presence, PresenceFile
from ctxtray.logs import discovery
from ctxtray.monitor import service
from ctxtray.monitor.service import Monitor
from ctxtray.monitor.snapshot import Snapshot
from ctxtray.monitor.watcher import on_remote_mount
from ctxtray.paths import DshHome
from ctxtray.rules.status import ACTIVE_MS
from ctxtray.settings.file import save_settings
from tests.support.harness import wait_for
from tests.support.logs import LogWriter, cached_files
from tests.support.platforms import delete_watched, linux_only, makes_links
from tests.support.recorded import copy_sessions, log_path


class Watched:
    def __init__(self):
        self.snapshot = Snapshot()
        self.offset = 0
        self.wakes = 0
        self.monitor = Monitor(lambda snapshot: setattr(self, "snapshot", snapshot), self._clock)

    def _clock(self):
        self.wakes += 1
        return now_ms() + self.offset

    def start(self):
        self.monitor.start()
        wait_for(lambda: self.snapshot.homes)
        self.settle()

    def settle(self):
        """Wait for a while in which the monitor does not wake."""

        def quiet():
            before = self.wakes
            time.sleep(0.1)
            return self.wakes == before

        always_polls = sys.platform != "linux"
        wait_for(lambda: self.snapshot.polling_reason or quiet() or always_polls, 20)

    def reaches(self, **readings):
        wait_for(
            lambda: (
                {v.status.session_id: v.status.last_tokens for v in self.snapshot.sessions}
                == readings
            ),
            20,
        )


@pytest.fixture
def watched(monkeypatch):
    monkeypatch.setattr(service, "_POLL_SECONDS", 0.02)
    made = Watched()
    yield made
    made.monitor.stop()


def old_session(home, name, hours):
    then = now_ms() - hours * 3_600_000
    log = LogWriter(home, name, clock=lambda: then)
    log.fill_to(1000)
    os.utime(log.path, (then / 1000,) * 2)
    return log


def count_looks(monkeypatch):
    """How often each session's log has its size and time looked at."""
    looks = Counter()
    real = discovery._size_and_time
    monkeypatch.setattr(
        discovery,
        "_size_and_time",
        lambda path: looks.update([Path(path).parent.name]) or real(path),
    )
    return looks


def test_only_active_logs_are_read_and_an_idle_monitor_sleeps(watched, home, monkeypatch):
    read = []
    real = tracker.read_events
    monkeypatch.setattr(
        tracker,
        "read_events",
        lambda log, cursor: read.append(log.folder.name) or real(log, cursor),
    )
    old = [old_session(home, f"old{number}", 1 + number) for number in range(20)]
    LogWriter(home, "live").fill_to(2000)
    presence_file = PresenceFile(home)
    presence_file.publish(Presence(pid=1, engine_version="1", profile="web"))
    watched.start()
    watched.reaches(live=2000)
    watched.monitor.refresh()
    watched.settle()
    assert read == ["live"]

    old[7].fill_to(3000)
    watched.reaches(live=2000, old7=3000)
    assert all(view.active for view in watched.snapshot.sessions)
    presence_file.close()


def test_sessions_go_idle_by_themselves_and_the_latest_and_the_pinned_stay(watched, home):
    pinned = old_session(home, "pinned", 5)
    old_session(home, "forgotten", 4)
    for name in ("first", "second"):
        log = LogWriter(home, name)
        time.sleep(0.002)
        log.fill_to(2000)
    watched.monitor.pin(str(pinned.path.parent))
    watched.offset = ACTIVE_MS - 500
    watched.start()
    watched.reaches(pinned=1000, second=2000)
    wait_for(lambda: watched.snapshot.session_for_icon(None) is None)
    assert watched.snapshot.session_to_show(None).status.session_id == "second"


@pytest.mark.parametrize("folder", ["root", "sessions"])
def test_a_folder_can_come_late_go_and_come_again(watched, home, folder):
    shutil.rmtree(home.root)
    watched.start()
    assert watched.snapshot.homes[0].state == "no-home"
    for name in ("first", "second"):
        log = LogWriter(home, name)
        for prompt in (1000, 2000):
            log.fill_to(prompt)
            watched.reaches(**{name: prompt})
            watched.settle()
        delete_watched(getattr(home, folder))
        watched.reaches()


def test_a_migration_beside_the_followed_log_is_listed_once(watched, home, tmp_path):
    copy_sessions(home, "v0-migrated")
    new = log_path(home, "v0-migrated")
    aside = new.rename(tmp_path / new.name)
    watched.start()
    wait_for(lambda: [view.ref.log.version for view in watched.snapshot.sessions] == [0])
    aside.rename(new)
    wait_for(lambda: [view.ref.log.version for view in watched.snapshot.sessions] == [4])


def test_the_cache_forgets_a_session_deleted_before_the_start_or_after(watched, home):
    before = LogWriter(home, "before")
    after = LogWriter(home, "after")
    for writer in (before, after):
        read_session(writer.log)
    shutil.rmtree(before.path.parent)
    watched.start()
    wait_for(lambda: len(cached_files()) == 1)
    delete_watched(after.path.parent)
    wait_for(lambda: not cached_files(), 20)


@pytest.mark.parametrize("hours", [9, -9], ids=["sleep", "clock set back"])
def test_after_a_jump_in_time_a_session_is_idle_until_it_grows(watched, home, hours):
    log = LogWriter(home)
    watched.start()
    watched.offset = hours * 3_600_000
    watched.monitor.refresh()
    wait_for(lambda: watched.snapshot.session_for_icon(None) is None, 20)
    log.fill_to(2000)
    watched.reaches(s1=2000)
    assert watched.snapshot.session_for_icon(None).active
    watched.settle()


def test_several_homes_apply_live(watched, home, tmp_path):
    other = DshHome(tmp_path / "other")
    LogWriter(home, "here").fill_to(1000)
    there = LogWriter(other, "there")
    watched.start()
    save_settings({"homes": [str(home.root), str(other.root)]})
    there.fill_to(2000)
    watched.reaches(here=1000, there=2000)
    save_settings({"homes": [str(other.root)]})
    watched.reaches(there=2000)


def test_a_waiting_command_shows_for_an_idle_session(watched, home):
    old_session(home, "old", 9)
    LogWriter(home, "live").fill_to(2000)
    watched.start()
    Inbox(home).send(new_command("rollover", "old", 1))
    watched.reaches(live=2000, old=1000)


def test_a_waiting_command_expires(watched, home):
    old_session(home, "old", 9)
    watched.start()
    command = new_command("rollover", "old", 1)
    command.created_at -= EXPIRY_MS - 300
    Inbox(home).send(command)
    assert "expired" in wait_for(lambda: Inbox(home).receipt(command.id)).message


@linux_only("inotify")
@pytest.mark.parametrize("at_start", [True, False])
def test_exhausted_watches_fall_back_to_polling_and_say_so(watched, home, monkeypatch, at_start):
    from watchdog.observers.inotify_c import InotifyFD

    def refuse(*_arguments):
        raise OSError(errno.ENOSPC, "inotify watch limit reached")

    LogWriter(home, "first").fill_to(1000)
    if not at_start:
        watched.start()
    monkeypatch.setattr(InotifyFD, "add_callback", refuse)
    if at_start:
        watched.start()
    log = LogWriter(home, "second")
    for prompt in (2000, 3000):
        log.fill_to(prompt)
        watched.reaches(first=1000, second=prompt)
    assert "max_user_watches" in watched.snapshot.polling_reason


@pytest.mark.parametrize("folder", ["root", "sessions"])
def test_a_remote_home_is_polled(watched, home, monkeypatch, folder):
    def is_remote(path):
        return path.is_relative_to(getattr(home, folder))

    for module in ("watcher", "home"):
        monkeypatch.setattr(f"ctxtray.monitor.{module}.is_remote", is_remote)
    watched.start()
    LogWriter(home).fill_to(1000)
    watched.reaches(s1=1000)
    assert "network or WSL" in watched.snapshot.polling_reason


def test_a_system_that_announces_no_append_is_polled_without_a_notice(watched, home, monkeypatch):
    monkeypatch.setattr("ctxtray.monitor.home.misses_appends", lambda _path: True)
    monkeypatch.setattr("ctxtray.monitor.watcher.Watcher.on_any_event", lambda _self, _event: None)
    log = LogWriter(home)
    log.fill_to(1000)
    watched.monitor.start()
    watched.reaches(s1=1000)
    log.fill_to(2000)
    watched.reaches(s1=2000)
    assert watched.snapshot.polling_reason is None


def test_a_refresh_finds_what_no_event_has_announced(watched, home, monkeypatch):
    monkeypatch.setattr("ctxtray.monitor.watcher.Watcher.on_any_event", lambda _self, _event: None)
    log = LogWriter(home)
    log.fill_to(1000)
    watched.start()
    watched.reaches(s1=1000)
    log.fill_to(2000)
    watched.monitor.refresh()
    watched.reaches(s1=2000)


def test_a_poll_that_finds_nothing_builds_no_snapshot(watched, home, monkeypatch):
    monkeypatch.setattr("ctxtray.monitor.home.misses_appends", lambda _path: True)
    monkeypatch.setattr("ctxtray.monitor.watcher.Watcher.on_any_event", lambda _self, _event: None)
    monkeypatch.setattr(service, "_POLLS_PER_SCAN", 10**6)
    looks = count_looks(monkeypatch)
    log = LogWriter(home)
    log.fill_to(1000)
    watched.start()
    watched.reaches(s1=1000)
    wakes = watched.wakes
    looked = looks["s1"]
    wait_for(lambda: looks["s1"] >= looked + 30, 20)
    assert watched.wakes - wakes < 10

    log.fill_to(2000)
    watched.reaches(s1=2000)


def test_where_only_appends_go_unannounced_many_old_logs_are_seldom_looked_at(
    watched, home, monkeypatch
):
    monkeypatch.setattr("ctxtray.monitor.home.misses_appends", lambda _path: True)
    monkeypatch.setattr("ctxtray.monitor.watcher.Watcher.on_any_event", lambda _self, _event: None)
    monkeypatch.setattr(service, "_LOGS_PER_SCAN", 2)
    looks = count_looks(monkeypatch)
    old = [old_session(home, f"old{number}", 1 + number) for number in range(20)]
    watched.monitor.start()
    wait_for(lambda: looks["old1"] >= 8)
    assert looks["old19"] <= looks["old1"] / 2

    old[19].fill_to(3000)
    wait_for(lambda: watched.snapshot.session_for_icon(None))
    assert watched.snapshot.session_for_icon(None).status.session_id == "old19"


@pytest.mark.parametrize(
    ("path", "remote"), [("/mnt/c/.dsh", True), ("/my nas/a", True), ("/my nas/usb/a", False)]
)
def test_the_nearest_mount_decides(path, remote):
    mounts = (
        "/dev/a / ext4 rw 0 0\n"
        "C: /mnt/c 9p rw 0 0\n"
        "n:/ /my\\040nas nfs4 rw 0 0\n"
        "/dev/b /my\\040nas/usb vfat rw 0 0\n"
    )
    assert on_remote_mount(Path(path), mounts) == remote


@makes_links
def test_a_session_root_that_dsh_reports_through_a_linked_folder_is_followed(
    home, watched, tmp_path
):
    (tmp_path / "synced").mkdir()
    home.shared.symlink_to(tmp_path / "synced")
    moved = DshHome(home.root, tmp_path / "logs")
    log = LogWriter(moved)
    log.fill_to(1000)
    watched.start()
    save_facts(home, DshFacts(store=LOG_STORE, session_root=str(moved.sessions)))
    watched.reaches(s1=1000)
    log.fill_to(2000)
    watched.reaches(s1=2000)


def test_watching_a_home_of_a_moved_installation_does_not_mend_it(home, watched, monkeypatch):
    gone = str(home.root / "gone" / "python")
    with monkeypatch.context() as before_the_move:
        before_the_move.setattr(sys, "executable", gone)
        install.connect(home)
    watched.start()
    assert watched.snapshot.homes[0].state == "broken"
    assert install.read_launch(home).command[0] == gone


def recorded_tokens(home):
    return sum(spend.input for account in merged(read_record(home)) for spend in account.spends)


def test_a_session_that_is_deleted_at_once_keeps_its_usage(home, watched):
    log = LogWriter(home)
    watched.start()
    log.fill_to(1000)
    watched.reaches(s1=1000)
    delete_watched(log.path.parent)
    watched.reaches()
    assert recorded_tokens(home) == 1000


def test_the_usage_of_sessions_from_before_the_tray_is_recorded(home, watched):
    old = LogWriter(home, "old", clock=lambda: now_ms() - 2 * ACTIVE_MS)
    old.fill_to(1000)
    os.utime(old.path, (1, 1))
    LogWriter(home).fill_to(20)
    watched.start()
    watched.offset = 6000
    watched.monitor.refresh()
    wait_for(lambda: recorded_tokens(home) > 20)
    assert recorded_tokens(home) == 1020


def test_a_session_in_a_home_and_in_its_copy_is_shown_once(home, watched, tmp_path):
    log = LogWriter(home)
    log.fill_to(1000)
    copy = shutil.copytree(home.root, tmp_path / "copy")
    save_settings({"homes": [str(copy), str(home.root)]})
    watched.start()
    log.fill_to(2000)
    watched.reaches(s1=2000)
    assert [view.ref.home for view in watched.snapshot.sessions] == [home]
