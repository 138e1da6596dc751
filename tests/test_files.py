import errno
import os

import pytest

from ctxtray.files import write_atomic


@pytest.fixture
def path(tmp_path):
    folder = tmp_path / "folder"
    folder.mkdir()
    path = folder / "cordis.patch.yml"
    path.write_bytes(b"old")
    return path


def test_a_refused_replacement_leaves_the_old_file_and_no_draft(path, monkeypatch):
    def refuse(draft, _target):
        assert draft.read_bytes() == b"new"
        raise PermissionError(errno.EACCES, "Access is denied", str(draft))

    path.chmod(0o400)  # the draft takes this mode, and Windows deletes no read-only file
    monkeypatch.setattr("ctxtray.files.rename", refuse)
    with pytest.raises(PermissionError) as caught:
        write_atomic(path, b"new")
    assert caught.value.filename == str(path.resolve())
    assert list(path.parent.iterdir()) == [path]
    assert path.read_bytes() == b"old"


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
def test_a_write_that_stops_halfway_leaves_the_old_file_and_no_draft(path, monkeypatch, error):
    def fail(_descriptor):
        assert len(list(path.parent.iterdir())) == 2
        raise error

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(error)):
        write_atomic(path, b"new")
    assert list(path.parent.iterdir()) == [path]
    assert path.read_bytes() == b"old"
