import time

import pytest

from u2gnn_lab import LabWarning, load_dataset
from u2gnn_lab._util import display
from u2gnn_lab.data import load, storage

EDGES = "graph,source,target\n" + "".join(f"g{n},a,b\ng{n},b,a\n" for n in range(2000))


@pytest.fixture
def kept(tmp_path, monkeypatch):
    """Every file counts as slow. This lists the cached copies."""
    monkeypatch.setenv("U2GNN_LAB_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(storage, "SLOW", 0)
    return lambda: list((tmp_path / "home/cache").rglob("*.safetensors"))


def test_a_copy_serves_until_the_options_or_the_readers_change(kept, write, monkeypatch):
    path = write({"e.csv": EDGES})
    load_dataset(path)
    monkeypatch.setattr(load, "read_path", None)
    assert len(load_dataset(path)) == 2000
    with pytest.raises(TypeError):
        load_dataset(path, attributes=[])
    monkeypatch.setattr(storage, "_readers", lambda: "a later release")
    with pytest.raises(TypeError):
        load_dataset(path)


def test_a_damaged_copy_is_rebuilt_with_a_warning(kept, write, content, recwarn):
    path = write({"e.csv": EDGES})
    expected = content(load_dataset(path))
    whole = kept()[0].read_bytes()
    kept()[0].write_bytes(whole[:8192] + bytes(4096) + whole[12288:])
    with pytest.warns(LabWarning, match="cached copy of set is damaged"):
        assert content(load_dataset(path)) == expected
    assert content(load_dataset(path)) == expected and not recwarn


def test_only_a_few_copies_of_users_files_are_kept(kept, write):
    for number in range(storage.KEPT + 2):
        load_dataset(write({"e.csv": "from,to\na,b\nb,a\n"}, f"set{number}"))
    assert len(kept()) == storage.KEPT


def test_a_slow_read_says_how_far_it_has_come(monkeypatch, capsys):
    monkeypatch.setattr(display, "_QUIET", 0.05)
    said = ""
    with display.reading("big.csv"):
        display.reached(1500, "molecules", 2000)
        for _ in range(500):
            if "molecules" not in (said := said + capsys.readouterr().err):
                time.sleep(0.02)
    assert "Reading big.csv: " in said and "1,500 of 2,000 molecules" in said
