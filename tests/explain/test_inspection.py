from itertools import product

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy.special import softmax

import u2gnn_lab as lab
from u2gnn_lab import explain
from u2gnn_lab.explain.trace import untrained

HUB, TAIL, LONE = 0, 8, 9


def stages(config):
    return product(*(range(1, most + 1) for most in (config.hops, config.steps, config.heads)))


@torch.no_grad()
def forward(model, graph):
    """The plain module's own weights (hops, T, n, H, L, L), class scores and sequences."""
    inputs, count = model.inputs(graph), graph.num_nodes
    x = model.wrapped.standardised(inputs.rows(torch.arange(count)))
    logits = model.network(x, inputs.eval_sequences, torch.zeros(count, dtype=torch.long), 1)
    return (
        model.network.encode(x, inputs.eval_sequences)[1].numpy(),
        logits[0].numpy(),
        inputs.eval_sequences,
    )


def test_every_view_shows_the_models_own_weights(run):
    view = explain.inspect(run, "g4")
    alpha, _, sequences = forward(run.trained_network(view.fold), view.graph)
    for (hop, step, head), node in product(stages(run.config), (HUB, TAIL, LONE)):
        own, sequence = alpha[hop - 1, step - 1, node, head - 1], sequences[hop - 1][node].numpy()
        merged = np.bincount(sequence, own[0], 10)
        merged[np.bincount(sequence, minlength=10) == 0] = np.nan
        where = node, hop, step, head
        assert_allclose(view.matrix(*where, merged=False), own, atol=1e-5)
        assert_allclose(view.arithmetic(*where).weights, own[0], atol=1e-5)
        assert_allclose(view.graph_matrix(hop, step, head).loc[node], merged, atol=1e-5)
        for shown in (
            view.weights(*where)["weight"],
            view.matrix(*where).loc[node],
            view.steps(node).loc[hop, step, head],
        ):
            assert_allclose(shown.reindex(range(10)), merged, atol=1e-5)


def test_weights_agree_with_the_runs_attention_table(run):
    table = run.attention(4).query("node == 'a' and hop == 1 and step == 2 and head == 1")
    shown = explain.inspect(run, 4).weights("a", step=2).dropna().sort_values("neighbor")
    assert list(shown["neighbor"]) == list(table["neighbor"])
    assert_allclose(shown[["draws", "weight"]], table[["draws", "weight"]], atol=1e-5)


def test_the_arithmetic_reproduces_the_weights_and_the_attention_output(run):
    view = explain.inspect(run, 2)
    for hop, step, head in stages(run.config):
        numbers = view.arithmetic(HUB, hop, step, head)
        assert_allclose(softmax(numbers.table()["score"]), numbers.weights, atol=1e-5)
        attention = view.model.network.blocks[hop - 1].attention
        output = attention(torch.tensor(numbers.inputs).float()[None])[0][0, 0].detach()
        assert_allclose(numbers.output, output.chunk(run.config.heads)[head - 1], atol=1e-5)


def test_input_columns_are_named_only_while_they_are_the_features(runs):
    view = explain.inspect(runs["paper"])
    table = view.arithmetic(HUB).input_table()
    assert list(table.index) == runs["paper"].vocabulary.columns
    assert table.loc[view.labels[HUB]].iloc[0] == 1
    assert view.arithmetic(HUB, step=2).columns[0] == "1"


def test_a_neighbour_that_was_not_drawn_has_no_weight(runs):
    table = explain.inspect(runs["paper"]).weights(HUB)
    assert list(table["neighbor"]) == list("abcdefgh")
    missed = table["draws"] == 0
    assert missed.sum() >= 3
    assert table.loc[missed, ["weight", "uniform", "untrained"]].isna().all().all()
    assert_allclose(table[["weight", "uniform", "untrained"]].sum(), 1, atol=1e-6)
    assert_allclose(table.loc[~missed, "uniform"], table.loc[~missed, "draws"] / 5)


def test_resampling_follows_the_training_sampler(runs):
    view = explain.inspect(runs["paper"])
    table = view.weights(HUB)
    assert_allclose(table["share"], [1] + [1 - (6 / 7) ** 4] * 7, atol=0.12)
    assert (table["mean"] * table["share"]).sum() == pytest.approx(1, abs=1e-6)
    assert (table["low"] < table["high"]).all()
    only_choice = view.weights(TAIL)
    assert_allclose(only_choice["low"], only_choice["weight"], atol=1e-6)
    assert_allclose(only_choice["high"], only_choice["weight"], atol=1e-6)


@pytest.mark.parametrize("name", ["paper", "plus"])
def test_the_untrained_model_is_where_that_fold_started(runs, name):
    run = runs[name]
    model = run.trained_network(1)
    start = run.plan.learner(run.splits.folds[1]).model.network
    torch.testing.assert_close(untrained(model).network.state_dict(), start.state_dict())
    view = explain.inspect(run, 0, fold=1)
    alpha = forward(untrained(model), view.graph)[0]
    table = view.weights(HUB)
    assert table.loc[HUB, "untrained"] == pytest.approx(alpha[0, 0, HUB, 0, 0, 0], abs=1e-5)
    assert (table["untrained"] - table["weight"]).abs().max() > 1e-3


@pytest.mark.parametrize("name", ["paper", "plus"])
def test_contributions_add_up_to_the_held_out_prediction(runs, name):
    run = runs[name]
    for graph, row in run.predictions()[::7].iterrows():
        view = explain.inspect(run, graph, "held-out")
        total = view.contributions().sum() + view.bias
        assert view.fold == row["fold"]
        assert_allclose(total, forward(view.model, view.graph)[1], atol=1e-4)
        assert_allclose(softmax(total), row[[f"p({c})" for c in total.index]].tolist(), atol=1e-4)


def test_an_edit_equals_the_graph_built_that_way(run):
    before = explain.inspect(run, 0)
    after = before.edit([("b", "a")], ["d"], {"c": "D"}).edit(remove_nodes=["j"])
    graph = run.data.subset([0]).to_networkx()[0]
    graph.remove_edge("a", "b")
    graph.remove_nodes_from("dj")
    graph.nodes["c"]["label"] = "D"
    expected = run.trained_network(before.fold).logits(lab.GraphDataset.from_networkx([graph]))[0]
    assert_allclose(after.logits, expected, atol=1e-4)
    assert np.abs(after.logits - before.logits).max() > 1e-3
    assert after.names == list("abcefghi")
    assert list(after.origin) == [0, 1, 2, 4, 5, 6, 7, 8]
    assert list(before.neighbors("a")) == list(range(1, 8))  # the original is untouched


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda view: view.weights(10), "from 0 to 9"),
        (lambda view: view.weights("z"), "no node with the id 'z'"),
        (lambda view: view.weights(0, step=3), "step must be from 1 to 2"),
        (lambda view: view.matrix(0, hop=0), "hop must be from 1 to 1"),
        (lambda view: view.arithmetic(0, head=2), "head must be from 1 to 1"),
        (lambda view: view.edit([("a", "j")]), "no edge between"),
        (lambda view: view.edit(remove_nodes=range(10)), "every node"),
        (lambda view: view.edit(relabel={0: "Z"}), "It has: A, B, C, D"),
    ],
)
def test_mistakes_are_named(runs, act, message):
    with pytest.raises(lab.LabError, match=message):
        act(explain.inspect(runs["paper"]))
