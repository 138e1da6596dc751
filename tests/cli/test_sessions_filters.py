from ctxtray.clock import moment
from tests.support.logs import LogWriter


def test_sessions_shows_and_filters_by_project_and_date(home, ctxtray, tmp_path, monkeypatch):
    shop = tmp_path / "Shop"
    shop.mkdir()
    LogWriter(home, "old", cwd=str(shop), clock=lambda: 1_700_000_000_000)
    LogWriter(home, "new", cwd=str(shop)).event("working-directory/change", {"cwd": "/elsewhere"})
    LogWriter(home, "other", cwd=f"{shop}-2")
    monkeypatch.chdir(shop)

    def listed(*options):
        return {found["sessionId"] for found in ctxtray("sessions", "--json", *options).json}

    for spelling in (shop, f"{shop}/", ".", "shop"):
        assert listed("--project", spelling) == {"old", "new"}
    assert listed("--since", "2024-01-01") == {"new", "other"}
    assert listed("--since", "2024-01-01", "--project", ".") == {"new"}
    assert ctxtray("sessions").stdout.splitlines()[-1].split()[:4] == [
        "old",
        "Shop",
        *moment(1_700_000_000_000).split(),
    ]
    assert "No session matches" in ctxtray("sessions", "--project", "nowhere").stdout
