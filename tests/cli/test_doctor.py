"""What `doctor` finds that the other commands cannot."""

from ctxtray.archive import tracker
from tests.support.logs import LogWriter


def test_damage_to_bytes_that_were_already_read_is_found_though_the_log_grew(home, ctxtray):
    writer = LogWriter(home)
    start = writer.path.stat().st_size
    writer.fill_to(1000)
    writer.fill_to(2000)
    ctxtray("status")
    with writer.path.open("r+b") as file:
        file.seek(start + 20)
        file.write(b"\0\0\0\0")
    writer.fill_to(3000)
    checks = ctxtray("doctor", "--json").json["checks"]
    (message,) = [check["message"] for check in checks if check["name"] == "session"]
    assert message.startswith(f"s1: The log is damaged at byte {start}")
    assert ctxtray("status", "--json").json["health"] == "damaged"


def test_the_report_hides_a_project_s_folder_which_spells_out_the_user_name(
    home, ctxtray, monkeypatch
):
    def refuse(log, _cursor):
        raise PermissionError(13, "Permission denied", str(log.path))

    LogWriter(home).path.parents[1].rename(home.sessions / "--home-alice-merger--")
    monkeypatch.setattr(tracker, "read_events", refuse)
    report = ctxtray("doctor").stdout
    assert "session.v4.jsonl.zstd: Permission denied" in report
    assert "alice" not in report
