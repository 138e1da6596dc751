from itertools import pairwise

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QAccessible
from PySide6.QtWidgets import (
    QAbstractButton,
    QApplication,
    QComboBox,
    QLabel,
    QLineEdit,
    QListWidget,
    QWidget,
)
from shiboken6 import isValid

from ctxtray.paths import config_file
from ctxtray.settings.file import load_settings, read_values, save_settings
from ctxtray.settings.schema import COMMON_GROUPS
from ctxtray.settings.spec import specs
from ctxtray.system.autostart import login_item
from ctxtray.system.private_terms import terms_for_masking
from ctxtray.system.tokenizer import have_ranks
from ctxtray.ui.common import theme
from ctxtray.ui.settings.window import SettingsWindow
from tests.support.running_tray import QUIET, offscreen, shown_text

pytestmark = offscreen

Key = Qt.Key
PAGES = (*COMMON_GROUPS, "advanced")


class User:
    """Finds controls by the names that a screen reader gives them, and works them by keyboard."""

    def __init__(self, qtbot, window):
        self.qtbot = qtbot
        self.window = window
        window.activateWindow()
        self.until(window.isActiveWindow)

    def until(self, condition):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=20_000)

    def sees(self, text):
        self.until(lambda: text in shown_text(self.window))

    @property
    def pages(self):
        return next(
            each for each in self.window.findChildren(QListWidget, "pages") if each.isVisible()
        )

    def turn_to(self, group):
        self.pages.setCurrentRow(PAGES.index(group if group in PAGES else "advanced"))

    def controls(self):
        found = self.window.findChildren(QWidget)
        kinds = QAbstractButton | QLineEdit | QComboBox | QListWidget
        return [
            each
            for each in found
            if isinstance(each, kinds) and each.isVisible() and each.isEnabled()
        ]

    def control(self, name):
        self.until(lambda: name in map(name_of, self.controls()))
        found = next(each for each in self.controls() if name_of(each) == name)
        found.setFocus()
        return found

    def press(self, name, key=Key.Key_Space):
        self.qtbot.keyClick(self.control(name), key)

    def type(self, name, text, then=Key.Key_Return):
        field = self.control(name)
        field.selectAll()
        self.qtbot.keyClick(field, Key.Key_Backspace)
        self.qtbot.keyClicks(field, text)
        if then:
            self.qtbot.keyClick(field, then)
        return field


def name_of(control):
    return control.accessibleName() or QAccessible.queryAccessibleInterface(control).text(
        QAccessible.Text.Name
    )


@pytest.fixture
def user(qtbot, qapp):
    theme.install(qapp)
    window = SettingsWindow()
    window.show()
    yield User(qtbot, window)
    if isValid(window):
        window.close()


def test_every_declared_setting_has_a_control_on_its_page(user):
    for spec in (spec for spec in specs().values() if spec.key != "formatVersion"):
        user.turn_to(spec.group)
        row = user.window.findChild(QWidget, spec.key)
        assert any(
            row.isAncestorOf(each) and spec.label in name_of(each) for each in user.controls()
        ), spec.key
    assert not config_file().exists()


@pytest.mark.parametrize("group", PAGES)
def test_tab_reaches_every_control_from_top_to_bottom_and_each_has_a_name(user, qtbot, group):
    save_settings({"remindAt": 80, "homes": ["~/a"], "realWindows.a/b": 1000})
    user.until(
        lambda: user.window.findChild(QWidget, "remindAt").findChild(QLineEdit).text() == "80"
    )
    user.turn_to(group)
    user.pages.setFocus()
    stops = []
    while user.pages not in stops:
        qtbot.keyClick(QApplication.focusWidget(), Key.Key_Tab)
        stops.append(QApplication.focusWidget())
    assert set(stops) == set(user.controls())
    assert all(map(name_of, stops))
    heights = [each.mapTo(user.window, each.rect().center()).y() for each in stops[:-2]]
    assert all(lower > upper - 4 for upper, lower in pairwise(heights))


