"""Each network by what defines it. Expected values are worked by hand, or come from NetworkX."""

from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
import torch
from torch_geometric import nn as pyg

import u2gnn_lab as lab
from u2gnn_lab.errors import LabError
from u2gnn_lab.model.batch import Batch
from u2gnn_lab.model.zoo.capsules import GCAPS, CapsGNN, Moments, covariance_pool, route, squash
from u2gnn_lab.model.zoo.convolutions import GAT, GIN, Convolution
from u2gnn_lab.model.zoo.graph_ops import Pairs, smooth
from u2gnn_lab.model.zoo.higher_order import IEGN, PPGN, Equivariant, multiply
from u2gnn_lab.model.zoo.set_networks import SoftHistogram, soft_bins
from u2gnn_lab.model.zoo.sorting import PSCN, receptive_fields
from u2gnn_lab.runs.train import make_plan
from u2gnn_lab.training.trainer import AutogradTrainer

NETWORKS = PSCN, GCAPS, CapsGNN, IEGN, PPGN, SoftHistogram, GAT, GIN
HEXAGON, TRIANGLES = nx.cycle_graph(6), nx.disjoint_union(nx.cycle_graph(3), nx.cycle_graph(3))
MIXED = [
    nx.empty_graph(1),
    nx.empty_graph(3),
    nx.disjoint_union(HEXAGON, TRIANGLES),  # no count of walks tells these nodes apart
    nx.star_graph(14),
    *(nx.gnm_random_graph(n, 2 * n, seed=n) for n in (7, 12, 40)),
]


@pytest.fixture(autouse=True)
def seeded(float64):
    torch.manual_seed(0)


def batch_of(*graphs, x=None):
    """By default a node's three features follow from its degree, so that many nodes tie."""
    whole = nx.disjoint_union_all(graphs)
    edges = torch.tensor(list(whole.to_directed().edges), dtype=torch.long).view(-1, 2).T
    owners = torch.repeat_interleave(torch.tensor([len(graph) for graph in graphs]))
    if x is None:
        x = torch.eye(3)[edges[0].bincount(minlength=len(whole)) % 3]
    return Batch(torch.as_tensor(x), edges, owners, len(graphs), [], [], torch.arange(len(whole)))


def renumbered(batch):
    order = (batch.batch + torch.rand(batch.num_nodes)).argsort()
    edges = order.argsort()[batch.edge_index][:, torch.randperm(batch.edge_index.shape[1])]
    return replace(batch, x=batch.x[order], edge_index=edges)


def same(a, b):
    return torch.allclose(a, torch.as_tensor(b, dtype=a.dtype), rtol=0, atol=1e-11)


@pytest.mark.parametrize("kind", NETWORKS)
def test_renumbering_changes_nothing(kind):
    network, batch = kind(3, 2).eval(), batch_of(*MIXED)
    labelled = replace(batch, x=torch.eye(3)[torch.randint(2, (batch.num_nodes,))])
    for one in batch, labelled, replace(batch, x=torch.randn_like(batch.x)):
        outputs = network(one)
        assert torch.pdist(outputs[1:]).min() > 1e-7  # a mean cannot tell the first two apart
        assert all(same(network(renumbered(one)), outputs) for _ in range(3))


@pytest.mark.parametrize("kind", NETWORKS)
def test_a_graph_gets_the_same_outputs_alone_as_in_a_batch(kind):
    network = kind(3, 2).eval()
    assert same(network(batch_of(*MIXED)), torch.cat([network(batch_of(one)) for one in MIXED]))


@pytest.mark.parametrize("kind", NETWORKS)
def test_it_can_train_on_one_node_or_no_edge(kind):
    for graph in MIXED[:2]:
        network = kind(3, 2)
        network(batch_of(graph)).sum().backward()
        assert all(weight.grad.isfinite().all() for weight in network.parameters())


@pytest.mark.parametrize("kind", NETWORKS)
def test_it_learns_two_numbers_and_ppgn_learns_them_from_triangles(kind):
    graphs = (HEXAGON, TRIANGLES) if kind is PPGN else (HEXAGON, nx.star_graph(4))
    network, batch = kind(3, 1).eval(), batch_of(*graphs)
    optimizer, y = torch.optim.Adam(network.parameters(), 1e-2), torch.tensor([[-2.0], [2.0]])
    for _ in range(80):
        optimizer.zero_grad()
        (loss := (network(batch) - y).square().mean()).backward()
        optimizer.step()
    assert loss < 0.5


