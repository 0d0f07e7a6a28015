"""`train`, `Run`, `Model` and `export`."""

import io
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import special
from sklearn import metrics

import u2gnn_lab as lab
from tests.contract.table import (
    NO_ATTENTION,
    NO_CLASSES,
    NO_TARGETS,
    close,
    flat,
    numbers,
    row,
    stored_numbers,
)
from u2gnn_lab import export


def reopened(kind, path=None):
    code = {name: kind.settings[name] for name in ("model", "loss") if name in kind.settings}
    return lab.load_run(path or kind.run.path, **code)


def held_out(kind, fold, by="network"):
    """Return a fold's stored test rows, and its model's fresh predictions for the same items."""
    run = kind.run
    table = run.predictions(by=by)
    table = table[table["fold"] == fold]
    test = run.splits.folds[fold].test
    if kind.has("links"):
        return table, run.predict(table[["source", "target"]].to_numpy(), fold, by=by)
    return table, numbers(run, kind, run.data, fold=fold, by=by)[test]


@row("train load_run Run LabWarning; Run: resume state history trainer train_seconds notices path")
def the_same_seed_gives_the_same_run_even_if_it_is_stopped(kind, tmp_path):
    run = kind.run
    assert isinstance(run, lab.Run) and run.state == "finished" and run.train_seconds > 0
    assert run.trainer == ("fast" if kind.has("engine") else "autograd")
    assert all(notice.code for notice in run.notices) and issubclass(lab.LabWarning, UserWarning)
    if kind.stored:  # tests/runs/test_formats.py resumes those
        again = lab.load_run(shutil.copytree(run.path, tmp_path / "moved")).resume()
    else:
        with pytest.raises(ZeroDivisionError):
            kind.train(path=tmp_path, callback=lambda _: 1 / 0)
        assert reopened(kind, tmp_path).state == "stopped"
        again = reopened(kind, tmp_path).resume(progress=False)
    assert again.history().equals(run.history()) and again.scores == run.scores
    assert np.array_equal(again.graph_embeddings(), run.graph_embeddings())


@row("Run: data splits config name chosen_epochs sources")
def the_folder_holds_what_was_planned(kind):
    run, again = kind.run, reopened(kind)
    assert (again.name, again.config, again.sources) == (run.name, run.config, run.sources)
    assert run.sources == (["table", "encoder"] if kind.has("table") else ["encoder"])
    assert np.array_equal(again.data.indices, kind.data.indices)
    assert again.splits.to_json() == run.splits.to_json()
    assert set(run.chosen_epochs.values()) <= set(run.history()["epoch"])
    for fold in run.splits.folds:
        assert not set(fold.known) & set(fold.test)


def by_scikit_learn(table, kind):
    if kind.has("links"):
        return 100 * metrics.roc_auc_score(table["label"], table["score"])
    scores = []
    for name in table.filter(regex="label$"):
        known = table[table[name].notna()]
        truth, predicted = known[name], known[name.removesuffix("label") + "predicted"]
        if kind.has("classes"):
            scores.append(100 * np.mean(truth == predicted))
            continue
        if kind.has("log"):
            truth, predicted = np.log10(truth), np.log10(predicted)
        unit = truth.std(ddof=0) if kind.has("several") else 1
        scores.append(metrics.root_mean_squared_error(truth, predicted) / unit)
    return np.mean(scores)


@row(
    "Score; Run: score scores predictions; Score: label folds metric protocol kind repeats mean "
    "std seed_std unit",
    NO_TARGETS,
)
def the_score_is_that_of_the_predictions(kind):
    table, score = kind.run.predictions(), kind.run.score
    expected = [by_scikit_learn(rows, kind) for _, rows in table.groupby("fold")]
    assert isinstance(score, lab.Score) and score == next(iter(kind.run.scores.values()))
    close([*score.folds, score.mean, score.std], [*expected, np.mean(expected), np.std(expected)])
    assert score.unit == ("" if kind.has("numbers") else "%")
    assert (score.kind, score.repeats, score.seed_std) == ("model", [], None)
    assert score.metric == kind.run.config.metric and score.label and "; " in score.protocol


@row("Run: training_verdict")
def only_learning_without_labels_is_set_beside_its_start(kind):
    possible = ["unclear", "no verdict"] if kind.has("unsupervised not-unlabelled") else [None]
    assert kind.run.training_verdict in possible  # two folds can show no more


