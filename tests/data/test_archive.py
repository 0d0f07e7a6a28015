import stat
import zipfile

import pytest

from u2gnn_lab import LabError, load_dataset
from u2gnn_lab.data import checks
from u2gnn_lab.data.readers.text import extract


@pytest.fixture
def target(tmp_path):
    (tmp_path / "deep/target").mkdir(parents=True)
    return tmp_path / "deep/target"


def test_enclosing_folders_and_clutter_are_dropped(write, target):
    files = {"a/b/x.csv": "1", "a\\b\\y.csv": "2", "__MACOSX/a/._x.csv": "", "a/.DS_Store": ""}
    folder = extract(write(files, "z.zip"), target)
    assert {file.name: file.read_text() for file in folder.iterdir()} == {
        "x.csv": "1",
        "y.csv": "2",
    }


@pytest.mark.parametrize("name", ["../out", "a/../../out", "..\\out", "{}/out", "C:/out"])
def test_nothing_is_written_outside(write, target, tmp_path, name):
    with pytest.raises(LabError, match="outside"):
        extract(write({"fine": "", name.format(tmp_path): "x"}, "z.zip"), target)
    assert [file.name for file in tmp_path.rglob("*") if file.is_file()] == ["z.zip"]


def test_a_link_becomes_a_plain_file(write, target):
    link = zipfile.ZipInfo("link")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    assert not (extract(write({link: ".."}, "z.zip"), target) / "link").is_symlink()


@pytest.mark.parametrize(("limit", "unit"), [("MAX_BYTES", "bytes"), ("MAX_FILES", "files")])
def test_limits_apply_before_anything_is_unpacked(write, target, monkeypatch, limit, unit):
    monkeypatch.setattr(checks, limit, 2)
    files = dict.fromkeys("abc", "x")
    with pytest.raises(LabError, match=f"3 {unit}.*the limit is 2"):
        extract(write(files, "z.zip"), target)
    assert not list(target.iterdir())
    with pytest.raises(LabError, match="the limit is 2"):
        load_dataset(write(files))


def test_a_truncated_zip_is_named(write):
    path = write({"edges.csv": "graph,source,target\ng,a,b\n"}, "z.zip")
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(LabError, match=r"z\.zip is cut short"):
        load_dataset(path)