@pytest.mark.parametrize("kind", NETWORKS)
def test_message_passing_cannot_tell_a_hexagon_from_two_triangles(kind):
    """PPGN counts the triangles, and PSCN's fields run out of nodes in them."""
    hexagon, triangles = kind(3, 2).eval()(batch_of(HEXAGON, TRIANGLES))
    assert same(hexagon, triangles) == (kind not in (PPGN, PSCN))


@pytest.mark.parametrize("kind", [IEGN, PPGN])
def test_large_graphs_and_batches_are_refused(kind):
    assert kind.most_nodes >= 620  # the largest of PROTEINS
    with pytest.raises(LabError, match=r"limit is 700 nodes a graph\. One has 701"):
        kind(3, 2)(batch_of(HEXAGON, nx.empty_graph(701)))
    with pytest.raises(LabError, match=r"5,000,000 pairs a batch\. Lower batch_size"):
        kind(3, 2)(batch_of(*[nx.empty_graph(700)] * 11))


def test_the_pair_tensor_holds_the_edges_and_a_diagonal():
    batch = batch_of(nx.empty_graph(1), nx.path_graph(2), x=[[5.0], [6.0], [7.0]])
    assert Pairs(batch).tensor(batch.x).T.tolist() == [[0, 0, 1, 1, 0], [5, 6, 0, 0, 7]]


def test_iegn_has_15_independent_maps_and_2_biases_that_commute_with_renumbering():
    layer, pairs = Equivariant(1, 1).requires_grad_(False), Pairs(batch_of(nx.empty_graph(5)))
    units, maps, biases = torch.eye(25)[..., None], [], []
    for weights in torch.eye(17):  # one weight at a time
        torch.nn.utils.vector_to_parameters(weights, layer.parameters())
        biases.append(layer.linear(torch.zeros(25, 1), pairs)[:, 0])
        maps.append(
            torch.cat([layer.linear(unit, pairs) for unit in units], 1) - biases[-1][:, None]
        )
    maps, biases = torch.stack(maps), torch.stack(biases)
    assert sum(weight.numel() for weight in layer.parameters()) == 17
    assert [torch.linalg.matrix_rank(x.flatten(1), atol=1e-9) for x in (maps, biases)] == [15, 2]
    for order in [1, 0, 2, 3, 4], [1, 2, 3, 4, 0]:  # these two generate every renumbering
        move = torch.kron(torch.eye(5)[order], torch.eye(5)[order])
        assert same(maps @ move, move @ maps)
        assert same(biases @ move, biases)


def test_ppgn_multiplies_matrices_for_each_graph_and_channel():
    left = torch.tensor([[2.0, 1, 2, 3, 4], [3, 0, 1, 1, 0]])
    right = torch.tensor([[5.0, 0, 1, 0, 0], [1, 5, 6, 7, 8]])
    assert multiply(left, right, [1, 2]).tolist() == [[10, 0, 1, 0, 3], [3, 7, 8, 5, 6]]


@pytest.mark.parametrize("size", [1, 3, 10])
def test_a_receptive_field_holds_the_nearest_nodes_by_distance_and_then_rank(size):
    whole = nx.disjoint_union_all(graphs := [*MIXED, nx.path_graph(12), nx.complete_graph(13)])
    rank = torch.randperm(len(whole))
    fields = receptive_fields(rank, batch_of(*graphs), size).tolist()
    for node, distances in nx.all_pairs_shortest_path_length(whole):
        nearest = sorted(distances, key=lambda other: (distances[other], int(rank[other])))
        assert fields[node] == (nearest + [len(whole)] * size)[:size]


def test_pscn_reads_as_many_fields_as_an_average_graph_has_from_the_highest_degree_down():
    network, read = PSCN(1, 2, field=2, mean_size=10.6), []
    network.head.register_forward_pre_hook(lambda _, arguments: read.append(arguments[0]))
    network(batch_of(nx.path_graph(3), nx.path_graph(20), x=torch.arange(1.0, 24)[:, None]))
    assert read[0].shape == (2, 2, 11)
    assert read[0][0, :, :4].T.tolist() == [[2, 1], [1, 2], [3, 2], [0, 0]]


def test_gcaps_aggregates_each_power():
    layer = Moments(1, 1, powers=2)
    layer.finish = torch.nn.Identity()
    torch.nn.utils.vector_to_parameters(torch.tensor([0.0, 0, 1, 1]), layer.parameters())
    batch = batch_of(nx.path_graph(3), x=[[-1.0], [0.0], [3.0]])
    assert layer(batch.x, batch).tolist() == [[-1, 1], [2, 10], [3, 9]]


