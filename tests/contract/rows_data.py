"""What takes data and no run: datasets, settings, parts, estimators and experiments."""

import json
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats
from sklearn import metrics

import u2gnn_lab as lab
from tests.contract.kinds import KINDS
from tests.contract.rows_explain import draws
from tests.contract.table import NO_TARGETS, close, row
from u2gnn_lab import figures, parts
from u2gnn_lab.model import u2gnn

QUIET = {"progress": False, "workers": 0}


@row(
    "GraphDataset load_dataset; GraphDataset: name graph_ids graph_ptr indptr indices sizes "
    "degrees num_nodes graph_of_node node_names position subset describe to_networkx "
    "from_networkx from_edges node_labels label_names attributes attribute_names edge_labels "
    "edge_label_names edge_attributes edge_attribute_names sparse_attributes smiles level credit "
    "notes motif groups own_splits target_candidates to_pyg from_pyg to_dgl from_dgl",
    {"stored links": "holds its test edges"},
)
def a_dataset_is_the_same_in_every_library(kind):
    data = kind.data
    graphs = data.to_networkx()
    degrees = [degree for graph in graphs for _, degree in graph.to_undirected().degree]
    assert list(data.degrees) == degrees == list(np.diff(data.indptr))
    assert list(data.sizes) == list(map(len, graphs)) == list(np.bincount(data.graph_of_node))
    assert data.num_nodes == data.graph_ptr[-1] and data.describe()["graphs"] == len(graphs)
    last = data.position(str(data.graph_ids[-1]))
    assert data.subset([last]).node_names(0) == list(graphs[-1]) and data.name
    assert bool(data.smiles) == kind.has("molecules") and data.sparse_attributes is None
    assert (data.level == "nodes") == kind.has("nodes")
    assert set(data.target_candidates) <= set(data.attribute_names)
    assert data.motif is None and isinstance(data.credit, str) and isinstance(data.notes, tuple)
    assert data.groups is None or len(data.groups) == len(data)
    assert data.own_splits is None or kind.has("links")
    for values, names in (
        (data.node_labels, data.label_names),
        (data.attributes, data.attribute_names),
        (data.edge_labels, data.edge_label_names),
        (data.edge_attributes, data.edge_attribute_names),
    ):
        assert (values is None) == (not names)

    edges = np.column_stack([np.repeat(np.arange(data.num_nodes), data.degrees), data.indices])
    copies = [
        lab.GraphDataset.from_edges(data.sizes, edges),
        lab.GraphDataset.from_networkx(graphs),
        lab.load_dataset(graphs),
        lab.GraphDataset.from_pyg(data.to_pyg()),
    ]
    pytest.importorskip("dgl")
    for copy in *copies, lab.GraphDataset.from_dgl(data.to_dgl()):
        assert np.array_equal(copy.indices, data.indices)


