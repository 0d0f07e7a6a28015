import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.samples import random_graphs
from tests.training.cases import SETTINGS, fast, make_setup, plain, trajectory
from u2gnn_lab import GraphDataset, engine
from u2gnn_lab.engine import packing, stack
from u2gnn_lab.engine.layers import Transition
from u2gnn_lab.engine.layout import Buckets
from u2gnn_lab.engine.packing import Resident
from u2gnn_lab.model.u2gnn import sum_pool

pytestmark = pytest.mark.usefixtures("float64")


def assert_learns_what_autograd_does(name, padded=False):
    plan = make_setup(SETTINGS[name])
    trainer = fast(plan)
    trainer.buckets = Buckets() if padded else None
    torch.testing.assert_close(trajectory([trainer]), trajectory(plain(plan)), rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("padded", [False, True], ids=["cpu layout", "gpu layout"])
@pytest.mark.parametrize("name", SETTINGS)
def test_three_epochs_equal_autograds(name, padded):
    assert_learns_what_autograd_does(name, padded)


@pytest.mark.parametrize("name", ["paper", "plus"])
def test_they_still_do_model_by_model_and_planned_in_chunks(name, monkeypatch):
    monkeypatch.setattr(Transition, "_CALLS", -1)
    monkeypatch.setattr(Transition, "_ROWS", 5)
    monkeypatch.setitem(packing._CHUNK_TOKENS, "cpu", 400)
    assert_learns_what_autograd_does(name)


@pytest.mark.parametrize("name", ["paper", "coordinates", "plus", "plus, two steps"])
def test_embeddings_equal_the_plain_models(name, monkeypatch):
    monkeypatch.setattr(stack, "_BATCH_NODES", 20)
    plan = make_setup(SETTINGS[name])
    model, inputs, data = plan.learner().model, plan.inputs, plan.data
    nodes = model.whole().encode(plan.everything()).detach()
    graphs = sum_pool(nodes, torch.tensor(data.graph_of_node), len(data))
    np.testing.assert_allclose(stack.embeddings(model, inputs, False, "cpu"), nodes, atol=1e-10)
    np.testing.assert_allclose(stack.embeddings(model, inputs, True, "cpu"), graphs, atol=1e-10)


def sizes(settings):
    """The nodes, distinct sequences and tokens of one batch of all the graphs."""
    data = random_graphs(labels=3)
    trainer = fast(make_setup(settings | {"batch_size": len(data)}, data), folds=[0])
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


def test_a_fold_with_no_batch_left_skips_its_update():
    trainer = fast(make_setup({}))
    trainer.run_epoch()
    assert trainer.optimizer.count.tolist() == [4, 3, 2]  # 14, 11 and 8 graphs, in fours


def test_a_table_step_reads_and_writes_only_the_rows_it_drew():
    trainer = fast(make_setup(SETTINGS["table"], random_graphs(200)))
    batch, table = next(trainer.objective.batches(1)), trainer.objective.table
    unused = ~torch.isin(torch.arange(len(table)), batch["rows"])
    before = table.clone()
    table[unused] = torch.nan
    trainer._rate.fill_(0.01)
    trainer.take(batch)
    assert trainer.stack.weights.values.isfinite().all()
    assert (table[~unused] - before[~unused]).abs().amax(1).gt(0).all()
    assert not trainer.objective.optimizer.mean[unused].any()


def test_the_worked_example_of_the_manual():
    data = GraphDataset.from_edges(
        [3, 2, 1], [(0, 1), (1, 2), (3, 4)], [0, 1, 0], node_labels=[*"CCOCCO"]
    )
    inputs = Resident(make_setup({"neighbors": 2}, data).inputs, "cpu")
    schedule = packing.make_schedule([torch.tensor([0, 1, 2]), torch.tensor([2, 0])], 2)
    (visit,) = packing.visits(inputs, schedule)
    assert visit.seat.tolist() == [0, 0, 0, 1, 1, 2, 3, 3, 3, 4]
    assert visit.cell.tolist() == [0, 0, 0, 0, 0, 1, 1, 1, 1, 2]
    drawn = torch.tensor([[0, 1, 1], [1, 0, 2], [2, 1, 1], [3, 4, 4], [4, 3, 3], [5, 5, 5]])
    first, second = packing.pack(
        inputs, visit, packing.unfold(inputs, visit, lambda nodes, *_: drawn[nodes])
    ).batches()
    assert (first.lengths["0.sequences"], first.lengths["0.tokens"]) == ([3, 4], [5, 6])
    assert first["0.last.bias"][:5].exp().tolist() == pytest.approx([3, 2, 1, 1, 2])
    assert second.lengths["0.tokens"] == [1, 0]


@pytest.mark.parametrize("name", SETTINGS)
def test_the_stock_model_gets_the_engine(name):
    torch.set_default_dtype(torch.float32)
    assert engine.why_unsupported(make_setup(SETTINGS[name]))[0] == "", "run `make engine`"


def test_targets_with_different_classes_do_not_get_the_engine():
    data = random_graphs(12).with_labels(np.column_stack([np.arange(12) % 2, np.arange(12) % 3]))
    assert "classes of their own" in engine.why_unsupported(make_setup({}, data))[0]


@st.composite
def small_datasets(draw):
    """With lone nodes, hubs, graphs of one node and graphs without an edge."""
    sizes = draw(st.lists(st.integers(1, 6), min_size=7, max_size=10))
    edges = [[0, 0]]
    for start, size in zip(np.cumsum([0, *sizes]), sizes, strict=False):
        end = st.integers(int(start), int(start) + size - 1)
        edges += draw(st.lists(st.tuples(end, end), max_size=8))
    labels = draw(st.lists(st.integers(0, 3), min_size=sum(sizes), max_size=sum(sizes)))
    return GraphDataset.from_edges(sizes, edges, np.arange(len(sizes)) % 2, node_labels=labels)


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(
    small_datasets(),
    st.fixed_dictionaries(
        {
            **dict.fromkeys(("steps", "hops"), st.integers(1, 3)),
            **dict.fromkeys(("neighbors", "batch_size"), st.integers(1, 5)),
            **dict.fromkeys(("coordinates", "degree_encoding", "scale_sums"), st.booleans()),
            **dict.fromkeys(("dropout", "clip"), st.sampled_from([0.0, 0.3])),
            "heads": st.sampled_from([1, 2]),
        }
    ),
)
def test_the_engine_agrees_with_autograd_on_any_graphs_and_settings(data, chosen):
    plan = make_setup(chosen | {"width": 6}, data)
    ours, theirs = trajectory([fast(plan)], 2), trajectory(plain(plan), 2)
    torch.testing.assert_close(ours, theirs, rtol=1e-5, atol=1e-6)
