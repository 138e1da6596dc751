import shutil
from typing import get_args

import pytest
from PySide6.QtCore import QEvent, QProcess, QSize, Qt, QTimer
from PySide6.QtWidgets import QAbstractButton, QApplication, QLabel, QScrollArea

from ctxtray.connection.engine_state import (
    BridgeFault,
    IncidentKind,
    fault_path,
    new_incident,
    update_state,
)
from ctxtray.files import write_json
from ctxtray.live.tray_state import load_state, state_file
from ctxtray.paths import config_file, own_command, state_dir
from ctxtray.rules.wording.findings import ROLL_OVER
from ctxtray.settings.file import load_settings, save_settings
from ctxtray.ui.common.icon import Look, draw_look, icon_for
from ctxtray.ui.settings.fields import SettingRow
from ctxtray.ui.settings.window import SettingsWindow
from tests.support.running_tray import QUIET, RED, YELLOW, offscreen

pytestmark = offscreen


def test_the_icon_follows_the_most_pressure_unless_one_is_pinned(bench):
    icon = bench.start().icon
    assert icon.look == Look("unknown", None)
    bench.session("calm", QUIET)
    bench.session("busy", YELLOW)
    bench.session("finished helper", RED, origin="subagent")
    assert icon.look == Look("remind", 87)
    assert icon.toolTip().split("\n") == [
        "busy",
        "87% · Filling up",
        ROLL_OVER,
        "dsh summarises at 678,464 tokens.",
    ]
    bench.action("Pin “calm”").trigger()
    assert icon.look == Look("quiet", 44)
    icon = bench.start().icon
    bench.until(lambda: icon.look == Look("quiet", 44))


def test_every_look_differs_at_16_pixels_also_in_grey(qapp):
    looks = [Look(), Look(trouble=True), Look("quiet", 0), Look("rolling"), Look(waiting=True)]
    looks += [Look(mood, 90) for mood in ("quiet", "remind", "handoff")]
    images = [draw_look(look, 16).toImage() for look in looks]
    shapes = {
        tuple(image.pixelColor(x, y).value() > 150 for x in range(16) for y in range(16))
        for image in images
    }
    assert len(shapes) == len(looks)