@row("Run: target_scores", NO_TARGETS)
def each_target_has_its_own_score(kind):
    scores = list(kind.run.target_scores.values())
    if kind.has("several numbers"):
        errors = kind.run.predictions().groupby("fold")["logS: error"]
        close(scores[0].folds, errors.apply(lambda error: np.sqrt(np.mean(error**2))))
    else:
        close(np.mean([score.folds for score in scores], axis=0), kind.run.score.folds)


@row("Run: predict", NO_TARGETS)
def what_is_scored_is_what_predicts(kind):
    if kind.has("table"):  # it is the table that is scored, and the encoder that predicts
        table = kind.run.predictions("encoder").query("fold == 1")
        predicted = kind.run.predict_proba(kind.run.data, 1)[table.index]
    else:
        table, predicted = held_out(kind, 1)
    close(flat(predicted), stored_numbers(table, kind))
    assert len(kind.run.predict(kind.new)) == (kind.run.data.num_nodes if kind.has("nodes") else 3)


@row("Run: predict_proba", NO_CLASSES)
def the_likeliest_class_is_predicted(kind):
    chances, predicted = kind.run.predict_proba(kind.new), kind.run.predict(kind.new)
    close(chances.sum(-1), 1)
    if kind.has("links"):
        close(chances[:, 1], predicted)
    else:
        assert np.array_equal(np.array(kind.run.data.classes)[chances.argmax(-1)], predicted)


@row("Run: best", NO_TARGETS | {"not-forest": "no forest"})
def the_forest_and_the_blend_predict_as_they_were_scored(kind):
    run = kind.run
    network, forest, blend = (
        numbers(run, kind, kind.new, by=by) for by in ("network", "forest", "blend")
    )
    close(blend, np.sqrt(network * forest) if kind.has("log") else (network + forest) / 2)
    table, predicted = held_out(kind, 0, run.best)
    close(flat(predicted), stored_numbers(table, kind))


@row("Run: trust", NO_TARGETS)
def trust_has_the_prediction_and_bounds_that_grow_with_the_level(kind):
    narrow, wide = (kind.run.trust(kind.new, level) for level in (0.5, 0.8))
    close(stored_numbers(wide, kind), flat(numbers(kind.run, kind, kind.new)))
    if kind.has("numbers"):
        low, predicted, high = (
            np.array([table.filter(regex=f"{name}$") for table in (narrow, wide)])
            for name in ("low", "predicted", "high")
        )
        assert np.all((low[1] < low[0]) & (low[0] < predicted[0]) & (high[0] < high[1]))
    else:
        sets = (table.filter(regex="plausible$").to_numpy().flat for table in (narrow, wide))
        assert all(set(few) <= set(more) for few, more in zip(*sets, strict=True))
    assert ("similarity" in wide) == kind.has("molecules")
    assert wide["unfamiliar"].equals(wide["reason"] != "")


@row("LabError")
def no_argument_is_swallowed(kind):
    run = kind.run
    calls = run.predict, run.predict_proba, run.trust, run.embed
    cause = "bye|99|without classes" if kind.has("unlabelled") else "bye|99"
    for call in calls:
        for argument in {"bye": "forest"}, {"fold": 99}:
            with pytest.raises(lab.LabError, match=cause):
                call(kind.new, **argument)
    for call in run.model, run.graph_embeddings, run.node_embeddings, run.attention:
        with pytest.raises(lab.LabError, match="99"):
            call(fold=99)


@row("Run: suggest", {"not-links": 'task="links"'})
def suggestions_are_the_best_missing_links(kind):
    run, node = kind.run, kind.node
    table = run.suggest(node, 3)
    pairs = table[["source", "target"]].to_numpy()
    close(table["score"], np.sort(run.predict(pairs))[::-1])
    assert not any(run.data.to_networkx()[0].has_edge(*pair) for pair in pairs)


@row("Run: graph_embeddings node_embeddings embed")
def embeddings_are_those_of_the_nodes_summed(kind):
    run = kind.run
    nodes, graphs = run.node_embeddings("encoder"), run.graph_embeddings("encoder")
    if not kind.has("own-model"):  # which pools in its own way
        close(graphs, np.add.reduceat(nodes, run.data.graph_ptr[:-1]), 1e-3)
    if kind.has("links"):  # what is stored is of the graph that fold 0 saw
        close(run.embed(kind.new), run.node_embeddings(fold=0), 1e-3)
    else:
        close(run.embed(run.data), nodes if kind.has("nodes") else graphs, 1e-3)