def test_a_change_is_saved_at_once_beside_the_comments_and_can_be_reset(user):
    config_file().write_text("# Mine.\n")
    user.type("Yellow at", "70%")
    user.press("Warn at yellow and red")
    user.turn_to("gauge")
    user.press("Measure against", Key.Key_Down)
    user.until(
        lambda: read_values() == {"remindAt": 70, "enableReminder": False, "gaugeBasis": "window"}
    )
    user.sees("Saved")
    user.turn_to("general")
    user.press("Reset Yellow at to its default")
    user.until(lambda: user.control("Yellow at").text() == "85")
    assert config_file().read_text() == '# Mine.\nenableReminder = false\ngaugeBasis = "window"\n'


@pytest.mark.parametrize(
    ("text", "cause"), [("99", "from 50 to 95"), ("94", "below remindAt"), ("<b>x", '"<b>x"')]
)
def test_a_wrong_value_is_explained_in_place_and_stays_to_be_mended(user, text, cause):
    field = user.type("Yellow at", text, then=Key.Key_Tab)
    user.sees(cause)
    assert (field.text(), field.property("invalid"), read_values()) == (text, True, {})
    assert cause in field.accessibleDescription()
    assert {label.textFormat() for label in user.window.findChildren(QLabel)} == {
        Qt.TextFormat.PlainText
    }
    user.type("Yellow at", "90")
    user.until(lambda: read_values().get("remindAt") == 90 and not field.property("invalid"))


@pytest.mark.parametrize("text", ["57", "57%", "0.57"])
def test_a_ratio_is_typed_and_shown_as_a_percentage_and_stored_as_before(user, text):
    assert user.control("Rollover line").text() == "75"
    field = user.type("Rollover line", text)
    user.until(lambda: read_values().get("thresholdRatio") == 0.57 and field.text() == "57")


def test_a_ratio_that_is_too_large_is_refused_in_percent(user):
    user.turn_to("advanced")
    user.type("Carry into a new window", "60")
    user.sees("Give a percentage from 0 to 50.")
    user.type("New entry for Rollover line by provider", "acme", then=None)
    user.type("Value of the new entry for Rollover line by provider", "120")
    user.sees("Give a percentage above 0 and up to 100.")
    user.type("Value of the new entry for Rollover line by provider", "60")
    user.until(lambda: read_values().get("providerThresholds") == {"acme": 0.6})


def test_escape_closes_it_and_saves_what_was_being_typed(user):
    user.turn_to("rollover")
    user.type("Work between rollovers", "50,000", then=Key.Key_Escape)
    user.until(lambda: not isValid(user.window) and load_settings().min_added_tokens == 50_000)


def test_entries_are_added_changed_and_removed(user):
    user.turn_to("models")
    user.type("New entry for Real windows", "glm")
    user.type("Value of the new entry for Real windows", "131,072")
    user.sees('"glm" is not of the form')
    user.type("New entry for Real windows", "zai/glm-5.3")
    user.type("zai/glm-5.3", "100000")
    user.until(lambda: load_settings().real_windows == {"zai/glm-5.3": 100_000})
    user.press("Remove zai/glm-5.3")
    user.until(lambda: not load_settings().real_windows)

    user.type("New entry for dsh homes", "relative")
    user.sees("is not a full path")
    user.type("New entry for dsh homes", "~/work/.dsh")
    user.until(lambda: load_settings().homes == ("~/work/.dsh",))


def test_an_edit_from_outside_is_followed_and_its_faults_can_be_removed(user):
    config_file().write_text("remindAt = “70”\n", "utf-8")
    user.sees("is not plain ASCII")
    assert "Yellow at" not in map(name_of, user.controls())
    config_file().write_text("remindAt = 70\ncolour = 1\n")
    user.sees("Unknown key colour")
    user.press("Remove colour")
    user.until(lambda: "Unknown key" not in shown_text(user.window))
    assert (user.control("Yellow at").text(), load_settings().remind_at) == ("70", 70)