@pytest.mark.parametrize("scale", [1, 1.25, 1.5, 2])
@pytest.mark.parametrize("slot", [16, 18, 22, 24, 32])
def test_the_icon_fills_its_slot_and_is_not_resampled(qapp, slot, scale):
    look = Look("remind", 87)
    shown = icon_for(look).pixmap(QSize(slot, slot), scale).toImage()
    side = shown.width()
    assert abs(side - slot * scale) <= 0.5
    drawn = draw_look(look, side).toImage()
    assert shown.constBits().tobytes() == drawn.constBits().tobytes()
    assert min(drawn.pixelColor(x, side // 2).alpha() for x in (0, side - 1)) > 200


def test_another_session_can_be_chosen(bench):
    panel = bench.start().panel
    bench.session("calm", QUIET)
    bench.session("busy", YELLOW)
    assert bench.says("590,009")
    bench.click(panel, "calm, 44%")
    assert panel.rollover.button.accessibleName() == "Roll over calm"


def test_with_room_to_work_the_round_button_is_small_and_nothing_is_advised(bench):
    panel = bench.start().panel
    log = bench.session(prompt=QUIET)
    small = panel.rollover.button.width()
    assert not bench.says(ROLL_OVER)
    assert not bench.button(panel, "Write notes, then roll over")
    bench.fill(log, YELLOW)
    assert bench.says(ROLL_OVER)
    assert bench.button(panel, "Write notes, then roll over")
    assert panel.rollover.button.width() > small


def test_on_wayland_it_grows_only_into_the_room_below_it_until_it_is_opened_again(
    bench, monkeypatch
):
    monkeypatch.setattr("ctxtray.ui.tray.panel.on_wayland", lambda: True)
    panel = bench.start().panel
    screen = panel.screen().geometry().height()
    opened = panel.height()
    logs = [bench.session(f"s{number}", QUIET) for number in range(6)]
    bench.until(panel.findChild(QScrollArea).verticalScrollBar().isVisible)
    grown = panel.height()
    assert opened < grown < screen - (screen - opened) / 2
    key = str(logs[3].path.parent)
    bench.tray.open_panel(key)
    assert (panel.height() > grown, panel.isVisible(), panel.view.key) == (True, True, key)


def test_it_opens_at_the_height_of_what_came_while_it_was_closed(bench):
    panel = bench.start().panel
    panel.hide()
    bench.session(prompt=QUIET)
    bench.tray.open_panel()
    opened = panel.height()
    QApplication.processEvents()
    assert opened == panel.height()


def test_with_no_session_the_heading_is_the_product_s_name(bench):
    (title,) = [
        label
        for label in bench.start().panel.findChildren(QLabel)
        if label.text() == "Context Tray"
    ]
    assert title.width() >= title.fontMetrics().horizontalAdvance(title.text())


def test_unknown_is_never_shown_as_zero(bench):
    bench.start()
    log = bench.session()
    bench.until(lambda: bench.says("No reading yet"))
    log.path.write_bytes(b"")
    bench.until(lambda: bench.says("The log is empty"))
    assert "%" not in bench.tray.icon.toolTip()
    assert bench.tray.icon.look == Look("unknown", None, trouble=True)


def test_a_title_stays_text_and_every_control_has_a_name(bench):
    tray = bench.start()
    title = "<img src=x> R&D"
    bench.session(prompt=RED, title=title)
    for window in (tray.panel, *bench.toasts()):
        assert title in [label.text() for label in window.findChildren(QLabel)]
        assert {label.textFormat() for label in window.findChildren(QLabel)} == {
            Qt.TextFormat.PlainText
        }
        assert all(
            button.text() or button.accessibleName()
            for button in window.findChildren(QAbstractButton)
        )
    assert bench.action("Pin “<img src=x> R&&D”")
    assert not set("<&") & set(tray.icon.toolTip())


def test_with_no_home_it_offers_the_demo_until_one_appears(bench, home, monkeypatch):
    started = []
    monkeypatch.setattr(
        QProcess, "startDetached", lambda *command: (started.append(command) or True, 1)
    )
    shutil.rmtree(home.root)
    bench.click(bench.start().panel, "Try the demo")
    assert bench.says(f"There is no dsh home at {home.root}")
    assert started == [(own_command()[0], [*own_command()[1:], "demo"])]
    assert not home.root.exists()
    bench.session(prompt=QUIET)
    bench.until(lambda: bench.says("Connect to dsh") and not bench.says("There is no dsh home"))


def test_a_refused_connect_says_why(bench, home):
    home.patch.write_text("- [unclosed")
    bench.click(bench.start().panel, "Reconnect")
    bench.until(lambda: bench.says("That did not work"))
    assert home.patch.read_text() == "- [unclosed"


@pytest.mark.parametrize("kind", get_args(IncidentKind))
def test_an_incident_stays_until_seen(bench, home, kind):
    incident = new_incident(kind, "s1", "Two silent turns.")
    update_state(home, [lambda state: state.incidents.append(incident)])
    for _start in range(2):
        assert bench.start().icon.look.trouble
        assert bench.says("Two silent turns.")
    bench.click(bench.tray.panel, "Got it")
    assert not bench.start().icon.look.trouble
    assert not bench.says("Two silent turns.")


def test_an_engine_that_is_down_is_named(bench, home):
    icon = bench.start().icon
    write_json(fault_path(home), BridgeFault(1, "it exited with code 3"))
    bench.until(lambda: bench.says("it exited with code 3") and icon.look.trouble)
    fault_path(home).unlink()
    bench.until(lambda: not icon.look.trouble)


def test_a_malformed_command_file_is_named(bench, home):
    bench.start()
    (home.inbox / "mine.json").write_text("{nonsense")
    bench.until(lambda: bench.says("The command file is malformed"))


def test_a_bad_setting_keeps_the_last_good_ones(bench):
    save_settings({"remindAt": 60})
    bench.start()
    config_file().write_text("remindAtt = 70\n")
    bench.until(lambda: bench.says("The nearest valid key is remindAt"))
    assert bench.model.snapshot.settings.remind_at == 60


def test_pause_automation_sets_auto(bench):
    bench.start()
    for paused in (True, False):
        bench.action("Pause automation").trigger()
        bench.until(lambda paused=paused: bench.says("Automation paused") == paused)
        assert (load_settings().auto, bench.action("Pause automation").isChecked()) == (
            not paused,
            paused,
        )


def test_a_new_language_reaches_the_open_windows_and_qt_s_own_menus(bench):
    def titles():
        return [
            window.windowTitle() for window in QApplication.topLevelWidgets() if window.isVisible()
        ]

    log = bench.session(prompt=300_000, title="Ledger")
    bench.start()
    bench.until(lambda: bench.view(log))
    bench.tray.open_viewer(bench.view(log))
    for language, headline, archive, copy in (
        ("zh", "空间充足", "归档", "复制(&C)"),
        ("en", "Room", "Archive", "&Copy"),
    ):
        save_settings({"language": language})
        bench.until(
            lambda text=headline, title=f"Ledger – {archive}": (
                bench.says(text) and title in titles()
            )
        )
        assert QApplication.translate("QLineEdit", "&Copy") == copy


def test_the_demo_is_labelled(bench):
    tray = bench.start(demo=True)
    assert bench.says("Demo:")
    assert "demo" in tray.icon.toolTip()


def test_the_usage_line_gives_tokens_without_a_price_and_a_cost_with_one(bench):
    bench.start()
    bench.session("unanswered")
    bench.until(lambda: bench.says("This session – · today –"))
    bench.session("calm", QUIET)
    bench.session("busy", YELLOW)
    bench.start()
    bench.until(lambda: bench.says("This session 590k tokens · today 890k tokens"))
    save_settings({"prices": {"acme/m1": {"input": 2, "output": 8}}})
    bench.start()
    bench.until(lambda: bench.says("This session ≈$1.18 · today ≈$1.78"))


def test_the_sessions_cost_includes_its_subagents(bench):
    save_settings({"prices": {"acme/m1": {"input": 2, "output": 8}}})
    bench.session("busy", YELLOW)
    bench.session("helper", QUIET, parentSession="busy", origin="subagent")
    bench.start()
    bench.until(lambda: bench.says("This session ≈$1.78 · today ≈$1.78"))


def test_the_settings_show_each_threshold_in_tokens_for_the_current_model(bench):
    bench.start().open_settings()
    window = bench.window(SettingsWindow)
    bench.session(prompt=QUIET)

    def figure(key):
        return window.findChild(SettingRow, key).figure.text()

    assert figure("remindAt") == f"{678_464 * 0.85:,.0f} tokens for m1"
    assert figure("carryRatio") == "Up to 120,000 tokens for m1"
    save_settings({"thresholdRatio": 0.5})
    bench.until(lambda: figure("thresholdRatio") == "500,000 tokens for m1")
    assert figure("remindModelAt") == "125,000 · 250,000 · 375,000 tokens for m1"
    save_settings({"modelThresholds": {"acme/m1": 0.4}})
    bench.until(lambda: figure("modelThresholds") == "400,000 tokens for m1")
    assert "a line of its own" in figure("thresholdRatio")


@pytest.mark.parametrize(
    "content", [b"\x00\xff", b'{"version": 9}', b'{"floatingAt": [1e99, 0], "floating": true}']
)
def test_a_corrupt_state_file_is_started_afresh(bench, content):
    state_dir().mkdir()
    state_file().write_bytes(content)
    bench.start()
    bench.session(prompt=RED)
    bench.until(lambda: load_state().alerts)


def test_an_unwritable_state_is_said_and_the_toasts_go_on(bench):
    state_dir().write_text("a file stands where the folder should")
    bench.start()
    bench.session(prompt=RED)
    bench.until(lambda: bench.says("cannot be saved"))
    bench.pass_time(60)
    assert bench.toasts() == []


def test_no_timer_runs_while_nothing_is_due(bench):
    tray = bench.start()
    bench.session(prompt=RED)
    bench.pass_time(60)
    tray.panel.hide()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    timers = [
        timer for owner in (tray, tray.model, tray.panel) for timer in owner.findChildren(QTimer)
    ]
    assert timers
    assert not any(timer.isActive() for timer in timers)
