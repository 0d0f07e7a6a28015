import math

import numpy as np
import pytest
import torch

from tests.model import oracle
from u2gnn_lab.model.u2gnn import U2GNN, Block, sampled_softmax_loss

pytestmark = pytest.mark.usefixtures("float64")


@pytest.mark.parametrize("d", [4, 5])
@pytest.mark.parametrize("coordinates", [False, True])
def test_outputs_and_attention_match_the_oracle(coordinates, d):
    torch.manual_seed(0)
    model = U2GNN(d, classes=3, steps=3, hidden=6, coordinates=coordinates).requires_grad_(False)
    for parameter in model.parameters():
        parameter.normal_(0, 0.7)
    x, sequences = torch.randn(7, d), torch.randint(7, (7, 4))
    sequences[:, 0] = torch.arange(7)
    w = {name: value.tolist() for name, value in model.blocks[0].named_parameters()}
    expected = [oracle.encode_node(w, x[row].tolist(), 3, coordinates) for row in sequences]
    encodings, alpha = zip(*expected, strict=True)

    ours, weights = model.encode(x, [sequences])
    np.testing.assert_allclose(ours, encodings, atol=1e-12)
    np.testing.assert_allclose(weights[0, :, :, 0].transpose(0, 1), alpha, atol=1e-12)
    head = model.head.weight.tolist(), model.head.bias.tolist()
    np.testing.assert_allclose(
        model(x, [sequences], torch.tensor([0, 0, 0, 1, 1, 1, 1]), 2),
        [oracle.class_scores(*head, part) for part in (encodings[:3], encodings[3:])],
        atol=1e-12,
    )


def test_the_sampled_softmax_matches_the_oracle_and_counts_a_hit_once():
    torch.manual_seed(0)
    table, h = torch.randn(6, 3), torch.randn(3, 3)
    nodes, rivals = torch.tensor([0, 2, 5]), torch.tensor([2, 1, 1, 2, 4])
    ours = sampled_softmax_loss(h, table[nodes], table[rivals], nodes[:, None] == rivals)
    pairs = zip(h.tolist(), nodes.tolist(), strict=True)
    expected = [oracle.table_loss(one, v, rivals.tolist(), table.tolist()) for one, v in pairs]
    np.testing.assert_allclose(ours, expected)


@pytest.mark.parametrize("steps", [1, 2, 6])
def test_the_parameter_count_does_not_grow_with_the_steps(steps):
    d, k, classes = 7, 32, 2
    count = sum(parameter.numel() for parameter in U2GNN(d, classes, steps, k).parameters())
    assert count == 3 * d * d + (2 * d * k + k + d) + 4 * d + (d + 1) * classes


def test_a_score_bias_counts_a_token_several_times_or_hides_it():
    torch.manual_seed(0)
    block, h = Block(4, 8, heads=2), torch.randn(1, 3, 4)
    biased, _ = block(h, bias=torch.tensor([0, math.log(3), -math.inf]))
    torch.testing.assert_close(biased[:, :2], block(h[:, [0, 1, 1, 1]])[0][:, :2])
