import pytest
import torch

from u2gnn_lab.engine.optimizers import RowAdam, StackAdam

pytestmark = pytest.mark.usefixtures("float64")


@pytest.mark.parametrize("kernel", ["_fused", "_masked"])
def test_each_row_follows_torchs_adamw_with_its_own_clipping_and_count(kernel, monkeypatch):
    monkeypatch.setattr(StackAdam, "_fused", getattr(StackAdam, kernel))
    torch.manual_seed(0)
    weights = torch.randn(3, 20)
    rows = [row.clone().requires_grad_() for row in weights]
    references = [torch.optim.AdamW([row], 0.01, weight_decay=0.1) for row in rows]
    ours = StackAdam(weights, torch.zeros_like(weights), weight_decay=0.1, clip=4.0)
    for step in range(8):
        grads = torch.randn(3, 20) * torch.tensor([[0.1], [1], [10]])
        active = torch.tensor([True, step % 2 == 1, step < 5])
        ours.grads.copy_(grads)
        ours.step(active, torch.tensor(0.01))
        for index in active.nonzero().flatten():
            rows[index].grad = grads[index]
            torch.nn.utils.clip_grad_norm_(rows[index], 4.0)
            references[index].step()
    torch.testing.assert_close(weights, torch.stack(rows))


def test_the_table_follows_torchs_sparse_adam():
    torch.manual_seed(0)
    table = torch.nn.Embedding(30, 4, sparse=True)
    reference = torch.optim.SparseAdam(table.parameters(), 0.01)
    ours = RowAdam(table.weight.detach().clone())
    for _ in range(8):
        rows, grads = torch.randint(30, (20,)), torch.randn(20, 4)
        ours.step(rows, grads, torch.tensor(0.01))
        reference.zero_grad()
        table(rows).backward(grads)
        reference.step()
    torch.testing.assert_close(ours.weights, table.weight)