@row(
    "GraphDataset: y classes labels target_names with_labels with_task class_title "
    "ordered_by_class",
    takes="data",
)
def targets_can_be_given_again(kind):
    data = kind.data
    count = data.num_nodes if kind.has("nodes") or kind.has("links") else len(data)
    halves = data.with_labels(np.arange(count) * 2 // count)
    assert halves.classes == (0, 1) and halves.ordered_by_class and halves.class_title(1) == "1"
    close(halves.with_task("regression").y, halves.labels)
    if data.y is not None:
        again = data.with_labels(data.labels)
        assert np.array_equal(again.y, data.y) and len(again.target_names) == len(data.target_names)


@row("Config; Config: resolve replace to_dict save load has_table")
def settings_resolve_as_train_resolved_them(kind, tmp_path):
    run = kind.run
    run.config.save(tmp_path / "settings.json")
    assert lab.Config.load(tmp_path / "settings.json") == run.config
    assert run.config.has_table == kind.has("table")
    assert run.config.replace(epochs=7).to_dict() == run.config.to_dict() | {"epochs": 7}
    if not kind.stored and not kind.init:
        code = {name: kind.settings.get(name) for name in ("model", "loss")}
        assert lab.Config(device="cpu", **kind.config).resolve(kind.data, **code) == run.config


@row("list_datasets example_path published", takes="nothing")
def the_catalogue_lists_what_loads(kind):
    assert "KARATE" in [entry.name for entry in lab.list_datasets() if entry.available]
    rows = pd.read_csv(lab.example_path("molecules"))
    assert len(lab.load_dataset(lab.example_path("molecules"))) == len(rows)
    assert lab.published("MUTAG")["mean"].between(50, 100).all()


@row(
    "parts: folds features Batches Batch Sampler; Batches: features outputs epoch of; Sampler: "
    "draw; Batch: x edge_index edge_attr batch num_graphs sequences y num_nodes thinned to to_dgl",
    takes="data",
)
def the_parts_are_those_of_train(kind):
    data, run = kind.data, kind.run
    folds = parts.folds(data, **kind.config)
    assert [fold.test.tolist() for fold in folds] == [f.test.tolist() for f in run.splits.folds]
    train = folds[0].train if folds else np.arange(len(data))
    batches = parts.Batches(data, train=train, **kind.config)
    assert batches.features == parts.features(data, **kind.config).shape[1] == run.vocabulary.width
    assert bool(batches.outputs) == kind.has("not-unlabelled")
    for batch in *batches.epoch(1), batches.of(train[:2]):
        assert isinstance(batch, parts.Batch) and batch.x.shape == (
            batch.num_nodes,
            batches.features,
        )
        assert batch.batch.max() + 1 == batch.num_graphs and (batch.y is None) == (not folds)
        assert batch.edge_attr is None or len(batch.edge_attr) == batch.edge_index.shape[1]
        edges = {*map(tuple, batch.edge_index.T.tolist())}
        assert all(
            u == v or (u, v) in edges for v, *drawn in batch.sequences[0].tolist() for u in drawn
        )
        if kind.has("links"):
            tested = run.predictions().query("fold == 0 and label == 1")
            seen = {*map(tuple, batch.nodes[batch.edge_index].T.tolist())}
            position = data.node_names(0).index
            ends = (map(position, tested[end]) for end in ("source", "target"))
            assert not seen & {*zip(*ends, strict=True)}
    if kind.has("links"):
        assert {0, 1} == set(next(batches.epoch(1)).y.tolist())
    assert torch.equal(batch.to("cpu").thinned(0, 0).x, batch.x)
    drawn = parts.Sampler(data, 3).draw(torch.tensor([0]), 7)[0].tolist()
    assert set(drawn[1:]) <= set(data.indices[: data.indptr[1]])
    pytest.importorskip("dgl")
    assert batch.to_dgl().num_edges() == batch.edge_index.shape[1]


@row("parts: measure paired_test Objective; Objective: forward", takes="nothing")
def measures_are_the_textbooks(kind):
    truth, scores = [0, 1, 1, 0, 1], [0.2, 0.9, 0.3, 0.4, 0.6]
    close([parts.measure("roc-auc", truth, scores)], [100 * metrics.roc_auc_score(truth, scores)])
    folds = parts.folds(kind.data, folds=6)
    gaps = np.array([1.0, 2, 4, 0, 3, 2])
    margin = stats.t.ppf(0.975, 5) * np.sqrt(gaps.var(ddof=1) * (1 / 6 + 1 / 5))
    difference = parts.paired_test(70 + gaps, [70] * 6, folds)
    close([difference.low, difference.high], [2 - margin, 2 + margin], 1e-2)

    class CrossEntropy(parts.Objective):
        def forward(self, model, batch):
            return torch.nn.functional.cross_entropy(model(batch), batch.y)

    usual = kind.train(label_smoothing=0.0).history()
    close(kind.train(loss=CrossEntropy).history()["train_loss"], usual["train_loss"], 1e-3)
    assert callable(CrossEntropy.forward)


@row(
    "u2gnn: coordinate_embedding Attention Transition Block U2GNN padding_bias sum_pool "
    "sampled_softmax_loss compute matmul",
    takes="nothing",
)
def the_model_file_is_plain_torch(kind):
    """tests/model/test_u2gnn.py checks the whole model against an independent one."""
    torch.manual_seed(0)
    tokens, sequence = torch.randn(2, 3, 4), torch.tensor([[0, 1, 0], [1, 0, 0]])
    attention, bias = u2gnn.Attention(4), u2gnn.padding_bias(sequence)
    projected = (layer(tokens) for layer in (attention.query, attention.key, attention.value))
    expected = torch.nn.functional.scaled_dot_product_attention(*projected, bias[:, 0])
    torch.testing.assert_close(u2gnn.compute(slice(1), attention, tokens, bias)[0], expected[:, :1])
    torch.testing.assert_close(u2gnn.matmul(tokens[:, :1], tokens.mT), tokens[:, :1] @ tokens.mT)
    assert u2gnn.sum_pool(torch.ones(3, 1), torch.tensor([0, 1, 1]), 2).tolist() == [[1], [2]]
    close(u2gnn.coordinate_embedding(torch.ones(1), 1, 2)[0], [2 * np.sin(1), 2 * np.cos(1)])
    zeros, hits = torch.zeros(1, 2), torch.zeros(1, 3, dtype=torch.bool)
    close(u2gnn.sampled_softmax_loss(zeros, zeros, torch.ones(3, 2), hits), [np.log(4)])
    block = u2gnn.U2GNN(4, 2, steps=1, hidden=8).blocks[0]
    assert isinstance(block, u2gnn.Block) and isinstance(block.transition, u2gnn.Transition)


def estimator_settings(kind):
    return {name: x for name, x in kind.config.items() if name not in ("folds", "mode", "task")}


NOT_FOR_CLASSES = {"unlabelled": "two classes", "links": "two classes"}


@row("U2GNNClassifier; U2GNNClassifier: fit predict predict_proba", NOT_FOR_CLASSES, "data")
def the_classifier_predicts_its_likeliest_class(kind):
    data = kind.data.with_labels(kind.data.y > 11) if kind.has("numbers") else kind.data
    classifier = lab.U2GNNClassifier(**estimator_settings(kind)).fit(data)
    chances, predicted = classifier.predict_proba(kind.new), classifier.predict(kind.new)
    if kind.has("several"):
        assert list(classifier.classes_[0][chances[0].argmax(1)]) == list(predicted[:, 0])
    else:
        assert list(classifier.classes_[chances.argmax(1)]) == list(predicted)


@row(
    "U2GNNRegressor; U2GNNRegressor: fit predict score",
    {"classes": "number", "not-numbers": "no classes or numbers|mode=unsupervised"},
    "data",
)
def the_regressor_is_scored_by_r2(kind):
    regressor = lab.U2GNNRegressor(**estimator_settings(kind)).fit(kind.data)
    expected = metrics.r2_score(kind.data.y, regressor.predict(kind.data))
    close([regressor.score(kind.data, kind.data.y)], [expected])


@row("U2GNNEmbedder; U2GNNEmbedder: fit transform", takes="data")
def the_embedder_is_an_unsupervised_run(kind):
    settings = estimator_settings(kind)
    embedded = lab.U2GNNEmbedder(**settings).fit(kind.data).transform(kind.data)
    run = lab.train(kind.data, mode="unsupervised", folds=2, progress=False, **settings)
    close(embedded, run.embed(kind.data), 1e-3)


def survives_json(result, data=None, **code):
    """Also save it, and run it again if `data` is given."""
    if data is not None:
        assert result.rerun(data, progress=False, **code).summary() == result.summary()
    again = type(result).from_json(json.loads(json.dumps(result.to_json())))
    assert again.table().equals(result.table()) and again.summary() == result.summary()
    with tempfile.TemporaryDirectory() as folder:
        result.save(Path(folder, "result.json"))
        assert lab.load_result(Path(folder, "result.json")).provenance == result.provenance
    assert len(result.to_csv().splitlines()) > len(result.table())
    assert len(result.readable()) and r"\begin{tabular}" in result.to_latex()


REPORT = "table readable summary to_json to_latex from_json figure save to_csv rerun"


@row(
    f"compare load_result Comparison; Comparison: {REPORT} entries scores reference against; "
    "figures: comparison_figure",
    NO_TARGETS,
    "data",
)
def compare_scores_u2gnn_as_train_does(kind):
    result = lab.compare(kind.data, models=["u2gnn", "gcn"], budget=1, **kind.config, **QUIET)
    assert isinstance(result, lab.Comparison) and list(result.entries) == ["u2gnn", "gcn"]
    close(result.scores["u2gnn"].folds, kind.run.score.folds)
    assert (result.reference(), result.against("gcn").reference()) == ("u2gnn", "gcn")
    for figure in result.figure(), figures.comparison_figure(result):
        draws(figure, kind.run.score.folds)
    survives_json(result, kind.data, workers=0)


@row(
    f"Ranking; Ranking: {REPORT} comparisons scores reference against ranks differences "
    "critical_difference",
    takes="nothing",
)
def a_ranking_ranks_each_datasets_scores(kind):
    sets = "graphs", "several classes"
    datasets = [replace(KINDS[name].data, name=name) for name in sets]
    result = lab.compare(datasets, models=["majority", "u2gnn"], budget=1, **kind.config, **QUIET)
    assert isinstance(result, lab.Ranking) and list(result.comparisons) == list(sets)
    means = [[score.mean for score in scores.values()] for scores in result.scores.values()]
    close(result.ranks().to_numpy().T, stats.rankdata(-np.array(means), axis=1))
    assert result.critical_difference == 1  # by chance, two sets agree half of the time
    assert (result.reference(), result.against("majority").reference()) == ("u2gnn", "majority")
    assert set(result.differences()["dataset"]) == set(sets) and result.figure().data
    survives_json(result, datasets, workers=0)


@row(
    f"sweep Sweep; Sweep: {REPORT} candidates score chosen best_config best_arguments curve; "
    "figures: sweep_figure",
    NO_TARGETS,
    "data",
)
def a_sweep_of_one_setting_is_that_run(kind):
    settings = {name: x for name, x in kind.config.items() if name != "hidden"}
    result = lab.sweep(kind.data, grid={"hidden": [8]}, **settings, **QUIET)
    assert isinstance(result, lab.Sweep) and result.candidates == [{"hidden": 8}]
    close(result.score.folds, kind.run.score.folds)
    assert (
        result.best_config.hidden == result.chosen[0]["hidden"] == 8 and not result.best_arguments
    )
    assert len(result.curve("hidden")) == 1 and result.figure().data
    draws(figures.sweep_figure([result]), [kind.run.score.mean])
    survives_json(result, kind.data, workers=0)


@row(
    f"audit Audit; Audit: {REPORT} score checks advice flagged order_leak; figures: audit_figure",
    NO_TARGETS,
)
def an_audit_is_of_the_runs_own_score(kind):
    result = lab.audit(kind.run, progress=False)
    assert isinstance(result, lab.Audit) and result.score.folds == kind.run.score.folds
    assert result.flagged == [check.name for check in result.checks if check.status == "flagged"]
    assert not result.order_leak and not result.advice
    assert result.figure().data == figures.audit_figure(result).data
    survives_json(result, kind.data if kind is KINDS["graphs"] else None)


@row(
    f"label_curve LabelCurve; LabelCurve: {REPORT}",
    NO_TARGETS,
    "data",
)
def the_end_of_a_label_curve_is_a_run_from_scratch(kind):
    settings = kind.config | {"mode": "unsupervised", "task": "auto"}
    encoder = lab.train(kind.data, progress=False, **settings)
    config = {name: x for name, x in kind.config.items() if name != "mode"}
    result = lab.label_curve(kind.data, init=encoder, shares=[1], **config, **QUIET)
    tuned = lab.train(kind.data, init=encoder, progress=False, **config)
    assert isinstance(result, lab.LabelCurve)
    draws(result.figure(), [tuned.score.mean])
    survives_json(result, kind.data, init=encoder, workers=0)
