import os
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from ramcade import RamcadeError, files

posix = pytest.mark.skipif(os.name == "nt", reason="uses POSIX modes, links or pipes")


@posix
def test_replacing_a_file_keeps_its_mode_and_its_link(tmp_path):
    real, link = tmp_path / "real.rec", tmp_path / "link.rec"
    real.write_bytes(b"old")
    real.chmod(0o640)
    link.symlink_to(real.name)
    files.write_bytes(link, b"new")
    assert (link.is_symlink(), real.read_bytes(), stat.S_IMODE(real.stat().st_mode)) == (True, b"new", 0o640)
    assert sorted(tmp_path.iterdir()) == [link, real]


@posix
def test_a_pipe_or_a_device_is_never_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with pytest.raises(RamcadeError, match="Name a file"):
        files.write_bytes(pipe, b"new")
    assert pipe.is_fifo()


def test_two_writers_of_one_file_each_write_it_whole(tmp_path):
    with files.replacing(tmp_path / "file") as scratch:
        scratch.write_bytes(b"first")
        files.write_bytes(tmp_path / "file", b"second")
    assert (tmp_path / "file").read_bytes() == b"first"


def test_writers_that_race_for_a_new_name_each_get_their_own(tmp_path):
    def write(number):
        return files.write_new(lambda n: tmp_path / f"{n}.rec", bytes([number])).read_bytes()

    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(write, range(32))) == [bytes([number]) for number in range(32)]
        assert len(set(threads.map(files.new_folder, [lambda n: tmp_path / str(n)] * 32))) == 32


def test_a_reader_on_windows_is_waited_for(tmp_path, monkeypatch):
    replace, refusals = os.replace, [PermissionError(13, "Access is denied")] * 2

    def refusing(source, target):
        if refusals:
            raise refusals.pop()
        replace(source, target)

    monkeypatch.setattr(os, "replace", refusing)
    files.write_bytes(tmp_path / "file", b"new")
    assert (tmp_path / "file").read_bytes() == b"new"


def test_only_an_empty_file_or_an_earlier_output_is_replaced_without_force(tmp_path):
    path = tmp_path / "out.gif"
    path.touch()
    assert files.check_output(path) == path
    path.write_bytes(b"GIF89a")
    assert files.check_output(path, signature=b"GIF8") == files.check_output(path, force=True) == path
    for signature in (None, b"PNG"):
        with pytest.raises(RamcadeError, match="--force"):
            files.check_output(path, signature=signature)
    with pytest.raises(RamcadeError, match="Cannot write"):
        files.check_output(path / "below.gif")
