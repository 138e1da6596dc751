"""The text of an XDG desktop entry that starts this installation, for the menu or for the login."""

import os
import re
from pathlib import Path


def chosen_homes() -> dict[str, str]:
    """The variables that an entry must carry: a desktop has not read the shell's profile, where they usually are."""
    chosen = {name: os.environ.get(name, "").strip() for name in ("CTXTRAY_HOME", "DSH_HOME")}
    return {name: str(Path(path).expanduser().absolute()) for name, path in chosen.items() if path}


def fits_entry(*words: str) -> bool:
    return not any(re.search("[\0-\x1f\ud800-\udfff]", word) for word in words)


def entry_text(command: list[str], environment: dict[str, str], fields: dict[str, str]) -> str:
    common = {
        "Version": "1.0",
        "Type": "Application",
        "Name": "Context Tray",
        "Exec": launch_value(command, environment),
        "Terminal": "false",
    }
    lines = common | {name: _escaped(value) for name, value in fields.items()}
    return "".join(["[Desktop Entry]\n", *(f"{name}={value}\n" for name, value in lines.items())])


def launch_value(command: list[str], environment: dict[str, str]) -> str:
    """The value of the Exec key."""
    words = [*(f"{name}={value}" for name, value in environment.items()), *command]
    if "=" in command[0]:  # neither the format nor `env` takes that as a program
        words[len(environment) : len(environment)] = ["nice", "-n", "0"]
    # Through `env`, also because GLib looks for the program before it reads `%%` as `%`.
    return exec_words(["env", *words])


def exec_words(words: list[str]) -> str:
    """Quoted for the Exec key, and then escaped as any value."""
    quoted = [
        word
        if re.fullmatch(r"[\w/.=-]+", word)
        else '"' + re.sub(r'["`$\\]', r"\\\g<0>", word) + '"'
        for word in words
    ]
    return _escaped(" ".join(quoted)).replace("%", "%%")


def _escaped(value: str) -> str:
    return value.replace("\\", "\\\\")
