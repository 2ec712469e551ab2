from pathlib import Path

import pytest

from symbayes.errors import InputError
from symbayes.output import write_whole


def test_an_input_is_not_overwritten_under_any_name(tmp_path):
    source, link = tmp_path / "Z.csv", tmp_path / "link.csv"
    source.write_text("1")
    link.symlink_to(source)
    for path in (source, link, tmp_path / "." / "Z.csv"):
        with pytest.raises(InputError, match="is an input"):
            write_whole(path, "2", [source])
    assert source.read_text() == "1"


def test_a_failed_write_leaves_the_old_file_and_no_other(tmp_path, monkeypatch):
    def fill_disk(path, data):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    write_whole(tmp_path / "out", "old")
    monkeypatch.setattr(Path, "write_bytes", fill_disk)
    with pytest.raises(InputError, match="No space left"):
        write_whole(tmp_path / "out", "new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        write_whole(tmp_path / "no" / "out", "text")
