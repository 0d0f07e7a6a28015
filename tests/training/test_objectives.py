"""Each loss, against a value that is worked out here from the model's outputs alone."""

import warnings
from collections import Counter
from functools import partial

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from rdkit import Chem
from rdkit.Chem import Descriptors
from scipy import special, stats
from sklearn.utils.class_weight import compute_sample_weight

import u2gnn_lab as lab
from tests.notices import warns
from tests.samples import random_graphs
from tests.training.cases import fast, make_setup, plain, trajectory
from u2gnn_lab.data.descriptors import standard_descriptors, standard_statistics
from u2gnn_lab.model.batch import Reads
from u2gnn_lab.training.learner import KeyedDropout
from u2gnn_lab.training.plan import prepare

pytestmark = [
    pytest.mark.usefixtures("float64"),
]
LOPSIDED = random_graphs(14).with_labels(["common"] * 11 + ["rare"] * 3)


def first_losses(plan):
    """Of an epoch of one step, by each trainer."""
    found = (trajectory([one], 1) for one in (plain(plan)[0], fast(plan, [0])))
    return [one["history"][0][0]["train_loss"] for one in found]


@pytest.mark.parametrize("balanced", [False, True])
def test_cross_entropy_with_smoothing_and_class_weights(balanced):
    settings = {"batch_size": 14, "dropout": 0, "label_smoothing": 0.2, "class_weights": balanced}
    plan = make_setup(settings, LOPSIDED)
    learner = plain(plan)[0].learner
    batch = plan.inputs.graphs(np.arange(14), partial(learner.key, 1), Reads())
    logs = special.log_softmax(learner.model(batch).detach().numpy(), 1)
    each = -0.8 * logs[np.arange(14), LOPSIDED.y] - 0.2 * logs.mean(1)
    weights = compute_sample_weight("balanced" if balanced else None, LOPSIDED.y)
    assert first_losses(plan) == pytest.approx([np.mean(each * weights)] * 2)


@warns("the same features", "has no edges")
@pytest.mark.parametrize("trainer", ["fast", "autograd"])
def test_class_weights_make_alike_graphs_an_even_bet(trainer):
    alike = lab.GraphDataset.from_edges([1] * 20, [], ["common"] * 16 + ["rare"] * 4)
    settings = {"dropout": 0, "label_smoothing": 0, "hidden": 4, "batch_size": 20, "epochs": 80}
    for balanced, expected in (False, 0.2), (True, 0.5):
        model = lab.U2GNNClassifier(
            preset="paper",
            class_weights=balanced,
            trainer=trainer,
            learning_rate=0.03,
            schedule="cosine",
            **settings,
        )
        assert model.fit(alike).predict_proba(alike)[0, 1] == pytest.approx(expected, abs=0.02)


def test_masked_nodes_are_hidden_from_the_model_and_alone_in_the_loss():
    data = random_graphs(attributes=1)
    settings = {"mode": "unsupervised", "objective": "masked", "mask_rate": 0.5, "batch_size": 14}
    plan = make_setup(settings, data)
    trainer, seen = plain(plan)[0], []
    network, order = trainer.model.network, next(trainer.learner.batches(trainer.model, 1)).items
    network.project.register_forward_pre_hook(lambda _, given: seen.append(given[0]))
    network.head.register_forward_hook(lambda *call: seen.append(call[2].detach().numpy()))
    trainer.run_epoch()
    hidden, guess = (seen[0][:, :4].sum(1) == 0).numpy(), seen[1]
    shown = data.subset(order.numpy())
    values = (shown.attributes[:, 0] - data.attributes.mean()) / data.attributes.std()
    each = -special.log_softmax(guess[:, :4], 1)[np.arange(len(guess)), shown.node_labels]
    each += (guess[:, 4] - values) ** 2
    assert 0.3 < hidden.mean() < 0.7
    assert first_losses(plan) == pytest.approx([each[hidden].mean()] * 2, rel=1e-5)


ENDS = "O", "N", "Cl", "C(=O)O", "c1ccccc1", "C#N"
SMILES = ["C" * length + end for length in range(1, 6) for end in ENDS]


