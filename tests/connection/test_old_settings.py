import pytest

from ctxtray.paths import config_file
from ctxtray.settings import Settings
from ctxtray.settings.file import load_settings, read_values

BOTH = """\
- insert:
    - id: dsh-smart-compact
      name: '@dsh-external/dsh-smart-compact'
      config:
        thresholdRatio: 0.6
        minAddedTokens: 100000
        autoContinue: false
        retainRatio: 0.1
        providerThresholds: { zai: 0.5 }
- id: context-ops
  config:
    remindAt: 70
    realWindows:
      zai/glm-5.3: 131072
- id: compaction-basic
  config:
    auto: false
"""


@pytest.fixture
def profile(home):
    def write(name, text):
        (home.profiles / name).mkdir(parents=True)
        path = home.profiles / name / "cordis.patch.yml"
        path.write_bytes(text.encode())
        return path

    return write


def row(*lines):
    return "- id: context-ops\n  config:\n" + "".join(f"    {line}\n" for line in lines)


@pytest.mark.parametrize("text", [BOTH, "\ufeff" + BOTH.replace("\n", "\r\n")])
def test_a_preview_writes_nothing_and_apply_takes_both_plugins_only(ctxtray, profile, text):
    patch = profile("web", text)
    assert "Add --apply" in ctxtray("config", "import").stdout
    assert not config_file().exists()
    assert "Imported 6 settings." in ctxtray("config", "import", "--apply").stdout
    assert load_settings() == Settings(
        threshold_ratio=0.6,
        auto_continue=False,
        retain_ratio=0.1,
        provider_thresholds={"zai": 0.5},
        remind_at=70,
        real_windows={"zai/glm-5.3": 131072},
    )
    assert patch.read_bytes() == text.encode()
    assert {
        found["action"] for found in ctxtray("config", "import", "--json").json["settings"]
    } == {"same"}


def test_the_users_own_values_stay_unless_overwritten(ctxtray, profile):
    profile("web", row("remindAt: 70"))
    config_file().write_text("remindAt = 80  # mine\n")
    assert "Your 80 stays" in ctxtray("config", "import", "--apply").stdout
    assert config_file().read_text() == "remindAt = 80  # mine\n"
    ctxtray("config", "import", "--apply", "--overwrite")
    assert config_file().read_text() == "remindAt = 70  # mine\n"


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("colour: red", "no such setting"),
        ("remindAt: 5", "from 50 to 95"),
        ("remindAt: 95", "below remindAt"),
        ("remindAt:", "no value"),
        ("remindAt: !!js process.env.AT", "never evaluated"),
        ("notesDir: !!js ctx.home + '/notes'", "never evaluated"),
        ("realWindows: { glm: 1000 }", "provider/model"),
    ],
)
def test_what_cannot_be_taken_is_skipped_with_its_reason(ctxtray, profile, line, reason):
    profile("web", row(line, "enableCommands: false"))
    skipped, taken = ctxtray("config", "import", "--apply", "--json").json["settings"]
    assert (skipped["action"], taken["action"]) == ("skip", "set")
    assert reason in skipped["reason"]
    assert read_values() == {"formatVersion": 1, "enableCommands": False}


def test_profiles_that_disagree_need_a_choice(ctxtray, profile):
    profile("web", row("remindAt: 70"))
    profile("sdk", row("remindAt: 60"))
    assert "different values" in ctxtray("config", "import", "--apply").stdout
    assert read_values() == {}
    ctxtray("config", "import", "--apply", "--profile", "sdk")
    assert load_settings().remind_at == 60
    assert "no profile named cli" in ctxtray("config", "import", "--profile", "cli", code=1).stderr


def test_a_broken_patch_file_is_named_and_the_others_are_read(ctxtray, profile):
    assert "hold no settings" in ctxtray("config", "import").stdout
    broken = profile("sdk", "- [unclosed")
    profile("web", row("remindAt: 70"))
    assert (
        f"{broken}\n  Skipped: It cannot be read" in ctxtray("config", "import", "--apply").stdout
    )
    assert load_settings().remind_at == 70
