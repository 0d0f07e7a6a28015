import gzip
import re
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

import u2gnn_lab as lab
from u2gnn_lab.data.published_splits import errica_splits
from u2gnn_lab.experiments.ranking import SOURCES, published

NAMES = {
    "IMDB-B": "IMDB-BINARY",
    "IMDB-M": "IMDB-MULTI",
    "RDT-B": "REDDIT-BINARY",
    "REDDIT-B": "REDDIT-BINARY",
    "RDT-M5K": "REDDIT-MULTI-5K",
    "REDDIT-5K": "REDDIT-MULTI-5K",
}


def shipped(source):
    rows = published().query("source == @source").itertuples()
    return {(r.setting, r.model, r.dataset): (r.mean, r.std) for r in rows}


def cells(setting, model, header, values):
    return {
        (setting, model, NAMES.get(name, name)): tuple(map(float, value.split(" ± ")))
        for name, value in zip(header, values, strict=True)
        if "±" in value
    }


def test_one_datasets_rows_name_their_source():
    table = published("proteins").set_index(["source", "setting", "model"])
    assert tuple(table.loc[("errica", "supervised", "GIN"), ["mean", "std"]]) == (73.3, 4.0)
    assert table.loc[("u2gnn", "unsupervised", "U2GNN"), "mean"] == 78.07
    assert set(published()["source"]) == set(SOURCES)
    assert published("NOISE").empty


def test_every_cell_equals_the_papers_table_2(benchmarks):
    paper = benchmarks.parent / "paper.txt"
    if not paper.exists():
        pytest.skip("the paper's text is not beside the benchmark files")
    text, expected = paper.read_text("utf-8"), {}
    for block in re.findall(r"^\tModel\t.*?\nU2GNN\t.*?$", text, re.S | re.M):
        header, *rows = (line.rstrip().split("\t") for line in block.splitlines())
        for row in rows:
            if len(row) == len(header) and row[0]:
                setting = row[0].lower()
            model, *values = row[1 - len(header) :]
            expected |= cells(setting, model.split(" (")[0], header[2:], values)
    assert shipped("u2gnn") == expected


def test_every_cell_equals_erricas_table(benchmarks):
    text = (benchmarks / "README.md").read_text("utf-8")
    block = re.search(r"^\| Model \| DD .*?\n\n", text, re.S | re.M)[0]
    header, _, *rows = (line.strip("| ").split(" | ") for line in block.strip().splitlines())
    expected = {}
    for model, *values in rows:
        expected |= cells("supervised", model, header[1:], values)
    assert shipped("errica") == expected


def test_erricas_splits_are_downloaded_once_and_checked(benchmarks, monkeypatch, tmp_path):
    data = replace(lab.load_dataset("NOISE"), catalogue_name="IMDB-BINARY")
    local = errica_splits(data)
    assert local == benchmarks / "errica-splits/COLLABORATIVE_DEGREE/IMDB-BINARY_splits.json.gz"
    served, content = tmp_path / local.stem, gzip.decompress(local.read_bytes())
    monkeypatch.delenv("U2GNN_LAB_DATA")
    monkeypatch.setenv("U2GNN_LAB_HOME", str(tmp_path / "home"))
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as web:
        monkeypatch.setenv("U2GNN_LAB_MIRROR", f"http://127.0.0.1:{web.server_port}")
        threading.Thread(target=web.serve_forever, daemon=True).start()
        try:
            served.write_text("[]")
            with pytest.raises(lab.LabError, match="checksum"):
                errica_splits(data)
            served.write_bytes(content)
            errica_splits(data)
        finally:
            web.shutdown()
    assert errica_splits(data).read_bytes() == content
