import numpy as np
import pytest
import torch

from tests.samples import random_graphs
from tests.training.plain import SETTINGS, assert_steps_match, fast_step, make_trainer
from u2gnn_lab.engine import inference, packing
from u2gnn_lab.engine.layers import Transition
from u2gnn_lab.engine.layout import Buckets
from u2gnn_lab.model.u2gnn import sum_pool

pytestmark = pytest.mark.usefixtures("float64")


@pytest.mark.parametrize("padded", [False, True], ids=["cpu layout", "gpu layout"])
@pytest.mark.parametrize("name", SETTINGS)
def test_losses_and_gradients_equal_autograd_on_the_plain_model(name, padded):
    assert_steps_match(make_trainer(SETTINGS[name]), Buckets() if padded else None)


@pytest.mark.parametrize("name", ["paper", "plus"])
def test_they_still_do_model_by_model_and_planned_in_chunks(name, monkeypatch):
    monkeypatch.setattr(Transition, "_CALLS", -1)
    monkeypatch.setattr(Transition, "_ROWS", 5)
    monkeypatch.setitem(packing._CHUNK_TOKENS, "cpu", 400)
    assert_steps_match(make_trainer(SETTINGS[name]), None)


@pytest.mark.parametrize("name", ["paper", "coordinates", "plus", "plus, two steps"])
def test_embeddings_equal_the_plain_models(name, monkeypatch):
    monkeypatch.setattr(inference, "_BATCH_NODES", 20)
    trainer = make_trainer(SETTINGS[name])
    model, inputs = trainer.weights.model(1), trainer.stack.inputs
    data = inputs.data
    nodes = model.encode(inputs.rows(torch.arange(data.num_nodes)), inputs.typical)[0].detach()
    graphs = sum_pool(nodes, torch.tensor(data.graph_of_node), len(data))
    np.testing.assert_allclose(inference.node_embeddings(model, inputs), nodes, atol=1e-10)
    np.testing.assert_allclose(inference.graph_embeddings(model, inputs), graphs, atol=1e-10)


def sizes(settings):
    """The nodes, distinct sequences and tokens of one batch of all the graphs."""
    data = random_graphs(labels=3)
    trainer = make_trainer(settings | {"batch_size": len(data)}, data, folds=[0])
    (batch,) = trainer.objective.batches(1)
    return data.num_nodes, batch.rows["0.sequences"], batch.rows["0.tokens"]


def test_repeats_are_merged_only_where_that_is_exact():
    nodes, sequences, tokens = sizes({})
    assert sequences < nodes * 0.7
    assert tokens <= sequences * 3
    _, ordered, tokens = sizes({"coordinates": True})
    assert sequences < ordered < nodes
    assert tokens == ordered * 5
    assert sizes({"block_dropout": 0.1}) == (nodes, nodes, nodes * 5)


@pytest.mark.parametrize("steps", [1, 2])
def test_gradients_under_block_dropout_match_finite_differences(steps):
    trainer = make_trainer({"block_dropout": 0.3, "steps": steps, "hops": 2})
    batch, values = next(trainer.objective.batches(1)), trainer.weights.values
    loss, grads = (x.clone() for x in fast_step(trainer, batch))
    without = make_trainer({"steps": steps, "hops": 2})
    assert not torch.allclose(loss, fast_step(without, next(without.objective.batches(1)))[0])
    nudge = 1e-7 * torch.randn(values.shape, generator=torch.Generator().manual_seed(0))
    values += nudge
    above = fast_step(trainer, batch)[0]
    values -= 2 * nudge
    change = (above - fast_step(trainer, batch)[0]) / 2
    torch.testing.assert_close(change, (grads * nudge).sum(1), rtol=1e-4, atol=0)


@pytest.mark.parametrize("padded", [False, True], ids=["cpu layout", "gpu layout"])
@pytest.mark.parametrize("settings", [{"clip": 0.5}, {"preset": "plus", "block_dropout": 0.2}])
def test_a_fold_learns_the_same_alone_as_in_a_group(settings, padded):
    together, alone = make_trainer(settings), make_trainer(settings, folds=[2])
    together.buckets = Buckets() if padded else None
    start = alone.weights.values[0].clone()
    for epoch in 1, 2, 3:
        np.testing.assert_allclose(together.run_epoch(epoch)[2], alone.run_epoch(epoch)[0])
    assert together.optimizer.count.tolist() == [12, 9, 6]  # a fold with no batch skips its update
    assert not torch.allclose(alone.weights.values[0], start)
    torch.testing.assert_close(together.weights.values[2], alone.weights.values[0])


def test_a_table_step_reads_and_writes_only_the_rows_it_drew():
    trainer = make_trainer(SETTINGS["table"], random_graphs(200))
    batch, table = next(trainer.objective.batches(1)), trainer.objective.table
    unused = ~torch.isin(torch.arange(len(table)), batch["rows"])
    before = table.clone()
    table[unused] = torch.nan
    trainer._rate.fill_(0.01)
    trainer.step(batch)
    assert trainer.weights.values.isfinite().all()
    assert (table[~unused] - before[~unused]).abs().amax(1).gt(0).all()
    assert not trainer.objective.optimizer.mean[unused].any()
