import pytest

from tests.support.programs import require


@pytest.mark.parametrize(
    ("ci", "outcome"), [("", pytest.skip.Exception), ("true", pytest.fail.Exception)]
)
def test_a_missing_program_skips_a_test_but_under_ci_fails_it(ci, outcome, monkeypatch):
    monkeypatch.setenv("CI", ci)
    monkeypatch.setattr("sys.platform", "linux")
    with pytest.raises(
        (pytest.skip.Exception, pytest.fail.Exception), match="not installed: no-such"
    ) as raised:
        require("no-such-program")
    assert raised.type is outcome
