import pytest

from ctxtray.errors import UsageError
from ctxtray.paths import config_file
from ctxtray.settings import Settings
from ctxtray.settings.file import (
    LiveSettings,
    check_settings,
    load_settings,
    read_values,
    save_settings,
)

CLEAN = """\
# 我的设置
remindAt = 80
auto = false
notesDir = "~/笔记"

[realWindows]
"zai/glm-5.3" = 131072
"""


def load(content):
    config_file().write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_settings()


def refusal(content):
    with pytest.raises(UsageError) as caught:
        load(content)
    assert str(config_file()) in str(caught.value)
    return str(caught.value)


def test_no_file_and_an_empty_one_mean_the_defaults():
    assert load_settings() == load("") == load("\ufeff# nothing yet") == Settings()


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_byte_order_mark_and_line_ends_make_no_difference(mark, line_end):
    expected = Settings(
        remind_at=80, auto=False, notes_dir="~/笔记", real_windows={"zai/glm-5.3": 131072}
    )
    assert load(mark + CLEAN.replace("\n", line_end)) == expected


@pytest.mark.parametrize(
    ("typed", "nearest"),
    [
        ("remindat", "remindAt"),
        ("remind_at", "remindAt"),
        ("HandOffAt", "handoffAt"),
        ("treshold", "thresholdRatio"),
    ],
)
def test_an_unknown_key_names_the_nearest(typed, nearest):
    assert f"Unknown key {typed}. The nearest valid key is {nearest}." in refusal(f"{typed} = 80")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("remindAt = 49", "remindAt = 49 is not allowed. Use a number from 50 to 95."),
        ("remindAt = 0.85", "from 50 to 95"),
        ("remindAt = true", "from 50 to 95"),
        ("remindAt = nan", "from 50 to 95"),
        ('remindAt = "85%"', "from 50 to 95"),
        ('remindAt = "85"', "is text. Use a number from 50 to 95, with no quotes"),
        ("thresholdRatio = 75", "above 0 and up to 1"),
        ("auto = 1", "Use true or false"),
        ('auto = "false"', "is text"),
        ("maxConsecutiveRecoveries = 2.5", "a whole number from 1 to 5"),
        ('language = "zh-CN"', 'Use "en" or "zh"'),
        ("remindModelAt = 50", "a list, each a whole number from 1 to 99"),
        ('profiles = "web"', "a list"),
        ('profiles = ["web, sdk"]', "is not one name"),
        ('profiles = ["web，sdk"]', "is not one name"),
        ('profiles = [" web"]', "is not one name"),
        ('homes = ["$HOME/.dsh"]', "is not a full path"),
        (r'notesDir = "/work\notes"', "was read as an escape"),
        ("[realWindows]\nglm = 1000", '"glm" is not of the form "provider/model"'),
        ('[realWindows]\n"zai/glm" = 0', 'realWindows."zai/glm" = 0 is not allowed'),
        (
            "[providerThresholds]\nzai = 0.5\nauto = false",
            "auto stands inside [providerThresholds]",
        ),
        ("[ctxtray]\nauto = false", "delete the line [ctxtray]"),
        ("formatVersion = 2", "from a newer release"),
        ("remindAt = 90\nhandoffAt = 80", "handoffAt (80) is below remindAt (90)"),
        ("remindAt = 95", "handoffAt (92) is below remindAt (95)"),
        ("minAddedTokens = 100.000", "100.000 is ambiguous"),
    ],
)
def test_a_wrong_value_names_the_key_and_the_cause(content, cause):
    assert cause in refusal(content)


def test_every_wrong_key_is_named_at_once():
    message = refusal("auto = 1\nremindAt = 5\ncolour = 1")
    assert all(part in message for part in ("auto = 1", "remindAt = 5", "Unknown key colour"))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("language = “zh”", "'“' is not plain ASCII"),
        ("remindAt＝80", "'＝' is not plain ASCII"),
        ("remindModelAt = [25，50]", "'，' is not plain ASCII"),
        ("auto\u00a0= true", r"'\xa0' is not plain ASCII"),
        (r'notesDir = "C:\Users\me"', "single quotes"),
        (r'notesDir = "D:\笔记"', "single quotes"),
    ],
)
def test_what_is_not_toml_shows_the_line_and_the_cause(line, cause):
    message = refusal(f"enabled = true\n{line}\n")
    assert f"2 | {' '.join(line.split())}\n" in message
    assert cause in message


@pytest.mark.parametrize(
    "line",
    [
        "remindAt = 85%",
        "minAddedTokens = 100,000",
        "notesDir = ~/notes",
        "enabled = false",
        "auto = True",
        "auto: false",
        "language = zh",
        "// mine",
    ],
)
@pytest.mark.parametrize("end", ["", "\n", "\nauto = true\n"])
def test_other_faults_get_the_parser_s_message_and_the_line(line, end):
    message = refusal(f"enabled = true\n{line}{end}")
    assert "is not valid TOML: " in message
    assert message.endswith(f"\n  2 | {line}")


@pytest.mark.parametrize("respell", [str.upper, str.title])
def test_a_named_choice_is_taken_in_any_letter_case(respell):
    en, window, done = map(respell, ["en", "window", "done"])
    values = {"language": en, "gaugeBasis": window, "notifyOn": [done, "failed"]}
    expected = Settings(language="en", gauge_basis="window", notify_on=("done", "failed"))
    assert check_settings(values) == save_settings(values) == expected
    assert 'language = "en"' in config_file().read_text("utf-8")
    written = f'language = "{en}"\ngaugeBasis = "{window}"\nnotifyOn = ["{done}", "failed"]'
    assert load(written) == expected
    assert read_values()["notifyOn"] == ["done", "failed"]


def test_names_that_are_no_choice_keep_their_letter_case():
    assert load('profiles = ["Web"]').profiles == ("Web",)
    assert 'language = "FR" is not allowed' in refusal('language = "FR"')


@pytest.mark.parametrize("line", ['"a/b" = 2000', "[realWindows]"])
def test_a_repeat_is_shown_at_its_own_line(line):
    message = refusal(f'[realWindows]\n"a/b" = 1000\n{line}\n\n"c/d" = 3000\n')
    assert message.endswith(f"3 | {line}")


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "gbk"])
@pytest.mark.parametrize("content", [CLEAN, "auto = false # 手动"])
def test_another_encoding_is_named(content, encoding):
    assert "Save it as UTF-8." in refusal(content.encode(encoding))


def test_a_huge_or_deeply_nested_file_is_refused():
    assert "larger than 1 MiB" in refusal("#" * (2 << 20))
    assert "not valid TOML" in refusal("homes = " + "[" * 100_000)


def test_a_running_process_keeps_its_last_good_settings():
    save_settings({"remindAt": 70})
    live = LiveSettings()
    assert not live.refresh()
    config_file().write_text("remindAt = 7")
    assert live.refresh()
    assert live.current.remind_at == 70
    assert "remindAt = 7 is not allowed" in live.error
    config_file().unlink()
    assert live.refresh()
    assert (live.current, live.error) == (Settings(), None)


def test_a_file_caught_empty_in_mid_save_does_not_bring_the_defaults_back(monkeypatch):
    config_file().write_text("enabled = false\n")
    live = LiveSettings()
    config_file().write_text("")
    monkeypatch.setattr("time.sleep", lambda _seconds: config_file().write_text("enabled = fals\n"))
    assert live.refresh()
    assert (live.current.enabled, "line 1" in live.error) == (False, True)
