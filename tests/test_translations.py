import ast
import gettext
import io
import plistlib
import re
from pathlib import Path
from string import Formatter

import pytest

from ctxtray import i18n
from tests.support.logs import LogWriter
from tools import translations

# What shows a string to a person.
SHOWING = re.compile(
    r"Label|ElidedLabel|button|quiet_button|IconButton|Choice|Caption|Card|_MenuItem|QCheckBox|say|complain"
    r"|set(Text|ToolTip|WindowTitle|PlaceholderText|Accessible\w+)|add(Tab|Action|Item)"
)
THE_SAME_IN_CHINESE = re.compile(
    r"Context Tray( button| toast| name| menu)?|Markdown|JSONL|/compact"
)


def placeholders(text):
    return sorted(
        (name, form, str(conversion))
        for _text, name, form, conversion in Formatter().parse(text)
        if name
    )


def test_every_string_is_translated_with_its_placeholders():
    messages = [message for message in translations.updated() if message.id]
    pairs = {
        m.id[0] if m.pluralizable else m.id: m.string[0] if m.pluralizable else m.string
        for m in messages
    }
    assert len(pairs) > 500
    assert [english for english, chinese in pairs.items() if not chinese] == []
    assert [
        english
        for english, chinese in pairs.items()
        if placeholders(english) != placeholders(chinese)
    ] == []


def test_every_marked_string_reaches_the_catalogue():
    """On Python 3.11 Babel does not look inside an f-string."""
    known = {
        message.id[0] if message.pluralizable else message.id for message in translations.updated()
    }
    missed = [
        f"{path.name}:{call.lineno}"
        for path in (translations.ROOT / "desktop").rglob("*.py")
        for call in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(call, ast.Call) and getattr(call.func, "id", "") in ("_", "N_", "ngettext")
        if isinstance(call.args[0], ast.Constant) and call.args[0].value not in known
    ]
    assert missed == []


def test_the_compiled_catalogue_is_current():
    def entries(data):
        return {
            key: text
            for key, text in gettext.GNUTranslations(io.BytesIO(data))._catalog.items()
            if key
        }

    assert entries(translations.MO.read_bytes()) == entries(
        translations.compiled(translations.updated())
    )


def test_no_window_shows_a_phrase_that_is_not_marked():
    unmarked = [
        f"{path.name}:{call.lineno}: {argument.value}"
        for path in (translations.ROOT / "desktop" / "ctxtray" / "ui").rglob("*.py")
        for call in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(call, ast.Call)
        and SHOWING.fullmatch(ast.unparse(call.func).rpartition(".")[2])
        for argument in call.args
        if isinstance(argument, ast.Constant)
        and isinstance(argument.value, str)
        and re.match(r"[A-Z][a-z]+( |$|[.…])", argument.value)
        and not THE_SAME_IN_CHINESE.fullmatch(argument.value)
        and argument.value != "Esc"
    ]
    assert unmarked == []


@pytest.mark.parametrize("chosen_by", ["the setting", "the system"])
def test_readings_and_receipts_come_in_chinese(home, ctxtray, monkeypatch, chosen_by):
    LogWriter(home).fill_to(10_000)
    if chosen_by == "the setting":
        ctxtray("config", "set", "language", "zh")
    else:
        monkeypatch.setenv("LANGUAGE", "zh_CN.UTF-8")
    assert "空间充足" in ctxtray("status").output
    assert "尚未连接" in ctxtray("rollover", "--json", code=1).json["message"]


def test_macos_names_its_language_in_its_preferences(monkeypatch):
    (folder := Path.home() / "Library" / "Preferences").mkdir(parents=True)
    (folder / ".GlobalPreferences.plist").write_bytes(
        plistlib.dumps({"AppleLanguages": ["zh-Hans-CN", "en"]})
    )
    monkeypatch.delenv("LANGUAGE")
    monkeypatch.setattr(i18n.sys, "platform", "darwin")
    i18n.set_language(None)
    assert i18n.locale_in_use() == "zh_CN"
