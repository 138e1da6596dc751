from ctxtray.ui.common.icon import Look, TrayIcon


def test_the_last_look_is_sent_again_for_a_desktop_that_dropped_it(qtbot, monkeypatch):
    monkeypatch.setattr("ctxtray.ui.common.icon._RESEND_MS", 0)
    icon = TrayIcon()
    sent = []
    icon.setIcon = lambda picture: sent.append(picture.pixmap(16).toImage())
    icon.present(Look("quiet", 40), "")
    icon.present(Look("remind", 86), "")
    qtbot.waitUntil(lambda: len(sent) == 3)
    assert sent[0] != sent[1] == sent[2]
