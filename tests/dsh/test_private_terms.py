"""Private terms, from a real Secret Service to the anchor of a real session."""

import pytest

from ctxtray.system.private_terms import change_terms
from tests.support.keyrings import secret_service  # noqa: F401

pytestmark = pytest.mark.dsh


def anchor_after(rig, session, ctxtray):
    rig.model.script(rig.reads(), rig.reads(size=100))
    assert session.say("Audit the Bluebird account for 青鸟计划") == "completed"
    assert ctxtray("rollover", session.id, "--wait", 60, "--json").json["status"] == "done"
    return rig.anchors(session.id)[-1]


def test_they_are_masked_and_a_locked_keyring_leaves_the_free_text_out(
    own,
    ctxtray,
    secret_service,  # noqa: F811
):
    change_terms(add=["bluebird", "青鸟计划", "never-said"])
    dsh = own.start()
    anchor = anchor_after(own, dsh.new("unlocked"), ctxtray)
    assert "Audit the" in anchor
    assert "bluebird" not in anchor.lower()
    assert "青鸟" not in anchor
    dsh.close()

    secret_service.lock()
    dsh = own.start()
    anchor = anchor_after(own, dsh.new("locked"), ctxtray)
    assert "seq" in anchor
    assert "Audit" not in anchor
    dsh.close()

    ours = [*own.home.shared.rglob("*"), *own.home.root.with_name("ctxtray").rglob("*")]
    assert not [path for path in ours if path.is_file() and b"never-said" in path.read_bytes()]
    assert own.resumes_plainly("unlocked", "locked")
