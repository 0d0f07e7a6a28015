"""Lazy tokens give what ordinary tensors give, whatever is done to them."""

import pytest
import torch
from torch import nn

import u2gnn_lab as lab
from tests.training.cases import PLAIN_ONLY, make_setup
from u2gnn_lab.model import u2gnn
from u2gnn_lab.model.tokens import Tokens, gather

pytestmark = pytest.mark.usefixtures("float64")


def outputs_and_gradients(name, lazy):
    """Include a second derivative, as a gradient penalty takes."""
    learner = make_setup(PLAIN_ONLY[name]).learner()
    model = learner.model
    assert model.network.lazy_tokens
    model.network.lazy_tokens = lazy
    outputs, weights = model(next(learner.batches(model, 1))), list(model.parameters())
    first = torch.autograd.grad(outputs.sin().sum(), weights, create_graph=True)
    second = torch.autograd.grad(first[0].square().sum(), weights, allow_unused=True)
    return outputs, first, [x for x in second if x is not None]


@pytest.mark.parametrize("name", ["full", "full, coordinates", "nodes", "nodes, sparse"])
def test_the_model_learns_the_same_from_them(name):
    torch.testing.assert_close(*(outputs_and_gradients(name, lazy) for lazy in (True, False)))


@pytest.mark.parametrize("name", ["full", "nodes"])
def test_the_default_never_writes_them_out(name, monkeypatch):
    monkeypatch.delattr(Tokens, "ordinary")
    assert outputs_and_gradients(name, lazy=True)[0].isfinite().all()


def heads(h):
    return h.unflatten(-1, (2, -1)).transpose(-2, -3)


def changed_through_a_view(h):
    values = heads(h)
    h.mT[:, 0] *= 3
    return u2gnn.matmul(torch.ones(5, 2, 1, 3), values)


def printed_first(h):
    with torch.no_grad():
        assert "nan" not in repr(h)
    return h * 2


def changed_after_adding_zero(h):
    (h + 0.0).mul_(2)
    return h + 1.0


@pytest.mark.parametrize(
    "edit",
    [
        lambda h: h - h.mean(-2, keepdim=True),
        lambda h: torch.cat([h, h[:, 1:]], dim=1).view(5, -1),
        lambda h: nn.functional.layer_norm(h, (3, 4)),
        lambda h: nn.functional.linear(h.mT, torch.arange(6.0).view(2, 3)),
        lambda h: torch.add(h, h, alpha=2) + (h + h),
        lambda h: u2gnn.matmul(heads(h)[:, :, :1], heads(h).mT),
        lambda h: u2gnn.matmul(heads(h), heads(h).mT),
        changed_through_a_view,
        printed_first,
        changed_after_adding_zero,
    ],
)
def test_any_edit_sees_the_ordinary_tensor(edit):
    torch.manual_seed(0)
    table, places = torch.randn(6, 4, requires_grad=True), torch.randint(6, (5, 3))
    results = edit(gather(table, places, lazily=True)), edit(table[places])
    gradients = [torch.autograd.grad(x.sin().sum(), table) for x in results]
    torch.testing.assert_close((results[0], gradients[0]), (results[1], gradients[1]))


class Reversed(torch.autograd.Function):
    forward = staticmethod(lambda ctx, x: x * 1)
    backward = staticmethod(lambda ctx, gradient: -gradient)


def test_a_function_with_its_own_gradient_is_refused_and_a_subclass_gets_ordinary_tokens():
    h = gather(torch.ones(2, 4, requires_grad=True), torch.tensor([[0, 1]]), lazily=True)
    with pytest.raises(lab.LabError, match="contiguous"):
        Reversed.apply(h).sum().backward()

    class Mine(u2gnn.U2GNN):
        attention_class = type("MyAttention", (u2gnn.Attention,), {"__module__": __name__})

    assert not make_setup(PLAIN_ONLY["full"], model=Mine).new_model().network.lazy_tokens