@row("Run: attention; export: attention to_networkx to_dgl", NO_ATTENTION)
def attention_is_the_same_in_every_form(kind):
    run = kind.run
    table = run.attention(0)
    close(table.groupby(["node", "hop", "step", "head"])["weight"].sum(), 1)
    close(export.attention(run, 0)["weight"], table["weight"])
    first = table.query("hop == 1 and step == 1").groupby(["node", "neighbor"])["weight"].mean()
    graph = export.to_networkx(run, 0, step=1)[0]
    for (node, neighbor), weight in first.items():
        place = graph.nodes[node] if node == neighbor else graph.edges[neighbor, node]
        close(place["self_attention" if node == neighbor else "attention"], weight)
    pytest.importorskip("dgl")
    own_weights = [graph.nodes[node]["self_attention"] for node in run.data.node_names(0)]
    close(export.to_dgl(run, 0, step=1)[0].ndata["self_attention"], own_weights)


@row("Model; Run: model; Model: predict predict_proba classes config", NO_TARGETS)
def a_folds_model_predicts_as_the_run_does_with_that_fold(kind):
    kind.run.predict(kind.new)
    model = kind.run.model(1)
    assert isinstance(model, lab.Model) and model.config == kind.run.config
    assert list(model.classes) == list(kind.run.data.classes)
    assert len(model.predict(kind.new)) and callable(model.predict_proba)
    close(numbers(model, kind, kind.new), numbers(kind.run, kind, kind.new, fold=1))


@row("Model: network batch", {"links": "pairs"})
def the_plain_network_reads_the_models_own_batch(kind):
    model = kind.run.model()
    batch = model.batch(kind.new)
    if kind.has("own-model"):
        outputs = model.network(batch).detach()
        close(special.softmax(outputs, 1), model.predict_proba(kind.new))
        return
    encodings, _ = model.network.encode(batch.x, batch.sequences, edges=batch.edges)
    if kind.has("graphs"):
        encodings = torch.zeros(3, encodings.shape[1]).index_add(0, batch.batch, encodings)
    close(encodings.detach(), kind.run.embed(kind.new), 1e-3)


@row("load_model; Run: save_model; Model: trust", {"links": "needs its graph"} | NO_TARGETS)
def a_model_file_predicts_as_its_run(kind, tmp_path):
    run = kind.run
    for by in "network", "blend" if kind.has("forest") else "network":
        run.save_model(tmp_path / by, by=by)
        model = lab.load_model(tmp_path / by, model=kind.settings.get("model"))
        expected = numbers(run, kind, kind.new, by=by)
        close(numbers(model, kind, kind.new), expected)
        close(stored_numbers(model.trust(kind.new), kind), flat(expected))
        close(numbers(model, kind, kind.new, by="network"), numbers(run, kind, kind.new))
    with pytest.raises(lab.LabError, match="no forest"):
        lab.load_model(tmp_path / "network", model=kind.settings.get("model")).predict(
            kind.new, by="forest"
        )
    with pytest.raises(lab.LabError, match="run's own files"):
        run.save_model(run.path / "weights.safetensors")


@row("Run: loss_weights", {"not-own-loss": "loss of your own"})
def a_loss_keeps_what_it_learned(kind):
    first, second = (kind.run.loss_weights(fold)["scale.weight"] for fold in (0, 1))
    assert first.shape == (1, 1) and first != second


@row("export: predictions to_csv", NO_TARGETS)
def exported_predictions_are_the_runs(kind):
    table = export.predictions(kind.run, kind.new, trust=True)
    read_back = pd.read_csv(io.StringIO(export.to_csv(table)))
    close(stored_numbers(read_back, kind), flat(numbers(kind.run, kind, kind.new)))
    assert export.predictions(kind.run).equals(kind.run.predictions())


@row("export: unlabelled", NO_TARGETS | {"": "has a target"})
def there_are_no_unlabelled_items_to_predict(kind):
    export.unlabelled(kind.run)  # tests/tasks/test_nodes.py has a run with some


@row("export: embeddings to_projector")
def exported_embeddings_are_the_runs(kind):
    run = kind.run
    vectors = export.to_projector(export.embeddings(run))["vectors.tsv"]
    expected = run.graph_embeddings() if kind.has("graphs") else run.node_embeddings()
    close(np.loadtxt(io.StringIO(vectors), ndmin=2), expected)


@row("export: to_html")
def the_page_to_hand_out_needs_no_network(kind):
    page = export.to_html(kind.run, graphs=[0])
    assert "<script src=" not in page and "Plotly." in page