def test_covariance_pooling_by_hand():
    batch = batch_of(nx.path_graph(2), nx.empty_graph(1), x=[[0.0, 5], [2, 1], [7, 8]])
    assert same(covariance_pool(batch.x, batch), [[1, 3, 1, -2, 4], [7, 8, 0, 0, 0]])


def test_a_gcn_step_by_hand():
    batch = batch_of(nx.path_graph(3), x=[[1.0], [0.0], [0.0]])
    assert same(smooth(batch.x, batch), [[1 / 2], [6**-0.5], [0]])


@pytest.mark.parametrize("kind", ["gcn", "graphsage", "gat", "gin"])
def test_the_convolutions_are_pygs(kind):
    edges, x = batch_of(*MIXED).edge_index, torch.randn(sum(map(len, MIXED)), 2)
    ours = Convolution(kind, 2, 6, 3, 0.5).eval()
    weight, zero = ours.weight.T, torch.zeros(6)
    if kind == "graphsage":
        theirs = pyg.SAGEConv(2, 6)
        state = {"lin_l.weight": weight[:6], "lin_l.bias": zero, "lin_r.weight": weight[6:]}
    elif kind == "gin":
        theirs = pyg.GINConv(torch.nn.Sequential(torch.nn.Linear(2, 6), ours.perceptron))
        state = theirs.state_dict() | {"nn.0.weight": weight, "nn.0.bias": zero}
    else:
        theirs = pyg.GCNConv(2, 6) if kind == "gcn" else pyg.GATConv(2, 2, heads=3)
        state = {"lin.weight": weight, "bias": zero}
    if kind == "gat":
        state |= {"att_dst": ours.target_attention[None], "att_src": ours.source_attention[None]}
    theirs.load_state_dict(state)
    torch.testing.assert_close(ours(x, edges), theirs(x, edges))
    torch.testing.assert_close(ours(x.to_sparse(), edges), theirs(x, edges))


def test_with_edge_features_gin_is_pygs_gine():
    batch, ours = batch_of(*MIXED), Convolution("gin", 3, 6, edge_features=4).eval()
    edges, edge_attr = batch.edge_index, torch.randn(batch.edge_index.shape[1], 4)
    expected = pyg.GINEConv(ours.perceptron)(
        batch.x @ ours.weight, edges, ours.embed_edges(edge_attr)
    )
    torch.testing.assert_close(ours(batch.x, edges, edge_attr), expected)


def test_routing_by_hand():
    """Two nodes agree about the first capsule, and contradict each other about the second."""
    votes, graph = torch.tensor([[1.0, 1], [1, -1]]).view(2, 1, 2, 1), torch.tensor([0, 0])
    assert same(squash(torch.tensor([3.0, 4])), [0.6 * 25 / 26, 0.8 * 25 / 26])
    assert same(route(votes, graph, 1, rounds=1).flatten(), [1, 0])
    second = 2 / (1 + np.exp(-0.5))  # squash(1) is ½, and each vote for it was 1
    assert same(route(votes, graph, 1, rounds=2).flatten(), [second, 0])
    third = 2 / (1 + np.exp(-0.5 - second**2 / (1 + second**2)))
    assert same(route(votes, graph, 1).flatten(), [third, 0])


def test_the_margin_loss_by_hand():
    lengths = torch.tensor([[0.95, 0.05], [0.3, 0.6]])
    loss = CapsGNN(3, 2).margin_loss(lengths.logit(), torch.tensor([0, 1])).mean()
    assert same(loss, (0 + 0.3**2 + 0.5 * 0.2**2) / 2)


def test_soft_histograms_tell_apart_what_sums_cannot():
    assert soft_bins(torch.tensor([[-1.0], [1.0]]), 3).sum(0).tolist() == [1, 0, 1]
    assert soft_bins(torch.tensor([[0.0], [0.0]]), 3).sum(0).tolist() == [0, 2, 0]
    assert soft_bins(torch.tensor([[0.25, -0.5]]), 3).tolist() == [[0, 0.75, 0.25, 0.5, 0.5, 0]]


@pytest.mark.slow
def test_iegn_does_not_collapse_to_one_class(benchmarks):
    """Guessing among three classes has a loss of log 3 = 1.10. A rate of 0.01 ended there."""
    plan = make_plan(lab.load_dataset("IMDB-MULTI"), lab.Config(), model="iegn", splits="errica")
    trainer = AutogradTrainer(plan.learner(plan.splits.folds[2]))
    for _ in range(plan.config.epochs):
        trainer.run_epoch()
    assert trainer.learner.history[-1]["train_loss"] < 1.0
