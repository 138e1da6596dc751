"""`connect` and `disconnect` keep the user's patch file as it is."""

import json
import re
import sys

import pytest
from ruamel.yaml import YAML

from ctxtray.cli.tray import start_tray
from ctxtray.connection import install, patch
from ctxtray.system.autostart import login_item
from tests.support.harness import wait_for
from tests.support.platforms import is_private, makes_links

ROW = "- id: llm-deepseek\n  config:\n    apiKey: !!js process.env.KEY  # from the shell\n"
PATCHES = {
    "block": f"# Mine.\n{ROW}",
    "no final line feed": ROW.rstrip("\n"),
    "notepad": "\ufeff" + ROW.replace("\n", "\r\n"),
    "indented": "  - id: a\n    disabled: true\n",
    "dash on its own line": "-\n  id: a\n",
    "comment at the end": f"{ROW}\n# The end.\n",
    "document markers": f"---\n{ROW}...\n",
    "empty list": "[]\n",
    "empty list with comments": "# Rows go here.\n[] # none yet\n",
    "json": json.dumps([{"id": "a", "config": {"x": [1]}}], indent=2),
    "block scalar": "- id: a\n  config:\n    prompt: |\n      - insert: 中文\n",
    "anchors": "- &one {id: a}\n- *one\n- &one {id: b}\n",
    "tabs": "- id:\ta\t\n\t# why\n\t\n  disabled: true\t# why\n",
    "comment after the first dash": "- # why - and why not\n  id: a\n",
    "a pasted line separator": "# One\u2028line\n- id: a\n",
    "carriage returns": "- id: a\r- id: b\r",
    "empty list with document markers": "--- []\n...\n",
}
every_patch = pytest.mark.parametrize("text", PATCHES.values(), ids=PATCHES)


@every_patch
def test_disconnect_restores_every_byte(text, home, ctxtray):
    home.patch.write_bytes(text.encode())
    assert ctxtray("connect", "--json").json["homes"][0]["changed"]
    connected = home.patch.read_bytes().decode()
    assert install.installed_bridge(home).is_file()
    assert [row for row in patch.parse(connected) if "insert" not in row] == patch.parse(text)
    assert all(
        part in connected
        for part in ("# Mine.", "# none yet", "!!js process.env.KEY")
        if part in text
    )

    assert not ctxtray("connect", "--json").json["homes"][0]["changed"]
    assert home.patch.read_bytes().decode() == connected
    ctxtray("disconnect")
    assert home.patch.read_bytes() == text.encode()


@every_patch
def test_disconnect_keeps_later_edits(text, home, ctxtray):
    home.patch.write_bytes(text.encode())
    ctxtray("connect")
    home.patch.write_bytes(home.patch.read_bytes().rstrip() + b"\n# Added later.\n")
    ctxtray("disconnect")
    left = home.patch.read_bytes().decode()
    assert "ctxtray" not in left
    assert "# Added later." in left
    assert patch.parse(left) == patch.parse(text)
    assert patch.ensure_list(left) == left
    assert isinstance(YAML().load(re.sub("[\t\u2028]|!!js|[&*]one", " ", left)), list)


def test_a_file_that_we_made_is_removed_and_notes_stay(home, ctxtray):
    ctxtray("connect")
    note = home.shared / "notes" / "s1" / "notes.md"
    note.parent.mkdir(parents=True)
    note.write_text("Keep me.")
    assert is_private(home.shared)
    ctxtray("disconnect")
    assert not home.patch.exists()
    assert note.read_text() == "Keep me."
    assert "was not connected" in ctxtray("disconnect").output


def test_disconnect_never_leaves_a_file_that_stops_dsh(home, ctxtray):
    home.patch.write_text("# Only a comment.\n")
    ctxtray("connect")
    ctxtray("disconnect")
    assert home.patch.read_text() == "# Only a comment.\n[]\n"


