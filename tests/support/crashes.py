"""Kill the tray, the engine or dsh around a rollover or a trim, and check what is left."""

import shutil
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress

import psutil

from ctxtray.archive.history import History
from ctxtray.commands.inbox import Inbox, Receipt, new_command
from ctxtray.files import read_json
from ctxtray.live.tray_state import TrayState, save_state
from ctxtray.paths import DshHome
from ctxtray.ui.common.theme import LIGHT
from tests.support.desktop import X11, pixels
from tests.support.harness import Rig, wait_for
from tests.support.model import Reply
from tests.support.tray import FLOATING

VICTIMS = ("tray", "engine", "dsh")
ACTIONS = ("rollover", "trim")

_FOCUS = "Mind the ZEBRA rows."


class Crashes:
    """A run of kills at random moments. Each life of dsh sees one kill of each victim."""

    def __init__(self, rig, dice):
        self._rig = rig
        self._dice = dice
        self._inbox = Inbox(rig.home)
        self._morgue = DshHome(rig.home.root.with_name("morgue"))
        self._names = []
        self._before = {}
        self.outcomes = Counter()
        """Counts by victim, action, the command's stage at the kill, and what became of it."""

    def run(self, kills, victims=VICTIMS):
        with X11(self._rig.work) if "tray" in victims else nullcontext() as self._desktop:
            self._dsh = self._rig.start()
            for number in range(kills):
                life, place = divmod(number, len(victims))
                # The tray has no button for a trim.
                action = "rollover" if victims[place] == "tray" else ACTIONS[life % len(ACTIONS)]
                self._round(f"{victims[place]}-{number}", victims[place], action)
            self._dsh.close()
        assert self._rig.model.summaries == []
        assert self._rig.resumes_plainly(*self._names)
        self._check_messages(self._rig)
        # These are the logs as each kill left them, which no engine has seen since.
        with Rig(self._morgue) as untouched:
            assert untouched.resumes_plainly(*self._names)
            self._check_messages(untouched)

    def _round(self, name, victim, action):
        """Fill a new session, send it a command, kill the victim, and check the outcome."""
        rig = self._rig
        session = self._dsh.new(name)
        read = rig.reads(size=6000)
        rig.model.script(read, read, read, Reply("Read it."))
        assert session.say(f"Read the ledger, {name}") == "completed"
        self._names.append(name)
        self._before[name] = rig.events(name)
        if victim == "tray":
            click, process = self._with_tray(name)
        else:
            click, process = self._with_file(name, victim, action)
        folder = rig.log(name).folder
        clicked = threading.Event()
        # The first kill is aimed, since on a busy machine every other one can come before the tray
        # has seen its click.
        aimed = self._dice.random() < 0.5 or not self.outcomes

        def crash():
            click()
            clicked.set()
            self._pause(name, aimed)
            process.kill()
            stage = self._stage(name)
            shutil.copytree(folder, self._morgue.sessions / folder.relative_to(rig.home.sessions))
            return stage

        def mid_turn(_request):
            kills.append(pool.submit(crash))
            return rig.reads(size=500) if clicked.wait(60) else None

        with ThreadPoolExecutor(1) as pool:
            idle = self._dice.random() < 0.5
            kills = []
            if idle:
                kills.append(pool.submit(crash))
            else:
                rig.model.script(mid_turn)
            if not idle or action == "trim":  # a trim that is asked for while idle waits for a turn
                rig.model.script(Reply("Finished."))
                if idle:
                    assert clicked.wait(60)
                with suppress(Exception if victim == "dsh" else ()):
                    assert session.say("Go on") == "completed"
            stage = kills[0].result()
        if victim == "dsh":
            rig.model.replies.clear()
            self._dsh.close()
            self._dsh = rig.start()
            session = self._dsh.resume(name)
        outcome = self._check(session, victim, action, stage)
        self.outcomes[victim, action, stage, outcome] += 1

    def _pause(self, name, aimed):
        """Wait for the moment to kill. An aimed one falls between taking and answering."""
        if not aimed:
            time.sleep(self._dice.uniform(0, 0.04))
            return
        receipts = set(self._rig.home.outbox.glob("*"))
        deadline = time.monotonic() + 60
        while not self._taken() and receipts == set(self._rig.home.outbox.glob("*")):
            assert time.monotonic() < deadline, f"the command for {name} was never taken"
            time.sleep(0.0002)
        time.sleep(self._dice.uniform(0, 0.015))

    def _taken(self):
        return any(self._rig.home.inbox.glob("*.taken"))

    def _with_file(self, name, victim, action):
        process = psutil.Process(self._rig.engine().pid if victim == "engine" else self._dsh.pid)
        options = (
            {"focus": _FOCUS, "fresh": self._dice.random() < 0.3} if action == "rollover" else {}
        )
        return lambda: self._inbox.send(new_command(action, name, 1, **options)), process

    def _with_tray(self, name):
        desktop = self._desktop
        save_state(
            TrayState(floating=True, floating_at=(8, 8), pinned=str(self._rig.log(name).folder))
        )
        desktop.run("xdotool", "mousemove", "200", "200")
        tray = desktop.start_tray()
        box = wait_for(lambda: desktop.window(FLOATING))
        left, top, width, height = box
        desktop.run("xdotool", "mousemove", str(left + width // 2), str(top + height // 2))
        # The button takes this colour once it can be clicked.
        wait_for(lambda: pixels(desktop.screenshot(), LIGHT.accent_hover, box))
        return lambda: desktop.run("xdotool", "mousedown", "1", "mouseup", "1"), tray

    def _receipts(self, name):
        receipts = (read_json(path, Receipt) for path in self._rig.home.outbox.glob("*.json"))
        return [receipt for receipt in receipts if receipt.session_id == name]

    def _stage(self, name):
        """Return how far the command has come."""
        # Earlier stages are read first, so that a command which moves on meanwhile is not missed.
        waiting = any(self._rig.home.inbox.glob("[!.]*.json"))
        taken = self._taken()
        if self._receipts(name):
            return "answered"
        if self._rig.events(name, "compaction/"):
            return "logged"
        if taken:
            return "taken"
        return "waiting" if waiting else "not sent"

    def _check(self, session, victim, action, stage):
        """Check that a sent command ran once, says so, and shows in the model's next request."""
        rig = self._rig
        name = session.id
        wait_for(lambda: any(name in engine.sessions for engine in rig.engines()))
        if action == "rollover":
            wait_for(lambda: not self._inbox.pending())
        assert session.say("Still there?") == "completed"
        wait_for(lambda: not self._inbox.pending())
        statuses = [receipt.status for receipt in self._receipts(name)]
        rollovers = rig.session(name).window_no - 1
        trimmed = sum(record.results for record in rig.session(name).trims)
        assert f"Read the ledger, {name}" in rig.model.last
        if (victim, stage, statuses) == ("tray", "not sent", []):
            assert (rollovers, trimmed) == (0, 0)
            return "was never sent"
        ran_once = (rollovers, trimmed) == ((1, 0) if action == "rollover" else (0, 2))
        assert statuses == ["done"], f"the {action} of {name} has the receipts {statuses}"
        assert ran_once, f"the {action} of {name} left {rollovers} rollovers and {trimmed} stubs"
        assert rig.model.last.count("[ctxtray trim ") == trimmed
        assert (_FOCUS in rig.model.last) == (action == "rollover" and victim != "tray")
        return "ran once"

    def _check_messages(self, rig):
        for name, events in self._before.items():
            assert History(rig.log(name)).raw(event["seq"] for event in events) == events
