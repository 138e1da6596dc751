"""A real Secret Service on a private D-Bus session.

Import the fixture into a test module: `from tests.support.keyrings import secret_service`.
While it runs, this process and its children reach the service through the environment.
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

import keyring.core
import pytest

from tests.support.programs import require

# With no service folders the bus starts nothing by itself: no second daemon, and no unlock prompt.
_BUS = """<busconfig>
  <type>session</type>
  <listen>unix:dir={folder}</listen>
  <policy context="default">
    <allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/>
  </policy>
</busconfig>"""


class SecretService:
    def __init__(self, folder, environment):
        self.folder = folder
        """Everything that the daemon stores."""
        self.environment = environment
        """For a child process that does not inherit ours."""

    def lock(self):
        import secretstorage

        with closing(secretstorage.dbus_init()) as connection:
            secretstorage.Collection(connection).lock()

    def _wait_until_unlocked(self):
        import secretstorage

        deadline = time.monotonic() + 30
        while True:
            try:
                with closing(secretstorage.dbus_init()) as connection:
                    if not secretstorage.Collection(connection).is_locked():
                        return
            except secretstorage.SecretStorageException:
                pass
            assert time.monotonic() < deadline, "gnome-keyring-daemon did not come up"
            time.sleep(0.05)


@pytest.fixture
def secret_service(home, monkeypatch):
    if sys.platform != "linux":
        pytest.skip("Linux only: the Secret Service on D-Bus")
    require("dbus-daemon", "gnome-keyring-daemon")
    with ExitStack() as stack:
        # A socket's path must be short, which pytest's folders are not.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="keyring-")))
        (folder / "bus.conf").write_text(_BUS.format(folder=folder))
        private = {"PATH": os.environ["PATH"], "HOME": str(folder), "XDG_RUNTIME_DIR": str(folder)}

        def start(*command, **options):
            process = stack.enter_context(
                subprocess.Popen(command, stderr=subprocess.DEVNULL, text=True, **options)
            )
            stack.callback(process.terminate)
            return process

        arguments = ("--nofork", "--print-address", f"--config-file={folder}/bus.conf")
        bus = start("dbus-daemon", *arguments, env=private, stdout=subprocess.PIPE)
        environment = {
            "DBUS_SESSION_BUS_ADDRESS": bus.stdout.readline().strip(),
            "PYTHON_KEYRING_BACKEND": "keyring.backends.SecretService.Keyring",
        }
        arguments = ("--foreground", "--unlock", "--components=secrets")
        daemon = start(
            "gnome-keyring-daemon",
            *arguments,
            env=private | environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
        )
        with daemon.stdin:
            daemon.stdin.write("scratch")
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        service = SecretService(folder, environment)
        service._wait_until_unlocked()
        keyring.core.init_backend()
        stack.callback(
            keyring.set_keyring, keyring.core.load_keyring("keyring.backends.fail.Keyring")
        )
        yield service
