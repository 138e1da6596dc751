"""Scratch folders that stand in for the user's own."""

import os

from ctxtray.paths import DshHome


def use_scratch(folder, monkeypatch):
    """Point the environment at this folder, and return the dsh home in it."""
    for name in list(os.environ):
        if name.startswith(("XDG_", "DBUS_", "DSH_", "CTXTRAY_", "LC_", "TIKTOKEN_")):
            monkeypatch.delenv(name)
    scratch = {
        "HOME": folder / "user",
        "USERPROFILE": folder / "user",
        "WIN_PD_OVERRIDE_APPDATA": folder / "user" / "AppData" / "Roaming",
        "WIN_PD_OVERRIDE_LOCAL_APPDATA": folder / "user" / "AppData" / "Local",
        "CTXTRAY_HOME": folder / "ctxtray",
        "DSH_HOME": folder / "dsh",
        "DSH_TELEMETRY_MODE": "DISABLED",
        "LANGUAGE": "en",
        "LANG": "C.UTF-8",
        "PYTHON_KEYRING_BACKEND": "keyring.backends.fail.Keyring",
    }
    for name, value in scratch.items():
        monkeypatch.setenv(name, str(value))
    for name in ("HOME", "CTXTRAY_HOME", "DSH_HOME"):
        scratch[name].mkdir(exist_ok=True)
    return DshHome(scratch["DSH_HOME"])
