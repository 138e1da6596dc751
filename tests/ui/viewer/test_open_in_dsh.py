from ctxtray.connection.install import connect
from tests.support.dsh_page import PAGE, engine_with_page, opened_addresses
from tests.support.logs import LogWriter


def test_the_key_opens_the_session_or_says_what_to_do(reader, home, monkeypatch):
    opened = opened_addresses(monkeypatch)
    connect(home)
    LogWriter(home, "importer").user("Fix the importer")
    reader.open("importer")
    reader.press("Ctrl+O")
    assert "dsh is not running" in reader.window.snackbar.text()
    with engine_with_page(home, PAGE):
        reader.press("Ctrl+O")
    assert opened == [f"{PAGE}#ctxtray=importer"]
