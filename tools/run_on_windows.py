"""What run.cmd does: set up .venv from the lock files as ./run does, then run ctxtray or pytest."""

import signal
import subprocess
import sys
import venv
import zlib
from pathlib import Path

_ROOT = Path(__file__).resolve().parents[1]
_VENV = _ROOT / ".venv"
_PYTHON = _VENV / "Scripts" / "python.exe"


def install_once(source: Path, *arguments: str | Path) -> None:
    """Run pip, unless it has already run for this content of a file."""
    stamp = _VENV / f".done-{source.name}"
    wanted = str(zlib.crc32(bytes(_ROOT) + source.read_bytes()))
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print(f"Installing {source.name}...", file=sys.stderr)
    pip = [_PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-deps"]
    code = subprocess.call([*pip, *arguments], stdout=sys.stderr)
    if code:
        sys.exit(code)
    stamp.write_text(wanted)


def install_lock(name: str, *arguments: str | Path) -> None:
    """Install the packages of a lock file in requirements/."""
    lock = _ROOT / "requirements" / name
    install_once(lock, "-r", lock, *arguments)


def set_up(lock: str) -> None:
    """Make the virtual environment if need be, and install a lock file and this checkout in it."""
    if not _PYTHON.with_name("pip.exe").exists():
        venv.create(_VENV, clear=True, with_pip=True)
    install_lock(lock)
    install_once(_ROOT / "pyproject.toml", "-e", _ROOT)


def run_python(*arguments: str, folder: Path | None = None) -> int:
    """Run the environment's Python, and return its exit code."""
    signal.signal(signal.SIGINT, lambda *_frame: None)  # Ctrl-C is the child's to handle
    return subprocess.call([_PYTHON, *arguments], cwd=folder)


def main(arguments: list[str]) -> int | str:
    if sys.version_info < (3, 11):  # noqa: UP036 - any Python may start this
        return "Context Tray needs Python 3.11 or later."
    if arguments[:1] != ["test"]:
        set_up("app.lock")
        return run_python("-P", "-m", "ctxtray", *arguments)
    set_up("dev.lock")
    install_lock("dsh-0.1.5.lock", "--upgrade", "--target", _VENV / "dsh-0.1.5")
    parallel = ["-n", "auto", "--maxprocesses", "4", "--dist", "worksteal"]
    return run_python("-m", "pytest", *parallel, *arguments[1:], folder=_ROOT)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
