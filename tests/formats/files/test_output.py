import pytest

from stream_nb.errors import ConfigError
from stream_nb.formats.files.output import refuse_overwrites, replacing


def test_a_failure_leaves_the_old_file_and_no_litter(tmp_path):
    path = tmp_path / "model"
    path.write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"old"]


def test_a_link_and_a_private_mode_survive(tmp_path):
    path, link = tmp_path / "model", tmp_path / "link"
    path.touch(0o600)
    link.symlink_to(path)
    with replacing(link) as file:
        file.write(b"new")
    assert link.is_symlink()
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"new", 0o600)


def test_a_bad_path_fails_before_the_work(tmp_path):
    with pytest.raises(ConfigError, match=r"cannot write .*nowhere/out: No such file"):
        replacing(tmp_path / "nowhere" / "out").__enter__()


def test_an_input_is_known_under_another_name(tmp_path):
    path, link = tmp_path / "data", tmp_path / "link"
    path.touch()
    link.hardlink_to(path)
    with pytest.raises(ConfigError, match="will not write over"):
        refuse_overwrites([link], [path])
