"""Writing the text of a `.desktop` file that starts this installation on Linux.

Both the menu entry and the login item are such files. The quoting follows the Desktop Entry
Specification of freedesktop.org.
"""

import os
import re
from pathlib import Path

_CONTROL_OR_SURROGATE = re.compile("[\0-\x1f\ud800-\udfff]")
_NEEDS_NO_QUOTES = re.compile(r"[\w/.=-]+")
_SPECIAL_IN_QUOTES = re.compile(r'["`$\\]')  # each of these gets a backslash before it


def chosen_homes() -> dict[str, str]:
    """Return `CTXTRAY_HOME` and `DSH_HOME` as absolute paths by name, if they are set.

    An entry must set them itself. They usually come from the shell's profile, which a desktop has
    not read.
    """
    chosen = {name: os.environ.get(name, "").strip() for name in ("CTXTRAY_HOME", "DSH_HOME")}
    return {name: str(Path(path).expanduser().absolute()) for name, path in chosen.items() if path}


def fits_entry(*words: str) -> bool:
    """Return whether an entry can hold these words: no control characters, and valid UTF-8."""
    return not any(_CONTROL_OR_SURROGATE.search(word) for word in words)


def entry_text(command: list[str], environment: dict[str, str], fields: dict[str, str]) -> str:
    """Return a whole entry that runs the command, with these further fields."""
    lines = [
        "[Desktop Entry]",
        "Version=1.0",
        "Type=Application",
        "Name=Context Tray",
        f"Exec={launch_value(command, environment)}",
        "Terminal=false",
    ]
    lines += [f"{name}={_escaped(value)}" for name, value in fields.items()]
    return "\n".join(lines) + "\n"


def launch_value(command: list[str], environment: dict[str, str]) -> str:
    """Return the value of the `Exec` key that runs the command with these environment variables."""
    # `env` comes first even with no variables. GLib looks for the first word's program before it
    # reads `%%` as `%`, so it would not find ours if its path had a `%`.
    words = ["env"]
    words += [f"{name}={value}" for name, value in environment.items()]
    if "=" in command[0]:
        # `env` would take a path such as /a=b/python for a variable. So `env` starts `nice`, which
        # starts the program at an unchanged priority.
        words += ["nice", "-n", "0"]
    return exec_words(words + command)


def exec_words(words: list[str]) -> str:
    r"""Join words into a command line, quoted and escaped as the `Exec` key requires.

    Quoting adds backslashes, which are then doubled as in any value: `$5` becomes `"\\$5"`.
    """
    quoted = []
    for word in words:
        if _NEEDS_NO_QUOTES.fullmatch(word):
            quoted.append(word)
        else:
            quoted.append('"' + _SPECIAL_IN_QUOTES.sub(r"\\\g<0>", word) + '"')
    return _escaped(" ".join(quoted)).replace("%", "%%")


def _escaped(value: str) -> str:
    return value.replace("\\", "\\\\")
