import json
import shlex
import subprocess
import sys

import pytest

import u2gnn_lab as lab
from tests.notices import may_warn
from u2gnn_lab.app.cli import main
from u2gnn_lab.app.recipe import Recipe
from u2gnn_lab.app.uploads import keep_upload
from u2gnn_lab.runs.manage import list_runs

QUICK = ["--preset", "paper", "--epochs", "2", "--folds", "3", "--hidden", "16"]


def test_json_is_the_only_thing_on_standard_output(capsys):
    assert main(["train", "MUTAG", "--json", "--steps", "1", *QUICK]) == 0
    out, err = capsys.readouterr()
    result = json.loads(out)
    run = lab.load_run(result["run"])
    assert (result["score"], result["std"]) == (run.score.mean, run.score.std)
    assert (result["folds"], result["protocol"]) == (run.score.folds, run.score.protocol)
    assert result["train_seconds"] > 0
    assert run.config.steps == 1
    assert "100%" in err

    assert main(["resume", run.path.name]) == 0
    assert "Optimistic" in capsys.readouterr().out  # the paper's preset keeps the authors' rows


@may_warn("predicts one")
def test_the_output_leads_with_the_score_to_report_and_its_baselines(capsys):
    assert main(["train", str(lab.example_path("teams")), "--epochs", "1", "--folds", "2"]) == 0
    out = capsys.readouterr().out
    run = lab.load_run(out.split("Saved in ")[1].strip())
    assert out.splitlines()[2] == f"Score to report: {run.score.brief} accuracy"
    assert "Each test is called a fold" in " ".join(out.split())
    assert "Majority class" in out and "Optimistic" not in out


@may_warn("predicts one", "starts to train at line 4")
def test_a_model_file_that_trains_when_it_is_read_leaves_no_run(tmp_path, monkeypatch):
    monkeypatch.setenv("U2GNN_LAB_HOME", str(tmp_path))
    lines = ["import u2gnn_lab as lab", "from u2gnn_lab.model.u2gnn import U2GNN"]
    lines += ["class Mine(U2GNN): ...", 'lab.train("NOISE", model=Mine, epochs=1, folds=2)']
    (tmp_path / "mine.py").write_text("\n".join(lines))
    settings = ["--epochs", "1", "--folds", "2", "--model", f"{tmp_path}/mine.py:Mine"]
    assert main(["train", str(lab.example_path("teams")), *settings]) == 0
    assert [run.dataset for run in list_runs()] == ["teams"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "MUTAG", "--steps", "0"], "steps must be"),
        (["train", "MUTAG", "--preset", "paper", "--heads", "2"], "must divide the width, 7"),
        (["train", "./absent.zip"], "absent.zip"),
        (["resume", "absent"], "There is no run"),
    ],
)
def test_bad_input_exits_2_with_one_line(arguments, message, capsys):
    assert main(arguments) == 2
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert message in err


def imported_by(code):
    script = f"import sys\n{code}\nprint(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_help_imports_nothing_heavy():
    modules = imported_by(
        "from u2gnn_lab.app.cli import build_parser; build_parser().format_help()"
    )
    assert not modules & {"torch", "numpy", "pandas", "streamlit"}


def test_the_first_page_can_start_its_worker_without_torch():
    assert "torch" not in imported_by("from u2gnn_lab.app.jobs import workers")


def test_training_on_local_files_needs_only_the_core_packages():
    modules = imported_by(
        "import u2gnn_lab as lab\n"
        "lab.train(lab.example_path('teams'), epochs=1, folds=2, progress=False).attention(0)"
    )
    assert not modules & {"dgl", "grakel", "streamlit", "umap", "plotly", "networkx", "pooch"}


@may_warn("predicts one")
@may_warn("read as the edges")
def test_a_two_sided_edge_list_trains_links_and_its_recipe_repeats_it(tmp_path, capsys):
    ratings = [(user, (3 * user + step) % 20) for user in range(30) for step in range(4)]
    file = tmp_path / "ratings.csv"
    file.write_text("userId,movieId\n" + "".join(f"{user},{film}\n" for user, film in ratings))
    quick = ["--epochs", "1", "--folds", "2", "--json"]
    assert main(["train", str(file), *quick]) == 2
    assert "--bipartite" in capsys.readouterr().err
    assert main(["train", str(file), "--bipartite", *quick]) == 0
    run = lab.load_run(json.loads(capsys.readouterr().out)["run"])
    assert (run.config.task, run.data.num_nodes) == ("links", 50)

    keep_upload(lab.load_dataset(file, bipartite=True), file, {"bipartite": True})
    assert main([*shlex.split(Recipe.of(run).as_command())[1:], "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["folds"] == run.score.folds
