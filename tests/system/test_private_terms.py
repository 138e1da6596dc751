"""Against a real Secret Service, a locked one, none, and Windows' Credential Manager."""

import keyring
import pytest
from keyring.backend import KeyringBackend

from ctxtray.errors import CtxtrayError
from ctxtray.files import write_json
from ctxtray.paths import config_file
from ctxtray.system.private_terms import Marker, marker, terms_for_masking
from tests.support.platforms import windows_only


def files_holding(word, *folders):
    paths = [path for folder in folders for path in folder.rglob("*") if path.is_file()]
    assert paths
    return [path for path in paths if word.encode() in path.read_bytes()]


def test_add_list_remove_and_clear(ctxtray, secret_service, tmp_path):
    assert ctxtray("private-terms", "add", "Blue  Falcon", "蓝鹰计划", "--json").json == {
        "count": 2
    }
    first = marker()
    assert ctxtray("private-terms", "add", "BLUE FALCON", "Acme", "--json").json == {"count": 3}
    assert marker().revision != first.revision
    assert (
        ctxtray("private-terms", "--json").json
        == terms_for_masking()
        == ["BLUE FALCON", "蓝鹰计划", "Acme"]
    )
    assert files_holding("蓝鹰计划", tmp_path, secret_service.folder) == []

    ctxtray("private-terms", "remove", "blue falcon")
    assert ctxtray("private-terms", "list").stdout == "蓝鹰计划\nAcme\n"
    ctxtray("private-terms", "clear")
    assert (marker(), keyring.get_password("ctxtray", "private-terms")) == (None, None)


def test_a_list_saved_by_notepad_can_be_piped_in(ctxtray, secret_service):
    ctxtray("private-terms", "add", input="\ufeffBlue Falcon\r\n\r\n 蓝鹰 \r\n".encode())
    assert terms_for_masking() == ["Blue Falcon", "蓝鹰"]


def test_bad_input_changes_nothing(ctxtray, secret_service):
    ctxtray("private-terms", "add", "Acme")
    for arguments, given, code, cause in [
        (["add", "Falcon", "x"], None, 2, "2 to 200"),
        (["add", "Falcon\x1b[2J"], None, 2, "printable"),
        (["add"], "Falcon".encode("utf-16"), 2, "Save it as UTF-8"),
        (["add"], "\n", 2, "No term"),
        (["add"], "a" * (2 << 20), 2, "1 MiB"),
        (["add"], "".join(f"term {number}\n" for number in range(1000)), 2, "At most 1,000"),
        (["remove", "Acme", "Falcon"], None, 1, "not on the list"),
    ]:
        assert cause in ctxtray("private-terms", *arguments, input=given, code=code).stderr
        assert terms_for_masking() == ["Acme"]


def test_a_locked_keyring_is_named_and_the_terms_stay_required(ctxtray, secret_service):
    ctxtray("private-terms", "add", "Acme")
    before = marker()
    secret_service.lock()
    for arguments in (["list"], ["add", "Falcon"], ["clear"]):
        assert "The keyring is locked" in ctxtray("private-terms", *arguments, code=1).stderr
    assert marker() == before
    with pytest.raises(CtxtrayError, match="locked"):
        terms_for_masking()


@pytest.mark.parametrize(
    ("secret", "cause"), [("", "no longer holds"), ('{"version": 2}', "newer release")]
)
def test_an_entry_that_was_changed_elsewhere_is_not_taken_for_no_terms(
    ctxtray, secret_service, secret, cause
):
    ctxtray("private-terms", "add", "Acme")
    keyring.set_password("ctxtray", "private-terms", secret)
    with pytest.raises(CtxtrayError, match=cause):
        terms_for_masking()
    ctxtray("private-terms", "clear")
    assert terms_for_masking() == []


@windows_only
def test_windows_keeps_what_fits_one_credential_and_refuses_more(ctxtray, monkeypatch):
    backend = keyring.core.load_keyring("keyring.backends.Windows.WinVaultKeyring")
    monkeypatch.setattr(keyring, "get_keyring", lambda: backend)
    monkeypatch.setattr("ctxtray.system.private_terms._ENTRY", ("ctxtray-test", "private-terms"))
    terms = ["pa$$word", *(letter * 200 for letter in "蓝鹰计划书")]
    try:
        ctxtray("private-terms", "add", *terms)
        assert "about 1,200" in ctxtray("private-terms", "add", "a" * 200, "b" * 200, code=2).stderr
        assert terms_for_masking() == terms
    finally:
        ctxtray("private-terms", "clear")
    assert backend.get_password("ctxtray-test", "private-terms") is None


def test_with_no_keyring_nothing_is_stored(ctxtray):
    assert "never go in a file" in ctxtray("private-terms", "add", "Acme", code=1).stderr
    assert not any(path.stat().st_size for path in config_file().parent.iterdir())
    assert terms_for_masking() == []


def test_terms_whose_keyring_is_gone_can_be_cleared(ctxtray):
    write_json(config_file().with_name("private-terms.json"), Marker(1, "a"))
    with pytest.raises(CtxtrayError, match="No system keyring"):
        terms_for_masking()
    assert "none was deleted" in ctxtray("private-terms", "clear").stderr
    assert terms_for_masking() == []


def test_a_backend_that_stores_plain_text_is_not_used(ctxtray, monkeypatch):
    class PlainText(KeyringBackend):
        priority = 0.5  # as that of keyrings.alt
        get_password = set_password = pytest.fail

    monkeypatch.setattr(keyring, "get_keyring", PlainText)
    assert "never go in a file" in ctxtray("private-terms", "add", "Acme", code=1).stderr