def test_a_new_language_keeps_the_page(user):
    user.turn_to("models")
    before = user.pages
    save_settings({"language": "zh"})
    user.until(lambda: not isValid(before))
    assert user.pages.currentRow() == PAGES.index("advanced")


def test_a_change_reaches_the_running_tray(user, bench):
    bench.start()
    bench.session(prompt=QUIET)
    assert bench.tray.icon.look.percent == 44
    user.turn_to("gauge")
    user.press("Measure against", Key.Key_Down)
    user.until(lambda: bench.tray.icon.look.percent == 30)


def test_start_at_login(user):
    user.press("Start at login")
    user.until(login_item().is_on)
    user.press("Start at login")
    user.until(lambda: not login_item().is_on())


def test_the_import_is_previewed_and_then_applied(user, home):
    home.patch.write_text("- id: context-ops\n  config:\n    remindAt: 70\n")
    user.turn_to("import")
    user.sees("remindAt = 70")
    assert read_values() == {}
    user.press("Import")
    user.sees("Imported 1 setting.")
    assert load_settings().remind_at == 70


def test_the_tokenizer_comes_from_a_mirror_after_a_failure(user, mirror):
    user.turn_to("models")
    user.type("Address of a mirror", f"{mirror.url}/missing")
    user.sees("404")
    user.type("Address of a mirror", f"{mirror.url}/ranks")
    user.sees("Installed")
    assert have_ranks()


def test_private_terms_stay_hidden_until_asked_for(secret_service, user, qtbot):
    user.turn_to("privacy")
    field = user.type("New private term", "Blue Falcon")
    terms = user.window.findChild(QListWidget, "terms")
    user.sees("1 private term is in the keyring.")
    assert (field.text(), terms.count(), terms_for_masking()) == ("", 0, ["Blue Falcon"])
    user.press("Show")
    user.control("Private terms").setCurrentRow(0)
    qtbot.keyClick(terms, Key.Key_Delete)
    user.sees("No private terms are set.")


def test_with_no_keyring_the_typed_term_is_not_lost(user):
    user.turn_to("privacy")
    field = user.type("New private term", "Blue Falcon")
    user.sees("No system keyring was found")
    assert field.text() == "Blue Falcon"


def test_the_names_of_the_pages_do_not_overlap(user):
    pages = user.pages
    boxes = [pages.visualItemRect(pages.item(number)) for number in range(pages.count())]
    assert all(upper.bottom() < lower.top() for upper, lower in pairwise(boxes))


def test_what_is_told_is_chosen_with_check_boxes(user):
    user.press("Tell me when: A turn has failed")
    user.until(lambda: load_settings().notify_on == ("waiting", "done"))


def test_a_price_is_added_and_changed_and_a_wrong_one_names_its_key(user):
    user.turn_to("prices")
    user.sees("deepseek-v4-pro")
    user.type("New entry for Prices", "acme/m1.5", then=None)
    user.type("Value of the new entry for Prices: Input", "0.3")
    user.sees('prices."acme/m1.5".output is missing')
    user.type("Value of the new entry for Prices: Output", "1.2")
    user.until(lambda: read_values().get("prices") == {"acme/m1.5": {"input": 0.3, "output": 1.2}})
    user.type("acme/m1.5: Cache read", "5%")
    user.sees('prices."acme/m1.5".cacheRead = "5%" is not allowed')
    user.type("acme/m1.5: Cache read", "1.875")
    user.until(lambda: load_settings().prices["acme/m1.5"].cache_read == 1.875)
    user.press("Remove acme/m1.5")
    user.until(lambda: not load_settings().prices)


def test_a_model_with_a_price_in_the_thousands_can_be_edited(user):
    save_settings({"currency": "KRW", "prices.acme/m1": {"input": 400, "output": 1600}})
    user.turn_to("prices")
    user.type("acme/m1: Input", "450")
    assert read_values()["prices"] == {"acme/m1": {"input": 450, "output": 1600}}
    user.type("acme/m1: Input", "1,875")
    user.sees('prices."acme/m1".input = "1,875" is not allowed')
