"""The code under "Repeat it" gives the run's own score."""

import json
import shlex
import shutil

import pytest

import u2gnn_lab as lab
from tests.notices import warns
from u2gnn_lab.app.cli import main
from u2gnn_lab.app.recipe import Recipe
from u2gnn_lab.app.uploads import keep_upload
from u2gnn_lab.data.load import example_path

QUICK = lab.Config(epochs=2, folds=3, hidden=8, learning_rate=0.02, coordinates=False)
FOLDS = {
    "plain": {},
    "groups": {"groups": [graph // 3 for graph in range(30)]},
    "fixed": {"splits": [(list(range(20)), list(range(20, 30)))]},
}


@pytest.fixture
def upload(tmp_path, monkeypatch):
    """Three files, with odd names for their columns, that are gone once they are uploaded."""
    monkeypatch.setenv("U2GNN_LAB_HOME", str(tmp_path / "it's $home"))
    (folder := tmp_path / "graphs").mkdir()
    for file in example_path("teams").iterdir():
        text = file.read_text().replace("source", "one end").replace("years", '"weight, kg"')
        (folder / file.name).write_text(text)
    options = {"columns": {"source": "one end", "group": None}, "attributes": ["weight, kg"]}
    kept = keep_upload(lab.load_dataset(folder, **options), folder, options)
    shutil.rmtree(folder)
    return kept


def repeated(code):
    exec(code, names := {})
    return names["run"]


def same(again, run):
    return again.path != run.path and again.predictions().equals(run.predictions())


@pytest.mark.parametrize("folds", FOLDS)
def test_an_upload_is_trained_again_from_its_files(upload, folds, capsys):
    run = lab.train(upload.open(), QUICK, progress=False, **FOLDS[folds])
    recipe = Recipe.of(run)
    assert "load_dataset(" in recipe.as_python()
    assert ("splits" in recipe.as_python()) == (folds != "plain")
    assert same(repeated(recipe.as_python()), run)
    capsys.readouterr()
    assert main([*shlex.split(recipe.as_command())[1:], "--json"]) == 0
    assert same(lab.load_run(json.loads(capsys.readouterr().out)["run"]), run)


@warns("have no effect")
def test_other_graphs_of_the_same_name_come_from_the_run_itself(upload):
    run = lab.train(upload.open().subset(range(24)), QUICK, model="gfn", progress=False)
    recipe = Recipe.of(run, "gfn")
    assert recipe.as_command() is None
    assert same(repeated(recipe.as_python()), run)


def test_a_catalogue_set_is_named():
    run = lab.train("MOTIF-1HOP", epochs=1, folds=2, hidden=4, progress=False)
    assert (
        Recipe.of(run).as_command() == "u2gnn-lab train MOTIF-1HOP --epochs 1 --folds 2 --hidden 4"
    )