def test_our_row_is_found_after_the_user_has_rearranged_it(home, ctxtray):
    home.patch.write_text(
        "- insert:\n    - id: ctxtray\n      name: /x.mjs\n"
        "    # Mine.\n    - id: mine\n      name: m\n"
    )
    ctxtray("disconnect")
    assert home.patch.read_text() == "- insert:\n    # Mine.\n    - id: mine\n      name: m\n"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"- id: [a\n", "line 2"),
        (b"id: a\n", "not a list"),
        (b"- id: caf\xe9\n", "UTF-8"),
        (b"[" * 5000, "64 levels"),
    ],
)
def test_a_patch_that_cannot_be_parsed_is_refused_untouched(content, cause, home, ctxtray):
    home.patch.write_bytes(content)
    assert cause in ctxtray("connect", code=1).output
    assert home.patch.read_bytes() == content
    assert not home.shared.exists()
    assert cause in ctxtray("doctor", code=1).output


@makes_links
def test_a_linked_patch_file_stays_a_link(home, ctxtray, tmp_path):
    (tmp_path / "dotfile.yml").write_text(ROW)
    home.patch.symlink_to(tmp_path / "dotfile.yml")
    ctxtray("connect")
    assert "ctxtray" in (tmp_path / "dotfile.yml").read_text()
    ctxtray("disconnect")
    assert home.patch.is_symlink()
    assert home.patch.read_text() == ROW


@makes_links
def test_our_folder_may_be_a_link_to_one_that_is_not_there_yet(home, ctxtray, tmp_path):
    home.shared.symlink_to(tmp_path / "synced" / "ctxtray")
    ctxtray("connect")
    assert home.shared.is_symlink()
    assert (tmp_path / "synced" / "ctxtray" / "inbox").is_dir()


def test_after_an_upgrade_or_a_move_the_bridge_is_refreshed(home, monkeypatch, tmp_path):
    home.patch.write_text(ROW)
    with monkeypatch.context() as before:
        before.setattr(install, "bridge_source", lambda: b"// An older release.")
        before.setattr("sys.executable", str(tmp_path / "moved" / "python"))
        install.connect(home)
    old_bridge = install.installed_bridge(home)

    install.refresh(home)

    assert list(home.shared.glob("*.mjs")) == [install.installed_bridge(home)] != [old_bridge]
    assert "moved" not in install.read_launch(home).command[0]
    install.disconnect(home)
    assert home.patch.read_text() == ROW
    install.refresh(home)
    assert home.patch.read_text() == ROW


def test_the_plugins_that_we_replace_are_named_with_their_remedies(home, ctxtray):
    profile = home.profiles / "web"
    profile.mkdir(parents=True)
    (profile / "package.json").write_text(
        '{"dependencies": {"@dsh-external/dsh-smart-compact": "1"}}'
    )
    (profile / "cordis.patch.yml").write_text(
        "- id: preset\n  config:\n    rows:\n"
        "      - id: compaction-basic\n        config: {auto: false}\n"
        "- insert: [{id: ops, name: /src/dsh-context-ops/index.js}]\n"
    )
    for output in (ctxtray("connect").output, ctxtray("doctor").output):
        assert "dsh plugin --profile web remove @dsh-external/dsh-smart-compact" in output
        assert "auto: false" in output
        assert "loads dsh-context-ops" in output


def test_the_tray_follows_a_move_with_its_login_item(home, monkeypatch, tmp_path):
    with monkeypatch.context() as before_the_move:
        before_the_move.setattr(sys, "executable", str(tmp_path / "gone" / "python"))
        install.connect(home)
        login_item().turn_on()
    assert not login_item().is_current()
    monkeypatch.setattr("ctxtray.cli.tray.check_desktop", lambda: None)
    monkeypatch.setattr("ctxtray.ui.tray.app.run", lambda demo: wait_for(login_item().is_current))
    start_tray()
    assert install.read_launch(home).command[0] == sys.executable
    assert login_item().is_current()


@pytest.mark.parametrize("program", ["python", "ctxtray"])
def test_on_windows_the_engine_gets_the_twin_that_has_standard_streams(home, monkeypatch, program):
    monkeypatch.setattr(sys, "executable", rf"C:\Tools\{program}w.exe")
    install.connect(home)
    assert install.read_launch(home).command[0] == rf"C:\Tools\{program}.exe"
