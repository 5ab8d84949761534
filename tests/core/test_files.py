import pytest

from pyfnpca.core.files import replacing


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "result"
    path.write_text("old")

    def write():
        with replacing(path) as temporary:
            temporary.write_text("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write()
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_private_file_stays_private_and_a_link_stays_a_link(tmp_path):
    path, link = tmp_path / "result", tmp_path / "link"
    path.touch(0o600)
    link.symlink_to(path)
    with replacing(link) as temporary:
        temporary.write_text("new")
    assert (link.is_symlink(), path.read_text()) == (True, "new")
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"), replacing(tmp_path / "absent" / "x"):
        pass