def molecules(smiles):
    return lab.load_dataset(smiles, columns={"group": None})


def test_descriptors_are_rdkits_standardised_and_clipped():
    smiles = [*SMILES, "C" * 90]
    weights = stats.zscore([Descriptors.MolWt(Chem.MolFromSmiles(text)) for text in smiles])
    columns = standard_descriptors(molecules(smiles)).T
    assert weights.max() > 5
    assert any(np.allclose(column, weights.clip(max=4), atol=1e-4) for column in columns)
    assert columns.std(1).min() > 0


def test_molecules_learn_their_descriptors_by_default():
    data = molecules(SMILES)
    plan = make_setup({"mode": "unsupervised", "preset": "full", "hops": 1, "batch_size": 30}, data)
    assert plan.config.objective == "descriptors"
    trainer = plain(plan)[0]

    def explained():
        """Return the share of the descriptors' variance that the objective's head predicts."""
        network = trainer.trained_network()
        sums = (network.embeddings(data) * network.sum_scale)[:, :192]
        standard = (sums - sums.mean(0)) / np.sqrt(sums.var(0) + 1e-4)
        predictions = trainer.objective.head(torch.tensor(standard / 4)).detach().numpy()
        truth = standard_descriptors(data)
        return 1 - np.mean((predictions - truth + truth.mean(0)) ** 2) / truth.var(0).mean()

    assert explained() < 0.1
    for _ in range(plan.config.epochs):
        trainer.run_epoch()
    assert explained() > 0.5


def test_the_descriptors_objective_is_refused_where_it_cannot_learn():
    config = lab.Config(mode="unsupervised", objective="descriptors")
    with pytest.raises(lab.LabError, match="needs different molecules"):
        config.resolve(LOPSIDED)
    with pytest.raises(lab.LabError, match="raise batch_size"):
        config.replace(batch_size=1).resolve(molecules(SMILES))


def chains(count, labelled=True):
    """Paths of 2 to 11 nodes, of which the first few are "a" and the rest "b"."""
    graphs = [nx.path_graph(2 + number % 10) for number in range(count)]
    for number, graph in enumerate(graphs if labelled else ()):
        nx.set_node_attributes(graph, {v: "ab"[v > number % 3] for v in graph}, "label")
    return lab.GraphDataset.from_networkx(graphs, [number % 2 for number in range(count)])


def statistics(data, **settings):
    return standard_statistics(data, prepare(data, lab.Config(**settings)).vocabulary)


def test_statistics_are_the_standardised_logs_of_what_networkx_counts():
    data = chains(30)
    colours = []
    for graph in data.to_networkx():
        hashes = nx.weisfeiler_lehman_subgraph_hashes(
            graph, node_attr="label", include_initial_labels=True
        )
        counts = Counter(pair for each in hashes.values() for pair in enumerate(each))
        counts.update(f"degree {degree}" for _, degree in graph.degree)
        colours.append(counts)
    table = pd.DataFrame(colours).fillna(0)
    table = table.loc[:, ((table > 0).sum() >= 2) & (table.std() > 0)]
    expected = stats.zscore(np.log1p(table.to_numpy())).clip(-4, 4)
    counted = statistics(data)[0][:, 2:]
    counted = counted[:, counted.std(0) > 0]
    assert counted.shape == expected.shape
    # The columns are in another order, which the graphs' inner products do not depend on.
    np.testing.assert_allclose(counted @ counted.T, expected @ expected.T, atol=1e-3)


