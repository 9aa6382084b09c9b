import os

import pytest

from focuskit import FocuskitError
from focuskit.support.files import atomic, read_names, write_text

posix = pytest.mark.skipif(os.name != "posix", reason="needs links, modes and pipes")


def test_a_failed_write_keeps_the_old_file(tmp_path):
    (path := tmp_path / "result").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic(path) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


@posix
def test_a_link_stays_and_a_private_file_stays_private(tmp_path):
    (path := tmp_path / "result").touch(0o600)
    (link := tmp_path / "latest").symlink_to(path)
    write_text(link, "new")
    assert link.is_symlink() and path.read_text() == "new" and path.stat().st_mode & 0o777 == 0o600


@posix
def test_a_pipe_is_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with pytest.raises(FocuskitError, match="a device or pipe"):
        write_text(pipe, "new")
    assert pipe.is_fifo()


def test_names_are_read_as_editors_save_them(tmp_path):
    (path := tmp_path / "names").write_bytes("\ufeffchair \r\n\r\nflower pot\rcafé".encode())
    assert read_names(path) == ["chair", "flower pot", "café"]
    for encoding in ("utf-16-le", "utf-16-be"):
        path.write_bytes("\ufeffchair\r\ncafé\r\n".encode(encoding))
        assert read_names(path) == ["chair", "café"]
    path.write_text("café", encoding="cp1252")
    with pytest.raises(FocuskitError, match="names is not UTF-8"):
        read_names(path)
