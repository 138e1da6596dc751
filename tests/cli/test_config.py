import errno
import os
import tomllib
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ctxtray.paths import config_file
from ctxtray.settings.file import load_settings, read_values, save_settings
from ctxtray.settings.spec import specs
from tests.support.platforms import makes_links

COMMENTED = """\
# Mine.
remindAt = 80  # early
remindModelAt = [
  25,  # first
  50,
]

# Found by trial.
[realWindows]
# The small one.
"zai/glm-5.3" = 131072  # tested
"""


def test_show_has_every_setting_and_is_itself_a_valid_file(ctxtray):
    config_file().write_text(COMMENTED)
    assert ctxtray("config", "--json").json.keys() == specs().keys()
    assert tomllib.loads(ctxtray("config", "show").stdout) == tomllib.loads(COMMENTED)


def test_get(ctxtray):
    config_file().write_text(COMMENTED)
    assert ctxtray("config", "get", "handoffAt").stdout == "92\n"
    assert ctxtray("config", "get", "realWindows.zai/glm-5.3", "--json").json == 131072
    assert ctxtray("config", "get", "language").stdout == ""
    assert "nearest valid key is remindAt" in ctxtray("config", "get", "remind", code=2).stderr
    assert ctxtray("config", "path", "--json").json == {"path": str(config_file()), "exists": True}


@pytest.mark.parametrize(
    ("key", "words", "value"),
    [
        ("remindAt", ["80%"], 80),
        ("remindAt", ["８０％"], 80),
        ("thresholdRatio", ["60%"], 0.6),
        ("minAddedTokens", ["120,000"], 120_000),
        ("auto", ["Off"], False),
        ("gaugeBasis", ["Window"], "window"),
        ("remindModelAt", ["50", "75"], [50, 75]),
        ("remindModelAt", ["50，75"], [50, 75]),
        ("profiles", ["[]"], []),
        ("homes", ["~/a, b", "~/c"], ["~/a, b", "~/c"]),
        ("notesDir", ['"~/my notes"'], "~/my notes"),
        ("notesDir", ['~/a"\\nauto = false'], '~/a"\\nauto = false'),
        ("realWindows", ['{"a/b": 1000}'], {"a/b": 1000}),
    ],
)
def test_set_reads_values_as_people_type_them(ctxtray, key, words, value):
    assert ctxtray("config", "set", key, *words, "--json").json["value"] == value
    assert read_values() == {"formatVersion": 1, key: value}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["remindAt", "-5"], "from 50 to 95"),
        (["remindAt", "80", "90"], "takes one value"),
        (["handoffAt", "70"], "below remindAt"),
        (["thresholdRatio", "0,75"], "above 0 and up to 1"),
        (["minAddedTokens", "100.000"], "no quotes or separators"),
        (["realWindows.glm", "1000"], "provider/model"),
        (["auto.x", "true"], "not a table"),
        (["atuo", "true"], "nearest valid key is auto"),
    ],
)
def test_a_refused_value_leaves_the_file_alone(ctxtray, arguments, cause):
    config_file().write_text(COMMENTED)
    assert cause in ctxtray("config", "set", *arguments, code=2).stderr
    assert config_file().read_text() == COMMENTED


@pytest.mark.parametrize(("mark", "line_end"), [("", "\n"), ("\ufeff", "\r\n")])
def test_set_changes_nothing_but_the_value(ctxtray, mark, line_end):
    def saved(text):
        return (mark + text.replace("\n", line_end)).encode()

    config_file().write_bytes(saved(COMMENTED))
    ctxtray("config", "set", "remindAt", "70")
    ctxtray("config", "set", "realWindows.zai/glm-5.3", "100000")
    ctxtray("config", "set", "auto", "false")
    expected = (
        COMMENTED.replace("80", "70")
        .replace("131072", "100000")
        .replace(",\n]\n", ",\n]\nauto = false\n")
    )
    assert config_file().read_bytes() == saved(expected)


_CHANGES = st.one_of(
    st.tuples(st.just("auto"), st.none() | st.booleans()),
    st.tuples(
        st.just("remindModelAt"), st.none() | st.lists(st.sampled_from([25, 50, 75]), max_size=4)
    ),
    st.tuples(
        st.sampled_from(["realWindows.zai/glm-5.3", 'realWindows.a/"b"']),
        st.none() | st.integers(1, 9),
    ),
    st.tuples(st.just("providerThresholds.zai"), st.none() | st.just(0.5)),
)
_LAYOUTS = [
    COMMENTED,
    "# Mine.",
    '# Mine.\nrealWindows = { "x/y" = 5 }',
    '# Mine.\nrealWindows."x/y" = 5\nauto = true',
]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(_LAYOUTS), st.lists(_CHANGES, max_size=6))
def test_any_run_of_changes_reads_back_and_keeps_the_comment_lines(text, changes):
    config_file().write_text(text)
    expected = tomllib.loads(text)
    for name, value in changes:
        save_settings({name: value})
        key, dot, entry = name.partition(".")
        table, inner = (expected.setdefault(key, {}), entry) if dot else (expected, key)
        table.pop(inner, None)
        table |= {} if value is None else {inner: value}
    assert {key: value for key, value in read_values().items() if value != {}} == {
        key: value for key, value in expected.items() if value != {}
    }
    assert {line for line in text.splitlines() if line.startswith("#")} <= set(
        config_file().read_text().splitlines()
    )


def test_faults_are_mended_one_by_one(ctxtray):
    config_file().write_text("remindAt = 5\ncolour = 1\n")
    assert "Unknown key colour" in ctxtray("config", "set", "remindAt", "80").stderr
    assert ctxtray("config", "unset", "colour").stderr == ""
    assert load_settings().remind_at == 80


def test_a_file_that_is_not_toml_is_never_overwritten(ctxtray):
    config_file().write_text("auto = no")
    assert "1 | auto = no" in ctxtray("config", "set", "auto", "false", code=2).stderr
    assert config_file().read_text() == "auto = no"


def test_a_full_disk_loses_nothing(ctxtray, monkeypatch):
    def full(_descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    config_file().write_text(COMMENTED)
    monkeypatch.setattr(os, "fsync", full)
    assert "config.toml: No space left" in ctxtray("config", "set", "auto", "false", code=1).stderr
    assert config_file().read_text() == COMMENTED
    assert not list(config_file().parent.glob("*.tmp"))


@makes_links
def test_a_linked_file_stays_a_link(ctxtray, tmp_path):
    dotfile = tmp_path / "dotfile.toml"
    dotfile.write_text(COMMENTED)
    config_file().symlink_to(dotfile)
    ctxtray("config", "set", "remindAt", "70")
    assert config_file().is_symlink()
    assert "remindAt = 70" in dotfile.read_text()


def test_writers_at_the_same_time_lose_no_change():
    with ThreadPoolExecutor(4) as pool:
        list(
            pool.map(save_settings, [{f"realWindows.acme/m{number}": 1000} for number in range(12)])
        )
    assert len(load_settings().real_windows) == 12
