import io
import json

import numpy as np
import pandas as pd
import pytest

from tests.notices import may_warn, warns
from u2gnn_lab import load_dataset, train
from u2gnn_lab._util.files import bundled
from u2gnn_lab.app.cli import main

TEAMS = bundled("data") / "examples/teams"
QUICK = {"epochs": 1, "folds": 2, "hidden": 8, "progress": False}


@pytest.fixture(scope="module")
def run():
    return train(TEAMS, **QUICK)


def command(capsys, *words):
    assert main(list(map(str, words))) == 0
    return capsys.readouterr()


@warns("will look better on them")
def test_predict(run, capsys):
    table = pd.read_csv(io.StringIO(command(capsys, "predict", run.path, TEAMS).out))
    assert table["graph"][0] == "team-01" and list(table["label"]) == list(run.data.labels)
    assert list(table["predicted"]) == list(run.predict(TEAMS))
    rows = json.loads(command(capsys, "predict", run.path, TEAMS, "--json", "--fold", 1).out)
    assert rows["predictions"][0]["p(chain)"] == pytest.approx(run.predict_proba(TEAMS, 1)[0, 1])


def test_embed(run, capsys, tmp_path):
    command(capsys, "embed", run.path, "-o", tmp_path / "e.csv")
    saved = pd.read_csv(tmp_path / "e.csv").iloc[:, 2:]
    np.testing.assert_allclose(saved, run.graph_embeddings(), 1e-6)
    command(capsys, "embed", run.path, TEAMS, "--nodes", "--projector", tmp_path)
    assert len(np.loadtxt(tmp_path / "vectors.tsv")) == run.data.num_nodes


def test_an_option_for_reading_needs_a_file(run, capsys):
    assert main(["embed", str(run.path), "--no-directed"]) == 2
    assert "need a file" in capsys.readouterr().err


def test_graphs_with_other_labels_are_refused(run, capsys):
    assert main(["predict", str(run.path), "NOISE"]) == 2
    assert "never saw" in capsys.readouterr().err


@warns("one scaffold")
@may_warn("predicts one")
@pytest.mark.parametrize("skip", [[], ["--skip-invalid"]])
def test_molecules_get_the_runs_attributes_and_need_no_class(capsys, tmp_path, skip):
    pytest.importorskip("rdkit")
    run = train(load_dataset(TEAMS.parent / "molecules.csv", attributes=["charge"]), **QUICK)
    (tmp_path / "new.csv").write_text("smiles,label\nCCO,alcohol\nCOC,\n")
    table = pd.read_csv(
        io.StringIO(command(capsys, "predict", run.path, tmp_path / "new.csv", *skip).out)
    )
    assert list(table["graph"]) == ["CCO", "COC"]