def test_statistics_follow_the_graphs_and_not_their_order_or_targets():
    data, order = chains(30), np.random.default_rng(0).permutation(30)
    shuffled = data.subset(order).with_labels(np.arange(30) // 15)
    expected = statistics(data)[0][order]
    np.testing.assert_allclose(statistics(shuffled)[0], expected, atol=1e-5)


def test_many_graphs_with_node_labels_learn_their_statistics_by_default():
    config = lab.Config(mode="unsupervised")
    sets = chains(500), chains(499), chains(500, labelled=False)
    assert [config.resolve(data).objective for data in sets] == ["statistics", "context", "context"]
    run = lab.train(sets[0], config, hops=1, readout=64, epochs=8, folds=2, progress=False)
    losses = run.history()["train_loss"]
    assert losses.iloc[-1] < 0.5 * losses.iloc[0]
    assert run.scores["statistics"].label == "Statistics alone"


def measured_chains(count):
    """Chains with a measurement on each node and each edge, which their shape says nothing of."""
    graphs, random = chains(count, labelled=False).to_networkx(), np.random.default_rng(0)
    for graph in graphs:
        nx.set_node_attributes(graph, {v: random.normal() for v in graph}, "heat")
        nx.set_edge_attributes(graph, {edge: random.uniform() for edge in graph.edges}, "weight")
    return graphs, lab.GraphDataset.from_networkx(graphs, np.arange(count) % 2)


def test_statistics_hold_the_means_of_just_the_attributes_that_are_read():
    graphs, data = measured_chains(30)
    heat = [np.mean(list(nx.get_node_attributes(graph, "heat").values())) for graph in graphs]
    weight = [graph.size("weight") / graph.size() for graph in graphs]
    expected = stats.zscore(np.column_stack([heat, weight]))
    np.testing.assert_allclose(statistics(data)[1], expected, atol=1e-4)
    assert len(statistics(data, features="degree", edges=False)) == 1


def test_an_attribute_that_the_shape_does_not_predict_is_learned():
    graphs, data = measured_chains(100)
    plan = make_setup({"mode": "unsupervised", "preset": "full", "hops": 1, "readout": 64}, data)
    assert plan.config.objective == "statistics"
    trainer = plain(plan)[0]
    for _ in range(plan.config.epochs):
        trainer.run_epoch()
    sums = torch.tensor(stats.zscore(trainer.trained_network().embeddings(data))).nan_to_num()
    predicted = trainer.objective.heads[1](sums.to(plan.inputs.dtype)).detach()[:, 0]
    heat = [np.mean(list(nx.get_node_attributes(graph, "heat").values())) for graph in graphs]
    assert stats.pearsonr(predicted, heat).statistic > 0.7


def test_the_statistics_alone_score_the_same_in_a_run_and_in_a_comparison(tmp_path):
    data, settings = measured_chains(40)[1], {"folds": 3, "progress": False}
    with warnings.catch_warnings(action="ignore", category=lab.LabWarning):
        run = lab.train(data, mode="unsupervised", objective="statistics", epochs=1, **settings)
        comparison = lab.compare(
            data, models="statistics-alone", budget=1, workers=0, cache=tmp_path, **settings
        )
    assert comparison.scores["statistics-alone"].folds == run.scores["statistics"].folds


def test_identical_graphs_have_statistics_of_zero():
    data = chains(30).subset([4] * 7)
    assert not statistics(data)[0].any()


def test_the_statistics_objective_is_refused_where_it_cannot_learn():
    config = lab.Config(mode="unsupervised", objective="statistics")
    with pytest.raises(lab.LabError, match="needs several graphs"):
        config.resolve("KARATE")
    with pytest.raises(lab.LabError, match="raise batch_size"):
        config.replace(batch_size=1).resolve(chains(30))


def test_identity_init_starts_a_block_as_a_mean_of_its_tokens():
    settings = {"identity_init": True, "residual": False, "width": 8, "steps": 1}
    block = make_setup(settings, LOPSIDED).new_model().network.blocks[0]
    tokens = torch.randn(3, 5, 8, generator=torch.Generator().manual_seed(0))
    outputs, weights = (x.detach().numpy() for x in block(tokens))
    means = weights[:, 0] @ tokens.numpy()
    np.testing.assert_allclose(outputs, stats.zscore(means, axis=-1), atol=1e-3)


def test_dropout_drops_its_share_and_keeps_the_mean():
    layer = KeyedDropout(0.25)
    layer.ids, ones = torch.arange(400), torch.ones(400, 50)
    first, second = layer(ones), layer(ones)
    assert first.unique().tolist() == [0, 1 / 0.75]
    assert (first == 0).double().mean() == pytest.approx(0.25, abs=0.01)
    assert (first != second).any()
    assert (layer.eval()(ones) == 1).all()
